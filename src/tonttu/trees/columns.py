"""Any kind of table as typed columns, and a whole table's way down a tree."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence, Sized
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError, did_you_mean
from tonttu.trees.nodes import Choice, Leaf, Node, children, is_missing

Floats = NDArray[np.float64]


class CellError(InputError, TypeError):
    """A cell holds a list or the like. scikit-learn expects a `TypeError` for that."""


class Column(NamedTuple):
    """Numbers or, if there are `values`, indices into those. NaN marks a missing one."""

    cells: Floats
    values: list[Hashable] | None = None

    def as_nominal(self) -> "Column":
        """Return the column with each distinct number as a value of its own."""
        if self.values is not None:
            return self
        values, codes = np.unique(self.cells, return_inverse=True)
        known = [int(x) if x.is_integer() else x for x in values[~np.isnan(values)].tolist()]
        return Column(np.where(np.isnan(self.cells), np.nan, codes), list(known))


class Columns(NamedTuple):
    """A table."""

    by_name: dict[str, Column]
    rows: int


def is_named(table: Any) -> bool:
    """Tell whether a table names its columns: a data frame, a mapping or a list of mappings."""
    if hasattr(table, "tocsr"):  # One kind of sparse matrix is a mapping.
        return False
    records = isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)
    return records or isinstance(table, Mapping) or hasattr(table, "columns")


def as_columns(table: Any, only: Collection[str] | None = None) -> Columns:
    """Read a named table, or else a matrix whose columns are then named x0, x1 and so on."""
    if isinstance(table, Columns):
        return table
    if not is_named(table):
        matrix = table if isinstance(table, np.ndarray) else np.array(table, object)
        if matrix.ndim != 2:
            raise InputError(f"a table must have shape (rows, columns), not {matrix.shape}")
        table, rows = {f"x{at}": cells for at, cells in enumerate(matrix.T)}, len(matrix)
    elif isinstance(table, list):
        found = dict.fromkeys(key for row in table for key in row)
        table, rows = {key: [row.get(key) for row in table] for key in found}, len(table)
    else:
        first = next(iter(table.values()), ()) if isinstance(table, Mapping) else table
        rows = len(first) if isinstance(first, Sized) else 0
    keys = list(getattr(table, "columns", table))
    names = {str(key): key for key in keys}
    if len(names) < len(keys):
        twice = next(str(key) for key in keys if list(map(str, keys)).count(str(key)) > 1)
        raise InputError(f"two columns are named {twice!r}")
    columns = {}
    for name in names if only is None else only:
        if name not in names:
            hint = did_you_mean(name, names).replace("Did you mean", "Is it")
            raise InputError(f"the table has no column {name!r}.{hint}")
        columns[name] = column = as_column(table[names[name]], f"column {name!r}")
        if len(column.cells) != rows:
            raise InputError(f"column {name!r} has {len(column.cells)} rows, not {rows}")
    return Columns(columns, rows)


def as_column(given: Any, what: str) -> Column:
    """Read one column. Numbers are numeric; text, booleans and categories are nominal."""
    if isinstance(given, str) or hasattr(given, "columns") or not hasattr(given, "__iter__"):
        found = repr(given) if isinstance(given, str | Real | None) else type(given).__name__
        raise InputError(f"{what} must list one value for each row, not be {found}")
    if hasattr(getattr(given, "dtype", None), "ordered"):  # A pandas category.
        codes = np.asarray(getattr(given, "array", given).codes)
        return Column(np.where(codes < 0, np.nan, codes), given.dtype.categories.tolist())
    cells = np.asarray(given) if hasattr(given, "dtype") else np.fromiter(given, object)
    if cells.ndim != 1 or cells.dtype.kind not in "fiubOUST":
        raise InputError(f"{what} must hold one number or text a row, not {cells.dtype.name}")
    if cells.dtype.kind in "fiu":
        return Column(cells.astype(float))
    code: dict[Hashable, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code.__getitem__, cells.tolist()), np.intp, len(cells))
    except TypeError as error:
        fault = f"each cell of the table argument must be a string or a number ({error})"
        raise CellError(f"{what}: {fault}") from None
    values: list[Any] = [x.item() if isinstance(x, np.generic) else x for x in code]
    missing = np.array([is_missing(value) for value in values], bool)
    numeric = np.array([isinstance(x, Real) and not isinstance(x, bool) for x in values], bool)
    if (numeric | missing).all():
        return Column(np.where(missing, np.nan, np.array(values, object)).astype(float)[codes])
    if (numeric & ~missing).any():
        one, other = (
            int(kind[codes].argmax()) for kind in (numeric & ~missing, ~numeric & ~missing)
        )
        found = f"{cells[one]!r} in row {one} and {cells[other]!r} in row {other}"
        raise InputError(f"{what} mixes numbers with other values: {found}")
    return Column(np.where(missing[codes], np.nan, codes), values)


def descend(root: Node, table: Columns, labels: Sequence[Hashable]) -> Floats:
    """Return (rows, labels): each row's chances, as `Tree.chances_one` gives them."""
    index = {label: at for at, label in enumerate(labels)}
    chances = np.zeros((len(labels), table.rows))
    nominal: dict[str, tuple[Floats, dict[Hashable, int]]] = {}
    pending = [(root, np.arange(table.rows), np.ones(table.rows))]
    while pending:
        node, rows, weights = pending.pop()
        if isinstance(node, Leaf):
            for label, chance in node.chances.items():
                chances[index[label], rows] += chance * weights
            continue
        column = table.by_name[node.column]
        if isinstance(node, Choice):
            if node.column not in nominal:
                codes, values = column.as_nominal()
                nominal[node.column] = codes, {value: at for at, value in enumerate(values or ())}
            codes, code = nominal[node.column]
            cells = codes[rows]
            ways = [(branch, cells == code.get(x, -1)) for x, branch in node.branches.items()]
            ways.append((node.otherwise, ~np.any([np.isnan(cells), *(x for _, x in ways)], axis=0)))
        else:
            if column.values is not None and not np.isnan(column.cells).all():
                value = column.values[int(np.nanmin(column.cells))]
                raise InputError(f"column {node.column!r} must hold numbers, not {value!r}")
            cells = column.cells[rows]
            ways = [(node.at_most, cells <= node.at), (node.above, cells > node.at)]
        missing, trained = np.isnan(cells), len(children(node)) * bool(np.isnan(cells).any())
        if trained and not node.weight:
            raise InputError(
                f"the tree needs a value for {node.column!r} in row {rows[missing][0]}"
            )
        for at, (branch, taken) in enumerate(ways):
            shared = weights
            if at < trained:
                shared = np.where(missing, weights * branch.weight / node.weight, weights)
                taken = taken | missing
            if taken.any():
                pending.append((branch, rows[taken], shared[taken]))
    return chances.T
