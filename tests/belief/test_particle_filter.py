import numpy as np
import pytest
from numpy.testing import assert_allclose

from tonttu.belief import KalmanFilter, ParticleFilter
from tonttu.core import ModelError

MOTION = np.array([[0.9, 0.3], [0, 0.8]])


def cart(count, seed=0, **changes):
    def transition(particles, action, rng):
        return particles @ MOTION.T + rng.normal(size=particles.shape)

    def log_density(particles, reading):
        return -((reading - particles[:, 0]) ** 2 + np.log(2 * np.pi)) / 2

    model = {"transition": transition, "log_density": log_density, "rng": seed} | changes
    return ParticleFilter(np.zeros((count, 2)), **model)


def weighted(weights, seed, **options):
    """Return a filter whose particles are their own indices, and stand still."""
    tracker = ParticleFilter(
        np.arange(len(weights)),
        transition=lambda particles, action, rng: particles,
        log_density=lambda particles, logs: logs[particles],
        rng=seed,
        **options,
    )
    with np.errstate(divide="ignore"):
        tracker.update(np.log(weights))
    return tracker


def test_many_particles_come_close_to_the_kalman_filter():
    readings = np.random.default_rng(1).normal(size=30)
    noises = {"process_noise": 1, "observation_noise": 1, "mean": [0, 0], "covariance": 0}
    exact = KalmanFilter(transition=MOTION, observation=[1, 0], **noises).filter(readings)
    found = cart(30_000).filter(readings)
    assert_allclose(found.means, exact.means, atol=0.06)
    assert_allclose(found.covariances, exact.covariances, atol=0.12)
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.1)


def test_resampling_gives_each_particle_its_share_rounded_and_is_unbiased():
    weights, total = np.array([0, 0.5, 0, 0.03, 0.27, 0.2, 0]), np.zeros(7)
    for seed in range(400):
        tracker = weighted(weights, seed, resample_below=1)
        tracker.predict()
        children = np.bincount(tracker.particles, minlength=7)
        assert (np.abs(children - 7 * weights) < 1).all()
        assert_allclose(tracker.weights, 1 / 7)
        total += children
    assert_allclose(total / 400, 7 * weights, atol=0.08)


def test_weights_are_kept_while_the_effective_size_is_large():
    tracker = weighted([0.4, 0.3, 0.2, 0.1], 0)
    tracker.predict()
    assert tracker.effective_size == pytest.approx(1 / 0.3)
    assert_allclose(tracker.weights, [0.4, 0.3, 0.2, 0.1])


def test_a_particle_far_below_the_smallest_float_can_come_back():
    tracker = weighted([0.5, 0.5], 0)
    tracker.update(np.array([-1250.0, -5000]))
    tracker.update(np.array([-3750.0, 0]))
    assert_allclose(tracker.weights, 0.5)
    assert tracker.log_likelihood == pytest.approx(np.log(0.5) - 5000)


def test_a_seed_repeats_a_run():
    first, same, other = (cart(50, seed).filter([1, 2, 3]).means for seed in (1, 1, 2))
    assert (first == same).all()
    assert (first != other).all()


def test_a_transition_that_fails_halfway_changes_nothing():
    def forgetful(particles, action, rng):
        particles += 1

    tracker = cart(5, transition=forgetful)
    with pytest.raises(ModelError, match="what transition returns"):
        tracker.predict()
    assert not tracker.particles.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": lambda x, *_: x[:, 0]}, "the particles' shape, (5, 2), not (5,)"),
        ({"log_density": lambda x, _: x}, "log_density returns must have shape (5,), not (5, 2)"),
        ({"log_density": lambda x, _: x[:, 0] * np.nan}, "at step 0, log_density gives nan"),
        ({"resample_below": 50}, "from 0 to 1, not 50"),
    ],
)
def test_a_wrong_particle_model_is_refused_with_its_cause(changes, message):
    with pytest.raises(ModelError) as caught:
        cart(5, **changes).filter([1.0])
    assert message in str(caught.value)
