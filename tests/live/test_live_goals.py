"""The example's goals and rules in the running service, over a home made for the test."""

import asyncio
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tonttu.agent import Action
from tonttu.live.link import Change, Entity, Link, Origin
from tonttu.live.night import Results
from tonttu.live.service import Service
from tonttu.live.store import Store

EXAMPLES = Path(__file__).parents[2] / "examples/home"
BLINDS, PROJECTOR, LOCK = "cover.blinds", "media_player.projector", "lock.front_door"


class Devices(Link):
    """They obey, passing through a state on the way as real ones do."""

    def __init__(self):
        self.calls = []
        self.states = {
            BLINDS: "open",
            PROJECTOR: "off",
            LOCK: "locked",
            "light.living_room": "off",
            "vacuum.robot": "docked",
            "binary_sensor.study_door": "on",
            "person.resident": "home",
        }

    async def run(self, listener):
        self.listener = listener
        listener.connected([*map(Entity, self.states)], [Change(*x) for x in self.states.items()])
        await asyncio.Event().wait()

    def report(self, entity, state, origin=Origin.DEVICE):
        self.states[entity] = state
        self.listener.changed(Change(entity, state, origin))

    async def send(self, call):
        self.calls.append((call.entity, call.value))
        ways = {
            (BLINDS, "off"): ["closing", "closed"],
            ("vacuum.robot", Action("start")): ["cleaning"],
        }
        for state in ways.get(self.calls[-1], [call.value]):
            await asyncio.sleep(0.02)
            self.report(call.entity, state)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(folder, *live_sources):
    async def learn_nothing(*_):
        return Results({}, {}, {}, [])

    for name in ("goals.toml", "leaving.clp"):
        shutil.copy(EXAMPLES / name, folder)
    with Store(folder / "tonttu.db") as store:
        service = Service(Devices(), store, folder / "goals.toml", worker=learn_nothing)
        task = asyncio.create_task(service.run())
        try:
            await until(lambda: service.core.online or task.done())
            for source in live_sources:
                await service.set_mode(source, "full")
            yield service
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def ended(service, goal):
    await until(lambda: service.goals()[goal].status not in ("idle", "running"))
    return service.goals()[goal].status


def test_a_goal_is_only_shown_until_it_is_promoted(tmp_path):
    async def test():
        async with running(tmp_path) as service:
            await service.start_goal("film-night")
            assert (await ended(service, "film-night"), service.link.calls) == ("shown", [])
            await service.set_mode("goal film-night", "full")
            await service.start_goal("film-night")
            assert await ended(service, "film-night") == "reached"
            assert service.link.calls == [(BLINDS, "off"), (PROJECTOR, "on")]

    asyncio.run(test())


def test_starting_a_goal_overrules_the_owners_earlier_change(tmp_path):
    async def test():
        async with running(tmp_path, "goal leave-the-house") as service:
            service.link.report(LOCK, "unlocked", Origin.USER)
            await service.start_goal("leave-the-house")
            assert await ended(service, "leave-the-house") == "reached"
            assert service.link.calls == [(LOCK, "locked"), ("vacuum.robot", Action("start"))]

    asyncio.run(test())


def test_a_rule_starts_a_goal_only_when_both_are_promoted(tmp_path):
    async def test():
        async with running(tmp_path, "goal leave-the-house") as service:
            service.link.report("person.resident", "not_home")
            assert (await ended(service, "leave-the-house"), service.link.calls) == ("shown", [])
            await service.set_mode("rule everyone-has-left", "full")
            service.link.report("person.resident", "home")
            service.link.report("person.resident", "not_home")
            assert await ended(service, "leave-the-house") == "reached"

    asyncio.run(test())
