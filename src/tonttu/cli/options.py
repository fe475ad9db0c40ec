"""Arguments that several commands take, and the reading of the files that they name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tonttu.cli.showing import Bars, warn
from tonttu.core import InputError, Place, TonttuError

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
    from tonttu.home.config import missing_entities, read_home
    from tonttu.home.history import read_history

    if not home_path.exists():
        raise InputError("is not there; 'tonttu init HISTORY' drafts one", Place(home_path))
    home = read_home(home_path)
    rooms = home.rooms.values()
    sensors = {sensor for room in rooms for sensor in room.motion + room.presence}
    if not sensors:
        raise InputError("no room has a 'motion' or 'presence' sensor", Place(home_path))
    history = read_history(
        paths, timezone=home.zone, entities=home.entity_ids, progress=bars.start("Reading")
    )
    known = {*history.entity_ids, *history.other_ids}
    missing = missing_entities(home_path, home, known)
    # Lights need no history, so only a near miss among them is worth a word.
    lights = {light for room in rooms for light in room.lights}
    faults = [
        error
        for error in missing
        if "Did you mean" in error.fault or not any(repr(x) in error.fault for x in lights)
    ]
    if not sensors & known:
        raise InputError(f"no motion sensor was found: {faults[0].fault}", faults[0].place)
    for error in faults:
        warn(str(error))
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


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Give this file as the place of any error that has none."""
    try:
        yield
    except TonttuError as error:
        error.place = error.place or Place(path)
        raise
