"""Sampling a model, and episodes of a policy."""

from collections.abc import Hashable

import numpy as np

from tonttu.core import InputError
from tonttu.pomdp.model import POMDP, Floats, Indices, Sparse
from tonttu.pomdp.solution import Solution

_ENTRIES = 2**18  # In the beliefs of the episodes that are run side by side.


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
    together = max(_ENTRIES // len(model.start), 1)
    moves, sensing = _Drawer(model.transitions, chance), _Drawer(model.sensing, chance)
    for first in range(0, episodes, together):
        earned = returns[first : first + together]
        states = chance.choice(len(model.start), len(earned), p=model.start)
        beliefs = model.start[:, None] * (model.visible[:, None] == model.visible[states])
        for step in range(steps):
            beliefs /= beliefs.sum(axis=0)
            actions = policy.consult(beliefs, step)[1]
            states = moves.draw(states * len(model.action_names) + actions)
            seen = sensing.draw(actions * len(model.start) + states)
            for action in np.unique(actions).tolist():
                (forward, likelihoods), own = model.by_action[action], actions == action
                before = beliefs[:, own]
                earned[own] += model.discount**step * model.rewards[:, action] @ before
                beliefs[:, own] = (forward @ before) * likelihoods[:, seen[own]].toarray()
    return returns


class _Drawer:
    """Draws a column from each of many rows of chances at once."""

    def __init__(self, matrix: Sparse, rng: np.random.Generator) -> None:
        self._matrix, self._rng, self._sums = matrix, rng, np.append(0, matrix.data.cumsum())

    def draw(self, rows: Indices) -> Indices:
        begins, ends = self._matrix.indptr[rows], self._matrix.indptr[rows + 1]
        at = self._sums.searchsorted(self._sums[begins] + self._rng.random(len(rows)), "right")
        return np.asarray(self._matrix.indices[np.minimum(at, ends) - 1], np.intp)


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
