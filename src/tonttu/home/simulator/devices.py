"""One room's devices: they turn movement, daylight and switching into reported events."""

import math
from collections import deque
from collections.abc import Callable

from tonttu.agent import Cause, Event
from tonttu.core import TimerQueue
from tonttu.home.config import Room
from tonttu.home.history import OFF, ON, UNAVAILABLE
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.scenario import MotionSensors


class Stage:
    """What all rooms share: the time, the actions that are due later, and the events to report."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.timers: TimerQueue[Callable[[], None]] = TimerQueue()
        self.events: deque[Event] = deque()
        self._states: dict[str, str] = {}

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Run `action` later, on a whole millisecond, in place of any earlier plan to run it."""
        self.timers.set(action, round((self.now + seconds) * 1000) / 1000)

    def report(self, entity_id: str, state: str, cause: Cause = Cause.UNKNOWN) -> None:
        """Report a state, if it is a change."""
        if self._states.get(entity_id) != state:
            self._states[entity_id] = state
            self.events.append(Event(entity_id, state, cause))


class MotionSensor:
    """A passive infrared sensor, with a hold time, a blind time and two ways to fail."""

    def __init__(self, stage: Stage, entity_id: str, kind: MotionSensors) -> None:
        self._stage, self._entity_id, self._kind = stage, entity_id, kind
        self._detected_at = -math.inf
        self._holding = self._out = self._stuck = False

    def detect(self, _level: float = 1) -> None:
        """Take in a movement that is in view."""
        stage = self._stage
        if stage.now >= self._detected_at + self._kind.blind_s:
            self._detected_at = stage.now
            stage.after(self._kind.hold_s, self._clear)
            if not self._holding:
                self._holding = True
                self._report()

    def set_outage(self, level: float) -> None:
        """Lose or regain the link to the hub."""
        self._out = bool(level)
        self._report()

    def set_stuck(self, level: float) -> None:
        """Stick at "on", or come free."""
        if self._stuck != bool(level):
            self._stuck = bool(level)
            self._report()

    def _clear(self) -> None:
        self._holding = False
        self._report()

    def _report(self) -> None:
        state = UNAVAILABLE if self._out else ON if self._holding or self._stuck else OFF
        self._stage.report(self._entity_id, state)


class Lamp:
    """A room's light, and the light sensor, if there is one, that sees it and the daylight."""

    def __init__(self, stage: Stage, room: Room, rng: Chance) -> None:
        self.on = False
        self._stage, self._room = stage, room
        self._lamp_lux, self._gain = rng.uniform(90, 220), rng.uniform(0.85, 1.15)
        self._daylight_lux, self._reported_lux = 0.0, -math.inf
        stage.report(room.lights[0], OFF)

    def switch(self, on: bool, cause: Cause) -> None:
        """Light the room or darken it."""
        self.on = on
        self._stage.report(self._room.lights[0], ON if on else OFF, cause)
        if self._room.illuminance:
            self._stage.after(1, self._measure)

    def set_daylight(self, lux: float) -> None:
        """Take a new sample of the daylight."""
        self._daylight_lux = lux
        self._measure()

    def _measure(self) -> None:
        lux = round(self._gain * (self._daylight_lux + self.on * self._lamp_lux))
        if abs(lux - self._reported_lux) > max(2, 0.1 * lux):
            self._reported_lux = lux
            self._stage.report(self._room.illuminance[0], str(lux))
