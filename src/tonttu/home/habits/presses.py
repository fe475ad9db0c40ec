"""How many presses an agent saves, measured in closed loop on days that people switched by hand.

The recorded lights say when each was wanted. A stand-in for the residents lives those days again
beside the agent, and presses whenever a light is wrong.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Action, Agent, Cause, Event
from tonttu.core import TimerQueue
from tonttu.home.config import Home
from tonttu.home.habits.levels import FULL, NEAR_PCT, level_reading, percent
from tonttu.home.history import OFF, ON, History

PATIENCE_S = 5  # People put up with a wrong light for this long.
EARLY_S = 120  # A switching that comes this long before the press still stands for it.
LEFT_ON_S = 900  # A light that they no longer want may take this long to go off.
_ECHO_S = 0.1
_DRAWS = 2000


class Saving(NamedTuple):
    """Each day's counts, all (days,)."""

    presses: NDArray[np.int64]  # What switching by hand took.
    saved: NDArray[np.int64]  # Those of them that the agent made instead.
    wrong: NDArray[np.int64]  # Its switchings that had to be undone, each by one press.

    @property
    def share(self) -> float:
        """The share of presses saved, net of wrong actions."""
        return float((self.saved - self.wrong).sum() / max(1, self.presses.sum()))

    def interval(self, seed: int = 0) -> tuple[float, float]:
        """Return a 95% interval for `share`, by drawing whole days again with replacement."""
        days = np.random.default_rng(seed).integers(len(self.saved), size=(_DRAWS, len(self.saved)))
        net, presses = (self.saved - self.wrong)[days].sum(axis=1), self.presses[days].sum(axis=1)
        low, high = np.quantile(net / presses.clip(1), [0.025, 0.975])
        return float(low), float(high)


class Lived(NamedTuple):
    """What came of living some days again."""

    history: History  # As the home would have recorded it, with causes.
    saving: Saving
    dimmings: int  # How often people had to set a brightness.


def as_presses(history: History, entities: Iterable[str]) -> History:
    """Take these entities' changes of unknown cause for presses. A CSV has no causes."""
    listed = set(entities)
    own = np.array([name in listed for name in history.entity_ids], bool)[history.entities]
    switched = np.isin(history.states, [history.state_code(ON), history.state_code(OFF)])
    pressed = own & switched & (history.causes == Cause.UNKNOWN)
    return replace(history, causes=np.where(pressed, np.int8(Cause.PERSON), history.causes))


def live_with(agent: Agent | None, by_hand: History, home: Home, *, lamp_lux: float = 0) -> Lived:
    """Live the days of `by_hand` beside `agent`, or with no agent switch by hand again.

    Only the lights that `by_hand` records are judged, and only a person's changes count as presses.
    Each lit lamp adds `lamp_lux` to its room's light sensors. Commands in shadow do nothing.
    """
    return _StandIn(agent, by_hand, home, lamp_lux).live()


@dataclass(slots=True)
class _Lamp:
    name: str
    changes: deque[float]  # When what is wanted will change.
    meters: tuple[str, ...]
    on: bool = False
    wanted: bool = False
    owed: bool = False  # The last recorded press has been made by nobody yet.
    early: bool = False  # The agent has switched it ahead of the next one.
    level_pct: int = 100
    wanted_pct: int = 100


class _StandIn:
    def __init__(self, agent: Agent | None, by_hand: History, home: Home, lamp_lux: float) -> None:
        self._agent, self._by_hand, self._lamp_lux = agent, by_hand, lamp_lux
        self._lamps = {
            light: _Lamp(light, _flips(by_hand, light), room.illuminance)
            for room in home.rooms.values()
            for light in room.lights
            if light in by_hand.entity_ids
        }
        self._levels = {level_reading(light): lamp for light, lamp in self._lamps.items()}
        self._meters = {meter for lamp in self._lamps.values() for meter in lamp.meters}
        self._daylight: dict[str, Hashable] = {}
        self._timers: TimerQueue[tuple[Callable[[_Lamp], None], str]] = TimerQueue()
        self._events: list[tuple[float, Event]] = []
        self._counts: Counter[tuple[str, int]] = Counter()
        self._begin = self._now = float(by_hand.times[0]) if len(by_hand) else 0.0
        self._wake_at, self._dimmings = math.inf, 0

    def live(self) -> Lived:
        for light in self._lamps:
            self._report(light, OFF)
        for time, event in self._by_hand.events():
            self._run_until(time)
            if lamp := self._lamps.get(event.name):
                if event.value in (ON, OFF) and lamp.wanted != (event.value == ON):
                    self._change_mind(lamp, pressed=event.cause is Cause.PERSON)
            elif lamp := self._levels.get(event.name):
                lamp.wanted_pct = percent(event.value) or lamp.wanted_pct
            elif event.name in self._meters and self._lamp_lux:
                self._daylight[event.name] = event.value
                self._measure(event.name)
            else:
                self._report(*event)
        days = range(self._day + 1)
        counts = (np.array([self._counts[kind, day] for day in days]) for kind in Saving._fields)
        return Lived(History.from_events(self._events), Saving(*counts), self._dimmings)

    @property
    def _day(self) -> int:
        return int((self._now - self._begin) // 86_400)

    def _count(self, kind: str) -> None:
        self._counts[kind, self._day] += 1

    def _after(self, seconds: float, action: Callable[[_Lamp], None], lamp: _Lamp) -> None:
        self._timers.set((action, lamp.name), self._now + seconds)

    def _run_until(self, time: float) -> None:
        while (due := min(self._wake_at, self._timers.next_due())) < time:
            self._now = max(self._now, due)
            if timer := self._timers.pop_due(due):
                action, light = timer[1]
                action(self._lamps[light])
            else:
                self._step(None)
        self._now = time

    def _report(self, name: str, value: Hashable, cause: Cause = Cause.UNKNOWN) -> None:
        self._events.append((self._now, event := Event(name, value, cause)))
        self._step(event)

    def _step(self, event: Event | None) -> None:
        if self._agent is None:
            return
        commands, _, self._wake_at = self._agent.step(self._now, event)
        for command in commands:
            if command.shadow or not (lamp := self._lamps.get(command.output)):
                continue
            if isinstance(command.value, Action):
                level = dict(command.value.data).get("brightness_pct", lamp.level_pct)
                self._after(2 * _ECHO_S, partial(self._dim, round(float(str(level)))), lamp)
            else:
                self._after(_ECHO_S, partial(self._obey, command.value == ON), lamp)

    def _change_mind(self, lamp: _Lamp, *, pressed: bool) -> None:
        lamp.changes.popleft()
        lamp.wanted = not lamp.wanted
        if pressed:
            self._count("presses")
            if lamp.early:
                self._count("saved")
        lamp.owed, lamp.early = pressed and lamp.on != lamp.wanted, False
        patience_s = PATIENCE_S if lamp.wanted else LEFT_ON_S
        self._after(patience_s if self._agent else 0, self._press, lamp)

    def _obey(self, on: bool, lamp: _Lamp) -> None:
        if lamp.on == on:
            return
        if on == lamp.wanted:
            if lamp.owed:
                self._count("saved")
            elif lamp.early:  # It took its own switching back, which was wrong after all.
                self._count("wrong")
            lamp.owed = lamp.early = False
        elif lamp.changes and lamp.changes[0] <= self._now + EARLY_S:
            lamp.early = True
        else:
            self._count("wrong")
            self._after(PATIENCE_S, self._press, lamp)
        self._switch(lamp, on, Cause.AGENT)

    def _press(self, lamp: _Lamp) -> None:
        if lamp.on != lamp.wanted and not lamp.early:
            lamp.owed = False
            self._switch(lamp, lamp.wanted, Cause.PERSON)
        if lamp.wanted and abs(lamp.level_pct - lamp.wanted_pct) > NEAR_PCT:
            self._dimmings += 1
            self._after(1, partial(self._dim, lamp.wanted_pct, cause=Cause.PERSON), lamp)

    def _switch(self, lamp: _Lamp, on: bool, cause: Cause) -> None:
        lamp.on = on
        self._report(lamp.name, ON if on else OFF, cause)
        self._after(1, self._shine, lamp)

    def _dim(self, level_pct: int, lamp: _Lamp, cause: Cause = Cause.AGENT) -> None:
        lamp.level_pct = level_pct
        self._report(level_reading(lamp.name), str(round(level_pct * FULL / 100)), cause)

    def _shine(self, lamp: _Lamp) -> None:
        for meter in lamp.meters:
            if meter in self._daylight:
                self._measure(meter)

    def _measure(self, meter: str) -> None:
        lit = sum(lamp.on for lamp in self._lamps.values() if meter in lamp.meters)
        self._report(meter, f"{float(str(self._daylight[meter])) + lit * self._lamp_lux:g}")


def _flips(history: History, light: str) -> deque[float]:
    """Return when a light, which starts off, went on or off."""
    times, states = history.changes(light)
    on = states == history.state_code(ON)
    known = on | (states == history.state_code(OFF))
    return deque(times[known][np.diff(on[known], prepend=False)].tolist())
