"""The facts by which rules see the home."""

import math
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from tonttu.agent import Vocabulary, goal_status
from tonttu.agent.rule_facts import Fields
from tonttu.home.config import Home
from tonttu.home.config_fields import DAYS
from tonttu.home.history import OFF, ON
from tonttu.home.history.states import UNAVAILABLE, normal_state
from tonttu.home.lighting.daylight import daylight_sensor
from tonttu.home.rules.kinds import kind_of
from tonttu.rules import String

CLOCK, BELIEFS = "The clock", "Who is where"  # Internal sensors.
FACTS = {
    "state": "ENTITY STATE",
    "reading": "ENTITY LEVEL",
    "unavailable": "ENTITY",
    "changed": "ENTITY STATE STATE CAUSE",
    "occupied": "ROOM",
    "asleep": "ROOM",
    "empty": "ROOM",
    "belief": "ROOM NUMBER NUMBER NUMBER",
    "daylight": "ROOM",
    "time": "HOUR MINUTE",
    "hour": "HOUR",
    "day": "DAY",
    "date": "NUMBER NUMBER NUMBER",
    "schedule": "SCHEDULE",
    "goal": "GOAL STATUS",
    "room": "ROOM",
    "light": "ENTITY ROOM",
    "in-room": "ENTITY ROOM",
    "kind": "ENTITY KIND",
    "opted-in": "ENTITY",
    "allowed": "ENTITY ANY",
    "wish": "ENTITY ANY ANY",
}
"""Each kind of fact, with what its fields hold."""

OF_ENTITIES = frozenset({"state", "reading", "unavailable", "changed"})
OF_BELIEFS = frozenset({"occupied", "asleep", "empty", "belief"})
OF_THE_CLOCK = frozenset({"time", "hour", "day", "date"})
_OPENING = ("cover.", "valve.")
_NOT_IN_A_SYMBOL = re.compile(r"""[\s();"&|~<]+""")


def schedule_sensor(name: str) -> str:
    """Return the name of the internal sensor that is "on" during a schedule."""
    return f"Schedule {name}"


def symbol(name: str) -> Hashable:
    """Return how rules spell the name of a room, a schedule or a goal.

    >>> symbol("living room"), symbol("2")
    ('living-room', 2)
    """
    return spoken("", name) if name.isdecimal() else _NOT_IN_A_SYMBOL.sub("-", name)


@lru_cache(maxsize=4096, typed=True)
def spoken(entity: str, value: Hashable) -> Hashable:
    """Return how rules spell a state.

    >>> spoken("cover.blind", "off"), spoken("sensor.rain", "2.50"), spoken("switch.fan", "ON")
    ('closed', 2.5, 'on')
    """
    state = normal_state(str(value))
    if entity.startswith(_OPENING):
        state = {ON: "open", OFF: "closed"}.get(state, state)
    try:
        number = float(state)
    except ValueError:
        return String(state) if _NOT_IN_A_SYMBOL.search(state) else state
    if not math.isfinite(number):
        return state
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


class HomeFacts(Vocabulary):
    """Turns the home's readings into facts, of the kinds named among `words` only."""

    inputs: Collection[str]

    def __init__(self, home: Home, words: Collection[str]) -> None:
        self._home, self._used = home, FACTS.keys() & words
        self._entities, self.has_changes = home.entity_ids, "changed" in words
        self._readers: dict[str, Callable[[Any], Iterable[Fields]]] = {}
        if self._used & OF_ENTITIES:
            self._readers |= {x: partial(_of_entity, x) for x in sorted(self._entities)}
        if self._used & OF_BELIEFS:
            self._readers[BELIEFS] = _of_beliefs
        if self._used & OF_THE_CLOCK:
            self._readers[CLOCK] = _of_clock
        for name in home.rooms if "daylight" in self._used else ():
            self._readers[daylight_sensor(name)] = partial(_while_on, ("daylight", symbol(name)))
        for name in home.schedules if "schedule" in self._used else ():
            self._readers[schedule_sensor(name)] = partial(_while_on, ("schedule", symbol(name)))
        for name in home.goals if "goal" in self._used else ():
            self._readers[goal_status(name)] = partial(_of_goal, symbol(name))
        self.inputs = self._readers.keys()

    def constants(self) -> Iterator[Fields]:
        home = self._home
        for name, room in home.rooms.items():
            yield "room", symbol(name)
            yield from (("light", light, symbol(name)) for light in room.lights)
            for entity in room.motion + room.presence + room.doors + room.illuminance + room.lights:
                yield "in-room", entity, symbol(name)
        for entity in home.outputs:
            yield "kind", entity, kind_of(entity, home)
        for entity, device in home.devices.items():
            if device.room:
                yield "in-room", entity, symbol(device.room)
            if device.opt_in:
                yield "opted-in", entity
            yield from (("allowed", entity, spoken(entity, x)) for x in device.states or ())

    def facts(self, name: str, value: Hashable, before: Iterable[Fields]) -> Iterable[Fields]:
        reader = self._readers.get(name)
        return [fact for fact in reader(value) if fact[0] in self._used] if reader else ()

    def to_rules(self, name: str, value: Hashable) -> Hashable:
        state = spoken(name, value) if name in self._entities else None
        return None if state == UNAVAILABLE else state

    def from_rules(self, output: str, value: Hashable) -> Hashable:
        return normal_state(str(value))


def _of_entity(entity: str, value: Hashable) -> Iterator[Fields]:
    state = spoken(entity, value)
    yield ("unavailable", entity) if state == UNAVAILABLE else ("state", entity, state)
    if not isinstance(state, str):
        yield "reading", entity, state


def _of_beliefs(rooms: Iterable[tuple[str, bool, bool, float, float, float]]) -> Iterator[Fields]:
    for name, occupied, asleep, *numbers in rooms:
        room = symbol(name)
        yield "belief", room, *numbers
        if occupied:
            yield "occupied", room
        if asleep:
            yield "asleep", room
        if not (occupied or asleep):
            yield "empty", room


def _of_clock(now: datetime) -> Iterator[Fields]:
    yield "date", now.year, now.month, now.day
    yield "day", DAYS[now.weekday()]
    yield "hour", now.hour
    yield "time", now.hour, now.minute


def _of_goal(goal: Hashable, status: str) -> list[Fields]:
    return [("goal", goal, status)]


def _while_on(fact: Fields, value: Hashable) -> list[Fields]:
    return [fact] if value == ON else []
