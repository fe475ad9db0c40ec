"""Finite horizons, by backward induction."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError, Limit
from tonttu.mdp.cycles import alike
from tonttu.mdp.iteration import Model
from tonttu.mdp.solution import Solution
from tonttu.mdp.solving import first_values

TABLE = Limit("action values", 2**28, "use fewer steps, or a discount and no horizon")


def solve_horizon(
    model: "Model | Sequence[Model]", steps: int | None = None, *, final: ArrayLike | None = None
) -> Solution:
    """Return the best values and actions at each of `steps` steps, exact but for rounding.

    Several models take one step each, in turn, and begin again if there are more steps. `final` is
    what each state is worth after the last step, 0 by default. `values[0]` is for the first step.

    >>> from tonttu.mdp import MDP
    >>> spend_or_invest = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [3, 3]], 1)
    >>> solution = solve_horizon(spend_or_invest, 3)
    >>> solution.values[:, 0], solution.policy[:, 0]
    (array([6., 3., 1.]), array([1, 1, 0]))
    """
    stages = alike(model) if isinstance(model, Sequence) else [model]
    if steps is None and isinstance(model, Sequence):
        steps = len(stages)
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise InputError(f"steps must be a whole number above 0, not {steps!r}")
    first = stages[0]
    TABLE.check(int(steps) * first.rewards.size)
    action_values = np.empty((steps, *first.rewards.shape))
    values, policy = np.empty(action_values.shape[:2]), np.empty(action_values.shape[:2], np.intp)
    ahead, error, bound = first_values(len(first.rewards), final, "final"), 0.0, 0.0
    for step in reversed(range(steps)):
        stage = stages[step % len(stages)]
        backup = stage.back_up(ahead)
        values[step] = ahead = backup.improved
        policy[step], action_values[step] = backup.policy, backup.action_values
        error = backup.rounding + stage.discount * (1 + stage.precision.leak) * error
        bound = max(bound, error)
    names = first.state_names, first.action_names
    return Solution(values, policy, action_values, bound, True, steps, *names)
