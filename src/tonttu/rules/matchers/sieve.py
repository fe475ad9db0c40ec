"""A discrimination tree: from a row to the patterns whose constants it has."""

from collections import Counter
from itertools import chain
from operator import itemgetter
from typing import Any, Generic, TypeVar

from tonttu.rules.tables import Row

Item = TypeVar("Item")
_Wanting = list[tuple[dict[int, Any], Item]]  # Items, each with the values that it wants by column.
_MOST_COPIES = 4096  # Of items that do not test a column, among the branches for that column.
_FEW = 64  # Such items that are always copied.


class Sieve(Generic[Item]):
    """A node of the tree. It grows its children when a row first reaches it."""

    __slots__ = ("_beside", "_tested", "_wanting", "branches", "column", "items", "other", "plan")
    branches: dict[Any, "Sieve[Item]"]
    other: "Sieve[Item]"  # For the items that do not test the column.

    def __init__(self, wanting: _Wanting[Item], tested: tuple[int, ...] = ()) -> None:
        self._wanting, self._tested = wanting, tested
        self.column = 0  # The column that picks the one child to go on to, if there is one.
        self._beside = 0  # Or the column that picks a branch to go on to as well as `other`.
        self.items: list[Item] | None = None  # At a leaf, the items that the row satisfies.
        self.plan: Any = None  # What the owner has worked out for a leaf.

    def leaves(self, row: Row) -> "list[Sieve[Item]]":
        """Return the leaves that a row reaches. Most rows reach one."""
        node = self
        while node.items is None:
            if node.column:
                node = node.branches.get(row[node.column], node.other)
            elif node._beside:
                branch = node.branches.get(row[node._beside])
                return node.other.leaves(row) + (branch.leaves(row) if branch else [])
            else:
                node._grow()
        return [node]

    def _grow(self) -> None:
        wanting = self._wanting
        del self._wanting
        columns = Counter(chain.from_iterable(map(itemgetter(0), wanting)))
        column = max(columns.keys() - self._tested, key=columns.__getitem__, default=0)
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
        self.other = Sieve(rest, tested)
        if len(rest) * len(groups) > _MOST_COPIES and len(rest) > _FEW:
            self._beside, rest = column, []
        else:
            self.column = column
        self.branches = {value: Sieve(group + rest, tested) for value, group in groups.items()}
