"""Facts, and the working memory that asserts, modifies and retracts them."""

import warnings
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tonttu.core import InputError
from tonttu.rules.tables import FIRST_SLOT, TABLE, Row
from tonttu.rules.templates import Fields, Template
from tonttu.rules.values import Address, to_python

if TYPE_CHECKING:
    from tonttu.rules.matchers.inplace import Route
    from tonttu.rules.model import Activation, Match


class Fact(Address):
    """A handle on a fact. It stays valid through `modify`, and `str` gives CLIPS's text.

    `fact["room"]` reads a slot, and `fact[0]` a field of an ordered fact.
    """

    __slots__ = ("fields", "origin", "route", "rows", "template", "time")
    fields: Fields
    origin: "Activation | None"  # The firing that last asserted or modified it.
    route: "Route | None"
    rows: list[Row]
    template: Template
    time: int  # When it was last asserted or modified; 0 once it is retracted.

    @classmethod
    def detached(cls, template: Template, fields: Fields, index: int = 0) -> "Fact":
        """Return a fact that is not in memory."""
        fact = cls()
        fact.template, fact.fields, fact.index = template, fields, index
        fact.time, fact.rows, fact.origin, fact.route = 0, [], None, None
        return fact

    @property
    def name(self) -> str:
        """The name of its template."""
        return self.template.name

    @property
    def exists(self) -> bool:
        """Whether it has not been retracted."""
        return self.time > 0

    @property
    def slots(self) -> dict[str, Any]:
        """Its values by slot name. An ordered fact has the one slot "implied"."""
        return dict(zip(self.template.numbers, map(to_python, self.fields), strict=True))

    def as_object(self) -> Any:
        """Return a copy as an instance of the dataclass that defined its template."""
        if self.template.dataclass is None:
            raise InputError(f"{self.name!r} was not defined by a dataclass")
        return self.template.dataclass(**self.slots)

    def modify(self, /, **slots: object) -> "Fact":
        """Change some slots, and return this fact.

        If that makes it equal to another fact, this one is retracted and the other is returned.
        """
        if not self.time:
            raise InputError(f"{self!r} cannot be modified: it has been retracted")
        template = self.template
        fields, changed = [*self.fields], 0
        for name, value in slots.items():
            number, as_given = template.as_given.get(name) or (template.number(name), ())
            kind = value.__class__
            if kind not in as_given or (kind is float and value.is_integer()):  # type: ignore[attr-defined]
                value = template.slots[number].admit(value)
            fields[number] = value
            changed |= 1 << number
        return template.memory.update(self, tuple(fields), changed) or self

    def retract(self) -> None:
        """Remove the fact, if it is still there."""
        self.template.memory.remove(self)

    def __getitem__(self, slot: str | int) -> Any:
        if isinstance(slot, str):
            return to_python(self.fields[self.template.number(slot)])
        return to_python((self.fields[0] if self.template.ordered else self.fields)[slot])

    def __str__(self) -> str:
        return self.template.show(self.fields)

    def __repr__(self) -> str:
        return f"<f-{self.index} {self}>"


class Memory:
    """The facts. Every change is one event, with its own time, of which `changed` is told.

    A modification is two events, a retraction and an assertion, as in CLIPS.
    """

    changed: Callable[[list[Row], int, bool], None]  # Rows, time, and whether asserted.
    update: Callable[[Fact, Fields, int], Fact | None]  # See `InPlace.update`.

    def __init__(self) -> None:
        self.time = 0
        self.epoch = 0  # Goes up when the indexes of a steady template may gain or lose a key.
        self.changes: dict[Template, int] = {}  # When those of each template last may have.
        self.version = 0  # Goes up when the indexes, the rules or the watchers change.
        self.last_index = 0
        self.origin: Activation | None = None  # The rule that is firing.
        self.support: Match | None = None  # What its `logical` conditions matched.
        self.supports: dict[Fact, dict[Match, None]] = {}
        self.unsupported: deque[Fact] = deque()
        self.watcher: Callable[[str, Fact], None] | None = None
        self.duplicates = False
        self.frozen = False  # Conditions are being tested.
        self._dropping = False

    def tick(self) -> int:
        """Return the time for a new event."""
        self.time += 1
        return self.time

    def add(self, template: Template, fields: Fields) -> Fact | None:
        """Assert a fact, or return the equal one. Without its logical support, return None."""
        fact = Fact()
        fact.template, fact.index = template, self.last_index + 1
        return self.enter(fact, fields)

    def change(self, fact: Fact, fields: Fields, slots: int = -1) -> Fact | None:
        """Give a fact new fields, of which `slots` has a bit set for each that may differ.

        The result is as for `add`.
        """
        if not fact.time:
            # CLIPS says so and goes on, and programs are written to that.
            warnings.warn(f"{fact!r} was not modified: it has been retracted", stacklevel=1)
            return None
        if fields == fact.fields:
            return fact
        template, old = fact.template, fact.rows
        by_fields = template.by_fields
        watched = template.is_tracked or self.watcher or self.duplicates or self.support
        quick = template.is_flat and not (watched or self.frozen or template.unlisted)
        if quick and by_fields.setdefault(fields, fact) is fact:
            # Nothing looks at the facts between the two events, so the row moves in one step.
            by_fields.pop(fact.fields, None)
            table = old[0][TABLE]
            time = self.time = fact.time = self.changes[template] = self.time + 2
            rows = fact.rows = [[time, 0, fact, table, *fields]]
            table.drop(old[0], rows[0], slots << FIRST_SLOT)
            fact.fields, fact.origin, fact.route = fields, self.origin, None
            self.epoch += template.is_steady
            self.changed(old, time - 1, False)
            self.changed(rows, time, True)
            return fact
        self._leave(fact)
        try:
            return self.enter(fact, fields)
        finally:
            if not fact.time:
                del fact.template.by_index[fact.index]

    def remove(self, fact: Fact) -> None:
        """Retract a fact, if it is still there."""
        if fact.time:
            self._leave(fact)
            del fact.template.by_index[fact.index]

    def enter(self, fact: Fact, fields: Fields) -> Fact | None:
        """Put a fact that has its template and index into memory. The result is as for `add`."""
        template, support = fact.template, self.support
        if self.frozen:
            raise InputError("a condition cannot change the facts")
        if support and not support.holds:
            return None
        if template.unlisted:
            template.relist()
        equal = template.by_fields.get(fields)
        if equal is not None and not self.duplicates:
            if support is None:
                self._unsupport(equal)
            elif equal in self.supports:
                self.rest_on(equal, support)
            return equal
        time = self.time + 1
        rows: list[Row] = []
        for table in template.tables:  # This can fail, so it comes before any index is touched.
            rows += table.rows_of(fact, fields, time)
        for row in rows:
            for key_in, index, _ in row[TABLE].indexes:
                index[key_in(row)].append(row)
        fact.rows = rows
        fact.time = self.time = self.changes[template] = time
        fact.fields, fact.origin, fact.route = fields, self.origin, None
        self.epoch += template.is_steady
        template.by_fields[fields] = template.by_index[fact.index] = fact
        if fact.index > self.last_index:
            self.last_index = fact.index
        if support:
            self.rest_on(fact, support)
        if self.watcher:
            self.watcher("==>", fact)
        self.changed(rows, time, True)
        if self.unsupported:
            self.drop_unsupported()
        return fact

    def _leave(self, fact: Fact) -> None:
        if self.frozen:
            raise InputError("a condition cannot change the facts")
        if self.watcher:
            self.watcher("<==", fact)
        rows, template = fact.rows, fact.template
        if template.unlisted:
            template.relist()
        template.by_fields.pop(fact.fields, None)
        for row in rows:
            row[TABLE].drop(row)
        fact.time, fact.rows, fact.origin, fact.route = 0, [], None, None
        if self.supports:
            self._unsupport(fact)
        self.epoch += template.is_steady
        self.time = self.changes[template] = time = self.time + 1
        self.changed(rows, time, False)
        if self.unsupported:
            self.drop_unsupported()

    def rest_on(self, fact: Fact, support: "Match") -> None:
        """Make a match of logical conditions one reason for a fact to exist."""
        self.supports.setdefault(fact, {})[support] = None
        fact.template.track()
        support.facts[fact] = None

    def withdraw(self, support: "Match") -> None:
        """Take away one reason, and mark the facts that have no other."""
        for fact in support.facts:
            del self.supports[fact][support]
            if not self.supports[fact]:
                del self.supports[fact]
                self.unsupported.append(fact)
        support.facts.clear()

    def drop_unsupported(self) -> None:
        """Retract the marked facts, and those that rest on them, without recursion."""
        if not self._dropping:
            self._dropping = True
            try:
                while self.unsupported:
                    self.remove(self.unsupported.popleft())
            finally:
                self._dropping = False

    def _unsupport(self, fact: Fact) -> None:
        for support in self.supports.pop(fact, ()):
            del support.facts[fact]
