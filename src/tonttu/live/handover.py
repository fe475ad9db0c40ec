"""Taking devices over from the owner's automations, and giving them back."""

import asyncio
import math
import time
from collections.abc import Collection

from tonttu.live.core import Core
from tonttu.live.link import Automation, Fallback, Link, LinkError, Missing
from tonttu.live.outputs import entity_of

HEARTBEAT_S = 60


class Handover:
    """Keeps automations disabled exactly while a promoted source needs that and we can act.

    The store knows of each before it is disabled, and until it has been enabled again.
    """

    def __init__(self, core: Core, link: Link) -> None:
        self._core, self._link = core, link
        self.needs: dict[str, list[str]] = core.store.get("automations", {})  # Their sources.
        self._done: dict[str, bool] = {}  # Whether each is enabled, as we last set it.
        self._settled: object = None
        self._settled_at = -math.inf
        self._lock = asyncio.Lock()

    async def rivals(self, outputs: Collection[str]) -> list[Automation]:
        """Return the automations that command these outputs, and are on or off by our doing."""
        groups, reached = self._core.interlocks.groups, {entity_of(name) for name in outputs}
        reached.update(*map(groups.members, list(reached)))
        reached.update(*map(groups.holding, list(reached)))
        found = await self._link.automations()
        return [x for x in found if x.controls & reached and (x.enabled or x.id in self.needs)]

    def assign(self, source: str, automations: Collection[str]) -> None:
        """Make these the automations that are disabled for a source's sake."""
        for automation in sorted({*self.needs, *automations}):
            others = [other for other in self.needs.get(automation, []) if other != source]
            self.needs[automation] = others + [source] * (automation in automations)
        self._core.store.put("automations", self.needs)

    def renamed(self, old: str, new: str) -> None:
        """Follow an automation to its new id, so that it can still be enabled again."""
        if old in self.needs:
            self.needs[new] = self.needs.pop(old)
            self._done.pop(old, None)
            self._core.store.put("automations", self.needs)
            self._core.confirm()

    def of(self, source: str) -> tuple[str, ...]:
        """Return the automations that are disabled for a source's sake."""
        return tuple(name for name, sources in self.needs.items() if source in sources)

    def distrust(self) -> None:
        """Assume nothing of the automations, since the home may have restored them itself."""
        self._done.clear()
        self._settled = None

    def fallback(self) -> Fallback:
        """Return what the home should restore if we fall silent."""
        core = self._core
        calls = (
            core.interlocks.outputs[name].call(value)
            for name, value in core.sender.own_settings.items()
            if name in core.interlocks.outputs
        )
        points = {call.entity: call.value for call in calls if isinstance(call.value, float)}
        return Fallback(tuple(self.needs), points)

    async def keep_up(self) -> None:
        """Call `settle` if anything has changed, or a heartbeat is due."""
        quiet_s = time.monotonic() - self._settled_at
        if quiet_s > 2 * HEARTBEAT_S:
            self.distrust()
        if quiet_s >= HEARTBEAT_S or self._settled != self._standing():
            await self.settle()

    def _standing(self) -> tuple[bool, bool, Fallback, list[bool]]:
        """Return whether we decide, whether we can also act, and what the home is to be told."""
        alive, interlocks = "crash" not in self._core.notices, self._core.interlocks
        able = alive and bool(interlocks.outputs) and not {"store", "stop"} & {*interlocks.stops}
        return alive, able, self.fallback(), [*map(bool, self.needs.values())]

    async def settle(self) -> None:
        """Send a heartbeat, and set each automation as it should be. Failures become notices."""
        core, faults = self._core, {}
        async with self._lock:
            if not core.online:
                return
            self._settled = alive, able, *_ = self._standing()
            self._settled_at = time.monotonic()
            try:
                if alive:
                    await self._link.heartbeat(self.fallback())
            except LinkError as error:
                faults["heartbeat"] = f"If Tonttu stops, nothing restores the home: {error}"
            for automation, sources in list(self.needs.items()):
                enabled = not (sources and able)
                try:
                    if self._done.get(automation) != enabled:
                        await self._link.set_automation(automation, enabled=enabled)
                except Missing:  # It fights nobody. While it is needed off, it may yet come back.
                    if sources:
                        continue
                    text = f"{automation} is gone. If it was renamed, enable it again yourself."
                    core.notices.post(
                        f"gone {automation}", "warning", text, core.now, lasts_s=86_400
                    )
                except LinkError as error:
                    verb = "enabled again" if enabled else "disabled"
                    faults[automation] = f"{automation} could not be {verb}: {error}"
                    continue
                self._done[automation] = enabled
                if enabled and self.needs.get(automation) == []:
                    del self.needs[automation], self._done[automation]
            core.store.put("automations", self.needs)
        core.notices.replace("handover", faults if core.online else {}, core.now)
