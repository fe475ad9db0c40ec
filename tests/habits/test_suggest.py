import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from tonttu.agent import Agent, Cause, Event
from tonttu.cli import app
from tonttu.core import InputError
from tonttu.home.config import Home, Room, read_home
from tonttu.home.history import History
from tonttu.home.routines import find_routines
from tonttu.home.rules.assembly import assemble

ZONE = ZoneInfo("Europe/Helsinki")
HOME = Home(timezone=ZONE.key, rooms={"home": Room()})
MONDAY = datetime(2026, 10, 5, tzinfo=ZONE)  # The clocks go back on the 25th.
BATH = "binary_sensor.bathroom_motion"
COFFEE = (
    f"switch.coffee goes on after {BATH} goes on for the first time "
    "on weekdays from 06:00 to 09:00."
)


def at(day, hour):
    return (MONDAY + timedelta(days=day, hours=hour)).timestamp()


def spell(name, start, seconds, cause=Cause.UNKNOWN, states=("on", "off")):
    return [
        (start, Event(name, states[0], cause)),
        (start + seconds, Event(name, states[1], cause)),
    ]


def noise(rng, days, daily=(1, 3, 10, 40)):
    """Devices and sensors that are busiest by day, and have nothing to do with each other."""
    events = []
    for index, rate in enumerate(daily):
        for name in f"switch.plug_{index}", f"binary_sensor.motion_{index}":
            count = rng.poisson(2 * rate * days)
            times = at(0, 0) + 86_400 * rng.integers(days, size=count)
            times += rng.uniform(7 * 3600, 23 * 3600, count)
            events += [(t, Event(name, ("on", "off")[i % 2])) for i, t in enumerate(np.sort(times))]
    return events


def household(device="switch.coffee", cause=Cause.UNKNOWN, delays=(60, 400), until=28):
    rng = np.random.default_rng(1)
    events = noise(rng, 28) + [(at(0, 0), Event(x, "off")) for x in (device, BATH, "cover.blind")]
    for day in range(28):
        up = at(day, 6 + day % 3 + rng.uniform(0, 0.8))
        for visit in up, up + 1800, *(at(day, hour) for hour in rng.uniform(10, 23, 5)):
            events += spell(BATH, visit, rng.uniform(5, 50))
        if day % 7 < 5 and day < until:
            events += spell(device, up + rng.uniform(*delays), rng.uniform(300, 900), cause)
        opened = at(day, rng.uniform(11, 15))
        events += spell("cover.blind", opened, at(day, rng.uniform(21, 21.4)) - opened)
    return History.from_events(events)


def said(history):
    return [str(suggestion.routine) for suggestion in find_routines(history, HOME)]


def test_the_planted_routines_are_found_with_their_figures_and_nothing_else():
    blind, coffee = find_routines(household(), HOME)
    assert str(blind.routine) == "cover.blind becomes closed at about 21:00."
    assert str(coffee.routine) == COFFEE
    assert (coffee.support, coffee.right, coffee.acted) == (20, 5, 5)
    assert 60 < coffee.delay_s < 400


@pytest.mark.parametrize("seed", range(12))
def test_random_history_suggests_nothing(seed):
    assert said(History.from_events(noise(np.random.default_rng(seed), 10 + 4 * seed))) == []


@pytest.mark.parametrize("busiest", ["at the same hours", "on the last days"])
def test_devices_that_are_only_busy_together_suggest_nothing(busiest):
    rng, events = np.random.default_rng(0), []
    for name in "switch.pump", "light.hall", "binary_sensor.motion":
        hours = 24 * rng.integers(21, size=4000) + rng.normal(rng.choice([7, 19], 4000), 1.5)
        if busiest == "on the last days":
            hours = 24 * 21 * rng.random(4000) ** 0.3
        times = at(0, 0) + 3600 * np.sort(hours)
        events += [(t, Event(name, ("on", "off")[i % 2])) for i, t in enumerate(times)]
    assert said(History.from_events(events)) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"until": 19},
        {"cause": Cause.AUTOMATION},
        {"delays": (0.1, 0.4)},
        {"device": "switch.oven"},
        {"device": "switch.x) (evil"},
    ],
)
def test_what_has_ended_is_automated_already_or_is_unsafe_is_not_suggested(changes):
    assert said(household(**changes)) == ["cover.blind becomes closed at about 21:00."]


def test_a_short_history_is_refused():
    with pytest.raises(InputError, match=r"need 7 days .* has 3"):
        find_routines(household().between(0, at(3, 0)), HOME)


@pytest.fixture
def suggest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "history.csv").write_text(household().to_csv_text())
    command = ["suggest", "history.csv", "--timezone", ZONE.key]
    return lambda *more: CliRunner().invoke(app, [*command, *more], catch_exceptions=False).stdout


def test_the_accepted_rules_act_just_before_people_did(suggest, tmp_path):
    needs = json.loads(suggest("--rules", "own.clp", "--json"))["home_needs"]
    text = f'timezone = "{ZONE.key}"\nrules = ["own.clp"]\n{needs}[rooms.hall]\n'
    (tmp_path / "home.toml").write_text(text)
    home, history = read_home(tmp_path / "home.toml"), household()
    sent = list(Agent(*assemble(home), shadow=home.outputs).run(history.events()))
    times, states = history.changes("switch.coffee")
    brewed = times[states == history.state_code("on")]
    ahead = brewed - [x.time for x in sent if x.output == "switch.coffee"]
    assert ((ahead > 59) & (ahead < 401)).all()
    assert [x.time for x in sent if x.output == "cover.blind"] == [at(x, 21) for x in range(28)]


def test_automations_have_home_assistants_own_words(suggest, tmp_path):
    assert COFFEE in suggest("--yaml", "own.yaml")
    blind, coffee = yaml.safe_load((tmp_path / "own.yaml").read_text())
    assert blind["triggers"] == [{"trigger": "time", "at": "21:00:00"}]
    assert blind["actions"] == [
        {"action": "cover.close_cover", "target": {"entity_id": "cover.blind"}}
    ]
    assert coffee["conditions"][0] == {
        "condition": "time",
        "after": "06:00:00",
        "before": "09:00:00",
        "weekday": ["mon", "tue", "wed", "thu", "fri"],
    }


def test_only_chooses_and_no_file_is_replaced_unasked(suggest, tmp_path):
    suggest("--rules", "own.clp", "--only", "2")
    assert (tmp_path / "own.clp").read_text().count("defrule") == 1
    with pytest.raises(InputError, match="exists already"):
        suggest("--rules", "own.clp")
    with pytest.raises(InputError, match="no suggestion 3; 2 were found"):
        suggest("--only", "3")
