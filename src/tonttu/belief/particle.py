"""The bootstrap particle filter (Gordon, Salmond and Smith, 1993), for the user's own model."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief._arrays import borrowed
from tonttu.belief._products import kernel
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.interface import Track, is_missing, naming_step, per_step
from tonttu.core import ModelError

Particles = NDArray[Any]


class ParticleFilter:
    """A belief held as weighted samples of the state, which may have any distribution.

    `particles` is drawn from the first belief, with the samples along its first axis.
    `transition(particles, action, rng)` returns them moved, noise included, and may do so in
    place. `log_density(particles, reading)` returns the log likelihood of the reading for each.
    When the effective sample size is below the share `resample_below` of their number, the next
    prediction first resamples them systematically. `rng` is a seed or a NumPy generator.

    >>> level = ParticleFilter(
    ...     np.random.default_rng(0).normal(size=100_000),
    ...     transition=lambda levels, action, rng: levels + rng.normal(size=len(levels)),
    ...     log_density=lambda levels, reading: -((reading - levels) ** 2) / 4,
    ...     rng=1,
    ... )
    >>> level.predict(); level.update(3.0)
    >>> level.mean.round(1), level.covariance.round(1)
    (array([1.5]), array([[1.]]))
    """

    def __init__(
        self,
        particles: ArrayLike,
        *,
        transition: Callable[[Particles, Any, np.random.Generator], ArrayLike],
        log_density: Callable[[Particles, Any], ArrayLike],
        resample_below: float = 0.5,
        rng: int | np.random.Generator | None = None,
    ) -> None:
        self._particles = _checked(particles, "particles").copy()
        if not (self._particles.ndim and self._particles.size):
            raise ModelError("particles must be an array with a row for each, and at least one")
        if not (callable(transition) and callable(log_density)):
            raise ModelError("transition and log_density must be functions")
        if not 0 <= resample_below <= 1:
            raise ModelError(f"resample_below must be from 0 to 1, not {resample_below}")
        self._transition, self._log_density = transition, log_density
        self._rng = np.random.default_rng(rng)
        count = len(self._particles)
        self._fewest = resample_below * count
        # The logarithms, the weights and their sum. The largest weight is 1. No step changes these
        # arrays in place, so one that fails has changed nothing.
        self._even = np.zeros(count), np.ones(count), float(count)
        self._logs, self._weights, self._total = self._even
        self._effective = float(count)
        self._log_likelihood = 0.0

    @property
    def particles(self) -> Particles:
        """A copy of the samples."""
        return self._particles.copy()

    @property
    def weights(self) -> Floats:
        """The weight of each sample. They sum to 1."""
        return self._weights / self._total

    @property
    def effective_size(self) -> float:
        """How many evenly weighted samples these are worth. Near 1, the belief is not reliable."""
        return self._effective

    @property
    def mean(self) -> Floats:
        """The weighted mean, as (states,), with each sample flattened."""
        mean: Floats = self._weights.dot(self._rows()) / self._total
        return mean

    @property
    def covariance(self) -> Floats:
        """The weighted covariance, as (states, states)."""
        return self._moments()[1]

    @property
    def log_likelihood(self) -> float:
        """An estimate of the natural logarithm of the density of all the readings so far."""
        return self._log_likelihood

    def predict(self, action: Any = None) -> None:
        """Resample if too few samples carry the weight, and move each one step on."""
        count, is_thin = len(self._particles), self._effective < self._fewest
        if is_thin:
            parents = np.zeros(count + 1, np.intp)
            _resample(self._weights, self._total, self._rng.random(), parents)
            before = self._particles.take(parents[:count], axis=0, mode="clip")
        else:
            before = self._particles.copy()
        after = _checked(self._transition(before, action, self._rng), "what transition returns")
        if after.shape != self._particles.shape:
            raise ModelError(
                f"transition must return the particles' shape, {self._particles.shape}, "
                f"not {after.shape}"
            )
        self._particles = after
        if is_thin:
            (self._logs, self._weights, self._total), self._effective = self._even, float(count)

    def update(self, reading: Any) -> None:
        """Weigh the samples by a reading. One that is None, or NaN in every part, is skipped."""
        if _is_all_missing(reading):
            return
        frozen = self._particles.view()
        frozen.setflags(write=False)
        found = self._log_density(frozen, reading)
        logs = borrowed(found, (len(frozen),), "what log_density returns", ModelError) + self._logs
        peak = float(logs.max())
        if peak == -math.inf:
            raise ImpossibleReading(f"no particle can give the reading {reading}")
        if not peak < math.inf:
            raise ModelError(
                f"log_density gives {peak} for the reading {reading} and the particle "
                f"{frozen[logs.argmax()].tolist()}"
            )
        weights = np.empty(len(logs))
        _rebase(logs, peak, weights)
        total, squares = _sums(np.exp(weights, out=weights))
        self._log_likelihood += peak + math.log(total / self._total)
        self._logs, self._weights, self._total = logs, weights, total
        self._effective = total * total / squares

    def filter(self, readings: Any, *, actions: Any = None, advance: bool = False) -> Track:
        """Predict, then update, for each reading, and return the moments after each.

        The filter and its generator stay as they are, unless `advance` moves them to the end.
        """
        twin, states = copy.copy(self), self._particles[0].size
        twin._rng, twin._log_likelihood = copy.deepcopy(self._rng), 0.0
        seen = list(np.asarray(readings) if hasattr(readings, "columns") else readings)
        moves = per_step(actions, len(seen), "actions")
        moments: list[tuple[Floats, Floats]] = []
        with naming_step(moments):
            for action, reading in zip(moves, seen, strict=True):
                twin.predict(action)
                twin.update(reading)
                moments.append(twin._moments())
        if advance:
            self._rng.bit_generator.state = twin._rng.bit_generator.state
            total = self._log_likelihood + twin._log_likelihood
            vars(self).update(vars(twin), _rng=self._rng, _log_likelihood=total)
        means = np.reshape([mean for mean, _ in moments], (-1, states))
        covariances = np.reshape([spread for _, spread in moments], (-1, states, states))
        return Track(
            means, twin._log_likelihood, covariances, np.arange(len(means)), _are_roots=False
        )

    def _rows(self) -> Floats:
        return np.ascontiguousarray(self._particles.reshape(len(self._particles), -1), np.float64)

    def _moments(self) -> tuple[Floats, Floats]:
        rows = self._rows()
        mean = self._weights.dot(rows) / self._total
        centred = np.subtract(rows.T, mean[:, None], order="C")
        return mean, (centred * self._weights).dot(centred.T) / self._total


def _checked(particles: ArrayLike, what: str) -> Particles:
    try:
        array = np.asarray(particles)
        if array.dtype.kind in "fiub":
            return array
    except ValueError:
        pass
    raise ModelError(f"{what} must be an array of real numbers, with a row for each particle")


def _is_all_missing(reading: Any) -> bool:
    if isinstance(reading, np.ndarray):
        reading = reading.ravel().tolist()
    if isinstance(reading, list | tuple):
        return bool(reading) and all(map(_is_all_missing, reading))
    return is_missing(reading)


@kernel
def _rebase(logs: Floats, peak: float, out: Floats) -> None:
    """Subtract `peak` from `logs`, and copy them for `exp`, which is slow where it underflows."""
    for index in range(len(logs)):
        logs[index] -= peak
        out[index] = logs[index] if logs[index] > -300 else -300.0


@kernel
def _sums(weights: Floats) -> tuple[float, float]:
    """Set to 0 the weights that `_rebase` held up. Return their sum, and that of their squares."""
    total, squares = 0.0, 0.0
    for index in range(len(weights)):
        weights[index] = weight = weights[index] if weights[index] > 1e-130 else 0.0
        total += weight
        squares += weight * weight
    return total, squares


@kernel
def _resample(weights: Floats, total: float, offset: float, parents: NDArray[np.intp]) -> None:
    """Write the parent of each of evenly spaced picks. `parents` is zeros, with one to spare.

    Each sample marks the first pick past those before it, and the marks are then carried forward.
    Unlike a search, this has no branch to mispredict.
    """
    count, last = len(weights), len(weights) - 1
    while weights[last] == 0:
        last -= 1
    reached, scale = offset, count / total
    for sample in range(last):
        reached += weights[sample] * scale
        parents[min(np.uintp(reached), np.uintp(count))] = sample + 1
    parent = 0
    for pick in range(count):
        parents[pick] = parent = max(parent, parents[pick])
