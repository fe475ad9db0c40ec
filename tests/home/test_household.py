"""Several people, guests and pets, against the simulator's truth."""

import numpy as np
import pytest

from tonttu.agent import Agent, Cause, Event, Guard
from tonttu.home.history import History
from tonttu.home.lighting.decider import Lighting
from tonttu.home.model import learn
from tonttu.home.model_file import model_text, read_model
from tonttu.home.replay import replay
from tonttu.home.score import hours, intersect
from tonttu.home.simulator import MotionSensors, Scenario, simulate

CAT = {"commuters": 1, "pet": True, "phones": True}


@pytest.mark.parametrize(
    ("settings", "stated"),
    [
        ({}, None),
        ({"sensors": MotionSensors.battery()}, None),
        ({"residents": 2}, None),
        ({"residents": 2, "sensors": MotionSensors.battery()}, 1),
    ],
)
def test_the_history_shows_how_many_live_there_whatever_is_stated(learned, settings, stated):
    case = learned(**settings)
    model = learn(case.past, case.home.model_copy(update={"residents": stated}))
    assert model.occupancy.household.residents == case.scenario.residents


class Watched:
    """A home's lighting, fed by hand from noon."""

    def __init__(self, case):
        self.lighting = Lighting(case.home, case.model, 0.25)
        lights = [room.lights[0] for room in case.home.rooms.values()]
        self.agent = Agent([self.lighting], Guard(dict.fromkeys(lights)))
        self.now = case.scenario.clock(8, 12)

    def move(self, *rooms, minutes, every_s=20):
        """Move about in each of `rooms` in turn."""
        for turn in range(int(60 * minutes / every_s)):
            sensor = f"binary_sensor.{rooms[turn % len(rooms)]}_motion"
            events = [(self.now, Event(sensor, "on")), (self.now + 3, Event(sensor, "off"))]
            self.now += every_s
            list(self.agent.run(events, self.now))

    def awake(self, room):
        return self.lighting.belief(self.now)[room].awake


def test_a_guest_is_noticed_within_minutes_and_forgotten_when_gone(learned):
    home = Watched(learned())
    home.move("kitchen", minutes=5)
    home.move("bathroom", minutes=1)
    assert home.awake("kitchen") < 0.15
    home.move("kitchen", "bathroom", minutes=5)
    home.move("bathroom", minutes=1)
    assert home.awake("kitchen") > 0.5
    assert sum(room.people for room in home.lighting.belief(home.now).values()) > 1.7
    home.move("bathroom", minutes=120, every_s=60)
    home.move("kitchen", minutes=5)
    home.move("bathroom", minutes=1)
    assert home.awake("kitchen") < 0.2


def test_a_light_that_is_switched_back_on_is_evidence_of_a_second_person(learned):
    home = Watched(learned(residents=2))
    home.move("living", minutes=5)
    home.move("kitchen", minutes=20)
    before = home.awake("living")
    home.agent.step(home.now, Event("light.living", "on", Cause.AUTOMATION))
    assert home.awake("living") == before < 0.3
    home.agent.step(home.now, Event("light.living", "on", Cause.PERSON))
    assert min(home.awake("living"), home.awake("kitchen")) > 0.7


def test_a_party_changes_neither_the_household_nor_its_routine(learned):
    case = learned()
    begin, end = case.scenario.clock(5), case.scenario.clock(6)
    party = simulate(Scenario(residents=6, commuters=0), days=1, seed=9, first_day=5).history
    usual = [(time, event) for time, event in case.past.events() if not begin <= time < end]
    model = learn(History.from_events([*usual, *party.events()]), case.home)
    assert model.occupancy.household.residents == 1
    for name, room in case.model.occupancy.summary.rooms.items():
        assert model.occupancy.summary.rooms[name].awake_h == pytest.approx(room.awake_h, abs=0.7)


def test_a_cat_neither_lights_an_empty_home_nor_hides_the_absence(learned):
    case = learned(**CAT)
    truth = case.later.truth

    def lit_while_away(home, model):
        lit = truth.lit_by(replay(case.later.history, home, model))
        return sum(hours(intersect(spans, truth.away)) for spans in lit.values())

    unaware = case.home.model_copy(update={"pets": 0, "people": ()})
    otherwise = lit_while_away(unaware, learn(case.past, unaware))
    assert lit_while_away(case.home, case.model) < 0.2 * otherwise
    assert case.model.occupancy.summary.away_h == pytest.approx(hours(truth.away) / 7, abs=1.5)


@pytest.mark.parametrize(("pet", "residents"), [(True, 1), (False, 1), (True, None)])
def test_a_pet_is_found_only_where_every_resident_is_tracked(learned, pet, residents):
    case = learned(**{**CAT, "pet": pet})
    model = learn(case.past, case.home.model_copy(update={"pets": None, "residents": residents}))
    assert bool(model.occupancy.household.pet) == bool(pet and residents)


def rewired(home, change):
    rooms = {name: room.model_copy(update=change(room)) for name, room in home.rooms.items()}
    return home.model_copy(update={"rooms": rooms})


@pytest.mark.parametrize(
    "change",
    [
        lambda room: {},
        lambda room: {"motion": ()},
        lambda room: {"motion": room.motion + room.presence, "presence": ()},
    ],
    ids=["beside motion sensors", "alone", "listed as motion sensors"],
)
def test_radars_light_people_who_sit_still_but_not_a_sleeper(learned, change):
    case = learned(radars=True, doors="all")
    home, truth = rewired(case.home, change), case.later.truth
    model = learn(case.past, home)
    for dark_cost in (0.25, 1):
        score = truth.score(replay(case.later.history, home, model, dark_cost=dark_cost)).total
        assert score.sleeper_lit_h < 0.2 * hours(truth.asleep["bedroom"])
        assert score.dark_events / 7 < 8


def test_a_phone_that_is_never_home_is_not_believed(learned):
    case = learned()
    lost = (case.past.times[0], Event("person.lost", "not_home"))
    home = case.home.model_copy(update={"people": ("person.lost",)})
    occupancy = learn(History.from_events([lost, *case.past.events()]), home).occupancy
    assert (occupancy.people, occupancy.household.pet) == ((), None)
    assert occupancy.summary == case.model.occupancy.summary


def test_a_household_with_a_pet_decides_the_same_after_saving(learned, tmp_path):
    case, path = learned(**CAT), tmp_path / "model.json"
    path.write_text(model_text(case.model))
    day = case.later.history.between(-np.inf, case.scenario.clock(8))
    assert replay(day, case.home, read_model(path)) == replay(day, case.home, case.model)
