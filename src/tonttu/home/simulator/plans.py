"""Floor plans: what each room is for, and the way from one to another."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum

from tonttu.core import InputError, did_you_mean
from tonttu.home.config import ROOMS

OUTSIDE = -1  # Stands for a room's index when somebody is not at home.


class Use(StrEnum):
    """What people do in a room."""

    HALL = "hall"
    KITCHEN = "kitchen"
    LIVING = "living"
    BEDROOM = "bedroom"
    BATHROOM = "bathroom"
    DINING = "dining"
    STUDY = "study"
    UTILITY = "utility"


_ESSENTIAL = (Use.KITCHEN, Use.LIVING, Use.BEDROOM, Use.BATHROOM)
_WINDOWLESS = (Use.HALL, Use.BATHROOM, Use.UTILITY)


class Plan:
    """Named rooms and the doorways between them. The front door opens into the first room.

    >>> plan = Plan.flat()
    >>> [plan.names[room] for room in plan.route(plan.index("bedroom"), plan.index("kitchen"))]
    ['bedroom', 'hall', 'kitchen']
    """

    def __init__(self, rooms: Mapping[str, str], doorways: Iterable[tuple[str, str]]) -> None:
        ROOMS.check(len(rooms))
        for name, use in rooms.items():
            if not re.fullmatch("[a-z0-9]+(_[a-z0-9]+)*", name):
                raise InputError(f"room {name!r} names entities, so use only a-z, 0-9 and _")
            if use not in list(Use):
                raise InputError(f"room {name!r} is for {use!r}, not one of {', '.join(Use)}")
        self.names = tuple(rooms)
        self.uses = tuple(map(Use, rooms.values()))
        for use in _ESSENTIAL:
            if use not in self.uses:
                raise InputError(f"the plan needs a room whose use is '{use}'")
        pairs = {(self.index(one), self.index(other)) for one, other in doorways}
        pairs |= {pair[::-1] for pair in pairs}
        self.neighbours = tuple(
            tuple(sorted(b for a, b in pairs if a == room != b)) for room in range(len(rooms))
        )
        self._toward = [self._next_steps(goal) for goal in range(len(rooms))]

    def __repr__(self) -> str:
        return f"<Plan of {', '.join(self.names)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.names, self.uses, self.neighbours))

    @classmethod
    def flat(cls) -> "Plan":
        """Return five rooms around a hall."""
        rooms = {use.value: use for use in (Use.HALL, *_ESSENTIAL)}
        return cls(rooms, [*(("hall", use) for use in _ESSENTIAL), ("kitchen", "living")])

    @classmethod
    def house(cls) -> "Plan":
        """Return twelve rooms on two floors, three of them bedrooms."""
        down = {use.value: use for use in (Use.KITCHEN, Use.LIVING)} | {"toilet": Use.BATHROOM}
        up = {use.value: use for use in (Use.BEDROOM, Use.BATHROOM, Use.STUDY)}
        up |= {"bedroom_2": Use.BEDROOM, "bedroom_3": Use.BEDROOM}
        inner = {"dining": Use.DINING, "utility": Use.UTILITY, "landing": Use.HALL}
        doorways = [("hall", name) for name in [*down, "landing"]]
        doorways += [("landing", name) for name in up]
        doorways += [("kitchen", "dining"), ("dining", "living"), ("kitchen", "utility")]
        return cls({"hall": Use.HALL} | down | inner | up, doorways)

    @classmethod
    def generated(cls, rooms: int, *, seed: int = 0) -> "Plan":
        """Return the flat with wings added, each a hall and up to five rooms, to `rooms` in all."""
        if not isinstance(rooms, int) or rooms < 5:
            raise InputError(f"a generated plan has a whole number of rooms from 5, not {rooms!r}")
        ROOMS.check(rooms)
        rng = random.Random(seed)
        wing = [Use.BEDROOM, Use.BATHROOM, Use.STUDY, Use.LIVING, Use.UTILITY, Use.DINING]
        uses = [Use.HALL, *_ESSENTIAL, *rng.sample(wing, 2)]
        while len(uses) < rooms:
            uses += [Use.HALL, *rng.sample(wing, rng.randint(3, 5))]
        named: dict[str, Use] = {}
        counts: Counter[Use] = Counter()
        halls, doorways = ["hall"], [("kitchen", "living")]
        for use in uses[:rooms]:
            counts[use] += 1
            name = f"{use}_{counts[use]}" if counts[use] > 1 else use.value
            doorways.append((name, rng.choice(halls) if use is Use.HALL else halls[-1]))
            if use is Use.HALL and named:
                halls.append(name)
            named[name] = use
        return cls(named, doorways)

    def index(self, name: str) -> int:
        """Return the position of a room in `names`."""
        if name not in self.names:
            raise InputError(f"the plan has no room {name!r}.{did_you_mean(str(name), self.names)}")
        return self.names.index(name)

    def used_as(self, use: Use) -> list[int]:
        """Return the rooms of one use."""
        return [room for room, own in enumerate(self.uses) if own is use]

    def has_window(self, room: int) -> bool:
        """Tell whether daylight reaches a room."""
        return self.uses[room] not in _WINDOWLESS

    def route(self, start: int, goal: int) -> list[int]:
        """Return the fewest rooms that lead from `start` to `goal`, with both ends."""
        if start == goal:
            return [start]
        if goal == OUTSIDE:
            return [*self.route(start, 0), OUTSIDE]
        return [start, *self.route(0 if start == OUTSIDE else self._toward[goal][start], goal)]

    def _next_steps(self, goal: int) -> dict[int, int]:
        steps, queue = {goal: goal}, [goal]
        for room in queue:
            for neighbour in self.neighbours[room]:
                if neighbour not in steps:
                    steps[neighbour] = room
                    queue.append(neighbour)
        for room, name in enumerate(self.names):
            if room not in steps:
                raise InputError(f"no doorways lead from {self.names[goal]!r} to {name!r}")
        return steps
