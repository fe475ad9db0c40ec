"""A history as examples: moments with the light off, and whether and how bright it was wanted."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Agent, Cause, Context, Guard
from tonttu.home.config import Home
from tonttu.home.habits.habit import WANTED, Row
from tonttu.home.habits.levels import level_reading, percent
from tonttu.home.habits.moments import EVERY_S, DaylightMeter, TellingLighting, Watcher
from tonttu.home.habits.presses import EARLY_S, PATIENCE_S
from tonttu.home.history import OFF, ON, History
from tonttu.home.lighting.daylight import Daylight, daylight_sensor
from tonttu.home.model import Model
from tonttu.home.rules.decider import HOLD_S
from tonttu.home.score import Spans, union

_CORRECTED_S = 30  # An automatic switch-on that a person undoes this soon was not wanted.
_PASSING_S = 30  # In a shorter stay, somebody who expects a light may not bother to press.
_EXPECTED_S = 2 * 86_400  # They expect it for this long after it last came on by itself.
_SETTLED_S = 60  # By then a light has the level that people want.


class Moment(NamedTuple):
    time: float
    row: Row
    fresh: bool
    bright: bool  # `Daylight` would keep the light off.


class Example(NamedTuple):
    moment: Moment
    wanted: bool
    level_pct: int | None = None


class _Recorder(Watcher):
    def __init__(self, home: Home, rooms: Collection[str]) -> None:
        super().__init__(home, rooms)
        self.stays: defaultdict[str, list[list[Moment]]] = defaultdict(lambda: [[]])

    def on_moment(self, context: Context, room: str, row: Row, *, fresh: bool) -> None:
        bright = context.readings.get(daylight_sensor(room)) == ON
        self.stays[room][-1].append(Moment(context.now, row, fresh, bright))

    def on_leaving(self, context: Context, room: str) -> None:
        self.stays[room].append([])


def record_stays(
    history: History, home: Home, model: Model, rooms: Collection[str]
) -> dict[str, list[list[Moment]]]:
    """Return the moments of each stay in each room, as the agent would have met them."""
    recorder, lighting = _Recorder(home, rooms), TellingLighting(home, model, home.dark_cost)
    deciders = [Daylight(home), DaylightMeter(home), recorder, lighting]
    # A press shows that a room is in use, and would give away the answer.
    unpressed = replace(history, causes=np.zeros_like(history.causes))
    # What the lamps really did must explain the light sensors, so no wish may become a command.
    for _ in Agent(deciders, Guard({})).run(unpressed.events()):
        pass
    return {room: [stay for stay in recorder.stays[room] if stay] for room in rooms}


def unwanted_spans(history: History, home: Home, model: Model) -> dict[str, Spans]:
    """Return when each room was in use, and its habits say that people do without its lights."""
    trees = {light: habit.wanted.tree for light, habit in model.habits.items() if habit.wanted}
    lights = {name: home.rooms[name].lights for name in model.occupancy.rooms}
    rooms = [name for name, own in lights.items() if own and trees.keys() >= set(own)]
    spans: dict[str, list[tuple[float, float]]] = {name: [] for name in lights}
    for name, stays in (record_stays(history, home, model, rooms) if rooms else {}).items():
        for stay in stays:
            lit_at = (
                moment.time
                for moment in stay
                if any(trees[x].predict_one(moment.row) == WANTED for x in lights[name])
            )
            spans[name].append((stay[0].time, next(lit_at, stay[-1].time + EVERY_S)))
    return {name: union(own) for name, own in spans.items()}


class Switchings:
    """One light's recorded changes."""

    def __init__(self, history: History, light: str) -> None:
        self._times, states = history.changes(light)
        self._off = states == history.state_code(OFF)
        on = states == history.state_code(ON)
        pressed = _pressed(history, light) & (on | self._off)
        level_times, levels = history.changes(level_reading(light))
        self._level_times = level_times
        self._levels = [percent(history.state_names[code]) for code in levels.tolist()]
        self.presses = int(pressed.sum() + _pressed(history, level_reading(light)).sum())

        lasted_s = np.diff(self._times, append=np.inf)
        corrected = ~pressed & np.r_[(pressed & self._off)[1:], False] & (lasted_s < _CORRECTED_S)
        kept = on & np.r_[False, self._off[:-1]] & ~corrected
        self._undone = np.r_[self._times[on & corrected], np.inf]
        self._automatic = np.r_[-np.inf, self._times[on & ~pressed]]
        self._ons = np.r_[self._times[kept], np.inf]
        self._settled = self._times[kept] + np.minimum(lasted_s[kept] - 0.001, _SETTLED_S)

    def examples(self, stays: list[list[Moment]]) -> list[Example]:
        """Return the examples in order. Each stands for one press, if it is decided wrongly."""
        return [example for stay in stays for example in self._examples(stay)]

    def _examples(self, stay: list[Moment]) -> Iterator[Example]:
        # People may reach the switch before the sensor sees them.
        index = int(self._ons.searchsorted(stay[0].time - PATIENCE_S))
        on_at, counted_at = self._ons[index], -np.inf
        level, telling = self._level(index), self._darkness_tells(stay[0].time, stay[-1].time)
        for moment, following in zip(stay, [*stay[1:], None], strict=True):
            change = self._times.searchsorted(min(moment.time, on_at)) - 1
            if change < 0 or not self._off[change]:
                return
            if on_at > moment.time + EARLY_S:
                # A wrong switch-on is corrected once, and then the press holds for a while.
                if telling and (moment.fresh or moment.time >= counted_at + HOLD_S):
                    counted_at = moment.time
                    yield Example(moment, False)
                continue
            last = following is None or following.time > on_at + PATIENCE_S * following.fresh
            if moment.fresh or (last and counted_at < on_at - EARLY_S):
                counted_at = moment.time
                yield Example(moment, True, level)
            if last:
                return

    def _darkness_tells(self, begin: float, end: float) -> bool:
        """Tell whether a stay that ends up unlit shows that the light was not wanted."""
        undone = self._undone[self._undone.searchsorted(begin)] <= end + PATIENCE_S
        expected = begin - self._automatic[self._automatic.searchsorted(begin) - 1] < _EXPECTED_S
        return bool(undone or not expected or end - begin >= _PASSING_S)

    def _level(self, index: int) -> int | None:
        if index == len(self._settled):
            return None
        change = self._level_times.searchsorted(self._settled[index], "right") - 1
        return self._levels[change] if change >= 0 else None


def _pressed(history: History, name: str) -> NDArray[np.bool_]:
    code = history.entity_ids.index(name) if name in history.entity_ids else -1
    return np.asarray(history.causes[history.entities == code] == Cause.PERSON)
