"""What sensors would pick up from the spells of people and pets, before hold and blind times."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonttu.home.score import Spans, subtract, union
from tonttu.home.simulator.agenda import Pace, Spell
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.plans import OUTSIDE, Use
from tonttu.home.simulator.scenario import Scenario

Table = NDArray[np.float64]
"""(spells, 4): the fields of `Spell` as columns."""

RADAR_HOLD_S = 30
_PULSE_S = 1.2  # The time between the movements of one bout.
_PET_VISIBILITY = 0.4
# By pace. A walk is one bout that lasts as long as its spell.
_BOUT_EVERY_S = np.array([np.inf, 12, 50, 170, 1300])
_RATE_SPREAD = np.array([0, 0.5, 0.8, 0.9, 0.4])
_BOUT_PULSES = np.array([1, 2.2, 1.4, 1.3, 2])
_VISIBILITY = np.array([1, 1, 0.85, 0.7, 0.6])


def as_table(spells: Sequence[Spell]) -> Table:
    """Return the spells that are spent at home."""
    return np.array([s for s in spells if s.room != OUTSIDE], float).reshape(-1, 4)


def movements(
    scenario: Scenario, seed: int, spells: Table, rng: np.random.Generator, *, pet: bool = False
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the time of each movement that a motion sensor can detect, and that sensor's room.

    Movements come in bouts. Their rate differs from one spell to the next, as one seat is in
    view and another is not, so the gaps between them have a long tail.
    """
    begin, seconds = spells[:, 0], spells[:, 1] - spells[:, 0]
    room, pace = spells[:, 2:].astype(np.int64).T
    rate = rng.lognormal(0, _RATE_SPREAD[pace]) / _BOUT_EVERY_S[pace]
    spell = np.repeat(np.arange(len(spells)), rng.poisson(seconds * rate) + (pace == Pace.WALKING))
    room, pace, seconds = room[spell], pace[spell], seconds[spell]
    offset = np.where(pace == Pace.WALKING, 0.3, seconds * rng.random(len(spell)))
    fit = np.ceil((seconds - offset) / _PULSE_S).astype(np.int64)
    drawn = np.minimum(rng.geometric(1 / _BOUT_PULSES[pace]), fit)
    pulses = np.where(pace == Pace.WALKING, fit, drawn)

    plan, sensors = scenario.plan, scenario.sensors
    visible = _VISIBILITY[pace] * (_PET_VISIBILITY if pet else 1)
    seen = [np.flatnonzero(rng.random(len(spell)) < visible * (1 - sensors.miss))]
    glimpsed = (pace <= Pace.BUSY) & (rng.random(len(spell)) < visible * sensors.doorway)
    watchers, fitting = [room[seen[0]]], Chance.of(seed, "facing")
    for watcher, neighbours in enumerate(plan.neighbours):
        faced = fitting.choice(neighbours)
        if Use.BATHROOM not in (plan.uses[faced], plan.uses[watcher]):  # That door is shut.
            seen.append(np.flatnonzero(glimpsed & (room == faced)))
            watchers.append(np.full(len(seen[-1]), watcher))
    bouts = np.concatenate(seen)
    counts = pulses[bouts]
    nth = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    times = np.repeat((begin[spell] + offset)[bouts], counts) + nth * _PULSE_S
    return times, np.repeat(np.concatenate(watchers), counts)


def radar(people: Table, pets: Table, room: int, rng: np.random.Generator) -> Spans:
    """Return when a radar reports presence. It sees a moving pet, and can lose a still person."""
    people = people[people[:, 2] == room]
    moving = pets[(pets[:, 2] == room) & (pets[:, 3] <= Pace.BUSY)]
    targets = [moving[rng.random(len(moving)) < 0.5, :2], people[people[:, 3] < Pace.STILL, :2]]
    for begin, end in people[people[:, 3] >= Pace.STILL, :2]:
        lost = episodes(begin, end, rng, per_day=4, median_s=90)
        targets.append(subtract([begin, end], lost) if len(lost) else np.array([[begin, end]]))
    return union(np.concatenate(targets) + np.array([0.6, RADAR_HOLD_S]))


def front_door(spells: Sequence[Spell], rng: Chance) -> Spans:
    """Return when the front door is open: around each moment that somebody crosses it."""
    crossings = [s.begin for s in spells if s.room == OUTSIDE and s.begin == s.end]
    return union([(time - rng.uniform(1, 3), time + rng.about(5)) for time in crossings])


def inner_door(spells: Sequence[Spell], room: int, use: Use) -> Spans:
    """Return when a door is shut: on a sleeper or a bathroom in use, unless somebody passes."""
    private = [
        (spell.begin, spell.end)
        for spell in spells
        if spell.room == room
        and (spell.pace is Pace.ASLEEP or (use is Use.BATHROOM and spell.pace is not Pace.WALKING))
    ]
    passing = [
        (after.begin - 2, after.begin + 2)
        for before, after in pairwise(spells)
        if before.end == after.begin and (before.room == room) != (after.room == room)
    ]
    return subtract(private, passing)


def episodes(
    begin: float, end: float, rng: np.random.Generator, *, per_day: float, median_s: float
) -> Spans:
    """Return spans that start at random between two times. Each lasts 12 hours at most."""
    starts = rng.uniform(begin, end, rng.poisson(per_day * (end - begin) / 86_400))
    seconds = np.minimum(median_s * rng.lognormal(0, 1, len(starts)), 12 * 3600)
    return np.column_stack([starts, starts + seconds])
