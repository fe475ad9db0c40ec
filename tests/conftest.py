"""Simulated homes that several test files share, each learned once."""

from functools import cache
from typing import NamedTuple

import pytest

from tonttu.home.config import Home
from tonttu.home.history import History
from tonttu.home.model import Model, learn
from tonttu.home.simulator import Outcome, Scenario, simulate

DAYS = 7


class Learned(NamedTuple):
    scenario: Scenario
    home: Home
    past: History
    model: Model
    later: Outcome  # The next week, with the lights switched by hand.


@cache
def _learned(scenario):
    past = simulate(scenario, days=DAYS, seed=3).history
    later = simulate(scenario, days=DAYS, seed=3, first_day=DAYS)
    return Learned(scenario, scenario.home, past, learn(past, scenario.home), later)


@pytest.fixture(scope="session")
def learned():
    """A function from a scenario's settings to its `Learned`."""
    return lambda **settings: _learned(Scenario(**settings))
