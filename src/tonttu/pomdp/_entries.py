"""A table given as entries with wildcards, where a later entry replaces an earlier one."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import Limit
from tonttu.pomdp.model import Floats, Indices

ENTRIES = Limit("entries in one table of a file", 2**25)  # Each takes 90 bytes while it is read.
ANY = -1


class Entries:
    """Holds the entries as they are, so a wildcard costs nothing until its cells are needed.

    >>> table = Entries(2, 2)
    >>> table.add([[ANY, ANY], [0, 1]], [5.0, 0.0], [0, 1])
    >>> table.cells()[0].tolist()
    [[0, 0], [1, 0], [1, 1]]
    """

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self._parts = [(np.empty((0, len(shape)), np.intp), np.empty(0), np.empty(0, np.intp))]
        self._count = 0

    def add(self, where: ArrayLike, values: ArrayLike, ranks: ArrayLike) -> None:
        """Take entries as (entries, axes). Of two for one cell, the higher rank holds."""
        cells = np.asarray(where, np.intp).reshape(-1, len(self.shape))
        self._count += len(cells)
        ENTRIES.check(self._count)
        count = len(cells)
        self._parts.append((cells, np.full(count, values, float), np.full(count, ranks, np.intp)))

    def names(self, axis: int) -> bool:
        """Tell whether any entry has more than a wildcard on this axis."""
        return any((cells[:, axis] != ANY).any() for cells, _, _ in self._parts)

    def at(self, cells: Indices) -> tuple[Floats, Indices]:
        """Return the value of each cell, and the rank of the entry that gave it, or -1."""
        found, ranked = np.zeros(len(cells)), np.full(len(cells), -1)
        for strides, keys, values, ranks in self._patterns():
            wanted = cells @ strides
            order = np.lexsort((ranks, keys))
            last = order[keys[order].searchsorted(wanted, "right") - 1]
            wins = (keys[last] == wanted) & (ranks[last] > ranked)
            found[wins], ranked[wins] = values[last[wins]], ranks[last[wins]]
        return found, ranked

    def cells(self) -> tuple[Indices, Floats, Indices]:
        """Return the cells that are not 0, in order, with their values and ranks."""
        covered, count = [np.empty(0, np.intp)], 0
        for strides, keys, values, _ in self._patterns():
            flat, free = _distinct(keys[values != 0]), np.flatnonzero(strides == 0)
            count += len(flat) * math.prod(self.shape[axis] for axis in free)
            ENTRIES.check(count)
            for axis in free:
                flat = (flat[:, None] + np.arange(self.shape[axis]) * self._stride(axis)).ravel()
            covered.append(flat)
        cells = np.column_stack(np.unravel_index(_distinct(np.concatenate(covered)), self.shape))
        values, ranks = self.at(cells)
        return cells[values != 0], values[values != 0], ranks[values != 0]

    def _stride(self, axis: int | np.integer) -> int:
        return math.prod(self.shape[axis + 1 :])

    def _patterns(self) -> Iterator[tuple[Indices, Indices, Floats, Indices]]:
        """Yield the entries by where their wildcards are. Such an axis has a stride of 0."""
        cells, values, ranks = (np.concatenate(part) for part in zip(*self._parts, strict=True))
        axes = np.arange(len(self.shape))
        patterns = (cells != ANY) @ (1 << axes)
        for pattern in np.flatnonzero(np.bincount(patterns)):
            strides = np.array([self._stride(axis) for axis in axes]) * (pattern >> axes & 1)
            chosen = patterns == pattern
            yield strides, cells[chosen] @ strides, values[chosen], ranks[chosen]


def _distinct(keys: Indices) -> Indices:
    ordered = np.sort(keys)  # Many times faster than the hashing of `np.unique`.
    return ordered[np.diff(ordered, prepend=-1) > 0]
