"""The simulator as a link, so that the whole product can be tried with no home."""

import asyncio
import time
from collections.abc import Collection, Sequence

import tomlkit

from tonttu.agent import Cause, Event, Mode
from tonttu.core import InputError
from tonttu.home.history import ON, History
from tonttu.home.simulator import Scenario, Simulation, simulate
from tonttu.live.link import (
    PAUSE,
    Call,
    Change,
    Entity,
    Link,
    LinkError,
    Listener,
    Origin,
    Published,
)

HISTORY_DAYS = 14
_ORIGINS = {Cause.AGENT: Origin.US, Cause.AUTOMATION: Origin.AUTOMATION}
_CLASSES = {"motion": "motion", "presence": "occupancy", "doors": "door", "lights": ""}
_STEP_S = 0.02  # Real seconds.


class SimulatedLink(Link):
    """A simulated household, `speed` times as fast as life, with two weeks of history behind it.

    It begins in the evening, or else `after` an earlier run's last moment.
    """

    name = "a simulated home"

    def __init__(self, *, speed: float = 60, seed: int = 1, after: float = 0) -> None:
        self.speed, self._seed = speed, seed
        self.scenario = scenario = Scenario(light_sensors=["living"], located=True)
        settings = tomlkit.dumps(scenario.home.model_dump(exclude_defaults=True))
        self.home_text = f"# A simulated home, written by 'tonttu run --simulate'.\n{settings}"
        self._start = max(after + 1, scenario.clock(HISTORY_DAYS, 17))
        day = int((self._start - scenario.clock(0, 1)) // 86_400)
        self._home = Simulation(scenario, seed=seed, first_day=day, by_hand=scenario.plan.names)
        self._states: dict[str, Change] = {}
        while timed := self._home.next_event(self._start):
            self._states[timed[1].name] = _change(timed[1])

    def now(self) -> float:
        return self._home.now

    def steady(self) -> float:
        return self._home.now

    async def run(self, listener: Listener) -> None:
        entities = [
            Entity(entity, entity.partition(".")[2].replace("_", " ").capitalize(), name, kind)
            for name, room in self.scenario.home.rooms.items()
            for role, kind in {**_CLASSES, "illuminance": "illuminance"}.items()
            for entity in getattr(room, role)
        ]
        listener.connected(entities, list(self._states.values()))
        while True:
            before = time.monotonic()
            await asyncio.sleep(_STEP_S)
            # It never leaps: on a busy machine the simulated home just runs slower.
            until = self.now() + min(self.speed * min(time.monotonic() - before, 0.1), 3600)
            while timed := self._home.next_event(until):
                listener.changed(_change(timed[1]))
                await asyncio.sleep(0)

    async def send(self, call: Call) -> None:
        try:
            self._home.switch(call.entity, call.value)
        except InputError as error:
            raise LinkError(error.fault) from None

    async def publish(self, entities: Sequence[Published]) -> None:
        """Let the residents rely on the rooms that are promoted, and work the others by hand."""
        states = {entity.key: entity.state for entity in entities}
        for name, people in self._home.occupants.items():
            people.by_hand = states.get(f"{name}_mode") != Mode.FULL or states[PAUSE] == ON

    async def draft_home(self) -> str:
        return self.home_text

    async def history(self, entities: Collection[str], start: float, end: float) -> History | None:
        lived = await asyncio.to_thread(simulate, self.scenario, days=HISTORY_DAYS, seed=self._seed)
        return lived.history.between(start, end)


def _change(event: Event) -> Change:
    return Change(event.name, str(event.value), _ORIGINS.get(event.cause, Origin.DEVICE))
