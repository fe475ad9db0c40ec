"""A table in CSV: telling its header and its data from titles, units, totals and notes."""

import csv
import io
import math
import re
from collections import Counter
from itertools import pairwise
from os import PathLike
from typing import NamedTuple

from tonttu.core import InputError, Place
from tonttu.core.sheets import HEAD_LINES, is_empty, separators, unwrapped
from tonttu.trees._cells import Cell as Cell
from tonttu.trees._cells import is_blank, marks_in, rough_number, typed, unit_of

_SAMPLE = 1000  # Rows, from which the kind of each column is told.
_TOTAL = re.compile(
    r"((.{1,40} |sub-?)?totals?|sum|average|avg|mean|median|min|max|count"
    r"|summe|gesamt|summa|somme|suma|totale|totaal|yhteensä)\s?[:=]?",
    re.IGNORECASE,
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
    (line, header), *body = rows[_header_at(rows[:HEAD_LINES], sample) :]
    body = [row for row in body if row.cells != header]  # It comes again where files were joined.
    sample = _Sample(body[:_SAMPLE])
    if sample.is_data(header):
        raise InputError("the first row must name the columns", Place(path, line))
    body = _without_remarks(body, sample, len(header))
    check_shape(header, body, Place(path, line))
    marks = marks_in({cell for row in body[:_SAMPLE] for cell in row.cells})
    body = _without_totals(body, len(header), min(marks, default="," if separator == ";" else "."))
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

    def is_data(self, cells: list[str]) -> bool:
        """Tell whether a row that is not among these is too like them to be their header."""
        recurring = self.recurring(cells)
        for cell, values, numeric in zip(cells, self._values, self._numeric, strict=False):
            if is_blank(cell):
                continue
            if numeric and unit_of(cell) not in set(map(unit_of, values)) - {None}:
                return False  # A word, or a name such as "24h", over numbers.
            if not (numeric or any(recurring)) and 2 * len(values) <= len(self._rows):
                return False  # A new word over a few that come again and again.
        known = [x for x in map(rough_number, self.over_numbers(cells)) if x is not None]
        if not known:
            return 2 * sum(recurring) > len(recurring)
        steps = {after - before for before, after in pairwise(known)}
        counts_up = len(steps) == 1 and min(steps) in range(1, 11)  # As years do.
        return not (counts_up and recurring and not any(recurring))


def _header_at(rows: list[Row], sample: _Sample) -> int:
    """Return the row above the data that names most columns, or else the first that is full."""
    filled = [sum(map(bool, cells)) * (len(cells) >= sample.width) for _, cells in rows]
    most, ranks = max(filled), {}
    for at, (line, cells) in enumerate(rows):
        named = 1 + sum(map(bool, cells[1:]))  # Row numbers have no name above them.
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

    def is_units(cells: list[str]) -> bool:
        return sample.is_wording(cells) and sample.names_numbers(cells)

    def is_note(cells: list[str]) -> bool:
        first, *others = filter(None, cells)
        return " " in first and not others and sample.is_wording(cells)

    start = next((at for at, row in enumerate(body[:2]) if not is_units(row.cells)), 2)
    while body and is_note(body[-1].cells):
        body.pop()
    return body[start:]


def _without_totals(body: list[Row], width: int, mark: str) -> list[Row]:
    """Leave out rows of sums or means. Only the last row may be one that has no label."""

    def words(row: Row) -> list[str]:
        return [cell for cell in row.cells if not is_blank(cell) and rough_number(cell) is None]

    def adds_up(row: Row, *, or_averages: bool) -> list[bool]:
        above, found = [other.cells for other in body if other.line < row.line], []
        for at, cell in enumerate(row.cells[:width]):
            if total := rough_number(cell, mark):
                parts = [x for cells in above if (x := rough_number(cells[at], mark)) is not None]
                counts = [1, len(parts)][: 1 + or_averages] if len(parts) > 1 else []
                found.append(any(math.isclose(sum(parts) / n, total, rel_tol=5e-3) for n in counts))
        return found

    def is_total(row: Row) -> bool:
        has_gap = "" in row.cells[:width]
        return len(words(row)) == 1 and (
            has_gap or (row in body[-3:] and any(adds_up(row, or_averages=True)))
        )

    labels = set(filter(_TOTAL.fullmatch, {cell for row in body for cell in row.cells}))
    for row in body:
        if not labels.isdisjoint(row.cells) and not is_total(row):
            labels.difference_update(row.cells)
    body = [row for row in body if labels.isdisjoint(row.cells)] or body
    if "" in body[-1].cells[:width] and not words(body[-1]):
        sums = adds_up(body[-1], or_averages=False)
        return body[:-1] if sums and all(sums) else body
    return body
