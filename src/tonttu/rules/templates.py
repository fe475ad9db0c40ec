"""Templates: the slots that a kind of fact has, and what each may hold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tonttu.core import InputError, did_you_mean
from tonttu.rules.cutting import cutter
from tonttu.rules.tables import Layout, Table
from tonttu.rules.values import NUMBERS, String, Value, Whole, from_python, written

if TYPE_CHECKING:
    from tonttu.rules.facts import Fact, Memory

Fields = tuple[Value, ...]


@dataclass(eq=False, slots=True)
class Slot:
    """One slot. `default` is None if a value must be given."""

    name: str
    many: bool = False
    default: Callable[[], Value] | None = None
    dynamic: bool = False  # Whether the default is worked out anew for each fact.
    types: frozenset[type] | None = None
    type_names: str = ""
    allowed: dict[type, tuple[Value, ...]] = field(default_factory=dict)
    span: tuple[float, float] = (-math.inf, math.inf)
    count: tuple[float, float] = (0, math.inf)
    checked: bool = False  # Whether it restricts its values at all.

    def check(self, value: Value) -> None:
        """Refuse a value, or one field of a multifield, that the slot may not hold."""
        kind = value.__class__
        if self.types is not None and kind not in self.types:
            fault = f"takes {self.type_names}"
        elif value not in self.allowed.get(kind, (value,)):
            fault = f"takes one of {written(self.allowed[kind])}"
        elif kind in NUMBERS and (value < self.span[0] or value > self.span[1]):
            fault = f"takes {self.span[0]} to {self.span[1]}"
        else:
            return
        looks_numeric = kind is str and value[:1].isdigit()  # As the host's "12" does.
        shown = f"the symbol {value}" if looks_numeric else written(value)
        raise InputError(f"slot {self.name!r} {fault}, not {shown}")

    def takes_any(self, kind: type) -> bool:
        """Tell whether every value of a type is right for the slot."""
        open_ended = kind not in self.allowed and self.span == (-math.inf, math.inf)
        return not self.many and open_ended and (self.types is None or kind in self.types)

    def check_count(self, count: int) -> None:
        """Refuse a number of fields that the slot may not hold."""
        least, most = self.count if self.many else (1, 1)
        if not least <= count <= most:
            wanted = least if least == most else f"{least} to {most}"
            raise InputError(f"slot {self.name!r} takes {wanted} value(s), not {count}")

    def admit(self, given: object) -> Value:
        """Return the host's value as the slot holds it, or refuse it."""
        value = from_python(given)
        if value.__class__ is not tuple:
            if not (self.checked or self.many):
                return value
            value = (value,)
        self.check_count(len(value))
        if self.checked:
            value = tuple(map(self._adapt, value))
        return value if self.many else value[0]

    def _adapt(self, value: Value) -> Value:
        if self.types is not None and value.__class__ not in self.types:
            if value.__class__ is str and String in self.types:
                value = String(value)
            elif value.__class__ is int and Whole in self.types:
                value = Whole(value)
        self.check(value)
        return value


class Template:
    """A kind of fact, with the facts of that kind. An ordered fact has one multislot."""

    cutter = staticmethod(cutter)

    def __init__(
        self, name: str, module: str, memory: "Memory", slots: Sequence[Slot] | None = None
    ) -> None:
        self.name, self.module, self.memory = name, module, memory
        self.ordered = slots is None
        self.slots = [Slot("implied", True, tuple)] if slots is None else list(slots)
        self.numbers = {slot.name: number for number, slot in enumerate(self.slots)}
        # A Python keyword argument cannot hold a hyphen.
        self.keywords = {key.replace("-", "_"): n for key, n in self.numbers.items()} | self.numbers
        # Each slot's number, and the common types that it takes from the host as they are,
        # but for whole floats.
        self.as_given: dict[str, tuple[int, set[type]]] = {
            name: (number, set(filter(self.slots[number].takes_any, (int, str, float))))
            for name, number in self.keywords.items()
        }
        self.text = ""
        self.used = False  # Whether any loaded code names it.
        self.dataclass: type | None = None
        self.by_fields: dict[Fields, Fact] = {}
        self.unlisted: list[Fact] = []  # Left out of `by_fields` while they change in place.
        self.is_steady = True  # Whether facts that change in place rely on its keys.
        self.is_tracked = False  # Whether any match that is kept reads or supports its facts.
        self.by_index: dict[int, Fact] = {}
        self.tables: list[Table] = []  # Those that rules read, which are kept up to date.
        self.is_flat = False  # Whether that is one table, with no layout.
        self._layouts: dict[Layout, Table] = {}

    def track(self) -> None:
        """From now on, have each change to its facts made in full, as two events."""
        if not self.is_tracked:
            self.is_tracked = True
            self.memory.version += 1

    def relist(self) -> None:
        """Bring `by_fields` up to date."""
        for fact in self.unlisted:
            assert fact.route
            self.by_fields[fact.fields], fact.route.listed = fact, True
        self.unlisted.clear()

    def number(self, slot: str) -> int:
        """Return the number of the slot with that name."""
        if slot not in self.keywords:
            hint = did_you_mean(slot, self.numbers)
            raise InputError(f"{self.name!r} has no slot {slot!r}.{hint}")
        return self.keywords[slot]

    def table(self, layout: Layout) -> Table:
        """Return the one table that has this layout."""
        if layout not in self._layouts:
            self._layouts[layout] = Table(self, layout)
        return self._layouts[layout]

    def default(self, number: int) -> Callable[[], Value]:
        """Return what gives a slot's default, or refuse a slot that has none."""
        slot = self.slots[number]
        if slot.default is None:
            raise InputError(f"{self.name!r} needs a value for its slot {slot.name!r}")
        return slot.default

    def admit(self, given: Mapping[str, object]) -> Fields:
        """Return the fields of a fact from the host's slot values and the defaults."""
        values = {self.number(name): value for name, value in given.items()}
        return tuple(
            [
                slot.admit(values[number]) if number in values else self.default(number)()
                for number, slot in enumerate(self.slots)
            ]
        )

    def show(self, fields: Fields, *, escape: bool = False) -> str:
        """Return a fact of this kind as CLIPS prints it."""

        def part(name: str, value: Value) -> str:
            return written((name, *(value if isinstance(value, tuple) else [value])), escape=escape)

        if self.ordered:
            return part(self.name, fields[0])
        return f"({' '.join([self.name, *map(part, self.numbers, fields)])})"
