import math
import random

import pytest

from tonttu.agent import Agent, Event, Guard, Reflex, Veto
from tonttu.core import InputError


def heater(output="heater", **options):
    dial = Reflex(output, ["dial"], lambda value: (value, "As the dial says."))
    return Agent([dial], Guard({"heater": ["on", "off"]}, **options))


def only_veto(agent, value="on"):
    commands, (veto,), _ = agent.step(0, Event("dial", value))
    assert commands == []
    return veto.why


def test_only_listed_outputs_and_values_pass():
    assert only_veto(heater("haeter")).endswith("Did you mean 'heater'?")
    assert only_veto(heater(), "max") == "'heater' may not be set to 'max'."


@pytest.mark.parametrize("check", [lambda *_: 1 / 0, lambda *_: False, lambda *_: "no"])
def test_a_broken_check_lets_nothing_through(check):
    assert "nothing is sent" in only_veto(heater(checks=[check]))


def test_a_veto_is_reported_once_and_the_command_goes_when_its_cause_ends():
    def window_shut(command, readings):
        return None if readings.get("window") == "shut" else Veto(command, "The window is open.")

    agent = heater(checks=[window_shut])
    assert only_veto(agent) == "The window is open."
    assert agent.step(1, Event("window", "ajar")) == ([], [], math.inf)
    assert [c.value for c in agent.step(2, Event("window", "shut")).commands] == ["on"]


@pytest.mark.parametrize("seed", range(5))
def test_no_span_holds_more_commands_than_the_rate_and_the_last_wish_gets_through(seed):
    rng = random.Random(seed)
    times = sorted(rng.uniform(0, 600) for _ in range(200))
    events = [(time, Event("dial", rng.choice(["on", "off"]))) for time in times]
    commands = list(heater(rate=(3, 60)).run(events, math.inf))
    assert len(commands) > 20
    assert all(b.time >= a.time + 60 for a, b in zip(commands, commands[3:], strict=False))
    assert commands[-1].value == events[-1][1].value


def test_a_delayed_command_goes_at_the_first_moment_allowed_if_still_wanted():
    events = [(0, Event("dial", "on")), (1, Event("dial", "off")), (2, Event("dial", "on"))]
    assert [c.time for c in heater(rate=(1, 60)).run(events[:2], 999)] == [0, 60]
    assert [c.time for c in heater(rate=(1, 60)).run(events, 999)] == [0]


@pytest.mark.parametrize("rate", [(0, 60), (2.5, 60), (1, 0), (1, math.nan)])
def test_a_rate_that_cannot_be_kept_is_refused(rate):
    with pytest.raises(InputError, match="rate"):
        heater(rate=rate)
