"""A home's adapter and regulators: training them on history, and keeping what they learned."""

import json

from tonttu.agent import Agent, Decider, Guard
from tonttu.core import InputError
from tonttu.home.adapting.adapter import Adapter
from tonttu.home.adapting.regulating import Regulating
from tonttu.home.adapting.targets import regulated_rooms
from tonttu.home.config import Home
from tonttu.home.history import History

VERSION = 1
_FORMAT = "tonttu adapting"


class Adapting:
    """New deciders for one agent, which go on from what `text` gave as `learned`."""

    def __init__(self, home: Home, learned: str | None = None) -> None:
        self.adapter = Adapter(home)
        self.rooms = {room: Regulating(home, room) for room in regulated_rooms(home)}
        self._until = 0.0
        if learned is None:
            return
        try:
            data = json.loads(learned)
            if (data["format"], data["version"]) != (_FORMAT, VERSION):
                raise InputError(f"what was learned is not in version {VERSION} of its format")
            self._until = float(data["until"])
            self.adapter.take(data["adapter"], self._until)
            for room in self.rooms.keys() & data["rooms"].keys():
                self.rooms[room].take(data["rooms"][room], self._until)
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError("what was learned of the devices is damaged") from None

    @property
    def deciders(self) -> list[Decider]:
        """Those that this home has a use for."""
        return [self.adapter, *self.rooms.values()] if self.adapter.targets else []

    def study(self, history: History) -> None:
        """Learn from what is new in `history`. To run them afterwards, start from `text`."""
        if not (self.deciders and len(history)) or history.times[-1] <= self._until:
            return
        agent = Agent(self.deciders, Guard({}), shadow=[x.source for x in self.rooms.values()])
        agent.catch_up(history.since(max(self._until, history.times[0])).events())
        self._until = agent.now
        for room in self.rooms.values():
            room.fit()

    def text(self) -> str:
        """Return all that was learned, as versioned JSON."""
        return json.dumps(
            {
                "format": _FORMAT,
                "version": VERSION,
                "until": self._until,
                "adapter": self.adapter.to_data(),
                "rooms": {name: room.to_data() for name, room in self.rooms.items()},
            }
        )
