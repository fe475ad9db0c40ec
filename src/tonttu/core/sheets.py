"""CSV as people and spreadsheets save it: its separator, and its empty rows and cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from tonttu.core.errors import InputError, Place

HEAD_LINES = 50  # The header or the data must begin within these, below any title.

_ONE_CELL = re.compile(r'^(?:"((?:[^"\n]++|"")*+)";*|([^";\n]*+);+)$', re.MULTILINE)
_NO_DATA = re.compile(r"[\s;,|\x1a]*+(?:```.*|(?=.*[-=]{3})(?!(?:.*,)?-(?:,|$))[-=:\s;,|]++)?")
_MISSING = re.compile(r"|\?|na|#?n/a|nan|null|<na>|#[^\s#]+[!?]", re.IGNORECASE)


def head(text: str) -> list[str]:
    """Return a text's first lines, from which its layout is told."""
    return text[: 2**20].split("\n", HEAD_LINES)[:HEAD_LINES]


def unwrapped(text: str) -> str:
    """Undo what a spreadsheet does to a file whose lines it took for one cell each.

    >>> unwrapped('room,lux;;\\n"hall,""1,5""\\"')
    'room,lux\\nhall,"1,5"'
    """
    lines = [line for line in head(text) if not is_empty([line])]
    cells = [(cell := _ONE_CELL.fullmatch(line)) and (cell[1] or cell[2]) for line in lines]
    holding_rows = sum(bool(cell and re.search(r"[,;|\t]", cell)) for cell in cells)
    if not (2 * holding_rows > len(lines) and cells[0]):
        return text
    return _ONE_CELL.sub(lambda cell: cell[2] or (cell[1] or "").replace('""', '"'), text)


def separators(text: str) -> list[str]:
    """Return the separators, with the one that best fits a text's first lines first.

    >>> separators("Lamps, by room\\nroom;lux\\nhall;1,5\\nshed;2,5")[0]
    ';'
    """
    lines = [line[:4096] for line in head(text)]

    def rows_alike(separator: str) -> int:
        rows = split_lines(lines, separator, Place(""))
        widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
        return max(widths.values(), default=0)

    fits = {separator: rows_alike(separator) for separator in "\t;|,"}
    if 2 * max(map(fits.__getitem__, "\t;|")) > fits[","]:  # The commas may be decimal marks.
        fits[","] = min(fits[","], sum(bool(re.search(r"\D,|,\D", line)) for line in lines))
    return sorted(fits, key=lambda separator: -fits[separator])


def split_lines(lines: list[str], separator: str, first: Place) -> list[list[str]]:
    """Return one row for each line, so that a stray quote cannot swallow the rows below it."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if len(rows) == len(lines):
            return rows
    except csv.Error:
        pass
    rows = []
    for number, line in enumerate(lines, first.line or 1):
        if len(line) >= csv.field_size_limit():
            raise InputError("the line is too long to be a row", first._replace(line=number))
        [cells] = csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True)
        unclosed = cells and cells[-1].endswith("\n")
        rows.append(line.split(separator) if unclosed else cells)
    return rows


def is_empty(row: Sequence[str]) -> bool:
    """Tell whether a row has no data: it is blank, a ruled line or a Markdown fence."""
    return _NO_DATA.fullmatch(",".join(row)) is not None


def is_missing(cell: str) -> bool:
    """Tell whether a cell says that it has no value, as "N/A" and "#DIV/0!" do."""
    return _MISSING.fullmatch(cell) is not None
