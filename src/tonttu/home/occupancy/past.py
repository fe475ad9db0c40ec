"""A history as the filter reads it: stretches of ticks, with the long gaps left out."""

import math
from collections.abc import Iterator
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from tonttu.home.config import Home
from tonttu.home.history import History
from tonttu.home.occupancy.sensors import (
    TICK_S,
    TICKS_A_DAY,
    TICKS_AN_HOUR,
    Sensor,
    Spans,
    Ticks,
    is_away,
    read_ticks,
    spans_of,
)

GAP_S = 86_400  # A silence longer than this is a recorder's outage or a holiday, not a routine.
_SOMETIMES_HOME = 0.15
_QUARTER = TICKS_AN_HOUR // 4  # Clocks change only on a quarter of an hour.


class Past:
    """The sensors' spans in a history, to be read a day at a time so that memory stays small."""

    def __init__(self, history: History, sensors: tuple[Sensor, ...], home: Home) -> None:
        self.spans: list[Spans] = [spans_of(sensor, history) for sensor in sensors]
        self._zone = home.zone
        out = np.array([is_away(name) for name in history.state_names], np.int8)
        self.people: dict[str, tuple[NDArray[np.float64], NDArray[np.int8]]] = {}
        for name in home.people:
            times, states = history.changes(name)
            lasting = np.diff(times, append=history.times[-1:]) if len(times) else times
            # A phone that is hardly ever home has been lost or replaced.
            if lasting @ (1 - out[states]) > _SOMETIMES_HOME * lasting.sum():
                self.people[name] = times // TICK_S, np.r_[np.int8(0), out[states]]
        times = np.sort(np.concatenate([np.ravel(spans.on) for spans in self.spans]))
        breaks = np.flatnonzero(np.diff(times) > GAP_S)
        begins, ends = np.r_[times[:1], times[breaks + 1]], np.r_[times[breaks], times[-1:]]
        self.stretches = np.column_stack([begins, ends])  # (stretches, 2) seconds

    @property
    def days(self) -> float:
        """The recorded time."""
        return float(np.diff(self.stretches).sum()) / 86_400

    def pieces(self, margin: int = 0) -> Iterator[tuple[int, int]]:
        """Yield (first tick, ticks) of about a day each, with `margin` more ticks at both ends."""
        for begin, end in (self.stretches // TICK_S + [0, 1]).astype(int).tolist():
            edges = np.linspace(begin, end, math.ceil((end - begin) / TICKS_A_DAY) + 1).astype(int)
            for first, count in zip(edges.tolist(), np.diff(edges).tolist(), strict=False):
                yield first - margin, count + 2 * margin

    def read(self, sensors: tuple[Sensor, ...], first: int, count: int) -> Ticks:
        """Return the readings of `count` ticks from `first`."""
        quarters = range(first // _QUARTER, (first + count) // _QUARTER + 1)
        hours = [datetime.fromtimestamp(q * _QUARTER * TICK_S, self._zone).hour for q in quarters]
        each: NDArray[np.int8] = np.repeat(np.array(hours, np.int8), _QUARTER)
        away = np.zeros(count, np.int8)
        for ticks, out in self.people.values():
            away += out[np.searchsorted(ticks, first + np.arange(count), "right")]
        readings, held = read_ticks(sensors, self.spans, first, count)
        return Ticks(first, readings, held, each[first % _QUARTER :][:count], away)
