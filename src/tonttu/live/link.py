"""What a connection to a home gives and takes. A link reports and relays; it judges nothing."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from tonttu.core import TonttuError
from tonttu.home.history import History

PAUSE = "pause"  # The key of the published switch that pauses everything.
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class LinkError(TonttuError):
    """A request that the home refused or did not answer. The message never holds a secret."""


class Missing(LinkError):
    """The home has nothing by that name."""


class Origin(Enum):
    """The evidence of who made a change. It is not proof: the ledger has the last word."""

    DEVICE = "device"  # No evidence: a sensor, a wall switch, or a late answer to our call.
    USER = "user"  # Somebody other than us, in an app.
    AUTOMATION = "automation"  # An automation, a script or another integration.
    US = "us"  # Marked as ours, as a wall switch soon after our call also is.
    SNAPSHOT = "snapshot"  # Found on connecting, or resent from a cache. Nobody has just acted.


class Change(NamedTuple):
    """An entity's state or attributes have changed. Repeats do no harm."""

    entity: str  # In lower case, as in home.toml.
    state: str  # In any spelling that `normal_state` knows. A removed entity is "unavailable".
    origin: Origin = Origin.DEVICE
    attributes: Mapping[str, Any] = _NOTHING  # All of them, by Home Assistant's names.
    by: str = ""  # The automation's id, where it is known.


class Call(NamedTuple):
    """Set an entity: "on" or "off", a number for a set point, or the name of a mode or option."""

    entity: str
    value: Hashable
    data: Mapping[str, Any] = _NOTHING  # Extras by Home Assistant's names, as `brightness_pct`.


class Entity(NamedTuple):
    """Something that the home has."""

    id: str
    name: str = ""
    area: str = ""
    device_class: str = ""
    members: tuple[str, ...] = ()  # What a group holds, which may be other groups.


class Automation(NamedTuple):
    """One of the owner's automations."""

    id: str
    name: str
    enabled: bool
    controls: frozenset[str]  # The entities that it may command, by id, device or area.


class Fallback(NamedTuple):
    """What the home should restore by itself if the heartbeat stops."""

    automations: tuple[str, ...] = ()  # Those that we have disabled.
    set_points: Mapping[str, float] = _NOTHING  # The owner's own, by thermostat.


class Published(NamedTuple):
    """An entity of ours for the home to show."""

    key: str  # Stable, and made of a-z, 0-9 and _.
    name: str
    kind: str  # "occupancy" (a binary sensor), "switch" or "sensor".
    state: str


class Listener(Protocol):
    """Whom a link tells, on the event loop. Each call returns at once and raises nothing."""

    def connected(self, entities: Sequence[Entity], states: Sequence[Change]) -> None:
        """Take all that the home has, after each connection and when entities come or go."""

    def disconnected(self, why: str) -> None:
        """Take a sentence on why there is no connection, and what the owner can do."""

    def changed(self, change: Change) -> None:
        """Take a change of any entity."""

    def renamed(self, old: str, new: str) -> None:
        """Take an entity's new id."""

    def switched(self, key: str, on: bool) -> None:
        """Take somebody's press of a published switch."""

    def malformed(self, what: str) -> None:
        """Take a sentence on a message that could not be read, and was skipped."""


class Link(ABC):
    """A connection to a home. Only `run` and `send` are required.

    Every request raises `LinkError` if it fails, and at once while there is no connection.
    Nothing is queued for later, so that no stale command is ever sent.
    """

    name = "the home"  # For messages, such as "Home Assistant at http://hub:8123".
    speed = 1.0  # The home's seconds to each real one.

    def now(self) -> float:
        """Return the home's time in Unix seconds."""
        return time.time()

    def steady(self) -> float:
        """Return the seconds of a clock that runs with `now` but is never set."""
        return time.monotonic()

    @abstractmethod
    async def run(self, listener: Listener) -> None:
        """Connect, report, and reconnect after any loss, until cancelled.

        Raises `LinkError` only where trying again cannot help, as with a wrong token.
        """

    @abstractmethod
    async def send(self, call: Call) -> None:
        """Pass a call on. That it returns does not show that the device obeyed."""

    async def draft_home(self) -> str | None:
        """Return the text of a first home.toml, or None if the rooms cannot be told."""
        return None

    async def history(self, entities: Collection[str], start: float, end: float) -> History | None:
        """Return what the home has recorded of these entities, or None if it keeps nothing."""
        return None

    async def automations(self) -> Sequence[Automation]:
        """Return the owner's automations."""
        return ()

    async def set_automation(self, automation: str, *, enabled: bool) -> None:
        """Enable or disable one of the owner's automations. Raises `Missing` if it is gone."""
        raise Missing(f"{self.name} has no automation {automation!r}")

    async def heartbeat(self, fallback: Fallback) -> None:  # noqa: B027
        """Show that we run. Called each minute, on connecting, and when `fallback` changes."""

    async def publish(self, entities: Sequence[Published]) -> None:  # noqa: B027
        """Show these entities. It is given all of them, on connecting and when one changes."""
