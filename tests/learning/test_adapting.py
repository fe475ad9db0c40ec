import runpy
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from tonttu.agent import Agent, Cause, Event, Guard, Mode
from tonttu.core import InputError
from tonttu.home.adapting.ahead import Ahead
from tonttu.home.adapting.experience import MOST_MOMENTS, Experience, Worth
from tonttu.home.adapting.situation import Situation
from tonttu.home.adapting.targets import level_source, targets_of
from tonttu.home.adapting.together import Adapting
from tonttu.home.config import Home, read_home
from tonttu.home.history import History
from tonttu.home.lighting.decider import RoomBelief
from tonttu.home.rules.assembly import assemble
from tonttu.home.simulator import Scenario
from tonttu.live.core import Core
from tonttu.live.link import Change, Origin
from tonttu.live.night import work
from tonttu.live.parts import parts
from tonttu.live.setup import Setup, model_key
from tonttu.live.store import Store

EXAMPLE = Path(__file__).parents[2] / "examples/learning/morning.py"
MONDAY, DAY = datetime(2025, 10, 6, tzinfo=UTC).timestamp(), 86_400
FAN, SET_POINT = "switch.fan", "climate.bed:temperature"


def flat(late_s=0, **more):
    rooms = {
        x: {"motion": [f"binary_sensor.{x}"], "lights": [f"light.{x}"], "late_s": late_s}
        for x in ("bed", "hall", "bath", "kitchen")
    }
    return Home.model_validate({"timezone": "UTC", "rooms": rooms, "devices": {FAN: {}}, **more})


def walk(time, *rooms, gap_s=5):
    for step, room in enumerate(rooms):
        yield time + gap_s * step, Event(f"binary_sensor.{room}", "on")
        yield time + gap_s * step + 2, Event(f"binary_sensor.{room}", "off")


def showers(days, cause=Cause.PERSON):
    events = [(MONDAY, Event(FAN, "off"))]
    for time in MONDAY + 7 * 3600 + DAY * np.arange(days):
        events += [*walk(time, "bed", "bath"), (time + 40, Event(FAN, "on", cause))]
        events += [*walk(time + 600, "hall"), (time + 630, Event(FAN, "off", cause))]
    return History.from_events(events)


def trained(home, history):
    adapting = Adapting(home)
    adapting.study(history)
    return adapting.text()


def morning(home, learned, day, *, undo=False):
    """Return the fan's commands as somebody goes to the bathroom, and all that happened."""
    agent, time = Agent(Adapting(home, learned).deciders, assemble(home)[1]), MONDAY + day * DAY
    events = [(time, Event(FAN, "off")), *walk(time + 7 * 3600, "bed", "bath")]
    commands, time = list(agent.run(events)), events[-1][0]
    if commands:
        events.append((time + 1, Event(FAN, "on", Cause.AGENT)))
        events.append((time + (60 if undo else 900), Event(FAN, "off", Cause.PERSON)))
    return [x.value for x in commands], History.from_events([*events, *walk(time + 3600, "hall")])


def test_the_example_saves_most_presses_and_recovers_from_a_change():
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    for days, share in (range(21, 35), 0.3), (range(39, 49), 0.5):
        alone, helped = (sum(example[x][day] for day in days) for x in ("alone", "helped"))
        assert helped < share * alone


def test_it_stays_off_where_presses_come_at_random():
    mornings = runpy.run_path(str(EXAMPLE))["Mornings"](Scenario(), 21, 5, at_random=True)
    learned = trained(mornings.home, mornings.by_hand(14))
    alone, helped = mornings.live(Adapting(mornings.home, learned), 14)
    assert (helped, mornings.latest) == (alone, None)


@pytest.mark.parametrize("cause", [Cause.UNKNOWN, Cause.AUTOMATION, Cause.AGENT])
def test_only_a_persons_change_is_a_press(cause):
    assert morning(flat(), trained(flat(), showers(14)), 14)[0] == ["on"]
    assert morning(flat(), trained(flat(), showers(14, cause)), 14)[0] == []


@pytest.mark.parametrize(("undo", "days", "last"), [(False, 40, ["on"]), (True, 4, [])])
def test_an_action_stays_wanted_until_it_is_corrected(undo, days, last):
    home = flat()
    learned = trained(home, showers(14))
    for day in range(14, 14 + days):
        commands, history = morning(home, learned, day, undo=undo)
        adapting = Adapting(home, learned)
        adapting.study(history)
        learned = adapting.text()
    assert commands == last


def test_the_same_history_is_not_learned_twice():
    learned = trained(flat(), showers(10))
    again = Adapting(flat(), learned)
    again.study(showers(10))
    assert again.text() == learned


def test_locks_ovens_and_the_rooms_lights_are_never_targets():
    risky = {x: {"opt_in": True} for x in ("lock.front", "switch.oven", "cover.garage")}
    home = flat(devices={**risky, FAN: {}, "light.hall": {}})
    assert [target.name for target in targets_of(home)] == [FAN]


@pytest.mark.parametrize(
    "damage",
    [("{", "["), ('"moments"', '"m"'), (", null]", "]"), ('"account": [', '"account": [-1')],
)
def test_damaged_text_is_refused(damage):
    with pytest.raises(InputError):
        Adapting(flat(), trained(flat(), showers(3)).replace(*damage, 1))


def test_the_table_of_the_first_format_goes_on_saving_presses():
    learned = (Path(__file__).parent / "samples/adapting-1.json").read_text()
    assert morning(flat(), learned, 14)[0] == ["on"]
    assert morning(flat(), Adapting(flat(), learned).text(), 14)[0] == ["on"]
    assert morning(flat(), learned, 14.5)[0] == []


def test_memory_is_bounded_and_keeps_a_weekly_routine_among_busy_days():
    experience, rng = Experience(), np.random.default_rng(0)
    for day in range(15):
        bath = Situation(day, hour=19, unchanged=11, unvisited=9, weekend=1)
        if day % 7 == 0:
            experience.add("bath", bath, Worth(1, 0, 1))
        for hour in rng.uniform(0, 24, 500):
            experience.add("hall", Situation(day, hour), Worth())
    assert len(experience) <= MOST_MOMENTS
    assert len(experience.to_data()["bath"]) == 3
    assert experience.worth("bath", bath._replace(day=21)).change > 0.5


def bedtimes(values):
    """Each evening somebody turns the thermostat through `values`, and up again in the morning."""
    events = [(MONDAY, Event("climate.bed", "heat")), (MONDAY, Event(SET_POINT, "21"))]
    for day, turns in enumerate(values):
        time = MONDAY + day * DAY + 22 * 3600
        events += walk(time, "bath", "bed")
        events += [(time + 30 + n, Event(SET_POINT, x, Cause.PERSON)) for n, x in enumerate(turns)]
        events += [(time + 9 * 3600, Event(SET_POINT, "21", Cause.PERSON))]
    return History.from_events(events)


HEATED = flat(heating={"rooms": {"bed": {"thermostat": "climate.bed"}}})


def thermostat(mode, set_point):
    degrees = {"temperature": set_point, "current_temperature": 20}
    return Change("climate.bed", mode, Origin.DEVICE, degrees)


def gone_to_bed(store, now, values, echo):
    store.put(model_key("adapting"), trained(HEATED, bedtimes(values)))
    core = Core(store, now - 600)
    core.adopt(now - 600, Setup(HEATED, parts(), store.get, core.interlocks))
    core.connected(now - 600, [], [thermostat("heat", 21)])
    core.set_mode("learner climate.bed", Mode.FULL)
    for time, event in walk(now, "bath", "bed"):
        core.changed(time, Change(event.name, event.value, Origin.DEVICE))
    core.tick(now + 15)
    core.changed(now + 16, thermostat("heat", echo))
    return core


@pytest.mark.parametrize(
    ("mode", "set_point", "handed_back"), [("cool", 25, []), ("off", None, []), ("off", 17, [21])]
)
def test_a_new_mode_keeps_its_own_set_point(tmp_path, mode, set_point, handed_back):
    now = MONDAY + 10 * DAY + 22 * 3600
    with Store(tmp_path / "tonttu.db") as store:
        core = gone_to_bed(store, now, [["17"]] * 10, 17)
        core.changed(now + 5 * 3600, thermostat(mode, set_point))
        core.tick(now + 5 * 3600 + 60)
        assert [call.value for call in core.outbox] == [17, *handed_back]


@pytest.mark.parametrize(
    ("values", "wanted"),
    [([["17"]] * 9 + [["16"]], 16), ([["20", "19", "18"]] * 10, 18), ([["5"]] * 10, None)],
)
def test_the_latest_set_point_is_set_inside_the_guard_and_stays_all_night(tmp_path, values, wanted):
    now = MONDAY + 10 * DAY + 22 * 3600
    with Store(tmp_path / "tonttu.db") as store:
        core = gone_to_bed(store, now, values, wanted or 21)
        core.tick(now + 4 * 3600)
        core.adopt(now + 5 * 3600, Setup(HEATED, parts(), store.get, core.interlocks))
        core.tick(now + 8 * 3600)
        assert [call.value for call in core.outbox] == ([wanted] if wanted else [])
        core.stop(now + 8 * 3600)
        assert [call.value for call in core.outbox[1:]] == ([21] if wanted else [])


@pytest.mark.parametrize(("mode", "calls"), [(Mode.SHADOW, []), (Mode.FULL, [(FAN, "on")])])
def test_the_service_learns_in_the_night_and_acts_once_promoted(tmp_path, mode, calls):
    home, now = flat(), MONDAY + 14 * DAY
    with Store(tmp_path / "tonttu.db") as store:
        store.import_events(list(showers(14).events()))
        learners = [part for part in parts() if part.name == "adapting"]
        store.put(model_key("adapting"), work(store, home, now, learners).learned["adapting"])
        core = Core(store, now)
        core.adopt(now, Setup(home, parts(), store.get, core.interlocks))
        core.connected(now, [], [Change(x, "off") for x in home.entity_ids])
        assert f"learner {FAN}" in core.setup.sources
        core.set_mode(f"learner {FAN}", mode)
        for time, event in walk(now + 7 * 3600, "bed", "bath"):
            core.changed(time, Change(event.name, event.value, Origin.DEVICE))
        assert [call[:2] for call in core.outbox] == calls


def lit_ahead(paths, belief=RoomBelief(1, 0, 1), saved=None):  # noqa: B008
    home = flat(late_s=3)
    ahead = Ahead(home, lambda now: dict.fromkeys(home.rooms, belief), 0.25)
    agent, commands = Agent([ahead], Guard(dict.fromkeys(home.outputs))), []
    agent.resume(MONDAY, saved or {})
    for number, path in enumerate(paths):
        lights = [(MONDAY + 600 * number, Event(light, "off")) for light in home.outputs]
        commands.append(list(agent.run([*lights, *walk(MONDAY + 600 * number, *path)])))
    return [[command.output for command in each] for each in commands], agent.save()


def test_the_room_after_the_hall_is_told_by_the_room_before_it():
    paths = [("bed", "hall", "bath"), ("kitchen", "hall", "bed")] * 20
    lit, saved = lit_ahead(paths)
    assert not any(lit[:3])
    assert sum("light.bath" in x for x in lit[20::2]) >= 7
    assert "light.bath" not in {light for x in lit[21::2] for light in x}
    assert "light.bath" in lit_ahead(paths[:3], saved=saved)[0][2]


def test_nothing_is_lit_ahead_over_a_sleeper_or_where_nobody_walks_on():
    assert not any(lit_ahead([("bed", "hall", "bath")] * 30, RoomBelief(1, 0.3, 2))[0])
    assert not any(lit_ahead([("bed",), ("hall",), ("bath",)] * 20)[0])


class Study:
    """Two dimmers and a light sensor, which answer an agent's commands."""

    home = Home.model_validate(
        {
            "timezone": "UTC",
            "rooms": {
                "hall": {"motion": ["binary_sensor.hall"]},
                "study": {
                    "motion": ["binary_sensor.study"],
                    "lights": ["light.desk", "light.ceiling"],
                    "illuminance": ["sensor.lux"],
                    "regulate": True,
                },
            },
        }
    )

    def __init__(self, learned=None, now=MONDAY, mode=Mode.FULL):
        self.agent = Agent(Adapting(self.home, learned).deciders, assemble(self.home)[1])
        self.agent.set_modes({level_source("study"): mode})
        self.now, self.events, self.daylight, self.levels = now, [], 0, {}
        for light in self.home.rooms["study"].lights:
            self.report(Event(light, "on"))
            self.dim(light, 128, Cause.UNKNOWN)
        self.wait(60)

    @property
    def lux(self):
        return self.daylight + sum(300 * (level / 255) ** 1.5 for level in self.levels.values())

    def report(self, event):
        self.now += 0.1
        self.events.append((self.now, event))
        self.obey(self.agent.step(self.now, event).commands)

    def obey(self, commands):
        for command in commands:
            if not command.shadow:
                self.dim(command.output, round(command.value.data[0][1] * 2.55), Cause.UNKNOWN)

    def dim(self, light, level, cause=Cause.PERSON):
        self.levels[light] = level
        self.report(Event(f"{light}:brightness", str(level), cause))
        return self.sky(self.daylight)

    def sky(self, lux):
        self.daylight = lux
        self.report(Event("sensor.lux", f"{self.lux:.0f}"))
        return self

    def wait(self, seconds):
        end = self.now + seconds
        while (due := self.agent.step(self.now).wake_at) < end:
            self.now = max(self.now, due)
            self.obey(self.agent.step(self.now).commands)
        self.now = end
        return self


@pytest.fixture(scope="module")
def dimmed():
    study, rng = Study(), np.random.default_rng(0)
    for light in ["light.desk", "light.ceiling"] * 30:
        study.sky(rng.uniform(0, 200)).wait(60).dim(light, int(rng.integers(20, 256))).wait(60)
    return trained(Study.home, History.from_events(study.events))


@pytest.mark.parametrize("cause", [Cause.PERSON, Cause.UNKNOWN])
def test_the_level_that_somebody_dimmed_to_is_held_as_daylight_comes(dimmed, cause):
    study = Study(dimmed, MONDAY + DAY).wait(300)
    wanted = study.dim("light.desk", 250, cause).dim("light.ceiling", 200, cause).lux
    assert study.wait(600).lux == wanted
    assert study.sky(300).wait(600).lux == pytest.approx(wanted, rel=0.15)
    assert study.sky(0).wait(600).lux == pytest.approx(wanted, rel=0.15)


def test_a_regulator_dims_nothing_in_shadow_or_before_it_has_learned(dimmed):
    for study in Study(dimmed, MONDAY + DAY, Mode.SHADOW), Study():
        study.dim("light.desk", 250).wait(600).sky(300).wait(600)
        assert study.levels == {"light.desk": 250, "light.ceiling": 128}


def test_a_light_sensor_that_has_died_does_not_dim_the_room_into_the_dark(dimmed):
    study = Study(dimmed, MONDAY + DAY).wait(300).dim("light.desk", 250).wait(600)
    study.report(Event("sensor.lux", f"{1.3 * study.lux:.0f}"))
    study.sky = lambda lux: study
    once = dict(study.wait(60).levels)
    assert study.wait(7200).levels == once != {"light.desk": 250, "light.ceiling": 128}


def test_the_set_point_follows_the_time_of_day(dimmed):
    study, came_to = Study(dimmed, MONDAY + DAY), []
    for day in range(1, 13):
        for hour, level, lux in (9, 250, 550), (20, 50, 50):
            study.wait(MONDAY + day * DAY + 3600 * hour - study.now)
            for _, event in walk(0, "hall", "study"):
                study.report(event)
            came_to.append(abs(np.log(study.wait(60).lux / lux)) < 0.35)
            if not came_to[-1]:
                study.dim("light.desk", level).dim("light.ceiling", level)
    assert came_to[1:3] == [False, False]
    assert all(came_to[-6:])


def test_regulating_needs_a_light_sensor(tmp_path):
    path = tmp_path / "home.toml"
    path.write_text('timezone = "UTC"\n[rooms.study]\nlights = ["light.desk"]\nregulate = true\n')
    with pytest.raises(InputError, match=r"home\.toml:4.*'regulate' needs"):
        read_home(path)
