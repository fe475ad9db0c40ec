"""Importing history, learning by night, forgetting, and the rooms' records."""

import asyncio

import pytest
import tomlkit

from tonttu.core import TonttuError
from tonttu.home.config import read_home
from tonttu.home.history import History
from tonttu.home.model import learn
from tonttu.home.model_file import model_text
from tonttu.home.simulator import Scenario, simulate
from tonttu.live.lights import Lights
from tonttu.live.night import Results, work, work_apart
from tonttu.live.parts import Part
from tonttu.live.records import Period, Record, savings
from tonttu.live.store import Store

DAY = 86_400


class Spy(Part):
    def learn(self, home, history, learned, kept):
        self.history, self.learned = history, learned


def test_it_imports_and_learns_by_itself_in_another_process_while_it_decides(live, learned):
    case, link = learned(), live.link
    live.home.write_text(tomlkit.dumps(case.home.model_dump(exclude_defaults=True)))
    link.states = dict.fromkeys(case.home.entity_ids, "off")
    link.recorded = History.from_events([*case.past.events(), *case.later.history.events()])
    link.set_by_s = case.scenario.clock(14) - link.now()

    async def test():
        async with live.running(worker=work_apart) as service:
            await service.set_mode("room hall", "full")
            await live.until(lambda: service.store.get("imported"))
            link.report("binary_sensor.hall_motion", "on")
            await live.until(lambda: link.calls)
            assert service.health().learning
            await live.until(lambda: service.health().learned_at or service.health().notices)
            assert "follows one resident" in service.health().model
            kitchen = service.rooms()[1]
            assert kitchen.record.days == pytest.approx(14, abs=1)
            assert kitchen.awake is not None
            assert service.savings().currency == "EUR"
            assert service.savings().saved_h == 0  # The hall was promoted a moment ago.

    asyncio.run(test())


def test_it_learns_once_a_night_fills_gaps_and_keeps_going_when_learning_fails(live):
    nights, link = [], live.link

    async def worker(store, home, now):
        nights.append(now)
        if len(nights) == 2:
            raise TonttuError("out of memory")
        return Results({}, {}, {}, [])

    async def test():
        async with live.running(worker=worker) as service:
            await live.until(lambda: service.store.get("studied"))
            service.disconnected("Gone.")
            link.passed_s += 8.5 * 3600  # To half past two.
            link.connect()
            await live.until(lambda: len(link.asked) == 2 and not service.study.busy)
            assert link.asked[1][1] - link.asked[1][0] == pytest.approx(8.5 * 3600, abs=30)
            assert len(nights) == 1
            link.passed_s += 3600
            await live.until(lambda: "out of memory" in str(service.health().notices))
            link.passed_s += 3700
            await live.until(lambda: len(nights) == 3 and not service.health().notices)

    asyncio.run(test())


def test_nothing_is_learned_from_a_pause_or_a_forgotten_party_even_if_it_is_imported_again(live):
    link, spy = live.link, Spy()

    async def worker(path, home, now):
        with Store(path, read_only=True) as store:
            return work(store, read_home(home), now, [spy])

    async def hour_of_movement():
        start = link.now()
        for state in ["on", "off"] * 3:
            link.passed_s += 600
            link.report("binary_sensor.hall", state)
        link.passed_s += 1
        return start, link.now()

    async def test():
        async with live.running(worker=worker) as service:
            await hour_of_movement()
            party = await hour_of_movement()
            await service.pause()
            await hour_of_movement()
            await service.pause(False)
            await hour_of_movement()
            link.recorded = History.from_events(service.store.events(*party))
            service.store.put("model ", "old")
            service.store.put("gaps", [party])
            await service.forget(*party)
            await live.until(lambda: service.store.get("studied") and not service.store.get("gaps"))
            assert all(event.value == "off" for _, event in service.store.events(*party))

    asyncio.run(test())
    _, states = spy.history.changes("binary_sensor.hall")
    named = " ".join(spy.history.state_names[state] for state in states)
    assert named.count("on") == 6
    assert "off unavailable" in named
    assert spy.learned is None


def test_a_new_model_replaces_the_old_only_if_it_is_no_worse_on_recent_days(learned):
    case = learned()
    history, good = case.later.history, case.model
    pairs = {"binary_sensor.hall_motion": "binary_sensor.living_motion"}
    pairs |= {value: key for key, value in pairs.items()}

    def miswired(history, until):
        return History.from_events(
            (
                time,
                event._replace(name=pairs.get(event.name, event.name)) if time < until else event,
            )
            for time, event in history.events()
        )

    poor = learn(miswired(case.past, 1e12), case.home)
    assert Lights().learn(case.home, history, model_text(poor), {}.get) is not None
    spoiled = miswired(history, history.times[-1] - 2 * DAY)
    assert Lights().learn(case.home, spoiled, model_text(good), {}.get) is None


def test_under_a_day_of_history_teaches_nothing_yet():
    scenario = Scenario()
    history = simulate(scenario, days=1, seed=1).history
    assert Lights().learn(scenario.home, history, None, {}.get) is None


def period(days, *, real_lit_h=5.0, dark_events=1.0):
    return Period(days, 3, 0.5, dark_events, real_lit_h, 2.5, 1, 9, 40, 0.5)


def test_a_room_is_ready_after_a_week_in_which_it_did_no_worse():
    record = Record()
    record.add(period(6))
    assert not record.readiness(0.25)[0]
    assert "6.0 of the 7 days" in record.readiness(0.25)[1]
    record.add(period(1))
    assert record.readiness(0.25)[0]
    for _ in range(14):
        record.add(period(1, dark_events=12))
    assert record.view().dark_events == 12
    assert not record.readiness(0.25)[0]


def test_savings_are_against_the_days_in_shadow_or_else_a_timer():
    watched, unwatched = Record(), Record()
    watched.add(period(10))
    for record in watched, unwatched:
        record.add(period(5, real_lit_h=4), promoted_days=5)
        record.add(period(1, real_lit_h=0), promoted_days=0.5)
    found = savings([Record(watched.save()), unwatched], ["EUR"])
    hours = 5 * (5 - 4) + 5 * (9 - 4)
    assert found[:6] == pytest.approx((5, hours, hours * 0.04, hours * 0.02, 0.8, 0.4))
