"""The `[heating]` table of home.toml."""

from datetime import time
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tonttu.core import InputError
from tonttu.home.config_fields import Clock, Conflict, EntityId, Positive, Table, attribute
from tonttu.home.heating.units import Unit

HEAT, COOL = "heat", "cool"
SIGNS = {HEAT: 1, COOL: -1}  # Cooling is heating with every temperature negated.
_DEFAULTS_C = {
    **{"frost": 7.0, "setback": 15.0, "ceiling": 25.0},
    **{"cool_floor": 18.0, "cool_setback": 29.0, "cool_ceiling": 32.0},
}
_ORDERS = {
    HEAT: ("frost", "setback", "sleep", "comfort", "ceiling"),
    COOL: ("cool_floor", "cool_comfort", "cool_setback", "cool_ceiling"),
}


def _unit(name: Any) -> Unit:
    if unit := Unit.named(name):
        return unit
    raise InputError(f'{name!r} is not a unit of temperature; write "C" or "F"')


def _room_temperature(degrees: float) -> float:
    if not 4 <= Unit.of_setting(degrees).to_celsius(degrees) <= 35:
        raise InputError(f"{degrees:g} is not from 4 to 35 °C, nor from 40 to 95 °F")
    return degrees


def _climate(entity: str) -> str:
    if not entity.startswith("climate."):
        raise InputError(f"{entity!r} is not a thermostat, whose id starts with 'climate.'")
    return entity


Degrees = Annotated[float, Field(strict=True), AfterValidator(_room_temperature)]


class Zone(Table):
    """A room's thermostat. Its temperatures are as the owner wrote them; see `celsius`."""

    thermostat: Annotated[EntityId, AfterValidator(_climate)]
    serves: tuple[str, ...] = ()  # Whose use counts.
    sensor: EntityId | None = None  # None is the thermostat's own reading.
    heater: EntityId | None = None  # On or off, or a valve's percent. None is `hvac_action`.
    meter: EntityId | None = None  # The heater's power, in W or kW.
    power_w: Positive | None = None  # What is paid for while it runs flat out.
    step: Annotated[Positive, Field(ge=0.1, le=2)] | None = None  # In the thermostat's unit.
    comfort: Degrees | None = None  # None is the owner's usual setting.
    sleep: Degrees | None = None
    setback: Degrees | None = None
    frost: Degrees | None = None
    ceiling: Degrees | None = None
    cool_comfort: Degrees | None = None
    cool_setback: Degrees | None = None
    cool_floor: Degrees | None = None
    cool_ceiling: Degrees | None = None

    @property
    def set_point(self) -> str:
        """The name under which the thermostat's target is read and commanded."""
        return attribute(self.thermostat, "temperature")

    def celsius(self, key: str) -> float | None:
        """Return one of the temperatures in °C, if it is given."""
        given: float | None = getattr(self, key)
        return given and Unit.of_setting(given).to_celsius(given)

    def bound(self, key: str) -> float:
        """Return a limit or a setback in °C. A default gives way to the temperatures given."""
        order = next(order for order in _ORDERS.values() if key in order)
        lower, upper = (
            [celsius for other in part if (celsius := self.celsius(other))]
            for part in (order[: order.index(key) + 1], order[order.index(key) :])
        )
        return min([max([_DEFAULTS_C[key], *lower]), *upper])

    def limits(self, mode: str) -> tuple[float, float]:
        """Return the lowest and highest set point in °C that the guard lets through."""
        order = _ORDERS[COOL if mode == COOL else HEAT]
        return self.bound(order[0]), self.bound(order[-1])


class Heating(Table):
    """The home's thermostats, by room, and what they share."""

    unit: Annotated[Unit, BeforeValidator(_unit)] | None = None  # None is "ask the thermostat".
    outdoors: EntityId | None = None  # A temperature sensor or a weather entity.
    price_per_kwh: Positive | None = None  # None is the home's.
    prices: dict[Clock, Positive] = Field(default_factory=dict)  # Each holds from its time on.
    writes_per_day: Annotated[int, Field(strict=True, ge=6, le=96)] = 24
    stale_hours: Annotated[Positive, Field(ge=0.5, le=48)] = 6
    rooms: dict[str, Zone]

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.prices and self.price_per_kwh:
            raise Conflict("give 'prices' or 'price_per_kwh', and not both", ("heating", "prices"))
        rooms: dict[str, str] = {}
        for name, zone in self.rooms.items():
            keys = "heating", "rooms", name
            if (other := rooms.setdefault(zone.thermostat, name)) != name:
                fault = f"{zone.thermostat!r} is already in room {other!r}; list it once"
                raise Conflict(fault, (*keys, "thermostat"))
            for order in _ORDERS.values():
                given = [(key, x) for key in order if (x := zone.celsius(key))]
                for at, (key, celsius) in enumerate(given):
                    degrees = getattr(zone, key)
                    if self.unit not in (None, Unit.of_setting(degrees)):
                        fault = f"{degrees:g} {self.unit} is no temperature for a room"
                        raise Conflict(fault, (*keys, key))
                    if at and celsius < given[at - 1][1]:
                        raise Conflict(f"{key!r} is below {given[at - 1][0]!r}", (*keys, key))
        return self

    def price_at(self, clock: time) -> float | None:
        """Return the price of a kWh at a time of day, if this table gives it."""
        if not self.prices:
            return self.price_per_kwh
        begun = [start for start in self.prices if start <= clock]
        return self.prices[max(begun or self.prices)]
