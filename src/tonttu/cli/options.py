"""Arguments that several commands take, and the reading of the files that they name."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tonttu.cli.showing import Bars, warn
from tonttu.core import InputError, Place

if TYPE_CHECKING:
    from tonttu.home.config import Home
    from tonttu.home.history import History

Histories = Annotated[
    list[Path],
    typer.Argument(help="Home Assistant CSV downloads, recorder databases or CASAS logs."),
]
HomeFile = Annotated[Path, typer.Option("--home", help="The rooms, as 'tonttu init' drafts them.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def read_inputs(paths: list[Path], home_path: Path, bars: Bars) -> "tuple[Home, History]":
    """Read the home and its history, and warn of the home's entities that the history lacks."""
    from tonttu.home.inputs import read_together

    home, history, warnings = read_together(paths, home_path, bars.start("Reading"))
    for warning in warnings:
        warn(warning)
    return home, history


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            fault = "is a folder" if path.is_dir() else "is in a folder that does not exist"
            raise InputError(f"cannot be written: it {fault}", Place(path))
        if any(same_file(path, other) for other in taken):
            raise InputError("is named for another file too; choose another name", Place(path))
        taken.append(path)


def same_file(one: Path, other: Path) -> bool:
    """Tell whether two paths lead to one file, which need not exist yet."""
    with suppress(OSError):
        return one.samefile(other)
    return one.resolve() == other.resolve()
