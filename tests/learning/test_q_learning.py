import json
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

from tonttu.core import InputError, LimitError
from tonttu.home.simulator.environment import LightingEnvironment
from tonttu.learning import Decay, QLearner, Softmax, train
from tonttu.mdp import MDP, evaluate, from_table, simulate, solve


def sample(discount=0.9):
    rng = np.random.default_rng(1)
    available = rng.random((12, 3)) < 0.7
    available[:, 1] = True
    moves, rewards = rng.dirichlet(np.full(12, 0.2), (12, 3)), rng.normal(size=(12, 3))
    return MDP(moves, rewards - 1, discount, available=available, terminal={3: 2.0})


@pytest.mark.parametrize("discount", [0.9, 1])
@pytest.mark.parametrize(
    "exploration",
    [0.5, Decay(1, 0.3, 1e4, "linear"), Decay(1, 0.3, 1e4, "exponential"), Softmax(3.0)],
)
def test_practice_reaches_the_solvers_optimum(discount, exploration):
    model = sample(discount)
    learner, best = QLearner.for_model(model, exploration=exploration, rng=1), solve(model)
    learner.practise(model, 2_000_000)
    assert_allclose(learner.action_values, best.action_values, atol=0.25)
    assert_allclose(evaluate(model, learner.action_values.argmax(1)).values, best.values, atol=0.05)
    assert learner.visits.sum() == 2_000_000
    assert not learner.visits[~model.available].any()


def test_a_log_of_random_actions_teaches_the_optimum():
    model = sample()
    run = simulate(
        model, model.available / model.available.sum(1)[:, None], steps=9, episodes=6000, rng=2
    )
    columns = run.states[:, :-1], run.actions, run.rewards, run.states[:, 1:], run.states[:, 1:] < 0
    learner = QLearner.for_model(model, rng=1)
    learner.replay(zip(*(column[run.actions >= 0] for column in columns), strict=True), passes=10)
    assert_allclose(learner.action_values, solve(model).action_values, atol=0.2)


def test_nothing_is_expected_after_the_end_but_something_is_after_a_cut():
    learner = QLearner(2, 1, discount=0.5, learning_rate=1, initial=10)
    learner.update(0, 0, 1, 1, True)
    assert learner.worth(0) == {0: 1}
    learner.update(0, 0, 1, 1)
    assert learner.worth(0) == {0: 6}


def test_masks_bind_both_the_choice_and_what_is_expected_next():
    learner = QLearner(None, "abc", discount=1, learning_rate=1, allowed=lambda _: "ab", rng=1)
    learner.update("next", "a", 9, None, True)
    assert {learner.choose("next") for _ in range(50)} == {"a", "b"}
    for mask in ["b", "c"], [False, True, True], np.array([0, 1, 1], np.int8):
        assert {learner.choose("next", mask) for _ in range(50)} == {"b"}
    assert learner.update("first", "a", 0, "next", allowed=["b"]) == 0
    with pytest.raises(InputError, match="no action is allowed in 'next'"):
        learner.choose("next", ["c"])


@pytest.mark.parametrize(
    ("exploration", "share"),
    [
        (0.2, 0.1),
        (Decay(1, 0, 1), 1 / 8),
        (Decay(1, 0, 1, "exponential"), 1 / 16),
        (Decay(1, 0, 3, "linear"), 1 / 4),
        (Softmax(0.5), 1 / (1 + np.e**2)),
        (Softmax(0), 0),
    ],
)
def test_the_worse_action_is_tried_as_often_as_the_schedule_says(exploration, share):
    learner = QLearner(1, 2, exploration=exploration, rng=3)
    learner.replay([(0, 1, 1.0, 0, True)], passes=3)
    assert Counter(learner.choose(0) for _ in range(30_000))[0] == pytest.approx(
        3e4 * share, rel=0.1
    )


def test_an_adopted_model_is_followed_and_then_corrected():
    model = from_table({"dusk": {"off": [(1, "dusk", 0)], "on": [(1, "dusk", -1)]}}, 0.5)
    learner = QLearner(None, ["on", "off"], discount=0.5)
    learner.adopt(solve(model), visits=5)
    learner.update("dusk", "off", -3, "dusk")
    assert learner.best("dusk") == "off"
    learner.replay([("dusk", "off", -3, "dusk")] * 5)
    assert learner.best("dusk") == "on"


@pytest.mark.parametrize("states", [None, [("ä", 1), "b"]])
def test_a_saved_learner_goes_on_as_the_original_does(tmp_path, states):
    first = QLearner(states, "xyz", exploration=Softmax(Decay(2, 1, 3)), allowed=lambda _: "xy")
    first.save(tmp_path / "q.json")
    assert QLearner.load(tmp_path / "q.json").state_names == first.state_names
    first.replay([(("ä", 1), "x", 1 / 3, "b"), ("b", "y", 0.1, "b")], passes=2)
    first.save(tmp_path / "q.json")
    second, first.rng = QLearner.load(tmp_path / "q.json", rng=1), np.random.default_rng(1)
    for learner in first, (second := pickle.loads(pickle.dumps(second))):
        for _ in range(20):
            learner.update("b", learner.choose("b"), 1, ("ä", 1))
    assert (first.action_values == second.action_values).all()
    saved = json.loads((tmp_path / "q.json").read_text())
    for key in saved.keys() - {"softmax", "growing"}:
        (tmp_path / "q.json").write_text(json.dumps(saved | {key: [{}, "?"]}))
        with pytest.raises(InputError, match=r"q\.json"):
            QLearner.load(tmp_path / "q.json")


def test_a_wrong_step_is_refused_and_teaches_nothing():
    learner = QLearner(["dark", "lit"], ["off", "on"])
    for row, message in [
        (("drak", "on", 1, "lit"), "Did you mean 'dark'"),
        (("dark", "up", 1, "lit"), "no action 'up'"),
        (("dark", "on", np.nan, "lit"), "not nan"),
        (("dark", "on", 1, "dim"), "no state 'dim'"),
    ]:
        with pytest.raises(InputError, match=message):
            learner.update(*row)
        with pytest.raises(InputError, match=f"row 2 .*{message}"):
            learner.replay([("dark", "on", 1, "lit"), row])
    assert not learner.visits.any()
    with pytest.raises(LimitError):
        QLearner(10**9, 10**3)
    with pytest.raises(InputError, match="learning rate must stay from 0 to 1"):
        QLearner(1, 1, learning_rate=2)


def test_it_finds_the_shortest_way_past_gymnasiums_cliff():
    cliff, learner = gymnasium.make("CliffWalking-v1"), QLearner(48, 4, discount=1, rng=1)
    train(learner, cliff, steps=20_000)
    assert train(learner, cliff, episodes=1, steps=99, learn=False) == [-13]


def test_an_environments_mask_is_obeyed():
    taxi = gymnasium.make(next(name for name in gymnasium.registry if name.startswith("Taxi")))
    assert min(train(QLearner(None, 6, rng=1), taxi, episodes=5)) >= -200  # No wrong drop-off.


def test_continuous_observations_need_rounding():
    pole, learner = gymnasium.make("CartPole-v1"), QLearner(None, 2, rng=1)
    with pytest.raises(InputError, match="give `observe`"):
        train(learner, pole, episodes=1)
    assert len(train(learner, pole, episodes=3, observe=lambda seen: seen[3] > 0)) == 3


def test_the_home_is_an_environment_in_which_learning_beats_never_switching():
    home = LightingEnvironment(room="kitchen")
    check_env(home, skip_render_check=True)
    learner = QLearner(None, ["off", "on"], discount=0.9, rng=1)
    train(learner, home, episodes=12)
    learned = np.mean(train(learner, home, episodes=2, learn=False))
    for fixed in "off", "on":
        stubborn = QLearner(None, ["off", "on"], allowed=lambda _, fixed=fixed: [fixed], rng=1)
        assert learned > np.mean(train(stubborn, home, episodes=2, learn=False)) / 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_log_may_be_a_data_frame(frame):
    learner = QLearner(None, ["off", "on"], discount=0, rng=1)
    learner.replay(frame({"s": ["a", "a"], "a": ["on", "off"], "r": [2, -1], "next": ["a", "b"]}))
    assert learner.worth("a") == {"off": -1, "on": 2}


def test_a_reward_too_large_for_a_float_is_refused():
    with pytest.raises(InputError, match="a reward must be a number within"):
        QLearner(1, 1).update(0, 0, 10**400, 0)
