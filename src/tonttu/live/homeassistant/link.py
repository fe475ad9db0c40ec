"""Home Assistant as a `Link`."""

import asyncio
import re
import ssl
from collections.abc import Collection, Sequence
from typing import Any

from yarl import URL

from tonttu.home.config import find_zone
from tonttu.home.draft import Draft, Sighting, draft_from_devices, draft_text
from tonttu.home.history import UNAVAILABLE, History
from tonttu.live.homeassistant.automations import list_automations
from tonttu.live.homeassistant.client import Address, Client, signed_in
from tonttu.live.homeassistant.fallback import Heartbeat
from tonttu.live.homeassistant.history import fetch_history
from tonttu.live.homeassistant.mirror import REGISTRIES, Mirror
from tonttu.live.homeassistant.origins import Origins
from tonttu.live.homeassistant.services import service_for
from tonttu.live.link import (
    Automation,
    Call,
    Change,
    Fallback,
    Link,
    LinkError,
    Listener,
    Missing,
    Origin,
)
from tonttu.live.reconnecting import keep_connected, together, understanding

SETTLE_S = 0.5  # Entities come and go in bursts, and each burst is reported once.
STARTING_S = 600.0


class HomeAssistantLink(Link):
    """`url` is Home Assistant's address as a browser has it, or that of its WebSocket."""

    def __init__(self, url: str, token: str, *, tls: ssl.SSLContext | None = None) -> None:
        given = URL(re.sub("^ws", "http", url))
        root = given.with_path(re.sub(r"(/api)?(/websocket)?/?$", "", given.path, count=1))
        socket = given if given.name == "websocket" else root / "api/websocket"
        self._address = Address(root, socket, token, tls)
        self.name = str(self._address)
        self._session: _Session | None = None

    async def run(self, listener: Listener) -> None:
        async def connect() -> None:
            try:
                async with signed_in(self._address) as client:
                    self._session = session = _Session(client, listener)
                    with understanding(self.name):
                        await together(client.read(listener.malformed), session.follow())
            finally:
                self._session = None

        await keep_connected(connect, listener)

    async def send(self, call: Call) -> None:
        session = self._connected()
        service = service_for(call, session.mirror.states.get(call.entity))
        session.origins.calls_under_way += 1
        try:
            with understanding(self.name):
                session.origins.note_call(await session.client.call(*service))
        finally:
            session.origins.calls_under_way -= 1

    def draft(self) -> Draft:
        """Draft the rooms from the areas, and the settings from Home Assistant's own."""
        mirror = self._connected().mirror
        sightings = []
        for entity, state in mirror.states.items():
            row = mirror.registry.get(entity, {})
            is_ours = row.get("platform") == "mqtt" and row["unique_id"].startswith("tonttu_")
            is_untracked = entity.startswith("person.") and state.state == "unknown"
            is_untracked = is_untracked and not state.attributes.get("device_trackers")
            if not (is_ours or is_untracked or row.get("entity_category") or row.get("hidden_by")):
                sightings.append(Sighting(*mirror.describe(entity)))
        settings = {"timezone": find_zone(mirror.config["time_zone"]).key}
        if mirror.config.get("latitude") or mirror.config.get("longitude"):
            # A kilometre is near enough for the sun, and keeps the address out of the file.
            settings |= {key: round(mirror.config[key], 2) for key in ("latitude", "longitude")}
        if mirror.config.get("currency"):
            settings["currency"] = mirror.config["currency"]
        return draft_from_devices(sightings)._replace(settings=settings)

    async def draft_home(self) -> str | None:
        draft = self.draft()
        return draft_text(draft, str(draft.settings["timezone"])) if draft.rooms else None

    async def history(self, entities: Collection[str], start: float, end: float) -> History | None:
        session = self._connected()
        with understanding(self.name):
            return await fetch_history(session.client, session.user_id, entities, start, end)

    async def automations(self) -> Sequence[Automation]:
        session = self._connected()
        with understanding(self.name):
            return await list_automations(session.client, session.mirror)

    async def set_automation(self, automation: str, *, enabled: bool) -> None:
        if not automation.startswith("automation."):
            raise LinkError(f"{automation!r} is not an automation")
        if automation not in self._connected().mirror.states:
            raise Missing(f"{self.name} has no {automation!r}")
        await self.send(Call(automation, "on" if enabled else "off"))

    async def heartbeat(self, fallback: Fallback) -> None:
        with understanding(self.name):
            await self._connected().heartbeat.beat(fallback)

    def _connected(self) -> "_Session":
        if self._session is None or not self._session.is_ready:
            raise LinkError(f"there is no connection to {self.name}")
        return self._session


class _Session:
    """What is known during one connection, and the reporting of it."""

    def __init__(self, client: Client, listener: Listener) -> None:
        self.client, self.mirror, self.origins = client, Mirror(), Origins("")
        self.heartbeat = Heartbeat(client, self.mirror)
        self.user_id, self.is_ready = "", False
        self._listener = listener
        self._is_outdated = asyncio.Event()

    async def follow(self) -> None:
        """Subscribe, and report all the entities again whenever they have changed."""
        client = self.client
        user = await client.ask("auth/current_user")
        self.user_id, self.origins = user["id"], Origins(user["id"])
        for _ in range(int(STARTING_S / SETTLE_S)):  # While it starts, entities seem to be missing.
            if (await client.ask("get_config")).get("state", "RUNNING") == "RUNNING":
                break
            await asyncio.sleep(SETTLE_S)
        for event in (*(f"{name}_updated" for name in REGISTRIES), "core_config_updated"):
            await client.subscribe("subscribe_events", self._take_edit, event_type=event)
        if user["is_admin"]:
            await client.subscribe(
                "subscribe_events", self.origins.note_automation, event_type="automation_triggered"
            )
        await self.mirror.refresh(client)
        await client.subscribe("subscribe_entities", self._take_states)
        while True:
            await self._is_outdated.wait()
            await asyncio.sleep(SETTLE_S)
            self._is_outdated.clear()
            await self.mirror.refresh(client)
            self._announce()

    def _announce(self) -> None:
        states = self.mirror.states
        self.is_ready = True
        self._listener.connected(
            [self.mirror.describe(entity) for entity in states],
            [
                Change(name, one.state, Origin.SNAPSHOT, one.attributes)
                for name, one in states.items()
            ],
        )

    def _take_edit(self, event: dict[str, Any]) -> None:
        self._is_outdated.set()
        if self.is_ready and (old := event["data"].get("old_entity_id")):
            self._listener.renamed(old, event["data"]["entity_id"])

    def _take_states(self, event: dict[str, Any]) -> None:
        changes = list(self.mirror.apply(event))
        if not self.is_ready:
            self._announce()
            return
        for entity, old, new in changes:
            if old is None or new is None or old.members != new.members:
                self._is_outdated.set()
            if new is None:
                self._listener.changed(Change(entity, UNAVAILABLE, Origin.SNAPSHOT))
            else:
                origin, by = self.origins.of(old, new)
                self._listener.changed(Change(entity, new.state, origin, new.attributes, by))
