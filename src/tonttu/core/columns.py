"""Any kind of table in memory as typed columns. This module imports NumPy; `core` does not."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sized
from datetime import date
from decimal import Decimal
from itertools import compress, count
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


def as_columns(
    table: Any, only: Collection[str] | None = None, *, nominal: bool = False, way_out: str = ""
) -> Columns:
    """Read a named table, or else a matrix whose columns are then named x0, x1 and so on.

    If `nominal`, every value is a category, whatever its type. `way_out` is for a missing column.
    """
    if isinstance(table, Columns):
        return table
    if not is_named(table):
        matrix = np.asarray(table, None if isinstance(table, np.ndarray) else object)
        if matrix.ndim != 2:
            raise InputError(f"a table must have shape (rows, columns), not {matrix.shape}")
        table, rows = {f"x{at}": cells for at, cells in enumerate(matrix.T)}, len(matrix)
    elif isinstance(table, list):
        if not all(isinstance(row, Mapping) for row in table):
            raise InputError("if one row of a table is a mapping, all must be")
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
            hint = did_you_mean(name, names) or way_out
            raise InputError(f"the table has no column {name!r}.{hint}")
        columns[name] = column = as_column(table[names[name]], f"column {name!r}", nominal=nominal)
        if len(column.cells) != rows:
            raise InputError(f"column {name!r} has {len(column.cells)} rows, not {rows}")
    return Columns(columns, rows)


def as_column(given: Any, what: str, *, nominal: bool = False) -> Column:
    """Read one column. Numbers are numeric; text, booleans and categories are nominal."""
    read = _read(given, what)
    if not isinstance(read, list):
        return read.as_nominal() if nominal else read
    if nominal:
        return _numbered(read, what)
    if read and type(read[0]) is float and set(map(type, read)) <= {float, type(None)}:
        return Column(np.array(read, float))
    return _typed(_numbered(read, what), what)


def _read(given: Any, what: str) -> Column | list[Any]:
    """Return the column if its container knows the type of its cells, and else the cells."""
    library, dtype = type(given).__module__.partition(".")[0], getattr(given, "dtype", None)
    if dtype is None:
        if isinstance(given, str) or hasattr(given, "columns") or not hasattr(given, "__iter__"):
            found = repr(given) if isinstance(given, str | Real | None) else type(given).__name__
            raise InputError(f"{what} must list one value for each row, not be {found}")
        return given if isinstance(given, list) else list(given)
    if library == "pandas" and hasattr(dtype, "ordered"):  # A category.
        return Column(getattr(given, "array", given).codes, dtype.categories.tolist())
    if library == "polars" and (kind := type(dtype).__name__) in ("String", "Categorical", "Enum"):
        if kind == "Enum":
            return _from_enum(given, dtype.categories.to_list())
        if len(given) < _FEW_ROWS:
            return given.to_list()  # type: ignore[no-any-return]
        values = given.unique(maintain_order=True).drop_nulls().to_list()
        return _from_enum(given.cast(sys.modules["polars"].Enum(values)), values)
    # For text, pandas' `to_numpy` would look for gaps first. For numbers it is the quicker.
    is_quick = library == "polars" or (library == "pandas" and dtype.kind in "fiu")
    cells = given.to_numpy() if is_quick else np.asarray(given)
    if cells.ndim != 1 or (kind := cells.dtype.kind) not in "fiubOUST":
        raise InputError(f"{what} must hold one number or text a row, not {cells.dtype.name}")
    if kind in "fiu":
        return Column(cells)
    if kind == "b" and len(cells):
        return Column((cells != cells[0]).view(np.int8), [bool(cells[0]), not cells[0]])
    return cells.tolist()  # type: ignore[no-any-return]


def _from_enum(series: Any, values: list[str]) -> Column:
    codes = series.to_physical()
    return Column(
        (codes.cast(int).fill_null(-1) if codes.has_nulls() else codes).to_numpy(), values
    )


def _numbered(cells: list[Any], what: str) -> Column:
    code: dict[Hashable, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code.__getitem__, cells), np.intp, len(cells))
    except TypeError as error:
        fault = f"each cell of the table argument must be a string or a number ({error})"
        raise CellError(f"{what}: {fault}") from None
    values = [x.item() if isinstance(x, np.generic) else x for x in code]
    # Only a missing value differs from itself, and pandas' NA answers with itself.
    known = [x is not None and (x == x) is True for x in values]
    if all(known):
        return Column(codes, values)
    return Column(np.where(known, np.cumsum(known) - 1, -1)[codes], [*compress(values, known)])


def _typed(column: Column, what: str) -> Column:
    """Return a column whose values are all numbers as numeric, and refuse a mixture."""
    codes, values = column.cells, column.values or []
    kinds = set(map(type, values))
    numbers = {kind for kind in kinds - {bool} if issubclass(kind, Real | Decimal)}
    if numbers == kinds:
        return Column(np.array([*values, np.nan], float)[codes])
    if numbers:
        numeric = np.array([type(value) in numbers for value in values])
        one, other = (int(np.append(kind, False)[codes].argmax()) for kind in (numeric, ~numeric))
        found = f"{values[codes[one]]!r} in row {one} and {values[codes[other]]!r} in row {other}"
        raise InputError(f"{what} mixes numbers with other values: {found}")
    if any(issubclass(kind, date) for kind in kinds):
        raise InputError(f"{what} must hold one number or text a row, not datetime")
    return column
