"""What is learned about who is where."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tonttu.home.config import Home
from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import Floats
from tonttu.home.occupancy.doubt import sensor_misses
from tonttu.home.occupancy.fitting import Fit, fit_household
from tonttu.home.occupancy.hints import guess
from tonttu.home.occupancy.household import ASLEEP, Household
from tonttu.home.occupancy.sensors import (
    TICK_S,
    TICKS_A_DAY,
    TICKS_AN_HOUR,
    Sensor,
    Ticks,
    sensed_rooms,
)

_ADJOINING = 0.15  # Of either room's comings and goings.


@dataclass(frozen=True, slots=True)
class RoomSummary:
    """What was found of one room, for the average resident."""

    adjoins: tuple[str, ...]
    stay_min: float  # The mean length of a stay awake.
    awake_h: float  # A day.
    asleep_h: float  # A day.


@dataclass(frozen=True, slots=True)
class Summary:
    """What was found of the home, for people to read."""

    days: float  # Of history, without its gaps.
    away_h: float  # A day, with nobody in.
    rooms: dict[str, RoomSummary]


@dataclass(frozen=True, slots=True)
class SensorSummary:
    """How one sensor behaves."""

    hold_s: float
    blind_s: float
    misses: float  # The share of the bouts of moving about in its room that it does not see.
    false_alarms: float  # A day.


@dataclass(frozen=True, slots=True, eq=False)
class Occupancy:
    """A home's sensors and household.

    It gives `chances`, (ticks, 3, rooms): that somebody is awake in a room, that somebody is asleep
    in it, and the mean number of people there.
    """

    rooms: tuple[str, ...]
    sensors: tuple[Sensor, ...]
    people: tuple[str, ...]  # The person entities that are believed.
    household: Household
    summary: Summary

    def follow(self, pieces: Iterable[Ticks]) -> Iterator[Floats]:
        """Yield the chances for consecutive pieces of history, as known at each tick."""
        household, crowd = self.household, self.household.crowd()
        for index, piece in enumerate(pieces):
            if not index:
                crowd.belief = household.usual(crowd)[piece.hours[0]]
            actions = household.actions(piece.hours, piece.away)
            beliefs = (
                crowd.filter(piece.readings[part], actions=actions[part], advance=True)
                for part in household.parts(len(actions))
            )
            yield np.concatenate([household.chances(part) for part in beliefs])

    def look_back(self, pieces: Iterable[Ticks]) -> Iterator[Floats]:
        """Yield the chances for each piece of history, given what followed in that piece too."""
        household, crowd = self.household, self.household.crowd()
        usual = household.usual(crowd)
        for piece in pieces:
            crowd.belief = usual[piece.hours[0]]
            actions, chances = household.actions(piece.hours, piece.away), []
            for part in household.parts(len(actions)):
                longer = slice(part.start, part.stop + TICKS_AN_HOUR)
                beliefs = crowd.smooth(piece.readings[longer], actions=actions[longer])
                crowd.belief = beliefs[part.stop - part.start - 1].copy()
                chances.append(household.chances(beliefs[: part.stop - part.start]))
            yield np.concatenate(chances)

    def sensor_summaries(self) -> dict[str, SensorSummary]:
        """Return what was learned of each motion sensor and radar."""
        misses, summaries = sensor_misses(self.household.person, self.sensors), {}
        for column, sensor in enumerate(self.sensors):
            alarms = self.household.false_alarms[column] * TICKS_A_DAY
            if sensor.kind == "presence":  # Each of its false alarms lasts for many ticks.
                alarms /= 1 + sensor.hold_s / TICK_S
            if sensor.kind != "doors":
                figures = (sensor.hold_s, sensor.blind_s, misses[column], alarms)
                summaries[sensor.entity_id] = SensorSummary(*(round(float(x), 2) for x in figures))
        return summaries


def learn_occupancy(
    days: Sequence[Ticks],
    sensors: tuple[Sensor, ...],
    home: Home,
    progress: Callable[[float], None],
) -> Occupancy:
    """Learn who is where. `progress` gets the share done."""
    names = sensed_rooms(home)
    hints = guess(days, sensors, {name: home.rooms[name] for name in names})
    fit = fit_household(days, sensors, home, hints, progress)
    recorded = sum(len(day.hours) for day in days) / TICKS_A_DAY
    summary = Summary(round(recorded, 2), round(24 * fit.empty, 1), _habits(fit, names))
    return Occupancy(names, sensors, home.people, fit.household, summary)


def _habits(fit: Fit, names: tuple[str, ...]) -> dict[str, RoomSummary]:
    ticks = fit.counts.sum(axis=1)
    hours = 24 * ticks / (fit.ticks * fit.household.residents)
    awake = states.in_mode(len(names), *states.WAKEFUL)
    stays = ((awake @ fit.counts) * (1 - awake)).sum(axis=1)
    adjoins = np.maximum(fit.adjoins, fit.adjoins.T) > _ADJOINING
    return {
        name: RoomSummary(
            tuple(names[other] for other in np.flatnonzero(adjoins[room])),
            round(float(awake[room] @ ticks / max(1, stays[room])) * TICK_S / 60, 1),
            round(float(awake[room] @ hours), 1),
            round(float(fit.household.meanings[:, ASLEEP, room] @ hours[fit.household.live]), 1),
        )
        for room, name in enumerate(names)
    }
