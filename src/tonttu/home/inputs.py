"""Reading a home together with its history, and checking that they belong together."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tonttu.core import InputError, Place
from tonttu.home.config import Home, missing_entities, read_home
from tonttu.home.history import History, read_history


def read_together(
    paths: Sequence[Path], home_path: Path, progress: Callable[[float], None] | None = None
) -> tuple[Home, History, list[str]]:
    """Return the home, its history, and a warning for each entity that the history lacks."""
    if not home_path.exists():
        raise InputError("is not there; 'tonttu init HISTORY' drafts one", Place(home_path))
    home = read_home(home_path)
    rooms = home.rooms.values()
    sensors = {sensor for room in rooms for sensor in room.motion + room.presence}
    if not sensors:
        raise InputError("no room has a 'motion' or 'presence' sensor", Place(home_path))
    history = read_history(paths, timezone=home.zone, entities=home.entity_ids, progress=progress)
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
    return home, history, [str(error) for error in faults]


def check_lit(home: Home, home_path: Path) -> None:
    """Refuse a home in which a replay would have no light to switch."""
    if not any(room.lights and room.motion + room.presence for room in home.rooms.values()):
        raise InputError("no room has both a light and a motion sensor", Place(home_path))
