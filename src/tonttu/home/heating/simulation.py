"""The simulated building as a home: its settings, its history, and an agent in closed loop."""

from collections.abc import Callable, Iterator

import numpy as np

from tonttu.agent import Agent, Cause, Command, Event
from tonttu.home.config import Home
from tonttu.home.config_fields import attribute
from tonttu.home.heating.building import TICK_S, Building
from tonttu.home.heating.record import clock_hour
from tonttu.home.heating.settings import HEAT, Heating, Zone
from tonttu.home.heating.thermal import Floats
from tonttu.home.heating.units import Unit

OUTDOORS = "sensor.outdoors"
_REPORT_TICKS = 300 // TICK_S


def with_heating(home: Home, **settings: object) -> Home:
    """Return the home with a thermostat in each room. `settings` are those of each `Zone`."""
    rooms = {x: Zone.model_validate({"thermostat": f"climate.{x}", **settings}) for x in home.rooms}
    return home.model_copy(update={"heating": Heating(outdoors=OUTDOORS, rooms=rooms)})


class Valves:
    """A `control` for a building of one copy, which records what its thermostats report.

    Without an `agent`, the owner has them at 21.5 °C by day and 17.5 °C from 23:00 to 06:00,
    which are the least half degrees that keep its people comfortable.
    `more` gives further events for the agent at a time.
    """

    def __init__(
        self,
        home: Home,
        *,
        unit: Unit = Unit.CELSIUS,
        agent: Agent | None = None,
        more: Callable[[float], Iterator[Event]] = lambda _: iter(()),
    ) -> None:
        self._zone, self._unit, self._agent, self._more = home.zone, unit, agent, more
        self._outputs = [attribute(f"climate.{room}", "temperature") for room in home.rooms]
        self._states: dict[str, object] = {}
        self._set_points = np.full(len(home.rooms), 21.5)
        self.events: list[tuple[float, Event]] = []
        self.commands: list[Command] = []

    def __call__(self, building: Building) -> Floats:
        if building.tick % _REPORT_TICKS:
            return self._set_points
        now = float(building.times[building.tick])
        if self._agent is None:
            self._set_points[:] = 21.5 if 6 <= clock_hour(now, self._zone) < 23 else 17.5
        news = [x for x in self._report(building) if self._states.get(x.name) != x.value]
        self._states |= {event.name: event.value for event in news}
        self.events += [(now, event) for event in news]
        if self._agent:
            # A second early, so that the agent's look at `now` sees them all.
            steps = [self._agent.step(now - 1, event) for event in (*news, *self._more(now))]
            for command in (x for step in (*steps, self._agent.step(now)) for x in step.commands):
                self.commands.append(command)
                celsius = self._unit.to_celsius(float(str(command.value)))
                self._set_points[self._outputs.index(command.output)] = celsius
        return self._set_points

    def _report(self, building: Building) -> Iterator[Event]:
        def spelled(celsius: float) -> str:
            return f"{round(self._unit.from_celsius(celsius), 1):g}"

        cause = Cause.AGENT if self._agent else Cause.UNKNOWN
        yield Event(OUTDOORS, spelled(round(building.outdoors[building.tick])))
        for at, (room, reading) in enumerate(
            zip(building.rooms, building.readings[0], strict=True)
        ):
            entity = f"climate.{room}"
            yield Event(entity, HEAT)
            yield Event(attribute(entity, "temperature_unit"), self._unit.lower())
            yield Event(attribute(entity, "current_temperature"), spelled(reading))
            yield Event(self._outputs[at], spelled(self._set_points[at]), cause)
