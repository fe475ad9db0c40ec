"""Learning a tree from a table, as ID3 and C4.5 do (Quinlan, 1986 and 1993)."""

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from tonttu.core import InputError, Limit, did_you_mean
from tonttu.core.columns import as_column, as_columns
from tonttu.core.distributions import numbers
from tonttu.trees._growing import COLUMN, COUNTS, PARENT, Floats, Rows, grow
from tonttu.trees._pruning import prune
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
    confidence: float | None = 0.25,
    max_depth: int = DEPTH.most,
) -> Tree:
    """Return the tree that predicts `labels`, by default as C4.5 does.

    A lower `confidence` prunes more. None turns off pruning, and with it all wariness of chance.
    A row's weight counts as that many rows. `nominal` names numeric columns that hold codes.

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
    cells = np.array([columns[name].cells[kept] for name in names], float)
    values = np.array([len(columns[name].values or ()) for name in names])
    numeric, weight = sum(column.values is None for column in columns.values()), weight[kept]
    cells[numeric:][cells[numeric:] < 0] = np.nan
    COUNTERS.check(int(values.max()) * len(classes))
    order = np.empty((numeric + 1, len(weight)), np.uint32)
    order[:numeric], order[numeric] = np.argsort(cells[:numeric]), np.arange(len(weight))
    whole = np.arange(min(weight.sum(), 2**14 + 8 * len(weight)) + 1)
    xlogx = whole * np.log(np.maximum(whole, 1))
    labelled = codes[kept]
    nodes, members = grow(
        cells, values, order, labelled, weight, xlogx,
        np.empty((max(3, values.max() + 1), len(classes))),
        criterion == "gain ratio", confidence is not None, float(min_leaf), int(max_depth),
    )  # fmt: skip
    nodes, members = nodes.reshape(-1, COUNTS + len(classes)), members.reshape(-1, 3)
    if confidence:
        z = -NormalDist().inv_cdf(confidence)
        prune(nodes, members, cells, numeric, labelled, float(confidence), z)
    return Tree(_root(nodes, [(name, columns[name].values) for name in names], classes))


def _root(
    nodes: Floats, columns: list[tuple[str, list[Hashable] | None]], classes: list[Hashable]
) -> Node:
    """Return the tree that the kernels left. `columns` has each one's name and values."""
    splits = (nodes[:, COLUMN] >= 0).tolist()
    below: dict[int, dict[int, Node]] = {0: {}}
    for index, parent in enumerate(nodes[:, PARENT].astype(int).tolist()):
        if parent in below and splits[parent]:
            below[index] = {}
    for index, branches in reversed(below.items()):
        parent, value, column, low, high, *counts = nodes[index].tolist()
        name, values = columns[int(column)]
        node: Node
        if not splits[index]:
            node = _leaf(counts, classes)
        elif values is None:
            node = Threshold(name, _between(low, high), branches[0], branches[1])
        else:
            named = {values[code]: branches[code] for code in sorted(branches)}
            node = Choice(name, named, _leaf(counts, classes))
        if index:
            below[int(parent)][int(value)] = node
    return node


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


def _classes(labels: Any, rows: int) -> tuple[Rows, list[Hashable]]:
    """Return each row's index into the sorted labels, and those."""
    codes, values = as_column(labels, "the target").as_nominal()
    if len(codes) != rows:
        raise InputError(f"the table has {rows} rows, but there are {len(codes)} labels")
    if codes.min() < 0:
        raise InputError(f"the target is missing in row {codes.argmin()}")
    assert values is not None
    used = np.flatnonzero(np.bincount(codes)).tolist()
    LABELS.check(len(used))
    try:
        used.sort(key=values.__getitem__)
    except TypeError:
        raise InputError("the target mixes kinds of label, such as text and booleans") from None
    rank = np.zeros(len(values), np.uint32)
    rank[used] = range(len(used))
    return rank[codes], [values[code] for code in used]


def _weights(weights: Any, rows: int) -> Floats:
    weight = np.ones(rows) if weights is None else numbers(weights, "the weights")
    if weight.shape != (rows,) or not ((weight >= 0) & (weight <= 1e9)).all():
        raise InputError(f"the weights must be {rows} numbers, each from 0 to 1e9")
    if not weight.any():
        raise InputError("every weight is zero")
    # Weights that sum to 1 would otherwise be too few rows to split.
    return weight / min(1.0, float(weight[weight > 0].mean()))


def _leaf(counts: list[float], classes: list[Hashable]) -> Leaf:
    seen = {label: count for label, count in zip(classes, counts, strict=True) if count}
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
