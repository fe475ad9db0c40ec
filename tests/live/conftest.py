"""A bench that drives the core by hand, and a fake link for the service."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from tonttu.agent import Mode
from tonttu.home.config import read_home
from tonttu.home.model_file import model_text
from tonttu.live import runner
from tonttu.live.core import Core
from tonttu.live.explaining import explain
from tonttu.live.link import Change, Entity, Link, LinkError, Missing, Origin
from tonttu.live.night import Results
from tonttu.live.parts import parts
from tonttu.live.service import Service
from tonttu.live.setup import Setup, model_key
from tonttu.live.store import Store

collect_ignore = ["killed.py"]  # A script that a test runs.

EVENING = datetime(2025, 11, 4, 18, tzinfo=ZoneInfo("Europe/Helsinki")).timestamp()
HOME = """\
timezone = "Europe/Helsinki"  # Where we live.

[rooms.hall]
motion = ["binary_sensor.hall"]
lights = ["light.hall"]

[rooms.bedroom]
motion = ["binary_sensor.bedroom"]
lights = ["light.bedroom"]
"""


class Bench:
    """A core whose devices, if `obedient`, answer each call a tenth of a second later."""

    def __init__(self, store, home, *, now, model=None, extra=(), entities=(), states=None):
        self.store, self.home, self.now, self.extra = store, home, now, extra
        self.entities, self.calls, self.obedient = entities, [], True
        self.states = dict.fromkeys(home.entity_ids, "off") | (states or {})
        self.attributes = {}
        if model:
            store.put(model_key("lights"), model_text(model))
        self.start()

    def start(self):
        self.core = Core(self.store, self.now)
        self.rebuild()
        self.connect()

    def restart(self, after_s=5):
        """Lose all that was not committed, as a kill does."""
        self.store.close()
        self.store, self.now = Store(self.store.path), self.now + after_s
        self.start()

    def rebuild(self):
        setup = Setup(self.home, [*parts(), *self.extra], self.store.get, self.core.interlocks)
        self.core.adopt(self.now, setup)
        self._deliver()

    def connect(self):
        states = [Change(x, state, attributes=self.attributes) for x, state in self.states.items()]
        self.core.connected(self.now, self.entities, states)
        self._deliver()

    def promote(self, *sources, mode=Mode.FULL):
        for source in sources or self.core.setup.sources:
            self.core.set_mode(source, mode)
        self.core.commit()
        self.core.step(self.now)
        self._deliver()
        return self

    def report(self, entity, state, origin=Origin.DEVICE, by="", **attributes):
        self.states[entity] = state
        self.core.changed(self.now, Change(entity, state, origin, attributes, by))
        self._deliver()

    def move(self, room="hall"):
        self.report(f"binary_sensor.{room}", "on")
        self.wait(2)
        self.report(f"binary_sensor.{room}", "off")

    def wait(self, seconds):
        end = self.now + seconds
        while self.core.wake_at <= end:
            self.now = max(self.now, self.core.wake_at)
            self.core.tick(self.now)
            self._deliver()
        self.now = max(self.now, end)
        return self

    def sent(self):
        """Return the calls since this was last asked."""
        calls, self.calls = self.calls, []
        return [(call.entity, call.value) for call in calls]

    def why(self, output="light.hall"):
        return explain(self.core, output).why

    def timeline(self, *kinds):
        self.core.commit()
        return self.store.timeline(kinds=kinds or None, limit=100_000)[::-1]

    def notices(self):
        return " ".join(notice.text for notice in self.core.notices.standing(self.now))

    def _deliver(self):
        while self.core.outbox:
            self.calls.append(call := self.core.outbox.pop(0))
            if self.obedient:
                self.now += 0.1
                self.report(call.entity, call.value, Origin.US)


@pytest.fixture
def bench(tmp_path):
    """A function from a home, or its text, to a `Bench`."""
    made = []

    def make(home=HOME, *, more="", now=EVENING, **settings):
        if isinstance(home, str):
            (tmp_path / "home.toml").write_text(home + more)
            home = read_home(tmp_path / "home.toml")
        made.append(Bench(Store(tmp_path / f"{len(made)}.db"), home, now=now, **settings))
        return made[-1]

    yield make
    for one in made:
        one.store.close()


class FakeLink(Link):
    """A home with obedient lights, whose clock can be moved."""

    name = "the fake home"

    def __init__(self):
        names = (
            f"{kind}.{room}" for kind in ("binary_sensor", "light") for room in ("hall", "bedroom")
        )
        self.states = dict.fromkeys(names, "off")
        self.calls, self.log, self.published, self.asked = [], [], [], []
        self.rivals, self.recorded, self.refusal = {}, None, None
        self.passed_s, self.set_by_s = -time.monotonic(), 0

    def steady(self):
        return time.monotonic() + self.passed_s

    def now(self):
        return EVENING + self.steady() + self.set_by_s

    async def run(self, listener):
        self.listener = listener
        if self.refusal:
            raise LinkError(self.refusal)
        self.connect()
        await asyncio.Event().wait()

    def connect(self):
        self.listener.connected(
            [*map(Entity, self.states)], [Change(*x) for x in self.states.items()]
        )

    def report(self, entity, state, origin=Origin.DEVICE):
        self.states[entity] = state
        self.listener.changed(Change(entity, state, origin))

    async def send(self, call):
        self.calls.append((call.entity, call.value))
        self.report(call.entity, call.value, Origin.US)

    async def history(self, entities, start, end):
        self.asked.append((start, end))
        return self.recorded and self.recorded.between(start, end)

    async def automations(self):
        return list(self.rivals.values())

    async def set_automation(self, automation, *, enabled):
        if automation not in self.rivals:
            raise Missing(automation)
        self.log.append((automation, enabled))
        self.rivals[automation] = self.rivals[automation]._replace(enabled=enabled)

    async def heartbeat(self, fallback):
        self.log.append(fallback)

    async def publish(self, entities):
        self.published.append(entities)


async def _learn_nothing(store, home, now):
    return Results({}, {}, {}, [])


async def _until(condition):
    async with asyncio.timeout(180):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
def live(tmp_path, monkeypatch):
    """A fake `link`, a `home` file, and `running()`, which runs a service on them."""
    monkeypatch.setattr(runner, "_CHORES_S", 0.02)
    monkeypatch.setattr(runner, "_RETRY_S", 0.05)
    home, link = tmp_path / "home.toml", FakeLink()
    home.write_text(HOME)

    @asynccontextmanager
    async def running(worker=_learn_nothing, **settings):
        with Store(tmp_path / "tonttu.db") as store:
            service = Service(link, store, home, worker=worker, **settings)
            task = asyncio.create_task(service.run())
            try:
                await _until(lambda: service.core.online or task.done())
                yield service
            finally:
                task.cancel()
                await asyncio.wait([task])
                if not task.cancelled():
                    task.result()

    return SimpleNamespace(
        link=link, home=home, store=tmp_path / "tonttu.db", running=running, until=_until
    )
