"""Getting the history that we lack, and learning from it each night."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from pathlib import Path

from tonttu.core import TonttuError
from tonttu.live.core import Core
from tonttu.live.link import Link
from tonttu.live.night import LEARNED_DAYS, Results, work_apart
from tonttu.live.notices import log
from tonttu.live.outputs import room_source
from tonttu.live.records import Period, Record
from tonttu.live.setup import model_key

NIGHT_HOUR = 3
_RETRY_S = 3600
_ROWS = 2000  # Imported between two turns of the event loop.

Worker = Callable[[Path, Path, float], Awaitable[Results]]


class Study:
    """Keeps the store's history whole, and its models and records up to date."""

    def __init__(
        self, core: Core, link: Link, home_path: Path, worker: Worker = work_apart
    ) -> None:
        self._core, self._store, self._link = core, core.store, link
        self._home_path, self._worker = home_path, worker
        self.busy = False
        self._failed_at: float | None = None
        self._asked = 0

    def ask(self) -> None:
        """Have it learn at once, and not wait for the night."""
        self._store.put("studied", None)
        self._failed_at, self._asked = None, self._asked + 1

    def due(self, now: float, zone: tzinfo) -> bool:
        """Tell whether a night has begun since it last learned, or history is missing."""
        if self._failed_at is not None and 0 <= now - self._failed_at < _RETRY_S:
            return False
        return self._night_due(now, zone) or bool(self._store.get("gaps"))

    def _night_due(self, now: float, zone: tzinfo) -> bool:
        if (last := self._store.get("studied")) is None:
            return True
        nights = (
            datetime.fromtimestamp(t, zone) - timedelta(hours=NIGHT_HOUR) for t in (last, now)
        )
        return len({night.date() for night in nights}) > 1

    def note_gap(self, now: float) -> None:
        """Note that we have heard nothing since the last connection, up to `now`."""
        if (start := self._store.get("heard until", now)) < now:
            gaps = [*self._store.get("gaps", []), [max(start, now - LEARNED_DAYS * 86_400), now]]
            self._store.put("gaps", gaps[-100:])
            self._failed_at = None

    def leave_out(self, start: float, end: float | None) -> None:
        """Learn nothing from a period. One with no end yet is ended by giving its start again."""
        oldest = self._core.now - 3 * LEARNED_DAYS * 86_400
        periods = [
            [first, last]
            for first, last in self._store.get("unlearned", [])
            if (last is None and first != start) or (last is not None and last > oldest)
        ]
        self._store.put("unlearned", [*periods, [start, end]])

    def forget(self, start: float, end: float) -> None:
        """Erase a period, and learn afresh without it."""
        self._store.erase(start, end)
        self.leave_out(start, end)
        self._store.put("forgotten", [*self._store.get("forgotten", []), [start, end]][-100:])
        self._store.put("afresh", True)
        self.ask()

    def record(self, room: str) -> Record:
        """Return a room's record."""
        return Record(self._store.get(f"record {room}"))

    async def keep_up(self, zone: tzinfo) -> bool:
        """Import and learn, if either is due. Return whether anything new was learned."""
        if not (self._core.setup and self.due(self._link.now(), zone)):
            return False
        self.busy, self._failed_at, notices = True, None, self._core.notices
        try:
            try:
                await self._import({*self._core.values})
                notices.clear("import")
            except TonttuError as error:
                self._fail("import", f"The home's history could not be imported: {error}")
            return self._night_due(self._link.now(), zone) and await self._learn()
        except TonttuError as error:
            self._fail("study", f"Learning failed, so nothing has changed: {error}")
            return False
        finally:
            self.busy = False

    def _fail(self, key: str, text: str) -> None:
        self._failed_at = now = self._link.now()
        self._core.notices.post(key, "warning", text, now)

    async def _import(self, entities: Collection[str]) -> None:
        store, now = self._store, self._link.now()
        if new := sorted({*entities} - {*store.get("imported", [])}):
            await self._fetch(new, now - LEARNED_DAYS * 86_400, now)
            store.put("imported", sorted(entities))
            store.put("studied", None)
        while gaps := store.get("gaps"):
            await self._fetch(entities, *gaps[0])
            store.put("gaps", [gap for gap in store.get("gaps") if gap != gaps[0]])

    async def _fetch(self, entities: Collection[str], start: float, end: float) -> None:
        history = await self._link.history(entities, start, end)
        forgotten = self._store.get("forgotten", [])
        events = (
            (time, event)
            for time, event in (history.events() if history else ())
            if event.name in entities and not any(a < time <= b for a, b in forgotten)
        )
        self._store.commit()
        while rows := list(islice(events, _ROWS)):
            self._store.import_events(rows)
            await asyncio.sleep(0)

    async def _learn(self) -> bool:
        self._core.commit()
        asked, now = self._asked, self._link.now()
        if self._store.get("learned at") is None:
            log.info("Learning what history there is. The first time, that includes compiling.")
        results = await self._worker(self._store.path, self._home_path, now)
        if asked != self._asked:  # The home has changed meanwhile, or a period was forgotten.
            return False
        self.keep(results, now)
        return bool(results.learned)

    def keep(self, results: Results, now: float) -> None:
        """Store what was found at `now`, and delete what has grown too old."""
        core, store = self._core, self._store
        for part, text in results.learned.items():
            store.put(model_key(part), text)
            store.put("learned at", now)
            core.note("note", "", "", said := f"A new model of the {part} is in use.")
            log.info(said)
        for room, period in results.periods.items():
            record = self.record(room)
            since = core.promoted_at.get(room_source(room), now)
            record.add(Period(*period), promoted_days=(now - since) / 86_400)
            store.put(f"record {room}", record.save())
            store.put("measured until", now)
            store.put("tariff", results.tariff)
        faults = {part: f"Learning the {part} failed: {x}" for part, x in results.faults.items()}
        core.notices.replace("learning", faults, now)
        core.notices.clear("study")
        store.put("studied", now)
        store.put("afresh", False)
        core.commit()
        store.prune()
