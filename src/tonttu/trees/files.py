"""Reading a table from CSV or ARFF."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from tonttu.core import InputError, Limit, Place, did_you_mean, read_text
from tonttu.core.numbers import plain_numbers

Cell = str | float | None
_Rows = list[tuple[int, list[str]]]  # Each with its line.

SIZE = Limit("bytes", 2**28)
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_ARFF_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,%]*)")
_TOTAL = re.compile(r"(grand )?total:?|sum", re.IGNORECASE)
_HEAD = 2**16  # Characters, from which the separator is told.


def read_table(path: str | PathLike[str]) -> dict[str, list[Cell]]:
    """Return each column's cells: numbers, text, and None where a value is missing."""
    text = read_text(path, limit=SIZE)
    is_arff = re.search(r"(?im)^[^\S\n]*+@attribute\s", text)
    try:
        table = _read_arff(text, path) if is_arff else _read_csv(text, path)
    except csv.Error as error:
        fault = f"cannot be read as CSV: {error}; is a quotation mark never closed?"
        raise InputError(fault, Place(path)) from None
    return table


def _read_csv(text: str, path: str | PathLike[str]) -> dict[str, list[Cell]]:
    def usual_width(separator: str) -> tuple[int, int]:
        """Return how many rows have the usual width, and that width."""
        widths = Counter(len(row) for _, row in _split(text[:_HEAD], separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    # Commas come last, as they may be decimal marks too.
    separator = max("\t;|,", key=lambda mark: usual_width(mark)[0])
    # A quote that is never closed would swallow every later row, and this last one shows it.
    *rows, (_, last) = _split(f"{text}\n\0", separator) or [(0, [])]
    if last != ["\0"]:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError("a quotation mark is never closed", Place(path, line))
    if not (width := usual_width(separator)[1]):
        raise InputError("is empty, or has only one column", Place(path))
    filled = [sum(map(bool, row)) * (len(row) >= width) for _, row in rows[:50]]
    first = next(at for at, count in enumerate([*filled, 0]) if 2 * count > max(filled) or at == 50)
    first = min(first, len(rows) - 1)
    # Names above a row with numbers are no title but the header, though the rows outgrow it.
    if (
        first
        and any(map(_NUMBER.fullmatch, rows[first][1]))
        and all(rows[first - 1][1][1:] or [""])
    ):
        first -= 1
    (line, header), *body = rows[first:]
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
        is_measured = len(numbers) > 10 or not all(x.is_integer() for x in numbers.values())
        if words and is_measured and len(numbers) > 3 * len(words):
            fault = f"column {name!r} holds numbers, but {words[0]!r} is not one"
            raise InputError(fault, Place(path, body[column.index(words[0])][0]))
        read = _usual_spellings(cell for cell in column if cell in known) if words else numbers
        table[name] = list[Cell](map(read.get, column))
    return table


def _usual_spellings(cells: Iterable[str]) -> dict[str, str]:
    """Map each cell to the commonest that differs only in case, or in how accents are stored."""
    usual: dict[str, str] = {}
    return {
        cell: usual.setdefault(unicodedata.normalize("NFC", cell).casefold(), cell)
        for cell, _ in Counter(cells).most_common()
    }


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
    kinds: list[str | set[str]] = []  # A type, or the values that were declared.
    body: _Rows | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("%"):
            continue
        if body is not None:
            if line.startswith("{"):
                raise InputError("sparse rows are not supported", Place(path, number))
            body.append((number, _arff_cells(line)))
        elif match := _ATTRIBUTE.fullmatch(line):
            header.append(_unquoted(match[1]))
            kinds.append(_arff_kind(match[2], Place(path, number)))
        elif line.lower().startswith("@data"):
            body = []
        elif not line.lower().startswith("@relation"):
            raise InputError("expected @relation, @attribute or @data", Place(path, number))
    table: dict[str, list[Cell]] = {}
    columns = _transposed(header, body or [], Place(path))
    for kind, (name, column) in zip(kinds, columns.items(), strict=False):
        typed = table[name] = list[Cell]()
        for (number, _), cell in zip(body or [], column, strict=True):
            if cell == "?":
                typed.append(None)
            elif isinstance(kind, set) and cell not in kind:
                fault = f"{name!r} has no value {cell!r}.{did_you_mean(cell, sorted(kind))}"
                raise InputError(fault, Place(path, number))
            elif kind == "numeric" and not _NUMBER.fullmatch(cell):
                raise InputError(f"{name!r} is numeric, but holds {cell!r}", Place(path, number))
            else:
                typed.append(float(cell) if kind == "numeric" else cell)
    return table


def _arff_kind(written: str, place: Place) -> str | set[str]:
    if written.startswith("{"):
        return set(_arff_cells(_uncommented(written[1:]).rstrip().removesuffix("}")))
    if (kind := written.split()[0].lower()) not in ("string", "numeric", "real", "integer"):
        raise InputError(f"the type {kind!r} is not supported", place)
    return "string" if kind == "string" else "numeric"


def _arff_cells(line: str) -> list[str]:
    return [_unquoted(cell) for cell in _ARFF_CELL.findall(_uncommented(line))]


def _uncommented(line: str) -> str:
    return re.sub(rf"({_QUOTED}|\\.)|%.*", r"\1", line)
