from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.agent import Cause, Event
from tonttu.core import InputError
from tonttu.home.heating import fitting
from tonttu.home.heating.learning import learn_heating
from tonttu.home.heating.liking import liked
from tonttu.home.heating.model import HeatingModel
from tonttu.home.heating.record import Record
from tonttu.home.heating.routine import Situation
from tonttu.home.heating.silence import learn_patience
from tonttu.home.heating.thermal import SUPPLY, Series, Tracker
from tonttu.home.heating.thermostat import Thermostat
from tonttu.home.history import History

from .heated import MONDAY, RESPONSE, SET_POINT, made_up_model, routine


def lived(days=6, night=17, power=lambda day: 2.5):
    """A room of one heat capacity under an owner's schedule, integrated by the minute."""
    rng, air, rows = np.random.default_rng(1), 19.0, []
    for minute in range(days * 1440):
        hour = minute / 60 % 24
        target, outdoors = 21 if 7 <= hour < 22 else night, 2 + 3 * np.sin(minute / 700)
        if not minute % 10:
            rows.append((round(air + rng.normal(0, 0.03), 1), target, outdoors, np.nan, hour))
        heat = power(minute / 1440) * np.clip(0.5 + target - air, 0, 1)
        air += (heat + 0.06 * (outdoors - air)) / 60
    return Series(*np.transpose(rows))


def recorded(series, *, scale=lambda x: x, mode="heat", cause=Cause.UNKNOWN, more=()):
    events = [(MONDAY, Event("climate.study", mode)), *more]
    for step, (air, target, *_) in enumerate(zip(*series, strict=True)):
        time = MONDAY + 600 * step
        events.append((time, Event("climate.study:current_temperature", scale(air))))
        events.append((time, Event(SET_POINT, scale(target), cause)))
    return History.from_events(events)


def test_while_only_watching_it_learns_the_heater_that_it_cannot_see(home_with):
    idle = [(MONDAY, Event("climate.study:hvac_action", "idle"))]
    room = learn_heating(recorded(lived(), more=idle), home_with(), None).rooms["study"]
    heat = room.modes["heat"]
    assert (heat.comfort, heat.sleep, heat.sees_heater) == (21, 17, False)
    assert heat.trial.error_3h < 0.2 * heat.trial.unchanged_3h
    # From 17 °C, the true room gains 2.5 - 0.06 * 15.8 degrees in an hour.
    state = heat.response.follow(series := lived())[[288 + 42]]
    warmed = heat.response.forecast(state, np.full((6, 1), 21), np.array([5]), np.array([7]))
    assert warmed[-1, 0] - series.temperatures[288 + 42] == pytest.approx(1.55, abs=0.3)


def test_fahrenheit_and_cooling_give_the_same_model_as_celsius_and_heating(home_with):
    series, home = lived(5), home_with()
    celsius, fahrenheit, cooled = (
        learn_heating(history, home, None).rooms["study"]
        for history in (
            recorded(series),
            recorded(series, scale=lambda x: x * 1.8 + 32),
            recorded(series, scale=lambda x: 45 - x, mode="cool"),
        )
    )
    assert (celsius.unit, fahrenheit.unit) == ("°C", "°F")
    assert_allclose(fahrenheit.modes["heat"].trial, celsius.modes["heat"].trial, atol=0.01)
    assert_allclose(cooled.modes["cool"].trial, celsius.modes["heat"].trial, atol=0.05)
    assert (cooled.modes["cool"].comfort, list(cooled.modes)) == (-24, ["cool"])


@pytest.mark.parametrize(
    ("series", "fault"),
    [
        (lambda: lived(2), "needs 3 days"),
        (lambda: lived(5, night=21), "set point has hardly changed"),
        (lambda: lived(5, power=lambda day: 0), "has not been seen to follow"),
    ],
)
def test_a_history_that_does_not_show_the_answer_to_the_set_point_is_refused(
    home_with, series, fault
):
    room = learn_heating(recorded(series()), home_with(), None).rooms["study"]
    assert not room.modes
    assert fault in room.faults["heat"]


def test_our_own_set_points_do_not_become_the_owners_habits(home_with):
    home, history = home_with(), recorded(lived(5), scale=lambda x: x - 2, cause=Cause.AGENT)
    heat = learn_heating(history, home, None, made_up_model(home)).rooms["study"].modes["heat"]
    assert (heat.comfort, heat.sleep) == (21, 18)


@pytest.mark.parametrize(("overrides", "comfort"), [([24], 21), ([20] * 3, 20), ([22] * 3, 22)])
def test_one_boost_does_not_move_comfort_but_repeated_overrides_do(home_with, overrides, comfort):
    home, events = home_with(), [(MONDAY, Event("climate.study", "heat"))]
    for day in range(9):
        events.append((MONDAY + 86_400 * day, Event(SET_POINT, 21 + day % 2 / 2, Cause.AGENT)))
    for day, degrees in enumerate(overrides):
        events.append((MONDAY + 86_400 * (day + 0.75), Event(SET_POINT, degrees, Cause.PERSON)))
    thermostat = Thermostat(home.heating, home.heating.rooms["study"])
    events += [(t + 3 * 3600, Event(SET_POINT, 19, Cause.AGENT)) for t, _ in events[10:]]
    record = Record(History.from_events(events), thermostat, home.zone, 6)
    assert liked(record, "heat", made_up_model(home).rooms["study"].modes["heat"]) == (comfort, 18)


def test_days_with_a_frozen_thermometer_are_not_learned_from(home_with):
    series = lived(8)
    series.temperatures[5 * 144 :] = 19
    heat = learn_heating(recorded(series), home_with(), None).rooms["study"].modes["heat"]
    assert heat.trial.error_3h < 0.7 * heat.trial.unchanged_3h


def test_a_room_in_daily_use_is_watched_for_silence_and_a_spare_room_is_not(home_with):
    home = home_with("".join(f'[rooms.{x}]\nmotion = ["binary_sensor.{x}"]\n' for x in "ab"))
    hours = {"study_motion": range(8, 240, 24), "a": range(240), "b": (5, 200)}
    events = [
        (MONDAY + 3600 * hour + late_s, Event(f"binary_sensor.{name}", state))
        for name, own in hours.items()
        for hour in own
        for late_s, state in ((0, "on"), (60, "off"))
    ]
    patience = learn_patience(History.from_events(events), home, home.rooms)
    assert patience.keys() == {"study", "a"}
    assert patience["a"] < 6 < 23 < patience["study"] < 48


def test_an_override_of_our_setback_is_evidence_once(home_with):
    events = [
        (MONDAY, Event("climate.study", "heat")),
        (MONDAY + 3600, Event(SET_POINT, 16, Cause.AGENT)),
        (MONDAY + 7 * 3600, Event(SET_POINT, 21, Cause.PERSON)),
        (MONDAY + 8 * 3600, Event(SET_POINT, 20, Cause.PERSON)),
    ]
    model = made_up_model(home := home_with())
    for _ in range(2):
        model = learn_heating(History.from_events(events), home, None, model)
    assert [(x.feature, x.at_least) for x in model.overrides] == [("morning", True)]


def test_the_filter_notices_a_boiler_that_is_off():
    series = lived(8, power=lambda day: 2.5 * (day < 7))
    supply = fitting.fit(series.part(slice(7 * 144))).follow(series)[:, SUPPLY]
    assert supply[6 * 144] == pytest.approx(1, abs=0.15)
    assert supply[-1] < 0.6


def test_stepping_gives_what_following_a_whole_history_does_also_after_a_restore():
    series, response = lived(1), replace(RESPONSE, trust=0.01)
    series.temperatures[50:55] = np.nan
    tracker, pushes = Tracker(response, series.temperatures[0]), response.pushes(series)
    for step, reading in enumerate(series.temperatures):
        tracker.step(pushes[max(step - 1, 0)], reading)
        if step == 100:
            saved, tracker = tracker.save(), Tracker(response, 0)
            tracker.restore(saved)
    assert_allclose(tracker.state, response.follow(series)[-1], atol=1e-6)


def test_the_routine_expects_the_arrival_and_not_long_before():
    moves, use = routine(used=(17, 23))
    arriving = moves[0, :, Situation.AWAY, Situation.HERE]
    assert arriving[33:35].max() > 0.5
    assert arriving[4:28].max() < 0.02
    assert use[0, 40, Situation.HERE, 0] > 0.95


def test_a_model_keeps_every_digit_and_refuses_another_version(home_with):
    model = made_up_model(home := home_with())
    text = model.model_dump_json()
    assert HeatingModel.parse(text, home) == model
    with pytest.raises(InputError, match="version 2"):
        HeatingModel.parse(text.replace('"version":1', '"version":2'), home)
