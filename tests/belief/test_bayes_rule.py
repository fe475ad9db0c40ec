import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from tonttu.belief import DiscreteFilter, ImpossibleReading, condition, forward_step
from tonttu.core import InputError, ModelError

CLOSE = {"close": {"open": {"open": 0.1, "shut": 0.9}, "shut": {"shut": 1}}}
SIGHT = {"open": {"far": 0.6, "near": 0.4}, "shut": {"far": 0.3, "near": 0.7}}


def door(**changes):
    parts = {"transitions": CLOSE, "observations": SIGHT} | changes
    return DiscreteFilter({"open": 0.5, "shut": 0.5}, **parts)


def test_a_positive_test_for_a_rare_illness_leaves_it_unlikely():
    assert condition([0.008, 0.992], [0.98, 0.03])[0] == pytest.approx(0.00784 / 0.0376)


def test_a_weak_reading_overturns_a_strong_prior_on_its_nineteenth_repeat():
    belief, leaders = [0.99, 0.01], []
    for _ in range(19):
        belief = condition(belief, [0.07, 0.09])
        leaders.append(belief.argmax())
    assert leaders == [0] * 18 + [1]


@pytest.mark.parametrize("scale", [1e-310, 1, 1e200])
def test_only_the_ratio_of_likelihoods_matters(scale):
    assert_allclose(condition([0.5, 0.5], [3 * scale, scale]), [0.75, 0.25])


@pytest.mark.parametrize(
    ("belief", "likelihood", "error", "message"),
    [
        ([1, 0], [0, 1], ImpossibleReading, "no state"),
        ([0.5, 0.4], [1, 1], ModelError, "sum to 0.9, not 1"),
        ([0.5, 0.5], [1, np.nan], ModelError, "likelihoods include nan"),
        ([0.5, 0.5], [1], ModelError, "shape"),
        (["a", "b"], [1, 1], ModelError, "real numbers"),
    ],
)
def test_bayes_rule_refuses_what_it_cannot_answer(belief, likelihood, error, message):
    with pytest.raises(error, match=message):
        condition(belief, likelihood)


def test_a_forward_step_equals_the_matrix_formula_at_every_size_and_stays_in_bounds():
    rng = np.random.default_rng(0)
    for states in [*range(1, 100), 330]:
        belief, likelihood = rng.dirichlet(np.ones(states)), rng.random(states)
        transition = rng.dirichlet(np.ones(states), size=states)
        padded, joint = np.full(states + 2, np.nan), belief @ transition * likelihood
        evidence = forward_step(belief, transition, likelihood, padded[1:-1])
        assert evidence == pytest.approx(joint.sum(), rel=1e-12)
        assert_allclose(padded, [np.nan, *joint / joint.sum(), np.nan], rtol=1e-12)


def test_an_impossible_forward_step_leaves_the_prediction():
    out, swap = np.empty(2), np.array([[0.0, 1.0], [1.0, 0.0]])
    assert forward_step(np.array([1.0, 0.0]), swap, np.array([1.0, 0.0]), out) == 0
    assert out.tolist() == [0, 1]


def test_another_kernel_can_step_forward_without_losing_or_inventing_a_state():
    @njit
    def repeat(belief, transition, likelihood, out):
        for _ in range(5000):
            forward_step(belief, transition, likelihood, out)
            belief, out = out, belief

    belief = np.array([0.5, 0.5, 0])
    repeat(belief, np.eye(3), np.array([0.9, 0.1, 1]), np.empty(3))
    assert belief.tolist() == [1, 1e-200, 0]


def test_the_door_is_believed_as_the_fractions_say():
    tracker = door()
    tracker.update("far")
    assert tracker.belief == pytest.approx({"open": 2 / 3, "shut": 1 / 3})
    tracker.weigh({"open": 0.5, "shut": 0.6})
    assert tracker.belief["open"] == pytest.approx(5 / 8)
    tracker.predict("close")
    assert tracker.belief == pytest.approx({"open": 1 / 16, "shut": 15 / 16})
    assert tracker.log_likelihood == pytest.approx(np.log(0.24))


def test_a_shared_blood_type_leaves_guilt_at_one_in_eight_thousand():
    suspect = DiscreteFilter({"guilty": 1 / 800_000, "innocent": 1 - 1 / 800_000})
    suspect.weigh({"guilty": 1, "innocent": 0.01})
    assert round(1 / suspect.belief["guilty"], -1) == 8000


def test_hindsight_knows_that_a_door_seen_open_was_open_all_along():
    tracker = door(observations={"open": {"far": 0.5, "near": 0.5}, "shut": {"near": 1}})
    readings, actions = ["near", None, "far"], ["close"] * 3
    assert tracker.filter(readings, actions=actions)["open"][0] == pytest.approx(1 / 39)
    assert tracker.smooth(readings, actions=actions)["open"][0] == pytest.approx(1)
    assert tracker.viterbi(readings, actions=actions) == ["open"] * 3


def test_a_filter_with_no_transitions_stays_where_it_is():
    tracker = door(transitions=None)
    tracker.predict()
    assert tracker.belief == pytest.approx({"open": 0.5, "shut": 0.5})


def test_an_impossible_observation_is_named_and_changes_nothing():
    tracker = door(observations={"open": {"far": 1}, "shut": {"near": 1}})
    tracker.update("far")
    with pytest.raises(ImpossibleReading, match="'near'"):
        tracker.update("near")
    assert tracker.belief == {"open": 1, "shut": 0}
    assert tracker.log_likelihood == pytest.approx(np.log(0.5))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: door().predict("clsoe"), "unknown action 'clsoe'. Did you mean 'close'?"),
        (lambda: door().predict(), "unknown action None. There are ['close']"),
        (lambda: door().update(["far"]), "unknown observation ['far']"),
        (lambda: door().update("Far"), "unknown observation 'Far'. Did you mean 'far'?"),
        (lambda: door(observations={"open": {"far": 1}}), "no row for the state 'shut'"),
        (lambda: door(observations=SIGHT | {"opne": {}}), "Did you mean 'open'?"),
        (lambda: door(observations=[[1], [1]]), "must be a mapping"),
        (
            lambda: door(transitions={"kick": {"open": {"open": 0.9}, "shut": {"shut": 1}}}),
            "transitions from 'open' under 'kick' sum to 0.9, not 1",
        ),
        (
            lambda: door(transitions={"kick": {"open": {"ajar": 1}, "shut": {"shut": 1}}}),
            "transitions under 'kick' use the unknown state 'ajar'",
        ),
    ],
)
def test_mistakes_are_told_in_the_users_names(mistake, message):
    with pytest.raises(InputError) as caught:
        mistake()
    assert message in str(caught.value)


def test_transitions_need_no_action():
    moves = {"rain": {"rain": 0.7, "sun": 0.3}, "sun": {"rain": 0.2, "sun": 0.8}}
    weather = DiscreteFilter({"rain": 1, "sun": 0}, transitions=moves)
    assert_allclose(weather.filter([None, None])["rain"], [0.7, 0.55])
