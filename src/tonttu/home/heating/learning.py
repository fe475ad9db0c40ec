"""Learning each heated room from a history."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tonttu.agent import Cause
from tonttu.home.config import Home
from tonttu.home.heating import fitting
from tonttu.home.heating.liking import liked
from tonttu.home.heating.model import (
    Behaviour,
    HeatingModel,
    Override,
    RoomModel,
    served_rooms,
    sources_of,
)
from tonttu.home.heating.planning import FEATURES, PERIODS, USUAL_WEIGHTS
from tonttu.home.heating.record import Record, clock_hour
from tonttu.home.heating.routine import LOOK_S, learn_routine, presence
from tonttu.home.heating.settings import HEAT, SIGNS
from tonttu.home.heating.silence import learn_patience
from tonttu.home.heating.thermal import Floats, Series
from tonttu.home.heating.thermostat import Thermostat
from tonttu.home.history import History
from tonttu.home.occupancy.model import Occupancy
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import TICK_S

_FREE_C = 3  # People, appliances and sun keep a home about this much warmer than outdoors.
_OVERRIDE_FACTOR = 1.5
_MOST_OVERRIDES = 30


def learn_heating(
    history: History,
    home: Home,
    occupancy: Occupancy | None,
    earlier: HeatingModel | None = None,
    weights: Sequence[float] = USUAL_WEIGHTS,
) -> HeatingModel:
    """Learn each room. `earlier` was in use, with these `weights`, at the end of the history."""
    earlier = earlier or HeatingModel()
    if not (heating := home.heating):
        return earlier
    stretches = list(follow(history, home, occupancy)) if occupancy else []
    rooms, overrides = {}, list(earlier.overrides)
    latest = max((override.time for override in overrides), default=0)
    for name, zone in heating.rooms.items():
        record = Record(history, Thermostat(heating, zone), home.zone, heating.stale_hours)
        old = earlier.rooms.get(name)
        found = {
            mode: _behaviour(record, mode, old.modes.get(mode) if old else None) for mode in SIGNS
        }
        moves, use = (old.moves, old.use) if old else ([], [])
        if occupancy and sum(len(x) for _, x in stretches) * LOOK_S >= fitting.LEAST_DAYS * 86_400:
            served = np.isin(occupancy.rooms, served_rooms(home, heating, name))
            seen = [(start, presence(x[:, 0], x[:, 1], served)) for start, x in stretches]
            moves, use = (part.ravel().tolist() for part in learn_routine(seen, home.zone))
        rooms[name] = RoomModel(
            sources=sources_of(home, heating, name),
            unit=record.unit,
            mode=record.settings[-1].mode if record.settings else HEAT,
            power_w=record.power_w,
            modes={mode: x for mode, x in found.items() if isinstance(x, Behaviour)},
            faults={mode: x for mode, x in found.items() if isinstance(x, str)},
            moves=moves,
            use=use,
            patience=learn_patience(history, home, served_rooms(home, heating, name)),
        )
        if old:
            overrides += [x for x in _overrides(record, home, old, weights) if x.time > latest]
    overrides.sort(key=lambda override: override.time)
    return HeatingModel(rooms=rooms, overrides=overrides[-_MOST_OVERRIDES:])


def follow(history: History, home: Home, occupancy: Occupancy) -> Iterator[tuple[float, Floats]]:
    """Yield each unbroken stretch's start, and its mean chances in each look, (looks, 2, rooms)."""
    past, ticks = Past(history, occupancy.sensors, home), LOOK_S // TICK_S
    pieces = list(past.pieces())
    breaks = [at for at, (a, b) in enumerate(pairwise(pieces), 1) if sum(a) != b[0]]
    for first, last in pairwise([0, *breaks, len(pieces)] if pieces else []):
        days = (past.read(occupancy.sensors, *piece) for piece in pieces[first:last])
        # One tick in six is plenty for a mean, and a large home's month would fill the memory.
        starts = (start for start, _ in pieces[first:last])
        thinned = [
            x[-start % 6 :: 6, :2].copy()
            for start, x in zip(starts, occupancy.follow(days), strict=True)
        ]
        chances = np.concatenate(thinned)
        looks = len(chances) // (ticks // 6)
        whole = chances[: looks * (ticks // 6)].reshape(looks, ticks // 6, *chances.shape[1:])
        yield pieces[first][0] * TICK_S, whole.mean(axis=1)


def _behaviour(record: Record, mode: str, old: Behaviour | None) -> Behaviour | str:
    """Return how the room behaves in a mode, or why that is not known well enough."""
    series = record.series(mode)
    if lack := fitting.lack(series):
        return old or lack  # A summer shows nothing against what the winter showed.
    cut = fitting.held_out(series)
    trial = fitting.try_out(fitting.fit(series.part(slice(cut))), series, cut)
    if trial.fault:
        return old if old and not fitting.try_out(old.response, series, cut).fault else trial.fault
    response, known = fitting.fit(series), np.isfinite(series.temperatures)
    mean = Series(*(column[known] for column in series))
    outdoors, temperature = float(mean.outdoors.mean()), float(mean.temperatures.mean())
    comfort, sleep = liked(record, mode, old)
    return Behaviour(
        response=response,
        trial=trial,
        comfort=comfort,
        sleep=sleep,
        sees_heater=bool(np.isfinite(mean.activities).any()),
        duty=max(float(response.pushes(mean)[:, 0].mean()), 0.02),
        gap=max(temperature - outdoors - SIGNS[mode] * _FREE_C, 4),
        outdoors=outdoors,
        temperature=temperature,
    )


def _overrides(
    record: Record, home: Home, room: RoomModel, weights: Sequence[float]
) -> Iterator[Override]:
    """Yield what each person's change of our set point says of the weight at that hour.

    Turning a setback up says that comfort is worth more, and turning comfort down says less.
    """
    for ours, theirs in pairwise(record.settings):
        behaviour = room.modes.get(ours.mode) if ours.mode == theirs.mode else None
        if not (behaviour and ours.cause is Cause.AGENT and theirs.cause is Cause.PERSON):
            continue
        before, after = (SIGNS[ours.mode] * x.celsius - behaviour.comfort for x in (ours, theirs))
        # Going past comfort moves the comfort itself, and going far below it is for airing.
        if (after > before and before < -0.4) or (-4 < after < before and before >= -0.4):
            hour = clock_hour(theirs.time, home.zone)
            period = next(x for x, (a, b) in PERIODS.items() if (hour - a) % 24 < (b - a) % 24)
            weight = weights[FEATURES.index(period)] * _OVERRIDE_FACTOR ** np.sign(after - before)
            yield Override(time=theirs.time, feature=period, at_least=after > before, weight=weight)
