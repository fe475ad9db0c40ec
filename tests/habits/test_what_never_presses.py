from dataclasses import replace

import numpy as np
import pytest

from tonttu.agent import Cause, Event
from tonttu.home.config import Room
from tonttu.home.controller import build_agent
from tonttu.home.habits.presses import live_with
from tonttu.home.history import History
from tonttu.home.model import learn, with_habits
from tonttu.home.simulator import Scenario, simulate

DAYS, LATER = 8, 2
FLAT = Scenario(commuters=1)


def tripped(room, hours):
    """A room's sensor, at these hours from the start of day 0."""
    name, times = f"binary_sensor.{room}_motion", FLAT.clock(0) + 3600 * np.ravel(hours)
    return [x for t in times for x in ((t, Event(name, "on")), (t + 3, Event(name, "off")))]


def daily(start, stop, count):
    hours = np.random.default_rng(count).uniform(start, stop, (DAYS + LATER, count))
    return hours + 24 * np.arange(DAYS + LATER)[:, None]


def vacuum():
    rounds = enumerate([*FLAT.home.rooms] * 3)
    return [x for i, room in rounds for x in tripped(room, daily(10, 10.06, 10) + i / 15)]


INTRUDERS = {
    "cat": list,
    "vacuum": vacuum,
    "curtain": lambda: tripped("living", daily(0, 24, 80)),
    "sleeper": lambda: tripped("bedroom", np.add.outer(daily(0, 6, 20), np.arange(5) / 400)),
}


def lived_with(intruder):
    scenario, cut = replace(FLAT, pet=intruder == "cat"), FLAT.clock(DAYS)
    home = scenario.home.model_copy(update={"pets": 0})
    outcome = simulate(scenario, days=DAYS + LATER, seed=1)
    history = History.from_events([*outcome.history.events(), *INTRUDERS[intruder]()])
    return home, history.between(0, cut), history.since(cut)


def left_to_press(home, model, days):
    lived = live_with(build_agent(home, model), days, home).history
    return ((lived.causes == Cause.PERSON) & (lived.states == lived.state_code("on"))).sum()


@pytest.mark.parametrize("intruder", INTRUDERS)
def test_what_never_presses_teaches_no_room_to_stay_dark(intruder):
    home, past, later = lived_with(intruder)
    model = learn(past, home)
    plain = replace(model, habits={})
    assert len(model.habits) == len(home.rooms)
    assert left_to_press(home, model, later) <= left_to_press(home, plain, later) + 1

    if intruder == "cat":  # With one light in the history, no stay has a witness.
        own = [x for x in past.events() if "light." not in x[1].name or "living" in x[1].name]
        alone = with_habits(plain, History.from_events(own), home)
        assert left_to_press(home, alone, later) <= left_to_press(home, plain, later) + 2 * LATER


def test_a_room_that_only_the_pet_uses_lights_for_its_first_guest():
    _, past, _ = lived_with("cat")
    room = Room(motion=("binary_sensor.spare_motion",), lights=("light.spare",))
    home = FLAT.home.model_copy(update={"pets": 1, "rooms": {**FLAT.home.rooms, "spare": room}})
    prowls = [(FLAT.clock(0), Event("light.spare", "off")), *tripped("spare", daily(0, 24, 6))]
    model = learn(History.from_events([*past.events(), *prowls]), home)
    guest = tripped("spare", 24 * (DAYS + LATER) + 22 + np.arange(20) / 180)
    sent = [(x.output, x.value) for x in build_agent(home, model).run(guest)]
    assert ("light.spare", "on") in sent
