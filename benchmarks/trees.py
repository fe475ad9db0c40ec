"""Time trees beside scikit-learn's on generated tables, and score both on the tables in `--data`.

Each figure is scikit-learn's CPU time over ours. It gets the same kind of table as we do, but with
the nominal columns encoded beforehand, which is not timed. In each file under `--data` (ARFF), the
last column is the class. It needs pandas and Polars.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from tonttu.trees import C45Classifier, read_table

# Rows, numeric columns, nominal columns, classes, and the share of numbers that are missing.
SHAPES = [
    (500, 5, 0, 2, 0),
    (500, 5, 4, 2, 0),
    (20_000, 40, 0, 8, 0),
    (20_000, 10, 4, 2, 0.05),
    (100_000, 10, 0, 2, 0),
    (100_000, 10, 4, 2, 0),
]
WORDS = np.array(["hall", "study", "kitchen", "bedroom", "bath"])


def ratio(ours, peer):
    """Return the peer's best time over ours. They take turns, after one call each to warm up."""
    rounds = []
    while len(rounds) < 2 or (len(rounds) < 200 and np.sum(rounds) < 0.15):
        rounds.append([])
        for call in ours, peer:
            start = time.process_time()
            call()
            rounds[-1].append(time.process_time() - start)
    mine, theirs = np.min(rounds, axis=0)
    return f"{theirs / mine:.1f}x"


def generated(rows, numbers, nominals, classes, missing, seed):
    """A table whose class depends on a few columns and on noise."""
    rng = np.random.default_rng(seed)
    x, kinds = rng.normal(size=(rows, numbers)), rng.integers(5, size=(rows, nominals))
    score = x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + kinds[:, :1].sum(axis=1) % 2
    score += rng.normal(0, 0.3, rows)
    x[rng.random(x.shape) < missing] = np.nan
    nominal = pd.DataFrame(WORDS[kinds]).add_prefix("kind").astype("category")
    labels = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    return pd.DataFrame(x).add_prefix("x").join(nominal), labels


def in_polars(frame):
    nominal = dict.fromkeys(frame.select_dtypes("category"), pl.Enum(WORDS))
    return pl.DataFrame(frame.to_dict("list"), schema_overrides=nominal)


def compare_speed(shape):
    (table, labels), (unseen, _) = generated(*shape, seed=0), generated(*shape, seed=1)
    encoded, asked = (pd.get_dummies(x).astype(np.float32) for x in (table, unseen))
    ours, peer = C45Classifier(), DecisionTreeClassifier(criterion="entropy", random_state=0)
    cells = [ratio(lambda: ours.fit(table, labels), lambda: peer.fit(encoded, labels))]

    def predictions(mine, theirs):
        calls = (ours.predict, peer.predict), (ours.predict_proba, peer.predict_proba)
        return ", ".join(ratio(partial(a, mine), partial(b, theirs)) for a, b in calls)

    cells += [predictions(unseen, asked), predictions(in_polars(unseen), in_polars(asked))]
    rows, matrix = unseen[:200].to_dict("records"), np.ascontiguousarray(asked)
    del peer.feature_names_in_  # So that it takes a matrix without a warning.
    one_row = ratio(
        lambda: [ours.predict_one(row) for row in rows],
        lambda: [peer.predict(row) for row in matrix[:200, None]],
    )
    ours.fit(encoded.to_numpy(), labels)
    cells += [predictions(matrix, matrix), one_row]
    name = "{:,} rows, {} numeric, {} nominal, {} classes, {:.0%} missing".format(*shape)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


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
    print("A pair of figures is for `predict` and `predict_proba`.\n")
    print("| Table | Fit | pandas | Polars | NumPy | One row |\n|---|---|---|---|---|---|")
    for shape in SHAPES:
        compare_speed(shape)
    if data:
        print("\n| Table | Accuracy and nodes | scikit-learn's |\n|---|---|---|")
        for path in sorted(data.glob("*.arff")):
            compare_accuracy(path)


if __name__ == "__main__":
    main()
