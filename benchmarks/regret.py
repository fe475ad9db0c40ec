"""tonttu.regret on simulated people, and its solvers beside each other, on one core, by CPU time.

    python benchmarks/regret.py [PART ...] [--people N] [--seed N]

Every model is generated, and every person is simulated, with true weights drawn evenly from the
polytope. The published method is constraint generation with one mixed-integer program for each cut
(Regan and Boutilier, UAI 2009), on HiGHS.
"""

import argparse
import math
import time

import numpy as np

from tonttu import regret
from tonttu.regret import samples
from tonttu.regret._game import Game
from tonttu.regret._planner import Planner
from tonttu.regret.adversaries import MixedInteger


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


def interviews(problems, seed, *, until, questions, **settings):
    """Return a trace for each problem. The nth person is the same whatever the settings."""
    return [
        regret.simulate(
            regret.Interview(problem, **settings),
            until=until,
            questions=questions,
            rng=np.random.default_rng([seed, person]),
        )
        for person, problem in enumerate(problems)
    ]


def needed(traces, share):
    """Return the mean number of questions after which that share of the first regret was left."""
    counts = [np.flatnonzero(t.regrets <= share * t.regrets[0]) for t in traces]
    return float(np.mean([count[0] if len(count) else np.inf for count in counts]))


def published(problem):
    planner = Planner(problem)
    adversary = MixedInteger(planner, problem.weights)
    adversary.alternates = False
    return Game(planner, problem.weights, adversary).play(1e-6, math.inf).upper


def solvers(people, seed):
    rng, rows = np.random.default_rng(seed), []
    regret.solve(samples.random_problem(3, 3, rng=rng))
    for size in (4, 4), (5, 4), (10, 5), (16, 5), (20, 5):
        problems = [samples.random_problem(*size, rng=rng) for _ in range(3)]
        ours = [timed(regret.solve, problem) for problem in problems]
        row = ["{} by {}".format(*size), 1000 * float(np.median([took for took, _ in ours]))]
        if size[0] <= 5:
            took, value = timed(published, problems[0])
            assert math.isclose(value, ours[0][1].max_regret, rel_tol=1e-5)
            row += [f"{took / ours[0][0]:,.0f}x"]
        rows.append([*row, "not run"][:3])
    header = "States by actions", "Median ms", "Beside the published method, on the first"
    table("Flat rewards, solved exactly", header, rows)


def flat(people, seed):
    rng, rows = np.random.default_rng(seed), []
    problems = [samples.random_problem(10, 5, rng=rng) for _ in range(max(people // 4, 1))]
    for strategy in "largest-gap", "current-solution":
        settings = {"slip": 0, "strategy": strategy, "kinds": "bound"}
        traces = interviews(problems, seed, until=1e-6, questions=1500, **settings)
        counts = [needed(traces, share) for share in (0.1, 0.01, 1e-6)]
        rows.append([strategy, *counts, counts[-1] / 50])
    header = "Strategy", "To 10%", "To 1%", "To zero", "To zero, for each parameter"
    table(f"Bound questions on {len(problems)} flat 10 by 5 models", header, rows)
    print('\nRegan and Boutilier (2009) report "under 2" for each parameter, for current solution.')


def home(people, seed):
    usual, harder, rows = samples.heated_room(), samples.heated_room(two_sided=True), []
    interviews([usual], seed, until=0, questions=1)
    on_bounds = {"kinds": "bound"}
    for label, room, settings in (
        ("The default: evoi, on bounds and priced comparisons", usual, {}),
        ("current-solution, on bounds", usual, {"strategy": "current-solution", **on_bounds}),
        ("largest-gap, on bounds", usual, {"strategy": "largest-gap", **on_bounds}),
        ("The default, where too much warmth costs too", harder, {}),
    ):
        rooms = [room] * people
        traces = interviews(rooms, seed, until=0.01, questions=80, slip=0, **settings)
        seconds = np.concatenate([trace.seconds for trace in traces])
        rows.append(
            [label, needed(traces, 0.1), needed(traces, 0.01), seconds.mean(), seconds.max()]
        )
    header = "Questions", "To 10%", "To 1%", "Mean s for one", "Longest s"
    table(f"A room of 10,080 states and six weights, {people} people who never slip", header, rows)


def slips(people, seed):
    rooms, rows, marks = [samples.heated_room(12, two_sided=True)] * (3 * people), [], (5, 10, 20)
    traces = interviews(rooms, seed, until=0, questions=marks[-1])
    for mark in marks:
        losses, bounds, firsts = np.transpose(
            [(t.losses[: mark + 1][-1], t.regrets[: mark + 1][-1], t.regrets[0]) for t in traces]
        )
        held = np.mean(losses <= bounds + 1e-6 * firsts)
        rows.append(
            [mark, f"{held:.0%}", *(f"{np.mean(x / firsts):.1%}" for x in (bounds, losses))]
        )
    header = "Questions", "The 95% bound holds for", "Mean bound, of the first", "Mean true loss"
    table(
        f"One answer in ten wrong: {len(rooms)} people, in a two-sided room of 1,728 states",
        header,
        rows,
    )


def nondominated(people, seed):
    problem, rows = samples.random_problem(12, 3, features=3, rng=seed), []
    for method in regret.SEARCHES:
        took, found = timed(regret.Nondominated, problem, method=method)
        rows.append([method, len(found), found.error, took])
    table("Nondominated policies: 12 states, 3 weights", ["Method", "Size", "Error", "s"], rows)
    history = regret.Nondominated(problem).history
    rows = [step for step in history if step.size in (1, 2, 5, 10, 20, 50, 100)]
    table("Linear support's error as the set grows", ["Size", "Error"], rows)


def main():
    parts = {part.__name__: part for part in (solvers, flat, home, slips, nondominated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.people, options.seed)


if __name__ == "__main__":
    main()
