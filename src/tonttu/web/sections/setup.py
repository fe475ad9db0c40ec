"""Setting up: the rooms, their sensors and lights, and the household.

Connections, rule files and what may command a lock are for home.toml alone. So whoever can use the
page cannot send the home's token elsewhere.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import tomlkit

from tonttu.agent import Mode
from tonttu.core import InputError, Limit
from tonttu.home.config import ROLES, Room
from tonttu.live.editing import with_room
from tonttu.web.section import Done, Section, Visit, link
from tonttu.web.sections.candidates import OF_ONE_ROOM, ROLE_WORDS, candidates
from tonttu.web.wording import heading

section = Section("Setup")
_NAME = Limit("characters in a room's name", 100)
_ANSWERS = {"": None, "yes": True, "no": False}


class Number(NamedTuple):
    """A numeric setting. Left empty, it has its default."""

    label: str
    hint: str


_OF_A_ROOM = {
    "lamp_watts": Number("Watts", "All of the room's lights together, for the savings."),
    "dark_below_lux": Number("Dark below, lux", "Used only with a light sensor."),
}
_OF_THE_HOME = {
    "residents": Number("Residents", "Left empty, it is learned."),
    "pets": Number("Pets that set off sensors", "Left empty, it is learned."),
    "dark_cost": Number(
        "Cost of being left in the dark", "In hours of wasted light. Higher keeps lights on longer."
    ),
    "latitude": Number("Latitude", "With the longitude, it tells when the sun is up."),
    "longitude": Number("Longitude", "East is positive."),
    "lamp_watts": Number("Watts in a room", "For rooms that do not state their own."),
    "price_per_kwh": Number("Price of a kWh", "For the savings."),
}


@section.page("setup")
async def setup(visit: Visit) -> dict[str, Any]:
    service = visit.service
    people = {entity.id for entity in service.entities() if entity.id.startswith("person.")}
    return {
        "roles": ROLE_WORDS,
        "numbers": _OF_THE_HOME,
        "people": sorted(people.union(service.home.people if service.home else ())),
        "zones": _zones(),
    }


@section.page("setup-room")
async def setup_room(visit: Visit) -> dict[str, Any]:
    service, name = visit.service, _room_name(visit)
    rooms = service.home.rooms if service.home else {}
    return {
        "name": name,
        "new": name not in rooms,
        "promoted": any(x.name == name and x.mode is not Mode.SHADOW for x in service.rooms()),
        "room": rooms.get(name, Room()),
        "roles": ROLE_WORDS,
        "candidates": {role: candidates(service, name, role) for role in ROLES},
        "numbers": _OF_A_ROOM,
        "answers": {answer: text for text, answer in _ANSWERS.items()},
        "zones": _zones(),
    }


@section.action("save-room")
async def save_room(visit: Visit) -> Done:
    service, name = visit.service, _room_name(visit)
    settings = {
        **{role: visit.texts(role) for role in ROLES},
        **{key: _ANSWERS[visit.choice(key, _ANSWERS, "answer")] for key in ("daylight", "sleep")},
        **_numbers(visit, _OF_A_ROOM),
    }
    file: Any = tomlkit.parse(with_room(service.home_path, name, settings, visit.text("timezone")))
    for other, room in service.home.rooms.items() if service.home else ():
        for role in OF_ONE_ROOM if other != name and other in file["rooms"] else ():
            if (moved := {*visit.texts(role)}) & {*getattr(room, role)}:
                file["rooms"][other][role] = [x for x in getattr(room, role) if x not in moved]
    with _by_labels(_OF_A_ROOM):
        await service.save_home(tomlkit.dumps(file))
    return Done(f"{heading(name)} is saved.", link("setup"))


@section.action("remove-room")
async def remove_room(visit: Visit) -> Done:
    rooms = visit.service.home.rooms if visit.service.home else {}
    name = visit.choice("name", rooms, "room")
    if len(rooms) == 1:
        raise InputError("a home needs a room; add another before you remove this one")
    await visit.service.edit_room(name, None)
    return Done(f"{heading(name)} is removed.", link("setup"))


@section.action("save-home")
async def save_home(visit: Visit) -> Done:
    texts = {key: visit.text(key).strip() or None for key in ("timezone", "currency")}
    numbers = _numbers(visit, _OF_THE_HOME)
    with _by_labels(_OF_THE_HOME):
        await visit.service.edit_home({**texts, **numbers, "people": visit.texts("people")})
    return Done("The settings are saved.")


@section.action("draft")
async def draft(visit: Visit) -> Done:
    service = visit.service
    if service.home_text():
        raise InputError("there is a home.toml already, and a draft would replace it")
    if (text := await service.draft_home()) is None:
        raise InputError(f"the rooms cannot be told from {service.link.name}; add them one by one")
    await service.save_home(text)
    return Done("These rooms are a first guess, so check them.", link("setup"))


def _room_name(visit: Visit) -> str:
    """Return the room that is meant, which may be typed as its heading shows it, or a new one."""
    name, rooms = visit.text("name"), visit.service.home.rooms if visit.service.home else {}
    if name in rooms:
        return name
    if not (name := " ".join(name.split())):
        raise InputError("a room needs a name")
    _NAME.check(len(name))
    return {heading(room).casefold(): room for room in rooms}.get(heading(name).casefold(), name)


def _numbers(visit: Visit, numbers: Mapping[str, Number]) -> dict[str, float | None]:
    return {key: visit.number(key, repr(number.label)) for key, number in numbers.items()}


@contextmanager
def _by_labels(numbers: Mapping[str, Number]) -> Iterator[None]:
    """Say a refused change in the form's words, and not by a line that was never written."""
    try:
        yield
    except InputError as error:
        fault = error.fault.replace(", with no quotes", "")
        for key, number in numbers.items():
            fault = fault.replace(repr(key), repr(number.label))
        if any(repr(number.label) in fault for number in numbers.values()):
            raise InputError(fault) from None
        raise


@cache
def _zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})
