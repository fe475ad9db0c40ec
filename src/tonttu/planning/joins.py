"""Hash joins over sets of atoms, a batch of rows at a time. The grounder is built on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from tonttu.planning.budget import Budget

Row = tuple[str, ...]  # Objects: an atom's arguments, or the values of some variables.
Picker = Callable[[Row], Row]
Members = Mapping[str, None]  # The objects of a type.

_BATCH = 20_000  # Rows made between two looks at the budget.


def picker(positions: Sequence[int]) -> Picker:
    """Return a function that takes these positions from a row, as a row."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class Relation:
    """The arguments for which one predicate can be true. It only grows."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = list(dict.fromkeys(rows))
        self.known = set(self.rows)
        self.indexes: dict[object, _Index] = {}

    def add(self, rows: Iterable[Row]) -> None:
        """Take in the rows that are new."""
        known = self.known
        new = [row for row in dict.fromkeys(rows) if row not in known]
        known.update(new)
        self.rows += new


class Pattern(NamedTuple):
    """An atom to match. Each argument is a slot: a position in the rows being built."""

    relation: Relation
    slots: tuple[int, ...]


class _Index:
    """The values that a pattern's free slots can take, by the values of its bound ones."""

    def __init__(self, relation: Relation, kinds: list[int | Members | None]) -> None:
        """Each argument is bound (None), free with a type, or equal to the argument numbered."""
        self._relation = relation
        self._typed = [(at, kind) for at, kind in enumerate(kinds) if isinstance(kind, dict)]
        self._equal = [(at, kind) for at, kind in enumerate(kinds) if isinstance(kind, int)]
        self._key = picker([at for at, kind in enumerate(kinds) if kind is None])
        self._value = picker([at for at, _ in self._typed])
        self.table: defaultdict[Row, list[Row]] = defaultdict(list)
        self.seen = 0

    def refresh(self) -> int:
        """Take in the relation's new rows, and return how many fit."""
        fresh = self._relation.rows[self.seen :]
        if not fresh:
            return 0
        self.seen += len(fresh)
        for at, members in self._typed:
            fresh = [row for row in fresh if row[at] in members]
        for at, other in self._equal:
            fresh = [row for row in fresh if row[at] == row[other]]
        for key, value in zip(map(self._key, fresh), map(self._value, fresh), strict=True):
            self.table[key].append(value)
        return len(fresh)


class Join:
    """Extends rows of `width` slots by a value for each of `types`, so that all patterns match.

    With `news`, that pattern is matched first, and only to rows that its relation has gained since
    the last run, or after the first `seen`. This is semi-naive evaluation. With `only`, rows are
    cut down to those slots, which the patterns must cover.
    """

    def __init__(
        self,
        width: int,
        types: Sequence[Members],
        patterns: Sequence[Pattern],
        news: Pattern | None = None,
        seen: int = 0,
        only: Sequence[int] = (),
    ) -> None:
        self._free = dict(enumerate(types, width))
        self._position = {slot: slot for slot in range(width)}
        self._steps: list[tuple[Picker, _Index]] = []
        self._news = self._match(news, shared=False) if news else None
        if self._news:
            self._news.seen = seen
        waiting = [pattern for pattern in patterns if pattern is not news]
        while waiting:
            waiting.remove(best := min(waiting, key=self._fan_out))
            self._match(best)
        for slot, members in self._free.items():
            if slot not in self._position and not only:
                self._match(Pattern(Relation(zip(members)), (slot,)))
        self._ordered = picker([self._position[slot] for slot in only or sorted(self._position)])

    def _fan_out(self, pattern: Pattern) -> float:
        """Guess how many rows each row becomes, as if the relation were a cube."""
        free = [slot for slot in pattern.slots if slot not in self._position]
        if not free:
            return 0
        size = max(len(pattern.relation.rows), len(self._free[free[0]]))
        unconnected = len(free) == len(pattern.slots)
        return float(size ** (len(free) / len(pattern.slots))) * (1000 if unconnected else 1)

    def _match(self, pattern: Pattern, *, shared: bool = True) -> _Index:
        relation, slots = pattern
        position = self._position
        key = picker([position[slot] for slot in slots if slot in position])
        kinds: list[int | Members | None] = [
            None if slot in position else self._free[slot] if first == at else first
            for at, slot in enumerate(slots)
            for first in [slots.index(slot)]
        ]
        for slot in slots:
            position.setdefault(slot, len(position))
        indexes = relation.indexes if shared else {}
        signature = tuple(id(kind) if isinstance(kind, dict) else kind for kind in kinds)
        if signature not in indexes:
            indexes[signature] = _Index(relation, kinds)
        self._steps.append((key, indexes[signature]))
        return indexes[signature]

    def run(self, rows: list[Row], budget: Budget) -> Iterator[list[Row]]:
        """Yield the extended rows in batches, so that no product can outrun the budget."""
        if self._news:
            self._news.table.clear()
            if not self._news.refresh():
                return
        budget.spend(150 * sum([index.refresh() for _, index in self._steps]))
        waiting = [(0, rows)]
        while waiting:
            depth, rows = waiting.pop()
            if depth == len(self._steps):
                yield list(map(self._ordered, rows))
                continue
            key, index = self._steps[depth]
            matches = list(map(index.table.get, map(key, rows)))
            size = sum(map(len, filter(None, matches)))
            if size > _BATCH and len(rows) > 1:
                part = max(1, len(rows) * _BATCH // size // 2)
                waiting += [(depth, rows[at : at + part]) for at in range(0, len(rows), part)][::-1]
            elif size:
                budget.spend()
                pairs = zip(rows, matches, strict=True)
                rows = [row + more for row, found in pairs if found for more in found]
                waiting.append((depth + 1, rows))
