"""Choosing the link to a home, and reading its secrets and certificates."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tonttu.core import InputError, Limit, Place, read_text
from tonttu.home.config import Home
from tonttu.home.connections import (
    SCHEMES,
    HomeAssistantSettings,
    MqttSettings,
    checked_url,
)
from tonttu.live.homeassistant import HomeAssistantLink
from tonttu.live.link import Change, Entity, Link, LinkError, Listener, Published
from tonttu.live.mqtt import MqttLink
from tonttu.live.reconnecting import together

TOKEN, PASSWORD = "TONTTU_TOKEN", "TONTTU_MQTT_PASSWORD"
SUPERVISOR_URL = "ws://supervisor/core/websocket"
_SECRET_SIZE = Limit("bytes", 2**14, "the file should hold the secret alone")


def open_link(
    home: Home | None,
    *,
    url: str | None = None,
    secret_file: Path | None = None,
    ca_file: Path | None = None,
    folder: Path = Path(),
) -> HomeAssistantLink | MqttLink:
    """Return the link that the arguments name, or else `home`, whose file is in `folder`.

    Where there are both, Home Assistant is the link to the devices, and MQTT shows our entities.
    """
    assistant, mqtt = (home.home_assistant, home.mqtt) if home else (None, None)
    if url is not None:
        url = checked_url(url, SCHEMES)
        if url.startswith("mqtt"):
            assistant, mqtt = None, (mqtt or MqttSettings(url=url)).model_copy(update={"url": url})
        else:
            assistant = (assistant or HomeAssistantSettings(url=url)).model_copy(
                update={"url": url}
            )
    elif assistant is None and (token := os.environ.get("SUPERVISOR_TOKEN")):
        return _with_mqtt(SUPERVISOR_URL, token, None, mqtt, folder)
    if assistant:
        token = _secret(TOKEN, secret_file, _beside(folder, assistant.token_file))
        if not token:
            raise InputError(
                "Home Assistant needs a token: make a long-lived access token under Security in "
                f"your profile there, and give it in {TOKEN} or with --secret-file"
            )
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise InputError("the token has spaces or odd characters in it; give the token alone")
        tls = _tls(ca_file or _beside(folder, assistant.ca_file))
        return _with_mqtt(assistant.url, token, tls, mqtt, folder)
    if mqtt:
        return _mqtt_link(mqtt, folder, secret_file, ca_file, follow=True)
    raise InputError(
        "there is no home to connect to; give --url, such as http://homeassistant.local:8123"
    )


@asynccontextmanager
async def visiting(link: Link) -> AsyncIterator[None]:
    """Connect for a short job. Raises `LinkError` if the first attempt fails."""
    visitor = _Visitor()
    running = asyncio.create_task(link.run(visitor))
    try:
        await together(visitor.arrival, asyncio.shield(running))
        yield
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


def _beside(folder: Path, name: str | None) -> Path | None:
    return folder / Path(name).expanduser() if name else None


def _secret(variable: str, given: Path | None, configured: Path | None) -> str | None:
    """Return a secret from the file given just now, the environment or the configured file."""
    path = given or (None if os.environ.get(variable) else configured)
    if path is None:
        return os.environ.get(variable, "").strip() or None
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name as long as a token)
        # Its name is not shown, as it may be the secret itself, given in the wrong place.
        raise InputError(f"the file for the secret does not exist; name a file, or use {variable}")
    return read_text(path, limit=_SECRET_SIZE).strip()


def _tls(
    authority: Path | None, certificate: Path | None = None, key: Path | None = None
) -> ssl.SSLContext | None:
    if not (blamed := authority or certificate):
        return None
    try:
        context = ssl.create_default_context(cafile=authority)
        if blamed := certificate:
            context.load_cert_chain(blamed, key, password="")
    except OSError as error:
        why = "it should be PEM, with no passphrase" if isinstance(error, ssl.SSLError) else None
        fault = f"cannot be used as a certificate: {why or error.strerror}"
        raise InputError(fault, Place(blamed or "")) from None
    return context


def _mqtt_link(
    settings: MqttSettings,
    folder: Path,
    secret_file: Path | None = None,
    ca_file: Path | None = None,
    *,
    follow: bool,
) -> MqttLink:
    password = _secret(PASSWORD, secret_file, _beside(folder, settings.password_file))
    if password and "@" not in settings.url:
        raise InputError("an MQTT password needs a user name, as in mqtt://NAME@HOST")
    tls = _tls(
        ca_file or _beside(folder, settings.ca_file),
        _beside(folder, settings.cert_file),
        _beside(folder, settings.key_file),
    )
    if tls and not settings.url.startswith("mqtts:"):
        raise InputError("a certificate is given, so the MQTT URL should start with mqtts://")
    return MqttLink(settings, password, tls=tls, follow=follow)


def _with_mqtt(
    url: str, token: str, tls: ssl.SSLContext | None, mqtt: MqttSettings | None, folder: Path
) -> HomeAssistantLink:
    if mqtt is None:
        return HomeAssistantLink(url, token, tls=tls)
    return _Paired(url, token, tls, _mqtt_link(mqtt, folder, follow=False))


class _Deaf:
    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None: ...
    def disconnected(self, why: str) -> None: ...
    def changed(self, change: Change) -> None: ...
    def renamed(self, old: str, new: str) -> None: ...
    def switched(self, key: str, on: bool) -> None: ...
    def malformed(self, what: str) -> None: ...


class _Visitor(_Deaf):
    def __init__(self) -> None:
        self.arrival: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None:
        with suppress(asyncio.InvalidStateError):
            self.arrival.set_result(None)

    def disconnected(self, why: str) -> None:
        with suppress(asyncio.InvalidStateError):
            self.arrival.set_exception(LinkError(why))


class _Presses(_Deaf):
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


class _Paired(HomeAssistantLink):
    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None, mqtt: MqttLink) -> None:
        super().__init__(url, token, tls=tls)
        self._mqtt = mqtt

    async def run(self, listener: Listener) -> None:
        await together(super().run(listener), self._mqtt.run(_Presses(listener)))

    async def publish(self, entities: Sequence[Published]) -> None:
        await self._mqtt.publish(entities)
