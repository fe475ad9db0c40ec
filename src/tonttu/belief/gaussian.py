"""An HMM's sensor with normally distributed readings."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief._arrays import covariance_root, finite, floats
from tonttu.belief._products import kernel, sum_product
from tonttu.belief.bayes import Floats
from tonttu.core import ModelError

Indices = NDArray[np.intp]

_NARROWEST = 1e-10  # EM keeps a variance above this share of that of all the readings.


class Gaussian:
    """A sensor whose reading, in each state, is normal. Give it to `HMM` as an emission.

    `means` is (states,), or (states, parts) for a reading of several numbers. `covariances` holds
    variances in that same shape, for independent parts, or is (states, parts, parts).

    >>> Gaussian([0.5, 60], [0.1, 9]).covariances.shape
    (2, 1, 1)
    """

    def __init__(self, means: ArrayLike, covariances: ArrayLike) -> None:
        centres = floats(means, "a Gaussian's means", ModelError)
        spreads = floats(covariances, "a Gaussian's covariances", ModelError)
        if centres.ndim not in (1, 2) or not centres.size:
            raise ModelError(
                f"a Gaussian's means must have shape (states,) or (states, parts), "
                f"not {centres.shape}"
            )
        self.means = finite(centres, (len(centres), -1), "a Gaussian's means")  # (states, parts)
        states, parts = self.means.shape
        self.is_diagonal = spreads.ndim < 3
        shape = (states, parts) if self.is_diagonal else (states, parts, parts)
        spreads = spreads if spreads.ndim else np.full(shape, spreads)
        spreads = finite(spreads, shape, "a Gaussian's covariances")
        self.covariances = spreads[:, None] * np.eye(parts) if self.is_diagonal else spreads
        self.means.flags.writeable = self.covariances.flags.writeable = False
        self._whiteners: dict[bytes, tuple[Floats, Floats]] = {}

    def __repr__(self) -> str:
        variances = self.covariances.diagonal(axis1=1, axis2=2)
        spreads = variances if self.is_diagonal else self.covariances
        return f"Gaussian({self.means.tolist()}, {spreads.tolist()})"

    def check(self, names: Sequence[Hashable], what: str) -> None:
        """Raise `ModelError` unless each of these states has a density."""
        if len(self.means) != len(names):
            raise ModelError(f"{what} have means for {len(self.means)} states, not {len(names)}")
        variances = self.covariances.diagonal(axis1=1, axis2=2)
        if self.is_diagonal and variances.min() > 0:
            return
        for name, covariance in zip(names, self.covariances, strict=True):
            where = f"the covariance of {what} in state {name!r}"
            if not covariance_root(covariance, len(covariance), where).diagonal().all():
                raise ModelError(f"{where} is not positive: it is singular")

    def add_log_densities(self, readings: Floats, out: Floats) -> None:
        """Add to the (states, steps) `out` those of the (steps, parts) readings, less any NaN."""
        for steps, parts, values in _by_pattern(readings):
            densities = out if steps is None else out.take(steps, axis=1)
            _add_log_densities(values, *self._whitener(parts), densities, np.empty(values.shape[1]))
            if steps is not None:
                out[:, steps] = densities

    def moments(self, readings: Floats, beliefs: Floats) -> Floats:
        """Return for each state the weighted sum of v @ v.T, where v is [1, *(reading - mean)].

        Where part of a reading is missing, its expectation given the rest is taken.
        """
        states, size = self.means.shape
        total = np.zeros((states, size + 1, size + 1))
        for steps, parts, values in _by_pattern(readings):
            weights = (beliefs if steps is None else beliefs[steps]).T.copy()
            seen = np.empty((states, len(parts) + 1, len(parts) + 1))
            seen[:, 0, 0] = weights.sum(axis=1)
            for state in range(states):
                errors = values - self.means[state, parts, None]
                seen[state, 0, 1:] = seen[state, 1:, 0] = errors.dot(weights[state])
                seen[state, 1:, 1:] = (errors * weights[state]).dot(errors.T)
            shared = self.covariances[:, parts]
            filling = np.zeros((states, len(parts) + 1, size + 1))
            filling[:, 0, 0] = 1
            filling[:, 1:, 1:] = slopes = np.linalg.solve(shared[:, :, parts], shared)
            total += filling.mT @ seen @ filling
            if len(parts) < size:
                total[:, 1:, 1:] += seen[:, :1, :1] * (self.covariances - shared.mT @ slopes)
        return total

    def refit(self, moments: Floats, min_variance: float) -> "Gaussian":
        """Return the likeliest sensor for these `moments`. A state with no weight is kept."""
        weights = moments[:, :1, :1]
        is_seen = weights > 1e-100
        averages = moments / np.where(is_seen, weights, np.inf)
        shifts = averages[:, 0, 1:]
        spreads = averages[:, 1:, 1:] - shifts[:, :, None] * shifts[:, None]
        means, spreads = self.means + shifts, np.where(is_seen, spreads, self.covariances)

        # Without a floor, a state can shrink onto one reading, and the likelihood has no maximum.
        variances, shares = spreads.diagonal(axis1=1, axis2=2), weights.ravel() + 1e-300
        shares /= shares.sum()
        overall = shares @ (variances + (means - shares @ means) ** 2)
        rounding = 1e-20 * (shares @ means**2) + 1e-100
        floor = np.maximum(_NARROWEST * overall + rounding, min_variance)
        if self.is_diagonal:
            return Gaussian(means, np.maximum(variances, floor))
        units = np.sqrt(np.outer(floor, floor))
        sizes, axes = np.linalg.eigh(spreads / units)
        lacking = np.maximum(np.maximum(1, 1e-12 * sizes[:, -1:]) - sizes, 0)
        spreads = spreads + (axes * lacking[:, None]) @ axes.mT * units
        return Gaussian(means, (spreads + spreads.mT) / 2)

    def _whitener(self, parts: Indices) -> tuple[Floats, Floats]:
        """Return a map from a reading to its standard errors, and the log density at the mean.

        The map is (states, parts, parts + 1): a lower triangle, and then the constant term.
        """
        if (key := parts.tobytes()) not in self._whiteners:
            roots = np.linalg.cholesky(self.covariances[:, parts][:, :, parts])
            inverses = np.linalg.inv(roots)
            maps = np.concatenate([inverses, -inverses @ self.means[:, parts, None]], axis=2)
            volumes = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
            if len(self._whiteners) >= 256:
                self._whiteners.clear()
            self._whiteners[key] = (
                np.ascontiguousarray(maps),
                -volumes - len(parts) * math.log(math.tau) / 2,
            )
        return self._whiteners[key]


def _by_pattern(readings: Floats) -> Iterator[tuple[Indices | None, Indices, Floats]]:
    """Group the steps by which parts were read. Yield the steps, the parts and their values.

    The steps are None if they are all of them, and the values are (parts, steps).
    """
    is_missing = np.isnan(readings)
    if not is_missing.any():
        yield None, np.arange(readings.shape[1]), np.ascontiguousarray(readings.T)
        return
    order = np.lexsort(is_missing.T)
    changes = np.diff(is_missing[order], axis=0).any(axis=1)
    for steps in np.split(order, np.flatnonzero(changes) + 1):
        if len(parts := np.flatnonzero(~is_missing[steps[0]])):
            yield steps, parts, np.ascontiguousarray(readings[steps].T[parts])


@kernel
def _add_log_densities(
    values: Floats, whitener: Floats, peaks: Floats, out: Floats, errors: Floats
) -> None:
    for state in range(len(peaks)):
        densities = out[state]
        for part in range(len(values)):
            sum_product(whitener[state, part, : part + 1], values, errors)
            constant, peak = whitener[state, part, -1], peaks[state] if part == 0 else 0.0
            for step in range(len(errors)):
                densities[step] += peak - 0.5 * (errors[step] + constant) ** 2
