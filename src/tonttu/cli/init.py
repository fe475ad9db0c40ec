"""`tonttu init`: draft home.toml from a history, or from a live home."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tonttu.cli.options import AsJson, same_file
from tonttu.cli.showing import say, show_json
from tonttu.core import InputError, Place, write_files

if TYPE_CHECKING:
    from tonttu.home.draft import Draft

Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        help="Home Assistant, as http://HOST:8123, or a broker, as mqtt://[USER@]HOST or mqtts://.",
    ),
]
SecretFile = Annotated[
    Path | None,
    typer.Option(
        "--secret-file",
        readable=False,
        help="A file that holds Home Assistant's token or the MQTT password. "
        "By default they come from TONTTU_TOKEN and TONTTU_MQTT_PASSWORD.",
    ),
]
CaFile = Annotated[
    Path | None,
    typer.Option("--ca-file", help="The authority of a server's own TLS certificate, as PEM."),
]


def init(
    history: Annotated[
        list[Path] | None,
        typer.Argument(help="Home Assistant CSV downloads, recorder databases or CASAS logs."),
    ] = None,
    url: Url = None,
    secret_file: SecretFile = None,
    ca_file: CaFile = None,
    home: Annotated[Path, typer.Option(help="The file to write.")] = Path("home.toml"),
    timezone: Annotated[
        str | None,
        typer.Option(
            help="The home's time zone, such as Europe/Oslo. "
            "By default, Home Assistant's, or else this machine's."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draft home.toml from a history, or from a live home with --url."""
    from tonttu.home.config import find_zone
    from tonttu.home.draft import ZONE_NOTES, draft_text, machine_zone

    files = history or []
    if bool(files) == (url is not None):
        raise InputError("give either a history file or --url, such as --url http://HOST:8123")
    if os.path.lexists(home):
        if any(same_file(home, path) for path in (*files, secret_file, ca_file) if path):
            what = "the history" if files else "an input"
            raise InputError(f"is {what} itself; give --home another name", Place(home))
        if not force:
            raise InputError("exists already; use --force to replace it", Place(home))
    zone, source = (find_zone(timezone).key, "given") if timezone is not None else machine_zone()
    home_option = [] if home == Path("home.toml") else ["--home", str(home)]
    if url is None:
        draft, table = _draft_history(files, zone), ""
        names = [f"./{path}" if str(path).startswith("-") else str(path) for path in files]
        next_step = ["tonttu", "replay", *names, *home_option, "--report", "report.html"]
    else:
        draft, table = _draft_live(url, secret_file, ca_file)
        next_step = ["tonttu", "run", *home_option]
    if timezone is None and "timezone" in draft.settings:
        zone, source = str(draft.settings["timezone"]), "home"
    write_files({home: draft_text(draft, zone, ZONE_NOTES.get(source, "")) + table})
    _show(draft, home, zone, source, shlex.join(next_step), as_json=as_json)


def _draft_history(files: list[Path], zone: str) -> "Draft":
    from zoneinfo import ZoneInfo

    from tonttu.home.draft import draft_rooms, may_matter
    from tonttu.home.history import read_history

    draft = draft_rooms(read_history(files, timezone=ZoneInfo(zone), where=may_matter))
    if not draft.rooms:
        raise InputError(
            "no room's motion sensor or light was found; include them in the history, "
            "or write home.toml by hand",
            Place(files[0]),
        )
    return draft


def _draft_live(url: str, secret_file: Path | None, ca_file: Path | None) -> tuple["Draft", str]:
    """Return the draft, and the table that lets `tonttu run` connect in the same way."""
    import asyncio

    import tomlkit

    from tonttu.home.connections import SCHEMES, checked_url
    from tonttu.live.connecting import open_link
    from tonttu.live.visiting import visiting

    url = checked_url(url, SCHEMES)
    link = open_link(None, url=url, secret_file=secret_file, ca_file=ca_file)

    async def visit() -> "Draft":
        async with visiting(link):
            return link.draft()

    draft, is_mqtt = asyncio.run(visit()), url.startswith("mqtt")
    if not draft.rooms:
        way_out = "name Zigbee2MQTT's devices after their rooms" if is_mqtt else "put them in areas"
        fault = f"no room's motion sensor or light was found in {link.name}"
        raise InputError(f"{fault}; {way_out}, or write home.toml by hand")
    paths = {"password_file" if is_mqtt else "token_file": secret_file, "ca_file": ca_file}
    table = {key: str(path.absolute()) for key, path in paths.items() if path and path.is_file()}
    return draft, "\n" + tomlkit.dumps(
        {"mqtt" if is_mqtt else "home_assistant": {"url": url, **table}}
    )


def _show(
    draft: "Draft", home: Path, zone: str, source: str, next_step: str, *, as_json: bool
) -> None:
    from tonttu.home.config import PLACEHOLDER_LIGHT, ROLES
    from tonttu.home.draft import ZONE_NOTES

    rooms = {
        name: {role: room.of(role) for role in ROLES if room.of(role)}
        for name, room in draft.rooms.items()
    }
    lights = [light for room in draft.rooms.values() for light in room.of("lights")]
    placeholders = [light for light in lights if light.startswith(PLACEHOLDER_LIGHT)]
    if as_json:
        result = {
            "home": str(home),
            "timezone": zone,
            "timezone_source": source,
            "rooms": rooms,
            "people": draft.people,
            "placeholders": placeholders,
            "unplaced": [listing._asdict() for listing in draft.unplaced],
            "next": next_step,
        }
        show_json(result)
        return
    say(f"Wrote {home}. Its rooms are guesses, so check them:")
    for name, room in rooms.items():
        real = {role: len(set(entities) - set(placeholders)) for role, entities in room.items()}
        counts = ", ".join(f"{role} {count}" for role, count in real.items() if count)
        say(f"  {name:{max(map(len, rooms))}}  {counts}")
    if placeholders:
        say(f"Rooms with no light in the history, given a placeholder: {len(placeholders)}.")
    if draft.unplaced:
        say(f"Not placed, and listed after the rooms: {len(draft.unplaced)}.")
    if source in ZONE_NOTES:
        say(f"The time zone, {zone}, is {ZONE_NOTES[source]}.")
    say(f"Next: {next_step}")
