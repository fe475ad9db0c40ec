"""Staying connected: what the links to Home Assistant and to an MQTT broker share."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from tonttu.live.link import LinkError, Listener

FIRST_WAIT_S, LONGEST_WAIT_S = 0.25, 10.0
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What using JSON of the wrong shape raises."""


class Unwelcome(LinkError):
    """The server refuses our credentials. Trying again would only get us banned."""


async def keep_connected(session: Callable[[], Awaitable[None]], listener: Listener) -> None:
    """Run `session`, which ends by raising `LinkError`, again and again, with growing waits."""
    wait_s = FIRST_WAIT_S
    while True:
        began = time.monotonic()
        try:
            await session()
        except Unwelcome:
            raise
        except LinkError as error:
            listener.disconnected(str(error))
        if time.monotonic() - began > LONGEST_WAIT_S:
            wait_s = FIRST_WAIT_S
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, LONGEST_WAIT_S)


async def together(*jobs: Awaitable[object]) -> None:
    """Run jobs until one raises or ends, then stop the others."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@contextmanager
def understanding(name: str) -> Iterator[None]:
    """Turn an answer of the wrong shape from the server called `name` into a `LinkError`."""
    try:
        yield
    except UNREADABLE as error:
        fault = f"{name} gave an answer that cannot be read ({type(error).__name__})"
        raise LinkError(fault) from None
