"""Home Assistant and a broker together, as only MQTT can give Home Assistant lasting entities."""

import logging
import ssl
from collections.abc import Sequence

from tonttu.live.homeassistant import HomeAssistantLink
from tonttu.live.link import Change, Entity, Listener, Published
from tonttu.live.mqtt import MqttLink
from tonttu.live.reconnecting import together
from tonttu.live.visiting import Deaf


class _Presses(Deaf):
    """Passes on presses and faults, and only logs a lost broker: the home is still there."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._logged = listener, ""

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None:
        self._logged = ""

    def disconnected(self, why: str) -> None:
        if why != self._logged:
            self._logged = why
            logging.getLogger("tonttu").warning("Our entities are not shown: %s", why)

    def switched(self, key: str, on: bool) -> None:
        self._listener.switched(key, on)

    def malformed(self, what: str) -> None:
        self._listener.malformed(what)


class PairedLink(HomeAssistantLink):
    """Reaches the devices through Home Assistant, and publishes through `mqtt`."""

    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None, mqtt: MqttLink) -> None:
        super().__init__(url, token, tls=tls)
        self._mqtt = mqtt

    async def run(self, listener: Listener) -> None:
        await together(super().run(listener), self._mqtt.run(_Presses(listener)))

    async def publish(self, entities: Sequence[Published]) -> None:
        await self._mqtt.publish(entities)
