"""Suggestions as the home's own rules, and what home.toml needs for them."""

from collections.abc import Iterable, Sequence

from tonttu.home.config import Home
from tonttu.home.config_fields import DAYS
from tonttu.home.routines.routine import EVERY_DAY, WHOLE_DAY, Change, Suggestion
from tonttu.home.rules.kinds import PLAIN, kind_of


def rules_text(suggestions: Iterable[Suggestion]) -> str:
    """Return a file of rules."""
    return "\n".join(map(_rule, suggestions))


def settings_text(suggestions: Sequence[Suggestion], home: Home) -> str:
    """Return what `home` must list for the rules to load, as TOML. It may be nothing."""
    actions = sorted({suggestion.routine.action.entity for suggestion in suggestions})
    triggers = (suggestion.routine.trigger for suggestion in suggestions)
    unseen = {x.entity for x in triggers if isinstance(x, Change)} - {*home.entity_ids, *actions}
    sensors = ", ".join(f'"{entity}"' for entity in [*home.sensors, *sorted(unseen)])
    lines = [f"sensors = [{sensors}]"] if unseen else []
    for entity in actions:
        device = home.devices.get(entity)
        if kind_of(entity, home) != PLAIN and not (device and device.opt_in):
            lines += [f'[devices."{entity}"]', "opt_in = true"]
        elif entity not in home.outputs:
            lines.append(f'[devices."{entity}"]')
    return "".join(f"{line}\n" for line in lines)


def _rule(suggestion: Suggestion) -> str:
    routine = suggestion.routine
    action, trigger, hours = routine.action, routine.trigger, routine.hours
    lines = [f"(defrule {routine.name}", f'"{routine}"']
    lines.append(f"(declare (rate-limit 1 {routine.rest_s}))")
    if isinstance(trigger, Change):
        lines.append(f"(changed {trigger.entity} ? {trigger.word} ?)")
    else:
        lines.append(f"(time {trigger // 60} {trigger % 60})")
    if routine.days != EVERY_DAY:
        lines.append(f"(day {'|'.join(DAYS[day] for day in routine.days)})")
    if hours != WHOLE_DAY:
        lines.append(f"(hour ?hour&:(<= {hours[0]} ?hour {hours[-1]}))")
    lines += [f"(not (state {action.entity} {action.word}))", "=>"]
    lines.append(f"(set {action.entity} {action.word}))")
    return f"; {suggestion.evidence}\n" + "\n  ".join(lines) + "\n"
