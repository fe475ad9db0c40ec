"""Online search, the decider, the command and the example."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from tonttu import mdp, pomdp
from tonttu.agent import Agent, Event, Guard
from tonttu.agent.pomdp import POMDPDecider
from tonttu.belief import ImpossibleReading
from tonttu.cli.solve import solve
from tonttu.core import InputError
from tonttu.pomdp import POMCP


@pytest.mark.parametrize("seed", range(3))
def test_online_search_nears_the_value_of_the_tree(random_model, by_tree, seed):
    model = random_model(seed, actions=3)
    planner = POMCP.of(model, depth=3, exploration=1, particles=4000, rng=seed)
    action = planner.action(simulations=6000)
    assert planner.worth()[action] == pytest.approx(by_tree(model, 3), abs=0.1)


def test_online_search_listens_until_it_is_sure(tiger):
    planner = POMCP.of(tiger, depth=2, rng=1)
    assert planner.action() == "listen"
    planner.update("listen", "roar-left")
    assert np.mean(planner.particles) == pytest.approx(0.15, abs=0.05)
    for _ in range(3):
        planner.update("listen", "roar-left")
    assert planner.action(simulations=5000) != "open-left"
    assert planner.worth()["open-left"] < -80


def test_online_search_keeps_to_legal_actions_and_uses_its_guides():
    def walk(place, move, rng):
        assert place + move >= 0
        return place + move, place + move, float(place + move == 12), place + move == 12

    def legal(place):
        return [-1, 0, 1] if place else [0, 1]

    for guide in ({"rollout": lambda place, rng: 1}, {"estimate": lambda at: 0.9 ** (11 - at)}):
        planner = POMCP(walk, lambda rng: 0, legal, discount=0.9, particles=1, rng=0, **guide)
        assert planner.action(simulations=2) == 1
        assert planner.worth() == pytest.approx({0: 0.9**12, 1: 0.9**11})


def test_an_observation_that_no_particle_explains_is_an_error_unless_revived():
    parts = (lambda state, action, rng: (state, state, 0, False)), (lambda rng: "a"), ["wait"]
    planner = POMCP(*parts, discount=0.5, particles=2)
    with pytest.raises(ImpossibleReading, match="'b' after 'wait'"):
        planner.update("wait", "b")
    assert planner.particles == ["a", "a"]
    planner = POMCP(*parts, discount=0.5, particles=2, revive=lambda old, do, seen, rng: [seen])
    planner.update("wait", "b")
    assert planner.particles == ["b"]


def test_a_decider_opens_a_door_after_two_roars_and_says_why(tiger):
    decider = POMDPDecider("hand", "ear", tiger, pomdp.solve(tiger))
    agent = Agent([decider], Guard({"hand": None}))
    heard = ["roar-left", "unavailable", "roar-left", "roar-right"]
    sent = list(agent.run([(t, Event("ear", value)) for t, value in enumerate(heard)], 9))
    assert [(c.time, c.value) for c in sent] == [(0, "listen"), (2, "open-right"), (3, "listen")]
    assert sent[1].reason.text == "The likeliest state is left, at 97%."
    assert sent[1].reason.belief["right"] == pytest.approx(0.15**2 / 0.745)


def test_a_timed_decider_believes_by_the_action_that_the_guard_left(tiger):
    decider = POMDPDecider("hand", "ear", tiger, pomdp.solve(tiger), seconds=10)
    agent = Agent([decider], Guard({"hand": ["listen"]}))
    list(agent.run([(0, Event("ear", "roar-left"))], until=45))
    assert decider.action == "open-right"
    assert decider.belief[0] == pytest.approx(0.85**4 / (0.85**4 + 0.15**4))


def test_the_decider_and_the_command_import_nothing_heavy():
    code = "import sys, tonttu.agent.pomdp, tonttu.cli.solve; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def run(*arguments):
    app = typer.Typer()
    app.command()(solve)
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_the_command_solves_a_pomdp_and_saves_its_policy(tiger_file, tmp_path):
    assert "worth 19.37" in run(tiger_file).stdout
    facts = json.loads(run(tiger_file, "--json", "--policy", tmp_path / "p.json").stdout)
    assert (facts["status"], facts["action"]) == ("converged", "listen")
    assert pomdp.Solution.load(tmp_path / "p.json").lower == facts["lower"]
    facts = json.loads(run(tiger_file, "--json", "--horizon", 2, "--discount", 1).stdout)
    assert facts["lower"] == pytest.approx(-2)
    with pytest.raises(InputError, match="named for another file"):
        run(tmp_path / "p.json", "--policy", tmp_path / "p.json")


def test_the_command_solves_an_mdp(tmp_path):
    swap = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    names = {"state_names": ["[red]cold", "warm"], "action_names": ["stay", "swap"]}
    mdp.write(mdp.MDP(swap, [[0, 0], [1, 0]], 0.9, **names), path := tmp_path / "model")
    assert "[red]cold" in run(path, "--policy", tmp_path / "p.json").stdout
    assert mdp.Solution.load(tmp_path / "p.json").action("warm") == "stay"
    facts = json.loads(run(path, "--json").stdout)
    assert (facts["actions"], facts["values"]) == (["swap", "stay"], pytest.approx([9, 10]))
    assert json.loads(run(path, "--json", "--horizon", 2).stdout)["values"] == [0.9, 1.9]


def test_ctrl_c_prints_and_saves_the_answer_so_far(tiger_file, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("rich.status.Status.update", interrupt)
    result = run(tiger_file, "--json", "--policy", tmp_path / "p.json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (130, "interrupted")
    assert pomdp.Solution.load(tmp_path / "p.json").lower < 19.37


def test_the_tiger_example_runs(tiger_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tiger.py", str(tmp_path / "tiger.png")])
    runpy.run_path(str(tiger_file.with_suffix(".py")))
    assert "left at 97%: open-right" in capsys.readouterr().out
    assert (tmp_path / "tiger.png").stat().st_size > 5000


def test_a_belief_may_be_given_by_name():
    stay, names = np.eye(2)[:, None].repeat(2, axis=1), ["left", "right"]
    hints = [[[0.8, 0.2], [0.2, 0.8]]] * 2
    model = pomdp.POMDP(stay, hints, np.eye(2), 0.5, start="right", state_names=names)
    assert model.start.tolist() == [0, 1]
    assert model.update({"right": 0.5, "left": 0.5}, 0, 0) == pytest.approx([0.8, 0.2])
    assert pomdp.solve(model, method="qmdp").action({"right": 0.9, "left": 0.1}) == 1
    with pytest.raises(InputError, match=r"the chances of the belief sum to 0\.5"):
        model.update({"left": 0.5}, 0, 0)


@pytest.mark.parametrize("result", [(0, "seen", 1), (0, ["seen"], 1, False), None])
def test_a_simulator_with_the_wrong_result_is_told_the_right_one(result):
    with pytest.raises(InputError, match="next state, observation, reward, ended"):
        POMCP(lambda *_: result, lambda _: 0, ["go"], discount=0.9)
