"""All that is learned for heating and cooling, and the text that it is kept as."""

import json
from datetime import time
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from tonttu.core.documents import Format
from tonttu.home.config import Home
from tonttu.home.heating.fitting import Trial
from tonttu.home.heating.planning import Day, Outlook, Wishes, build_day, choices_c
from tonttu.home.heating.routine import SLOTS, Routine, Situation
from tonttu.home.heating.settings import HEAT, SIGNS, Heating, Zone
from tonttu.home.heating.thermal import Floats, Response
from tonttu.home.heating.units import Unit

_FORMAT = Format("tonttu heating", optional=["rooms", "overrides"])


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Behaviour(_Data):
    """A room in one mode. Temperatures are in °C, and are negated for cooling."""

    response: Response
    trial: Trial
    comfort: float  # The owner's usual settings.
    sleep: float
    sees_heater: bool  # Whether its activity was on record, and ever said that it ran.
    duty: float  # The heater's mean activity,
    gap: float  # and the degrees of warmth that it paid for.
    outdoors: float  # Means over the history.
    temperature: float

    def wishes(self, zone: Zone, mode: str) -> Wishes:
        """Return the set points to plan by. What home.toml gives goes before what was learned."""
        sign, prefix = SIGNS[mode], "" if mode == HEAT else "cool_"
        low, high = sorted(sign * limit for limit in zone.limits(mode))
        given = zone.celsius(f"{prefix}comfort")
        comfort = sign * given if given else min(max(self.comfort, low), high)
        setback = min(sign * zone.bound(f"{prefix}setback"), comfort)
        sleep = (zone.celsius("sleep") if mode == HEAT else None) or self.sleep
        return Wishes(comfort, min(max(sleep, setback), comfort), setback)


class Override(_Data):
    """A person's change of one of our set points, as evidence on a weight."""

    time: float
    feature: str
    at_least: bool  # Or else at most.
    weight: float


class RoomModel(_Data):
    """One thermostat's room."""

    sources: str  # What it was learned from; see `sources_of`.
    unit: Unit
    mode: str  # The one that it was last in.
    power_w: float | None
    modes: dict[str, Behaviour]  # Only those that can be trusted.
    faults: dict[str, str]  # Why each other mode cannot.
    moves: list[float] = []  # The `Routine`, flattened. Empty until it is known who is where.
    use: list[float] = []
    patience: dict[str, int] = {}  # For `Silence`, by served room.

    @cached_property
    def routine(self) -> Routine:
        """When the room is used."""
        shape = 2, SLOTS, len(Situation), -1
        return Routine(np.reshape(self.moves, shape), np.reshape(self.use, shape))


class HeatingModel(_Data):
    """Each room's model, and the overrides so far."""

    format: Literal["tonttu heating"] = "tonttu heating"
    version: int = _FORMAT.version
    rooms: dict[str, RoomModel] = {}
    overrides: list[Override] = []

    def ready(self) -> dict[str, RoomModel]:
        """Return the rooms that can be planned in the mode that they were last in."""
        return {name: x for name, x in self.rooms.items() if x.moves and x.mode in x.modes}

    @classmethod
    def parse(cls, text: str | None, home: Home) -> "HeatingModel":
        """Read what `model_dump_json` gave, less the rooms that home.toml has since changed."""
        if text is None or home.heating is None:
            return cls()
        with _FORMAT.parse(text) as data:
            model = cls.model_validate(data)
        rooms = {
            name: room
            for name, room in model.rooms.items()
            if name in home.heating.rooms and room.sources == sources_of(home, home.heating, name)
        }
        return model.model_copy(update={"rooms": rooms})


def usual_day(room: RoomModel, behaviour: Behaviour, wishes: Wishes, prices: Floats) -> Day:
    """Return a room's average day of the history, more coarsely than it is planned."""
    outlook = Outlook(
        behaviour.temperature, behaviour.outdoors, 0, 1, behaviour.duty, behaviour.gap
    )
    set_points = np.array(choices_c(wishes, stores=bool(np.ptp(prices))))
    routine, phases = room.routine.usual_day(), [(0, slot) for slot in range(SLOTS)]
    return build_day(
        behaviour.response, routine, phases, prices, outlook, wishes, set_points, spacing=0.5
    )


def served_rooms(home: Home, heating: Heating, name: str) -> tuple[str, ...]:
    """Return the rooms whose use counts for a thermostat.

    That is all of them for a home's only thermostat, and where its own has no sensor to tell.
    """
    served = heating.rooms[name].serves or (name,)
    sensed = all(home.rooms[x].motion or home.rooms[x].presence for x in served)
    alone = len(heating.rooms) == 1 and not heating.rooms[name].serves
    return served if sensed and not alone else tuple(home.rooms)


def sources_of(home: Home, heating: Heating, name: str) -> str:
    """Return the settings of which a change outdates a room's model."""
    zone = heating.rooms[name]
    entities = [zone.thermostat, zone.sensor, zone.heater, zone.meter, heating.outdoors]
    return json.dumps([home.timezone, *entities, sorted(served_rooms(home, heating, name))])


def tariff(home: Home, heating: Heating) -> tuple[float | None, Floats]:
    """Return the mean price of a kWh if it is known, and each half hour's as a multiple of it."""
    clocks = (time(slot // 2, slot % 2 * 30 + 15) for slot in range(SLOTS))
    prices = np.array([heating.price_at(x) or home.price_per_kwh or 0 for x in clocks], float)
    mean = float(prices.mean())
    return (mean, prices / mean) if mean else (None, np.ones(SLOTS))
