"""An agent's readings as facts in a rule engine."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tonttu.rules import Engine, Fact

Fields = tuple[Hashable, ...]
"""An ordered fact: its name, and then its fields."""

MOST_FIRINGS = 10_000  # For one event or one command.
_UNSEEN = object()


class Vocabulary:
    """How rules speak of an agent's world. This one has `(state NAME VALUE)` for each reading."""

    inputs: Collection[str] | None = None  # The readings that rules see; None means all.
    has_changes = True  # Whether rules read `changed` facts, which cost time to make.

    def constants(self) -> Iterable[Fields]:
        """Return the facts that always hold."""
        return ()

    def facts(self, name: str, value: Hashable, before: Iterable[Fields]) -> Iterable[Fields]:
        """Return the facts that hold while `name` has `value`, in place of those `before`."""
        return [("state", name, value)]

    def to_rules(self, name: str, value: Hashable) -> Hashable:
        """Return a value as rules spell it, or None if a change to it is no event for them."""
        return value

    def from_rules(self, output: str, value: Hashable) -> Hashable:
        """Return a value that a rule gives to `output` as the agent spells it."""
        return value


class Mirror:
    """Keeps an engine's facts in step with readings. A fact that still holds is left alone."""

    def __init__(self, engine: "Engine", vocabulary: Vocabulary) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        self._values: dict[str, object] = {}
        self.facts: dict[str, dict[Fields, Fact]] = {}  # By the reading that they come from.

    def put(self, name: str, facts: Iterable[Fields]) -> None:
        """Replace the facts that come from `name`."""
        old = self.facts.get(name, {})
        wanted = dict.fromkeys(facts)
        for fields, fact in old.items():
            if fields not in wanted:
                fact.retract()
        self.facts[name] = {
            fields: old.get(fields) or self._engine.assert_fact(str(fields[0]), *fields[1:])
            for fields in wanted
        }

    def adopt(self, name: str, facts: Iterable["Fact"]) -> None:
        """Take restored facts as those of `name`. They hold until its next reading."""
        self.facts[name] = {(fact.name, *fact.fields[0]): fact for fact in facts}
        if name and not (self._vocabulary.inputs is None or name in self._vocabulary.inputs):
            self.put(name, ())

    def show(self, name: str, value: Hashable) -> None:
        """Take in one reading."""
        if self._values.get(name, _UNSEEN) != value:
            self._values[name] = value
            self.put(name, self._vocabulary.facts(name, value, self.facts.get(name, ())))

    def show_all(self, readings: Mapping[str, Hashable]) -> None:
        """Take in each of the readings that rules see."""
        inputs = self._vocabulary.inputs
        for name in readings if inputs is None else inputs:
            if name in readings:
                self.show(name, readings[name])
