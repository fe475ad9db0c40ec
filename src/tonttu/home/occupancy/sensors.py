"""What each sensor's on and off say about movement, tick by tick.

A sensor stays on for its hold time after the last movement that it saw. So a span from on to off
proves movement at its start, at its end less the hold, and at least once per hold between them.
It says nothing of the other ticks inside, nor of a blind time that outlasts the hold, and those
readings are missing.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import allocating
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON, UNAVAILABLE, History

TICK_S = 5
TICKS_AN_HOUR = 3600 // TICK_S
TICKS_A_DAY = 24 * TICKS_AN_HOUR
LONGEST_HOLD_S = 900
MISSING = -1

Kind = Literal["motion", "presence", "doors"]
KINDS: tuple[Kind, ...] = ("motion", "presence", "doors")

# A sensor that is on for longer is stuck. A radar rightly holds all night over a sleeper.
_STUCK_S = {"motion": 2 * 3600, "presence": 18 * 3600, "doors": np.inf}


@dataclass(frozen=True, slots=True)
class Sensor:
    """A binary sensor. `rooms` are indices; only a door has two."""

    entity_id: str
    kind: Kind
    rooms: tuple[int, ...]
    hold_s: float = 0
    blind_s: float = 0  # After a movement, it sees no other for this long.

    @property
    def stuck_s(self) -> float:
        """How long it may stay on before it is taken to be stuck."""
        return _STUCK_S[self.kind]

    @property
    def period(self) -> int:
        """The ticks between two readings that its being on proves."""
        return 1 if self.kind == "presence" else max(1, int(self.hold_s // TICK_S))

    @property
    def unsure_s(self) -> float:
        """How long after its last movement it proves no stillness. A radar's hold is too rough."""
        if self.kind == "presence":
            return self.hold_s + TICK_S
        # A shorter blind time is part of how often movements are seen, which is learned anyway.
        return self.blind_s if self.blind_s > self.hold_s + TICK_S else 0


class Spans(NamedTuple):
    """One sensor's past, as (spans, 2) arrays of seconds."""

    on: NDArray[np.float64]
    blind: NDArray[np.float64]  # Unavailable or stuck.


class Ticks(NamedTuple):
    """A stretch of history as the filters read it."""

    first: int  # Ticks count from the Unix epoch.
    readings: NDArray[np.int8]  # (ticks, sensors): 1, 0 or MISSING
    held: NDArray[np.bool_]  # (ticks, rooms): one of the room's sensors is on
    hours: NDArray[np.int8]  # (ticks,): the hour of the local day
    away: NDArray[np.int8]  # (ticks,): how many of the home's `people` say that they are out


def sensed_rooms(home: Home) -> tuple[str, ...]:
    """Return the rooms in which a person can be sensed."""
    return tuple(name for name, room in home.rooms.items() if room.motion or room.presence)


def sensors_of(home: Home, rooms: tuple[str, ...]) -> tuple[Sensor, ...]:
    """Return the sensors of these rooms, with no hold time yet."""
    found: dict[tuple[str, Kind], list[int]] = {}
    for index, name in enumerate(rooms):
        for kind in KINDS:
            for entity_id in getattr(home.rooms[name], kind):
                found.setdefault((entity_id, kind), []).append(index)
    return tuple(Sensor(*key, tuple(indices)) for key, indices in found.items())


def as_found(sensor: Sensor, history: History) -> Sensor:
    """Return a motion sensor as a radar if it often holds for hours and then clears."""
    if sensor.kind != "motion" or not len(history):
        return sensor
    radar = replace(sensor, kind="presence")
    holds = np.count_nonzero(np.diff(spans_of(radar, history).on[:-1]) > sensor.stuck_s)
    return radar if holds >= max(3, np.ptp(history.times) / (4 * 86_400)) else sensor


def spans_of(sensor: Sensor, history: History) -> Spans:
    """Return when a sensor was on, and when it could not be believed. A door is on for a moment."""
    times, states = history.changes(sensor.entity_id)
    spans = np.column_stack([times, np.append(times[1:], history.times[-1:])[: len(times)]])
    on, off = states == history.state_code(ON), states == history.state_code(OFF)
    known = on | off
    if sensor.kind == "doors":
        moved = times[1:][known[1:] & known[:-1]]
        return Spans(np.column_stack([moved, moved]), spans[~known])
    stuck = on & (spans[:, 1] - spans[:, 0] > sensor.stuck_s)
    return Spans(spans[on & ~stuck], spans[stuck | ~known])


def is_away(state: Hashable) -> bool:
    """Tell whether a person entity's state says that they are out. Not knowing is not that."""
    return state not in ("home", ON, UNAVAILABLE, None)


def with_timing(sensor: Sensor, spans: Spans) -> Sensor:
    """Return the sensor with the hold and blind times that its spans show.

    One movement keeps it on for a short span, though not a freak one. Two movements that it told
    apart, in one span or in two, were at least the blind time from each other.
    """
    lengths = np.diff(spans.on).ravel()
    if len(lengths) < 5:
        return sensor
    hold_s = min(float(np.quantile(lengths, 0.1)), LONGEST_HOLD_S)
    extended = lengths[lengths > 1.03 * hold_s + 1] - hold_s
    apart = np.r_[extended, hold_s + spans.on[1:, 0] - spans.on[:-1, 1]]
    known = sensor.kind == "motion" and len(apart) >= 50
    blind_s = min(float(np.quantile(apart, 0.02)), LONGEST_HOLD_S) if known else 0
    return replace(sensor, hold_s=hold_s, blind_s=blind_s)


def read_ticks(
    sensors: tuple[Sensor, ...], spans: list[Spans], first: int, count: int
) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """Return the `readings` and `held` of `count` ticks, in hindsight."""
    rooms = 1 + max(max(sensor.rooms) for sensor in sensors)
    readings = np.zeros((count, len(sensors)), np.int8)
    held = np.zeros((count, rooms), bool)
    for index, (sensor, (on, blind)) in enumerate(zip(sensors, spans, strict=True)):
        _paint(readings[:, index], _near(blind, first, count), first, 0.0, 0, 0.0)
        on = _near(on, first - LONGEST_HOLD_S // TICK_S, count + LONGEST_HOLD_S // TICK_S)
        timing = float(sensor.hold_s), sensor.period, float(sensor.unsure_s)
        _paint(readings[:, index], on, first, *timing)
        for room in sensor.rooms:
            _paint(held[:, room].view(np.int8), on, first, 0.0, 1, 0.0)
    return readings, held


def _near(spans: NDArray[np.float64], first: int, count: int) -> NDArray[np.float64]:
    begin = np.searchsorted(spans[:, 1], first * TICK_S)
    return spans[begin : np.searchsorted(spans[:, 0], (first + count) * TICK_S)]


@allocating
def reading(
    tick: int, on_s: float, end_s: float, hold_s: float, period: int, ended: bool, unsure_s: float
) -> int:
    """Return a tick's reading from a span that began at `on_s` and lasted at least to `end_s`."""
    last_s = max(on_s, end_s - hold_s)
    first, last = int(on_s // TICK_S), int(last_s // TICK_S)
    if tick > last:
        return 0 if ended and (tick + 1) * TICK_S > last_s + unsure_s else MISSING
    return 1 if (tick - first) % period == 0 or (ended and tick == last) else MISSING


@allocating
def _paint(
    column: NDArray[np.int8],
    spans: NDArray[np.float64],
    first: int,
    hold_s: float,
    period: int,
    unsure_s: float,
) -> None:
    """Write ended spans into a column that starts at tick `first`. Period 0 blanks them."""
    for span in range(len(spans)):
        on_s, off_s = spans[span, 0], spans[span, 1]
        end_s = max(off_s, max(on_s, off_s - hold_s) + unsure_s)
        stop = min(int(end_s // TICK_S) + 1, first + len(column))
        for tick in range(max(int(on_s // TICK_S), first), stop):
            seen = reading(tick, on_s, off_s, hold_s, period, True, unsure_s) if period else MISSING
            if column[tick - first] != 1:  # One tick can hold the ends of two spans.
                column[tick - first] = seen
