"""Dates and times as Home Assistant, loggers and spreadsheets spell them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from reprlib import Repr

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError, Place
from tonttu.home.history.source import Column

_ISO = re.compile(r"(?:\d\d\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9}+|)Z?\n)*", re.ASCII)
_STAMP = re.compile(
    r"""[\s'"]{0,9} (?P<day>\w.{4,30}?\d)\.? [T\s,]{1,9}
    (?P<hour>[01]?\d|2[0-3]) [:.] (?P<minute>[0-5]\d)
    (?: [:.] (?P<second>[0-5]\d) (?:[.,](?P<fraction>\d{1,12}))? )?
    \s? (?P<half>[ap]\.?m\.?)? \s?
    (?P<zone> (?:Z|UTC|GMT)? (?:(?P<sign>[-+])(?P<east>[01]\d):?(?P<east_minutes>[0-5]\d)?)? )
    [\s;'"]*""",
    re.VERBOSE | re.IGNORECASE,
)
_CERTAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_WAY_OUT = "use the original file, or format the column as yyyy-mm-dd hh:mm:ss.000"
_DAY_MS = 86_400_000
_EPOCH = date(1970, 1, 1)

_brief = Repr()
_brief.maxstring = 60


def is_stamp(text: str) -> bool:
    """Tell whether `text` is shaped like a date and a time of day."""
    return _STAMP.fullmatch(text) is not None


def all_iso(texts: Sequence[str]) -> bool:
    """Tell, quickly, whether each text is an ISO 8601 time in UTC or with no offset."""
    return _ISO.fullmatch("\n".join(texts) + "\n") is not None


def stamp_fault(text: str) -> str:
    """Say why `text` is not a date with a time to the second."""
    text, shown = text.strip(), _brief.repr(text.strip())
    if not text:
        return "the row has no time"
    if is_stamp(text):
        return f"the time {shown} has lost its seconds; {_WAY_OUT}"
    if re.fullmatch(r"[\d.,:/ +E-]{1,20}", text):
        return f"{shown} is not a whole date and time; {_WAY_OUT}"
    return f"{shown} is not a date and time such as 2026-01-31T18:05:09.000Z"


class Stamps:
    """A file's column of times. Dates wait for its end, as any row may settle their order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._days = Column()
        self._clocks = [np.empty(0, np.int64)]  # Milliseconds after the start of the row's day.
        self._zoned = [np.empty(0, bool)]
        self._lines = [np.empty(0, np.int32)]

    def extend(self, texts: Sequence[str], lines: Sequence[int], *, iso: bool) -> None:
        """Add the times found on `lines`. `iso` is what `all_iso` says of them."""
        if not texts:
            return
        self._lines.append(np.fromiter(lines, np.int32, len(texts)))
        joined = "\n".join(texts)
        if iso and (marked := joined.count("Z")) in (0, len(texts)):
            with suppress(ValueError):  # There is no such day, and the slow way names the line.
                moments = np.array(joined.replace("Z", "").split("\n"), "datetime64[ms]")
                self._clocks.append(moments.view(np.int64))
                self._days.repeat(str(_EPOCH), len(texts))
                self._zoned.append(np.full(len(texts), marked > 0))
                return
        days, clocks, zoned = zip(*map(self._split, texts, lines), strict=True)
        self._days.extend(days)
        self._clocks.append(np.array(clocks, np.int64))
        self._zoned.append(np.array(zoned, bool))

    def finish(self) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int32]]:
        """Return each row's milliseconds since 1970, whether it gave an offset, and its line."""
        codes, days = self._days.finish()
        lines, milliseconds = np.concatenate(self._lines), np.concatenate(self._clocks)

        def refuse(code: int, fault: str) -> InputError:
            return InputError(fault, Place(self._path, int(lines[np.argmax(codes == code)])))

        orders, readings = ["dmy", "mdy", "ymd"], []
        for code, day in enumerate(days):
            readings.append(reading := _readings(day))
            if not reading:
                raise refuse(code, f"{day!r} is not a date")
            orders = [order for order in orders if order in reading]
            if not orders:
                raise refuse(code, f"{day!r} has its day and month the other way from earlier rows")
        for code, reading in enumerate(readings):
            if len(meanings := sorted({str(reading[order]) for order in orders})) > 1:
                raise refuse(code, f"{days[code]!r} could be {' or '.join(meanings)}; {_WAY_OUT}")
        starts = [(reading[orders[0]] - _EPOCH).days * _DAY_MS for reading in readings]
        milliseconds += np.array(starts, np.int64)[codes]
        return milliseconds, np.concatenate(self._zoned), lines

    def _split(self, text: str, line: int) -> tuple[str, int, bool]:
        match = _STAMP.fullmatch(text)
        if match is None or match["second"] is None:
            raise InputError(stamp_fault(text), Place(self._path, line))
        day, hour, minute, second, fraction, half, zone, sign, east, east_minutes = match.groups("")
        hours = int(hour) % 12 + 12 * (half[0] in "pP") if half else int(hour)
        minutes = hours * 60 + int(minute)
        if sign:
            minutes -= int(sign + east) * 60 + int(sign + (east_minutes or "0"))
        return day, minutes * 60_000 + int(f"{second}{fraction}000"[:5]), bool(zone)


@lru_cache(maxsize=4096)
def _readings(day: str) -> dict[str, date]:
    """Return what `day` means under each order of day, month and year that it fits."""
    spaced = " ".join(re.split(r"[-/.,\s]+", day))
    for form in _CERTAIN:
        with suppress(ValueError):
            return dict.fromkeys(("dmy", "mdy", "ymd"), datetime.strptime(spaced, form).date())
    forms = [("dmy", "%d %m %Y"), ("dmy", "%d %m %y")]
    if "." not in day:  # Wherever dots are used, the day comes first.
        forms += [("mdy", "%m %d %Y"), ("mdy", "%m %d %y"), ("ymd", "%y %m %d")]
    readings = {}
    for order, form in forms:
        with suppress(ValueError):
            readings[order] = datetime.strptime(spaced, form).date()
    return readings
