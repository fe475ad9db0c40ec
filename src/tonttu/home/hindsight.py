"""Estimates of waste and dark events, for a history that has no truth.

The stand-in for the truth is the model's belief in hindsight, given what happened both before and
after each moment. It comes from the model that is being judged, so it is an estimate only.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tonttu.agent import Agent, Command, Context, Decider, Event, Guard
from tonttu.home.config import Home
from tonttu.home.habits.examples import unwanted_spans
from tonttu.home.history import OFF, ON, History
from tonttu.home.lighting.daylight import Daylight, daylight_sensor
from tonttu.home.model import Model
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import TICK_S, TICKS_AN_HOUR
from tonttu.home.score import Spans, hours, intersect, score_light, spans_on, subtract, union

# The room counts as occupied wherever the belief is above a level. Averaging the scores over
# evenly spread levels gives each moment the weight of its probability.
_LEVELS = (0.125, 0.375, 0.625, 0.875)
_MARGIN = 2 * TICKS_AN_HOUR  # Read on each side of a day, so that its edges have hindsight too.


class Usage(NamedTuple):
    """A light's figures for an average day. Only `lit_h` is not an estimate."""

    lit_h: float
    waste_h: float
    dark_events: float

    @classmethod
    def total(cls, rooms: Iterable["Usage"]) -> "Usage":
        """Return the sum over rooms."""
        return cls(*np.reshape(list(rooms), (-1, 3)).sum(axis=0).tolist())


class Hindsight:
    """Scores ways of lighting the rooms that have both sensors and lights."""

    def __init__(self, history: History, home: Home, model: Model) -> None:
        occupancy = model.occupancy
        self.history, self._home, self._end = history, home, float(history.times[-1])
        self.past = past = Past(history, occupancy.sensors, home)
        self.rooms = {n: room for room, n in enumerate(occupancy.rooms) if home.rooms[n].lights}
        self.bright = _bright_spans(history, home, self.rooms)
        self.motion = {
            name: union(
                np.concatenate(
                    [
                        spans.on + np.array([0, 0.001])  # A door's moment is a span too.
                        for sensor, spans in zip(occupancy.sensors, past.spans, strict=True)
                        if room in sensor.rooms
                    ]
                )
            )
            for name, room in self.rooms.items()
        }

        edges: dict[str, list[list[Spans]]] = {
            name: [[np.empty(0)] for _ in _LEVELS] for name in self.rooms
        }
        pieces = list(past.pieces(_MARGIN))
        days = (past.read(occupancy.sensors, *piece) for piece in pieces)
        looks = occupancy.look_back(days)
        for (first, _), chances in zip(pieces, looks, strict=True):
            for name, room in self.rooms.items():
                awake = chances[_MARGIN:-_MARGIN, 0, room].copy()
                for level, found in zip(_LEVELS, edges[name], strict=True):
                    ticks = np.flatnonzero(np.diff(awake > level, prepend=False, append=False))
                    found.append(((first + _MARGIN + ticks) * TICK_S).astype(np.float64))
        unwanted = unwanted_spans(history, home, model)
        needless = {name: np.r_[self.bright[name], unwanted[name]] for name in self.rooms}
        self._needed = {
            name: [subtract(np.concatenate(found), needless[name]) for found in levels]
            for name, levels in edges.items()
        }

    def score(self, lit: Mapping[str, Spans]) -> dict[str, Usage]:
        """Return each room's figures, given when it is lit."""
        days, usage = max(self.past.days, 1e-9), {}
        for name, spans in lit.items():
            recorded = intersect(spans, self.past.stretches)
            scores = [score_light(recorded, needed) for needed in self._needed[name]]
            usage[name] = Usage(hours(recorded) / days, *(np.mean(scores, axis=0) / days).tolist())
        return usage

    def lit_by(self, commands: Iterable[Command]) -> dict[str, Spans]:
        """Return when the agent's commands light each room."""
        changes: dict[str, list[tuple[float, bool]]] = {
            self._home.rooms[name].lights[0]: [] for name in self.rooms
        }
        for command in commands:
            if command.output in changes and command.value in (ON, OFF):
                changes[command.output].append((command.time, command.value == ON))
        return {
            name: spans_on(own, self._end)
            for name, own in zip(self.rooms, changes.values(), strict=True)
        }

    def lit_by_timer(self, minutes: float) -> dict[str, Spans]:
        """Return when a motion timer lights each room. It heeds daylight as the agent does."""
        return {
            name: subtract(spans + np.array([0, 60 * minutes]), self.bright[name])
            for name, spans in self.motion.items()
        }

    def lit_as_recorded(self) -> dict[str, Spans]:
        """Return when any light was really on, for the rooms whose lights are in the history."""
        on, lit = self.history.state_code(ON), {}
        for name in self.rooms:
            changes = [self.history.changes(light) for light in self._home.rooms[name].lights]
            if any(len(times) for times, _ in changes):
                each = [
                    spans_on(zip(times.tolist(), (states == on).tolist(), strict=True), self._end)
                    for times, states in changes
                ]
                lit[name] = union(np.concatenate(each))
        return lit


class _Log(Decider):
    def __init__(self, names: Iterable[str]) -> None:
        self.changes: dict[str, list[tuple[float, bool]]] = {name: [] for name in names}
        self.inputs = set(self.changes)

    def on_event(self, context: Context, event: Event) -> None:
        self.changes[event.name].append((context.now, event.value == ON))


def _bright_spans(history: History, home: Home, rooms: Iterable[str]) -> dict[str, Spans]:
    """Return when each room has daylight enough, as the agent's own decider judges it."""
    daylight, log = Daylight(home), _Log(map(daylight_sensor, rooms))
    lights = [light for room in home.rooms.values() for light in room.lights]
    agent = Agent([daylight, log], Guard(dict.fromkeys(lights)), shadow=lights)
    begin, end = history.times[[0, -1]].tolist()
    agent.step(begin)
    heard = (timed for timed in history.events() if timed[1].name in (daylight.inputs or ()))
    for _ in agent.run(heard, end):
        pass
    return {name: spans_on(log.changes[daylight_sensor(name)], end) for name in rooms}
