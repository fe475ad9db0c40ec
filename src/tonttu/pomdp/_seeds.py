"""The first bounds: blind policies from below, and the fast informed bound from above."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from tonttu.pomdp._blocks import Space
from tonttu.pomdp._compile import kernel
from tonttu.pomdp.model import Floats, Indices

_MOST_STEPS = 100_000
_CHEAP = 10**7  # Transitions that take some hundredths of a second to follow.


def blind(space: Space, tolerance: float, deadline: float) -> Floats:
    """Return at most the value of repeating each action for ever, as (states, actions).

    In a large model, only the action that looks best is brought within the tolerance.
    """
    work = 0
    for values, change in _iterates(space, lambda old, new: _repeat(space, old, new), deadline):
        by_action = np.ascontiguousarray(change.T)
        least, most = by_action.min(axis=1), by_action.max(axis=1)
        best = (np.ones(len(values)) @ values / len(values) + most).argmax()
        work += len(space.moves.values)
        if (most - least)[best if work > _CHEAP else slice(None)].max() <= tolerance:
            break
    bound: Floats = values + least
    return bound.clip(min=space.rewards.min(axis=0) / (1 - space.discount))


def informed(space: Space, tolerance: float, deadline: float) -> Floats:
    """Return at least the fast informed bound (Hauskrecht, 2000), as (states, actions)."""
    observations = int(space.sensing.columns.max()) + 1
    sums = np.zeros((observations, space.rewards.shape[1]))
    heard = np.zeros((2, observations), np.intp)

    def step(old: Floats, new: Floats) -> None:
        _inform(space, old, new, sums, heard)

    for values, change in _iterates(space, step, deadline):
        bound: Floats = values + change.max()
        if change.max() - change.min() <= tolerance:
            break
    return bound.clip(max=space.rewards.max() / (1 - space.discount))


def _iterates(
    space: Space, step: Callable[[Floats, Floats], None], deadline: float
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each iterate of `step`, and its change times discount / (1 - discount).

    The fixed point is within the least and the most of that from the iterate (MacQueen, 1966).
    """
    old, new = np.zeros((2, *space.rewards.shape))
    for _ in range(int(min(_MOST_STEPS, 30 / (1 - space.discount)))):
        step(old, new)
        np.subtract(new, old, out=old)
        old *= space.discount / (1 - space.discount)
        yield new, old
        if time.monotonic() >= deadline:
            return
        old, new = new, old


@kernel
def _repeat(space: Space, old: Floats, new: Floats) -> None:
    moves, (states, actions) = space.moves, old.shape
    for state in range(states):
        for action in range(actions):
            row, total = action * states + state, 0.0
            for move in range(moves.starts[row], moves.starts[row + 1]):
                total += moves.values[move] * old[moves.columns[move], action]
            new[state, action] = space.rewards[state, action] + space.discount * total


@kernel
def _inform(space: Space, old: Floats, new: Floats, sums: Floats, heard: Indices) -> None:
    """Back up as if the state became known one step late."""
    moves, sensing, (states, actions) = space.moves, space.sensing, old.shape
    is_heard, listed = heard[0], heard[1]
    for state in range(states):
        for action in range(actions):
            row, count, total = action * states + state, 0, 0.0
            for move in range(moves.starts[row], moves.starts[row + 1]):
                after = moves.columns[move]
                arrival = action * states + after
                for at in range(sensing.starts[arrival], sensing.starts[arrival + 1]):
                    seen, chance = sensing.columns[at], moves.values[move] * sensing.values[at]
                    if not is_heard[seen]:
                        is_heard[seen], listed[count] = 1, seen
                        count += 1
                    for then in range(actions):
                        sums[seen, then] += chance * old[after, then]
            for index in range(count):
                row_sums, best = sums[listed[index]], -np.inf
                for then in range(actions):
                    best = max(best, row_sums[then])
                    row_sums[then] = 0
                is_heard[listed[index]] = 0
                total += best
            new[state, action] = space.rewards[state, action] + space.discount * total
