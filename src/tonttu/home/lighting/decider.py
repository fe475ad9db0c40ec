"""The decider that switches lights by the belief about who is where."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tonttu.agent import Context, Decider, Event
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.home.lighting.daylight import daylight_sensor
from tonttu.home.lighting.policy import WAKING_H, solve_policy
from tonttu.home.lighting.reasons import explain
from tonttu.home.lighting.situations import Floats, Ints, situation
from tonttu.home.model import Model
from tonttu.home.occupancy.company import Company
from tonttu.home.occupancy.sensors import TICK_S
from tonttu.home.occupancy.tracker import MOST_AHEAD, Tracker

_LEAST_AHEAD = 4  # Ticks.
_HELD_AHEAD = 24  # A sensor that stays on is news too, so the belief is looked at this often.


class RoomBelief(NamedTuple):
    """The chances that somebody is awake in a room, and that somebody is asleep in it."""

    awake: float
    asleep: float


class Lighting(Decider):
    """Wants each room's lights on or off, whichever has the lower expected cost.

    Two things overrule that. A room in which somebody probably sleeps is not switched on, unless
    the chance that they are up, at the dark cost, outweighs waking them. Any other room is lit
    while its own sensor is on.
    """

    def __init__(self, home: Home, model: Model, dark_cost: float) -> None:
        occupancy = model.occupancy
        self._sensors = {sensor.entity_id: index for index, sensor in enumerate(occupancy.sensors)}
        self._daylight = {daylight_sensor(name): room for room, name in enumerate(occupancy.rooms)}
        self.inputs = {*self._sensors, *self._daylight}
        self._home, self._model, self._dark_cost = home, model, dark_cost
        self._rooms = occupancy.rooms
        self._lights = [home.rooms[name].lights for name in self._rooms]
        self._room_of = [sensor.rooms[0] for sensor in occupancy.sensors]
        self._shared = model.shared_because(home)
        self._company = Company(occupancy.sensors)
        self._policies: dict[bool, tuple[NDArray[np.bool_], Floats]] = {}
        self._lit = np.zeros(len(self._rooms), bool)
        self._situations = np.zeros(len(self._rooms), np.int64)
        self._changes = np.zeros(len(self._rooms), np.int64)
        self._several: bool | None = None
        self._last_event, self._tick, self._ahead = 0.0, 0, 0

    def start(self, context: Context) -> None:
        self._tracker = Tracker(self._model.occupancy, self._home.zone, float(context.now))
        self._last_event = context.now

    def on_event(self, context: Context, event: Event) -> None:
        now, sensor = float(context.now), self._sensors.get(event.name)
        if sensor is None:
            if event.value == OFF:  # Its wish counts again, so the reason is brought up to date.
                self.on_timer(context, None)
                self._want(context, self._daylight[event.name], "The daylight has gone. ")
            return
        self._last_event = now
        if self._tracker.notice(now, sensor, event.value):
            self._company.notice(now, self._room_of[sensor])
        self._decide(context, now)

    def on_timer(self, context: Context, key: Hashable) -> None:
        now = float(context.now)
        self._tracker.notice(now)
        self._decide(context, now)

    def belief(self, now: float) -> dict[str, RoomBelief]:
        """Return what is believed of each sensed room. Asking changes no decision."""
        ahead = min(max(int(now // TICK_S) - self._tick, 0), self._ahead)
        chances = self._tracker.chances[ahead].tolist()
        return dict(zip(self._rooms, map(RoomBelief, *chances), strict=True))

    def _decide(self, context: Context, now: float) -> None:
        tracker, tick = self._tracker, int(now // TICK_S)
        several = bool(self._shared) or now < self._company.until
        if several != self._several:
            self._several = several
            self._choices, self._costs_h = self._policies.get(several) or self._solve(several)
        # The longer it has been quiet, the further ahead it pays to look.
        ahead = min(_LEAST_AHEAD + 2 * int((now - self._last_event) // TICK_S), MOST_AHEAD)
        if ahead > _HELD_AHEAD and tracker.held.any():
            ahead = _HELD_AHEAD
        tracker.forecast(ahead, several=several)
        self._tick, self._ahead = tick, ahead
        changed, wait = _switch(
            tracker.chances, tracker.last_on, tracker.held, self._choices, self._lit,
            self._situations, self._changes, tick, ahead, several, self._dark_cost / WAKING_H,
        )  # fmt: skip
        for index in range(changed):
            self._want(context, self._changes.item(index))
        context.wake_at((tick + wait) * TICK_S)

    def _want(self, context: Context, room: int, opening: str = "") -> None:
        lit = self._lit.item(room)
        awake, asleep = self._tracker.chances[0].tolist()
        off_h, on_h = self._costs_h[room, self._situations.item(room), int(not lit)].tolist()
        quiet_s = TICK_S * (context.now // TICK_S - self._tracker.last_on.item(room))
        sharing = self._shared or ("there seems to be company" if self._several else "")
        reason = explain(
            self._rooms, room, lit, awake, asleep, quiet_s, {OFF: off_h, ON: on_h}, sharing, opening
        )
        for light in self._lights[room]:
            context.want(light, ON if lit else OFF, reason)

    def _solve(self, several: bool) -> tuple[NDArray[np.bool_], Floats]:
        rooms = self._model.several if several else self._model.alone
        lit, costs_h = zip(*(solve_policy(room, self._dark_cost) for room in rooms), strict=True)
        self._policies[several] = policies = np.array(lit), np.array(costs_h)
        return policies


@njit(cache=True)
def _switch(
    chances: Floats,
    last_on: Ints,
    held: NDArray[np.bool_],
    choices: NDArray[np.bool_],
    lit: NDArray[np.bool_],
    situations: Ints,
    changes: Ints,
    tick: int,
    ahead: int,
    several: bool,
    sleeper_odds: float,
) -> tuple[int, int]:
    """Update `lit` and list the `changes`. Return their number, and the ticks to the next one."""
    changed, latest, any_held = 0, -(2**62), False
    for room in range(len(lit)):
        latest, any_held = max(latest, last_on[room]), any_held or held[room]
    for step in range(ahead + 1):
        for room in range(len(lit)):
            quiet_here = 0 if held[room] else tick + step - last_on[room]
            quiet = quiet_here if several else 0 if any_held else tick + step - latest
            awake, asleep = chances[step, 0, room], chances[step, 1, room]
            where = situation(awake, asleep, quiet_here, quiet)
            if step == 0:
                situations[room] = where
            wanted = choices[room, where, int(lit[room])]
            sleeper = asleep > max(0.5, sleeper_odds * awake)
            wanted = (wanted and lit[room]) if sleeper else (wanted or quiet_here == 0)
            if wanted != lit[room]:
                if step:
                    return changed, step
                lit[room], changes[changed] = wanted, room
                changed += 1
    return changed, ahead + 1
