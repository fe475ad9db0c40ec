"""The home's guard."""

from collections.abc import Iterable
from pathlib import Path

from tonttu.agent import Check, Guard, RuleCheck
from tonttu.home.config import Home
from tonttu.home.heating.limits import ThermostatLimits
from tonttu.home.rules.facts import HomeFacts
from tonttu.home.rules.files import RuleFile, read_rule_files, words_in

_BUILT_IN = [Path(__file__).with_name("limits.clp")]  # A further topic gets a file of its own.
_RATE = (30, 60.0)  # More than movement can cause, so it stops only a fight with something else.


def read_limits(home: Home) -> list[RuleFile]:
    """Return the limits of every home, and then the household's own."""
    return read_rule_files([*_BUILT_IN, *home.limits], home, limits=True)


def build_guard(home: Home, limits: list[RuleFile], checks: Iterable[Check] = ()) -> Guard:
    """Return a guard that lets only the listed lights and devices be commanded, within `limits`."""
    check = RuleCheck(vocabulary=HomeFacts(home, words_in(limits)))
    for file in limits:
        check.engine.load(file.text, file.path)
    if not home.heating:
        return Guard(dict.fromkeys(home.outputs), checks=[*checks, check], rate=_RATE)
    set_points = ThermostatLimits(home.heating)
    allowed = dict.fromkeys([*home.outputs, *set_points.rates])
    return Guard(allowed, checks=[*checks, set_points, check], rate=_RATE, rates=set_points.rates)
