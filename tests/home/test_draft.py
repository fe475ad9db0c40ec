import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from tonttu.agent import Event
from tonttu.cli.init import init
from tonttu.home.config import read_home
from tonttu.home.draft import Sighting, draft_from_devices, draft_rooms, draft_text
from tonttu.home.history import History

START = 1_780_000_000


def history_of(*entities):
    return History.from_events((START, Event(entity, "off")) for entity in entities)


def places(draft):
    return {(name, *one[:2]) for name, room in draft.rooms.items() for one in room.listings}


def test_vendors_names_give_rooms_and_roles():
    expected = {
        ("kitchen", "motion", "binary_sensor.hue_motion_sensor_kitchen_motion"),
        ("kitchen", "illuminance", "sensor.kitchen_sensor_light_level"),
        ("kitchen", "lights", "light.kitchen_ceiling"),
        ("kitchen", "lights", "light.kitchen_2"),
        ("kitchen", "doors", "binary_sensor.kitchen_to_lounge_door_contact"),
        ("living_room", "doors", "binary_sensor.kitchen_to_lounge_door_contact"),
        ("living_room", "presence", "binary_sensor.aqara_fp2_living_room_presence_sensor_1"),
        ("living_room", "lights", "switch.livingroom_floor_lamp"),
        ("bedroom", "motion", "binary_sensor.bedroom_pir_occupancy"),
        ("bedroom", "lights", "light.placeholder_bedroom"),
        ("guest_bedroom", "lights", "light.guest_bedroom"),
        ("snug", "motion", "binary_sensor.snug_motion"),
        ("snug", "lights", "light.snug_reading"),
    }
    unplaced = ["binary_sensor.driveway_motion", "light.lamp_7"]
    ignored = ["binary_sensor.kitchen_window_contact", "binary_sensor.snug_motion_battery_low"]
    real = [entity for *_, entity in expected if "placeholder" not in entity]
    draft = draft_rooms(history_of(*real, *unplaced, *ignored, "switch.kitchen_kettle"))
    assert places(draft) == expected
    assert sorted(one.entity for one in draft.unplaced) == unplaced


def test_classes_friendly_names_and_devices_place_what_ids_do_not():
    history = replace(
        history_of("binary_sensor.0x15", "sensor.0x15_lux", "binary_sensor.hall_motion", "light.a"),
        device_classes={"binary_sensor.0x15": "motion", "binary_sensor.hall_motion": "problem"},
        friendly_names={"binary_sensor.0x15": "Keittiö liike", "light.a": "Keittiö"},
    )
    assert places(draft_rooms(history)) == {
        ("keittio", "motion", "binary_sensor.0x15"),
        ("keittio", "illuminance", "sensor.0x15_lux"),
        ("keittio", "lights", "light.a"),
    }


def test_timing_groups_what_has_no_name():
    rng, events = np.random.default_rng(3), []
    rooms = [["m001", "m004", "l002"], ["m002", "m003", "d001", "l001"]]
    for visit in range(200):
        for entity in rooms[rng.integers(2)]:
            time = START + 600 * visit + rng.uniform(0, 4)
            events += [(time, Event(entity, "on")), (time + 5, Event(entity, "off"))]
    draft = draft_rooms(History.from_events(events))
    found = [{one.entity for one in room.listings} for room in draft.rooms.values()]
    assert sorted(found, key=len) == [set(room) for room in rooms]


def test_a_draft_loads_whatever_the_names_and_however_many(tmp_path):
    odd = [
        'binary_sensor.a"]\nresidents = 9\\_motion',
        "binary_sensor.厨房厨_motion",
        "light.\x1b\n[",
    ]
    many = [f"binary_sensor.zone{a}{b}_motion" for a in "abcdefghi" for b in "abcdefghi"]
    for entities, rooms in ((odd, 2), (many, 64)):
        text = draft_text(draft_rooms(history_of(*entities)), "UTC", "a\nb")
        (tmp_path / "home.toml").write_text(text, encoding="utf-8")
        home = read_home(tmp_path / "home.toml")
        assert (len(home.rooms), home.residents) == (rooms, None)
        assert set(entities[:2]) <= home.entity_ids


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    Path("my log.csv").write_text(history_of("binary_sensor.hall_motion").to_csv_text())
    app = typer.Typer()
    app.command()(init)
    return lambda *options: CliRunner().invoke(app, ["my log.csv", *options])


def test_init_writes_a_home_and_says_what_is_a_guess_and_what_is_next(run, monkeypatch):
    output = run().output
    assert read_home("home.toml").rooms["hall"].lights == ("light.placeholder_hall",)
    assert "Asia/Tokyo, is only this machine's" in output
    assert output.endswith("Next: tonttu replay 'my log.csv' --report report.html\n")
    monkeypatch.setenv("TZ", "XYZ-3")
    assert "UTC, is only a guess" in run("--force").output


def test_init_answers_in_json(run):
    result = json.loads(run("--json", "--timezone", "europe/oslo", "--home", "b.toml").output)
    assert (result["timezone"], result["timezone_source"]) == ("Europe/Oslo", "given")
    assert result["rooms"]["hall"]["motion"] == ["binary_sensor.hall_motion"]
    assert "--home b.toml" in result["next"]


def test_init_replaces_a_file_only_by_force_and_never_the_history(run):
    Path("home.toml").write_text("mine")
    assert "use --force" in str(run().exception)
    assert "Did you mean" in str(run("--force", "--timezone", "Europe/Olso").exception)
    assert Path("home.toml").read_text() == "mine"
    assert "the history itself" in str(run("--force", "--home", "my log.csv").exception)
    assert run("--force").exit_code == 0
    assert read_home("home.toml").timezone == "Asia/Tokyo"


def test_init_writes_nothing_when_it_finds_no_room(run):
    Path("my log.csv").write_text(history_of("sensor.power").to_csv_text())
    assert "no room's motion sensor or light" in str(run().exception)
    assert not Path("home.toml").exists()


def test_an_area_wins_over_a_name_and_a_name_finds_an_area():
    draft = draft_from_devices(
        [
            Sighting("binary_sensor.porch_motion", area="Lounge", device_class="motion"),
            Sighting("light.kitchen", area="Living room"),
            Sighting("light.lounge_lamp"),
            Sighting("binary_sensor.pir", area="Äidin työhuone", device_class="motion"),
            Sighting("light.hall", area="Garden"),
            Sighting("tts.speech", area="Lounge"),
        ]
    )
    assert places(draft) == {
        ("lounge", "motion", "binary_sensor.porch_motion"),
        ("lounge", "lights", "light.lounge_lamp"),
        ("living_room", "lights", "light.kitchen"),
        ("aidin_tyohuone", "motion", "binary_sensor.pir"),
    }
    assert [one.entity for one in draft.unplaced] == ["light.hall"]


def test_a_group_stands_in_for_its_lights_only_within_one_room():
    draft = draft_from_devices(
        [
            *(Sighting(f"light.{name}", area="Den") for name in "abc"),
            Sighting("light.d", area="Hall"),
            Sighting("light.pair", members=("light.a", "light.b")),
            Sighting("light.trio", members=("light.pair", "light.c", "light.trio")),
            Sighting("light.both", area="Hall", members=("light.a", "light.d")),
            Sighting("light.spots", area="Hall", members=("light.hidden_1", "light.hidden_2")),
        ]
    )
    assert places(draft) == {
        ("den", "lights", "light.trio"),
        ("hall", "lights", "light.d"),
        ("hall", "lights", "light.spots"),
    }
    assert sorted(one.entity for one in draft.unplaced) == ["light.both", "light.pair"]
