"""A solver's answer, and the proof of how good it is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tonttu.core.distributions import EXACT
from tonttu.mdp.model import MDP, Floats

_EPSILON = 2.0**-52  # Twice the relative error of one operation.


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """Values and a policy, with how far from the optimum they can be."""

    values: Floats  # (states,)
    policy: NDArray[np.intp]  # (states,) The first action with the highest action value.
    action_values: Floats  # (states, actions)
    error_bound: float  # No entry of `values` is further than this from the optimum.
    converged: bool  # Whether the bound is within the tolerance that was asked for.


class Certifier:
    """Bounds the error of any guess at a model's values, however that guess was found.

    The Bellman operator T contracts by a modulus m, the discount times the largest row sum, so
    |v - v*| <= |Tv - v| / (1 - m). The rounding in Tv is bounded as in Higham's analysis of inner
    products, and added to |Tv - v|.
    """

    def __init__(self, model: MDP, tolerance: float) -> None:
        self._model, self._tolerance = model, tolerance
        self._terms = int(np.diff(model.transitions.indptr).max())
        excess = EXACT + (self._terms + 4) * _EPSILON
        self.gap = (1 - model.discount) - model.discount * excess  # At most 1 - m.

    def rounding(self, values: Floats) -> float:
        """Return the most that rounding adds to a backup of `values` that is near to them."""
        # The spare terms cover the discount, the reward, second-order effects and underflow.
        return (self._terms + 4) * (_EPSILON / 2) * float(np.abs(values).max()) * 1.001 + 1e-300

    def certify(self, values: Floats) -> tuple[Solution, float]:
        """Return `values` as a solution, and their Bellman residual |Tv - v|."""
        model = self._model
        ahead = (model.transitions @ values).reshape(model.rewards.shape)
        action_values = model.rewards + model.discount * ahead
        policy = action_values.argmax(axis=1)
        residual = float(np.abs(action_values[np.arange(len(values)), policy] - values).max())
        slack = (residual + self.rounding(values)) * (1 + 8 * _EPSILON)
        bound = slack / self.gap if self.gap > 0 else math.inf
        return Solution(values, policy, action_values, bound, bound <= self._tolerance), residual
