"""Learning a tree from a table, as ID3 and C4.5 do (Quinlan, 1986 and 1993)."""

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, xlogy

from tonttu.core import InputError, Limit, did_you_mean
from tonttu.core.distributions import numbers
from tonttu.trees._growing import grow
from tonttu.trees.columns import Column, Floats, as_column, as_columns
from tonttu.trees.nodes import DEPTH, Choice, Leaf, Node, Threshold
from tonttu.trees.tree import Tree

Criterion = Literal["gain", "gain ratio"]
LABELS = Limit("distinct labels", 1000, "is the target a measurement, and not a class?")
COUNTERS = Limit("values of a column times labels", 2**24, "leave out columns that name each row")


def learn_tree(
    table: object,
    labels: Any,
    *,
    weights: Any = None,
    nominal: Collection[str] = (),
    criterion: Criterion = "gain ratio",
    min_leaf: float = 2,
    confidence: float | None = 0.2,
    max_depth: int = DEPTH.most,
) -> Tree:
    """Return the tree that predicts `labels`, by default as C4.5 does.

    A lower `confidence` prunes more. None turns off pruning, and with it C4.5's wariness of small
    gains. A row's weight counts as that many rows. `nominal` names numeric columns that hold codes.

    >>> print(learn_tree({"lux": [5, 10, 20, 300, 400, 900]}, ["on"] * 3 + ["off"] * 3))
    lux is at most 200: on (3 of 3)
    lux is over 200: off (3 of 3)
    """
    _check_options(criterion, min_leaf, confidence, max_depth)
    columns, rows = as_columns(table)
    if not rows or not columns:
        raise InputError(f"the table has no {'columns' if rows else 'rows'} to learn from")
    for name in [nominal] if isinstance(nominal, str) else nominal:
        if name not in columns:
            raise InputError(f"the table has no column {name!r}.{did_you_mean(str(name), columns)}")
        columns[name] = columns[name].as_nominal()
    codes, classes = _classes(labels, rows)
    weight = _weights(weights, rows)
    kept = slice(None) if weight.all() else weight > 0

    names = sorted(columns, key=lambda name: columns[name].values is not None)
    cells = np.array([columns[name].cells[kept] for name in names])
    values = np.array([len(columns[name].values or ()) for name in names])
    numeric, weight = sum(column.values is None for column in columns.values()), weight[kept]
    COUNTERS.check(int(values.max()) * len(classes))
    order = np.empty((numeric + 1, len(weight)), np.uint32)
    order[:numeric], order[numeric] = np.argsort(cells[:numeric]), np.arange(len(weight))
    whole = np.arange(min(weight.sum(), 2**20) + 1)
    xlogx = xlogy(whole, whole).astype(float)
    flat_nodes, flat_counts = grow(
        cells, values, order, codes[kept].astype(np.uint32), weight, xlogx,
        np.empty((max(3, values.max() + 1), len(classes))),
        criterion == "gain ratio", confidence is not None, float(min_leaf), int(max_depth),
    )  # fmt: skip
    nodes, counts = np.reshape(flat_nodes, (-1, 5)), np.reshape(flat_counts, (-1, len(classes)))
    parents = nodes[:, 0].astype(int).tolist()
    splits = _pruned(parents, counts, confidence) if confidence else (nodes[:, 2] >= 0).tolist()

    below: dict[int, dict[int, Node]] = {0: {}}
    for index, parent in enumerate(parents):
        if parent in below and splits[parent]:
            below[index] = {}
    for index in reversed(below):
        parent, value, column, low, high = nodes[index].tolist()
        node: Node = _leaf(counts[index], classes)
        if splits[index]:
            name, branches = names[int(column)], below[index]
            if (known := columns[name].values) is None:
                node = Threshold(name, _between(low, high), branches[0], branches[1])
            else:
                node = Choice(
                    name, {known[code]: branches[code] for code in sorted(branches)}, node
                )
        if index:
            below[int(parent)][int(value)] = node
    return Tree(node)


def _check_options(criterion: str, min_leaf: Any, confidence: Any, max_depth: Any) -> None:
    if criterion not in ("gain", "gain ratio"):
        raise InputError(f"criterion must be 'gain' or 'gain ratio', not {criterion!r}")
    if not (isinstance(min_leaf, Real) and 0 < float(min_leaf) < math.inf):
        raise InputError(f"min_leaf must be a positive number, not {min_leaf!r}")
    if confidence is not None and not (
        isinstance(confidence, Real) and 0 < float(confidence) <= 0.5
    ):
        raise InputError(f"confidence must be above 0 and at most 0.5, or None, not {confidence!r}")
    if not (isinstance(max_depth, Integral) and 0 <= int(max_depth) <= DEPTH.most):
        raise InputError(f"max_depth must be from 0 to {DEPTH.most}, not {max_depth!r}")


def _classes(labels: Any, rows: int) -> tuple[Floats, list[Hashable]]:
    """Return each row's index into the sorted labels, and those."""
    if getattr(getattr(labels, "dtype", None), "kind", "") in ("i", "u"):  # Floats lose digits.
        distinct, inverse = np.unique(np.asarray(labels), return_inverse=True)
        codes, values = Column(inverse.astype(float), distinct.tolist())
    else:
        codes, values = as_column(labels, "the target").as_nominal()
    if codes.shape != (rows,):
        raise InputError(f"the table has {rows} rows, but there are {len(codes)} labels")
    if np.isnan(codes).any():
        raise InputError(f"the target is missing in row {np.isnan(codes).argmax()}")
    assert values is not None
    used = sorted(np.unique(codes).astype(int).tolist(), key=values.__getitem__)
    LABELS.check(len(used))
    rank = np.zeros(len(values))
    rank[used] = range(len(used))
    return rank[codes.astype(int)], [values[code] for code in used]


def _weights(weights: Any, rows: int) -> Floats:
    weight = np.ones(rows) if weights is None else numbers(weights, "the weights")
    if weight.shape != (rows,) or not ((weight >= 0) & (weight <= 1e9)).all():
        raise InputError(f"the weights must be {rows} numbers, each from 0 to 1e9")
    if not weight.any():
        raise InputError("every weight is zero")
    # Weights that sum to 1 would otherwise be too few rows to split.
    return weight / min(1.0, float(weight[weight > 0].mean()))


def _pruned(parents: list[int], counts: Floats, confidence: float) -> list[bool]:
    """Tell which nodes still split: those whose branches are expected to err less than a leaf.

    The expected errors are the upper end of a binomial confidence interval for the training errors.
    """
    totals, right = counts.sum(axis=1), counts.max(axis=1)
    as_leaf = (totals * betaincinv(totals - right + 1, right, 1 - confidence)).tolist()
    as_split, splits = [0.0] * len(parents), [False] * len(parents)
    for index in range(len(parents) - 1, -1, -1):
        splits[index] = 0 < as_split[index] < as_leaf[index] - 0.1
        if index:
            as_split[parents[index]] += (as_split if splits[index] else as_leaf)[index]
    return splits


def _leaf(counts: Floats, classes: list[Hashable]) -> Leaf:
    seen = {label: count for label, count in zip(classes, counts.tolist(), strict=True) if count}
    total = sum(seen.values())
    return Leaf(max(seen, key=lambda label: round(seen[label] / total, 9)), seen)


def _between(low: float, high: float) -> float:
    """Return a threshold near the middle, with as few digits as that allows."""
    middle = low / 2 + high / 2
    if math.isfinite(middle):
        for digits in range(17):
            short = float(f"{middle:.{digits}e}")
            if abs(short - middle) <= (high / 2 - low / 2) / 3 and low <= short < high:
                return short
    return low if math.isfinite(low) else float(np.nextafter(min(high, 0.0), -math.inf))
