"""A simulated building with radiators. It is made to differ from the model that is learned.

Its valves sit on their radiators and read too warm, its rooms share walls and one boiler that
cannot feed them all at once, its sun comes and goes, and its people open windows.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import scipy  # It loads a submodule on first use, and these are large.

from tonttu.home.heating.record import clock_hour
from tonttu.home.heating.thermal import Floats
from tonttu.home.score import Spans
from tonttu.home.simulator import Truth

TICK_S = 100
AWAKE_C, ASLEEP_C = 20.5, 17.0  # People are uncomfortable in air that is colder.
_TICK_H = TICK_S / 3600


@dataclass(frozen=True, slots=True)
class Fabric:
    """An average room. Capacities are in Wh per degree, and conductances in W per degree."""

    air: float = 250  # With the furniture.
    walls: float = 2500
    air_to_walls: float = 160
    air_to_outdoors: float = 22
    walls_to_outdoors: float = 20
    between_rooms: float = 12
    radiator: float = 18
    radiator_w: float = 2000  # At 40 degrees above the room.
    boiler_share: float = 0.7  # Of what all the radiators could give.
    sensor_bias: float = 0.03  # The share of the radiator's excess that its valve reads.
    window: float = 150
    airings_per_day: float = 0.4
    mean_outdoors_c: float = 2


class Tally(NamedTuple):
    """Totals for each of the ways of heating that ran side by side."""

    kwh: Floats
    discomfort: Floats  # Degree-hours by which a room in use was too cold.


class Building:
    """Runs through the days of `truth`, with a radiator in each of its rooms."""

    def __init__(self, truth: Truth, zone: tzinfo, fabric: Fabric, *, seed: int) -> None:
        rng, self.rooms = np.random.default_rng(seed), list(truth.awake)
        self.times = np.arange(truth.begin, truth.end, TICK_S)
        count, ticks = len(self.rooms), len(self.times)
        self.awake, self.asleep = (
            np.column_stack([_covered(spans[room], self.times) for room in self.rooms])
            for spans in (truth.awake, truth.asleep)
        )
        hours = np.array([clock_hour(time, zone) for time in self.times.tolist()])
        swing = 3 * np.cos((hours - 15) * np.pi / 12)
        self.outdoors = fabric.mean_outdoors_c + swing + 3 * _drift(rng, ticks, 48)
        sun = np.maximum(np.cos((hours - 12.5) * np.pi / 8), 0) * (np.abs(hours - 12.5) < 4)
        sun *= (0.4 + 0.4 * _drift(rng, ticks, 12)).clip(0, 1)
        self._free_w = (
            sun[:, None] * rng.uniform(0, 400, count) + 130 * self.awake + 70 * self.asleep
        )
        chance = fabric.airings_per_day * _TICK_H / 24 / self.awake.mean(axis=0).clip(0.05)
        opened = rng.random((ticks, count)) < chance * self.awake
        self._open = scipy.signal.lfilter(np.ones(900 // TICK_S), [1], opened, axis=0) > 0.5
        self._fabric, self._sizes = fabric, rng.uniform(0.7, 1.3, count)
        self._leaks = rng.uniform(0.8, 1.2, count)
        self.air, self._walls, self._radiators = (
            np.full((1, count), x) for x in (20.0, 17.5, 30.0)
        )
        self.tick = 0

    def copied(self, copies: int) -> "Building":
        """Return it as it is now, so many times over. All meet the same weather and people."""
        other, states = copy(self), (self.air, self._walls, self._radiators)
        other.air, other._walls, other._radiators = (x[:1].repeat(copies, axis=0) for x in states)
        return other

    @property
    def readings(self) -> Floats:
        """What the valves read, (copies, rooms), in steps of 0.1 °C."""
        read: Floats = self.air + self._fabric.sensor_bias * (self._radiators - self.air)
        return read.round(1)

    def run(self, control: Callable[["Building"], Floats | Sequence[float]], until: float) -> Tally:
        """Go on to `until`. Each tick, `control` gives the set points, (copies, rooms)."""
        kwh, discomfort = np.zeros((2, len(self.air)))
        while self.tick < len(self.times) and self.times[self.tick] < until:
            kwh += self._step(np.asarray(control(self))) * _TICK_H / 1000
            awake, asleep = self.awake[self.tick], self.asleep[self.tick]
            wanted = np.where(awake, AWAKE_C, np.where(asleep, ASLEEP_C, -np.inf))
            discomfort += np.maximum(wanted - self.air, 0).sum(axis=1) * _TICK_H
            self.tick += 1
        return Tally(kwh, discomfort)

    def _step(self, set_points: Floats) -> Floats:
        """Move on a tick, and return the boiler's watts. Flows are those of an average room."""
        fabric, air, outdoors = self._fabric, self.air, self.outdoors[self.tick]
        valves = (0.5 + set_points - self.readings).clip(0, 1)
        drawn = valves * fabric.radiator_w / 10 * (70 - self._radiators).clip(0, 10) * 1.2
        most = fabric.boiler_share * fabric.radiator_w * self._sizes.sum()
        drawn *= (most / (drawn @ self._sizes).clip(most))[:, None]
        emitted = fabric.radiator_w * ((self._radiators - air).clip(0) / 40) ** 1.3
        soaked = fabric.air_to_walls * (air - self._walls)
        leak = fabric.air_to_outdoors * self._leaks + fabric.window * self._open[self.tick]
        neighbours = np.roll(air, 1, axis=1) + np.roll(air, -1, axis=1) - 2 * air
        gained = (self._free_w[self.tick] + fabric.between_rooms * neighbours) / self._sizes
        self.air = (
            air
            + (0.85 * emitted + gained - soaked - leak * (air - outdoors)) * _TICK_H / fabric.air
        )
        lost = fabric.walls_to_outdoors * (self._walls - outdoors)
        self._walls += (0.15 * emitted + soaked - lost) * _TICK_H / fabric.walls
        self._radiators += (drawn - emitted) * _TICK_H / fabric.radiator
        watts: Floats = drawn @ self._sizes
        return watts


def _covered(spans: Spans, times: Floats) -> Floats:
    return (np.searchsorted(np.ravel(spans), times, "right") % 2).astype(float)


def _drift(rng: np.random.Generator, ticks: int, hours: float) -> Floats:
    """Return noise with a deviation of 1 that forgets itself in about so many hours."""
    kept = np.exp(-_TICK_H / hours)
    return np.asarray(
        scipy.signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=ticks)), float
    )
