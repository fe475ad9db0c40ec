"""The servers. Each is stopped by the fixture that started it."""

from contextlib import ExitStack

import pytest

from tests_live.home_assistant.server import HomeAssistant
from tests_live.mosquitto import Mosquitto

collect_ignore = ["home_assistant"]  # Much of it runs in another Python.


@pytest.fixture(scope="module")
def start_home_assistant(tmp_path_factory):
    """A function that starts a new Home Assistant, given its units. It runs to the module's end."""
    with ExitStack() as stack:
        yield lambda units="metric": stack.enter_context(
            HomeAssistant(tmp_path_factory.mktemp("home_assistant"), units).running()
        )


@pytest.fixture(scope="module")
def home_assistant(start_home_assistant):
    """One metric Home Assistant that the tests of a module share."""
    return start_home_assistant()


@pytest.fixture
def mosquitto(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")).running() as broker:
        yield broker
