"""`tonttu replay`: what the lights would have done, and what that would have saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonttu.cli.many import replay_all
from tonttu.cli.options import AsJson, Histories, HomeFile, check_outputs, read_inputs
from tonttu.cli.showing import Bars, say, show_json, show_table
from tonttu.core import InputError, blamed_on, write_files

if TYPE_CHECKING:
    from tonttu.home.trial import Replayed

Written = dict[str, Path]


def replay(
    history: Histories,
    home_path: HomeFile = Path("home.toml"),
    model: Annotated[
        Path | None,
        typer.Option(help="From 'tonttu learn'. Without it, the history's first part is learned."),
    ] = None,
    dark_cost: Annotated[
        list[float] | None,
        typer.Option(
            help="Hours of wasted light that being left in the dark once is worth: 0.02 is "
            "frugal, and 10 is hardly ever dark. By default home.toml's, or 0.25. "
            "Repeat it to compare."
        ),
    ] = None,
    decisions: Annotated[Path | None, typer.Option(help="Write each command to this CSV.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a page with charts.")] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="How many replays run at once; by default, one a core."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="Run them on the Dask scheduler at this address.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the lights would have done, and what that would have saved.

    For many homes, give their folders, each with a home.toml and files named history*.
    """
    from tonttu.home.config import MOST_DARK_COST

    for cost in dark_cost or ():
        if not 0 <= cost <= MOST_DARK_COST:
            raise InputError(f"--dark-cost must be from 0 to {MOST_DARK_COST:,}, not {cost}")
    costs: list[float | None] = [*dark_cost] if dark_cost else [None]
    if len(costs) > 1 or cluster or any(path.is_dir() for path in history):
        if decisions or report:
            raise InputError("--decisions and --report take one home's history at one dark cost")
        replay_all(history, home_path, model, costs, jobs, cluster, as_json)
        return
    with Bars() as bars:
        done = run_replay(bars, history, home_path, model, costs[0], decisions, report)
    if as_json:
        show_json(as_data(*done))
    else:
        show(*done)


def run_replay(
    bars: Bars,
    paths: list[Path],
    home_path: Path,
    model_path: Path | None,
    dark_cost: float | None,
    decisions: Path | None,
    report: Path | None,
    note: str = "",
) -> "tuple[Replayed, Written]":
    """Replay, and write the files that are asked for: all of them, or none."""
    from tonttu.home.inputs import check_lit

    check_outputs([decisions, report], [*paths, home_path, model_path])
    home, history = read_inputs(paths, home_path, bars)
    check_lit(home, home_path)
    progress = bars.start("Loading" if model_path else "Learning")
    from tonttu.home.replay import decisions_text
    from tonttu.home.trial import Trial

    with blamed_on(model_path or paths[0]):
        trial = Trial(history, home, model_path, progress)
    done = trial.run(dark_cost, bars.start("Replaying"))

    texts = {}
    if decisions:
        texts[decisions] = decisions_text(done.commands, home.zone)
    if report:
        progress = bars.start("Drawing the report")
        from tonttu.home.report import render_report

        texts[report] = render_report(
            trial.hindsight, done.savings, done.home, done.model, done.commands,
            note=note, progress=progress,
        )  # fmt: skip
    write_files(texts)
    return done, {
        kind: path for kind, path in (("decisions", decisions), ("report", report)) if path
    }


def as_data(done: "Replayed", files: Written) -> dict[str, Any]:
    """Return a replay's result for JSON."""
    return {**done.as_data(), "files": {kind: str(path) for kind, path in files.items()}}


def show(done: "Replayed", files: Written) -> None:
    """Print a replay's result."""
    from tonttu.home.hindsight import Usage
    from tonttu.home.savings import PERIOD_DAYS

    savings, learned = done.savings, done.model.occupancy.summary.days
    say(
        f"Replayed {savings.days:.1f} days, having learned from {learned:.1f}: "
        f"{done.events:,} events, {len(done.commands):,} commands.\n"
        f"The dark cost is {done.home.dark_cost:g}."
    )
    ways = {
        "Tonttu": savings.tonttu,
        f"Timer, {round(savings.timer_min, 1):.3g} min": savings.timer,
    }
    if rooms := len(savings.recorded):
        part = "" if rooms == len(savings.tonttu) else f" ({rooms} of {len(savings.tonttu)} rooms)"
        ways[f"As recorded{part}"] = savings.recorded
    show_table(
        ["", "Lit h/day", "Waste h/day", "Dark /day", f"kWh/{PERIOD_DAYS} d", savings.currency],
        [
            (label, *Usage.total(usage.values()), *savings.energy(usage))
            for label, usage in ways.items()
        ],
    )
    say("Waste and dark events are estimates, made in hindsight by the same model.")
    if savings.assumptions:
        say(f"Assumed, until set in home.toml: {'; '.join(savings.assumptions)}.")
    say(done.model.describe(done.home.dark_cost))
    for path in files.values():
        say(f"Wrote {path}.")
