import json
import subprocess
import sys

import pytest

from tonttu.agent import (
    Action,
    Agent,
    Cause,
    Command,
    Event,
    Guard,
    Mode,
    Reason,
    Reflex,
    RuleCheck,
    Rules,
)
from tonttu.core import LimitError, TonttuError


def agent_of(text, *others, **options):
    guard = Guard(dict.fromkeys(["fan", "lamp", "list"]))
    return Agent([Rules(text, priority=1, **options), *others], guard, initial={"fan": "off"})


def run(agent, *events, until=9999):
    commands = agent.run([(time, Event(*event)) for time, *event in events], until)
    return [(command.time, command.output, command.value) for command in commands]


def always(output, value):
    return Reflex(output, ["door"], lambda _: (value, "Always."))


@pytest.mark.parametrize(
    ("rules", "off_at"),
    [
        ("(defrule r (logical (state door open)) => (want fan on))", 20),
        ("(defrule r (state door open) => (want-for 50 fan on))", 60),
        ("(defrule r (state door open) => (want fan on))", None),
        (
            "(defrule r (state door open) => (want fan on))"
            "(defrule s (state door shut) => (release fan))",
            20,
        ),
    ],
)
def test_a_wish_stands_until_it_is_taken_back(rules, off_at):
    commands = run(
        agent_of(rules, always("fan", "off")), (10, "door", "open"), (20, "door", "shut")
    )
    assert commands == [(10, "fan", "on"), *([(off_at, "fan", "off")] if off_at else [])]


def test_the_newest_wish_wins_even_when_it_is_an_old_one_made_again():
    agent = agent_of(
        "(defrule a (state door open) => (want fan on))"
        "(defrule b (state door shut) => (want fan off))"
    )
    commands = run(agent, (1, "door", "open"), (2, "door", "shut"), (3, "door", "open"))
    assert [value for *_, value in commands] == ["on", "off", "on"]


def test_a_change_is_seen_once_with_its_cause_and_each_call_is_sent():
    agent = agent_of(
        "(defrule r (changed bell ? on ?by) => (call list add item ?by) (call list add item ?by))"
    )
    rings = [(1, "bell", "off"), (2, "bell", "on", Cause.PERSON), (3, "bell", "on"), (4, "x", 1)]
    assert run(agent, *rings) == [(2, "list", Action("add", (("item", "person"),)))] * 2


def test_wishes_wait_for_a_person_but_not_for_a_device():
    agent = agent_of("(defrule r => (want fan on))", yield_s=100)
    commands = run(agent, (0, "x", 1), (10, "fan", "off"), (20, "fan", "off", Cause.PERSON))
    assert [time for time, *_ in commands] == [0, 10, 120]


def test_a_rule_in_shadow_neither_hides_nor_releases_the_wish_of_another():
    agent = agent_of(
        """(defrule real => (want fan on))
        (defrule new (state door open) => (release fan) (want fan off))"""
    )
    agent.set_modes({"rule new": Mode.SHADOW})
    agent.step(0)
    agent.step(1, Event("door", "open"))
    (command,) = agent.step(2, Event("fan", "off")).commands
    assert (command.value, command.shadow, command.reason.source) == ("on", False, "rule real")


BROKEN = """
(defrule divide (state n ?n) => (want lamp (/ 1 ?n)))
(defrule spin ?f <- (turn ?n) => (retract ?f) (call list add) (assert (turn (+ ?n 1))))
(defrule push (state door jammed) => (assert (turn 0)))
(defrule air (state door ?) => (set fan on))"""


def test_a_failing_or_endless_rule_is_reported_and_the_others_go_on():
    faults = []
    agent = agent_of(BROKEN, on_fault=faults.append)
    commands = run(agent, (1, "n", 0), (2, "door", "jammed"), (3, "door", "shut"), (4, "n", 2))
    assert commands == [(2, "fan", "on"), (3, "fan", "on"), (4, "lamp", 0.5)]
    assert ["division by zero" in str(faults[0]), type(faults[1]), len(faults)] == [
        True,
        LimitError,
        2,
    ]
    with pytest.raises(TonttuError, match="in rule 'divide'"):
        run(agent_of(BROKEN), (1, "n", 0))


@pytest.mark.parametrize(
    "action", ["(want 5 on)", "(set (create$ a b) on)", "(call list add k ?f)"]
)
def test_a_wrong_argument_is_that_rules_fault_alone(action):
    faults = []
    agent = agent_of(f"(defrule r ?f <- (state n ?) => {action})", on_fault=faults.append)
    assert run(agent, (1, "n", 0)) == []
    assert "in rule 'r'" in str(*faults)


def test_a_timer_that_sets_itself_to_no_time_lets_time_pass():
    agent = agent_of(
        """(defrule r (or (state n ?) (timer-triggered t)) => (enable-timer t 0))
        (defrule s (state door ?) => (set fan on))"""
    )
    assert run(agent, (1, "n", 0), (3, "door", "open"), until=4) == [(3, "fan", "on")]


SAVED = """
(defrule greet (state door open) => (call list add) (enable-timer later 100))
(defrule later (timer-triggered later) => (set lamp on))
(defrule air (logical (state door open)) => (want fan on))"""


def restarted(text):
    before = agent_of(SAVED)
    run(before, (0, "door", "open"), until=10)
    after = agent_of(text, always("fan", "off"))
    after.resume(50, json.loads(json.dumps(before.save(), allow_nan=False)))
    return run(after, (60, "door", "open"), (200, "door", "shut"))


def test_timers_and_wishes_outlast_a_restart_and_nothing_fires_twice():
    assert restarted(SAVED) == [(50, "fan", "on"), (100, "lamp", "on"), (200, "fan", "off")]


def test_a_rule_that_was_edited_or_removed_loses_its_wishes():
    assert restarted(SAVED.rpartition("\n")[0]) == [(100, "lamp", "on")]
    edited = restarted(SAVED.replace("want fan on", "want fan high"))
    assert edited == [(50, "fan", "high"), (100, "lamp", "on"), (200, "fan", "off")]


def why(guard, value, **readings):
    veto = guard.review(Command(0, "heater", value, Reason("Cold."), "Dial"), readings)
    return veto and veto.why


def test_a_limit_sees_the_readings_as_they_are_and_an_actions_data():
    check = RuleCheck(
        """(defrule hot (command (value on)) (state celsius ?t&:(> ?t 26)) => (veto "At " ?t "."))
        (defrule high (command (action heat)) (data to ?t&:(> ?t 26)) => (veto "Too high."))"""
    )
    guard = Guard({"heater": None}, checks=[check])
    assert [why(guard, "on", celsius=t) for t in (28, 28, 20)] == ["At 28.", "At 28.", None]
    actions = [Action("heat", (("to", t),)) for t in (30, 20)]
    assert [why(guard, action) for action in actions] == ["Too high.", None]


def test_a_limit_that_fails_stops_every_command_for_as_long_as_it_fails():
    check = RuleCheck('(defrule hot (state celsius ?t&:(> ?t 26)) (command) => (veto "Hot."))')
    guard = Guard({"heater": None}, checks=[check])
    assert all("A check failed" in why(guard, "on", celsius="lost") for _ in range(3))
    assert why(guard, "on", celsius=20) is None


def test_asking_for_a_veto_does_not_use_up_the_rate():
    guard, command = Guard({"heater": None}, rate=(1, 60)), Command(0, "heater", 1, Reason(""), "")
    assert [guard.veto(command, {}), guard.review(command, {})] == [None, None]
    assert guard.veto(command, {}).retry_at == 60


def test_importing_the_agent_loads_no_engine():
    code = "import sys, tonttu.agent; print({'numpy', 'tonttu.rules'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
