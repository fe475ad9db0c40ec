import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from tonttu.belief import HMM, HMMFilter, ImpossibleReading
from tonttu.core import InputError, ModelError

STICKY = [[0.9, 0.1], [0.2, 0.8]]


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_case(seed, states, steps, *, power=1, zeros=0.0, repeat=1):
    """Return a model, readings and actions. A high `power` spreads probabilities very widely."""
    rng = np.random.default_rng(seed)

    def rows(*shape, zeros=0.0):
        weights = rng.random(shape)
        weights /= weights.max(axis=-1, keepdims=True)
        weights = np.maximum(weights**power, 1e-290) * (weights > zeros)
        return weights / weights.sum(axis=-1, keepdims=True)

    sensors = [rows(states, 2), rows(states, 3), rows(states, 2)]
    model = HMM(rows(states, zeros=zeros), rows(2, states, states, zeros=zeros), sensors)
    seen = rng.integers(-1, [2, 3, 2], size=(steps, 3)).repeat(repeat, axis=0)[:steps]
    return model, seen, rng.integers(2, size=steps).repeat(repeat**2)[:steps]


def reading_logs(model, seen):
    tables = (log(np.vstack([matrix.T, np.ones(len(matrix))])) for matrix in model.emissions)
    return sum(table[column] for table, column in zip(tables, seen.T, strict=True))


def path_logs(model, seen, actions, paths):
    moves = log(model.transitions)[actions[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    read = reading_logs(model, seen)[np.arange(len(seen)), paths].sum(axis=1)
    return log(model.start)[paths[:, 0]] + moves + read


def brute_force(model, seen, actions):
    """Weigh every path. Return the likelihood, the marginals, the moves and the best weight."""
    paths = np.array(list(itertools.product(range(len(model.start)), repeat=len(seen))))
    logs = path_logs(model, seen, actions, paths)
    weights = np.exp(logs - logsumexp(logs))[:, None]
    marginals, moves = np.zeros((len(seen), len(model.start))), np.zeros(model.transitions.shape)
    np.add.at(marginals, (np.arange(len(seen)), paths), weights)
    np.add.at(moves, (actions[1:], paths[:, :-1], paths[:, 1:]), weights)
    return logsumexp(logs), marginals, moves, logs.max()


def in_logarithms(model, seen, actions):
    """The textbook recursions. Return what `brute_force` does, and the filtered beliefs."""
    read, moving = reading_logs(model, seen), log(model.transitions)[actions]
    alpha, beta = np.zeros((2, *read.shape))
    alpha[0] = best = log(model.start) + read[0]
    for t in range(1, len(seen)):
        alpha[t] = np.logaddexp.reduce(alpha[t - 1, :, None] + moving[t], axis=0) + read[t]
        best = (best[:, None] + moving[t]).max(axis=0) + read[t]
    for t in range(len(seen) - 1, 0, -1):
        beta[t - 1] = np.logaddexp.reduce(moving[t] + read[t] + beta[t], axis=1)
    total, moves = logsumexp(alpha[-1]), np.zeros(model.transitions.shape)
    pairs = alpha[:-1, :, None] + moving[1:] + (read + beta)[1:, None] - total
    np.add.at(moves, actions[1:], np.exp(pairs))
    filtered = np.exp(alpha - logsumexp(alpha, axis=1, keepdims=True))
    return total, np.exp(alpha + beta - total), moves, best.max(), filtered


def assert_answers(model, seen, actions, total, marginals, moves, best):
    assert model.log_likelihood(seen, actions=actions) == pytest.approx(total, rel=1e-11)
    assert_allclose(model.smooth(seen, actions=actions), marginals, atol=1e-8)
    path = model.viterbi(seen, actions=actions)
    assert path_logs(model, seen, actions, path[None])[0] == pytest.approx(best, rel=1e-11)
    counts = model.expected_counts(seen, actions)
    assert counts.log_likelihood == pytest.approx(total, rel=1e-11)
    assert_allclose(counts.start, marginals[0], atol=1e-8)
    assert_allclose(counts.transitions, moves, atol=1e-8)
    for found, column in zip(counts.emissions, seen.T, strict=True):
        expected = marginals.T @ (column[:, None] == np.arange(found.shape[1]))
        assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize(("power", "zeros"), [(1, 0), (1, 0.6), (400, 0), (400, 0.5)])
@pytest.mark.parametrize(("states", "steps"), [(1, 4), (2, 9), (3, 1), (3, 6), (5, 4)])
def test_every_answer_equals_weighing_all_paths(states, steps, power, zeros):
    for seed in range(10):
        case = random_case(seed, states, steps, power=power, zeros=zeros)
        assert_answers(*case, *brute_force(*case))
        model, seen, actions = case
        so_far = [brute_force(model, seen[:t], actions[:t])[1][-1] for t in range(1, steps + 1)]
        assert_allclose(model.filter(seen, actions=actions), so_far, rtol=1e-9, atol=1e-290)


@pytest.mark.parametrize(("power", "zeros"), [(1, 0), (30, 0.9), (400, 0.7)])
@pytest.mark.parametrize("states", [4, 9, 30, 33, 70])
def test_long_sequences_equal_the_recursions_in_logarithms(states, power, zeros):
    model, seen, actions = case = random_case(1, states, 300, power=power, zeros=zeros, repeat=7)
    *answers, filtered = in_logarithms(*case)
    assert_answers(*case, *answers)
    assert_allclose(model.filter(seen, actions=actions), filtered, rtol=1e-7, atol=1e-290)

    tracker = HMMFilter(model)
    for step, reading in enumerate(seen):
        if step:
            tracker.predict(actions[step])
        tracker.update(reading)
        assert_allclose(tracker.belief, filtered[step], rtol=1e-7, atol=1e-290)
    assert tracker.log_likelihood == pytest.approx(answers[0])


@pytest.mark.parametrize(("power", "zeros"), [(1, 0), (12, 0), (400, 0), (1, 0.5)])
@pytest.mark.parametrize("states", range(1, 9))
def test_few_states_and_one_sensor_equal_the_recursions_in_logarithms(states, power, zeros):
    model, seen, actions = random_case(states, states, 400, power=power, zeros=zeros)
    mild = random_case(0, states, 0)[0].transitions
    for transitions in model.transitions, mild:
        case = HMM(model.start, transitions, model.emissions[1]), seen[:, 1:2], actions
        assert_answers(*case, *in_logarithms(*case)[:4])


def test_a_state_far_below_the_smallest_float_comes_back_at_the_right_step():
    coins = HMM([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    seen = np.repeat([0, 1], [5000, 5001])
    assert_allclose(coins.filter(seen)[-3:, 1], [0.1, 0.5, 0.9], rtol=1e-7)
    assert_allclose(coins.smooth(seen)[:, 1], 0.9, rtol=1e-7)
    assert coins.log_likelihood(seen) == pytest.approx(5000 * np.log(0.09) + np.log(0.5))
    assert_allclose(coins.expected_counts(seen).transitions[0], np.diag([1000, 9000]), rtol=1e-7)
    assert coins.viterbi(seen).all()


def test_so_many_sensors_that_their_product_underflows_still_give_the_odds():
    model = HMM([0.5, 0.5], STICKY, [[[0.9, 0.1], [0.1, 0.9]]] * 2001)
    assert_allclose(model.filter([[0] * 1000 + [1] * 1001]), [[0.1, 0.9]])


def test_a_million_steps_stay_normalised():
    model = HMM([0.5, 0.5], STICKY, [[0.25, 0.75], [0.25, 0.75]])
    seen = np.zeros(10**6, np.int8)
    assert model.log_likelihood(seen) == pytest.approx(10**6 * np.log(0.25), rel=1e-11)
    assert_allclose(model.smooth(seen)[[0, -1]], [[0.5, 0.5], [2 / 3, 1 / 3]], rtol=1e-9)


def test_filtering_in_chunks_equals_filtering_at_once():
    model, seen, actions = random_case(2, 6, 40)
    whole = model.filter(seen, actions=actions)
    start = whole[24] @ model.transitions[actions[25]]
    assert_allclose(model.filter(seen[25:], actions=actions[25:], start=start), whole[25:])


def test_an_impossible_reading_is_an_error_with_its_step():
    model = HMM([1, 0], np.eye(2), np.eye(2))
    for method in model.filter, model.smooth, model.viterbi, model.expected_counts, model.fit:
        with pytest.raises(ImpossibleReading, match="the reading 1 at step 2"):
            method([0, 0, 1, 0] * 30)
    assert model.log_likelihood([0, 0, 1, 0]) == -np.inf


def test_no_readings_give_empty_answers():
    model = HMM([0.5, 0.5], STICKY, STICKY)
    assert model.log_likelihood([]) == 0
    assert model.filter([]).shape == model.smooth([]).shape == (0, 2)
    assert model.viterbi([]).shape == (0,)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int64, np.uint64])
def test_readings_may_have_any_integer_type_and_layout(dtype):
    model = HMM([0.5, 0.5], STICKY, [STICKY, STICKY])
    seen = np.array([[0, 1, 1], [1, 1, 0]], dtype).T
    assert_allclose(model.smooth(seen), model.smooth([[0, 1], [1, 1], [1, 0]]))
    assert seen.flags.writeable


def test_a_large_alphabet_is_not_cut_to_a_byte():
    model = HMM(np.full(300, 1 / 300), np.eye(300), np.eye(300))
    assert model.filter([299]).argmax() == 299


def test_ties_in_viterbi_go_to_the_lower_state():
    assert not HMM([0.5, 0.5], np.full((2, 2), 0.5), [[1], [1]]).viterbi([0, 0, 0]).any()


def test_a_model_is_a_frozen_copy_that_other_processes_can_receive():
    transitions = np.array(STICKY)
    model = HMM([0.5, 0.5], transitions, STICKY)
    transitions[:] = 0
    assert pickle.loads(pickle.dumps(model)).transitions.tolist() == [STICKY]
    with pytest.raises(ValueError, match="read-only"):
        model.start[0] = 1


def test_rounded_rows_are_rescaled():
    assert HMM([0.33333] * 3, np.eye(3), np.eye(3)).start == pytest.approx(1 / 3, rel=1e-15)


def test_em_on_visible_states_counts_and_keeps_the_row_of_a_state_never_visited():
    guess = HMM(np.full(3, 1 / 3), np.full((3, 3), 1 / 3), np.eye(3))
    fit = guess.fit([[0, 0, 0, 1], [1, 0]])
    assert fit.converged
    assert_allclose(fit.model.start, [0.5, 0.5, 0])
    assert_allclose(fit.model.transitions[0], [[2 / 3, 1 / 3, 0], [1, 0, 0], [1 / 3] * 3])
    smoothed = guess.fit([0, 0, 0, 1], pseudocount=1).model
    assert_allclose(smoothed.transitions[0, 0], [3 / 6, 2 / 6, 1 / 6])
    assert_allclose(smoothed.emissions[0], np.eye(3))


def test_em_never_lowers_the_likelihood_and_says_when_it_was_cut_short():
    model, seen, actions = random_case(3, 4, 300)
    parts, moves = np.split(seen, [100]), np.split(actions, [100])
    fit = model.fit(parts, actions=moves, iterations=15)
    assert not fit.converged
    assert len(fit.log_likelihoods) == 16
    assert (np.diff(fit.log_likelihoods) > 0).all()
    last = sum(fit.model.log_likelihood(s, actions=a) for s, a in zip(parts, moves, strict=True))
    assert fit.log_likelihoods[-1] == pytest.approx(last)


def test_em_recovers_the_model_behind_the_readings():
    rng = np.random.default_rng(4)
    states = np.cumsum(rng.random(30_000) < 0.05) % 2
    guess = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.6, 0.4], [0.4, 0.6]])
    model = guess.fit(states ^ (rng.random(30_000) < 0.1)).model
    assert_allclose(model.transitions[0], [[0.95, 0.05], [0.05, 0.95]], atol=0.01)
    assert_allclose(model.emissions[0], [[0.9, 0.1], [0.1, 0.9]], atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": [0.5, 0.4]}, "the start's probabilities sum to 0.9, not 1"),
        ({"start": []}, "the start's probabilities sum to 0, not 1"),
        ({"transitions": [[1, 0], [0, 0]]}, "transitions from 'out' sum to 0, not 1"),
        ({"transitions": [STICKY, [[1.5, -0.5], [0, 1]]]}, "from 'in' under 1 include -0.5"),
        ({"transitions": np.eye(3)}, "must have shape (2, 2) or (actions, 2, 2), not (3, 3)"),
        ({"transitions": [[1], [0, 1]]}, "rows of equal length"),
        ({"emissions": [STICKY, [[1], [np.nan]]]}, "of sensor 1 in state 'out' include nan"),
        ({"emissions": [0.5, 0.5]}, "emissions must have shape (2, symbols), not (2,)"),
        ({"state_names": ["in", "in"]}, "two states are named 'in'"),
        ({"state_names": ["in"]}, "the model has 2 states, but 1 are named"),
    ],
)
def test_a_wrong_model_is_refused_in_its_own_names(changes, message):
    parts = {"start": [1, 0], "transitions": STICKY, "emissions": STICKY}
    with pytest.raises(ModelError) as caught:
        HMM(**parts | {"state_names": ["in", "out"]} | changes)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("seen", "actions", "message"),
    [
        ([[0, 2], [2, 0]], [0, 0], "sensor 0 reads 2 at step 1"),
        ([[0, 256]], [0], "sensor 1 reads 256 at step 0"),
        ([[0, -2]], [0], "sensor 1 reads -2 at step 0"),
        ([[0.5, 0]], [0], "readings must be integers"),
        ([0, 1], [0, 0], "must have shape (steps, 2)"),
        ([[0, 0]], None, "the model has 2 actions"),
        ([[0, 0]], [0, 0], "actions must have shape (1,)"),
        ([[0, 0], [0, 0]], [-1, 2], "the action at step 1 is 2"),
    ],
)
def test_wrong_readings_and_actions_are_refused_with_their_step(seen, actions, message):
    model = HMM([1, 0], [STICKY, STICKY], [STICKY, np.full((2, 3), 1 / 3)])
    with pytest.raises(InputError) as caught:
        model.filter(seen, actions=actions)
    assert message in str(caught.value)


def test_em_does_not_guess_whether_a_column_is_one_sequence_or_many():
    with pytest.raises(InputError, match="one sequence or many"):
        HMM([1, 0], STICKY, STICKY).fit([[0], [1], [0]])
