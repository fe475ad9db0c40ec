"""How a room's temperature answers its set point and the weather.

Time is in hours. For cooling, every temperature is negated, so that it too is heating.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads a submodule on first use, and these are large.
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.special import expit

from tonttu.belief import KalmanFilter

Floats = NDArray[np.float64]

STEP_S = 600
STEPS_AN_HOUR = 3600 // STEP_S
AIR, MASS, EMITTER, GAIN, SUPPLY = range(5)
OFF_C = -1000.0  # The set point of a thermostat that is switched off.
_READING_NOISE = 0.08


class Series(NamedTuple):
    """A room at each step. Temperatures and activities may be NaN, and the rest may not."""

    temperatures: Floats  # At the step's start.
    set_points: Floats  # From here on, means over the step.
    outdoors: Floats
    activities: Floats
    hours: Floats  # On the wall clock.

    def part(self, steps: slice) -> "Series":
        """Return some of the steps."""
        return Series(*(column[steps] for column in self))


@dataclass(frozen=True, slots=True)
class Response:
    """A room as its air, the mass of its walls, its emitter's output, and a passing gain.

        air'     = coupling (mass - air) + loss (outdoors - air) + power emitter + daily + gain
        mass'    = soak (air - mass)
        emitter' = (supply activity - emitter) / lag_h
        gain'    = -gain / gust_h + noise

    Where its activity is not recorded, it is `demand`: the heater is never assumed to be off.
    `supply` is 1 while the heater is as strong as usual, and 0 while its boiler is off. The state
    is linear in it, so two filters, one with the heater and one without, give it by regression on
    their innovations (Friedland's two-stage filter).
    """

    loss: float
    coupling: float
    soak: float
    power: float  # Degrees an hour, flat out.
    lag_h: float
    band: float  # How gradually the thermostat opens, in degrees.
    gust_h: float
    gust_noise: float
    air_noise: float
    memory_h: float  # Of the evidence on the supply.
    trust: float  # The weight of a supply of 1 against that evidence.
    offset: float  # The thermostat is half open this far below its set point.
    daily: tuple[float, float, float, float, float]  # A mean, and two harmonics of the day.

    def demand(self, set_points: Floats, temperatures: Floats) -> Floats:
        """Return the share of the time for which the thermostat calls for heat."""
        share: Floats = expit((set_points - temperatures - self.offset) / self.band)
        return share

    def free_heat(self, outdoors: Floats, hours: Floats) -> Floats:
        """Return the terms of air' that depend on neither the state nor the heater."""
        angle, (mean, a, b, c, d) = hours * (np.pi / 12), self.daily
        waves = (
            a * np.cos(angle) + b * np.sin(angle) + c * np.cos(2 * angle) + d * np.sin(2 * angle)
        )
        heat: Floats = self.loss * outdoors + mean + waves
        return heat

    def motion(self) -> tuple[Floats, Floats]:
        """Return one step's transition, and its control by (activity, free heat)."""
        rates = np.zeros((6, 6))
        rates[AIR] = -self.coupling - self.loss, self.coupling, self.power, 1, 0, 1
        rates[MASS, :2] = self.soak, -self.soak
        rates[EMITTER, [EMITTER, 4]] = -1 / self.lag_h, 1 / self.lag_h
        rates[GAIN, GAIN] = -1 / self.gust_h
        whole: Floats = expm(rates / STEPS_AN_HOUR)
        return whole[:4, :4], whole[:4, 4:]

    def kalman(self, temperature: float) -> KalmanFilter:
        """Return a filter for a room of which only this is known."""
        transition, control = self.motion()
        return KalmanFilter(
            transition=transition,
            control=control,
            process_noise=np.square([self.air_noise, self.air_noise / 3, 0.01, self.gust_noise]),
            observation=[[1, 0, 0, 0]],
            observation_noise=_READING_NOISE**2,
            mean=[temperature, temperature, 0.3, 0],
            covariance=[1, 1, 0.1, 0.1],
        )

    def pushes(self, series: Series) -> Floats:
        """Return each step's control, (steps, 2)."""
        guessed = np.nan_to_num(self.demand(series.set_points, series.temperatures))
        activities = np.where(np.isnan(series.activities), guessed, series.activities)
        return np.column_stack([activities, self.free_heat(series.outdoors, series.hours)])

    @property
    def fading(self) -> float:
        """The share of the evidence on the supply that outlasts a step."""
        return float(np.exp(-1 / (self.memory_h * STEPS_AN_HOUR)))

    def blend(self, heated: Floats, unheated: Floats, evidence: Floats) -> Floats:
        """Return states with their supply, (..., 5), from both filters' and the evidence."""
        supply = ((evidence[..., :1] + self.trust) / (evidence[..., 1:] + self.trust)).clip(0, 2)
        return np.concatenate([unheated + supply * (heated - unheated), supply], axis=-1)

    def follow(self, series: Series) -> Floats:
        """Return the state at each step's start as it was known then, (steps, 5)."""
        seen, (transition, control) = series.temperatures, self.motion()
        kalman = self.kalman(float(seen[np.isfinite(seen)][0]))
        pushes, means, expected = self.pushes(series), [], []
        for heater in 1, 0:
            actions = np.r_[pushes[:1], pushes[:-1]] * [heater, 1]
            means.append(kalman.filter(seen[:, None], actions=actions).means)
            before = np.r_[kalman.mean[None], means[-1][:-1]]
            expected.append(before @ transition[AIR] + actions @ control[AIR])
        evidence = scipy.signal.lfilter([1], [1, -self.fading], _evidence(seen, *expected), axis=0)
        return self.blend(means[0], means[1], evidence)

    def forecast(
        self, states: Floats, set_points: Floats, outdoors: Floats, hours: Floats
    ) -> Floats:
        """Return the temperature after each step under `set_points`, (steps, forecasts).

        `states` are (forecasts, 5). The weather stays as it is at each forecast's start.
        """
        motion = np.hstack(self.motion())
        now = np.vstack([states.T[:SUPPLY], np.empty((2, len(states)))])
        # A day has few distinct times, and the waves are most of the work.
        distinct, which = np.unique(hours, return_inverse=True)
        later = distinct + np.arange(len(set_points))[:, None] / STEPS_AN_HOUR
        free = self.free_heat(np.zeros(1), later)[:, which] + self.loss * outdoors
        found = np.empty(set_points.shape)
        for step, targets in enumerate(set_points):
            now[4], now[5] = states[:, SUPPLY] * self.demand(targets, now[AIR]), free[step]
            now[:4] = motion @ now
            found[step] = now[AIR]
        return found


class Tracker:
    """Does what `Response.follow` does, one step at a time."""

    def __init__(self, response: Response, temperature: float) -> None:
        self.response = response
        self._filters = response.kalman(temperature), response.kalman(temperature)
        self._evidence = np.zeros(2)

    @property
    def state(self) -> Floats:
        """The state with its supply, (5,)."""
        return self.response.blend(self._filters[0].mean, self._filters[1].mean, self._evidence)

    def step(self, push: Floats, temperature: float) -> None:
        """Take a step's control, and the reading at its end."""
        expected = []
        for kalman, heater in zip(self._filters, (1, 0), strict=True):
            kalman.predict(push * [heater, 1])
            expected.append(kalman.mean[:1].copy())
            kalman.update(temperature)
        self._evidence *= self.response.fading
        self._evidence += _evidence(np.array([temperature]), *expected)[0]

    def save(self) -> list[Any]:
        """Return JSON data for `restore`."""
        heated, unheated = self._filters
        return [x.tolist() for x in (heated.mean, unheated.mean, heated.covariance, self._evidence)]

    def restore(self, saved: list[Any]) -> None:
        """Go on from what `save` gave, though the response may have been learned anew."""
        *means, covariance, evidence = map(np.array, saved)
        for kalman, mean in zip(self._filters, means, strict=True):
            kalman.mean, kalman.covariance = mean, covariance
        self._evidence = evidence


def _evidence(seen: Floats, heated: Floats, unheated: Floats) -> Floats:
    """Return each step's terms of the regression for the supply, (steps, 2)."""
    effect = heated - unheated
    terms = np.column_stack([(seen - unheated) * effect, effect**2])
    return np.where(np.isnan(seen)[:, None], 0, terms)
