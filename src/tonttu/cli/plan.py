"""`tonttu plan`: solve a PDDL task, or check a plan for it."""

from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tonttu.cli.options import AsJson, check_outputs
from tonttu.cli.showing import Bars, say, show_json
from tonttu.core import InputError, blamed_on

if TYPE_CHECKING:
    from tonttu.planning import Verdict

EXIT_CODES = {"solved": 0, "unsolvable": 3, "gave up": 4, "invalid": 5}


class Method(StrEnum):
    FORWARD = "forward"
    GRAPHPLAN = "graphplan"
    PARTIAL_ORDER = "partial-order"
    CONTINGENT = "contingent"


def plan(
    domain: Annotated[Path, typer.Argument(help="The PDDL domain.")],
    problem: Annotated[Path, typer.Argument(help="The PDDL problem.")],
    method: Annotated[
        Method | None,
        typer.Option(help="By default forward, or contingent if the start is uncertain."),
    ] = None,
    optimal: Annotated[bool, typer.Option("--optimal", help="Find a cheapest plan.")] = False,
    seconds: Annotated[float, typer.Option(help="Give up after this long.")] = 60,
    memory_mb: Annotated[float, typer.Option(help="Give up at about this much memory.")] = 2048,
    draw: Annotated[
        Path | None, typer.Option(help="Draw the plan in a .svg, .png or .dot file.")
    ] = None,
    check: Annotated[
        Path | None, typer.Option(help="Check the plan in this file instead of finding one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find a plan for a PDDL task.

    Exits with 0 for a plan, 1 for bad input, 3 if there is no plan, 4 if it gave up at a limit,
    and 5 if the plan given to --check is invalid.
    """
    from tonttu import planning
    from tonttu.core.drawing import check_suffix

    if check and (method or optimal or draw):
        raise InputError("--check finds no plan, so it takes no --method, --optimal or --draw")
    check_outputs([draw], [domain, problem])
    if draw:
        check_suffix(draw)
    task = planning.read(domain, problem)
    if check:
        _show_verdict(planning.validate(task, planning.read_plan(check)), as_json)
        return
    with Bars() as bars, blamed_on(problem) if task.uncertain else nullcontext():
        bars.start("Planning")
        result = planning.solve(
            task,
            method=method.value if method else None,
            optimal=optimal,
            seconds=seconds,
            memory_mb=memory_mb,
        )
    solved = result.status == "solved"
    if as_json:
        found = {"cost": result.cost, "plan": result.plan.to_json()}
        show_json({"status": result.status, **(found if solved else {"reason": result.reason})})
    elif solved:
        kind = "unit" if all(action.cost == (1,) for action in task.actions) else "general"
        say("\n".join([*result.plan.lines(), f"; cost = {result.cost:.15g} ({kind} cost)"]))
    else:
        say(f"{result.status}: {result.reason}", aside=True)
    if draw and solved:
        result.plan.drawing().save(draw)
    raise typer.Exit(EXIT_CODES[result.status])


def _show_verdict(verdict: "Verdict", as_json: bool) -> None:
    if not as_json:
        say(str(verdict) if verdict else f"invalid: {verdict}")
    elif verdict:
        show_json({"status": "valid", "cost": verdict.cost})
    else:
        show_json({"status": "invalid", "reason": verdict.fault})
    if not verdict:
        raise typer.Exit(EXIT_CODES["invalid"])
