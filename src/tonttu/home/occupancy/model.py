"""What is learned about who is where."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tonttu.home.config import Room
from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import Chain, Floats, Hints
from tonttu.home.occupancy.fitting import Fit, fit_chain
from tonttu.home.occupancy.hints import guess
from tonttu.home.occupancy.sensors import TICK_S, TICKS_A_DAY, Sensor, Ticks

_ADJOINING = 0.15  # Of either room's comings and goings.
_WHOLE_WORK = 0.6  # The whole home's share of the time that learning takes.


@dataclass(frozen=True, slots=True)
class RoomSummary:
    """What was found of one room, for people to read."""

    adjoins: tuple[str, ...]
    stay_min: float  # The mean length of a stay awake.
    awake_h: float  # A day.
    asleep_h: float  # A day.


@dataclass(frozen=True, slots=True)
class Summary:
    """What was found of the home. The figures for rooms and absence follow one person."""

    days: float  # Of history, without its gaps.
    company_share: float  # Of the five-minute slots with movement, those with a sign of company.
    one_path: bool  # Following one person explains the sensors better than each room alone does.
    away_h: float  # A day.
    rooms: dict[str, RoomSummary]


@dataclass(frozen=True, slots=True, eq=False)
class Occupancy:
    """Two views of one home: a chain that follows one person, and a chain for each room.

    Both give `chances`, (ticks, 2, rooms): that somebody is awake in a room, and asleep in it.
    """

    rooms: tuple[str, ...]
    sensors: tuple[Sensor, ...]
    whole: Chain
    each: tuple[Chain, ...]
    summary: Summary

    def chains(self, *, several: bool) -> tuple[Chain, ...]:
        """Return the chains that cover the rooms, in order, for one person or for several."""
        return self.each if several else (self.whole,)

    def follow(self, pieces: Iterable[Ticks], *, several: bool) -> Iterator[Floats]:
        """Yield the chances for consecutive pieces of history, as known at each tick."""
        chains = self.chains(several=several)
        models = [chain.hmm() for chain in chains]
        starts: dict[int, Floats] = {}
        for piece in pieces:
            parts = []
            for index, (chain, hmm) in enumerate(zip(chains, models, strict=True)):
                seen = piece.readings.take(chain.sensors, axis=1)
                start = starts[index] if index in starts else chain.usual(piece.hours[0])
                beliefs = hmm.filter(seen, actions=piece.hours, start=start)
                starts[index] = beliefs[-1] @ chain.transitions[piece.hours[-1]]
                parts.append(_chances(chain, beliefs))
            yield np.concatenate(parts, axis=2)

    def look_back(self, pieces: Iterable[Ticks], *, several: bool) -> Iterator[Floats]:
        """Yield the chances for each piece of history, given the whole of that piece."""
        models = [(chain, chain.hmm()) for chain in self.chains(several=several)]
        for _, readings, _, hours in pieces:
            parts = [
                _chances(chain, hmm.smooth(readings.take(chain.sensors, axis=1), actions=hours))
                for chain, hmm in models
            ]
            yield np.concatenate(parts, axis=2)


def _chances(chain: Chain, beliefs: Floats) -> Floats:
    return (beliefs @ np.vstack([chain.awake, chain.asleep]).T).reshape(len(beliefs), 2, -1)


def learn_occupancy(
    days: Sequence[Ticks],
    sensors: tuple[Sensor, ...],
    rooms: dict[str, Room],
    company_share: float,
    progress: Callable[[float], None],
) -> Occupancy:
    """Learn both views. `progress` gets the share done."""

    def fit(indices: list[int], hints: Hints, done: float, work: float) -> Fit:
        return fit_chain(days, sensors, indices, hints, lambda share: progress(done + work * share))

    hints, own = guess(days, sensors, list(rooms.values()))
    whole = fit(list(range(len(rooms))), hints, 0, _WHOLE_WORK)
    work = (1 - _WHOLE_WORK) / len(rooms)
    each = [fit([room], own[room], _WHOLE_WORK + room * work, work) for room in range(len(rooms))]
    recorded = sum(len(day.hours) for day in days) / TICKS_A_DAY
    one_path = len(rooms) == 1 or whole.log_likelihood > sum(x.log_likelihood for x in each)
    summary = Summary(round(recorded, 2), company_share, one_path, *_habits(whole, tuple(rooms)))
    return Occupancy(tuple(rooms), sensors, whole.chain, tuple(x.chain for x in each), summary)


def _habits(fit: Fit, names: tuple[str, ...]) -> tuple[float, dict[str, RoomSummary]]:
    """Return the hours away in a day, and each room's summary."""
    ticks = fit.counts.sum(axis=1)
    hours = 24 * ticks / ticks.sum()
    awake = states.in_mode(len(names), states.MOVING, states.ACTIVE, states.STILL)
    stays = ((awake @ fit.counts) * (1 - awake)).sum(axis=1)
    adjoins = np.maximum(fit.adjoins, fit.adjoins.T) > _ADJOINING
    rooms = {
        name: RoomSummary(
            tuple(names[other] for other in np.flatnonzero(adjoins[room])),
            round(float(awake[room] @ ticks / max(1, stays[room])) * TICK_S / 60, 1),
            round(float(awake[room] @ hours), 1),
            round(float(fit.chain.asleep[room] @ hours), 1),
        )
        for room, name in enumerate(names)
    }
    return round(float(hours[states.OUT_SHORT :].sum()), 1), rooms
