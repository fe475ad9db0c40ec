"""Learning a chain from readings with no labels, by stepwise EM under its prior."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import Chain, Floats, Hints
from tonttu.home.occupancy.sensors import TICK_S, Sensor, Ticks

_DAYS_A_STEP = 10
_LEAST_STEPS = 8
# What each prior weighs as much as.
_PRIOR_TICKS = 20  # Of a state, for a sensor's firing in it.
_PRIOR_ENDS = 5  # Of a state, for how long it lasts and what follows it.
_PRIOR_MOVES = 2  # Near an hour, for that hour's being like any other.
_HOURS_APART = (np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12
_NEAR_HOURS = np.exp(-0.5 * (_HOURS_APART / 1.2) ** 2)


class Fit(NamedTuple):
    """A learned chain, and what it found on the way."""

    chain: Chain
    adjoins: Floats  # (rooms, rooms): the column's share of the moves in and out of the row
    counts: Floats  # (states, states): expected steps from the row to the column
    log_likelihood: float  # Of the last step's days, which are the same for every chain.


def fit_chain(
    days: Sequence[Ticks],
    sensors: tuple[Sensor, ...],
    rooms: list[int],
    hints: Hints,
    progress: Callable[[float], None],
) -> Fit:
    """Learn the chain over `rooms`. `progress` gets the share done.

    Each step reads ten days spread over the history, and every day is read at least once, so the
    time is linear in the history (stepwise EM; Cappé and Moulines, 2009).
    """
    columns = [index for index, sensor in enumerate(sensors) if set(sensor.rooms) & set(rooms)]
    prior = states.prior_transitions(hints)
    own = [sensors[index] for index in columns]
    prior_fires = states.prior_fires(own, rooms, hints.exits)
    most_fires = states.most_fires(own, rooms, hints.exits)
    awake = states.awake_chances(np.zeros((len(rooms),) * 2), hints.exits)
    chain = Chain(tuple(columns), prior, prior_fires, awake)

    batches = -(-len(days) // _DAYS_A_STEP)
    steps = max(_LEAST_STEPS, batches)
    moved, read = np.zeros_like(prior), np.zeros((*prior_fires.shape, 2))
    for step in range(steps):
        # Counts from the first, poor chains fade quickly; later ones add up.
        kept = (1 - 1 / batches) * step / (step + 2)
        moved, read, hmm = kept * moved, kept * read, chain.hmm()
        log_likelihood = 0.0
        for day in days[step % batches :: batches]:
            found = hmm.expected_counts(day.readings.take(columns, axis=1), actions=day.hours)
            log_likelihood += found.log_likelihood
            moved += found.transitions
            read += np.stack(found.emissions, axis=1)
        fires = (read[..., 1] + _PRIOR_TICKS * prior_fires) / (read.sum(axis=-1) + _PRIOR_TICKS)
        fires = fires.clip(prior_fires.min(axis=0) / 10, most_fires)
        chain = Chain(chain.sensors, _transitions(moved, prior, hints), fires, awake)
        progress((step + 1) / steps)

    counts = moved.sum(axis=0)
    in_room = states.in_mode(len(rooms), *range(states.MODES))
    moves = in_room @ (counts + counts.T) @ in_room.T * (1 - np.eye(len(rooms)))
    adjoins = moves / (moves.sum(axis=1, keepdims=True) + 1)
    chain = replace(chain, awake=states.awake_chances(adjoins, hints.exits))
    return Fit(chain, adjoins, counts, log_likelihood)


def _transitions(moved: Floats, prior: Floats, hints: Hints) -> Floats:
    """The M step: one factor on each prior rate, and for sleep and absence one more per hour."""
    rooms, size = len(hints.exits), prior.shape[-1]
    leaves = 1 - np.eye(size)
    ticks = moved.sum(axis=-1, keepdims=True)
    usual = prior.mean(axis=0) * leaves
    imagined = _PRIOR_ENDS * usual / usual.sum(axis=1, keepdims=True) + 1e-12
    rates = prior * (moved.sum(axis=0) + imagined) / ((ticks * prior).sum(axis=0) + imagined)

    idle = states.in_mode(rooms, states.ASLEEP, states.STIRRING).sum(axis=0) > 0
    idle[states.LEAVING :] = True
    seen, expected = (
        np.tensordot(_NEAR_HOURS, x, 1) + _PRIOR_MOVES for x in (moved, ticks * rates)
    )
    rates = np.where(idle | idle[:, None], rates * seen / expected, rates) * leaves
    least_s, most_s = states.lasting_bounds_s(rooms)
    return states.with_leaving(rates, rates.sum(axis=-1).clip(TICK_S / most_s, TICK_S / least_s))
