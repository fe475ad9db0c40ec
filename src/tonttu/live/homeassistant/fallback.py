"""The heartbeat, and what Home Assistant needs in order to take over when it stops.

Nothing is kept in states made over REST, which a restart of Home Assistant would lose. The beat
is a helper, and the plan is the description of a label: the one stored text of any length that
a template can read.
"""

import asyncio
import json
from datetime import UTC, datetime
from importlib.resources import files

from tonttu.live.homeassistant.client import Client
from tonttu.live.homeassistant.mirror import Mirror
from tonttu.live.link import Fallback, LinkError

HEARTBEAT = "input_text.tonttu_heartbeat"
LABEL = "Tonttu fallback"
BLUEPRINT = "tonttu/fallback.yaml"
AUTOMATION_ID = "tonttu_fallback"
IDLE = "idle"  # In place of a beat: there is nothing to restore.
LOAD_S = 5.0
_NOT_BEATING = (None, IDLE, "restored", "unknown")


class Heartbeat:
    """Touches nothing in Home Assistant until there is something to restore."""

    def __init__(self, client: Client, mirror: Mirror) -> None:
        self._client, self._mirror = client, mirror
        self._watchers: list[str] = []
        self._turn = asyncio.Lock()

    async def beat(self, fallback: Fallback) -> None:
        """Store the plan if it is new, beat, and see that an automation is listening."""
        plan = {"automations": [*fallback.automations], "set_points": {**fallback.set_points}}
        is_needed, text = any(plan.values()), json.dumps({"version": 1, **plan})
        async with self._turn:
            if not is_needed and self._state(HEARTBEAT) in (None, IDLE):
                return
            if self._state(HEARTBEAT) is None:
                await self._make_helper()
            is_new = await self._store(text) or self._state(HEARTBEAT) in _NOT_BEATING
            value = datetime.now(UTC).isoformat(timespec="milliseconds") if is_needed else IDLE
            await self._client.call(
                "input_text", "set_value", {"entity_id": HEARTBEAT, "value": value}
            )
            if is_new:  # Left alone, it would save the helper within a quarter of an hour.
                await self._client.call("homeassistant", "save_persistent_states", {})
            if is_needed and "on" not in map(self._state, self._watchers):
                await self._find_watcher()

    def _state(self, entity: str) -> str | None:
        return self._mirror.states[entity].state if entity in self._mirror.states else None

    async def _make_helper(self) -> None:
        made = await self._client.ask("input_text/create", name="Tonttu heartbeat")
        if f"input_text.{made['id']}" != HEARTBEAT:
            await self._client.ask("input_text/delete", input_text_id=made["id"])
            raise LinkError(f"the heartbeat helper is renamed or disabled; it must be {HEARTBEAT}")

    async def _store(self, text: str) -> bool:
        """Put the plan in the label, and return whether it was not there already."""
        labels = await self._client.ask("config/label_registry/list")
        ours = next((label for label in labels if label["name"] == LABEL), None)
        if ours and ours["description"] == text:
            return False
        verb, which = ("update", {"label_id": ours["label_id"]}) if ours else ("create", {})
        await self._client.ask(
            f"config/label_registry/{verb}", name=LABEL, description=text, **which
        )
        return True

    async def _find_watcher(self) -> None:
        if not await self._look():
            await self._install()
        if "on" not in map(self._state, self._watchers):
            fault = (
                f"{self._watchers[0]} is not on"
                if self._watchers
                else f"no automation uses the blueprint {BLUEPRINT}"
            )
            raise LinkError(f"{fault}, so Home Assistant would not take over if Tonttu stopped")

    async def _look(self) -> bool:
        related = await self._client.ask(
            "search/related", item_type="automation_blueprint", item_id=BLUEPRINT
        )
        self._watchers = sorted(related.get("automation", ()))
        return bool(self._watchers)

    async def _install(self) -> None:
        text = files(__package__).joinpath("fallback.yaml").read_text("utf-8")
        await self._client.ask(
            "blueprint/save", domain="automation", path=BLUEPRINT, yaml=text, allow_override=True
        )
        automation = {"alias": LABEL, "use_blueprint": {"path": BLUEPRINT}}
        await self._client.post(f"api/config/automation/config/{AUTOMATION_ID}", automation)
        for _ in range(50):  # It is loaded after the answer, if automations.yaml is in use at all.
            await asyncio.sleep(LOAD_S / 50)
            if await self._look() and "on" in map(self._state, self._watchers):
                return
