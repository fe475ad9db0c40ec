import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu import mdp, regret
from tonttu.core import InputError, ModelError
from tonttu.networks import Decision, DynamicNetwork, Utility, Variable, previous
from tonttu.regret import Constraint, Problem

EXAMPLES = Path(__file__).parents[2] / "examples" / "regret"
MODEL = mdp.MDP([[[1], [1]]], [[0, 0]], 0.9)
FEATURES = {"a": [[1, 0]], "b": [[0, 1]], "c": [[1, 1]]}
FLAT = {
    "transitions": [[[1], [1]]],
    "start": [1],
    "discount": 0.9,
    "reward_low": [[0, 0]],
    "reward_high": [[1, 1]],
}


def test_an_empty_polytope_names_only_the_constraints_in_conflict():
    limits = [
        Constraint({"a": 1, "b": -1}, at_least=1, name="a beats b"),
        Constraint({"a": 1, "c": 1}, at_most=50),
        Constraint({"b": 1, "c": -1}, at_least=1, name="b beats c"),
        Constraint({"c": 1, "a": -1}, at_least=0),
    ]
    with pytest.raises(regret.Conflict, match=r": a beats b; b beats c; constraint 4$"):
        Problem(MODEL, FEATURES, 0, 9, constraints=limits)
    with pytest.raises(regret.Conflict, match="'b' is at least 3; 'b' is at most 2"):
        Problem(MODEL, FEATURES, [0, 3, 0], 2)
    with pytest.raises(regret.Conflict, match=r": constraint 1$"):
        Problem(MODEL, FEATURES, 0, 2, constraints=[Constraint(0, at_least=1)])


def test_a_small_conflict_is_not_hidden_by_a_large_bound():
    limits = [Constraint({"a": 1, "b": 1}, at_least=0.0021)]
    with pytest.raises(regret.Conflict, match="constraint 1; 'a' is at most"):
        Problem(MODEL, FEATURES, 0, [0.001, 0.001, 1e9], constraints=limits)


def test_an_unbounded_polytope_names_the_weight_and_its_constraints():
    limits = [Constraint({"a": 1, "b": -1}, at_least=0, name="a beats b")]
    with pytest.raises(ModelError, match="'a' can grow for ever in spite of a beats b"):
        Problem(MODEL, FEATURES, 0, {"b": 1, "c": 1}, constraints=limits)


def test_constraints_can_stand_in_for_bounds():
    problem = Problem(MODEL, FEATURES, 0, constraints=[Constraint(1, at_most=2)])
    assert_allclose(problem.weights.high, 2)
    assert_allclose(regret.solve(problem).max_regret, 10, 1e-5)


def test_local_tables_add_up_like_the_networks_utilities():
    def house(*utilities):
        rows, start = [[[1, 0], [0.2, 0.8]], [[0.3, 0.7], [0, 1]]], []
        step = [Decision("boiler", ["off", "on"]), *utilities]
        for name in "hall", "study":
            start.append(Variable(name, ["cold", "warm"], [1, 0]))
            step.append(Variable(name, ["cold", "warm"], rows, [previous(name), "boiler"]))
        return mdp.FactoredMDP(DynamicNetwork(start=start, step=step), 0.9)

    bill, table = Utility("bill", [0, -1], ["boiler"]), [[0, 1], [2, 4]]
    scopes = {"comfort": ["study"], "noise": ["boiler", "hall"]}
    low, high = {"comfort": [0, 3], "noise": table}, {"comfort": 5, "noise": table}
    problem = Problem.local(house(bill), scopes, low, high)
    truth = house(
        bill,
        Utility("comfort", [0, 3], [previous("study")]),
        Utility("noise", table, ["boiler", previous("hall")]),
    )
    assert problem.names[3] == ("noise", "off", "warm")
    assert_allclose(problem.model_at(problem.weights.low).rewards, truth.rewards)
    assert regret.solve(problem).converged
    with pytest.raises(InputError, match="Did you mean 'study'"):
        Problem.local(house(bill), {"comfort": ["studdy"]}, 0, 1)


def written(tmp_path, data):
    (path := tmp_path / "model.json").write_text(json.dumps(data))
    return path


def test_a_file_needs_no_header_and_takes_a_matrix_of_constraints(tmp_path):
    assert_allclose(regret.solve(regret.read(written(tmp_path, FLAT))).policy, [[0.5, 0.5]])
    limited = FLAT | {"constraints": {"A": [[1, -1]], "b": [0]}}
    assert_allclose(regret.solve(regret.read(written(tmp_path, limited))).policy, [[0, 1]])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"reward_hi": 1}, "Did you mean 'reward_high'"),
        ({"version": 2}, "version 2"),
        ({"reward_high": [[1, None]]}, r"\(0, 1\) can grow for ever"),
        ({"reward_high": [[1], [1]]}, r"must have shape \(1, 2\)"),
        ({"reward_high": [[1, np.nan]]}, "must be a number"),
        ({"reward_high": "much"}, "high bound"),
        ({"reward_low": [[2, 0]]}, "no reward fits"),
        ({"discount": 1}, "discount below 1"),
        ({"features": [[[1], [1]]]}, "takes no 'reward_low'"),
        ({"constraints": {"A": [[1, 1]]}}, "'constraints' must be"),
        ({"constraints": [{"coefficients": [1, 1]}]}, "needs at_least or at_most"),
        ({"constraints": [{"coefficients": 1, "at_least": 9, "name": 5}]}, "no reward fits"),
        ({"transitions": [[1]]}, "must have shape"),
    ],
)
def test_a_bad_file_is_refused_with_its_name(tmp_path, change, fault):
    with pytest.raises(InputError, match=f"model.json: .*{fault}"):
        regret.read(written(tmp_path, FLAT | change))


def test_the_example_shows_a_falling_error(capsys):
    runpy.run_path(str(EXAMPLES / "nondominated.py"))
    lines = capsys.readouterr().out.splitlines()[2:]
    errors = [float(line.split("error is")[1].split(",")[0]) for line in lines]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.05 * errors[0]
