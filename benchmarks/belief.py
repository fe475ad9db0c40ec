"""Time tonttu.belief beside its peers on generated models, and print Markdown tables.

    pip install hmmlearn statsmodels opencv-python-headless filterpy joblib
    pip install --no-deps particles  # Its pin of NumPy is older than ours.
    OPENBLAS_NUM_THREADS=1 python benchmarks/belief.py [hmm] [em] [kalman] [nonlinear] [particle]

Each time is the best CPU time of runs taken in turn, after one that checks that both sides agree.
"""

import argparse
import logging
import math
import time
import timeit
from functools import partial

import numpy as np

from tonttu.belief import (
    HMM,
    ExtendedKalmanFilter,
    Gaussian,
    KalmanFilter,
    ParticleFilter,
    UnscentedKalmanFilter,
)


def compare(task, peer_name, ours, peer, *, value=np.asarray, within=1e-6):
    np.testing.assert_allclose(value(ours()), value(peer()), within, within, err_msg=task)
    best, began = [math.inf, math.inf], time.process_time()
    for turn in range(20):
        for side, work in enumerate((ours, peer)):
            start = time.process_time()
            work()
            best[side] = min(best[side], time.process_time() - start)
        if turn and time.process_time() - began > 0.6:
            break
    times = f"{best[0] * 1e3:.2f} | {best[1] * 1e3:.2f} | {best[1] / best[0]:.1f}x"
    print(f"| {task} | {peer_name} | {times} |", flush=True)


def hmm_pair(rng, states, parts, **options):
    """Return our model and hmmlearn's. With no `parts`, the readings are 16 symbols."""
    from hmmlearn import hmm

    start, transitions = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), size=states)
    options |= {"implementation": "scaling", "init_params": ""}
    if parts:
        emissions = Gaussian(rng.normal(size=(states, parts)), [np.eye(parts)] * states)
        kind = "full" if parts > 1 else "diag"
        peer = hmm.GaussianHMM(states, kind, covars_prior=0, **options)
        peer.means_ = emissions.means.copy()
        peer.covars_ = emissions.covariances.copy() if parts > 1 else np.ones((states, 1))
    else:
        emissions = rng.dirichlet(np.ones(16), size=states)
        peer = hmm.CategoricalHMM(states, n_features=16, **options)
        peer.emissionprob_ = emissions.copy()
    peer.startprob_, peer.transmat_ = start.copy(), transitions.copy()
    return HMM(start, transitions, emissions), peer


def hmm_readings(rng, steps, parts):
    return rng.normal(size=(steps, parts)) if parts else rng.integers(16, size=(steps, 1))


def describe(states, parts):
    return f"{states} states, " + (f"Gaussian in {parts}" if parts else "categorical")


def hmm(rng):
    def case(states, parts):
        ours, peer = hmm_pair(rng, states, parts)
        seen, name = hmm_readings(rng, 200_000 // states, parts), describe(states, parts)

        def score(path):  # Paths that tie may differ.
            if parts:
                return path
            moves, read = peer.transmat_[path[:-1], path[1:]], peer.emissionprob_[path, seen[:, 0]]
            return np.log([peer.startprob_[path[0]], *moves, *read]).sum()

        for task, our_way, their_way, value in (
            ("Likelihood", ours.log_likelihood, peer.score, float),
            ("Smoothing", ours.smooth, peer.predict_proba, np.asarray),
            ("Viterbi", ours.viterbi, peer.predict, score),
        ):
            runs = partial(our_way, seen), partial(their_way, seen)
            compare(f"{task}, {name}", "hmmlearn", *runs, value=value)

    for size in (2, 0), (5, 0), (20, 0), (200, 0), (5, 1), (20, 3):
        case(*size)


def em(rng):
    def case(states, parts, sequences, steps):
        seen = hmm_readings(rng, sequences * steps, parts)

        def pair():
            return hmm_pair(np.random.default_rng(0), states, parts, n_iter=10, tol=-math.inf)

        def ours():
            fit = pair()[0].fit(np.split(seen, sequences), iterations=10, tolerance=0)
            return fit.model.transitions[0]

        def peer():
            return pair()[1].fit(seen, [steps] * sequences).transmat_

        task = f"10 rounds, {describe(states, parts)}, {sequences} x {steps:,} steps"
        compare(task, "hmmlearn", ours, peer)

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for size in (3, 0, 1, 30_000), (8, 0, 500, 20), (40, 0, 4, 1000), (3, 1, 1, 20_000):
        case(*size)
    case(10, 4, 10, 500)


def kalman(rng):
    import cv2
    from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

    def case(states, outputs, missing):
        motion = 0.98 * np.linalg.qr(rng.normal(size=(states, states)))[0]
        sensing, seen = rng.normal(size=(outputs, states)), rng.normal(size=(2000, outputs))
        process, noise = (np.atleast_2d(np.cov(rng.normal(size=(n, 200)))) for n in sensing.T.shape)
        seen[rng.random(len(seen)) < missing] = np.nan
        gaps = np.isnan(seen[:, 0]).tolist()

        def ours():
            return KalmanFilter(
                transition=motion, observation=sensing, process_noise=process,
                observation_noise=noise, mean=np.zeros(states), covariance=1,
            )  # fmt: skip

        def our_steps():
            tracker = ours()
            for reading, is_missing in zip(seen, gaps, strict=True):
                tracker.predict()
                if not is_missing:
                    tracker.update(reading)
            return tracker.mean

        def opencv_steps():
            peer = cv2.KalmanFilter(states, outputs, 0, cv2.CV_64F)
            peer.transitionMatrix, peer.measurementMatrix = motion, sensing
            peer.processNoiseCov, peer.measurementNoiseCov = process, noise
            peer.errorCovPost = np.eye(states)
            for reading, is_missing in zip(seen[:, :, None], gaps, strict=True):
                peer.predict()
                if not is_missing:
                    peer.correct(reading)
            return peer.statePost[:, 0]

        def statsmodels():
            peer = KalmanSmoother(
                outputs, states, design=sensing, obs_cov=noise, transition=motion,
                selection=np.eye(states), state_cov=process,
            )  # fmt: skip
            peer.bind(seen.copy())
            peer.initialize_known(np.zeros(states), motion @ motion.T + process)
            peer.set_smoother_output(0, smoother_state=True, smoother_state_cov=True)
            return peer

        name = f"{states} states, {outputs} read, {missing:.0%} missing"
        compare(f"Steps, {name}", "OpenCV", our_steps, opencv_steps)
        compare(
            f"Sequence, {name}",
            "statsmodels",
            lambda: ours().filter(seen).means,
            lambda: statsmodels().filter().filtered_state.T,
        )
        compare(
            f"Smoothing, {name}",
            "statsmodels",
            lambda: ours().smooth(seen).means,
            lambda: statsmodels().smooth().smoothed_state.T,
        )

    for size in (2, 1), (6, 3), (40, 12):
        for missing in 0, 0.1:  # Gaps keep the covariance from settling.
            case(*size, missing)


def nonlinear(rng):
    from filterpy import kalman as peers

    def case(axes, beacons):
        """A target that coasts, and is read by its distance from each beacon."""
        motion = np.eye(2 * axes) + 0.1 * np.eye(2 * axes, k=axes)
        places, start = rng.normal(0, 20, size=(beacons, axes)), np.zeros(2 * axes)
        process, noise = 0.01 * np.eye(2 * axes), np.eye(beacons)

        def move(state, dt=None):
            return motion @ state

        def ranges(state):
            offsets = state[:axes] - places
            return np.sqrt((offsets * offsets).sum(axis=1))

        def slopes(state):
            rows = np.zeros((beacons, 2 * axes))
            rows[:, :axes] = (state[:axes] - places) / ranges(state)[:, None]
            return rows

        seen = ranges(start) + rng.normal(size=(300, beacons))

        def ours(kind, **options):
            tracker = kind(
                observation=ranges, process_noise=process,
                observation_noise=noise, mean=start, covariance=1, **options,
            )  # fmt: skip
            for reading in seen:
                tracker.predict()
                tracker.update(reading)
            return tracker.mean

        def theirs(peer, *functions):
            peer.x, peer.F, peer.Q, peer.R = start.copy(), motion, process, noise
            for reading in seen:
                peer.predict()
                peer.update(reading, *functions)
            return peer.x

        name = f"{2 * axes} states, {beacons} read"
        jacobians = {"transition": motion, "observation_jacobian": slopes}  # As filterpy has it.
        compare(
            f"Extended, {name}",
            "filterpy",
            lambda: ours(ExtendedKalmanFilter, **jacobians),
            lambda: theirs(peers.ExtendedKalmanFilter(2 * axes, beacons), slopes, ranges),
        )
        points = peers.MerweScaledSigmaPoints(2 * axes, alpha=1, beta=2, kappa=0)
        compare(
            f"Unscented, {name}",
            "filterpy",
            lambda: ours(UnscentedKalmanFilter, transition=move),
            lambda: theirs(peers.UnscentedKalmanFilter(2 * axes, beacons, 1, ranges, move, points)),
            within=0.1,  # filterpy's sigma points for the update leave out the process noise.
        )

    for size in (2, 3), (3, 4), (8, 12):
        case(*size)


def particle(rng):
    import particles
    from particles import distributions, state_space_models

    # Stochastic volatility: a reading's log variance follows a noisy decay.
    decay, shake = 0.9, 0.5
    spread = shake / math.sqrt(1 - decay**2)

    def transition(levels, action, rng):
        return decay * levels + rng.normal(0, shake, len(levels))

    def log_density(levels, reading):
        return -0.5 * (math.log(math.tau) + levels + reading**2 * np.exp(-levels))

    class Distributions(state_space_models.StateSpaceModel):
        def PX0(self):
            return distributions.Normal(scale=spread)

        def PX(self, t, xp):
            return distributions.Normal(loc=decay * xp, scale=shake)

        def PY(self, t, xp, x):
            return distributions.Normal(scale=np.exp(x / 2))

    def case(count, steps):
        seen = rng.normal(size=steps) * np.exp(rng.normal(size=steps) / 2)

        class SameFunctions(particles.FeynmanKac):
            def M0(self, N):
                return rng.normal(0, spread, N)

            def M(self, t, xp):
                return transition(xp, None, rng)

            def logG(self, t, xp, x):
                return log_density(x, seen[t])

        def ours():
            first = rng.normal(0, spread, count)
            tracker = ParticleFilter(first, transition=transition, log_density=log_density, rng=rng)
            for step, reading in enumerate(seen):
                if step:
                    tracker.predict()
                tracker.update(reading)
            return tracker.log_likelihood

        def theirs(model):
            run = particles.SMC(fk=model, N=count, resampling="systematic", collect="off")
            run.run()
            return run.logLt

        usual = state_space_models.Bootstrap(ssm=Distributions(), data=seen)
        for name, model in ("its own models", usual), ("our functions", SameFunctions(steps)):
            task = f"{count:,} particles, {steps} steps"
            compare(task, f"particles, {name}", ours, lambda m=model: theirs(m), within=0.02)

        def functions_alone():
            levels = rng.normal(0, spread, count)
            for reading in seen:
                log_density(levels := transition(levels, None, rng), reading)

        alone = min(timeit.repeat(functions_alone, timer=time.process_time, number=1, repeat=3))
        print(f"| {task} | None: our functions with no filter | {alone * 1e3:.2f} | | |")

    case(1000, 500)
    case(100_000, 50)


def main():
    groups = {group.__name__: group for group in (hmm, em, kalman, nonlinear, particle)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(groups)}; by default, all")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(groups):
        parser.error(f"unknown group {min(unknown)!r}")
    for name in options.groups or groups:
        print(
            f"\n### {name}\n\n| Task | Peer | Tonttu, ms | Peer, ms | Speed-up |\n"
            + "|---" * 5
            + "|"
        )
        groups[name](np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
