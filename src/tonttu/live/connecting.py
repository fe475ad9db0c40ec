"""Choosing the link to a home, and reading its secrets and certificates."""

import os
import ssl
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
from tonttu.live.mqtt import MqttLink
from tonttu.live.paired import PairedLink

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
        if tls and not assistant.url.startswith(("https:", "wss:")):
            raise InputError("a certificate is given, so the URL should start with https://")
        return _with_mqtt(assistant.url, token, tls, mqtt, folder)
    if mqtt:
        return _mqtt_link(mqtt, folder, secret_file, ca_file, follow=True)
    raise InputError(
        "there is no home to connect to; give --url, such as http://homeassistant.local:8123"
    )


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
    return PairedLink(url, token, tls, _mqtt_link(mqtt, folder, follow=False))
