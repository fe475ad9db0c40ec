"""The extended and unscented Kalman filters, for models given as functions.

Both replace a function by a line near the belief, and then take the linear filter's step.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief import _gaussian_steps as steps
from tonttu.belief._arrays import borrowed, covariance_root, finite, floats, shaped
from tonttu.belief._gaussian_belief import GaussianBelief, Pass, checked_dt, checked_mean, failure
from tonttu.belief._motion import NO_ACTION, Motion, Timed
from tonttu.belief._products import kernel
from tonttu.belief.bayes import Floats
from tonttu.belief.interface import naming_step, per_step
from tonttu.core import InputError, ModelError

Function = Callable[..., ArrayLike]

_NUDGE = 6e-6  # The cube root of the rounding error, which suits central differences.


class _Mapping(NamedTuple):
    """One of the user's two functions of the state."""

    name: str
    function: Any
    jacobian: Function | None
    size: int
    angles: list[int]

    def over(self, dt: float) -> "_Mapping":
        jacobian = self.jacobian and partial(self.jacobian, dt=dt)
        return self._replace(function=partial(self.function, dt=dt), jacobian=jacobian)


class _NonlinearFilter(GaussianBelief):
    _transition_jacobian: Function | None = None
    _observation_jacobian: Function | None = None

    def __init__(
        self,
        *,
        transition: Function | ArrayLike,
        observation: Function,
        process_noise: Timed,
        observation_noise: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
        state_angles: Iterable[int] = (),
        reading_angles: Iterable[int] = (),
        vectorised: bool = False,
    ) -> None:
        if not callable(observation):
            raise ModelError("observation must be a function of the state")
        first = checked_mean(mean)
        sample = observation(first[None].copy() if vectorised else first.copy())
        states, outputs = len(first), floats(sample, "what observation returns", ModelError).size
        super().__init__(first, covariance, outputs)
        self._vectorised = vectorised
        turning = _angles(state_angles, states, "state_angles")
        self._motion = _Mapping(
            "transition", transition, self._transition_jacobian, states, turning
        )
        bearings = _angles(reading_angles, outputs, "reading_angles")
        self._sensor = _Mapping(
            "observation", observation, self._observation_jacobian, outputs, bearings
        )
        self._reading_noise = covariance_root(observation_noise, outputs, "observation_noise")
        self._noise_over = process_noise if callable(process_noise) else None
        self._dt: float | None = None  # What `_noise` is for, if it depends on the time step.
        fixed = 0 if callable(process_noise) else process_noise
        self._noise = covariance_root(fixed, states, "process_noise")
        self._matrix = self._linear = None
        if not callable(transition):
            self._matrix = finite(transition, (states, states), "transition")
            self._linear = Motion(transition, process_noise, None, states).fixed

    def predict(self, action: Any = None, *, dt: float | None = None) -> None:
        """Move the belief by `transition(state, action, dt=dt)`, less any of those not given."""
        if self._linear is None or action is not None or dt is not None:
            self._predict(action, dt)
        elif ending := steps.predict(self._memory, self._linear, NO_ACTION):
            raise failure(ending)

    def update(self, reading: Any) -> None:
        """Condition on a reading. Parts that are NaN or None are skipped."""
        self._update(self._reading(reading))

    @abstractmethod
    def _linearise(
        self, mapping: _Mapping, noise: Floats, given: tuple[Any, ...]
    ) -> tuple[Floats, Floats, Floats]:
        """Return the output's mean, how it follows each row of the root, and all of its noise."""

    def _predict(self, action: Any, dt: float | None) -> tuple[Floats, Floats, Floats]:
        mapping, given = self._motion, () if action is None else (action,)
        if dt is not None:
            dt = checked_dt(dt)
        if self._noise_over is not None:
            if dt is None:
                raise InputError("process_noise depends on the time step, so give dt")
            if dt != self._dt:
                what = f"process_noise({dt:g})"
                self._noise, self._dt = (
                    covariance_root(self._noise_over(dt), self._states, what),
                    dt,
                )
        if self._matrix is not None:
            if given or dt is not None:
                raise InputError("a transition matrix takes no action or dt: make it a function")
            line = self._matrix.dot(self.mean), self._spread_by(self._matrix), self._noise
        else:
            line = self._linearise(mapping if dt is None else mapping.over(dt), self._noise, given)
        if ending := steps.move(self._memory, *line):
            raise failure(ending)
        return line

    def _update(self, reading: Floats) -> None:
        expected, spread, noise = self._linearise(self._sensor, self._reading_noise, ())
        for part in self._sensor.angles:
            if math.isfinite(turns := (reading[part] - expected[part]) / math.tau):
                expected = expected.copy()
                expected[part] += math.tau * round(turns)
        if ending := steps.correct(self._memory, reading, expected, spread, noise):
            raise failure(ending, reading)

    def _spread_by(self, slopes: Floats) -> Floats:
        spread = np.empty((self._states, len(slopes)))
        steps.spread_by(self._memory, slopes, spread)
        return spread

    def _run(self, readings: Floats, actions: Any, gaps: Floats | None, is_smoothing: bool) -> Pass:
        count, states = len(readings), self._states
        moves = per_step(actions, count, "actions"), per_step(gaps, count, "dt")
        predictions, roots = np.empty((count, states)), np.empty((count, states, states))
        means: list[Floats] = []
        links = []
        with naming_step(means):
            for step, (reading, action, dt) in enumerate(zip(readings, *moves, strict=True)):
                predictions[step], spread, noise = self._predict(action, dt)
                if is_smoothing and step:
                    links.append(np.concatenate([spread, noise]))
                self._update(reading)
                roots[step] = steps.root_of(self._memory)
                means.append(self.mean)
        stacked = np.array(links) if links else roots[:0]
        found = np.reshape(means, (count, states)), roots, np.arange(count), predictions
        return Pass(*found, stacked, np.arange(count), is_linear=False)

    def _evaluate(self, mapping: _Mapping, points: Floats, given: tuple[Any, ...]) -> Floats:
        """Return the function at each point, with every angle within half a turn of the first."""
        function, what = mapping.function, f"what {mapping.name} returns"
        if self._vectorised:
            found: Any = function(points, *given)
        else:
            found = [function(point, *given) for point in points]
        values = floats(found, what, ModelError)
        if values.shape != (len(points), mapping.size):
            if self._vectorised:
                values = shaped(values, (len(points), mapping.size), what, ModelError)
            else:
                shaped(values[0], (mapping.size,), what, ModelError)
                values = values.reshape(len(points), mapping.size)
        for part in mapping.angles:
            angles = values[:, part]
            angles -= math.tau * np.rint((angles - angles[0]) / math.tau)
        return values


class ExtendedKalmanFilter(_NonlinearFilter):
    """A Kalman filter that follows the tangent of each function at the mean.

    `transition(state)` returns the next state, or is a matrix. `observation(state)` returns the
    reading without its noise. Each Jacobian takes the same arguments as its function, and one that
    is left out is found by central differences. `state_angles` and `reading_angles` list the parts
    that are in radians and wrap around. With `vectorised`, the two functions take and return a row
    for each point.

    >>> side = ExtendedKalmanFilter(
    ...     transition=lambda side: side, observation=lambda side: side**2,
    ...     process_noise=0, observation_noise=1, mean=3, covariance=1,
    ... )
    >>> side.update(10.0); side.mean.round(3)
    array([3.162])
    """

    def __init__(
        self,
        *,
        transition: Function | ArrayLike,
        observation: Function,
        process_noise: Timed,
        observation_noise: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
        transition_jacobian: Function | None = None,
        observation_jacobian: Function | None = None,
        state_angles: Iterable[int] = (),
        reading_angles: Iterable[int] = (),
        vectorised: bool = False,
    ) -> None:
        self._transition_jacobian = transition_jacobian
        self._observation_jacobian = observation_jacobian
        super().__init__(
            transition=transition,
            observation=observation,
            process_noise=process_noise,
            observation_noise=observation_noise,
            mean=mean,
            covariance=covariance,
            state_angles=state_angles,
            reading_angles=reading_angles,
            vectorised=vectorised,
        )

    def _linearise(
        self, mapping: _Mapping, noise: Floats, given: tuple[Any, ...]
    ) -> tuple[Floats, Floats, Floats]:
        name, function, jacobian, size, _ = mapping
        if jacobian is None:
            return *self._differences(mapping, given), noise
        slopes = jacobian(self.mean, *given)
        slopes = borrowed(slopes, (size, self._states), name + "_jacobian", ModelError)
        if self._vectorised:
            value = self._evaluate(mapping, self.mean[None], given)[0]
        else:
            value = borrowed(
                function(self.mean, *given), (size,), f"what {name} returns", ModelError
            )
        return value, self._spread_by(slopes), noise

    def _differences(self, mapping: _Mapping, given: tuple[Any, ...]) -> tuple[Floats, Floats]:
        mean, root, states = self.mean, steps.root_of(self._memory), self._states
        # A part's own spread sets the scale, so that neither its unit nor its origin matters.
        spreads, sizes = np.sqrt((root * root).sum(axis=0)), np.abs(mean)
        nudges = np.diag(_NUDGE * np.minimum(spreads, np.maximum(sizes, 1)) + 1e-8 * sizes + 1e-150)
        points = np.concatenate([mean[None], mean + nudges, mean - nudges])
        widths = (points[1 : states + 1] - points[states + 1 :]).diagonal()[:, None]
        values = self._evaluate(mapping, points, given)
        return values[0], root @ ((values[1 : states + 1] - values[states + 1 :]) / widths)


class UnscentedKalmanFilter(_NonlinearFilter):
    """A Kalman filter that passes 2 * states + 1 sigma points through each function.

    It takes the model as `ExtendedKalmanFilter` does, with no Jacobians. `alpha`, `beta` and
    `kappa` are those of the scaled unscented transform (Julier, 2002). The points are drawn afresh
    for each update, so that they carry the process noise.

    >>> square = UnscentedKalmanFilter(
    ...     transition=lambda side: side**2, observation=lambda area: area,
    ...     process_noise=0, observation_noise=1, mean=3, covariance=1,
    ... )
    >>> square.predict(); square.mean.round(3), square.covariance.round(3)
    (array([10.]), array([[38.]]))
    """

    def __init__(
        self, *, alpha: float = 1.0, beta: float = 2.0, kappa: float = 0.0, **model: Any
    ) -> None:
        super().__init__(**model)
        states = self._states
        if not (0 < alpha < math.inf and 0 < states + kappa < math.inf):
            raise ModelError(f"alpha must be above 0, and kappa above {-states}")
        self._reach = alpha * math.sqrt(states + kappa)
        outer_weight = states / self._reach**2
        room = 1 + outer_weight * (beta - alpha**2)
        if not -1e-12 < room < math.inf:
            raise ModelError(
                f"these sigma points can give a negative variance: beta must be at least "
                f"{-(alpha**2) * kappa / states:g}"
            )
        # Centred this far toward their mean, the outer points alone have the whole covariance.
        # The middle point's weight, which may be negative, is then not needed.
        self._centring = (1 - math.sqrt(max(room, 0))) / outer_weight
        unit = self._reach * np.eye(states)
        self._pattern = np.concatenate([np.zeros((1, states)), unit, -unit])

    def _linearise(
        self, mapping: _Mapping, noise: Floats, given: tuple[Any, ...]
    ) -> tuple[Floats, Floats, Floats]:
        points = self._pattern.dot(steps.root_of(self._memory))
        points += self.mean
        values, states = self._evaluate(mapping, points, given), self._states
        _fit_line(values, self._reach, self._centring)
        return values[0], values[1 : states + 1], np.concatenate([values[states + 1 :], noise])


@kernel
def _fit_line(values: Floats, reach: float, centring: float) -> None:
    """Turn the values at the sigma points into their mean, their slopes and their bends.

    The bends are a root of the covariance that no line explains.
    """
    states = len(values) // 2
    for part in range(values.shape[1]):
        middle, shift = values[0, part], 0.0
        for state in range(1, states + 1):
            ahead, behind = values[state, part] - middle, values[states + state, part] - middle
            values[state, part] = (ahead - behind) / (2 * reach)
            values[states + state, part] = (ahead + behind) / (2 * reach)
            shift += values[states + state, part] / reach
        for state in range(1, states + 1):
            values[states + state, part] -= centring * shift / reach
        values[0, part] = middle + shift


def _angles(parts: Iterable[int], size: int, what: str) -> list[int]:
    listed = list(parts) if isinstance(parts, Iterable) else [parts]
    if not all(isinstance(part, int | np.integer) and 0 <= part < size for part in listed):
        raise ModelError(f"{what} must list indices from 0 to {size - 1}, not {listed}")
    return listed
