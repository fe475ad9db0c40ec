"""The crowd filter, against the exact HMM over every combination of its members' states."""

from functools import reduce
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.belief import HMM, Filter, ImpossibleReading
from tonttu.belief.crowd import Crowd
from tonttu.core import InputError

STATES, SENSORS = 4, 3
ALARMS = np.full(SENSORS, 0.001)


def world(members, steps, seed=0):
    """Members who wander between three rooms and the outside, and what the sensors read."""
    rng = np.random.default_rng(seed)
    moves = 0.95 * np.eye(STATES) + 0.05 * rng.dirichlet(np.ones(STATES), STATES)
    fires = 0.002 + 0.5 * np.eye(STATES, SENSORS)
    places, seen = np.zeros(members, int), []
    for _ in range(steps):
        places = (rng.random((members, 1)) > moves[places].cumsum(axis=1)).sum(axis=1)
        seen.append(rng.random(SENSORS) > (1 - ALARMS) * (1 - fires[places]).prod(axis=0))
    seen = np.where(rng.random((steps, SENSORS)) < 0.05, -1, seen)
    return np.full((members, STATES), 1 / STATES), moves, fires, seen


def exact(start, moves, fires):
    combinations = np.array(list(product(range(STATES), repeat=len(start))))
    silent = (1 - ALARMS) * (1 - fires[combinations]).prod(axis=1)
    joint = reduce(np.kron, [moves] * len(start))
    hmm = HMM(reduce(np.kron, start) @ joint, joint, [np.c_[s, 1 - s] for s in silent.T])
    return hmm, (combinations[:, :, None] == np.arange(STATES)).any(axis=1)


def test_one_member_is_exactly_a_hidden_markov_model():
    start, moves, fires, seen = world(1, 300)
    crowd, (hmm, _) = Crowd(start, moves, fires, ALARMS), exact(start, moves, fires)
    assert_allclose(crowd.smooth(seen)[:, 0], hmm.smooth(seen), atol=1e-12)
    assert_allclose(crowd.filter(seen, advance=True)[:, 0], hmm.filter(seen), atol=1e-12)
    assert crowd.log_likelihood == pytest.approx(hmm.log_likelihood(seen))


@pytest.mark.parametrize("members", [2, 3])
@pytest.mark.parametrize("method", ["filter", "smooth"])
def test_keeping_members_in_order_is_near_exact_and_fixed_names_are_not(members, method):
    start, moves, fires, seen = world(members, 1500)
    hmm, occupied = exact(start, moves, fires)
    truth = getattr(hmm, method)(seen) @ occupied

    def error(alike):
        beliefs = getattr(Crowd(start, moves, fires, ALARMS, alike=alike), method)(seen)
        assert_allclose(beliefs.sum(axis=2), 1)
        return np.abs(1 - (1 - beliefs).prod(axis=1) - truth)[:, :SENSORS].mean()

    assert error(members) < min(0.03, 0.3 * error(1))


def test_a_member_of_another_kind_takes_the_firings_that_only_it_can_cause():
    fires = [[[0.5, 0]] * 2] * 2 + [[[0, 0], [0, 0.5]]]
    crowd = Crowd([[0.5, 0.5]] * 3, np.eye(2), fires, alike=2)
    assert_allclose(crowd.filter([[0, 1]])[0], [[0.5, 0.5], [0.5, 0.5], [0, 1]])


def test_expected_counts_recover_the_model_that_made_the_readings():
    start, moves, fires, seen = world(2, 8000)
    counts = Crowd(start, moves, fires, ALARMS).expected_counts(seen)
    assert counts.transitions.sum() == pytest.approx(2 * len(seen))
    moved, read = counts.transitions[0], counts.readings.sum(axis=0)
    assert_allclose(moved / moved.sum(axis=1, keepdims=True), moves, atol=0.012)
    assert_allclose(read[..., 1] / read.sum(axis=2), fires, atol=0.03)


def test_stepping_by_hand_gives_the_same_as_the_whole_sequence():
    start, moves, fires, seen = world(2, 40)
    actions = np.random.default_rng(1).integers(2, size=(40, 2))
    whole, steps = (
        Crowd(start, [moves, moves.T @ moves / (moves.T @ moves).sum(1)[:, None]], fires, ALARMS)
        for _ in "ab"
    )
    assert isinstance(steps, Filter)
    for action, reading, belief in zip(
        actions, seen, whole.filter(seen, actions=actions, advance=True), strict=True
    ):
        steps.predict(action)
        steps.update(reading)
        assert_allclose(steps.belief, belief, atol=1e-12)
    assert steps.log_likelihood == pytest.approx(whole.log_likelihood)


def test_an_impossible_reading_is_an_error_that_changes_nothing():
    crowd = Crowd([[1, 0]], np.eye(2), [[0], [0.5]])
    with pytest.raises(ImpossibleReading, match="step 1"):
        crowd.filter([[0], [1], [0]], advance=True)
    assert (crowd.belief.tolist(), crowd.log_likelihood) == ([[1, 0]], 0)


@pytest.mark.parametrize(
    ("attempt", "fault"),
    [
        (lambda: Crowd([1, 0], np.eye(2), [[0], [0]]), r"start must have shape \(members"),
        (lambda: Crowd([[1, 0]], np.eye(3), [[0], [0]]), r"must end in \(2, 2\)"),
        (lambda: Crowd([[1, 0]], np.eye(2) / 2, [[0], [0]]), "from 0 under 0 sum to 0.5"),
        (lambda: Crowd([[1, 0]], np.eye(2), [[0], [1]]), "from 0 to below 1"),
        (lambda: Crowd([[1, 0]], np.eye(2), [[0], [0]], alike=2), "alike must be from 1"),
        (lambda: Crowd([[1, 0]], np.eye(2), [[0], [0]]).filter([[0], [2]]), "step 1 has"),
        (lambda: Crowd([[1, 0]], np.eye(2), [[0], [0]]).predict(1), "actions must be from 0 to 0"),
    ],
)
def test_a_wrong_model_or_reading_is_refused(attempt, fault):
    with pytest.raises(InputError, match=fault):
        attempt()
