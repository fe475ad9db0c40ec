"""The service on a fake link: promotion, setting up, faults and stopping."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from tonttu.agent import Mode, Reflex
from tonttu.cli import app
from tonttu.core import InputError
from tonttu.live.link import PAUSE, Automation, Fallback, LinkError, Origin
from tonttu.live.parts import Part, parts
from tonttu.live.store import StoreError

ON = ("light.hall", "on")
RIVAL = Automation("automation.hall", "Hall", True, frozenset(["light.hall", "light.bedroom"]))


def run(test):
    """Make a test of a coroutine function."""

    def plain(live):
        asyncio.run(test(live))

    return plain


def notices(service):
    return " ".join(notice.text for notice in service.health().notices)


async def move(live):
    for state in "on", "off":
        live.link.report("binary_sensor.hall", state)
        await asyncio.sleep(0.01)


@run
async def test_automations_are_disabled_after_the_fallback_knows_and_restored_on_demotion(live):
    link = live.link
    link.rivals = {
        RIVAL.id: RIVAL,
        "automation.fan": Automation("automation.fan", "", True, frozenset()),
    }
    async with live.running() as service:
        assert await service.automations("room hall") == [RIVAL]
        with pytest.raises(InputError, match=r"automation\.fan"):
            await service.set_mode("room hall", "full", disable=["automation.fan"])
        for room in "room hall", "room bedroom":
            await service.set_mode(room, "full", disable=[RIVAL.id])
        assert link.log.index(Fallback((RIVAL.id,), {})) < link.log.index((RIVAL.id, False))
        await move(live)
        assert link.calls == [ON]
        await service.set_mode("room hall", "shadow")
        assert not link.rivals[RIVAL.id].enabled
        await service.set_mode("room bedroom", "shadow")
        assert link.rivals[RIVAL.id].enabled
        await live.until(lambda: link.log[-1] == Fallback((), {}))


@run
async def test_stopping_hands_the_automations_back_and_starting_takes_them_again(live):
    live.link.rivals = rivals = {RIVAL.id: RIVAL}
    async with live.running() as service:
        await service.set_mode("room hall", "off-only", disable=[RIVAL.id])
    assert rivals[RIVAL.id].enabled
    async with live.running() as service:
        assert service.rooms()[0].mode is Mode.OFF_ONLY
        await live.until(lambda: not rivals[RIVAL.id].enabled)


@run
async def test_a_demotion_while_disconnected_restores_the_automations_later(live):
    live.link.rivals = rivals = {RIVAL.id: RIVAL}
    async with live.running() as service:
        await service.set_mode("room hall", "full", disable=[RIVAL.id])
        service.disconnected("The hub is restarting.")
        assert not service.health().ok
        await service.set_mode("room hall", "shadow")
        live.link.connect()
        await live.until(lambda: rivals[RIVAL.id].enabled)
        assert service.health().ok


@run
async def test_a_full_disk_stops_commands_and_promotions_until_there_is_room(live):
    link = live.link
    link.rivals = {RIVAL.id: RIVAL}
    async with live.running() as service:
        await service.set_mode("room hall", "full", disable=[RIVAL.id])
        await live.until(lambda: service.store.get("studied"))
        service.store._db.execute("PRAGMA max_page_count = 1")  # No more pages than it has.
        service.store.put("ballast", "x" * 100_000)
        await move(live)
        assert "disk is full" in notices(service)
        assert not service.health().ok
        with pytest.raises(StoreError, match="disk is full"):
            await service.set_mode("room bedroom", "full")
        assert service.rooms()[1].mode is Mode.SHADOW
        await live.until(lambda: link.rivals[RIVAL.id].enabled)
        assert link.calls == []

        service.store._db.execute("PRAGMA max_page_count = 1000000")
        await live.until(lambda: link.calls and not link.rivals[RIVAL.id].enabled)
        await service.confirmed()
        assert link.calls == [ON]
        assert len(service.timeline(kinds=["sent"])) == 1
        assert service.health().ok


@pytest.mark.parametrize("jump_s", [3 * 3600, -3 * 3600, 400 * 86_400, -50 * 365 * 86_400])
def test_a_clock_jump_is_reported_ends_no_hold_and_darkens_no_room(live, jump_s):
    async def test():
        link = live.link
        async with live.running() as service:
            for room in service.rooms():
                await service.set_mode(room.source, "full")
            link.passed_s += 600
            await move(live)
            link.report("light.bedroom", "on")
            link.set_by_s = jump_s
            await live.until(lambda: "The clock jumped" in notices(service) and service.core.setup)
            assert service.outputs()[1].held_until == pytest.approx(link.now() + 900, abs=30)
            link.passed_s += 240
            await asyncio.sleep(0.1)
            assert link.calls == [ON]
            link.passed_s += 1800
            await live.until(lambda: len(link.calls) == 3)

    asyncio.run(test())


@run
async def test_a_renamed_light_is_reported_and_not_commanded_until_its_room_is_mended(live):
    link = live.link
    async with live.running() as service:
        await service.set_mode("room hall", "full")
        link.states["light.porch"] = link.states.pop("light.hall")
        service.renamed("light.hall", "light.porch")
        link.connect()
        await move(live)
        await live.until(lambda: "light.hall was renamed to light.porch" in notices(service))
        assert link.calls == []
        await service.edit_room("hall", {"lights": ["light.porch"]})
        await live.until(lambda: link.calls == [("light.porch", "on")] and not notices(service))


@run
async def test_malformed_messages_and_odd_states_are_survived_and_command_nothing(live):
    async with live.running() as service:
        await service.set_mode("room hall", "full")
        service.malformed("not JSON: \x1b[2J{")
        for state in "", "\ud800", "nan", "1e999", "x" * 100_000, "\0", "{'on'}":
            live.link.report("binary_sensor.hall", state)
            live.link.report("light.hall", state)
        await service.confirmed()
        assert "could not be read, and was skipped" in notices(service)
        assert service.health().ok
        assert live.link.calls == []
        assert service.core.holds.held == {}
        assert service.store.size < 100_000


class Faulty(Part):
    def deciders(self, home, learned, kept):
        return [Reflex("light.bedroom", ["binary_sensor.bedroom"], self.choose)]

    def choose(self, state):
        if state == "on":
            raise ZeroDivisionError("a fault of ours")


@run
async def test_a_decider_that_raises_is_reported_and_the_agent_comes_back(live):
    async with live.running(every=[*parts(), Faulty()]) as service:
        await service.set_mode("room hall", "full")
        live.link.report("binary_sensor.bedroom", "on")
        assert "a fault of ours" in notices(service)
        live.link.report("binary_sensor.bedroom", "off")
        await live.until(lambda: service.health().ok)
        await move(live)
        assert live.link.calls == [ON]


@run
async def test_automations_are_not_kept_disabled_when_no_agent_can_be_made(live):
    live.link.rivals = rivals = {RIVAL.id: RIVAL}
    (rules := live.home.with_name("rules.clp")).write_text("")
    live.home.write_text(f'rules = ["rules.clp"]\n{live.home.read_text()}')
    async with live.running() as service:
        await service.set_mode("room hall", "full", disable=[RIVAL.id])
        rules.write_text("(defrule broken")
        live.link.set_by_s = 3600
        await live.until(lambda: rivals[RIVAL.id].enabled)
        rules.write_text("")
        await live.until(lambda: service.health().ok and not rivals[RIVAL.id].enabled)
    live.home.unlink()
    async with live.running() as service:
        await service.handover.settle()
        assert rivals[RIVAL.id].enabled


@run
async def test_a_refused_token_ends_the_run_with_the_links_message(live):
    live.link.refusal = "the token was refused"
    with pytest.raises(LinkError, match="token was refused"):
        async with live.running():
            pass


@run
async def test_rooms_are_made_and_edited_with_no_file_and_a_bad_edit_changes_nothing(live):
    live.home.unlink()
    async with live.running() as service:
        assert service.rooms() == []
        assert "no rooms yet" in notices(service)
        name = 'Äiti\'s "room"\n[x]'
        await service.edit_room(name, {"motion": ["binary_sensor.hall"]}, timezone="Europe/Oslo")
        live.home.write_text(f"# Mine.\n{live.home.read_text()}")
        await service.edit_room(name, {"lights": ["light.hall"]})
        await service.edit_home({"residents": 2})
        text = service.home_text()
        with pytest.raises(InputError, match=r"^home\.toml:\d+:\d+: .* already under"):
            await service.edit_room("other", {"lights": ["light.hall"]})
        assert service.home_text() == text
        assert text.startswith("# Mine.")
        assert (service.home.residents, [room.name for room in service.rooms()]) == (2, [name])


@run
async def test_a_file_broken_by_hand_is_not_applied_and_a_removed_room_is_demoted(live):
    live.link.rivals = rivals = {RIVAL.id: RIVAL}
    async with live.running() as service:
        await service.set_mode("room bedroom", "full", disable=[RIVAL.id])
        text = service.home_text()
        live.home.write_text(text.replace("lights", "ligths"))
        await live.until(lambda: "Did you mean 'lights'?" in notices(service))
        assert len(service.rooms()) == 2
        live.home.write_text(text.partition("[rooms.bedroom]")[0])
        await live.until(lambda: rivals[RIVAL.id].enabled and service.health().ok)
        live.home.write_text(text)
        await live.until(lambda: len(service.rooms()) == 2)
        assert service.rooms()[1].mode is Mode.SHADOW


@run
async def test_the_published_entities_follow_the_pause_and_not_each_movement(live):
    link = live.link
    async with live.running() as service:
        await move(live)
        await live.until(lambda: link.published and link.published[-1][1].state == "on")
        count = len(link.published)
        for _ in range(10):
            link.passed_s += 60
            await move(live)
        assert len(link.published) == count
        service.switched(PAUSE, True)
        await live.until(lambda: link.published[-1][0].state == "on")
        assert service.health().paused


@run
async def test_why_answers_from_the_store_while_it_runs_and_afterwards(live):
    def why(*more):
        return CliRunner().invoke(app, ["why", *more, "--store", str(live.store)])

    async with live.running() as service:
        await move(live)
        await service.confirmed()
        assert "would have set light.hall to on" in why("HALL").output
        live.link.report("light.bedroom", "on", Origin.AUTOMATION)
        service.store.commit()  # As importing does.
        await service.keep_house()
        assert "It is on." in why("bedroom").output
        assert json.loads(why("hall", "--json").output)["running"]
    assert "when Tonttu last ran" in why("hall").output
    assert "It is off" in why("hall").output
    assert "Did you mean 'hall'?" in str(why("hal").exception)


@run
async def test_a_disabled_automation_is_followed_if_renamed_and_forgotten_if_deleted(live):
    link, new = live.link, "automation.renamed"
    link.rivals = {RIVAL.id: RIVAL}
    async with live.running() as service:
        await service.set_mode("room hall", "full", disable=[RIVAL.id])
        link.rivals[new] = link.rivals.pop(RIVAL.id)._replace(id=new)
        service.renamed(RIVAL.id, new)
        await live.until(lambda: Fallback((new,), {}) in link.log)
        await service.set_mode("room hall", "shadow")
        assert link.rivals[new].enabled

        await service.set_mode("room hall", "full", disable=[new])
        del link.rivals[new]
        await service.set_mode("room hall", "shadow")
        assert f"{new} is gone" in notices(service)
        await live.until(lambda: link.log[-1] == Fallback((), {}))
        link.passed_s += 2 * 86_400
        assert new not in notices(service)
