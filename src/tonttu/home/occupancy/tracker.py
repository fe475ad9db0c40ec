"""The online filter: where people are now, and where they will be thought to be if all stays quiet.

A slow sensor tells when its last movement was only on clearing, a hold time later. So the belief
is settled up to the last tick that no open span can rewrite, and run on from there at each call.
"""

from collections.abc import Hashable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tonttu.belief.crowd import crowd_step, kernel, sum_product
from tonttu.core.kernels import allocating, inlined
from tonttu.home.history import OFF, ON
from tonttu.home.occupancy.chain import Floats
from tonttu.home.occupancy.household import combine
from tonttu.home.occupancy.model import Occupancy
from tonttu.home.occupancy.sensors import MISSING, TICK_S, TICKS_AN_HOUR, Sensor, reading

MOST_AHEAD = 360  # Ticks.
_KEPT = 2048  # Ticks of readings: more than the longest hold, and than the longest forecast.
_CLEAR, _OPEN, _BLIND, _PULSE = range(4)
# A sensor's row. `_SINCE` is when it came on or, once clear, when it last saw a movement.
_STATUS, _SINCE, _HOLD, _PERIOD, _UNSURE, _STUCK, _ROOM, _OTHER_ROOM = range(8)

Ints = NDArray[np.int64]


class Tracker:
    """Follows one home's sensors from the time `now`. A sensor is off until it is heard from."""

    def __init__(self, occupancy: Occupancy, zone: ZoneInfo, now: float) -> None:
        rooms, tick, household = len(occupancy.rooms), int(now // TICK_S), occupancy.household
        self.chances = np.zeros((MOST_AHEAD + 1, 3, rooms))  # By tick ahead.
        self.last_on = np.full(rooms, tick - 10**6)  # The last tick with a sensor on, by room.
        self.held = np.zeros(rooms, bool)  # A sensor is on now, by room.
        self._zone, self._now, self._settled = zone, now, tick - 1
        self._offset, self._offset_until = 0, now
        crowd = household.crowd(presses=True)
        beliefs = np.empty((3, *crowd.belief.shape))  # The settled one, and two to work in.
        beliefs[0] = household.usual(crowd)[datetime.fromtimestamp(now, zone).hour]
        aways, hours = np.indices((household.residents + 1, 24), np.int8).reshape(2, -1)
        actions = household.actions(hours, aways).reshape(household.residents + 1, 24, -1)
        meanings = household.meanings.reshape(beliefs.shape[-1], -1)
        shares = np.empty((household.people, 3 * rooms))
        self._model = (*crowd.tables, actions, meanings, beliefs, shares, crowd.scratch())
        # A light switch is like a door: it tells of somebody for a moment.
        self._first_switch = len(occupancy.sensors)
        sensors = [*occupancy.sensors, *(Sensor("", "doors", (room,)) for room in range(rooms))]
        self._readings = np.zeros((_KEPT + 1, len(sensors)), np.int8)  # The last is the future's.
        self._away = np.zeros(_KEPT + 1, np.int8)
        self._most_away = household.residents
        self._sensors = np.array(
            [
                (
                    _CLEAR,
                    -np.inf,
                    s.hold_s,
                    s.period,
                    s.unsure_s,
                    s.stuck_s,
                    s.rooms[0],
                    s.rooms[-1],
                )
                for s in sensors
            ],
            float,
        )
        self._doors = [sensor.kind == "doors" for sensor in occupancy.sensors]
        self._values: list[Hashable] = [None] * len(occupancy.sensors)

    def notice(self, now: float, sensor: int = -1, value: Hashable = None) -> None:
        """Move on to `now`, when `sensor` reports `value`."""
        status = _CLEAR
        if sensor >= 0:
            before, self._values[sensor] = self._values[sensor], value
            if before == value:
                sensor = -1
            elif value not in (ON, OFF):
                status = _BLIND
            elif self._doors[sensor]:
                status = _PULSE if before in (ON, OFF) else _CLEAR
            elif value == ON:
                status = _OPEN
        self._record(now, sensor, status)

    def notice_press(self, now: float, room: int) -> None:
        """Move on to `now`, when a person switches on a light in `room`."""
        self._record(now, self._first_switch + room, _PULSE)

    def notice_away(self, now: float, away: int) -> None:
        """Move on to `now`, from when `away` residents are known to be out."""
        self.notice(now)
        self._away[[int(now // TICK_S) % _KEPT, _KEPT]] = min(away, self._most_away)

    def _record(self, now: float, sensor: int, status: int) -> None:
        _record(
            self._readings, self._away, self._sensors, self.last_on, self.held,
            self._now, now, sensor, status,
        )  # fmt: skip
        self._now = now

    def forecast(self, ahead: int) -> None:
        """Fill `chances` for the present tick, and for `ahead` more with no event in them."""
        now = self._now
        if now >= self._offset_until:
            offset = datetime.fromtimestamp(now, self._zone).utcoffset()
            self._offset = int(offset.total_seconds() // TICK_S) if offset else 0
            self._offset_until = (now // 900 + 1) * 900
        self._settled = _forecast(
            *self._model, self._readings, self._away, self._sensors, self.chances,
            self._settled, now, ahead, self._offset,
        )  # fmt: skip


@inlined
def _unprompted(sensor: Floats, tick: int) -> int:
    """Return what a sensor reads at a tick that no event and no open span speaks of."""
    unsure = (tick + 1) * TICK_S <= sensor[_SINCE] + sensor[_UNSURE]
    return MISSING if sensor[_STATUS] != _CLEAR or unsure else 0


@allocating
def _record(
    readings: NDArray[np.int8],
    away: NDArray[np.int8],
    sensors: Floats,
    last_on: Ints,
    held: NDArray[np.bool_],
    before: float,
    now: float,
    changed: int,
    status: int,
) -> None:
    """Write the readings from `before` to `now`, when the sensor `changed` gets `status`."""
    tick = int(now // TICK_S)
    fresh = max(int(before // TICK_S) + 1, tick - _KEPT + 1)
    held[:] = False
    for at in range(fresh, tick + 1):
        away[at % _KEPT] = away[_KEPT]
    for index in range(len(sensors)):
        sensor = sensors[index]
        if sensor[_STATUS] == _OPEN and now - sensor[_SINCE] > sensor[_STUCK]:
            sensor[_STATUS] = _BLIND
        seen = sensor[_STATUS] == _OPEN
        if seen:
            on_s, hold_s, period = sensor[_SINCE], sensor[_HOLD], int(sensor[_PERIOD])
            for at in range(int(max(on_s, before - hold_s) // TICK_S), tick + 1):
                readings[at % _KEPT, index] = reading(
                    at, on_s, now, hold_s, period, index == changed, sensor[_UNSURE]
                )
        else:
            for at in range(fresh, tick + 1):
                readings[at % _KEPT, index] = _unprompted(sensor, at)
        if index == changed:
            sensor[_STATUS] = _CLEAR if status == _PULSE else status
            moved_s = max(sensor[_SINCE], now - sensor[_HOLD]) if seen else -np.inf
            sensor[_SINCE] = now if status == _OPEN else moved_s
            if status in (_OPEN, _PULSE):
                readings[tick % _KEPT, index], seen = 1, True
        if seen:
            last_on[int(sensor[_ROOM])] = last_on[int(sensor[_OTHER_ROOM])] = tick
        if sensor[_STATUS] == _OPEN:
            held[int(sensor[_ROOM])] = True


@kernel
def _forecast(
    transitions: Floats,
    silence: Floats,
    fires: Floats,
    false_alarms: Floats,
    alike: int,
    actions: NDArray[np.int32],
    meanings: Floats,
    beliefs: Floats,
    shares: Floats,
    work: Floats,
    readings: NDArray[np.int8],
    away: NDArray[np.int8],
    sensors: Floats,
    chances: Floats,
    settled: int,
    now: float,
    ahead: int,
    offset: int,
) -> int:
    """Settle `beliefs[0]` as far as can be, fill `chances`, and return the last settled tick."""
    tick = int(now // TICK_S)
    final = tick - 1
    for index in range(len(sensors)):
        if sensors[index, _STATUS] == _OPEN:
            known_s = max(sensors[index, _SINCE], now - sensors[index, _HOLD])
            final = min(final, int(known_s // TICK_S) - 1)
    belief = beliefs[0]
    for at in range(max(settled + 1, tick - _KEPT + 1), tick + ahead + 1):
        row, after = (at % _KEPT if at <= tick else _KEPT), beliefs[1 + at % 2]
        if at > tick:
            for index in range(len(sensors)):
                readings[row, index] = _unprompted(sensors[index], at)
        action = actions[away[row], (at + offset) // TICKS_AN_HOUR % 24]
        crowd_step(
            belief, transitions, silence, fires, false_alarms, alike,
            readings[row], action, after, work,
        )  # fmt: skip
        belief = after
        if at == final:
            for member in range(len(belief)):
                for state in range(belief.shape[1]):
                    beliefs[0, member, state] = belief[member, state]
        if at >= tick:
            for member in range(alike):
                sum_product(belief[member], meanings, shares[member])
            combine(shares, alike, chances[at - tick])
    return max(settled, final)
