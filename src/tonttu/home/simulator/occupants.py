"""What the people in one room do about its light."""

import math
from collections.abc import Callable

from tonttu.agent import Cause
from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.devices import Lamp, MotionSensor, Stage

_UNDONE_WITHIN_S = 5
_MOST_PATIENCE_S = 600


class Occupants:
    """Whoever is in a room. They wave and press when its light is wrong, and never change plans.

    With `by_hand`, they expect no automation: they press on arriving, and on leaving unless they
    forget. Somebody whose press is undone at once waits twice as long before each new try.
    """

    def __init__(
        self, stage: Stage, lamp: Lamp, sensor: MotionSensor, *, by_hand: bool, forgetfulness: float
    ) -> None:
        self.by_hand = by_hand
        self.waves = self.presses = 0
        self.rng = Chance(0)  # Replaced at the start of each day.
        self._stage, self._lamp, self._sensor = stage, lamp, sensor
        self._forgetfulness = forgetfulness
        self._awake = self._asleep = self._dark = False
        self._plan: Callable[[], None] | None = None
        self._pressed_at, self._patience_s = -math.inf, 0.0

    def set_awake(self, level: float) -> None:
        """The first waking person has come, or the last has gone."""
        left, self._awake = self._awake and not level, bool(level)
        if left:
            self._patience_s = 0
            self._consider_saving(0.2)
        self._reconsider()

    def set_asleep(self, level: float) -> None:
        """The first person has fallen asleep, or the last has woken."""
        self._asleep = bool(level)
        self._reconsider()

    def set_dark(self, level: float) -> None:
        """Daylight has become too little, or enough."""
        dawned, self._dark = self._dark and not level, bool(level)
        self._reconsider()
        if dawned and self._awake:
            self._consider_saving(self.rng.about(300))

    def notice_command(self) -> None:
        """The house has changed the light."""
        undone = self._stage.now - self._pressed_at < _UNDONE_WITHIN_S
        self._patience_s = min(2 * self._patience_s + 15, _MOST_PATIENCE_S) if undone else 0
        self._reconsider()

    def _reconsider(self) -> None:
        if self._awake and self._dark and not self._lamp.on:
            if self.by_hand:
                self._intend(self._press, 0.4, 1.5)
            elif self._plan != self._press:
                self._intend(self._wave, 3, 7)
        elif self._asleep and not self._awake and self._lamp.on:
            self._intend(self._press, *((1, 3) if self.by_hand else (20, 120)))
        else:
            self._plan = None

    def _intend(self, plan: Callable[[], None], soonest_s: float, latest_s: float) -> None:
        if self._plan != plan:
            self._plan = plan
            self._stage.after(self._patience_s + self.rng.uniform(soonest_s, latest_s), self._act)

    def _act(self) -> None:
        plan, self._plan = self._plan, None
        if plan:
            plan()

    def _wave(self) -> None:
        self.waves += 1
        self._sensor.detect()
        self._intend(self._press, 3, 6)

    def _press(self) -> None:
        self.presses += 1
        self._pressed_at = self._stage.now
        self._lamp.switch(not self._lamp.on, Cause.PERSON)

    def _consider_saving(self, delay_s: float) -> None:
        if self.by_hand and self._lamp.on and not self.rng.happens(self._forgetfulness):
            self._stage.after(delay_s, self._save)

    def _save(self) -> None:
        if self._lamp.on and not (self._awake and self._dark):
            self._press()
            self._reconsider()
