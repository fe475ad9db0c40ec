"""Each room's check on itself: on recent days, did its policy do better than a timer would have?

Both are scored against the belief in hindsight, as no truth is known.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import allocating
from tonttu.home.lighting.policy import SWITCH_H, TICK_H, Manners, overrule, solve_policy
from tonttu.home.lighting.situations import Experience, Floats, Met, lasting
from tonttu.home.occupancy.household import ASLEEP, AWAKE
from tonttu.home.occupancy.sensors import TICK_S
from tonttu.home.score import REPEAT_S

RECENT_DAYS = 7
DARK_COSTS = (0.02, 0.25, 3.0)
TIMERS_S = (15, 30, 60, 120, 180, 300, 600, 900, 1800, 3600, 7200)
_FEWEST_MOVEMENTS = 20  # With fewer, nothing is known of the room, and it gets a usual timer.
_UNTRIED_S = 600


class Check(NamedTuple):
    """One room's (hours wasted, dark events) over the recent days."""

    policies: Floats  # (len(DARK_COSTS), 2)
    timers: Floats  # (len(DARK_COSTS), len(TIMERS_S), 2), under the same manners
    movements: int  # How often a sensor came on in the room.

    def better_timer_s(self, dark_cost: float) -> float | None:
        """Return the best timer at this cost if the policy did no better than it, or else None."""
        if self.movements < _FEWEST_MOVEMENTS:
            return _UNTRIED_S
        nearest = int(np.abs(np.log(DARK_COSTS) - np.log(dark_cost + 1e-9)).argmin())
        timers, checked = self.timers[nearest], [1, DARK_COSTS[nearest]]
        if self.policies[nearest] @ checked < (timers @ checked).min():
            return None
        return TIMERS_S[int((timers @ [1, dark_cost]).argmin())]


def check_rooms(
    rooms: Sequence[Experience], recent: Sequence[Met], hindsight: Sequence[Floats], *, pet: bool
) -> tuple[Check, ...]:
    """Score each room's policies and timers on the `recent` days."""
    checks = []
    for room, experience in enumerate(rooms):
        then = Met._make(
            np.concatenate([day[..., room] for day in part]) for part in zip(*recent, strict=True)
        )
        after = np.concatenate([day[..., room] for day in hindsight])
        scores = np.zeros((len(DARK_COSTS), 1 + len(TIMERS_S), 2))
        for cost, out in zip(DARK_COSTS, scores, strict=True):
            choices, manners = solve_policy(experience, cost).lit, Manners.at(cost, pet=pet)
            _score(*then, after, choices, np.array(TIMERS_S) // TICK_S, *manners, out)
        movements = int(np.count_nonzero(np.diff(then.quiet) < 0))
        checks.append(Check(scores[:, 0], scores[:, 1:], movements))
    return tuple(checks)


@allocating
def _score(
    chances: Floats,
    situations: NDArray[np.int32],
    quiet: NDArray[np.int32],
    hindsight: Floats,
    choices: NDArray[np.bool_],
    timers: NDArray[np.int64],
    sleeper_odds: float,
    least_ticks: float,
    least_awake: float,
    out: Floats,
) -> None:
    """Add up the costs of the policy, in `out[0]`, and of each timer."""
    lit = np.zeros(len(out), np.bool_)
    for tick in range(len(quiet)):
        awake, asleep = hindsight[tick, AWAKE], hindsight[tick, ASLEEP]
        stays, arrived = lasting(hindsight[:, AWAKE], tick)
        for way in range(len(out)):
            was = lit[way]
            lit[way] = overrule(
                choices[situations[tick], int(was)], timers[way - 1] if way else 0, was,
                chances[tick, AWAKE], chances[tick, ASLEEP], quiet[tick],
                sleeper_odds, least_ticks, least_awake,
            )  # fmt: skip
            if lit[way]:
                out[way, 0] += TICK_H * (1 - awake + asleep) + SWITCH_H * (not was)
            else:
                out[way, 1] += awake * TICK_S / REPEAT_S + (stays if was else arrived)
