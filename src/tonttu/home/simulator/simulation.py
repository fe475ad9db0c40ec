"""The simulated home as a source of events and a sink of commands, stepped by its caller."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import partial

from tonttu.agent import Cause, Event
from tonttu.core import InputError
from tonttu.home.history import OFF, ON
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.devices import Lamp, MotionSensor, Stage
from tonttu.home.simulator.occupants import Occupants
from tonttu.home.simulator.scenario import Scenario, require_number
from tonttu.home.simulator.script import Cue, Signal, script
from tonttu.home.simulator.truth import Truth, check_command

LATENCY_S = 0.1


class Simulation:
    """A home that runs from midnight of `first_day` for as long as it is asked to.

    It begins by reporting every entity's state, and holds one day in memory. People work the
    switches of the rooms in `by_hand`, and expect the others to light themselves. `on_day` gets
    each day's truth as that day begins.

    >>> home = Simulation(Scenario(), seed=1)
    >>> while home.next_event(until=home.scenario.clock(0, 12)):
    ...     pass
    >>> home.switch("light.hall", "on")
    >>> home.next_event(until=home.now + 1)[1]
    Event(name='light.hall', value='on', cause=<Cause.AGENT: 3>)
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        seed: int,
        first_day: int = 0,
        by_hand: Collection[str] = (),
        on_day: Callable[[Truth], object] | None = None,
    ) -> None:
        require_number("first_day", first_day, 0, 100_000, whole=True)
        manual = set(map(scenario.plan.index, by_hand))
        self.scenario = scenario
        self.occupants: dict[str, Occupants] = {}  # By room; each counts its waves and presses.
        self._seed, self._on_day = seed, on_day
        self._stage = stage = Stage(scenario.clock(first_day))
        self._lights: dict[str, tuple[Lamp, Occupants]] = {}
        self._handlers: list[dict[int, Callable[[float], None]]] = []
        for index, (name, room) in enumerate(scenario.home.rooms.items()):
            lamp = Lamp(stage, room, Chance.of(seed, "lamp", name))
            sensor = MotionSensor(stage, room.motion[0], scenario.sensors)
            self.occupants[name] = people = Occupants(
                stage, lamp, sensor, by_hand=index in manual, forgetfulness=scenario.forgetfulness
            )
            self._lights[room.lights[0]] = lamp, people
            self._handlers.append(
                {
                    Signal.MOVEMENT: sensor.detect,
                    Signal.OUTAGE: sensor.set_outage,
                    Signal.STUCK: sensor.set_stuck,
                    Signal.AWAKE: people.set_awake,
                    Signal.ASLEEP: people.set_asleep,
                    Signal.DARK: people.set_dark,
                    Signal.DAYLIGHT: lamp.set_daylight,
                    Signal.RADAR: partial(self._report, room.presence),
                    Signal.DOOR: partial(self._report, room.doors),
                }
            )
        self._cues = self._play(first_day)
        self._cue = next(self._cues)

    @property
    def now(self) -> float:
        """The simulated Unix time."""
        return self._stage.now

    def next_event(self, until: float) -> tuple[float, Event] | None:
        """Run to the next event before `until` and return it, or run to `until` and return None."""
        if not math.isfinite(until):
            raise InputError(f"the time to run until must be finite, not {until}")
        stage, timers, handlers = self._stage, self._stage.timers, self._handlers
        while not stage.events:
            time, signal, room, level = self._cue
            due = timers.next_due()
            if time >= until and due >= until:
                stage.now = max(stage.now, until)
                return None
            # A cue goes first, so that a movement renews a hold that ends at the same moment.
            if due < time and (timer := timers.pop_due(due)):
                stage.now = max(stage.now, due)
                timer[1]()
            else:
                stage.now = time
                if signal == Signal.PHONE:
                    stage.report(self.scenario.home.people[room], "home" if level else "not_home")
                elif room >= 0:
                    handlers[room][signal](level)
                self._cue = next(self._cues)
        return stage.now, stage.events.popleft()

    def switch(self, light: str, value: object, cause: Cause = Cause.AGENT) -> None:
        """Send a light "on" or "off". It changes, and reports that, a tenth of a second later."""
        on = check_command(light, value, self._lights)
        self._stage.after(LATENCY_S, partial(self._obey, *self._lights[light], on, cause))

    def _obey(self, lamp: Lamp, people: Occupants, on: bool, cause: Cause) -> None:
        if lamp.on != on:
            lamp.switch(on, cause)
            people.notice_command()

    def _report(self, entity_ids: tuple[str, ...], level: float) -> None:
        self._stage.report(entity_ids[0], ON if level else OFF)

    def _play(self, first_day: int) -> Iterator[Cue]:
        for day in script(self.scenario, self._seed, first_day):
            for name, people in self.occupants.items():
                people.rng = Chance.of(self._seed, "reactions", name, day.number)
            if self._on_day:
                self._on_day(day.truth)
            yield from day.cues
            yield day.truth.end, 0, -1, 0  # In no room: it keeps the next day from starting early.
