"""The default method: inexact policy iteration, improving by Gauss-Seidel sweeps."""

import math

import numpy as np

from tonttu.mdp._bounds import Backup
from tonttu.mdp._kernel import Floats, Indices, Integers, kernel
from tonttu.mdp.iteration import Model, Rounds, enough, policy_iteration
from tonttu.mdp.model import MDP

_SWEEPS = 4  # In each round, down and up the states by turns, so that either order suits.
_FORCING = 0.03  # A policy that may still change is evaluated to this share of the residual.


def automatic(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Choose by the model's structure."""
    if not isinstance(model, MDP):
        yield from policy_iteration(model, backup, tolerance)
        return
    # From below, sweeps can only raise the values, and good news travels far in each.
    values = backup.values + min(backup.low, 0) / (1 - model.discount)
    policy, accuracy = np.full(len(values), -1), math.inf
    while True:
        before = policy.copy()
        for sweep in range(_SWEEPS):
            _sweep(*model.rows, model.payoffs, model.discount, values, policy, sweep % 2 == 0)
        # The accuracy tightens every round, so this becomes exact policy iteration, which ends.
        residual = max(backup.high, -backup.low)
        accuracy = 0.0 if (policy == before).all() else min(0.8 * accuracy, _FORCING * residual)
        values = model.follow(policy).solve(values, max(accuracy, enough(model, backup, tolerance)))
        yield (backup := model.back_up(values))
        values = values.copy()


@kernel
def _sweep(
    starts: Indices,
    columns: Indices,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    policy: Integers,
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
