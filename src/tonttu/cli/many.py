"""`tonttu replay` on many homes or many dark costs."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import typer

from tonttu.cli.showing import Bars, say, show_json, show_table, warn
from tonttu.core import InputError


def replay_all(
    paths: list[Path],
    home_path: Path,
    model: Path | None,
    dark_costs: Sequence[float | None],
    jobs: int | None,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Replay each folder, or else the one home whose history is `paths`, at each dark cost."""
    from tonttu.home.batch import Files, replay_many

    homes = [Files.in_folder(path, home_path, model) for path in paths if path.is_dir()]
    if homes and (odd := [path for path in paths if not path.is_dir()]):
        raise InputError(f"give either histories or homes' folders; {odd[0]} is not a folder")
    homes = homes or [Files(str(home_path), paths, home_path, model)]
    results = []
    with Bars() as bars:
        if cluster:
            _join(cluster, bars)
        progress = bars.start("Replaying")
        for result in replay_many(homes, dark_costs, jobs=jobs or -1):
            results.append(result)
            progress(len(results) / len(homes) / len(dark_costs))
    if as_json:
        show_json(results)
    elif done := [result for result in results if "error" not in result]:
        header = ["Home", "Dark cost", "Waste h/day", "Dark /day", "Timer, min", "Its waste"]
        show_table(header, map(_row, done))
        say("These are estimates. The timer leaves people in the dark as often.")
    for warning in {text: 0 for result in results for text in result.get("warnings", ())}:
        warn(warning)
    if errors := {(result["home"], result["error"]): 0 for result in results if "error" in result}:
        say("\n".join(f"error: {home}: {fault}" for home, fault in errors), aside=True)
        raise typer.Exit(1)


def _row(result: dict[str, Any]) -> list[str | float]:
    ours, timer = result["tonttu"], result["timer"]
    named = [result["home"], f"{result['dark_cost']:g}"]
    return [*named, ours["waste_h"], ours["dark_events"], result["timer_min"], timer["waste_h"]]


def _join(address: str, stack: ExitStack) -> None:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask; install Tonttu with its 'dask' extra") from None
    try:
        stack.enter_context(Client(address, timeout=10))  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    stack.enter_context(parallel_config(backend="dask"))
