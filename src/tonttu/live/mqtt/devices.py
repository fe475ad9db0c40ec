"""What the broker's messages say about each entity, and which of them are news."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tonttu.home.connections import MqttSettings
from tonttu.home.history import OFF, ON, UNAVAILABLE
from tonttu.live.link import Call, Change, LinkError, Listener, Origin
from tonttu.live.mqtt.plain import PlainPoint
from tonttu.live.mqtt.points import UNKNOWN, Point, Reading
from tonttu.live.mqtt.zigbee import zigbee_points
from tonttu.live.reconnecting import UNREADABLE

WAKING_S = 15.0  # For so long after it comes back, what a device reports is nobody's doing.
MOST_MESSAGE_BYTES = 2**16
MOST_LIST_BYTES = 2**25
MOST_EARLY_TOPICS = 4096


class Devices:
    """The entities of one connection. Nothing is reported before the first `announce`.

    `told` outlasts the connection: the last command to each entity that reports no state.
    """

    def __init__(self, settings: MqttSettings, listener: Listener, told: dict[str, str]) -> None:
        self.points: dict[str, Point] = {}
        self.is_outdated = True  # The list of entities has changed since it was announced.
        self.to_query: dict[str, tuple[str, str]] = {}
        self._settings, self._listener, self._told = settings, listener, told
        self._bridge = f"{settings.zigbee2mqtt}/bridge/"
        self._lists: dict[str, list[Any]] = {"devices": [], "groups": []}
        self._readers: defaultdict[str, list[Point]] = defaultdict(list)
        self._dependents: defaultdict[str, list[Point]] = defaultdict(list)
        self._groups: defaultdict[str, list[Point]] = defaultdict(list)  # By member.
        self._early: dict[str, bytes] = {}  # Messages that came before their entity was listed.
        self._offline: set[str] = set()
        self._readings: dict[str, Reading] = {}  # By identity, as is the next.
        self._waking_until: dict[str, float] = {}

    def topics(self) -> list[str]:
        """Return what to subscribe to."""
        plain = [(e.state_topic, e.availability_topic) for e in self._settings.entities.values()]
        base = f"{self._settings.zigbee2mqtt}/"
        listed = {topic for pair in plain for topic in pair if topic and not topic.startswith(base)}
        return [f"{base}#", *sorted(listed)]

    def announce(self) -> None:
        """Make the entities anew, and report them all."""
        base, before = self._settings.zigbee2mqtt, {p.identity: n for n, p in self.points.items()}
        lists = self._lists["devices"], self._lists["groups"]
        points = zigbee_points(base, *lists, self._listener.malformed)
        points += [PlainPoint.of(*pair) for pair in self._settings.entities.items()]
        self.points, self.is_outdated = {point.entity.id: point for point in points}, False
        for index in (self._readers, self._dependents, self._groups):
            index.clear()
        for name, point in self.points.items():
            if before.get(point.identity, name) != name:
                self._listener.renamed(before[point.identity], name)
            if point.state_topic:
                self._readers[point.state_topic].append(point)
            elif point.identity not in before:  # It will be taken to be as it was last told.
                state = self._told.get(name, OFF)
                self._readings[point.identity] = Reading(state, {"assumed_state": True})
            for topic in point.availability_topics:
                self._dependents[topic].append(point)
            for member in point.entity.members:
                self._groups[member].append(point)
        for topic in self._early.keys() & {*self._readers, *self._dependents}:
            self._digest(topic, self._early.pop(topic), is_retained=True)
        for name, point in self.points.items():
            if point.query and point.identity not in before:
                self.to_query[name] = point.query
        self._listener.connected(
            [point.entity for point in self.points.values()],
            [self._change(point, Origin.SNAPSHOT) for point in self.points.values()],
        )

    def take(self, topic: str, payload: bytes, *, is_retained: bool) -> None:
        """Take a message, and report what it changes."""
        if topic in self._readers or topic in self._dependents:
            for change in self._digest(topic, payload, is_retained=is_retained):
                self._listener.changed(change)
        elif topic.removeprefix(self._bridge) in (*self._lists, "event"):
            try:
                self._take_from_bridge(topic.removeprefix(self._bridge), payload)
            except UNREADABLE:
                self._skip(topic)
        elif len(payload) <= MOST_MESSAGE_BYTES and not topic.endswith(("/set", "/get")):
            if len(self._early) == MOST_EARLY_TOPICS:
                del self._early[next(iter(self._early))]
            self._early[topic] = payload

    def command(self, call: Call) -> tuple[str, str]:
        """Return the topic and the message for a call."""
        point = self.points.get(call.entity)
        if point is None or point.command_topic is None:
            fault = "takes no commands" if point else "does not exist"
            raise LinkError(f"{call.entity!r} {fault} on MQTT")
        if self._offline.intersection(point.availability_topics):
            raise LinkError(f"{call.entity!r} is offline")
        return point.command_topic, point.write(call)

    def note_sent(self, call: Call) -> None:
        """Take word that a call has gone out."""
        if point := self.points.get(call.entity):
            self._waking_until.pop(point.identity, None)
            if point.state_topic is None and isinstance(call.value, str):
                self._told[call.entity] = call.value
                self._readings[point.identity] = Reading(call.value, {})
                self._listener.changed(self._change(point, Origin.US))

    def _take_from_bridge(self, subject: str, payload: bytes) -> None:
        if len(payload) > MOST_LIST_BYTES:
            raise ValueError
        message = json.loads(payload or b"[]")
        if subject != "event":
            if not isinstance(message, list):
                raise TypeError
            self.is_outdated |= message != self._lists[subject]
            self._lists[subject] = message
        elif message["type"] == "device_announce":  # It has just been given power.
            topic = f"{self._settings.zigbee2mqtt}/{message['data']['friendly_name']}"
            for point in self._readers.get(topic, ()):
                self._wake(point)

    def _digest(self, topic: str, payload: bytes, *, is_retained: bool) -> list[Change]:
        if not payload:  # That is how a retained message is cleared.
            return []
        changes: list[Change] = []
        try:
            if len(payload) > MOST_MESSAGE_BYTES:
                raise ValueError
            text = payload.decode()
            if topic in self._dependents:
                changes += self._take_availability(topic, text)
            for point in self._readers.get(topic, ()):
                changes += self._take_state(point, text, is_retained=is_retained)
        except UNREADABLE:
            self._skip(topic)
        return changes

    def _take_availability(self, topic: str, text: str) -> Iterator[Change]:
        word = json.loads(text)["state"] if text.startswith("{") else text
        is_offline = {"online": False, "offline": True}[word.strip().lower()]
        if is_offline != (topic in self._offline):
            self._offline ^= {topic}
            for point in self._dependents[topic]:
                if not is_offline:
                    self._wake(point)
                yield self._change(point, Origin.SNAPSHOT)

    def _take_state(self, point: Point, text: str, *, is_retained: bool) -> Iterator[Change]:
        before = self._readings.get(point.identity, UNKNOWN)
        reading = point.read(text, UNKNOWN if point.is_momentary else before)
        if point.is_momentary:
            if not is_retained and reading.state not in (UNKNOWN.state, UNAVAILABLE):
                yield Change(point.entity.id, reading.state)
                yield self._change(point, Origin.DEVICE)
        elif reading != before:  # Zigbee2MQTT resends all that it knows with each report.
            was_unknown = self._reading(point).state == UNKNOWN.state
            self._readings[point.identity] = reading
            is_waking = time.monotonic() < self._waking_until.get(point.identity, 0)
            is_first = was_unknown and point.command_topic is not None
            is_old = is_retained or is_waking or is_first
            origin = Origin.SNAPSHOT if is_old else Origin.DEVICE
            yield self._change(point, origin)
            for group in self._groups.get(point.entity.id, ()):
                if group.identity not in self._readings:
                    yield self._change(group, origin)

    def _wake(self, point: Point) -> None:
        if point.command_topic:
            for one in (point, *self._groups.get(point.entity.id, ())):
                self._waking_until[one.identity] = time.monotonic() + WAKING_S
        if point.query:
            self.to_query[point.entity.id] = point.query

    def _reading(self, point: Point) -> Reading:
        """Return an entity's reading. A group that has not spoken is on if a member is."""
        if point.identity in self._readings:
            return self._readings[point.identity]
        states = {self._reading(self.points[member]).state for member in point.entity.members}
        return next((Reading(state, {}) for state in (ON, OFF) if state in states), UNKNOWN)

    def _change(self, point: Point, origin: Origin) -> Change:
        state, attributes = self._reading(point)
        if self._offline.intersection(point.availability_topics):
            state = UNAVAILABLE
        elif point.is_momentary:
            state = "idle"
        return Change(point.entity.id, state, origin, attributes)

    def _skip(self, topic: str) -> None:
        self._listener.malformed(f"The topic {topic!r} has a message of the wrong form or size.")
