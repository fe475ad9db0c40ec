import random
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from tonttu.agent import Agent, Event, Guard, Recently, Reflex, Schedule
from tonttu.core import InputError

HELSINKI = ZoneInfo("Europe/Helsinki")


def showing(sensor, **options):
    shown = Reflex("out", ["sensor"], lambda value: (value, "As sensed."))
    return Agent([sensor, shown], Guard({"out": None}), **options)


@pytest.mark.parametrize("seed", range(5))
def test_recently_agrees_with_looking_back_second_by_second(seed):
    rng, states, active = random.Random(seed), {}, []
    agent = showing(Recently("sensor", ["a", "b"], seconds=8))
    for now in range(2000):
        event = Event(rng.choice("abc"), rng.choice(["on", "off", "off", "unavailable"]))
        if happens := rng.random() < 0.2:
            states[event.name] = event.value
        agent.step(now, event if happens else None)
        active.append("on" in (states.get("a"), states.get("b")))
        assert (agent.readings["sensor"] == "on") == any(active[-9:])


def test_recently_starts_from_the_initial_values():
    agent = showing(Recently("sensor", ["door"], seconds=8, value="open"), initial={"door": "open"})
    commands = agent.run([(0, Event("other", 1)), (5, Event("door", "shut"))], 99)
    assert [(c.time, c.value) for c in commands] == [(0, "on"), (13, "off")]


def changes(begin, end, *, since, hours, **options):
    agent = showing(Schedule("sensor", begin, end, timezone=HELSINKI, **options))
    start = datetime.fromisoformat(since).timestamp()
    commands = agent.run([(start, Event("started", True))], start + hours * 3600)
    return [f"{datetime.fromtimestamp(c.time, UTC):%a %H:%M} {c.value}" for c in commands]


def test_a_span_past_midnight_belongs_to_the_day_on_which_it_begins():
    seen = changes(time(22), time(6), weekdays=[4], since="2025-01-04T01:00Z", hours=168)
    assert seen == ["Sat 01:00 on", "Sat 04:00 off", "Fri 20:00 on"]


def test_a_time_that_the_clocks_skip_comes_an_hour_later():
    seen = changes(time(3, 30), time(5), since="2025-03-30T00:00Z", hours=25)
    assert seen == ["Sun 00:00 off", "Sun 01:30 on", "Sun 02:00 off", "Mon 00:30 on"]


def test_a_time_that_the_clocks_repeat_counts_once():
    seen = changes(time(3, 10), time(3, 40), since="2025-10-26T00:00Z", hours=12)
    assert seen == ["Sun 00:00 off", "Sun 00:10 on", "Sun 00:40 off"]


def test_whole_days_in_a_row_do_not_blink_at_midnight():
    seen = changes(time(0), time(0), weekdays=[5, 6], since="2025-01-03T12:00Z", hours=96)
    assert seen == ["Fri 12:00 off", "Fri 22:00 on", "Sun 22:00 off"]


@pytest.mark.parametrize("weekdays", [[], [7], ["monday"]])
def test_a_schedule_needs_real_weekdays(weekdays):
    with pytest.raises(InputError, match="Monday"):
        Schedule("night", time(22), time(6), weekdays=weekdays)
