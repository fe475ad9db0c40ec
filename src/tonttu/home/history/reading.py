"""Reading history files of any known format into one history."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from tonttu.core import InputError, Limit, Place, read_text
from tonttu.home.history.casas import read_casas
from tonttu.home.history.download import read_download
from tonttu.home.history.model import History
from tonttu.home.history.recorder import read_recorder
from tonttu.home.history.source import ROWS, Found, Request, check_years, day_of, place_of

MOST_DAYS = 3660

_NOT_TEXT = {
    b"PK\x03\x04": "is a workbook or a zip archive; save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook; save the sheet as CSV",
    b"\x1f\x8b": "is compressed; unpack it first",
}


def read_history(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    timezone: ZoneInfo,
    entities: Collection[str] | None = None,
    where: Callable[[str, str], bool] | None = None,
    progress: Callable[[float], None] | None = None,
) -> History:
    """Read and merge Home Assistant downloads, recorder databases and CASAS logs.

    `timezone` is that of a CASAS log's clock. Only entities that are among `entities`, and for
    which `where(entity_id, device_class)` holds, are kept; the rest are named in `other_ids`.
    `progress` is called with the share done, from 0 to 1.
    """
    files = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    if not files:
        raise InputError("no history file was given")
    listed = None if entities is None else {entity.lower() for entity in entities}
    report = progress or (lambda share: None)

    def wanted(entity: str, device_class: str) -> bool:
        return (listed is None or entity in listed) and (not where or where(entity, device_class))

    parts: list[Found] = []
    for path in files:
        request = Request(
            path, timezone, wanted, lambda share: report(0.9 * (len(parts) + share) / len(files))
        )
        parts.append(found := _read_file(request))
        if not found.seen_ids:
            raise InputError("holds no rows of history", Place(path))
        check_years(found.rows.milliseconds, found.lines, path)
        ROWS.check(sum(len(part.rows.causes) for part in parts), Place(path))
    _check_span(parts, files)

    history = History.from_rows([part.rows for part in parts])
    kept = set(history.entity_ids)
    classes = {e: c for part in parts for e, c in part.device_classes.items() if c and e in kept}
    names = {e: n for part in parts for e, n in part.friendly_names.items() if n and e in kept}
    others = tuple(sorted({entity for part in parts for entity in part.seen_ids} - kept))
    report(1)
    return replace(history, device_classes=classes, friendly_names=names, other_ids=others)


def _read_file(request: Request) -> Found:
    start, place = b"", Place(request.path)
    with suppress(OSError):  # `read_text` says what is wrong.
        if request.path.is_file():  # Looking into a pipe would use up its start.
            with request.path.open("rb") as file:
                start = file.read(16)
    if start == b"SQLite format 3\0":
        return read_recorder(request)
    for magic, fault in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(fault, place)
    text = read_text(request.path)
    if not text or text.isspace():
        raise InputError("is empty", place)
    found = read_download(text, request) or read_casas(text, request)
    if found is None:
        raise InputError(
            "is not a history: expected the header entity_id,state,last_changed, a recorder "
            "database, or CASAS rows of date, time, sensor and value",
            Place(request.path, 1),
        )
    return found


def _check_span(parts: list[Found], files: list[Path]) -> None:
    """Refuse too long a span, at the end of it that lies further from the other rows."""
    times = np.concatenate([part.rows.milliseconds for part in parts])
    days = np.ptp(times) // 86_400_000 if len(times) else 0
    if days > MOST_DAYS:
        stray = times[np.abs(times - np.median(times)).argmax()]
        limit = Limit("days of history", MOST_DAYS, f"is the date {day_of(stray)} right?")
        for part, path in zip(parts, files, strict=True):
            for row in np.flatnonzero(part.rows.milliseconds == stray)[:1]:
                limit.check(days, place_of(row, part.lines, path))
