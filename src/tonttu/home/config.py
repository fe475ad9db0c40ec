"""The home as its owner describes it in `home.toml`."""

import reprlib
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from os import PathLike
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tonttu.core import InputError, Limit, did_you_mean
from tonttu.core.toml_file import TomlFile

ROOMS = Limit("rooms", 64)
MOST_DARK_COST = 1000
ROLES = ("motion", "presence", "doors", "lights", "illuminance")
PLACEHOLDER_LIGHT = "light.placeholder_"  # Starts the id of a light that `tonttu init` made up.

_MOST_ROOMS = {"doors": 2, "illuminance": ROOMS.most}
_SHARING = ("it can be in one room only", "a door can be in two rooms at most")
_NO_ROOMS = "there are no rooms; add a table such as [rooms.kitchen]"
_NO_ZONE = """'timezone' is missing; start the file with a line such as timezone = "Europe/Oslo\""""
_RULES = {
    "bool_type": "should be true or false, with no quotes",
    "dict_type": "should be tables such as [rooms.kitchen]",
    "float_type": "should be a number, with no quotes",
    "int_type": "should be a whole number, with no quotes",
    "model_type": "should be a room's table, such as [rooms.kitchen]",
    "string_too_short": "should hold entity ids",
    "string_type": "should be text in quotes",
    "tuple_type": 'should be a list of entity ids, such as ["light.kitchen"]',
}


class _Conflict(InputError):
    """Settings that are each valid but do not go together. `keys` leads to the one to blame."""

    def __init__(self, fault: str, keys: tuple[str | int, ...]) -> None:
        super().__init__(fault)
        self.keys = keys


def find_zone(name: str) -> ZoneInfo:
    """Return the IANA time zone of this name, in any letter case.

    >>> find_zone("europe/helsinki").key
    'Europe/Helsinki'
    """
    zones = {zone.casefold(): zone for zone in available_timezones() - {"localtime"}}
    wanted = name.strip().replace(" ", "_")
    if wanted.casefold() in zones:
        return ZoneInfo(zones[wanted.casefold()])
    by_city = {zone.rpartition("/")[2]: zones[zone] for zone in sorted(zones)}
    hint = did_you_mean(by_city.get(wanted.casefold(), wanted), zones.values())
    way_out = hint or " Give a name such as 'Europe/Helsinki'."
    raise InputError(f"unknown time zone {name!r}.{way_out}")


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


_EntityId = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
_Entities = Annotated[tuple[_EntityId, ...], BeforeValidator(_listed)]
_Positive = Annotated[float, Field(strict=True, gt=0)]
_NotNegative = Annotated[float, Field(strict=True, ge=0)]


class Room(BaseModel):
    """One room's sensors and lights, by entity id in lower case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    motion: _Entities = ()
    presence: _Entities = ()  # Radar, which holds while someone sits still.
    doors: _Entities = ()
    lights: _Entities = ()
    illuminance: _Entities = ()
    lamp_watts: _Positive | None = None  # The room's lights together.
    dark_below_lux: _NotNegative = 50
    daylight: StrictBool | None = None  # Has it windows? None is "not stated".
    sleep: StrictBool | None = None  # May someone sleep here? None is "learn it".


class Home(BaseModel):
    """A home's rooms and settings. Where a setting is None, a report labels what it assumes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timezone: Annotated[str, AfterValidator(lambda name: find_zone(name).key)]
    residents: Annotated[int, Field(strict=True, ge=1)] | None = None
    pets: Annotated[int, Field(strict=True, ge=0)] | None = None
    people: _Entities = ()  # Entities that say "home" while a resident is in.
    latitude: Annotated[float, Field(strict=True, ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(strict=True, ge=-180, le=180)] | None = None
    dark_cost: Annotated[_NotNegative, Field(le=MOST_DARK_COST)] = 0.25
    lamp_watts: _Positive | None = None
    price_per_kwh: _NotNegative | None = None
    currency: str | None = None
    rooms: dict[str, Room]

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        for given, other in (("latitude", "longitude"), ("longitude", "latitude")):
            if getattr(self, given) is not None and getattr(self, other) is None:
                raise _Conflict(f"'{given}' needs '{other}' beside it", (given,))
        if not self.rooms:
            raise _Conflict(_NO_ROOMS, ("rooms",))
        ROOMS.check(len(self.rooms))
        uses: dict[str, list[tuple[str, str]]] = {}
        for name, role, index, entity in _listings(self):
            earlier = uses.setdefault(entity, [])
            clashes = [use for use in earlier if use[0] == name or use[1] != role]
            if clashes or len(earlier) >= _MOST_ROOMS.get(role, 1):
                room, key = (clashes or earlier)[-1]
                rule = "list it once" if clashes else _SHARING[role == "doors"]
                fault = f"{entity!r} is already under '{key}' in room {room!r}; {rule}"
                raise _Conflict(fault, ("rooms", name, role, index))
            earlier.append((name, role))
        return self

    @property
    def zone(self) -> ZoneInfo:
        """The home's time zone."""
        return ZoneInfo(self.timezone)

    @property
    def entity_ids(self) -> frozenset[str]:
        """Every entity that the file lists."""
        return frozenset([*self.people, *(entity for *_, entity in _listings(self))])


def read_home(path: str | PathLike[str]) -> Home:
    """Read `home.toml`. A mistake raises `InputError` with its line, column and cause."""
    file = TomlFile.read(path)
    try:
        return Home.model_validate(file.data)
    except ValidationError as failure:
        # A misspelt key also makes a missing one, and the misspelling is the better clue.
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _explain(errors[0], file) from None


def missing_entities(
    path: str | PathLike[str], home: Home, known_ids: Collection[str]
) -> list[InputError]:
    """Return an error, placed in the file at `path`, for each entity not among `known_ids`.

    A placeholder light is in no history, and is not reported.
    """
    file, listed, errors = TomlFile.read(path), home.entity_ids, []
    known = {entity.lower() for entity in known_ids}
    places: list[tuple[tuple[str | int, ...], str]]
    places = [(("rooms", room, role, at), entity) for room, role, at, entity in _listings(home)]
    places += [(("people", index), entity) for index, entity in enumerate(home.people)]
    for keys, entity in places:
        if entity not in known and not entity.startswith(PLACEHOLDER_LIGHT):
            domain = entity[: entity.find(".") + 1]
            # A shared domain makes any two ids look alike, so only the rest is compared.
            rests = [other.removeprefix(domain) for other in sorted(known - listed)]
            near = get_close_matches(entity.removeprefix(domain), rests, n=1, cutoff=0.75)
            choices = [
                choice for rest in near for choice in (domain + rest, rest) if choice in known
            ]
            fault = f"{entity!r} is not in the history.{did_you_mean(entity, choices)}"
            errors.append(InputError(fault, file.place(keys)))
    return errors


def _listings(home: Home) -> Iterator[tuple[str, str, int, str]]:
    """Yield (room, role, position in that role's list, entity) for each mention of an entity."""
    for name, room in home.rooms.items():
        for role in ROLES:
            for index, entity in enumerate(getattr(room, role)):
                yield name, role, index, entity


def _explain(error: ErrorDetails, file: TomlFile) -> InputError:
    """Say one of pydantic's errors in the words of the file."""
    keys, cause = error["loc"], error.get("ctx", {}).get("error")
    key = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if isinstance(cause, InputError):
        keys = cause.keys if isinstance(cause, _Conflict) else keys or ("rooms",)
        return InputError(cause.fault, file.place(keys))
    if error["type"] == "missing":
        fault = _NO_ROOMS if key == "rooms" else _NO_ZONE
    elif error["type"] == "extra_forbidden":
        fault = f"unknown key {key!r}.{_way_out(key, in_room=len(keys) > 1)}"
    else:
        rule = _RULES.get(error["type"]) or error["msg"].removeprefix("Input ")
        fault = f"{key!r} {rule}, not {reprlib.repr(error['input'])}"
    return InputError(fault, file.place(keys))


def _way_out(key: str, *, in_room: bool) -> str:
    here, elsewhere = (Room, Home) if in_room else (Home, Room)
    if key in elsewhere.model_fields:
        return f" It belongs {'above the first' if in_room else 'under a'} [rooms.NAME] line."
    return did_you_mean(key, here.model_fields) or f" The keys are {', '.join(here.model_fields)}."
