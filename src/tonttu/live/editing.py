"""Changing home.toml for its owner. A change that would not load is refused, and comments stay."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import tomlkit

from tonttu.core import InputError, Place, write_files
from tonttu.core.toml_file import TomlFile
from tonttu.home.config import read_home
from tonttu.home.controller import build_agent


def save_home(path: Path, text: str) -> None:
    """Write the file, or raise `InputError` with the place of the fault and write nothing."""
    draft_path = None
    try:
        # Beside the real one, so that the files which it names are found.
        with NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".toml") as draft:
            draft_path = Path(draft.name)
            draft_path.write_bytes(text.encode(errors="replace"))
            build_agent(read_home(draft_path), None)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Place(path)) from None
    except InputError as error:
        if error.place and error.place.file == draft_path:
            error.place = error.place._replace(file=path.name)
        raise
    write_files({path: text.encode(errors="replace")})


def with_room(path: Path, name: str, settings: Mapping[str, Any] | None, timezone: str) -> str:
    """Return the file's text with a room's keys set, or without the room if `settings` is None."""
    file = _parsed(path)
    file.setdefault("timezone", timezone)
    if "rooms" not in file:
        file["rooms"] = tomlkit.table(is_super_table=True)
    rooms: Any = file["rooms"]
    if settings is None:
        rooms.pop(name, None)
    else:
        if name not in rooms:
            rooms[name] = {}
        _set(rooms[name], settings)
    return tomlkit.dumps(file)


def with_settings(path: Path, settings: Mapping[str, Any]) -> str:
    """Return the file's text with keys at its top set."""
    _set(file := _parsed(path), settings)
    return tomlkit.dumps(file)


def _parsed(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(TomlFile.read(path).text if path.exists() else "")


def _set(table: Any, settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if value is None or value in ([], ()):
            table.pop(key, None)
        elif table.get(key) != value:
            table[key] = value
