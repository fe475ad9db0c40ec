"""Forward sampling and likelihood weighting, which work at any width."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError, Limit
from tonttu.networks.nodes import Floats, Variable

Marginals = dict[str, dict[Hashable, float]]
Seed = int | np.random.Generator | None

SAMPLES = Limit("samples", 10**9)
_BATCH = 2**14


@dataclass(frozen=True, slots=True)
class Estimate:
    """Marginals from weighted samples."""

    marginals: Marginals
    standard_errors: Marginals  # Too small if `effective_samples` is below about 100.
    effective_samples: float  # How many unweighted samples these are worth.


def check_count(samples: int) -> None:
    """Refuse what is no number of samples."""
    if not isinstance(samples, Integral) or samples < 1:
        raise InputError(f"the number of samples must be a whole number above 0, not {samples!r}")
    SAMPLES.check(samples)


def draw(
    variables: Sequence[Variable],
    likelihoods: Mapping[str, Floats],
    count: int,
    rng: np.random.Generator,
) -> tuple[dict[str, NDArray[np.intp]], Floats]:
    """Return `count` state numbers for each variable, parents first, and each log-weight."""
    drawn: dict[str, NDArray[np.intp]] = {}
    logs = np.zeros(count)
    for variable in variables:
        rows = np.zeros(count, np.intp)
        for parent, length in zip(variable.parents, variable.table.shape, strict=False):
            rows = rows * length + drawn[parent]
        table = variable.table.reshape(-1, len(variable.states))
        bounds = np.cumsum(table * likelihoods.get(variable.name, 1), axis=1).T
        totals = bounds[-1]
        if variable.name in likelihoods:
            with np.errstate(divide="ignore"):
                logs += np.log(totals)[rows]
        chance, states = rng.random(count), np.zeros(count, np.intp)
        for bound in bounds[:-1] / np.where(totals > 0, totals, 1):
            states += chance >= bound[rows]
        drawn[variable.name] = states
    return drawn, logs


def weigh(
    variables: Sequence[Variable], likelihoods: Mapping[str, Floats], samples: int, rng: Seed
) -> tuple[Floats, Floats, float]:
    """Return each state's estimate and standard error, flat, and the effective sample size."""
    check_count(samples)
    generator = np.random.default_rng(rng)
    tallies = [np.zeros((2, len(variable.states))) for variable in variables]  # Weights, squares.
    peak = -math.inf  # Weights are kept relative to the largest so far.
    for done in range(0, samples, _BATCH):
        drawn, logs = draw(variables, likelihoods, min(_BATCH, samples - done), generator)
        if (top := max(peak, logs.max())) == -math.inf:
            continue
        weights = np.exp(np.outer([1, 2], logs - top))
        for tally, states in zip(tallies, drawn.values(), strict=True):
            tally *= np.exp(np.array([[1], [2]]) * (peak - top))
            tally += [np.bincount(states, row, tally.shape[1]) for row in weights]
        peak = top
    if peak == -math.inf:
        raise InputError(
            f"none of {samples:,} samples fits the evidence: it is impossible, or needs more"
        )
    total, squares = tallies[0].sum(axis=1)
    shares, squared = np.hstack([tally / [[tally[0].sum()], [total**2]] for tally in tallies])
    variances = squared * (1 - shares) ** 2 + (squares / total**2 - squared) * shares**2
    return shares, np.sqrt(np.maximum(variances, 0)), float(total**2 / squares)
