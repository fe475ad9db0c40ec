"""tonttu.rules beside CLIPS 6.4 (clipspy): event streams, loading, memory and whole programs.

Times are CPU time, the best of several turns. `--data` is the `examples` folder of CLIPS's source,
for Manners, Waltz, Sudoku and the puzzles; without it, those are left out.
"""

import argparse
import gc
import io
import random
import sys
import tempfile
import time
from pathlib import Path

import clips

from tonttu.rules import Engine

KINDS = ("temperature", "humidity", "lux", "motion", "co2", "noise")
DEVICES = ("light", "heater", "fan")
TEMPLATES = """(deftemplate sensor (slot zone) (slot room) (slot kind) (slot value))
(deftemplate device (slot room) (slot kind) (slot state))
(deftemplate hold (slot room) (slot kind))
"""
SUDOKU = ["sudoku/sudoku.clp", "sudoku/solve.clp", "sudoku/output-simple.clp"]
PROGRAMS = {
    "Manners, 128 guests": ["manners/manners.clp", "manners/manners128.fct"],
    "Waltz, 50 regions": ["waltz/waltz.clp", "waltz/waltz50.fct"],
    "Sudoku, puzzle 7": [*SUDOKU, "sudoku/puzzles/grid3x3-p7.clp"],
    "Sudoku, puzzle 17": [*SUDOKU, "sudoku/puzzles/grid3x3-p17.clp"],
    "River crossing": ["benchmarks/river.clp"],
    "Zebra": ["zebra.clp"],
    "Word sum": ["wordgame.clp"],
}
IDIOMS = {
    "Transitive closure, 150 edges": """
        (defrule make => (loop-for-count (?i 150) (assert (edge ?i (+ ?i 1)))))
        (defrule base (edge ?a ?b) => (assert (path ?a ?b)))
        (defrule step (path ?a ?b) (edge ?b ?c) (not (path ?a ?c)) => (assert (path ?a ?c)))""",
    "Least first by `not`, 1,000 facts": """
        (defrule make => (loop-for-count (?i 1000) (assert (n (mod (* ?i 7919) 10007)))))
        (defrule least ?f <- (n ?x) (not (n ?y&:(< ?y ?x))) => (retract ?f) (assert (done ?x)))""",
    "Swapping in a multifield of 40": """
        (defrule make => (bind ?all (create$))
          (loop-for-count (?i 40) (bind ?all (create$ ?all (mod (* ?i 7919) 101))))
          (assert (row ?all)))
        (defrule swap ?f <- (row $?a ?x ?y&:(< ?y ?x) $?b)
          => (retract ?f) (assert (row ?a ?y ?x ?b)))""",
    "`forall` over 3,000 tasks": """
        (deftemplate task (slot id) (slot state))
        (defrule make => (loop-for-count (?i 3000) (assert (task (id ?i) (state waiting))
          (needs (+ ?i 1) ?i) (needs (+ ?i 1) (+ 1 (div ?i 2))))))
        (defrule start ?t <- (task (id ?i) (state waiting))
          (forall (needs ?i ?j) (task (id ?j) (state done))) => (modify ?t (state done)))""",
}


def timed(work, *args):
    start = time.process_time()
    result = work(*args)
    return time.process_time() - start, result


def building(rules, rng):
    """Return a program with 25 rules to a room, and the facts of its rooms."""
    rooms, lines = max(4, rules // 25), [TEMPLATES]
    for number in range(rules):
        room, kinds, device = rng.randrange(rooms), rng.sample(KINDS, 2), rng.choice(DEVICES)
        where = rng.choice([room, "?room", "?room"])
        first, second = (
            f"(sensor (zone {room // 4}) (room {where}) (kind {kind}) (value ?v{n}&:"
            + rng.choice(
                [f"(> ?v{n} {rng.randrange(60, 96)})", f"(< ?v{n} {rng.randrange(5, 41)})"]
            )
            + "))"
            for n, kind in enumerate(kinds)
        )
        state = f"(device (room {where}) (kind {device}) (state {rng.choice(['on', 'off'])}))"
        hold = f"(not (hold (room {where}) (kind {device})))"
        more = rng.choice(["", second, f"(not {second})", hold])
        lines.append(f"(defrule r{number} {first} {state} {more} => (emit {number} {where}))\n")
    facts = []
    for room in range(rooms):
        facts += [f"(sensor (zone {room // 4}) (room {room}) (kind {k}) (value 50))" for k in KINDS]
        facts += [f"(device (room {room}) (kind {kind}) (state on))" for kind in DEVICES]
        facts += [f"(hold (room {room}) (kind fan))"] * (room % 5 == 0)
    return "".join(lines), "\n".join(facts)


class Sink(clips.Router):
    def query(self, name):
        return name == "stdout"

    def write(self, name, message):
        pass


def load(ours, path, actions=None):
    def emit(rule, room):
        actions.append((rule, room))

    if ours:
        engine = Engine(output=io.StringIO())
        engine.define_function("emit", emit)
        engine.load_file(path)
    else:
        engine = clips.Environment()
        engine.add_router(Sink("sink", 30))
        engine.define_function(emit)
        engine.load(str(path))
    return engine


def start(engine, facts):
    engine.reset()
    if facts:
        engine.eval(f'(load-facts "{facts.as_posix()}")')
    engine.run()
    return engine


def play(engine, sensors, events, toggles):
    """Modify a sensor and run, for each event. Every `toggles` events, a hold comes or goes."""
    ours, hold = isinstance(engine, Engine), None
    for count, (index, value) in enumerate(events, 1):
        if ours:
            sensors[index].modify(value=value)
        else:
            sensors[index].modify_slots(value=value)
        if toggles and count % toggles == 0:
            hold = hold.retract() if hold else engine.eval("(assert (hold (room 1) (kind light)))")
        engine.run()


def table(*header):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")


def row(name, ours, theirs, scale, unit):
    cells = [name, f"{ours * scale:,.1f} {unit}", f"{theirs * scale:,.1f} {unit}"]
    print(f"| {' | '.join(cells)} | {theirs / ours:.2f}x |", flush=True)


def streams(folder):
    program, facts = folder / "building.clp", folder / "building.fct"
    table("Stream of readings", "Tonttu", "clipspy", "Speed-up")
    for rules in (100, 1000, 10_000):
        rng, results, logs = random.Random(1), [], []
        for path, text in zip((program, facts), building(rules, rng), strict=True):
            path.write_text(text)
        count = len(KINDS) * max(4, rules // 25)
        turns = [
            [(rng.randrange(count), rng.randrange(100)) for _ in range(5000)] for _ in range(12)
        ]
        for ours in (True, False):
            logs.append([])
            gc.collect()
            loading, engine = timed(load, ours, program, logs[-1])
            starting = timed(start, engine, facts)[0]
            sensors = [fact for fact in engine.facts() if fact.template.name == "sensor"]
            times = [timed(play, engine, sensors, events, 0)[0] for events in turns[:9]]
            mixed = [timed(play, engine, sensors, events, 100)[0] for events in turns[9:]]
            results.append((min(times), times[0], min(mixed), loading, loading + starting))
        assert sorted(logs[0]) == sorted(logs[1]), "the two engines acted differently"
        steady, first, mixed, loading, ready = zip(*results, strict=True)
        row(f"{rules:,} rules: an event", *steady, 1e6 / 5000, "µs")
        row(f"{rules:,} rules: an event among the first 5,000", *first, 1e6 / 5000, "µs")
        row(f"{rules:,} rules: an event, with asserts and retracts", *mixed, 1e6 / 5000, "µs")
    row("10,000 rules: load", *loading, 1e3, "ms")
    row("10,000 rules: load, assert the facts and run", *ready, 1e3, "ms")


def memory():
    engine = Engine()
    engine.load("(defrule a (x ?n) => (assert (y ?n)))")
    engine.load("(defrule b ?y <- (y ?n) (not (x ?n)) => (retract ?y))")
    table("Asserts and retracts", "Live memory blocks")
    for count in range(1, 1_000_001):
        fact = engine.assert_fact("x", count)
        engine.run(count % 2)
        fact.retract()
        engine.run(count % 3)
        if count in (10_000, 100_000, 1_000_000):
            gc.collect()
            print(f"| {count:,} | {sys.getallocatedblocks():,} |")


def programs(data):
    """Yield each program's name, its text, and any file of facts."""
    for name, files in PROGRAMS.items() if data else ():
        text = "\n".join((data / file).read_text() for file in files if file.endswith(".clp"))
        facts = data / files[-1] if files[-1].endswith(".fct") else None
        yield name, text.replace("atan2", "own-atan2"), facts  # CLIPS 6.4 has one built in.
    for name, text in IDIOMS.items():
        yield name, text, None


def whole_programs(data, folder):
    table("Program, from text to result", "Tonttu", "CLIPS", "Speed-up")
    program = folder / "program.clp"
    for name, text, facts in programs(data):
        program.write_text(text)
        best, left = [], []
        for ours in (True, False):
            runs = [timed(solve, ours, program, facts) for _ in range(3)]
            best.append(min(seconds for seconds, _ in runs))
            left.append(sorted(" ".join(str(fact).split()) for fact in runs[0][1].facts()))
        assert left[0] == left[1], f"{name} left different facts"
        row(name, *best, 1e3, "ms")


def solve(ours, program, facts):
    return start(load(ours, program), facts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the examples folder of CLIPS's source")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        whole_programs(data, Path(folder))
        streams(Path(folder))
    memory()


if __name__ == "__main__":
    main()
