"""A table in CSV: telling its header and its data from titles, units and notes.

A row is left out only on evidence that it is no data. A doubtful one stays, and if it does not fit
its columns, the error names it.
"""

import csv
import io
import re
from collections import Counter
from itertools import pairwise
from os import PathLike
from typing import NamedTuple

from tonttu.core import InputError, Place
from tonttu.core.sheets import HEAD_LINES, head, is_empty, separators, unwrapped
from tonttu.trees._cells import Cell as Cell
from tonttu.trees._cells import is_blank, marks_in, rough_number, typed, unit_of
from tonttu.trees._totals import total_rows

_SAMPLE = 1000  # Rows, from which the kind of each column is told.
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d<>]*[°%‰µ²³$€£/][^\d<>]*|[mcdhkMG]?(m|g|l|s|W|Wh|V|A|J|Pa|Hz|bar)"
    r"|[CFKh]|lx|lux|lm|min|ppm|ppb|dB|rpm|deg ?[CF]?|EUR|USD|days|years"
    r"|text|string|nominal|discrete|real|float|int|integer|number|numeric|continuous"
)


class Row(NamedTuple):
    line: int
    cells: list[str]


def parse(text: str, path: str | PathLike[str]) -> dict[str, list[Cell]]:
    """Return the cells of each column that has a name."""
    separator = separators(text := unwrapped(text))[0]
    rows = _rows(text, separator, path)
    sample = _Sample(rows[:_SAMPLE])
    if sample.width < 2:
        fault = "is empty, or has only one column; put commas between the cells"
        raise InputError(fault, Place(path))
    (line, header), *body = rows[_header_at(rows[:HEAD_LINES], head(text), sample) :]
    others = [row for row in body if row.cells != header]
    sample = _Sample(others[:_SAMPLE])
    if sample.names_numbers(header) or not any(sample.recurring(header)):
        body = others  # The header comes again where files were joined.
    if sample.is_data(header):
        raise InputError("the first row must name the columns", Place(path, line))
    body = _without_remarks(body, sample, len(header))
    check_shape(header, body, Place(path, line))
    marks = marks_in({cell for row in body[:_SAMPLE] for cell in row.cells})
    mark = min(marks, default="," if separator == ";" else ".")
    cells = [row.cells[: len(header)] for row in body]
    totals = total_rows(cells, mark, lambda row: Place(path, body[row].line))
    body = [row for at, row in enumerate(body) if at not in totals]
    # A column with no name holds a spreadsheet's margin or a data frame's row numbers.
    columns = {name: [row.cells[at] for row in body] for at, name in enumerate(header) if name}
    return {
        " ".join(name.split()): typed(
            name, cells, separator, marks, lambda row: Place(path, body[row].line)
        )
        for name, cells in columns.items()
    }


def check_shape(header: list[str], body: list[Row], place: Place) -> None:
    """Refuse a name that is given twice, and rows that do not fit the header."""
    names = Counter(" ".join(name.split()) for name in header if name)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two columns are named {twice[0]!r}", place)
    if not body:
        raise InputError("the table has no rows", place)
    for line, cells in body:
        if len(cells) < len(header) or any(cells[len(header) :]):
            fault = f"the row has {len(cells)} cells, but there are {len(header)} columns"
            raise InputError(fault, place._replace(line=line))


def _rows(text: str, separator: str, path: str | PathLike[str]) -> list[Row]:
    """Return the rows that are not empty. A cell in quotes may hold line breaks."""
    # A quote that is never closed would swallow every later row, and this last one shows it.
    reader = csv.reader(io.StringIO(f"{text}\n\0"), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if not is_empty(cells):
                rows.append(Row(line, [*map(str.strip, cells)]))
            line = reader.line_num + 1
    except csv.Error:
        fault = "a cell is too long; is a quotation mark never closed?"
        raise InputError(fault, Place(path, line)) from None
    if (last := rows.pop()).cells != ["\0"]:
        raise InputError("a quotation mark is never closed", Place(path, last.line))
    return rows


class _Sample:
    """What the columns of some rows are like, to hold one row against."""

    def __init__(self, rows: list[Row]) -> None:
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self._rows = {tuple(row.cells) for row in rows if len(row.cells) >= self.width}
        self._values = [Counter(column) for column in zip(*self._rows, strict=False)]
        self._numeric = [
            2 * sum(n for cell, n in values.items() if rough_number(cell) is not None)
            >= max(1, sum(n for cell, n in values.items() if not is_blank(cell)))
            for values in self._values
        ]

    def recurring(self, cells: list[str]) -> list[bool]:
        """Tell for each cell of a column of text whether another row has it too."""
        own = tuple(cells) in self._rows
        pairs = zip(cells, self._values, self._numeric, strict=False)
        return [x[cell] > own for cell, x, numeric in pairs if not (numeric or is_blank(cell))]

    def over_numbers(self, cells: list[str]) -> list[str]:
        """Return the cells that are in columns of numbers."""
        return [cell for cell, numeric in zip(cells, self._numeric, strict=False) if numeric]

    def names_numbers(self, cells: list[str]) -> bool:
        """Tell whether a row has a word in a column of numbers."""
        return any(not is_blank(x) and rough_number(x) is None for x in self.over_numbers(cells))

    def is_wording(self, cells: list[str]) -> bool:
        """Tell whether a row has only words of its own, as names, units and notes do."""
        return all(rough_number(x) is None for x in cells) and not any(self.recurring(cells))

    def is_units(self, cells: list[str]) -> bool:
        """Tell whether a row gives the columns' units or types."""
        if set(cells) <= {"", "-"}:
            return "-" in self.over_numbers(cells)
        if not (self.is_wording(cells) and self.names_numbers(cells)):
            return False
        over_text = [x for x, numeric in zip(cells, self._numeric, strict=False) if not numeric]
        if over_text and not any(over_text):
            return True
        return all(is_blank(cell) or _UNIT.fullmatch(cell) for cell in cells)

    def is_data(self, cells: list[str]) -> bool:
        """Tell whether a row that is not among these is too like them to be their header."""
        known, in_scale = [], False
        for cell, values, numeric in zip(cells, self._values, self._numeric, strict=False):
            if numeric and not is_blank(cell):
                number = rough_number(cell)
                if number is None or unit_of(cell) not in map(unit_of, values):
                    return False  # A word, or a name such as "24h", over numbers.
                sizes = [abs(x) for x in map(rough_number, values) if x is not None]
                in_scale |= min(sizes) / 10 <= abs(number) <= 10 * max(sizes)
                known.append(number)
        recurring = self.recurring(cells)
        if not known or not recurring or any(recurring):
            return bool(known)
        counts_up = {after - before for before, after in pairwise(known)} == {1}
        return in_scale and not (counts_up or all(number in range(1900, 2101) for number in known))


def _header_at(rows: list[Row], lines: list[str], sample: _Sample) -> int:
    """Return the row above the data that names most columns, or else the first that is full."""
    filled = [sum(map(bool, cells)) * (len(cells) >= sample.width) for _, cells in rows]
    most, ranks = max(filled), {}
    for at, (line, cells) in enumerate(rows):
        named = 1 + sum(map(bool, cells[1:]))  # Row numbers have no name above them.
        if at + 1 < len(rows) and sample.names_numbers((below := rows[at + 1]).cells):
            is_prose = [", " in "".join(lines[x - 1 : x]) for x in (line, below.line)]
            if cells[0].startswith("# ") or is_prose == [True, False]:
                continue  # A title with a comma in it.
        if not sample.is_wording(cells):
            if filled[at] == most:
                break
        elif 2 * named > most:
            # An empty row ends a title, unless every row has one after it.
            near = [row.line - line for row in rows[max(at - 1, 0) : at + 2]]
            ranks[at] = named, near[0] < -1 and near[-1] == 1 and sample.names_numbers(cells)
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    return next((at for at, count in enumerate(filled) if 2 * count > most), 0)


def _without_remarks(body: list[Row], sample: _Sample, width: int) -> list[Row]:
    """Leave out comments, units under the header, and notes under the table."""
    body = [
        row for row in body if len(row.cells) >= width or not "".join(row.cells).startswith("#")
    ]

    def is_note(row: Row, before: Row) -> bool:
        first, *others = filter(None, row.cells)
        stands_apart = len(row.cells) < width or row.line > before.line + 1
        reads_as_one = stands_apart or ": " in first or len(first.split()) > 4
        return " " in first and not others and reads_as_one and sample.is_wording(row.cells)

    start = next((at for at, row in enumerate(body[:2]) if not sample.is_units(row.cells)), 2)
    while len(body) > 1 and is_note(body[-1], body[-2]):
        body.pop()
    return body[start:]
