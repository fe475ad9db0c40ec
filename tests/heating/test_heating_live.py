from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tonttu.agent import Mode
from tonttu.home.heating.model import HeatingModel
from tonttu.live.core import Core
from tonttu.live.link import Change, Origin
from tonttu.live.store import Store

from .heated import HOME, RESPONSE, SET_POINT, Study, made_up_model


def test_it_sets_back_an_empty_room_and_has_it_warm_for_the_usual_arrival(study):
    room = study().promote()
    hours, set_points, air = room.live(15)
    assert set_points[(hours > 10) & (hours < 13)].max() <= 16
    assert air[(hours >= 17) & (hours < 22)].min() > 20.3
    reasons = " ".join(entry.reason for entry in room.store.timeline(kinds=["sent"]))
    assert "pre-heated" in reasons
    assert len(room.calls) <= 6


def test_it_cools_likewise(study):
    room = study(mode="cool", temperature=25, current_temperature=26).promote()
    hours, set_points, air = room.live(12, outdoors=38)
    assert set_points[(hours > 10) & (hours < 13)].min() >= 28
    assert air[hours >= 17.25].max() < 24.7


def test_heat_is_stored_before_the_price_rises(study):
    dear = '[heating]\nprices = { "17:00" = 0.6, "20:00" = 0.1 }'
    runs = [study(more, hour=13).promote().live(7) for more in ("", dear)]
    (hours, _, flat), (_, _, priced) = runs
    assert priced[hours < 17][-1] > flat[hours < 17][-1] + 0.5
    assert priced[hours > 19].mean() <= flat[hours > 19].mean() + 0.01


def test_shadow_sends_nothing_and_says_what_it_would_do(study):
    room = study()
    room.live(2)
    assert room.calls == []
    assert "would have it 15" in room.why


def test_what_was_only_shown_does_not_delay_the_first_write(study):
    assert study().promote().calls == [15]


def test_a_room_that_is_not_learned_is_left_alone_even_if_promoted(study):
    room = study(model=None).promote()
    room.live(1)
    assert room.calls == []
    assert "has not been learned" in room.why


def test_a_model_of_other_entities_is_not_used(home_with):
    text = made_up_model(home_with()).model_dump_json()
    assert HeatingModel.parse(text, home_with()).rooms
    assert not HeatingModel.parse(text, home_with('sensor = "sensor.new"')).rooms


def test_set_points_are_whole_degrees_fahrenheit(study):
    room = study(hour=18, temperature_unit="°F", temperature=62, current_temperature=64.4)
    room.core.changed(room.now, Change("binary_sensor.study_motion", "on"))
    room.wait(30).promote()
    assert room.calls == [70]
    assert "64.4 °F" in room.why


def test_a_rounded_echo_is_not_taken_for_a_person(study):
    room = study("step = 0.1\nsetback = 18.9", rounding=1).promote()
    room.live(2)
    assert room.calls == [18.9]
    assert room.attributes["temperature"] == 19
    assert not room.core.holds.held


def test_a_persons_setting_holds_and_becomes_the_one_to_go_back_to(study):
    room = study().promote()
    room.live(1)
    room.report(Origin.USER, temperature=22)
    room.calls.clear()
    room.live(2.9)
    assert room.calls == []
    room.live(0.5)
    room.promote(Mode.SHADOW)
    assert room.calls == [15, 22]


@pytest.mark.parametrize("factor", [0.05, 5])
def test_a_wrong_heating_rate_neither_runs_away_nor_drains_the_battery(study, factor):
    wrong = partial(made_up_model, response=replace(RESPONSE, power=3 * factor))
    room = study("[heating]\nwrites_per_day = 12", wrong).promote()
    _, set_points, air = room.live(24)
    assert set_points.max() <= 21
    assert air.max() < 21.6
    assert len(room.calls) <= 12


def test_a_room_that_defies_its_model_goes_back_to_its_owners_setting(study):
    room = study().promote().wait(30)
    for step in range(60):
        room.report(current_temperature=19 + 5 * float(np.sin(step / 4)))
        room.wait(5)
    assert "not doing what was forecast" in room.why
    assert room.calls[-1] == 20


@pytest.mark.parametrize(
    ("fault", "minutes", "said"),
    [
        (lambda room: room.report(current_temperature=None), 25, "cannot be read"),
        (lambda room: room.report(current_temperature=-127), 25, "cannot be read"),
        (lambda room: None, 130, "has not changed for 2 hours"),
        (
            lambda room: room.core.changed(room.now, Change("binary_sensor.study_motion", "")),
            25,
            "motion sensors are unavailable",
        ),
        (lambda room: room.core.stop(room.now), 1, "stopping"),
    ],
)
def test_a_stale_sensor_or_a_stop_hands_the_thermostat_back(study, fault, minutes, said):
    room = study("[heating]\nstale_hours = 2").promote()
    room.live(1)
    assert room.calls[-1] == 15
    fault(room)
    room.wait(minutes)
    assert room.calls[-1] == 20
    assert said in room.why


def test_a_new_agent_goes_on_with_no_write_and_remembers_how_stale_the_sensor_is(study):
    room = study("[heating]\nstale_hours = 2").promote()
    room.live(1)
    room.wait(90).calls.clear()
    room.rebuild()
    assert room.wait(10).calls == []
    assert room.wait(30).calls == [20]


def test_a_thermostat_that_is_off_is_left_off(study):
    room = study(mode="off").promote().wait(60)
    assert room.calls == []
    assert room.core.setup.agent.wish(SET_POINT) is None


HALL = '[rooms.hall]\nmotion = ["binary_sensor.hall"]\n'


def pace(room, sensor, hours):
    for step in range(round(6 * hours)):
        room.report(current_temperature=19 + step % 2 / 10)
        for state in "on", "off":
            room.core.changed(room.now, Change(sensor, state))
        room.wait(10)


def test_a_motion_sensor_that_dies_at_off_hands_the_thermostat_back_until_it_sees_again(study):
    room = study(f'serves = ["study"]\n{HALL}').promote()
    pace(room, "binary_sensor.hall", 3)
    assert room.attributes["temperature"] != 20
    room.rebuild()
    pace(room, "binary_sensor.hall", 2.5)
    assert room.attributes["temperature"] == 20
    assert "no motion has been seen in study" in room.why
    pace(room, "binary_sensor.study_motion", 1)
    assert "leaves it alone" not in room.why


@pytest.mark.parametrize(("phone", "set_point"), [("home", 20), ("not_home", 15)])
def test_a_still_home_is_on_holiday_unless_a_phone_is_in_it(tmp_path, home_with, phone, set_point):
    home = home_with(text=f'people = ["person.me"]\n{HOME}')
    with Store(tmp_path / "tonttu.db") as store:
        room = Study(store, home, made_up_model(home)).promote()
        room.core.changed(room.now, Change("person.me", phone))
        room.live(34, used=(0, 0))
        assert room.attributes["temperature"] == set_point


@pytest.mark.parametrize(("still_h", "setting"), [(1, 10), (32, 21)])
def test_a_setting_for_leaving_or_for_coming_back_stands_until_the_room_is_used(
    study, still_h, setting
):
    room = study().promote()
    room.live(still_h, used=(0, 0))
    room.report(Origin.USER, temperature=setting)
    room.calls.clear()
    room.live(4, used=(0, 0))
    room.rebuild()
    room.live(4, used=(0, 0))
    assert room.calls == []
    room.live(1, used=(0, 24))
    assert room.core.setup.agent.wish(SET_POINT) is not None


def test_a_flapping_sensor_does_not_use_up_the_writes_and_leave_the_room_cold(study):
    room = study("[heating]\nwrites_per_day = 6", hour=2).promote()
    for _ in range(6):
        room.report(current_temperature=None)
        room.wait(25).report(current_temperature=19)
        room.live(0.5)
    hours, _, air = room.live(12)
    assert air[hours > 18].min() > 19.5


@pytest.mark.parametrize(("between", "after"), [("off", "cool"), ("unavailable", "heat")])
def test_a_setting_made_while_none_could_be_read_is_the_owners_own(study, between, after):
    room = study().promote()
    room.mode = between
    room.report(temperature=None)
    room.wait(60).mode = after
    room.report(temperature=25)
    room.wait(60).promote(Mode.SHADOW).wait(240)
    assert room.calls == [15]


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(("found", "is_held"), [(15, False), (20, False), (23, True)])
def test_a_setting_made_after_a_crash_is_held_unless_it_was_ours(study, found, is_held, is_late):
    room = study().promote().wait(5)
    room.core.commit()
    room.core = Core(room.store, room.now)
    room.rebuild()
    room.attributes["temperature"] = None if is_late else found
    room.core.connected(room.now, [], [room._change()])
    if is_late:
        room.wait(1).report(temperature=found)
    assert bool(room.core.holds.held) == is_held
    room.promote(Mode.SHADOW).wait(240)
    assert room.attributes["temperature"] == (23 if is_held else 20)
