"""tonttu.planning beside Fast Downward (pip install up-fast-downward), on one core, by CPU time.

    python benchmarks/planning.py [--data FOLDER]

FOLDER holds, at any depth, folders with a domain.pddl and its problems. Without it, tasks are
generated. Each side goes from the files to a plan as a Python program would use it: tonttu in this
process, and Fast Downward's lama-first as a command. Every plan is validated, and a plan for an
uncertain start in every initial state.
"""

import argparse
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib.util import find_spec
from itertools import pairwise, permutations, product
from pathlib import Path

from tonttu import planning
from tonttu.planning import Action, Atom, OneOf, Task

LIMIT_S = 10
ROOMS = Path(__file__).parents[1] / "examples/planning/rooms"


def atoms(text):
    """'at ?x, -free' as literals."""
    words = [part.split() for part in text.split(",") if part]
    return [~Atom(w[0][1:], *w[1:]) if w[0][0] == "-" else Atom(*w) for w in words]


def action(head, needs, effects, **more):
    name, *parameters = head.split()
    return Action(name, parameters, precondition=atoms(needs), effect=atoms(effects), **more)


def towers(blocks, rng):
    """Restack blocks with one hand."""

    def stacked():
        order = rng.sample([f"b{n}" for n in range(blocks)], blocks)
        return [order[at : at + 6] for at in range(0, blocks, 6)]

    lift, lower = "held ?x, -clear ?x, -idle", "-held ?x, clear ?x, idle"
    actions = [
        action("pick ?x", "idle, clear ?x, low ?x", f"{lift}, -low ?x"),
        action("put ?x", "held ?x", f"{lower}, low ?x"),
        action("unstack ?x ?y", "idle, clear ?x, on ?x ?y", f"{lift}, -on ?x ?y, clear ?y"),
        action("stack ?x ?y", "held ?x, clear ?y", f"{lower}, on ?x ?y, -clear ?y"),
    ]
    start, end = stacked(), stacked()
    initial, goal = ([Atom("on", *p) for t in s for p in pairwise(t)] for s in (start, end))
    initial += [fact for t in start for fact in atoms(f"clear {t[0]}, low {t[-1]}")]
    return Task(actions, initial=[*initial, Atom("idle")], goal=goal)


def tidying(things, rng):
    """Robots, with one hand each, carry things between rooms on a grid. Doors differ in cost."""
    side = 2 + things // 6
    rooms = {f"r{x}-{y}": (x, y) for x, y in product(range(side), repeat=2)}
    doors = [(a, b) for a, b in permutations(rooms, 2) if distance(rooms[a], rooms[b]) == 1]
    effort = Atom("effort", "?a", "?b")
    actions = [
        action("go ?r ?a ?b", "at ?r ?a, door ?a ?b", "-at ?r ?a, at ?r ?b", cost=effort),
        action("take ?r ?t ?a", "at ?r ?a, in ?t ?a, free ?r", "has ?r ?t, -in ?t ?a, -free ?r"),
        action("leave ?r ?t ?a", "at ?r ?a, has ?r ?t", "-has ?r ?t, in ?t ?a, free ?r"),
    ]
    initial, goal = (
        [Atom("in", f"t{n}", rng.choice([*rooms])) for n in range(things)] for _ in range(2)
    )
    initial += [Atom("door", *door) for door in doors]
    initial += [fact for n in range(3) for fact in atoms(f"at robot{n} r0-0, free robot{n}")]
    values = {Atom("effort", *door): rng.randint(1, 5) for door in doors}
    return Task(actions, initial=initial, goal=goal, values=values)


def distance(one, other):
    return abs(one[0] - other[0]) + abs(one[1] - other[1])


def lost_things(rooms, _):
    """Two things are each somewhere along a corridor, and are seen only from the same room."""
    names = [f"r{n}" for n in range(rooms)]
    actions = [
        action("go ?a ?b", "at ?a, door ?a ?b", "-at ?a, at ?b"),
        action("look ?t ?a", "at ?a", "", observe=Atom("in", "?t", "?a")),
        action("take ?t ?a", "at ?a, in ?t ?a", "has ?t"),
    ]
    doors = [Atom("door", *pair[::way]) for pair in pairwise(names) for way in (1, -1)]
    doubts = [OneOf(*(Atom("in", thing, room) for room in names)) for thing in ("keys", "phone")]
    goal = atoms("has keys, has phone, at r0")
    return Task(actions, initial=[*doors, Atom("at", "r0")], uncertain=doubts, goal=goal)


def generate(folder):
    classical = product((towers, tidying), range(5, 35, 5))
    for make, size in (*classical, *product([lost_things], (5, 10, 20))):
        (own := folder / make.__name__ / str(size)).mkdir(parents=True)
        planning.write(make(size, random.Random(size)), own / "domain.pddl", own / "problem.pddl")


def command_s(command, folder):
    """The CPU time of a command and its children."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, check=False)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def checked_cost(task, plan):
    verdict = planning.validate(task, plan)
    assert verdict, verdict.fault
    return verdict.cost


def ours(domain, problem):
    start = time.process_time()
    task = planning.read(domain, problem)
    result = planning.solve(task, seconds=LIMIT_S)
    took = time.process_time() - start
    return (
        task,
        result,
        took,
        checked_cost(task, result.plan) if result.status == "solved" else None,
    )


def downward(task, domain, problem, scratch):
    script = Path(find_spec("up_fast_downward").origin).parent / "downward/fast-downward.py"
    (plan := scratch / "sas_plan").unlink(missing_ok=True)
    options = ["--alias", "lama-first", "--overall-time-limit", str(LIMIT_S)]
    took = command_s([script, *options, domain, problem], scratch)
    return took, checked_cost(task, planning.read_plan(plan)) if plan.exists() else None


def summary(name, runs):
    """A row from each task's (our time, our cost, their time, their cost)."""
    solved = [sum(run[side] is not None for run in runs) for side in (1, 3)]
    cells = [name, len(runs), *solved]
    if both := [run for run in runs if run[1] and run[3]]:
        our_s, our_cost, their_s, their_cost = map(
            statistics.geometric_mean, zip(*both, strict=True)
        )
        cells += [f"{our_s * 1e3:.1f} ms", f"{their_s * 1e3:.0f} ms", f"{their_s / our_s:.1f}x"]
        cells.append(f"{our_cost / their_cost:.2f}")
    return cells


def show(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        generate(scratch)
        medium = [scratch / "towers/10" / file for file in ("domain.pddl", "problem.pddl")]
        planning.warm_up()
        folder = data.resolve() if data else scratch
        classical, uncertain = defaultdict(list), []
        for domain in sorted(folder.rglob("domain.pddl")):
            for problem in sorted(set(domain.parent.glob("*.pddl")) - {domain}):
                task, result, took, cost = ours(domain, problem)
                where = domain.parent.relative_to(folder)
                if task.uncertain:
                    outcome = f"valid in every world, cost {cost:g}" if cost else result.status
                    uncertain.append([where, f"{took:.2f} s", outcome])
                else:
                    run = took, cost, *downward(task, domain, problem, scratch)
                    classical[(where.parts or [folder.name])[0]].append(run)
        cold = [
            [
                what,
                f"{min(command_s(['-m', 'tonttu', 'plan', *files], scratch) for _ in 'abc'):.2f} s",
            ]
            for what, files in (("3 steps", sorted(ROOMS.iterdir())), ("10 blocks", medium))
        ]
    everything = [run for runs in classical.values() for run in runs]
    slow = [run for run in everything if run[2] > 0.3]
    groups = {**classical, "All": everything, "Where Fast Downward takes over 0.3 s": slow}
    show(
        f"Geometric means over the tasks that both solve in {LIMIT_S} s",
        [
            "Domain",
            "Tasks",
            "Solved",
            "By Fast Downward",
            "tonttu",
            "Fast Downward",
            "Speed-up",
            "Cost ratio",
        ],
        [summary(*group) for group in groups.items()],
    )
    show("An uncertain start", ["Problem", "Time", "Outcome"], uncertain)
    show("`tonttu plan` in a new process, with compiled code on disk", ["Task", "Time"], cold)


if __name__ == "__main__":
    main()
