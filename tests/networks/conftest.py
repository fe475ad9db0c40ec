"""Random networks, and the full joint table as an oracle for them."""

import numpy as np
import pytest

from tonttu.networks import BeliefNetwork, Variable


def _random_network(seed, count=9, zeros=0.3):
    rng = np.random.default_rng(seed)
    sizes, variables = rng.choice([1, 2, 3, 4], count, p=[0.05, 0.4, 0.4, 0.15]), []
    for at, size in enumerate(sizes):
        parents = rng.permutation(at)[: rng.integers(4)]
        table = rng.random((*sizes[parents], size)) + 0.01
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(-1, keepdims=True))
        table /= table.sum(-1, keepdims=True)
        states = [f"s{state}" for state in range(size)]
        variables.append(Variable(f"v{at}", states, table, [f"v{parent}" for parent in parents]))
    return BeliefNetwork(variables[at] for at in rng.permutation(count))


def _full_joint(network, evidence):
    names, operands = list(network.variables), []
    for name, variable in network.variables.items():
        operands += [variable.table, [names.index(axis) for axis in (*variable.parents, name)]]
        if name in evidence:
            seen = evidence[name]
            weights = seen if isinstance(seen, list) else [s == seen for s in variable.states]
            operands += [np.array(weights, float), [names.index(name)]]
    return np.einsum(*operands, range(len(names)))


@pytest.fixture
def random_network():
    return _random_network


@pytest.fixture
def full_joint():
    """The probability of each joint state and the evidence, with axes as declared."""
    return _full_joint
