"""Noticing that more than one person is about.

One person's movements form a path. Two people's keep alternating between the same two rooms.
"""

import math
from statistics import median

from tonttu.home.history import ON, History
from tonttu.home.occupancy.sensors import Sensor

_TOGETHER_S = 3  # Two rooms' sensors that fire within this time saw one movement.
_RETURN_S = 180  # A room that fires again within this time and a few holds was taking turns.
_TURNS = 5
_LASTS_S = 1800
_SLOT_S = 300


class Company:
    """Watches movements, and takes the home to have company `until` some time after the sign."""

    def __init__(self, sensors: tuple[Sensor, ...]) -> None:
        self._return_s = _RETURN_S + 4.5 * median(s.hold_s for s in sensors if s.kind != "doors")
        self.until = -math.inf
        self._pending = self._last = self._previous = (-1, -math.inf)  # (room, time)
        self._shared = False
        self._alternations = 0

    def notice(self, now: float, room: int) -> bool:
        """Take in a movement, and tell whether it is a fresh sign of company."""
        # Each movement is judged at the next one, which shows whether the two came together.
        (earlier, then), shared = self._pending, self._shared
        self._pending = room, now
        self._shared = room != earlier and now - then < _TOGETHER_S
        if shared or self._shared:
            return False
        if earlier == self._last[0]:
            self._last = earlier, then
            return False
        returned = earlier == self._previous[0] and then - self._previous[1] <= self._return_s
        self._alternations = self._alternations + 1 if returned else 0
        self._previous, self._last = self._last, (earlier, then)
        if self._alternations < _TURNS:
            return False
        self.until = now + _LASTS_S
        return True


def company_share(sensors: tuple[Sensor, ...], history: History) -> float:
    """Return the share of five-minute slots with movement that hold a sign of company."""
    room_of = {sensor.entity_id: sensor.rooms[0] for sensor in sensors if sensor.kind != "doors"}
    company, active, signs = Company(sensors), set(), set()
    for time, (name, value, _) in history.events():
        if value == ON and name in room_of:
            active.add(time // _SLOT_S)
            if company.notice(time, room_of[name]):
                signs.add(time // _SLOT_S)
    return len(signs) / max(1, len(active))
