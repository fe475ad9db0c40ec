"""What every filter promises. Each case is a filter, with readings and actions that suit it."""

import copy
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tonttu.belief import (
    HMM,
    DiscreteFilter,
    DynamicFilter,
    DynamicNetwork,
    ExtendedKalmanFilter,
    Filter,
    Gaussian,
    HMMFilter,
    ImpossibleReading,
    KalmanFilter,
    ParticleFilter,
    Track,
    UnscentedKalmanFilter,
    previous,
)
from tonttu.core import InputError
from tonttu.networks import Decision, Variable

MOVES = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.3, 0.7], [0.5, 0.5]]])
SIGHT = np.array([[0.7, 0.3, 0], [0.1, 0.9, 0]])
NOISES = {"process_noise": 1, "observation_noise": 1, "mean": 0, "covariance": 1}
SYMBOLS, ACTIONS = [0, 1, 1, None, 0, 1], [1, 0, 0, 1, 0, 1]


class Case(NamedTuple):
    build: Callable[[], Any]
    readings: list[Any] = SYMBOLS
    impossible: Any = np.inf


def by_name(rows):
    return {state: dict(enumerate(row)) for state, row in enumerate(rows)}


def drift(state, action, rng=None):
    return state / 2 + action + (rng.normal(size=len(state)) if rng else 0)


def closeness(particles, reading):
    return -((particles - reading) ** 2) / 2


def network():
    first = Variable("x", [0, 1], [0.5, 0.5])
    later = Variable("x", [0, 1], MOVES, ["a", previous("x")])
    step = [later, Variable("z", [0, 1, 2], SIGHT, ["x"]), Decision("a", [0, 1])]
    return DynamicFilter(DynamicNetwork(start=[first], step=step))


def discrete():
    moves = dict(enumerate(map(by_name, MOVES)))
    return DiscreteFilter({0: 0.5, 1: 0.5}, transitions=moves, observations=by_name(SIGHT))


CASES = {
    "discrete": Case(discrete, impossible=2),
    "hmm": Case(lambda: HMMFilter(HMM([0.5, 0.5], MOVES, SIGHT)), impossible=2),
    "network": Case(network, [{"z": symbol} for symbol in SYMBOLS], {"z": 2}),
    "mixed hmm": Case(
        lambda: HMMFilter(HMM([0.5, 0.5], MOVES, [SIGHT, Gaussian([0, 1], 1)])),
        [[symbol, step / 4] for step, symbol in enumerate(SYMBOLS)],
        [2, 0.5],
    ),
    "kalman": Case(lambda: KalmanFilter(transition=0.5, control=1, observation=1, **NOISES)),
    "extended": Case(lambda: ExtendedKalmanFilter(transition=drift, observation=np.sin, **NOISES)),
    "unscented": Case(
        lambda: UnscentedKalmanFilter(transition=drift, observation=np.sin, **NOISES)
    ),
    "particle": Case(
        lambda: ParticleFilter(np.zeros(200), transition=drift, log_density=closeness, rng=0)
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def flat(belief):
    """Return a belief's numbers, or those of a sequence of beliefs with a row for each step."""
    if isinstance(belief, Track):
        return np.hstack([belief.means, belief.covariances[:, 0]])
    if not isinstance(belief, dict):
        return belief
    parts = [
        flat(part) if isinstance(part, dict) else np.array([part]).T for part in belief.values()
    ]
    return np.hstack(parts)


def now(tracker):
    if hasattr(tracker, "belief"):
        return flat(tracker.belief)
    return np.append(tracker.mean, tracker.covariance)


def walk(tracker, readings, actions=ACTIONS):
    beliefs = []
    for reading, action in zip(readings, actions, strict=False):
        tracker.predict(action)
        tracker.update(reading)
        beliefs.append(now(tracker))
    return np.array(beliefs)


def test_a_whole_sequence_equals_its_steps_and_leaves_the_filter_alone(case):
    tracker = case.build()
    assert isinstance(tracker, Filter)
    whole = flat(tracker.filter(case.readings, actions=ACTIONS))
    assert tracker.log_likelihood == 0
    assert_allclose(whole, walk(tracker, case.readings), atol=1e-12)


def test_readings_may_be_a_table_with_gaps(case):
    table = pd.DataFrame(case.readings)
    if isinstance(case.build(), HMMFilter):
        table = table.convert_dtypes()
    elif not isinstance(case.build(), DynamicFilter):
        table = table[0]
    expected = flat(case.build().filter(case.readings, actions=ACTIONS))
    assert_allclose(flat(case.build().filter(table, actions=pd.Series(ACTIONS))), expected)


def test_filtering_never_sees_the_future(case):
    whole = flat(case.build().filter(case.readings, actions=ACTIONS))
    assert_allclose(flat(case.build().filter(case.readings[:3], actions=ACTIONS[:3])), whole[:3])


def test_advancing_in_chunks_equals_stepping(case):
    chunked, stepped = case.build(), case.build()
    for part in slice(0, 2), slice(2, 2), slice(2, 6):
        chunked.filter(case.readings[part], actions=ACTIONS[part], advance=True)
    walk(stepped, case.readings)
    assert chunked.log_likelihood == pytest.approx(stepped.log_likelihood)
    assert_allclose(walk(chunked, case.readings), walk(stepped, case.readings), atol=1e-12)


def test_a_missing_reading_changes_nothing(case):
    tracker = case.build()
    before, log_likelihood = walk(tracker, case.readings)[-1], tracker.log_likelihood
    tracker.update(None)
    assert_allclose(now(tracker), before)
    assert tracker.log_likelihood == pytest.approx(log_likelihood)


def test_an_impossible_reading_is_an_error_that_changes_nothing(case):
    tracker, untouched = case.build(), case.build()
    walk(tracker, case.readings)
    walk(untouched, case.readings)
    with pytest.raises(ImpossibleReading):
        tracker.update(case.impossible)
    with pytest.raises(ImpossibleReading, match="at step 1"):
        tracker.filter([case.readings[0], case.impossible], actions=[0, 0], advance=True)
    assert tracker.log_likelihood == untouched.log_likelihood
    assert (walk(tracker, case.readings) == walk(untouched, case.readings)).all()


def test_actions_that_do_not_match_the_readings_are_refused(case):
    with pytest.raises(InputError, match="actions"):
        case.build().filter(case.readings, actions=ACTIONS[1:])


def test_a_filter_goes_on_the_same_in_another_process_or_as_a_deep_copy(case):
    tracker = case.build()
    walk(tracker, case.readings)
    twins = pickle.loads(pickle.dumps(tracker)), copy.deepcopy(tracker)
    expected = walk(tracker, case.readings)
    for twin in twins:
        assert_allclose(walk(twin, case.readings), expected)


@pytest.mark.parametrize("name", [name for name in CASES if name != "particle"])
def test_smoothing_ends_where_filtering_does_and_revises_the_rest(name):
    tracker, readings = CASES[name].build(), CASES[name].readings
    smoothed = flat(tracker.smooth(readings, actions=ACTIONS))
    filtered = flat(tracker.filter(readings, actions=ACTIONS))
    assert_allclose(smoothed[-1], filtered[-1])
    assert not np.allclose(smoothed[0], filtered[0])
    assert not len(flat(tracker.smooth([], actions=[])))


def test_the_three_discrete_filters_agree():
    cases = [CASES[name] for name in ("discrete", "hmm", "network")]
    first, *others = (flat(c.build().smooth(c.readings, actions=ACTIONS))[:, :2] for c in cases)
    assert_allclose(others, [first, first])
