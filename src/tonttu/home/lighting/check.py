"""Each room's check on itself: on recent days, did its policy do better than a timer would have?

Both are scored mostly by the belief in hindsight, as no truth is known.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import allocating
from tonttu.home.lighting.policy import SWITCH_H, Manners, mistakes, overrule, solve_policy
from tonttu.home.lighting.situations import Experience, Floats, Met
from tonttu.home.occupancy.household import ASLEEP, AWAKE
from tonttu.home.occupancy.sensors import TICK_S

RECENT_DAYS = 7
DARK_COSTS = (0.02, 0.25, 3.0)
TIMERS_S = (15, 30, 60, 120, 180, 300, 600, 900, 1800, 3600, 7200)
_FEWEST_MOVEMENTS = 20  # With fewer, nothing is known of the room, and it gets a usual timer.
_UNTRIED_S = 600
_MARGIN = 1.2  # Hindsight flatters a timer, as it cannot see the visits that no sensor saw.
_FIRST_USED = TIMERS_S.index(60)  # A shorter one flickers at the least change in a sensor's pace.


class Check(NamedTuple):
    """One room's (hours wasted, dark events) over the recent days."""

    policies: Floats  # (len(DARK_COSTS), 2)
    timers: Floats  # (len(DARK_COSTS), len(TIMERS_S), 2), under the same manners
    movements: int  # How often a sensor came on in the room.

    def better_timer_s(self, dark_cost: float) -> float | None:
        """Return the best timer at this cost if the policy cost clearly more, or else None."""
        if self.movements < _FEWEST_MOVEMENTS:
            return _UNTRIED_S
        if dark_cost > DARK_COSTS[-1]:  # Unseen entries matter most then, and no timer lights them.
            return None
        nearest = int(np.abs(np.log(DARK_COSTS) - np.log(dark_cost + 1e-9)).argmin())
        timers, checked = self.timers[nearest, _FIRST_USED:], [1, DARK_COSTS[nearest]]
        if self.policies[nearest] @ checked < _MARGIN * (timers @ checked).min():
            return None
        return TIMERS_S[_FIRST_USED + int((timers @ [1, dark_cost]).argmin())]


def check_room(experience: Experience, recent: Sequence[Met], *, pet: bool) -> Check:
    """Score a room's policies and timers on its `recent` days."""
    then = Met._make(map(np.concatenate, zip(*recent, strict=True)))
    costs, timers = mistakes(then.stakes), np.array([0, *TIMERS_S]) // TICK_S
    costs[:, 0, 1, 0] = costs[:, 1, 1, 0] + SWITCH_H  # Others take these as plain hours of waste.
    scores = np.zeros((len(DARK_COSTS), len(timers), 2))
    for cost, out in zip(DARK_COSTS, scores, strict=True):
        choices, manners = solve_policy(experience, cost).lit, Manners.at(cost, pet=pet)
        _score(then.chances, then.situations, then.quiet, costs, choices, timers, *manners, out)
    return Check(scores[:, 0], scores[:, 1:], int(np.count_nonzero(np.diff(then.quiet) < 0)))


@allocating
def _score(
    chances: NDArray[np.float32],
    situations: NDArray[np.int16],
    quiet: NDArray[np.int32],
    costs: Floats,
    choices: NDArray[np.bool_],
    timers: NDArray[np.int64],
    sleeper_odds: float,
    least_ticks: float,
    least_awake: float,
    out: Floats,
) -> None:
    """Add up the `costs` of each of the `timers`, where 0 stands for the policy."""
    lit = np.zeros(len(timers), np.int64)
    for tick in range(len(quiet)):
        for way in range(len(timers)):
            was = lit[way]
            lit[way] = now = int(overrule(
                choices[situations[tick], was], timers[way], was == 1, chances[tick, AWAKE],
                chances[tick, ASLEEP], quiet[tick], sleeper_odds, least_ticks, least_awake,
            ))  # fmt: skip
            out[way, 0] += costs[tick, was, now, 0]
            out[way, 1] += costs[tick, was, now, 1]
