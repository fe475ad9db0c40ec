"""What one light's recorded changes say of each stay in its room, and of each absence from it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause
from tonttu.home.habits.examples import Example, Moment, Stay, absences
from tonttu.home.habits.habit import KEPT_S, Finding
from tonttu.home.habits.levels import level_reading, percent
from tonttu.home.habits.presses import EARLY_S, PATIENCE_S
from tonttu.home.history import OFF, ON, History
from tonttu.home.rules.decider import HOLD_S

Floats = NDArray[np.float64]

_CORRECTED_S = 30  # An automatic switching that a person undoes this soon was not wanted.
_PASSING_S = 30  # In a shorter stay, somebody who expects a light may not bother to press.
_EXPECTED_S = 2 * 86_400  # They expect a light to switch itself for this long after it last did.
_AT_THE_DOOR_S = 30  # People may reach the switch this long before the sensor sees them.
_UNNOTICED_S = 2  # A light that comes this much later than a press would have is in time.
_SETTLED_S = 60  # By then a light has the level that people want.


class Switchings:
    """One light's recorded changes."""

    def __init__(self, history: History, light: str) -> None:
        times, states = history.changes(light)
        on, off = (states == history.state_code(state) for state in (ON, OFF))
        pressed = _pressed(history, light) & (on | off)
        self._times, self._on, self._off = times, on, off
        self._level_times, levels = history.changes(level_reading(light))
        self._levels = [percent(history.state_names[code]) for code in levels.tolist()]
        self.presses = int(pressed.sum() + _pressed(history, level_reading(light)).sum())

        lasted_s = np.diff(times, append=np.inf)
        undone = ~pressed & np.r_[pressed[1:], False] & (lasted_s < _CORRECTED_S)
        lit = on & np.r_[False, off[:-1]] & ~undone
        self._ons, self._offs = _Times(times[lit]), _Times(times[~on & ~undone])
        self._undone_ons, self._undone_offs = (_Times(times[x & undone]) for x in (on, off))
        switched = ~pressed & np.r_[False, (on | off)[:-1]]  # Not one that is back from an outage.
        self._own_ons, self._own_offs = (_Times(times[x & switched]) for x in (on, off))

    def on_arriving(self, stays: list[Stay]) -> list[Example]:
        """Return whether the light was wanted at moments of the stays, in order.

        Each example stands for one press, if it is decided wrongly.
        """
        examples: list[Example] = []
        since = -np.inf
        for moments, end, _ in stays:
            examples += self._in_stay(moments, end, min(since, moments[0].time - PATIENCE_S))
            since = end
        return examples

    def on_leaving(self, stays: list[Stay], habit: Finding | None) -> list[Example]:
        """Return whether the light was left on until people came back, each time that they left.

        Where it switches itself off, only a correction shows that, or the `habit` that kept it on.
        """
        examples = []
        for stay, leaving, back in absences(stays):
            begin, left = stay.moments[0].time, stay.end
            if not (self._is(self._on, begin) or self._ons.after(begin) < left):
                continue
            # A light that burns on for long after that has been forgotten.
            kept = back <= self._offs.after(max(begin, self._ons.before(left))) <= left + KEPT_S
            certain = self._undone_offs.after(left) < back
            automatic = left - self._own_offs.before(left) < _EXPECTED_S
            certain |= kept and automatic and habit is not None and habit.wants(leaving)
            if kept and (back - left < EARLY_S or (automatic and not certain)):
                continue
            examples.append(Example(Moment(left, leaving), kept or certain, left, back, certain))
        return examples

    def _in_stay(self, moments: list[Moment], end: float, since: float) -> Iterator[Example]:
        begin = moments[0].time
        on_at, counted_at = self._ons.after(max(begin - _AT_THE_DOOR_S, since)), -np.inf
        corrected = self._undone_ons.after(begin) <= end + PATIENCE_S
        expected = begin - self._own_ons.before(begin) < _EXPECTED_S
        telling = corrected or not expected or end - begin >= _PASSING_S
        for moment, following in zip(moments, [*moments[1:], None], strict=True):
            if not self._is(self._off, min(moment.time, on_at)):
                return
            if on_at > min(moment.time + EARLY_S, end + PATIENCE_S):
                # A wrong switch-on is corrected once, and then the press holds for a while.
                if telling and (moment.fresh or moment.time >= counted_at + HOLD_S):
                    counted_at = moment.time
                    yield Example(moment, False, begin, end, corrected)
                continue
            if following and following.fresh and following.time <= on_at + _UNNOTICED_S:
                continue  # The next moment is in time too, so nothing is at stake in this one.
            last = following is None or following.time > on_at + PATIENCE_S * following.fresh
            if moment.fresh or (last and counted_at < on_at - EARLY_S):
                counted_at = moment.time
                yield Example(moment, True, on_at, end, level_pct=self._level(on_at))
            if last:
                return

    def _is(self, state: NDArray[np.bool_], time: float) -> bool:
        """Tell whether the light was in a state just before `time`."""
        change = self._times.searchsorted(time) - 1
        return bool(change >= 0 and state[change])

    def _level(self, on_at: float) -> int | None:
        settled = min(on_at + _SETTLED_S, self._offs.after(on_at))
        change = self._level_times.searchsorted(settled) - 1
        return self._levels[change] if change >= 0 else None


class _Times:
    """Times in order, with an infinity beyond each end."""

    def __init__(self, times: Floats) -> None:
        self._times = np.r_[-np.inf, times, np.inf]

    def before(self, time: float) -> float:
        return float(self._times[self._times.searchsorted(time) - 1])

    def after(self, time: float) -> float:
        """Return the first from `time` on."""
        return float(self._times[self._times.searchsorted(time)])


def _pressed(history: History, name: str) -> NDArray[np.bool_]:
    code = history.entity_ids.index(name) if name in history.entity_ids else -1
    return np.asarray(history.causes[history.entities == code] == Cause.PERSON)
