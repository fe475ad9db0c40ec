"""Our copy of Home Assistant's states and registries."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tonttu.live.homeassistant.client import Client
from tonttu.live.link import Entity

REGISTRIES = ("entity_registry", "device_registry", "area_registry")
_Row = dict[str, Any]


class Context(NamedTuple):
    """What Home Assistant attaches to a change to say where it came from."""

    id: str = ""
    parent_id: str | None = None
    user_id: str | None = None


class State(NamedTuple):
    state: str
    attributes: Mapping[str, Any]
    context: Context

    @property
    def members(self) -> tuple[str, ...]:
        """What a group or a scene holds."""
        listed = self.attributes.get("group_entities") or self.attributes.get("entity_id")
        return tuple(map(str, listed)) if isinstance(listed, list) else ()


class Mirror:
    """Kept up to date by `refresh` and by `apply`."""

    def __init__(self) -> None:
        self.states: dict[str, State] = {}
        self.config: _Row = {}
        self.registry: dict[str, _Row] = {}  # By entity id. Not every entity is in it.
        self._devices: dict[str, _Row] = {}
        self._areas: dict[str, _Row] = {}

    async def refresh(self, client: Client) -> None:
        """Fetch the settings and the registries."""
        self.config = await client.ask("get_config")
        entities, devices, areas = await asyncio.gather(
            *(client.ask(f"config/{registry}/list") for registry in REGISTRIES)
        )
        self.registry = {row["entity_id"]: row for row in entities}
        self._devices = {row["id"]: row for row in devices}
        self._areas = {row["area_id"]: row for row in areas}

    def apply(self, event: _Row) -> Iterator[tuple[str, State | None, State | None]]:
        """Take an event of `subscribe_entities`, and yield each entity with its old and new state.

        The event holds what was added ("a"), what changed ("c") and what was removed ("r").
        """
        for entity, whole in event.get("a", {}).items():
            old = self.states.get(entity)
            yield entity, old, self._patch(entity, State("", {}, Context()), whole, ())
        for entity, difference in event.get("c", {}).items():
            old, gone = self.states[entity], difference.get("-", {}).get("a", ())
            yield entity, old, self._patch(entity, old, difference["+"], gone)
        for entity in event.get("r", ()):
            yield entity, self.states.pop(entity, None), None

    def _patch(self, entity: str, old: State, news: _Row, gone: Iterable[str]) -> State:
        attributes = {**old.attributes, **news.get("a", {})}
        for name in gone:
            attributes.pop(name, None)
        if entity.startswith(("climate.", "water_heater.")):  # Older releases leave it out.
            attributes.setdefault("temperature_unit", self.config["unit_system"]["temperature"])
        told = news.get("c", {})
        told = {"id": told} if isinstance(told, str) else told
        context = Context(*map(told.get, Context._fields, old.context))
        state = news.get("s", old.state)
        if not isinstance(state, str):
            raise TypeError
        self.states[entity] = State(state, attributes, context)
        return self.states[entity]

    def describe(self, entity: str) -> Entity:
        """Return an entity's name, area, class and members."""
        attributes = self.states[entity].attributes
        by_unit = "illuminance" if attributes.get("unit_of_measurement") == "lx" else ""
        return Entity(
            entity,
            name=str(attributes.get("friendly_name") or ""),
            area=self._area(entity).get("name", ""),
            device_class=str(attributes.get("device_class") or by_unit),
            members=self.members(entity),
        )

    def members(self, entity: str) -> tuple[str, ...]:
        """Return what an entity holds, if it exists."""
        return self.states[entity].members if entity in self.states else ()

    def targets_of(self, entity: str) -> set[tuple[str, str]]:
        """Return each (key, value) of a service's target that would reach this entity."""
        row, area, devices = self.registry.get(entity, {}), self._area(entity), self._owners(entity)
        targets = {("entity_id", name) for name in (entity, row.get("id"), "all")}
        if not row.get("entity_category") and not row.get("hidden_by"):
            targets |= {("area_id", area.get("area_id")), ("floor_id", area.get("floor_id"))}
            targets |= {("device_id", device["id"]) for device in devices}
        for labelled in (row, area, *devices):
            targets |= {("label_id", label) for label in labelled.get("labels", ())}
        return {(key, value) for key, value in targets if value}

    def _owners(self, entity: str) -> list[_Row]:
        """Return an entity's device, and the device that this is a part of."""
        device = self._devices.get(self.registry.get(entity, {}).get("device_id") or "", {})
        parent = self._devices.get(device.get("parent_device_id") or "")
        return [row for row in (device, parent) if row]

    def _area(self, entity: str) -> _Row:
        rows = (self.registry.get(entity, {}), *self._owners(entity))
        return self._areas.get(next((row["area_id"] for row in rows if row.get("area_id")), ""), {})
