"""Lazy greedy best-first search, taking turns among several open lists.

One ranking is by the FF heuristic. The other is that of best-first width search: first the states
with a fact or a pair of facts that is new among those with the same estimates, then by the count of
landmarks, then by FF. As in LAMA, each ranking has a list of all successors and one of those by
preferred operators, and progress earns extra turns. All successors of a node share its estimates,
so a list holds the node once, with a cursor into its operators.
"""

from typing import NamedTuple

import numpy as np

from tonttu.core.kernels import inner, kernel
from tonttu.planning.budget import Budget
from tonttu.planning.forward import landmarks
from tonttu.planning.forward.containers import Bits, Heap, Ints, lowest, pop, push
from tonttu.planning.forward.ff import DEAD_END, Scratch, ff, scratch_for
from tonttu.planning.forward.landmarks import Landmarks, landmarks_left
from tonttu.planning.forward.nodes import (
    EXHAUSTED,
    FULL,
    PAUSED,
    Nodes,
    doubled,
    no_nodes,
    path_to,
    register,
    run,
    with_more_room,
)
from tonttu.planning.forward.shorten import shorten
from tonttu.planning.forward.space import GOAL, Relaxation, Space, applicable, apply, pack
from tonttu.planning.ground_task import GroundTask

_LISTS = 4  # Two by FF, then two by novelty. The odd ones hold preferred successors.
_BOOST = 100  # Extra turns after progress, for the lists of preferred successors.
_NOVELTY_BYTES = 2**24
_GROUPS = 31  # For novelty, for each count of landmarks. Higher values of FF spill over.


class _Open(NamedTuple):
    heaps: Heap  # (room, lists, 3) Entries are an estimate, a node and a position in `edges`.
    ends: Ints  # (room, 2) Where in `edges` a node's operators end, and its preferred ones.
    reached: Bits  # (room, words) What has held on the path to each node.
    edges: Ints  # Each node's operators, the preferred first. One that has been tried is -1.
    turns: Ints  # (lists,) How many each has had.
    best: Ints  # (2,) The lowest of each estimate so far.
    used: Ints  # (1,) How many edges there are.
    seen: Bits  # (rows, words) For a group of states and a bit, what has held with it.
    found: Ints  # Working memory, for operators or words.


def search(task: GroundTask, budget: Budget) -> list[int] | None:
    """Return the operators of a plan, or None if there is none."""
    space, relaxation, initial = pack(task, budget)
    words, operators = len(initial), len(task.operators)
    room = 2 ** min(operators, 10)  # So that even the warm-up has to grow, and compiles that too.
    marks = landmarks.find(task, space, relaxation, initial, budget)
    scratch = scratch_for(space, relaxation)
    groups = _GROUPS * (int(np.bitwise_count(marks.bits.view(np.uint64)).sum()) + 1)
    rows = min(groups * (64 * words + 1), _NOVELTY_BYTES // 8 // words)
    budget.spend(8 * words * (rows + 2 * room))
    nodes = no_nodes(initial, room)
    lists = _Open(
        heaps=np.zeros((room, _LISTS, 3)),
        ends=np.zeros((room, 2), np.int64),
        reached=np.zeros((room, words), np.int64),
        edges=np.zeros(8 * room + operators, np.int64),
        turns=np.zeros(_LISTS, np.int64),
        best=np.full(2, 2**62),
        used=np.zeros(1, np.int64),
        seen=np.zeros((rows, words), np.int64),
        found=np.zeros(max(operators, words), np.int64),
    )

    def make_room() -> None:
        nonlocal nodes, lists
        if nodes.size[0] + 2 > len(nodes.states):
            nodes = with_more_room(nodes, budget)
            heaps, ends, reached = (doubled(array, budget) for array in lists[:3])
            lists = lists._replace(heaps=heaps, ends=ends, reached=reached)
        else:
            lists = lists._replace(edges=doubled(lists.edges, budget))

    def advance(steps: int) -> int:
        return _advance(space, relaxation, scratch, marks, nodes, lists, steps)

    goal = run(advance, make_room, budget)
    if goal == EXHAUSTED:
        return None
    effort = int(16 * nodes.size[0] + 4 * operators)  # A fraction of the work done so far.
    return shorten(space, initial, path_to(nodes, goal), effort, budget)


@inner
def _novelty(seen: Bits, state: Bits, group: int) -> int:
    """Return 0 if the state has a bit new to its group, 1 if a new pair of bits, and else 2.

    On large tasks rows are shared, so that some news goes unnoticed.
    """
    first, novelty = group * (64 * len(state) + 1), 2
    for index in range(len(state)):
        if state[index] & ~seen[first % len(seen), index]:
            seen[first % len(seen), index] |= state[index]
            novelty = 0
        word = state[index]
        while word:
            row, new = (first + 1 + index * 64 + lowest(word)) % len(seen), 0
            word &= word - 1
            for other in range(index, len(state)):
                new |= state[other] & ~seen[row, other]
                seen[row, other] |= state[other]
            if new:
                novelty = min(novelty, 1)
    return novelty


@inner
def _take(lists: _Open) -> tuple[int, int]:
    """Return a node and an untried operator from the list whose turn it is, or -1 twice."""
    heaps, turns = lists.heaps, lists.turns
    while True:
        chosen = -1
        for number in range(_LISTS):
            if heaps[0, number, 0] and (chosen < 0 or turns[number] < turns[chosen]):
                chosen = number
        if chosen < 0:
            return -1, -1
        node, at = int(heaps[1, chosen, 1]), int(heaps[1, chosen, 2])
        heaps[1, chosen, 2] += 1
        if at + 1 == lists.ends[node, chosen & 1]:
            pop(heaps[:, chosen])
        operator, lists.edges[at] = lists.edges[at], -1
        if operator >= 0:
            turns[chosen] += 1
            return node, operator


@kernel
def _advance(
    space: Space,
    relaxation: Relaxation,
    scratch: Scratch,
    marks: Landmarks,
    nodes: Nodes,
    lists: _Open,
    steps: int,
) -> int:
    heaps, ends, reached, edges, turns, best, used, seen, found = lists
    for _ in range(steps):
        node, parent = nodes.size[0], 0
        if node + 2 > len(nodes.states) or used[0] + len(space.costs) > len(edges):
            return FULL
        state = nodes.states[node]
        if node:
            parent, operator = _take(lists)
            if parent < 0:
                return EXHAUSTED
            apply(space, nodes.states[parent], operator, state)
            nodes.arrival[node, 0], nodes.arrival[node, 1] = parent, operator
        if register(nodes) != node:
            continue
        if state[0] >> GOAL & 1:
            return int(node)
        distance = ff(space, relaxation, scratch, state)
        if distance == DEAD_END:
            continue
        for word in range(len(state)):
            reached[node, word] = reached[parent, word] | state[word]
        left = landmarks_left(marks, state, reached[node], found)
        if distance < best[0] or left < best[1]:
            best[0], best[1] = min(best[0], distance), min(best[1], left)
            turns[1] -= _BOOST
            turns[3] -= _BOOST

        first, total = used[0], applicable(space, state, found)
        for preferred in range(1, -1, -1):
            for at in range(total):
                if (scratch.in_plan[found[at]] == 2) == preferred:
                    edges[used[0]] = found[at]
                    used[0] += 1
            ends[node, preferred] = used[0]
        novel = _novelty(seen, state, left * _GROUPS + distance) << 48 | left << 24 | distance
        for number in range(_LISTS):
            if ends[node, number & 1] > first:
                key = distance if number < 2 else novel
                push(heaps[:, number], float(key), float(node), float(first))
    return PAUSED
