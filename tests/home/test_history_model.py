import random
from zoneinfo import ZoneInfo

import numpy as np

from tonttu.agent import Cause, Event
from tonttu.home.history import History, read_history

START = 1_780_000_000


def test_the_changes_are_those_of_a_plain_loop_in_any_order_and_with_copies():
    rng = random.Random(1)
    events = [
        (START + time / 8, Event(name, rng.choice(["on", "off", "unavailable"])))
        for time in range(12_000)
        for name in ("light.a", "light.b", "light.c")
    ]
    expected, last = [], {}
    for time, event in events:
        if last.get(event.name) != event.value:
            expected.append((time, event))
        last[event.name] = event.value
    muddled = rng.sample(events + events[::3], len(events) + len(events[::3]))
    assert list(History.from_events(muddled).events()) == expected


def test_an_on_and_an_off_in_one_instant_are_ordered_by_their_neighbours():
    rows = [(0, "off"), (5, "on"), (5, "off"), (9, "on"), (12, "off"), (12, "on"), (20, "off")]
    events = [(time, Event("light.a", state)) for time, state in rows]
    for order in (events, events[::-1], events + events):
        assert list(History.from_events(order).events()) == events


def test_of_two_copies_the_one_with_a_cause_is_kept():
    known, unknown = (1, Event("light.a", "on", Cause.PERSON)), (1, Event("light.a", "on"))
    for order in ([known, unknown], [unknown, known]):
        assert list(History.from_events(order).events()) == [known]


def test_one_and_zero_are_on_and_off_only_for_binary_entities():
    history = History.from_events([(0, Event("light.a", 1)), (0, Event("sensor.lux", 1.0))])
    assert [event.value for _, event in history.events()] == ["on", "1"]


def test_between_is_half_open_and_changes_picks_one_entity():
    history = History.from_events((time, Event("ab"[time % 2], time)) for time in range(10))
    assert history.between(2, 5).times.tolist() == [2, 3, 4]
    times, states = history.between(2, np.inf).changes("B")
    assert times.tolist() == [float(history.state_names[code]) for code in states] == [3, 5, 7, 9]
    assert [len(column) for column in history.changes("c")] == [0, 0]


def test_an_empty_history_works():
    history = History.from_events([])
    assert (len(history), list(history.events())) == (0, [])
    assert history.to_csv_text() == "entity_id,state,last_changed\n"


def test_csv_text_reads_back_as_the_same_history(tmp_path):
    values = ["on", -3.5, 'a "b", c', "=1+1", 1e-7]
    history = History.from_events(
        (START + i * 0.001, Event("sensor.a", value)) for i, value in enumerate(values)
    )
    (tmp_path / "a.csv").write_text(history.to_csv_text())
    assert ",'=1+1," in history.to_csv_text()
    assert read_history(tmp_path / "a.csv", timezone=ZoneInfo("UTC")) == history
    assert history != history.between(START + 0.001, np.inf)
