"""The online filter: where people are now, and where they will be thought to be if all stays quiet.

A slow sensor tells when its last movement was only on clearing, a hold time later. So the belief
is settled up to the last tick that no open span can rewrite, and run on from there at each call.
"""

from collections.abc import Hashable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tonttu.belief import forward_step
from tonttu.home.history import OFF, ON
from tonttu.home.occupancy.chain import Chain, Floats
from tonttu.home.occupancy.model import Occupancy
from tonttu.home.occupancy.sensors import MISSING, TICK_S, TICKS_AN_HOUR, reading

MOST_AHEAD = 360  # Ticks.
_KEPT = 8192  # Ticks of readings, 11 hours: enough for a view that was not in use to catch up.
_CLEAR, _OPEN, _BLIND, _PULSE = range(4)
_STATUS, _SINCE, _HOLD, _PERIOD, _LAST_HOLD, _STUCK, _ROOM, _OTHER_ROOM = range(8)

Ints = NDArray[np.int64]


class _View:
    """Chains of equal size, stacked for the kernel, and their settled beliefs."""

    def __init__(self, chains: tuple[Chain, ...], tick: int, hour: int) -> None:
        widest = max(len(chain.sensors) for chain in chains)
        self.columns = np.full((len(chains), widest), -1)
        # What a reading of 1, or a missing one, multiplies the likelihood of silence by.
        self.factors = np.ones((len(chains), widest, 2, len(chains[0].fires)))
        for index, chain in enumerate(chains):
            fires, used = chain.fires.T, len(chain.sensors)
            self.columns[index, :used] = chain.sensors
            self.factors[index, :used] = np.stack([fires / (1 - fires), 1 / (1 - fires)], axis=1)
        self.silence = np.array([(1 - chain.fires).prod(axis=1) for chain in chains])
        self.transitions = np.array([chain.transitions for chain in chains])
        self.meanings = np.array([(chain.awake, chain.asleep) for chain in chains])
        self.beliefs = np.array([chain.usual(hour) for chain in chains])
        self.settled = tick - 1


class Tracker:
    """Follows one home's sensors from the time `now`. A sensor is off until it is heard from."""

    def __init__(self, occupancy: Occupancy, zone: ZoneInfo, now: float) -> None:
        rooms, tick = len(occupancy.rooms), int(now // TICK_S)
        self.chances = np.zeros((MOST_AHEAD + 1, 2, rooms))  # By tick ahead: awake, asleep.
        self.last_on = np.full(rooms, tick - 10**6)  # The last tick with a sensor on, by room.
        self.held = np.zeros(rooms, bool)  # A sensor is on now, by room.
        self._zone, self._now = zone, now
        self._offset, self._offset_until = 0, now
        hour = datetime.fromtimestamp(now, zone).hour
        self._views = [_View(occupancy.chains(several=flag), tick, hour) for flag in (False, True)]
        self._readings = np.zeros((_KEPT, len(occupancy.sensors)), np.int8)
        self._sensors = np.array(
            [
                (_CLEAR, 0, s.hold_s, s.period, s.last_hold, s.stuck_s, s.rooms[0], s.rooms[-1])
                for s in occupancy.sensors
            ],
            float,
        )
        self._doors = [sensor.kind == "doors" for sensor in occupancy.sensors]
        self._values: list[Hashable] = [None] * len(occupancy.sensors)

    def notice(self, now: float, sensor: int = -1, value: Hashable = None) -> bool:
        """Move on to `now`, when `sensor` reports `value`. Tell whether that is a movement."""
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
        _record(
            self._readings, self._sensors, self.last_on, self.held, self._now, now, sensor, status
        )
        self._now = now
        return status == _OPEN

    def forecast(self, ahead: int, *, several: bool) -> None:
        """Fill `chances` for the present tick, and for `ahead` more with no event in them."""
        now, view = self._now, self._views[several]
        if now >= self._offset_until:
            offset = datetime.fromtimestamp(now, self._zone).utcoffset()
            self._offset = int(offset.total_seconds() // TICK_S) if offset else 0
            self._offset_until = (now // 900 + 1) * 900
        view.settled = _forecast(
            view.beliefs, view.transitions, view.silence, view.factors, view.columns,
            view.meanings, self._readings, self._sensors, self.chances,
            view.settled, now, ahead, self._offset,
        )  # fmt: skip


@njit(cache=True)
def _record(
    readings: NDArray[np.int8],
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
    for index in range(len(sensors)):
        sensor = sensors[index]
        if sensor[_STATUS] == _OPEN and now - sensor[_SINCE] > sensor[_STUCK]:
            sensor[_STATUS] = _BLIND
        seen = sensor[_STATUS] == _OPEN
        if seen:
            on_s, hold_s, period = sensor[_SINCE], sensor[_HOLD], int(sensor[_PERIOD])
            for at in range(int(max(on_s, before - hold_s) // TICK_S), tick + 1):
                readings[at % _KEPT, index] = reading(
                    at, on_s, now, hold_s, period, index == changed, int(sensor[_LAST_HOLD])
                )
        else:
            for at in range(fresh, tick + 1):
                readings[at % _KEPT, index] = MISSING if sensor[_STATUS] == _BLIND else 0
        if index == changed:
            sensor[_STATUS], sensor[_SINCE] = (_CLEAR if status == _PULSE else status), now
            if status in (_OPEN, _PULSE):
                readings[tick % _KEPT, index], seen = 1, True
        if seen:
            last_on[int(sensor[_ROOM])] = last_on[int(sensor[_OTHER_ROOM])] = tick
        if sensor[_STATUS] == _OPEN:
            held[int(sensor[_ROOM])] = True


@njit(cache=True, fastmath={"reassoc", "contract"})
def _forecast(
    beliefs: Floats,
    transitions: Floats,
    silence: Floats,
    factors: Floats,
    columns: Ints,
    meanings: Floats,
    readings: NDArray[np.int8],
    sensors: Floats,
    chances: Floats,
    settled: int,
    now: float,
    ahead: int,
    offset: int,
) -> int:
    """Settle `beliefs` as far as can be, fill `chances`, and return the last settled tick."""
    tick = int(now // TICK_S)
    final = tick - 1
    for index in range(len(sensors)):
        if sensors[index, _STATUS] == _OPEN:
            known_s = max(sensors[index, _SINCE], now - sensors[index, _HOLD])
            final = min(final, int(known_s // TICK_S) - 1)
    states, rooms = beliefs.shape[1], meanings.shape[2]
    belief, after, likelihood = np.empty(states), np.empty(states), np.empty(states)
    for chain in range(len(beliefs)):
        for state in range(states):
            belief[state] = beliefs[chain, state]
        for at in range(max(settled + 1, tick - _KEPT + 1), tick + ahead + 1):
            for state in range(states):
                likelihood[state] = silence[chain, state]
            for slot in range(columns.shape[1]):
                index = columns[chain, slot]
                if index < 0:
                    break
                later = 0 if sensors[index, _STATUS] == _CLEAR else MISSING
                seen = readings[at % _KEPT, index] if at <= tick else later
                if seen:
                    factor = factors[chain, slot, int(seen == MISSING)]
                    for state in range(states):
                        likelihood[state] *= factor[state]
            hour = (at + offset) // TICKS_AN_HOUR % 24
            if forward_step(belief, transitions[chain, hour], likelihood, after) > 0:
                belief, after = after, belief
            if at == final:
                for state in range(states):
                    beliefs[chain, state] = belief[state]
            if at >= tick:
                for kind in range(2):
                    for room in range(rooms):
                        total = 0.0
                        for state in range(states):
                            total += meanings[chain, kind, room, state] * belief[state]
                        chances[at - tick, kind, chain * rooms + room] = total
    return max(settled, final)
