"""What to simulate: the household, its floor plan, its sensors and its place on Earth."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

from tonttu.core import InputError
from tonttu.home.config import Home, Room, find_zone
from tonttu.home.simulator.plans import Plan, Use

Guests = Literal["never", "evenings", "weekends", "both"]
Doors = Literal["none", "front", "all"]

DARK_BELOW_LUX = 50
FRONT_DOOR = "binary_sensor.front_door"
_LAMP_WATTS = {Use.KITCHEN: 30.0, Use.LIVING: 40.0, Use.DINING: 25.0, Use.STUDY: 20.0}


def require_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Raise `InputError` unless `value` is a finite number from `low` to `high`."""
    if not (
        isinstance(value, int | float)
        and math.isfinite(value)
        and low <= value <= high
        and (isinstance(value, int) or not whole)
    ):
        kind = "a whole number" if whole else "a number"
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise InputError(f"{name} must be {kind} {span}, not {value!r}")


@dataclass(frozen=True, slots=True, kw_only=True)
class MotionSensors:
    """How the home's motion sensors behave. The defaults are those of a quick wired sensor."""

    hold_s: float = 3  # It stays on this long after the last movement that it detected.
    blind_s: float = 1  # It detects nothing for this long after a detection.
    miss: float = 0.08  # The chance that it misses a pass or a bout of large movement.
    doorway: float = 0.1  # The chance that it sees such a bout in the one room that it faces.
    false_alarms_per_day: float = 0.3
    outages_per_day: float = 0.02  # Each lasts some 40 minutes, and at most 12 hours.

    def __post_init__(self) -> None:
        require_number("hold_s", self.hold_s, 0.1, 3600)
        require_number("blind_s", self.blind_s, 0, 3600)
        require_number("miss", self.miss, 0, 1)
        require_number("doorway", self.doorway, 0, 1)
        require_number("false_alarms_per_day", self.false_alarms_per_day, 0, 10_000)
        require_number("outages_per_day", self.outages_per_day, 0, 100)

    @classmethod
    def wired(cls) -> "MotionSensors":
        """Return sensors that clear in seconds, as those of the research homes do."""
        return cls()

    @classmethod
    def battery(cls) -> "MotionSensors":
        """Return sensors that stay on for 90 s, are blind for the first 60, and drop out more."""
        return cls(hold_s=90, blind_s=60, outages_per_day=0.05)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A home to simulate. Every room has one light and one motion sensor.

    `radars` and `light_sensors` are room names, or True for every room. The sun shines only if
    the home could know of it, by being `located` or having a light sensor; otherwise a light is
    needed whenever somebody is awake in its room.

    >>> Scenario(radars=["living"]).home.rooms["living"].presence
    ('binary_sensor.living_presence',)
    """

    residents: int = 1
    commuters: int | None = None  # How many are out on weekdays. None is half, rounded down.
    plan: Plan = field(default_factory=Plan.flat)
    guests: Guests = "never"
    pet: bool = False
    phones: bool = False  # Each resident has a `person` entity.
    sensors: MotionSensors = field(default_factory=MotionSensors)
    radars: bool | Collection[str] = False
    doors: Doors = "front"
    light_sensors: bool | Collection[str] = False
    stuck: str | None = None  # The room whose motion sensor sticks at "on",
    stuck_day: int = 3  # from noon of this day.
    forgetfulness: float = 0.05  # The chance of leaving a light on, when switching by hand.
    located: bool = False
    latitude: float = 60.2
    longitude: float | None = None  # None is the meridian of the time zone.
    timezone: str = "Europe/Helsinki"
    start: date = date(2025, 10, 6)  # Day 0.

    def __post_init__(self) -> None:
        self._require_kinds()
        require_number("residents", self.residents, 1, 8, whole=True)
        require_number("commuters", self.commuters or 0, 0, self.residents, whole=True)
        require_number("stuck_day", self.stuck_day, 0, whole=True)
        require_number("forgetfulness", self.forgetfulness, 0, 1)
        require_number("latitude", self.latitude, -90, 90)
        require_number("longitude", self.longitude or 0, -180, 180)
        for name in ("radars", "light_sensors"):
            given = getattr(self, name)
            if isinstance(given, bool):
                given = self.plan.names if given else ()
            elif not isinstance(given, Collection):
                raise InputError(f"{name} must be room names, True or False, not {given!r}")
            rooms = {given} if isinstance(given, str) else set(given)
            object.__setattr__(self, name, tuple(sorted(rooms, key=self.plan.index)))
        if self.stuck is not None:
            self.plan.index(self.stuck)
        object.__setattr__(self, "timezone", find_zone(self.timezone).key)

    def _require_kinds(self) -> None:
        kinds: dict[str, Any] = {"plan": Plan, "sensors": MotionSensors, "start": date}
        for name, kind in kinds.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"{name} must be a {kind.__name__}, not {value!r}")
        for name, choices in ("guests", get_args(Guests)), ("doors", get_args(Doors)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {choices}, not {value!r}")

    @cached_property
    def zone(self) -> ZoneInfo:
        """The time zone of the household's clocks."""
        return ZoneInfo(self.timezone)

    @cached_property
    def place(self) -> tuple[float, float]:
        """The latitude and longitude that set the sun's path."""
        if self.longitude is not None:
            return self.latitude, self.longitude
        noon = datetime.fromtimestamp(self.clock(0, 12), self.zone)
        offset = (noon.utcoffset() or timedelta()) - (noon.dst() or timedelta())
        return self.latitude, (15 * offset / timedelta(hours=1) + 180) % 360 - 180

    @cached_property
    def home(self) -> Home:
        """The configuration that the owner would write."""
        latitude, longitude = self.place if self.located else (None, None)
        return Home(
            timezone=self.timezone,
            residents=self.residents,
            pets=1 if self.pet else None,
            people=tuple(f"person.resident_{n + 1}" for n in range(self.residents * self.phones)),
            latitude=latitude,
            longitude=longitude,
            rooms={name: self._room(name) for name in self.plan.names},
        )

    def date_of(self, day: int) -> date:
        """Return the calendar date of a day."""
        return self.start + timedelta(days=day)

    def clock(self, day: int, hour: float = 0) -> float:
        """Return the Unix time at which the household's clocks show `hour` on `day`."""
        midnight = datetime.combine(self.date_of(day), time(), self.zone)
        return (midnight + timedelta(hours=hour)).timestamp()

    def _room(self, name: str) -> Room:
        def fitted(rooms: bool | Collection[str], entity_id: str) -> tuple[str, ...]:
            return (entity_id,) if not isinstance(rooms, bool) and name in rooms else ()

        index = self.plan.index(name)
        use = self.plan.uses[index]
        doors = [FRONT_DOOR] if index == 0 and self.doors != "none" else []
        if self.doors == "all" and index and use in (Use.BEDROOM, Use.BATHROOM):
            doors.append(f"binary_sensor.{name}_room_door")
        return Room(
            motion=(f"binary_sensor.{name}_motion",),
            presence=fitted(self.radars, f"binary_sensor.{name}_presence"),
            doors=tuple(doors),
            lights=(f"light.{name}",),
            illuminance=fitted(self.light_sensors, f"sensor.{name}_illuminance"),
            lamp_watts=_LAMP_WATTS.get(use, 12.0),
            dark_below_lux=DARK_BELOW_LUX,
            daylight=self.plan.has_window(index) if self.located or self.light_sensors else None,
        )
