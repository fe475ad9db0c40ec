"""The situations that a room can be in, and how they followed each other in its history.

A situation is the belief that somebody is awake in the room, whether somebody probably sleeps
there, and how long it has been quiet, each rounded to a few levels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tonttu.core.kernels import allocating, inlined
from tonttu.home.occupancy.sensors import TICK_S
from tonttu.home.score import GRACE_S

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_LOG_ODDS = [-7, -6, -5, -4.3, -3.6, -3, -2.4, -1.8, -1.2, -0.6, 0, 0.7, 1.5, 2.5]
_BELIEF_EDGES = 1 / (1 + np.exp(-np.array(_LOG_ODDS)))
_QUIET_EDGES = np.array([1, 2, 4, 7, 13, 25, 60, 120, 360])  # Ticks.
_BELIEFS, _QUIETS = len(_BELIEF_EDGES) + 1, len(_QUIET_EDGES) + 1
_QUIET_LEVEL = np.searchsorted(_QUIET_EDGES, np.arange(_QUIET_EDGES[-1] + 1), "right")
SHAPE = (2, _BELIEFS, _QUIETS, 2)  # Sleeper, belief, time quiet, whether quiet for longer here.
SITUATIONS = int(np.prod(SHAPE))

# The chances that somebody is awake in the room, is asleep in it, will be there for the next
# `GRACE_S` too, and came just `GRACE_S` ago. A shorter darkness than that is forgiven.
_AWAKE, _ASLEEP, _STAYS, _ARRIVED = range(4)
_GRACE = GRACE_S // TICK_S
_PRIOR_TICKS = 20


@allocating
def situation(awake: float, asleep: float, quiet_here: int, quiet: int) -> int:
    """Return the index of a situation in `SHAPE`. The quiet times are in ticks."""
    belief = 0
    for edge in _BELIEF_EDGES:
        belief += awake >= edge
    longest = len(_QUIET_LEVEL) - 1
    level, level_here = _QUIET_LEVEL[min(quiet, longest)], _QUIET_LEVEL[min(quiet_here, longest)]
    return int((((asleep > 0.5) * _BELIEFS + belief) * _QUIETS + level) * 2 + (level_here > level))


@inlined
def lasting(awake: Floats, tick: int) -> tuple[float, float]:
    """Return the chances that somebody stays for `GRACE_S` from now, and came that long ago."""
    stays = came = awake[tick]
    for step in range(1, _GRACE):
        stays = min(stays, awake[min(tick + step, len(awake) - 1)])
        came = min(came, awake[max(tick - step, 0)])
    return stays, max(0.0, came - awake[max(tick - _GRACE, 0)])


@dataclass(frozen=True, slots=True, eq=False)
class Experience:
    """What a room's history showed of each situation. It does not depend on the dark cost."""

    follows: csr_array  # (situations, situations): ticks on which the column followed the row
    totals: Floats  # (situations, 4): sums over those ticks of the four chances above

    def transitions_and_means(self) -> tuple[csr_array, Floats]:
        """Return both as averages. A situation that was seldom met is taken to last as it is."""
        sleeper, belief = np.unravel_index(np.arange(SITUATIONS), SHAPE)[:2]
        middles = np.sqrt(np.r_[1e-4, _BELIEF_EDGES] * np.r_[_BELIEF_EDGES, 1])[belief]
        assumed = np.column_stack([middles, sleeper * (1 - middles), middles, 0 * middles])
        every = np.arange(SITUATIONS)
        counts = self.follows + csr_array((np.full(SITUATIONS, _PRIOR_TICKS), (every, every)))
        ticks = counts.sum(axis=1)[:, None]
        return csr_array(counts / ticks), (self.totals + _PRIOR_TICKS * assumed) / ticks


class Met(NamedTuple):
    """What a piece of history was like at the time."""

    chances: Floats
    situations: NDArray[np.int32]  # (ticks, rooms)
    quiet: NDArray[np.int32]  # (ticks, rooms): ticks since one of the room's sensors was on


class Tally:
    """Gathers the `Experience` of every room, a piece of history at a time."""

    def __init__(self, rooms: int) -> None:
        self._quiet = np.full(rooms, 10**6)
        self._follows = np.zeros((rooms, SITUATIONS, SITUATIONS), np.int32)
        self._totals = np.zeros((rooms, SITUATIONS, 4))

    def add(self, chances: Floats, held: NDArray[np.bool_]) -> Met:
        """Count ticks. `chances` is (ticks, 3, rooms), and `held` (ticks, rooms)."""
        met = Met(chances, *np.empty((2, *held.shape), np.int32))
        _count(*met, held, self._quiet, self._follows, self._totals)
        return met

    def experiences(self) -> tuple[Experience, ...]:
        """Return each room's counts so far."""
        pairs = zip(self._follows, self._totals, strict=True)
        return tuple(Experience(csr_array(follows), totals) for follows, totals in pairs)


@allocating
def _count(
    chances: Floats,
    situations: NDArray[np.int32],
    quiets: NDArray[np.int32],
    held: NDArray[np.bool_],
    quiet: Ints,
    follows: NDArray[np.int32],
    totals: Floats,
) -> None:
    ticks, rooms = held.shape
    before = np.full(rooms, -1)
    for tick in range(ticks):
        least = 10**9
        for room in range(rooms):
            quiet[room] = 0 if held[tick, room] else quiet[room] + 1
            least = min(least, quiet[room])
        for room in range(rooms):
            awake, asleep = chances[tick, 0, room], chances[tick, 1, room]
            now = situation(awake, asleep, quiet[room], least)
            situations[tick, room], quiets[tick, room] = now, quiet[room]
            if before[room] >= 0:
                follows[room, before[room], now] += 1
            before[room] = now
            if tick + 1 < ticks:
                stays, arrived = lasting(chances[:, 0, room], tick)
                totals[room, now, _AWAKE] += awake
                totals[room, now, _ASLEEP] += asleep
                totals[room, now, _STAYS] += stays
                totals[room, now, _ARRIVED] += arrived
