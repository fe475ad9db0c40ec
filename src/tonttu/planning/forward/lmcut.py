"""Helmert and Domshlak's landmark-cut heuristic, which never overestimates.

A cut is every rule that enters the goal zone, without a pass forward from the state, as in Lauer
and Fickert's quick cutting. An operator's conditional effects share its cost.
"""

from typing import NamedTuple

import numpy as np

from tonttu.core.kernels import inner
from tonttu.planning.forward.containers import (
    Bits,
    Floats,
    Heap,
    Ints,
    copy,
    has,
    pop,
    push,
    signed,
    span,
)
from tonttu.planning.forward.space import GOAL, Relaxation, Space, bit_count


class Scratch(NamedTuple):
    """The heuristic's working memory."""

    missing: Ints  # (rules,) How many of its needs have not been reached.
    supporter: Ints  # (rules,) Its dearest need.
    remaining: Floats  # (operators + 1,) The cost that no cut has taken yet.
    estimate: Floats  # (bits,) h-max under the remaining costs.
    heap: Heap
    zone: Ints  # (bits,) A list of the bits from which the goal is free.
    in_zone: Ints  # (bits,) The last round in which it was.
    cut: Ints  # A list of operators.
    in_cut: Ints  # (operators + 1,) The last round in which it was.
    rounds: Ints  # (1,)


def scratch_for(space: Space, relaxation: Relaxation) -> Scratch:
    """Return working memory for the task."""
    size, rules, operators = bit_count(relaxation), len(relaxation.sizes), len(space.costs) + 1
    lengths = rules, rules, size, size, operators, operators, 1
    missing, supporter, *lists = (np.zeros(length, np.int64) for length in lengths)
    # In one round, a rule is relaxed at most once for its cost and once for each need.
    heap = np.zeros((1 + size + np.diff(space.gives[: rules + 1]) @ (relaxation.sizes + 1), 3))
    return Scratch(missing, supporter, np.zeros(operators), np.zeros(size), heap, *lists)


@inner
def _relax(space: Space, relaxation: Relaxation, scratch: Scratch, rule: int) -> None:
    """Choose the rule's dearest need, and lower the estimates of what it gives."""
    needs, gives, estimate = space.needs, space.gives, scratch.estimate
    dearest = -1.0
    for at in span(needs, rule):
        if estimate[needs[at]] > dearest:
            dearest, scratch.supporter[rule] = estimate[needs[at]], needs[at]
    cost = dearest + scratch.remaining[relaxation.owner[rule]]
    for at in span(gives, rule):
        if cost < estimate[gives[at]]:
            estimate[gives[at]] = cost
            push(scratch.heap, cost, 0.0, float(gives[at]))


@inner
def _settle(space: Space, relaxation: Relaxation, scratch: Scratch, first: bool) -> None:
    """Run Dijkstra's algorithm from the bits in the heap."""
    heap, users, missing = scratch.heap, relaxation.users, scratch.missing
    while heap[0, 0]:
        cost, bit = heap[1, 0], int(heap[1, 2])
        pop(heap)
        if cost > scratch.estimate[bit]:
            continue
        for at in span(users, bit):
            rule = signed(users[at])
            missing[rule] -= first
            if not missing[rule] and (first or scratch.supporter[rule] == bit):
                _relax(space, relaxation, scratch, rule)


@inner
def _cut(relaxation: Relaxation, scratch: Scratch) -> int:
    """List the operators of which every relaxed plan needs one, and return how many."""
    missing, supporter, remaining, _, _, zone, in_zone, cut, in_cut, rounds = scratch
    achievers, owner = relaxation.achievers, relaxation.owner
    rounds[0] += 1
    zone[0], in_zone[GOAL], size, total = GOAL, rounds[0], 1, 0
    for free in range(1, -1, -1):  # First grow the zone by free rules, then see what enters it.
        done = 0
        while done < size:
            for at in span(achievers, zone[done]):
                rule = achievers[at]
                if missing[rule] or in_zone[supporter[rule]] == rounds[0]:
                    continue
                if free and not remaining[owner[rule]]:
                    zone[size], in_zone[supporter[rule]] = supporter[rule], rounds[0]
                    size += 1
                elif not free and in_cut[owner[rule]] != rounds[0]:
                    cut[total], in_cut[owner[rule]] = owner[rule], rounds[0]
                    total += 1
            done += 1
    return total


@inner
def lmcut(space: Space, relaxation: Relaxation, scratch: Scratch, state: Bits) -> float:
    """Return a lower bound on the cost of reaching the goal, which is infinite at a dead end."""
    remaining, estimate, cut = scratch.remaining, scratch.estimate, scratch.cut
    copy(relaxation.sizes, scratch.missing)
    for operator in range(len(space.costs)):
        remaining[operator] = space.costs[operator]
    for bit in range(len(estimate)):
        estimate[bit] = np.inf
        if has(state, bit):
            estimate[bit] = 0
            push(scratch.heap, 0.0, 0.0, float(bit))
    bound, first = 0.0, True
    while True:
        _settle(space, relaxation, scratch, first)
        first = False
        if not 0 < estimate[GOAL] < np.inf:
            return float(bound + estimate[GOAL])
        size, least = _cut(relaxation, scratch), np.inf
        for at in range(size):
            least = min(least, remaining[cut[at]])
        bound += least
        for at in range(size):
            operator = cut[at]
            remaining[operator] -= least
            if not scratch.missing[operator]:
                _relax(space, relaxation, scratch, operator)
            for rule in span(space.conditional, operator):
                if not scratch.missing[rule]:
                    _relax(space, relaxation, scratch, signed(rule))
