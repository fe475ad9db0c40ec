"""Telling an empty room from a motion sensor that has died while it reports "off".

Time is counted in busy half hours, in which some sensor of the home came on, so that neither a
night nor a holiday counts against a room.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from tonttu.home.config import Home
from tonttu.home.heating.routine import SLOT_S
from tonttu.home.history import ON, History

STILL_S = 16 * 3600  # Nobody who is at home keeps still for so long.

_FEWEST_VISITS = 7
_OUTAGES = 2  # So many of the longest silences in a history may have been faults themselves.
_SELDOM = 60  # Busy half hours. A room that goes unused for so long cannot be watched.


def _sensors(home: Home) -> dict[str, str]:
    return {x: name for name, room in home.rooms.items() for x in room.motion + room.presence}


def learn_patience(history: History, home: Home, rooms: Iterable[str]) -> dict[str, int]:
    """Return, for each room in regular use, more busy half hours than it is ever silent for."""
    slots = {name: np.zeros(0) for name in home.rooms}
    for sensor, room in _sensors(home).items():
        times, states = history.changes(sensor)
        slots[room] = np.union1d(slots[room], times[states == history.state_code(ON)] // SLOT_S)
    busy, patience = np.unique(np.concatenate([*slots.values()])), {}
    for room in rooms:
        silences = np.sort(np.diff(np.searchsorted(busy, slots[room])) - 1)
        if len(silences) >= _FEWEST_VISITS and (usual := silences[-1 - _OUTAGES]) < _SELDOM:
            patience[room] = int(1.5 * usual) + 4
    return patience


class Silence:
    """Counts how long each room has been silent, against its `patience`."""

    def __init__(self, home: Home, patience: Mapping[str, int]) -> None:
        self.rooms, self._patience, self._people = _sensors(home), patience, home.people
        self.moved_at = 0.0  # When a sensor last came on, or else when the watch began.
        self._counts = dict.fromkeys(patience, 0)
        self._dead: set[str] = set()  # They stay so, though later models forget their use.
        self._away_at = 0.0  # When nobody's phone was last at home.

    def moved(self, now: float, room: str) -> None:
        """Take it that one of a room's sensors has come on."""
        is_new = now // SLOT_S != self.moved_at // SLOT_S
        self.moved_at = now
        for name in self._counts if is_new else ():
            self._counts[name] += 1
            if self._counts[name] > self._patience[name]:
                self._dead.add(name)
        self._dead.discard(room)
        if room in self._counts:
            self._counts[room] = 0

    def fault(self, now: float, readings: Mapping[str, Hashable]) -> str:
        """Say why the sensors cannot be believed, or return "". Call it every few minutes."""
        if not any(readings.get(person) in ("home", ON) for person in self._people):
            self._away_at = now
        if now - max(self._away_at, self.moved_at) > STILL_S:
            return "somebody is at home, and no motion sensor has seen them"
        if self._dead:
            room = min(self._dead)
            return f"no motion has been seen in {room} for unusually long, so check its sensor"
        return ""

    def save(self) -> list[Any]:
        """Return JSON data for `restore`."""
        return [self.moved_at, self._away_at, self._counts, sorted(self._dead)]

    def restore(self, now: float, saved: list[Any]) -> None:
        """Go on from what `save` gave."""
        moved_at, away_at, counts, dead = saved
        self.moved_at, self._away_at = min(moved_at, now), min(away_at, now)
        self._counts = {name: counts.get(name, 0) for name in self._counts}
        self._dead = {*dead} & {*self.rooms.values()}
