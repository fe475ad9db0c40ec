"""The kernel that grows a tree. Each numeric column is sorted once, and splits keep that order.

Information is in nats times weight: for weights w that sum to W, W log W - sum(w log w).
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import allocating, inner

Floats = NDArray[np.float64]
Rows = NDArray[np.uint32]
Ints = NDArray[np.int64]

# A node was reached by `VALUE`, and splits on `COLUMN`, which is -1 in a leaf. A numeric split lies
# between `LOW` and `HIGH`. From `COUNTS` on is the weight of each label.
PARENT, VALUE, COLUMN, LOW, HIGH, COUNTS = range(6)

_TINY = 1e-9
_GAIN, _RATIO, _AT = range(3)


@inner
def _xlogx(weight: float, table: Floats) -> float:
    """`table` has the answer for whole weights, and is empty where they may be fractions."""
    if len(table):
        return float(table[np.uint32(weight)])
    return weight * math.log(weight) if weight > _TINY else 0.0


@inner
def _best_threshold(
    cells: Floats,
    rows: Rows,
    labels: Rows,
    weights: Floats,
    counts: Floats,
    total: float,
    min_leaf: float,
    wary: bool,
    table: Floats,
    work: Floats,
    ordered: Floats,
    out: Floats,
) -> None:
    """Score the best cut of a numeric column, whose `rows` are in order with the missing last."""
    left, right, terms = work[0], work[1], work[2]
    for label in range(len(counts)):
        left[label], right[label] = 0.0, counts[label]
    end, known = len(rows), total
    while end and math.isnan(cells[rows[end - 1]]):
        end -= 1
        right[labels[rows[end]]] -= weights[rows[end]]
        known -= weights[rows[end]]
    if end < 2:
        return
    mixed = 0.0
    for label in range(len(counts)):
        terms[label] = _xlogx(max(right[label], 0.0), table)
        mixed += terms[label]
    before = _xlogx(max(known, 0.0), table) - mixed
    least = (max(min_leaf, min(0.1 * known / len(counts), 25.0)) if wary else min_leaf) - _TINY
    best, best_at, best_below, cuts, below = math.inf, 0, 0.0, 0, 0.0
    for at in range(end):  # Apart from the sums, many cells are fetched from memory at once.
        ordered[at] = cells[rows[at]]
    for at in range(end - 1):
        row = rows[at]
        label, weight = labels[row], weights[row]
        left[label] = before_cut = left[label] + weight
        right[label] = after_cut = right[label] - weight
        term = _xlogx(before_cut, table) + _xlogx(after_cut, table)
        mixed, terms[label] = mixed + (term - terms[label]), term
        below += weight
        allowed = (ordered[at] < ordered[at + 1]) & (below >= least) & (known - below >= least)
        cuts += allowed
        after = _xlogx(below, table) + _xlogx(known - below, table) - mixed
        after += 0.0 if allowed else math.inf  # Ties come too much by chance to jump on.
        if after < best - _TINY * total:
            best, best_at, best_below = after, at, below
    if cuts:
        # Choosing among many cuts finds some gain by chance, so the choice is paid for.
        gain = before - best - (math.log(cuts) if wary else 0.0)
        parts = _xlogx(best_below, table) + _xlogx(known - best_below, table)
        spread = _xlogx(total, table) - parts - _xlogx(max(total - known, 0.0), table)
        out[_GAIN], out[_RATIO], out[_AT] = gain / total, gain / spread, best_at


@inner
def _score_choice(
    cells: Floats,
    values: int,
    rows: Rows,
    labels: Rows,
    weights: Floats,
    total: float,
    min_leaf: float,
    wary: bool,
    table: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """Score a branch for each value of a nominal column."""
    classes = work.shape[1]
    for value in range(values + 1):
        for label in range(classes):
            work[value, label] = 0.0
    for row in rows:
        if not math.isnan(cells[row]):
            work[np.uint32(cells[row]), labels[row]] += weights[row]
    known, parts, mixed, large, freedom = 0.0, 0.0, 0.0, 0, 1
    for value in range(values):
        weight = 0.0
        for label in range(classes):
            weight += work[value, label]
            work[values, label] += work[value, label]
            mixed += _xlogx(work[value, label], table)
            freedom += work[value, label] > 0
        freedom -= weight > 0
        known, parts = known + weight, parts + _xlogx(weight, table)
        large += weight >= min_leaf - _TINY
    if large >= 2:
        gain = _xlogx(known, table) - parts + mixed
        for label in range(classes):
            gain -= _xlogx(work[values, label], table)
            freedom -= work[values, label] > 0
        # Chance alone gains half a nat for each degree of freedom (Miller, 1955). A trace stays,
        # as columns that matter only together begin with no more than that.
        if wary:
            gain = max(gain - max(freedom, 0) / 2, gain / 100)
        spread = _xlogx(total, table) - parts - _xlogx(max(total - known, 0.0), table)
        out[_GAIN], out[_RATIO] = gain / total, gain / spread


@inner
def _choose(scores: Floats, values: Ints, many: float, by_ratio: bool, wary: bool) -> int:
    """Return the column to split on, or -1. A ratio counts only with at least average gain."""
    least = _TINY if wary else -_TINY
    gains, counted = 0.0, 0
    for column in range(len(scores)):
        if scores[column, _GAIN] > least and values[column] < many:
            gains, counted = gains + scores[column, _GAIN], counted + 1
    if by_ratio and counted:
        least = max(least, gains / counted - 1e-3)
    best, best_score = -1, -math.inf
    for column in range(len(scores)):
        score = scores[column, _RATIO if by_ratio else _GAIN]
        if scores[column, _GAIN] > least and score > best_score + _TINY:
            best, best_score = column, score
    return best


@inner
def _share_out(rows: Rows, ways: NDArray[np.int32], ends: Ints, used: int, out: Rows) -> None:
    """Append each row to its branch's part of `out`, or to every part if its way is not known."""
    for row in rows:
        way = ways[row]
        if way >= 0:
            out[np.uint64(ends[np.uint32(way)])] = row
            ends[np.uint32(way)] += 1
            continue
        for branch in range(used):
            out[ends[branch]] = row
            ends[branch] += 1


@allocating
def grow(
    cells: Floats,
    values: Ints,
    order: Rows,
    labels: Rows,
    weights: Floats,
    xlogx: Floats,
    work: Floats,
    by_ratio: bool,
    wary: bool,
    min_leaf: float,
    max_depth: int,
) -> tuple[Floats, Floats]:
    """Return the nodes, depth first, and a (leaf, row, weight) for each member of each leaf.

    `cells` is (columns, rows), with the numeric columns first; `values` is 0 for those. `order` has
    the rows in the order of each numeric column, and then once in any order. `weights` is
    overwritten.
    """
    numeric, classes = len(order) - 1, work.shape[1]
    nodes, members = [0.0][:0], [0.0][:0]
    scores, counts = np.empty((len(cells), 3)), np.empty(classes)
    ways, branch_of = np.empty(len(labels), np.int32), np.empty(len(work), np.int64)
    shares, edges = np.empty(len(work)), np.empty(len(work) + 1, np.int64)
    ends = np.empty(len(work), np.int64)
    ordered = np.empty(len(labels))
    many = 0.3 * weights.sum()
    zero: int = np.int64(0)  # type: ignore[assignment]  # A literal's type would be that 0 alone.
    pending = [(order, zero, len(labels), weights.copy(), zero - 1, zero, zero)]
    while pending:
        order, begin, end, own, parent, reached_by, depth = pending.pop()
        rows, total, most = order[numeric, begin:end], 0.0, 0.0
        for label in range(classes):
            counts[label] = 0.0
        whole = True
        for at in range(len(rows)):
            whole &= own[at] == np.floor(own[at])
            weights[rows[at]] = own[at]
            counts[labels[rows[at]]] += own[at]
        for count in counts:
            total, most = total + count, max(most, count)
        table = xlogx if whole and total < len(xlogx) else xlogx[:0]
        best, low, high = -1, 0.0, 0.0
        if total >= 2 * min_leaf - _TINY and total - most > _TINY and depth < max_depth:
            for column in range(len(cells)):
                scores[column, _GAIN] = -math.inf
                if column < numeric:
                    _best_threshold(
                        cells[column], order[column, begin:end], labels, weights, counts, total,
                        min_leaf, wary, table, work, ordered, scores[column],
                    )  # fmt: skip
                else:
                    _score_choice(
                        cells[column], values[column], rows, labels, weights, total,
                        min_leaf, wary, table, work, scores[column],
                    )  # fmt: skip
            best = _choose(scores, values, many, by_ratio, wary)
        if 0 <= best < numeric:
            at = begin + int(scores[best, _AT])
            low, high = cells[best, order[best, at]], cells[best, order[best, at + 1]]
        index = len(nodes) // (COUNTS + classes)
        for figure in (float(parent), float(reached_by), float(best), low, high):
            nodes.append(figure)
        for count in counts:
            nodes.append(count)
        if best < 0:
            for row in rows:
                for part in (float(index), float(row), weights[row]):
                    members.append(part)
            continue

        # Only the values that occur here get a branch.
        kinds, used, missing, known = max(2, values[best]), 0, 0, 0.0
        for value in range(kinds):
            branch_of[value] = -1
        for row in rows:
            cell = cells[best, row]
            if math.isnan(cell):
                ways[row], missing = -1, missing + 1
                continue
            value = int(cell > low) if best < numeric else int(cell)
            if branch_of[value] < 0:
                branch_of[value], shares[used], ends[used] = used, 0.0, 0
                used += 1
            branch = branch_of[value]
            ways[row] = branch
            shares[branch] += weights[row]
            ends[branch] += 1
            known += weights[row]
        edges[0] = 0
        for branch in range(used):
            edges[branch + 1] = edges[branch] + ends[branch] + missing
        parted = np.empty((numeric + 1, edges[used]), np.uint32)
        for column in range(numeric + 1):
            for branch in range(used):
                ends[branch] = edges[branch]
            _share_out(order[column, begin:end], ways, ends, used, parted[column])
        for value in range(kinds - 1, -1, -1):
            branch = branch_of[value]
            if branch >= 0:
                first, last = edges[branch], edges[branch + 1]
                own = np.empty(last - first)
                for at in range(len(own)):
                    row = parted[numeric, first + at]
                    own[at] = weights[row] * (1.0 if ways[row] >= 0 else shares[branch] / known)
                pending.append((parted, first, last, own, index, value, depth + 1))
    return np.array(nodes), np.array(members)
