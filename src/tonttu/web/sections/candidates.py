"""The home's entities that could do a job in a room, the likeliest first."""

from typing import NamedTuple

from tonttu.home.draft.names import role_of, words_of
from tonttu.live.link import Entity
from tonttu.live.service import Service
from tonttu.web.wording import Words

ROLE_WORDS = {
    "lights": Words("Lights", "They go on and off together."),
    "motion": Words("Motion sensors", "A room needs one of these, or a presence sensor."),
    "presence": Words("Presence sensors", "Radar, which stays on while somebody sits still."),
    "doors": Words("Doors", "A door may belong to the rooms on both its sides."),
    "illuminance": Words("Light sensors", "They keep the lights off while it is bright."),
}
_DOMAINS = {"lights": ("light.", "switch."), "illuminance": ("sensor.",)}
OF_ONE_ROOM = ("lights", "motion", "presence")


class Candidate(NamedTuple):
    """An entity that may be ticked."""

    id: str
    name: str
    note: str
    chosen: bool
    likely: bool  # The others are folded away.


def candidates(service: Service, room: str, role: str) -> list[Candidate]:
    """Return the room's own entities for a role, and all others that could take it."""
    rooms = service.home.rooms if service.home else {}
    own: tuple[str, ...] = getattr(rooms.get(room), role, ())
    homes = {x: name for name, other in rooms.items() for x in getattr(other, role) if name != room}
    taken = {x for other in rooms.values() for job in ROLE_WORDS for x in getattr(other, job)}
    known = {entity.id: entity for entity in service.entities()}
    domains, words = _DOMAINS.get(role, ("binary_sensor.",)), set(words_of(room))

    def describe(entity: Entity) -> Candidate:
        notes = [entity.id, entity.area if entity.id in known else "not found in the home"]
        if entity.id in homes:
            moves = "; ticking moves it here" if role in OF_ONE_ROOM else ""
            notes[1] = f"now in {homes[entity.id]}{moves}"
        fits = role_of(entity.id, entity.device_class, entity.name) == role
        likely = entity.id in own or (fits and entity.id not in taken)
        note = " · ".join(filter(None, notes))
        return Candidate(entity.id, entity.name or entity.id, note, entity.id in own, likely)

    def is_far(entity: Entity) -> bool:
        return not words <= set(words_of(f"{entity.area} {entity.name} {entity.id}"))

    others = [x for x in known.values() if x.id.startswith(domains) and x.id not in own]
    if role == "illuminance":  # A home may have thousands of sensors of other things.
        others = [x for x in others if x.device_class in ("", "illuminance")]
    listed = [*(known.get(entity, Entity(entity)) for entity in own), *sorted(others, key=is_far)]
    return list(map(describe, listed))
