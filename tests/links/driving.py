"""Running a link on a thread of its own, so that a test reads from top to bottom."""

import asyncio
import threading
import time
from contextlib import suppress

from tonttu.live.link import Call, LinkError


def until(look, patience_s=60):
    """Return the first true value that `look` gives."""
    deadline = time.monotonic() + patience_s
    while not (found := look()):
        assert time.monotonic() < deadline, f"still waiting for {look} after {patience_s} s"
        time.sleep(0.01)
    return found


class Loop:
    """An event loop on another thread."""

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *failure):
        self.do(self.loop.shutdown_default_executor())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(60)


class Heard:
    """A listener that keeps all that it is told."""

    def __init__(self):
        self.entities, self.states = {}, {}
        self.changes, self.losses, self.renames, self.presses, self.faults = [], [], [], [], []
        self.announcements = 0

    def connected(self, entities, states):
        self.entities = {entity.id: entity for entity in entities}
        self.states = {change.entity: change for change in states}
        self.announcements += 1

    def disconnected(self, why):
        self.losses.append(why)

    def changed(self, change):
        self.states[change.entity] = change
        self.changes.append(change)

    def renamed(self, old, new):
        self.renames.append((old, new))

    def switched(self, key, on):
        self.presses.append((key, on))

    def malformed(self, what):
        self.faults.append(what)

    def becomes(self, entity, state, **attributes):
        """Wait until an entity is in a state, and return the change that says so."""

        def look():
            change = self.states.get(entity)
            fits = change and change.state == state
            return fits and attributes.items() <= change.attributes.items() and change

        return until(look)


class Driven(Heard, Loop):
    """A running link. Entering waits until it has connected or failed to."""

    def __init__(self, link):
        super().__init__()
        self.link, self.failure = link, None

    def __enter__(self):
        super().__enter__()
        self._running = self.do(self._start())
        until(lambda: self.announcements or self.losses or self._running.done())
        return self

    def __exit__(self, *failure):
        try:
            self.do(self._stop())
        finally:
            super().__exit__(*failure)

    def send(self, entity, value, **data):
        self.do(self.link.send(Call(entity, value, data)))

    async def _start(self):
        return asyncio.create_task(self._run())

    async def _run(self):
        try:
            await self.link.run(self)
        except LinkError as error:
            self.failure = error

    async def _stop(self):
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running
