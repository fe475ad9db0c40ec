"""Small models, and values found for them by brute force."""

from pathlib import Path

import numpy as np
import pytest

from tonttu import pomdp

EXAMPLES = Path(__file__).parents[2] / "examples" / "pomdp"


@pytest.fixture(scope="session")
def tiger_file():
    return EXAMPLES / "tiger.pomdp"


@pytest.fixture(scope="session")
def tiger(tiger_file):
    return pomdp.read(tiger_file)


@pytest.fixture(scope="session")
def random_model():
    """A function from a seed to a model with some impossible moves and observations."""

    def make(seed, states=3, actions=2, observations=2, discount=0.6):
        rng = np.random.default_rng(seed)

        def rows(*shape):
            weights = rng.random(shape) ** 3
            weights *= (rng.random(shape) < 0.6) | (weights == weights.max(-1, keepdims=True))
            return weights / weights.sum(-1, keepdims=True)

        moves, sensor = rows(states, actions, states), rows(actions, states, observations)
        rewards = rng.normal(size=(states, actions))
        return pomdp.POMDP(moves, sensor, rewards, discount, start=rows(states))

    return make


@pytest.fixture(scope="session")
def by_tree():
    """A function for the value of some steps over every history: the best, or a policy's."""

    def value(model, steps, policy=None):
        states, actions = model.rewards.shape
        moves = model.transitions.toarray().reshape(states, actions, states)
        known = {}

        def ahead(belief, step):
            key = belief.round(11).tobytes(), step
            if step < steps and key not in known:
                tried = [policy.action(belief, step)] if policy else range(actions)
                known[key] = max(worth(belief, action, step) for action in tried)
            return known.get(key, 0.0)

        def worth(belief, action, step):
            joint = (belief @ moves[:, action]) * model.observations[action].T
            total = belief @ model.rewards[:, action]
            for after in joint[joint.any(axis=1)]:
                total += model.discount * after.sum() * ahead(after / after.sum(), step + 1)
            return total

        return sum(p.sum() * ahead(p / p.sum(), 0) for p in model.first_beliefs().toarray())

    return value
