"""A history's stays, as the agent would have met them, and the examples that are made of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tonttu.agent import Agent, Context, Guard
from tonttu.home.config import Home
from tonttu.home.habits.habit import SEEN, Row
from tonttu.home.habits.moments import DaylightMeter, TellingLighting, Watcher
from tonttu.home.history import ON, History
from tonttu.home.lighting.daylight import Daylight, daylight_sensor
from tonttu.home.model import Model
from tonttu.home.score import Spans, union


class Moment(NamedTuple):
    """A time at which a habit is asked, and what it is told."""

    time: float
    row: Row
    fresh: bool = True
    bright: bool = False  # `Daylight` would keep the light off.


class Stay(NamedTuple):
    """A time for which a room was in use."""

    moments: list[Moment]
    end: float
    leaving: Row | None  # None unless it ended with another room in use.


class Example(NamedTuple):
    """A moment, and whether the light turned out to be wanted."""

    moment: Moment
    wanted: bool
    begin: float  # Of the wish for the light, or else of the stay in its room or the absence.
    end: float
    certain: bool = False  # People have corrected the house, or let it be.
    level_pct: int | None = None


def absences(stays: list[Stay]) -> Iterator[tuple[Stay, Row, float]]:
    """Yield each stay that people left for another room, its last row, and when they came back."""
    entered = [stay for stay in stays if any(moment.row[SEEN] for moment in stay.moments)]
    for stay, later in pairwise(entered):
        if stay.leaving is not None:
            yield stay, stay.leaving, later.moments[0].time


class _Recorder(Watcher):
    def __init__(self, home: Home, rooms: Collection[str]) -> None:
        super().__init__(home, rooms)
        self.ended: defaultdict[str, list[Stay]] = defaultdict(list)
        self.going_on: defaultdict[str, list[Moment]] = defaultdict(list)

    def on_moment(self, context: Context, room: str, row: Row, *, fresh: bool) -> None:
        bright = context.readings.get(daylight_sensor(room)) == ON
        self.going_on[room].append(Moment(context.now, row, fresh, bright))

    def on_leaving(self, context: Context, room: str, row: Row) -> None:
        leaving = row if self.any_in_use(context) else None
        self.ended[room].append(Stay(self.going_on.pop(room), context.now, leaving))


def record_stays(
    history: History, home: Home, model: Model, rooms: Collection[str]
) -> dict[str, list[Stay]]:
    """Return the stays in each room."""
    recorder, lighting = _Recorder(home, rooms), TellingLighting(home, model, home.dark_cost)
    deciders = [Daylight(home), DaylightMeter(home), recorder, lighting]
    # A press shows that a room is in use, and would give away the answer.
    unpressed = replace(history, causes=np.zeros_like(history.causes))
    # What the lamps really did must explain the light sensors, so no wish may become a command.
    for _ in Agent(deciders, Guard({})).run(unpressed.events()):
        pass
    for room, moments in recorder.going_on.items():
        recorder.ended[room].append(Stay(moments, history.times.item(-1), None))
    return {room: recorder.ended[room] for room in rooms}


def unwanted_spans(history: History, home: Home, model: Model) -> dict[str, Spans]:
    """Return when each room was in use, and its habits say that people do without its lights."""
    followed = model.habits_at(home.dark_cost)
    trees = {light: habit.wanted for light, habit in followed.items() if habit.wanted}
    lights = {name: home.rooms[name].lights for name in model.occupancy.rooms}
    rooms = [name for name, own in lights.items() if own and trees.keys() >= set(own)]
    spans: dict[str, list[tuple[float, float]]] = {name: [] for name in lights}
    for name, stays in (record_stays(history, home, model, rooms) if rooms else {}).items():
        for moments, end, _ in stays:
            lit_at = (
                moment.time
                for moment in moments
                if any(trees[x].wants(moment.row) for x in lights[name])
            )
            spans[name].append((moments[0].time, next(lit_at, end)))
    return {name: union(own) for name, own in spans.items()}
