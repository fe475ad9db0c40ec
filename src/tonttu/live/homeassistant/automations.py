"""Which entities each of the owner's automations may command, read from its configuration."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tonttu.live.homeassistant.client import Client, Refusal
from tonttu.live.homeassistant.fallback import HEARTBEAT
from tonttu.live.homeassistant.mirror import Mirror
from tonttu.live.homeassistant.origins import is_button
from tonttu.live.homeassistant.services import TARGET_KEYS
from tonttu.live.link import Automation

_BLOCKS = ("actions", "action", "sequence", "choose", "default", "then", "else", "repeat")
_ANY_DOMAIN = ("homeassistant", "scene", "")
_PRESS = re.compile(r"action|.*(press(?!ure)|click|button|remote|scene_activation|central_scene).*")


async def list_automations(client: Client, mirror: Mirror) -> list[Automation]:
    """Return the automations, but for our fallback and those that only a button sets off.

    A button's automation is a wall switch to those who live there, and is never to be disabled.
    """
    configs: dict[str, dict[str, Any]] = {}
    for entity in [name for name in mirror.states if name.startswith(("automation.", "script."))]:
        try:
            reply = await client.ask(f"{entity.partition('.')[0]}/config", entity_id=entity)
            configs[entity] = reply["config"] or {}
        except Refusal as refusal:
            if refusal.code != "not_found":  # Deleted, though the registry still has its name.
                raise
    reach = Reach(mirror, configs)
    return [
        Automation(entity, mirror.describe(entity).name, state.state == "on", reach.of(entity))
        for entity, state in mirror.states.items()
        if entity.startswith("automation.") and entity in configs
        if HEARTBEAT not in json.dumps(configs[entity]) and not reach.is_by_hand(entity)
    ]


class Reach:
    """Follows targets through areas, floors, devices, labels, scripts, scenes and groups."""

    def __init__(self, mirror: Mirror, configs: dict[str, dict[str, Any]]) -> None:
        self._mirror, self._configs = mirror, configs
        self._reached: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for entity in mirror.states:
            for target in mirror.targets_of(entity):
                self._reached[target].add(entity)

    def of(self, automation: str) -> frozenset[str]:
        """Return the devices that an automation may command, with the members of any group."""
        found: set[str] = set()
        waiting = self._commanded(self._configs[automation])
        while waiting:
            found.add(entity := waiting.pop())
            script = self._configs.get(entity, {}) if entity.startswith("script.") else {}
            waiting |= {*self._mirror.members(entity), *self._commanded(script)} - found
        return frozenset(name for name in found if not name.startswith(("script.", "scene.")))

    def is_by_hand(self, automation: str) -> bool:
        """Tell whether each of an automation's triggers is a press of a button."""
        config = self._configs[automation]
        triggers = _listed(config.get("triggers") or config.get("trigger"))
        return bool(triggers) and all(map(_is_press, triggers))

    def _commanded(self, config: dict[str, Any]) -> set[str]:
        found: set[str] = set()
        for step in _steps([config.get(key) for key in ("actions", "action", "sequence")]):
            names = [step.get(key) for key in ("action", "service", "service_template", "domain")]
            service = next((name for name in names if isinstance(name, str)), "")
            domain = "" if "{" in service else service.partition(".")[0]
            targets = set(_targets(step))
            if any("{" in value for _, value in targets):
                # Only running a template would tell, so take all that the automation names.
                words = set(re.findall(r"[\w.]+", json.dumps(config))) - {"all"}
                targets |= {(key, word) for key in TARGET_KEYS for word in words}
            if "device_id" in step and "entity_id" in step:  # An action on one entity of a device.
                targets = {target for target in targets if target[0] == "entity_id"}
            if domain == "script":
                targets.add(("entity_id", service))
            found.update(
                entity
                for target in targets
                for entity in self._reached.get(target, ())
                if domain in _ANY_DOMAIN or entity.startswith((f"{domain}.", "group."))
            )
        return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _steps(block: Any) -> Iterator[dict[str, Any]]:
    """Yield each step that acts, at any depth, and no condition or wait."""
    for step in _listed(block):
        if isinstance(step, list):
            yield from _steps(step)
        elif isinstance(step, dict) and step.get("enabled") is not False:
            if "condition" not in step:
                yield step
            yield from _steps([step.get(key) for key in (*_BLOCKS, "parallel")])


def _targets(step: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from (("entity_id", str(scene)) for scene in _listed(step.get("scene")))
    for holder in (step, *(step.get(key) for key in ("target", "data", "data_template"))):
        if isinstance(holder, str):
            yield "entity_id", holder
        elif isinstance(holder, dict):
            if isinstance(holder.get("entities"), dict):  # As scene.apply takes them.
                yield from (("entity_id", entity) for entity in holder["entities"])
            for key in TARGET_KEYS:
                for values in _listed(holder.get(key)):
                    yield from ((key, one.strip().lower()) for one in str(values).split(","))


def _is_press(trigger: dict[str, Any]) -> bool:
    kind = trigger.get("trigger") or trigger.get("platform")
    if kind == "device":
        return bool(_PRESS.fullmatch(str(trigger.get("type"))))
    sources = [
        *(f"state of {entity}" for _, entity in _targets(trigger)),
        *(f"event '{event}'" for event in _listed(trigger.get("event_type"))),
        *(f"mqtt topic {topic}" for topic in _listed(trigger.get("topic"))),
    ]
    return kind in ("tag", "conversation") or (bool(sources) and all(map(is_button, sources)))
