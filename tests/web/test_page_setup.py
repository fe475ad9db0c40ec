import pytest

from tonttu.home.config import read_home

from .flat import HOME

STUDY = {"motion": "binary_sensor.study_motion", "lights": "light.study"}


def test_a_first_room_is_made_with_no_file(start, tmp_path):
    flat = start(None)
    assert "Set up the rooms" in flat.ask("").text
    assert "Time zone" in flat.ask("setup-room?name=study").text
    flat.send("save-room", name="study", timezone="europe/oslo", sleep="no", **STUDY)
    home = read_home(tmp_path / "home.toml")
    assert (home.timezone, home.rooms["study"].lights) == ("Europe/Oslo", ("light.study",))
    assert "Study Shadow" in flat.ask("").text


def test_the_rooms_are_drafted_but_never_over_a_file(start):
    flat = start(None)
    assert "add them one by one" in flat.send("draft").text
    flat.link.draft = HOME
    assert "Living room" in flat.send("draft").text
    assert "a draft would replace it" in flat.send("draft").text


def test_ticking_another_rooms_sensor_moves_it_and_keeps_the_comments(flat, tmp_path):
    assert "now in hall; ticking moves it here" in flat.ask("setup-room?name=study").text
    flat.send("save-room", name="study", motion="binary_sensor.hall_motion")
    rooms = read_home(tmp_path / "home.toml").rooms
    assert (rooms["hall"].motion, rooms["study"].motion) == ((), ("binary_sensor.hall_motion",))
    assert "# The owner's own remark." in (tmp_path / "home.toml").read_text()


def test_a_sensor_that_the_home_has_lost_stays_ticked(start):
    page = start(HOME.replace("hall_motion", "gone")).ask("setup-room?name=hall")
    assert page.ticked("motion") == ["binary_sensor.gone"]
    assert "not found in the home" in page.text


def test_adding_a_room_by_its_heading_opens_the_one_that_is_there(flat):
    assert flat.ask("setup-room?name=+living+Room").ticked("lights") == ["light.sofa"]


def test_settings_are_set_and_cleared(flat, tmp_path):
    flat.send("save-home", timezone="UTC", residents="2", price_per_kwh="0.31", currency="NOK")
    home = read_home(tmp_path / "home.toml")
    assert (home.residents, home.price_per_kwh, home.currency) == (2, 0.31, "NOK")
    flat.send("save-home", timezone="UTC")
    assert read_home(tmp_path / "home.toml").residents is None


def test_a_form_cannot_set_what_is_for_the_file_alone(flat, tmp_path):
    flat.send("save-home", timezone="Europe/Helsinki", rules="x.clp", home_assistant="x")
    assert (tmp_path / "home.toml").read_text() == HOME


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("save-home", {"timezone": "Helsinki"}, "Did you mean 'Europe/Helsinki'?"),
        ("save-home", {"timezone": "UTC", "residents": "1.5"}, "should be a whole number"),
        ("save-home", {"timezone": "UTC", "latitude": "60"}, "'Latitude' needs 'Longitude'"),
        ("save-home", {"timezone": "UTC", "pets": "two"}, "should be a number"),
        ("save-room", {"name": "x", "lights": "light.hall", "lamp_watts": "-1"}, "'Watts' should"),
        ("save-room", {"name": "x" * 101}, "100"),
    ],
)
def test_a_refused_change_leaves_the_file_as_it_was(flat, tmp_path, action, fields, message):
    reply = flat.send(action, **fields)
    assert reply.status == 400
    assert message in reply.text
    assert (tmp_path / "home.toml").read_text() == HOME


def test_any_room_but_the_last_can_be_removed(flat):
    assert "Living room is removed" in flat.send("remove-room", name="living_room").text
    assert "add another before" in flat.send("remove-room", name="hall").text
