"""Q-learning of when to set one output, after MavHome (Youngblood, Cook and Holder, 2005).

People's own changes show what every action would have come to, so nothing is tried to explore.
A moment is learned from once the changes that follow it are known to have stood.
"""

from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import astuple, dataclass
from statistics import fmean
from typing import Any, NamedTuple

from tonttu.core.documents import read_name
from tonttu.home.adapting.account import Account
from tonttu.home.history import OFF, ON
from tonttu.learning import QLearner

UNDO_S = 600  # Its own change counts as corrected if a person makes another this soon.
LEAD_S = 180  # A change that comes this much before a person would make it is still wanted.
PRESS_WH = 100  # The energy that one press is worth.
MOST_VALUES = 6

_HASTE = 0.3  # Presses, for coming a whole `LEAD_S` early.
_WAIT = "do nothing"
_NOTHING = 0  # Action n sets the nth value.
_RATE, _DISCOUNT = 0.3, 0.99
_MARGIN = 0.2  # Presses, that an action must be expected to save.


class Choice(NamedTuple):
    """A value to set, and the presses that each action is expected to save."""

    value: str
    worth: dict[str, float]


class _Moment(NamedTuple):
    time: float
    states: list[Hashable]
    value: str
    chosen: str | None


@dataclass(slots=True)
class _Change:
    time: float
    value: str
    by_hand: bool
    before: str
    used_s: float  # When the wanted change before it came.


class Chooser:
    """Learns one output. `watts` is what it draws while on, or for each unit of a set point."""

    def __init__(self, watts: float) -> None:
        self.account, self._watts = Account(), watts
        self.used_s = 0.0  # When the latest wanted change came.
        self.values: dict[str, int] = {}  # The action of each; the least recently wanted first.
        self._learner = QLearner(None, 1 + MOST_VALUES, discount=_DISCOUNT, learning_rate=_RATE)
        self._lasts_s: dict[str, float] = {}  # How long people leave each value that they set.
        self._moments = deque[_Moment]()
        self._changes = deque[_Change]()  # Those that are wanted, as far as is known.
        self._latest: _Change | None = None
        self._credited: _Change | None = None
        self._rests_s = 0.0  # Once corrected, it does not try again at once.

    def choose(self, now: float, views: Iterable[Hashable], value: str) -> Choice | None:
        """Return the best change for this moment, if it is likely to be wanted and due.

        Each view of the moment has its own row of the table, and their values are averaged.
        """
        self.learn(now)
        states: list[Hashable] = [(value, number, view) for number, view in enumerate(views)]
        rows = [self._learner.worth(state) for state in states]
        worth = {
            x: fmean(row[action] for row in rows)
            for x, action in {_WAIT: _NOTHING, **self.values}.items()
            if x != value
        }
        best = max(worth, key=worth.__getitem__)
        chosen = best if best != _WAIT and worth[best] >= _MARGIN else None
        self._moments.append(_Moment(now, states, value, chosen))
        return None if chosen is None or now < self._rests_s else Choice(chosen, worth)

    def chose(self, now: float, value: str) -> bool:
        """Tell whether a change to `value` is what it has lately chosen."""
        return any(x.chosen == value and now - x.time <= LEAD_S for x in self._moments)

    def changed(self, now: float, value: str, *, by_hand: bool) -> None:
        """Take a change by a person, or its own. Its own is wanted unless it is soon undone."""
        before = self._moments[-1].value if self._moments else value
        last, self._latest = self._latest, _Change(now, value, by_hand, before, self.used_s)
        self.used_s = now
        if by_hand and last:
            lasted_s, usual_s = now - last.time, self._lasts_s.get(last.value)
            if last.by_hand:
                usual_s = usual_s or lasted_s
                self._lasts_s[last.value] = usual_s + _RATE * (lasted_s - usual_s)
            elif lasted_s < min(UNDO_S, (usual_s or 2 * UNDO_S) / 2) and last in self._changes:
                self._changes.remove(last)
                self._rests_s = now + UNDO_S
                if value == last.before:  # It is as if neither had been made.
                    self._latest, self.used_s = None, last.used_s
                    return
        self._changes.append(self._latest)
        action = self.values.pop(value, None) or len(self.values) + 1
        if action > MOST_VALUES:
            action = self._free(next(iter(self.values)))
        self.values[value] = action

    def learn(self, now: float) -> None:
        """Learn from the moments whose outcome is known by `now`."""
        moments, changes = self._moments, self._changes
        while len(moments) > 1 and moments[0].time <= now - LEAD_S - UNDO_S:
            moment = moments.popleft()
            while changes and changes[0].time <= moment.time:
                changes.popleft()
            coming = next((x for x in changes if x.value != moment.value), None)
            if coming and coming.time - moment.time > LEAD_S:
                coming = None
            self._judge(moment, coming)
            self._update(moment, moments[0], coming)

    def to_data(self) -> dict[str, Any]:
        """Return what it has learned, as JSON data."""
        rows = zip(self._learner.state_names, self._learner.action_values.round(3), strict=True)
        return {
            "values": [*self.values.items()],
            "lasts_s": self._lasts_s,
            "account": astuple(self.account),
            "table": [[state, row.tolist()] for state, row in rows if row.any()],
        }

    def take(self, data: dict[str, Any]) -> None:
        """Go on from what `to_data` gave."""
        self.values, self._lasts_s = dict(data["values"]), dict(data["lasts_s"])
        self.account = Account(*data["account"])
        self._set([(read_name(x), *cell) for x, row in data["table"] for cell in enumerate(row)])

    def _judge(self, moment: _Moment, coming: _Change | None) -> None:
        if moment.chosen is None:
            return
        if coming is None or coming.value != moment.chosen:
            self.account.add(moment.time, -1)
        elif coming is not self._credited:
            self._credited = coming
            self.account.add(moment.time, 1)

    def _update(self, moment: _Moment, after: _Moment, coming: _Change | None) -> None:
        """Update every action. An episode ends when anybody changes the output.

        A reward is the press saved or caused, less the energy added by coming early.
        """
        rewards = {action: -1.0 for x, action in self.values.items() if x != moment.value}
        if coming and coming.value in self.values:
            more = _amount(coming.value) - _amount(moment.value)
            early_s = coming.time - moment.time
            energy = self._watts * more * early_s / 3600 / PRESS_WH
            rewards[self.values[coming.value]] = max(1 - energy - _HASTE * early_s / LEAD_S, -1)
        ended = after.value != moment.value or after.time - moment.time > LEAD_S
        for state, then in zip(moment.states, after.states, strict=True):
            self._learner.update(state, _NOTHING, 0, then, ended)
            for action, reward in rewards.items():
                self._learner.update(state, action, reward, None, ended=True)

    def _free(self, value: str) -> int:
        """Forget a value, and return its action."""
        action = self.values.pop(value)
        self._lasts_s.pop(value, None)
        self._set([(state, action, 0) for state in self._learner.state_names])
        return action

    def _set(self, cells: list[tuple[Hashable, int, float]]) -> None:
        self._learner.schedule(learning_rate=1)
        for state, action, worth in cells:
            self._learner.update(state, action, worth, None, ended=True)
        self._learner.schedule(learning_rate=_RATE)


def warm_up() -> None:
    """Have Numba load or compile the learner's kernels, so that no event waits for that."""
    QLearner(None, 1).update(0, 0, 0, 0)


def _amount(value: str) -> float:
    return float(value == ON) if value in (ON, OFF) else float(value)
