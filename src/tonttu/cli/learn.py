"""`tonttu learn`: learn a home from its history."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tonttu.cli.options import AsJson, Histories, HomeFile, check_outputs, read_inputs
from tonttu.cli.showing import Bars, say, show_json, show_table
from tonttu.core import blamed_on, write_files


def learn(
    history: Histories,
    home_path: HomeFile = Path("home.toml"),
    model_path: Annotated[Path, typer.Option("--model", help="The file to write.")] = Path(
        "model.json"
    ),
    as_json: AsJson = False,
) -> None:
    """Learn who is where from a history, and save the model."""
    check_outputs([model_path], [*history, home_path])
    with Bars() as bars:
        home, events = read_inputs(history, home_path, bars)
        progress = bars.start("Learning")
        from tonttu.home.model import learn as learn_model
        from tonttu.home.model_file import model_text

        with blamed_on(history[0]):
            model = learn_model(events, home, progress=progress)
        write_files({model_path: model_text(model)})

    summary, household = model.occupancy.summary, model.occupancy.household
    sensors = model.occupancy.sensor_summaries()
    if as_json:
        found = {
            "events": len(events),
            "residents": household.residents,
            "pet": bool(household.pet),
        }
        each = {name: asdict(sensor) for name, sensor in sensors.items()}
        show_json({"model": str(model_path), **found, **asdict(summary), "sensors": each})
        return
    say(f"Learned from {len(events):,} events in {summary.days:.1f} days.")
    show_table(
        ["Room", "Adjoins", "Mean stay, min", "Awake, h/day", "Asleep, h/day"],
        [
            (name, ", ".join(room.adjoins), room.stay_min, room.awake_h, room.asleep_h)
            for name, room in summary.rooms.items()
        ],
    )
    show_table(
        ["Sensor", "Hold, s", "Blind, s", "Misses, %", "False alarms/day"],
        [
            (name, s.hold_s, s.blind_s, 100 * s.misses, s.false_alarms)
            for name, s in sensors.items()
        ],
    )
    say(f"Nobody is home for about {summary.away_h:.1f} h a day.")
    say(model.describe(home.dark_cost))
    say(f"Wrote {model_path}.")
