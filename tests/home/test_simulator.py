import pickle
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from astral import Observer
from astral.sun import sun
from numpy.testing import assert_allclose, assert_array_equal

from tonttu.agent import Agent, Cause, Command, Guard, Hold, Reason, Recently, Reflex
from tonttu.core import InputError
from tonttu.home.score import hours, intersect, spans_on, subtract, union
from tonttu.home.simulator import MotionSensors, Plan, Scenario, Simulation, simulate

IDEAL = MotionSensors(miss=0, doorway=0, false_alarms_per_day=0, outages_per_day=0)
ALONE = Scenario(sensors=IDEAL)
BUSY = Scenario(
    residents=4,
    plan=Plan.house(),
    guests="both",
    pet=True,
    radars=["living"],
    doors="all",
    light_sensors=["kitchen"],
    located=True,
)
by_hand = cache(lambda scenario, days=7, seed=1: simulate(scenario, days=days, seed=seed))


def timer(scenario, seconds, *, hold_s=600):
    deciders, lights = [], []
    for name, room in scenario.home.rooms.items():
        deciders.append(Recently(name, room.motion, seconds=seconds))
        deciders.append(Reflex(room.lights[0], [name], lambda busy: (busy, "A timer.")))
        lights += room.lights
    if hold_s:
        deciders.append(Hold(lights, seconds=hold_s))
    return Agent(deciders, Guard(dict.fromkeys(lights)))


def when(outcome, entity_id, state="on"):
    times, states = outcome.history.changes(entity_id)
    changes = zip(times, states == outcome.history.state_code(state), strict=True)
    return spans_on(changes, outcome.truth.end)


def motion(outcome, room):
    return when(outcome, f"binary_sensor.{room}_motion")


def present(truth, room):
    return union(np.r_[truth.awake[room], truth.asleep[room]])


def people_hours(outcome):
    return sum(hours(present(outcome.truth, room)) for room in outcome.truth.awake)


def sensor_events(outcome):
    return [(t, e) for t, e in outcome.history.events() if e.name.startswith("binary_sensor.")]


def test_a_seed_gives_one_history_with_just_the_entities_of_the_home():
    history = by_hand(BUSY, 2).history
    assert simulate(BUSY, days=2, seed=1).history == history != by_hand(BUSY, 2, 2).history
    assert set(history.entity_ids) == BUSY.home.entity_ids
    assert len(history.between(0, history.times[0] + 0.001)) == len(history.entity_ids)


def test_a_later_run_takes_up_the_same_household():
    whole, later = by_hand(BUSY), simulate(BUSY, days=2, seed=1, first_day=5)
    days = [later.truth.begin, later.truth.end]
    for room in BUSY.plan.names:
        assert_array_equal(intersect(whole.truth.needed[room], days), later.truth.needed[room])
    settled = [[e for e in sensor_events(run) if e[0] > days[0] + 10] for run in (whole, later)]
    assert settled[0] == settled[1]


def test_an_agent_changes_no_routine_and_no_reading_but_by_making_people_wave():
    plain = by_hand(ALONE, 2)
    automated = simulate(ALONE, days=2, seed=1, agent=timer(ALONE, 60))
    waved = 0
    for room, score in automated.scores.rooms.items():
        assert_array_equal(plain.truth.awake[room], automated.truth.awake[room])
        extra_s = hours(subtract(motion(automated, room), motion(plain, room))) * 3600
        assert extra_s <= score.waves * IDEAL.hold_s + 0.01
        waved += extra_s
    assert waved > 0


@pytest.mark.parametrize("plan", [Plan.flat(), Plan.house(), Plan.generated(31, seed=2)])
def test_one_resident_is_in_one_place_and_moves_only_through_doorways(plan):
    outcome = by_hand(replace(ALONE, plan=plan))
    truth = outcome.truth
    assert people_hours(outcome) + hours(truth.away) == pytest.approx(7 * 24)
    stays = [(*span, n) for n, room in enumerate(plan.names) for span in present(truth, room)]
    assert len(stays) > 300
    for (_, left, room), (came, _, following) in pairwise(sorted(stays)):
        assert following in plan.neighbours[room] if left == came else room == following == 0


def test_a_commuter_is_out_on_weekdays_and_sleeps_at_night_with_trips_to_the_bathroom():
    scenario = replace(ALONE, commuters=1)
    outcome = by_hand(scenario, 28)
    truth = outcome.truth

    def daily(spans, begin, end):
        days = [(scenario.clock(day, begin), scenario.clock(day, end)) for day in range(28)]
        return np.array([hours(intersect(spans, day)) for day in days]).reshape(4, 7)

    assert daily(truth.away, 9, 16)[:, :5].mean() > 5.5
    assert daily(truth.away, 9, 16)[:, 5:].mean() < 3.5
    assert daily(truth.asleep["bedroom"], 1, 5).min() > 3.5
    assert 7 < hours(truth.asleep["bedroom"]) / 28 < 9.5
    assert 3 < np.count_nonzero(daily(truth.awake["bathroom"], 1, 5)) < 28
    assert 3 < len(intersect(motion(outcome, "bedroom"), truth.asleep["bedroom"])) / 28 < 30


def test_a_household_dines_together():
    truth = by_hand(replace(BUSY, guests="never")).truth
    elsewhere = np.concatenate([s for room, s in truth.awake.items() if room != "dining"])
    together = subtract(truth.awake["dining"], elsewhere)
    evenings = [(BUSY.clock(day, 17), BUSY.clock(day, 21)) for day in range(7)]
    assert all(hours(intersect(together, evening)) > 0.1 for evening in evenings)


def test_guests_are_people_and_a_pet_is_only_motion():
    alone = by_hand(ALONE)
    assert people_hours(by_hand(replace(ALONE, guests="evenings"))) != people_hours(alone)
    assert 12 < hours(by_hand(replace(ALONE, guests="weekends")).truth.asleep["living"]) < 22
    assert hours(alone.truth.asleep["living"]) == 0
    with_cat = by_hand(replace(ALONE, pet=True))
    assert_array_equal(with_cat.truth.away, alone.truth.away)
    assert len(intersect(motion(with_cat, "kitchen"), alone.truth.away)) > 0


def stray_motion(outcome):
    """Count the times that a sensor came on in an empty room."""
    truth, instant = outcome.truth, np.array([0, 1e-4])
    return sum(
        len(subtract(motion(outcome, room)[:, :1] + instant, present(truth, room) + instant))
        for room in truth.awake
    )


def test_motion_in_an_empty_room_comes_only_from_false_alarms_and_doorways():
    def strays(**faults):
        return stray_motion(by_hand(Scenario(sensors=replace(IDEAL, **faults))))

    assert strays() == 0
    assert strays(doorway=0.2) > 20
    assert 200 < strays(false_alarms_per_day=10) < 350  # Of 350, those in an empty room.


def test_a_sensor_holds_after_a_detection_and_is_blind_for_a_while():
    battery = by_hand(Scenario(sensors=replace(IDEAL, hold_s=90, blind_s=60)))
    lengths = np.diff(motion(battery, "kitchen")[:-1]).round(3)
    assert lengths.min() == 90
    assert lengths[lengths > 90].min() >= 150
    sluggish = by_hand(Scenario(sensors=replace(IDEAL, hold_s=5, blind_s=120)))
    assert np.diff(motion(sluggish, "kitchen")[:, 0]).min() == pytest.approx(120, abs=1)


def test_event_rates_are_within_those_of_research_homes():
    outcome = by_hand(Scenario())
    assert 480 < len(sensor_events(outcome)) / 7 < 3000
    assert 1.9 <= np.median(np.diff(motion(outcome, "kitchen"))) < 5
    assert np.diff(motion(outcome, "living")[:, 0]).max() > 600


def test_sensors_drop_out_and_stick():
    scenario = Scenario(sensors=MotionSensors(outages_per_day=2), stuck="hall", stuck_day=2)
    outcome = by_hand(scenario)
    assert 4 < len(when(outcome, "binary_sensor.living_motion", "unavailable")) < 28
    clear = when(outcome, "binary_sensor.hall_motion", "off")
    assert scenario.clock(2) < clear.max() <= scenario.clock(2, 12)


def test_a_radar_holds_on_a_sleeper_and_doors_move_with_people():
    outcome = by_hand(replace(ALONE, radars="bedroom", doors="all"))
    truth, radar = outcome.truth, when(outcome, "binary_sensor.bedroom_presence")
    assert hours(intersect(radar, truth.asleep["bedroom"])) / hours(truth.asleep["bedroom"]) > 0.95
    assert hours(subtract(radar, present(truth, "bedroom"))) < 1.5
    opened = when(outcome, "binary_sensor.front_door")
    assert len(opened) == truth.away.size > 0
    assert ((opened[:, 0] < truth.away.ravel()) & (truth.away.ravel() < opened[:, 1])).all()
    shut = when(outcome, "binary_sensor.bathroom_room_door", "off")
    assert hours(subtract(shut, truth.awake["bathroom"])) == 0 < hours(shut)


def test_rooms_with_windows_are_bright_between_dawn_and_dusk_only():
    scenario = Scenario(located=True)
    truth = by_hand(scenario).truth
    sky = sun(Observer(*scenario.place), scenario.start)
    day = [truth.begin, scenario.clock(1)]
    bright = subtract(day, truth.dark["living"])
    assert sky["dawn"].timestamp() < bright.min() < sky["noon"].timestamp() < bright.max()
    assert bright.max() < sky["dusk"].timestamp()
    assert hours(truth.dark["bathroom"]) == hours(by_hand(ALONE).truth.dark["living"]) == 7 * 24


def test_a_light_sensor_sees_its_own_lamp():
    home, levels = Simulation(Scenario(light_sensors=["living"]), seed=1), []
    for state in ("on", "off"):
        home.switch("light.living", state)
        until = home.now + 5
        while reported := home.next_event(until):
            if reported[1].name == "sensor.living_illuminance":
                levels.append(int(reported[1].value))
    assert levels[0] == levels[2] == 0
    assert levels[1] > 50


@pytest.mark.parametrize(
    ("start", "latitude", "length_h"),
    [(date(2025, 3, 30), 60, 23), (date(2025, 10, 26), -60, 25), (date(2025, 6, 21), 89, 24)],
)
def test_clock_changes_and_a_polar_day_work(start, latitude, length_h):
    outcome = by_hand(Scenario(start=start, latitude=latitude, located=True), 1)
    assert people_hours(outcome) + hours(outcome.truth.away) == pytest.approx(length_h)


def test_by_hand_people_are_never_dark_and_waste_only_what_they_forget():
    careful = by_hand(replace(ALONE, forgetfulness=0)).scores.total
    careless = by_hand(replace(ALONE, forgetfulness=0.5))
    assert careful.dark_events == careless.scores.total.dark_events == careful.waves == 0
    assert careful.waste_h < 0.1 < 50 < careless.scores.total.waste_h
    causes = [e.cause for _, e in careless.history.events() if e.name.startswith("light.")]
    assert causes[5:] == [Cause.PERSON] * careless.scores.total.presses


def test_a_longer_timer_wastes_more_and_leaves_people_dark_less():
    short, long = (
        simulate(ALONE, days=3, seed=1, agent=timer(ALONE, s)).scores.total for s in (60, 900)
    )
    assert short.waste_h < long.waste_h
    assert short.dark_events > 5 * long.dark_events
    assert short.waves >= 0.9 * short.dark_events
    assert 0 < long.sleeper_lit_h < 1.5


def test_every_light_change_is_a_commands_echo_or_a_press():
    outcome = simulate(ALONE, days=2, seed=1, agent=timer(ALONE, 300))
    changes = [(t, *e) for t, e in outcome.history.events() if e.name.startswith("light.")][5:]
    commanded = {(round(c.time + 0.1, 3), c.output, c.value, Cause.AGENT) for c in outcome.commands}
    presses = [change for change in changes if change not in commanded]
    assert [cause for *_, cause in presses] == [Cause.PERSON] * outcome.scores.total.presses
    assert 0 < len(presses) < len(changes) / 2


def test_replaying_the_history_gives_the_agents_own_commands():
    outcome = simulate(ALONE, days=2, seed=1, agent=timer(ALONE, 300))
    again = timer(ALONE, 300).run(outcome.history.events(), outcome.truth.end)
    begin = outcome.truth.begin  # The first states come in another order.
    assert [c for c in again if c.time > begin] == [c for c in outcome.commands if c.time > begin]


def test_people_press_when_waving_fails():
    outcome = simulate(ALONE, days=2, seed=1, agent=Agent([], Guard({})))
    hall, living = (outcome.scores.rooms[room] for room in ("hall", "living"))
    assert living.waves >= living.presses == 1
    waited_s = outcome.lit["living"][0, 0] - outcome.truth.awake["living"][:, 0]
    assert 6 <= waited_s[waited_s > 0].min() <= 13
    assert hall.dark_events == 0


def test_people_tire_of_an_agent_that_undoes_their_presses():
    blind = Scenario(sensors=replace(IDEAL, miss=1, blind_s=3600))
    fought = simulate(blind, days=1, seed=1, agent=timer(blind, 1, hold_s=0)).scores.total
    assert 50 < fought.presses < 500
    assert fought.dark_events > 50


def test_open_loop_scores_of_no_commands_and_of_lights_always_on():
    truth = by_hand(BUSY).truth
    assert truth.score([]).total.waste_h == 0 < truth.score([]).total.dark_events
    lights = [room.lights[0] for room in BUSY.home.rooms.values()]
    always = [Command(0, light, "on", Reason("Always."), "test") for light in lights]
    for room, score in truth.score(always).rooms.items():
        asleep_alone_h = hours(present(truth, room)) - hours(truth.awake[room])
        assert_allclose(score, [168 - hours(truth.needed[room]), 0, asleep_alone_h, 168, 0, 0])


def test_stepping_in_small_slices_gives_the_same_events():
    home = Simulation(BUSY, seed=1, by_hand=BUSY.plan.names)
    events = []
    for until in np.linspace(home.now, BUSY.clock(2), 5000):
        while reported := home.next_event(until):
            events.append(reported)
        assert home.now == until
    assert sorted(events) == sorted(by_hand(BUSY, 2).history.events())


def test_scenarios_and_outcomes_can_be_sent_to_other_processes():
    outcome = simulate(ALONE, days=1, seed=1, agent=timer(ALONE, 300))
    scenario, copy = pickle.loads(pickle.dumps((BUSY, outcome)))
    assert (scenario, copy.scores, copy.commands) == (BUSY, outcome.scores, outcome.commands)


@pytest.mark.parametrize("rooms", [5, 6, 8, 30, 64])
def test_a_generated_plan_has_the_rooms_asked_for(rooms):
    scenario = Scenario(residents=5, plan=Plan.generated(rooms), doors="all", pet=True)
    assert len(by_hand(scenario, 1).scores.rooms) == rooms


def test_an_agent_that_has_seen_later_days_is_refused():
    agent = timer(ALONE, 60)
    simulate(ALONE, days=1, seed=1, agent=agent)
    with pytest.raises(InputError, match="new one"):
        simulate(ALONE, days=1, seed=1, agent=agent)


ESSENTIALS = {use: use for use in ("kitchen", "living", "bedroom", "bathroom")}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Scenario(residents=0), "residents must be a whole number from 1 to 8"),
        (lambda: Scenario(commuters=2), "commuters must be a whole number from 0 to 1"),
        (lambda: Scenario(radars=["livng"]), "Did you mean 'living'"),
        (lambda: Scenario(radars=2), "radars must be"),
        (lambda: Scenario(stuck="attic"), "no room 'attic'"),
        (lambda: Scenario(guests=True), "guests must be one of"),
        (lambda: Scenario(plan="flat"), "plan must be a Plan"),
        (lambda: Scenario(timezone="Mars/Olympus"), "time zone"),
        (lambda: MotionSensors(miss=2), "miss must be a number from 0 to 1"),
        (lambda: Plan.generated(4), "from 5"),
        (lambda: Plan.generated(10**9), "past the limit"),
        (lambda: Plan({"den": "living"}, []), "needs a room whose use is 'kitchen'"),
        (lambda: Plan({"My den": "living"}, []), "only a-z"),
        (lambda: Plan(ESSENTIALS, [("kitchen", "living")]), "no doorways lead .* 'bedroom'"),
        (lambda: simulate(ALONE, days=0, seed=1), "days must be"),
        (lambda: simulate(ALONE, days=10**9, seed=1), "past the limit"),
        (lambda: Simulation(ALONE, seed=1).switch("light.hal", "on"), "mean 'light.hall'"),
        (lambda: Simulation(ALONE, seed=1).switch("light.hall", 40), "'on' or 'off'"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
