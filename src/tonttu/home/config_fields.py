"""The kinds of value that `home.toml` holds."""

import re
from datetime import time
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from tonttu.core import InputError, did_you_mean
from tonttu.core.toml_file import folded

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_WORDS = {
    **{word: (day,) for day in DAYS for word in (day, day[:3])},
    **{"weekdays": DAYS[:5], "weekends": DAYS[5:], "weekend": DAYS[5:], "daily": DAYS},
}
_CLOCK = re.compile(r"(\d\d?)[:.]([0-5]\d)(?::([0-5]\d))?")

Keys = tuple[str | int, ...]


class Table(BaseModel):
    """A table of the file. It cannot be changed, and it refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _respell_keys(cls, given: Any) -> Any:
        """Take "Opt-in" for "opt_in", unless the table has both."""
        if not isinstance(given, dict):
            return given
        free = cls.model_fields.keys() - given.keys()
        own = {folded(key): key for key in given if folded(key) in free}
        respelled = {key: field for field, key in own.items()}
        return {respelled.get(key, key): value for key, value in given.items()}


class Conflict(InputError):
    """Settings that are each valid but do not go together. `keys` leads to the one to blame."""

    def __init__(self, fault: str, keys: Keys) -> None:
        super().__init__(fault)
        self.keys = keys


def attribute(entity: str, key: str) -> str:
    """Return the name by which deciders read or command one attribute of an entity."""
    return f"{entity}:{key}"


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
    return (value,) if isinstance(value, str | Path) else value


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path) if info.context else path


def _days(words: tuple[str, ...]) -> tuple[str, ...]:
    for word in words or ("",):
        if word.strip().lower() not in _DAY_WORDS:
            hint = did_you_mean(word, _DAY_WORDS) or ' Write such as ["mon", "tue"] or "weekdays".'
            raise InputError(f"{word!r} is not a day.{hint}")
    named = {day for word in words for day in _DAY_WORDS[word.strip().lower()]}
    return tuple(day for day in DAYS if day in named)


def _clock(value: Any) -> time:
    if isinstance(value, time):
        return value
    if isinstance(value, str) and (found := _CLOCK.fullmatch(value.strip())):
        hour, minute, second = map(int, found.groups("0"))
        if hour < 24 or (hour, minute, second) == (24, 0, 0):
            return time(hour % 24, minute, second)
    raise InputError(f'{value!r} is not a time on the 24-hour clock, in quotes, such as "06:30"')


def _state(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _states(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


def by_entity(table: Any) -> Any:
    """Return a table with whole entity ids as its keys, which TOML splits if they lack quotes.

    >>> by_entity({"light": {"hall": "on"}, "Switch.Fan": "off"})
    {'light.hall': 'on', 'switch.fan': 'off'}
    """
    if not isinstance(table, dict):
        return table
    joined = {}
    for key, value in table.items():
        split = "." not in key and isinstance(value, dict) and value
        for name, inner in value.items() if split else [("", value)]:
            entity = f"{key}.{name}".removesuffix(".").strip().lower()
            if entity in joined:
                raise InputError(f"{entity!r} is given twice")
            joined[entity] = inner
    return joined


EntityId = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Entities = Annotated[tuple[EntityId, ...], BeforeValidator(_listed)]
Files = Annotated[
    tuple[Annotated[Path, AfterValidator(_beside_the_file)], ...], BeforeValidator(_listed)
]
Positive = Annotated[float, Field(strict=True, gt=0)]
NotNegative = Annotated[float, Field(strict=True, ge=0)]
Days = Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_days)]
Clock = Annotated[time, BeforeValidator(_clock)]
State = Annotated[str, BeforeValidator(_state)]
States = Annotated[tuple[State, ...], BeforeValidator(_states), Field(min_length=1)]
Conditions = Annotated[dict[str, States], BeforeValidator(by_entity)]
Settings = Annotated[dict[str, State], BeforeValidator(by_entity)]
