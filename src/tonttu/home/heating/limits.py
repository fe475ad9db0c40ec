"""What the guard asks of every set point: frost, ceiling, step and rate."""

import math

from tonttu.agent import Action, Command, Veto
from tonttu.home.heating.settings import Heating
from tonttu.home.heating.thermostat import Readings, Thermostat, number

LEAST_GAP_S = 600
HOLD_S = 3 * 3600  # For which a person's setting stands.


class ThermostatLimits:
    """A check for the guard. It binds rules and goals that set a listed thermostat too."""

    def __init__(self, heating: Heating) -> None:
        zones = heating.rooms.values()
        self._thermostats = {
            name: Thermostat(heating, zone)
            for zone in zones
            for name in (zone.thermostat, zone.set_point)
        }
        rates = [(1, LEAST_GAP_S), (heating.writes_per_day, 86_400)]
        self.rates = dict.fromkeys((zone.set_point for zone in zones), rates)

    def __call__(self, command: Command, readings: Readings) -> Veto | None:
        if (thermostat := self._thermostats.get(command.output)) is None:
            return None
        value, is_set_point = command.value, command.output == thermostat.zone.set_point
        if isinstance(value, Action) and not is_set_point:
            value = dict(value.data).get("temperature")
        if math.isnan(degrees := number(value)):
            return Veto(command, f"{value!r} is not a temperature.") if is_set_point else None
        unit, step = thermostat.unit(readings), thermostat.step(readings)
        low, high = thermostat.span(readings)
        if degrees < low:
            why = f"is below the frost limit or lowest setting, {low:.3g} {unit}"
        elif degrees > high:
            why = f"is above the ceiling, {high:.3g} {unit}"
        elif abs(math.remainder(degrees, step)) > 1e-4:
            why = f"is not a whole number of the thermostat's steps of {step:g} {unit}"
        else:
            return None
        return Veto(command, f"{degrees:g} {unit} {why}.")
