"""What really happened in a simulated home, and how a way of lighting it scores against that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonttu.agent import Command
from tonttu.core import InputError, did_you_mean
from tonttu.home.score import Spans, hours, intersect, score_light, spans_on, subtract, union


class Score(NamedTuple):
    """Totals over the simulated days."""

    waste_h: float  # Lit while nobody needed it.
    dark_events: int
    sleeper_lit_h: float  # Lit on a sleeper, with nobody awake in the room. Part of the waste.
    lit_h: float
    waves: int = 0
    presses: int = 0


@dataclass(frozen=True, slots=True)
class Scores:
    """Each room's score."""

    rooms: Mapping[str, Score]

    @property
    def total(self) -> Score:
        """The sum over the rooms."""
        return Score._make(map(sum, zip(*self.rooms.values(), strict=True)))


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """Where people were from `begin` to `end`, by room name. Guests count and pets do not."""

    begin: float
    end: float
    awake: Mapping[str, Spans]  # Somebody is awake there.
    asleep: Mapping[str, Spans]  # Somebody sleeps there, though another may be awake.
    dark: Mapping[str, Spans]  # Daylight is not enough there.

    @classmethod
    def joined(cls, days: Sequence["Truth"]) -> "Truth":
        """Return the truth of consecutive days as one."""
        awake, asleep, dark = (
            {room: union(np.concatenate([day[room] for day in part])) for room in part[0]}
            for part in zip(*((day.awake, day.asleep, day.dark) for day in days), strict=True)
        )
        return cls(days[0].begin, days[-1].end, awake, asleep, dark)

    @property
    def needed(self) -> dict[str, Spans]:
        """When each room needs its light: somebody is awake there, and it is dark."""
        return {room: intersect(spans, self.dark[room]) for room, spans in self.awake.items()}

    @property
    def away(self) -> Spans:
        """When nobody is at home."""
        at_home = np.concatenate([*self.awake.values(), *self.asleep.values()])
        return subtract([self.begin, self.end], at_home)

    def lit_by(self, commands: Iterable[Command]) -> dict[str, Spans]:
        """Return when each room would be lit by these commands alone. Lights start off."""
        lights = {f"light.{room}": room for room in self.awake}
        changes = defaultdict(list)
        for command in sorted(commands, key=lambda command: command.time):
            on = check_command(command.output, command.value, lights)
            changes[lights[command.output]].append((max(command.time, self.begin), on))
        return {room: spans_on(changes[room], self.end) for room in self.awake}

    def score(self, commands: Iterable[Command]) -> Scores:
        """Score commands in open loop: they act at once, and nobody waves or presses."""
        return self.score_lit(self.lit_by(commands))

    def score_lit(self, lit: Mapping[str, Spans]) -> Scores:
        """Score the spans when each room was lit."""
        scores = {}
        for room, needed in self.needed.items():
            disturbed = intersect(lit[room], subtract(self.asleep[room], self.awake[room]))
            mistakes = score_light(lit[room], needed)
            scores[room] = Score(*mistakes, hours(disturbed), hours(lit[room]))
        return Scores(scores)


def check_command(light: str, value: object, lights: Mapping[str, object]) -> bool:
    """Tell whether a command switches a light on, or raise if the home cannot carry it out."""
    if light not in lights:
        raise InputError(f"the simulated home has no light {light!r}.{did_you_mean(light, lights)}")
    if value not in ("on", "off"):
        raise InputError(f"{light!r} can be set to 'on' or 'off', not {value!r}")
    return value == "on"
