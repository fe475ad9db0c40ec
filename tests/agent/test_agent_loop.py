import math
import pickle

import pytest

from tonttu.agent import Agent, Cause, Decider, Event, Guard, Hold, Reason, Recently, Reflex
from tonttu.core import InputError, LimitError


def follows(source, *, priority=0):
    """Wants the lamp as `source` is, and leaves it to others when that is None."""

    def choose(value):
        return None if value is None else (value, f"{source} is {value}.")

    return Reflex("lamp", [source], choose, priority=priority)


def agent_of(*deciders, **options):
    return Agent(deciders, Guard({"lamp": None, "fan": None}), **options)


def timer_light(*others, **options):
    timer = Recently("busy", ["motion"], seconds=60)
    return agent_of(timer, follows("busy"), *others, initial={"lamp": "off"}, **options)


def sent(agent, now, *event):
    step = agent.step(now, Event(*event) if event else None)
    return [command.value for command in step.commands]


def test_the_highest_priority_wins_and_the_next_takes_over_on_release():
    agent = agent_of(follows("comfort"), follows("alarm", priority=1))
    assert sent(agent, 0, "comfort", "dim") == ["dim"]
    assert sent(agent, 1, "alarm", "bright") == ["bright"]
    assert sent(agent, 2, "comfort", "off") == []
    assert agent.why("lamp") == Reason("alarm is bright.")
    assert sent(agent, 3, "alarm", None) == ["off"]
    assert sent(agent, 4, "comfort", None) == []
    assert agent.why("lamp") is None


def test_of_equal_priorities_the_first_declared_wins():
    agent = agent_of(follows("first"), follows("second"))
    assert sent(agent, 0, "second", "b") == ["b"]
    assert sent(agent, 1, "first", "a") == ["a"]
    assert sent(agent, 2, "second", "c") == []


def test_one_event_can_command_several_outputs_each_with_its_reason():
    reason = Reason("It is humid.", belief={"shower": 0.9}, costs={"on": 1, "off": 4})
    agent = agent_of(follows("motion"), Reflex("fan", ["motion"], lambda _: ("fast", reason)))
    assert agent.step(7, Event("motion", "on")).commands == [
        (7, "lamp", "on", Reason("motion is on."), "Reflex", False),
        (7, "fan", "fast", reason, "Reflex", False),
    ]


def test_a_step_can_be_sent_to_another_process():
    step = timer_light().step(0, Event("motion", "on"))
    assert len(step.commands) == 1
    assert pickle.loads(pickle.dumps(step)) == step


def test_an_echo_sends_nothing_and_a_change_from_elsewhere_is_put_right():
    agent = timer_light()
    assert sent(agent, 0, "motion", "on") == ["on"]
    assert sent(agent, 1, "lamp", "on", Cause.AGENT) == []
    assert sent(agent, 2, "lamp", "off", Cause.AUTOMATION) == ["on"]


def test_a_shadow_output_takes_no_notice_of_the_real_device():
    agent = timer_light(shadow=["lamp"])
    assert sent(agent, 0, "motion", "on") == ["on"]
    assert sent(agent, 1, "lamp", "off", Cause.AUTOMATION) == []
    assert agent.readings["lamp"] == "off"


def test_a_person_wins_until_the_hold_expires_and_another_press_renews_it():
    agent = timer_light(Hold(["lamp"], seconds=100))
    events = [
        (0, Event("motion", "on")),
        (10, Event("lamp", "off", Cause.PERSON)),
        (50, Event("lamp", "on", Cause.PERSON)),
        (60, Event("lamp", "off", Cause.PERSON)),
    ]
    assert [(c.time, c.value) for c in agent.run(events, 999)] == [(0, "on"), (160, "on")]


@pytest.mark.parametrize("cause", [Cause.UNKNOWN, Cause.AUTOMATION, Cause.AGENT])
def test_only_a_person_starts_a_hold(cause):
    assert sent(timer_light(Hold(["lamp"], seconds=100)), 0, "lamp", "on", cause) == ["off"]


def test_a_late_caller_gets_only_what_is_still_wanted():
    agent = timer_light()
    agent.step(0, Event("motion", "on"))
    assert agent.step(5, Event("motion", "off")).wake_at == 65
    assert agent.step(500, Event("motion", "on")) == ([], [], math.inf)


def test_an_earlier_time_counts_as_the_latest_seen():
    agent = timer_light()
    agent.step(100)
    assert agent.step(40, Event("motion", "on")).commands[0].time == 100


def test_a_run_can_be_continued_and_stops_at_its_end():
    agent = timer_light()
    assert len(list(agent.run([(0, Event("motion", "on")), (5, Event("motion", "off"))], 64))) == 1
    assert [(c.time, c.value) for c in agent.run([], math.inf)] == [(65, "off")]


@pytest.mark.parametrize("now", [math.nan, math.inf, -math.inf])
def test_a_time_that_is_not_finite_is_refused(now):
    with pytest.raises(InputError, match="finite"):
        timer_light().step(now)


class Restless(Decider):
    def on_event(self, context, event):
        if event.name == "count":
            context.publish("count", event.value + 1)
        elif event.name == "tick":
            self.period = event.value
            self.on_timer(context, None)

    def on_timer(self, context, key):
        context.wake_at(context.now + self.period)


@pytest.mark.parametrize("name", ["count", "tick"])
def test_an_endless_chain_at_one_instant_is_stopped_and_the_agent_goes_on(name):
    agent = timer_light(Restless())
    with pytest.raises(LimitError, match="for ever"):
        list(agent.run([(0, Event(name, 0))], 1))
    assert sent(agent, 2, "motion", "on") == ["on"]


def test_many_timers_at_different_times_are_not_an_endless_chain():
    agent = agent_of(Restless())
    agent.step(0, Event("tick", 1))
    assert agent.step(20_000).wake_at == 20_001


@pytest.mark.parametrize(
    "build",
    [
        lambda: Recently("busy", "motion", seconds=1),
        lambda: Reflex("lamp", "motion", print),
        lambda: Hold("motion", seconds=1),
        lambda: Guard({"lamp": "motion"}),
        lambda: agent_of(shadow="motion"),
        lambda: agent_of(type("Typo", (Restless,), {"inputs": "motion"})()),
    ],
)
def test_one_name_in_place_of_a_list_is_not_read_as_its_letters(build):
    with pytest.raises(InputError, match=r"\['motion'\]"):
        build()


@pytest.mark.parametrize("seconds", [-1, math.nan])
def test_a_length_of_time_is_checked_when_it_is_given(seconds):
    with pytest.raises(InputError, match="seconds"):
        Hold(["lamp"], seconds=seconds)
    with pytest.raises(InputError, match="seconds"):
        Recently("busy", ["motion"], seconds=seconds)
