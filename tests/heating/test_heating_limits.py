import pytest

from tonttu.agent import Action, Command, Reason
from tonttu.core import InputError
from tonttu.home.heating.model import served_rooms, tariff
from tonttu.home.heating.thermostat import Thermostat
from tonttu.home.rules.limits import build_guard, read_limits

from .heated import SET_POINT

UNIT = "climate.study:temperature_unit"


def why(home, value, readings=(), output=SET_POINT):
    command = Command(0, output, value, Reason(""), "Rules")
    veto = build_guard(home, read_limits(home)).review(command, dict(readings))
    return veto.why if veto else ""


@pytest.mark.parametrize(
    ("unit", "more", "passed", "stopped"),
    [
        ("°c", "", [7, 20.5, 25], {6.5: "frost", 25.5: "ceiling", 20.3: "steps", 68: "ceiling"}),
        ("°f", "", [45, 68, 77], {44: "frost", 78: "ceiling", 68.5: "steps", 20: "frost"}),
        ("°f", "frost = 10\nceiling = 22", [50, 71], {49: "frost", 72: "ceiling"}),
        ("°c", "frost = 50\nstep = 0.1", [10, 20.3], {9.9: "frost", "nan": "not a temperature"}),
    ],
)
def test_the_guard_keeps_frost_ceiling_and_step_in_either_unit(
    home_with, unit, more, passed, stopped
):
    home = home_with(more)
    assert [why(home, str(x), {UNIT: unit}) for x in passed] == [""] * len(passed)
    for value, word in stopped.items():
        assert word in why(home, str(value), {UNIT: unit})


def test_the_devices_own_range_and_step_and_the_cooling_limits_count(home_with):
    own = {f"climate.study:{x}": y for x, y in [("min_temp", "10"), ("target_temp_step", "1")]}
    assert "10 °C" in why(home_with(), "9", own)
    assert "steps of 1" in why(home_with(), "20.5", own)
    cooling = {"climate.study": "cool"}
    assert [bool(why(home_with(), x, cooling)) for x in ("17", "29", "33")] == [True, False, True]


def test_rules_cannot_get_round_the_limits(home_with):
    home = home_with('[devices."climate.study"]')
    hot = Action("set_temperature", (("temperature", 30),))
    assert "ceiling" in why(home, hot, output="climate.study")
    assert "frost" in why(home, "5", output="climate.study")
    assert why(home, "heat", output="climate.study") == ""


def test_the_guard_limits_writes_to_one_in_ten_minutes_and_so_many_a_day(home_with):
    guard = build_guard(home_with("[heating]\nwrites_per_day = 8"), [])
    tries = (Command(t, SET_POINT, "20", Reason(""), "Any") for t in range(0, 86_460, 60))
    sent = [command.time for command in tries if not guard.review(command, {})]
    assert sent == [*range(0, 4800, 600), 86_400]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("comfrot = 21", r"8:1: unknown key 'comfrot'. Did you mean 'comfort'"),
        ("comfort = 210", r"8:\d+: 210 is not from 4 to 35 °C"),
        ("frost = 18\nsetback = 16", r"9:\d+: 'setback' is below 'frost'"),
        ('comfort = 21\n[heating]\nunit = "F"', "21 °F is no temperature for a room"),
        ('[heating]\nunit = "K"', "not a unit of temperature"),
        ('[heating]\nprices = { "7am" = 0.3 }', "not a time on the 24-hour clock"),
        ('serves = ["studdy"]', "no room 'studdy'. Did you mean 'study'"),
        ('[heating.rooms.den]\nthermostat = "climate.den"', "no room 'den'"),
        ('[heating.rooms.den]\nthermostat = "climate.study"', "already in room 'study'"),
        ('[heating.rooms.den]\nthermostat = "switch.den"', "not a thermostat"),
    ],
)
def test_a_mistake_is_placed_and_explained(home_with, more, message):
    with pytest.raises(InputError, match=message):
        home_with(more)


def test_a_price_holds_until_the_next_and_over_midnight(home_with):
    home = home_with('[heating]\nprices = { "07:00" = 0.3, "23:00" = 0.15 }')
    mean, multiples = tariff(home, home.heating)
    assert mean * multiples == pytest.approx([0.15] * 14 + [0.3] * 32 + [0.15] * 2)


def test_a_homes_only_thermostat_serves_every_room_unless_told(home_with):
    den = '[rooms.den]\nmotion = "binary_sensor.den"\n'
    second = '[heating.rooms.den]\nthermostat = "climate.den"'
    homes = [home_with(x) for x in (den, f'serves = ["study"]\n{den}', den + second)]
    served = [served_rooms(home, home.heating, "study") for home in homes]
    assert served == [("study", "den"), ("study",), ("study",)]


def test_each_sensor_is_read_in_its_own_unit(home_with):
    home = home_with('sensor = "sensor.a"\nmeter = "sensor.b"\n[heating]\noutdoors = "weather.c"')
    readings = {
        **{UNIT: "°f", SET_POINT: "68", "climate.study:hvac_action": "heating"},
        **{"sensor.a": "19", "sensor.a:unit_of_measurement": "°c", "weather.c:temperature": "23"},
        **{"sensor.b": "1.5", "sensor.b:unit_of_measurement": "kw"},
    }
    sample = Thermostat(home.heating, home.heating.rooms["study"]).sample(readings)
    assert sample == pytest.approx((19, 20, -5, 1, 1500))
