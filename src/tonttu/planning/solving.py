"""One entry to every planner."""

import math
from typing import Literal, get_args

from tonttu.core import InputError, LimitError, did_you_mean
from tonttu.planning import contingent, forward, graphplan, partial_order
from tonttu.planning.budget import Budget, GaveUp
from tonttu.planning.ground_task import Operator
from tonttu.planning.grounding import ground
from tonttu.planning.plans import ParallelPlan, Plan, Result, Step
from tonttu.planning.task import Task
from tonttu.planning.worlds import initial_worlds

Method = Literal["forward", "graphplan", "partial-order", "contingent"]
METHODS: tuple[Method, ...] = get_args(Method)


def solve(
    task: Task,
    *,
    method: Method | None = None,
    optimal: bool = False,
    seconds: float = 60,
    memory_mb: float = 2048,
) -> Result:
    """Find a plan, prove that there is none, or give up at a limit.

    The method is "forward" by default, or "contingent" if the initial state is uncertain.
    `optimal` asks forward search for a cheapest plan. The limits cover grounding and search.

    >>> from tonttu.planning import Action, Atom
    >>> result = solve(Task([Action("light", effect=Atom("lit"))], goal=Atom("lit")))
    >>> print(result.status, result.plan)
    solved (light)
    """
    if not isinstance(task, Task):
        raise InputError(f"a Task is needed, such as `read` gives, not {type(task).__name__}")
    method = method or ("contingent" if task.uncertain else "forward")
    if method not in METHODS:
        hint = did_you_mean(str(method), METHODS)
        raise InputError(f"the method {method!r} is not one of {', '.join(METHODS)}.{hint}")
    if task.uncertain and method != "contingent":
        raise InputError(
            f"the initial state is uncertain, which needs 'contingent', not {method!r}"
        )
    if optimal and method != "forward":
        raise InputError(f"only the method 'forward' finds cheapest plans, not {method!r}")
    if not (seconds > 0 and memory_mb > 0):
        raise InputError("the limits of time and memory must be above 0")
    try:
        found = _plan(task, method, optimal, Budget(seconds, memory_mb))
    except (GaveUp, LimitError) as limit:
        return Result("gave up", Plan(), math.inf, str(limit))
    except MemoryError:
        return Result("gave up", Plan(), math.inf, "the machine ran out of memory")
    if found is None:
        where = " from every possible initial state" if task.uncertain else ""
        return Result("unsolvable", Plan(), math.inf, f"no plan reaches the goal{where}")
    return Result("solved", *found)


def _plan(task: Task, method: Method, optimal: bool, budget: Budget) -> tuple[Plan, float] | None:
    atoms, worlds = initial_worlds(task, budget) if task.uncertain else ([], [0])
    grounded = ground(task, budget)
    if grounded is None:
        return None
    if method == "contingent":
        return contingent.search(grounded, atoms, worlds, budget)
    if method == "partial-order":
        return partial_order.search(grounded, budget)
    if method == "graphplan":
        if (layers := graphplan.search(grounded, budget)) is None:
            return None
        return ParallelPlan(tuple(map(_steps, layers))), math.fsum(map(_cost, layers))
    operators = forward.search(grounded, budget, optimal=optimal)
    return None if operators is None else (Plan(_steps(operators)), _cost(operators))


def _steps(operators: list[Operator]) -> tuple[Step, ...]:
    return tuple(operator.step for operator in operators)


def _cost(operators: list[Operator]) -> float:
    return math.fsum(operator.cost for operator in operators)
