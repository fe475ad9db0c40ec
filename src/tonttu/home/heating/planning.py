"""A room's day as an MDP over the half hour, the situation and the temperature.

Costs are in units of keeping the room one degree warmer for an hour. Temperatures are negated for
cooling, as in `thermal`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import logit

from tonttu import mdp
from tonttu.home.heating.routine import SLOT_S, SLOTS, Routine, Situation
from tonttu.home.heating.thermal import Floats, Response

FEATURES = ("energy", "morning", "daytime", "evening", "late", "asleep", "chill")
"""The rest are degree-hours short of comfort. "chill" counts those past the first degree again."""

PERIODS = {"morning": (5, 10), "daytime": (10, 17), "evening": (17, 22), "late": (22, 5)}
USUAL_WEIGHTS = (1.0, *[14.0] * 6)  # The mean of what is believed before any answer.
DISCOUNT = 0.99
SLOT_H = SLOT_S / 3600
_UNFELT_C = 0.1
_SUBSTEPS = 6


class Wishes(NamedTuple):
    """The set points that the household would choose if heat were free, and the least."""

    comfort: float
    sleep: float
    setback: float


class Outlook(NamedTuple):
    """What is taken to stay as it is for a day."""

    mass: float
    outdoors: float
    gain: float
    supply: float
    duty: float  # The heater's usual activity.
    gap: float  # The degrees of warmth that this pays for.


class Day(NamedTuple):
    """An MDP's parts. A state is `(phase * situations + situation) * levels + level`."""

    levels: Floats
    transitions: scipy.sparse.csr_array
    features: Floats  # (states, actions, FEATURES), each a cost

    def costs(self, weights: Sequence[float]) -> Floats:
        """Return the costs to go, (phases, situations, levels, actions)."""
        model = mdp.MDP(self.transitions, -(self.features @ weights), DISCOUNT)
        values = mdp.solve(model, tolerance=0.01).action_values
        return -values.reshape(SLOTS, len(Situation), len(self.levels), -1)


def choices_c(wishes: Wishes, *, stores: bool) -> list[float]:
    """Return the set points to choose from. Only a varying price is worth storing heat for."""
    steps = [wishes.comfort - x for x in (-1.0 if stores else 0, 0, 0.5, 1, 2, 3, 4.5)]
    return sorted({*wishes, *(x for x in steps if x > wishes.setback)})


def build_day(
    response: Response,
    routine: Routine,
    phases: Sequence[tuple[int, int]],
    prices: Floats,
    outlook: Outlook,
    wishes: Wishes,
    set_points: Floats,
    *,
    spacing: float,
) -> Day:
    """Return the cycle through `phases`, each a kind of day and a half hour.

    `prices` are by half hour, with a mean of 1. The emitter acts at once here, so whoever looks a
    state up should look `lag_h` ahead. The mass gives back what it soaks up, so at a flat price
    what a plan costs is what leaks out: its mean temperature.
    """
    days, slots = np.transpose(phases)
    hours = (slots + 0.5) * SLOT_H
    # The thermostat holds the room this far under its set point.
    droop = response.offset + response.band * float(logit(np.clip(outlook.duty, 0.15, 0.85)))
    lowest, highest = min(wishes.setback, outlook.mass + droop) - 1, wishes.comfort + 2
    levels = np.arange(highest, max(lowest, highest - 16) - spacing, -spacing)[::-1] - droop

    free = response.free_heat(np.array(outlook.outdoors), hours) + outlook.gain
    free = (free + response.coupling * outlook.mass)[:, None, None]
    rate, power = response.coupling + response.loss, response.power * outlook.supply
    air = np.broadcast_to(levels[:, None], (len(phases), len(levels), len(set_points)))
    mean, duty = np.zeros(air.shape), np.zeros(air.shape)
    for _ in range(_SUBSTEPS):
        demand = response.demand(set_points, air)
        stiffness = rate + power * demand * (1 - demand) / response.band
        moved = -np.expm1(-stiffness * SLOT_H / _SUBSTEPS) / stiffness
        change = (free + power * demand - rate * air) * moved
        mean, duty, air = (
            mean + (air + change / 2) / _SUBSTEPS,
            duty + demand / _SUBSTEPS,
            air + change,
        )

    felt = (mean + droop + _UNFELT_C)[:, None]
    short, short_asleep = (np.maximum(wish - felt, 0) for wish in wishes[:2])
    awake, asleep = np.moveaxis(routine.use[days, slots], -1, 0)[..., None, None]
    dearer = (prices[slots] - 1)[:, None, None] * duty * outlook.gap / outlook.duty
    energy = (mean + droop - wishes.comfort + outlook.gap + dearer)[:, None]
    within = [(hours - a) % 24 < (b - a) % 24 for a, b in PERIODS.values()]
    columns = [energy, *(awake * short * x[:, None, None, None] for x in within)]
    columns += [asleep * short_asleep, awake * np.maximum(short - 1, 0)]
    features = SLOT_H * np.stack(np.broadcast_arrays(*columns), axis=-1)
    transitions = _transitions(routine.moves[days, slots], (air - levels[0]) / spacing)
    return Day(levels, transitions, features.reshape(-1, len(set_points), len(FEATURES)))


def _transitions(moves: Floats, places: Floats) -> scipy.sparse.csr_array:
    """Join (phases, situations, situations) with where each (phase, level, action) leads.

    A place between two levels is a chance of each.
    """
    (phases, levels, actions), situations = places.shape, moves.shape[1]
    places = places.clip(0, levels - 1 - 1e-9)[:, None, :, :, None, None]
    below = places.astype(np.int32)
    chances = moves[:, :, None, None, :, None] * np.abs([1, 0] - (places - below))
    later = np.roll(np.arange(phases), -1)[:, None] * situations + np.arange(situations)
    columns = (
        (later * levels).astype(np.int32)[:, None, None, None, :, None]
        + below
        + np.arange(2, dtype=np.int32)
    )
    states = phases * situations * levels
    starts = np.arange(0, chances.size + 1, 2 * situations, dtype=np.int32)
    parts = chances.ravel(), np.broadcast_to(columns, chances.shape).ravel().copy(), starts
    matrix = scipy.sparse.csr_array(parts, (states * actions, states))
    matrix.eliminate_zeros()
    return matrix
