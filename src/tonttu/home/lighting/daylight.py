"""The decider that keeps lights off while daylight is enough."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, datetime

from astral import Observer
from astral.sun import elevation

from tonttu.agent import Context, Decider, Event, Reason
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.home.occupancy.uses import has_windows

_SUN_HIGH_DEG = 10  # Under cloud, a room with windows has about 50 lux by then.
_SUN_STEP_S = 300
_MARGIN = 1.3  # It gets bright this much above where it gets dark, so that clouds do not flicker.
_SETTLE_S = 15  # For this long after a lamp changes, a reading may be from before the change.
_STALE_S = 3 * 3600  # Daylight never stays the same for so long: the sensor has stopped.


def daylight_sensor(room: str) -> str:
    """Return the name of the internal sensor that is "on" while a room is bright."""
    return f"Daylight in {room}"


@dataclass(slots=True)
class _Meter:
    """A light sensor, with the lamps' own light taken out of its readings."""

    lamps: tuple[str, ...]
    rooms: tuple[str, ...]
    daylight_lux: float | None = None
    lamps_lux: float = 0
    lit: tuple[str, ...] = ()
    changed_at: float = -math.inf
    unmeasured: bool = False  # The lamps have changed since the last reading.

    def watch_lamps(self, context: Context) -> None:
        # A command counts at once, because a reading can arrive before the lamp's own report.
        lit = tuple(x for x in self.lamps if ON in (context.readings.get(x), context.value(x)))
        if lit != self.lit:
            self.lit, self.changed_at, self.unmeasured = lit, context.now, True

    def read(self, now: float, lux: float) -> None:
        if now - self.changed_at < _SETTLE_S or (self.lit and self.unmeasured):
            self.daylight_lux = min(lux, self.daylight_lux or 0)
            self.lamps_lux = lux - self.daylight_lux
        else:
            self.daylight_lux = max(0, lux - self.lamps_lux) if self.lit else lux
        self.unmeasured = False


class Daylight(Decider):
    """Wants a room's lights off while its light sensors, or else the sun, say that it is bright.

    The sun counts only for a room with windows. Where `home.toml` does not say, a room has them
    unless it is named like one that seldom does.
    """

    priority = 1

    def __init__(self, home: Home) -> None:
        self._rooms = rooms = {n: r for n, r in home.rooms.items() if r.motion or r.presence}
        self._meters: dict[str, _Meter] = {}
        for sensor in {sensor: None for room in rooms.values() for sensor in room.illuminance}:
            near = {name: room for name, room in home.rooms.items() if sensor in room.illuminance}
            lamps = tuple(lamp for room in near.values() for lamp in room.lights)
            self._meters[sensor] = _Meter(lamps, tuple(name for name in near if name in rooms))
        self.inputs = {*self._meters, *(x for meter in self._meters.values() for x in meter.lamps)}
        self._observer, self._sun_deg = None, -90.0
        if home.latitude is not None and home.longitude is not None:
            self._observer = Observer(home.latitude, home.longitude)
        self._sunny = [
            name
            for name, room in rooms.items()
            if room.daylight or (room.daylight is None and has_windows(name))
        ]

    def start(self, context: Context) -> None:
        if self._observer:
            self.on_timer(context, None)

    def on_event(self, context: Context, event: Event) -> None:
        meter = self._meters.get(event.name)
        if meter is None:
            for each in self._meters.values():
                each.watch_lamps(context)
            return
        meter.watch_lamps(context)
        try:
            lux = float(str(event.value))
        except ValueError:
            lux = math.nan
        if 0 <= lux < math.inf:
            meter.read(context.now, lux)
            context.wake_at(context.now + _STALE_S, event.name)
            self._judge(context, meter.rooms)
        else:
            self.on_timer(context, event.name)

    def on_timer(self, context: Context, key: Hashable) -> None:
        if isinstance(key, str):
            meter = self._meters[key]
            meter.daylight_lux, meter.unmeasured = None, True
            self._judge(context, meter.rooms)
        elif self._observer:
            self._sun_deg = elevation(self._observer, datetime.fromtimestamp(context.now, UTC))
            # The sun moves by a degree in four minutes at most.
            wait_s = max(_SUN_STEP_S, 240 * abs(self._sun_deg - _SUN_HIGH_DEG))
            context.wake_at((context.now + wait_s) // _SUN_STEP_S * _SUN_STEP_S)
            self._judge(context, tuple(self._sunny))

    def _judge(self, context: Context, names: tuple[str, ...]) -> None:
        for name in names:
            room, was_bright = self._rooms[name], context.readings.get(daylight_sensor(name)) == ON
            readings = (self._meters[sensor].daylight_lux for sensor in room.illuminance)
            lux = min((lux for lux in readings if lux is not None), default=None)
            if lux is None:
                bright = name in self._sunny and self._sun_deg > _SUN_HIGH_DEG
            else:
                bright = lux >= room.dark_below_lux * (1 if was_bright else _MARGIN)
            if bright == was_bright:
                continue
            how = f"the sun is {self._sun_deg:.0f}° high" if lux is None else f"{lux:.0f} lux"
            context.publish(daylight_sensor(name), ON if bright else OFF)
            for light in room.lights:
                if bright:
                    text = f"Daylight is enough in {name} ({how}), whoever is there."
                    context.want(light, OFF, Reason(text, {"daylight": 1.0}, {OFF: 0.0}))
                else:
                    context.release(light)
