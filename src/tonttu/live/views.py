"""What the service shows of itself. Times are Unix seconds, and any text may hold users' names."""

from typing import Literal, NamedTuple

from tonttu.agent.messages import Mode

Level = Literal["info", "warning", "error"]


class Notice(NamedTuple):
    """Something that the owner should know, for as long as it lasts."""

    level: Level
    text: str
    since: float


class Health(NamedTuple):
    """How the service is. It is `ok` while no notice is an error."""

    ok: bool
    now: float
    link: str
    connected: bool
    paused: bool
    learning: bool
    learned_at: float | None
    model: str  # A sentence on what was learned, or on why nothing is yet.
    events: int  # Since it started.
    store_bytes: int
    notices: list[Notice]


class OutputView(NamedTuple):
    """A light or another device."""

    id: str
    name: str
    state: str
    wanted: str | None
    why: str  # Whole sentences on why it is as it is.
    held_until: float | None  # A person's hold goes on after this while the room is in use.


class RecordView(NamedTuple):
    """A room's average day under Tonttu, beside what its lights really did. All are estimates."""

    days: float
    lit_h: float
    waste_h: float
    dark_events: float
    real_lit_h: float
    real_waste_h: float
    real_dark_events: float


class RoomView(NamedTuple):
    """One room. Its chances are None until it is learned, and if it has no sensor."""

    name: str
    source: str  # What `set_mode` takes.
    mode: Mode
    awake: float | None  # The chance that somebody is awake in it.
    asleep: float | None
    occupied: bool
    lights: list[OutputView]
    record: RecordView | None
    ready: bool  # To be promoted.
    readiness: str  # Why, or why not.


class SourceView(NamedTuple):
    """Anything with a mode: a room, a rule, a schedule or a goal."""

    source: str  # Its kind and name, such as "room kitchen".
    kind: str
    name: str
    mode: Mode
    outputs: tuple[str, ...]
    disabled: tuple[str, ...]  # The owner's automations that are off for its sake.


class SavingsView(NamedTuple):
    """Estimates so far. A figure is negative where more light was used."""

    days: float  # The longest that a promoted room has been measured.
    saved_h: float  # By promoted rooms, against how they were lit before.
    saved_kwh: float
    saved_money: float
    possible_kwh: float  # What rooms would have saved while in shadow.
    possible_money: float
    currency: str
    assumptions: tuple[str, ...]
