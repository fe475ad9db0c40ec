"""A whole replay: learn or load a model, run the agent, and estimate what it would have saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tonttu.agent import Command
from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight, Usage
from tonttu.home.history import History
from tonttu.home.model import Model, learn
from tonttu.home.model_file import read_model
from tonttu.home.replay import replay, split
from tonttu.home.savings import PERIOD_DAYS, Savings, estimate_savings

Progress = Callable[[float], None] | None


class Replayed(NamedTuple):
    """A finished replay."""

    home: Home  # With the dark cost that was used.
    model: Model
    commands: list[Command]
    savings: Savings
    events: int

    def as_data(self) -> dict[str, Any]:
        """Return the figures, for JSON."""
        savings = self.savings

        def figures(usage: dict[str, Usage]) -> dict[str, float]:
            both = Usage.total(usage.values())._asdict() | savings.energy(usage)._asdict()
            return {name: round(value, 3) for name, value in both.items()}

        ways = {"tonttu": savings.tonttu, "timer": savings.timer, "recorded": savings.recorded}
        return {
            "learned_days": self.model.occupancy.summary.days,
            "replayed_days": round(savings.days, 2),
            "events": self.events,
            "commands": len(self.commands),
            "dark_cost": self.home.dark_cost,
            "residents": self.model.occupancy.household.residents,
            "timers_s": self.model.timers_s(self.home.dark_cost),
            "estimated": ["waste_h", "dark_events"],
            "energy_days": PERIOD_DAYS,
            "currency": savings.currency,
            "assumptions": savings.assumptions,
            "timer_min": round(savings.timer_min, 2),
            **{
                way: {
                    **figures(rooms),
                    "rooms": {name: figures({name: rooms[name]}) for name in rooms},
                }
                for way, rooms in ways.items()
                if rooms
            },
        }


class Trial:
    """A home's history, ready to replay at any dark cost.

    With no model file, the history's first part is learned and the rest is replayed.
    """

    def __init__(
        self, history: History, home: Home, model_path: Path | None, progress: Progress = None
    ) -> None:
        if model_path:
            self.model = read_model(model_path)
            self.model.check_fits(home)
        else:
            first_part, history = split(history, home)
            self.model = learn(first_part, home, progress=progress)
        self.home, self.hindsight = home, Hindsight(history, home, self.model)

    def run(self, dark_cost: float | None = None, progress: Progress = None) -> Replayed:
        """Replay at this dark cost, or at the home's own."""
        home, history = self.home, self.hindsight.history
        if dark_cost is not None:
            home = home.model_copy(update={"dark_cost": dark_cost})
        commands = replay(history, home, self.model, progress=progress)
        savings = estimate_savings(self.hindsight, home, commands)
        return Replayed(home, self.model, commands, savings, len(history))
