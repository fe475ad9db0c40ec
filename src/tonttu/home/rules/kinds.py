"""Which devices can do harm, and so need an opt-in, and which are only pressed."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tonttu.home.config import Home

PLAIN = "plain"
PRESSED = ("scene.", "button.", "input_button.")  # These take "on", and never report it.
FLEETING = (*PRESSED, "script.")  # None of these stays on.
_BY_DOMAIN = {"lock": "lock", "alarm_control_panel": "alarm", "siren": "alarm"}
_HARMLESS_DOMAINS = {"light", "media_player", "notify", "todo", "vacuum", "fan"}
_LAMP = {"light", "lights", "lamp"}
_SHADE = re.compile("blind|shade|curtain|shutter|awning|drape")
_BY_WORD = {
    **dict.fromkeys(["lock", "unlock", "doorlock", "deadbolt", "latch", "strike", "door"], "lock"),
    **dict.fromkeys(["garage", "garagedoor", "gate", "opener"], "garage"),
    **dict.fromkeys(["alarm", "siren", "disarm"], "alarm"),
    **dict.fromkeys(["oven", "stove", "hob", "cooker", "cooktop", "grill", "sauna"], "oven"),
}


def kind_of(entity: str, home: "Home") -> str:
    """Return "lock", "garage", "alarm", "oven" or "plain".

    The domain of a lock or an alarm decides, then what `home.toml` says, and then the name. A
    cover is taken for a garage door unless it is named like a blind.
    """
    domain, _, name = entity.rpartition(".")
    if domain in _BY_DOMAIN:
        return _BY_DOMAIN[domain]
    if (device := home.devices.get(entity)) and device.kind:
        return device.kind
    if domain == "cover":
        return PLAIN if _SHADE.search(name) and "garage" not in name else "garage"
    words = re.findall("[a-z]+", name)
    if domain in _HARMLESS_DOMAINS or _LAMP.intersection(words):
        return PLAIN
    for room_name, room in home.rooms.items():
        if entity in room.lights:  # The light of the garage or the sauna may be named after it.
            words = [word for word in words if word not in room_name.lower()]
    return next((_BY_WORD[word] for word in words if word in _BY_WORD), PLAIN)
