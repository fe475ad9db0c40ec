"""Entities on the plain topics that `home.toml` lists."""

import json
from dataclasses import dataclass

from tonttu.agent import Action
from tonttu.home.connections import PlainEntity
from tonttu.home.history.states import OFF, ON, normal_state
from tonttu.live.link import Call, Entity, LinkError
from tonttu.live.mqtt.points import Point, Reading

MOST_STATE_CHARACTERS = 255


@dataclass(kw_only=True)
class PlainPoint(Point):
    settings: PlainEntity

    @classmethod
    def of(cls, entity: str, settings: PlainEntity) -> "PlainPoint":
        return cls(
            entity=Entity(entity, device_class=settings.device_class),
            identity=entity,
            state_topic=settings.state_topic,
            command_topic=settings.command_topic,
            availability_topics=tuple(filter(None, [settings.availability_topic])),
            query=(settings.query_topic, settings.query_payload) if settings.query_topic else None,
            settings=settings,
        )

    def read(self, text: str, before: Reading) -> Reading:
        settings = self.settings
        if settings.json_key:
            value = json.loads(text)
            for key in settings.json_key.split("."):
                if value.get(key) is None:
                    return before
                value = value[key]
            text = value if isinstance(value, str) else json.dumps(value)
        if text.lstrip().startswith(("{", "[")) or len(text) > MOST_STATE_CHARACTERS:
            raise ValueError
        words = {normal_state(settings.payload_on): ON, normal_state(settings.payload_off): OFF}
        state = normal_state(text)
        unit = {"unit_of_measurement": settings.unit} if settings.unit else {}
        return Reading(words.get(state, state), unit)

    def write(self, call: Call) -> str:
        value = call.value
        if isinstance(value, Action):
            if value.name != "send_message":
                raise LinkError(f"{call.entity!r} is a plain topic, and has no {value.name!r}")
            return str(dict(value.data).get("message", ""))
        words = {ON: self.settings.payload_on, OFF: self.settings.payload_off}
        return words.get(normal_state(str(value)), str(value))
