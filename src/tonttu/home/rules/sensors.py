"""The internal sensors that rules and limits read: the clock, the schedules and who is where."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from datetime import datetime

from tonttu.agent import Context, Decider, Event, Schedule
from tonttu.home.config import Home
from tonttu.home.config_fields import DAYS
from tonttu.home.history import ON
from tonttu.home.rules.facts import BELIEFS, CLOCK, OF_BELIEFS, OF_THE_CLOCK, schedule_sensor

Belief = Callable[[float], Mapping[str, tuple[float, float, float]]]
"""Gives for a time each room's chances of somebody awake and asleep, and its mean of people."""

_LOOK_S = 30
_ENTER, _LEAVE = 0.6, 0.4  # The gap between them keeps a doubtful room from flickering.
_MOTION_S = 300


def sensors_for(home: Home, words: Collection[str], belief: Belief | None) -> list[Decider]:
    """Return the sensors behind the facts that are named among `words`."""
    sensors: list[Decider] = []
    for name, span in home.schedules.items():
        days = map(DAYS.index, span.days)
        sensor = schedule_sensor(name)
        sensors.append(Schedule(sensor, span.start, span.end, timezone=home.zone, weekdays=days))
    if not OF_THE_CLOCK.isdisjoint(words):
        # Every time zone is a whole number of quarter hours from UTC.
        sensors.append(Clock(home, step_s=60 if "time" in words else 900))
    for each in sensors:
        each.priority = math.inf  # They start first, so no rule fires for lack of their facts.
    if not OF_BELIEFS.isdisjoint(words):
        sensors.append(Beliefs(home, belief, numbers="belief" in words))
    return sensors


class Clock(Decider):
    """Publishes the home's time every `step_s`."""

    inputs = ()

    def __init__(self, home: Home, *, step_s: int) -> None:
        self._zone, self._step_s = home.zone, step_s

    def start(self, context: Context) -> None:
        self.on_timer(context, None)

    def on_event(self, context: Context, event: Event) -> None:
        """A clock hears no events."""

    def on_timer(self, context: Context, key: Hashable) -> None:
        context.publish(CLOCK, datetime.fromtimestamp(context.now, self._zone))
        context.wake_at((context.now // self._step_s + 1) * self._step_s)


class Beliefs(Decider):
    """Publishes who is where, all rooms at once, so that a move never leaves the house empty.

    Without a `belief`, a room is occupied until five minutes after its last motion.
    """

    priority = -math.inf  # It hears of an event after the belief has taken it in.

    def __init__(self, home: Home, belief: Belief | None, *, numbers: bool) -> None:
        rooms = home.rooms.items()
        self._sensors = {name: r.motion + r.presence for name, r in rooms if r.motion or r.presence}
        self.inputs = home.entity_ids - {x for _, room in rooms for x in room.illuminance}
        self._belief, self._numbers = belief, numbers
        self._flags: dict[str, tuple[bool, bool]] = {}
        self._seen_at: dict[str, float] = {}
        self._moving: set[str] = set()

    def on_event(self, context: Context, event: Event) -> None:
        if not self._flags:
            context.wake_at(context.now + _LOOK_S)
        self._look(context)

    def on_timer(self, context: Context, key: Hashable) -> None:
        context.wake_at(context.now + _LOOK_S)
        self._look(context)

    def _look(self, context: Context) -> None:
        believed = self._belief(context.now) if self._belief else self._by_motion(context)
        if self._belief and not self._flags and not any(map(any, believed.values())):
            return  # The belief has heard of no sensor yet.
        rooms = []
        for name, (awake, asleep, people) in believed.items():
            was_awake, was_asleep = self._flags.get(name, (False, False))
            flags = self._flags[name] = (
                awake > (_LEAVE if was_awake else _ENTER),
                asleep > (_LEAVE if was_asleep else _ENTER),
            )
            numbers = (round(awake, 2), round(asleep, 2), round(people, 1)) if self._numbers else ()
            rooms.append((name, *flags, *numbers))
        context.publish(BELIEFS, tuple(rooms))

    def _by_motion(self, context: Context) -> dict[str, tuple[float, float, float]]:
        believed = {}
        moving = {
            name
            for name, sensors in self._sensors.items()
            if ON in map(context.readings.get, sensors)
        }
        for name in self._sensors:
            if name in moving or name in self._moving:
                self._seen_at[name] = context.now
            there = float(context.now < self._seen_at.get(name, -math.inf) + _MOTION_S)
            believed[name] = there, 0.0, there
        self._moving = moving
        return believed
