"""A discrimination tree: from a row to the patterns whose constants it has."""

from itertools import chain
from operator import itemgetter
from typing import Any, Generic, TypeVar

from tonttu.rules.tables import Row

Item = TypeVar("Item")
_Wanting = list[tuple[dict[int, Any], Item]]  # Items, each with the values that it wants by column.


class Sieve(Generic[Item]):
    """A node of the tree. It grows its children when a row first reaches it."""

    __slots__ = ("_shared", "_tested", "_wanting", "branches", "column", "items", "other", "plan")
    branches: dict[Any, "Sieve[Item]"]
    other: "Sieve[Item]"

    def __init__(
        self, wanting: _Wanting[Item], shared: _Wanting[Item], tested: tuple[int, ...] = ()
    ) -> None:
        self._wanting, self._shared, self._tested = wanting, shared, tested
        self.column = 0  # The column that picks a branch, or 0 if there is none yet.
        self.items: list[Item] | None = None  # At a leaf, the items that the row satisfies.
        self.plan: Any = None  # What the owner has worked out for a leaf.

    def leaf(self, row: Row) -> "Sieve[Item]":
        node = self
        while node.items is None:
            if node.column:
                node = node.branches.get(row[node.column], node.other)
            else:
                node._grow()
        return node

    def _grow(self) -> None:
        wanting = self._wanting + self._shared
        self._wanting = self._shared = []
        columns = [*chain.from_iterable(map(itemgetter(0), wanting))]
        column = max(set(columns).difference(self._tested), key=columns.count, default=0)
        if not column:
            self.items = list(map(itemgetter(1), wanting))
            return
        tested = (*self._tested, column)
        groups: dict[Any, _Wanting[Item]] = {}
        rest = []
        for entry in wanting:
            if column in entry[0]:
                groups.setdefault(entry[0][column], []).append(entry)
            else:
                rest.append(entry)
        self.branches = {value: Sieve(group, rest, tested) for value, group in groups.items()}
        self.other, self.column = Sieve([], rest, tested), column
