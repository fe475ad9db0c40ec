"""Schedules in the running home: missed ends, and things that are only set off."""

import asyncio

import pytest

from tonttu.live.link import Origin

HOUR = 3600
SPAN = """
[devices."{0}"]
opt_in = true

[schedules.evening]
start = "18:10"
end = "19:00"
during = {{ "{0}" = "{1}" }}
after = {{ "{0}" = "{2}" }}
"""
UNLOCKING = "lock.door", "locked", "unlocked"
LOCKING = "lock.door", "unlocked", "locked"
WATERING = "switch.sprinkler", "on", "off"
BAKING = "switch.oven", "on", "off"


def home_with(bench, device, during, after):
    return bench(more=SPAN.format(device, during, after), states={device: during})


@pytest.mark.parametrize("span", [UNLOCKING, WATERING])
def test_a_promotion_does_not_send_what_ended_in_shadow_hours_ago(bench, span):
    home = home_with(bench, *span).wait(4 * HOUR)
    assert [x.value for x in home.timeline("shadow") if x.output == span[0]][-1] == span[2]
    assert home.promote().wait(HOUR).sent() == []
    assert home.wait(21 * HOUR).sent() == [span[::2]]


@pytest.mark.parametrize("gap", ["restart", "pause", "outage"])
@pytest.mark.parametrize(
    ("span", "late_s", "is_sent"),
    [
        (UNLOCKING, 300, True),
        (UNLOCKING, 3 * HOUR, False),
        (LOCKING, 3 * HOUR, True),
        (WATERING, 3 * HOUR, True),
        (BAKING, 3 * HOUR, True),
    ],
)
def test_a_missed_end_makes_things_safe_but_opens_no_door(bench, gap, span, late_s, is_sent):
    home = home_with(bench, *span).promote().wait(HOUR / 2)
    gap_s = HOUR / 2 + late_s
    if gap == "restart":
        home.core.commit()
        home.restart(gap_s)
    elif gap == "pause":
        home.core.set_paused(True)
        home.wait(gap_s).core.set_paused(False)
        home.promote()
    else:
        home.core.disconnected(home.now)
        home.wait(gap_s).connect()
    assert home.wait(HOUR).sent() == [span[::2]] * is_sent


@pytest.mark.parametrize("device", ["scene.evening", "button.feeder", "script.greet"])
def test_a_schedule_sets_off_a_scene_a_button_or_a_script_once(bench, device):
    home = bench(more=SPAN.format(device, "on", "on")).promote()
    home.obedient, sent = False, []
    for minute in range(120):
        if calls := home.wait(60).sent():
            sent += calls
            for state in ("on", "off") if device.startswith("script") else (f"at {minute}",):
                home.report(device, state, Origin.US)
    assert sent == [(device, "on")] * 2
    assert home.timeline("failed", "override") == []


@pytest.mark.parametrize("way", ["stop", "pause", "demotion"])
def test_letting_go_in_the_middle_of_a_span_turns_the_sprinkler_off(live, way):
    on, off = WATERING[:2], WATERING[::2]
    live.home.write_text(live.home.read_text() + SPAN.format(*WATERING).replace("18:10", "17:50"))
    live.link.states["switch.sprinkler"] = "off"

    async def go():
        async with live.running() as service:
            await service.set_mode("schedule evening", "full")
            await live.until(lambda: live.link.calls == [on])
            if way == "pause":
                await service.pause()
                await live.until(lambda: live.link.calls == [on, off])
                await service.pause(False)
                await live.until(lambda: live.link.calls == [on, off, on])
                live.link.calls[:] = [on]
            elif way == "demotion":
                await service.set_mode("schedule evening", "shadow")
                await live.until(lambda: live.link.calls == [on, off])

    asyncio.run(go())
    assert live.link.calls == [on, off]


@pytest.mark.parametrize(
    "span", [UNLOCKING, LOCKING, ("switch.pump", "off", "on"), ("light.porch", "on", "off")]
)
def test_letting_go_leaves_alone_what_cannot_run_on(bench, span):
    home = home_with(bench, *span).promote().wait(HOUR / 2)
    home.core.stop(home.now)
    assert home.core.outbox == []


def test_letting_go_in_shadow_sends_nothing(bench):
    home = home_with(bench, *WATERING).wait(HOUR / 2)
    home.core.stop(home.now)
    assert home.core.outbox == []
