"""Suggested routines as Home Assistant's automations."""

from collections.abc import Iterable
from typing import Any

import yaml

from tonttu.home.config_fields import DAYS
from tonttu.home.routines import Change, Suggestion
from tonttu.home.routines.routine import EVERY_DAY, WHOLE_DAY, clock
from tonttu.live.homeassistant.mirror import Context, State
from tonttu.live.homeassistant.services import service_for
from tonttu.live.link import Call


def automations_text(suggestions: Iterable[Suggestion]) -> str:
    """Return entries for automations.yaml."""
    return yaml.dump(list(map(_automation, suggestions)), Dumper=_Quoting, sort_keys=False)


class _Quoting(yaml.SafeDumper):
    """Quotes every time of day, some of which YAML 1.1 would read as numbers."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "'" if ":" in value else style)


def _automation(suggestion: Suggestion) -> dict[str, Any]:
    routine = suggestion.routine
    action, trigger, hours = routine.action, routine.trigger, routine.hours
    cue: dict[str, Any]
    if isinstance(trigger, Change):
        cue = {"trigger": "state", "entity_id": trigger.entity, "to": trigger.word}
        cue["not_from"] = ["unavailable", "unknown"]
    else:
        cue = {"trigger": "time", "at": f"{clock(trigger)}:00"}
    span: dict[str, Any] = {}
    if hours != WHOLE_DAY:
        span = {"after": f"{hours.start:02}:00:00", "before": f"{hours.stop % 24:02}:00:00"}
    if routine.days != EVERY_DAY:
        span["weekday"] = [DAYS[day][:3] for day in routine.days]
    there = {"condition": "state", "entity_id": action.entity, "state": action.word}
    rested = "as_timestamp(now()) - as_timestamp(this.attributes.last_triggered, 0)"
    choices = dict.fromkeys(["hvac_modes", "operation_list"], (action.word,))
    domain, service, data = service_for(Call(*action), State("", choices, Context()))
    step = {"action": f"{domain}.{service}", "target": {"entity_id": data.pop("entity_id")}}
    return {
        "id": f"tonttu-{routine.name}",
        "alias": str(routine).removesuffix("."),
        "description": f"Suggested by Tonttu. {suggestion.evidence}",
        "triggers": [cue],
        "conditions": [
            *([{"condition": "time", **span}] if span else []),
            {"condition": "not", "conditions": [there]},
            {"condition": "template", "value_template": f"{{{{ {rested} >= {routine.rest_s} }}}}"},
        ],
        "actions": [step | ({"data": data} if data else {})],
    }
