"""Learning trees, against brute force, closed forms and scikit-learn's checks."""

import math
import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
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


def test_pruning_raises_a_branch_over_a_split_that_chance_made():
    # Neither a nor b gains anything alone, so the tree begins with the noise, and has to drop it.
    rows = [(a, b, noise) for a in "ny" for b in "ny" for noise in "n" * 12 + "y" * (a == b)]
    rows += [("n", "n", "y")] * 3 + [("y", "y", "y")] * 3 + [("n", "y", "n")] * 2
    labels = [a == b for a, b, _ in rows]
    assert learn_tree(rows, labels, confidence=None).root.column == "x2"
    tree = learn_tree(rows, labels)
    assert (sorted(tree.columns), tree.n_nodes, tree.predict(rows)) == (["x0", "x1"], 7, labels)


@pytest.mark.parametrize("seed", range(20))
def test_each_leaf_counts_the_rows_that_reach_it_after_pruning(seed):
    table, labels = random_table(seed, 400)
    tree, counted = learn_tree(table, labels), {}
    for row, label in zip(pl.DataFrame(table).to_dicts(), labels, strict=True):
        node = tree.root
        while not isinstance(node, Leaf):
            if isinstance(node, Choice):
                node = node.branches[row[node.column]]
            else:
                node = node.at_most if row[node.column] <= node.at else node.above
        counted.setdefault(id(node), (node, Counter()))[1][label] += 1
    assert all(leaf.counts == counts for leaf, counts in counted.values())
    holed = learn_tree(random_table(seed, 400, 0.2)[0], labels)
    prior = {label: count / 400 for label, count in Counter(labels).items()}
    assert holed.chances_one(dict.fromkeys(table)) == pytest.approx(prior)


def test_a_column_that_names_the_class_is_not_taken_for_chance_however_many_there_are():
    names = [f"room {at}" for at in range(100)] * 4
    assert learn_tree({"x": names}, names).predict({"x": names}) == names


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
        lambda table: pl.DataFrame(table).cast({"c": pl.Enum([*"srqp", "never seen"])}),
        lambda table: pl.DataFrame(table).cast({"b": pl.Decimal(9, 2)}),
        lambda table: pl.DataFrame(table).to_dicts(),
    ],
)
def test_every_kind_of_table_gives_the_same_answers_whole_and_row_by_row(form, monkeypatch):
    monkeypatch.setattr("tonttu.trees._flat._CELLS", 1)  # So that the rows come in two parts.
    (table, labels), (unseen, _) = random_table(2, 300, 0.1), random_table(3, 1100, 0.2)
    unseen["c"][:10] = ["never seen"] * 10
    plain, model = learn_tree(table, labels), C45Classifier().fit(form(table), labels)
    rows = pl.DataFrame(unseen).to_dicts()
    expected = [[plain.chances_one(row).get(label, 0) for label in range(3)] for row in rows]
    assert_allclose(model.predict_proba(form(unseen)), expected, atol=1e-12)
    one_by_one = [model.predict_one(row) for row in rows]
    assert model.predict(form(unseen)).tolist() == one_by_one == plain.predict(unseen)
    assert {type(label) for label in one_by_one} == {int}


@pytest.mark.parametrize("layout", ["C", "F"])
def test_a_matrix_read_in_place_gives_the_answers_of_its_rows(layout):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(600, 12))
    labels = np.digitize(matrix[:, 11] * matrix[:, 3] + matrix[:, 7], [-0.5, 0.5])
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    model = C45Classifier().fit(matrix[:300], labels[:300])
    rows = [{f"x{at}": cell for at, cell in enumerate(row)} for row in matrix.tolist()]
    expected = [[model.tree_.chances_one(row).get(label, 0) for label in range(3)] for row in rows]
    matrix = np.asarray(matrix, order=layout)
    assert_allclose(model.predict_proba(matrix), expected, atol=1e-12)
    assert model.predict(matrix).tolist() == [*map(model.predict_one, rows)]
    assert_allclose(model.predict_proba(matrix[::-2]), expected[::-2], atol=1e-12)
    assert matrix.flags.writeable
    with pytest.raises(InputError, match="no column 'x11'"):
        model.tree_.predict(matrix[:, :11])


def test_a_hand_written_tree_names_the_row_with_a_gap_that_it_needs():
    tree = Tree(Threshold("x2", 0, "low", Threshold("x0", 0, "middle", "high")))
    matrix = np.array([[np.nan, 0, -1], [np.inf, 0, 1], [np.nan, 0, 1]])
    assert tree.predict(matrix[:2].copy()) == ["low", "high"]
    for table in matrix, matrix.tolist():
        with pytest.raises(InputError, match="needs a value for 'x0' in row 2"):
            tree.predict(table)


def test_a_class_with_no_weight_keeps_its_column_of_chances():
    table = {"x": [1, 1, 1, 5, 9, 9, 9]}
    model = C45Classifier().fit(table, [*"aaabccc"], sample_weight=[1, 1, 1, 0, 1, 1, 1])
    assert model.predict({"x": [9, 1]}).tolist() == ["c", "a"]
    assert model.predict_proba({"x": [9]}).tolist() == [[0, 0, 1]]


def test_decimals_are_numbers():
    prices = [Decimal(text) for text in ("0.5", "0.7", "0.9", "5.1", "5.3", "5.5")]
    assert learn_tree({"price": prices}, [*"aaabbb"]).predict({"price": [Decimal(6)]}) == ["b"]


def test_a_grid_search_over_a_pipeline_takes_a_frame_with_text():
    table, labels = random_table(5, 300, 0.05)
    filling = make_column_transformer((SimpleImputer(), ["a", "b"]), remainder="passthrough")
    pipeline = make_pipeline(filling.set_output(transform="pandas"), C45Classifier())
    search = GridSearchCV(pipeline, {"c45classifier__max_depth": [0, 9]}, cv=3)
    search = pickle.loads(pickle.dumps(search.fit(frame := pd.DataFrame(table), labels)))
    assert search.best_params_ == {"c45classifier__max_depth": 9}
    assert search.score(frame, labels) > 0.6


def test_a_tree_survives_a_file_json_and_pickle(tmp_path):
    table, labels = random_table(4, 200, 0.1)
    tree = learn_tree(table, labels)
    tree.save(path := tmp_path / "tree.json")
    for copy in Tree.load(path), Tree.from_json(tree.to_json()), pickle.loads(pickle.dumps(tree)):
        assert_allclose(copy.chances(table), tree.chances(table))
    with pytest.raises(InputError, match="not valid JSON"):
        Tree.from_json(tree.to_json()[:-9])
    path.write_text("{\n oops")
    with pytest.raises(InputError, match=r"tree\.json:2"):
        Tree.load(path)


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
        (pd.DataFrame({"x": pd.date_range("2020", periods=2, tz="UTC")}), [0, 1], "not datetime"),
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


def test_a_threshold_reads_numbers_that_are_held_as_categories():
    tree = learn_tree({"floor": [1, 1, 1, 3, 3]}, [*"aaabb"])
    floors = pd.DataFrame({"floor": pd.Categorical([3, None, 1], [3, "roof", 1])})
    assert tree.predict(floors) == [*"baa"]
    with pytest.raises(InputError, match="must hold numbers, not 'roof'"):
        tree.predict(floors.fillna("roof"))
