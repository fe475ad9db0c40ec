import json
import pickle
from functools import cache

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from tonttu import mdp, pomdp
from tonttu.belief import ImpossibleReading
from tonttu.core import InputError, LimitError, ModelError
from tonttu.pomdp import POMDP


@cache
def tiger_value():
    """Listen until one side leads by two roars, then open: a linear system over the lead."""
    rate, right = 0.95, 0.85
    again = right**2 + (1 - right) ** 2
    prize = (10 * right**2 - 100 * (1 - right) ** 2) / again
    system = [[1, -rate, 0], [-rate * (1 - again), 1, -rate * again], [-rate, 0, 1]]
    return np.linalg.solve(system, [-1, -1, prize])[0]


def copies(model, count):
    """Go round `count` copies of a model, which is worth the same and has a block for each."""
    turn = np.roll(np.eye(count), 1, axis=1)
    return POMDP(
        scipy.sparse.kron(turn, model.transitions),
        np.tile(model.observations, (1, count, 1)),
        np.tile(model.rewards, (count, 1)),
        model.discount,
        start=np.kron(np.eye(count)[0], model.start),
    )


@pytest.mark.parametrize(("method", "gap"), [("point-based", 1e-7), ("exact", 0.3)])
def test_the_tiger_has_its_closed_form_value(tiger, method, gap):
    found = pomdp.solve(tiger, method=method, gap=gap)
    assert found.converged
    assert found.lower - 1e-9 <= tiger_value() <= found.upper + 1e-9 <= found.lower + gap + 1e-9
    assert [found.action([p, 1 - p]) for p in (0.5, 0.85, 0.97, 0.03)] == [0, 0, 2, 1]


@pytest.mark.parametrize("seed", range(12))
def test_bounds_hold_the_exact_value_at_every_stage(random_model, seed):
    model = random_model(seed, actions=2 + seed % 2)
    exact = pomdp.solve(model, method="exact", gap=1e-3)
    assert exact.converged
    for trials in (0, 1, 5, 50, None):
        found = pomdp.solve(model, gap=1e-5, iterations=trials, rng=seed)
        assert found.lower <= exact.upper + 1e-9
        assert found.upper >= exact.lower - 1e-9
    assert found.converged
    assert pomdp.solve(model, method="qmdp").upper >= exact.lower


@pytest.mark.parametrize("seed", range(6))
def test_no_upper_bound_ever_falls_below_a_lower_one(random_model, seed):
    model = random_model(seed, states=(8, 70)[seed % 2], actions=3, observations=4, discount=0.9)
    runs = [pomdp.solve(model, gap=1e-6, iterations=60, rng=rng) for rng in range(3)]
    assert max(run.lower for run in runs) <= min(run.upper for run in runs) + 1e-9


@pytest.mark.parametrize("method", ["point-based", "exact"])
@pytest.mark.parametrize("seed", range(5))
def test_an_unfinished_policy_earns_its_lower_bound(random_model, by_tree, method, seed):
    model, steps = random_model(seed, states=4, actions=3, discount=0.3), 9
    found = pomdp.solve(model, method=method, gap=1e-12, iterations=1 + seed % 3)
    beyond = 0.3**steps * abs(model.rewards).max() / 0.7
    assert found.lower - beyond <= by_tree(model, steps, found) <= found.upper + beyond


@pytest.mark.parametrize("seed", range(8))
def test_what_a_vector_promises_is_kept_by_those_that_follow_it(random_model, seed):
    """That is why a policy earns its bound. The last action pays only in an unlikely state."""
    base = random_model(seed, states=4, actions=3, discount=0.9)
    moves, rewards = base.transitions.toarray().reshape(4, 3, 4), base.rewards.copy()
    moves[:, 2], rewards[:, 2] = np.eye(4), [-50, -50, -50, 5]
    model = copies(POMDP(moves, np.ones((3, 4, 1)), rewards, 0.9), 30)
    moves = model.transitions.toarray().reshape(120, 3, 120)
    for trials in (5, 20, 80):
        found = pomdp.solve(model, iterations=trials, gap=1e-9)
        later = np.array([[found.value(after) for after in by_action] for by_action in moves])
        for states, values, actions in found.stages[0]:
            assert (values <= (model.rewards + 0.9 * later)[states][:, actions].T + 1e-9).all()


def test_a_policy_keeps_the_blind_plans_that_its_own_never_needed(tiger):
    """Other blocks' vectors may go on with them. Here one pays only in a state never believed."""
    moves, sensor = np.zeros((3, 4, 3)), np.full((4, 3, 2), 0.5)
    moves[:2, :3, :2] = tiger.transitions.toarray().reshape(2, 3, 2)
    moves[2, :3, 0], moves[:, 3], sensor[:3, :2] = 1, np.eye(3), tiger.observations
    rewards = [[-1, -100, 10, -99], [-1, 10, -100, -99], [0, 0, 0, 9]]
    found = pomdp.solve(POMDP(moves, sensor, rewards, 0.95, start=[0.5, 0.5, 0]), gap=1e-9)
    assert (found.action([0, 0, 1]), found.value([0, 0, 1])) == (3, pytest.approx(9 / 0.05))


@pytest.mark.parametrize("trials", [3, 100])
def test_a_policy_earns_its_lower_bound_in_simulation(random_model, trials):
    model = random_model(4, states=12, actions=4, observations=3, discount=0.8)
    found = pomdp.solve(model, iterations=trials)
    returns = pomdp.simulate(model, found, steps=40, episodes=120, rng=1)
    noise = 4 * returns.std() / len(returns) ** 0.5
    assert found.lower - noise <= returns.mean() <= found.upper + noise
    worst = pomdp.solve(POMDP(model.transitions, model.sensing, -model.rewards, 0.8), iterations=3)
    assert pomdp.simulate(model, worst, steps=40, episodes=20, rng=1).mean() < found.lower - noise


@pytest.mark.parametrize("seed", range(5))
def test_a_finite_horizon_equals_the_tree_of_histories(random_model, by_tree, seed):
    model = random_model(seed, observations=3, discount=(1, 0.9)[seed % 2])
    found = pomdp.solve(model, horizon=4)
    assert_allclose([found.lower, found.upper, by_tree(model, 4, found)], by_tree(model, 4), 1e-7)
    with pytest.raises(InputError, match="steps are 0 to 3"):
        found.action(model.start, 4)


def test_every_method_is_optimal_when_everything_is_seen(random_model):
    hidden = random_model(3, states=5)
    model = POMDP(hidden.transitions, [np.eye(5)] * 2, hidden.rewards, 0.9, visible=range(5))
    known = mdp.solve(mdp.MDP(model.transitions, model.rewards, 0.9))
    for method in pomdp.METHODS:
        found = pomdp.solve(model, method=method)
        assert found.upper == pytest.approx(known.values.mean(), abs=2e-3)
        assert [found.action(belief) for belief in np.eye(5)] == known.policy.tolist()


def test_blocks_change_no_value(tiger, by_tree):
    model = copies(tiger, 40)
    found = pomdp.solve(model, iterations=5000)
    assert len(found.stages[0]) == 40
    assert found.lower <= tiger_value() <= found.upper <= found.lower + 1e-3
    assert by_tree(model, 200, found) >= found.lower - 2e-3


@pytest.mark.parametrize("is_seen", [False, True])
def test_a_start_that_spans_blocks_keeps_its_value(tiger, by_tree, is_seen):
    ring = copies(tiger, 35)
    sensor = [np.kron(np.eye(35), table) for table in tiger.observations]
    visible = np.arange(70) // 2 * is_seen
    model = POMDP(ring.transitions, sensor, ring.rewards, 0.5, visible=visible)
    alone = pomdp.solve(POMDP(tiger.transitions, tiger.sensing, tiger.rewards, 0.5), gap=1e-6)
    found = pomdp.solve(model, gap=1e-4, iterations=20_000)
    assert len(found.stages[0]) >= 35
    assert_allclose([found.lower, found.upper, by_tree(model, 20, found)], alone.lower, atol=3e-4)


def test_a_belief_that_the_start_cannot_lead_to_is_refused():
    stay = np.eye(70)
    found = pomdp.solve(POMDP(stay[:, None], stay[None], np.ones((70, 1)), 0.5, start=stay[0]))
    assert found.value(stay[0]) == pytest.approx(2, abs=1e-3)
    with pytest.raises(InputError, match="cannot lead to this belief"):
        found.action(stay[1])


@pytest.mark.parametrize("method", pomdp.METHODS)
def test_a_discount_of_zero_takes_the_best_reward(tiger, method):
    found = pomdp.solve(POMDP(tiger.transitions, tiger.sensing, tiger.rewards, 0), method=method)
    assert (found.upper, found.action(tiger.start)) == (pytest.approx(-1, abs=1e-3), 0)


def test_each_limit_is_named_and_leaves_true_bounds(random_model):
    model = random_model(1, states=10, actions=3, observations=3, discount=0.95)
    better = pomdp.solve(model, iterations=100)
    for status, options in [
        ("time limit", {"seconds": 0}),
        ("time limit", {"seconds": 0, "method": "exact"}),
        ("iteration limit", {"iterations": 2}),
        ("memory limit", {"memory_mb": 0}),
        ("memory limit", {"memory_mb": 0.3}),
    ]:
        found = pomdp.solve(model, gap=1e-9, **options)
        assert (found.status, found.converged) == (status, False)
        assert found.lower <= better.upper
        assert found.upper >= better.lower
        assert found.action(model.start) in range(3)
    with pytest.raises(LimitError, match="time for 0 of the horizon's 5 steps"):
        pomdp.solve(model, horizon=5, seconds=0)


def test_the_same_seed_gives_the_same_answer(random_model):
    model = random_model(2, states=9, actions=3, discount=0.95)
    one, other = (pomdp.solve(model, iterations=30, gap=1e-9, seconds=None) for _ in range(2))
    assert (one.lower, one.upper) == (other.lower, other.upper)


def test_ctrl_c_gives_the_answer_so_far(tiger):
    def interrupt(now):
        raise KeyboardInterrupt

    with pytest.raises(pomdp.Interrupted) as stop:
        pomdp.solve(tiger, progress=interrupt)
    found = stop.value.solution
    assert found.status == "interrupted"
    assert -21 < found.lower <= tiger_value() <= found.upper < 100


@pytest.mark.parametrize("options", [{}, {"horizon": 3}])
def test_a_saved_policy_comes_back_to_the_last_digit(tiger, tmp_path, options):
    found = pomdp.solve(copies(tiger, 2 if options else 33), **options)
    found.save(tmp_path / "policy.json")
    for again in (pomdp.Solution.load(tmp_path / "policy.json"), pickle.loads(pickle.dumps(found))):
        assert repr(again) == repr(found)
        np.testing.assert_equal(again.stages, found.stages)
    with pytest.raises(InputError, match="other states"):
        found.check_fits(tiger)


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"stages": []},
        {"stages": [[{"states": [0, 5], "actions": [0], "values": "A" * 22 + "=="}]]},
        {"stages": [[{"states": [0, 1], "actions": [0], "values": "AAAA"}]]},
        {"stages": [[7]]},
        {"lower": None},
        {"states": 10**12},
    ],
)
def test_a_damaged_policy_is_refused(tiger, tmp_path, damage):
    pomdp.solve(tiger).save(path := tmp_path / "policy.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(InputError, match=r"policy\.json: "):
        pomdp.Solution.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exakt"}, "Did you mean 'exact'"),
        ({"gap": 0}, "above 0"),
        ({"seconds": float("nan")}, "0 or more"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 2, "method": "qmdp"}, "only the exact"),
    ],
)
def test_wrong_options_are_refused(tiger, options, message):
    with pytest.raises(InputError, match=message):
        pomdp.solve(tiger, **options)


def test_faulty_models_are_refused_in_their_own_names():
    names = {"state_names": ["in"], "action_names": ["wait"]}
    for moves, sensor, reward, message in [
        (0.9, 1, 0, "transitions from 'in' under 'wait' sum to 0.9"),
        (1, -1, 0, "observations on reaching 'in' under 'wait' include -1"),
        (1, 1, np.nan, "reward in 'in' under 'wait'"),
        (1, 1, -np.inf, "'in'"),
    ]:
        with pytest.raises(ModelError, match=message):
            POMDP([[[moves]]], [[[sensor]]], [[reward]], 0.9, **names)
    with pytest.raises(ModelError, match="every action must be available"):
        POMDP([[[1], [1]]], [[[1]], [[1]]], [[0, -np.inf]], 0.9)
    with pytest.raises(InputError, match="discount of 1 needs a horizon"):
        pomdp.solve(POMDP([[[1]]], [[[1]]], [[1]], 1))


def test_a_belief_follows_bayes_rule(tiger):
    once = tiger.update(tiger.start, "listen", "roar-left")
    assert_allclose(tiger.update(once, 0, 0), np.array([0.85**2, 0.15**2]) / 0.745)
    assert_allclose(tiger.update(once, "listen", None), once)
    assert_allclose(tiger.update(once, "open-left", "roar-left"), 0.5)
    with pytest.raises(InputError, match="Did you mean 'roar-left'"):
        tiger.update(once, "listen", "roar-lft")
    with pytest.raises(ImpossibleReading, match="observation 1 after 0"):
        POMDP([[[1]]], [[[1, 0]]], [[0]], 0.5).update([1], 0, 1)
