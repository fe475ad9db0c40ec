import numpy as np
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_allclose

from tonttu.core import InputError
from tonttu.mdp import (
    MDP,
    cycle,
    evaluate,
    flow_matrix,
    occupancy,
    simulate,
    solve,
    solve_horizon,
)


def sample(seed, discount=0.9, **options):
    rng = np.random.default_rng(seed)
    moves = rng.dirichlet(np.full(6, 0.3), (6, 3))
    return MDP(moves, rng.normal(size=(6, 3)), discount, start=rng.dirichlet(np.ones(6)), **options)


@pytest.mark.parametrize(("discount", "terminal"), [(0.9, []), (0.999, [2]), (1, [2, 5])])
@pytest.mark.parametrize("mixed", [False, True])
def test_values_and_frequencies_equal_a_dense_inverse(discount, terminal, mixed):
    model, rng = sample(1, discount, terminal=terminal), np.random.default_rng(2)
    policy = rng.dirichlet(np.ones(3), 6) if mixed else rng.integers(3, size=6)
    shares = policy if mixed else np.eye(3)[policy]
    moves = np.einsum("sa,san->sn", shares, model.transitions.toarray().reshape(6, 3, 6))
    inverse = np.linalg.inv(np.eye(6) - discount * moves)
    found, frequencies = evaluate(model, policy), occupancy(model, policy)
    error = np.abs(found.values - inverse @ (shares * model.rewards).sum(axis=1)).max()
    assert error <= found.error_bound <= 1e-6
    assert_allclose(frequencies, (model.start @ inverse)[:, None] * shares, atol=1e-11)
    assert_allclose(flow_matrix(model) @ frequencies.ravel(), model.start, atol=1e-11)


def test_frequencies_on_a_large_random_graph_need_no_complete_factorisation(monkeypatch):
    monkeypatch.delattr(scipy.sparse.linalg, "splu")
    states, rng = 20_000, np.random.default_rng(1)
    cells = np.arange(states).repeat(5), rng.integers(states, size=5 * states)
    moves = scipy.sparse.coo_array((rng.dirichlet(np.ones(5), states).ravel(), cells))
    model = MDP(moves, np.zeros((states, 1)), 0.99)
    frequencies = occupancy(model, np.zeros(states))
    assert_allclose(flow_matrix(model) @ frequencies.ravel(), model.start, atol=1e-14)


def test_simulated_returns_average_to_the_value():
    model, policy = sample(3, terminal=[4]), np.full((6, 3), 1 / 3)
    run = simulate(model, policy, steps=100, episodes=10_000, rng=1)
    spread = run.returns.std() / 100
    assert abs(run.returns.mean() - model.start @ evaluate(model, policy).values) < 4 * spread
    assert (run.states[:, 1:][run.states[:, :-1] == 4] == -1).all()
    assert (simulate(model, policy, steps=100, episodes=10_000, rng=1).states == run.states).all()


def test_a_finite_horizon_equals_plain_recursion_and_its_policy_earns_that():
    stages, final = [sample(4, 1), sample(5, 1)], np.arange(6.0)
    values, solution = final, solve_horizon(stages, 5, final=final)
    for step in reversed(range(5)):
        stage = stages[step % 2]
        values = (stage.rewards + (stage.transitions @ values).reshape(6, 3)).max(axis=1)
        assert_allclose(solution.values[step], values, atol=solution.error_bound)
    solution = solve_horizon(stages[0], 3)
    returns = simulate(stages[0], solution, steps=3, episodes=10_000, start=1, rng=2).returns
    assert abs(returns.mean() - solution.value(1)) < 4 * returns.std() / 100


def test_a_cycle_equals_a_long_horizon_of_its_phases():
    phases = [sample(6), sample(7, terminal=[1]), sample(8, available=np.eye(3)[[0, 1, 2] * 2])]
    solution, long = solve(cycle(phases, phase_names="abc")), solve_horizon(phases, 300)
    assert_allclose(solution.values.reshape(3, 6), long.values[:3], atol=1e-6)
    assert solution.action(("c", 4)) == long.action(4, step=2) == 1


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 2], "takes action 2 in 'warm', but the actions are 0 to 1"),
        ([0.5, 0], "takes action 0.5 in 'cold'"),
        ([0], r"must be \(2,\) action indices"),
        ([[1, 0], [0.5, 0.4]], "chances in 'warm' sum to 0.9"),
        ({"cold": "heat"}, "no action for 'warm'"),
        ({"cold": "haet"}, "Did you mean 'heat'"),
        ({"cold": "heat", "warm": "heat"}, "takes 'heat', unavailable in 'warm'"),
    ],
)
def test_a_wrong_policy_is_refused_by_name(policy, message):
    names = {"state_names": ["cold", "warm"], "action_names": ["wait", "heat"]}
    model = MDP(np.full((2, 2, 2), 0.5), [[0, 0], [0, -np.inf]], 0.9, **names)
    with pytest.raises(InputError, match=message):
        evaluate(model, policy)
