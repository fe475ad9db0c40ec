"""Forward search through states: greedy by default, and A* for a cheapest plan."""

from collections.abc import Callable
from functools import cache

from tonttu.planning.budget import Budget
from tonttu.planning.forward.tiny import TooLarge, uniform_cost_search
from tonttu.planning.ground_task import GroundTask, Operator

Search = Callable[[GroundTask, Budget], list[int] | None]


def search(task: GroundTask, budget: Budget, *, optimal: bool = False) -> list[Operator] | None:
    """Return a plan, or None if there is none."""
    try:
        path = uniform_cost_search(task)
    except TooLarge:
        with budget.loading():
            chosen = _compiled(optimal)
        path = chosen(task, budget)
    return None if path is None else [task.operators[number] for number in path]


def warm_up() -> None:
    """Load the kernels now, compiling them if need be, so that no later call has to wait."""
    for optimal in (False, True):
        _compiled(optimal)


@cache
def _compiled(optimal: bool) -> Search:
    """Return a search whose kernels are loaded, by running it on a task of one step."""
    if optimal:
        from tonttu.planning.forward.astar import search as chosen
    else:
        from tonttu.planning.forward.greedy import search as chosen

    step = Operator("step", (), (), (0,), (), 1, None)
    chosen(GroundTask({0: ("done",)}, {}, [step], set(), (0,)), Budget(float("inf"), 100))
    return chosen
