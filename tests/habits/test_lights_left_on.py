from dataclasses import replace

import numpy as np
import pytest

from tonttu.agent import Cause, Event
from tonttu.home.config import Home, Room
from tonttu.home.controller import build_agent
from tonttu.home.habits.habit import WANTED, Finding, Habit
from tonttu.home.habits.presses import live_with
from tonttu.home.history import History
from tonttu.home.model import learn, with_habits
from tonttu.home.model_file import model_text, parse_model
from tonttu.home.replay import replay
from tonttu.home.score import hours, intersect, spans_on, subtract
from tonttu.home.simulator import Scenario, simulate
from tonttu.trees import Tree

START, LIGHT = 1_780_000_000 // 86_400 * 86_400, "light.kitchen"
ROOMS = {name: Room(motion=(f"binary_sensor.{name}",)) for name in ("dining", "living")}
KITCHEN = Room(motion=("binary_sensor.kitchen",), lights=(LIGHT,))
HOME = Home(timezone="UTC", residents=1, rooms={"kitchen": KITCHEN, **ROOMS})
MOVE = (0, "on"), (3, "off")
FLICKS = (1, "on"), (2, "off"), (3, "on"), (4, "off")


def meals(days, dinner_min=20):
    """The kitchen's light goes out for breakfast and lunch, but stays on through dinner."""
    events, rng = [(START + 86_400 * days[0], Event(LIGHT, "off"))], np.random.default_rng(days[0])

    def spend(room, time, minutes):
        for t in np.arange(time, time + 60 * minutes, 10):
            events.extend((t + dt, Event(f"binary_sensor.{room}", x)) for dt, x in MOVE)
        return time + 60 * minutes

    for day in days:
        for hour in 8, 12, 18:
            now = START + 86_400 * day + 3600 * (hour + rng.uniform(0, 0.4))
            now = spend("living", now, 10)
            events.append((now + 1, Event(LIGHT, "on", Cause.PERSON)))
            now = spend("kitchen", now, 10)
            if hour == 18:
                now = spend("kitchen", spend("dining", now, dinner_min), 3)
            events.append((now - 1, Event(LIGHT, "off", Cause.PERSON)))
            spend("living", spend("dining", now, 25), 10)
    return History.from_events(events)


@pytest.fixture(scope="module")
def model():
    return parse_model(model_text(learn(meals(range(10)), HOME)), "model.json")


def counts(model, days):
    return [int(x.sum()) for x in live_with(build_agent(HOME, model), days, HOME).saving]


def test_a_light_that_is_left_on_through_dinner_is_kept_on_then_and_only_then(model):
    later = meals(range(10, 13))
    assert counts(replace(model, habits={}), later) == [18, 18, 6]
    assert counts(model, later) == [18, 18, 0]
    assert "it stays on after people leave" in " ".join(model.habits[LIGHT].sentences())


def test_the_habit_outlives_the_presses_that_taught_it(model):
    lived = live_with(build_agent(HOME, model), meals(range(10, 17)), HOME).history
    pressed = [(START + 86_400 * 10 + t, Event(LIGHT, x, Cause.PERSON)) for t, x in FLICKS]
    later = with_habits(model, History.from_events([*lived.events(), *pressed]), HOME)
    assert later.habits[LIGHT].presses == 4
    assert later.habits[LIGHT].kept


def test_much_light_is_kept_on_only_after_corrections(model):
    plain, long = replace(model, habits={}), meals(range(10), dinner_min=45)
    assert with_habits(plain, long, HOME).habits[LIGHT].kept is None
    corrected = live_with(build_agent(HOME, plain), long, HOME).history
    assert with_habits(plain, corrected, HOME).habits[LIGHT].kept


def test_people_who_mostly_forget_their_lights_still_have_them_put_out():
    scenario = Scenario(forgetfulness=0.8)
    model = learn(simulate(scenario, days=7, seed=1).history, scenario.home)
    later = simulate(scenario, days=2, seed=1, first_day=7)
    plain, ours = (
        later.truth.score(replay(later.history, scenario.home, each)).total[0] / 2
        for each in (replace(model, habits={}), model)
    )
    assert len(model.habits) == 5
    assert ours < plain + 0.5  # Hours wasted a day.


def test_a_light_is_not_kept_on_over_a_sleeper_while_somebody_else_is_up():
    scenario, light = Scenario(residents=2), "light.bedroom"
    model = learn(simulate(scenario, days=7, seed=1).history, scenario.home)
    later = simulate(scenario, days=3, seed=1, first_day=7)
    sensed = [x for x in later.history.events() if not x[1].name.startswith("light.")]
    asleep = subtract(later.truth.asleep["bedroom"], later.truth.awake["bedroom"])

    def lit_h(habits):
        commands = build_agent(scenario.home, replace(model, habits=habits)).run(sensed)
        changes = [(x.time, x.value == "on") for x in commands if x.output == light]
        return hours(intersect(spans_on(changes, sensed[-1][0]), asleep))

    assert lit_h({light: Habit(9, None, None, Finding(Tree(WANTED), 0, 0))}) < lit_h({}) + 0.5
