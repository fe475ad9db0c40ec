"""Sampling episodes of a policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.core import InputError, Limit
from tonttu.mdp._kernel import Floats, Integers, inlined, kernel
from tonttu.mdp._rows import Rows
from tonttu.mdp.iteration import Model
from tonttu.mdp.model import MDP, distribution
from tonttu.mdp.policies import Policy, action_chances
from tonttu.mdp.solution import Solution

STEPS = Limit("simulated steps", 2**27, "simulate fewer episodes at a time")
ENDED = -1


@dataclass(frozen=True, slots=True, eq=False)
class Episodes:
    """Sampled runs. After a terminal state, states and actions are -1 and rewards are 0."""

    states: Integers  # (episodes, steps + 1)
    actions: Integers  # (episodes, steps)
    rewards: Floats  # (episodes, steps): the model's expected reward for each action taken.
    returns: Floats  # (episodes,): the discounted sum of rewards.


def simulate(
    model: Model,
    policy: Policy,
    *,
    steps: int,
    episodes: int = 1,
    start: Any = None,
    rng: np.random.Generator | int | None = None,
) -> Episodes:
    """Follow `policy` for `steps` steps in each episode, from the model's start unless given.

    >>> swap = MDP([[[0, 1]], [[1, 0]]], [[1], [0]], 0.5, start=0)
    >>> run = simulate(swap, [0, 0], steps=3, rng=1)
    >>> run.states, run.returns
    (array([[0, 1, 0, 1]]), array([1.25]))
    """
    for name, count in ("steps", steps), ("episodes", episodes):
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number above 0, not {count!r}")
    STEPS.check(int(steps) * int(episodes))
    flat, chance = model if isinstance(model, MDP) else model.flatten(), np.random.default_rng(rng)
    if isinstance(policy, Solution) and policy.policy.ndim == 2:
        if steps > len(policy.policy):
            raise InputError(f"the policy is for {len(policy.policy)} steps, not {steps}")
        stages = [
            scipy.sparse.csr_array(action_chances(flat, row)) for row in policy.policy[:steps]
        ]
    else:
        stages = [scipy.sparse.csr_array(action_chances(flat, policy))]
    choices = Rows.of(scipy.sparse.csr_array(scipy.sparse.vstack(stages, format="csr")))
    first = flat.start if start is None else distribution(start, flat.state_names)
    states, actions = np.full((episodes, steps + 1), ENDED), np.full((episodes, steps), ENDED)
    states[:, 0] = chance.choice(len(first), episodes, p=first)
    draws = chance.random((episodes, steps, 2))
    _run(flat.rows, choices, len(first), len(flat.action_names), draws, states, actions)
    rewards = np.where(actions == ENDED, 0, flat.rewards[states[:, :-1], actions])
    return Episodes(states, actions, rewards, rewards @ flat.discount ** np.arange(steps))


@inlined
def draw(rows: Rows, row: int, uniform: float) -> int:
    """Return the column of a row on which a uniform number falls, or -1 if the row is empty."""
    (starts, columns, chances), column = rows, ENDED
    for at in range(starts[row], starts[row + 1]):
        column = int(columns[at])
        uniform -= chances[at]
        if uniform < 0:
            break
    return column


@kernel
def _run(
    moves: Rows,
    choices: Rows,
    state_count: int,
    action_count: int,
    draws: Floats,
    states: Integers,
    actions: Integers,
) -> None:
    stages = (len(choices.starts) - 1) // state_count
    for episode in range(len(states)):
        state = states[episode, 0]
        for step in range(actions.shape[1]):
            row = state + (step * state_count if stages > 1 else 0)
            actions[episode, step] = action = draw(choices, row, draws[episode, step, 0])
            state = draw(moves, state * action_count + action, draws[episode, step, 1])
            states[episode, step + 1] = state
            if state == ENDED:
                break
