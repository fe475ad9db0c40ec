"""What may be commanded, and how its state is read and confirmed."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from tonttu.home.config_fields import attribute as attribute
from tonttu.live.link import Call


def entity_of(name: str) -> str:
    """Return the entity behind a reading or an output."""
    return name.partition(":")[0]


def room_source(room: str) -> str:
    """Return the name under which a room has its mode."""
    return f"room {room}"


@dataclass(frozen=True, slots=True)
class Output:
    """An entity, or an `attribute` of one, that deciders may command."""

    name: str
    source: str = ""  # Whose mode counts where a reason names no source. With none, shadow.
    room: str | None = None  # A person's hold goes on while this room is in use.
    tolerance: float = 0  # A number that is reported this near to the commanded one confirms it.
    deadline_s: float = 10  # For that report.
    hold_s: float = 3600
    is_light: bool = False  # It is kept from flickering, and from going off on thin evidence.
    self_acting: bool = False  # It changes by itself, so only a change in an app is a person's.
    pressed: bool = False  # Each command is a press, which no state confirms.
    hand_back: bool = False  # It returns to the owner's own setting whenever we let go of it.
    make_call: Callable[[Hashable], Call] | None = None

    def call(self, value: Hashable) -> Call:
        """Return the call that sets it. A numeric attribute is set by a number."""
        if self.make_call:
            return self.make_call(value)
        entity, numeric = entity_of(self.name), math.isfinite(_number(value))
        return Call(entity, _number(value) if numeric and entity != self.name else value)

    def agrees(self, one: Hashable, other: Hashable) -> bool:
        """Tell whether two values are the same, as far as the device can tell.

        >>> Output("climate.hall:temperature", tolerance=0.25).agrees(18.9, "19")
        True
        """
        return one == other or abs(_number(one) - _number(other)) <= self.tolerance + 1e-9


class Source(NamedTuple):
    """Something with a mode of its own, named by its kind and name, as "goal film night" is."""

    name: str
    outputs: tuple[str, ...]  # What it commands, as far as is known.


def _number(value: Hashable) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan
