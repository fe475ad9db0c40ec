"""One day of a replay, laid out for the page: motion, belief, lights and reasons."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np

from tonttu.agent import Command
from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight
from tonttu.home.model import Model
from tonttu.home.occupancy.chain import Floats
from tonttu.home.occupancy.sensors import TICK_S, TICKS_AN_HOUR
from tonttu.home.score import Spans, intersect

_WARM_UP = 8 * TICKS_AN_HOUR
_A_MINUTE = 60 // TICK_S


class Decision(NamedTuple):
    """One command, by the home's clock."""

    minute: float  # Since the day began.
    clock: str
    state: str
    reason: str


class Lane(NamedTuple):
    """One room's day. Spans are in minutes since the day began."""

    name: str
    motion: list[list[float]]
    bright: list[list[float]]
    lit: list[list[float]]
    awake: list[float]  # The mean belief in each minute.
    asleep: list[float]
    decisions: list[Decision]


class Timeline(NamedTuple):
    """A day, which is 23 or 25 hours long when the clocks change."""

    day: date
    minutes: int
    hours: list[tuple[int, str]]  # (minute, clock) of the axis's marks
    lanes: list[Lane]


def typical_day(
    hindsight: Hindsight, home: Home, model: Model, commands: list[Command]
) -> Timeline:
    """Return the day with the median number of commands, from the whole days if there are any."""
    zone, occupancy = home.zone, model.occupancy
    times = [command.time for command in commands] or [float(hindsight.history.times[0])]
    busy = Counter(datetime.fromtimestamp(moment, zone).date() for moment in times)
    days = sorted(list(busy)[1:-1] or busy, key=busy.__getitem__)
    day = days[len(days) // 2]
    begin, end = (datetime.combine(day + timedelta(n), time(), zone).timestamp() for n in (0, 1))
    minutes = int(end - begin) // 60

    first, count = int(begin // TICK_S) - _WARM_UP, _WARM_UP + minutes * _A_MINUTE
    ticks = hindsight.past.read(occupancy.sensors, first, count)
    chances: Floats = next(occupancy.follow([ticks]))
    by_minute = chances[_WARM_UP:].reshape(minutes, _A_MINUTE, 3, -1).mean(axis=1).round(2)

    def today(spans: Spans) -> list[list[float]]:
        within: list[list[float]] = (
            ((intersect(spans, [begin, end]) - begin) / 60).round(2).tolist()
        )
        return within

    def clock(moment: float, form: str) -> str:
        return datetime.fromtimestamp(moment, zone).strftime(form)

    lit = hindsight.lit_by(commands)
    own = commands[slice(*np.searchsorted(times, [begin, end]))]
    lanes = [
        Lane(
            name,
            today(hindsight.motion[name]),
            today(hindsight.bright[name]),
            today(lit[name]),
            by_minute[:, 0, room].tolist(),
            by_minute[:, 1, room].tolist(),
            [
                Decision(round((at - begin) / 60, 2), clock(at, "%H:%M:%S"), str(state), why.text)
                for at, light, state, why, *_ in own
                if light == home.rooms[name].lights[0]
            ],
        )
        for name, room in hindsight.rooms.items()
    ]
    marks = [
        (minute, clock(begin + 60 * minute, "%H:%M")) for minute in range(0, minutes - 60, 120)
    ]
    return Timeline(day, minutes, marks, lanes)
