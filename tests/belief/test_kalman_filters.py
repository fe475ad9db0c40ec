import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, solve_discrete_are
from scipy.stats import multivariate_normal

from tonttu.belief import (
    ExtendedKalmanFilter,
    ImpossibleReading,
    KalmanFilter,
    UnscentedKalmanFilter,
)
from tonttu.core import InputError, ModelError

CART = {
    "transition": [[1, 1], [0, 1]],
    "observation": [[1, 0]],
    "process_noise": [[0.25, 0.5], [0.5, 1]],
    "observation_noise": 4,
    "mean": [0, 0],
    "covariance": 10,
}


def random_model(rng, states, outputs, *, noise_rank=None):
    def covariance(size, rank=None):
        root = rng.normal(size=(rank or size + 2, size))
        return root.T @ root

    return {
        "transition": 0.9 * np.linalg.qr(rng.normal(size=(states, states)))[0],
        "control": rng.normal(size=(states, 2)),
        "observation": rng.normal(size=(outputs, states)),
        "process_noise": covariance(states, noise_rank),
        "observation_noise": covariance(outputs),
        "mean": rng.normal(size=states),
        "covariance": covariance(states, noise_rank),
    }


def as_functions(kind, model, **options):
    model = dict(model)
    motion, control, sensing = (model.pop(k) for k in ("transition", "control", "observation"))
    if options.pop("jacobians", False):
        options["transition_jacobian"] = lambda state, action: motion
        options["observation_jacobian"] = lambda state: sensing
    return kind(
        transition=lambda state, action: state @ motion.T + control @ action,
        observation=lambda state: state @ sensing.T,
        **model,
        **options,
    )


BUILDERS = {
    "linear": lambda model: KalmanFilter(**model),
    "extended": lambda model: as_functions(ExtendedKalmanFilter, model, jacobians=True),
    "differences": lambda model: as_functions(ExtendedKalmanFilter, model, vectorised=True),
    "unscented": lambda model: as_functions(UnscentedKalmanFilter, model),
    "narrow": lambda model: as_functions(UnscentedKalmanFilter, model, alpha=0.01, vectorised=True),
}


def all_at_once(model, readings, actions):
    """Condition the joint normal of every state on every reading."""
    steps, states = len(readings), len(model["mean"])
    mean, loading = model["mean"], np.eye(states, states * (steps + 1))
    means, loadings = [], []
    for step in range(steps):
        mean = model["transition"] @ mean + model["control"] @ actions[step]
        loading = model["transition"] @ loading + np.eye(*loading.shape, states * (step + 1))
        means.append(mean)
        loadings.append(loading)
    mean, loading, seen = np.concatenate(means), np.vstack(loadings), ~np.isnan(readings.ravel())
    prior = loading @ block_diag(model["covariance"], *[model["process_noise"]] * steps) @ loading.T
    sensing = np.kron(np.eye(steps), model["observation"])[seen]
    noise = np.kron(np.eye(steps), model["observation_noise"])[seen][:, seen]
    spread, error = sensing @ prior @ sensing.T + noise, readings.ravel()[seen] - sensing @ mean
    gain = np.linalg.solve(spread, sensing @ prior).T
    posterior = (prior - gain @ sensing @ prior).reshape(steps, states, steps, states)
    return (
        (mean + gain @ error).reshape(steps, states),
        np.einsum("titj->tij", posterior),
        multivariate_normal(cov=spread).logpdf(error),
    )


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize(
    ("states", "outputs", "rank"), [(1, 1, None), (2, 3, None), (4, 2, 1), (9, 4, 2), (35, 7, None)]
)
def test_filter_and_smoother_equal_conditioning_the_joint_normal(kind, states, outputs, rank):
    rng = np.random.default_rng(states)
    model = random_model(rng, states, outputs, noise_rank=rank)
    readings, actions = rng.normal(size=(7, outputs)), rng.normal(size=(7, 2))
    readings[2, 0] = readings[4] = np.nan
    tracker = BUILDERS[kind](model)
    smoothed = tracker.smooth(readings, actions=actions)
    means, covariances, log_likelihood = all_at_once(model, readings, actions)
    assert_allclose(smoothed.means, means, atol=1e-6)
    assert_allclose(smoothed.covariances, covariances, atol=1e-6)
    assert smoothed.log_likelihood == pytest.approx(log_likelihood)
    filtered = tracker.filter(readings, actions=actions)
    for step in range(7):
        means, covariances, _ = all_at_once(model, readings[: step + 1], actions)
        assert_allclose(filtered.means[step], means[-1], atol=1e-6)
        assert_allclose(filtered.covariances[step], covariances[-1], atol=1e-6)
        assert_allclose(filtered.deviations[step] ** 2, covariances[-1].diagonal(), atol=1e-6)


@pytest.mark.parametrize("kind", [ExtendedKalmanFilter, UnscentedKalmanFilter])
def test_a_nonlinear_filter_takes_a_transition_matrix(kind):
    tracker, readings = kind(**CART | {"observation": lambda x: x[0]}), np.sin(np.arange(90))
    expected = KalmanFilter(**CART).smooth(readings).means
    assert_allclose(tracker.smooth(readings).means, expected, atol=1e-7)
    for reading in readings:
        tracker.predict()
        tracker.update(reading)
    assert_allclose(tracker.mean, expected[-1], atol=1e-7)


def test_a_settled_filter_notices_every_break_in_its_routine():
    rng = np.random.default_rng(0)
    model = random_model(rng, 3, 2)
    tracker, mean, covariance = KalmanFilter(**model), model["mean"], model["covariance"]
    for odd in "p", "u", "pm", "po", "pp", "pi", "piu", "c", "pcu", "ipu":
        for step in "pu" * 120 + odd + "pupu":
            reading, sensing, noise = rng.normal(size=2), *map(model.get, list(model)[2:5:2])
            if step == "p":
                tracker.predict()
                mean = model["transition"] @ mean
                covariance = model["transition"] @ covariance @ model["transition"].T
                covariance = covariance + model["process_noise"]
            elif step == "i":
                with pytest.raises(ImpossibleReading):
                    tracker.update([np.inf, np.nan])
            elif step == "c":
                tracker.covariance = covariance = np.eye(3)
            else:
                if step == "u":
                    tracker.update(reading)
                else:
                    reading, sensing, noise = reading[:1], sensing[:1], noise[:1, :1]
                if step == "m":
                    tracker.update([reading[0], None])
                if step == "o":
                    tracker.update(reading, observation=sensing, observation_noise=noise)
                spread = sensing @ covariance @ sensing.T + noise
                gain = np.linalg.solve(spread, sensing @ covariance).T
                mean = mean + gain @ (reading - sensing @ mean)
                covariance = covariance - gain @ spread @ gain.T
                covariance = (covariance + covariance.T) / 2
            assert np.abs(tracker.mean - mean).max() < 1e-9
            assert np.abs(tracker.covariance - covariance).max() < 1e-9


def test_smoothing_through_settled_stretches_equals_the_joint_normal():
    rng = np.random.default_rng(1)
    model, readings = random_model(rng, 2, 2), rng.normal(size=(150, 2))
    readings[75, 1], actions = np.nan, rng.normal(size=(150, 2))
    smoothed = KalmanFilter(**model).smooth(readings, actions=actions)
    means, covariances, _ = all_at_once(model, readings, actions)
    assert_allclose(smoothed.means, means, atol=1e-9)
    assert_allclose(smoothed.covariances, covariances, atol=1e-9)


def test_the_covariance_stays_positive_over_a_million_ill_conditioned_steps():
    model = CART | {"process_noise": [0, 1e-12], "observation_noise": 1e-10, "covariance": 1e12}
    readings = np.arange(1e6)
    readings[:900_000:7] = np.nan  # The gaps keep it from settling.
    track = KalmanFilter(**model).filter(readings)
    (first, shared), (_, second) = track.covariances[2:].transpose(1, 2, 0)
    assert (first > 0).all()
    assert (first * second > shared**2).all()
    assert_allclose(track.means[-1], [999_999, 1])
    ahead = solve_discrete_are([[1, 0], [1, 1]], [[1], [0]], np.diag([0, 0.01]), 1)[0, 0]
    assert first[-1] == pytest.approx(1e-10 * ahead / (ahead + 1), rel=1e-6, abs=0)


def test_a_constant_is_the_average_of_its_readings_however_vague_the_prior():
    readings = np.random.default_rng(2).normal(size=100_000)
    still = {"transition": 1, "observation": 1, "process_noise": 0, "observation_noise": 1}
    track = KalmanFilter(**still, mean=0, covariance=1e20).filter(readings)
    assert track.means[-1, 0] == pytest.approx(readings.mean(), abs=1e-9)
    assert track.covariances[-1, 0, 0] == pytest.approx(1e-5, rel=1e-9)


def test_an_outlier_of_fifty_sigma_has_its_exact_density():
    tracker = KalmanFilter(**CART | {"covariance": 5})
    tracker.update(150)
    assert tracker.log_likelihood == pytest.approx(-1250 - np.log(18 * np.pi) / 2)


def test_a_perfect_sensor_fixes_the_state_and_cannot_contradict_itself():
    tracker = KalmanFilter(**CART | {"observation_noise": 0, "covariance": [[3, 1], [1, 2]]})
    tracker.update(0.3)
    tracker.update(0.3)
    with pytest.raises(ImpossibleReading, match=r"\[0.4\]"):
        tracker.update(0.4)
    assert_allclose(tracker.mean, [0.3, 0.1])
    assert_allclose(tracker.covariance, [[0, 0], [0, 5 / 3]], atol=1e-15)


def test_uneven_steps_by_functions_and_by_a_differential_equation_agree():
    shared = {"observation": [1, 0], "observation_noise": 1, "mean": [0, 1], "covariance": 1}
    timed = {
        "process_noise": lambda dt: [[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]],
        **shared,
    }
    by_hand = KalmanFilter(
        transition=lambda dt: [[1, dt], [0, 1]], control=lambda dt: [dt**2 / 2, dt], **timed
    )
    unscented = UnscentedKalmanFilter(
        transition=lambda x, push, dt: [x[0] + x[1] * dt + push * dt**2 / 2, x[1] + push * dt],
        **timed | {"observation": lambda x: x[0]},
    )
    exact = KalmanFilter.continuous(
        drift=[[0, 1], [0, 0]], control=[0, 1], process_noise=[0, 1], **shared
    )
    gaps = [0.5] * 90 + [0, 7, 7, 0.01] + [2] * 60
    readings, actions = np.random.default_rng(3).normal(size=(2, len(gaps)))
    expected = unscented.smooth(readings, actions=actions, dt=gaps)
    for tracker in by_hand, exact:
        found = tracker.smooth(readings, actions=actions, dt=gaps)
        assert_allclose(found.means, expected.means, atol=1e-8)
        assert_allclose(found.covariances, expected.covariances, atol=1e-8)
        for reading, action, dt in zip(readings, actions, gaps, strict=True):
            tracker.predict(action, dt=dt)
            tracker.update(reading)
        assert tracker.log_likelihood == pytest.approx(expected.log_likelihood)


def test_a_very_long_step_ends_at_the_stationary_distribution():
    room = KalmanFilter.continuous(
        drift=-2,
        control=6,
        process_noise=8,
        observation=1,
        observation_noise=1,
        mean=9,
        covariance=1,
    )
    room = pickle.loads(pickle.dumps(room))
    room.predict(1, dt=1e6)
    assert_allclose([room.mean[0], room.covariance[0, 0]], [3, 2])


@pytest.mark.parametrize(("alpha", "beta", "kappa"), [(1, 2, 0), (0.1, 2, -1), (1, 0, 1)])
def test_the_unscented_prediction_equals_the_weighted_sigma_points(alpha, beta, kappa):
    def bend(x):
        return np.array([np.sin(x[0]) * x[1], x[0] ** 2])

    mean, covariance, scale = np.array([1, 2]), np.array([[2, 1], [1, 3]]), alpha**2 * (2 + kappa)
    root = np.linalg.cholesky(scale * covariance).T
    points = np.array([bend(x) for x in [mean, *(mean + root), *(mean - root)]])
    weights = np.array([1 - 2 / scale, *[0.5 / scale] * 4])
    centre = weights @ points
    weights[0] += 1 - alpha**2 + beta
    model = {"transition": bend, "observation": bend, "mean": mean, "covariance": covariance}
    tracker = UnscentedKalmanFilter(**CART | model, alpha=alpha, beta=beta, kappa=kappa)
    tracker.predict()
    assert_allclose(tracker.mean, centre)
    spread = (points - centre).T * weights @ (points - centre)
    assert_allclose(tracker.covariance, spread + CART["process_noise"])


@pytest.mark.parametrize("kind", [ExtendedKalmanFilter, UnscentedKalmanFilter])
def test_a_heading_is_followed_across_the_seam_of_the_circle(kind):
    def wrap(angle):
        return (angle + np.pi) % (2 * np.pi) - np.pi

    noises = {"process_noise": 0.01, "observation_noise": 0.04, "mean": 0, "covariance": 0.1}
    pushes = np.full(60, np.pi / 10)
    readings = pushes.cumsum() + np.random.default_rng(4).normal(0, 0.2, 60)
    line = KalmanFilter(transition=1, control=1, observation=1, **noises)
    circle = kind(
        transition=lambda heading, turn: wrap(heading + turn),
        observation=wrap,
        state_angles=[0],
        reading_angles=[0],
        **noises,
    )
    found = circle.smooth(wrap(readings), actions=pushes).means
    assert_allclose(wrap(found - line.smooth(readings, actions=pushes).means), 0, atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": np.eye(3)}, "transition must have shape (2, 2), not (3, 3)"),
        ({"observation": [[1], [0]]}, "observation must have shape (any, 2), not (2, 1)"),
        ({"control": [[1, 2, 3]]}, "control must have shape (2, any), not (1, 3)"),
        ({"mean": [0, np.nan]}, "mean must be finite, but has nan at [1]"),
        ({"mean": "here"}, "mean must be real numbers"),
        ({"covariance": [[1, 2], [2, 1]]}, "covariance is not positive"),
        ({"covariance": [[1e12, 2], [2, 1e-12]]}, "covariance is not positive"),
        ({"observation_noise": -1}, "observation_noise is not positive: its variance 0 is -1"),
        ({"observation_noise": np.eye(2)}, "observation_noise must have shape (1, 1)"),
        ({"process_noise": [[1, 0.5], [0, 1]]}, "process_noise is not symmetric"),
    ],
)
def test_a_wrong_model_is_refused_by_the_name_of_its_part(changes, message):
    with pytest.raises(ModelError) as caught:
        KalmanFilter(**CART | changes)
    assert message in str(caught.value)


def unscented(**changes):
    functions = {"transition": lambda x: x, "observation": lambda x: x[0]}
    return UnscentedKalmanFilter(**CART | functions | changes)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: KalmanFilter(**CART).update(np.ones(2)), "the reading must have shape (1,)"),
        (lambda: KalmanFilter(**CART).predict(1), "the model has no control"),
        (lambda: KalmanFilter(**CART, control=[0, 1]).predict(np.nan), "action must be finite"),
        (lambda: KalmanFilter(**CART).predict(dt=2), "does not depend on dt"),
        (lambda: KalmanFilter(**CART | {"process_noise": abs}).predict(), "give dt"),
        (lambda: KalmanFilter(**CART | {"process_noise": abs}).predict(dt=-1), "0 or more, not -1"),
        (lambda: KalmanFilter(**CART).filter([1, np.inf]), "at step 1, no state"),
        (
            lambda: KalmanFilter(**CART | {"transition": 9 * np.eye(2)}).filter([None] * 999),
            "no longer finite",
        ),
        (lambda: unscented(observation=np.eye(2)), "observation must be a function"),
        (lambda: unscented(transition=lambda x: x[0]).predict(), "returns must have shape (2,)"),
        (lambda: unscented(observation=lambda x: np.nan).update(1), "the model gave NaN"),
        (lambda: unscented(beta=0, kappa=-1), "beta must be at least 0.5"),
        (lambda: unscented(reading_angles=[1]), "indices from 0 to 0"),
    ],
)
def test_a_wrong_step_is_refused_with_its_cause(mistake, message):
    with pytest.raises(InputError) as caught:
        mistake()
    assert message in str(caught.value)
