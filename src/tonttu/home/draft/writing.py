"""A draft as commented TOML, in which every name stays text."""

import re

from tonttu.home.config import ROLES
from tonttu.home.draft.grouping import Draft, Listing

_SETTINGS = """\
# residents = 2         # How many people live here.
# pets = 1              # Animals that set off the motion sensors.
# latitude = 60.17      # With both of these, lights stay off in daylight.
# longitude = 24.94
# dark_cost = 0.25      # Hours of wasted light that being left in the dark once is worth.
# lamp_watts = 10       # Each room's lights together. A room can set its own.
# price_per_kwh = 0.25
# currency = "EUR"

# A room can also set lamp_watts, dark_below_lux, daylight (has it windows?) and
# sleep (may someone sleep here?)."""


def draft_text(draft: Draft, timezone: str, timezone_note: str = "") -> str:
    """Return the text of `home.toml` for a draft that has at least one room."""
    told = {key: value for key, value in draft.settings.items() if key != "timezone"}
    lines = [
        "# Drafted by `tonttu init`. The rooms are guesses: check them.",
        "",
        f"timezone = {_quoted(timezone)}{_comment(timezone_note)}",
        *_assignment("people", [Listing("people", name) for name in draft.people]),
        *(f"{key} = {_quoted(v) if isinstance(v, str) else v}" for key, v in told.items()),
        *(line for line in _SETTINGS.splitlines() if line[2:].partition(" ")[0] not in told),
    ]
    for name, room in draft.rooms.items():
        key = name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name)
        lines += ["", f"[rooms.{key}]"]
        if not room.of("motion", "presence"):
            lines.append("# With no motion or presence sensor, these lights are left alone.")
        for role in ROLES:
            lines += _assignment(role, [one for one in room.listings if one.role == role])
    if draft.unplaced:
        lines += ["", "# Not placed. To use one, add it to a room under the key shown."]
        lines += [
            f"# {role}: {_quoted(entity)}{_comment(note)}" for role, entity, note in draft.unplaced
        ]
    return "\n".join(lines) + "\n"


def _assignment(role: str, listings: list[Listing]) -> list[str]:
    if len(listings) <= 1:
        return [f"{role} = [{_quoted(entity)}]{_comment(note)}" for _, entity, note in listings]
    items = [f"    {_quoted(entity)},{_comment(note)}" for _, entity, note in listings]
    return [f"{role} = [", *items, "]"]


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def _quoted(text: str) -> str:
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _comment(note: str) -> str:
    return f"  # {_escaped(note)}" if note else ""
