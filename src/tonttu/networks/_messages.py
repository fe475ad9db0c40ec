"""Kernels that pass messages through a compiled junction tree.

A clique's possible entries are a run in flat arrays, and its separator's are a run of *slots*.
`nodes` has a row for each clique, parents first, with the columns below. `index` maps entries to
slots: from `UP` on, a clique's own entries, and from `DOWN` on, its parent's.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import kernel
from tonttu.networks.evidence import TINY
from tonttu.networks.nodes import Floats, Ints

Slots = NDArray[np.uint32]

PARENT, FIRST_CHILD, END_CHILD, FIRST_SLOT, END_SLOT, FIRST_ENTRY, SIZE, UP, DOWN = range(9)

_SAME = 1e-12
_QUIET, _OBSERVED, _MOVED = range(3)


@kernel
def _sum_into(out: Floats, first: int, end: int, slots: Slots, values: Floats) -> None:
    for slot in range(first, end):
        out[slot] = 0.0
    # Neighbours often share a slot, so four distant runs at once wait less on each other.
    run = len(values) // 4
    for step in range(run):
        for part in range(4):
            at = np.uint64(step + part * run)
            out[slots[at]] += values[at]
    for rest in range(4 * run, len(values)):
        out[slots[rest]] += values[rest]


@kernel
def _weigh(out: Floats, values: Floats, slots: Slots, weights: Floats) -> None:
    for at in range(len(out)):
        out[at] = values[at] * weights[slots[at]]


@kernel
def propagate(
    nodes: Ints,
    index: Slots,
    leaves: Ints,
    conditionals: Floats,
    beliefs: Floats,
    work: Floats,
    marks: Ints,
    observed: Ints,
    weights: Floats,
    out: Floats,
) -> float:
    """Write the first slots' posteriors into `out`, and return the probability of the evidence.

    `conditionals` has each entry's probability given its separator. The rows of `beliefs` are the
    slots' priors, likelihoods and posteriors. Each `observed` slot has a weight of at most 1, and
    the others of its leaf have 0. If the result is below `TINY`, `out` is left as it was.
    """
    prior, likelihood, posterior = beliefs[0], beliefs[1], beliefs[2]
    for node in range(len(nodes)):
        marks[node] = _QUIET
    for at in range(len(observed)):
        node = leaves[observed[at]]
        if marks[node] == _QUIET:
            for slot in range(nodes[node, FIRST_SLOT], nodes[node, END_SLOT]):
                likelihood[slot] = 0.0
        likelihood[observed[at]] = weights[at]
        while marks[node] == _QUIET:
            marks[node] = _OBSERVED
            node = nodes[node, PARENT]

    # Collect. Where nothing below is observed, the likelihood is 1 and needs no work.
    for node in range(len(nodes) - 1, -1, -1):
        row = nodes[node]
        if marks[node] == _OBSERVED and row[SIZE]:
            first, end = row[FIRST_ENTRY], row[FIRST_ENTRY] + row[SIZE]
            source, table = conditionals[first:end], work[first:end]
            for child in range(row[FIRST_CHILD], row[END_CHILD]):
                if marks[child] == _OBSERVED:
                    _weigh(table, source, index[nodes[child, DOWN] :], likelihood)
                    source = table
            _sum_into(likelihood, row[FIRST_SLOT], row[END_SLOT], index[row[UP] :], table)
    chance = likelihood[nodes[0, FIRST_SLOT]] if len(observed) else 1.0
    if chance < TINY:
        return float(chance)

    # Distribute. Below a separator that the evidence has not moved, the prior stands.
    posterior[nodes[0, FIRST_SLOT]] = 1.0
    for node in range(len(nodes)):
        row = nodes[node]
        slots = range(row[FIRST_SLOT], row[END_SLOT])
        if marks[node] == _QUIET and (node == 0 or marks[row[PARENT]] != _QUIET):
            for slot in slots:
                if abs(posterior[slot] - prior[slot]) > _SAME * prior[slot]:
                    marks[node] = _MOVED
                    break
        if not row[SIZE]:
            source, total = prior if marks[node] == _QUIET else posterior, 0.0
            for slot in slots:
                total += source[slot]
            for slot in slots:
                out[slot] = source[slot] / total
        elif marks[node] != _QUIET:
            first, end = row[FIRST_ENTRY], row[FIRST_ENTRY] + row[SIZE]
            source, table = conditionals[first:end], work[len(work) - row[SIZE] :]
            if marks[node] == _OBSERVED:
                source = table = work[first:end]
                for slot in slots:
                    posterior[slot] /= max(likelihood[slot], 1e-308)
            _weigh(table, source, index[row[UP] :], posterior)
            for child in range(row[FIRST_CHILD], row[END_CHILD]):
                below = nodes[child]
                _sum_into(
                    posterior, below[FIRST_SLOT], below[END_SLOT], index[below[DOWN] :], table
                )
    return float(chance)


@kernel
def collect_logs(
    nodes: Ints, index: Slots, logs: Floats, messages: Floats, sums: Floats, greatest: bool
) -> float:
    """Collect in logarithms, which cannot underflow, and return the root's total.

    `messages` holds the leaves' log-likelihoods and -inf elsewhere, and `sums` holds zeros. Each
    of `logs` becomes its share of its separator's sum, or of its maximum if `greatest`.
    """
    for node in range(len(nodes) - 1, -1, -1):
        row = nodes[node]
        table, up = logs[row[FIRST_ENTRY] : row[FIRST_ENTRY] + row[SIZE]], index[row[UP] :]
        for child in range(row[FIRST_CHILD], row[END_CHILD]):
            down = index[nodes[child, DOWN] :]
            for at in range(len(table)):
                table[at] += messages[down[at]]
        for at in range(len(table)):
            messages[up[at]] = max(messages[up[at]], table[at])
        if row[SIZE] and not greatest:
            for at in range(len(table)):
                if table[at] > -math.inf:
                    sums[up[at]] += math.exp(table[at] - messages[up[at]])
            for slot in range(row[FIRST_SLOT], row[END_SLOT]):
                messages[slot] += math.log(sums[slot])
        for at in range(len(table)):
            if table[at] > -math.inf:
                table[at] -= messages[up[at]]
    return float(messages[nodes[0, FIRST_SLOT]])


@kernel
def trace_best(nodes: Ints, index: Slots, shares: Floats, chosen: Ints) -> None:
    """Write each clique's slot in the best joint state, after `collect_logs` with `greatest`."""
    chosen[0] = nodes[0, FIRST_SLOT]
    for node in range(len(nodes)):
        row = nodes[node]
        for at in range(row[SIZE]):
            if index[row[UP] + at] == chosen[node] and shares[row[FIRST_ENTRY] + at] == 0:
                for child in range(row[FIRST_CHILD], row[END_CHILD]):
                    chosen[child] = index[nodes[child, DOWN] + at]
                break
