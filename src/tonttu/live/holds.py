"""Who has taken a device out of our hands, and until when."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from tonttu.live.outputs import Output

LONGEST_S = 4 * 3600  # However long its room stays in use.
DEFERENCE_S = 5 * 60  # A button that works through an automation is a person too.
YIELD_S = 12 * 3600
FIGHT = (3, 3600)  # An automation that undoes this many commands in so many seconds fights us.
_RENEWAL_S = 5 * 60

Holder = Literal["person", "unseen", "automation", "fight"]
_TEXTS = {
    "person": "A person set it to {value}, so it is left alone.",
    "unseen": "It was set to {value} while Tonttu was not connected, so it is left alone.",
    "automation": "{by} set it to {value}, so it is left alone.",
    "fight": "{by} keeps undoing Tonttu's commands, so Tonttu has yielded it.",
}


class Hold(NamedTuple):
    """Nothing is sent to an output while it has one of these."""

    holder: Holder
    value: str
    since: float
    until: float
    by: str = ""

    def __str__(self) -> str:
        return _TEXTS[self.holder].format(value=self.value, by=self.by or "An automation")


class Holds:
    """The holds by output. `saved` is what `held` was, as JSON data."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.held = {name: Hold(*fields) for name, fields in saved.items()}
        self._undone: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=FIGHT[0]))

    def take(self, output: Output, holder: Holder, value: str, now: float) -> Hold:
        """Start a person's hold. It does not cut short a yield."""
        earlier = self.held.get(output.name)
        hold = Hold(holder, value, now, now + output.hold_s)
        if not (earlier and earlier.holder == "fight" and earlier.until > hold.until):
            self.held[output.name] = hold
        return hold

    def defer(
        self, output: Output, value: str, now: float, by: str, *, undoes: bool
    ) -> Hold | None:
        """Give way to an automation that went against our wish. Return the hold, if it is new."""
        undone, earlier = self._undone[output.name], self.held.get(output.name)
        if undoes:
            undone.append(now)
        if len(undone) == FIGHT[0] and now - undone[0] <= FIGHT[1]:
            undone.clear()
            hold = Hold("fight", value, now, now + YIELD_S, by)
        else:
            seconds = DEFERENCE_S if output.is_light else output.hold_s
            hold = Hold("automation", value, now, now + seconds, by)
        if earlier and earlier.until >= hold.until:
            return None
        self.held[output.name] = hold
        return hold

    def next_due(self) -> float:
        """Return when the first hold runs out."""
        return min((hold.until for hold in self.held.values()), default=math.inf)

    def expire(self, now: float, in_use: Callable[[str], bool]) -> None:
        """End the holds that have run out, but renew a person's while its room is in use."""
        for name, hold in list(self.held.items()):
            if hold.until <= now:
                until = min(now + _RENEWAL_S, hold.since + LONGEST_S)
                if hold.holder == "person" and until > now and in_use(name):
                    self.held[name] = hold._replace(until=until)
                else:
                    del self.held[name]

    def shift(self, seconds: float) -> None:
        """Keep each hold's length when the clock jumps."""
        for name, hold in self.held.items():
            self.held[name] = hold._replace(since=hold.since + seconds, until=hold.until + seconds)
        self._undone.clear()
