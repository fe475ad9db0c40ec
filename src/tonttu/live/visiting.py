"""Using a link for one short job, such as drafting the rooms."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from tonttu.live.link import Change, Entity, Link, LinkError
from tonttu.live.reconnecting import together


@asynccontextmanager
async def visiting(link: Link) -> AsyncIterator[None]:
    """Connect for a short job. Raises `LinkError` if the first attempt fails."""
    visitor = _Visitor()
    running = asyncio.create_task(link.run(visitor))
    try:
        await together(visitor.arrival, asyncio.shield(running))
        yield
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


class Deaf:
    """A listener that ignores everything."""

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None: ...
    def disconnected(self, why: str) -> None: ...
    def changed(self, change: Change) -> None: ...
    def renamed(self, old: str, new: str) -> None: ...
    def switched(self, key: str, on: bool) -> None: ...
    def malformed(self, what: str) -> None: ...


class _Visitor(Deaf):
    def __init__(self) -> None:
        self.arrival: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None:
        with suppress(asyncio.InvalidStateError):
            self.arrival.set_result(None)

    def disconnected(self, why: str) -> None:
        with suppress(asyncio.InvalidStateError):
            self.arrival.set_exception(LinkError(why))
