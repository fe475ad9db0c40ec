"""The home as its owner describes it in `home.toml`."""

import reprlib
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tonttu.core import InputError, Limit, Place, did_you_mean
from tonttu.core.toml_file import TomlFile, folded
from tonttu.home.config_checks import check_possible, sure_vetoes, warn_of_veto
from tonttu.home.config_fields import (
    DAYS,
    Clock,
    Conditions,
    Conflict,
    Days,
    Entities,
    EntityId,
    Files,
    Keys,
    NotNegative,
    Positive,
    Settings,
    State,
    States,
    Table,
    by_entity,
)
from tonttu.home.config_fields import find_zone as find_zone
from tonttu.home.connections import HomeAssistantSettings, MqttSettings, PlainEntity
from tonttu.home.heating.settings import Heating, Zone

ROOMS = Limit("rooms", 64)
MOST_DARK_COST = 1000
ROLES = ("motion", "presence", "doors", "lights", "illuminance")
PLACEHOLDER_LIGHT = "light.placeholder_"  # Starts the id of a light that `tonttu init` made up.

_MOST_ROOMS = {"doors": 2, "illuminance": ROOMS.most}
_SHARING = ("it can be in one room only", "a door can be in two rooms at most")
_NO_ROOMS = "there are no rooms; add a table such as [rooms.kitchen]"
_NO_ZONE = """'timezone' is missing; start the file with a line such as timezone = "Europe/Oslo\""""
_MISSING = {"rooms": _NO_ROOMS, "timezone": _NO_ZONE}
_RULES = {
    "bool_type": "should be true or false, with no quotes",
    "dict_type": "should be tables such as {example}",
    "float_type": "should be a number, with no quotes",
    "int_type": "should be a whole number, with no quotes",
    "model_type": "should be a table, such as {example}",
    "path_type": "should be file names in quotes",
    "string_too_short": "should not be empty",
    "too_short": "should not be empty",
    "string_type": "should be text in quotes",
    "tuple_type": "should be a list of text in quotes, in square brackets",
}
_Kind = Annotated[Literal["plain", "lock", "garage", "alarm", "oven"], BeforeValidator(folded)]


class Room(Table):
    """One room's sensors and lights, by entity id in lower case."""

    motion: Entities = ()
    presence: Entities = ()  # Radar, which holds while someone sits still.
    doors: Entities = ()
    lights: Entities = ()
    illuminance: Entities = ()
    lamp_watts: Positive | None = None  # The room's lights together.
    dark_below_lux: NotNegative = 50
    daylight: StrictBool | None = None  # Has it windows? None is "not stated".
    sleep: StrictBool | None = None  # May someone sleep here? None is "learn it".
    late_s: Annotated[NotNegative, Field(le=120)] = 0  # From entering until a sensor reports it.
    regulate: StrictBool = False  # Its dimmers hold its light sensors at a set point.


class Device(Table):
    """Something that rules, schedules and goals may command."""

    room: str | None = None
    kind: _Kind | None = None  # None is "guess it".
    opt_in: StrictBool = False  # A kind other than plain is commanded only with this.
    watts: NotNegative | None = None  # While it is on.
    states: States | None = None  # The only states and actions that it may be given.


class Span(Table):
    """A schedule: a span of the wall clock, and what devices should be during it and after it."""

    start: Clock
    end: Clock
    days: Days = DAYS  # On which it starts.
    during: Settings = Field(default_factory=dict)
    after: Settings = Field(default_factory=dict)


class DeviceAction(Table):
    """A step that goals may take: a state or a call for a device, with what it needs and does."""

    device: EntityId
    state: State | None = None  # What the device is set to or, with a call, comes to.
    call: str | None = None
    data: dict[str, StrictBool | int | float | str | tuple[int | float | str, ...]] = Field(
        default_factory=dict
    )
    needs: Conditions = Field(default_factory=dict)
    effects: Settings = Field(default_factory=dict)
    seconds: Positive | None = None  # To wait for its states. None is "by the kind of device".
    cost: Annotated[Positive, Field(le=10**6)] = 1

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if self.state is None and not (self.call and self.effects):
            raise InputError("an action needs a 'state', or a 'call' with 'effects' to confirm it")
        if self.data and not self.call:
            raise InputError("'data' needs a 'call' beside it, such as call = \"turn_on\"")
        return self


class Goal(Table):
    """States to reach, in whatever order the actions need."""

    want: Annotated[Conditions, Field(min_length=1)]
    keep_minutes: NotNegative = 15  # For how long its lights then stay as it set them.


class Home(Table):
    """A home's rooms and settings. Where a setting is None, a report labels what it assumes."""

    timezone: Annotated[str, AfterValidator(lambda name: find_zone(name).key)]
    residents: Annotated[int, Field(strict=True, ge=1)] | None = None
    pets: Annotated[int, Field(strict=True, ge=0)] | None = None
    people: Entities = ()  # Entities that say "home" while a resident is in.
    latitude: Annotated[float, Field(strict=True, ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(strict=True, ge=-180, le=180)] | None = None
    dark_cost: Annotated[NotNegative, Field(le=MOST_DARK_COST)] = 0.25
    lamp_watts: Positive | None = None
    price_per_kwh: NotNegative | None = None
    currency: str | None = None
    rules: Files = ()
    limits: Files = ()  # More rules for the guard.
    sensors: Entities = ()  # Entities in no room that rules may see.
    rooms: dict[str, Room]
    devices: Annotated[dict[str, Device], BeforeValidator(by_entity)] = Field(default_factory=dict)
    schedules: dict[str, Span] = Field(default_factory=dict)
    actions: dict[str, DeviceAction] = Field(default_factory=dict)
    goals: dict[str, Goal] = Field(default_factory=dict)
    heating: Heating | None = None
    home_assistant: HomeAssistantSettings | None = None
    mqtt: MqttSettings | None = None

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        for given, other in (("latitude", "longitude"), ("longitude", "latitude")):
            if getattr(self, given) is not None and getattr(self, other) is None:
                raise Conflict(f"'{given}' needs '{other}' beside it", (given,))
        if not self.rooms:
            raise Conflict(_NO_ROOMS, ("rooms",))
        ROOMS.check(len(self.rooms))
        for name, own in self.rooms.items():
            if own.regulate and not (own.lights and own.illuminance):
                fault = "'regulate' needs the room's 'lights' and 'illuminance' beside it"
                raise Conflict(fault, ("rooms", name, "regulate"))
        uses: dict[str, list[tuple[str, str]]] = {}
        for name, role, index, entity in _listings(self):
            earlier = uses.setdefault(entity, [])
            clashes = [use for use in earlier if use[0] == name or use[1] != role]
            if clashes or len(earlier) >= _MOST_ROOMS.get(role, 1):
                room, key = (clashes or earlier)[-1]
                rule = "list it once" if clashes else _SHARING[role == "doors"]
                fault = f"{entity!r} is already under '{key}' in room {room!r}; {rule}"
                raise Conflict(fault, ("rooms", name, role, index))
            earlier.append((name, role))
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for entity, device in self.devices.items():
            if device.room is not None and device.room not in self.rooms:
                fault = f"there is no room {device.room!r}.{did_you_mean(device.room, self.rooms)}"
                raise Conflict(fault, ("devices", entity, "room"))
        for name, zone in self.heating.rooms.items() if self.heating else ():
            for room, *keys in [(name,), *((room, "serves") for room in zone.serves)]:
                if room not in self.rooms:
                    fault = f"there is no room {room!r}.{did_you_mean(room, self.rooms)}"
                    raise Conflict(fault, ("heating", "rooms", name, *keys))
        for name, span in self.schedules.items():
            for key, settings in (("during", span.during), ("after", span.after)):
                for entity in settings:
                    if fault := self.why_unlisted(entity):
                        raise Conflict(fault, ("schedules", name, key, entity))
        return self

    @model_validator(mode="after")
    def _check_goals(self) -> Self:
        seen: list[tuple[Keys, Collection[str]]]
        seen = [(("goals", name, "want"), goal.want) for name, goal in self.goals.items()]
        for name, action in self.actions.items():
            if fault := self.why_unlisted(action.device):
                raise Conflict(fault, ("actions", name, "device"))
            seen += [(("actions", name, key), getattr(action, key)) for key in ("needs", "effects")]
        listed = self.entity_ids
        for keys, entities in seen:
            for entity in entities:
                if entity not in listed:
                    way_out = did_you_mean(entity, listed) + " List it as a device or a sensor."
                    raise Conflict(f"{entity!r} is not listed.{way_out}", (*keys, entity))
        return self

    def why_unlisted(self, entity: str) -> str:
        """Say why `entity` may not be commanded, or return "" if the file lists it for that."""
        if entity in self.devices or entity in self.outputs:
            return ""
        hint = did_you_mean(entity, self.outputs)
        return f'{entity!r} is not a listed light or device.{hint} Add [devices."{entity}"] for it.'

    @property
    def outputs(self) -> tuple[str, ...]:
        """All that may be commanded: the rooms' lights, and the devices."""
        lights = (light for room in self.rooms.values() for light in room.lights)
        return tuple(dict.fromkeys([*lights, *self.devices]))

    @property
    def zone(self) -> ZoneInfo:
        """The home's time zone."""
        return ZoneInfo(self.timezone)

    @property
    def entity_ids(self) -> frozenset[str]:
        """Every entity that the file lists."""
        return frozenset(entity for _, entity in self.mentions())

    def mentions(self) -> Iterator[tuple[Keys, str]]:
        """Yield each entity that the file lists, with the keys that lead to it."""
        for room, role, index, entity in _listings(self):
            yield ("rooms", room, role, index), entity
        for key, entities in (("people", self.people), ("sensors", self.sensors)):
            yield from (((key, index), entity) for index, entity in enumerate(entities))
        yield from ((("devices", entity), entity) for entity in self.devices)


_TABLES: dict[str, tuple[type[BaseModel], str]] = {
    "rooms": (Room, "[rooms.kitchen]"),
    "devices": (Device, '[devices."switch.fan"]'),
    "schedules": (Span, "[schedules.night]"),
    "actions": (DeviceAction, "[actions.start-the-projector]"),
    "goals": (Goal, "[goals.film-night]"),
    "heating": (Heating, "[heating.rooms.living]"),
    "home_assistant": (HomeAssistantSettings, "[home_assistant]"),
    "mqtt": (MqttSettings, "[mqtt]"),
}


def read_home(path: str | PathLike[str]) -> Home:
    """Read `home.toml`. A mistake raises `InputError` with its line, column and cause."""
    file = TomlFile.read(path)
    try:
        home = Home.model_validate(file.data, context={"folder": Path(path).parent})
        check_possible(home)
    except Conflict as conflict:
        raise InputError(conflict.fault, _place(file, conflict.keys)) from None
    except ValidationError as failure:
        # A misspelt key also makes a missing one, and the misspelling is the better clue.
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _explain(errors[0], file) from None
    for keys, fault in sure_vetoes(home):
        warn_of_veto(fault, _place(file, keys))
    return home


def missing_entities(
    path: str | PathLike[str], home: Home, known_ids: Collection[str]
) -> list[InputError]:
    """Return an error, placed in the file at `path`, for each entity not among `known_ids`.

    A placeholder light or a notifier is in no history, and is not reported.
    """
    file, listed, errors = TomlFile.read(path), home.entity_ids, []
    known = {entity.lower() for entity in known_ids}
    for keys, entity in home.mentions():
        if entity not in known and not entity.startswith((PLACEHOLDER_LIGHT, "notify.")):
            domain = entity[: entity.find(".") + 1]
            # A shared domain makes any two ids look alike, so only the rest is compared.
            rests = [other.removeprefix(domain) for other in sorted(known - listed)]
            near = get_close_matches(entity.removeprefix(domain), rests, n=1, cutoff=0.75)
            choices = [
                choice for rest in near for choice in (domain + rest, rest) if choice in known
            ]
            fault = f"{entity!r} is not in the history.{did_you_mean(entity, choices)}"
            errors.append(InputError(fault, _place(file, keys)))
    return errors


def _listings(home: Home) -> Iterator[tuple[str, str, int, str]]:
    """Yield (room, role, position in that role's list, entity) for each mention of an entity."""
    for name, room in home.rooms.items():
        for role in ROLES:
            for index, entity in enumerate(getattr(room, role)):
                yield name, role, index, entity


def _place(file: TomlFile, keys: Keys) -> Place:
    """Return where `keys` lead, whether or not an entity id among them was written in quotes."""
    split = [part for key in keys for part in (key.split(".") if isinstance(key, str) else [key])]
    return max(file.place(keys), file.place(split))


def _explain(error: ErrorDetails, file: TomlFile) -> InputError:
    """Say one of pydantic's errors in the words of the file."""
    keys, cause = error["loc"], error.get("ctx", {}).get("error")
    key = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if isinstance(cause, InputError):
        keys = cause.keys if isinstance(cause, Conflict) else keys or ("rooms",)
        return InputError(cause.fault, _place(file, keys))
    table, example = _TABLES.get(str(keys[0]), (Home, ""))
    if key in ("during", "after", "want", "needs", "effects", "data") and len(keys) == 3:
        example = '{ "light.hall" = "on" }' if key != "data" else "{ brightness_pct = 30 }"
    if keys[:2] == ("mqtt", "entities"):
        table, example = PlainEntity, '[mqtt.entities."light.hall"]'
    if keys[:2] == ("heating", "rooms"):
        table = Zone
    if keys[:2] == ("heating", "prices"):
        example = '{ "07:00" = 0.30, "23:00" = 0.12 }'
    if error["type"] == "missing" and keys == ("heating", "rooms"):
        fault = f"[heating] needs a thermostat, under a table such as {example}"
    elif error["type"] == "missing":
        fault = _MISSING.get(key, f"{key!r} is missing")
    elif error["type"] == "extra_forbidden":
        fault = f"unknown key {key!r}.{_way_out(key, table)}"
    else:
        rule = _RULES.get(error["type"], "").format(example=example)
        rule = rule or error["msg"].removeprefix("Input ")
        secret = table in (HomeAssistantSettings, MqttSettings)  # A URL may hold a password.
        fault = f"{key!r} {rule}" + ("" if secret else f", not {reprlib.repr(error['input'])}")
    return InputError(fault, _place(file, keys))


def _way_out(key: str, here: type[BaseModel]) -> str:
    if here is Home and key in Room.model_fields:
        return " It belongs under a [rooms.NAME] line."
    if here is not Home and key in Home.model_fields:
        return " It belongs above the first [rooms.NAME] line, and every other [table]."
    return did_you_mean(key, here.model_fields) or f" The keys are {', '.join(here.model_fields)}."
