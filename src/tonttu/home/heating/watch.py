"""Following a room while it runs, and noticing when its model no longer holds."""

import math
from datetime import tzinfo
from typing import Any

import numpy as np

from tonttu.home.heating.model import Behaviour
from tonttu.home.heating.planning import Outlook
from tonttu.home.heating.record import clock_hour
from tonttu.home.heating.settings import SIGNS
from tonttu.home.heating.thermal import (
    AIR,
    EMITTER,
    GAIN,
    MASS,
    STEP_S,
    STEPS_AN_HOUR,
    SUPPLY,
    Floats,
    Series,
    Tracker,
)
from tonttu.home.heating.thermostat import Sample

_LONGEST_GAP_S = 3600
_LOST_C = 1.5  # A mean error of the forecasts for an hour ahead, which an airing does not reach.
_ERROR_STEPS = 3 * STEPS_AN_HOUR
_DISTRUST_S = 6 * 3600


class Watch:
    """Feeds a `Tracker` a step at a time, and scores its forecasts against what follows."""

    def __init__(self) -> None:
        self._tracker: Tracker | None = None
        self._saved: list[Any] | None = None  # A tracker's state that waits for its response.
        self._mode, self._stepped_at = "", 0.0
        self._sample, self._heard_at = Sample(*[math.nan] * 5), 0.0
        self._sums, self._seconds = np.zeros(5), 0.0  # Of the samples since the last step.
        self._outdoors: float | None = None
        self._past: list[
            list[float]
        ] = []  # Each of the last hour's states, with its step's inputs.
        self._error, self._lost_at = 0.0, 0.0

    @property
    def state(self) -> Floats | None:
        """The tracker's, once there has been a reading."""
        return self._tracker.state if self._tracker else None

    def hear(self, now: float, sample: Sample) -> None:
        """Take the readings that hold from `now` on."""
        if seconds := self._heard_at and now - self._heard_at:
            self._sums += seconds * np.array(self._sample)
            self._seconds += seconds
        self._sample, self._heard_at = sample, now
        self._outdoors = self._outdoors if math.isnan(sample.outdoors) else sample.outdoors

    def advance(self, now: float, mode: str, behaviour: Behaviour, zone: tzinfo) -> None:
        """Take the steps that have ended by `now`."""
        response, sign = behaviour.response, SIGNS[mode]
        reading = sign * self._sample.temperature
        if mode != self._mode or now - self._stepped_at > _LONGEST_GAP_S:
            self._tracker, self._saved, self._past, self._error = None, None, [], 0.0
            self._mode, self._stepped_at = mode, now
            self._sums, self._seconds = np.zeros(5), 0.0
        if self._tracker is None:
            if math.isnan(reading) and not self._saved:
                return
            self._tracker = Tracker(response, float(np.nan_to_num(reading)))
            if self._saved:
                self._tracker.restore(self._saved)
        if not (steps := int(now // STEP_S - self._stepped_at // STEP_S)):
            return
        mean = Sample(*(self._sums / self._seconds)) if self._seconds else self._sample
        inputs = [
            sign * mean.set_point,
            self._outdoors_of(behaviour),
            clock_hour(self._stepped_at, zone),
        ]
        activity = mean.activity if behaviour.sees_heater else math.nan
        columns = sign * mean.temperature, *inputs[:2], activity, inputs[2]
        push = response.pushes(Series(*np.array(columns)[:, None]))[0]
        is_whole = steps == 1 and math.isfinite(mean.set_point + reading)
        self._past = [*self._past, [*self._tracker.state.tolist(), *inputs]] if is_whole else []
        for step in range(steps):
            self._tracker.step(push, reading if step == steps - 1 else math.nan)
        self._sums, self._seconds, self._stepped_at = np.zeros(5), 0.0, now
        if len(self._past) == STEPS_AN_HOUR:
            past = np.array(self._past)
            forecast = response.forecast(past[:1, :5], past[:, 5:6], past[:1, 6], past[:1, 7])
            self._error += (abs(float(forecast[-1, 0]) - reading) - self._error) / _ERROR_STEPS
            self._lost_at = now if self._error > _LOST_C else self._lost_at
            del self._past[0]

    def is_lost(self, now: float) -> bool:
        """Tell whether the forecasts have lately been far out."""
        return 0 <= now - self._lost_at < _DISTRUST_S

    def coming(self) -> float:
        """Return the temperature once the heat that is on its way has arrived."""
        assert self._tracker is not None
        response, state = self._tracker.response, self._tracker.state
        rate = response.coupling * (state[MASS] - state[AIR]) + state[GAIN]
        rate += response.power * state[EMITTER] + response.daily[0]
        rate += response.loss * ((self._past[-1][6] if self._past else state[AIR]) - state[AIR])
        return (
            float(state[AIR] + np.clip(rate * response.lag_h, -1, 1))
            if self._past
            else float(state[AIR])
        )

    def outlook(self, behaviour: Behaviour) -> Outlook:
        """Return what to plan by. A boiler that seems to be off may well come on again."""
        assert self._tracker is not None
        state, lasting = self._tracker.state, min(behaviour.response.gust_h / 12, 1)
        supply = float(np.clip(state[SUPPLY], 0.5, 1.5))
        outdoors = self._outdoors_of(behaviour)
        return Outlook(
            state[MASS], outdoors, lasting * state[GAIN], supply, behaviour.duty, behaviour.gap
        )

    def save(self) -> list[Any]:
        """Return JSON data for `restore`."""
        tracker = self._tracker.save() if self._tracker else self._saved
        return [self._mode, self._stepped_at, tracker, self._error, self._lost_at]

    def restore(self, saved: list[Any]) -> None:
        """Go on from what `save` gave."""
        self._mode, self._stepped_at, self._saved, self._error, self._lost_at = saved

    def _outdoors_of(self, behaviour: Behaviour) -> float:
        return behaviour.outdoors if self._outdoors is None else SIGNS[self._mode] * self._outdoors
