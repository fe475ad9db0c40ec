"""Q-learning of when to set one output, after MavHome (Youngblood, Cook and Holder, 2005).

People's own changes show what every action would have come to, so nothing is tried to explore.
A moment is learned from once the changes that follow it are known to have stood. Values are
numbers: a set point, or 1 for on and 0 for off.
"""

from collections import deque
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from tonttu.home.adapting.account import Account
from tonttu.home.adapting.experience import Experience, Worth
from tonttu.home.adapting.situation import Situation, spell

UNDO_S = 600  # Its own change counts as corrected if a person makes another this soon.
LEAD_S = 120  # A change that comes this much before a person would make it is still wanted.
PRESS_WH = 100  # The energy that one press is worth.

_HASTE = 0.2  # Presses, for coming a whole `LEAD_S` early.
_DISCOUNT = 0.9
_MARGIN = 0.1  # Presses, that a change must be expected to save.
_DIALLING_S = 15  # Presses that follow each other this closely are one change.
_RATE = 0.3


@dataclass(slots=True, eq=False)
class _Change:
    time: float
    before: float
    value: float
    by_hand: bool = True

    def is_up(self, value: float) -> bool:
        """Tell whether `value` is on the higher side of this change."""
        return 2 * value > self.before + self.value


class _Moment(NamedTuple):
    time: float
    event: str
    situation: Situation
    value: float
    wanted: _Change  # The latest such change.
    chosen: float | None = None

    @property
    def state(self) -> tuple[str, Situation]:
        """Only up or down is kept of the value, so a new set point takes over an old one's ways."""
        kind = kind_of(self.event, is_up=self.wanted.is_up(self.value))
        return kind, self.situation._replace(unchanged=spell(self.time - self.wanted.time))


def kind_of(event: str, *, is_up: bool) -> str:
    """Return the name of the moments that are compared with each other."""
    return f"{'up' if is_up else 'down'} at {event}"


class Chooser:
    """Learns one output. `watts` is what it draws for each unit of its value."""

    def __init__(self, watts: float) -> None:
        self.account, self.experience, self._watts = Account(), Experience(), watts
        self._lasts_s: dict[bool, float] = {}  # How long people leave it up, and down.
        self._moments = deque[_Moment]()
        self._changes = deque[_Change]()  # Those that are wanted, as far as is known.
        self._wanted = self._earlier = _Change(0, 0, 1)  # The last two of those.
        self._credited: _Change | None = None
        self._rests_s = 0.0  # Once corrected, it does not try again at once,
        self._blamed_s = 0.0  # so it could not have been wrong again at once either.

    def choose(self, now: float, event: str, situation: Situation, value: float) -> Worth | None:
        """Return the change for this moment, if it is likely to be wanted and is due."""
        self._learn(now)
        moment = _Moment(now, event, situation, value, self._wanted)
        worth = self.experience.worth(*moment.state)
        is_due = worth.change >= max(_MARGIN, worth.wait) and worth.value != value
        self._moments.append(moment._replace(chosen=worth.value) if is_due else moment)
        return worth if is_due and now >= self._rests_s else None

    def chose(self, value: float) -> float:
        """Return when it first chose `value` since the last wanted change, if lately, or 0."""
        own = (x for x in self._moments if x.chosen == value and x.wanted is self._wanted)
        return next((x.time for x in own), 0)

    def changed(self, now: float, before: float, value: float, *, by_hand: bool) -> None:
        """Take a change by a person, or its own. Its own is wanted unless it is soon undone."""
        last = self._wanted
        lasted_s, is_up = now - last.time, last.value > last.before
        if by_hand and last in self._changes and before == last.value:
            usual_s = self._lasts_s.get(is_up, 2 * UNDO_S)
            if lasted_s < (_DIALLING_S if last.by_hand else min(UNDO_S, usual_s / 2)):
                self._take_back(last)
                before = last.before
                if value == before:
                    self._rests_s = now + UNDO_S
                    return
        if by_hand and last is self._wanted and last.by_hand and last.time:
            usual_s = self._lasts_s.get(is_up, lasted_s)
            self._lasts_s[is_up] = usual_s + _RATE * (lasted_s - usual_s)
        # A battery valve may take minutes to obey, which does not make the choice too early.
        time = now if by_hand else min(now, self.chose(value) + LEAD_S)
        self._earlier, self._wanted = self._wanted, _Change(time, before, value, by_hand)
        self._changes.append(self._wanted)

    def to_data(self) -> dict[str, Any]:
        """Return what it has learned."""
        return {
            "lasts_s": [*self._lasts_s.items()],
            "account": astuple(self.account),
            "wanted": astuple(self._wanted)[:3],
            "moments": self.experience.to_data(),
        }

    def take(self, data: dict[str, Any]) -> None:
        """Go on from what `to_data` gave."""
        self._lasts_s = {bool(is_up): float(lasts_s) for is_up, lasts_s in data["lasts_s"]}
        self.account = Account(*data["account"])
        time, before, value, *_ = map(float, data["wanted"])
        self._wanted = self._earlier = _Change(time, before, value, by_hand=False)
        self.experience.take(data["moments"])

    def _take_back(self, change: _Change) -> None:
        """Go on as if `change` had never been made, so the moments since count for the truth."""
        self._changes.remove(change)
        self._wanted = self._earlier
        self._moments = deque(
            x._replace(value=change.before, wanted=self._wanted, chosen=None)
            if x.wanted is change
            else x
            for x in self._moments
        )

    def _learn(self, now: float) -> None:
        """Learn from the moments whose outcome is known by `now`."""
        moments, changes = self._moments, self._changes
        while len(moments) > 1 and moments[0].time <= now - LEAD_S - UNDO_S:
            moment = moments.popleft()
            while changes and changes[0].time <= moment.time:
                changes.popleft()
            coming = changes[0] if changes and changes[0].time <= moment.time + UNDO_S else None
            worth = self._backed_up(moment, coming) if coming else Worth()
            self._judge(moment, coming if worth.value == moment.chosen else None)
            if coming or self.experience:  # An output that nobody sets takes no memory.
                self.experience.add(*moment.state, worth)

    def _judge(self, moment: _Moment, coming: _Change | None) -> None:
        if moment.chosen is None or moment.time < self._blamed_s:
            return
        if coming is None:
            self.account.add(moment.time, -1)
            self._blamed_s = moment.time + UNDO_S
        elif coming is not self._credited:
            self._credited = coming
            self.account.add(moment.time, 1)

    def _backed_up(self, moment: _Moment, coming: _Change) -> Worth:
        """Return both actions' targets. An episode ends when the output is changed.

        A change earns the press saved, less the energy added by coming early. Doing nothing earns
        the best of the later moments. Where we acted at once, nothing new is known of that.
        """
        later = [x for x in self._moments if x.time < coming.time]
        best = max((self.experience.worth(*x.state).change for x in later), default=0)
        wait, early_s = round(_DISCOUNT * max(best, 0), 2), coming.time - moment.time
        if not (later or coming.by_hand):
            wait = round(self.experience.worth(*moment.state).wait, 2)
        if early_s > LEAD_S:
            return Worth(wait=wait)
        energy = self._watts * (coming.value - moment.value) * early_s / 3600 / PRESS_WH
        reward = min(max(1 - energy - _HASTE * early_s / LEAD_S, -1), 1)
        return Worth(round(reward, 2), wait, coming.value)
