"""First guesses from plain counts, which give the states their meaning."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.home.config import Room
from tonttu.home.occupancy.chain import Floats, Hints
from tonttu.home.occupancy.sensors import TICKS_A_DAY, TICKS_AN_HOUR, Sensor, Ticks
from tonttu.home.occupancy.uses import Use, use_of

# How usual sleep is, from three hours before the quietest seven hours of the day.
_NIGHT = np.r_[0.1, 0.3, 0.6, np.ones(6), 0.5, 0.2, np.full(13, 0.03)]
_SLOT = TICKS_AN_HOUR // 12


class _Movements(NamedTuple):
    ticks: NDArray[np.int64]  # (movements,)
    hours: NDArray[np.int8]  # (movements,)
    where: NDArray[np.bool_]  # (movements, rooms)


def guess(days: Sequence[Ticks], sensors: tuple[Sensor, ...], named: Mapping[str, Room]) -> Hints:
    """Guess when and where people sleep, where they sit, and where they go out."""
    rooms, uses = list(named.values()), np.array([use_of(name) for name in named])
    seen = _movements(days, sensors, rooms)
    night = _night(seen, days)
    recorded_days = sum(len(day.hours) for day in days) / TICKS_A_DAY
    outer_doors = np.array([_has_outer_door(room, sensors) for room in range(len(rooms))])
    busy = (uses == Use.BRIEF) | (uses == Use.KITCHEN)
    # A radar alone cannot tell a nap from a long sit, and the dark is the worse mistake.
    watched = np.isin(range(len(rooms)), [s.rooms[0] for s in sensors if s.kind == "motion"])
    allowed, stated = (np.array([room.sleep is x for room in rooms]) for x in (None, True))
    lulls = allowed & (_signs_of_sleep(seen, night) > 1 + 0.4 * recorded_days)
    beds = stated | (lulls & ~busy) | (allowed & watched & (uses == Use.BED))
    if not beds.any():  # The bedroom has no sensor, so sleepers count as where they were last seen.
        beds = lulls
    naps = beds | (allowed & watched & ~busy)
    return Hints(night, _exits(seen, night, outer_doors), beds, naps, uses == Use.SEAT, busy)


def shows_a_pet(days: Sequence[Ticks], people: int) -> bool:
    """Tell whether something stirs often, but never for long, while all `people` are away."""
    stirred = []
    for day in days:
        whole = len(day.hours) // TICKS_AN_HOUR * TICKS_AN_HOUR
        empty = (day.away[:whole] == people).reshape(-1, TICKS_AN_HOUR).all(axis=1)
        fired = (day.readings[:whole] == 1).any(axis=1)
        stirred.append(fired.reshape(-1, 60, TICKS_AN_HOUR // 60).any(axis=2)[empty])
    minutes = np.concatenate(stirred)  # (empty hours, 60)
    return bool(len(minutes) >= 8 and minutes.any(axis=1).mean() > 0.3 and minutes.mean() < 0.15)


def _has_outer_door(room: int, sensors: tuple[Sensor, ...]) -> bool:
    return any(sensor.kind == "doors" and sensor.rooms == (room,) for sensor in sensors)


def _movements(
    days: Sequence[Ticks], sensors: tuple[Sensor, ...], rooms: Sequence[Room]
) -> _Movements:
    """Return the ticks with movement. A radar tells of one only when it comes on or clears."""
    member = np.array([np.isin(np.arange(len(rooms)), sensor.rooms) for sensor in sensors])
    radars = [index for index, sensor in enumerate(sensors) if sensor.kind == "presence"]
    parts = []
    for day in days:
        fired = day.readings == 1
        fired[1:-1, radars] &= ~(fired[:-2, radars] & fired[2:, radars])
        at = np.flatnonzero(fired.any(axis=1))
        parts.append((day.first + at, day.hours[at], fired[at] @ member))
    return _Movements(*map(np.concatenate, zip(*parts, strict=True)))


def _night(seen: _Movements, days: Sequence[Ticks]) -> Floats:
    """Return how usual sleep is in each hour: most so in the quietest seven."""
    _, first_in_slot = np.unique(seen.ticks // _SLOT, return_index=True)
    slots = np.sum([np.bincount(day.hours, minlength=24) for day in days], axis=0) / _SLOT
    busy = (np.bincount(seen.hours[first_in_slot], minlength=24) + 1) / (slots + 4)
    begins = np.arange(24)
    quiet = busy[(begins[:, None] + np.arange(7)) % 24].mean(axis=1)
    # An empty home by day is as quiet as a sleeping one, so beginning near midnight is favoured.
    unusual = 2 - np.cos(begins * np.pi / 12)
    night: Floats = np.roll(_NIGHT, int(((quiet + 0.05) * unusual).argmin()) - 3)
    return night


def _exits(seen: _Movements, night: Floats, outer_doors: NDArray[np.bool_]) -> Floats:
    """Return how surely each room is a way out: the longest silences by day begin there."""
    silent_h = np.diff(seen.ticks) / TICKS_AN_HOUR
    long_h = np.where(silent_h < 24, np.clip(silent_h - 2, 0, 6), 0)
    scores: Floats = (long_h * (night[seen.hours[:-1]] < 0.15)) @ seen.where[:-1] + outer_doors
    return ((scores + 0.001) / (float(scores.max()) + 0.001)) ** 3


def _signs_of_sleep(seen: _Movements, night: Floats) -> Floats:
    """Count, by room, the night's silences that begin there, and so the turnings in bed too."""
    lulls = np.flatnonzero((np.diff(seen.ticks) > 4 * _SLOT) & (night[seen.hours[:-1]] > 0.5))
    counts: Floats = seen.where[lulls].sum(axis=0, dtype=float)
    return counts
