"""A room's history, put on the even steps that its response is learned from."""

from collections.abc import Hashable
from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np

from tonttu.agent import Cause
from tonttu.home.heating.settings import SIGNS
from tonttu.home.heating.thermal import OFF_C, STEP_S, Floats, Series
from tonttu.home.heating.thermostat import Thermostat
from tonttu.home.history import OFF, UNAVAILABLE, History

ASSUMED_OUTDOORS_C = {1: 5.0, -1: 30.0}  # By sign, where no sensor tells.


class Setting(NamedTuple):
    """A change of the set point, in °C."""

    time: float
    mode: str
    celsius: float
    cause: Cause


class Record:
    """One room's readings in °C, from each change to the next."""

    def __init__(
        self, history: History, thermostat: Thermostat, zone: tzinfo, stale_hours: float
    ) -> None:
        self.zone, self.end = zone, float(history.times[-1]) if len(history) else 0.0
        readings: dict[str, Hashable] = {}
        for name in thermostat.facts:  # A unit may be on record only from long after its readings.
            states = (history.state_names[code] for code in history.changes(name)[1])
            readings[name] = next((x for x in states if x != UNAVAILABLE), UNAVAILABLE)
        rows, modes = [(0.0, *thermostat.sample({}))], [UNAVAILABLE]
        self.settings: list[Setting] = []
        for time, (name, value, cause) in history.events():
            if name not in thermostat.names or (name in thermostat.facts and value == UNAVAILABLE):
                continue
            readings[name] = value
            sample = thermostat.sample(readings)
            rows.append((time, *sample))
            modes.append(str(readings.get(thermostat.zone.thermostat)))
            last = self.settings[-1][1:3] if self.settings else None
            known = modes[-1] in SIGNS and np.isfinite(sample.set_point)
            if known and (modes[-1], sample.set_point) != last:
                self.settings.append(Setting(time, modes[-1], sample.set_point, cause))
        self._times, *columns = np.array(rows).T
        self._temperatures, self._set_points, self._outdoors, self._activities, watts = columns
        self._modes = np.array(modes)
        read = np.isfinite(self._temperatures)
        changes = self._times[read][np.diff(self._temperatures[read], prepend=np.inf) != 0]
        self._changes, self._stale_s = np.r_[0, changes], 3600 * stale_hours
        self.unit = thermostat.unit(readings)
        self.power_w = thermostat.zone.power_w
        if (running := watts[watts > 0.2 * np.nanmax(watts, initial=0)]).size:
            metered = float(np.percentile(running, 90))
            self.power_w = self.power_w or metered
            shares = (watts / metered).clip(0, 1)
            self._activities = np.where(np.isnan(watts), self._activities, shares)

    def series(self, mode: str) -> Series:
        """Return the steps. Those in another mode, stale, or with no set point have no reading."""
        sign = SIGNS[mode]
        first = self._times[1] if len(self._times) > 1 else self.end
        starts = np.arange(-(-first // STEP_S), self.end // STEP_S) * STEP_S
        rows = (
            np.searchsorted(self._times, starts[:, None] + np.arange(30, STEP_S, 60), "right") - 1
        )
        at_start = np.searchsorted(self._times, starts, "right") - 1
        in_mode = np.where(self._modes == mode, sign * self._set_points, np.nan)
        set_points = np.where(self._modes == OFF, OFF_C, in_mode)[rows].mean(axis=1)
        temperatures = np.where(np.isnan(set_points), np.nan, sign * self._temperatures[at_start])
        changed_at = self._changes[np.searchsorted(self._changes, starts, "right") - 1]
        temperatures[starts - changed_at > self._stale_s] = np.nan
        outdoors = _filled(self._outdoors, ASSUMED_OUTDOORS_C[sign])[at_start]
        activities = self._activities[rows].mean(axis=1)
        if not (activities > 0).any():  # Some thermostats say "idle" whatever they do.
            activities[:] = np.nan
        hours = np.array([clock_hour(start, self.zone) for start in starts.tolist()])
        return Series(
            temperatures, np.nan_to_num(set_points, nan=OFF_C), sign * outdoors, activities, hours
        )


def clock_hour(time: float, zone: tzinfo) -> float:
    """Return the hour on the wall clock, with its minutes as a fraction."""
    clock = datetime.fromtimestamp(time, zone)
    return clock.hour + clock.minute / 60


def _filled(values: Floats, default: float) -> Floats:
    """Put the last known value in the place of each NaN, or else the first known."""
    if not len(known := np.flatnonzero(np.isfinite(values))):
        return np.full(len(values), default)
    latest = np.searchsorted(known, np.arange(len(values)), "right") - 1
    filled: Floats = values[known[latest.clip(0)]]
    return filled
