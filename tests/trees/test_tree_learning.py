"""Learning trees, against brute force, closed forms and scikit-learn's checks."""

import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from tonttu.core import InputError
from tonttu.trees import C45Classifier, Choice, ID3Classifier, Leaf, Threshold, Tree, learn_tree


def random_table(seed, rows=80, missing=0.0):
    rng = np.random.default_rng(seed)
    table = {
        "a": rng.integers(12, size=rows).astype(float).tolist(),
        "b": rng.normal(size=rows).round(2).tolist(),
        "c": rng.choice(list("pqrs"), rows).tolist(),
        "d": (rng.random(rows) < 0.3).tolist(),
    }
    score = np.add(table["b"], np.isin(table["c"], ["p", "q"])) + np.mod(table["a"], 3) - table["d"]
    labels = np.digitize(score + rng.normal(0, 0.7, rows), [0.5, 2]).tolist()
    holed = {
        name: [None if rng.random() < missing else x for x in xs] for name, xs in table.items()
    }
    return holed, labels


def entropy(items):
    return -sum(n / len(items) * math.log(n / len(items)) for n in Counter(items).values())


def brute_force(cells, labels):
    """The (gain, ratio) of a column's best split, by the textbook's formulas."""
    known = [x for x in cells if x is not None]
    keys = [lambda x: x]
    if isinstance(known[0], float):
        keys = [lambda x, cut=cut: x <= cut for cut in sorted(set(known))[:-1]]
    scores = []
    for key in keys:
        ways = [None if x is None else key(x) for x in cells]
        pairs = [(way, y) for way, y in zip(ways, labels, strict=True) if way is not None]
        shared = sum(entropy(part) for part in zip(*pairs, strict=True)) - entropy(pairs)
        gain = shared * len(pairs) / len(cells)
        scores.append((gain, gain / entropy(ways)))
    return max(scores, key=lambda score: round(score[0], 10))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("criterion", ["gain", "gain ratio"])
def test_the_root_is_the_split_that_brute_force_finds(seed, criterion):
    table, labels = random_table(seed, missing=0.2 * (seed % 2))
    scores = {name: brute_force(cells, labels) for name, cells in table.items()}
    mean = np.mean([gain for gain, _ in scores.values()])
    best = max(
        (name for name in scores if scores[name][0] >= mean - 1e-3),
        key=lambda name: scores[name][criterion == "gain ratio"],
    )
    tree = learn_tree(table, labels, criterion=criterion, min_leaf=1, confidence=None, max_depth=1)
    assert tree.root.column == best


def test_a_missing_value_goes_down_every_branch_by_its_share():
    tree = learn_tree({"x": ["a"] * 6 + ["b"] * 3 + [None]}, [0] * 6 + [1] * 3 + [1])
    assert tree.root.branches["a"].counts == pytest.approx({0: 6, 1: 2 / 3})
    assert tree.chances_one({"x": None}) == pytest.approx({0: 0.6, 1: 0.4})


@pytest.mark.parametrize(("confidence", "splits"), [(0.25, False), (None, True)])
def test_pruning_drops_a_split_whose_upper_error_bound_is_worse(confidence, splits):
    # The leaves' bounds are 6(1 - .25^(1/6)) + 9(1 - .25^(1/9)) + .75 = 3.27, and one leaf's 2.55.
    table, labels = {"x": ["a"] * 6 + ["b"] * 9 + ["c"]}, ["yes"] * 15 + ["no"]
    tree = learn_tree(table, labels, confidence=confidence, min_leaf=1)
    assert isinstance(tree.root, Choice if splits else Leaf)


def test_id3_learns_parity_although_no_column_gains_anything_alone():
    rows = [[a, b, c] for a in "ny" for b in "ny" for c in "ny"]
    labels = [row.count("y") % 2 for row in rows]
    assert ID3Classifier().fit(rows, labels).predict(rows).tolist() == labels


def test_a_weight_counts_as_that_many_rows_and_weights_may_sum_to_one():
    table, labels = random_table(1, missing=0.1)
    weights = np.random.default_rng(0).integers(4, size=len(labels))
    frame = pd.DataFrame(table)
    repeated = learn_tree(frame.loc[frame.index.repeat(weights)], np.repeat(labels, weights))
    assert learn_tree(frame, labels, weights=weights).sentences() == repeated.sentences()
    even = learn_tree(frame, labels, weights=np.full(len(labels), 1 / 128))
    assert str(even) == str(learn_tree(frame, labels))


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).astype({"c": "category"}),
        lambda table: pl.DataFrame(table).cast({"c": pl.Categorical, "a": pl.Int32}),
        lambda table: pl.DataFrame(table).to_dicts(),
    ],
)
def test_every_kind_of_table_gives_the_same_answers_whole_and_row_by_row(form):
    (table, labels), (unseen, _) = random_table(2, 300, 0.1), random_table(3, 100, 0.2)
    unseen["c"][:10] = ["never seen"] * 10
    plain, model = learn_tree(table, labels), C45Classifier().fit(form(table), labels)
    rows = pl.DataFrame(unseen).to_dicts()
    expected = [[plain.chances_one(row).get(label, 0) for label in range(3)] for row in rows]
    assert_allclose(model.predict_proba(form(unseen)), expected, atol=1e-12)
    one_by_one = [model.predict_one(row) for row in rows]
    assert model.predict(form(unseen)).tolist() == one_by_one == plain.predict(unseen)
    assert {type(label) for label in one_by_one} == {int}


def test_a_tree_survives_json_and_pickle():
    table, labels = random_table(4, 200, 0.1)
    tree = learn_tree(table, labels)
    for copy in Tree.from_json(tree.to_json()), pickle.loads(pickle.dumps(tree)):
        assert_allclose(copy.chances(table), tree.chances(table))
    with pytest.raises(InputError, match="not valid JSON"):
        Tree.from_json(tree.to_json()[:-9])


@pytest.mark.parametrize(
    "pair", [(1.0, math.nextafter(1, 2)), (-math.inf, 0.0), (0.0, math.inf), (1e308, 1.7e308)]
)
def test_a_threshold_separates_any_two_numbers(pair):
    tree = learn_tree({"x": sorted(pair * 3)}, [0, 0, 0, 1, 1, 1])
    assert isinstance(tree.root, Threshold)
    assert tree.predict({"x": pair}) == [0, 1]


@pytest.mark.parametrize(
    ("table", "labels", "fault"),
    [
        (
            {"x": [1, "two", 3]},
            [0, 1, 0],
            "column 'x' mixes numbers .* 1 in row 0 and 'two' in row 1",
        ),
        ({"x": [1, 2, 3]}, [0, "a", 0], "the target mixes numbers"),
        ({"x": [1, 2, 3]}, ["a", None, "b"], "the target is missing in row 1"),
        ({"x": []}, [], "no rows"),
        ({"x": [1, 2]}, [0], "2 rows, but there are 1 labels"),
        ({"x": [1, 2], "y": [1]}, [0, 1], "column 'y' has 1 rows, not 2"),
        (pd.DataFrame({"x": pd.date_range("2020", periods=2)}), [0, 1], "not datetime"),
    ],
)
def test_a_bad_table_is_refused_by_name(table, labels, fault):
    with pytest.raises(InputError, match=fault):
        C45Classifier().fit(table, labels)


@parametrize_with_checks([C45Classifier(), ID3Classifier()])
def test_scikit_learn_accepts_the_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("slip", "fault"),
    [
        (
            lambda: learn_tree({"lamp": [*"aabb"]}, "lamp"),
            "target must list one value for each row",
        ),
        (lambda: learn_tree({"x": [1]}, pd.DataFrame({"y": [1]})), "not be DataFrame"),
        (lambda: learn_tree({"x": [1]}, None), "not be None"),
        (lambda: learn_tree({"x": [1]}, ["a"], weights=["heavy"]), "weights must be real numbers"),
        (lambda: Tree(Threshold("x", 1, "a", "b")).predict({"x": 3}), "column 'x' must list"),
        (lambda: Tree(Threshold("x", 1, Leaf("a", {"a": 1}), 2)), "all be text, or all numbers"),
    ],
)
def test_a_usual_slip_is_named(slip, fault):
    with pytest.raises(InputError, match=fault):
        slip()
