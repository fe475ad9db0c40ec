"""Putting entities into rooms: by name, then by device, then by when they fire."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.home.config import PLACEHOLDER_LIGHT, ROOMS
from tonttu.home.draft import names
from tonttu.home.draft.names import Words
from tonttu.home.history import OFF, ON, UNAVAILABLE, History

_SENSORS = ("motion", "presence")
_FEWEST_FIRINGS = 8  # Fewer can line up by chance.


class _Vote(NamedTuple):
    """What timing must show: this share of firings, each this near to a room's motion."""

    within_s: float
    share: float
    most_rooms: int = 1


_SENSOR, _LIGHT, _DOOR = _Vote(5, 0.5), _Vote(30, 0.5), _Vote(30, 0.25, most_rooms=2)
_CASAS_SENSOR = _Vote(10, 0.4)  # Those homes have several narrow sensors in each room.


class Listing(NamedTuple):
    """An entity in a room. `note` says why, where its name does not."""

    role: str
    entity: str
    note: str = ""


@dataclass(slots=True)
class DraftRoom:
    listings: list[Listing] = field(default_factory=list)

    def of(self, *roles: str) -> list[str]:
        """Return the entities that have any of these roles."""
        return [listing.entity for listing in self.listings if listing.role in roles]


class Draft(NamedTuple):
    """Rooms by name, and the entities that seem to matter but are in none."""

    rooms: dict[str, DraftRoom]
    unplaced: list[Listing]
    people: list[str]
    settings: Mapping[str, str | float] = MappingProxyType({})  # Those that the home has told.


def draft_rooms(history: History, areas: Mapping[str, str] | None = None) -> Draft:
    """Guess a home's rooms. `areas` has the area of each entity that a live home has placed.

    With a history alone, a room with a sensor and no light gets a placeholder light.
    """
    grouping = _Grouping(history, areas or {})
    for listing in grouping.found:
        if listing.role in _SENSORS:
            grouping.place_sensor(listing)
    grouping.place_nameless_sensors()
    for listing in grouping.found:
        if listing.role not in _SENSORS:
            grouping.place_other(listing)

    rooms: dict[str, DraftRoom] = {}
    for words, room in sorted(grouping.rooms.items(), key=lambda item: not item[1].of(*_SENSORS)):
        name = "_".join(grouping.titles.get(words, words))
        if len(rooms) == ROOMS.most or name in rooms:
            note = f"past the limit of {ROOMS.most} rooms"
            grouping.unplaced += [listing._replace(note=note) for listing in room.listings]
            continue
        if areas is None and not room.of("lights"):
            note = "a placeholder: the history has no light for this room"
            room.listings.append(Listing("lights", PLACEHOLDER_LIGHT + name, note))
        rooms[name] = room
    people = [name for name in history.entity_ids if name.startswith("person.")]
    return Draft(dict(sorted(rooms.items())), sorted(grouping.unplaced), sorted(people))


class _Grouping:
    def __init__(self, history: History, areas: Mapping[str, str]) -> None:
        self.rooms: dict[Words, DraftRoom] = {}
        self.titles: dict[Words, Words] = {}  # An area's own name, by the room that it stands for.
        self.found: list[Listing] = []
        self.unplaced: list[Listing] = []
        self._nameless: list[Listing] = []
        self._names: dict[str, list[Words]] = {}  # The friendly name first, as people rename it.
        self._firings: dict[str, NDArray[np.float64]] = {}
        guess = "by its name, as it is in no area" if areas else ""
        for entity in history.entity_ids:
            friendly = history.friendly_names.get(entity, "")
            role = names.role_of(entity, history.device_classes.get(entity, ""), friendly)
            if role is None or entity.startswith(PLACEHOLDER_LIGHT):
                continue
            times, states = history.changes(entity)
            self._names[entity] = [names.words_of(friendly), names.id_words(entity)]
            self._firings[entity] = times[states == history.state_code(ON)]
            seen = {history.state_names[state] for state in np.unique(states)} - {UNAVAILABLE}
            area = names.words_of(areas[entity]) or ("area",) if entity in areas else ()
            if any(map(names.is_outside_rooms, [area] if area else self._names[entity])):
                self.unplaced.append(Listing(role, entity, "seems not to be in one room indoors"))
            elif role != "illuminance" and seen and not seen & {ON, OFF}:
                self.unplaced.append(Listing(role, entity, "is never on or off"))
            elif area:
                self._add(self._room_for(area), Listing(role, entity))
            else:
                self.found.append(Listing(role, entity, guess))

    def _room_for(self, area: Words) -> Words:
        """Return an area's room, so spelled that an entity's name can find it."""
        [room, *_] = [*names.rooms_named(area), area]
        if self.titles.setdefault(room, area) != area:
            room = ("area", *area)
            self.titles[room] = area
        return room

    def place_sensor(self, listing: Listing) -> None:
        """Put a motion or presence sensor in the room that it names."""
        telling = [names.telling_words(words) for words in self._names[listing.entity]]
        named = self._rooms_named(listing.entity) or [words for words in telling if words]
        if named:
            self._add(named[0], listing)
        else:
            self._nameless.append(listing)

    def place_nameless_sensors(self) -> None:
        """From the busiest down, each joins the room that it fires with, or starts a new one."""
        numbered = 0
        for listing in sorted(self._nameless, key=lambda one: -len(self._firings[one.entity])):
            vote = _CASAS_SENSOR if names.is_casas(listing.entity) else _SENSOR
            if not self._add_by_timing(listing, vote):
                if len(self.rooms) >= ROOMS.most:
                    self.unplaced.append(listing._replace(note="no room is left for it"))
                    continue
                numbered += 1
                note = "its name gives no room; rename this one"
                self._add(("room", f"{numbered:02}"), listing._replace(note=note))

    def place_other(self, listing: Listing) -> None:
        """Put a light, a door or a light sensor where its name, device or timing says."""
        named = self._rooms_named(listing.entity)
        # Home Assistant numbers a second entity of one name, as in light.hall_2.
        named = [r[:-1] if r not in self.rooms and r[:-1] in self.rooms else r for r in named]
        known = [room for room in dict.fromkeys(named) if room in self.rooms]
        spoken = {word for words in self._names[listing.entity] for word in words}
        within = [room for room in self.rooms if spoken.issuperset(room) and not named]
        if rooms := known or sorted(within, key=len)[-1:]:
            for room in rooms[: 2 if listing.role == "doors" else 1]:
                self._add(room, listing)
        elif not self._add_by_device(listing):
            # A light in a room with no sensor is switched while its neighbours see motion.
            elsewhere = named and not any(set(named[0]) < set(room) for room in self.rooms)
            if listing.role == "lights" and elsewhere:
                self._add(named[0], listing)
            elif not self._add_by_timing(listing, _DOOR if listing.role == "doors" else _LIGHT):
                self.unplaced.append(listing._replace(note="nothing tells which room it is in"))

    def _rooms_named(self, entity: str) -> list[Words]:
        return next(filter(None, map(names.rooms_named, self._names[entity])), [])

    def _add(self, room: Words, listing: Listing) -> None:
        self.rooms.setdefault(room, DraftRoom()).listings.append(listing)

    def _add_by_device(self, listing: Listing) -> bool:
        if listing.role != "illuminance":
            return False
        device = names.device_of(self._names[listing.entity][1])
        for words, room in self.rooms.items():
            for sensor in room.of(*_SENSORS):
                if device and device == names.device_of(self._names[sensor][1]):
                    self._add(words, listing._replace(note=f"on one device with {sensor}"))
                    return True
        return False

    def _add_by_timing(self, listing: Listing, vote: _Vote) -> bool:
        """Let each of an entity's firings vote for the room whose sensor fired nearest in time."""
        firings, rooms = self._firings[listing.entity], list(self.rooms)
        if len(firings) < _FEWEST_FIRINGS:
            return False
        nearest_s, nearest = np.full(len(firings), float(vote.within_s)), np.full(len(firings), -1)
        for number, room in enumerate(self.rooms.values()):
            for sensor in room.of(*_SENSORS):
                gaps_s = _gaps_s(firings, self._firings[sensor])
                nearest[gaps_s < nearest_s] = number
                nearest_s = np.minimum(nearest_s, gaps_s)
        votes = Counter(nearest[nearest >= 0].tolist()).most_common(vote.most_rooms)
        winners = [(room, n / len(firings)) for room, n in votes if n > vote.share * len(firings)]
        for number, share in winners:
            note = f"by timing: {share:.0%} of its use comes with motion here"
            self._add(rooms[number], listing._replace(note=note))
        return bool(winners)


def _gaps_s(times: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far each of `times` is from the nearest of the sorted `others`."""
    padded = np.concatenate([[-np.inf], others, [np.inf]])
    after = np.searchsorted(padded, times)
    gaps_s: NDArray[np.float64] = np.minimum(times - padded[after - 1], padded[after] - times)
    return gaps_s
