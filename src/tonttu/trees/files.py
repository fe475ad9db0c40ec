"""Reading a table from CSV or ARFF."""

import csv
import io
import re
from collections import Counter
from os import PathLike
from pathlib import Path

from tonttu.core import InputError, Limit, Place, read_text
from tonttu.core.numbers import plain_numbers

Cell = str | float | None
_Rows = list[tuple[int, list[str]]]  # Each with its line.

SIZE = Limit("bytes", 2**28)
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_ARFF_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,%]*)")
_TOTAL = re.compile(r"(grand )?total:?|sum", re.IGNORECASE)
_HEAD = 2**16  # Characters, from which the separator is told.


def read_table(path: str | PathLike[str]) -> dict[str, list[Cell]]:
    """Return each column's cells: numbers, text, and None where a value is missing."""
    text = read_text(path, limit=SIZE)
    is_arff = re.search(r"(?im)^\s*@attribute\s", text)
    try:
        table = _read_arff(text, path) if is_arff else _read_csv(text, path)
    except csv.Error as error:
        raise InputError(f"cannot be read as CSV: {error}", Place(path)) from None
    return table


def _read_csv(text: str, path: str | PathLike[str]) -> dict[str, list[Cell]]:
    def usual_width(separator: str) -> tuple[int, int]:
        """Return how many rows have the usual width, and that width."""
        widths = Counter(len(row) for _, row in _split(text[:_HEAD], separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    # Commas come last, as they may be decimal marks too.
    separator = max("\t;|,", key=lambda mark: usual_width(mark)[0])
    rows, width = _split(text, separator), usual_width(separator)[1]
    if not width:
        raise InputError("is empty, or has only one column", Place(path))
    filled = [sum(map(bool, row)) * (len(row) >= width) for _, row in rows[:50]]
    first = next(at for at, count in enumerate([*filled, 0]) if 2 * count > max(filled) or at == 50)
    (line, header), *body = rows[min(first, len(rows) - 1) :]
    body = [(number, row) for number, row in body if row != header]
    if body and _TOTAL.fullmatch(body[-1][1][0]) and "" in body[-1][1][: len(header)]:
        body.pop()
    if all(_NUMBER.fullmatch(name) for name in header[:-1]):
        raise InputError("the first row must name the columns", Place(path, line))
    cells = _transposed(header, body, Place(path, line))
    # A column with no name holds a spreadsheet's margin or a data frame's row numbers.
    cells.pop("", None)
    distinct = list({cell: 0 for column in cells.values() for cell in column})
    plain = dict(zip(distinct, plain_numbers(distinct, separator, Path(path), text), strict=True))

    table = {}
    for name, column in cells.items():
        known = {cell: plain[cell] for cell in column if cell.lower() not in _MISSING}
        numbers = {cell: float(x) for cell, x in known.items() if _NUMBER.fullmatch(x)}
        words = [cell for cell in known if cell not in numbers]
        # A few codes and a "5 or more" are nominal. Many numbers and a stray word are a slip.
        if words and len(numbers) > max(10, 3 * len(words)):
            fault = f"column {name!r} holds numbers, but {words[0]!r} is not one"
            raise InputError(fault, Place(path, body[column.index(words[0])][0]))
        spelling: dict[str, str] = {}
        as_text = {cell: spelling.setdefault(cell.casefold(), cell) for cell in known}
        table[name] = list[Cell](map((as_text if words else numbers).get, column))
    return table


def _split(text: str, separator: str) -> _Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if any(row) and not row[0].startswith("```")]


def _transposed(header: list[str], body: _Rows, place: Place) -> dict[str, list[str]]:
    if twice := [name for name, count in Counter(header).items() if count > 1 and name]:
        raise InputError(f"two columns are named {twice[0]!r}", place)
    if not body:
        raise InputError("the table has no rows", place)
    for line, row in body:
        if len(row) < len(header) or any(row[len(header) :]):
            fault = f"the row has {len(row)} cells, but there are {len(header)} columns"
            raise InputError(fault, place._replace(line=line))
    return {name: [row[at] for _, row in body] for at, name in enumerate(header)}


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


def _read_arff(text: str, path: str | PathLike[str]) -> dict[str, list[Cell]]:
    header: list[str] = []
    kinds: list[str] = []
    body: _Rows | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("%"):
            continue
        if body is not None:
            if line.startswith("{"):
                raise InputError("sparse rows are not supported", Place(path, number))
            cells = _ARFF_CELL.findall(re.sub(rf"({_QUOTED})|%.*", r"\1", line))
            body.append((number, [_unquoted(cell) for cell in cells]))
        elif match := _ATTRIBUTE.fullmatch(line):
            kind = "string" if match[2].startswith("{") else match[2].split()[0].lower()
            if kind not in ("string", "numeric", "real", "integer"):
                raise InputError(f"the type {kind!r} is not supported", Place(path, number))
            header.append(_unquoted(match[1]))
            kinds.append(kind)
        elif line.lower().startswith("@data"):
            body = []
        elif not line.lower().startswith("@relation"):
            raise InputError("expected @relation, @attribute or @data", Place(path, number))
    table: dict[str, list[Cell]] = {}
    columns = _transposed(header, body or [], Place(path))
    for kind, (name, column) in zip(kinds, columns.items(), strict=False):
        table[name] = typed = []
        for (number, _), cell in zip(body or [], column, strict=True):
            if cell != "?" and kind != "string" and not _NUMBER.fullmatch(cell):
                raise InputError(f"{name!r} is numeric, but holds {cell!r}", Place(path, number))
            typed.append(None if cell == "?" else cell if kind == "string" else float(cell))
    return table
