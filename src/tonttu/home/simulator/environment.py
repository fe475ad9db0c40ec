"""The simulated home as a Gymnasium environment. It needs the extra `gym`."""

import bisect
import math
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import gymnasium
import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause
from tonttu.core import InputError
from tonttu.home.history import OFF, ON
from tonttu.home.score import REPEAT_S
from tonttu.home.simulator.scenario import Scenario, require_number
from tonttu.home.simulator.simulation import Simulation
from tonttu.home.simulator.truth import Truth

QUIET_S = (15, 30, 60, 120, 240, 480, 960, 1920)  # Where the classes of time without motion end.

Observation = NDArray[np.int64]


class LightingEnvironment(gymnasium.Env[Observation, int]):
    """One room's light, for `days` an episode. People work the other rooms' switches by hand.

    The action is 0 for off and 1 for on. A step lasts `step_s`, or until the room's motion sensor
    or light changes by itself. An observation has four whole numbers:

    0. 0 while there is motion, and then 1 to 9 as the quiet passes each of `QUIET_S`;
    1. whether another room has had motion since this one;
    2. whether the light is on;
    3. the quarter of the day.

    The reward is minus the hours of wasted light, and minus `dark_cost` for each time that somebody
    has to wave in the dark and for every ten minutes of darkness.

    >>> home = LightingEnvironment(room="kitchen")
    >>> observation, _ = home.reset(seed=1)
    >>> round(home.step(1)[1] * 3600)  # At midnight, lighting the kitchen wastes all 30 seconds.
    -30
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        *,
        room: str | None = None,
        days: int = 1,
        step_s: float = 30.0,
        dark_cost: float = 0.25,
    ) -> None:
        require_number("days", days, 1, whole=True)
        require_number("step_s", step_s, 1, 3600)
        require_number("dark_cost", dark_cost, 0)
        self.scenario = scenario or Scenario()
        names = self.scenario.plan.names
        self.room = names[0 if room is None else self.scenario.plan.index(room)]
        self._days, self._step_s, self._dark_cost = days, step_s, dark_cost
        rooms = self.scenario.home.rooms
        self._light, self._sensor = rooms[self.room].lights[0], rooms[self.room].motion[0]
        self._others = {rooms[name].motion[0] for name in names if name != self.room}
        self._zone = ZoneInfo(self.scenario.timezone)
        self._home: Simulation | None = None
        self.action_space = gymnasium.spaces.Discrete(2)  # type: ignore[assignment,unused-ignore]
        self.observation_space = gymnasium.spaces.MultiDiscrete([len(QUIET_S) + 2, 2, 2, 4])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin at midnight with the light off, in a household and on a weekday drawn by chance."""
        super().reset(seed=seed)
        household, first_day = (int(self.np_random.integers(count)) for count in (2**31, 7))
        self._times, self._totals = [0.0], [0.0]
        self._home = home = Simulation(
            self.scenario,
            seed=household,
            first_day=first_day,
            by_hand=[name for name in self.scenario.plan.names if name != self.room],
            on_day=self._begin_day,
        )
        self._end = self.scenario.clock(first_day + self._days)
        self._moved_at, self._elsewhere, self._lit = -math.inf, False, False
        self._run(home, home.now + 1e-3, stop_early=False)  # It first reports every entity.
        return self._observation(home), {"time": home.now}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Set the light and let time pass. An episode is cut short, and never ends of itself."""
        if (home := self._home) is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if action not in (0, 1):
            raise InputError(f"the action must be 0 for off or 1 for on, not {action!r}")
        if action != self._lit:
            home.switch(self._light, ON if action else OFF)
        people = home.occupants[self.room]
        waves_before = people.waves
        waste_s, dark_s = self._run(home, home.now + self._step_s, stop_early=True)
        waves = people.waves - waves_before
        reward = -waste_s / 3600 - self._dark_cost * (waves + dark_s / REPEAT_S)
        info = {"time": home.now, "waste_s": waste_s, "dark_s": dark_s, "waves": waves}
        return self._observation(home), reward, False, home.now >= self._end, info

    def _run(self, home: Simulation, until: float, *, stop_early: bool) -> tuple[float, float]:
        """Run the home, and return the seconds of wasted light and of darkness."""
        waste_s = dark_s = 0.0
        while True:
            began, reported = home.now, home.next_event(until)
            needed_s = self._needed_s(home.now) - self._needed_s(began)
            waste_s += (home.now - began - needed_s) * self._lit
            dark_s += needed_s * (not self._lit)
            if reported is None:
                return waste_s, dark_s
            name, value, cause = reported[1]
            if name == self._light:
                self._lit = value == ON
            elif name == self._sensor and (value == ON or self._moved_at == math.inf):
                self._moved_at, self._elsewhere = math.inf if value == ON else home.now, False
            elif name in self._others and value == ON:
                self._elsewhere = True
            if stop_early and name in (self._light, self._sensor) and cause is not Cause.AGENT:
                return waste_s, dark_s

    def _begin_day(self, truth: Truth) -> None:
        """Keep the running total of the seconds that need light, at each time that need changes."""
        for begin, end in truth.needed[self.room].tolist():
            self._times += begin, end
            self._totals += self._totals[-1], self._totals[-1] + (end - begin)

    def _needed_s(self, time: float) -> float:
        at = bisect.bisect_right(self._times, time) - 1
        return self._totals[at] + (time - self._times[at]) * (at % 2)

    def _observation(self, home: Simulation) -> Observation:
        quiet = bisect.bisect_right((0, *QUIET_S), home.now - self._moved_at)
        quarter = datetime.fromtimestamp(home.now, self._zone).hour // 6
        return np.array([quiet, self._elsewhere, self._lit, quarter], np.int64)
