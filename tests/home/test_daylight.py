"""Daylight from a light sensor or the sun, and the lamp's own light kept out of it."""

from datetime import UTC, datetime

import pytest

from tonttu.agent import Event
from tonttu.home.config import Home, Room
from tonttu.home.controller import build_timer_agent

NOON = datetime(2025, 6, 21, 10, 20, tzinfo=UTC).timestamp()  # In Helsinki, by the sun.
LOCATED = {"latitude": 60.2, "longitude": 24.9}


def agent_for(name="study", home=(), **room):
    rooms = {name: Room(motion="m", lights="lamp", **room)}
    return build_timer_agent(Home(timezone="UTC", rooms=rooms, **dict(home)), minutes=600)


def lights(agent, *rows, until=0):
    events = [(NOON + time, Event(name, value)) for time, name, value in rows]
    return [(round(c.time - NOON), c.value) for c in agent.run(events, NOON + until)]


def test_the_light_waits_until_the_sun_is_low():
    [(when, value)] = lights(agent_for(home=LOCATED), (0, "m", "on"), until=12 * 3600)
    # At 60.2° north on this day, the sun is 10° high 7 h 27 min after noon.
    assert (when / 3600, value) == (pytest.approx(7.45, abs=0.15), "on")


@pytest.mark.parametrize(
    ("name", "daylight", "lit"),
    [("study", False, True), ("Bathroom", None, True), ("Bathroom", True, False)],
)
def test_the_sun_does_not_darken_a_room_without_windows(name, daylight, lit):
    assert bool(lights(agent_for(name, LOCATED, daylight=daylight), (0, "m", "on"))) == lit


def test_a_light_sensor_overrules_the_sun_until_it_fails():
    agent = agent_for(home=LOCATED, illuminance="lux")
    rows = (0, "lux", "5"), (1, "m", "on"), (99, "lux", "unavailable")
    assert lights(agent, *rows) == [(1, "on"), (99, "off")]


@pytest.mark.parametrize("delay_s", [0.05, 5, 120])
def test_the_lamps_own_light_never_switches_it_off(delay_s):
    rows = [(0, "lux", "10"), (100, "m", "on"), (100 + delay_s, "lux", "310"), (101, "lamp", "on")]
    rows += [(500, "lux", "330"), (900, "lux", "400"), (901, "lamp", "off"), (902, "lux", "100")]
    assert lights(agent_for(illuminance="lux"), *sorted(rows)) == [(100, "on"), (900, "off")]


def test_clouds_near_the_threshold_do_not_flicker_the_light():
    rows = [(60 * step, "lux", str(48 + 10 * (step % 2))) for step in range(20)]
    assert lights(agent_for(illuminance="lux"), *sorted([*rows, (1, "m", "on")])) == [(1, "on")]


def test_a_sensor_that_stops_on_a_bright_reading_does_not_keep_the_room_dark():
    rows = (0, "lux", "900"), (1, "m", "on")
    assert lights(agent_for(illuminance="lux"), *rows, until=86_400) == [(3 * 3600, "on")]
