"""The adversary's policies met so far, and a local search for more.

Against our occupancy f, a rival with occupancy g gains

    Σ max(low·g, high·g - (high - low)·f) - low·f,

as the adversary pays the high reward where the rival goes more often than we do.
"""

from typing import NamedTuple

from tonttu.mdp._kernel import Floats, Integers
from tonttu.regret.flat._tableau import NOISE, copy, inner, pivot


class Box(NamedTuple):
    """The rewards, and the occupancy under attack. Each array is (pairs,)."""

    low: Floats
    high: Floats
    barred: Floats  # -inf where the action is unavailable, and otherwise 0.
    ours: Floats
    charges: Floats  # (high - low) * ours


class Rivals(NamedTuple):
    """Deterministic policies, in a ring that overwrites the oldest."""

    pairs: Integers  # (room, states)
    visits: Floats  # (room, states)
    added: Integers  # (1,): how many so far.


@inner
def charge(box: Box) -> float:
    """Bring the charges up to date with our occupancy, and return its value at the low rewards."""
    total = 0.0
    for pair in range(len(box.low)):
        box.charges[pair] = (box.high[pair] - box.low[pair]) * max(box.ours[pair], 0.0)
        total += box.low[pair] * box.ours[pair]
    return total


@inner
def gain(box: Box, pair: int, visits: float) -> float:
    """Return one pair's term of the sum."""
    low: float = box.low[pair] * visits
    high: float = box.high[pair] * visits - box.charges[pair]
    return max(low, high)


@inner
def keep(rivals: Rivals, tableau: Floats, basis: Integers) -> None:
    """Add the tableau's policy."""
    slot = rivals.added[0] % len(rivals.pairs)
    copy(basis, rivals.pairs[slot])
    for state in range(len(basis)):
        rivals.visits[slot, state] = tableau[state, -1]
    rivals.added[0] += 1


@inner
def climb(box: Box, tableau: Floats, basis: Integers, scratch: Floats) -> float:
    """Make the best change of one action until none gains, and return the sum that is reached."""
    states, pairs = len(basis), len(box.low)
    actions, visits, sums = pairs // states, scratch[0], scratch[1]
    while True:
        for state in range(states):
            for pair in range(state * actions, (state + 1) * actions):
                visits[pair] = (
                    0.0 if box.barred[pair] else tableau[state, -1] / tableau[state, pair]
                )
                sums[pair] = gain(box, pair, visits[pair]) + box.barred[pair]
        for state in range(states):
            taken, row = basis[state], tableau[state]
            low, high, cost, now = box.low[taken], box.high[taken], box.charges[taken], row[pairs]
            for pair in range(pairs):
                then = now - visits[pair] * row[pair]
                sums[pair] += max(low * then, high * then - cost)
        best, reached = basis[0], sums[basis[0]] + NOISE
        for pair in range(pairs):
            if sums[pair] > reached:
                best, reached = pair, sums[pair]
        if best == basis[0]:
            return float(sums[best])
        pivot(tableau, basis, best // actions, best)
