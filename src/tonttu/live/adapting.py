"""The adapter and the regulators, as a part of the running agent."""

from collections.abc import Iterable
from contextlib import suppress

from tonttu.agent import Decider
from tonttu.core import InputError
from tonttu.home.adapting.targets import regulated_rooms, targets_of
from tonttu.home.adapting.together import Adapting
from tonttu.home.config import Home
from tonttu.home.habits.levels import level_reading
from tonttu.home.history import History
from tonttu.live.outputs import Source
from tonttu.live.parts import Kept, Part


class Learners(Part):
    """Each target has a source of its own. What it learns is `Adapting.text`."""

    name = "adapting"

    def readings(self, home: Home) -> Iterable[str]:
        return [level_reading(x) for room in regulated_rooms(home) for x in home.rooms[room].lights]

    def sources(self, home: Home) -> Iterable[Source]:
        return [
            Source(x.source, home.rooms[x.room].lights if x.room else (x.name,))
            for x in targets_of(home)
        ]

    def learn(self, home: Home, history: History, learned: str | None, kept: Kept) -> str | None:
        if not (adapting := _stored(home, learned)).deciders:
            return None
        adapting.study(history)
        return adapting.text()

    def deciders(self, home: Home, learned: str | None, kept: Kept) -> Iterable[Decider]:
        return _stored(home, learned).deciders


def _stored(home: Home, learned: str | None) -> Adapting:
    """What cannot be read is learned again from the stored history, in the night."""
    with suppress(InputError):
        return Adapting(home, learned)
    return Adapting(home)
