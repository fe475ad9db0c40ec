"""The service that brings each kind of entity to a state."""

from typing import Any, NamedTuple

from tonttu.agent import Action
from tonttu.home.history.states import OFF, ON, normal_state
from tonttu.live.homeassistant.mirror import State
from tonttu.live.link import Call, LinkError

TARGET_KEYS = ("entity_id", "device_id", "area_id", "floor_id", "label_id")
_POWER = {ON: "turn_on", OFF: "turn_off"}
_SWITCHED = "light switch fan input_boolean siren humidifier water_heater climate remote group"
_ARMED = ("home", "away", "night", "vacation", "custom_bypass")
_BY_WORD = {
    **dict.fromkeys([*_SWITCHED.split(), "script", "automation"], _POWER),
    "alarm_control_panel": {
        "disarmed": "alarm_disarm",
        **{f"armed_{way}": f"alarm_arm_{way}" for way in _ARMED},
    },
    "button": {ON: "press"},
    "cover": {ON: "open_cover", OFF: "close_cover"},
    "input_button": {ON: "press"},
    "lawn_mower": {"mowing": "start_mowing", "docked": "dock", "paused": "pause"},
    "lock": {"locked": "lock", "unlocked": "unlock"},
    "media_player": {
        **_POWER,
        **{"playing": "media_play", "paused": "media_pause", "idle": "media_stop"},
    },
    "scene": {ON: "turn_on"},
    "vacuum": {"cleaning": "start", "docked": "return_to_base", "paused": "pause", "idle": "stop"},
    "valve": {ON: "open_valve", OFF: "close_valve"},
}
# The service that takes a number, and the field for it.
_BY_NUMBER = {
    **dict.fromkeys(["climate", "water_heater"], ("set_temperature", "temperature")),
    **dict.fromkeys(["number", "input_number", "counter"], ("set_value", "value")),
    "cover": ("set_cover_position", "position"),
    "fan": ("set_percentage", "percentage"),
    "humidifier": ("set_humidity", "humidity"),
    "media_player": ("volume_set", "volume_level"),
    "valve": ("set_valve_position", "position"),
}
# The service that takes one of several choices, its field, and the attribute that lists them.
_BY_CHOICE = {
    **dict.fromkeys(["select", "input_select"], ("select_option", "option", "options")),
    "climate": ("set_hvac_mode", "hvac_mode", "hvac_modes"),
    "water_heater": ("set_operation_mode", "operation_mode", "operation_list"),
}


class ServiceCall(NamedTuple):
    domain: str
    service: str
    data: dict[str, Any]


def service_for(call: Call, state: State | None) -> ServiceCall:
    """Return the service call that carries out `call` on an entity that is now in `state`.

    Home Assistant would report success for an entity that is missing or unavailable.
    """
    domain, _, name = call.entity.partition(".")
    value, data = call.value, dict(call.data)
    if domain == "notify" and not isinstance(value, Action):
        value = Action("send_message", (("message", str(value)),))
    if isinstance(value, Action):
        data.update(value.data)
    if others := [key for key in TARGET_KEYS if key in data]:
        raise LinkError(
            f"a command for {call.entity!r} may not name other targets in {others[0]!r}"
        )
    if state is None and domain == "notify":  # The older kind of notifier is a service alone.
        return ServiceCall(domain, name, data)
    if state is None or state.state == "unavailable":
        fault = "is unavailable" if state else "does not exist"
        raise LinkError(f"{call.entity!r} {fault} in Home Assistant")
    service, fields = (value.name, {}) if isinstance(value, Action) else _reach(call, state)
    if domain == "light" and service == "turn_off":
        data = {key: data[key] for key in data.keys() & {"transition", "flash"}}
    domain = "homeassistant" if domain == "group" else domain
    return ServiceCall(domain, service, {**data, **fields, "entity_id": call.entity})


def _reach(call: Call, state: State) -> tuple[str, dict[str, Any]]:
    domain, word = call.entity.partition(".")[0], normal_state(str(call.value))
    if domain in ("text", "input_text"):
        return "set_value", {"value": str(call.value)}
    known = list(_BY_WORD.get(domain, ()))
    if domain in _BY_CHOICE:
        service, field, listing = _BY_CHOICE[domain]
        choices = {normal_state(str(one)): one for one in state.attributes.get(listing) or ()}
        if word in choices:
            return service, {field: choices[word]}
        known += choices
    if word in known:
        return _BY_WORD[domain][word], {}
    if domain in _BY_NUMBER:
        service, field = _BY_NUMBER[domain]
        if word.lstrip("-").replace(".", "", 1).isdecimal():
            return service, {field: float(word)}
        known.append("a number")
    takes = ", ".join(dict.fromkeys(known)) or "only actions, by name"
    raise LinkError(f"{call.entity!r} cannot be set to {call.value!r}; it takes {takes}")
