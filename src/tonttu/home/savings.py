"""What a replay would have saved, against timers and against the lights as they were."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonttu.agent import Command
from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight, Usage

TIMERS_MIN = (0.25, 1, 2, 5, 10, 15, 30, 60, 120, 240)
PERIOD_DAYS = 30
_LAMP_WATTS, _PRICE_PER_KWH, _CURRENCY = 20.0, 0.25, "EUR"


class Energy(NamedTuple):
    """Electricity over `PERIOD_DAYS` average days."""

    kwh: float
    money: float


@dataclass(frozen=True, slots=True)
class Savings:
    """Each room's figures under three ways of lighting it."""

    days: float
    tonttu: dict[str, Usage]
    timer: dict[str, Usage]  # The one timer that leaves people in the dark as often, if any does.
    timer_min: float
    recorded: dict[str, Usage]  # Only the rooms whose lights are in the history.
    timers: dict[float, Usage]  # The whole home, for each of `TIMERS_MIN`.
    lamp_watts: dict[str, float]
    price_per_kwh: float
    currency: str
    assumptions: tuple[str, ...]  # What `home.toml` left out, and what stands in for it.

    def energy(self, usage: dict[str, Usage]) -> Energy:
        """Return the electricity that these rooms use."""
        watt_hours = sum(self.lamp_watts[name] * room.lit_h for name, room in usage.items())
        kwh = watt_hours * PERIOD_DAYS / 1000
        return Energy(kwh, kwh * self.price_per_kwh)


def estimate_savings(hindsight: Hindsight, home: Home, commands: list[Command]) -> Savings:
    """Compare the agent's commands with timers, and with what the lights really did."""
    ours = hindsight.score(hindsight.lit_by(commands))
    timers = [hindsight.score(hindsight.lit_by_timer(minutes)) for minutes in TIMERS_MIN]
    totals = [Usage.total(rooms.values()) for rooms in timers]

    # Between two timers, the figures are a mix of theirs.
    darks = np.minimum.accumulate([total.dark_events for total in totals])
    steps = np.arange(len(timers))
    place = np.interp(-Usage.total(ours.values()).dark_events, -darks + 1e-9 * steps, steps)
    weights = np.maximum(0, 1 - np.abs(steps - place))
    timer = {name: Usage(*(weights @ [rooms[name] for rooms in timers]).tolist()) for name in ours}

    stated = {name: home.rooms[name].lamp_watts or home.lamp_watts for name in ours}
    unstated = [name for name, watts in stated.items() if watts is None]
    where = "each room" if len(unstated) == len(stated) else ", ".join(unstated)
    currency = home.currency or _CURRENCY
    assumptions = {
        f"{_LAMP_WATTS:g} W of lamps in {where} (lamp_watts)": unstated,
        f"{_PRICE_PER_KWH:g} {currency} a kWh (price_per_kwh)": home.price_per_kwh is None,
        f"prices in {_CURRENCY} (currency)": not home.currency,
    }
    return Savings(
        days=hindsight.past.days,
        tonttu=ours,
        timer=timer,
        timer_min=float(weights @ TIMERS_MIN),
        recorded=hindsight.score(hindsight.lit_as_recorded()),
        timers=dict(zip(TIMERS_MIN, totals, strict=True)),
        lamp_watts={name: watts or _LAMP_WATTS for name, watts in stated.items()},
        price_per_kwh=_PRICE_PER_KWH if home.price_per_kwh is None else home.price_per_kwh,
        currency=currency,
        assumptions=tuple(text for text, assumed in assumptions.items() if assumed),
    )
