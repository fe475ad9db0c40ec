"""Making a plan cheaper after it has been found, in a bounded amount of work.

Both methods are Nakhost and Müller's: action elimination, and plan neighbourhood graph search.
"""

from contextlib import suppress

import numpy as np

from tonttu.core.kernels import kernel
from tonttu.planning.budget import Budget, GaveUp
from tonttu.planning.forward.containers import Bits, Floats, Heap, Ints, copy, pop, push
from tonttu.planning.forward.nodes import Nodes, no_nodes, path_to, register
from tonttu.planning.forward.space import GOAL, Space, applicable, apply, satisfied

_MOST_WORK = 200_000  # Operators applied in one elimination.
_LEAST_MOVES, _MOST_MOVES = 2**12, 2**17  # In one neighbourhood.
_ROUNDS = 3


def shorten(space: Space, initial: Bits, path: list[int], effort: int, budget: Budget) -> list[int]:
    """Return a plan that costs no more, after looking at about `effort` moves in each round."""
    moves = 1 << (min(max(effort, _LEAST_MOVES), _MOST_MOVES) - 1).bit_length()
    plan, states = np.array(path, np.int64), np.zeros((3, len(initial)), np.int64)
    with suppress(GaveUp):  # At a limit, the plan in hand is still a plan.
        for _ in range(_ROUNDS):
            plan = plan[: _eliminate(space, initial, plan, plan.copy(), states)]
            if len(plan) > moves // 4:
                break
            budget.spend(moves * (80 + initial.nbytes))
            nearby = _best_nearby(space, initial, plan, moves)
            if nearby is None or space.costs[nearby].sum() >= space.costs[plan].sum():
                break
            plan = nearby
    return [*map(int, plan)]


def _best_nearby(space: Space, initial: Bits, plan: Ints, moves: int) -> Ints | None:
    """Return the cheapest plan among the states around a plan, if they hold one."""
    nodes, edges = no_nodes(initial, moves), np.zeros((moves - len(plan) - 2, 2), np.int64)
    first = np.zeros(moves + 1, np.int64)
    _surround(space, plan, nodes, edges, first, np.zeros(len(space.costs), np.int64))
    costs, heap = np.full(moves, np.inf), np.zeros((moves, 3))
    goal = _cheapest(space.costs, nodes, edges, first, costs, heap)
    return None if goal < 0 else np.array(path_to(nodes, goal), np.int64)


@kernel
def _eliminate(space: Space, initial: Bits, plan: Ints, rest: Ints, states: Bits) -> int:
    """Drop each step that, with the later ones that then fail, the goal can do without.

    Returns the new length.
    """
    prefix, state, after = states[0], states[1], states[2]
    copy(initial, prefix)
    length, at, work = len(plan), 0, 0
    while at < length and work < _MOST_WORK:
        copy(prefix, state)
        kept = 0
        for later in range(at + 1, length):
            if satisfied(space.needs, plan[later], state):
                apply(space, state, plan[later], after)
                state, after, rest[kept] = after, state, plan[later]
                kept += 1
        work += kept
        if state[0] >> GOAL & 1:
            length = at + kept
            for later in range(kept):
                plan[at + later] = rest[later]
        else:
            apply(space, prefix, plan[at], after)
            prefix, after = after, prefix
            at += 1
    return length


@kernel
def _surround(
    space: Space, plan: Ints, nodes: Nodes, edges: Ints, first: Ints, found: Ints
) -> None:
    """Register the plan's states, then those around them, breadth first, until `edges` is full.

    An edge is a node and the operator that leads to it. Those of a node start at its `first`.
    """
    states, node, used = nodes.states, register(nodes), 0
    for operator in plan:
        apply(space, states[node], operator, states[nodes.size[0]])
        node = register(nodes)
    for node in range(len(first) - 1):
        if node < nodes.size[0] and used < len(edges):
            for at in range(min(applicable(space, states[node], found), len(edges) - used)):
                apply(space, states[node], found[at], states[nodes.size[0]])
                edges[used, 0], edges[used, 1] = register(nodes), found[at]
                used += 1
        first[node + 1] = used


@kernel
def _cheapest(
    prices: Floats, nodes: Nodes, edges: Ints, first: Ints, costs: Floats, heap: Heap
) -> int:
    """Return the nearest goal node by Dijkstra's algorithm, or -1."""
    costs[0] = 0
    push(heap, 0.0, 0.0, 0.0)
    while heap[0, 0]:
        cost, steps, node = heap[1, 0], heap[1, 1], int(heap[1, 2])
        pop(heap)
        if nodes.states[node, 0] >> GOAL & 1:
            return node
        if cost > costs[node]:
            continue
        for at in range(first[node], first[node + 1]):
            child, operator = edges[at, 0], edges[at, 1]
            if cost + prices[operator] < costs[child]:
                costs[child] = cost + prices[operator]
                nodes.arrival[child, 0], nodes.arrival[child, 1] = node, operator
                push(heap, costs[child], steps + 1, float(child))
    return -1
