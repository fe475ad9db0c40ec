"""Putting together the deciders and the guard that `home.toml` asks for."""

from collections.abc import Callable, Iterable

from tonttu.agent import Check, Decider, Guard
from tonttu.core import InputError, TonttuError
from tonttu.home.config import Home
from tonttu.home.goals import build_goals
from tonttu.home.history.states import ON, normal_state
from tonttu.home.rules.decider import HouseRules
from tonttu.home.rules.files import read_rule_files, words_in
from tonttu.home.rules.kinds import FLEETING
from tonttu.home.rules.limits import build_guard, read_limits
from tonttu.home.rules.sensors import Belief, sensors_for


def assemble(
    home: Home,
    belief: Belief | None = None,
    *,
    checks: Iterable[Check] = (),
    on_fault: Callable[[TonttuError], None] | None = None,
    believed: bool = False,
) -> tuple[list[Decider], Guard]:
    """Return the household's deciders, to run beside the learned ones, and the guard for all.

    `checks` come before the limits. A mistake in a file raises `InputError` with its place. A rule
    that fails while it runs goes to `on_fault`, or else to the log. If `believed`, who is where is
    published though no rule reads it.
    """
    rules, limits = read_rule_files(home.rules, home, limits=False), read_limits(home)
    deciders = sensors_for(home, {*words_in([*rules, *limits]), *["belief"] * believed}, belief)
    if rules or home.schedules:
        deciders.append(HouseRules(home, rules, on_fault=on_fault))
    guard = build_guard(home, limits, checks)
    if home.goals:
        _check_goals(home)
        deciders.append(build_goals(home, guard.veto))
    return deciders, guard


def _check_goals(home: Home) -> None:
    """Refuse a state that never shows, since a goal would press the button again to get it."""
    tables = {f"goals.{name}": goal.want for name, goal in home.goals.items()}
    for name, action in home.actions.items():
        own = {action.device: (action.state,)} if action.state else {}
        tables[f"actions.{name}"] = {**action.needs, **own}
    for table, asked in tables.items():
        for entity, states in asked.items():
            if entity.startswith(FLEETING) and ON in map(normal_state, states):
                raise InputError(
                    f"[{table}] waits for {entity} to be on, which it does not stay; give it an "
                    "action with a 'call' and its 'effects', but no 'state', and want those effects"
                )
