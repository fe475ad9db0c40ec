"""Finding routines on a history's earlier days, and trying them on its later ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from tonttu.core import InputError
from tonttu.home.config import Home
from tonttu.home.history import OFF, History
from tonttu.home.routines.diary import SETTABLE, Bools, Diary, Doings, Floats, Ints, Times
from tonttu.home.routines.routine import (
    AFTER_S,
    EVERY_DAY,
    WEEKDAYS,
    WEEKENDS,
    Change,
    Routine,
    Suggestion,
)
from tonttu.home.rules.kinds import PLAIN, kind_of

LEAST_DAYS = 7
LEAST_PRECISION = 0.7
_LEAST_LIFT = 2  # It must be right so many times as often as by luck, which is only estimated.
_LEAST_GAIN = 4  # Right less wrong, on the earlier days.
_LEAST_RIGHT = 3  # On the later ones.
_FALSE_ALARM = 0.001  # The chance that a random history gives any suggestion.
_MOST_PER_ACTION = 4
_MACHINE_S = 1  # No person keeps to a delay as closely as this.
_HARMLESS = {"lock": "locked", "oven": OFF}
_DAY_SETS = (WEEKDAYS, WEEKENDS, EVERY_DAY)
_WIDTHS = np.arange(25) - np.arange(24)[:, None]  # Of the hours from [row] up to [column].
# Of spans that do equally well the shortest wins, but naming none is worth one mistake.
_SPAN_COSTS = np.where(_WIDTHS > 0, np.where(_WIDTHS < 24, _WIDTHS / 100, -1), np.inf)
_LONGEST_ONCE_H = 12  # Its rest is over by the next day's span.


def find_routines(history: History, home: Home) -> list[Suggestion]:
    """Return the routines that hold up on the last third of the days, the best supported first.

    `home` gives the time zone and the kinds of its devices, and need not list the entities.
    """
    days = len((diary := Diary(history, home.zone)).weekdays) if len(history) else 0
    if days < LEAST_DAYS:
        raise InputError(f"routines need {LEAST_DAYS} days of devices' changes, and it has {days}")
    search = _Search(diary, days - days // 3)
    tried = [
        found
        for change in diary.triggers
        if isinstance(change, Change) and _may_suggest(change, home)
        for found in search.routines(Doings(diary, change))
    ]
    kept = [
        suggestion
        for suggestion, chance in tried
        if suggestion.right >= _LEAST_RIGHT
        and suggestion.precision >= max(LEAST_PRECISION, _LEAST_LIFT * chance)
        and bdtrc(suggestion.right - 1, suggestion.acted, chance) * len(tried) < _FALSE_ALARM
    ]
    return sorted(kept, key=lambda suggestion: -suggestion.support)


def _may_suggest(change: Change, home: Home) -> bool:
    kind = kind_of(change.entity, home)
    settable = change.state in SETTABLE.get(change.entity.partition(".")[0], ())
    return settable and (kind == PLAIN or _HARMLESS.get(kind) == change.state)


class _Search:
    def __init__(self, diary: Diary, days: int) -> None:
        self._diary, self._days = diary, days
        self._earlier = {key: x.where(x.day < days) for key, x in diary.triggers.items()}
        self._rested = {
            key: x.where(_rested(x.seconds, AFTER_S)) for key, x in self._earlier.items()
        }
        day_sets = [np.isin(diary.weekdays[:days], own) for own in _DAY_SETS]
        self._day_sets: Floats = np.array(day_sets, np.float64)

    def routines(self, doings: Doings) -> Iterator[tuple[Suggestion, float]]:
        """Yield the best routines for an action, each with the chance of being right by luck."""
        for _ in range(_MOST_PER_ACTION):
            if len(doings) < _LEAST_GAIN + _LEAST_RIGHT:
                return
            gain, routine = max(self._candidates(doings), key=lambda x: x[0], default=(0, None))
            if routine is None or gain < _LEAST_GAIN - 0.5:
                return
            acts = self._acts(routine, doings)
            delays = doings.delays(acts.seconds)
            right, later = delays <= routine.within_s, acts.day >= self._days
            # A device can grow busier, so the later days alone are asked too.
            chance = max(
                doings.by_chance(x, routine.within_s) for x in (acts.seconds, acts.seconds[later])
            )
            if not right.any():
                return
            low, middle, high = np.quantile(delays[right], [0.25, 0.5, 0.75]).tolist()
            # A CSV has no causes, but an automation gives itself away by its timing.
            if doings.explain(acts.seconds, routine.within_s) or high - low > _MACHINE_S:
                counts = (int(each.sum()) for each in (right, right & later, later))
                yield Suggestion._make([routine, *counts, middle]), chance

    def _acts(self, routine: Routine, doings: Doings) -> Times:
        """Return when a routine would have acted, as its rule does."""
        times = self._diary.triggers[routine.trigger]
        due = np.isin(self._diary.weekdays[times.day], routine.days)
        due &= np.isin(times.hour, routine.hours) & (times.seconds < self._diary.end)
        times = times.where(due & doings.open_at(times.seconds))
        return times.where(_rested(times.seconds, routine.rest_s))

    def _candidates(self, doings: Doings) -> Iterator[tuple[float, Routine]]:
        """Yield each trigger's best routines, with how much oftener they are right than wrong."""
        for trigger, times in self._earlier.items():
            if isinstance(trigger, Change) and trigger.entity == doings.action.entity:
                continue
            routine = Routine(doings.action, trigger)
            times = times.where(doings.open_at(times.seconds))
            delays = doings.delays(times.seconds)
            right = delays <= routine.within_s
            if len(np.unique(times.day[right])) < _LEAST_GAIN:
                continue
            lateness = float(np.median(delays[right])) / routine.within_s / 10  # It breaks ties.
            if isinstance(trigger, Change):
                lateness += 0.15 * (trigger.state == OFF)  # A beginning is the plainer cue.
                rested = self._rested[trigger]
                rested = rested.where(doings.open_at(rested.seconds))
                each_time = self._each_time(rested, doings.delays(rested.seconds) <= AFTER_S)
                ways = [(False, each_time), (True, self._first_time(times, right))]
                for once, gains in ways:
                    days, start, stop = np.unravel_index(gains.argmax(), gains.shape)
                    hours = range(start, stop)
                    best = replace(routine, days=_DAY_SETS[days], hours=hours, once=once)
                    yield gains.max() - lateness, best
            else:
                gains = self._day_sets[:, times.day] @ np.where(right, 1, -1)
                # A clock acts in an empty home too, so a change that does as well is preferred.
                yield gains.max() - lateness - 0.4, replace(routine, days=_DAY_SETS[gains.argmax()])

    def _each_time(self, times: Times, right: Bools) -> Floats:
        """Return the gain of acting at every trigger, by (day set, first hour, end hour)."""
        hourly = np.zeros((self._days, 25))
        np.add.at(hourly, (times.day, times.hour + 1), np.where(right, 1, -1))
        before = (self._day_sets @ hourly).cumsum(axis=1)
        return np.asarray(before[:, None, :] - before[:, :24, None] - _SPAN_COSTS)

    def _first_time(self, times: Times, right: Bools) -> Floats:
        """Return the same for acting only at the first trigger in those hours."""
        slots, starts = 24 * times.day + times.hour, np.arange(24 * self._days).reshape(-1, 24)
        first = slots.searchsorted(starts)
        wait_h = np.r_[slots, np.inf][first] - starts
        outcomes = np.r_[np.where(right, 1.0, -1.0), 0][first]
        daily = outcomes[:, :, None] * (wait_h[:, :, None] < _WIDTHS)
        costs = np.where(_WIDTHS <= _LONGEST_ONCE_H, _SPAN_COSTS, np.inf)
        return np.asarray(np.tensordot(self._day_sets, daily, 1) - costs)


def _rested(seconds: Floats, rest_s: float) -> Ints:
    """Return the indices of the times that come at least `rest_s` after the last one taken."""
    following, taken, index = seconds.searchsorted(seconds + rest_s).tolist(), [], 0
    while index < len(following):
        taken.append(index)
        index = following[index]
    return np.array(taken, np.int64)
