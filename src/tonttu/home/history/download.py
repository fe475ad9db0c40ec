"""The CSV that Home Assistant's History panel downloads, as it is or after a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from tonttu.core import InputError, Place, did_you_mean
from tonttu.core.sheets import head, is_empty, separators, split_lines, unwrapped
from tonttu.home.history.clocks import to_utc
from tonttu.home.history.model import Rows
from tonttu.home.history.source import Column, Found, Request, blocks, check_years, plain_states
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
    clock: str  # Of times with no offset: "utc", "local", or "" if the header does not tell.
    ends_in_state: bool


def read_download(text: str, request: Request) -> Found | None:
    """Return the file's rows, or None if it has no such header."""
    header = _find_header(text := unwrapped(text), request)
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
            rows = split_lines(lines, header.separator, Place(request.path, first))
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

    milliseconds, zoned, line_numbers = stamps.finish()
    if header.clock != "utc" and not zoned.all():
        check_years(milliseconds, line_numbers, request.path)
        if_local = to_utc(milliseconds[~zoned], request.zone)
        if not header.clock and (if_local != milliseconds[~zoned]).any():
            raise InputError(
                f"times with no offset could be in UTC or in {request.zone}; "
                "name their column 'time (UTC)' or 'time (local)'",
                Place(request.path, header.line),
            )
        milliseconds[~zoned] = if_local
    codes, names = plain_states(states, header.separator, line_numbers, request.path)
    found = Rows(milliseconds, *entities.finish(), codes, names, np.zeros(len(codes), np.int8))
    return Found(found, line_numbers, [entity.strip().lower() for entity in seen], {}, {})


def _find_header(text: str, request: Request) -> _Header | None:
    nearly, lines = None, [line[:4096] for line in head(text)]
    for separator in separators(text):
        for number, cells in enumerate(split_lines(lines, separator, Place(request.path, 1)), 1):
            words = [_word(cell) for cell in cells]
            at = {
                name: next((words.index(word) for word in spellings if word in words), -1)
                for name, spellings in _NAMES.items()
            }
            missing = [name for name in at if at[name] < 0]
            if not missing:
                clock, later = _clock(cells[at["last_changed"]]), cells[at["state"] + 1 :]
                return _Header(number, separator, tuple(at.values()), clock, not any(later))
            # With a date apart from the time, it is a CASAS log that was given a header.
            if len(missing) == 1 and nearly is None and not {"date", "time"} <= set(words):
                others = [cell for i, cell in enumerate(cells) if i not in at.values()]
                hint = did_you_mean(missing[0], others).replace("Did you mean", "Is it")
                fault = f"the header has no {missing[0]!r} column.{hint}"
                nearly = InputError(fault, Place(request.path, number))
    if nearly:
        raise nearly
    return None


def _word(cell: str) -> str:
    return re.sub("[^a-z]|utc|local", "", cell.lower())


def _clock(name: str) -> str:
    """Return what a time column's name says of its clock. Home Assistant's names mean UTC."""
    name = name.lower()
    return "local" if "local" in name else "utc" if "utc" in name or "last" in name else ""


def _plain_columns(lines: list[str], header: _Header) -> list[Sequence[str]]:
    """Return the entities, states and times of unquoted rows of one width, or else no rows."""
    joined, gaps = (
        header.separator.join(lines),
        set(map(str.count, lines, repeat(header.separator))),
    )
    spare = min(gaps) - max(header.columns)
    if '"' in joined or len(gaps) > 1 or spare < 0 or (spare and header.ends_in_state):
        return [(), (), ()]
    cells = joined.split(header.separator)
    return [cells[at :: min(gaps) + 1] for at in header.columns]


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
            if is_empty(cells):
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
            if self._header.ends_in_state and self._header.separator == ",":
                rest = ",".join(row[state_at:])
                state = rest if re.fullmatch(r"-?\d+,\d+", rest) else state  # A decimal comma.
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
