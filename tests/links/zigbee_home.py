"""A few devices, described as Zigbee2MQTT describes them."""


def _feature(kind, name, access=1, key=None, **more):
    return {"type": kind, "name": name, "property": key or name, "access": access, **more}


def _power(key="state"):
    return _feature("binary", "state", 7, key, value_on="ON", value_off="OFF")


def device(address, name, *exposes):
    return {"ieee_address": address, "friendly_name": name, "definition": {"exposes": exposes}}


BULB = {"type": "light", "features": [_power(), _feature("numeric", "brightness", 7)]}
DEVICES = [
    {"ieee_address": "0x0", "friendly_name": "Coordinator", "type": "Coordinator"},
    device(
        "0x1",
        "Hall/Sensor",
        _feature("binary", "occupancy", value_on=True, value_off=False),
        _feature("numeric", "illuminance", unit="lx"),
        _feature("numeric", "linkquality", category="diagnostic"),
        _feature("numeric", "occupancy_timeout", 7, category="config"),
    ),
    device("0x2", "Hall/Ceiling", BULB),
    device("0x3", "Hall/Mirror", BULB),
    device("0x4", "Hall door", _feature("binary", "contact", value_on=False, value_off=True)),
    device(
        "0x5",
        "Radiator",
        {
            "type": "climate",
            "features": [
                _feature("numeric", "current_heating_setpoint", 7, unit="°C", value_min=5),
                _feature("numeric", "local_temperature"),
                _feature("enum", "system_mode", 7, values=["off", "heat"]),
                _feature("enum", "running_state", values=["idle", "heat"]),
            ],
        },
    ),
    device(
        "0x6",
        "Relay",
        {"type": "switch", "endpoint": "left", "features": [_power("state_left")]},
        {"type": "switch", "endpoint": "right", "features": [_power("state_right")]},
    ),
    device(
        "0x7",
        "Blind",
        {
            "type": "cover",
            "features": [_feature("enum", "state", 3), _feature("numeric", "position", 7)],
        },
    ),
    device("0x8", "Remote", _feature("enum", "action", values=["single", "double"])),
    device(
        "0x9",
        "Gate",
        {
            "type": "lock",
            "features": [_feature("binary", "state", 7, value_on="LOCK", value_off="UNLOCK")],
        },
    ),
]
GROUPS = [
    {
        "id": 1,
        "friendly_name": "Hall lights",
        "members": [{"ieee_address": "0x2", "endpoint": 1}, {"ieee_address": "0x3", "endpoint": 1}],
    }
]
