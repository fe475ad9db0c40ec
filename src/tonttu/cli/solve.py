"""`tonttu solve`: find the best policy for an MDP or a POMDP."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from tonttu.cli.options import AsJson, check_outputs
from tonttu.cli.showing import Bars, say, show_json, show_table
from tonttu.core import InputError, read_text

if TYPE_CHECKING:
    from tonttu import mdp, pomdp

_ROWS = 25  # The most states that are listed in a terminal.
_INTERRUPTED = 130


class _Options(NamedTuple):
    method: str | None
    seconds: float
    gap: float | None
    horizon: int | None
    discount: float | None


class _Result(NamedTuple):
    solution: "mdp.Solution | pomdp.Solution"
    facts: dict[str, Any]  # What --json prints.
    lines: list[str]
    rows: list[list[str]]


def solve(
    file: Annotated[Path, typer.Argument(help="A .pomdp or .pomdpx file, or an MDP as JSON.")],
    method: Annotated[
        str | None,
        typer.Option(
            help="For a POMDP: point-based (the default), exact or qmdp. For an MDP: auto (the "
            "default), value-iteration, policy-iteration, modified-policy-iteration or "
            "linear-program."
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(help="Stop with the best answer after this long.")] = 60,
    gap: Annotated[
        float | None,
        typer.Option(
            "--gap",
            "--tolerance",
            help="Stop when the value is this certain: by default 0.001 between a POMDP's bounds, "
            "or within 0.000001 for an MDP.",
        ),
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="Plan for this many steps only.")] = None,
    discount: Annotated[float | None, typer.Option(help="Replace the file's discount.")] = None,
    policy: Annotated[Path | None, typer.Option(help="Save the policy in this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the best policy for an MDP or a POMDP, with bounds on its value.

    The bounds are true however it stops. Ctrl-C gives and saves the best answer so far, and then
    exits with 130.
    """
    check_outputs([policy], [file])
    is_mdp = file.suffix.lower() == ".json" or (
        file.suffix.lower() not in (".pomdp", ".pomdpx") and read_text(file).lstrip()[:1] == "{"
    )
    with _status() as show:
        run = _solve_mdp if is_mdp else _solve_pomdp
        result = run(file, _Options(method, seconds, gap, horizon, discount), show)
    if as_json:
        show_json(result.facts)
    else:
        if result.rows:
            show_table(["State", "Action", "Value"], result.rows)
        say("\n".join(result.lines))
    if policy:
        result.solution.save(policy)
    if result.facts["status"] == "interrupted":
        raise typer.Exit(_INTERRUPTED)


@contextmanager
def _status() -> Iterator[Callable[[str], None]]:
    """Give the function that shows the bounds on a live line, if standard error is a terminal."""
    from rich.console import Console

    status = Console(stderr=True).status("")

    def show(text: str) -> None:
        bars.close()
        status.update(f"{text}. Ctrl-C stops with this answer.")
        if status.console.is_terminal:
            status.start()

    with Bars() as bars:
        bars.start("Preparing")
        try:
            yield show
        finally:
            status.stop()


def _solve_pomdp(file: Path, options: _Options, show: Callable[[str], None]) -> _Result:
    from tonttu import pomdp

    method, seconds, gap, horizon, discount = options
    model = pomdp.read(file, discount=discount)
    try:
        solution = pomdp.solve(
            model,
            method=method,
            seconds=seconds,
            gap=1e-3 if gap is None else gap,
            horizon=horizon,
            progress=lambda now: show(f"{now.seconds:.0f} s: {_between(now.lower, now.upper)}"),
        )
    except pomdp.Interrupted as stop:
        solution = stop.solution
    is_known = model.first_beliefs().shape[0] == 1
    first = model.action_names[solution.action(model.start)] if is_known else None
    vectors = sum(len(group.actions) for stage in solution.stages for group in stage)
    facts = {
        "model": "pomdp",
        "status": solution.status,
        "lower": solution.lower,
        "upper": solution.upper,
        "action": first,
        "vectors": vectors,
    }
    lines = [
        f"The start is worth {_between(solution.lower, solution.upper)} ({solution.status}).",
        f"The policy earns at least the first figure, with {vectors:,} vectors.",
    ]
    return _Result(solution, facts, lines + [f"Its first action is {first!r}."] * is_known, [])


def _solve_mdp(file: Path, options: _Options, show: Callable[[str], None]) -> _Result:
    from tonttu import mdp

    method, seconds, gap, horizon, discount = options
    model = mdp.read(file)
    model = model if discount is None else model.with_discount(discount)
    if horizon is not None and method:
        raise InputError("an MDP's horizon is solved backwards, so --horizon takes no --method")
    is_interrupted = False
    try:
        if horizon is not None:
            solution = mdp.solve_horizon(model, horizon)
        else:
            solution = mdp.solve(
                model,
                method=method or "auto",
                seconds=seconds,
                tolerance=1e-6 if gap is None else gap,
                progress=lambda now: show(f"{now.seconds:.0f} s: within {now.error_bound:.2g}"),
            )
    except mdp.Interrupted as stop:
        solution, is_interrupted = stop.solution, True
    status = "converged" if solution.converged else "not converged"
    states = list(model.state_names)
    values = (solution.values if horizon is None else solution.values[0]).tolist()
    chosen = (solution.policy if horizon is None else solution.policy[0]).tolist()
    actions = [
        None if is_end else model.action_names[action]
        for action, is_end in zip(chosen, model.terminal, strict=True)
    ]
    start, bound = float(model.start @ values), solution.error_bound
    facts = {
        "model": "mdp",
        "status": "interrupted" if is_interrupted else status,
        "value": start,
        "error_bound": bound if math.isfinite(bound) else None,
        "states": states,
        "actions": actions,
        "values": values,
    }
    rows = [
        [str(state), "" if action is None else str(action), f"{value:.6g}"]
        for state, action, value in zip(states[:_ROWS], actions, values, strict=False)
    ]
    lines = [f"The start is worth {start:.7g}, within {bound:.2g} ({facts['status']})."]
    if len(states) > _ROWS:
        lines.insert(0, f"These are {_ROWS} of {len(states):,} states; --json lists all.")
    return _Result(solution, facts, lines, rows)


def _between(lower: float, upper: float) -> str:
    """Show two bounds to two digits of their gap, each rounded outwards."""
    gap = max(upper - lower, 1e-9 * abs(upper), 1e-9)
    places = max(0, 1 - math.floor(math.log10(gap)))
    low, high = math.floor(lower * 10**places), math.ceil(upper * 10**places)
    return f"{low / 10**places:,.{places}f} to {high / 10**places:,.{places}f}"
