"""The live home's own limits. They are the guard's first check, and no mode lifts them."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping

from tonttu.agent import Action, Command, Veto
from tonttu.home.history import OFF, UNAVAILABLE
from tonttu.live.groups import Groups
from tonttu.live.holds import Holds
from tonttu.live.outputs import Output

SETTLE_S = 5 * 60
LEAST_ON_S = 10
MOST_OFFS = (4, 600)  # A light is switched off this often in so many seconds, at most.
TRIES, REST_S = 3, 15 * 60


class Interlocks:
    """Stops commands while we cannot see or record, for held devices, and against flicker.

    Switching a light on is never delayed for flicker's sake. Commands in shadow all pass.
    """

    def __init__(self, holds: Holds) -> None:
        self.outputs: Mapping[str, Output] = {}
        self.groups = Groups()
        self.stops: dict[str, str] = {}  # Why nothing at all may be sent, by topic.
        self.unheard: set[str] = set()  # Entities that are there, but have not told their state.
        self._holds = holds
        self.restart(0)

    def restart(self, now: float) -> None:
        """Start afresh after a gap in what we saw, in which somebody may have sat down."""
        self._settled_at = now + SETTLE_S
        self._on_at: dict[str, float] = {}
        self._offs: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_OFFS[0]))
        self._failures: dict[str, tuple[int, float]] = {}

    def sent(self, command: Command) -> None:
        """Count a command that has gone out."""
        if command.value == OFF:
            self._offs[command.output].append(command.time)
        else:
            self._on_at[command.output] = command.time

    def failed(self, name: str, now: float) -> bool:
        """Count a command that had no effect. Return whether the output is now left to rest."""
        count = self._failures.get(name, (0, now))[0] + 1
        self._failures[name] = count, now
        return count >= TRIES

    def answered(self, name: str) -> None:
        """Note that an output is alive."""
        self._failures.pop(name, None)

    def reachable(self, name: str, value: Hashable, now: float) -> bool:
        """Tell whether an output that reports `value` is worth sending to."""
        count, failed_at = self._failures.get(name, (0, now))
        return value != UNAVAILABLE and (count < TRIES or now >= failed_at + REST_S)

    def __call__(self, command: Command, readings: Mapping[str, Hashable]) -> Veto | None:
        name, now = command.output, command.time
        if command.shadow:
            return None
        for why in self.stops.values():
            return Veto(command, why)
        for other in name, *self.groups.members(name):
            if hold := self._holds.held.get(other):
                return Veto(command, str(hold), hold.until)
        unknown = readings.get(name, UNAVAILABLE) == UNAVAILABLE and name not in self.unheard
        if unknown and not isinstance(command.value, Action):
            return Veto(command, f"{name} is unavailable.")
        count, failed_at = self._failures.get(name, (0, now))
        if count >= TRIES and now < failed_at + REST_S:
            return Veto(command, f"{name} has ignored {TRIES} commands.", failed_at + REST_S)
        if command.value != OFF or name not in self.outputs or not self.outputs[name].is_light:
            return None
        offs = self._offs.get(name, deque())
        waits = {
            "Tonttu has only just begun to watch, and may have missed somebody.": self._settled_at,
            "It has gone off too often lately, and must not flicker.": (
                offs[0] + MOST_OFFS[1] if len(offs) == MOST_OFFS[0] else 0
            ),
            "It has only just come on.": self._on_at.get(name, 0) + LEAST_ON_S,
        }
        return next((Veto(command, why, end) for why, end in waits.items() if now < end), None)
