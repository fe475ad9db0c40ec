"""Time each engine's command and import as a new process, and print a Markdown table.

    python benchmarks/commands.py [--cold] [WORD ...]

The inputs are generated, and a large one is at least ten times the size of a small one. A time is
the least CPU time of three runs, with compiled code on disk. `--cold` adds a first run, with an
empty NUMBA_CACHE_DIR. With words, only the rows that hold one of them are run.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse

from tonttu import mdp, pomdp
from tonttu.regret import samples

ENGINES = "mdp", "pomdp", "belief", "planning", "regret", "networks", "trees", "rules", "learning"
# Without bytecode on disk, which an installation has, every import takes three times as long.
SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
BLOCKS = """(define (domain blocks) (:predicates (on ?x ?y) (low ?x) (clear ?x) (held ?x) (idle))
(:action pick :parameters (?x) :precondition (and (idle) (clear ?x) (low ?x))
 :effect (and (held ?x) (not (clear ?x)) (not (idle)) (not (low ?x))))
(:action put :parameters (?x) :precondition (held ?x)
 :effect (and (not (held ?x)) (clear ?x) (idle) (low ?x)))
(:action unstack :parameters (?x ?y) :precondition (and (idle) (clear ?x) (on ?x ?y))
 :effect (and (held ?x) (not (clear ?x)) (not (idle)) (not (on ?x ?y)) (clear ?y)))
(:action stack :parameters (?x ?y) :precondition (and (held ?x) (clear ?y))
 :effect (and (not (held ?x)) (clear ?x) (idle) (on ?x ?y) (not (clear ?y)))))"""


def random_moves(states, actions, rng):
    rows = np.arange(states * actions).repeat(4)
    chances = rng.dirichlet(np.ones(4), states * actions).ravel()
    entries = chances, (rows, rng.integers(states, size=len(rows)))
    return scipy.sparse.csr_array(entries, (states * actions, states))


def solve_mdp(folder, states, rng):
    model = mdp.MDP(random_moves(states, 4, rng), rng.random((states, 4)), 0.98)
    mdp.write(model, folder / "model.json")
    return "solve", "model.json"


def solve_pomdp(folder, states, rng):
    """Each state has a reading of its own that is nearly always right, so the bounds meet."""
    sensing = [0.98 * np.eye(states) + 0.02 * np.roll(np.eye(states), 1, axis=1)] * 3
    model = pomdp.POMDP(random_moves(states, 3, rng), sensing, rng.random((states, 3)), 0.9)
    pomdp.write(model, folder / "model.pomdp")
    return "solve", "model.pomdp", "--gap", "0.01"


def plan(folder, blocks, rng):
    names = [f"b{n}" for n in range(blocks)]
    start, end = (np.array_split(rng.permutation(names), 1 + blocks // 6) for _ in range(2))
    now, goal = (
        " ".join(f"(on {above} {below})" for tower in towers for above, below in pairwise(tower))
        for towers in (start, end)
    )
    now += "".join(f" (clear {tower[0]}) (low {tower[-1]})" for tower in start)
    (folder / "domain.pddl").write_text(BLOCKS)
    (folder / "problem.pddl").write_text(
        f"(define (problem restack) (:domain blocks) (:objects {' '.join(names)})"
        f" (:init (idle) {now}) (:goal (and {goal})))"
    )
    return "plan", "domain.pddl", "problem.pddl"


def elicit(folder, states, rng):
    """Up to its first question, which an empty input answers by stopping."""
    problem = samples.random_problem(states, 3, features=4, rng=rng)
    data = {
        "discount": problem.model.discount,
        "transitions": problem.model.transitions.toarray().reshape(states, 3, states).tolist(),
        "features": problem.features[:, :-1].reshape(states, 3, -1).tolist(),
    }
    (folder / "model.json").write_text(json.dumps(data | {"weight_low": -1, "weight_high": 1}))
    return "elicit", "model.json"


def infer(folder, count, rng):
    """Each variable depends on the two before it."""
    lines = ["network ladder {}"]
    lines += [f"variable v{n} {{ type discrete [2] {{ yes, no }}; }}" for n in range(count)]
    lines += [f"probability (v{n}) {{ table 0.3, 0.7; }}" for n in range(2)]
    for n in range(2, count):
        pairs = zip(("yes, yes", "yes, no", "no, yes", "no, no"), rng.random(4), strict=True)
        rows = " ".join(f"({given}) {chance:.9f}, {1 - chance:.9f};" for given, chance in pairs)
        lines.append(f"probability (v{n} | v{n - 1}, v{n - 2}) {{ {rows} }}")
    (folder / "net.bif").write_text("\n".join(lines))
    return "infer", "net.bif", "--evidence", f"v{count - 1}=yes"


def tree(folder, rows, rng):
    numbers = rng.normal(size=(rows, 8))
    labels = (numbers[:, 0] * numbers[:, 1] + numbers[:, 2] > 0) ^ (rng.random(rows) < 0.05)
    lines = [",".join([*(f"x{n}" for n in range(8)), "label"])]
    for row, label in zip(numbers.round(3).tolist(), labels, strict=True):
        lines.append(",".join([*map(str, row), "on" if label else "off"]))
    (folder / "table.csv").write_text("\n".join(lines))
    return "tree", "table.csv", "--target", "label"


def rules(folder, count, rng):
    lines = ["(deftemplate sensor (slot room) (slot lux))", "(deffacts readings"]
    lines += [f"  (sensor (room {n}) (lux {rng.integers(100)}))" for n in range(count)] + [")"]
    lines += [
        f"(defrule dark-{n} (sensor (room {n}) (lux ?lux&:(< ?lux 50))) => (assert (lit {n})))"
        for n in range(count)
    ]
    (folder / "rules.clp").write_text("\n".join(lines))
    return "rules", "run", "rules.clp"


JOBS = {
    "`solve`, an MDP of {:,} states": (solve_mdp, 20, 20_000),
    "`solve`, a POMDP of {:,} states": (solve_pomdp, 4, 100),
    "`plan`, {:,} blocks": (plan, 3, 30),
    "`elicit`, {:,} states": (elicit, 5, 200),
    "`infer`, {:,} variables": (infer, 10, 1000),
    "`tree`, {:,} rows": (tree, 200, 50_000),
    "`rules run`, {:,} rules": (rules, 10, 2000),
}


def seconds(arguments, folder, **variables):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | SETTINGS | variables
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed: {done.stderr.decode()}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def show(name, arguments, folder, cold):
    times = [min(seconds(arguments, folder) for _ in range(3))]
    if cold:
        with tempfile.TemporaryDirectory() as empty:
            times.append(seconds(arguments, folder, NUMBA_CACHE_DIR=empty))
    print(f"| {name} | {' | '.join(f'{each:.2f} s' for each in times)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()

    def is_wanted(name):
        return any(word in name for word in options.words)

    print("| Job | Time |" + " First run |" * options.cold + "\n|---|---|" + "---|" * options.cold)
    with tempfile.TemporaryDirectory() as scratch:
        for title, (write, *sizes) in JOBS.items():
            for size in sizes:
                if is_wanted(name := title.format(size)):
                    arguments = write(Path(scratch), size, np.random.default_rng(1))
                    show(name, ["-m", "tonttu", *arguments], scratch, options.cold)
        for engine in ENGINES:
            if is_wanted(name := f"`import tonttu.{engine}`"):
                show(name, ["-c", f"import tonttu.{engine}"], scratch, options.cold)


if __name__ == "__main__":
    main()
