"""The state that the adapter learns over, and how alike two states are."""

import math
import zlib
from collections.abc import Hashable
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np

from tonttu.learning import ActiveLeZi
from tonttu.mdp._kernel import Floats

_DAY_S = 86_400
_LATELY_S = 3600


class Situation(NamedTuple):
    """Spans of time are by `spell`, and names by `code`. What is not known is NaN."""

    day: float = math.nan  # Since 1970.
    hour: float = math.nan  # On the wall clock.
    unchanged: float = math.nan  # Since the target's last wanted change.
    unvisited: float = math.nan  # For how long nobody had been in the room.
    stayed: float = math.nan  # In the room before.
    idle: float = math.nan  # Since any target's last wanted change.
    weekend: float = math.nan
    expected: float = math.nan  # The next event, by Active LeZi.
    room: float = math.nan
    came_from: float = math.nan
    latest: float = math.nan  # The change of a target, if there was one lately.


# The share of two situations' likeness that each field can take away,
_WEIGHTS = np.array(Situation(0.85, 0.9, 0.8, 0.6, 0.3, 0.3, 0.05, 0.1, 0.3, 0.3, 0.3))
# and the difference at which it takes half of that.
_SCALES = np.array(Situation(3, 2.5, 1.5, 1.5, 1.5, 1.5, *[1e-3] * 5))


def likeness(one: Floats, other: Floats) -> Floats:
    """Return a kernel from 0 to 1 over situations, (..., fields) each, which broadcast."""
    apart = np.fmax(np.abs(one - other), 0)  # What is not known makes no difference.
    apart[..., 1] = np.minimum(apart[..., 1], 24 - apart[..., 1])
    apart /= _SCALES
    apart[..., 1:] **= 2  # Days are not squared, so that yesterday counts for more than last week.
    alike: Floats = (1 - _WEIGHTS + _WEIGHTS / (1 + apart)).prod(axis=-1)
    return alike


def spell(seconds: float) -> float:
    """Return a span of time on a scale where ratios count, from half a minute to a day."""
    return round(math.log(30 + min(max(seconds, 0), _DAY_S)), 1)


def code(name: Hashable) -> int:
    """Return a number for a name, which is the same in every process."""
    return zlib.crc32(str(name).encode()) % 9973


class Surroundings:
    """Follows what goes on in a home, as far as it is the same for every target."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone, self._lezi = zone, ActiveLeZi(max_order=5, max_nodes=2000)
        self._left_s: dict[str, float] = {}
        self._room = self._came_from = self._latest = ""
        self._came_s = self._changed_s = 0.0
        self._unvisited = self._stayed = math.nan

    def moved(self, now: float, room: str) -> None:
        """Take it that somebody is in `room`."""
        if room != self._room:
            self._left_s[self._room] = now
            self._unvisited = spell(now - self._left_s.get(room, 0))
            self._stayed = spell(now - self._came_s)
            self._came_from, self._room, self._came_s = self._room, room, now

    def changed(self, now: float, event: str) -> None:
        """Take a wanted change of a target."""
        self._latest, self._changed_s = event, now

    def after(self, now: float, event: str) -> Situation:
        """Learn that `event` came next, and return the situation then."""
        self._lezi.update(event)
        clock, idle_s = datetime.fromtimestamp(now, self._zone), now - self._changed_s
        return Situation(
            day=round(now / _DAY_S, 2),
            hour=round(clock.hour + clock.minute / 60, 1),
            unvisited=self._unvisited,
            stayed=self._stayed,
            idle=spell(idle_s),
            weekend=int(clock.weekday() >= 5),
            expected=code(self._lezi.predict()),
            room=code(self._room),
            came_from=code(self._came_from),
            latest=code(self._latest if idle_s < _LATELY_S else ""),
        )

    def to_data(self) -> dict[str, Any]:
        """Return what it knows, as JSON data."""
        return {
            "lezi": self._lezi.to_data(),
            "left_s": self._left_s,
            "room": [self._room, self._came_s],
            "latest": [self._latest, self._changed_s],
        }

    def take(self, data: dict[str, Any]) -> None:
        """Go on from what `to_data` gave."""
        self._lezi = ActiveLeZi.from_data(data["lezi"])
        self._left_s = {room: float(time) for room, time in data["left_s"].items()}
        self._room, self._came_s = str(data["room"][0]), float(data["room"][1])
        self._latest, self._changed_s = str(data["latest"][0]), float(data["latest"][1])
