"""Zigbee2MQTT's devices and groups as entities, named as Home Assistant would name them."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tonttu.agent import Action
from tonttu.home.draft.names import words_of
from tonttu.home.history.states import OFF, ON, normal_state
from tonttu.live.link import Call, Entity, LinkError
from tonttu.live.mqtt.points import Point, Reading
from tonttu.live.reconnecting import UNREADABLE

_Row = Mapping[str, Any]
_PUBLISHED, _SETTABLE, _GETTABLE = 1, 2, 4  # The bits of a feature's "access".
_CLASSES = {"contact": "door", "water_leak": "moisture", "illuminance_lux": "illuminance"}
_SET_POINTS = ("occupied_heating_setpoint", "current_heating_setpoint")
_ACTIONS = {"heat": "heating", "cool": "cooling", "fan_only": "fan"}
_VERBS = {"turn_on": ON, "turn_off": OFF, "open_cover": ON, "close_cover": OFF}
_VERBS |= {"lock": "locked", "unlock": "unlocked"}
_BRIGHTEST = 254


@dataclass(kw_only=True)
class ZigbeePoint(Point):
    """`words` maps each of our states to the value that stands for it in the property `key`."""

    key: str
    words: Mapping[str, Any] = field(default_factory=dict)
    number_key: str | None = None  # The property that a number is written to.
    extras: Mapping[str, str] = field(default_factory=dict)  # The property of each attribute.
    fixed: _Row = field(default_factory=dict)  # The attributes that never change.

    def read(self, text: str, before: Reading) -> Reading:
        message = json.loads(text)
        attributes = {**self.fixed, **before.attributes}
        for name, key in self.extras.items():
            if (value := message.get(key)) is not None:
                attributes[name] = _ATTRIBUTES[name](value) if name in _ATTRIBUTES else value
        value = message.get(self.key)
        if value is None:
            return Reading(before.state if self.key else "heat", attributes)
        if isinstance(value, dict | list):
            raise TypeError
        state = next((word for word, theirs in self.words.items() if theirs == value), str(value))
        return Reading(normal_state(state), attributes)

    def write(self, call: Call) -> str:
        value, data = call.value, dict(call.data)
        if isinstance(value, Action):
            data.update(value.data)
            value = _VERBS.get(value.name, value.name)
        word = normal_state(str(value))
        try:
            if word in self.words:
                message = {self.key: self.words[word]}
            elif self.number_key:
                message = {self.number_key: float(word)}
            else:
                raise ValueError
            if word == ON and "brightness" in self.extras:
                if "brightness_pct" in data:
                    data["brightness"] = float(data["brightness_pct"]) * 255 / 100
                if "brightness" in data:
                    level = round(float(data["brightness"]) * _BRIGHTEST / 255)
                    message[self.extras["brightness"]] = min(max(level, 1), _BRIGHTEST)
            if "transition" in data:
                message["transition"] = float(data["transition"])
            return json.dumps(message, allow_nan=False)
        except UNREADABLE:
            takes = ", ".join([*self.words, *["a number"] * bool(self.number_key)])
            fault = f"{call.entity!r} cannot be set to {call.value!r}; it takes {takes}"
            raise LinkError(fault) from None


_ATTRIBUTES: dict[str, Callable[[Any], object]] = {
    "brightness": lambda level: round(level * 255 / _BRIGHTEST),
    "hvac_action": lambda running: _ACTIONS.get(running, running),
}


def zigbee_points(
    base: str, devices: list[_Row], groups: list[_Row], malformed: Callable[[str], None]
) -> list[Point]:
    """Return the entities of what `bridge/devices` and `bridge/groups` list."""
    maker = _Maker(base)
    for kind, rows, add in (("device", devices, maker.device), ("group", groups, maker.group)):
        for number, row in enumerate(rows, 1):
            try:
                add(row)
            except UNREADABLE:
                malformed(f"Entry {number} of {base}/bridge/{kind}s describes no {kind}.")
    return list(maker.points.values())


class _Maker:
    def __init__(self, base: str) -> None:
        self.points: dict[str, Point] = {}
        self._base = base

    def device(self, row: _Row) -> None:
        if row.get("disabled") or not row.get("definition"):
            return
        for expose in row["definition"]["exposes"]:
            if expose.get("category") != "config" and expose.get("name") != "linkquality":
                for domain, suffix, feature, shape in _shapes(expose):
                    identity = f"{row['ieee_address']}/{domain}/{suffix}"
                    self._add(row["friendly_name"], identity, domain, suffix, feature, shape)

    def group(self, row: _Row) -> None:
        addresses = {member["ieee_address"] for member in row["members"]}
        for domain in ("light", "switch"):
            starts = tuple(f"{address}/{domain}/" for address in addresses)
            members = [name for name, one in self.points.items() if one.identity.startswith(starts)]
            if members:
                extras = {"brightness": "brightness"} if domain == "light" else {}
                shape = {"key": "state", "words": {ON: "ON", OFF: "OFF"}, "extras": extras}
                feature = {"access": _PUBLISHED | _SETTABLE, "property": "state"}
                identity = f"group {row['id']}"
                point = self._add(row["friendly_name"], identity, domain, "", feature, shape)
                point.entity = point.entity._replace(members=tuple(members))
                return

    def _add(
        self, name: str, identity: str, domain: str, suffix: str, feature: _Row, shape: _Row
    ) -> Point:
        if "+" in name or "#" in name or not name.isprintable():
            raise ValueError
        title, topic, access = f"{name} {suffix}".strip(), f"{self._base}/{name}", feature["access"]
        entity = stem = f"{domain}.{'_'.join(words_of(title)) or 'device'}"
        copies = 1
        while entity in self.points:
            entity = f"{stem}_{(copies := copies + 1)}"
        is_sensor = domain.endswith("sensor")
        device_class = str(_CLASSES.get(feature["name"], feature["name"])) if is_sensor else ""
        query = f"{topic}/get", json.dumps({feature["property"]: ""})
        self.points[entity] = ZigbeePoint(
            entity=Entity(entity, title, device_class=device_class),
            identity=identity,
            state_topic=topic,
            command_topic=f"{topic}/set" if access & _SETTABLE and not is_sensor else None,
            availability_topics=(f"{self._base}/bridge/state", f"{topic}/availability"),
            query=query if access & _GETTABLE and not is_sensor else None,
            is_momentary=device_class == "action",
            **shape,
        )
        return self.points[entity]


def _shapes(expose: _Row) -> Iterator[tuple[str, str, _Row, _Row]]:
    """Yield the domain, the end of the name, the main feature and the fields of a `ZigbeePoint`."""
    kind, endpoint = expose["type"], expose.get("endpoint") or ""
    features = {feature["name"]: feature for feature in expose.get("features", ())}

    def extras(**names: str) -> dict[str, str]:
        return {ours: features[its]["property"] for ours, its in names.items() if its in features}

    if kind == "climate":
        for name in [name for name in _SET_POINTS if name in features][:1]:
            target, mode = features[name], features.get("system_mode", {})
            limits = {"min_temp": "value_min", "max_temp": "value_max"}
            limits["target_temp_step"] = "value_step"
            fixed = {ours: target[its] for ours, its in limits.items() if its in target}
            fixed["temperature_unit"] = target.get("unit") or "°C"
            fixed["hvac_modes"] = mode.get("values", ["heat"])
            yield (
                kind,
                endpoint,
                target,
                {
                    "key": mode.get("property", ""),
                    "words": {value: value for value in mode.get("values", ())},
                    "number_key": target["property"],
                    "extras": extras(
                        temperature=name,
                        current_temperature="local_temperature",
                        hvac_action="running_state",
                    ),
                    "fixed": fixed,
                },
            )
    elif kind in ("light", "switch", "fan", "lock", "cover") and "state" in features:
        state = features["state"]
        names = ("locked", "unlocked") if kind == "lock" else (ON, OFF)
        values = state.get("value_on", "OPEN"), state.get("value_off", "CLOSE")
        shape = {"key": state["property"], "words": dict(zip(names, values, strict=True))}
        shape["extras"] = extras(brightness="brightness", current_position="position")
        shape["number_key"] = shape["extras"].get("current_position")
        # A valve's child lock or window detection is exposed as a lock or a switch too.
        suffix = endpoint if state["property"].startswith("state") else state["property"]
        yield kind, suffix, state, shape
    elif kind in ("binary", "numeric", "enum") and expose["access"] & _PUBLISHED:
        shape = {"key": expose["property"]}
        if kind == "binary":
            values = expose["value_on"], expose["value_off"]
            is_contact = expose["name"] == "contact"  # True means closed, whatever is listed.
            shape["words"] = dict(
                zip((ON, OFF), (False, True) if is_contact else values, strict=True)
            )
        elif expose.get("unit"):
            shape["fixed"] = {"unit_of_measurement": expose["unit"]}
        yield "binary_sensor" if kind == "binary" else "sensor", expose["property"], expose, shape
