"""Modes, holds, the ledger and the limits, on a core that timers run."""

import pytest

from tonttu.agent import Cause, Mode, Reflex
from tonttu.live.link import Entity, Origin
from tonttu.live.outputs import Output, attribute
from tonttu.live.parts import Part
from tonttu.live.watching import watch

ON, OFF = ("light.hall", "on"), ("light.hall", "off")
MIN = 60


def causes(home, name="light.hall"):
    events = (event for _, event in home.store.events() if event.name == name)
    return [(event.value, event.cause) for event in events][2:]  # After the start's two.


def test_a_room_starts_in_shadow_which_shows_and_sends_nothing(bench):
    home = bench()
    home.move()
    assert "shadow mode" in home.why()
    home.wait(20 * MIN)
    assert home.sent() == []
    assert [(x.kind, x.value) for x in home.timeline()] == [("shadow", "on"), ("shadow", "off")]


def test_promoting_one_room_leaves_the_others_in_shadow(bench):
    home = bench().promote("room hall")
    home.move()
    home.move("bedroom")
    assert home.wait(20 * MIN).sent() == [ON, OFF]


def test_off_only_switches_off_what_a_person_left_on_and_never_on(bench):
    home = bench().promote(mode=Mode.OFF_ONLY)
    home.move()
    assert home.sent() == []
    assert "off-only" in home.why()
    home.report(*ON)
    assert home.wait(30 * MIN).sent() == [OFF]


def test_our_own_switch_on_is_no_press_and_blocks_nothing(bench):
    home = bench().promote()
    for _ in range(2):
        home.move()
        home.wait(16 * MIN)
    assert home.sent() == [ON, OFF] * 2
    assert {cause for _, cause in causes(home)} == {Cause.AGENT}


@pytest.mark.parametrize("origin", [Origin.US, Origin.DEVICE, Origin.USER])
def test_a_person_who_undoes_our_action_at_once_holds_the_light_until_that_expires(bench, origin):
    home = bench().promote()
    home.move()
    home.report(*OFF, origin)
    assert causes(home) == [("on", Cause.AGENT), ("off", Cause.PERSON)]
    assert "A person set it to off" in home.why()
    assert "until 18:15" in home.why()
    home.move()
    assert home.wait(21 * MIN).sent() == [ON]
    home.move()
    assert home.sent() == [ON]


def test_a_hold_goes_on_while_the_room_is_in_use_but_not_for_ever(bench):
    home = bench().promote()
    home.move()
    home.report(*OFF)
    home.sent()
    for _ in range(47):
        home.wait(5 * MIN - 2).move()
    assert home.sent() == []
    assert home.wait(6 * MIN).sent() == [ON]


def test_a_late_answer_that_looks_like_a_wall_switch_is_still_ours(bench):
    home = bench().promote()
    home.obedient = False
    home.move()
    home.wait(40).report(*ON, Origin.DEVICE)
    assert causes(home) == [("on", Cause.AGENT)]
    home.report(*OFF)
    home.report(*ON)
    assert causes(home)[1:] == [("off", Cause.PERSON), ("on", Cause.PERSON)]


def test_a_light_that_ignores_us_is_tried_three_times_and_reported(bench):
    home = bench().promote()
    home.obedient = False
    home.move()
    assert home.wait(10 * MIN).sent() == [ON] * 3
    assert "light.hall ignores commands" in home.notices()
    assert len(home.timeline("failed")) == 3


def test_a_bulb_that_comes_back_online_lit_is_no_person_and_is_switched_off(bench):
    home = bench().promote().wait(8 * 3600)
    home.report("light.bedroom", "unavailable")
    home.wait(MIN).report("light.bedroom", "on")
    assert home.sent() == [("light.bedroom", "off")]
    assert home.timeline("override") == []


def test_a_timer_lights_the_hall_at_night_but_not_the_bedroom(bench):
    home = bench().promote().wait(8 * 3600)
    home.move("bedroom")
    home.move("hall")
    assert home.sent() == [ON]
    assert "no bedroom at night" in home.why("light.bedroom")


def test_nothing_is_sent_to_an_unavailable_light_until_it_is_back(bench):
    home = bench().promote()
    home.report("light.hall", "unavailable")
    home.move()
    assert home.sent() == []
    home.report(*OFF)
    assert home.sent() == [ON]


def test_another_integrations_dimming_holds_nothing_but_a_persons_does(bench):
    home = bench().promote()
    home.move()
    for brightness, origin in enumerate([Origin.AUTOMATION, Origin.DEVICE, Origin.US]):
        home.report(*ON, origin, brightness=brightness)
    assert home.core.holds.held == {}
    assert [call.data for call in home.calls] == [{}]
    home.report(*ON, Origin.USER, brightness=200)
    assert "A person" in home.why()


class Watcher(Part):
    def readings(self, home):
        return [attribute("light.hall", "brightness")]


def test_a_brightness_that_is_read_is_a_persons_only_from_an_app_and_still_holds(bench):
    home = bench(extra=[Watcher()]).promote()
    home.move()
    home.report(*ON, Origin.AUTOMATION, brightness=10)
    home.report(*ON, Origin.USER, brightness=20)
    assert causes(home, "light.hall:brightness")[-1:] == [("20", Cause.PERSON)]
    assert len(home.timeline("override")) == 1


def test_an_automation_that_keeps_undoing_us_is_named_and_yielded_to(bench):
    home = bench(entities=[Entity("automation.dark", "Keep it dark")]).promote()
    for _ in range(60):
        home.move()
        if home.states["light.hall"] == "on":
            home.report(*OFF, Origin.AUTOMATION, by="automation.dark")
        home.wait(MIN)
    assert home.sent() == [ON] * 3
    assert "Keep it dark keeps undoing" in home.notices()
    assert Cause.PERSON not in {cause for _, cause in causes(home)}


GROUPED = """\
timezone = "Europe/Helsinki"
[rooms.hall]
motion = ["binary_sensor.hall"]
lights = {}
"""


@pytest.mark.parametrize("listed", [["light.all"], ["light.a", "light.all", "light.b"]])
def test_a_group_is_commanded_once_and_only_a_person_at_a_member_holds_it(bench, listed):
    entities = [
        Entity("light.all", members=("light.a", "light.inner")),
        Entity("light.inner", members=("light.b",)),
    ]
    states = {"light.a": "off", "light.b": "off"}
    home = bench(GROUPED.format(listed), entities=entities, states=states).promote()
    home.move()
    home.report("light.a", "on")
    home.report("light.b", "on")
    assert home.wait(MIN).sent() == [("light.all", "on")]
    assert home.core.holds.held == {}
    home.report("light.b", "off")
    assert home.core.interlocks.outputs.keys() & home.core.holds.held.keys()
    assert "light.all" not in dict(home.wait(14.5 * MIN).sent())


class Blinker(Part):
    def deciders(self, home, learned, kept):
        return [Reflex("light.hall", ["binary_sensor.hall"], lambda x: (x, "Blink."), priority=9)]


def test_a_decider_that_blinks_cannot_flicker_a_light_nor_keep_it_dark(bench):
    home = bench(extra=[Blinker()]).promote().wait(5 * MIN)
    for _ in range(130):
        home.report("binary_sensor.hall", "on")
        assert home.states["light.hall"] == "on"
        home.wait(2).report("binary_sensor.hall", "off")
        home.wait(2)
    assert home.sent().count(OFF) == 4


def test_a_pause_sends_nothing_outlasts_a_restart_and_leaves_nothing_stale(bench):
    home = bench().promote()
    home.core.set_paused(True)
    home.move()
    assert "paused" in home.why()
    home.core.commit()
    home.restart()
    home.move()
    home.wait(20 * MIN).core.set_paused(False)
    home.promote()
    assert home.sent() == []


def test_a_light_that_is_on_when_we_start_is_given_time(bench):
    home = bench(states={"light.hall": "on"}).promote()
    assert home.wait(4 * MIN).sent() == []
    assert home.wait(20 * MIN).sent() == [OFF]


def test_nothing_is_sent_while_disconnected_and_a_change_meanwhile_is_respected(bench):
    home = bench().promote()
    home.move()
    home.core.disconnected(home.now)
    home.wait(MIN).states["light.hall"] = "off"
    home.connect()
    assert home.sent() == [ON]
    assert "not connected" in home.why()


def test_a_restart_keeps_a_hold_and_a_timer_and_repeats_nothing(bench):
    home = bench().promote()
    home.move()
    home.report("light.bedroom", "on")
    home.restart()
    assert "A person set it to on" in home.why("light.bedroom")
    assert home.wait(14 * MIN).sent() == [ON]
    assert OFF in home.wait(2 * MIN).sent()


def test_an_echo_that_comes_after_a_restart_is_still_ours(bench):
    home = bench().promote()
    home.obedient = False
    home.move()
    home.restart(after_s=1)
    home.report(*ON)
    assert home.core.holds.held == {}


@pytest.mark.parametrize(
    ("state", "hours", "said"), [("on", 2.2, "is stuck"), ("unavailable", 0.2, "is unavailable")]
)
def test_a_faulty_sensor_is_reported_and_its_room_runs_on_a_timer(
    bench, learned, state, hours, said
):
    case = learned()
    home = bench(case.home, model=case.model).promote()
    home.report("binary_sensor.living_motion", state)
    watch(home.wait(3600 * hours).core, "", {})
    assert f"binary_sensor.living_motion {said}" in home.notices()
    assert "30 min timer" in home.why("light.living")
    assert home.wait(31 * MIN).states["light.living"] == "off"
    home.report("light.living", "on")
    assert home.wait(29 * MIN).states["light.living"] == "on"
    assert home.wait(2 * MIN).states["light.living"] == "off"
    home.report("binary_sensor.living_motion", "off")
    watch(home.core, "", {})
    assert home.notices() == ""
    assert "30 min timer" not in home.why("light.living")


def test_a_silent_sensor_is_reported_but_not_after_a_holiday(bench):
    home = bench().wait(10 * 86_400)
    for day in range(9):
        home.move()
        watch(home.wait(86_400).core, "the hub", {})
        assert ("binary_sensor.bedroom has seen no movement" in home.notices()) == (day >= 7)


def test_a_schedule_has_its_own_mode_and_in_shadow_hides_no_live_wish(bench):
    more = '[schedules.dark]\nstart = "18:01"\nend = "23:00"\nduring = {"light.hall" = "off"}\n'
    home = bench(more=more).promote("room hall").wait(6 * MIN)
    home.move()
    assert home.wait(MIN).sent() == [ON]
    assert "Tonttu wants it on" in home.why()
    assert home.promote("schedule dark").sent() == [OFF]
    assert home.timeline("sent")[-1].source == "schedule dark"


TARGET = attribute("climate.hall", "temperature")


class Warmer(Part):
    def outputs(self, home):
        return [Output(TARGET, "heating hall", tolerance=0.25, hand_back=True)]

    def deciders(self, home, learned, kept):
        return [
            Reflex(
                TARGET, ["binary_sensor.hall"], lambda x: ("18.9", "Warm.") if x == "on" else None
            )
        ]


@pytest.fixture
def warm(bench):
    home = bench(more=f'[devices."{TARGET}"]\n', extra=[Warmer()]).promote("heating hall")
    home.obedient = False
    home.report("climate.hall", "heat", Origin.SNAPSHOT, temperature=21)
    home.report("binary_sensor.hall", "on")
    home.report("climate.hall", "heat", temperature=19)
    assert home.wait(MIN).sent() == [("climate.hall", 18.9)]
    assert home.core.holds.held == {}
    return home


@pytest.mark.parametrize(
    "let_go",
    [
        lambda home: home.core.stop(home.now),
        lambda home: home.core.set_paused(True),
        lambda home: home.core.set_mode("heating hall", Mode.SHADOW),
        lambda home: home.report("binary_sensor.hall", "off"),
    ],
)
def test_a_rounded_set_point_is_ours_and_is_handed_back_when_we_let_go(warm, let_go):
    let_go(warm)
    warm.promote("room bedroom")
    warm.report("climate.hall", "heat", temperature=21)
    assert warm.wait(5 * MIN).sent() == [("climate.hall", 21)]
    assert warm.core.sender.own_settings == warm.core.holds.held == {}


def test_a_persons_set_point_is_not_replaced_by_the_one_before_it(warm):
    warm.report("climate.hall", "heat", temperature=23)
    warm.core.stop(warm.now)
    assert warm.wait(MIN).sent() == warm.core.outbox == []
