import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from tonttu import mdp, regret
from tonttu.core import InputError, LimitError
from tonttu.regret import Constraint, Problem, samples
from tonttu.regret._corners import Corners
from tonttu.regret._cycle import Cycle
from tonttu.regret._planner import Planner


def all_totals(problem):
    """The feature totals of every deterministic policy."""
    model = problem.model
    states, actions = model.rewards.shape
    moves = model.transitions.toarray().reshape(states, actions, states)
    every, found = np.arange(states), []
    for policy in itertools.product(*map(np.flatnonzero, model.available)):
        occupancy, step = np.zeros((states, actions)), moves[every, policy].T
        occupancy[every, policy] = np.linalg.solve(
            np.eye(states) - model.discount * step, model.start
        )
        found.append(problem.features.T @ occupancy.ravel())
    return np.array(found)


def vertices(low, high, cuts):
    """Every point at which enough of the planes meet."""
    count = len(low)
    planes = np.vstack([np.c_[np.eye(count), -high], np.c_[-np.eye(count), low], cuts])
    found = []
    for chosen in map(np.array, itertools.combinations(planes, count)):
        if abs(np.linalg.det(chosen[:, :-1])) > 1e-9:
            point = np.append(np.linalg.solve(chosen[:, :-1], -chosen[:, -1]), 1)
            found += [point] * bool((planes @ point <= 1e-9).all())
    return np.unique(np.round(found, 9) + 0.0, axis=0)


def corners(problem):
    weights = problem.weights
    if weights.is_box:
        return np.array([*itertools.product(*np.c_[weights.low, weights.high], [1])])
    return vertices(weights.low, weights.high, weights.cuts)


def brute_minimax(problem):
    values = corners(problem) @ all_totals(problem).T
    regrets = values.max(axis=1, keepdims=True) - values
    rows, count = np.c_[regrets, -np.ones(len(values))], values.shape[1]
    return linprog(np.eye(count + 1)[-1], rows, 0 * rows[:, 0], [[1] * count + [0]], [1]).fun


def brute_regret(problem, policy):
    gains = all_totals(problem) - problem.totals(mdp.occupancy(problem.model, policy))
    if not problem.weights.is_box:
        return (corners(problem) @ gains.T).max()
    low, high = np.append(problem.weights.low, 1), np.append(problem.weights.high, 1)
    return np.maximum(gains * low, gains * high).sum(axis=1).max()


def awkward_model(rng, states, actions):
    """Deterministic steps, missing actions, an end, one start, and rewards that are known."""
    moves = rng.dirichlet(np.full(states, rng.choice([0.02, 0.3, 2])), (states, actions))
    moves = np.where(moves < 0.02, 0, moves)
    available = rng.random((states, actions)) < 0.85
    available[np.arange(states), rng.integers(actions, size=states)] = True
    return mdp.MDP(
        moves / moves.sum(axis=2, keepdims=True),
        rng.normal(size=(states, actions)) * rng.integers(2),
        rng.choice([0, 0.5, 0.9, 0.99]),
        available=available,
        terminal=[states - 1] if rng.random() < 0.3 else None,
        start=0 if rng.random() < 0.5 else None,
    )


def awkward_flat(seed, states=3, actions=3):
    rng = np.random.default_rng(seed)
    low = rng.integers(-3, 3, (states, actions))
    high = low + rng.integers(0, 4, low.shape) * rng.choice([1, rng.random()])
    return Problem.flat(awkward_model(rng, states, actions), low, high)


def awkward_features(seed):
    rng = np.random.default_rng(seed)
    limits = [
        Constraint(row, at_most=rng.integers(2)) for row in rng.integers(-1, 2, (seed % 4, 3))
    ]
    limits += [Constraint([1, 1, 1], at_least=0, at_most=0)] * (seed % 5 == 0)
    features = rng.normal(size=(4, 3, 3))
    return Problem(awkward_model(rng, 4, 3), features, -1, [1, 2, 1], constraints=limits)


def check_exact(problem, method):
    solution, expected = regret.solve(problem, method=method), brute_minimax(problem)
    found = solution.lower, solution.max_regret, solution.adversary.regret
    assert solution.converged
    assert_allclose([*found, brute_regret(problem, solution.policy)], expected, 1e-5, 1e-5)
    plain = solution.deterministic
    assert_allclose(plain.max_regret, brute_regret(problem, plain.policy), 1e-5, 1e-5)
    assert not problem.weights.is_box or plain.max_regret <= 2 * expected + 1e-3


@pytest.mark.parametrize("method", ["vertices", "mixed-integer", "nondominated"])
@pytest.mark.parametrize("seed", range(10))
def test_each_exact_method_agrees_with_brute_force_on_features(method, seed):
    check_exact(awkward_features(seed), method)


@pytest.mark.parametrize("seed", range(10))
def test_the_mixed_integer_program_proves_that_known_weights_leave_no_regret(seed):
    rng = np.random.default_rng(seed)
    model = mdp.MDP(np.ones((1, 3, 1)), rng.normal(0, 1000, (1, 3)), 0.999)
    problem = Problem(model, rng.normal(size=(1, 3, 2)), 1, 1)
    solution = regret.solve(problem, method="mixed-integer")
    assert solution.converged
    assert solution.max_regret < 0.01


def test_weights_of_very_different_sizes_are_no_conflict():
    tied = Constraint([1e4, 1e-6], at_least=2, at_most=2)
    model = mdp.MDP([[[1], [1]]], [[0, 0]], 0.5)
    problem = Problem(model, [[[0, 0], [1, 0]]], [1e-4, 0], [1e-4, 2e6], constraints=[tied])
    assert_allclose(problem.weights.centre, [1e-4, 1e6, 1])


@pytest.mark.parametrize("seed", range(30))
def test_the_default_agrees_with_brute_force_on_flat_rewards(seed):
    check_exact(awkward_flat(seed), "auto")


@pytest.mark.parametrize("seed", range(20))
def test_branch_and_bound_finds_the_worst_rival_among_all_policies(seed):
    problem = awkward_flat(seed, 6, 3) if seed % 2 else samples.random_problem(6, 3, rng=seed)
    solution = regret.solve(problem)
    assert solution.method == "branch-and-bound"
    assert_allclose(solution.lower, brute_regret(problem, solution.policy), 1e-5, 1e-5)
    even = problem.model.available / problem.model.available.sum(axis=1, keepdims=True)
    judged = regret.max_regret(problem, even)
    expected = brute_regret(problem, even)
    assert_allclose([judged.max_regret, judged.adversary.regret], expected, 1e-5, 1e-5)


@pytest.mark.parametrize("method", regret.METHODS)
@pytest.mark.parametrize("seconds", [None, 0])
def test_the_bounds_are_true_however_a_method_ends(method, seconds):
    problem = samples.random_problem(3, 2, rng=4)
    solution = regret.solve(problem, method=method, seconds=seconds)
    assert solution.lower <= brute_minimax(problem) + 1e-7
    assert brute_regret(problem, solution.policy) <= solution.max_regret + 1e-7 < np.inf
    assert method not in ("alternating", "relaxation") or not solution.converged


def test_the_adversary_has_the_reward_and_policy_that_cause_the_regret():
    problem = samples.random_problem(5, 3, rng=2)
    solution = pickle.loads(pickle.dumps(regret.solve(problem)))
    model = problem.model.with_rewards(solution.adversary.rewards)
    theirs, ours = (
        mdp.evaluate(model, p).values for p in (solution.adversary.policy, solution.policy)
    )
    assert_allclose(model.start @ (theirs - ours), solution.max_regret, 1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_regret_scales_with_the_rewards(scale):
    for problem in (
        samples.random_problem(4, 3, rng=1),
        samples.random_problem(9, 3, features=3, rng=1),
    ):
        low, high = problem.weights.low * scale, problem.weights.high * scale
        if problem.is_flat:
            scaled = Problem.flat(problem.model, low, high)
        else:
            scaled = Problem(problem.model, problem.features[:, :-1], low, high)
        assert_allclose(regret.solve(scaled).max_regret / scale, regret.solve(problem).lower, 1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_cut_corners_are_the_vertices_even_when_cuts_pass_through_them(seed):
    rng, low, high = np.random.default_rng(seed), -np.ones(4), np.ones(4)
    cuts = np.c_[rng.integers(-1, 2, (5, 4)), -rng.integers(2, size=5)].astype(float)
    found = Corners.of_box(np.append(low, 1), np.append(high, 1))
    for cut in cuts:
        found = found.cut(cut)
    expected = vertices(low, high, cuts)
    assert len(found.points) == len(expected)
    assert_allclose(np.unique(found.points.round(9) + 0.0, axis=0), expected, atol=1e-8)


def test_a_cycle_is_solved_as_the_general_solver_would():
    problem = samples.heated_room(5, two_sided=True)
    problem.model = problem.model.with_start(np.full(720, 1 / 720))
    assert Cycle.of(problem.model) is not None
    assert Cycle.of(samples.random_problem(12, 2, rng=0).model) is None
    planner, point = Planner(problem), problem.point([0.1, 0.02, 0.2, 0.05, 0.1, 0])
    plan, model = planner.plan(point), problem.model_at(point[:-1])
    expected = model.start @ mdp.solve(model, tolerance=1e-9).values
    assert_allclose([plan.upper, point @ planner.totals[plan.member]], expected, 1e-8)


def test_parts_of_a_cycle_that_never_meet_are_each_solved_quickly():
    rng = np.random.default_rng(0)
    moves = np.zeros((9, 2, 9))
    for part in range(3):
        moves[part::3, :, part::3] = rng.dirichlet(np.ones(3), (3, 2))
    phases = [mdp.MDP(moves, rng.random((9, 2)) + np.arange(9)[:, None] % 3, 0.9999)] * 4
    model = mdp.cycle(phases).with_start(np.bincount([0, 13, 13], minlength=36) / 3)
    cycle, expected = Cycle.of(model), mdp.solve(model)
    policy, upper = cycle.solve(model.rewards, 1e-6)  # One shift for all would take too long.
    assert_allclose(upper, model.start @ expected.values, atol=1e-5)
    assert_allclose(cycle.visits(policy), mdp.occupancy(model, expected).sum(axis=1), 1e-6, 1e-6)


@pytest.mark.parametrize("method", ["linear-support", "pi-witness"])
@pytest.mark.parametrize("seed", range(8))
def test_a_complete_set_has_just_the_policies_that_are_best_somewhere(method, seed):
    problem = awkward_features(seed)
    found, every = regret.Nondominated(problem, method=method), all_totals(problem)
    edges = corners(problem)
    points = np.random.default_rng(0).dirichlet(np.full(len(edges), 0.2), 3000) @ edges
    assert_allclose(
        (points @ found.totals.T).max(axis=1), (points @ every.T).max(axis=1), atol=1e-6
    )
    assert found.error < 1e-5
    assert len(found) == len(regret.Nondominated(problem))
    assert_allclose(
        regret.solve(problem, method=found).max_regret, brute_minimax(problem), 1e-5, 1e-5
    )


def test_a_partial_set_has_a_true_error_that_falls_as_it_grows():
    problem = samples.random_problem(6, 3, features=3, rng=3)
    found = regret.Nondominated(problem, size=6)
    points = np.c_[
        np.random.default_rng(0).uniform(-1.5, 1.5, (4000, 3)).clip(-1, 1), np.ones(4000)
    ]
    missed = (points @ all_totals(problem).T).max(axis=1) - (points @ found.totals.T).max(axis=1)
    assert 0.9 * found.error < missed.max() <= found.error + 1e-9
    assert len(found) <= 6
    assert (np.diff([step.error for step in found.history]) <= 1e-9).all()
    solution = regret.solve(problem, method=found)
    assert solution.lower <= brute_minimax(problem) + 1e-7
    assert brute_regret(problem, solution.policy) <= solution.max_regret + 1e-7


def test_sampling_keeps_the_best_policy_at_each_sample():
    problem = samples.random_problem(5, 3, features=2, rng=3)
    points = np.c_[np.random.default_rng(1).uniform(-1, 1, (20, 2)), np.ones(20)]
    found = regret.Nondominated(problem, method="sampling", samples=points[:, :-1])
    assert_allclose(
        (points @ found.totals.T).max(axis=1), (points @ all_totals(problem).T).max(axis=1)
    )
    near = regret.Nondominated(
        problem, method="sampling", prior=lambda w: -50 * ((w - 0.7) ** 2).sum(1)
    )
    assert len(near) < len(regret.Nondominated(problem, method="sampling"))
    assert found.error == np.inf


def test_answers_prune_and_refill_a_set_whose_error_never_grows():
    problem = samples.random_problem(12, 3, features=3, rng=5)
    first = regret.Nondominated(problem, size=8)
    interview, errors = regret.Interview(problem, slip=0, method=first), [first.error]
    for _ in range(8):
        regret.simulate(interview, [0.5, -0.3, 0.2], questions=1)
        errors.append(interview.nondominated.error)
        assert len(interview.nondominated) <= 8
    assert (np.diff(errors) <= 1e-9).all()
    assert errors[-1] < 0.05 * errors[0] == 0.05 * first.error


def test_options_that_cannot_work_are_refused():
    problem = samples.random_problem(5, 4, rng=0)
    with pytest.raises(InputError, match="Did you mean 'mixed-integer'"):
        regret.solve(problem, method="mixed integer")
    with pytest.raises(LimitError, match="20 weights"):
        regret.solve(problem, method="vertices")
    with pytest.raises(InputError, match="needs flat rewards"):
        regret.solve(samples.servers(), method="branch-and-bound")
    with pytest.raises(InputError, match="another problem"):
        regret.solve(problem, method=regret.Nondominated(awkward_features(1)))
