"""Q-learning's choice and update, which serve single steps and compiled runs alike."""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.learning.schedules import SHAPES, Decay
from tonttu.mdp._kernel import Flags, Floats, Integers, inlined, kernel
from tonttu.mdp._rows import Rows
from tonttu.mdp.simulation import ENDED, draw

Counts = NDArray[np.int64]

# Settings are one array, which is the cheapest thing to pass: these are places in it.
_DISCOUNT, _SOFTMAX, _LEARNING, _EXPLORING = 0, 1, 2, 6


def packed(discount: float, learning: Decay, exploring: Decay, *, softmax: bool) -> Floats:
    """Return the settings as kernels take them."""
    rates = [
        (r.start, r.end, 1 / r.half_life, SHAPES.index(r.shape)) for r in (learning, exploring)
    ]
    return np.array([discount, softmax, *rates[0], *rates[1]], float)


@inlined
def _rate(settings: Floats, at: int, visits: int) -> float:
    lives, shape = visits * settings[at + 2], settings[at + 3]
    if shape == 0:
        left = 1 / (1 + lives)
    elif shape == 1:
        left = math.exp(-math.log(2.0) * lives)
    else:
        left = 1 - lives / 2 if lives < 2 else 0.0
    return float(settings[at + 1] + (settings[at] - settings[at + 1]) * left)


@inlined
def highest(values: Floats, allowed: Flags) -> float:
    """Return the highest allowed one of a state's `values`, or -inf."""
    best = -math.inf
    for action in range(len(values)):
        value = values[action] if allowed[action] else -math.inf
        best = value if value > best else best
    return best


@inlined
def choose(values: Floats, visits: Counts, allowed: Flags, settings: Floats, uniform: float) -> int:
    """Return an allowed action for the state with these (actions,) rows. Ties are drawn."""
    best, seen = highest(values, allowed), 0
    for action in range(len(values)):
        seen += visits[action]
    rate, temperature = _rate(settings, _EXPLORING, seen), 0.0
    if settings[_SOFTMAX]:
        temperature = rate
    elif uniform < rate:
        uniform, best = uniform / rate, -math.inf
    else:
        uniform = (uniform - rate) / (1 - rate)
    total, chosen = 0.0, 0
    for action in range(len(values)):
        total += _weight(values[action], allowed[action], best, temperature)
    left = uniform * total
    for action in range(len(values)):
        weight = _weight(values[action], allowed[action], best, temperature)
        chosen = action if (weight > 0) & (left >= 0) else chosen
        left -= weight
    return chosen


@inlined
def _weight(value: float, allowed: bool, best: float, temperature: float) -> float:
    if temperature > 0:
        return math.exp((value - best) / temperature) if allowed else 0.0
    return 1.0 if allowed & (value >= best) else 0.0


@inlined
def update(
    values: Floats,
    visits: Counts,
    settings: Floats,
    state: int,
    action: int,
    reward: float,
    ahead: float,
) -> float:
    """Move a value towards the reward plus the discounted `ahead`, and return how far it was."""
    surprise = reward + settings[_DISCOUNT] * ahead - values[state, action]
    values[state, action] += _rate(settings, _LEARNING, visits[state, action]) * surprise
    visits[state, action] += 1
    return float(surprise)


@kernel
def replay(
    values: Floats, visits: Counts, allowed: Flags, settings: Floats, log: Integers, rewards: Floats
) -> None:
    """Update from each (state, action, next state) of `log`."""
    for at in range(len(log)):
        after = log[at, 2]
        ahead = 0.0 if after == ENDED else highest(values[after], allowed[after])
        update(values, visits, settings, log[at, 0], log[at, 1], rewards[at], ahead)


@kernel
def practise(
    values: Floats,
    visits: Counts,
    allowed: Flags,
    settings: Floats,
    moves: Rows,
    rewards: Floats,
    starts: Floats,
    draws: Floats,
    episode_steps: int,
    state: int,
    age: int,
) -> tuple[int, int]:
    """Take a step for each row of `draws`, and return the last state and the episode's age.

    `starts` has the cumulative chances of starting in each state.
    """
    for step in range(len(draws)):
        if state == ENDED or age == episode_steps:
            state, above, age = 0, len(starts) - 1, 0
            while state < above:
                middle = (state + above) >> 1
                if starts[middle] > draws[step, 2]:
                    above = middle
                else:
                    state = middle + 1
        action = choose(values[state], visits[state], allowed[state], settings, draws[step, 0])
        after = draw(moves, state * values.shape[1] + action, draws[step, 1])
        ahead = 0.0 if after == ENDED else highest(values[after], allowed[after])
        update(values, visits, settings, state, action, rewards[state, action], ahead)
        state, age = after, age + 1
    return state, age
