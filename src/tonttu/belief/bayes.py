"""Bayes' rule, for Python callers and as one filter step for Numba kernels."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief._products import kernel, sum_product
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import check_entries, distributions, numbers

Floats = NDArray[np.float64]

FLOOR = 1e-200  # Far enough above the denormal numbers that products with it stay clear of them.


class ImpossibleReading(InputError):
    """No state that is still believed possible can give this reading."""

    step: int | None = None  # Where an HMM's sequence has it.


def condition(belief: ArrayLike, likelihood: ArrayLike) -> Floats:
    """Return the belief after one reading, by Bayes' rule. Both inputs are (states,).

    Only the ratios between likelihoods matter. No possible state falls below 1e-200.

    >>> condition([0.5, 0.5], [0.9, 0.3]).round(2)
    array([0.75, 0.25])
    """
    prior = numbers(belief, "the belief")
    weights = checked_likelihood(likelihood, prior.shape)
    posterior = distributions(prior, lambda _: "the belief's probabilities").copy()
    weights[posterior == 0] = 0
    if not weights.any():
        # A uniform fallback would hide a wrong sensor model from its owner.
        raise ImpossibleReading("no state still believed possible can give this reading")
    weigh(posterior, weights / weights.max())
    return posterior


def checked_likelihood(likelihood: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return a copy of the likelihoods for a belief of that shape."""
    weights = numbers(likelihood, "likelihoods")
    if len(shape) != 1 or shape != weights.shape:
        raise ModelError(
            f"the belief and the likelihoods must both have shape (states,), "
            f"not {shape} and {weights.shape}"
        )
    check_entries(weights, lambda _: "the likelihoods")
    return weights


@kernel
def weigh(belief: Floats, likelihood: Floats) -> float:
    """Condition `belief` in place and return the evidence. If that is 0, change nothing."""
    evidence = 0.0
    for state in range(len(belief)):
        evidence += belief[state] * likelihood[state]
    if evidence > 0:
        for state in range(len(belief)):
            prior, weight = belief[state], likelihood[state]
            least = FLOOR if (prior > 0) & (weight > 0) else 0.0
            posterior = prior * weight / evidence
            belief[state] = posterior if posterior > least else least
    return evidence


@kernel
def forward_step(belief: Floats, transition: Floats, likelihood: Floats, out: Floats) -> float:
    """Write into `out` the belief after one move and one reading, and return the evidence.

    `transition` is (states, states), from row to column, and the rest are (states,). All are
    float64 in C order, and `out` is not `belief`. It allocates nothing and checks nothing. If the
    reading is impossible, the evidence is 0 and `out` holds the prediction alone. A state that is
    possible never falls below 1e-200, so later readings can bring it back.

    >>> out = np.empty(2)
    >>> forward_step(np.array([0.5, 0.5]), np.eye(2), np.array([0.75, 0.25]), out), out
    (0.5, array([0.75, 0.25]))
    """
    sum_product(belief, transition, out)
    return weigh(out, likelihood)
