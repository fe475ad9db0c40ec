"""Q-learning on any environment with Gymnasium's interface. Gymnasium itself is not needed."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tonttu.core import InputError
from tonttu.learning.q_learning import QLearner, whole


def train(
    learner: QLearner,
    environment: Any,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    observe: Callable[[Any], Hashable] | None = None,
    learn: bool = True,
) -> list[float]:
    """Run until `episodes` or `steps` are spent, and return each whole episode's sum of rewards.

    `observe` turns an observation into a state; by default, whole numbers are taken as they are,
    and arrays of them as tuples. An `action_mask` in the info is obeyed. With `learn` false, the
    learner takes its best actions and is left as it was. Its `rng` seeds the environment.
    """
    if episodes is None and steps is None:
        raise InputError("give a number of episodes or steps")
    most = np.inf if episodes is None else whole(episodes, "episodes")
    left = np.inf if steps is None else whole(steps, "steps")
    count = getattr(environment.action_space, "n", None)
    if count is None or np.ndim(count):
        raise InputError(f"the actions must be Discrete, not {environment.action_space}")
    if count != len(learner.action_names):
        raise InputError(
            f"the environment has {count} actions, and the learner {len(learner.action_names)}"
        )
    first = int(getattr(environment.action_space, "start", 0))
    codes = {action: first + at for at, action in enumerate(learner.action_names)}
    observe, pick = observe or _state, learner.choose if learn else learner.best
    seed: int | None = int(learner.rng.integers(2**31))
    returns: list[float] = []
    while len(returns) < most and left:
        observation, info = environment.reset(seed=seed)
        state, mask, total, seed = observe(observation), _mask(info), 0.0, None
        while left:
            action = pick(state, mask)
            observation, reward, ended, cut_short, info = environment.step(codes[action])
            before, state, mask = state, observe(observation), _mask(info)
            if learn:
                learner.update(before, action, reward, state, ended, allowed=mask)
            total, left = total + float(reward), left - 1
            if ended or cut_short:
                returns.append(total)
                break
    return returns


def _mask(info: dict[str, Any]) -> Any:
    mask = info.get("action_mask")
    return None if mask is None else np.asarray(mask, bool)


def _state(observation: Any) -> Hashable:
    if isinstance(observation, int | str):
        return observation
    if isinstance(observation, np.ndarray | np.generic):
        return _state(observation.tolist())
    if isinstance(observation, tuple | list):
        return tuple(map(_state, observation))
    if isinstance(observation, dict):
        return tuple(_state(observation[key]) for key in sorted(observation))
    raise InputError(
        f"an observation holds {observation!r}, which would make every state new; "
        "give `observe`, a function that rounds it to one of a few states"
    )
