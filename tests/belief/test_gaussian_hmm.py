import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from tonttu.belief import HMM, Gaussian, HMMFilter, ImpossibleReading
from tonttu.core import InputError, ModelError

STICKY = np.array([[0.9, 0.1], [0.2, 0.8]])
PAIR = Gaussian([[0, 0], [2, 1]], [[[1, 0.6], [0.6, 1]], [[2, -1], [-1, 1]]])
METER = Gaussian([0, 5], [1, 4])


def log_densities(reading):
    """Of a reading of PAIR, STICKY and METER, in each state."""
    logs, read = np.zeros(2), ~np.isnan(reading[:2])
    for state in range(2 * read.any()):
        law = multivariate_normal(PAIR.means[state, read], PAIR.covariances[state][read][:, read])
        logs[state] = law.logpdf(reading[:2][read])
    if not np.isnan(reading[2]):
        logs += np.log(STICKY[:, int(reading[2])])
    return logs + np.nan_to_num(norm([0, 5], [1, 2]).logpdf(reading[3]))


@pytest.mark.parametrize("outlier", [0, -50, 1000])
def test_mixed_sensors_with_gaps_and_an_outlier_equal_weighing_all_paths(outlier):
    rng, model = np.random.default_rng(0), HMM([0.3, 0.7], STICKY, [PAIR, STICKY, METER])
    seen = rng.normal(1, 2, size=(9, 4))
    seen[:, 2] = rng.integers(2, size=9)
    seen[rng.random(seen.shape) < 0.3] = seen[6] = np.nan
    seen[4, 3] = outlier
    paths = np.array(list(itertools.product([0, 1], repeat=9)))
    logs = np.log(model.start)[paths[:, 0]] + np.log(STICKY)[paths[:, :-1], paths[:, 1:]].sum(1)
    logs += np.array([log_densities(row) for row in seen])[np.arange(9), paths].sum(axis=1)
    assert model.log_likelihood(seen) == pytest.approx(logsumexp(logs), rel=1e-11)
    assert_allclose(model.smooth(seen)[:, 1], np.exp(logs - logsumexp(logs)) @ paths, atol=1e-9)
    assert_allclose(model.viterbi(seen), paths[logs.argmax()])
    tracker = HMMFilter(model)
    for reading, expected in zip(seen, model.filter(seen), strict=True):
        tracker.update(reading)
        assert_allclose(tracker.belief, expected)
        tracker.predict()
    assert tracker.log_likelihood == pytest.approx(logsumexp(logs))


def test_an_outlier_that_only_a_ruled_out_state_explains_is_still_possible():
    model = HMM([1, 0], np.eye(2), Gaussian([0, 50], 1))
    assert model.log_likelihood([50]) == pytest.approx(norm.logpdf(50))


def test_em_recovers_correlated_readings_from_short_sequences_with_gaps():
    rng = np.random.default_rng(1)
    states = np.cumsum(rng.random((300, 50)) < 0.1, axis=1) % 2
    noise = np.linalg.cholesky(PAIR.covariances)[states] @ rng.normal(size=(300, 50, 2, 1))
    seen = PAIR.means[states] + noise[..., 0]
    seen[rng.random(seen.shape) < 0.2] = np.nan
    fit = HMM([0.5, 0.5], STICKY, Gaussian([[-1, 0], [3, 0]], [np.eye(2)] * 2)).fit(list(seen))
    assert fit.converged
    assert (np.diff(fit.log_likelihoods) > 0).all()
    assert_allclose(fit.model.start, [0.9, 0.1], atol=0.05)
    assert_allclose(fit.model.transitions[0], [[0.9, 0.1], [0.1, 0.9]], atol=0.02)
    assert_allclose(fit.model.emissions[0].means, PAIR.means, atol=0.06)
    assert_allclose(fit.model.emissions[0].covariances, PAIR.covariances, atol=0.1)


@pytest.mark.parametrize("covariances", [[1, 1, 1], np.ones((3, 1, 1))])
def test_em_survives_a_constant_reading_and_a_state_never_visited(covariances):
    guess = HMM([0.5, 0.5, 0], np.eye(3), Gaussian([1, 1e8, 7], covariances))
    seen = [np.zeros(5), 1e8 + np.array([-2e4, 2e4])]
    sensor = guess.fit(seen, min_variance=1e6).model.emissions[0]
    assert_allclose(sensor.means.ravel(), [0, 1e8, 7], atol=1e-6)
    assert_allclose(sensor.covariances.ravel()[:2], [1e6, 4e8])
    assert np.isfinite(guess.fit(np.zeros(5)).log_likelihoods).all()


def test_em_names_the_sequence_of_an_impossible_reading():
    with pytest.raises(ImpossibleReading, match=r"in sequence 2, .* reading 1 at step 1"):
        HMM([1, 0], np.eye(2), np.eye(2)).fit([[0, 0], [], [0, 1]])


@pytest.mark.parametrize(
    ("means", "covariances", "message"),
    [
        ([0, 1], [1, -1], "emissions in state 'on' is not positive"),
        ([0, 1], [0, 1], "emissions in state 'off' is not positive"),
        (np.eye(2), np.ones((2, 2, 2)), "in state 'off' is not positive: it is singular"),
        ([0, 1, 2], 1, "means for 3 states, not 2"),
        ([0, 1], [1, 1, 1], "covariances must have shape (2, 1), not (3,)"),
    ],
)
def test_a_wrong_gaussian_is_refused_by_the_name_of_its_state(means, covariances, message):
    with pytest.raises(ModelError) as caught:
        HMM([1, 0], STICKY, Gaussian(means, covariances), state_names=["off", "on"])
    assert message in str(caught.value)


def test_an_infinite_reading_is_refused_with_its_step():
    with pytest.raises(InputError, match="at step 1 is infinite"):
        HMM([1, 0], STICKY, METER).filter([0, np.inf])
