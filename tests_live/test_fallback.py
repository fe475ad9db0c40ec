"""The blueprint, driven by the link alone. test_run.py kills a whole service."""

import time

import pytest

from tests.links.driving import Driven, until
from tonttu.live.homeassistant import HomeAssistantLink
from tonttu.live.homeassistant.fallback import HEARTBEAT
from tonttu.live.link import Fallback, LinkError

PORCH, WATCHER = "automation.porch_by_door", "automation.tonttu_fallback"
# All but the last of each cannot be restored, which must not keep the last from it.
POINTS = {"water_heater.gone": 50, "input_number.study_temperature": 999, "climate.study": 21.5}
PLAN = Fallback(("automation.gone", PORCH), POINTS)
SILENCE_S = 3


def take_over(driven):
    driven.do(driven.link.heartbeat(PLAN))
    driven.do(driven.link.set_automation(PORCH, enabled=False))
    driven.send("climate.study", 16)


def handed_back(home):
    return home.state(PORCH) == "on" and home.attributes("climate.study")["temperature"] == 21.5


@pytest.fixture
def driven(home_assistant):
    with Driven(HomeAssistantLink(home_assistant.url, home_assistant.token)) as driven:
        driven.do(driven.link.heartbeat(PLAN))
        assert home_assistant.state(WATCHER) == "on"
        yield driven


def test_it_waits_while_we_beat_and_restores_when_we_stop(home_assistant, driven):
    home_assistant.shorten_fallback(SILENCE_S)
    take_over(driven)
    for _ in range(4 * (SILENCE_S + 1)):
        driven.do(driven.link.heartbeat(PLAN))
        time.sleep(0.25)
    assert home_assistant.state(PORCH) == "off"
    until(lambda: handed_back(home_assistant) and home_assistant.state(HEARTBEAT) == "restored")
    [note] = home_assistant.ask("persistent_notification/get")
    assert note["title"] == "Tonttu has stopped"
    assert WATCHER not in [one.id for one in driven.do(driven.link.automations())]


def test_after_all_is_handed_back_it_leaves_the_home_alone(home_assistant, driven):
    home_assistant.shorten_fallback(SILENCE_S)
    take_over(driven)
    driven.do(driven.link.heartbeat(Fallback()))
    time.sleep(SILENCE_S + 1)
    assert (home_assistant.state(PORCH), home_assistant.state(HEARTBEAT)) == ("off", "idle")


def test_it_restores_when_home_assistant_comes_back_without_us(home_assistant, driven):
    home_assistant.shorten_fallback(SILENCE_S)
    take_over(driven)
    home_assistant.restart()
    until(lambda: driven.losses and handed_back(home_assistant))


def test_the_owner_is_told_if_it_is_turned_off(home_assistant, driven):
    home_assistant.call("automation.turn_off", WATCHER)
    driven.becomes(WATCHER, "off")
    with pytest.raises(LinkError, match="would not take over"):
        driven.do(driven.link.heartbeat(PLAN))
    home_assistant.call("automation.turn_on", WATCHER)
