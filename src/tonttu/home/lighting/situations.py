"""The situations that a room can be in, and how they followed each other in its history.

A situation is the belief that somebody is awake in the room, whether somebody probably sleeps
there, and how long it has been quiet, each rounded to a few levels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tonttu.core.kernels import allocating, kernel
from tonttu.home.occupancy.household import ASLEEP, AWAKE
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

_GRACE = GRACE_S // TICK_S
_PRIOR_TICKS = 10


@kernel
def situation(awake: float, asleep: float, quiet_here: int, quiet: int) -> int:
    """Return the index of a situation in `SHAPE`. The quiet times are in ticks."""
    belief = 0
    for edge in _BELIEF_EDGES:
        belief += awake >= edge
    longest = len(_QUIET_LEVEL) - 1
    level, level_here = _QUIET_LEVEL[min(quiet, longest)], _QUIET_LEVEL[min(quiet_here, longest)]
    return int((((asleep > 0.5) * _BELIEFS + belief) * _QUIETS + level) * 2 + (level_here > level))


@allocating
def stakes(chances: Floats, quiet: NDArray[np.int32], misses: float) -> Floats:
    """Return (ticks, 4): what rides on one room's light, from its `chances` of shape (ticks, 2).

    Those are the chances that somebody is awake in the room, is asleep in it, will be there for
    the next `GRACE_S` too, and came that long ago. A shorter darkness than that is forgiven.
    """
    last, found = len(quiet) - 1, np.empty((len(quiet), 4))
    for tick in range(len(quiet)):
        awake = stays = came = chances[tick, AWAKE]
        for step in range(1, _GRACE):
            stays = min(stays, chances[min(tick + step, last), AWAKE])
            came = min(came, chances[max(tick - step, 0), AWAKE])
        arrived = max(0.0, came - chances[max(tick - _GRACE, 0), AWAKE])
        if tick < last and quiet[tick + 1] == 0 < quiet[tick]:
            # A sensor that misses some movements is as often late to see somebody come in.
            arrived += misses * max(0.0, chances[tick + 1, AWAKE] - awake)
        found[tick, 0], found[tick, 1] = awake, chances[tick, ASLEEP]
        found[tick, 2], found[tick, 3] = stays, arrived
    return found


@dataclass(frozen=True, slots=True, eq=False)
class Experience:
    """What a room's history showed of each situation. It does not depend on the dark cost."""

    follows: csr_array  # (situations, situations): ticks on which the column followed the row
    totals: Floats  # (situations, 4): sums over those ticks of the `stakes`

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
    """What a piece of history was like in one room."""

    chances: NDArray[np.float32]  # (ticks, 2), as believed at the time
    situations: NDArray[np.int16]  # (ticks,)
    quiet: NDArray[np.int32]  # (ticks,): ticks since one of the room's sensors was on
    stakes: NDArray[np.float32]  # (ticks, 4)


class Tally:
    """Gathers the `Experience` of every room, a piece of history at a time."""

    def __init__(self, misses: Floats) -> None:
        self._misses, self._quiet = misses, np.full(len(misses), 10**6)
        self._follows = np.zeros((len(misses), SITUATIONS, SITUATIONS), np.int32)
        self._totals = np.zeros((len(misses), SITUATIONS, 4))

    def add(self, chances: Floats, judged: Floats, held: NDArray[np.bool_]) -> list[Met]:
        """Count ticks, and return each room's. `held` is (ticks, rooms).

        `chances` is what was believed at the time and `judged` what is taken to have been so, each
        (ticks, 3, rooms).
        """
        situations, quiet = np.empty(held.T.shape, np.int16), np.empty(held.T.shape, np.int32)
        _meet(chances, held, self._quiet, situations, quiet)
        met = []
        for room, misses in enumerate(self._misses):
            staked = stakes(judged[:, :, room], quiet[room], misses)
            _count(situations[room], staked, self._follows[room], self._totals[room])
            brief = chances[:, :2, room].astype(np.float32)  # A large home's week is large.
            met.append(Met(brief, situations[room], quiet[room], staked.astype(np.float32)))
        return met

    def experiences(self) -> tuple[Experience, ...]:
        """Return each room's counts so far."""
        pairs = zip(self._follows, self._totals, strict=True)
        return tuple(Experience(csr_array(follows), totals) for follows, totals in pairs)


@kernel
def _meet(
    chances: Floats,
    held: NDArray[np.bool_],
    quiet: Ints,
    situations: NDArray[np.int16],
    quiets: NDArray[np.int32],
) -> None:
    for tick in range(len(held)):
        least = 10**9
        for room in range(len(quiet)):
            quiet[room] = quiets[room, tick] = 0 if held[tick, room] else quiet[room] + 1
            least = min(least, quiet[room])
        for room in range(len(quiet)):
            awake, asleep = chances[tick, AWAKE, room], chances[tick, ASLEEP, room]
            situations[room, tick] = situation(awake, asleep, quiet[room], least)


@kernel
def _count(
    situations: NDArray[np.int16], staked: Floats, follows: NDArray[np.int32], totals: Floats
) -> None:
    for tick in range(len(situations) - 1):
        follows[situations[tick], situations[tick + 1]] += 1
        for column in range(4):
            totals[situations[tick], column] += staked[tick, column]
