"""Simulated residents who want a light by their own tastes, not whenever they are in its room."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from math import inf

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause, Event
from tonttu.home.habits.levels import FULL, level_reading
from tonttu.home.history import OFF, ON, History
from tonttu.home.score import Spans, intersect, spans_on
from tonttu.home.simulator import Scenario, Use, simulate
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.daylight import indoor_lux

LAMP_LUX = 150  # What a lamp adds to its room's light sensor.
_STEP_S = 300


@dataclass(frozen=True, slots=True)
class Taste:
    """When somebody who is awake in a room wants its light. Hours are (from, to) on the clock."""

    below_lux: float = inf
    not_during: tuple[float, float] = (0, 0)
    dim_during: tuple[float, float] = (0, 0)
    dim_pct: int = 20


USUAL: Mapping[Use, Taste] = {
    Use.HALL: Taste(not_during=(9, 16)),  # Enough light comes from the other rooms.
    Use.KITCHEN: Taste(below_lux=150),
    Use.LIVING: Taste(below_lux=60, not_during=(20, 24)),  # They watch television in the dark.
    Use.BEDROOM: Taste(below_lux=30, not_during=(23, 6)),
    Use.BATHROOM: Taste(dim_during=(22, 6)),
    Use.DINING: Taste(below_lux=100),
    Use.STUDY: Taste(below_lux=250),
    Use.UTILITY: Taste(),
}
CHANGED: Mapping[Use, Taste] = {
    **USUAL,
    Use.HALL: Taste(not_during=(16, 24)),
    Use.KITCHEN: Taste(below_lux=150, not_during=(5, 11)),
    Use.LIVING: Taste(below_lux=60),
}
PLAIN: Mapping[Use, Taste] = dict.fromkeys(Use, Taste(below_lux=50))  # Whenever it is dark.


def wishes(
    scenario: Scenario,
    tastes: Mapping[Use, Taste] = USUAL,
    *,
    days: int,
    seed: int,
    first_day: int = 0,
    whim: float = 0.05,
) -> History:
    """Return the sensors, and each light as it is wanted, for `live_with(..., lamp_lux=LAMP_LUX)`.

    In a share `whim` of their stays, people go against their taste. Light sensors show daylight.
    """
    outcome = simulate(scenario, days=days, seed=seed, first_day=first_day)
    rooms, begin, end = scenario.home.rooms, outcome.truth.begin, outcome.truth.end
    numbers = range(first_day, first_day + days)
    grids = [np.arange(scenario.clock(day), scenario.clock(day + 1), _STEP_S) for day in numbers]
    daylight = np.hstack([indoor_lux(scenario, seed, *x) for x in zip(numbers, grids, strict=True)])
    times = np.concatenate(grids)
    hours = np.array([_hour(scenario, time) for time in times])

    replaced = {entity for room in rooms.values() for entity in room.lights + room.illuminance}
    events = [timed for timed in outcome.history.events() if timed[1].name not in replaced]
    for (name, room), use, lux in zip(rooms.items(), scenario.plan.uses, daylight, strict=True):
        taste, light = tastes[use], room.lights[0]
        liked = (lux < taste.below_lux) & ~_within(hours, taste.not_during)
        spans = spans_on(zip(times.tolist(), liked.tolist(), strict=True), end)
        rng = Chance.of(seed, "whims", name, first_day)
        events.append((begin, Event(light, OFF)))
        for start, stop in _wanted(outcome.truth.awake[name], spans, rng, whim):
            level = taste.dim_pct if _within(_hour(scenario, start), taste.dim_during) else 100
            events += [
                (start, Event(level_reading(light), round(level * FULL / 100), Cause.PERSON)),
                (start, Event(light, ON, Cause.PERSON)),
                (stop, Event(light, OFF, Cause.PERSON)),
            ]
        for meter in room.illuminance:
            events += [(t, Event(meter, round(x))) for t, x in zip(times, lux, strict=True)]
    return History.from_events(events)


def _wanted(stays: Spans, liked: Spans, rng: Chance, whim: float) -> Iterator[list[float]]:
    for stay in stays:
        within = intersect(stay[None], liked)
        if not rng.happens(whim):
            yield from within.tolist()
        elif not len(within):
            yield stay.tolist()


def _hour(scenario: Scenario, time: float) -> float:
    clock = datetime.fromtimestamp(time, scenario.zone)
    return clock.hour + clock.minute / 60


def _within(hours: NDArray[np.float64] | float, span: tuple[float, float]) -> NDArray[np.bool_]:
    return np.less((hours - span[0]) % 24, (span[1] - span[0]) % 24)
