"""A home's adapter and regulators: training them on history, and keeping what they learned."""

from tonttu.agent import Agent, Decider, Guard
from tonttu.core.documents import Format
from tonttu.home.adapting.adapter import Adapter
from tonttu.home.adapting.migration import from_table
from tonttu.home.adapting.regulating import Regulating
from tonttu.home.adapting.standing import Standing
from tonttu.home.adapting.targets import regulated_rooms
from tonttu.home.config import Home
from tonttu.home.history import History

_FORMAT = Format("tonttu adapting", ["until", "adapter", "rooms"], version=2)


class Adapting:
    """New deciders for one agent, which go on from what `text` gave as `learned`."""

    def __init__(self, home: Home, learned: str | None = None) -> None:
        self.adapter = Adapter(home)
        self.rooms = {room: Regulating(home, room) for room in regulated_rooms(home)}
        self._standing = Standing(x for x in self.adapter.targets.values() if x.heater)
        self._until = 0.0
        if learned is None:
            return
        with _FORMAT.parse(learned) as data:
            self._until, adapter = float(data["until"]), data["adapter"]
            adapter = from_table(adapter, self._until) if data["version"] == 1 else adapter
            self.adapter.take(adapter, self._until)
            for room in self.rooms.keys() & data["rooms"].keys():
                self.rooms[room].take(data["rooms"][room], self._until)

    @property
    def deciders(self) -> list[Decider]:
        """Those that this home has a use for."""
        return [self.adapter, self._standing, *self.rooms.values()] if self.adapter.targets else []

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
        rooms = {name: room.to_data() for name, room in self.rooms.items()}
        return _FORMAT.text(
            {"until": self._until, "adapter": self.adapter.to_data(), "rooms": rooms}
        )
