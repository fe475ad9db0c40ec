"""The moments at which a light could be switched on, and what is known at each.

Learning and deciding both watch the home through these classes, so they see the same rows.
"""

from abc import abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from datetime import datetime
from itertools import compress

from astral import Observer
from astral.sun import elevation

from tonttu.agent import Context, Decider, Event
from tonttu.home.config import Home
from tonttu.home.habits.habit import (
    FROM,
    HOUR,
    LUX,
    QUIET,
    SEEN,
    STEPS_AN_HOUR,
    SUN,
    TO,
    UNUSED,
    USED,
    WEEKEND,
    Row,
)
from tonttu.home.history import OFF, ON
from tonttu.home.lighting.daylight import Daylight
from tonttu.home.lighting.decider import Lighting
from tonttu.home.occupancy.household import ASLEEP

EVERY_S = 60
SLEEPERS = "Rooms with a sleeper"  # An internal sensor, which reads a tuple of their names.
_ASLEEP = 0.5  # The chance above which a room has one.
_LONG_MIN = 240.0  # More is not told apart, so a restart or a holiday changes nothing.


def _use_sensor(room: str) -> str:
    return f"Use of {room}"


def lux_sensor(room: str) -> str:
    return f"Lux of daylight in {room}"


class TellingLighting(Lighting):
    """Also tells the other deciders which rooms it would light. Those are the rooms in use.

    It tells them of `SLEEPERS` too.
    """

    _sleepers: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return Lighting.__name__

    def _decide(self, context: Context, now: float) -> None:
        super()._decide(context, now)
        asleep = self._tracker.chances[0, ASLEEP] > _ASLEEP
        if (sleepers := tuple(compress(self._rooms, asleep.tolist()))) != self._sleepers:
            self._sleepers = sleepers
            context.publish(SLEEPERS, sleepers)

    def _want(self, context: Context, room: int, opening: str = "") -> None:
        super()._want(context, room, opening)
        context.publish(_use_sensor(self._rooms[room]), ON if self._lit[room] else OFF)


class DaylightMeter(Daylight):
    """Tells each room's daylight, with its lamps' own light taken out, and wants nothing."""

    def _judge(self, context: Context, names: tuple[str, ...]) -> None:
        for name in names:
            readings = (self._meters[x].daylight_lux for x in self._rooms[name].illuminance)
            known = (float(lux) for lux in readings if lux is not None)
            context.publish(lux_sensor(name), min(known, default=None))


@dataclass(slots=True)
class _Stay:
    before: str | None
    unused_since: float
    began: float
    seen: bool
    quiet_s: float = 0


class Watcher(Decider):
    """Calls `on_moment` as a room comes into use, and then each minute and as its daylight changes.

    It needs a `TellingLighting` and a `DaylightMeter` beside it.
    """

    def __init__(self, home: Home, rooms: Collection[str]) -> None:
        self._home, self._zone = home, home.zone
        self._sensed = {
            x: name for name, room in home.rooms.items() for x in room.motion + room.presence
        }
        self._ways = {
            way: {room: way + room for room in self._sensed.values()} for way in (FROM, TO)
        }
        self._all_uses = list(map(_use_sensor, self._ways[TO]))
        self._uses = {_use_sensor(room): room for room in rooms}
        self._meters = {lux_sensor(room): room for room in rooms}
        self.inputs: Collection[str] = {*self._sensed, *self._uses, *self._meters}
        self._observer = None
        if home.latitude is not None and home.longitude is not None:
            self._observer = Observer(home.latitude, home.longitude)
        self._moved_at: dict[str | None, float] = {}
        self._stays: dict[str, _Stay] = {}
        self._left: dict[str, tuple[float, _Stay]] = {}  # Each room's last stay, and its end.
        self._last_rooms: tuple[str | None, str | None] = None, None  # To see movement, in order.

    @abstractmethod
    def on_moment(self, context: Context, room: str, row: Row, *, fresh: bool) -> None:
        """React to a moment. It is `fresh` as a stay begins, and at the first movement in it."""

    @abstractmethod
    def on_leaving(self, context: Context, room: str, row: Row) -> None:
        """React to the end of a stay."""

    def any_in_use(self, context: Context) -> bool:
        """Tell whether any room of the home is in use."""
        return any(context.readings.get(sensor) == ON for sensor in self._all_uses)

    def on_event(self, context: Context, event: Event) -> None:
        name, value, _ = event
        if (room := self._sensed.get(name)) is not None:
            if value != ON:
                return
            self._moved_at[room] = context.now
            if room != self._last_rooms[1]:
                self._last_rooms = self._last_rooms[1], room
            if (stay := self._stays.get(room)) and not stay.seen:
                stay.seen = True
                self._moment(context, room, fresh=True)
        elif name in self._meters:
            if self._meters[name] in self._stays:
                self._moment(context, self._meters[name], fresh=False)
        elif value == ON:
            self._begin(context, self._uses[name])
        elif stay := self._stays.pop(room := self._uses[name], None):
            self._leave(context, room, stay)

    def on_timer(self, context: Context, key: Hashable) -> None:
        self._moment(context, str(key), fresh=False)

    def _begin(self, context: Context, room: str) -> None:
        earlier, last = self._last_rooms
        left_at, stay = self._left.get(room, (0, None))
        own = self._home.rooms[room]
        seen = any(context.readings.get(x) == ON for x in own.motion + own.presence)
        if stay and not stay.seen:  # Nobody came that time, so the room has been unused for longer.
            left_at = stay.unused_since
        self._stays[room] = _Stay(earlier if last == room else last, left_at, context.now, seen)
        self._moment(context, room, fresh=True)

    def _moment(self, context: Context, room: str, *, fresh: bool) -> None:
        stay = self._stays[room]
        # It holds for the stay. Examples are not taken evenly through one, so whatever grew with
        # its length would tell a tree which of them end in a press.
        if fresh:
            stay.quiet_s = min(round(context.now - self._moved_at.get(stay.before, 0)), EVERY_S)
        context.wake_at((context.now // EVERY_S + 1) * EVERY_S, room)
        row = self._row(context, room, stay, FROM, stay.before) | {QUIET: stay.quiet_s}
        self.on_moment(context, room, row, fresh=fresh)

    def _leave(self, context: Context, room: str, stay: _Stay) -> None:
        self._left[room] = context.now, stay
        context.cancel(room)
        row = self._row(context, room, stay, TO, self._last_rooms[1])
        used_min = min((context.now - stay.began) // 60, _LONG_MIN)
        self.on_leaving(context, room, row | {USED: used_min})

    def _row(
        self, context: Context, room: str, stay: _Stay, way: str, other: str | None
    ) -> dict[str, float]:
        """Daylight that is not known counts as none, since a light sensor falls silent at night."""
        clock = datetime.fromtimestamp(context.now, self._zone)
        lux = context.readings.get(lux_sensor(room))
        return {
            HOUR: clock.hour + clock.minute * STEPS_AN_HOUR // 60 / STEPS_AN_HOUR,
            WEEKEND: float(clock.weekday() >= 5),
            LUX: lux if isinstance(lux, float) else 0.0,
            SUN: round(elevation(self._observer, clock), 1) if self._observer else -90.0,
            UNUSED: min(float((stay.began - stay.unused_since) // 60), _LONG_MIN),
            SEEN: float(stay.seen),
            **{column: float(name == other) for name, column in self._ways[way].items()},
        }
