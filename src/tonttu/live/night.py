"""The night's work: measuring the rooms and relearning. It runs as a process of its own.

It only reads the store, and prints its results as JSON for the service to keep.
"""

import asyncio
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tonttu.agent import Event
from tonttu.core import TonttuError
from tonttu.home.config import Home, read_home
from tonttu.home.history import UNAVAILABLE, History
from tonttu.live.lights import Lights, fitting_model
from tonttu.live.parts import Part, parts
from tonttu.live.records import RECENT_DAYS, measure
from tonttu.live.setup import model_key
from tonttu.live.store import Store

LEARNED_DAYS = 30


class Results(NamedTuple):
    """What a night found. Each field is JSON data."""

    learned: dict[str, str]  # By part, where it replaces the old.
    faults: dict[str, str]  # By part.
    periods: dict[str, Sequence[float]]  # By room.
    tariff: list[str]


def work(store: Store, home: Home, now: float, every: Iterable[Part]) -> Results:
    """Measure the rooms since they last were, and let each part learn."""
    events = store.events(0, now)
    history = History.from_events(_masked(events, store.get("unlearned", [])))
    results, afresh = Results({}, {}, {}, []), store.get("afresh", False)
    if not len(history):
        return results
    history = history.since(history.times[-1] - LEARNED_DAYS * 86_400)

    def kept(key: str) -> Any:
        """A part sees what those before it have just learned."""
        return {model_key(x): text for x, text in results.learned.items()}.get(key) or store.get(
            key
        )

    for part in every:
        old = None if afresh else store.get(model_key(part.name))
        try:
            if (text := part.learn(home, history, old, kept)) is not None:
                results.learned[part.name] = text
        except TonttuError as error:
            results.faults[part.name] = str(error)
    # The model that ran through these days has not learned from them, so it is the fair one.
    model = fitting_model(home, store.get(model_key(Lights.name)))
    if model := model or fitting_model(home, results.learned.get(Lights.name)):
        measured = store.get("measured until", 0)  # In the future, if the clock was wrong.
        start = max(measured if measured <= now else now - 86_400, now - RECENT_DAYS * 86_400)
        periods, tariff = measure(history, home, model, start)
        results = results._replace(periods=dict(periods), tariff=list(tariff))
    return results


def _masked(
    events: Iterable[tuple[float, Event]], periods: list[list[Any]]
) -> Iterator[tuple[float, Event]]:
    """Yield the events with everything unavailable in each [start, end or None] period."""
    spans = sorted(((start, end or float("inf")) for start, end in periods), reverse=True)
    latest: dict[str, Event] = {}
    hidden_until = None
    for time, event in events:
        if hidden_until is not None and time > hidden_until:
            yield from ((hidden_until, Event(name, one.value)) for name, one in latest.items())
            hidden_until = None
        while spans and spans[-1][0] < time:
            start, end = spans.pop()
            if hidden_until is None:
                yield from ((start, Event(name, UNAVAILABLE)) for name in latest)
            if end >= time:
                hidden_until = max(end, hidden_until or end)
            elif hidden_until is None:
                yield from ((end, Event(name, one.value)) for name, one in latest.items())
        latest[event.name] = event
        if hidden_until is None:
            yield time, event


async def work_apart(store: Path, home: Path, now: float) -> Results:
    """Do the `work` in another process, so that the home is not kept waiting."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, str(store), str(home), repr(now)),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the service, which then ends this.
    )
    try:
        printed, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()
    if process.returncode:
        lines = errors.decode(errors="replace").splitlines()
        raise TonttuError(lines[-1] if lines else f"it ended with status {process.returncode}")
    return Results(*json.loads(printed.splitlines()[-1]))


if __name__ == "__main__":
    os.nice(10)
    with Store(Path(sys.argv[1]), read_only=True) as opened:
        print("\n" + json.dumps(work(opened, read_home(sys.argv[2]), float(sys.argv[3]), parts())))
