"""Inexact policy iteration, which improves the policy by Gauss-Seidel sweeps."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tonttu.core import InputError
from tonttu.mdp._evaluation import Indices, evaluate, unsigned
from tonttu.mdp.model import MDP, Floats
from tonttu.mdp.solution import Certifier, Solution

_SWEEPS = 4  # In each round, down and up the states by turns, so that either order suits.
_FORCING = 0.03  # A policy that may still change is evaluated to this share of the residual.
_PATIENCE = 3  # Rounds allowed at the limit of floating point.


def solve(model: MDP, *, tolerance: float = 1e-6, iterations: int = 10_000) -> Solution:
    """Return the optimal values to within `tolerance`, and the policy that is greedy for them.

    `converged` is false if floating point cannot prove that tolerance, or if `iterations` rounds
    of improvement were too few. The error bound is true either way.

    >>> stay_or_swap = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> solution = solve(MDP(stay_or_swap, [[0, 0], [1, 0]], 0.9))
    >>> solution.values.round(5), solution.policy, solution.converged
    (array([ 9., 10.]), array([1, 0]), True)
    """
    if not tolerance > 0:
        raise InputError(f"the tolerance must be above 0, not {tolerance}")
    if iterations < 0:
        raise InputError(f"iterations must be 0 or more, not {iterations}")
    certifier, matrix = Certifier(model, tolerance), model.transitions
    arrays = unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data, model.rewards
    # From below, sweeps can only raise the values, and good news travels far in each.
    worst = model.rewards[np.arange(len(model.rewards)), model.rewards.argmax(axis=1)].min()
    values = np.full(len(model.rewards), worst / (1 - model.discount))
    best, residual = certifier.certify(values)
    policy, accuracy, stuck = np.full(len(values), -1), math.inf, 0
    for _ in range(iterations):
        if best.converged or stuck == _PATIENCE:
            break
        values, before = values.copy(), policy.copy()
        for sweep in range(_SWEEPS):
            _sweep(*arrays, model.discount, values, policy, sweep % 2 == 0)
        # The accuracy tightens every round, so this becomes exact policy iteration, which ends.
        accuracy = 0.0 if (policy == before).all() else min(0.8 * accuracy, _FORCING * residual)
        enough = max(0.25 * tolerance * certifier.gap, 0.02 * certifier.rounding(values))
        values = evaluate(model, policy, values, max(accuracy, enough))
        found, residual = certifier.certify(values)
        best = found if found.error_bound <= best.error_bound else best
        stuck += residual <= 2 * certifier.rounding(values)
    return best


@njit(cache=True, error_model="numpy")
def _sweep(
    starts: Indices,
    columns: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    policy: NDArray[np.intp],
    downwards: bool,
) -> None:
    """Back up each state in turn and in place, solving for its own self-loop exactly."""
    states, actions = rewards.shape
    for turn in range(states):
        state = states - 1 - turn if downwards else turn
        values[state] = 0.0  # This leaves the self-loop out of the sums.
        best = -math.inf
        for action in range(actions):
            row = state * actions + action
            ahead = stay = 0.0
            for at in range(starts[row], starts[row + 1]):
                ahead += probabilities[at] * values[columns[at]]
                if columns[at] == state:
                    stay = probabilities[at] if probabilities[at] < 1 else 1.0
            value = (rewards[state, action] + discount * ahead) / (1 - discount * stay)
            if value > best:
                best, policy[state] = value, action
        values[state] = best
