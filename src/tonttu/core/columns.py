"""Any kind of table in memory as typed columns. This module imports NumPy; `core` does not."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sized
from datetime import date
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.core.errors import InputError, did_you_mean

_FEW_ROWS = 1000  # Polars takes longer to begin on a column than Python does to read so many.


class CellError(InputError, TypeError):
    """A cell holds a list or the like. scikit-learn expects a `TypeError` for that."""


class Column(NamedTuple):
    """Numbers, with NaN for a missing one, or indices into `values`, with -1 for a missing one.

    The cells may be the user's own array, so they are never written to.
    """

    cells: NDArray[Any]
    values: list[Any] | None = None

    def as_nominal(self) -> "Column":
        """Return the column with each distinct number as a value of its own."""
        if self.values is not None:
            return self
        distinct, codes = np.unique(self.cells, return_inverse=True)
        values = [int(x) if x % 1 == 0 else x for x in distinct.tolist() if x == x]
        return Column(np.where(codes < len(values), codes, -1), values)


class Columns(NamedTuple):
    """A table."""

    by_name: dict[str, Column]
    rows: int


def is_named(table: Any) -> bool:
    """Tell whether a table names its columns: a data frame, a mapping or a list of mappings."""
    if isinstance(table, np.ndarray) or hasattr(type(table), "tocsr"):  # Some sparse are mappings.
        return False
    records = isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)
    return records or isinstance(table, Mapping) or hasattr(table, "columns")


def as_columns(table: Any, only: Collection[str] | None = None) -> Columns:
    """Read a named table, or else a matrix whose columns are then named x0, x1 and so on."""
    if isinstance(table, Columns):
        return table
    if not is_named(table):
        matrix = np.asarray(table, None if isinstance(table, np.ndarray) else object)
        if matrix.ndim != 2:
            raise InputError(f"a table must have shape (rows, columns), not {matrix.shape}")
        table, rows = {f"x{at}": cells for at, cells in enumerate(matrix.T)}, len(matrix)
    elif isinstance(table, list):
        found = dict.fromkeys(key for row in table for key in row)
        table, rows = {key: [row.get(key) for row in table] for key in found}, len(table)
    else:
        first = next(iter(table.values()), ()) if isinstance(table, Mapping) else table
        rows = len(first) if isinstance(first, Sized) else 0
    keys = getattr(table, "columns", table)
    keys = keys.tolist() if hasattr(keys, "tolist") else list(keys)
    names = dict(zip(map(str, keys), keys, strict=True))
    if len(names) < len(keys):
        raise InputError(f"two columns are named {Counter(map(str, keys)).most_common(1)[0][0]!r}")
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
    library, dtype = type(given).__module__.partition(".")[0], getattr(given, "dtype", None)
    if dtype is None:
        if isinstance(given, str) or hasattr(given, "columns") or not hasattr(given, "__iter__"):
            found = repr(given) if isinstance(given, str | Real | None) else type(given).__name__
            raise InputError(f"{what} must list one value for each row, not be {found}")
        return _from_objects(given if isinstance(given, list) else list(given), what)
    if library == "pandas" and hasattr(dtype, "ordered"):  # A category.
        return Column(getattr(given, "array", given).codes, dtype.categories.tolist())
    if library == "polars" and (kind := type(dtype).__name__) in ("String", "Categorical", "Enum"):
        if kind == "Enum":
            return _from_enum(given, dtype.categories.to_list())
        if len(given) < _FEW_ROWS:
            return _from_objects(given.to_list(), what)
        values = given.unique(maintain_order=True).drop_nulls().to_list()
        return _from_enum(given.cast(sys.modules["polars"].Enum(values)), values)
    cells = given.to_numpy() if library in ("pandas", "polars") else np.asarray(given)
    if cells.ndim != 1 or (kind := cells.dtype.kind) not in "fiubOUST":
        raise InputError(f"{what} must hold one number or text a row, not {cells.dtype.name}")
    if kind in "fiu":
        return Column(cells)
    if kind == "b" and len(cells):
        return Column((cells != cells[0]).view(np.int8), [bool(cells[0]), not cells[0]])
    return _from_objects(cells.tolist(), what)


def _from_enum(series: Any, values: list[str]) -> Column:
    codes = series.to_physical()
    return Column(
        (codes.cast(int).fill_null(-1) if codes.has_nulls() else codes).to_numpy(), values
    )


def _from_objects(cells: list[Any], what: str) -> Column:
    if cells and type(cells[0]) is float and set(map(type, cells)) <= {float, type(None)}:
        return Column(np.array(cells, float))
    code: dict[Hashable, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code.__getitem__, cells), np.intp, len(cells))
    except TypeError as error:
        fault = f"each cell of the table argument must be a string or a number ({error})"
        raise CellError(f"{what}: {fault}") from None
    if code and all(type(value) is str for value in code):
        return Column(codes, list(code))
    # Only a missing value differs from itself, and pandas' NA answers with itself.
    values: list[Any] = [x.item() if isinstance(x, np.generic) else x for x in code]
    known = np.array([x is not None and (x == x) is True for x in values], bool)
    is_number = [isinstance(x, Real | Decimal) and not isinstance(x, bool) for x in values]
    numeric = known & np.array(is_number, bool)
    if (numeric == known).all():
        return Column(np.where(known, np.fromiter(values, object), np.nan).astype(float)[codes])
    if numeric.any():
        one, other = (int(kind[codes].argmax()) for kind in (numeric, known & ~numeric))
        found = f"{cells[one]!r} in row {one} and {cells[other]!r} in row {other}"
        raise InputError(f"{what} mixes numbers with other values: {found}")
    values = [value for value, kept in zip(values, known.tolist(), strict=True) if kept]
    if any(isinstance(value, date) for value in values):
        raise InputError(f"{what} must hold one number or text a row, not datetime")
    return Column(np.where(known, known.cumsum() - 1, -1)[codes], values)
