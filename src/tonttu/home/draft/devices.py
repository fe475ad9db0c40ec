"""Drafting rooms from what a live home says of its devices: their areas, names and groups."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from tonttu.agent import Event
from tonttu.home.draft.grouping import Draft, Listing, draft_rooms
from tonttu.home.history import OFF, History

_DOMAINS = ("binary_sensor.", "light.", "person.", "sensor.", "switch.")


class Sighting(NamedTuple):
    """An entity of a live home."""

    entity: str
    name: str = ""
    area: str = ""
    device_class: str = ""
    members: tuple[str, ...] = ()


def draft_from_devices(sightings: Iterable[Sighting]) -> Draft:
    """Put each entity in its area, or else where its name says.

    A group of lights that are all in one room stands in for them, so that it is commanded once.
    """
    known = {one.entity: one for one in sightings if one.entity.startswith(_DOMAINS)}
    groups = {name: _leaves(name, known) for name, one in known.items() if one.members}
    groups = {name: leaves for name, leaves in groups.items() if name.startswith("light.")}
    singles = {name: one for name, one in known.items() if not one.members}
    areas = {name: one.area for name, one in singles.items() if one.area}
    for group, leaves in groups.items():
        if area := known[group].area:
            areas = dict.fromkeys(leaves, area) | areas
    # A group may hide its members, and they still decide where it belongs.
    singles |= {leaf: Sighting(leaf) for leaves in groups.values() for leaf in leaves - {*singles}}
    history = replace(
        History.from_events((0, Event(name, OFF)) for name in singles),
        device_classes={name: one.device_class for name, one in singles.items()},
        friendly_names={name: one.name for name, one in singles.items()},
    )
    draft = draft_rooms(history, areas)
    for group, leaves in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        rooms = [room for room in draft.rooms.values() if leaves & {*room.of("lights")}]
        loose = [one for one in draft.unplaced if one.entity in leaves]
        if len(rooms) == 1 and leaves <= {*rooms[0].of("lights"), *(one.entity for one in loose)}:
            rooms[0].listings[:] = [one for one in rooms[0].listings if one.entity not in leaves]
            note = f"a group of {', '.join(sorted(leaves))}"
            rooms[0].listings.append(Listing("lights", group, note))
            draft.unplaced[:] = [one for one in draft.unplaced if one not in loose]
        else:
            note = "a group whose lights are not all in one room, or are in a larger group"
            draft.unplaced.append(Listing("lights", group, note))
    return draft


def _leaves(group: str, known: Mapping[str, Sighting]) -> set[str]:
    """Return the members of a group, and of the groups in it, that are not groups."""
    seen, waiting = set(), {group}
    while waiting:
        seen.add(name := waiting.pop())
        waiting |= set(known[name].members if name in known else ()) - seen
    return {name for name in seen if name not in known or not known[name].members}
