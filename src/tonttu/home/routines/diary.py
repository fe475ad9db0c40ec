"""A history as routines read it: the changes that can set one off, and those that one can make."""

import re
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause
from tonttu.home.history import OFF, ON, UNAVAILABLE, History
from tonttu.home.routines.routine import Change

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_SWITCHED = "light switch fan input_boolean humidifier cover valve"
SETTABLE = {
    **dict.fromkeys(_SWITCHED.split(), (ON, OFF)),
    "climate": (OFF, "heat", "cool", "auto", "heat_cool", "dry", "fan_only"),
    "lawn_mower": ("mowing",),
    "lock": ("locked",),
    "media_player": (ON, OFF, "playing"),
    "vacuum": ("cleaning",),
    "water_heater": (OFF, "eco", "electric", "gas", "heat_pump", "high_demand", "performance"),
}
_NOTICED = {
    **SETTABLE,
    **dict.fromkeys(["person", "device_tracker"], ("home", "not_home")),
    "alarm_control_panel": ("disarmed", "armed_away", "armed_home", "armed_night"),
    "binary_sensor": (ON, OFF),
    "lock": ("locked", "unlocked"),
    "sun": ("above_horizon", "below_horizon"),
}
_ENTITY = re.compile(r"([a-z_]+)\.[a-z0-9_]+")
_NEAR_S = np.arange(3600, 7201, 900)
_QUARTER_S = 900  # Clocks change only on a quarter of an hour.


def can_take_part(entity: str) -> bool:
    """Tell whether a routine could wait for an entity, or command it."""
    return bool((match := _ENTITY.fullmatch(entity)) and match[1] in _NOTICED)


class Times(NamedTuple):
    """Moments in order, by the home's clock. Each field is (moments,)."""

    seconds: Floats
    day: Ints  # Counted among the recorded days.
    hour: Ints

    def where(self, kept: Bools | Ints) -> "Times":
        """Return some of them."""
        return Times(self.seconds[kept], self.day[kept], self.hour[kept])


class Track(NamedTuple):
    """One entity's first state and its changes. Going offline and coming back is no change."""

    seconds: Floats
    states: NDArray[np.int32]
    causes: NDArray[np.int8]


class Diary:
    """The recorded days of a history that is not empty, and what happened on them."""

    def __init__(self, history: History, zone: ZoneInfo) -> None:
        self.history, self.end = history, float(history.times[-1])
        self._quarters = np.unique(history.times // _QUARTER_S)
        clocks = [datetime.fromtimestamp(q * _QUARTER_S, zone) for q in self._quarters.tolist()]
        ordinals, self._days = np.unique([x.toordinal() for x in clocks], return_inverse=True)
        self._hours = np.array([x.hour for x in clocks])
        dates = [date.fromordinal(ordinal) for ordinal in ordinals.tolist()]
        self.weekdays: Ints = np.array([day.weekday() for day in dates])

        self.tracks: dict[str, Track] = {}
        self.triggers: dict[Change | int, Times] = {}
        for entity in filter(can_take_part, history.entity_ids):
            self.tracks[entity] = track = self._track(entity)
            for state in _NOTICED[entity.partition(".")[0]]:
                seconds = track.seconds[1:][track.states[1:] == history.state_code(state)]
                quarter = self._quarters.searchsorted(seconds // _QUARTER_S)
                if len(seconds):
                    times = Times(seconds, self._days[quarter], self._hours[quarter])
                    self.triggers[Change(entity, state)] = times
        for minute in range(0, 24 * 60, 15):
            at = time(*divmod(minute, 60))
            seconds = np.array([datetime.combine(day, at, zone).timestamp() for day in dates])
            self.triggers[minute] = Times(
                seconds, np.arange(len(dates)), np.full(len(dates), at.hour)
            )

    def _track(self, entity: str) -> Track:
        history = self.history
        own = np.flatnonzero(history.entities == history.entity_ids.index(entity))
        own = own[history.states[own] != history.state_code(UNAVAILABLE)]
        own = own[np.diff(history.states[own], prepend=-1) != 0]
        return Track(history.times[own], history.states[own], history.causes[own])


class Doings:
    """The times at which a device came to one state, other than by an automation."""

    def __init__(self, diary: Diary, action: Change) -> None:
        self.action, self._end = action, diary.end
        self._track = track = diary.tracks[action.entity]
        self._there = track.states == diary.history.state_code(action.state)
        self._unexplained = self._there & (track.causes <= Cause.PERSON)
        self._unexplained[:1] = False

    def __len__(self) -> int:
        return int(self._unexplained.sum())

    def open_at(self, seconds: Floats) -> Bools:
        """Tell when the device was known to be in another state."""
        change = self._track.seconds.searchsorted(seconds) - 1
        return np.asarray((change >= 0) & ~self._there[change])

    def delays(self, seconds: Floats) -> Floats:
        """Return how long after each time it was next done, or infinity."""
        done = np.r_[self._track.seconds[self._unexplained], np.inf]
        return np.asarray(done[done.searchsorted(seconds)] - seconds)

    def by_chance(self, seconds: Floats, within_s: float) -> float:
        """Return the chance that it is done so soon anyway: at any time, or in the hours around."""
        chances = [self._at_any_time(within_s)]
        for way in -1, 1:
            near = np.add.outer(seconds, way * _NEAR_S).ravel()
            done = self.delays(near[self.open_at(near)]) <= within_s
            chances.append(done.sum() / (len(done) + 1))
        return max(chances)

    def _at_any_time(self, within_s: float) -> float:
        seconds = self._track.seconds
        open_s = np.diff(seconds, append=self._end) @ ~self._there
        arrivals = np.flatnonzero(self._there)
        left = seconds[np.r_[0, arrivals[:-1] + 1]]
        waited_s = (seconds[arrivals] - left)[self._unexplained[arrivals]]
        return float(min(1, waited_s.clip(max=within_s).sum() / max(open_s, 1)))

    def explain(self, seconds: Floats, within_s: float) -> bool:
        """Set aside what was done so soon after these times. Tell whether a person is known of."""
        changes = self._track.seconds
        latest = np.r_[-np.inf, seconds][seconds.searchsorted(changes, "right")]
        explained = self._unexplained & (changes - latest <= within_s)
        self._unexplained &= ~explained
        return bool((self._track.causes[explained] == Cause.PERSON).any())
