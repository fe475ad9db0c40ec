"""The kernels that compile a junction tree, against plain Python and brute force."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.networks import BeliefNetwork, Variable, triangulation
from tonttu.networks.triangulation import eliminate


def plain_greedy(scopes, sizes, stages, cost):
    around = {v: {u for scope in scopes if v in scope for u in scope} for v in set().union(*scopes)}
    steps = []
    while around:
        size = {v: math.prod(sizes[u] for u in clique) for v, clique in around.items()}
        variable = min(around, key=lambda v: (stages[v], cost(around, v), size[v], v))
        clique = around.pop(variable)
        steps.append((variable, tuple(sorted(clique))))
        for other in clique - {variable}:
            around[other] = (around[other] | clique) - {variable}
    return steps, sum(math.prod(sizes[v] for v in scope) for _, scope in steps)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_is_the_best_that_plain_greedy_searches_find(seed, monkeypatch):
    monkeypatch.setattr(triangulation, "_TRIES", 2)  # The later ones add noise.
    rng = np.random.default_rng(seed)
    scopes = tuple(tuple(sorted(rng.permutation(45)[:2].tolist())) for _ in range(30 + 20 * seed))
    sizes = tuple(rng.integers(2, 4, 45).tolist())
    stages = tuple(rng.integers(1 + seed % 2, size=45).tolist())

    def fill(weights):
        def cost(around, variable):
            pairs = itertools.combinations(around[variable], 2)
            return sum(weights[a] * weights[b] for a, b in pairs if b not in around[a])

        return cost

    found = [plain_greedy(scopes, sizes, stages, fill(x)) for x in ([0] * 45, [1] * 45, sizes)]
    best = min(found if seed > 1 else found[:1], key=lambda steps: steps[1])  # Narrow: one try.
    assert eliminate.__wrapped__(scopes, sizes, stages) == best


@pytest.mark.parametrize("seed", range(6))
def test_cliques_of_thousands_of_entries_with_zeros_give_the_whole_joints_answers(seed):
    rng = np.random.default_rng(seed)
    sizes, variables, operands = rng.integers(2, 5, 11), [], []
    for at, size in enumerate(sizes):
        parents = rng.permutation(at)[:6].tolist()
        table = rng.random((*sizes[parents], size))
        table *= (rng.random(table.shape) > 0.3) | (table == table.max(-1, keepdims=True))
        table /= table.sum(-1, keepdims=True)
        variables.append(Variable(f"v{at}", range(size), table, [f"v{p}" for p in parents]))
        operands += [table, [*parents, at]]
    network, joint = BeliefNetwork(variables), np.einsum(*operands, range(11))
    state = network.sample(1, rng=seed)["v10"][0]
    joint = joint[..., state] / joint[..., state].sum()
    found = network.marginals({"v10": state})
    for at in range(10):
        assert_allclose([*found[f"v{at}"].values()], np.einsum(joint, range(10), [at]), atol=1e-12)
    assert network.most_probable({"v10": state}).probability == pytest.approx(joint.max())


def test_batches_of_samples_differ_unless_they_share_a_seed():
    coin = BeliefNetwork([Variable("coin", ["heads", "tails"], [0.5, 0.5])])
    assert coin.sample(200) != coin.sample(200)
    assert coin.sample(200, rng=1) == coin.sample(200, rng=1)
