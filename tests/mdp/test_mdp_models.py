import json
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from tonttu.core import InputError, LimitError, ModelError
from tonttu.mdp import (
    MDP,
    Solution,
    evaluate,
    explore,
    from_table,
    read,
    solve,
    solve_horizon,
    write,
)

EXAMPLES = Path(__file__).parents[2] / "examples" / "mdp"


def test_the_grid_world_has_the_textbooks_utilities(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["grid_world.py", str(tmp_path / "grid.png")])
    example = runpy.run_path(str(EXAMPLES / "grid_world.py"), run_name="__main__")
    assert capsys.readouterr().out.split()[:12] == [
        *["0.811558", "0.867808", "0.917808", "1.000000"],
        *["0.761558", "wall", "0.660274", "-1.000000"],
        *["0.705308", "0.655308", "0.611416", "0.387925"],
    ]
    assert [example["solution"].action((x, 1)) for x in (1, 2, 3, 4)] == ["up", *["left"] * 3]
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ModelError, match="can be repeated for ever"):
        solve(example["world"](0.01))


def test_the_example_files_are_solved():
    assert solve(read(EXAMPLES / "boiler.json")).action("worn") == "service"
    assert solve(read(EXAMPLES / "room.json")).value("warm") == pytest.approx(420 / 29)


def test_an_unavailable_action_is_never_taken_whatever_its_row_holds():
    moves, rewards = [[[np.nan], [1]]], [[np.nan, -5]]
    solution = solve(MDP(moves, rewards, 0.5, available=[[False, True]]))
    assert solution.worth(0) == {1: pytest.approx(-10)}
    with pytest.raises(ModelError, match="no action is available in 'stuck'"):
        MDP(moves, [[-np.inf, -np.inf]], 0.5, state_names=["stuck"])


def test_other_rewards_leave_the_first_model_alone():
    model = MDP([[[1], [1]]], [[1, -np.inf]], 0.5)
    assert solve(model.with_rewards([[2, 9]])).values == pytest.approx([4])
    assert solve(pickle.loads(pickle.dumps(model))).values == pytest.approx([2])


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.9, "warm", 0)], "transitions from 'cold' under 'heat' sum to 0.9, not 1"),
        ([], "transitions from 'cold' under 'heat' sum to 0, not 1"),
        ([(1.5, "warm", 0), (-0.5, "warm", 0)], "from 'cold' under 'heat' include -0.5"),
        ([(1, "warm", np.nan)], "the reward in 'cold' under 'heat' is nan"),
        ([(1, "wram", 0)], "leads to 'wram', which is not a state. Did you mean 'warm'"),
        ([("warm", 1)], "an outcome of 'cold' under 'heat' is"),
        ([(1, ["warm"], 0)], "with a hashable state"),
        (1, "needs a list of outcomes"),
    ],
)
def test_a_wrong_table_is_refused_in_its_own_names(outcomes, message):
    with pytest.raises(ModelError, match=message):
        from_table({"cold": {"heat": outcomes}, "warm": {}}, 0.9)


def test_sizes_past_the_limits_are_refused_before_they_are_allocated():
    with pytest.raises(LimitError, match="raise most_states"):
        explore(0, ["count"], lambda n, _: [(1, n + 1, 0)], 0.9, most_states=100)
    with pytest.raises(LimitError, match="pairs of a state and an action"):
        MDP(scipy.sparse.coo_array((10**11, 10**10)), np.broadcast_to(0.0, (10**10, 10)), 0.9)
    with pytest.raises(LimitError, match="action values"):
        solve_horizon(MDP([[[1]]], [[1]], 1), 10**12)


def test_a_model_and_its_solution_come_back_from_files_to_the_last_digit(tmp_path):
    rng, names = np.random.default_rng(1), ["sauna", ("ä", 2), 7, None]
    moves, rewards = rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2))
    rewards[0, 1] = -np.inf
    model = MDP(moves, rewards, 1 / 3, terminal=[("ä", 2)], start=7, state_names=names)
    write(model, tmp_path / "model.json")
    again = read(tmp_path / "model.json")
    assert (again.transitions != model.transitions).nnz == 0
    assert (again.discount, again.state_names) == (1 / 3, tuple(names))
    for field in "rewards", "available", "terminal", "start":
        assert_array_equal(getattr(again, field), getattr(model, field))
    unproved = solve(model.with_discount(1), iterations=0)
    for solution in solve(model), solve_horizon(model, 2), unproved:
        solution.save(tmp_path / "policy.json")
        loaded = Solution.load(tmp_path / "policy.json")
        assert (loaded.error_bound, loaded.action(7)) == (solution.error_bound, solution.action(7))
        assert_allclose(loaded.action_values, solution.action_values, rtol=0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has format version 2"),
        ('"discount"', '"discont"', "Did you mean 'discount'"),
        ("0.99,", "0.99", "model.json:6:3: not valid JSON"),
        ('"replace"', '"repair"', "'repair' is given twice"),
        ("0.85", "0.8", "from 'worn' under 'run' sum to 0.95"),
        ("-2500", "NaN", "'broken' under 'replace' is nan"),
        ('"start": "sound"', '"start": "Sound"', "Did you mean 'sound'"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "model.json").write_text((EXAMPLES / "boiler.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "model.json")


@pytest.mark.parametrize(
    "junk", [None, "x", -1, 1e400, 10**310, [], [[]], [{}], {"sound": []}, [[0] * 4]]
)
def test_junk_under_any_key_is_read_or_refused_with_the_files_name(tmp_path, junk):
    path, model = tmp_path / "file.json", read(EXAMPLES / "room.json")
    write(model, tmp_path / "written.json")
    solve(model).save(tmp_path / "saved.json")
    sources = dict.fromkeys([*EXAMPLES.glob("*.json"), tmp_path / "written.json"], read)
    faults = []
    for source, reader in (sources | {tmp_path / "saved.json": Solution.load}).items():
        data = json.loads(source.read_text())
        for key in *data, "terminal":
            path.write_text(json.dumps(data | {key: junk}))
            try:
                reader(path)
            except InputError as error:
                faults.append(str(error))
    assert len(faults) > 20
    assert all(fault.startswith(str(path)) for fault in faults)


LAP = {"start": {"go": [(1, "goal", 1)]}, "goal": {"go": [(1, "start", 0)]}}


def test_one_terminal_state_needs_no_list():
    assert solve(from_table(LAP, 0.5, terminal="goal")).values.tolist() == [1, 0]
    explored = explore("start", ["go"], lambda s, a: LAP[s][a], 0.5, terminal="goal")
    assert solve(explored).values.tolist() == [1, 0]


@pytest.mark.parametrize("mask", [[0, 0, 1], [1, 0], [False, True], [0, 0]])
def test_terminal_states_may_be_marked_by_ones_and_zeros(mask, tmp_path):
    stay, rewards = np.eye(len(mask))[:, None].tolist(), [[1]] * len(mask)
    assert MDP(stay, rewards, 0.5, terminal=mask).terminal.tolist() == mask
    data = {"discount": 0.5, "transitions": stay, "rewards": rewards, "terminal": mask}
    (path := tmp_path / "m").write_text(json.dumps({"format": "tonttu mdp", "version": 1} | data))
    assert read(path).terminal.tolist() == mask


@pytest.mark.parametrize("names", [None, [False, True], [1, 0]])
def test_two_terminal_states_are_not_read_back_as_a_mask(names, tmp_path):
    model = MDP(np.eye(2)[:, None], [[1], [2]], 0.5, terminal=[True, True], state_names=names)
    write(model, tmp_path / "m")
    assert read(tmp_path / "m").terminal.all()


@pytest.mark.parametrize(
    ("slip", "fault"),
    [
        (lambda: from_table(LAP, 0.5, terminal=["gaol"]), "nowhere in the table. Did you mean"),
        (
            lambda: explore((0, 0), ["go"], lambda *_: [(1, (3, 2), 1)], 0.5, terminal=(3, 2)),
            r"give \[\(3, 2\)\]",
        ),
        (lambda: from_table({(3, 2): {}}, 0.5, terminal=(3, 2)), "terminal must list states"),
        (lambda: explore([0, 0], ["go"], lambda *_: [], 0.5), "must be hashable"),
        (lambda: explore(0, ["go"], lambda *_: None, 0.5), "needs a list of outcomes, not None"),
        (lambda: solve("room.json"), "an MDP is needed"),
        (lambda: solve_horizon(from_table(LAP, 1), 2, final={"goal": 1}), "order of `state_names`"),
        (lambda: evaluate(m := from_table(LAP, 0.5), solve_horizon(m, 2)), "policy for each step"),
    ],
)
def test_a_usual_slip_is_named(slip, fault):
    with pytest.raises(InputError, match=fault):
        slip()
