import json
import os
import time

import pytest
from typer.testing import CliRunner

from tests.links.driving import Driven, until
from tonttu.agent import Action, Cause
from tonttu.cli import app
from tonttu.home.config import read_home
from tonttu.live.homeassistant import HomeAssistantLink
from tonttu.live.link import LinkError, Origin

LIGHTS = ["light.hall", "light.desk", "light.shelf", "light.porch"]


@pytest.fixture
def home(home_assistant):
    for light in LIGHTS:
        home_assistant.flip(light, "off")
    for sensor in ("hall_motion", "front_door"):
        home_assistant.sense(sensor, "off")
    return home_assistant


@pytest.fixture
def driven(home):
    with Driven(HomeAssistantLink(home.url, home.token)) as driven:
        yield driven


def test_it_listens_on_loopback_alone(home):
    with open("/proc/net/tcp") as four, open("/proc/net/tcp6") as six:  # noqa: PTH123
        rows = [line.split() for line in (*four, *six)]
    bound = {row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{home.port:04X}")}
    assert bound == {f"0100007F:{home.port:04X}"}


def test_entities_come_with_their_areas_classes_and_members(driven):
    motion = driven.entities["binary_sensor.hall_motion"]
    assert motion[1:] == ("Hall motion", "Hall", "motion", ())
    assert driven.entities["light.study"].members == ("light.desk", "light.shelf")
    assert driven.states["light.hall"][1:3] == ("off", Origin.SNAPSHOT)


def test_we_are_told_from_the_owner_whose_token_we_use(home, driven):
    driven.send("light.hall", "on")
    assert driven.becomes("light.hall", "on").origin is Origin.US
    home.call("light.turn_off", "light.hall")
    assert driven.becomes("light.hall", "off").origin is Origin.USER
    home.flip("light.hall", "on")
    assert driven.becomes("light.hall", "on").origin is Origin.DEVICE


def test_a_wall_switch_just_after_our_call_is_marked_as_ours(home, driven):
    driven.send("light.hall", "on")
    home.flip("light.hall", "off", later=False)
    assert driven.becomes("light.hall", "off").origin is Origin.US


def test_automations_are_named_whether_a_state_or_the_clock_set_them_off(home, driven):
    home.sense("front_door", "on")
    change = driven.becomes("light.porch", "on")
    assert (change.origin, change.by) == (Origin.AUTOMATION, "automation.porch_by_door")
    home.flip("light.porch", "off")
    driven.becomes("light.porch", "off")
    driven.do(driven.link.set_automation("automation.porch_by_clock", enabled=True))
    change = driven.becomes("light.porch", "on")
    driven.do(driven.link.set_automation("automation.porch_by_clock", enabled=False))
    assert (change.origin, change.by) == (Origin.AUTOMATION, "automation.porch_by_clock")
    assert home.state("automation.porch_by_clock") == "off"


def test_a_remote_control_is_a_person(home, driven):
    home.call("input_button.press", "input_button.remote")
    assert driven.becomes("light.hall", "on").origin is Origin.USER


def test_a_bulb_that_comes_back_is_nobody_and_takes_no_command_while_away(home, driven):
    driven.send("light.hall", "on")
    home.flip("light.hall", "unavailable")
    driven.becomes("light.hall", "unavailable")
    with pytest.raises(LinkError, match="is unavailable"):
        driven.send("light.hall", "on")
    with pytest.raises(LinkError, match="does not exist"):
        driven.send("light.attic", "on")
    home.flip("light.hall", "on")
    assert driven.becomes("light.hall", "on").origin is Origin.SNAPSHOT


def test_the_members_of_a_group_echo_as_ours(driven):
    driven.send("light.study", "on")
    for light in ("light.study", "light.desk", "light.shelf"):
        assert driven.becomes(light, "on").origin is Origin.US


def test_brightness_is_sent_only_when_asked(home, driven):
    home.call("light.turn_on", "light.hall", brightness=77)
    driven.send("light.hall", "off", brightness_pct=100)
    driven.send("light.hall", "on")
    assert home.attributes("light.hall")["brightness"] == 77
    driven.send("light.hall", "on", brightness_pct=20)
    driven.becomes("light.hall", "on", brightness=51)


@pytest.mark.parametrize(
    ("entity", "value", "state", "attributes"),
    [
        ("switch.kettle", "on", "on", {}),
        ("media_player.radio", Action("turn_on", ()), "on", {}),
        ("media_player.radio", "off", "off", {}),
        ("cover.blind", "on", "open", {}),
        ("cover.blind", "40", "open", {"current_position": 40}),
        ("cover.blind", "off", "closed", {}),
        ("input_select.house_mode", "night", "Night", {}),
        ("input_number.study_temperature", -3.5, "-3.5", {}),
        ("climate.study", "off", "off", {}),
        ("climate.study", "heat", "heat", {}),
        ("climate.study", "20.5", "heat", {"temperature": 20.5, "temperature_unit": "°C"}),
    ],
)
def test_each_kind_of_device_obeys(driven, entity, value, state, attributes):
    driven.send(entity, value)
    driven.becomes(entity, state, **attributes)


def test_a_set_point_is_in_the_homes_own_unit(start_home_assistant):
    home = start_home_assistant("us_customary")
    with Driven(HomeAssistantLink(home.url, home.token)) as driven:
        driven.send("climate.study", 68)
        change = driven.becomes("climate.study", "heat", temperature=68, temperature_unit="°F")
        assert change.attributes["current_temperature"] == pytest.approx(64.4, abs=0.5)
        with pytest.raises(LinkError, match="refused"):
            driven.send("climate.study", 20)
    home.stop()


def test_a_notification_stays_text(home, driven):
    text = "{{ 6 * 7 }} <b>"
    driven.send("notify.persistent_notification", Action("send_message", (("message", text),)))
    assert [note["message"] for note in home.ask("persistent_notification/get")] == [text]


def test_automations_are_listed_with_all_that_they_reach(driven):
    assert {one.id: one.controls for one in driven.do(driven.link.automations())} == {
        "automation.porch_by_door": {"light.porch"},
        "automation.porch_by_clock": {"light.porch"},
        "automation.study_off_at_night": {"light.study", "light.desk", "light.shelf"},
    }


def test_history_has_the_changes_and_their_causes(home, driven):
    start = time.time()
    for act, state in [
        (lambda: home.sense("front_door", "on"), "on"),
        (lambda: home.flip("light.porch", "off"), "off"),
        (lambda: driven.send("light.porch", "on"), "on"),
        (lambda: home.flip("light.porch", "unavailable"), "unavailable"),
        (lambda: home.flip("light.porch", "on"), "on"),
    ]:
        act()
        driven.becomes("light.porch", state)

    def fetch(since):
        entities = ["light.porch", "binary_sensor.hall_motion", "no such thing"]
        return driven.do(driven.link.history(entities, since, time.time()))

    until(lambda: len(fetch(start)) == 7)
    porch = [event[1:] for _, event in fetch(start).events() if event.name == "light.porch"]
    assert porch == [
        ("off", Cause.UNKNOWN),
        ("on", Cause.AUTOMATION),
        ("off", Cause.PERSON),
        ("on", Cause.UNKNOWN),
        ("unavailable", Cause.UNKNOWN),
        ("on", Cause.UNKNOWN),
    ]
    later = start + 0.002, time.time()
    assert fetch(start - 10 * 86_400).between(*later) == fetch(start).between(*later)


def test_history_has_a_thermostats_attributes_when_they_are_named(home, driven):
    name = "climate.study:temperature"
    driven.send("climate.study", 17)
    start = time.time()
    for point in (18.5, 22):
        driven.send("climate.study", point)

    def points():
        history = driven.do(driven.link.history(["climate.study", name], start, time.time()))
        return [event.value for _, event in history.events() if event.name == name]

    until(lambda: points() == ["17", "18.5", "22"], patience_s=20)


def test_a_renamed_entity_is_reported(home, driven):
    def rename(old, new):
        home.ask("config/entity_registry/update", entity_id=old, new_entity_id=new)
        until(lambda: new in driven.entities and old not in driven.entities)

    rename("light.porch", "light.veranda")
    rename("light.veranda", "light.porch")
    assert driven.renames == [("light.porch", "light.veranda"), ("light.veranda", "light.porch")]


def test_a_wrong_token_is_final_and_is_not_shown(home):
    with Driven(HomeAssistantLink(home.url, "not-the-token")) as driven:
        assert "refused the token" in str(driven.failure)
        assert "not-the-token" not in str(driven.failure) + home.log


def test_a_user_who_is_no_administrator_can_run_lights_but_not_automations(home):
    with Driven(HomeAssistantLink(home.url, home.plain_token())) as driven:
        driven.send("light.hall", "on")
        assert driven.becomes("light.hall", "on").origin is Origin.US
        with pytest.raises(LinkError, match="needs the token of an administrator"):
            driven.do(driven.link.automations())


def test_init_drafts_a_home_from_the_areas(home, tmp_path):
    home.ask("person/create", name="Resident", device_trackers=["device_tracker.phone"])
    path, token = tmp_path / "home.toml", tmp_path / "token"
    token.write_text(home.token + os.linesep)
    options = ["--url", home.url, "--secret-file", str(token), "--home", str(path), "--json"]
    result = CliRunner().invoke(app, ["init", *options], catch_exceptions=False)
    assert json.loads(result.output)["rooms"] == {
        "hall": {
            "motion": ["binary_sensor.hall_motion"],
            "doors": ["binary_sensor.front_door"],
            "lights": ["light.hall"],
        },
        "study": {"motion": ["binary_sensor.study_motion"], "lights": ["light.study"]},
    }
    drafted = read_home(path)
    assert (drafted.timezone, drafted.latitude) == ("Europe/Helsinki", 60.17)
    assert drafted.people == ("person.resident",)
    assert (drafted.home_assistant.url, drafted.home_assistant.token_file) == (home.url, str(token))
    assert home.token not in path.read_text() + result.output
