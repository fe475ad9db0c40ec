"""What goes into an agent and what comes out."""

from collections.abc import Hashable, Iterator, Mapping
from enum import IntEnum, StrEnum
from typing import NamedTuple


class Cause(IntEnum):
    """Who or what changed something."""

    UNKNOWN = 0
    PERSON = 1
    AUTOMATION = 2
    AGENT = 3


class Mode(StrEnum):
    """How much of what a decider wants is carried out. The rest is only shown."""

    SHADOW = "shadow"
    OFF_ONLY = "off-only"
    FULL = "full"

    def lets(self, value: Hashable) -> bool:
        """Tell whether a command to take this value is carried out."""
        return self is Mode.FULL or (self is Mode.OFF_ONLY and value == "off")


class Event(NamedTuple):
    """The sensor or output `name` now has `value`."""

    name: str
    value: Hashable
    cause: Cause = Cause.UNKNOWN


class _NoNumbers(Mapping[str, float]):
    """An empty mapping that cannot be changed and, unlike a mapping proxy, can be pickled."""

    def __getitem__(self, name: str) -> float:
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "{}"


class Reason(NamedTuple):
    """Why a decider wants something: a plain sentence, and the numbers behind it."""

    text: str
    belief: Mapping[str, float] = _NoNumbers()  # The probability of each named fact.
    costs: Mapping[str, float] = _NoNumbers()  # The expected cost of each choice.
    source: str = ""  # A thing with a mode of its own, such as "rule night".

    def __str__(self) -> str:
        return self.text


def idle_reason(output: str) -> str:
    """Return the internal sensor on which a decider may say why it wants nothing of `output`."""
    return f"Why idle {output}"


class Command(NamedTuple):
    """Set `output` to `value` at `time`."""

    time: float
    output: str
    value: Hashable
    reason: Reason
    decider: str
    shadow: bool = False  # It is only shown, and is not to be carried out.


class Veto(NamedTuple):
    """A command that the guard stopped. If still wanted, it is tried again at `retry_at`."""

    command: Command
    why: str
    retry_at: float | None = None


class Step(NamedTuple):
    """An agent's answer to one event. `wake_at` is infinite when it waits for nothing."""

    commands: list[Command]
    vetoes: list[Veto]
    wake_at: float
