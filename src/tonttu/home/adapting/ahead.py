"""Lighting the room that Active LeZi expects next, before its own sensor has seen anybody."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import astuple
from typing import Any, NamedTuple

from tonttu.agent import Context, Decider, Event, Reason
from tonttu.home.adapting.account import Account
from tonttu.home.adapting.moves import Moves
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.home.lighting.daylight import daylight_sensor
from tonttu.home.lighting.decider import RoomBelief
from tonttu.home.lighting.policy import SWITCH_H
from tonttu.home.score import GRACE_S
from tonttu.learning import ActiveLeZi

_STAY = ("stay",)  # The event that comes when no move follows another soon.
_SOON_S = 20
_SWITCH_S = 3600 * SWITCH_H
_LEAST_CHANCE = 0.25  # However dear the dark, a light that is seldom wanted would be a nuisance.
_MOST_ASLEEP, _LEAST_AWAKE = 0.05, 0.1
_TRIAL = 8  # One bet in so many is left unplayed, to see what would have happened without it.


class _Bet(NamedTuple):
    room: str
    since: float
    played: bool


class Ahead(Decider):
    """After a move, bets on the likeliest next room, if it is unlit and its chance is worth it.

    Costs are in seconds of wasted light. An unlit arrival costs the dark cost if the room's sensor
    is `GRACE_S` late, and less in proportion. A room's bets are played only while those that were
    not played would have paid. The lights in `skip` are left to others.
    """

    priority = 0.1  # Just above `Lighting`, which takes over when the room's sensor comes on.

    def __init__(
        self,
        home: Home,
        belief: Callable[[float], Mapping[str, RoomBelief]],
        dark_cost: float,
        skip: Collection[str] = (),
    ) -> None:
        self._moves, self._belief = Moves(home), belief
        late = {x: home.rooms[x].late_s for x in self._moves.rooms.values() if home.rooms[x].late_s}
        lights = {x: [one for one in home.rooms[x].lights if one not in skip] for x in late}
        self._lights = {name: own for name, own in lights.items() if own}
        self._worth_s = {x: 3600 * dark_cost * min(late[x] / GRACE_S, 1) for x in self._lights}
        self._late_s, self._wait_s = late, _SOON_S + max(late.values(), default=0)
        self.inputs = set(self._moves.rooms) if self._lights else set()
        self.accounts = {name: Account() for name in self._lights}
        self._lezi = ActiveLeZi(max_order=4, max_nodes=600)
        self._next: tuple[str, float] | None = None  # The likeliest room, with its chance.
        self._bet: _Bet | None = None
        self._made = dict.fromkeys(self._lights, 0)
        self._saved: Any = None

    def save(self) -> Any:
        if self._saved is None:
            accounts = {name: astuple(account) for name, account in self.accounts.items()}
            self._saved = {"lezi": self._lezi.to_data(), "accounts": accounts}
        return self._saved

    def restore(self, context: Context, saved: Any) -> None:
        self._lezi, self._saved = ActiveLeZi.from_data(saved["lezi"]), None
        for name in self.accounts.keys() & saved["accounts"].keys():
            self.accounts[name] = Account(*saved["accounts"][name])

    def on_event(self, context: Context, event: Event) -> None:
        if (room := self._moves.entered(event)) is None:
            return
        self._settle(context, room)
        context.wake_at(context.now + self._wait_s)
        chances = self._lezi.chances()
        others = (name for name in self._lights if name != room)
        likeliest = max(others, key=lambda name: chances.get(name, 0), default=None)
        if likeliest and self._is_worth(likeliest, chance := chances.get(likeliest, 0)):
            self._next = likeliest, chance
            context.wake_at(context.now, "bet")  # By then the belief has taken in the move.

    def on_timer(self, context: Context, key: Hashable) -> None:
        if key is None:
            self._settle(context, _STAY)
            return
        beliefs, here = self._belief(context.now), self._moves.room
        if here is None or self._next is None or beliefs[here].awake < _LEAST_AWAKE:
            return
        room, chance = self._next
        bright = context.readings.get(daylight_sensor(room)) == ON
        if not (bright or self._is_lit(context, room) or beliefs[room].asleep > _MOST_ASLEEP):
            self._place(context, here, room, chance)

    def _is_worth(self, room: str, chance: float) -> bool:
        loss_s = self._wait_s + _SWITCH_S
        return chance >= _LEAST_CHANCE and chance * self._worth_s[room] > (1 - chance) * loss_s

    def _is_lit(self, context: Context, room: str) -> bool:
        return any(context.value(light) == ON for light in self._lights[room])

    def _place(self, context: Context, here: str, room: str, chance: float) -> None:
        self._made[room] += 1
        played = self.accounts[room].pays and self._made[room] % _TRIAL > 0
        self._bet = _Bet(room, context.now, played)
        if played:
            text = f"Somebody has come to {here}, and it is {chance:.0%} that {room} is next."
            costs_s = {OFF: chance * self._worth_s[room], ON: (1 - chance) * self._wait_s}
            reason = Reason(text, {"next": chance}, {x: s / 3600 for x, s in costs_s.items()})
            for light in self._lights[room]:
                context.want(light, ON, reason)

    def _settle(self, context: Context, came: Hashable) -> None:
        """Learn what came next, and end the bet on it."""
        self._lezi.update(came)
        bet, self._bet, self._next, self._saved = self._bet, None, None, None
        if bet is None:
            return
        room, lit_s = bet.room, context.now - bet.since
        if bet.played:
            for light in self._lights[room]:
                context.release(light)
        elif room != came:
            self.accounts[room].add(context.now, -lit_s - _SWITCH_S)
        else:
            # The policy may have lit it meanwhile, and then the bet would have added nothing.
            worth_s = 0 if self._is_lit(context, room) else self._worth_s[room]
            self.accounts[room].add(context.now, worth_s - max(lit_s - self._late_s[room], 0))
