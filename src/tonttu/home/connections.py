"""The tables of `home.toml` that say how to reach the home. No secret belongs in them."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from tonttu.core import InputError
from tonttu.home.config_fields import Table

HOME_ASSISTANT_SCHEMES = ("http", "https", "ws", "wss")
MQTT_SCHEMES = ("mqtt", "mqtts")
SCHEMES = (*HOME_ASSISTANT_SCHEMES, *MQTT_SCHEMES)


def checked_url(url: str, schemes: tuple[str, ...]) -> str:
    """Return a URL with its scheme in lower case. No error quotes it, as it may hold a secret.

    >>> checked_url(" HTTP://hub:8123/ ", HOME_ASSISTANT_SCHEMES)
    'http://hub:8123'
    """
    try:
        parts = urlsplit(url.strip())
        is_whole = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        examples = {"http": "http://homeassistant.local:8123", "mqtt": "mqtt://broker.local:1883"}
        like = " or ".join(example for scheme, example in examples.items() if scheme in schemes)
        raise InputError(f"the URL should look like {like}")
    if parts.password is not None or (parts.username and parts.scheme not in MQTT_SCHEMES):
        raise InputError("the URL may not hold a secret; give that in the environment or a file")
    return parts._replace(path=parts.path.rstrip("/"), query="", fragment="").geturl()


def _topic(topic: str) -> str:
    if not topic or not topic.isprintable() or "+" in topic or "#" in topic:
        raise InputError(f"{topic!r} should be one MQTT topic, with no + or #")
    return topic


def _entity(name: str) -> str:
    if not re.fullmatch(r"\w+\.\w+", name):
        raise InputError(f'{name!r} should be an entity id in quotes, such as "light.hall"')
    return name.lower()


_Topic = Annotated[str, AfterValidator(_topic)]
_Prefix = Annotated[str, AfterValidator(lambda topic: _topic(topic.rstrip("/")))]
_Text = Annotated[str, StringConstraints(min_length=1)]


class HomeAssistantSettings(Table):
    """`[home_assistant]`. Paths are relative to `home.toml`."""

    url: Annotated[str, AfterValidator(lambda url: checked_url(url, HOME_ASSISTANT_SCHEMES))]
    token_file: _Text | None = None
    ca_file: _Text | None = None  # For a certificate that the system does not trust.


class PlainEntity(Table):
    """`[mqtt.entities."light.hall"]`: an entity on topics of its own."""

    state_topic: _Topic | None = None
    command_topic: _Topic | None = None
    availability_topic: _Topic | None = None  # Says "online" or "offline".
    query_topic: _Topic | None = None  # Where `query_payload` makes it tell its state.
    query_payload: str = ""
    json_key: _Text | None = None  # Where the state is in a JSON message; dots go deeper.
    payload_on: _Text = "ON"
    payload_off: _Text = "OFF"
    device_class: str = ""
    unit: str = ""

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if not self.state_topic and not self.command_topic:
            raise InputError("an MQTT entity needs a 'state_topic', a 'command_topic' or both")
        return self


class MqttSettings(Table):
    """`[mqtt]`. Paths are relative to `home.toml`."""

    url: Annotated[str, AfterValidator(lambda url: checked_url(url, MQTT_SCHEMES))]
    password_file: _Text | None = None
    ca_file: _Text | None = None
    cert_file: _Text | None = None  # A client certificate, with its key or beside `key_file`.
    key_file: _Text | None = None
    zigbee2mqtt: _Prefix = "zigbee2mqtt"
    discovery: _Prefix = "homeassistant"
    prefix: _Prefix = "tonttu"  # Of our own topics.
    entities: dict[Annotated[str, AfterValidator(_entity)], PlainEntity] = Field(
        default_factory=dict
    )
