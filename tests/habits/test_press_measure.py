import numpy as np
import pytest

from tonttu.agent import Agent, Cause, Decider, Event, Guard, Reason
from tonttu.home.config import Home, Room
from tonttu.home.habits.presses import Saving, as_presses, live_with
from tonttu.home.habits.residents import LAMP_LUX, wishes
from tonttu.home.history import History
from tonttu.home.simulator import Scenario

HOME = Home(timezone="UTC", rooms={"hall": Room(motion=("binary_sensor.m",), lights=("light.a",))})
CSV = History.from_events(
    [
        (0, Event("binary_sensor.m", "on")),
        (1000, Event("light.a", "on")),
        (2000, Event("light.a", "off")),
        (9000, Event("binary_sensor.m", "off")),
    ]
)


class Scripted(Decider):
    def __init__(self, plan):
        self.plan = plan

    def start(self, context):
        for time in self.plan:
            context.wake_at(time, time)

    def on_event(self, context, event):
        pass

    def on_timer(self, context, key):
        context.send("light.a", self.plan[key], Reason("As planned."))


@pytest.mark.parametrize(
    ("plan", "saved", "wrong"),
    [
        ({}, 0, 0),
        ({1002: "on", 2300: "off"}, 2, 0),
        ({950: "on", 1950: "off"}, 2, 0),
        ({1010: "on", 3000: "off"}, 0, 0),  # People had pressed by then.
        ({500: "on"}, 0, 1),
        ({1500: "off", 2100: "off"}, 1, 1),
        ({900: "on", 950: "off"}, 0, 1),
    ],
)
def test_savings_are_those_counted_on_paper(plan, saved, wrong):
    agent = Agent([Scripted(plan)], Guard({"light.a": None}))
    saving = live_with(agent, as_presses(CSV, ["light.a"]), HOME).saving
    assert [int(counts.sum()) for counts in saving] == [2, saved, wrong]


def test_a_change_with_no_known_cause_is_not_a_press():
    assert live_with(None, CSV, HOME).saving.presses.sum() == 0


def test_the_interval_is_near_the_binomial_one():
    saving = Saving(np.ones(400, int), np.arange(400) % 2, np.zeros(400, int))
    assert saving.interval() == pytest.approx((0.451, 0.549), abs=0.006)


def test_residents_by_hand_press_as_they_wish_and_their_lamp_shows_in_the_sensor():
    scenario = Scenario(light_sensors=True)
    wished = wishes(scenario, days=2, seed=1, whim=0)
    lived = live_with(None, wished, scenario.home, lamp_lux=LAMP_LUX)
    for light in scenario.home.outputs:
        assert lived.history.changes(light)[0].tolist() == wished.changes(light)[0].tolist()
    seen = [x for _, x in lived.history.events()]
    assert {x.value for x in seen if x.name == "sensor.hall_illuminance"} == {"0", "150"}
    assert Event("light.bathroom:brightness", "51", Cause.PERSON) in seen
