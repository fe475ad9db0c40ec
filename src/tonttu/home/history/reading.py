"""Reading history files of any known format into one history."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from tonttu.core import InputError, Limit, Place, blamed_on, read_text
from tonttu.home.history.casas import read_casas
from tonttu.home.history.download import read_download
from tonttu.home.history.model import History
from tonttu.home.history.recorder import read_recorder
from tonttu.home.history.source import ROWS, Found, Request, check_years, day_of, place_of
from tonttu.home.history.states import OFF, ON, UNAVAILABLE, normal_state

MOST_DAYS = 3660
_TWO_STATES = ("binary_sensor.", "light.")


def read_history(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    timezone: ZoneInfo,
    entities: Collection[str] | None = None,
    where: Callable[[str, str], bool] | None = None,
    progress: Callable[[float], None] | None = None,
) -> History:
    """Read and merge Home Assistant downloads, recorder databases and CASAS logs.

    `timezone` is that of local times. Only entities that are among `entities`, and for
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
        with blamed_on(path):
            parts.append(found := _read_file(request))
        if not found.seen_ids:
            raise InputError("holds no rows of history", Place(path))
        check_years(found.rows.milliseconds, found.lines, path)
        if found.lines is not None:
            _check_words(found, path)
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


def _check_words(found: Found, path: Path) -> None:
    """Refuse a sensor or a light that has a word of its own for on or off, as it is never seen."""
    rows, known = found.rows, {ON: 1, "1": 1, OFF: 2, "0": 2, UNAVAILABLE: 0}
    binary = [name.strip().lower().startswith(_TWO_STATES) for name in rows.entity_ids]
    among = np.flatnonzero(np.array(binary, bool)[rows.entities])
    kinds = np.zeros(len(rows.state_names), np.int8)
    for code in np.flatnonzero(np.bincount(rows.states[among])).tolist():
        kinds[code] = known.get(normal_state(rows.state_names[code]), 3)
    has = np.zeros((len(binary), 4), bool)
    has[rows.entities[among], kinds[rows.states[among]]] = True
    for entity in np.flatnonzero(has[:, 3] & ~(has[:, 1] & has[:, 2]))[:1]:
        row = int(np.argmax((rows.entities == entity) & (kinds[rows.states] == 3)))
        word = rows.state_names[rows.states[row]]
        fault = f"{rows.entity_ids[entity]} should be on or off, not {word!r}; replace that word"
        raise InputError(fault, place_of(row, found.lines, path))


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
