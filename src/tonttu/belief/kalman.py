"""The Kalman filter for linear models, in square-root form."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief import _gaussian_steps as steps
from tonttu.belief._arrays import FLOAT, borrowed, covariance_root, finite
from tonttu.belief._gaussian_belief import GaussianBelief, Pass, checked_dt, checked_mean, failure
from tonttu.belief._motion import NO_ACTION, ContinuousMotion, Motion, Timed
from tonttu.belief.bayes import Floats
from tonttu.core import InputError, ModelError


class KalmanFilter(GaussianBelief):
    """A normal belief about a state that moves, and is read, linearly.

    The next state is `transition @ state + control @ action`, plus noise with the covariance
    `process_noise`. A reading is `observation @ state`, plus `observation_noise`. For uneven time
    steps, any of the first three may be a function of `dt`. A covariance may be given as one
    variance or a vector of them, and may be singular.

    >>> level = KalmanFilter(
    ...     transition=1, observation=1, process_noise=1, observation_noise=2, mean=0, covariance=1
    ... )
    >>> level.predict(); level.update(3.0)
    >>> level.mean, level.covariance
    (array([1.5]), array([[1.]]))
    """

    def __init__(
        self,
        *,
        transition: Timed,
        observation: ArrayLike,
        process_noise: Timed,
        observation_noise: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
        control: Timed | None = None,
    ) -> None:
        first = checked_mean(mean)
        self._sensor = _sensor(observation, observation_noise, len(first))
        super().__init__(first, covariance, self._sensor.shape[1])
        self._shape = (self._outputs,)
        self._motion_over: Callable[[float | None], Floats]
        self._motion_over = Motion(transition, process_noise, control, len(first))
        self._dt: float | None = None
        self._motion = self._motion_over.fixed  # That of the last prediction, over `_dt`.

    @classmethod
    def continuous(
        cls,
        *,
        drift: ArrayLike,
        observation: ArrayLike,
        process_noise: ArrayLike,
        observation_noise: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
        control: ArrayLike | None = None,
    ) -> Self:
        """Filter a state whose rate of change is `drift @ state + control @ action`, plus noise.

        `process_noise` is the covariance gained in unit time. Each prediction needs its `dt`, over
        which the action is held, and is exact however long that is.
        """
        states = len(checked_mean(mean))
        tracker = cls(
            transition=np.eye(states),
            observation=observation,
            process_noise=0,
            observation_noise=observation_noise,
            mean=mean,
            covariance=covariance,
        )
        tracker._motion_over = ContinuousMotion(drift, process_noise, control, states)
        tracker._motion = None
        return tracker

    def predict(self, action: ArrayLike | None = None, *, dt: float | None = None) -> None:
        """Move the belief one step on. With no action, the control adds nothing."""
        motion = self._motion
        if dt is not None:
            dt = checked_dt(dt)
        if motion is None or dt != self._dt:
            motion = self._motion_over(dt)
            self._motion, self._dt, self._memory[steps.SETTLED] = motion, dt, False
        push = NO_ACTION
        if action is not None:
            push = borrowed(action, (self._controls(motion),), "the action")
        if ending := steps.predict(self._memory, motion, push):
            finite(push, push.shape, "the action", InputError)
            raise failure(ending)

    def update(
        self,
        reading: Any,
        *,
        observation: ArrayLike | None = None,
        observation_noise: ArrayLike | None = None,
    ) -> None:
        """Condition on a reading. Parts that are NaN or None are skipped.

        `observation` and `observation_noise` replace the model's for this reading alone.
        """
        if observation is not None or observation_noise is not None:
            self._update_by(reading, observation, observation_noise)
            return
        is_plain = type(reading) is np.ndarray and reading.dtype is FLOAT
        if not (is_plain and reading.shape == self._shape and reading.flags.carray):
            reading = self._reading(reading)
        if ending := steps.update(self._memory, self._sensor, reading):
            raise failure(ending, reading)

    def _update_by(
        self, reading: Any, observation: ArrayLike | None, noise: ArrayLike | None
    ) -> None:
        own, root = self._sensor[: self._states].T, self._sensor[self._states :]
        sensor = _sensor(
            own if observation is None else observation,
            root.T @ root if noise is None else noise,
            self._states,
        )
        seen = self._reading(reading, sensor.shape[1])
        memory = steps.new_memory(self.mean, steps.root_of(self._memory), len(seen))
        if ending := steps.update(memory, sensor, seen):
            raise failure(ending, seen)
        found = memory[steps.MEAN :][: self._states]
        memory[steps.LOG_LIKELIHOOD] += self.log_likelihood
        self._memory = steps.new_memory(found, steps.root_of(memory), self._outputs)
        self._memory[steps.LOG_LIKELIHOOD] = memory[steps.LOG_LIKELIHOOD]

    def _controls(self, motion: Floats) -> int:
        if len(motion) == 2 * self._states:
            raise InputError("the model has no control, so it takes no action")
        return len(motion) - 2 * self._states

    def _run(self, readings: Floats, actions: Any, gaps: Floats | None, is_smoothing: bool) -> Pass:
        count, states = len(readings), self._states
        if gaps is None or not count:
            kinds = np.zeros(count, np.intp)
            motions = self._motion_over(None)[None] if count else np.empty((1, 2 * states, states))
        else:
            distinct, kinds = np.unique(gaps, return_inverse=True)
            motions = np.array([self._motion_over(checked_dt(dt)) for dt in distinct.tolist()])
        pushes = np.empty((count, 0))
        if actions is not None and count:
            pushes = finite(actions, (count, self._controls(motions[0])), "actions", InputError)

        predictions, means = np.empty((count * is_smoothing, states)), np.empty((count, states))
        roots, rows = np.empty((count, states, states)), np.empty(count, np.intp)
        given = motions, kinds, pushes, self._sensor, readings
        step, ending = steps.run(self._memory, *given, predictions, means, roots, rows)
        if ending:
            raise failure(ending, readings[step], f"at step {step}, ")
        roots.resize((rows.max(initial=-1) + 1, states, states), refcheck=False)
        return Pass(means, roots, rows, predictions, motions, kinds[1:], is_linear=True)


def _sensor(observation: ArrayLike, noise: ArrayLike, states: int) -> Floats:
    matrix = finite(observation, (-1, states), "observation")
    if not len(matrix):
        raise ModelError("observation must have a row for each part of a reading, but has none")
    root = covariance_root(noise, len(matrix), "observation_noise")
    return np.ascontiguousarray(np.vstack([matrix.T, root]))
