import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tonttu import regret
from tonttu.mdp import MDP
from tonttu.regret import Constraint, Problem

MOVES = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]]
MODEL = MDP(MOVES, [[0, -1], [2, 2]], 0.9, terminal={"end": 2}, state_names=[("hall", 1), "end"])
FEATURES = {"warmth": [[0, 1], [0, 0]], ("noise", 2): [[1, 0], [0, 0]]}
RANKED = Constraint({"warmth": 2, ("noise", 2): -1}, at_least=0, at_most=3, name="ranked")


@pytest.mark.parametrize(
    "problem",
    [
        Problem(MODEL, FEATURES, 0, {"warmth": 4}, constraints=[RANKED], factors={"a": ["warmth"]}),
        Problem.flat(MODEL, 0, [[1, 2], [3, 4]], constraints=[Constraint([1, 1, 0, 0], at_most=2)]),
    ],
    ids=["features", "flat"],
)
def test_a_written_problem_reads_back_the_same(problem, tmp_path):
    regret.write(problem, tmp_path / "problem.json")
    copy = regret.read(tmp_path / "problem.json")
    assert (list(copy.names), copy.is_flat) == (list(problem.names), problem.is_flat)
    assert (repr(copy.factors), copy.weights.labels) == (
        repr(problem.factors),
        problem.weights.labels,
    )
    assert_array_equal(copy.model.terminal, [False, True])
    point = problem.point(np.arange(1, 1 + len(problem.names)))
    assert_array_equal(copy.rewards(point), problem.rewards(point))
    for side in "low", "high", "cuts":
        assert_allclose(getattr(copy.weights, side), getattr(problem.weights, side), atol=1e-12)
