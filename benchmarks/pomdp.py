"""Bounds reached in a time limit, and the speed of reading and of online search.

The models are generated here, or are the .pomdp and .pomdpx files in `--data`. With `--sarsop`,
the program `pomdpsol` (github.com/AdaCompNUS/sarsop) gets twice our time on each, after loading.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse

from tonttu import pomdp

GAP = 1e-3


def sparse_rows(targets, chances, columns):
    """Return a matrix from (rows, entries) columns and their chances."""
    rows = np.arange(len(targets)).repeat(targets.shape[1])
    entries = np.broadcast_to(chances, targets.shape).ravel()
    return scipy.sparse.csr_array((entries, (rows, targets.ravel())), (len(targets), columns))


def maze(side, rng):
    """A robot that slips and sees only a noisy colour must say when it is in the far corner."""
    row, column = np.divmod(np.arange(side * side), side)
    ways = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
    moved = (row[:, None] + ways[:, 0]).clip(0, side - 1) * side
    moved += (column[:, None] + ways[:, 1]).clip(0, side - 1)
    targets = np.zeros((side * side, 5, 3), int)  # Saying so leads back to the first corner.
    targets[:, :4] = np.stack([np.roll(moved, turn, axis=1) for turn in (0, 1, -1)], axis=-1)
    rewards = np.zeros((side * side, 5))
    rewards[:, 4], rewards[-1, 4] = -1, 1
    colours = 0.1 + 0.6 * np.eye(4)[rng.integers(4, size=side * side)]
    moves = sparse_rows(targets.reshape(-1, 3), [0.8, 0.1, 0.1], side * side)
    return pomdp.POMDP(moves, [colours] * 5, rewards, 0.95)


def machines(count):
    """Machines break unseen. One at a time can be inspected or repaired."""
    wear = np.array([[0.96, 0.04], [0, 1]])
    broken = np.arange(2**count)[:, None] >> np.arange(count)[::-1] & 1
    moves, sensors, costs = [], [], []
    for is_repair in (False, True):
        for chosen in range(count):
            table = np.ones((1, 1))
            for machine in range(count):
                table = np.kron(
                    table, [[1, 0], [1, 0]] if is_repair and machine == chosen else wear
                )
            alarm = np.where(broken[:, chosen], 0.9, 0.1) * (not is_repair)
            moves.append(table)
            sensors.append(np.column_stack([1 - alarm, alarm]))
            costs.append(broken.sum(axis=1) + 3 * is_repair)
    start = np.eye(2**count)[0]
    return pomdp.POMDP(np.stack(moves, 1), sensors, -np.stack(costs, 1), 0.95, start=start)


def scattered(states, actions, successors, observations, rng):
    """Each action leads to a few random states."""
    targets = rng.integers(states, size=(states * actions, successors))
    moves = sparse_rows(targets, rng.dirichlet(np.ones(successors), len(targets)), states)
    seen = rng.integers(observations, size=(actions * states, 2))
    sensing = sparse_rows(seen, [0.8, 0.2], observations)
    return pomdp.POMDP(moves, sensing, rng.normal(size=(states, actions)).round(2), 0.95)


def sarsop(program, path, seconds):
    command = [program, path, "--timeout", str(seconds), "-p", str(GAP), "-o", os.devnull]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lower, upper = map(float, re.findall(r"(?m)^ [\d.]+ +\d+ +\d+ +(\S+) +(\S+) ", log)[-1])
    return lower, upper


def bounds_row(path, seconds, program):
    model, seen = pomdp.read(path), []
    ours = pomdp.solve(model, seconds=seconds, gap=GAP, progress=seen.append)
    row = f"| {path.stem} | {len(model.start):,} | {ours.lower:.4f} to {ours.upper:.4f} |"
    if not program:
        return row
    lower, upper = sarsop(program, path, 2 * seconds)
    slack = GAP + 1e-5 * abs(upper)  # It prints six digits.
    level = (
        f"{now.seconds:.2f}"
        for now in seen
        if now.lower >= lower - slack and now.upper - now.lower <= upper - lower + slack
    )
    return f"{row} {lower:.4f} to {upper:.4f} | {next(level, 'not reached')} |"


def reading_rows(folder, rng):
    """Time a file of single entries, and one of whole matrices."""
    single, whole = folder / "single.pomdp", folder / "whole.pomdp"
    pomdp.write(scattered(14_000, 6, 5, 8, rng), single)
    with whole.open("w") as file:
        file.write("discount: 0.95\nstates: 600\nactions: 4\nobservations: 2\nO: * uniform\n")
        for action in range(4):
            file.write(f"T: {action}\n")
            np.savetxt(file, rng.dirichlet(np.ones(600), 600), "%.11f")
    for name, path in (("One entry to a line", single), ("Whole matrices", whole)):
        began = time.process_time()
        pomdp.read(path)
        yield f"| {name} | {path.stat().st_size / 1e6:.0f} | {time.process_time() - began:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--sarsop", metavar="POMDPSOL")
    parser.add_argument("--seconds", type=float, default=3)
    options, rng = parser.parse_args(), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not options.data:
            pomdp.write(maze(6, rng), folder / "maze-6.pomdp")
            pomdp.write(maze(12, rng), folder / "maze-12.pomdp")
            pomdp.write(machines(3), folder / "machines-3.pomdp")
            pomdp.write(machines(6), folder / "machines-6.pomdp")
            pomdp.write(scattered(500, 4, 3, 20, rng), folder / "scattered.pomdp")
        titles = ["Model", "States", f"Tonttu, {options.seconds:g} s"]
        if options.sarsop:
            titles += [f"SARSOP, {2 * options.seconds:g} s", "Seconds to match its policy and gap"]
        print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
        for path in sorted((options.data or folder).glob("*.pomdp*")):
            print(bounds_row(path, options.seconds, options.sarsop), flush=True)
        print("\n| A .pomdp file | MB | Seconds to read |\n|---|---|---|")
        print(*reading_rows(folder, rng), sep="\n")
    planner, began = pomdp.POMCP.of(maze(6, rng), depth=20, rng=1), time.process_time()
    planner.action(simulations=5000)
    rate = 5000 / (time.process_time() - began)
    print(f"\nOnline search, 20 steps deep: {rate:,.0f} simulations a second.")


if __name__ == "__main__":
    main()
