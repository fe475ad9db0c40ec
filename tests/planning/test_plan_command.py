"""`tonttu plan`, run as a user runs it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tonttu import planning
from tonttu.cli import main
from tonttu.cli.plan import Method

EXAMPLES = Path(__file__).parents[2] / "examples" / "planning"


@pytest.fixture
def plan(tmp_path, monkeypatch, capsys):
    """Runs the command on a copy of an example. It returns (exit, out, err)."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(name, options=""):
        files = [f"{name}/domain.pddl", f"{name}/problem.pddl"]
        monkeypatch.setattr(sys, "argv", ["tonttu", "plan", *files, *options.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_small_task_prints_the_competitions_format_without_loading_numba():
    files = sorted((EXAMPLES / "rooms").iterdir())
    command = [sys.executable, "-X", "importtime", "-m", "tonttu", "plan", *files]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == (
        "(light bathroom)\n(move someone bedroom bathroom)\n(be-happy someone bathroom)\n"
        "; cost = 3 (unit cost)\n"
    )
    assert " numba" not in done.stderr


def test_the_command_offers_every_method():
    assert tuple(Method) == planning.METHODS


@pytest.mark.parametrize("method", planning.METHODS)
def test_what_a_method_prints_passes_the_check(plan, method):
    code, out, _ = plan("film-night", f"--method {method} --draw plan.dot")
    assert (code, out.splitlines()[-1]) == (0, "; cost = 243 (general cost)")
    assert "(start-projector)" in Path("plan.dot").read_text()
    Path("plan.txt").write_text(out)
    assert plan("film-night", "--check plan.txt") == (0, "valid, at a cost of 243\n", "")


def test_each_outcome_has_its_own_exit_code(plan):
    assert plan("rooms", "--seconds 1e-9") == (
        4,
        "",
        "gave up: reached the time limit of 1e-09 s\n",
    )
    Path("plan.txt").write_text("0: (LIGHT bedroom)")
    fault = "invalid: step 1, (light bedroom), needs (has-light bedroom)\n"
    assert plan("rooms", "--check plan.txt") == (5, fault, "")
    problem = Path("rooms/problem.pddl")
    problem.write_text(problem.read_text().replace("(has-light bathroom)", ""))
    code, out, _ = plan("rooms", "--json")
    assert (code, json.loads(out)["status"]) == (3, "unsolvable")
    problem.write_text(problem.read_text().replace("happy", "hapy"))
    assert plan("rooms")[0].startswith("error: rooms/problem.pddl:6:11: the goal uses unknown")


def test_json_holds_the_structure_of_each_kind_of_plan(plan):
    def found(name, options=""):
        return json.loads(plan(name, f"--json {options}")[1])["plan"]

    assert found("rooms")["steps"][0] == {"action": "light", "arguments": ["bathroom"]}
    assert found("film-night", "--method graphplan")["layers"] == [[0, 1, 2], [3], [4]]
    ordered = found("rooms", "--method partial-order")
    assert ordered["orderings"] == [[0, 1], [1, 2]]
    assert {"producer": 0, "literal": "(lit bathroom)", "consumer": 1} in ordered["links"]
    branch = found("keys")["branch"]
    assert (branch["observed"], branch["if_true"]["branch"]) == ("(keys-in hall)", None)


def test_a_branching_plan_is_drawn_and_is_not_mistaken_for_a_sequence(plan):
    code, out, _ = plan("keys", "--draw plan.svg")
    assert (code, out.splitlines()[:3]) == (
        0,
        ["(look hall)", "if (keys-in hall):", "  (take hall)"],
    )
    assert "(keys-in hall)?" in Path("plan.svg").read_text()
    Path("plan.txt").write_text(out)
    assert "plan.txt:2:1: a branching plan" in plan("keys", "--check plan.txt")[0]


def test_a_picture_cannot_replace_an_input(plan):
    assert "named for another file" in plan("rooms", "--draw rooms/domain.pddl")[0]
