import json
from dataclasses import replace

import numpy as np
import pytest
import tomlkit

from tonttu.agent import Action, Cause, Event, Mode, Veto
from tonttu.core import InputError
from tonttu.home.controller import build_agent
from tonttu.home.habits.examples import Moment, Stay, record_stays, unwanted_spans
from tonttu.home.habits.habit import HOUR, LUX, UNWANTED, WANTED, Finding, Habit, columns
from tonttu.home.habits.presses import live_with
from tonttu.home.habits.residents import CHANGED, LAMP_LUX, USUAL, wishes
from tonttu.home.habits.switchings import Switchings
from tonttu.home.history import History
from tonttu.home.model import learn, with_habits
from tonttu.home.model_file import model_text, parse_model
from tonttu.home.replay import replay
from tonttu.home.simulator import Scenario
from tonttu.live.habits import LightsWithHabits
from tonttu.live.link import Entity
from tonttu.live.setup import model_key
from tonttu.live.store import Store
from tonttu.trees import Leaf, Threshold, Tree

from ..links.driving import until
from ..web.flat import running_flat

SCENARIO, DAYS, SEED = Scenario(light_sensors=True), 12, 3
HOME = SCENARIO.home
DIM = Action("turn_on", (("brightness_pct", 30),))


def lived(agent, days, first_day=DAYS, tastes=USUAL, lamp_lux=LAMP_LUX):
    wished = wishes(SCENARIO, tastes, days=days, seed=SEED, first_day=first_day)
    return live_with(agent, wished, HOME, lamp_lux=lamp_lux)


def unpressed(history):
    return replace(history, causes=np.zeros_like(history.causes))


def says(model, light, **row):
    usual = {**dict.fromkeys(columns(HOME.rooms), 0.0), "seen": 1.0, "unused_min": 20.0}
    return model.habits[light].wanted.tree.predict_one({**usual, **row})


def written(model, light, wanted, level=None):
    trees = (None if root is None else Finding(Tree(root), 0, 0) for root in (wanted, level))
    return replace(model, habits={light: Habit(9, *trees)})


def commands(agent, *events):
    noon = SCENARIO.clock(DAYS, 12)
    timed = [(noon + after, Event(*event)) for after, *event in events]
    return [x.value for x in agent.run(timed, timed[-1][0] + 1) if x.output == "light.kitchen"]


METER = "sensor.kitchen_illuminance"
ENTER = 10, "binary_sensor.kitchen_motion", "on"


@pytest.fixture(scope="module")
def by_hand():
    return lived(None, DAYS, 0).history


@pytest.fixture(scope="module")
def model(by_hand):
    return learn(by_hand, HOME)


def test_a_light_that_nobody_presses_in_a_home_of_presses_is_left_off(by_hand, model):
    events = [(time, event) for time, event in by_hand.events() if event.name != "light.bathroom"]
    history = History.from_events([(events[0][0], Event("light.bathroom", "off")), *events])
    learned = with_habits(replace(model, habits={}), history, HOME)
    assert says(learned, "light.bathroom", hour=19.0) == UNWANTED
    assert with_habits(model, history, HOME).habits["light.bathroom"].presses > 0


def test_a_dearer_dark_takes_more_evidence_to_keep_a_light_off(model):
    unwanted = Leaf(UNWANTED, {UNWANTED: 15, WANTED: 3})
    habit = written(model, "light.kitchen", Threshold(HOUR, 18, unwanted, WANTED))
    lit = {
        cost: "on" in commands(build_agent(HOME, habit, dark_cost=cost), ENTER)
        for cost in (0.1, 0.25, 0.9, 1.1, 10)
    }
    assert lit == {0.1: False, 0.25: False, 0.9: False, 1.1: True, 10: True}


def test_the_trees_find_the_residents_tastes(model):
    hall = [says(model, "light.hall", hour=hour) for hour in (7.5, 12.0, 19.0)]
    assert hall == [WANTED, UNWANTED, WANTED]
    assert says(model, "light.living", hour=21.0) == UNWANTED
    level = model.habits["light.bathroom"].level.tree
    assert [level.predict_one({HOUR: hour}) for hour in (3.0, 12.0)] == [20, 100]
    assert "light.hall" in model.describe(HOME.dark_cost)


def test_a_light_that_is_always_wanted_gets_no_tree(model):
    assert model.habits["light.bathroom"].wanted is None
    assert model.habits["light.hall"].level is None


def test_habits_save_more_presses_than_switching_off_alone_or_lighting_every_stay(model):
    agents = [build_agent(HOME, replace(model, habits={})) for _ in range(2)]
    agents[0].set_modes(dict.fromkeys(HOME.outputs, Mode.OFF_ONLY))
    off, plain, ours = (lived(agent, 4) for agent in [*agents, build_agent(HOME, model)])
    assert ours.saving.share > max(off.saving.share, plain.saving.share) + 0.2
    assert ours.dimmings < plain.dimmings


def test_changes_with_no_known_cause_teach_nothing(model, by_hand):
    assert with_habits(replace(model, habits={}), unpressed(by_hand), HOME).habits == {}


def test_a_habit_that_is_not_in_use_changes_no_decision(model, by_hand):
    days = by_hand.between(0, SCENARIO.clock(2))
    idle = replace(model, habits={"light.hall": Habit(9, None, None)})
    assert replay(days, HOME, idle) == replay(days, HOME, replace(model, habits={}))


def test_a_room_still_lights_after_30_days_without_a_press(model, by_hand):
    month = wishes(SCENARIO, days=30, seed=SEED, first_day=DAYS)
    sensors = [timed for timed in month.events() if not timed[1].name.startswith("light.")]
    done = build_agent(HOME, model).run(sensors)
    ours = [(x.time + 0.1, Event(x.output, x.value, Cause.AGENT)) for x in done]
    ours = [timed for timed in ours if not isinstance(timed[1].value, Action)]
    alone = History.from_events([*sensors, *ours])
    few_presses = History.from_events(
        [*by_hand.since(SCENARIO.clock(DAYS - 1)).events(), *alone.events()]
    )
    for history in alone, few_presses:
        later = with_habits(model, history, HOME)
        assert [says(later, "light.hall", hour=x) for x in (12.0, 19.0)] == [UNWANTED, WANTED]
        evening = [(SCENARIO.clock(DAYS + 30, 19), Event("binary_sensor.hall_motion", "on"))]
        sent = [(x.output, x.value) for x in build_agent(HOME, later).run(evening)]
        assert ("light.hall", "on") in sent


def test_a_week_of_corrections_changes_a_habit(model, by_hand):
    week = lived(build_agent(HOME, model), 7, tastes=CHANGED).history
    later = with_habits(model, History.from_events([*by_hand.events(), *week.events()]), HOME)
    assert [says(later, "light.hall", hour=x) for x in (12.0, 19.0)] == [WANTED, UNWANTED]


@pytest.mark.parametrize(("before_s", "labels"), [(3, [True]), (15, [True]), (300, [])])
def test_a_press_at_the_door_belongs_to_the_stay_that_follows(before_s, labels):
    changes = [
        (0, Event("light.a", "off")),
        (1000 - before_s, Event("light.a", "on", Cause.PERSON)),
    ]
    stay = Stay([Moment(1000, {})], 1200, None)
    examples = Switchings(History.from_events(changes), "light.a").on_arriving([stay])
    assert [example.wanted for example in examples] == labels


def test_the_lamps_own_light_is_in_no_row(model):
    history = lived(None, 2, lamp_lux=900).history
    stays = record_stays(history, HOME, model, ["hall"])["hall"]  # It has no window.
    assert {moment.row[LUX] for stay in stays for moment in stay.moments} == {0}


def test_a_replay_decides_as_the_closed_loop_does(model):
    sensors = [x for x in wishes(SCENARIO, days=2, seed=5).events() if "light." not in x[1].name]
    history = History.from_events(sensors)
    shown = replay(history, HOME, parse_model(model_text(model), "model.json"))
    sent = list(build_agent(HOME, model).run(history.events()))
    assert [x[:4] for x in shown] == [x[:4] for x in sent]
    assert any("people want this light when" in x.reason.text for x in sent)


def test_a_tree_that_knows_daylight_overrules_the_usual_limit_until_well_past_its_own(model):
    model = written(model, "light.kitchen", Threshold(LUX, 200, WANTED, UNWANTED))
    events = [(0, METER, "150"), ENTER, (11, METER, "350"), (40, METER, "430")]
    assert commands(build_agent(HOME, model), *events) == ["on"]
    assert commands(build_agent(HOME, model), *events, (50, METER, "500")) == ["on", "off"]


def test_a_light_sensor_that_is_silent_or_lost_leaves_nobody_in_the_dark(model):
    seldom, often = Leaf(WANTED, {WANTED: 5}), Leaf(UNWANTED, {UNWANTED: 50})
    model = written(model, "light.kitchen", Threshold(LUX, 200, seldom, often))
    for reading in (-4 * 3600, METER, "0"), (0, METER, "unavailable"):
        assert commands(build_agent(HOME, model), reading, ENTER) == ["on"]


def test_daylight_does_not_put_out_what_a_person_lit_while_they_stay(model):
    agent = build_agent(HOME, written(model, "light.kitchen", None))
    press = 20, "light.kitchen", "on", Cause.PERSON
    moves = [(t, ENTER[1], ("off", "on")[t // 30 % 2]) for t in range(60, 1500, 30)]
    assert commands(agent, (0, METER, "500"), ENTER, press, *moves) == []


def test_a_press_is_not_undone_while_the_room_stays_in_use(model):
    for label, pressed, sent in (UNWANTED, "on", []), (WANTED, "off", ["on"]):
        agent = build_agent(HOME, written(model, "light.kitchen", label))
        press = 20, "light.kitchen", pressed, Cause.PERSON
        moves = [(t, ENTER[1], ("off", "on")[t // 30 % 2]) for t in range(60, 1500, 30)]
        assert commands(agent, ENTER, press, *moves) == sent


def test_a_wave_relights_a_light_that_has_just_gone_out(model):
    model = written(model, "light.kitchen", Threshold("unused_min", 100, UNWANTED, WANTED))
    for after_s, sent in (5, ["on"]), (300, []):
        agent, noon = build_agent(HOME, model), SCENARIO.clock(DAYS, 12)
        assert commands(agent, ENTER, (12, ENTER[1], "off")) == ["on"]
        out = next(x for x in agent.run([], noon + 86_400) if x.output == "light.kitchen")
        assert commands(agent, (out.time - noon + after_s, *ENTER[1:])) == sent


def test_a_level_is_sent_only_after_a_switch_on_that_passed_the_guard(model):
    model = written(model, "light.kitchen", None, 30)
    assert commands(build_agent(HOME, model), ENTER) == ["on", DIM]
    never_on = [lambda command, _: Veto(command, "No.") if command.value == "on" else None]
    assert commands(build_agent(HOME, model, checks=never_on), ENTER) == []


def test_a_level_follows_a_switch_on_that_had_to_wait(model):
    agent = build_agent(HOME, written(model, "light.kitchen", None, 30), checks=[not_yet])
    echo = 16, "light.kitchen", "on", Cause.AGENT
    assert commands(agent, ENTER, (15, "sensor.ready", "yes"), echo) == ["on", DIM]


def not_yet(command, readings):
    return None if "sensor.ready" in readings else Veto(command, "Not yet.")


def test_habits_give_way_to_the_timer_of_a_room_whose_sensor_is_stuck(model):
    model = written(model, "light.kitchen", Threshold(LUX, 900, WANTED, UNWANTED))
    readings = [(t, METER, str(500 + t % 7)) for t in range(0, 4 * 3600, 600)]
    assert commands(build_agent(HOME, model), readings[0], ENTER, *readings[1:]) == ["on", "off"]


def test_stays_in_an_unwanted_light_are_known_to_the_estimates(model, by_hand):
    model = written(model, "light.hall", Threshold(HOUR, 11.9, UNWANTED, WANTED))
    spans = unwanted_spans(by_hand.between(0, SCENARIO.clock(1)), HOME, model)
    assert spans["hall"].max() <= SCENARIO.clock(0, 12) + 60
    assert not len(spans["kitchen"])


def test_sentences_give_times_as_a_clock_does():
    root = Threshold(HOUR, 6.4, UNWANTED, Threshold("from hall", 0.5, UNWANTED, WANTED))
    assert Habit(9, Finding(Tree(root), 0, 0), None).sentences() == [
        "When the time is from 06:30 to 24:00 and people come from hall, it is wanted.",
        "Otherwise, it is not wanted.",
    ]


@pytest.mark.parametrize(("old", "new"), [('"hour"', '"mood"'), ('"not wanted"', '"maybe"')])
def test_a_damaged_habit_is_refused(model, old, new):
    data = json.loads(model_text(model))
    data["habits"] = json.loads(json.dumps(data["habits"]).replace(old, new))
    with pytest.raises(InputError, match=r"damaged tonttu model \(a habit"):
        parse_model(json.dumps(data), "model.json")


def test_the_night_learns_habits_and_keeps_them_through_days_without_presses(model, by_hand):
    part, days = LightsWithHabits(), by_hand.between(0, SCENARIO.clock(6))
    text = part.learn(HOME, days, None, {}.get)
    habits = json.loads(text)["habits"]
    assert habits["light.hall"]["wanted"]
    assert json.loads(part.learn(HOME, unpressed(days), text, {}.get) or text)["habits"] == habits


def test_the_service_lights_dims_and_shows_by_its_habits(model, tmp_path):
    never, dim = written(model, "light.hall", UNWANTED), written(model, "light.bathroom", None, 30)
    text = model_text(replace(model, habits={**model.habits, **never.habits, **dim.habits}))
    with Store(tmp_path / "tonttu.db") as store:
        store.put(model_key("lights"), text)
        store.put("modes", {"room hall": "full", "room bathroom": "full"})
        store.commit()
    settings = tomlkit.dumps(HOME.model_dump(mode="json", exclude_defaults=True))
    with running_flat(tmp_path, settings, entities=list(map(Entity, HOME.entity_ids))) as flat:
        page = flat.shows("habits", "At any time, it is set to 30%.")
        assert "At any time, it is not wanted." in page.text
        obey, actions = flat.link.send, []

        async def send(call):  # An action leads to no state of its own.
            actions.append(call[:2]) if isinstance(call.value, Action) else await obey(call)

        flat.link.send = send
        for room in "hall", "bathroom":
            flat.change(f"binary_sensor.{room}_motion", "on")
        flat.shows("timeline", "People set it to 30%.")
        until(lambda: actions)
        assert (flat.link.calls, actions) == ([("light.bathroom", "on")], [("light.bathroom", DIM)])
        assert "failed" not in flat.ask("habits").text
