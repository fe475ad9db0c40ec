"""The commands whose echoes we await. It tells our own doing from somebody else's."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tonttu.live.outputs import Output

LATE_S = 60  # An echo is still known as ours for this long after its deadline.


class Expected(NamedTuple):
    """A report that one of our commands should cause."""

    value: Hashable
    deadline: float
    owed: bool  # Its absence is a failure. A group's echo of its member's change is not owed.
    overdue: bool = False


class Ledger:
    """Each output's awaited values, in the order of their commands."""

    def __init__(self) -> None:
        self.awaited: dict[str, list[Expected]] = {}

    def expect(self, output: Output, value: Hashable, now: float, *, owed: bool = True) -> None:
        """Await a report of `value`."""
        expected = Expected(value, now + output.deadline_s, owed)
        self.awaited.setdefault(output.name, []).append(expected)

    def latest(self, name: str) -> Expected | None:
        """Return the last report that is awaited from an output and is not overdue."""
        own = self.awaited.get(name)
        return own[-1] if own and not own[-1].overdue else None

    def match(self, output: Output, reported: Hashable) -> Expected | None:
        """Strike out and return what this report answers, with all that was awaited before it."""
        own = self.awaited.get(output.name, [])
        for index, expected in enumerate(own):
            if output.agrees(expected.value, reported):
                # A retry has one echo between it and the first try.
                while index + 1 < len(own) and own[index + 1].value == expected.value:
                    index += 1
                self._keep(output.name, own[index + 1 :])
                return expected
        return None

    def clear(self, name: str) -> None:
        """Await nothing more from an output."""
        self.awaited.pop(name, None)

    def shift(self, seconds: float) -> None:
        """Keep the deadlines as far off when the clock jumps."""
        for own in self.awaited.values():
            own[:] = [one._replace(deadline=one.deadline + seconds) for one in own]

    def next_due(self) -> float:
        """Return the first time at which `fall_due` has work."""
        return min((one.deadline for own in self.awaited.values() for one in own), default=math.inf)

    def fall_due(self, now: float) -> Iterator[tuple[str, Hashable]]:
        """Yield each output, with the value, whose last command has just missed its deadline."""
        for name, own in list(self.awaited.items()):
            last, kept = own[-1], []
            for one in own:
                if one.deadline > now:
                    kept.append(one)
                elif not one.overdue and one.owed:
                    kept.append(one._replace(deadline=one.deadline + LATE_S, overdue=True))
            self._keep(name, kept)
            if last.owed and not last.overdue and last.deadline <= now:
                yield name, last.value

    def _keep(self, name: str, own: list[Expected]) -> None:
        if own:
            self.awaited[name] = own
        else:
            self.clear(name)
