import itertools
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from tonttu.core import InputError, ModelError
from tonttu.mdp import MDP, METHODS, Interrupted, _krylov, occupancy, solve


def random_model(seed, states, actions, discount, *, scale=1.0, sparse=False):
    rng = np.random.default_rng(seed)
    weights = rng.random((states, actions, states))
    weights *= weights >= np.sort(weights)[..., -min(states, 3), None]
    weights += np.eye(states)[:, None] * rng.choice([0, 100], size=(states, actions, 1))
    rewards = scale * rng.normal(size=(states, actions))
    moves = weights / weights.sum(axis=2, keepdims=True)
    return MDP(scipy.sparse.csr_array(np.vstack(moves)) if sparse else moves, rewards, discount)


def drift(states, discount):
    """Every state can follow, but far ones seldom do, so it is dense and mixes slowly."""
    places = np.arange(states)
    weights = np.exp(-np.abs(places[:, None, None] + [[-2], [0], [2]] - places) / 3) + 1e-6
    rewards = np.sin(places / 9)[:, None] - np.random.default_rng(3).random((states, 3)) / 5
    return MDP(weights / weights.sum(axis=2, keepdims=True), rewards, discount)


def exact_values(model):
    """Evaluate every policy in rational arithmetic, and keep each state's best."""
    rational = np.vectorize(Fraction, otypes=[object])
    states, actions = model.rewards.shape
    ahead = rational(model.transitions.toarray()) * Fraction(model.discount)
    values = []
    for policy in itertools.product(range(actions), repeat=states):
        rows = np.arange(states) * actions + policy
        left = rational(np.eye(states)) - ahead[rows]
        system = np.column_stack([left, rational(model.rewards.ravel()[rows])])
        for pivot in range(states):
            row = system[pivot] / system[pivot, pivot]
            system -= np.outer(system[:, pivot], row)
            system[pivot] = row
        values.append(system[:, -1])
    return np.max(values, axis=0)


def linear_program(model):
    states, actions = model.rewards.shape
    own = scipy.sparse.kron(scipy.sparse.eye_array(states), np.ones((actions, 1)))
    slopes = model.discount * model.transitions - own
    return linprog(np.ones(states), slopes, -model.rewards.ravel(), bounds=(None, None)).x


def walk(states, discount, *, shuffled=False):
    """A ring with a drift either way, which mixes slowly."""
    rng = np.random.default_rng(5)
    name = rng.permutation(states) if shuffled else np.arange(states)
    rows = (2 * name[:, None] + [0, 0, 1, 1]).ravel()
    columns = name[(np.arange(states)[:, None] + [1, -1, 1, -1]) % states].ravel()
    entries = np.tile([0.55, 0.45, 0.45, 0.55], states), (rows, columns)
    return MDP(scipy.sparse.coo_array(entries), rng.random((states, 2)), discount)


@pytest.mark.parametrize("discount", [0, 0.5, 0.998, 1 - 1e-9, 1 - 2**-53])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e12])
@pytest.mark.parametrize(
    "options",
    [{}, {"tolerance": 1e-300}, {"iterations": 0}]
    + [{"method": method, "iterations": 3} for method in METHODS[1:]],
)
def test_the_error_bound_is_true_in_exact_arithmetic(discount, scale, options):
    for seed, states in enumerate([1, 2, 3, 4, 4]):
        model = random_model(seed, states, 2, discount, scale=scale, sparse=seed == 4)
        solution = solve(model, **options)
        errors = np.array([*map(Fraction, solution.values)]) - exact_values(model)
        assert np.abs(errors).max() <= solution.error_bound
        assert solution.converged == (solution.error_bound <= options.get("tolerance", 1e-6))
        if not options and scale <= 1 and discount <= 0.998:
            assert solution.converged


@pytest.mark.parametrize(
    "model",
    [
        random_model(0, 200, 2, 0.998),
        random_model(1, 80, 6, 0.9),
        random_model(2, 30, 3, 0.99),
        drift(200, 0.99),
        walk(300, 0.999),
        walk(300, 0.999, shuffled=True),
        MDP(np.random.default_rng(2).dirichlet(np.ones(90), (90, 3)), np.eye(90, 3), 0.99),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_values_policy_and_action_values_equal_the_linear_programs(model, method):
    solution, exact = solve(model, method=method), linear_program(model)
    worth = model.rewards + model.discount * (model.transitions @ exact).reshape(len(exact), -1)
    assert solution.converged
    assert_allclose(solution.values, exact, rtol=0, atol=2e-6)
    assert_allclose(solution.action_values, worth, rtol=0, atol=2e-6)
    assert_allclose(worth[np.arange(len(exact)), solution.policy], exact, rtol=0, atol=4e-6)


def test_a_large_dense_model_with_an_end_is_solved_and_its_visits_add_up():
    rng, states = np.random.default_rng(6), 800
    moves = rng.dirichlet(np.ones(states), (states, 2))
    model = MDP(moves, rng.random((states, 2)), 0.99, terminal=[0])
    solution = solve(model)
    moves[0] = 0
    worth = model.rewards + 0.99 * moves @ solution.values
    assert_allclose(worth.max(axis=1), solution.values, rtol=0, atol=1e-8)
    earned = (occupancy(model, solution) * model.rewards).sum()
    assert earned == pytest.approx(solution.values.mean(), abs=1e-6)


def test_a_wide_band_is_factorised_exactly():
    rng, states = np.random.default_rng(4), 400
    band = np.triu(np.tril(rng.random((states, states)), 60), -60)
    moves = band / band.sum(axis=1, keepdims=True)
    model = MDP(scipy.sparse.csr_array(moves), rng.random((states, 1)), 0.99)
    chain = model.chain().follow(np.zeros(states, int))
    exact = np.linalg.solve(np.eye(states) - 0.99 * moves, model.rewards[:, 0])
    assert_allclose(chain.solve(np.zeros(states), accuracy=np.inf), exact, rtol=1e-10)


def test_the_entries_of_unavailable_actions_are_left_out_of_sparse_rows():
    moves = np.array([[0.5, 0.5], [np.nan, 7], [0, 1], [0.25, 0.75]])
    model = MDP(scipy.sparse.csr_array(moves), [[0, -np.inf], [0, 0]], 0.5)
    moves[1] = 0
    assert_allclose(model.transitions.toarray(), moves)


def test_a_stalled_krylov_is_finished_exactly(monkeypatch):
    monkeypatch.setattr(_krylov, "_DIRECTIONS", 1)
    model = walk(100, 0.999, shuffled=True)
    assert_allclose(solve(model).values, linear_program(model), rtol=0, atol=2e-6)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_long_corridor_is_solved_in_a_few_rounds_and_never_made_dense(direction):
    states = 200_000
    here = np.arange(states)
    columns = np.column_stack([here, np.clip(here + direction, 0, states - 1)]).ravel()
    matrix = scipy.sparse.csr_matrix((np.ones(2 * states), (np.arange(2 * states), columns)))
    distance = here[::-direction]
    rewards = np.column_stack([distance == 0, np.zeros(states)])
    solution = solve(MDP(matrix, rewards, 0.999), iterations=15)
    assert solution.converged
    assert_allclose(solution.values, 1000 * 0.999**distance, rtol=0, atol=1e-6)


def test_a_long_ladder_whose_first_policy_forgets_at_once_takes_few_rounds():
    states = 5000
    columns = np.column_stack(
        [np.zeros(states, int), np.minimum(np.arange(states) + 1, states - 1)]
    )
    matrix = scipy.sparse.coo_array((np.ones(2 * states), (np.arange(2 * states), columns.ravel())))
    rewards = np.zeros((states, 2))
    rewards[-1, 1] = 1
    rewards[-2, 0] = 2
    solution = solve(MDP(matrix, rewards, 0.999), iterations=20)
    assert solution.converged
    assert solution.values[0] == pytest.approx(1000 * 0.999 ** (states - 1))


def test_a_run_that_is_cut_short_says_so():
    solution = solve(walk(300, 0.999), iterations=1)
    assert not solution.converged
    assert solution.error_bound > 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_and_the_clock_leave_the_best_answer_so_far(method):
    model, bounds = walk(300, 0.999), []

    def interrupt(progress):
        bounds.append(progress.error_bound)
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        solve(model, method=method, progress=interrupt)
    assert [caught.value.solution.error_bound] == bounds
    for solution in caught.value.solution, solve(model, method=method, seconds=0):
        assert np.abs(solution.values - solve(model).values).max() - 1e-6 <= solution.error_bound


def test_a_warm_start_saves_rounds_and_a_bad_one_does_no_harm():
    model = walk(300, 0.999)
    first, nudged = solve(model), model.with_rewards(model.rewards * 1.001)
    assert solve(model, warm_start=first).iterations == 0
    assert solve(nudged, warm_start=first).iterations < solve(nudged).iterations
    wild = np.random.default_rng(1).normal(size=300) * 1e9
    assert_allclose(solve(model, warm_start=wild).values, first.values, rtol=0, atol=2e-6)


@pytest.mark.parametrize("seed", range(40))
def test_the_default_converges_on_every_shape_of_graph(seed):
    rng = np.random.default_rng(seed)
    states, actions, side = 900, rng.integers(1, 5), rng.choice([1, 7, 30])
    offsets = rng.choice([-side, -1, 0, 1, side, rng.integers(states)], (actions, 3))
    targets = np.arange(states)[:, None, None] + offsets
    targets = targets % states if seed % 2 else targets.clip(0, states - 1)
    name = rng.permutation(states) if seed % 3 == 0 else np.arange(states)
    rows = (name[:, None] * actions + np.arange(actions)).repeat(3)
    chances = rng.dirichlet(np.full(3, rng.choice([0.1, 3])), states * actions).ravel()
    moves = scipy.sparse.coo_array(
        (chances, (rows, name[targets].ravel())), (states * actions, states)
    )
    rewards = rng.normal(size=(states, actions)) * (
        rng.random((states, 1)) < rng.choice([0.005, 1])
    )
    rewards[:, 1:][rng.random((states, actions - 1)) < 0.1] = -np.inf
    model = MDP(moves, rewards, rng.choice([0.9, 0.999]), terminal=range(rng.choice([0, 3])))
    solution = solve(model, iterations=200)
    worth = rewards + model.discount * (model.transitions @ solution.values).reshape(states, -1)
    assert solution.converged
    assert np.abs(worth.max(axis=1) - solution.values).max() <= 1e-6 * (1 - model.discount)


def test_ties_go_to_the_first_action():
    assert solve(MDP(np.full((2, 3, 2), 0.5), [[0, 1, 1], [2, 2, 2]], 0.9)).policy.tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("states", [5, 100])
def test_a_dense_array_is_copied_and_its_unused_rows_are_ignored(states):
    moves, rewards = np.tile(np.eye(states)[:, None], (1, 2, 1)), np.ones((states, 2))
    moves[0, 1], rewards[0, 1] = np.nan, -np.inf
    model = MDP(moves, rewards, 0.5)
    assert np.isnan(moves[0, 1]).all()
    moves[:] = 0
    assert_allclose(solve(model).values, 2)
    assert model.transitions.nnz == 2 * states - 1


def test_repeated_and_unsorted_entries_are_added_up_in_a_copy():
    matrix = scipy.sparse.csr_array(([0.25, 0.5, 0.25, 1], [1, 0, 1, 1], [0, 3, 4]))
    assert_allclose(solve(MDP(matrix, [[3], [0]], 0.5)).values, [4, 0], atol=1e-6)
    assert matrix.indices.tolist() == [1, 0, 1, 1]
    assert matrix.data.flags.writeable


def test_single_precision_rows_are_rescaled():
    model = MDP(np.full((3, 1, 3), 1 / 3, np.float32), np.ones((3, 1)), 0.999)
    assert_allclose(solve(model).values, 1000, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": [[[1, 0]], [[0, 0.9]]]}, "from 'asleep' under 'heat' sum to 0.9, not 1"),
        ({"transitions": [[[0, 0]], [[2, -1]]]}, "from 'asleep' under 'heat' include -1"),
        ({"transitions": [[[np.nan, 1]], [[0, 1]]]}, "from 'awake' under 'heat' include nan"),
        ({"transitions": scipy.sparse.csr_array((2, 2))}, "from 'awake' under 'heat' sum to 0"),
        ({"transitions": [np.eye(2)]}, "must have shape (2, 1, 2), not (1, 2, 2)"),
        ({"transitions": scipy.sparse.eye_array(3)}, "must have shape (2, 2), not (3, 3)"),
        ({"transitions": scipy.sparse.csr_array(([1, 1], [0, 7], [0, 1, 2]), (2, 2))}, "malformed"),
        ({"rewards": [[0], [np.nan]]}, "the reward in 'asleep' under 'heat' is nan"),
        ({"rewards": [0, 1]}, "rewards must have shape (states, actions)"),
        ({"discount": 1.1}, "from 0 to 1, not 1.1"),
        ({"discount": np.nan}, "from 0 to 1, not nan"),
        ({"discount": "0.9"}, "from 0 to 1, not '0.9'"),
    ],
)
def test_a_wrong_model_is_refused_in_its_own_names(changes, message):
    parts = {"transitions": [[[1, 0]], [[0, 1]]], "rewards": [[0], [1]], "discount": 0.9}
    with pytest.raises(ModelError) as caught:
        MDP(**parts | changes, state_names=["awake", "asleep"], action_names=["heat"])
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"tolerance": 0},
        {"tolerance": np.nan},
        {"iterations": -1},
        {"seconds": -1},
        {"method": "pi"},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        solve(MDP([[[1]]], [[1]], 0.5), **options)
