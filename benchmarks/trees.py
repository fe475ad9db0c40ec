"""Time trees beside scikit-learn's on generated tables, and score both on the tables in `--data`.

In each file under `--data` (ARFF), the last column is the class.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from tonttu.trees import C45Classifier, read_table


def best_s(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def generated(rows, numbers, classes, missing):
    """A table with four nominal columns, whose class depends on a few columns and on noise."""
    rng = np.random.default_rng(rows)
    x, kinds = rng.normal(size=(rows, numbers)), rng.integers(5, size=(rows, 4))
    score = x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + kinds[:, 0] % 2 + rng.normal(0, 0.3, rows)
    x[rng.random(x.shape) < missing] = np.nan
    nominal = pd.DataFrame(kinds).add_prefix("kind").astype("category")
    labels = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    return pd.DataFrame(x).add_prefix("x").join(nominal), labels


def compare_speed(*shape):
    table, labels = generated(*shape)
    encoded, rows = pd.get_dummies(table).to_numpy(np.float32), table[:200].to_dict("records")
    ours, peer = C45Classifier(), DecisionTreeClassifier(criterion="entropy", random_state=0)
    pairs = [
        (lambda: ours.fit(table, labels), lambda: peer.fit(encoded, labels)),
        (lambda: ours.predict(table), lambda: peer.predict(encoded)),
        (
            lambda: [ours.predict_one(row) for row in rows],
            lambda: [peer.predict(row) for row in encoded[:200, None]],
        ),
    ]
    ratios = " | ".join(f"{best_s(theirs) / best_s(mine):.2f}x" for mine, theirs in pairs)
    print("| {:,} rows, {} numbers, {} classes, {:.0%} missing".format(*shape), f"| {ratios} |")


def compare_accuracy(path):
    frame, folds = pd.DataFrame(read_table(path)), KFold(10, shuffle=True, random_state=1)
    table, labels = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(str)
    ours, peer = C45Classifier(), DecisionTreeClassifier(criterion="entropy", random_state=0)
    encoded = pd.get_dummies(table).to_numpy(float)
    mine, theirs = (
        cross_val_score(model, x, labels, cv=folds).mean()
        for model, x in ((ours, table), (peer, encoded))
    )
    nodes = ours.fit(table, labels).n_nodes_, peer.fit(encoded, labels).tree_.node_count
    print(f"| {path.stem} | {mine:.1%}, {nodes[0]} | {theirs:.1%}, {nodes[1]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    print("| Table | Fit | Predict a table | Predict one row |\n|---|---|---|---|")
    for shape in (500, 5, 2, 0), (20_000, 40, 8, 0), (20_000, 10, 2, 0.05), (200_000, 10, 2, 0):
        compare_speed(*shape)
    if data:
        print("\n| Table | Accuracy and nodes | scikit-learn's |\n|---|---|---|")
        for path in sorted(data.glob("*.arff")):
            compare_accuracy(path)


if __name__ == "__main__":
    main()
