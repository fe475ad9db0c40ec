"""Goals over things that are only pressed."""

import pytest

from tonttu.agent import Action, Agent, Event, goal_request
from tonttu.core import InputError
from tonttu.home.config import read_home
from tonttu.home.rules.assembly import assemble

HOME = """
timezone = "UTC"
sensors = ["binary_sensor.open"]
[rooms.hall]
[devices."button.hatch"]
"""
PRESS = """
[goals.air]
want = { "binary_sensor.open" = "on" }
[actions.press]
device = "button.hatch"
effects = { "binary_sensor.open" = "on" }
"""


def agent_for(tmp_path, text):
    (tmp_path / "home.toml").write_text(HOME + text)
    return Agent(*assemble(read_home(tmp_path / "home.toml")))


@pytest.mark.parametrize(
    "text", ['[goals.air]\nwant = { "button.hatch" = "on" }', PRESS + 'state = "on"']
)
def test_a_goal_that_would_press_a_button_twice_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"waits for button\.hatch to be on"):
        agent_for(tmp_path, text)


def test_a_call_with_effects_presses_it_once(tmp_path):
    events = [(0, Event(goal_request("air"), "start")), (5, Event("binary_sensor.open", "on"))]
    commands = agent_for(tmp_path, PRESS + 'call = "press"').run(events, until=600)
    assert [command.value for command in commands] == [Action("press")]
