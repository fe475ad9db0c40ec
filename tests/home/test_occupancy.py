"""What is learned of who is where, against the simulator's truth and the belief engine."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.agent import Event
from tonttu.core import InputError
from tonttu.home.config import Home, Room
from tonttu.home.history import History
from tonttu.home.model import learn
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import Sensor, read_ticks, spans_of
from tonttu.home.occupancy.tracker import Tracker
from tonttu.home.occupancy.uses import Use, use_of
from tonttu.home.score import hours
from tonttu.home.simulator import MotionSensors, Plan

BATTERY, SLOW = MotionSensors.battery(), MotionSensors(hold_s=8, blind_s=60)
CAT = {"commuters": 1, "pet": True, "phones": True}


def history_of(*rows):
    return History.from_events((time, Event(name, value)) for time, name, value in rows)


def covers(spans, times):
    return np.searchsorted(spans.ravel(), times) % 2 == 1


def readings_of(sensor, history, ticks):
    return read_ticks((sensor,), [spans_of(sensor, history)], 0, ticks)[0][:, 0].tolist()


def test_a_slow_sensor_proves_movement_once_a_hold_and_none_in_its_last_hold():
    history = history_of((5, "m", "on"), (57, "m", "off"))
    found = readings_of(Sensor("m", "motion", (0,), hold_s=15), history, 12)
    assert found == [0, 1, -1, -1, 1, -1, -1, 1, 1, 0, 0, 0]


def test_a_sensor_that_is_blind_for_longer_than_its_hold_proves_nothing_meanwhile():
    history = history_of((5, "m", "on"), (11, "m", "off"))
    found = readings_of(Sensor("m", "motion", (0,), hold_s=6, blind_s=22), history, 7)
    assert found == [0, 1, -1, -1, -1, 0, 0]


def test_an_unavailable_or_stuck_sensor_reads_as_missing_but_a_radar_may_hold_all_night():
    history = history_of((0, "m", "off"), (5, "m", "unavailable"), (12, "m", "off"))
    assert readings_of(Sensor("m", "motion", (0,)), history, 4) == [0, -1, -1, 0]
    night = history_of((0, "m", "on"), (9 * 3600, "m", "off"))
    assert set(readings_of(Sensor("m", "motion", (0,)), night, 6000)) == {-1}
    assert set(readings_of(Sensor("m", "presence", (0,)), night, 6000)) == {1}


def test_a_door_counts_when_it_moves_and_not_when_it_comes_back_online():
    rows = [
        (0, "off"),
        (6, "on"),
        (21, "off"),
        (25, "unavailable"),
        (31, "on"),
        (50, "unavailable"),
    ]
    history = history_of(*((time, "d", value) for time, value in rows))
    assert readings_of(Sensor("d", "doors", (0,)), history, 9) == [0, 1, 0, 0, 1, -1, -1, 0, 0]


@pytest.mark.parametrize("sensors", [MotionSensors.wired(), BATTERY, SLOW])
def test_it_learns_each_motion_sensors_hold_and_blind_time(learned, sensors):
    for found in learned(sensors=sensors).model.occupancy.sensor_summaries().values():
        assert found.hold_s == pytest.approx(sensors.hold_s, abs=1.5)
        # A seldom used room gives only a loose upper bound.
        assert found.blind_s == pytest.approx(sensors.blind_s, abs=4, rel=0.25)


def test_it_learns_which_sensors_miss_people_and_which_fire_for_nobody(learned):
    def mean(figure, **faults):
        found = learned(sensors=MotionSensors(**faults)).model.occupancy.sensor_summaries()
        return np.mean([getattr(sensor, figure) for sensor in found.values()])

    assert mean("false_alarms") < 0.6 < 1.5 < mean("false_alarms", false_alarms_per_day=4)
    assert mean("misses", miss=0.5) > mean("misses")


def test_it_finds_the_doorways_the_bedroom_and_the_time_away(learned):
    case = learned(commuters=1, plan=Plan.house())
    summary, plan = case.model.occupancy.summary, case.scenario.plan
    steps = [
        len(plan.route(plan.index(name), plan.index(other)))
        for name, room in summary.rooms.items()
        if room.awake_h
        for other in room.adjoins
        if summary.rooms[other].awake_h
    ]
    assert len(steps) >= 10
    assert steps.count(2) > len(steps) / 2  # A route lists both of its ends.
    assert max(steps) <= 3  # A hall's sensor often misses someone who only passes through.
    truth = case.later.truth
    assert summary.rooms["bedroom"].asleep_h == pytest.approx(
        hours(truth.asleep["bedroom"]) / 7, abs=1
    )
    assert summary.away_h == pytest.approx(hours(truth.away) / 7, abs=2)
    assert summary.rooms["living"].stay_min > 5 * summary.rooms["hall"].stay_min


@pytest.mark.parametrize("settings", [{}, {"sensors": BATTERY}, {"radars": True, "doors": "all"}])
def test_the_belief_follows_the_resident_on_days_that_it_has_not_seen(learned, settings):
    case = learned(**settings)
    occupancy = case.model.occupancy
    past = Past(case.later.history, occupancy.sensors, case.home)
    days = [past.read(occupancy.sensors, *piece) for piece in past.pieces()]
    awake = np.concatenate(list(occupancy.follow(days)))[:, 0]
    times = 5.0 * (days[0].first + np.arange(len(awake))) + 2.5
    truth = np.column_stack([covers(case.later.truth.awake[n], times) for n in occupancy.rooms])
    assert ((awake > 0.4) == truth).all(axis=1).mean() > 0.88


@pytest.mark.parametrize(
    "settings", [{"sensors": BATTERY}, {"sensors": SLOW}, {"radars": ("kitchen",)}, CAT]
)
def test_the_online_tracker_agrees_with_the_filter_whenever_no_sensor_is_on(learned, settings):
    case = learned(**settings)
    occupancy, history = case.model.occupancy, case.later.history
    history = history.between(0, history.times[0] + 86_400)
    first = int(history.times[0] // 5)
    ticks = Past(history, occupancy.sensors, case.home).read(occupancy.sensors, first, 17_281)
    expected = next(occupancy.follow([ticks]))

    index = {sensor.entity_id: at for at, sensor in enumerate(occupancy.sensors)}
    tracker, compared = Tracker(occupancy, case.home.zone, float(history.times[0])), 0
    events = [(time, event) for time, event in history.events() if "light." not in event.name]
    for (time, event), (later, _) in pairwise(events):
        if event.name in index:
            tracker.notice(time, index[event.name], event.value)
        else:
            tracker.notice_away(time, event.value != "home")
        tracker.forecast(2)
        tick = int(time // 5) - first
        if later - time > 15 and not tracker.held.any():
            assert_allclose(tracker.chances[:3], expected[tick : tick + 3], atol=0.01)
            compared += 1
    assert compared


@pytest.mark.parametrize(
    ("use", "names"),
    [
        (Use.BRIEF, "hall FrontHallway guest_bathroom kids_bath Eteinen"),
        (Use.BED, "upstairs_bedroom Bed2 guest_room schlafzimmer"),
        (Use.SEAT, "Living-Room central_lounge olohuone"),
        (Use.UNKNOWN, "marshall upstairs garden room_1 kitchen_living bedroom_closet"),
    ],
)
def test_a_rooms_name_tells_its_use_only_where_it_is_plain(use, names):
    assert {use_of(name) for name in names.split()} == {use}


def test_leaving_out_the_states_that_nobody_reaches_changes_no_belief(learned):
    case = learned()
    occupancy = case.model.occupancy
    every = replace(occupancy.household)
    every.__dict__["live"] = np.arange(len(every.person.fires))
    assert len(occupancy.household.live) < len(every.live)
    past = Past(case.later.history, occupancy.sensors, case.home)
    day = [past.read(occupancy.sensors, *next(past.pieces()))]
    whole = replace(occupancy, household=every)
    assert_allclose(next(occupancy.look_back(day)), next(whole.look_back(day)), atol=1e-9)


def test_too_little_history_is_refused():
    home = Home(timezone="UTC", rooms={"hall": Room(motion="m", lights="l")})
    for history in history_of(), history_of((0, "m", "on"), (9, "m", "off")):
        with pytest.raises(InputError, match="under an hour"):
            learn(history, home)
