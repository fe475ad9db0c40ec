"""A tree in the flat arrays that the kernel reads, to answer for whole tables."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError
from tonttu.core.columns import Column, as_columns
from tonttu.trees._descent import NODE, Cells, Floats, descend
from tonttu.trees.nodes import DEPTH, Choice, Leaf, Node

_CELLS = 2**16  # A table is copied this much at a time, which the processor's cache holds.
_IN_PLACE = np.dtype(float), np.dtype(np.float32)


class Flat:
    """Answers are in the order of `labels`."""

    def __init__(self, root: Node, labels: Sequence[Hashable]) -> None:
        self._asked: dict[tuple[str, bool], int] = {}  # Each column, and whether it is a choice's.
        self._codes: dict[str, dict[Hashable, int]] = {}
        number = {label: at for at, label in enumerate(labels)}
        found, nodes, links = [(root, 1.0)], [], list[int]()

        def link(branch: Node, whole: float) -> int:
            found.append((branch, whole and branch.weight / whole))
            return ~(len(found) - 1) if isinstance(branch, Leaf) else len(found) - 1

        for index, (node, share) in enumerate(found):
            if isinstance(node, Leaf):
                nodes.append((0, 0, 0, number[node.label], 0.0, 0, share))
                continue
            if isinstance(node, Choice):
                code = self._codes.setdefault(node.column, {})
                taken = {
                    code.setdefault(value, len(code)): link(branch, node.weight)
                    for value, branch in node.branches.items()
                }
                other, most = link(node.otherwise, 0.0), max(taken, default=-1) + 1
                own = [~index, other, *(taken.get(each, other) for each in range(most + 1))]
                at = -0.5
            else:
                own = [~index, link(node.at_most, node.weight), link(node.above, node.weight)]
                at, most = node.at, 0
            kind = node.column, isinstance(node, Choice)
            column = self._asked.setdefault(kind, len(self._asked))
            nodes.append((column, len(links), len(links) + len(own), 0, at, most, share))
            links += own
        shares = np.zeros((len(found), len(labels)))
        for index, (node, _) in enumerate(found):
            for label, chance in node.chances.items() if isinstance(node, Leaf) else ():
                shares[index, number[label]] = chance
        widest = max(end - first for _, first, end, *_ in nodes)
        self._fan = min(len(nodes), DEPTH.most * widest)
        self._nodes, self._links = np.array(nodes, NODE), np.array(links, np.int32)
        self._shares, self._names = shares, tuple({name: 0 for name, _ in self._asked})

        # A matrix is read in place if the tree asks only for its numbers, as x0, x1 and so on.
        named = [re.fullmatch(r"x(0|[1-9][0-9]{0,8})", name) for name in self._names]
        self._matrix_nodes, self._least_width = self._nodes, math.inf
        if named and all(named) and not self._codes:
            places = np.array([int(name[1:]) for name in self._names])
            self._matrix_nodes, self._least_width = self._nodes.copy(), int(places.max()) + 1
            self._matrix_nodes["column"] = places[self._nodes["column"]]

    def answers(self, table: Any, *, chances: bool) -> tuple[NDArray[np.intp], Floats]:
        """Return each row's label by number and, if asked for, its (rows, labels) chances."""
        if (
            type(table) is np.ndarray
            and table.ndim == 2
            and table.dtype in _IN_PLACE
            and (table.flags.c_contiguous or table.flags.f_contiguous)
            and table.shape[1] >= self._least_width
        ):
            rows, nodes, parts = len(table), self._matrix_nodes, iter([table.T])
        else:
            columns, rows = as_columns(table, only=self._names)
            nodes, parts = self._nodes, self._parts(columns, rows)
        best, start = np.empty(rows, np.intp), 0
        found = np.empty((rows * chances, self._shares.shape[1]))
        for cells in parts:
            part = slice(start, start + cells.shape[1])
            flat, (across, down) = cells.ravel("K"), (x // cells.itemsize for x in cells.strides)
            flat.flags.writeable = False  # Or Numba would compile again for a table that is not.
            row, column = descend(
                nodes, self._links, self._shares, self._fan,
                flat, down, across, best[part], found[part],
            )  # fmt: skip
            if row >= 0:
                name = list(self._asked)[column][0] if nodes is self._nodes else f"x{column}"
                raise InputError(f"the tree needs a value for {name!r} in row {start + row}")
            start = part.stop
        return best, found

    def _parts(self, columns: dict[str, Column], rows: int) -> Iterator[Cells]:
        """Yield (columns, some rows) as numbers, in one array that is written over each time."""
        sources = [self._source(name, choice, columns[name]) for name, choice in self._asked]
        step = max(_CELLS // max(len(sources), 1), 1024)
        part = np.empty((len(sources), min(step, rows)))
        for start in range(0, rows, step):
            for out, (cells, codes) in zip(part[:, : rows - start], sources, strict=True):
                some = cells[start : start + step]
                out[:] = some if codes is None else codes.take(some)
            yield part

    def _source(self, name: str, choice: bool, column: Column) -> tuple[Any, Floats | None]:
        """Return a column's cells and, if those are indices, the tree's number for each."""
        if choice:
            code, (cells, values) = self._codes[name], column.as_nominal()
            return cells, np.array([*(code.get(value, -1) for value in values or ()), np.nan])
        if column.values is None or not len(column.cells):
            return column.cells, None
        numbers = np.array([*(x if isinstance(x, Real) else np.nan for x in column.values), np.nan])
        if len(odd := column.cells[(column.cells >= 0) & np.isnan(numbers.take(column.cells))]):
            raise InputError(f"column {name!r} must hold numbers, not {column.values[odd[0]]!r}")
        return column.cells, numbers
