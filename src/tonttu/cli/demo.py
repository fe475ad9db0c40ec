"""`tonttu demo`: the whole job, on a simulated home."""

from pathlib import Path
from typing import Annotated

import typer

from tonttu.cli.options import AsJson
from tonttu.cli.replay import as_data, run_replay, show
from tonttu.cli.showing import Bars, say, show_json, show_table
from tonttu.core import InputError, Place, write_files

_DAYS = 7  # Learned, and as many again replayed.
_MARK = "# A simulated home, written by 'tonttu demo'.\n"
_NOTE = "This is a simulated home with one resident. None of its figures come from a real one."


def demo(
    folder: Annotated[Path, typer.Option(help="Where its files go.")] = Path("tonttu-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Picks the simulated household's days.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Learn, replay and report on a simulated home."""
    names = "history.csv", "home.toml", "decisions.csv", "report.html"
    history, home_path, decisions, report = files = [folder / name for name in names]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        ours = home_path.exists() and home_path.read_bytes().startswith(_MARK.encode())
    except OSError as error:
        raise InputError(f"cannot be used: {error.strerror}", Place(folder)) from None
    if not ours and (taken := [path for path in files if path.exists()]):
        raise InputError("is not the demo's own; give --folder another place", Place(taken[0]))

    with Bars() as bars:
        bars.start("Simulating")
        import tomlkit

        from tonttu.home.simulator import Scenario, simulate

        scenario = Scenario(light_sensors=["living"], located=True)
        settings = tomlkit.dumps(scenario.home.model_dump(exclude_defaults=True))
        lived = simulate(scenario, days=2 * _DAYS, seed=seed)
        write_files({history: lived.history.to_csv_text(), home_path: _MARK + settings})
        done, written = run_replay(bars, [history], home_path, None, None, decisions, report, _NOTE)

        bars.start("Living with it")
        from tonttu.home.controller import build_agent, build_timer_agent

        agents = {
            "Tonttu": build_agent(done.home, done.model),
            **{f"Timer, {n} min": build_timer_agent(done.home, minutes=n) for n in (5, 15)},
        }
        truths = {
            label: simulate(scenario, days=_DAYS, seed=seed, agent=agent, first_day=_DAYS)
            for label, agent in agents.items()
        }
    true = {
        label: {name: value / _DAYS for name, value in outcome.scores.total._asdict().items()}
        for label, outcome in truths.items()
    }
    if as_json:
        show_json({"simulated": True, **as_data(done, written), "closed_loop": true})
        return
    say(_NOTE)
    show(done, written)
    say("\nA simulation knows the truth. With its resident reacting to the lights, each day:")
    columns = "waste_h", "dark_events", "waves", "presses", "sleeper_lit_h"
    show_table(
        ["", "Waste h", "Dark events", "Waves", "Presses", "Sleeper lit h"],
        [(label, *(figures[column] for column in columns)) for label, figures in true.items()],
    )
    say(f"Open {report} in a browser. For your own home, start with 'tonttu init HISTORY'.")
