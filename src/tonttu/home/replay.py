"""Running the home's agent over a recorded history."""

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from tonttu.agent import Command
from tonttu.core import csv_cell
from tonttu.home.config import Home
from tonttu.home.controller import build_agent
from tonttu.home.history import History
from tonttu.home.model import Model
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import as_found, sensed_rooms, sensors_of

_MOST_LEARNED_S = 30 * 86_400
_PARTS = 50


def split(history: History, home: Home) -> tuple[History, History]:
    """Return a part to learn from, half of the recorded time but 30 days at most, and the rest."""
    sensors = tuple(as_found(sensor, history) for sensor in sensors_of(home, sensed_rooms(home)))
    past = Past(history, sensors, home)
    if not past.days:
        return history, history
    recorded_s = np.repeat(np.r_[0, np.diff(past.stretches).cumsum()], 2)[1:-1]
    learned_s = min(recorded_s[-1] / 2, _MOST_LEARNED_S)
    cut = round(float(np.interp(learned_s, recorded_s, past.stretches.ravel())))
    return history.between(-np.inf, cut), history.since(cut)


def replay(
    history: History,
    home: Home,
    model: Model,
    *,
    dark_cost: float | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Command]:
    """Return what the agent would have commanded, up to the history's last event.

    Each command depends only on the events before it. `progress` gets the share done.
    """
    agent = build_agent(home, model, dark_cost=dark_cost, shadow=True)
    commands: list[Command] = []
    edges = [*history.times[:: len(history) // _PARTS + 1].tolist(), np.inf]
    for part, (start, end) in enumerate(pairwise(edges), 1):
        commands += agent.run(history.between(start, end).events())
        if progress:
            progress(part / (len(edges) - 1))
    return commands


def decisions_text(commands: Iterable[Command], zone: ZoneInfo) -> str:
    """Return commands as CSV, with the home's own times."""
    rows = (
        f"{datetime.fromtimestamp(time, zone).isoformat(timespec='milliseconds')},"
        f"{csv_cell(output)},{csv_cell(str(value))},{csv_cell(reason.text)}\n"
        for time, output, value, reason, *_ in commands
    )
    return "time,entity_id,state,reason\n" + "".join(rows)
