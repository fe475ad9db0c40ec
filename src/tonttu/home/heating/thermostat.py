"""A room's thermostat and sensors, as their latest readings show them."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from tonttu.home.config_fields import attribute
from tonttu.home.heating.settings import Heating, Zone
from tonttu.home.heating.units import Unit
from tonttu.home.history import OFF, ON

Readings = Mapping[str, Hashable]

_STEPS = {Unit.CELSIUS: 0.5, Unit.FAHRENHEIT: 1.0}
_ACTIVITY = {ON: 1.0, "heating": 1.0, "cooling": 1.0, "heat": 1.0, "cool": 1.0, OFF: 0, "idle": 0}
_INDOORS_C, _OUTDOORS_C = (-10, 50), (-70, 60)  # A reading outside these is a sensor's fault.


class Sample(NamedTuple):
    """What is known of a room at one moment, in °C. What is not known is NaN."""

    temperature: float
    set_point: float
    outdoors: float
    activity: float  # The heater's or cooler's, from 0 to 1.
    power_w: float


def number(value: Hashable) -> float:
    """Return a reading as a finite number, or else NaN."""
    try:
        found = float(str(value))
    except ValueError:
        return math.nan
    return found if math.isfinite(found) else math.nan


class Thermostat:
    """Reads one room, and converts between °C and what its thermostat takes."""

    def __init__(self, heating: Heating, zone: Zone) -> None:
        self.zone, self._unit = zone, heating.unit
        self._attributes = {
            key: attribute(zone.thermostat, key)
            for key in ("temperature_unit", "target_temp_step", "min_temp", "max_temp")
        }
        self.sensor, self._sensor_unit = _temperature_names(zone.sensor or zone.thermostat)
        self._outdoors = _temperature_names(heating.outdoors) if heating.outdoors else ("", "")
        self._activity = zone.heater or attribute(zone.thermostat, "hvac_action")
        self._meter = (zone.meter, _unit_name(zone.meter)) if zone.meter else ("", "")
        units = [self._sensor_unit, self._outdoors[1], self._meter[1]]
        self.facts = {*self._attributes.values(), *units} - {""}  # They hardly ever change.
        changing = [zone.thermostat, zone.set_point, self.sensor, self._activity]
        self.names = {*changing, self._outdoors[0], self._meter[0], *self.facts} - {""}

    def unit(self, readings: Readings) -> Unit:
        """Return the unit that it reports, or home.toml's, or the one that its set point shows."""
        reported = Unit.named(readings.get(self._attributes["temperature_unit"]))
        return reported or self._unit or Unit.of_setting(number(readings.get(self.zone.set_point)))

    def step(self, readings: Readings) -> float:
        """Return the least change that it takes, in its own unit."""
        reported = number(readings.get(self._attributes["target_temp_step"]))
        return self.zone.step or (
            reported if 0.01 <= reported <= 5 else _STEPS[self.unit(readings)]
        )

    def span(self, readings: Readings) -> tuple[float, float]:
        """Return the lowest and highest set point that it may be given, in its own unit."""
        mode = str(readings.get(self.zone.thermostat))
        low, high = map(self.unit(readings).from_celsius, self.zone.limits(mode))
        least, most = (number(readings.get(self._attributes[x])) for x in ("min_temp", "max_temp"))
        return round(least if least > low else low, 6), round(most if most < high else high, 6)

    def setting(self, celsius: float, readings: Readings) -> float:
        """Return the nearest set point that it may be given, in its own unit."""
        step, (low, high) = self.step(readings), self.span(readings)
        steps = round(self.unit(readings).from_celsius(celsius) / step)
        steps = min(max(steps, math.ceil(low / step - 1e-6)), math.floor(high / step + 1e-6))
        return round(steps * step, 6)

    def sample(self, readings: Readings) -> Sample:
        """Return the room's readings in °C."""
        own = self.unit(readings)

        def celsius(name: str, unit_name: str, sane: tuple[int, int]) -> float:
            found = (Unit.named(readings.get(unit_name)) or own).to_celsius(
                number(readings.get(name))
            )
            return found if sane[0] <= found <= sane[1] else math.nan

        state = readings.get(self._activity)
        return Sample(
            celsius(self.sensor, self._sensor_unit, _INDOORS_C),
            celsius(self.zone.set_point, "", _INDOORS_C),
            celsius(*self._outdoors, _OUTDOORS_C),
            _ACTIVITY.get(str(state), min(max(number(state) / 100, 0), 1)),
            number(readings.get(self._meter[0]))
            * (1000 if readings.get(self._meter[1]) == "kw" else 1),
        )


def _temperature_names(entity: str) -> tuple[str, str]:
    """Return the names of an entity's temperature and of its unit."""
    key = {"climate": "current_temperature", "weather": "temperature"}.get(entity.split(".")[0])
    if key:
        return attribute(entity, key), attribute(entity, "temperature_unit")
    return entity, _unit_name(entity)


def _unit_name(entity: str) -> str:
    return attribute(entity, "unit_of_measurement")
