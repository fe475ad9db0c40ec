"""The lights' behaviour, in replays and in a closed loop, against the simulator's truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from tonttu.agent import Cause, Event
from tonttu.core import InputError
from tonttu.home.controller import build_agent, build_timer_agent
from tonttu.home.hindsight import Hindsight, Usage
from tonttu.home.history import History
from tonttu.home.lighting.policy import solve_policy
from tonttu.home.lighting.situations import SITUATIONS, Experience, situation, stakes
from tonttu.home.model import learn
from tonttu.home.replay import replay, split
from tonttu.home.score import hours, intersect
from tonttu.home.simulator import MotionSensors, Scenario, simulate


def score(case, dark_cost=None):
    commands = replay(case.later.history, case.home, case.model, dark_cost=dark_cost)
    return case.later.truth.score(commands).total


def timer_waste_at(case, dark_events):
    """The waste of the plain timer that leaves people in the dark as often."""
    hindsight = Hindsight(case.later.history, case.home, case.model)
    lit = [hindsight.lit_by_timer(minutes) for minutes in (60, 30, 15, 10, 5, 2, 1)]
    totals = [case.later.truth.score_lit(spans).total for spans in lit]
    return np.interp(dark_events, [t.dark_events for t in totals], [t.waste_h for t in totals])


@pytest.mark.parametrize(
    "settings",
    [{}, {"commuters": 1}, {"sensors": MotionSensors.battery()}, {"radars": True, "doors": "all"}],
)
def test_it_wastes_under_half_of_what_an_equally_dark_timer_does(learned, settings):
    case = learned(**settings)
    ours = score(case)
    assert ours.waste_h < 0.5 * timer_waste_at(case, ours.dark_events)


@pytest.mark.parametrize("settings", [{"residents": 3}, {"residents": 2, "pet": True}])
def test_with_several_residents_it_wastes_less_than_an_equally_dark_timer(learned, settings):
    case = learned(**settings)
    ours = score(case)
    assert ours.waste_h < 0.8 * timer_waste_at(case, ours.dark_events)


def test_a_room_that_did_no_better_than_a_timer_runs_on_that_timer_and_says_so(learned):
    case = learned()
    assert case.model.timers_s(0.25) == {}
    checks = list(case.model.checks)
    room = case.model.occupancy.rooms.index("kitchen")
    checks[room] = checks[room]._replace(policies=checks[room].policies + 1000)
    model = replace(case.model, checks=tuple(checks))
    seconds, noon = model.timers_s(0.25)["kitchen"], case.scenario.clock(8, 12)
    events = [
        (noon + at, Event(f"binary_sensor.{name}_motion", state))
        for start, name in [(0, "kitchen"), *((at, "living") for at in range(10, 3600, 10))]
        for at, state in ((start, "on"), (start + 3, "off"))
    ]
    on, off = (c for c in build_agent(case.home, model).run(events) if c.output == "light.kitchen")
    assert model.timers_s(0.001)["kitchen"] == 60
    assert model.timers_s(10) == {}
    assert off.time - on.time == pytest.approx(seconds, abs=10)
    assert "as the model has done no better" in off.reason.text
    assert f"kitchen ({seconds / 60:g} min)" in model.describe(0.25)


def test_the_dark_cost_spans_from_frugal_to_hardly_ever_dark(learned):
    scores = [score(learned(), cost) for cost in (0.01, 0.25, 5, 1000)]
    assert [s.waste_h for s in scores] == sorted(s.waste_h for s in scores)
    assert [s.dark_events for s in scores] == sorted((s.dark_events for s in scores), reverse=True)
    assert scores[0].waste_h / 7 < 1
    assert scores[-1].dark_events / 7 < 1


def test_a_seat_that_its_sensor_does_not_see_is_lit_at_a_high_dark_cost(learned):
    case = learned()

    def narrow(history):  # The living room's sensor sees somebody in one hour of three.
        events = history.events()
        return History.from_events(
            (time, event)
            for time, event in events
            if "_motion" in event.name
            and ("living" not in event.name or event.value == "off" or time // 3600 % 3 == 0)
        )

    model = learn(narrow(case.past), case.home)
    rooms = model.occupancy.summary.rooms
    assert [rooms[name].asleep_h for name in ("hall", "kitchen", "bathroom")] == [0, 0, 0]
    commands = replay(narrow(case.later.history), case.home, model, dark_cost=3)
    assert case.later.truth.score(commands).total.dark_events / 7 < 5


def test_an_entry_counts_as_late_as_often_as_the_sensor_misses():
    awake = np.r_[np.full(5, 0.1), np.full(5, 0.9)]
    quiet = np.r_[np.arange(5, 10), np.zeros(5)].astype(np.int32)
    arrived = stakes(np.column_stack([awake, 0 * awake]), quiet, 0.25)[:, 3]
    assert arrived == pytest.approx([0, 0, 0, 0, 0.25 * 0.8, 0, 0, 0.8, 0, 0])


def test_a_belief_that_never_changes_is_lit_where_the_closed_form_says():
    # Lit, an hour costs 1 - p. Dark, it costs p times the dark cost, six times.
    nothing = Experience(csr_array((SITUATIONS, SITUATIONS)), np.zeros((SITUATIONS, 4)))
    for dark_cost in (0.05, 0.25, 3):
        lit, even = solve_policy(nothing, dark_cost).lit, 1 / (1 + 6 * dark_cost)
        assert lit[situation(min(0.99, 1.5 * even), 0.0, 50, 50)].all()
        assert not lit[situation(even / 3, 0.0, 50, 50)].any()


@pytest.mark.parametrize("residents", [1, 3])
def test_a_sleeper_is_lit_far_less_than_by_a_timer(learned, residents):
    case = learned(residents=residents) if residents > 1 else learned()
    timer = build_timer_agent(case.home, minutes=10).run(
        timed for timed in case.later.history.events() if not timed[1].name.startswith("light.")
    )
    assert score(case).sleeper_lit_h < 0.3 * case.later.truth.score(timer).total.sleeper_lit_h


def test_in_a_closed_loop_people_wave_and_press_less_than_with_a_timer(learned):
    case = learned()
    ours, timer = (
        simulate(case.scenario, days=7, seed=3, first_day=7, agent=agent).scores.total
        for agent in (build_agent(case.home, case.model), build_timer_agent(case.home, minutes=5))
    )
    assert ours.waves + ours.presses < timer.waves + timer.presses
    assert ours.waste_h < 0.5 * timer.waste_h


def test_a_persons_press_holds_the_light_but_not_in_a_replay(learned):
    case = learned()
    noon = case.scenario.clock(8, 12)
    events = [
        (noon, Event("light.kitchen", "off", Cause.PERSON)),
        (noon + 60, Event("binary_sensor.kitchen_motion", "on")),
    ]
    for shadow, when in ((False, noon + 900), (True, noon + 60)):
        commands = build_agent(case.home, case.model, shadow=shadow).run(events, noon + 1000)
        assert next(c.time for c in commands if c.output == "light.kitchen") == when


def test_decisions_do_not_depend_on_later_events(learned):
    case = learned(sensors=MotionSensors.battery())
    history = case.later.history
    whole = replay(history, case.home, case.model)
    for cut in np.random.default_rng(0).choice(history.times[200:1500], 4):
        early = replay(history.between(0, cut + 0.0005), case.home, case.model)
        assert early == [command for command in whole if command.time <= cut]


def test_every_command_gives_its_belief_and_costs_and_lights_take_turns(learned):
    case, state = learned(), {}
    for command in replay(case.later.history, case.home, case.model):
        assert command.value != state.get(command.output, "off")
        state[command.output] = command.value
        belief, costs = command.reason.belief, command.reason.costs
        assert f"{belief['awake']:.0%} that somebody is awake" in command.reason.text
        assert command.output.removeprefix("light.") in command.reason.text
        overruled = "light less, but" in command.reason.text
        assert overruled == (costs[command.value] > min(costs.values()))


def test_a_stuck_sensor_neither_holds_its_light_nor_poisons_the_model():
    scenario = Scenario(stuck="kitchen", stuck_day=3)
    lived = simulate(scenario, days=10, seed=3)
    model = learn(lived.history.between(0, scenario.clock(7)), scenario.home)
    assert model.occupancy.summary.rooms["bedroom"].asleep_h > 6
    lit = lived.truth.lit_by(replay(lived.history, scenario.home, model))["kitchen"]
    assert hours(intersect(lit, lived.truth.asleep["bedroom"])) < 2


def test_a_long_gap_is_neither_learned_nor_lit(learned):
    case = learned()
    cut, gap = case.scenario.clock(4, 12), 40 * 86_400
    gapped = History.from_events((t + gap * (t > cut), event) for t, event in case.past.events())
    model = learn(gapped, case.home)
    assert model.occupancy.summary.days == pytest.approx(7, abs=0.5)
    lit = Hindsight(gapped, case.home, model).lit_by(replay(gapped, case.home, model))
    assert sum(hours(intersect(spans, [cut, cut + gap])) for spans in lit.values()) < 4
    first, _ = split(gapped, case.home)
    assert first.times[-1] - first.times[0] == pytest.approx(3.5 * 86_400, abs=0.4 * 86_400)


def test_the_estimates_are_near_the_simulators_truth(learned):
    case = learned()
    hindsight = Hindsight(case.later.history, case.home, case.model)
    lit = hindsight.lit_by_timer(10)
    estimate, truth = (
        Usage.total(hindsight.score(lit).values()),
        case.later.truth.score_lit(lit).total,
    )
    assert estimate.lit_h == pytest.approx(truth.lit_h / 7, rel=0.05)
    assert estimate.waste_h == pytest.approx(truth.waste_h / 7, rel=0.25)
    assert estimate.dark_events == pytest.approx(truth.dark_events / 7, rel=0.6)


def test_a_room_that_was_never_used_gets_a_usual_timer(learned):
    case = learned()
    past = History.from_events(x for x in case.past.events() if "bathroom" not in x[1].name)
    assert learn(past, case.home).timers_s(0.25)["bathroom"] == 600


def test_a_model_does_not_fit_a_home_whose_household_is_described_otherwise(learned):
    case = learned()
    with pytest.raises(InputError, match="another value of 'pets'"):
        case.model.check_fits(case.home.model_copy(update={"pets": 1}))


@pytest.mark.parametrize("settings", [{}, {"commuters": 1, "pet": True, "phones": True}])
def test_people_who_always_press_teach_no_habit_of_doing_without(learned, settings):
    habits = learned(**settings).model.habits
    assert habits["light.living"].presses > 20
    assert [light for light, habit in habits.items() if habit.wanted] == []
