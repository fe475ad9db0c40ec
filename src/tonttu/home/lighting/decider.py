"""The decider that switches lights by the belief about who is where."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause, Context, Decider, Event
from tonttu.core.kernels import allocating
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.home.lighting.daylight import daylight_sensor
from tonttu.home.lighting.policy import Manners, overrule, solve_policy
from tonttu.home.lighting.reasons import explain
from tonttu.home.lighting.situations import Floats, Ints, situation
from tonttu.home.model import Model
from tonttu.home.occupancy.household import ASLEEP, AWAKE
from tonttu.home.occupancy.past import GAP_S
from tonttu.home.occupancy.sensors import TICK_S, is_away
from tonttu.home.occupancy.tracker import MOST_AHEAD, Tracker

_LEAST_AHEAD = 4  # Ticks.
_HELD_AHEAD = 24  # A sensor that stays on is news too, so the belief is looked at this often.


class RoomBelief(NamedTuple):
    """What is believed of one room."""

    awake: float  # The chance that somebody is awake in it.
    asleep: float  # The chance that somebody is asleep in it.
    people: float  # The mean number of people in it.


class Lighting(Decider):
    """Wants each room's lights on or off, whichever has the lower expected cost.

    `Manners` overrule that. A room whose check on itself failed runs on a timer instead.
    """

    def __init__(self, home: Home, model: Model, dark_cost: float) -> None:
        occupancy = model.occupancy
        self._home, self._occupancy, self._rooms = home, occupancy, occupancy.rooms
        self._sensors = {sensor.entity_id: index for index, sensor in enumerate(occupancy.sensors)}
        self._daylight = {daylight_sensor(name): room for room, name in enumerate(self._rooms)}
        self._lights = [home.rooms[name].lights for name in self._rooms]
        self._room_of = {light: room for room, own in enumerate(self._lights) for light in own}
        self.inputs = {*self._sensors, *self._daylight, *self._room_of, *occupancy.people}
        policies = [solve_policy(experience, dark_cost) for experience in model.experiences]
        self._choices, self._costs_h = (np.array(part) for part in zip(*policies, strict=True))
        self._manners = Manners.at(dark_cost, pet=bool(occupancy.household.pet))
        self._residents = occupancy.household.residents
        self._timers_s = model.timers_s(dark_cost)
        self._timers = np.array(
            [self._timers_s.get(name, 0) // TICK_S for name in self._rooms], int
        )
        self._lit = np.zeros(len(self._rooms), bool)
        self._situations = np.zeros(len(self._rooms), np.int64)
        self._changes = np.zeros(len(self._rooms), np.int64)
        self._last_event, self._tick, self._ahead = 0.0, 0, 0

    def start(self, context: Context) -> None:
        self._tracker = Tracker(self._occupancy, self._home.zone, float(context.now))
        self._last_event = context.now

    def on_event(self, context: Context, event: Event) -> None:
        now, (name, value, cause) = float(context.now), event
        if name in self._sensors:
            self._tracker.notice(now, self._sensors[name], value)
        elif name in self._room_of:
            # In shadow, a press answers some other lighting, and would not have been made.
            if cause is not Cause.PERSON or value != ON or context.in_shadow(name):
                return
            # Whatever the phones say, somebody is in, and may be a resident without one.
            self._tracker.notice_away(now, min(self._away(context), self._residents - 1))
            self._tracker.notice_press(now, self._room_of[name])
        elif name in self._daylight:
            if value == OFF:  # Its wish counts again, so the reason is brought up to date.
                self.on_timer(context, None)
                self._want(context, self._daylight[name], "The daylight has gone. ")
            return
        else:
            self._tracker.notice_away(now, self._away(context))
        self._last_event = now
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

    def _away(self, context: Context) -> int:
        return sum(is_away(context.readings.get(person)) for person in self._occupancy.people)

    def _decide(self, context: Context, now: float) -> None:
        tracker, tick = self._tracker, int(now // TICK_S)
        # The longer it has been quiet, the further ahead it pays to look.
        ahead = min(_LEAST_AHEAD + 2 * int((now - self._last_event) // TICK_S), MOST_AHEAD)
        if ahead > _HELD_AHEAD and tracker.held.any():
            ahead = _HELD_AHEAD
        tracker.forecast(ahead)
        self._tick, self._ahead = tick, ahead
        changed, wait = _switch(
            tracker.chances, tracker.last_on, tracker.held, self._choices, self._timers, self._lit,
            self._situations, self._changes, tick, ahead, *self._manners,
        )  # fmt: skip
        for index in range(changed):
            self._want(context, self._changes.item(index))
        if now - self._last_event < GAP_S or self._lit.any():  # Or else it is a holiday.
            context.wake_at((tick + wait) * TICK_S)

    def _want(self, context: Context, room: int, opening: str = "") -> None:
        lit = self._lit.item(room)
        off_h, on_h = self._costs_h[room, self._situations.item(room), int(not lit)].tolist()
        quiet_s = TICK_S * (context.now // TICK_S - self._tracker.last_on.item(room))
        reason = explain(
            self._rooms, room, lit, self._tracker.chances[0].tolist(), quiet_s,
            {OFF: off_h, ON: on_h}, self._timers_s.get(self._rooms[room]), opening,
        )  # fmt: skip
        for light in self._lights[room]:
            context.want(light, ON if lit else OFF, reason)


@allocating
def _switch(
    chances: Floats,
    last_on: Ints,
    held: NDArray[np.bool_],
    choices: NDArray[np.bool_],
    timers: Ints,
    lit: NDArray[np.bool_],
    situations: Ints,
    changes: Ints,
    tick: int,
    ahead: int,
    sleeper_odds: float,
    least_ticks: float,
    least_awake: float,
) -> tuple[int, int]:
    """Update `lit` and list the `changes`. Return their number, and the ticks to the next one."""
    changed, latest, any_held = 0, -(2**62), False
    for room in range(len(lit)):
        latest, any_held = max(latest, last_on[room]), any_held or held[room]
    for step in range(ahead + 1):
        for room in range(len(lit)):
            quiet_here = 0 if held[room] else tick + step - last_on[room]
            quiet = 0 if any_held else tick + step - latest
            awake, asleep = chances[step, AWAKE, room], chances[step, ASLEEP, room]
            where = situation(awake, asleep, quiet_here, quiet)
            if step == 0:
                situations[room] = where
            wanted = overrule(
                choices[room, where, int(lit[room])], timers[room], lit[room], awake, asleep,
                quiet_here, sleeper_odds, least_ticks, least_awake,
            )  # fmt: skip
            if wanted != lit[room]:
                if step:
                    return changed, step
                lit[room], changes[changed] = wanted, room
                changed += 1
    return changed, ahead + 1
