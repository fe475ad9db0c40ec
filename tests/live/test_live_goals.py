"""The example's goals and rules in the running service, over a home made for the test."""

import asyncio
import json
import shutil
import socket
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from typer.testing import CliRunner

from tonttu.agent import Action
from tonttu.cli import app
from tonttu.live.link import Change, Entity, Link, Origin
from tonttu.live.night import Results
from tonttu.live.service import Service
from tonttu.live.store import Store
from tonttu.web import Access, serving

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


def test_the_command_starts_follows_lists_and_stops_goals(tmp_path):
    token = "a-token-made-for-this-test"

    async def test():
        async with (
            running(tmp_path, "goal film-night") as service,
            serving(service, Access(port=0, token=token)) as url,
        ):

            async def goal(*words, token=token):
                words, env = ["goal", *words, "--url", url], {"TONTTU_PAGE_TOKEN": token}
                return await asyncio.to_thread(CliRunner().invoke, app, words, env=env)

            assert "token" in str((await goal("film-night", token="")).exception)
            assert "Did you mean 'film-night'?" in str((await goal("film-nihgt")).exception)
            result = await goal("film-night")
            assert (result.exit_code, result.output.splitlines()) == (
                0,
                [
                    "done: set cover.blinds to closed",
                    "done: start-the-projector",
                    "film-night: reached. All is done.",
                ],
            )
            shown = await goal("leave-the-house")
            assert (shown.exit_code, "to do: start-the-vacuum" in shown.output) == (3, True)
            assert json.loads((await goal("--json")).output)["film-night"]["status"] == "reached"
            assert (await goal("film-night", "--stop")).exit_code == 0

    asyncio.run(test())


def test_the_command_says_when_no_service_runs():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It does not listen, and nothing else can have its port.
        result = CliRunner().invoke(
            app, ["goal", "--url", f"http://127.0.0.1:{ours.getsockname()[1]}"]
        )
    assert "start 'tonttu run'" in str(result.exception)
