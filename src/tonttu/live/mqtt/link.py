"""An MQTT broker as a `Link`."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from tonttu.home.connections import MqttSettings
from tonttu.home.draft import (
    ZONE_NOTES,
    Draft,
    Sighting,
    draft_from_devices,
    draft_text,
    machine_zone,
)
from tonttu.home.history.states import OFF, ON, normal_state
from tonttu.live.link import Call, Link, LinkError, Listener, Published
from tonttu.live.mqtt.devices import Devices
from tonttu.live.mqtt.discovery import OFFLINE, ONLINE, Discovery
from tonttu.live.reconnecting import Unwelcome, keep_connected, together

ANSWER_S = 10.0
KEEPALIVE_S = 30
SETTLE_S = 0.5  # Time for the retained messages to arrive.
QUERY_GAP_S = 0.1  # A Zigbee network is slow, and a burst of queries would delay commands.
_UNWELCOME = (
    4,
    5,
    134,
    135,
)  # "Bad user name or password" and "not authorized", in both spellings.
_QUIET = logging.Logger(__name__, logging.CRITICAL)  # We report each failure in our own words.


class MqttLink(Link):
    """With `follow` false it only publishes our entities, and reads no devices."""

    def __init__(
        self,
        settings: MqttSettings,
        password: str | None = None,
        *,
        tls: ssl.SSLContext | None = None,
        follow: bool = True,
    ) -> None:
        self.name = f"the MQTT broker at {settings.url}"
        self._settings, self._password, self._tls, self._follows = settings, password, tls, follow
        self._discovery = Discovery(settings)
        self._session: tuple[aiomqtt.Client, Devices] | None = None
        self._wanted: dict[str, str] | None = None  # What our topics should retain, by topic.
        self._retained: dict[str, str] = {}
        self._told: dict[str, str] = {}
        self._publishing = asyncio.Lock()

    async def run(self, listener: Listener) -> None:
        await keep_connected(lambda: self._connect(listener), listener)

    async def send(self, call: Call) -> None:
        client, devices = self._connected()
        # Sent at most once and never retained: nothing may deliver it again later.
        await self._put(client, *devices.command(call))
        devices.note_sent(call)

    async def publish(self, entities: Sequence[Published]) -> None:
        self._wanted = self._discovery.messages(entities) | {self._discovery.status_topic: ONLINE}
        await self._show(self._connected()[0])

    def draft(self) -> Draft:
        """Draft the rooms from the devices' names, as MQTT has no areas."""
        points = self._connected()[1].points.values()
        return draft_from_devices(Sighting(*point.entity) for point in points)

    async def draft_home(self) -> str | None:
        draft, (zone, source) = self.draft(), machine_zone()
        return draft_text(draft, zone, ZONE_NOTES[source]) if draft.rooms else None

    def _connected(self) -> tuple[aiomqtt.Client, Devices]:
        if self._session is None:
            raise LinkError(f"there is no connection to {self.name}")
        return self._session

    def _client(self) -> aiomqtt.Client:
        url = urlsplit(self._settings.url)
        is_secure = url.scheme == "mqtts"
        return aiomqtt.Client(
            url.hostname or "",
            url.port or (8883 if is_secure else 1883),
            username=unquote(url.username) if url.username else None,
            password=self._password,
            tls_context=(self._tls or ssl.create_default_context()) if is_secure else None,
            will=aiomqtt.Will(self._discovery.status_topic, OFFLINE, qos=1, retain=True),
            clean_session=True,
            keepalive=KEEPALIVE_S,
            timeout=ANSWER_S,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            logger=_QUIET,
        )

    async def _connect(self, listener: Listener) -> None:
        devices = Devices(self._settings, listener, self._told)
        self._retained, was_connected = {}, False
        try:
            async with self._client() as client:
                was_connected = True
                try:
                    reading = self._read(client, devices, listener)
                    await together(reading, self._follow(client, devices))
                except asyncio.CancelledError:
                    await self._say_goodbye(client)
                    raise
                finally:
                    self._session = None
        except aiomqtt.MqttError as error:
            if was_connected:
                raise LinkError(f"the connection to {self.name} was lost") from None
            raise self._explain(error) from None

    async def _follow(self, client: aiomqtt.Client, devices: Devices) -> None:
        needed, ours = devices.topics() if self._follows else [], self._discovery
        topics = [*needed, ours.presses, ours.configs, ours.status_topic]
        answers = await client.subscribe([(topic, 0) for topic in topics])
        for topic, answer in zip(needed, answers, strict=False):
            if getattr(answer, "is_failure", False):
                raise LinkError(f"{self.name} does not let this user subscribe to {topic!r}")
        await asyncio.sleep(SETTLE_S)
        self._session = client, devices
        devices.announce()
        while True:
            await self._show(client)
            await asyncio.sleep(QUERY_GAP_S if devices.to_query else SETTLE_S)
            if devices.is_outdated:
                devices.announce()
            if devices.to_query:
                await self._put(client, *devices.to_query.pop(next(iter(devices.to_query))))

    async def _read(self, client: aiomqtt.Client, devices: Devices, listener: Listener) -> None:
        ours = f"{self._settings.prefix}/", f"{self._settings.discovery}/"
        async for message in client.messages:
            topic, payload = message.topic.value, message.payload
            if topic == self._discovery.status_topic:
                if payload != ONLINE.encode():  # The will of an earlier connection may come late.
                    self._retained.pop(topic, None)
            elif topic.startswith(ours) and message.topic.matches(self._discovery.configs):
                if message.retain:  # From an earlier run, and perhaps to be withdrawn.
                    self._retained.setdefault(topic, payload.decode(errors="replace"))
            elif topic.startswith(ours) and message.topic.matches(self._discovery.presses):
                word = normal_state(payload[:16].decode(errors="replace"))
                if word in (ON, OFF) and not message.retain:
                    listener.switched(topic.split("/")[-2], word == ON)
                elif payload and not message.retain:
                    listener.malformed(f"The topic {topic!r} takes only on or off.")
            else:
                devices.take(topic, payload, is_retained=message.retain)

    async def _show(self, client: aiomqtt.Client) -> None:
        """Publish what differs from what the broker retains. An empty message withdraws."""
        async with self._publishing:
            if self._wanted is not None:
                for topic, text in (dict.fromkeys(self._retained, "") | self._wanted).items():
                    if text != self._retained.get(topic):
                        await self._put(client, topic, text, retain=True)
                        self._retained[topic] = text

    async def _say_goodbye(self, client: aiomqtt.Client) -> None:
        """Do what the last will would, as an orderly disconnection discards it."""
        if self._wanted is not None:
            with suppress(LinkError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._put(client, self._discovery.status_topic, OFFLINE, retain=True)

    async def _put(
        self, client: aiomqtt.Client, topic: str, text: str, *, retain: bool = False
    ) -> None:
        try:
            await client.publish(topic, text, qos=int(retain), retain=retain)
        except aiomqtt.MqttError:
            raise LinkError(f"{self.name} did not take a message for {topic!r}") from None

    def _explain(self, error: aiomqtt.MqttError) -> LinkError:
        if (
            isinstance(error, MqttConnectError)
            and getattr(error.rc, "value", error.rc) in _UNWELCOME
        ):
            return Unwelcome(
                f"{self.name} refused the user name or password; give the name in the URL, as in "
                "mqtt://NAME@HOST, and the password in TONTTU_MQTT_PASSWORD or a file"
            )
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            why = "its certificate is not trusted for that name; give its authority as the CA file"
        else:
            why = f"{error}; check that it runs, the URL's host and port, and mqtt or mqtts"
        return LinkError(f"{self.name} cannot be reached: {why}")
