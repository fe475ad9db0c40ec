"""Making a plan cheaper after it has been found, in a fixed amount of work."""

import numpy as np

from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import Bits, Ints, copy, kernel
from tonttu.planning.forward.space import GOAL, Space, apply, satisfied

_MOST_WORK = 500_000  # Operators applied.


def shorten(space: Space, initial: Bits, path: list[int], budget: Budget) -> list[int]:
    """Return a plan that costs no more."""
    plan = np.array(path, np.int64)
    states = np.zeros((3, len(initial)), np.int64)
    length = _eliminate(space, initial, plan, plan.copy(), states)
    return [*map(int, plan[:length])]


@kernel
def _eliminate(space: Space, initial: Bits, plan: Ints, rest: Ints, states: Bits) -> int:
    """Drop each step that, with the later ones that then fail, the goal can do without.

    This is Nakhost and Müller's action elimination. Returns the new length.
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
