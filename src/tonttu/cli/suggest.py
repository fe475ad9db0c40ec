"""`tonttu suggest`: find routines in a history, as rules or automations to accept."""

import os
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonttu.cli.options import AsJson, Histories, check_outputs
from tonttu.cli.showing import Bars, show_json, warn
from tonttu.core import InputError, Place, blamed_on, write_files

if TYPE_CHECKING:
    from tonttu.home.config import Home
    from tonttu.home.routines import Suggestion


def suggest(
    history: Histories,
    home_path: Annotated[
        Path | None,
        typer.Option("--home", help="The home's settings. By default home.toml, if it is there."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(help="Such as Europe/Oslo. By default the home's, or else this machine's."),
    ] = None,
    rules: Annotated[Path | None, typer.Option(help="Write them as Tonttu's rules.")] = None,
    yaml: Annotated[
        Path | None, typer.Option(help="Write them as Home Assistant's automations.")
    ] = None,
    only: Annotated[
        list[int] | None, typer.Option(help="Take only the one of this number. Repeat for more.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find routines in a history, as rules or automations to accept."""
    if home_path is None and Path("home.toml").exists():
        home_path = Path("home.toml")
    check_outputs([rules, yaml], [*history, home_path])
    for path in filter(None, [rules, yaml]):
        if os.path.lexists(path) and not force:
            raise InputError("exists already; use --force to replace it", Place(path))
    home = _home(home_path, timezone)

    from tonttu.home.history import read_history
    from tonttu.home.routines import find_routines, rules_text, settings_text
    from tonttu.home.routines.diary import can_take_part

    with Bars() as bars:
        events = read_history(
            history,
            timezone=home.zone,
            where=lambda entity, _: can_take_part(entity),
            progress=bars.start("Reading"),
        )
        with blamed_on(history[0]):
            found = dict(enumerate(find_routines(events, home), 1))
    if odd := set(only or ()) - found.keys():
        raise InputError(f"there is no suggestion {min(odd)}; {len(found)} were found")
    found = {number: found[number] for number in sorted(only or found)}

    taken = list(found.values())
    texts = {rules: rules_text(taken)} if rules and taken else {}
    if yaml and taken:
        from tonttu.live.suggestions import automations_text

        texts[yaml] = automations_text(taken)
    write_files(texts)
    settings = settings_text(taken, home)
    if as_json:
        show_json({"suggestions": [_data(*x) for x in found.items()], "home_needs": settings})
    else:
        _show(found, rules, yaml, settings)


def _home(path: Path | None, timezone: str | None) -> "Home":
    from tonttu.home.config import Home, Room, find_zone, read_home
    from tonttu.home.draft import machine_zone

    zone = None if timezone is None else find_zone(timezone).key
    if path:
        home = read_home(path)
        return home.model_copy(update={"timezone": zone or home.timezone})
    if zone is None:
        zone = machine_zone()[0]
        warn(f"times are in {zone}; give --timezone if the home's clocks differ")
    return Home(timezone=zone, rooms={"home": Room()})


def _data(number: int, suggestion: "Suggestion") -> dict[str, Any]:
    routine, figures = suggestion.routine, suggestion._asdict()
    words = {"number": number, "name": routine.name, "routine": str(routine)}
    return {**figures, **words, "precision": suggestion.precision}


def _show(
    found: "dict[int, Suggestion]", rules: Path | None, yaml: Path | None, settings: str
) -> None:
    if not found:
        unwritten = ", so nothing was written" if rules or yaml else ""
        typer.echo(f"No routine held up on the history's last days{unwritten}.")
        return
    for number, suggestion in found.items():
        typer.echo(f"{number:2}. {suggestion.routine}\n    {suggestion.evidence}")
    typer.echo()
    if rules:
        typer.echo(f"Wrote {rules}. List it under 'rules' in home.toml; each starts in shadow.")
        if settings:
            typer.echo(f"They need this in home.toml too:\n{indent(settings.rstrip(), '    ')}")
    if yaml:
        typer.echo(f"Wrote {yaml}. Add it to automations.yaml, and reload the automations.")
    if not (rules or yaml):
        typer.echo(
            "To accept them, add --rules FILE.clp or --yaml FILE.yaml, and --only to choose."
        )
