"""Holding a room's light level with its dimmers, and learning what they do."""

import math
from collections import deque
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.adapting.chooser import LEAD_S
from tonttu.home.adapting.targets import (
    Level,
    SetPoint,
    level_sensor,
    level_source,
    set_point_sensor,
)
from tonttu.home.config import Home
from tonttu.home.habits.levels import FULL, dim_to, level_reading
from tonttu.home.heating.thermostat import number
from tonttu.home.history import OFF, ON
from tonttu.learning import Regulator

SETTLE_S = 20  # By then the light sensors have reported a change of levels.
FEWEST_CHANGES = 20

_LADDER_LUX = np.array([10, 20, 35, 50, 75, 100, 150, 200, 300, 400, 550, 750, 1000, 1500])
_MOST_CHANGES = 1000
_JITTER_S = 2  # A lamp may report this long after the sensor that saw it change.
_SLOWEST_S = 600  # A sensor that is silent for so long has seen no change.
_REST_S = 120  # Between corrections for daylight, so that passing clouds are let be.
_NEAR, _ROUGHLY = 0.15, 0.5  # Of the set point.
_LEAST_PCT, _STEPS = 5, 21
_GAIN = 0.5  # Held out, a regulator must leave no more than this share of a change unexplained.


class _Seen(NamedTuple):
    levels: list[float]  # Shares of full.
    lux: list[float]


class Regulating(Decider):
    """Dims a room's lit lamps to hold the light level that was last chosen. It switches none.

    A person chooses a level by dimming, and the `Adapter` by publishing a set point. Each settled
    change of levels is kept in `changes`, from which `fit` learns.
    """

    def __init__(self, home: Home, room: str) -> None:
        self.room = room
        self.regulator: Regulator | None = None
        self.set_point: float | None = None
        self.changes = deque[list[list[float]]](maxlen=_MOST_CHANGES)
        self.until = 0.0
        self._lights, self._sensors = home.rooms[room].lights, home.rooms[room].illuminance
        self._dimmers = {level_reading(light): light for light in self._lights}
        self.inputs = {*self._lights, *self._dimmers, *self._sensors}
        self.inputs.add(set_point_sensor(level_sensor(room)))
        self.source = level_source(room)
        self._settled: _Seen | None = None  # Before the levels began to change.
        self._changing: Cause | None = None
        self._known: dict[str, Hashable] = {}
        self._read_s = self._changed_s = self._sent_s = self._rests_s = -math.inf
        self._why = ""
        self._proposed: SetPoint | None = None

    @property
    def name(self) -> str:
        return f"Regulator {self.room}"

    def on_event(self, context: Context, event: Event) -> None:
        now, (name, value, cause) = context.now, event
        before, self._known[name] = self._known.get(name), value
        if name in self._sensors:
            self._read_s = now
            if self._changing is None:
                context.wake_at(now + _JITTER_S)
        elif isinstance(value, SetPoint):
            self._proposed = value
            if not context.in_shadow(self._lights[0], self.source):
                self.set_point, self._why, self._rests_s = value.value, value.why, -math.inf
                if self._changing is None:
                    context.wake_at(now + _JITTER_S)
        else:
            # A dimmer on the wall gives no cause, so what we did not ask for is somebody's choice.
            dimmed = number(before) > 0 and number(value) > 0
            is_ours = cause is not Cause.PERSON and now - self._sent_s < SETTLE_S
            if self._changing in (None, Cause.AGENT):
                self._changing = cause if dimmed and not is_ours else Cause.AGENT
            if value == ON:
                self._rests_s = -math.inf
            self._changed_s = now
            context.wake_at(now + SETTLE_S)

    def on_timer(self, context: Context, key: Hashable) -> None:
        now, seen, cause = context.now, self._see(context), self._changing
        is_unseen = self._read_s < self._changed_s - _JITTER_S
        if cause is not None:
            if is_unseen and now < self._changed_s + _SLOWEST_S:
                context.wake_at(now + SETTLE_S)
                return
            self._changing = None
            if seen:
                self._settle(context, seen, cause)
        self._settled = seen
        if seen and not is_unseen:  # By a sensor that has died, it would dim on and on.
            self._hold(context, seen)

    def fit(self) -> None:
        """Learn from `changes`. It stays off unless it foresees the latest of them well."""
        self.regulator = None
        if len(self.changes) >= FEWEST_CHANGES:
            found = Regulator.fit(*zip(*self.changes, strict=True), rng=0)
            if min(found.errors.network, found.errors.linear) < _GAIN * found.errors.unchanged:
                self.regulator = found

    def to_data(self) -> dict[str, Any]:
        """Return what it has learned, as JSON data."""
        return {
            "entities": [*self._lights, *self._sensors],
            "set_point": self.set_point,
            "changes": [*self.changes],
            "regulator": self.regulator and self.regulator.to_data(),
        }

    def take(self, data: dict[str, Any], until: float) -> None:
        """Go on from what `to_data` gave at `until`, unless the lamps or sensors are others."""
        if data["entities"] == [*self._lights, *self._sensors]:
            self.set_point, self.until = data["set_point"] and float(data["set_point"]), until
            self.changes.extend([[*map(float, x)] for x in change] for change in data["changes"])
            self.regulator = data["regulator"] and Regulator.from_data(data["regulator"])

    def _see(self, context: Context) -> _Seen | None:
        read = context.readings.get
        levels = [
            0 if read(light) == OFF else number(read(dimmer)) / FULL
            for dimmer, light in self._dimmers.items()
        ]
        lux = [number(read(sensor)) for sensor in self._sensors]
        return _Seen(levels, lux) if all(x >= 0 for x in levels + lux) else None

    def _settle(self, context: Context, seen: _Seen, cause: Cause) -> None:
        before = self._settled
        if before and before.levels != seen.levels and context.now > self.until:
            self.changes.append([*before, *seen])
        if not any(seen.levels):
            return
        lux = float(np.mean(seen.lux))
        proposed, self._proposed = self._proposed, None
        # A history does not say which dimming was ours, so it is known by what it came to.
        fresh = proposed and cause is not Cause.PERSON and context.now - proposed.time < LEAD_S
        if proposed and fresh and _is_near(lux, proposed.value, _ROUGHLY):
            self.set_point, self._why, cause = proposed.value, proposed.why, Cause.AGENT
        elif cause is Cause.PERSON or (
            cause is not Cause.AGENT and not _is_near(lux, self.set_point)
        ):
            self.set_point, self._why = lux, "It was last dimmed to that."
        if self.set_point and _is_near(lux, self.set_point, _ROUGHLY):
            lux = self.set_point
        rung = _LADDER_LUX[np.abs(np.log(_LADDER_LUX / max(lux, 1))).argmin()]
        context.publish(level_sensor(self.room), Level(int(rung), cause))

    def _hold(self, context: Context, seen: _Seen) -> None:
        lit, lux = np.array(seen.levels) > 0, float(np.mean(seen.lux))
        if not (self.regulator and self.set_point and lit.any()) or _is_near(lux, self.set_point):
            return
        if context.now < self._rests_s:
            context.wake_at(self._rests_s)
            return
        self._rests_s = context.now + _REST_S
        # The sensors keep their ratios, as a person left them, while their mean is held.
        wanted = np.array(seen.lux) / lux * self.set_point if lux else self.set_point
        regulator = replace(self.regulator, highest=self.regulator.highest * lit)
        setting = regulator.choose(*seen, wanted, steps=_STEPS)
        text = (
            f"It is {lux:.0f} lux in {self.room}, and {self.set_point:.0f} is wanted. {self._why}"
        )
        reason = Reason(text.strip(), source=self.source)
        for light, now, level in zip(self._lights, seen.levels, setting.levels, strict=True):
            level_pct = min(max(round(100 * level), _LEAST_PCT), 100)
            # Setting a level also lights a lamp, so one that is about to go off is left alone.
            stays_lit = now and (context.in_shadow(light) or context.value(light) == ON)
            if stays_lit and abs(level_pct - 100 * now) >= 2:
                if not context.in_shadow(light, self.source):
                    self._sent_s = context.now
                context.send(light, dim_to(level_pct), reason)


def _is_near(lux: float, set_point: float | None, share: float = _NEAR) -> bool:
    return set_point is not None and abs(lux - set_point) <= share * set_point
