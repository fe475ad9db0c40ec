"""Sampling a model, and episodes of a policy."""

from collections.abc import Hashable

import numpy as np

from tonttu.core import InputError
from tonttu.pomdp.model import POMDP, Floats, Sparse
from tonttu.pomdp.solution import Solution


def simulate(
    model: POMDP,
    policy: Solution,
    *,
    steps: int,
    episodes: int = 1,
    rng: np.random.Generator | int | None = None,
) -> Floats:
    """Return each episode's discounted sum of rewards, as (episodes,).

    A step counts the reward that its belief expects, which has the same mean and less noise.
    """
    if steps < 0 or episodes < 0:
        raise InputError(f"steps and episodes must be 0 or more, not {steps} and {episodes}")
    policy.check_fits(model)
    chance, returns = np.random.default_rng(rng), np.zeros(episodes)
    for episode in range(episodes):
        state = draw_start(model, chance)
        belief = model.start * (model.visible == model.visible[state])
        belief /= belief.sum()
        for step in range(steps):
            action = policy.action(belief, step)
            returns[episode] += model.discount**step * belief @ model.rewards[:, action]
            state, seen = draw_step(model, state, action, chance)
            belief = model.update(belief, model.action_names[action], seen)
    return returns


def draw_start(model: POMDP, rng: np.random.Generator) -> int:
    """Return a first state."""
    return int(rng.choice(len(model.start), p=model.start))


def draw_step(
    model: POMDP, state: int, action: int, rng: np.random.Generator
) -> tuple[int, Hashable]:
    """Return the next state, and the name of what is observed."""
    states, actions = model.rewards.shape
    after = _draw(model.transitions, state * actions + action, rng.random())
    return after, model.observation_names[
        _draw(model.sensing, action * states + after, rng.random())
    ]


def _draw(matrix: Sparse, row: int, uniform: float) -> int:
    begin, end = matrix.indptr[row : row + 2].tolist()
    for chance in matrix.data[begin : end - 1].tolist():
        if (uniform := uniform - chance) < 0:
            break
        begin += 1
    return int(matrix.indices[begin])
