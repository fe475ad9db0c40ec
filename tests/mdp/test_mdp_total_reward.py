import itertools

import gymnasium
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from tonttu.core import ModelError
from tonttu.mdp import MDP, METHODS, evaluate, explore, from_table, occupancy, solve


def brute_force(model):
    """Return the best of every policy's totals: inf if one gains for ever, -inf if all lose."""
    states, actions = model.rewards.shape
    moves = model.transitions.toarray().reshape(states, actions, states)
    best = np.full(states, -np.inf)
    for policy in itertools.product(range(actions), repeat=states):
        power, total = moves[range(states), policy], model.rewards[range(states), policy]
        for _ in range(30):
            power, total = power @ power, total + power @ total
        best = np.maximum(best, np.where(abs(total) > 1e4, np.copysign(np.inf, total), total))
    return best


def test_random_models_are_solved_or_refused_as_brute_force_says():
    solved = refused = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        moves = np.eye(5)[rng.integers(5, size=(5, 2, 2))].mean(axis=2)
        rewards = rng.choice([0, 0, 0, -1, -1, 1], (5, 2)) * rng.uniform(1, 2, (5, 2))
        model = MDP(moves, rewards, 1, terminal=[4] if seed % 3 else [])
        exact = brute_force(model)
        if np.isinf(exact).any():
            with pytest.raises(ModelError, match="unbounded"):
                solve(model)
            refused += 1
        else:
            solution = solve(model)
            assert solution.converged
            assert_allclose(solution.values, exact, atol=1e-6)
            assert_allclose(evaluate(model, solution).values, exact, atol=1e-6)
            solved += 1
    assert min(solved, refused) > 30


@pytest.mark.parametrize("method", METHODS)
def test_bold_play_has_its_closed_form(method):
    def bet(purse, stake):
        return [(0.4, purse + stake, 0), (0.6, purse - stake, 0)]

    model = explore(8, lambda s: range(min(s, 32 - s) + 1), bet, 1, terminal={0: 0, 32: 1})
    solution = solve(model, method=method)
    assert solution.error_bound < 1e-9
    for purse, chance in (8, 0.16), (16, 0.4), (24, 0.64):
        assert abs(solution.value(purse) - chance) <= solution.error_bound
        assert solution.action(purse) != 0  # Staking nothing ties, but never wins.


def test_a_long_fair_walk_lasts_as_long_as_theory_says():
    size = 2000
    moves = scipy.sparse.diags_array([0.5, 0.5], offsets=[-1, 1], shape=(size + 1, size + 1))
    solution = solve(MDP(moves, np.ones((size + 1, 1)), 1, terminal={0: 0, size: 0}))
    exact = np.arange(size + 1) * np.arange(size, -1, -1)
    assert np.abs(solution.values - exact).max() <= solution.error_bound < 0.1


@pytest.mark.parametrize(
    ("name", "state", "value"), [("FrozenLake-v1", 0, 14 / 17), ("CliffWalking-v1", 36, -13)]
)
def test_gymnasiums_tables_have_their_known_values(name, state, value):
    model = from_table(gymnasium.make(name).unwrapped.P, 1, start=state)
    solution = solve(model)
    assert abs(solution.value(state) - value) <= solution.error_bound <= 1e-6
    assert (occupancy(model, solution) * model.rewards).sum() == pytest.approx(value)


@pytest.mark.parametrize(
    ("there", "back", "leave", "message"),
    [
        (2, -1, True, "'hall' under 'walk' can be repeated for ever, so the total reward is unb"),
        (1, -1, True, "'hall' under 'walk' can be repeated for ever, with rewards that cancel"),
        (-1, -1, False, "from 'hall' is unbounded"),
    ],
)
def test_totals_without_a_limit_are_refused_by_name(there, back, leave, message):
    table = {"hall": {"walk": [(1, "yard", there)]}, "yard": {"walk": [(1, "hall", back)]}}
    if leave:
        table["hall"]["leave"] = [(1, "out", 0)]
    with pytest.raises(ModelError, match=message):
        solve(from_table(table, 1, terminal=["out"]))


def test_a_policy_that_never_ends_has_no_frequencies():
    model = from_table({"in": {"stay": [(1, "in", 0)], "go": [(1, "out", 1)]}, "out": {}}, 1)
    with pytest.raises(ModelError, match="no terminal state from 'in'"):
        occupancy(model, {"in": "stay"})
