"""What the adapter may learn to set in a home."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from tonttu.agent import Cause
from tonttu.home.config import Home
from tonttu.home.heating.limits import HOLD_S
from tonttu.home.heating.settings import HEAT
from tonttu.home.heating.thermostat import number
from tonttu.home.history import OFF, ON
from tonttu.home.rules.kinds import PLAIN, kind_of

_SWITCHED = ("switch.", "fan.", "light.", "cover.", "humidifier.", "input_boolean.")
_WATTS, _WATTS_A_DEGREE, _WATTS_A_LUX = 50, 30, 0.1
_ECHO_S = 60


def level_sensor(room: str) -> str:
    """Return the name of the internal sensor of the lux that a regulated room was last set to."""
    return f"Light level in {room}"


def set_point_sensor(target: str) -> str:
    """Return the name on which the adapter publishes a target's new set point."""
    return f"Learned {target}"


def _source(name: str) -> str:
    return f"learner {name}"


class Level(NamedTuple):
    """What `level_sensor` reads."""

    lux: int
    cause: Cause


class SetPoint(NamedTuple):
    """What `set_point_sensor` reads."""

    value: float
    why: str
    time: float


def level_source(room: str) -> str:
    """Return the name under which a room's regulator and its set points have their mode."""
    return _source(f"light level in {room}")


class Target(NamedTuple):
    """A device that is on or off, or a set point."""

    name: str  # Under which it is read.
    source: str
    watts: float
    stands_s: float = _ECHO_S  # For how long a change is wanted.
    is_number: bool = False
    heater: str = ""  # A thermostat, which must be heating.
    room: str = ""  # A regulated room, whose set point is published and not commanded.

    def read(self, readings: Mapping[str, Hashable]) -> float | None:
        """Return its value as an `amount`, unless that is none to learn from."""
        value = readings.get(self.name)
        if isinstance(value, Level):
            return value.lux
        if not self.is_number:
            return amount(value) if value in (ON, OFF) else None
        if math.isnan(number(value)) or (self.heater and readings.get(self.heater) != HEAT):
            return None
        return number(value)

    def spell(self, value: float) -> str:
        """Return an `amount` as it is commanded."""
        return f"{value:g}" if self.is_number else ON if value else OFF

    def describe(self, before: float, value: float) -> str:
        """Return the event that a change is. All rises of a set point are the same event."""
        way = "up" if value > before else "down"
        return f"{self.name} {way if self.is_number else self.spell(value)}"


def amount(value: Hashable) -> float:
    """Return a set point's number, or 1 for on and 0 for off."""
    return float(value == ON) if value in (ON, OFF) else number(value)


def regulated_rooms(home: Home) -> list[str]:
    """Return the rooms whose dimmers hold their light sensors at a set point."""
    return [name for name, room in home.rooms.items() if room.regulate]


def targets_of(home: Home) -> list[Target]:
    """Return the plain devices that are no room's lights, and the set points."""
    lights = {light for room in home.rooms.values() for light in room.lights}
    targets = [
        Target(name, _source(name), _WATTS if device.watts is None else device.watts)
        for name, device in home.devices.items()
        if name.startswith(_SWITCHED) and name not in lights and kind_of(name, home) == PLAIN
    ]
    for zone in home.heating.rooms.values() if home.heating else ():
        source = _source(zone.thermostat)
        target = Target(zone.set_point, source, _WATTS_A_DEGREE, HOLD_S, is_number=True)
        targets.append(target._replace(heater=zone.thermostat))
    for room in regulated_rooms(home):
        source = level_source(room)
        targets.append(Target(level_sensor(room), source, _WATTS_A_LUX, is_number=True, room=room))
    return targets
