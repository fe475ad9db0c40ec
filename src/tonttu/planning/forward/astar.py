"""A* with the landmark-cut heuristic. It reopens states, so its plans are the cheapest."""

import numpy as np

from tonttu.core.kernels import kernel
from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import Floats, Heap, Ints, pop, push
from tonttu.planning.forward.lmcut import Scratch, lmcut, scratch_for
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
from tonttu.planning.forward.space import GOAL, Relaxation, Space, applicable, apply, pack
from tonttu.planning.ground_task import GroundTask

_SPENT, _AHEAD, _EVALUATED = range(3)


def search(task: GroundTask, budget: Budget) -> list[int] | None:
    """Return the operators of a cheapest plan, or None if there is none."""
    space, relaxation, initial = pack(task, budget)
    scratch = scratch_for(space, relaxation)
    nodes, found = no_nodes(initial, 2), np.zeros(len(task.operators), np.int64)
    costs, heap = np.zeros((2, 3)), np.zeros((2, 3))

    def make_room() -> None:
        nonlocal nodes, costs, heap
        while nodes.size[0] + len(found) + 2 > len(costs):
            nodes, costs = with_more_room(nodes, budget), doubled(costs, budget)
        while heap[0, 0] + len(found) + 2 > len(heap):
            heap = doubled(heap, budget)

    def advance(steps: int) -> int:
        return _advance(space, relaxation, scratch, nodes, costs, heap, found, steps)

    goal = run(advance, make_room, budget)
    return None if goal == EXHAUSTED else path_to(nodes, goal)


@kernel
def _advance(
    space: Space,
    relaxation: Relaxation,
    scratch: Scratch,
    nodes: Nodes,
    costs: Floats,
    heap: Heap,
    found: Ints,
    steps: int,
) -> int:
    """A node waits with its parent's bound, and is evaluated only when that comes to the top."""
    for _ in range(steps):
        if nodes.size[0] + len(found) + 2 > len(costs) or heap[0, 0] + len(found) + 2 > len(heap):
            return FULL
        if not nodes.size[0]:
            push(heap, 0.0, 0.0, float(register(nodes)))
        if not heap[0, 0]:
            return EXHAUSTED
        total, node = heap[1, 0], int(heap[1, 2])
        pop(heap)
        state, spent, ahead = nodes.states[node], costs[node, _SPENT], costs[node, _AHEAD]
        if total != spent + ahead:
            continue  # A cheaper path or a better bound has put in another entry.
        if state[0] >> GOAL & 1:
            return node
        if not costs[node, _EVALUATED]:
            bound = lmcut(space, relaxation, scratch, state)
            costs[node, _EVALUATED] = 1
            if bound > ahead:
                costs[node, _AHEAD] = bound
                if bound < np.inf:
                    push(heap, spent + bound, bound, float(node))
                continue
        for at in range(applicable(space, state, found)):
            operator, fresh = found[at], nodes.size[0]
            apply(space, state, operator, nodes.states[fresh])
            child, cost = register(nodes), space.costs[operator]
            if (child == fresh or spent + cost < costs[child, _SPENT]) and (
                costs[child, _AHEAD] < np.inf
            ):
                bound = max(costs[child, _AHEAD], ahead - cost)
                costs[child, _SPENT], costs[child, _AHEAD] = spent + cost, bound
                nodes.arrival[child, 0], nodes.arrival[child, 1] = node, operator
                push(heap, costs[child, _SPENT] + bound, bound, float(child))
    return PAUSED
