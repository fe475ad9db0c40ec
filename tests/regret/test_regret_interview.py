import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu import mdp, regret
from tonttu.core import InputError
from tonttu.regret import Interview, Problem, Question, samples
from tonttu.regret.proposals import Proposal

HEATER = Problem(mdp.MDP([[[1], [1]]], [[0, -1]], 0.9), {"warmth": [[0, 1]]}, low=0, high=4)


def small(seed=0):
    return samples.random_problem(6, 3, features=3, rng=seed)


@pytest.mark.parametrize("strategy", regret.STRATEGIES)
@pytest.mark.parametrize("kind", regret.KINDS)
def test_true_answers_lower_a_bound_that_stays_true(strategy, kind):
    interview = Interview(small(), slip=0, strategy=strategy, kinds=kind)
    trace = regret.simulate(interview, questions=6, rng=1)
    assert (trace.losses <= trace.regrets + 1e-6).all()
    assert (np.diff(trace.regrets) <= 2e-3 * trace.regrets[:-1]).all()
    assert trace.regrets[-1] < 0.7 * trace.regrets[0]
    assert {reply.question.kind for reply in interview.history} == {kind}
    assert_allclose(regret.solve(interview.narrowed).max_regret, trace.regrets[-1], 2e-3, 1e-6)


@pytest.mark.parametrize("strategy", regret.STRATEGIES)
def test_no_strategy_gets_stuck_on_flat_rewards(strategy):
    interview = Interview(samples.random_problem(4, 2, rng=0), slip=0, strategy=strategy)
    trace = regret.simulate(interview, questions=40, until=0.01, rng=0)
    assert trace.regrets[-1] <= 0.01 * trace.regrets[0]


def test_a_comparison_without_a_price_is_of_the_two_policies_as_they_are():
    model = small().model.with_rewards(np.random.default_rng(0).normal(size=(6, 3)) / 4)
    problem = Problem(model, small().features[:, :-1], -1, 1)
    interview = Interview(problem, slip=0, kinds="policies", priced=False)
    question, weights = interview.ask(), [0.3, -0.2, 0.9]
    truth = problem.model_at(weights)
    first, second = (
        truth.start @ mdp.evaluate(truth, p).values for p in question.about["policies"]
    )
    assert_allclose(question.direction(problem) @ problem.point(weights), first - second, 1e-5)


def test_a_trajectory_is_worth_its_discounted_features():
    question = Interview(small(), kinds="trajectories").ask()
    features = small().features[:, :-1].reshape(6, 3, 3)
    steps = question.about["trajectories"][0]
    assert_allclose(question.first, sum(0.95**t * features[s, a] for t, (s, a) in enumerate(steps)))


def test_a_factor_is_compared_on_its_own_weights():
    problem = samples.servers(2, 2)
    question = Interview(problem, kinds="factor").ask()
    differing = np.flatnonzero(question.first - question.second)
    assert {problem.names[at][0] for at in differing} == {question.about["factor"]}


def test_the_largest_gap_is_halved():
    problem = Problem(small().model, small().features[:, :-1], [0, -6, 0], [1, 2, 3])
    question = Interview(problem, slip=0, strategy="largest-gap", kinds="bound").ask()
    assert question.text == "Is the weight of feature 1 at least -2?"


def test_current_solution_ignores_a_wide_weight_that_changes_nothing():
    features = {"warmth": [[0, 1]], "rent": [[1, 1]]}
    problem = Problem(HEATER.model, features, 0, {"warmth": 4, "rent": 100})
    for strategy in "current-solution", "evoi", "worst-case-evoi":
        assert "warmth" in Interview(problem, slip=0, strategy=strategy, kinds="bound").ask().text


def test_looking_ahead_finds_two_questions_that_only_help_together():
    model = mdp.MDP([[[1], [1]]], [[0, 0]], 0)
    problem = Problem(model, {"a": [[0, 1]], "b": [[0, 0]]}, -1, 1)
    # Two like answers to these settle the sign of a. The two others hardly add to each other.
    together = [Question({"a": 1, "b": 1.5}), Question({"a": 1, "b": -1.5})]
    alone = [Question({"a": 1}, price=price) for price in (0.6, 0.601)]
    chosen = [Interview(problem, slip=0, lookahead=n).ask(together + alone) for n in (1, 2)]
    assert [question.price > 0 for question in chosen] == [True, False]


def test_one_doubtful_answer_gives_bayes_rule():
    interview = Interview(HEATER, slip=0.2)
    interview.answer("first", Question({"warmth": 1}, price=2))
    assert_allclose(interview.advice.weights, 0.8 * 3 + 0.2 * 1, atol=0.08)
    # Heating loses 10 (1 - w) below w = 1, where the density is 0.1, so 5% lies below w = 0.5.
    assert 5 < interview.advice.bound < 7
    assert_allclose(interview.bound_at([3]), interview.advice.bound, 0.05)
    assert 27 < interview.bound_at([0]) <= 30


def test_a_prior_is_followed():
    interview = Interview(HEATER, prior=lambda weights: -2 * weights[:, 0])
    assert_allclose(interview.fair_price({"warmth": 1}), np.log(2) / 2, atol=0.05)


def test_likely_weights_keep_to_an_equality():
    limits = [regret.Constraint([1, 1, 1], at_least=1, at_most=1)]
    interview = Interview(
        Problem(small().model, small().features[:, :-1], 0, 1, constraints=limits)
    )
    assert_allclose(interview.fair_price([1, 1, 1], share=[0, 1]), 1)
    assert_allclose(interview.fair_price([1, 0, 0]), 1 - 0.5**0.5, atol=0.04)


def test_the_bound_holds_for_most_people_who_slip():
    traces = [regret.simulate(Interview(small()), questions=8, rng=seed) for seed in range(16)]
    assert (
        np.mean([trace.losses <= trace.regrets + 1e-9 for trace in traces if trace.questions == 8])
        > 0.88
    )


def test_no_preference_leaves_a_slab_and_skip_leaves_all():
    interview = Interview(HEATER, slip=0)
    interview.answer("skip", Question({"warmth": 2}, price=3))
    assert interview.ask() is None
    assert_allclose(interview.solution.max_regret, 7.5, 2e-3)
    interview.answer("no preference", Question({"warmth": 1}, price=1, margin=0.1))
    assert_allclose(interview.solution.max_regret, 0.5, 2e-3)


def test_the_best_of_the_callers_questions_is_asked_once():
    interview = Interview(HEATER)
    offers = [
        Question({"warmth": 10}, price=price, about={"euros": price}) for price in (10, 35, 50)
    ]
    assert interview.ask(offers).about == {"euros": 10}
    interview.answer("second")
    assert interview.ask(offers).about == {"euros": 35}
    interview.answer("second")
    assert interview.ask(offers) is None


@pytest.mark.parametrize("slip", [0, 0.1])
def test_an_interview_resumes_and_undoes(tmp_path, slip):
    interview = Interview(small(), slip=slip)
    first, question = interview.advice.bound, interview.ask()
    interview.answer("first")
    interview.observe(Question([1, 0, 0]), slip=0.25)
    waiting = interview.ask()
    interview.save(tmp_path / "answers.json")
    resumed = Interview.load(small(), tmp_path / "answers.json")
    assert resumed.to_data() == json.loads(json.dumps(interview.to_data()))
    assert resumed.ask().text == waiting.text
    assert_allclose(resumed.advice.bound, interview.advice.bound, 0.15)
    assert resumed.undo().text == resumed.ask().text == question.text
    assert [reply.asked for reply in resumed.history] == [False]
    assert_allclose(resumed.advice.bound, first, 0.3)
    with pytest.raises(InputError, match="no answer to undo"):
        resumed.undo()


def test_a_comparison_shows_the_difference_between_large_amounts():
    close = Proposal("occupancy", np.array([1234.51, 0]), np.array([1234.49, 0]), lambda: "ABC")
    assert close.question(HEATER, 1024.5).text.split("\n")[1:] == [
        "1. A (warmth: 1234.51); it costs 1024.5 more",
        "2. B (warmth: 1234.49)",
    ]


def test_answers_in_conflict_are_named_and_not_taken():
    interview = Interview(small(), slip=0)
    interview.answer("first", Question([1, 0, 0], [0, 1, 0], 0.5, text="Tea or coffee?"))
    interview.answer("first", Question([0, 0, 1], text="Cake?"))
    with pytest.raises(regret.Conflict) as caught:
        interview.answer("second", Question([1, 0, 0], price=-0.75, text="Tea?"))
    assert caught.value.conflicting == (
        "answer 1, 'first' to 'Tea or coffee?'",
        "answer 3, 'second' to 'Tea?'",
        "weight 1 is at least -1",
    )
    assert interview.asked == 2


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"version": 2}, "format version 2"),
        ({"weights": ["cold"]}, "was about the weights"),
        ({"history": [{}]}, "'question' is missing"),
        ({"history": 3}, "damaged"),
        ({"pending": {"first": [1, 2]}}, "must have 1 numbers"),
        ({"slip": 0.5}, "below 0.5"),
        ({"strategy": ["evoi"]}, "no strategy"),
        ({"method": None}, "no method"),
    ],
)
def test_damaged_data_is_refused(change, fault):
    with pytest.raises(InputError, match=fault):
        Interview.from_data(HEATER, Interview(HEATER).to_data() | change)
