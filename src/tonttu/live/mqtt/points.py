"""An entity as MQTT has it: topics, and how their messages are read and written."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tonttu.live.link import Call, Entity


class Reading(NamedTuple):
    state: str
    attributes: Mapping[str, Any]


UNKNOWN = Reading("unknown", {})


@dataclass(kw_only=True)
class Point(ABC):
    entity: Entity
    identity: str  # What stays the same when the entity is renamed.
    state_topic: str | None
    command_topic: str | None = None
    availability_topics: tuple[str, ...] = ()
    query: tuple[str, str] | None = None  # The topic and message that ask for the state.
    is_momentary: bool = False  # A button: each message is a press, and no state lasts.

    @abstractmethod
    def read(self, text: str, before: Reading) -> Reading:
        """Return the reading after a message, which may tell only a part of it."""

    @abstractmethod
    def write(self, call: Call) -> str:
        """Return the message that carries out a call, or raise `LinkError`."""
