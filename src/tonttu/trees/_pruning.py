"""The kernel that prunes a grown tree by its expected errors, from the leaves up."""

import math

import numpy as np

from tonttu.core.kernels import allocating, inner
from tonttu.trees._growing import COLUMN, COUNTS, HIGH, LOW, PARENT, VALUE, Floats, Ints, Rows

_LEAF_COST = 0.2  # In errors. The bound alone keeps too many splits that chance made.
_CUT, _WEIGHT, _ERRORS = range(3)  # In `figures`. A choice has no cut.
_FIRST, _NEXT, _BEGIN, _END = range(4)  # In `links`: a branch, a sibling, and a run of `members`.


@inner
def _expected_errors(counts: Floats, confidence: float, z: float) -> float:
    """Return the upper end of a binomial confidence interval for a leaf, as C4.5 reckons it.

    That is exact for no error, Wilson's with a continuity correction from one, and linear between.
    """
    rows, right = 0.0, 0.0
    for count in counts:
        rows, right = rows + count, max(right, count)
    wrong = min(max(rows - right, 1.0) + 0.5, rows)
    spread = z * math.sqrt(wrong * (1 - wrong / rows) + z * z / 4)
    some, none = (wrong + z * z / 2 + spread) / (rows + z * z), 1 - confidence ** (1 / rows)
    return float(rows * (none + min(rows - right, 1.0) * (some - none)) + _LEAF_COST)


@inner
def _settle(
    node: int, nodes: Floats, figures: Floats, links: Ints, confidence: float, z: float
) -> None:
    """Make a node a leaf if its branches are expected to err no less, and note its figures."""
    weight, as_split, branch = 0.0, 0.0, links[node, _FIRST]
    for count in nodes[node, COUNTS:]:
        weight += count
    while branch:
        as_split, branch = as_split + figures[branch, _ERRORS], links[branch, _NEXT]
    errors = _expected_errors(nodes[node, COUNTS:], confidence, z)
    if nodes[node, COLUMN] >= 0 and as_split < errors:
        errors = as_split
    else:
        nodes[node, COLUMN] = -1
    figures[node, _WEIGHT], figures[node, _ERRORS] = weight, errors


@inner
def _pour(
    cells: Floats,
    label: int,
    nodes: Floats,
    figures: Floats,
    links: Ints,
    stack: Ints,
    weights: Floats,
) -> bool:
    """Count a row in below the first node of `stack`. Tell whether each value had a branch."""
    left = 1
    while left:
        left -= 1
        node, weight = stack[left], weights[left]
        nodes[node, COUNTS + label] += weight
        if nodes[node, COLUMN] < 0:
            continue
        value, cut = cells[int(nodes[node, COLUMN])], figures[node, _CUT]
        if value <= cut:
            value, nodes[node, LOW] = 0.0, max(value, nodes[node, LOW])
        elif value > cut:
            value, nodes[node, HIGH] = 1.0, min(value, nodes[node, HIGH])
        before, branch = left, links[node, _FIRST]
        while branch:
            if value == nodes[branch, VALUE] or math.isnan(value):
                share = figures[branch, _WEIGHT] / figures[node, _WEIGHT]
                stack[left], weights[left] = branch, weight * (share if math.isnan(value) else 1.0)
                left += 1
            branch = links[branch, _NEXT]
        if left == before:
            return False
    return True


@inner
def _copy(source: Floats, to: Floats, listed: Ints) -> None:
    for node in listed:
        for at in range(source.shape[1]):
            to[node, at] = source[node, at]


@allocating
def prune(
    nodes: Floats,
    members: Floats,
    cells: Floats,
    numeric: int,
    labels: Rows,
    confidence: float,
    z: float,
) -> None:
    """Replace each subtree by a leaf or by its largest branch, if that is expected to err less.

    `nodes` and `members` are as `grow` gave them, and `z` is the normal deviate of `confidence`.
    A branch is not raised if it would get a value that it has no way for.
    """
    links, figures = np.zeros((len(nodes), 4), np.int64), np.empty((len(nodes), 3))
    tried, tried_figures = np.empty(nodes.shape), np.empty((len(nodes), 3))
    under, stack = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    weights, others = np.empty(len(nodes)), np.zeros(len(labels))
    begin = len(members)
    for node in range(len(nodes) - 1, -1, -1):
        while begin and members[begin - 1, 0] >= node:
            begin -= 1
            links[node, _END] = max(links[node, _END], begin + 1)
        links[node, _BEGIN] = begin
        low, high = nodes[node, LOW], nodes[node, HIGH]
        middle = low / 2 + high / 2
        cut = middle if low <= middle < high else low
        figures[node, _CUT] = cut if nodes[node, COLUMN] < numeric else math.nan
        if node:
            parent = int(nodes[node, PARENT])
            links[node, _NEXT], links[parent, _FIRST] = links[parent, _FIRST], node
            links[parent, _END] = max(links[parent, _END], links[node, _END])
        _settle(node, nodes, figures, links, confidence, z)
        largest = branch = links[node, _FIRST]
        while branch:
            if figures[branch, _WEIGHT] > figures[largest, _WEIGHT] + 1e-9:
                largest = branch
            branch = links[branch, _NEXT]
        if not largest or nodes[largest, COLUMN] < 0:
            continue

        # Try the largest branch on a copy, with the rows of the others added.
        under[0], size, done = largest, 1, 0
        while done < size:
            branch = links[under[done], _FIRST] if nodes[under[done], COLUMN] >= 0 else 0
            done += 1
            while branch:
                under[size], size, branch = branch, size + 1, links[branch, _NEXT]
        _copy(nodes, tried, under[:size])
        _copy(figures, tried_figures, under[:size])
        fits = True
        for first, end in (
            (begin, links[largest, _BEGIN]),
            (links[largest, _END], links[node, _END]),
        ):
            for at in range(first, end):  # A row with a gap may be in many leaves.
                others[int(members[at, 1])] += members[at, 2]
            for at in range(first, end):
                row = int(members[at, 1])
                stack[0], weights[0], others[row] = largest, others[row], 0.0
                if fits and weights[0]:
                    fits = _pour(cells[:, row], labels[row], tried, figures, links, stack, weights)
        if not fits:
            continue
        as_raised = 0.0
        for branch in under[:size]:
            if tried[branch, COLUMN] < 0:
                as_raised += _expected_errors(tried[branch, COUNTS:], confidence, z)
        if as_raised < figures[node, _ERRORS] - 1e-9:
            for at in range(size - 1, -1, -1):
                _settle(under[at], tried, tried_figures, links, confidence, z)
            _copy(tried, nodes, under[:size])
            _copy(tried_figures, figures, under[:size])
            for at in range(COLUMN, COUNTS):
                nodes[node, at] = nodes[largest, at]
            for at in range(figures.shape[1]):
                figures[node, at] = figures[largest, at]
            branch = links[node, _FIRST]
            while branch:
                nodes[branch, PARENT], branch = -1, links[branch, _NEXT]
            links[node, _FIRST] = branch = links[largest, _FIRST]
            while branch:
                nodes[branch, PARENT], branch = node, links[branch, _NEXT]
