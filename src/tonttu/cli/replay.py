"""`tonttu replay`: what the lights would have done, and what that would have saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from tonttu.cli.options import AsJson, Histories, HomeFile, blamed_on, check_outputs, read_inputs
from tonttu.cli.showing import Bars, show_json, show_table
from tonttu.core import InputError, Place, write_files

if TYPE_CHECKING:
    from tonttu.home.config import Home
    from tonttu.home.history import History
    from tonttu.home.model import Model
    from tonttu.home.savings import Savings


class Replayed(NamedTuple):
    """A finished replay."""

    home: "Home"
    model: "Model"
    history: "History"  # The part that was replayed.
    commands: int
    savings: "Savings"
    files: dict[str, Path]


def replay(
    history: Histories,
    home_path: HomeFile = Path("home.toml"),
    model: Annotated[
        Path | None,
        typer.Option(help="From 'tonttu learn'. Without it, the history's first part is learned."),
    ] = None,
    dark_cost: Annotated[
        float | None,
        typer.Option(
            help="Hours of wasted light that being left in the dark once is worth: 0.02 is "
            "frugal, and 10 is hardly ever dark. By default home.toml's, or 0.25."
        ),
    ] = None,
    decisions: Annotated[Path | None, typer.Option(help="Write each command to this CSV.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a page with charts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the lights would have done, and what that would have saved."""
    with Bars() as bars:
        done = run_replay(bars, history, home_path, model, dark_cost, decisions, report)
    if as_json:
        show_json(as_data(done))
    else:
        show(done)


def run_replay(
    bars: Bars,
    paths: list[Path],
    home_path: Path,
    model_path: Path | None,
    dark_cost: float | None,
    decisions: Path | None,
    report: Path | None,
    note: str = "",
) -> Replayed:
    """Replay, and write the files that are asked for: all of them, or none."""
    from tonttu.home.config import MOST_DARK_COST

    if dark_cost is not None and not 0 <= dark_cost <= MOST_DARK_COST:
        raise InputError(f"--dark-cost must be from 0 to {MOST_DARK_COST:,}, not {dark_cost}")
    check_outputs([decisions, report], [*paths, home_path, model_path])
    home, history = read_inputs(paths, home_path, bars)
    if not any(room.lights and room.motion + room.presence for room in home.rooms.values()):
        raise InputError("no room has both a light and a motion sensor", Place(home_path))
    if dark_cost is not None:
        home = home.model_copy(update={"dark_cost": dark_cost})

    progress = bars.start("Loading" if model_path else "Learning")
    bars.announce_compiling()
    from tonttu.home import replay as replaying
    from tonttu.home.hindsight import Hindsight
    from tonttu.home.model import learn
    from tonttu.home.model_file import read_model
    from tonttu.home.savings import estimate_savings

    with blamed_on(model_path or paths[0]):
        if model_path:
            model = read_model(model_path)
            model.check_fits(home)
        else:
            first_part, history = replaying.split(history, home)
            model = learn(first_part, home, progress=progress)
    commands = replaying.replay(history, home, model, progress=bars.start("Replaying"))
    bars.start("Estimating")
    hindsight = Hindsight(history, home, model)
    savings = estimate_savings(hindsight, home, commands)

    texts = {}
    if decisions:
        texts[decisions] = replaying.decisions_text(commands, home.zone)
    if report:
        progress = bars.start("Drawing the report")
        from tonttu.home.report import render_report

        texts[report] = render_report(
            hindsight, savings, home, model, commands, note=note, progress=progress
        )
    write_files(texts)
    files = {kind: path for kind, path in (("decisions", decisions), ("report", report)) if path}
    return Replayed(home, model, history, len(commands), savings, files)


def as_data(done: Replayed) -> dict[str, Any]:
    """Return a replay's result for JSON."""
    from tonttu.home.hindsight import Usage
    from tonttu.home.savings import PERIOD_DAYS

    savings = done.savings

    def figures(usage: dict[str, Usage]) -> dict[str, float]:
        both = Usage.total(usage.values())._asdict() | savings.energy(usage)._asdict()
        return {name: round(value, 3) for name, value in both.items()}

    ways = {"tonttu": savings.tonttu, "timer": savings.timer, "recorded": savings.recorded}
    return {
        "learned_days": done.model.occupancy.summary.days,
        "replayed_days": round(savings.days, 2),
        "events": len(done.history),
        "commands": done.commands,
        "dark_cost": done.home.dark_cost,
        "residents": done.model.occupancy.household.residents,
        "timers_s": done.model.timers_s(done.home.dark_cost),
        "estimated": ["waste_h", "dark_events"],
        "energy_days": PERIOD_DAYS,
        "currency": savings.currency,
        "assumptions": savings.assumptions,
        "timer_min": round(savings.timer_min, 2),
        **{
            way: {**figures(rooms), "rooms": {name: figures({name: rooms[name]}) for name in rooms}}
            for way, rooms in ways.items()
            if rooms
        },
        "files": {kind: str(path) for kind, path in done.files.items()},
    }


def show(done: Replayed) -> None:
    """Print a replay's result."""
    from tonttu.home.hindsight import Usage
    from tonttu.home.savings import PERIOD_DAYS

    savings, learned = done.savings, done.model.occupancy.summary.days
    typer.echo(
        f"Replayed {savings.days:.1f} days, having learned from {learned:.1f}: "
        f"{len(done.history):,} events, {done.commands:,} commands.\n"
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
    typer.echo("Waste and dark events are estimates, made in hindsight by the same model.")
    if savings.assumptions:
        typer.echo(f"Assumed, until set in home.toml: {'; '.join(savings.assumptions)}.")
    typer.echo(done.model.describe(done.home.dark_cost))
    for path in done.files.values():
        typer.echo(f"Wrote {path}.")
