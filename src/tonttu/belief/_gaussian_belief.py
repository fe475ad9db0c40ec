"""What the linear, extended and unscented Kalman filters share: a normal belief."""

import copy
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief import _gaussian_steps as steps
from tonttu.belief._arrays import borrowed, covariance_root, finite, floats, shaped
from tonttu.belief._gaussian_steps import Indices
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.interface import Track
from tonttu.core import InputError, ModelError


class Pass(NamedTuple):
    """A filtered sequence. The last four are only for `steps.smooth`, which explains them."""

    means: Floats
    roots: Floats
    rows: Indices
    predictions: Floats
    links: Floats
    kinds: Indices
    is_linear: bool


class GaussianBelief(ABC):
    """A mean and a triangular root of a covariance, with the whole-sequence methods."""

    def __init__(self, mean: Floats, covariance: ArrayLike, outputs: int) -> None:
        self._states, self._outputs = len(mean), outputs
        root = covariance_root(covariance, len(mean), "covariance")
        self._memory = steps.new_memory(mean, root, outputs)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _memory=self._memory.copy())
        return twin

    @property
    def mean(self) -> Floats:
        """A copy of the belief's mean, as (states,). It may be assigned to."""
        return self._memory[steps.MEAN : steps.MEAN + self._states].copy()

    @mean.setter
    def mean(self, mean: ArrayLike) -> None:
        self._memory[steps.MEAN : steps.MEAN + self._states] = finite(mean, (self._states,), "mean")

    @property
    def covariance(self) -> Floats:
        """A copy of the belief's covariance, as (states, states). It may be assigned to."""
        root = steps.root_of(self._memory)
        return root.T @ root

    @covariance.setter
    def covariance(self, covariance: ArrayLike) -> None:
        root = covariance_root(covariance, self._states, "covariance")
        self._memory[steps.LAST], self._memory[steps.SETTLED] = steps.UPDATED, False
        steps.root_of(self._memory)[:] = root

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the density of all the readings so far."""
        return float(self._memory[steps.LOG_LIKELIHOOD])

    def filter(
        self,
        readings: ArrayLike,
        *,
        actions: Any = None,
        dt: ArrayLike | None = None,
        advance: bool = False,
    ) -> Track:
        """Predict, then update, for each row of `readings`, and return the belief after each.

        `actions[t]` and `dt[t]` lead into step t, and one `dt` serves for all. The filter stays as
        it is, unless `advance` moves it to the last step.
        """
        twin, found = self._follow(readings, actions, dt, is_smoothing=False)
        log_likelihood = twin.log_likelihood
        if advance:
            twin._memory[steps.LOG_LIKELIHOOD] += self.log_likelihood
            twin._memory[steps.SETTLED] = False
            self._memory = twin._memory
        return Track(found.means, log_likelihood, found.roots, found.rows)

    def smooth(
        self, readings: ArrayLike, *, actions: Any = None, dt: ArrayLike | None = None
    ) -> Track:
        """Return the belief at each step of `filter`, given all the readings."""
        twin, found = self._follow(readings, actions, dt, is_smoothing=True)
        means, states = found.means, self._states
        roots, work = np.empty((len(means), states, states)), np.empty((2, steps.room_for(states)))
        roots[-1:] = steps.root_of(twin._memory)
        steps.smooth(*found, roots, work)
        return Track(means, twin.log_likelihood, roots, np.arange(len(means)))

    def _follow(
        self, readings: Any, actions: Any, dt: ArrayLike | None, *, is_smoothing: bool
    ) -> tuple[Self, Pass]:
        if isinstance(readings, list | tuple) and any(row is None for row in readings):
            readings = [self._reading(row) for row in readings]
        seen = shaped(readings, (-1, self._outputs), "readings")
        gaps = None
        if dt is not None:
            gaps = floats(dt, "dt")
            gaps = shaped(gaps if gaps.ndim else np.full(len(seen), gaps), (len(seen),), "dt")
        twin = copy.copy(self)
        twin._memory[steps.LOG_LIKELIHOOD] = 0
        return twin, twin._run(seen, actions, gaps, is_smoothing)

    @abstractmethod
    def _run(self, readings: Floats, actions: Any, gaps: Floats | None, is_smoothing: bool) -> Pass:
        """Step this filter through the readings."""

    def _reading(self, reading: Any, outputs: int | None = None) -> Floats:
        size = outputs or self._outputs
        if reading is None:
            return np.full(size, np.nan)
        if size == 1 and isinstance(reading, float):
            return np.array([reading])
        return borrowed(reading, (size,), "the reading")


def checked_mean(mean: ArrayLike) -> Floats:
    """Return the first mean, which sets the number of states."""
    vector = finite(mean, (-1,), "mean")
    if not len(vector):
        raise ModelError("mean must have an entry for each state, but is empty")
    return vector


def checked_dt(dt: Any) -> float:
    """Return a time step."""
    try:
        if 0 <= dt < np.inf and not isinstance(dt, np.ndarray | np.timedelta64):
            return float(dt)
    except (TypeError, ValueError):
        pass
    raise InputError(f"dt must be a number, 0 or more, not {dt}")


def failure(ending: int, reading: Floats | None = None, when: str = "") -> InputError:
    """Return the error for a step that did not end well."""
    if ending == steps.IMPOSSIBLE and reading is not None:
        return ImpossibleReading(f"{when}no state still possible can give {reading.tolist()}")
    return ModelError(
        f"{when}the belief is no longer finite: the model gave NaN, or it grows without bound"
    )
