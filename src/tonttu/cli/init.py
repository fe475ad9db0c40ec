"""`tonttu init`: draft home.toml from a history."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tonttu.cli.options import AsJson, Histories, same_file
from tonttu.cli.showing import show_json
from tonttu.core import InputError, Place, write_files

_ZONE_NOTES = {
    "given": "",
    "machine": "only this machine's time zone; change it if the home is elsewhere",
    "guess": "only a guess; change it to the home's time zone",
}


def init(
    history: Histories,
    home: Annotated[Path, typer.Option(help="The file to write.")] = Path("home.toml"),
    timezone: Annotated[
        str | None,
        typer.Option(help="The home's time zone, such as Europe/Oslo. By default, this machine's."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draft home.toml from the sensors and lights in a history."""
    from tonttu.home.config import PLACEHOLDER_LIGHT, ROLES, find_zone
    from tonttu.home.draft import draft_rooms, draft_text, may_matter
    from tonttu.home.history import read_history

    if os.path.lexists(home):
        if any(same_file(home, path) for path in history):
            raise InputError("is the history itself; give --home another name", Place(home))
        if not force:
            raise InputError("exists already; use --force to replace it", Place(home))
    name, source = (timezone, "given") if timezone is not None else _machine_zone()
    zone = find_zone(name)
    draft = draft_rooms(read_history(history, timezone=zone, where=may_matter))
    if not draft.rooms:
        raise InputError(
            "no room's motion sensor or light was found; include them in the history, "
            "or write home.toml by hand",
            Place(history[0]),
        )
    write_files({home: draft_text(draft, zone.key, _ZONE_NOTES[source])})

    rooms = {
        name: {role: room.of(role) for role in ROLES if room.of(role)}
        for name, room in draft.rooms.items()
    }
    lights = [light for room in rooms.values() for light in room["lights"]]
    placeholders = [light for light in lights if light.startswith(PLACEHOLDER_LIGHT)]
    home_option = [] if home == Path("home.toml") else ["--home", str(home)]
    files = [f"./{path}" if str(path).startswith("-") else str(path) for path in history]
    next_step = shlex.join(["tonttu", "replay", *files, *home_option, "--report", "report.html"])
    if as_json:
        result = {
            "home": str(home),
            "timezone": zone.key,
            "timezone_source": source,
            "rooms": rooms,
            "placeholders": placeholders,
            "unplaced": [listing._asdict() for listing in draft.unplaced],
            "next": next_step,
        }
        show_json(result)
        return
    typer.echo(f"Wrote {home}. Its rooms are guesses from names and timing, so check them:")
    for name, room in rooms.items():
        real = {role: len(set(entities) - set(placeholders)) for role, entities in room.items()}
        counts = ", ".join(f"{role} {count}" for role, count in real.items() if count)
        typer.echo(f"  {name:{max(map(len, rooms))}}  {counts}")
    if placeholders:
        typer.echo(f"Rooms with no light in the history, given a placeholder: {len(placeholders)}.")
    if draft.unplaced:
        typer.echo(f"Not placed, and listed at the end of the file: {len(draft.unplaced)}.")
    if source != "given":
        typer.echo(f"The time zone, {zone.key}, is {_ZONE_NOTES[source]}.")
    typer.echo(f"Next: {next_step}")


def _machine_zone() -> tuple[str, str]:
    """Return this machine's time zone, or else UTC, and which of the two it is."""
    from tonttu.home.config import find_zone

    setting = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    with suppress(InputError):
        return find_zone(setting.rpartition("zoneinfo/")[2]).key, "machine"
    return "UTC", "guess"
