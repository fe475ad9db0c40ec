"""Running any method until its answer is good enough, or its budget is spent."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError
from tonttu.core.distributions import numbers
from tonttu.mdp._bounds import Backup
from tonttu.mdp._kernel import Floats
from tonttu.mdp.automatic import automatic
from tonttu.mdp.iteration import (
    Model,
    Rounds,
    modified_policy_iteration,
    policy_iteration,
    value_iteration,
)
from tonttu.mdp.linear_program import linear_program
from tonttu.mdp.model import MDP
from tonttu.mdp.options import check_name, checked_seconds
from tonttu.mdp.solution import Interrupted, Progress, Solution

# A method takes the model, a first backup and the tolerance. It yields a backup after each round,
# or None to let its caller look at the clock.
Method = Callable[[Any, Backup, float], Rounds]

_METHODS: dict[str, Method] = {
    "auto": automatic,
    "value-iteration": value_iteration,
    "policy-iteration": policy_iteration,
    "modified-policy-iteration": modified_policy_iteration,
    "linear-program": linear_program,
}
METHODS = tuple(_METHODS)
_PATIENCE = 3  # Rounds allowed at the limit of floating point.


def solve(
    model: Model,
    *,
    method: str = "auto",
    tolerance: float = 1e-6,
    iterations: int = 100_000,
    seconds: float | None = None,
    warm_start: Solution | ArrayLike | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Solution:
    """Return the optimal values to within `tolerance`, and the policy that is greedy for them.

    `converged` is false if `iterations` rounds or `seconds` were too few, or if floating point
    cannot prove that tolerance. The error bound is true either way. `warm_start` is a solution or
    (states,) values to begin from. `progress` is called after each round. Ctrl-C raises
    `Interrupted`, which holds the best answer so far.

    >>> stay_or_swap = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> solution = solve(MDP(stay_or_swap, [[0, 0], [1, 0]], 0.9))
    >>> solution.values.round(5), solution.policy, solution.converged
    (array([ 9., 10.]), array([1, 0]), True)
    """
    began = time.monotonic()
    deadline = began + checked_seconds(seconds)
    _check_options(method, tolerance, iterations)
    run = _METHODS[method]
    if not isinstance(model, MDP):
        if not hasattr(model, "suited"):
            raise InputError(f"an MDP is needed, such as `read` gives, not {type(model).__name__}")
        model = model.suited(flat=run is linear_program)
    best = model.back_up(first_values(len(model.rewards), warm_start, "a warm start"))
    if model.discount == 1:
        from tonttu.mdp.total_reward import total_reward

        assert isinstance(model, MDP)
        rounds = total_reward(model, best, run)
    else:
        rounds = run(model, best, tolerance)
    done = stuck = 0
    try:
        with closing(rounds):
            while best.error_bound > tolerance and done < iterations and stuck < _PATIENCE:
                if time.monotonic() >= deadline:
                    break
                try:
                    found = next(rounds)
                except StopIteration:
                    break
                if found is not None:
                    best = found if found.error_bound <= best.error_bound else best
                    done, stuck = done + 1, stuck + found.exhausted
                if progress:
                    progress(Progress(done, time.monotonic() - began, best.error_bound))
    except KeyboardInterrupt:
        raise Interrupted(_solution(model, best, tolerance, done)) from None
    return _solution(model, best, tolerance, done)


def _check_options(method: str, tolerance: float, iterations: int) -> None:
    check_name(method, METHODS, "method")
    if not tolerance > 0:
        raise InputError(f"the tolerance must be above 0, not {tolerance}")
    if not iterations >= 0:
        raise InputError(f"iterations must be 0 or more, not {iterations}")


def first_values(states: int, given: Solution | ArrayLike | None, what: str) -> Floats:
    """Return a checked copy of the values that a solver begins from, which errors call `what`."""
    if given is None:
        return np.zeros(states)
    if isinstance(given, Mapping):
        raise InputError(f"{what} must list a value for each state, in the order of `state_names`")
    values = numbers(given.values if isinstance(given, Solution) else given, what)
    if values.shape != (states,) or not np.abs(values).max() <= 1e120:
        raise InputError(f"{what} needs a finite value for each of the {states} states")
    return values


def _solution(model: Model, best: Backup, tolerance: float, done: int) -> Solution:
    values, action_values = best.values + best.shift, best.action_values
    action_values += model.discount * best.shift
    bound, names = float(best.error_bound), (model.state_names, model.action_names)
    return Solution(values, best.policy, action_values, bound, bound <= tolerance, done, *names)
