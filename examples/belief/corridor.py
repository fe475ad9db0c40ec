"""A robot finds itself in a corridor, by a grid, a Kalman and a particle filter.

It drives a metre at a time, and senses only whether it is beside a door. The doors look alike, so
the right belief has several peaks for a while. The grid and the particles can hold that. A Kalman
filter has one peak, and works only if it is told roughly where the robot began.

    python examples/belief/corridor.py corridor.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from tonttu.belief import HMM, Gaussian, HMMFilter, ParticleFilter, UnscentedKalmanFilter

LENGTH_M, DOORS_M, START_M = 30.0, np.array([4.0, 8.0, 19.0]), 2.0
SLIP_M, SENSOR_NOISE, STEPS = 0.1, 0.1, 18
CELLS_M = np.arange(0, LENGTH_M, 0.05)


def door_signal(place_m):
    """What the sensor reads without noise: 1 beside a door, and 0 far from any."""
    return np.exp(-((np.asarray(place_m)[..., None] - DOORS_M) ** 2)).sum(axis=-1)


def grid_filter():
    # The corridor is a loop, so a robot that passes its end is at its start.
    slips = (CELLS_M - CELLS_M[:, None] - 1 + LENGTH_M / 2) % LENGTH_M - LENGTH_M / 2
    moves = norm.pdf(slips, scale=SLIP_M) * (np.abs(slips) < 6 * SLIP_M)
    anywhere = np.full(len(CELLS_M), 1 / len(CELLS_M))
    sensor = Gaussian(door_signal(CELLS_M), SENSOR_NOISE**2)
    return HMMFilter(HMM(anywhere, moves / moves.sum(axis=1, keepdims=True), sensor))


def kalman_filter():
    return UnscentedKalmanFilter(
        transition=lambda place: place + 1,
        observation=door_signal,
        process_noise=SLIP_M**2,
        observation_noise=SENSOR_NOISE**2,
        mean=START_M + 0.5,
        covariance=0.5,
    )


def particle_filter(rng):
    return ParticleFilter(
        rng.uniform(0, LENGTH_M, 5000),
        transition=lambda places, _, rng: rng.normal(places + 1, SLIP_M) % LENGTH_M,
        log_density=lambda places, reading: norm.logpdf(reading, door_signal(places), SENSOR_NOISE),
        rng=rng,
    )


def main(path="corridor.png"):
    rng = np.random.default_rng(0)
    grid, kalman, cloud = grid_filter(), kalman_filter(), particle_filter(rng)
    figure = Figure(figsize=(11, 6), layout="constrained")
    shown = dict(zip((1, 2, 6, STEPS), figure.subplots(4, 3, sharex=True), strict=True))
    place_m = START_M
    for step in range(1, STEPS + 1):
        place_m += rng.normal(1, SLIP_M)
        reading = rng.normal(door_signal(place_m), SENSOR_NOISE)
        for tracker in grid, kalman, cloud:
            tracker.predict()
            tracker.update(reading)
        if step in shown:
            left, middle, right = shown[step]
            bell = norm.pdf(CELLS_M, kalman.mean[0], np.sqrt(kalman.covariance[0, 0]))
            left.fill_between(CELLS_M, grid.belief, label="belief")
            middle.fill_between(CELLS_M, bell)
            right.hist(cloud.particles, 150, range=(0, LENGTH_M), weights=cloud.weights)
            left.set_ylabel(f"step {step}")
            for axes in shown[step]:
                mark(axes, place_m)

    titles = "Grid, from anywhere", "Kalman, from a rough start", "Particles, from anywhere"
    for axes, title in zip(shown[1], titles, strict=True):
        axes.set_title(title)
    figure.supxlabel("metres along the corridor")
    figure.legend(*shown[1][0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path)
    found = {"grid": grid.belief @ CELLS_M, "Kalman": kalman.mean[0], "particles": cloud.mean[0]}
    for name, estimate_m in {"robot": place_m, **found}.items():
        print(f"{name}: {estimate_m:.2f} m")
    print(f"The plot is in {path}")


def mark(axes, place_m):
    for number, door_m in enumerate(DOORS_M):
        axes.axvspan(
            door_m - 0.5, door_m + 0.5, color="0.88", zorder=0, label="_" * number + "door"
        )
    axes.axvline(place_m, color="crimson", linestyle=":", label="robot")
    axes.set(yticks=[], xlim=(0, LENGTH_M), ylim=(0, None))


if __name__ == "__main__":
    main(*sys.argv[1:2])
