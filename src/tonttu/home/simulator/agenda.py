"""One person's day as a list of activities, and the walks that join them."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.plans import OUTSIDE, Plan


class Pace(IntEnum):
    """How much a body moves, which is all that a sensor can tell of an activity."""

    WALKING = 0
    BUSY = 1  # Cooking, washing, dressing, cleaning.
    SEATED = 2  # Eating, talking, working at a desk.
    STILL = 3  # Reading, watching television.
    ASLEEP = 4


class Spell(NamedTuple):
    """A stretch of time in one room at one pace."""

    begin: float
    end: float
    room: int
    pace: Pace


class Agenda:
    """Activities in order. `now` is when the last one ends."""

    def __init__(self, now: float, room: int, rng: Chance) -> None:
        self.now, self.room, self.rng = now, room, rng
        self._begin, self._first_room = now, room
        self._activities: list[tuple[float, int, Pace]] = []  # Each one's end, room and pace.

    def until(self, end: float, room: int, pace: Pace) -> None:
        """Add an activity that ends at `end`, unless that time has passed."""
        if end > self.now:
            self._activities.append((end, room, pace))
            self.now, self.room = end, room

    def spend(self, minutes: float, room: int, pace: Pace, *, spread: float = 0.4) -> None:
        """Add an activity that usually takes about `minutes`."""
        self.until(self.now + self.rng.about(minutes * 60, spread), room, pace)

    def walked(self, plan: Plan) -> list[Spell]:
        """Return unbroken spells, with the walk to each activity taken out of its time."""
        spells: list[Spell] = []
        now, here = self._begin, self._first_room
        for end, room, pace in self._activities:
            route = plan.route(here, room) if room != here else []
            edges = [now]
            for step in route:
                edges.append(edges[-1] + (0 if step == OUTSIDE else self.rng.uniform(2.5, 6)))
            if edges[-1] >= end:  # No time to get there.
                continue
            for step, (enter, leave) in zip(route, pairwise(edges), strict=True):
                spells.append(Spell(enter, leave, step, Pace.WALKING))
            spells.append(Spell(edges[-1], end, room, pace))
            now, here = end, room
        return spells
