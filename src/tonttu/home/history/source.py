"""What every reader is given and returns, and the limits that they share."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError, Limit, Place
from tonttu.core.numbers import plain_numbers
from tonttu.home.history.model import Rows

ROWS = Limit("rows", 20_000_000, "give a shorter period or fewer entities")
FIRST_YEAR, LAST_YEAR = 1990, 2099

_ADDED = re.compile(r"^'(?=\s*[-=+@])|(?<=\d)\s?(lx|°[CF])$")  # By `csv_cell`, or a cell's format.
_BLOCK = 2**17  # Characters. Larger blocks are slower, as they leave the processor's cache.
_EARLIEST, _LATEST = np.array([f"{FIRST_YEAR}", f"{LAST_YEAR + 1}"], "datetime64[ms]").view("i8")


class Request(NamedTuple):
    """One file to read."""

    path: Path
    zone: ZoneInfo
    wanted: Callable[[str, str], bool]  # Takes an entity id in lower case and its device class.
    progress: Callable[[float], None]


class Found(NamedTuple):
    """The wanted rows of one file."""

    rows: Rows
    lines: NDArray[np.int32] | None  # (rows,), for a text file
    seen_ids: Sequence[str]  # Wanted or not.
    device_classes: Mapping[str, str]
    friendly_names: Mapping[str, str]


class Column:
    """A column of texts, kept as codes while it grows."""

    def __init__(self) -> None:
        self._code: dict[str, int] = defaultdict(count().__next__)
        self._blocks = [np.empty(0, np.int32)]

    def extend(self, texts: Sequence[str]) -> None:
        self._blocks.append(np.fromiter(map(self._code.__getitem__, texts), np.int32, len(texts)))

    def repeat(self, text: str, times: int) -> None:
        self._blocks.append(np.full(times, self._code[text], np.int32))

    def finish(self) -> tuple[NDArray[np.int32], list[str]]:
        """Return each row's code, and the text of each code."""
        self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0], list(self._code)


def blocks(text: str, skip: int, request: Request) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines after the first `skip` in blocks, each with the number of its first line."""
    ROWS.check(text.count("\n"), Place(request.path))
    start, number = 0, skip + 1
    for _ in range(skip):
        start = text.find("\n", start) + 1 or len(text)
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        lines = text[start:end].removesuffix("\n").split("\n")
        yield number, lines
        start, number = end, number + len(lines)
        request.progress(end / len(text))


def check_years(
    milliseconds: NDArray[np.int64], lines: NDArray[np.int32] | None, path: Path
) -> None:
    """Refuse a time that only an unset or broken clock would give."""
    for row in np.flatnonzero((milliseconds < _EARLIEST) | (milliseconds >= _LATEST))[:1]:
        raise InputError(
            f"a row is dated {day_of(milliseconds[row])}, outside the years {FIRST_YEAR} to "
            f"{LAST_YEAR}; correct or remove it",
            place_of(row, lines, path),
        )


def plain_states(
    states: Column, separator: str, lines: NDArray[np.int32], path: Path
) -> tuple[NDArray[np.int32], list[str]]:
    """Finish a column of states, with its numbers in one spelling."""
    codes, names = states.finish()
    names = [_ADDED.sub("", name) for name in names]
    return codes, plain_numbers(
        names, separator, lambda code: place_of(int(np.argmax(codes == code)), lines, path)
    )


def day_of(milliseconds: int) -> str:
    return str(np.datetime64(int(milliseconds) // 86_400_000, "D"))


def place_of(row: int, lines: NDArray[np.int32] | None, path: Path) -> Place:
    return Place(path, None if lines is None else int(lines[row]))
