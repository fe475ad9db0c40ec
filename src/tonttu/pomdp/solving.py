"""Running any method until its bounds meet, or its budget is spent."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from tonttu.core import InputError, Limit
from tonttu.mdp import Interrupted
from tonttu.mdp.options import check_name
from tonttu.pomdp.model import POMDP
from tonttu.pomdp.point_based import load_kernels, point_based
from tonttu.pomdp.qmdp import qmdp
from tonttu.pomdp.solution import Answer, Progress, Solution, one_for_each_action

METHODS = ("point-based", "exact", "qmdp")
MEMORY = Limit("MiB", 2**16)


def solve(
    model: POMDP,
    *,
    method: str | None = None,
    gap: float = 1e-3,
    seconds: float | None = 60,
    iterations: int | None = None,
    horizon: int | None = None,
    memory_mb: float = 4096,
    rng: np.random.Generator | int | None = 0,
    progress: Callable[[Progress], object] | None = None,
) -> Solution:
    """Return a policy, with bounds on the start's value that are within `gap` if time allows.

    The bounds are true however it ends. The method is "point-based", or "exact" if a `horizon`
    gives the number of steps. `iterations` limits trials, or the exact method's steps. Ctrl-C
    raises `Interrupted`, which holds the best answer so far.

    >>> guess = POMDP([[[1, 0]] * 2, [[0, 1]] * 2], [np.eye(2)] * 2, np.eye(2), 0.5)
    >>> solution = solve(guess)
    >>> round(solution.lower, 2), solution.converged, solution.action([0, 1])
    (1.5, True, 1)
    """
    method = method or ("point-based" if horizon is None else "exact")
    _check_options(model, method, gap, seconds, iterations, horizon, memory_mb)
    if method == "point-based":
        load_kernels()
    began = time.monotonic()
    deadline = began + (math.inf if seconds is None else seconds)
    most = 2**62 if iterations is None else int(min(iterations, 2**62))
    answers: Iterator[Answer]
    if method == "point-based":
        seed = int(np.random.default_rng(rng).integers(2**62))
        answers = point_based(model, float(gap), deadline, most, int(memory_mb * 2**20), seed)
    elif method == "qmdp":
        answers = qmdp(model, gap, deadline)
    else:
        from tonttu.pomdp.exact import exact, finite  # HiGHS is slow to import.

        answers = finite(model, horizon, gap, deadline) if horizon else exact(model, gap, deadline)

    floor, ceiling = _extremes(model, horizon)
    best = Answer(floor, ceiling, 0, lambda: [*one_for_each_action(model.rewards)] * (horizon or 1))

    def solution(status: str) -> Solution:
        names = model.state_names, model.action_names
        return Solution(best.lower, best.upper, status, horizon, best.stages(), floor, *names)

    status = "time limit"
    try:
        for answer in answers:
            best = answer
            if progress:
                progress(Progress(best.iteration, time.monotonic() - began, *best[:2]))
            if best.upper - best.lower <= gap:
                status = "converged"
            elif best.limit or best.iteration >= most:
                status = best.limit or "iteration limit"
            elif time.monotonic() < deadline:
                continue
            break
    except KeyboardInterrupt:
        raise Interrupted(solution("interrupted")) from None
    return solution(status)


def _extremes(model: POMDP, horizon: int | None) -> tuple[float, float]:
    """Return the least and the most that any policy earns."""
    rate, steps = model.discount, horizon or math.inf
    weight = steps if rate == 1 else (1 - rate**steps) / (1 - rate)
    return float(model.rewards.min() * weight), float(model.rewards.max() * weight)


def _check_options(
    model: POMDP,
    method: str,
    gap: float,
    seconds: float | None,
    iterations: int | None,
    horizon: int | None,
    memory_mb: float,
) -> None:
    if not isinstance(model, POMDP):
        raise InputError(f"a POMDP is needed, such as `read` gives, not {type(model).__name__}")
    check_name(method, METHODS, "POMDP method")
    if not gap > 0:
        raise InputError(f"the gap must be above 0, not {gap}")
    for name, amount in (("seconds", seconds), ("iterations", iterations), ("memory", memory_mb)):
        if amount is not None and not amount >= 0:
            raise InputError(f"{name} must be 0 or more, not {amount}")
    MEMORY.check(memory_mb)
    if horizon is None:
        if model.discount == 1:
            raise InputError("a discount of 1 needs a horizon; give one, or a lower discount")
    elif not (isinstance(horizon, int | np.integer) and 1 <= horizon <= 10**6):
        raise InputError(f"the horizon must be from 1 to 1,000,000 steps, not {horizon!r}")
    elif method != "exact":
        raise InputError(f"only the exact method takes a horizon, and {method!r} does not")
