"""The CSV that Home Assistant's History panel downloads, as it is or after a spreadsheet."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from tonttu.core import InputError, Place, did_you_mean
from tonttu.core.numbers import plain_numbers
from tonttu.home.history.model import Rows
from tonttu.home.history.source import Column, Found, Request, blocks, head
from tonttu.home.history.stamps import Stamps, all_iso, is_stamp, stamp_fault

_NAMES = {
    "entity_id": ("entityid", "entity"),
    "state": ("state",),
    "last_changed": ("lastchanged", "lastupdated", "timestamp", "time"),
}
_ENTITY_ID = re.compile(r"\s*[a-z_]+\.\w+\s*", re.IGNORECASE)
_LONGEST_STATE = 255  # Home Assistant's own limit.


class _Header(NamedTuple):
    line: int
    separator: str
    columns: tuple[int, ...]  # Where the entity, the state and the time are.
    wrapped: bool  # A spreadsheet took each whole line for one cell, and quoted it.


def read_download(text: str, request: Request) -> Found | None:
    """Return the file's rows, or None if it has no such header. Bare times are in UTC."""
    header = _find_header(head(text), request)
    if header is None:
        return None
    seen: set[str] = set()
    entities, states, stamps = Column(), Column(), Stamps(request.path)
    wanted = cache(lambda entity: request.wanted(entity.strip().lower(), ""))
    tidy = _Tidy(header, request)
    for first, lines in blocks(text, header.line, request):
        numbers: Sequence[int] = range(first, first + len(lines))
        ids, values, times = _plain_columns(lines, header)
        iso = all_iso(times)
        if tidy.unfinished or not (ids and all(ids) and (iso or all(map(is_stamp, times)))):
            rows = _split(lines, header.separator, header.wrapped, Place(request.path, first))
            tidied = list(tidy.rows(rows, first))
            numbers, ids, values, times = zip(*tidied, strict=True) if tidied else [()] * 4
            iso = all_iso(times)
        seen.update(here := set(ids))
        if not all(map(wanted, here)):
            keep = list(map(wanted, ids))
            numbers = list(compress(numbers, keep))
            ids, values, times = (tuple(compress(cells, keep)) for cells in (ids, values, times))
        entities.extend(ids)
        states.extend(values)
        stamps.extend(times, numbers, iso=iso)
    tidy.give_up()

    milliseconds, _, line_numbers = stamps.finish()
    codes, names = states.finish()
    names = [re.sub(r"^'(?=\s*[-=+@])", "", name) for name in names]  # Undoes `csv_cell`.
    names = plain_numbers(names, header.separator, request.path, text)
    found = Rows(milliseconds, *entities.finish(), codes, names, np.zeros(len(codes), np.int8))
    return Found(found, line_numbers, [entity.strip().lower() for entity in seen], {}, {})


def _find_header(lines: list[str], request: Request) -> _Header | None:
    nearly = None
    for number, line in enumerate(lines, 1):
        for wrapped, separator in ((w, s) for w in (False, True) for s in ",;\t|"):
            [cells] = _split([line], separator, wrapped, Place(request.path, number))
            words = [_word(cell) for cell in cells]
            at = {
                name: next((words.index(word) for word in spellings if word in words), -1)
                for name, spellings in _NAMES.items()
            }
            missing = [name for name in at if at[name] < 0]
            if not missing:
                return _Header(number, separator, tuple(at.values()), wrapped)
            if len(missing) == 1 and nearly is None:
                others = [cell for i, cell in enumerate(cells) if i not in at.values()]
                hint = did_you_mean(missing[0], others).replace("Did you mean", "Is it")
                fault = f"the header has no {missing[0]!r} column.{hint}"
                nearly = InputError(fault, Place(request.path, number))
    if nearly:
        raise nearly
    return None


def _word(cell: str) -> str:
    return re.sub("[^a-z]", "", cell.lower()).removesuffix("utc")


def _plain_columns(lines: list[str], header: _Header) -> list[Sequence[str]]:
    """Return the entities, states and times of unquoted rows of one width, or else no rows."""
    joined, gaps = (
        header.separator.join(lines),
        set(map(str.count, lines, repeat(header.separator))),
    )
    if '"' in joined or len(gaps) > 1 or min(gaps) < max(header.columns):
        return [(), (), ()]
    cells = joined.split(header.separator)
    return [cells[at :: min(gaps) + 1] for at in header.columns]


def _split(lines: list[str], separator: str, wrapped: bool, first: Place) -> list[list[str]]:
    """Return one row for each line, so that a stray quote cannot swallow the rows below it."""
    if wrapped:
        lines = [cells[0] if cells else "" for cells in _split(lines, "\t", False, first)]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = list(reader)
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


class _Tidy:
    """Goes through the rows of a block that is not regular, one at a time.

    The download does not quote states, so a text sensor's commas and line breaks split its row.
    """

    def __init__(self, header: _Header, request: Request) -> None:
        self._header, self._request = header, request
        self.unfinished: tuple[int, list[str]] | None = None  # A row with no time so far.

    def rows(self, rows: list[list[str]], first: int) -> Iterator[tuple[int, str, str, str]]:
        """Yield (line, entity, state, time) for each row of data."""
        entity_at, state_at, time_at = columns = self._header.columns
        width = max(columns) + 1
        for number, cells in enumerate(rows, first):
            if not "".join(cells).strip(" \t;,`\x1a"):
                continue
            if self.unfinished:
                line, start = self.unfinished
                if _ENTITY_ID.fullmatch(cells[0]) or sum(map(len, start)) > 2 * _LONGEST_STATE:
                    self.give_up()
                else:
                    number, cells = line, [*start[:-1], f"{start[-1]} {cells[0]}", *cells[1:]]
                self.unfinished = None
            row = cells + [""] * (width - len(cells))
            entity, state, time = row[entity_at], row[state_at], row[time_at]
            if not is_stamp(time):
                if _word(entity) in _NAMES["entity_id"] or entity.startswith("#"):
                    continue  # A comment, or the header again where downloads were joined.
                is_text = columns == (0, 1, 2) and not entity.startswith(("binary_", "light."))
                end = next((i for i in range(3, len(row)) if is_stamp(row[i])), 0) if is_text else 0
                if not end:
                    self.unfinished = number, cells
                    if not (is_text and len(cells) > 1):
                        self.give_up()
                    continue
                state, time = self._header.separator.join(row[1:end]), row[end]
            if not entity.strip():
                raise InputError("the row has no entity_id", Place(self._request.path, number))
            yield number, entity, state, time

    def give_up(self) -> None:
        """Refuse the unfinished row, if there is one, unless it is of an entity not wanted."""
        if self.unfinished:
            (line, cells), self.unfinished = self.unfinished, None
            entity, _, time = (cells[at] if at < len(cells) else "" for at in self._header.columns)
            if not _ENTITY_ID.fullmatch(entity) or self._request.wanted(entity.strip().lower(), ""):
                raise InputError(stamp_fault(time), Place(self._request.path, line))
