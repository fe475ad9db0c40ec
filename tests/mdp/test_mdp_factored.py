import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.core import LimitError
from tonttu.mdp import MDP, METHODS, FactoredMDP, evaluate, occupancy, solve, solve_horizon
from tonttu.networks import Decision, DynamicNetwork, Utility, Variable, previous


def tangled(discount):
    """Return a model with links inside a step and two decisions, and its dense form by einsum."""
    rng = np.random.default_rng(1)
    shapes = {"w": (2, 2), "x": (2, 3, 2, 3), "y": (3, 2, 7), "z": (2, 7, 2)}
    w, x, y, z = (rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for shape in shapes.values())
    early, late = rng.normal(size=(3, 2)), rng.normal(size=(2, 7, 2))
    sizes = {"x": 3, "y": 7, "z": 2}
    network = DynamicNetwork(
        start=[Variable(n, range(k), np.eye(k)[1]) for n, k in {"w": 2, **sizes}.items()],
        step=[
            Decision("a", ["off", "on"]),
            Decision("b", ["shut", "open"]),
            Variable("x", range(3), x, ["w", previous("x"), "a"]),
            Variable("w", range(2), w, [previous("z")]),
            Variable("y", range(7), y, ["x", "b"]),
            Variable("z", range(2), z, [previous("z"), previous("y")]),
            Utility("early", early, [previous("x"), "b"]),
            Utility("late", late, ["w", "y", "a"]),
        ],
    )
    joint = np.einsum("zW,WxaX,XbY,zyZ->xyzabWXYZ", w, x, y, z)
    rewards = np.einsum("xyzabWXYZ,WYa->xyzab", joint, late) + early[:, None, None, None, :]
    dense = MDP(joint.sum(axis=5).reshape(42, 4, 42), rewards.reshape(42, 4), discount)
    return FactoredMDP(network, discount), dense


@pytest.mark.parametrize("method", METHODS)
def test_a_factored_model_equals_its_dense_form(method):
    factored, dense = tangled(0.95)
    found, exact = solve(factored, method=method), solve(dense, tolerance=1e-10)
    assert np.abs(found.values - exact.values).max() - 1e-10 <= found.error_bound <= 1e-6
    assert list(factored.state_names) == [*itertools.product(range(3), range(7), range(2))]
    assert found.action((2, 6, 1)) == factored.action_names[exact.policy[-1]]


def test_policies_and_horizons_work_on_a_factored_model():
    (factored, dense), policy = tangled(0.9), np.arange(42) % 4
    assert_allclose(factored.flatten().transitions.toarray(), dense.transitions.toarray())
    assert_allclose(evaluate(factored, policy).values, evaluate(dense, policy).values, atol=2e-6)
    assert_allclose(occupancy(factored, policy), occupancy(dense, policy, start=17), atol=1e-12)
    assert_allclose(solve_horizon(factored, 4).values, solve_horizon(dense, 4).values)


def lamps(count):
    step = [Decision("power", ["off", "on"]), Utility("bill", [0, -0.1 * count], ["power"])]
    rows = [[[0.9, 0.1], [0.4, 0.6]], [[0.3, 0.7], [0.1, 0.9]]]
    for lamp in map(str, range(count)):
        step.append(Variable(lamp, [0, 1], rows, [previous(lamp), "power"]))
        step.append(Utility(f"light {lamp}", [0, 1], [lamp]))
    start = [Variable(str(lamp), [0, 1], [1, 0]) for lamp in range(count)]
    return FactoredMDP(DynamicNetwork(start=start, step=step), 0.99)


def test_a_model_with_eight_billion_transitions_is_solved_without_listing_them():
    model = lamps(16)
    assert solve(model).value((0,) * 16) == pytest.approx(16 * solve(lamps(1)).value((0,)))
    with pytest.raises(LimitError, match="transitions to list"):
        model.flatten()
    with pytest.raises(LimitError, match="pairs of a state and an action"):
        lamps(40)
