"""The states that a search has met, and the loop that keeps a search within its budget."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import inner, kernel
from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import Bits, Ints, enlarged

# A search kernel returns a goal node or one of these.
PAUSED, FULL, EXHAUSTED = -1, -2, -3

_SLICE_S = 0.01  # How long a kernel should run between two looks at the clock.


class Nodes(NamedTuple):
    """A hash set of states, numbered as they came. The initial state is node 0."""

    states: Bits  # (room, words) The row after the last node is where to build the next.
    arrival: NDArray[np.int32]  # (room, 2) The parent, and the operator from it.
    slots: NDArray[np.int32]  # (2 * room,) A node's number plus 1, or 0 if free.
    size: Ints  # (1,)


def no_nodes(initial: Bits, room: int) -> Nodes:
    """Return room for a power of two of nodes, with the initial state ready to be registered."""
    states, arrival = enlarged(initial[None], room), np.zeros((room, 2), np.int32)
    return Nodes(states, arrival, np.zeros(2 * room, np.int32), np.zeros(1, np.int64))


def doubled(array: NDArray[Any], budget: Budget) -> NDArray[Any]:
    """Return the array with twice the rows, if the old and the new fit in memory together."""
    budget.spend(2 * array.nbytes)
    larger = enlarged(array, 2 * len(array))
    budget.spend(-array.nbytes)
    return larger


def with_more_room(nodes: Nodes, budget: Budget) -> Nodes:
    """Return the same nodes with twice the room."""
    states, arrival, slots = (doubled(array, budget) for array in nodes[:3])
    slots[:] = 0
    larger = Nodes(states, arrival, slots, nodes.size)
    for first in range(0, nodes.size[0], 2**18):
        budget.spend()
        rehash(larger, first, min(first + 2**18, int(nodes.size[0])))
    return larger


def path_to(nodes: Nodes, node: int) -> list[int]:
    """Return the operators that lead from the initial state to the node."""
    path = []
    while node:
        node, operator = nodes.arrival[node].tolist()
        path.append(operator)
    return path[::-1]


def run(advance: Callable[[int], int], make_room: Callable[[], None], budget: Budget) -> int:
    """Call a search kernel for some steps at a time, until it finds a goal or is `EXHAUSTED`."""
    steps = 4
    while True:
        budget.spend()
        start = time.monotonic()
        outcome = advance(steps)
        if outcome == FULL:
            make_room()
        elif outcome == PAUSED:
            steps = steps * 2 if time.monotonic() - start < _SLICE_S else max(1, steps // 2)
        else:
            return outcome


@inner
def slot_of(nodes: Nodes, row: int) -> int:
    """Return the slot that holds the state in that row, or the free one where it belongs."""
    states, slots, code = nodes.states, nodes.slots, 0
    for word in range(states.shape[1]):
        code = (code ^ states[row, word]) * 0x2545F4914F6CDD1D
        code ^= code >> 29
    slot = (code * 0x2545F4914F6CDD1D >> 32) & (len(slots) - 1)
    while slots[slot]:
        difference = 0
        for word in range(states.shape[1]):
            difference |= states[row, word] ^ states[slots[slot] - 1, word]
        if not difference:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@inner
def register(nodes: Nodes) -> int:
    """Return the node of the state just built, which is the next number if the state is new."""
    slot = slot_of(nodes, nodes.size[0])
    if not nodes.slots[slot]:
        nodes.size[0] += 1
        nodes.slots[slot] = nodes.size[0]
    return int(nodes.slots[slot] - 1)


@kernel
def rehash(nodes: Nodes, first: int, end: int) -> None:
    """Enter these nodes in the slots."""
    for node in range(first, end):
        nodes.slots[slot_of(nodes, node)] = node + 1
