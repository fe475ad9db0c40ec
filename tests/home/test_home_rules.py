import json
import runpy
from datetime import datetime, time
from pathlib import Path

import pytest

from tonttu.agent import Action, Agent, Cause, Command, Event, Reason, Reflex
from tonttu.core import InputError
from tonttu.home.config import Home, read_home
from tonttu.home.rules.assembly import assemble
from tonttu.home.rules.kinds import kind_of

EXAMPLES = Path(__file__).parents[2] / "examples/home"
HOME = read_home(EXAMPLES / "home.toml")
MONDAY, SATURDAY = 3, 8


def at(clock, day=MONDAY):
    return datetime.combine(
        datetime(2027, 5, day), time.fromisoformat(clock), HOME.zone
    ).timestamp()


def agent_of(home=HOME, *others, belief=None):
    def fail(error):
        raise error

    deciders, guard = assemble(home, belief, on_fault=fail)
    return Agent([*deciders, *others], guard, initial=dict.fromkeys(home.entity_ids, "off"))


def told(output, script, *others, day=MONDAY, agent=None):
    """Return what `output` is told, given "HH:MM entity state [person]" between commas."""
    events = [
        (at(clock, day), Event(entity, state, Cause.PERSON if by else Cause.UNKNOWN))
        for clock, entity, state, *by in map(str.split, script.split(","))
    ]
    commands = (agent or agent_of(HOME, *others)).run(events, at("12:00", day + 1))
    return [
        f"{datetime.fromtimestamp(command.time, HOME.zone):%H:%M} {command.value}"
        for command in commands
        if command.output.startswith(output)
    ]


def wants(output, value):
    return Reflex(output, HOME.entity_ids, lambda *_: (value, "Learned."))


def test_the_hall_lights_when_someone_enters_it_empty():
    motion = "binary_sensor.hall_motion"
    script = f"10:00 {motion} on, 10:01 {motion} off, 10:03 {motion} on, 10:04 {motion} off"
    assert told("light.hall", script) == ["10:00 on", "10:09 off"]


@pytest.mark.parametrize(("day", "lit"), [(MONDAY, ["06:30 on", "06:35 off"]), (SATURDAY, [])])
def test_the_bathroom_is_lit_ahead_once_on_a_weekday_morning(day, lit):
    motion = "binary_sensor.bedroom_motion"
    script = f"05:00 {motion} on, 05:01 {motion} off, 06:30 {motion} on, 06:31 {motion} off"
    off = wants("light.bathroom", "off")
    assert told("light.bathroom", f"{script}, 07:00 {motion} on", off, day=day) == lit


def test_heating_outlasts_a_short_absence_and_does_not_hunt():
    motion, celsius = "binary_sensor.living_room_motion", "sensor.living_room_temperature"
    script = f"""09:00 {celsius} 19, 10:00 {motion} on, 10:01 {motion} off, 10:20 {celsius} 20.5,
        10:30 {motion} on, 11:00 {celsius} 21, 11:30 {celsius} 20, 12:00 {celsius} 19.4,
        12:10 {celsius} unavailable, 12:20 {celsius} 19, 13:00 {motion} off"""
    on, off = (told("switch.radiator", script)[start::2] for start in (0, 1))
    assert on == ["10:00 on", "12:00 on", "12:20 on"]
    assert off == ["11:00 off", "12:10 off", "13:35 off"]


def test_the_bedroom_is_dark_from_23_until_morning_but_a_person_wins_for_a_while():
    script = "22:00 sensor.rain_today 9, 23:20 light.bedroom on person"
    learned = wants("light.bedroom", "on")
    assert told("light.bedroom", script, learned) == [
        "22:00 on",
        "23:00 off",
        "23:35 off",
        "06:00 on",
    ]


@pytest.mark.parametrize(("rain_mm", "watered"), [(1.9, True), (2, False), ("unavailable", True)])
def test_watering_skips_a_wet_day(rain_mm, watered):
    commands = told("switch.sprinkler", f"20:00 sensor.rain_today {rain_mm}")
    assert commands == (["21:00 on", "21:20 off"] if watered else [])


def test_the_gravest_alarm_is_shown_where_people_are():
    def shown(room):
        script = """09:00 binary_sensor.living_room_motion on, 10:00 binary_sensor.bathroom_leak on,
            10:05 binary_sensor.washer_done on, 10:10 binary_sensor.bathroom_leak off,
            10:15 binary_sensor.kitchen_smoke on"""
        return [text[:6] + text.split("'")[1].split()[0] for text in told(f"notify.{room}", script)]

    assert shown("living_room") == ["10:00 Water", "10:10 The", "10:15 Smoke"]
    assert shown("bedroom") == ["10:15 Smoke"]


def test_the_example_day_runs_and_shows_a_veto_with_its_reason(capsys):
    runpy.run_path(str(EXAMPLES / "day.py"))
    lines = capsys.readouterr().out.splitlines()
    assert "17:10 switch.radiator not on: The balcony door is open." in lines
    assert "17:20 switch.radiator on: The living room is in use, and cold." in lines


@pytest.fixture
def home_with(tmp_path):
    def write(toml="", rules="", limits=""):
        (tmp_path / "r.clp").write_text(rules)
        (tmp_path / "l.clp").write_text(limits)
        (tmp_path / "home.toml").write_text(
            'timezone = "Europe/Helsinki"\nrules = "r.clp"\nlimits = "l.clp"\n'
            '[rooms."living room"]\nmotion = "binary_sensor.m"\nlights = "light.a"\n'
            f"[devices.switch.fan]\n[devices.cover.blind]\n{toml}"
        )
        return read_home(tmp_path / "home.toml")

    return write


def test_rules_see_the_belief_fade_with_no_event_and_a_doubtful_room_does_not_flicker(home_with):
    home = home_with(
        rules="""(defrule a (occupied living-room) => (set switch.fan on))
        (defrule b (empty living-room) => (set switch.fan off))
        (defrule c (declare (rate-limit 1 1e6)) (belief ? ?p&:(< ?p 0.5) ? ?)
          => (set cover.blind closed))"""
    )

    def belief(now):
        minute = (now - at("10:00")) // 60
        return {
            "living room": (
                0.9 if minute < 1 else (0.45, 0.7)[int(minute) % 2 == 0] if minute < 9 else 0.1,
                0,
                1,
            )
        }

    script = "10:00 binary_sensor.m on"
    commands = told("", script, agent=agent_of(home, belief=belief))
    assert commands == ["10:00 on", "10:01 off", "10:09 off"]


SPRINKLING = """[schedules.s]\nstart = "9.30"\nend = 10:00:00\ndays = ["Mon"]
during = { switch.fan = "ON" }\nafter = { "switch.fan" = false }"""


def test_a_schedule_sets_devices_during_and_after_it_even_across_a_restart(home_with):
    home = home_with(SPRINKLING)
    assert told("", "09:00 light.a off", agent=agent_of(home)) == ["09:30 on", "10:00 off"]
    before, after = agent_of(home), agent_of(home)
    (command,) = before.step(at("09:45")).commands
    assert command.reason.source == "schedule s"
    after.catch_up([(at("09:46"), Event("switch.fan", "on"))])
    after.resume(at("10:30"), json.loads(json.dumps(before.save())))
    script = "10:31 switch.fan unavailable, 11:30 switch.fan off, 11:40 switch.fan on"
    assert told("", script, agent=after) == ["10:30 off", "10:31 off"]


def test_an_outage_fires_no_rule_again(home_with):
    home = home_with(
        rules="""(defrule a (state binary_sensor.m on) => (set switch.fan on))
        (defrule b (changed binary_sensor.m ? on ?) => (set switch.fan on))
        (defrule c (unavailable binary_sensor.m) => (set switch.fan off))"""
    )
    script = "09:00 binary_sensor.m on, 10:00 binary_sensor.m unavailable, 11:00 binary_sensor.m on"
    assert told("", script, agent=agent_of(home)) == ["09:00 on", "09:00 on", "10:00 off"]


def test_each_rule_that_can_act_is_listed_with_its_outputs(home_with):
    rules = """(deffunction air () (want switch.fan on))
    (defrule a => (air) (set light.a on)) (defrule b => (assert (x)))
    (defrule c (kind ?d ?) => (release ?d))"""
    assert assemble(home_with(SPRINKLING, rules))[0][-1].sources == {
        "rule a": ("light.a", "switch.fan"),
        "rule c": (),
        "schedule s": ("switch.fan",),
    }


@pytest.mark.parametrize(
    ("entity", "kind"),
    [
        ("lock.front_light", "lock"),
        ("switch.door_strike", "lock"),
        ("button.open_front_door", "lock"),
        ("switch.garage_door", "garage"),
        ("cover.autotalli", "garage"),
        ("cover.garage_shutter", "garage"),
        ("button.gate", "garage"),
        ("alarm_control_panel.home", "alarm"),
        ("switch.kitchen_oven_2", "oven"),
        ("cover.bedroom_blinds", "plain"),
        ("switch.garage_light", "plain"),
        ("switch.clock", "plain"),
    ],
)
def test_a_device_that_can_do_harm_needs_an_opt_in_and_is_closed_to_learners(entity, kind):
    for opt_in in (False, True):
        home = Home(timezone="UTC", rooms={"a": {}}, devices={entity: {"opt_in": opt_in}})
        assert kind_of(entity, home) == kind
        guard = assemble(home)[1]
        for decider in ("Rules", "Goals", "Lighting", "LearningDecider", "Hold"):
            for value in ("on", Action("open")):
                veto = guard.review(Command(0, entity, value, Reason(""), decider), {})
                assert (not veto) == (kind == "plain" or (opt_in and decider in ("Rules", "Goals")))


def test_listing_a_lock_as_a_light_or_as_plain_does_not_open_it():
    rooms = {"garage": {"lights": ["lock.a", "switch.oven", "switch.garage"]}}
    home = Home(timezone="UTC", rooms=rooms, devices={"lock.b": {"kind": "plain"}})
    assert [kind_of(x, home) for x in home.outputs] == ["lock", "oven", "plain", "lock"]


@pytest.mark.parametrize(
    ("output", "value", "words"),
    [
        ("switch.other", "on", "is not an output that may be commanded"),
        ("sensor.rain_today", "0", "is not an output that may be commanded"),
        ("lock.front_door", "unlocked", "'unlocked' is not among the states"),
        ("lock.front_door", Action("open"), "'open' is not among the states"),
        ("notify.living_room_tv", Action("phone"), "takes only messages"),
        ("light.hall", "dim", "can be on or off"),
        ("light.hall", "unavailable", "can be on or off"),
        ("light.hall", None, "can be on or off"),
        ("light.hall", Action("turn_on", (("entity_id", ("a", "b")),)), "would reach other"),
        ("light.hall", Action("lock.unlock"), "with no domain"),
    ],
)
def test_the_guard_says_why_it_stops_a_command(output, value, words):
    assert words in assemble(HOME)[1].review(Command(0, output, value, Reason(""), "Rules"), {}).why


def test_a_rule_that_the_guard_will_veto_loads_with_a_warning(home_with, caplog):
    agent = agent_of(home_with(rules='(defrule r => (call switch.fan "fan.toggle"))'))
    assert ":1:15: this will be vetoed: 'fan.toggle' should be" in caplog.text
    assert len(agent.step(0).vetoes) == 1


def test_a_limit_sees_the_time_and_a_vetoed_wish_goes_out_when_it_lifts(home_with):
    home = home_with(
        rules="(defrule a => (want cover.blind open))",
        limits='(defrule q (command (value open)) (hour ?h&:(< ?h 7)) => (veto "Too early."))',
    )
    assert told("", "05:00 light.a off", agent=agent_of(home)) == ["07:00 on"]


@pytest.mark.parametrize(
    ("rule", "column", "words"),
    [
        ("(ocupied living-room) =>", 13, "Did you mean 'occupied'?"),
        ("(not (empty livingroom)) =>", 24, "Did you mean 'living-room'?"),
        ('(empty "living-room") =>', 19, "Did you mean 'living-room'?"),
        ("(state switch.fna on) =>", 19, "Did you mean 'switch.fan'?"),
        ("(state switch.fan) =>", 12, "(state ENTITY STATE)"),
        ("(state switch.fan ON) =>", 30, "see this state as on"),
        ("(state cover.blind open|off) =>", 36, "see this state as closed"),
        ("(reading switch.fan 20.0) =>", 32, "see this state as 20"),
        ("(state switch.fan unknown) =>", 30, "write (unavailable switch.fan)"),
        ("(time 7 60) =>", 20, "from 0 to 59"),
        ("(day Monday) =>", 17, "Did you mean 'monday'?"),
        ("(schedule night) =>", 22, "there is no schedule"),
        ("=> (start-goal film)", 27, "there is no goal"),
        ("(timer-triggered wat) => (enable-timer wait 9)", 29, "Did you mean 'wait'?"),
        ("=> (want binary_sensor.m on)", 21, "not a listed light or device"),
        ("=> (want switch.fan of)", 32, "Did you mean 'off'?"),
        ("(state binary_sensor.m motion) =>", 35, "is never 'motion'"),
        ("=> (set switch.fan 20,5)", 31, "cannot be set to '20,5'"),
        ("(test (> 21 20,5)) =>", 24, "a decimal point"),
        ("=> (println \u201cGood night\u201d)", 24, "straight quotes"),
        ("=> (want switch.fan)", 15, "takes 2"),
        ("=> (wnat switch.fan on)", 16, "Did you mean 'want'?"),
        ('=> (system "ls")', 16, "is off"),
        ('=> (veto "No.")', 1, "a file of 'limits'"),
        ("=>) (defrule r =>", 25, "named 'r' already"),
    ],
)
def test_a_rule_that_could_never_work_is_refused_at_its_place(home_with, rule, column, words):
    with pytest.raises(InputError) as caught:
        assemble(home_with(rules=f"; A comment.\n(defrule r {rule})"))
    assert words in str(caught.value)
    assert f"r.clp:2:{column}: " in str(caught.value)


@pytest.mark.parametrize(
    "limits",
    [
        "(defrule tonttu-needs-an-opt-in =>)",
        "(defrule r (command) => (halt))",
        '(defrule r (hour 3) => (veto "Once only."))',
        "(defrule r (command) => (want switch.fan on))",
    ],
)
def test_limits_cannot_act_or_switch_off_others(home_with, limits):
    with pytest.raises(InputError, match=r"l\.clp:1:"):
        assemble(home_with(limits=limits))


@pytest.mark.parametrize(
    ("toml", "place", "words"),
    [
        ("[devices.lock.a]\noptin = true", "10:1", "Did you mean 'opt_in'?"),
        ('[devices."lock.a"]\nroom = "livingroom"', "10:1", "Did you mean 'living room'?"),
        ('[devices."lock.a"]\nkind = "door"', "10:1", "'garage'"),
        ('[devices."Switch.Fan"]', "7:2", "given twice"),
        ('[schedules.s]\nstart = "7 pm"\nend = "8:00"', "10:1", "24-hour clock"),
        ('[schedules.s]\nstart = "7:00"', "9:12", "'end' is missing"),
        (SPRINKLING.replace("Mon", "Mnday"), "12:1", "Did you mean 'monday'?"),
        (SPRINKLING.replace("switch.fan =", "switch.fna ="), "13:19", "Did you mean 'switch.fan'?"),
        ('rules = ["x.clp"]', "9:1", "It belongs above the first"),
    ],
)
def test_a_mistake_in_a_device_or_a_schedule_gets_its_place(home_with, toml, place, words):
    with pytest.raises(InputError) as caught:
        home_with(toml)
    assert words in str(caught.value)
    assert f"home.toml:{place}: " in str(caught.value)
