"""Each room's record against what its lights really did, its readiness, and the savings."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight
from tonttu.home.history import History
from tonttu.home.model import Model
from tonttu.home.replay import replay
from tonttu.home.savings import estimate_savings
from tonttu.live.views import RecordView, SavingsView

READY_DAYS = 7
RECENT_DAYS = 14
_WARM_UP_S = 12 * 3600
_LEAST_S = 18 * 3600  # Part of a day is no fair sample of it.
_SLIGHT = 0.1  # Of a period.
_TIMER_MIN = 15
_DARK_MARGIN = 0.5  # Dark events a day beyond the real lights' that still count as no worse.


class Period(NamedTuple):
    """One room's daily averages over a stretch of time."""

    days: float
    lit_h: float
    waste_h: float
    dark_events: float
    real_lit_h: float
    real_waste_h: float
    real_dark_events: float
    timer_lit_h: float
    lamp_watts: float
    price_per_kwh: float


def measure(
    history: History, home: Home, model: Model, start: float
) -> tuple[dict[str, Period], Sequence[str]]:
    """Return how each room did after `start`, and the currency followed by what was assumed.

    A replay decides as shadow mode did.
    """
    if not len(history) or history.times[-1] < start + _LEAST_S:
        return {}, ()
    hindsight = Hindsight(history.since(start), home, model)
    if not hindsight.past.days:
        return {}, ()
    commands = replay(history.since(start - _WARM_UP_S), home, model)
    found = estimate_savings(hindsight, home, commands)
    timer = hindsight.score(hindsight.lit_by_timer(_TIMER_MIN))
    periods = {
        name: Period(
            found.days,
            *found.tonttu[name],
            *real,
            timer[name].lit_h,
            found.lamp_watts[name],
            found.price_per_kwh,
        )
        for name, real in found.recorded.items()
    }
    return periods, (found.currency, *found.assumptions)


class Record:
    """A room's recent periods and running totals. `saved` is an earlier one's `save`."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        saved = saved or {}
        self.recent = [Period(*period) for period in saved.get("recent", ())]
        self.before = [Period(*period) for period in saved.get("before", ())]  # In shadow.
        self.promoted_days: float = saved.get("promoted_days", 0)
        self.saved: list[float] = saved.get("saved", [0, 0, 0])  # Hours, kWh and money.
        self.possible: list[float] = saved.get("possible", [0, 0, 0])

    def save(self) -> dict[str, Any]:
        """Return it as JSON data."""
        return vars(self)

    def add(self, period: Period, *, promoted_days: float = 0) -> None:
        """Count a period, at whose end the room had been promoted for `promoted_days`.

        A period that was partly in shadow shows neither how the room was lit before nor a saving.
        """
        self.recent = _latest([*self.recent, period])
        if promoted_days < _SLIGHT * period.days:
            self.before = _latest([*self.before, period])
            self.possible = _plus(self.possible, period, period.real_lit_h - period.lit_h)
        elif promoted_days > (1 - _SLIGHT) * period.days:
            known = sum(one.days for one in self.before) >= 1
            usual_h = _mean(self.before).real_lit_h if known else period.timer_lit_h
            self.promoted_days += period.days
            self.saved = _plus(self.saved, period, usual_h - period.real_lit_h)

    def view(self) -> RecordView | None:
        """Return the recent average day."""
        return (
            RecordView._make(_mean(self.recent)[: len(RecordView._fields)]) if self.recent else None
        )

    def readiness(self, dark_cost: float) -> tuple[bool, str]:
        """Return whether the room is ready for promotion, and why."""
        if not self.recent:
            return False, "It has no record yet. That is made each night, once the home is learned."
        day = _mean(self.recent)
        figures = (
            f"Tonttu's lights waste about {day.waste_h:.1f} h a day and leave someone in the dark "
            f"{day.dark_events:.1f} times; the real ones, {day.real_waste_h:.1f} h and "
            f"{day.real_dark_events:.1f} times."
        )
        if day.days < READY_DAYS:
            return False, f"It has {day.days:.1f} of the {READY_DAYS} days needed. {figures}"
        extra_dark = day.dark_events - day.real_dark_events
        if day.waste_h - day.real_waste_h + dark_cost * extra_dark > dark_cost * _DARK_MARGIN:
            return False, f"It does not do as well as the lights do now. {figures}"
        return True, f"Over {day.days:.0f} days it did about as well or better. {figures}"


def savings(records: Collection[Record], tariff: Sequence[str]) -> SavingsView:
    """Return the totals over these rooms. `tariff` is as `measure` gave it."""
    totals = np.reshape([one.saved + one.possible[1:] for one in records], (-1, 5)).sum(axis=0)
    days = max((one.promoted_days for one in records), default=0)
    return SavingsView._make([days, *totals.tolist(), "".join(tariff[:1]), tuple(tariff[1:])])


def _plus(totals: list[float], period: Period, daily_h: float) -> list[float]:
    kwh = period.days * daily_h * period.lamp_watts / 1000
    more = period.days * daily_h, kwh, kwh * period.price_per_kwh
    return [total + part for total, part in zip(totals, more, strict=True)]


def _latest(periods: list[Period]) -> list[Period]:
    later_days = np.cumsum([0, *(period.days for period in reversed(periods))])[:-1]
    return periods[-int((later_days < RECENT_DAYS).sum()) :]


def _mean(periods: list[Period]) -> Period:
    table = np.array(periods)
    days = table[:, 0]
    return Period(float(days.sum()), *np.average(table[:, 1:], axis=0, weights=days).tolist())
