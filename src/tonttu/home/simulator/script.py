"""Everything about a day that no agent can change, as its truth and a list of timed cues."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.home.score import Spans, intersect, subtract
from tonttu.home.simulator import sensing
from tonttu.home.simulator.agenda import Pace
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.daylight import indoor_lux
from tonttu.home.simulator.pet import prowl
from tonttu.home.simulator.routines import Household
from tonttu.home.simulator.scenario import DARK_BELOW_LUX, FRONT_DOOR, Scenario
from tonttu.home.simulator.truth import Truth

_LUX_EVERY_MIN = 5
_PHONE_NEAR_S = np.array([-60, 180])  # A phone is home before its owner is in, and after.


class Signal(IntEnum):
    """What a cue sets in its room."""

    MOVEMENT = 0
    AWAKE = 1
    ASLEEP = 2
    DARK = 3
    DAYLIGHT = 4
    OUTAGE = 5
    STUCK = 6
    RADAR = 7
    DOOR = 8
    PHONE = 9  # In place of a room, it has a resident.


Cue = tuple[float, int, int, float]
"""A time in whole milliseconds, a `Signal`, a room's index and a level."""


class Day(NamedTuple):
    """From one midnight to the next. The first cues give every signal's level."""

    number: int
    truth: Truth
    cues: list[Cue]


class _Life(NamedTuple):
    """From one morning to the next, so each calendar day draws on two of these."""

    people: sensing.Table
    movements: list[tuple[ArrayLike, ArrayLike]]  # Times and rooms.
    spans: dict[tuple[Signal, int], Spans]  # An inner door's are when it is shut.


def script(scenario: Scenario, seed: int, first_day: int) -> Iterator[Day]:
    """Yield days without end. Each depends only on the scenario, the seed and its number."""
    household = Household(scenario, seed)
    before = _live(household, first_day - 1)
    for day in count(first_day):
        today = _live(household, day)
        yield _Writer(scenario, seed, day).write(before, today)
        before = today


def _live(household: Household, day: int) -> _Life:
    scenario, seed = household.scenario, household.seed
    each = household.live(day)
    spells = [spell for own in each for spell in own]
    people = sensing.as_table(spells)
    pets = sensing.as_table(prowl(scenario, seed, day) if scenario.pet else [])

    def stream(*labels: object) -> np.random.Generator:
        return Chance.of(seed, day, *labels).arrays()

    life = _Life(people, [sensing.movements(scenario, seed, people, stream("people"))], {})
    if scenario.pet:
        life.movements.append(sensing.movements(scenario, seed, pets, stream("cat"), pet=True))
    begin, end, sensors = scenario.clock(day), scenario.clock(day + 1), scenario.sensors
    faults = stream("faults")
    for index, room in enumerate(scenario.home.rooms.values()):
        alarms = faults.uniform(begin, end, faults.poisson(sensors.false_alarms_per_day))
        life.movements.append((alarms, np.full(len(alarms), index)))
        life.spans[Signal.OUTAGE, index] = sensing.episodes(
            begin, end, faults, per_day=sensors.outages_per_day, median_s=2400
        )
        if room.presence:
            rng = stream("radar", index)
            ghosts = sensing.episodes(begin, end, rng, per_day=0.3, median_s=60)
            life.spans[Signal.RADAR, index] = np.r_[sensing.radar(people, pets, index, rng), ghosts]
        if FRONT_DOOR in room.doors:
            life.spans[Signal.DOOR, index] = sensing.front_door(
                spells, Chance.of(seed, day, "door")
            )
        elif room.doors:
            use = scenario.plan.uses[index]
            life.spans[Signal.DOOR, index] = sensing.inner_door(spells, index, use)
    for index in range(len(scenario.home.people)):
        life.spans[Signal.PHONE, index] = sensing.as_table(each[index])[:, :2] + _PHONE_NEAR_S
    return life


class _Writer:
    """Gathers one calendar day's cues."""

    def __init__(self, scenario: Scenario, seed: int, day: int) -> None:
        self._scenario, self._seed, self._day = scenario, seed, day
        self._begin, self._end = scenario.clock(day), scenario.clock(day + 1)
        self._blocks: list[NDArray[np.float64]] = []

    def write(self, before: _Life, today: _Life) -> Day:
        scenario, whole = self._scenario, [self._begin, self._end]
        people = np.concatenate([before.people, today.people])
        minutes = np.arange(self._begin, self._end, 60.0)
        lux = indoor_lux(scenario, self._seed, self._day, minutes)
        awake, asleep, dark = {}, {}, {}
        for index, (name, room) in enumerate(scenario.home.rooms.items()):
            own = people[people[:, 2] == index]
            sleeps = own[:, 3] == Pace.ASLEEP
            flips = np.diff(lux[index] < DARK_BELOW_LUX, prepend=False, append=False)
            dim = np.append(minutes, self._end)[flips].reshape(-1, 2)
            dark[name] = self._level(Signal.DARK, index, dim)
            awake[name] = self._level(Signal.AWAKE, index, own[~sleeps, :2])
            asleep[name] = self._level(Signal.ASLEEP, index, own[sleeps, :2])
            if room.illuminance:
                samples = slice(None, None, _LUX_EVERY_MIN)
                self._add(minutes[samples], Signal.DAYLIGHT, index, lux[index, samples])
            if name == scenario.stuck:
                since = scenario.clock(scenario.stuck_day, 12)
                self._level(Signal.STUCK, index, np.array([[since, np.inf]]))
        for (signal, index), spans in today.spans.items():
            spans = np.concatenate([before.spans[signal, index], spans])
            is_inner_door = signal is Signal.DOOR and index > 0
            self._level(signal, index, subtract(whole, spans) if is_inner_door else spans)
        for times, rooms in before.movements + today.movements:
            self._add(times, Signal.MOVEMENT, rooms, 1)
        truth = Truth(self._begin, self._end, awake, asleep, dark)
        return Day(self._day, truth, self._cues())

    def _level(self, signal: Signal, room: int, spans: Spans) -> Spans:
        """Cue a signal that is 1 within `spans`, and return their part that lies in this day."""
        if len(spans):
            spans = intersect(spans.round(3), [self._begin, self._end])
        edges = np.concatenate(([self._begin], spans.ravel()))
        levels = np.arange(len(edges)) % 2
        first = int(len(spans) > 0 and spans[0, 0] == self._begin)
        self._add(edges[first:], signal, room, levels[first:])
        return spans

    def _add(self, times: ArrayLike, signal: Signal, rooms: ArrayLike, levels: ArrayLike) -> None:
        block = np.empty((4, np.size(times)))
        block[0], block[1], block[2], block[3] = times, signal, rooms, levels
        self._blocks.append(block)

    def _cues(self) -> list[Cue]:
        table = np.concatenate(self._blocks, axis=1)
        table[0] = table[0].round(3)
        table = table[:, (self._begin <= table[0]) & (table[0] < self._end)]
        table = table[:, np.argsort(table[0], kind="stable")]
        signals, rooms = table[1:3].astype(int).tolist()
        return list(zip(table[0].tolist(), signals, rooms, table[3].tolist(), strict=True))
