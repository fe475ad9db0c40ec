"""What outlasts a restart, in one SQLite file.

Writes wait in memory until `commit`, after which they survive the process. Only `sync` waits for
the disk, after which they survive a power cut.
"""

import fcntl
import json
import math
import os
import sqlite3
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, Self

from tonttu.agent import Cause, Event
from tonttu.core import Place, TonttuError

KEPT_DAYS = 60
MOST_EVENTS = 2_000_000
MOST_ENTRIES = 200_000
_MOST_WAITING = 100_000  # Rows of each kind that wait in memory while the disk is full.
_DAY_MS = 86_400_000
_APPLICATION = int.from_bytes(b"Tntu")

# The schema's version is the number of these that have been run. Add one; never change one.
MIGRATIONS = [
    """
    CREATE TABLE events (
        time_ms INTEGER, name TEXT, value TEXT NOT NULL, cause INTEGER NOT NULL,
        PRIMARY KEY (time_ms, name)
    ) WITHOUT ROWID;
    CREATE TABLE timeline (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, output TEXT NOT NULL,
        value TEXT NOT NULL, reason TEXT NOT NULL, source TEXT NOT NULL, obstacle TEXT NOT NULL,
        numbers TEXT NOT NULL
    );
    CREATE INDEX timeline_by_output ON timeline (output);
    CREATE TABLE kept (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
    "CREATE INDEX timeline_by_kind ON timeline (kind)",
]

Kind = Literal["sent", "shadow", "veto", "override", "failed", "note"]


class StoreError(TonttuError):
    """The store cannot be opened, read or written."""


class Entry(NamedTuple):
    """One line of the timeline. A "note" may have no output."""

    time: float
    kind: Kind
    output: str
    value: str
    reason: str
    source: str = ""  # Such as "room kitchen" or "rule night".
    obstacle: str = ""  # Why a veto stopped it.
    numbers: Mapping[str, Mapping[str, float]] = {}  # The reason's "belief" and "costs".
    id: int = 0


class Store:
    """Events, the timeline, and JSON data by key: modes, holds, timers, answers and models.

    One process at a time may write to it. Any number may open it `read_only` meanwhile.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path, self._lock_path = path, Path(f"{path.resolve()}.lock")
        self._events: deque[tuple[int, str, str, int]] = deque(maxlen=_MOST_WAITING)
        self._entries: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self._unwritten: set[str] = set()
        with ExitStack() as opened, self._failing("opened"):
            if not read_only:
                self._lock(opened)
            address = f"{path.resolve().as_uri()}?mode={'ro' if read_only else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, isolation_level=None)
            opened.callback(self._db.close)
            self._migrate(read_only=read_only)
            self._kept: dict[str, str] = dict(self._db.execute("SELECT key, value FROM kept"))
            self.close = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _lock(self, opened: ExitStack) -> None:
        # It tells when people are home and asleep, so only its owner may read it.
        if not self.path.exists():
            self.path.touch(0o600)
        self._lock_path.touch(0o600)
        if _taken(opened.enter_context(self._lock_path.open("rb")), fcntl.LOCK_EX):
            fault = "is in use by another 'tonttu run'; stop that one, or give another --store"
            raise StoreError(fault, Place(self.path))

    def in_use(self) -> bool:
        """Tell whether some process has it open for writing."""
        with suppress(OSError), self._lock_path.open("rb") as lock:
            return _taken(lock, fcntl.LOCK_SH)
        return False

    def _migrate(self, *, read_only: bool) -> None:
        version, owner = (self._one(f"PRAGMA {key}") for key in ("user_version", "application_id"))
        if owner != _APPLICATION and (read_only or self._one("SELECT count(*) FROM sqlite_master")):
            raise StoreError("is not a Tonttu store", Place(self.path))
        if version > len(MIGRATIONS):
            fault = f"has schema version {version}, and this release reads up to {len(MIGRATIONS)}"
            raise StoreError(f"{fault}; upgrade Tonttu", Place(self.path))
        if read_only:
            return
        self._db.executescript(  # Small pages, as a commit writes each one that it touches.
            "PRAGMA page_size = 1024; PRAGMA wal_autocheckpoint = 2000;"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA journal_size_limit = 4194304;"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._db.executescript(
                f"BEGIN; {script}; PRAGMA user_version = {number};"
                f"PRAGMA application_id = {_APPLICATION}; COMMIT;"
            )

    def get(self, key: str, default: Any = None) -> Any:
        """Return a copy of the data that was put under `key`."""
        return json.loads(self._kept[key]) if key in self._kept else default

    def put(self, key: str, value: Any) -> None:
        """Keep JSON data under `key`. Putting the same again writes nothing."""
        text = json.dumps(value, separators=(",", ":"))
        if self._kept.get(key) != text:
            self._kept[key] = text
            self._unwritten.add(key)

    def add_event(self, time: float, event: Event) -> None:
        """Record an event, to the millisecond."""
        self._events.append((round(time * 1000), event.name, str(event.value), int(event.cause)))

    def add_entry(self, entry: Entry) -> None:
        """Add a line to the timeline."""
        self._entries.append(entry)

    @property
    def waiting(self) -> int:
        """How many events are not written yet."""
        return len(self._events)

    def commit(self, *, events: bool = True) -> None:
        """Write all that waits, or nothing. After a `StoreError` it still waits."""
        entries = [(x.time, *map(_storable, x[1:7]), json.dumps(x.numbers)) for x in self._entries]
        with self._writing():
            if events:
                self._db.executemany("REPLACE INTO events VALUES (?, ?, ?, ?)", self._events)
            self._db.executemany("INSERT INTO timeline VALUES (NULL,?,?,?,?,?,?,?,?)", entries)
            changed = [(key, self._kept[key]) for key in self._unwritten]
            upsert = "INSERT INTO kept VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2"
            self._db.executemany(upsert, changed)
        if events:
            self._events.clear()
        self._entries.clear()
        self._unwritten.clear()

    def withdraw(self, count: int) -> None:
        """Take back the last entries, which a failed `commit` has left waiting."""
        for _ in range(count):
            self._entries.pop()

    def sync(self) -> None:
        """Wait until what was committed is on the disk. Any thread may call this."""
        with self._failing("written"), Path(f"{self.path.resolve()}-wal").open("rb") as log:
            os.fsync(log.fileno())

    def events(self, start: float = 0, end: float = 1e12) -> Iterator[tuple[float, Event]]:
        """Yield the events after `start` and up to `end`, in order."""
        low, high = round(start * 1000), round(end * 1000)
        query = "SELECT * FROM events WHERE time_ms > ? AND time_ms <= ? ORDER BY time_ms, name"
        with self._failing("read"):
            for rows in self._db.execute(query, (low, high)), self._events:
                for time_ms, name, value, cause in rows:
                    if low < time_ms <= high:
                        yield time_ms / 1000, Event(name, value, Cause(cause))

    def timeline(
        self,
        *,
        outputs: Collection[str] | None = None,
        kinds: Collection[str] | None = None,
        before: float = math.inf,
        limit: int = 100,
    ) -> list[Entry]:
        """Return the latest committed entries with an `id` below `before`, newest first."""
        query = "SELECT time, kind, output, value, reason, source, obstacle, numbers, id"
        query, arguments = f"{query} FROM timeline WHERE id < ?", list[object]([before])
        for column, given in ("output", outputs), ("kind", kinds):
            if given is not None:
                query += f" AND {column} IN ({', '.join('?' * len(given))})"
                arguments += given
        with self._failing("read"):
            rows = self._db.execute(
                f"{query} ORDER BY id DESC LIMIT ?", [*arguments, limit]
            ).fetchall()
        return [Entry._make([*row[:7], json.loads(row[7]), row[8]]) for row in rows]

    def import_events(self, events: Iterable[tuple[float, Event]]) -> None:
        """Write events that the home recorded while we did not."""
        rows = (
            (round(time * 1000), e.name, str(e.value), int(e.cause))
            for time, e in events
            if str(e.value).isprintable()
        )
        with self._writing():
            self._db.executemany("REPLACE INTO events VALUES (?, ?, ?, ?)", rows)

    def erase(self, start: float, end: float) -> None:
        """Delete a period's events and timeline, but for each entity's state at its end."""
        self.commit()
        span = round(start * 1000), round(end * 1000)
        within = "FROM events WHERE time_ms > ? AND time_ms <= ?"
        with self._writing():
            last = self._db.execute(f"SELECT name, value, max(time_ms) {within} GROUP BY 1", span)
            rows = [(span[1], name, value, int(Cause.UNKNOWN)) for name, value, _ in last]
            self._db.execute(f"DELETE {within}", span)
            self._db.execute("DELETE FROM timeline WHERE time > ? AND time <= ?", (start, end))
            self._db.executemany("REPLACE INTO events VALUES (?, ?, ?, ?)", rows)

    def prune(self) -> None:
        """Delete the oldest rows. Only days with events count, so a wrong clock wipes nothing."""
        with self._writing():
            cut = 2**62
            for _ in range(KEPT_DAYS):
                latest = self._one("SELECT max(time_ms) FROM events WHERE time_ms < ?", cut) or 0
                cut = latest // _DAY_MS * _DAY_MS
            self._db.execute("DELETE FROM timeline WHERE time < ?", (cut / 1000,))
            newest = self._one("SELECT max(id) FROM timeline") or 0
            self._db.execute("DELETE FROM timeline WHERE id <= ?", (newest - MOST_ENTRIES,))
            nth = "SELECT (SELECT time_ms FROM events ORDER BY time_ms DESC LIMIT 1 OFFSET ?)"
            cut = max(cut, self._one(nth, MOST_EVENTS - 1) or 0)
            self._db.execute("DELETE FROM events WHERE time_ms < ?", (cut,))

    @property
    def size(self) -> int:
        """The database's bytes."""
        return int(self._one("PRAGMA page_count") * self._one("PRAGMA page_size"))

    def _one(self, query: str, *arguments: object) -> Any:
        return self._db.execute(query, arguments).fetchone()[0]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._failing("written"), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def _failing(self, done: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot be {done}: {cause}", Place(self.path)) from None


def _storable(text: str) -> str:
    """Return text without the half characters that JSON allows and UTF-8 does not."""
    return text.encode(errors="replace").decode()


def _taken(lock: BinaryIO, how: int) -> bool:
    """Lock a file until it is closed, unless another has it locked."""
    try:
        fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
