"""The core with a learned model, on simulated weeks."""

import random
from datetime import date

import pytest

from tonttu.agent import Cause, Command
from tonttu.home.history import History
from tonttu.home.replay import replay
from tonttu.home.score import hours, intersect
from tonttu.home.simulator import Scenario, Simulation, Truth
from tonttu.live.link import Change, Origin

DAY = 86_400


def live_with(home, scenario, first_day, days):
    """Let simulated people live with the bench's core, which runs every room."""
    truths, core = [], home.promote().core
    world = Simulation(scenario, seed=3, first_day=first_day, on_day=truths.append)
    end = scenario.clock(first_day + days)
    while world.now < end:
        if timed := world.next_event(min(core.wake_at, end)):
            core.changed(timed[0], Change(timed[1].name, timed[1].value))
        else:
            core.tick(world.now)
        while core.outbox:
            world.switch(*core.outbox.pop(0)[:2])
    home.now = end
    return world, truths


@pytest.mark.parametrize(
    "settings", [{}, {"residents": 2, "pet": True}, {"radars": True, "doors": "all"}]
)
def test_live_decisions_are_those_of_a_replay_of_the_stored_events(bench, learned, settings):
    case, rng = learned(**settings), random.Random(1)
    start = case.later.history.times[0]
    home = bench(case.home, model=case.model, now=start)
    for time, event in case.later.history.between(start, start + 2 * DAY).events():
        home.wait(time + rng.uniform(0, 0.002) - home.now).report(event.name, event.value)
    shown = [(x.time, x.output, x.value, x.reason) for x in home.timeline("shadow")]
    replayed = replay(History.from_events(home.store.events()), case.home, case.model)
    assert len(shown) > 100
    assert shown == [(x.time, x.output, x.value, x.reason.text) for x in replayed]


def test_with_no_evidence_of_causes_the_ledger_finds_every_press_and_nothing_else(bench, learned):
    case = learned()
    home = bench(case.home, model=case.model, now=case.scenario.clock(7))
    world, _ = live_with(home, case.scenario, 7, 4)
    causes = [event.cause for _, event in home.store.events()]
    assert causes.count(Cause.PERSON) == sum(room.presses for room in world.occupants.values())
    assert causes.count(Cause.AGENT) == len(home.timeline("sent")) > 200


def test_turning_over_in_bed_lights_nobody_and_reading_there_is_not_cut_short(bench, learned):
    case = learned()
    home = bench(case.home, model=case.model, now=case.scenario.clock(7)).promote()
    asleep = case.scenario.clock(9, 3)
    for time, event in case.later.history.between(0, asleep).events():
        if not event.name.startswith("light."):
            home.wait(time - home.now).report(event.name, event.value)
    home.wait(asleep - home.now).sent()
    home.move("bedroom_motion")
    assert home.wait(60).sent() == []
    home.report("light.bedroom", "on")
    for _ in range(10):
        home.wait(240).move("bedroom_motion")
    assert ("light.bedroom", "off") not in home.sent()


def test_a_cat_alone_at_home_is_lit_far_less_than_by_timers(bench, learned):
    case = learned(pet=True, phones=True, commuters=1)

    def lit_while_away(model):
        home = bench(case.home, model=model, now=case.scenario.clock(7))
        _, truths = live_with(home, case.scenario, 7, 3)
        truth = Truth.joined(truths[:3])
        sent = [Command(x.time, x.output, x.value, x.reason, "") for x in home.timeline("sent")]
        return sum(hours(intersect(lit, truth.away)) for lit in truth.lit_by(sent).values())

    assert lit_while_away(case.model) < 0.1 * lit_while_away(None)


@pytest.mark.parametrize("delay_s", [0, 3])
def test_a_lamp_that_brightens_its_light_sensor_stays_on(bench, delay_s):
    home = bench(more='illuminance = ["sensor.lux"]\n', states={"sensor.lux": "5"}).promote()
    for step in range(30):
        home.move("bedroom")
        lux = 5 + step % 2 + 200 * (home.states["light.bedroom"] == "on")
        home.wait(delay_s).report("sensor.lux", str(lux))
        home.wait(60)
    assert home.sent() == [("light.bedroom", "on")]


@pytest.mark.parametrize("day", [date(2025, 10, 26), date(2026, 3, 29)])
def test_the_clocks_changing_alters_no_timer_and_no_hold(bench, day):
    home = bench(now=Scenario(start=day).clock(0, 2.5)).promote()
    for _ in range(6):
        home.move()
        home.report("light.bedroom", "on")
        assert home.wait(14.5 * 60).sent() == [("light.hall", "on")]
        assert sorted(home.wait(5 * 60).sent()) == [("light.bedroom", "off"), ("light.hall", "off")]


def test_a_new_agent_knows_who_is_asleep_and_sends_nothing_on_taking_over(bench, learned):
    case = learned()
    home = bench(case.home, model=case.model, now=case.scenario.clock(7)).promote()
    for time, event in case.later.history.between(0, case.scenario.clock(9, 3)).events():
        if not event.name.startswith("light."):
            home.wait(time - home.now).report(event.name, event.value)
    before = home.core.beliefs(home.now)["bedroom"]
    home.sent()
    home.rebuild()
    assert home.core.beliefs(home.now)["bedroom"] == pytest.approx(before, abs=0.01)
    assert before.asleep > 0.5
    assert home.sent() == []


def test_every_light_can_say_why_it_is_as_it_is_at_any_moment(bench, learned):
    case = learned()
    home = bench(case.home, model=case.model, now=case.scenario.clock(7)).promote("room hall")
    for time, event in case.later.history.between(0, case.scenario.clock(7, 12)).events():
        home.wait(time - home.now).report(event.name, event.value, Origin.DEVICE)
        for name in case.home.rooms:
            why = home.why(f"light.{name}")
            assert why.startswith(f"It is {home.states[f'light.{name}']}.")
            assert f" {name}" in why
