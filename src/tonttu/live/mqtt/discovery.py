"""Our own entities, as Home Assistant's MQTT discovery takes them."""

import json
import re
from collections.abc import Sequence

from tonttu.home.connections import MqttSettings
from tonttu.live.link import Published

ONLINE, OFFLINE = "online", "offline"
_COMPONENTS = {"occupancy": "binary_sensor", "switch": "switch", "sensor": "sensor"}


class Discovery:
    """The topics and the retained messages of our entities."""

    def __init__(self, settings: MqttSettings) -> None:
        self._prefix, self._discovery = settings.prefix, settings.discovery
        self._node = re.sub(r"[^\w-]", "_", settings.prefix, flags=re.ASCII)
        self.status_topic = f"{settings.prefix}/status"
        self.presses = f"{settings.prefix}/+/set"
        self.configs = f"{settings.discovery}/+/{self._node}/+/config"

    def messages(self, entities: Sequence[Published]) -> dict[str, str]:
        """Return the message that each topic should retain."""
        messages = {}
        for key, name, kind, state in entities:
            config = {
                "name": name,
                "unique_id": f"tonttu_{self._node}_{key}",
                "state_topic": f"{self._prefix}/{key}/state",
                "availability_topic": self.status_topic,
                "device": {"identifiers": [f"tonttu_{self._node}"], "name": "Tonttu"},
            }
            if kind != "sensor":
                config |= {"payload_on": "on", "payload_off": "off"}
            if kind == "occupancy":
                config["device_class"] = "occupancy"
            if kind == "switch":
                config["command_topic"] = f"{self._prefix}/{key}/set"
            topic = f"{self._discovery}/{_COMPONENTS[kind]}/{self._node}/{key}/config"
            messages[topic], messages[f"{self._prefix}/{key}/state"] = json.dumps(config), state
        return messages
