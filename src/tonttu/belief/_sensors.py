"""An HMM's sensors, and the tables of likelihoods that its passes look readings up in.

A likelihood that is no lookup, such as a Gaussian's, joins the table as one more sensor, whose
symbol at each step is the number of that step. Tables end in `LANES` rows of a likelihood of 1,
which stand for a missing reading and let a register be loaded from any row.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief import _sequences
from tonttu.belief._arrays import floats
from tonttu.belief._lanes import LANES
from tonttu.belief._passes import Integers
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.gaussian import Gaussian
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, numbers


class Readings(NamedTuple):
    """Checked readings."""

    symbols: Integers  # (steps, categorical sensors)
    values: Floats  # (steps, columns) with every column, or with none if no sensor is Gaussian

    def impossible(self, step: int, *, is_alone: bool = False) -> ImpossibleReading:
        reading = (self.values if self.values.size else self.symbols)[step].squeeze().tolist()
        when = "" if is_alone else f" at step {step}"
        error = ImpossibleReading(f"no state still possible can give the reading {reading}{when}")
        error.step = None if is_alone else step
        return error


class Lookup(NamedTuple):
    """Readings as the passes take them."""

    table: Floats
    log_table: Floats
    offsets: Integers
    seen: Integers
    log_scale: float  # What the table's rows leave out of the log likelihood.


class Sensors:
    """Checked emissions. Each sensor takes one column of the readings, or one for each part."""

    def __init__(self, emissions: Any, names: Sequence[Hashable]) -> None:
        self.emissions = _checked(emissions, names)
        self.columns = 0
        self._gaussians: list[tuple[Gaussian, slice]] = []
        self._categorical: list[int] = []
        matrices = []
        for emission in self.emissions:
            width = emission.means.shape[1] if isinstance(emission, Gaussian) else 1
            if isinstance(emission, Gaussian):
                self._gaussians.append((emission, slice(self.columns, self.columns + width)))
            else:
                self._categorical.append(self.columns)
                matrices.append(emission)
            self.columns += width
        self._symbols = [matrix.shape[1] for matrix in matrices]
        self._offsets = np.cumsum([0, *self._symbols])
        self._table = np.hstack([*matrices, np.ones((len(names), LANES))]).T.copy()
        self._log_table = logarithms(self._table)

    def read(self, seen: Any) -> Readings:
        """Check (steps, columns) readings."""
        array = _sequences.rows(seen, self.columns)
        if not self._gaussians:
            symbols = _sequences.symbols(array, self._symbols, self._categorical)
            return Readings(symbols, np.empty((len(array), 0)))
        values = floats(array, "readings")
        if np.isinf(values).any():
            raise InputError(
                f"the reading at step {np.argwhere(np.isinf(values))[0, 0]} is infinite"
            )
        if not self._symbols:
            return Readings(np.empty((len(array), 0), np.int8), values)
        coded = values[:, self._categorical]
        return Readings(_sequences.symbols(coded, self._symbols, self._categorical), values)

    def lookup(self, readings: Readings) -> Lookup:
        if not self._gaussians:
            return Lookup(self._table, self._log_table, self._offsets, readings.symbols, 0.0)
        (steps, sensors), fixed = readings.symbols.shape, self._offsets[-1]
        states, own = self._table.shape[1], slice(fixed, -LANES)
        log_table, table = np.empty((2, fixed + steps + LANES, states))
        for whole, part in (table, self._table), (log_table, self._log_table):
            whole[:fixed], whole[-LANES:] = part[:fixed], part[fixed:]
        densities = table[own].reshape(states, steps)  # Fresh memory would cost more than the sums.
        densities.fill(0)
        for gaussian, columns in self._gaussians:
            gaussian.add_log_densities(readings.values[:, columns], densities)
        peaks = densities.max(axis=0, initial=-1e300)
        np.subtract(densities, peaks, out=log_table[own].T, order="C")
        # Underflow is slow, and the passes take anything so small from the logarithms.
        np.exp(np.maximum(log_table[own], -500, out=table[own]), out=table[own])
        seen = np.empty((steps, sensors + 1), np.int32)
        seen[:, :-1], seen[:, -1] = readings.symbols, np.arange(steps)
        seen.flags.writeable = False
        return Lookup(table, log_table, self._offsets, seen, float(peaks.sum()))

    def counts(self, readings: Readings, read: Floats, beliefs: Floats) -> tuple[Floats, ...]:
        """Return each sensor's statistics, given the beliefs summed into the table's rows."""
        tallies = (read[top:bottom].T.copy() for top, bottom in pairwise(self._offsets))
        moments = (g.moments(readings.values[:, at], beliefs) for g, at in self._gaussians)
        return tuple(next(moments if isinstance(e, Gaussian) else tallies) for e in self.emissions)


def lookup_likelihood(likelihood: Floats) -> Lookup:
    """Return one step whose likelihood for each state is given, and not all 0."""
    peak, seen = likelihood.max(), _sequences.symbols(np.zeros((1, 1), np.int8), [1], [0])
    logs = logarithms(likelihood[None]) - math.log(peak)
    return Lookup(likelihood[None] / peak, logs, np.zeros(1, np.intp), seen, math.log(peak))


def logarithms(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _checked(emissions: Any, names: Sequence[Hashable]) -> tuple[Any, ...]:
    try:
        per_sensor = isinstance(emissions[0], Gaussian) or np.ndim(emissions[0][0]) > 0
    except (TypeError, LookupError, ValueError):
        per_sensor = False

    def checked(sensor: int, given: ArrayLike | Gaussian) -> Floats | Gaussian:
        what = f"emissions of sensor {sensor}" if per_sensor else "emissions"
        if isinstance(given, Gaussian):
            given.check(names, what)
            return given
        matrix = numbers(given, what)
        if matrix.ndim != 2 or len(matrix) != len(names):
            raise ModelError(f"{what} must have shape ({len(names)}, symbols), not {matrix.shape}")
        return distributions(matrix, lambda row: f"{what} in state {names[row]!r}")

    return tuple(checked(*item) for item in enumerate(emissions if per_sensor else [emissions]))
