from zoneinfo import ZoneInfo

import pytest

from tonttu.core import InputError
from tonttu.home.config import Home, Room, missing_entities, read_home
from tonttu.home.config_checks import STATES
from tonttu.home.history.states import normal_state
from tonttu.live.homeassistant.services import _BY_WORD

ZONE = 'timezone = "UTC"\n'
HALL = ZONE + "[rooms.hall]\n"
NEW_YORK = 'timezone = "America/New_York"\n'
DEVICES = HALL + "[devices.lock.a]\n[devices.vacuum.a]\n"
NIGHT = DEVICES + '[schedules.night]\nstart = "23:00"\nend = "6:00"\n'
ACTION = DEVICES + '[actions.a]\ndevice = "vacuum.a"\n'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "home.toml").write_text(text, encoding="utf-8")
        return "home.toml"

    return write


def test_a_file_gives_the_home_that_keywords_give(write):
    text = """timezone = "europe/helsinki"
        dark_cost = 1
        [rooms."keittiö"]
        motion = "Binary_Sensor.A"
        doors = ["d1"]
        illuminance = "sensor.sky"
        [rooms.hall]
        lights = ["light.b"]
        doors = ["D1"]
        illuminance = "sensor.sky"
    """
    shared = {"doors": ("d1",), "illuminance": ("sensor.sky",)}
    rooms = {
        "keittiö": Room(motion=("binary_sensor.a",), **shared),
        "hall": Room(lights=("light.b",), **shared),
    }
    home = read_home(write(text))
    assert home == Home(timezone="Europe/Helsinki", dark_cost=1.0, rooms=rooms)
    assert home.zone == ZoneInfo("Europe/Helsinki")
    assert home.entity_ids == {"binary_sensor.a", "d1", "sensor.sky", "light.b"}


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (HALL + '  ligths = ["a"]', "3:3", "unknown key 'ligths'. Did you mean 'lights'?"),
        (ZONE + "rooms = { a = {}, b = { motoin = [] } }", "2:25", "Did you mean 'motion'?"),
        (ZONE + "[room.hall]", "2:2", "Did you mean 'rooms'?"),
        ('timzone = "UTC"\n[rooms.a]', "1:1", "Did you mean 'timezone'?"),
        (HALL + "residents = 2", "3:1", "belongs above the first [rooms.NAME]"),
        ('\ntimezone = "Europe/Helsnki"\n[rooms.a]', "2:1", "Did you mean 'Europe/Helsinki'?"),
        ('timezone = "new york"\n[rooms.a]', "1:1", "Did you mean 'America/New_York'?"),
        ('timezone = "../zone"\n[rooms.a]', "1:1", "unknown time zone"),
        ("[rooms.a]", "1:1", "'timezone' is missing"),
        (ZONE, "1:1", "there are no rooms"),
        (ZONE + "[rooms]", "2:2", "there are no rooms"),
        (ZONE + "[[rooms]]\nmotion = []", "2:3", "should be tables"),
        (ZONE + 'residents = "two"\n[rooms.a]', "2:1", "should be a whole number"),
        (ZONE + "dark_cost = nan\n[rooms.a]", "2:1", "should be a finite number"),
        (ZONE + "latitude = 60\n[rooms.a]", "2:1", "needs 'longitude'"),
        (HALL + "lamp_watts = -5", "3:1", "should be greater than 0, not -5"),
        (HALL + "lights = [3]", "3:1", "should be text in quotes, not 3"),
        (HALL + "lights = [light.a]", "3:11", "text needs straight quotes"),
        (HALL + 'lights = ["a"', "3:1", "Unclosed array"),
        (HALL + "lights =\N{NO-BREAK SPACE}[]", "3:9", "no-break space"),
        (
            HALL + 'lights = "a"\n[rooms.b] # [x\nlights = [ # "A"]\n  "b",\n  "A",\n]',
            "7:3",
            "'a' is already under 'lights' in room 'hall'",
        ),
        (HALL + 'motion = "a"\npresence = "a"', "4:1", "list it once"),
        (ZONE + "".join(f'rooms.{r}.doors = ["d"]\n' for r in "abc"), "4:18", "two rooms at most"),
        (ZONE + "".join(f"[rooms.r{i}]\n" for i in range(65)), "2:2", "past the limit of 64"),
        (HALL + 'lights = "light.a, light.b"', "3:1", "is more than one entity"),
        (HALL + 'Lights = ["sensor.a"]', "3:11", "is a sensor"),
        (HALL + "Lights = []\nlights = []", "3:1", "unknown key 'Lights'"),
        (HALL + "lamp_watts = 7,5", "3:15", "a decimal point"),
        (ZONE + 'rules = "C:\\home\\a.clp"', "2:14", "write a path with /"),
        (NEW_YORK + "latitude = 40.7\nlongitude = 74\n[rooms.a]", "3:1", "west is negative"),
        (NEW_YORK + "latitude = -74\nlongitude = 140.7\n[rooms.a]", "3:1", "far from America"),
        (NIGHT + 'during.vacuum.a = "cleening"', "8:15", "Did you mean 'cleaning'?"),
        (NIGHT + 'after.vacuum.a = "error"', "8:14", "cannot be set to 'error'"),
        (DEVICES + '[goals.g.want]\n"vacuum.a" = ["idle", "home"]', "6:1", "is never 'home'"),
        (ACTION + 'call = "start"\nstate = "on"', "8:1", "It has cleaning, docked"),
        (ACTION + 'state = "idle"\nneeds."lock.a" = "closed"', "8:7", "is never 'closed'"),
        (ZONE + "a = " + "[" * 5000, "2", "past the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_gets_its_place_and_cause(write, text, place, words):
    with pytest.raises(InputError) as caught:
        read_home(write(text))
    assert str(caught.value).startswith(f"home.toml:{place}: ")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (NIGHT + 'during.lock.a = "locked"', "8:13", "needs opt_in = true under"),
        (DEVICES + '[goals.g.want]\n"lock.a" = "locked"', "6:1", "needs opt_in"),
        (ACTION + 'call = "vacuum.start"\nstate = "cleaning"', "7:1", "with no domain"),
        (
            ACTION.replace("vacuum.a]", 'vacuum.a]\nstates = "docked"') + 'state = "idle"',
            "8:1",
            "not among the 'states'",
        ),
    ],
)
def test_a_command_that_the_guard_will_veto_loads_with_a_warning(write, caplog, text, place, words):
    assert read_home(write(text)).devices
    assert caplog.messages[0].startswith(f"home.toml:{place}: this will be vetoed")
    assert words in caplog.text


def test_keys_may_be_in_any_case_and_names_keep_theirs(write):
    text = 'TimeZone = "UTC"\n[Rooms.Hall]\nLamp-watts = 5\n[devices.switch.a]\nKind = "Oven"'
    rooms, devices = {"Hall": {"lamp_watts": 5}}, {"switch.a": {"kind": "oven"}}
    assert read_home(write(text)) == Home(timezone="UTC", rooms=rooms, devices=devices)


def test_a_lock_that_is_only_watched_and_a_plain_topics_own_states_are_accepted(write):
    text = ACTION + 'state = "Cleaning"\nneeds."lock.a" = "locked"\n[goals.g.want]\n'
    text += '"lock.b" = "bolted"\n[devices.lock.b]\nopt_in = true\n[mqtt]\nurl = "mqtt://hub"\n'
    assert read_home(write(text + 'entities."lock.b".command_topic = "b"')).goals["g"].want


@pytest.mark.parametrize("domain", STATES)
def test_the_states_that_may_be_set_are_those_that_home_assistant_has_a_service_for(domain):
    assert {*map(normal_state, STATES[domain][0].split())} == {*_BY_WORD.get(domain, ())}


def test_entities_not_in_the_history_get_a_place_and_only_a_near_suggestion(write):
    path = write(
        HALL + 'motion = ["binary_sensor.hall_moton", "binary_sensor.attic"]\n'
        'lights = ["light.hall", "light.placeholder_hall"]'
    )
    known = ["binary_sensor.hall_motion", "binary_sensor.door", "light.hall"]
    assert [str(error) for error in missing_entities(path, read_home(path), known)] == [
        "home.toml:3:11: 'binary_sensor.hall_moton' is not in the history."
        " Did you mean 'binary_sensor.hall_motion'?",
        "home.toml:3:39: 'binary_sensor.attic' is not in the history.",
    ]
