"""The asyncio shell around the core: the clock, the link, and the chores between events."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tonttu.agent import Event, Mode
from tonttu.core import TonttuError
from tonttu.home.config import Home, read_home
from tonttu.home.history import UNAVAILABLE
from tonttu.live.core import Core
from tonttu.live.editing import save_home
from tonttu.live.explaining import explain_rooms
from tonttu.live.handover import Handover
from tonttu.live.link import PAUSE, Call, Change, Entity, Link, LinkError
from tonttu.live.memory import give_back
from tonttu.live.night import work_apart
from tonttu.live.notices import log
from tonttu.live.parts import Part, parts
from tonttu.live.publishing import Publisher
from tonttu.live.setup import Setup
from tonttu.live.store import Store, StoreError
from tonttu.live.study import Study, Worker
from tonttu.live.watching import watch

FLUSH_S = 120  # Sensor events may wait in memory for this long.
_MOST_WAITING = 500
_CHORES_S = 1
_RETRY_S = 10
_JUMP_S = 30
_FAREWELL_S = 10


class Runner:
    """Runs a home until cancelled. It is its link's `Listener`."""

    def __init__(
        self,
        link: Link,
        store: Store,
        home_path: Path,
        *,
        every: list[Part] | None = None,
        worker: Worker = work_apart,
    ) -> None:
        self.link, self.store, self.home_path = link, store, home_path
        self.home: Home | None = None
        self.core = Core(store, link.now())
        self.handover = Handover(self.core, link)
        self.study = Study(self.core, link, home_path, worker)
        self.started = asyncio.Event()
        self.renames: dict[str, str] = {}
        self._parts = parts() if every is None else every
        self._publisher = Publisher(self.core, link)
        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._offset = link.now() - link.steady()
        self._building, self._rebuild_at = asyncio.Lock(), math.inf
        self._home_stamp: dict[Path, tuple[int, int]] = {}
        self._flushed_at = -math.inf
        self._wake_at = math.nan  # What `_timer` is set for.
        self._over = False  # The explanations that are stored are then the last ones.

    async def run(self) -> None:
        """Run until cancelled, and then hand the home back. Raises `LinkError` if refused."""
        await self.reload()
        chores = (
            self.link.run(self),
            _repeat(self.keep_house, _CHORES_S),
            _repeat(self.handover.keep_up, _CHORES_S / 4),
            _repeat(self._publisher.keep_up, _CHORES_S / 4),
            self._keep_learning(),
        )
        tasks = [asyncio.create_task(chore) for chore in chores]
        self.started.set()
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks[1:]:
                task.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._farewell(), _FAREWELL_S)
            for task in (rest := [*tasks, *self._tasks]):
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)
            with suppress(StoreError):
                self._flush()
            self._over = True
            self.disconnected("")
            if self._timer:
                self._timer.cancel()
            with suppress(StoreError):
                self._flush()
                self.store.sync()

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None:
        if not self.core.online:
            log.info("Connected to %s.", self.link.name)
            self.core.notices.clear("link")
            self.study.note_gap(self.link.now())
            self.handover.distrust()
            self._publisher.shown = None
        self.act(lambda now: self.core.connected(now, entities, states))

    def disconnected(self, why: str) -> None:
        if self.core.online:
            self.act(self.core.disconnected)
            self.store.put("heard until", self.core.now + 0.001)
        if why:
            self.core.notices.post("link", "error", why, self.link.now())

    def changed(self, change: Change) -> None:
        self.act(lambda now: self.core.changed(now, change))

    def renamed(self, old: str, new: str) -> None:
        self.handover.renamed(old, new)
        if self.core.setup and old in self.core.setup.names:
            self.renames[old] = new
            self.changed(Change(old, UNAVAILABLE))

    def switched(self, key: str, on: bool) -> None:
        if key == PAUSE:
            self.set_paused(on)
            self.core.confirm()

    def malformed(self, what: str) -> None:
        text = f"A message from {self.link.name} could not be read, and was skipped: {what[:300]}"
        self.core.notices.post("malformed", "warning", text, self.link.now(), lasts_s=3600)

    def set_paused(self, paused: bool) -> None:
        """Pause or go on. Nothing is learned from the time between."""
        core, now = self.core, self.link.now()
        if paused != core.paused:
            start = now if paused else self.store.get("paused at", now)
            self.store.put("paused at", start)
            self.study.leave_out(start, None if paused else now)
            if paused:
                self.act(core.let_go)
            core.set_paused(paused)
            self.act(core.step)
            core.note("note", "", "", "Tonttu was paused." if paused else "The pause was ended.")
        self._publisher.shown = None

    def act(self, work: Callable[[float], object]) -> None:
        """Give the core the time for some work, and then send its calls and await its timers."""
        core, now = self.core, self.link.now()
        offset, self._offset = self._offset, now - self.link.steady()
        try:
            if abs(self._offset - offset) > _JUMP_S:
                core.clock_jumped(now, self._offset - offset)
                self._rebuild_at = 0
            work(now)
        except Exception as error:
            self._crashed(error)
        while core.outbox:
            self._spawn(self._send(core.outbox.pop(0)))
        if (wake_at := core.wake_at) != self._wake_at:
            if self._timer:
                self._timer.cancel()
            self._wake_at, wait_s = wake_at, min((wake_at - now) / self.link.speed, 60)
            self._timer = asyncio.get_running_loop().call_later(max(wait_s, 0.001), self._wake)

    def _wake(self) -> None:
        self._wake_at = math.nan
        self.act(self.core.tick)

    async def reload(self) -> None:
        """Read home.toml, and put a new agent in charge. A faulty file changes nothing."""
        async with self._building:
            self._rebuild_at, self._home_stamp = math.inf, self._stamp_home()
            try:
                home = read_home(self.home_path) if self.home_path.exists() else self.home
                await self._build(home)
                self.core.notices.clear("home")
            except Exception as error:
                if not self.started.is_set():
                    raise
                self.core.notices.post("home", "error", f"{error} (not applied)", self.link.now())
            if self.core.setup is None and "home" in self.core.notices:
                try:
                    await self._build(self.home)
                except Exception as error:
                    self._crashed(error)

    async def _build(self, home: Home | None) -> None:
        if home is None:
            return
        core = self.core
        recent, modes = core.recent_events(self.link.now()), dict(core.modes)

        def prepare() -> Setup:
            setup = Setup(home, self._parts, self.store.get, core.interlocks)
            if setup.model:
                give_back()
            setup.set_modes(modes)
            setup.catch_up(recent)
            setup.compile(core.now)
            return setup

        setup = await asyncio.to_thread(prepare)
        if home != self.home and (self.home or setup.model is None):
            self.study.ask()
        if not self.started.is_set() and (last := self.store.get("heard until")):
            for names in setup.names.values():  # The last run may have had no time to say so.
                for name in names:
                    self.store.add_event(last, Event(name, UNAVAILABLE))
        self.home = home
        self._home_stamp = self._stamp_home() | self._home_stamp
        for source in [source for source in core.modes if source not in setup.sources]:
            core.set_mode(source, Mode.SHADOW)
            self.handover.assign(source, ())
        self.act(lambda now: core.adopt(now, setup))
        if core.setup is setup:
            core.notices.clear("crash")
        if setup.model:
            await asyncio.to_thread(give_back)

    async def confirmed(self) -> None:
        """Wait until all that has changed is on the disk."""
        self._flush()
        await asyncio.to_thread(self.store.sync)

    def _stamp_home(self) -> dict[Path, tuple[int, int]]:
        """Return something that changes with home.toml, and with the files that it names."""
        stamps = {}
        for path in self.home_path, *(self.home.rules + self.home.limits if self.home else ()):
            with suppress(OSError):
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size
        return stamps

    def _crashed(self, error: Exception) -> None:
        """An agent that has raised is in no known state, so it is replaced."""
        if not (isinstance(error, TonttuError) or "crash" in self.core.notices):
            log.error("This is a fault in Tonttu:", exc_info=error)
        text = f"The agent failed, and will be started again: {type(error).__name__}: {error}"
        self.core.notices.post("crash", "error", text, self.link.now())
        self.core.drop_agent()
        self.core.fresh_from = self.core.now  # Or the next would fail on the same event.
        self._rebuild_at = time.monotonic() + _RETRY_S

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _send(self, call: Call) -> None:
        try:
            await self.link.send(call)
        except LinkError as error:
            self.core.note("failed", call.entity, call.value, f"It could not be sent: {error}")

    def _flush(self) -> None:
        core, self._flushed_at = self.core, self.link.steady()
        core.news = False
        if core.online:
            self.store.put("heard until", self.link.now())
        if self.home and core.setup and not self._over:
            for name, views in (rooms := explain_rooms(core)).items():
                self.store.put(f"why in {name}", views)
            self.store.put("rooms", [*rooms])
            self.store.put("why at", [self.link.now(), self.home.timezone])
        core.commit()

    async def keep_house(self) -> None:
        """Do the chores that are due: look for faults, write to the store, and follow the files."""
        core = self.core
        self.act(core.tick)
        watch(core, self.link.name, self.renames)
        events, waited_s = self.store.waiting, self.link.steady() - self._flushed_at
        due = core.news or core.unsynced or events > _MOST_WAITING or waited_s >= FLUSH_S
        if waited_s > _RETRY_S if "store" in core.interlocks.stops else due:
            unsynced, core.unsynced = core.unsynced, False
            with suppress(StoreError):
                self._flush()
                if unsynced:
                    await asyncio.to_thread(self.store.sync)
        edited = not self._stamp_home().items() <= self._home_stamp.items()
        if (edited or time.monotonic() >= self._rebuild_at) and not self._building.locked():
            self._spawn(self.reload())

    async def _keep_learning(self) -> None:
        while not (self.core.online or self.home):
            await asyncio.sleep(_CHORES_S / 4)
        with suppress(TonttuError):  # The page offers the other ways to set up.
            text = None if self.home else await self.link.draft_home()
            if text and not self.home_path.exists():
                save_home(self.home_path, text)
                log.info("Drafted %s from %s. Check its rooms.", self.home_path, self.link.name)
        while True:
            if self.home and self.core.online and await self.study.keep_up(self.home.zone):
                await self.reload()
            await asyncio.sleep(_CHORES_S / 4)

    async def _farewell(self) -> None:
        earlier = set(self._tasks)
        self.act(self.core.stop)
        await asyncio.gather(*(self._tasks - earlier))  # The last calls.
        await self.handover.settle()
        while self.core.online and self.core.sender.own_settings:  # Until their echoes come.
            await asyncio.sleep(0.05)
        await self.handover.settle()


async def _repeat(chore: Callable[[], Awaitable[None]], pause_s: float) -> None:
    while True:
        await chore()
        await asyncio.sleep(pause_s)
