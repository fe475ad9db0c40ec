"""Seeded random programs: every matcher against a naive one, and the default against CLIPS."""

import math
import random

import clips
import pytest

from tonttu.rules import Engine, matchers
from tonttu.rules.matchers import choices, extremes, lazy, plans, sieve
from tonttu.rules.tables import TABLE

TEMPLATES = "(deftemplate a (slot x) (slot y)) (deftemplate b (slot x) (slot y))"
SEEDS = range(80)
VALUES = ["0", "1", "2"]


class Naive:
    """Matches every rule from scratch after every change, with no index and no memory."""

    def __init__(self, runtime):
        self.runtime, self.branches = runtime, []

    def add(self, branch):
        self.branches.append(branch)
        self.changed([], True)

    def remove(self, branch):
        self.branches.remove(branch)

    def changed(self, rows, asserted):
        self.rows = [row for fact in self.runtime.facts() for row in fact.rows]
        for branch in self.branches:
            self.runtime.agenda.replace(branch, self.tokens(branch, branch.shape.steps, ()))

    def tokens(self, branch, steps, start):
        tokens, search = [start], self.runtime.search
        for step in steps:
            if step.pattern:
                rows = [row for row in self.rows if row[TABLE] is step.pattern.table]
                tokens = [(*t, r) for t in tokens for r in rows if search.fits(branch, step, t, r)]
                continue
            if step.group:
                tokens = [
                    t for t in tokens if bool(self.tokens(branch, step.group, t)) == step.exists
                ]
            tokens = [t for t in tokens if search.passes(branch, step.tests, t)]
        return tokens


class Writer:
    """Writes random programs. `groups` adds negation, and `runs` multifields."""

    def __init__(self, seed, *, groups, runs, acts=True, longest=3):
        self.rng, self.groups, self.runs, self.acts = random.Random(seed), groups, runs, acts
        self.openings, self.longest = [], longest

    def field(self, bound):
        rng, new = self.rng, f"?v{len(bound)}"
        old = rng.choice(bound) if bound else rng.choice(VALUES)
        value, other = rng.sample(VALUES, 2)
        binding = [
            new,
            new,
            new,
            f"{new}&~{old}",
            f"{new}&:(> {new} {old})",
            f"{new}&:(<= {new} {value})",
        ]
        text = rng.choice([*binding, old, old, old, value, "?", f"~{value}", f"{value}|{other}"])
        bound += [new] * (text in binding)
        return text

    def pattern(self, bound):
        name = self.rng.choice("aabc")
        if name != "c":
            slots = self.rng.sample("xy", self.rng.choice([0, 1, 2, 2]))
            return f"({name} {' '.join(f'({slot} {self.field(bound)})' for slot in slots)})"
        layout = self.rng.choice(["1", "11", "1*", "*1*"] if self.runs else ["1", "11"])
        return f"(c {' '.join(self.field(bound) if cut == '1' else '$?' for cut in layout)})"

    def group(self, bound):
        inner = list(bound)
        kind = self.rng.choice(["not"] * 6 + ["exists"] * 3 + ["forall", "not (and", "not (or"])
        if kind in ("not", "exists"):
            return f"({kind} {self.pattern(inner)})"
        parts = self.pattern(inner), self.pattern(list(bound) if "or" in kind else inner)
        return f"({kind} {' '.join(parts)})" + ")" * ("(" in kind)

    def fact(self, values):
        name, (x, y) = self.rng.choice("aabc"), self.rng.choices(values, k=2)
        if name == "c":
            return f"(c {x} {self.rng.choice(['', y])})"
        return f"({name} (x {x}) (y {y}))"

    def rule(self, number):
        rng = self.rng
        shared = self.openings and rng.random() < 0.5
        conditions, bound, facts = map(list, rng.choice(self.openings) if shared else ((), (), ()))
        for _ in range(rng.randint(not shared, self.longest - bool(shared))):
            if self.groups and rng.random() < 0.35:
                conditions.append(self.group(bound))
            elif len(bound) > 1 and rng.random() < 0.15:
                conditions.append("(test (<> {} {}))".format(*rng.sample(bound, 2)))
            else:
                facts.append((f"?f{len(facts)}", self.pattern(bound)))
                conditions.append(" <- ".join(facts[-1]))
            self.openings.append((tuple(conditions), tuple(bound), tuple(facts)))
        indexes = " ".join(f"(fact-index {name})" for name, _ in facts)
        actions = [f"(note {number} {indexes} {' '.join(bound)})"]
        for name, pattern in rng.sample(facts, min(len(facts), rng.randint(0, 1))):
            slot = f"({rng.choice('xy')} {rng.choice(VALUES + bound)})"
            changes = pattern[1] != "c" and rng.random() < 0.6
            actions.append(f"(modify {name} {slot})" if changes else f"(retract {name})")
        actions += [f"(assert {self.fact(VALUES + bound)})"] * (rng.random() < 0.4)
        salience = f"(declare (salience {rng.choice([0, 0, 0, 1])}))"
        body = " ".join(actions if self.acts else actions[:1])
        return f"(defrule r{number} {salience} {' '.join(conditions)} => {body})"

    def program(self):
        return [self.rule(number) for number in range(self.rng.randint(2, 7))]


def transcript(engine, seed, *, meddle=False, **kinds):
    """Play a random program with changes from outside, and return what fired."""
    writer, notes = Writer(seed, **kinds), []
    rules, rng, ours = writer.program(), writer.rng, isinstance(engine, Engine)
    if ours:
        engine.define_function("note", lambda *values: notes.append(values))
    else:
        engine.define_function(lambda *values: notes.append(values), "note")
    late = rules.pop() if meddle else None
    for construct in [*TEMPLATES.replace(") (def", ")\n(def").split("\n"), *rules]:
        engine.load(construct) if ours else engine.build(construct)
    engine.reset()
    for turn in range(6):
        for _ in range(rng.randint(1, 5)):
            facts = list(engine.facts())
            if facts and rng.random() < 0.3:
                rng.choice(facts).retract()
            else:
                engine.eval(f"(assert {writer.fact(VALUES)})")
        if meddle and turn == 2:
            engine.load(late)
        if meddle:
            name = rng.choice(engine.rules())
            chores = [engine.disable, engine.enable, engine.why_not, lambda _: engine.agenda()]
            rng.choice([*chores, lambda _: engine.restore(engine.save()), str, str])(name)
        start = len(notes)
        engine.run(rng.choice([1, 3, 10]) if writer.acts else 10**6)
        if not writer.acts:
            notes[start:] = sorted(notes[start:])
    return notes, [" ".join(str(fact).split()) for fact in engine.facts()]


@pytest.mark.parametrize("meddle", [False, True])
@pytest.mark.parametrize("runs", [False, True])
def test_every_matcher_fires_as_the_naive_one_does(monkeypatch, runs, meddle):
    options, fired = {"groups": True, "runs": runs, "meddle": meddle}, 0
    for seed in SEEDS:
        with monkeypatch.context() as patch:
            patch.setattr(matchers, "Treat", Naive)
            expected = transcript(Engine(matcher="treat"), seed, **options)
        fired += len(expected[0])
        for matcher in matchers.MATCHERS:
            assert transcript(Engine(matcher=matcher), seed, **options) == expected, (matcher, seed)
    assert fired > 5 * len(SEEDS)


@pytest.fixture
def hasty(monkeypatch):
    """Have the lazy matcher use at once all that it keeps for large or busy programs."""
    limits = {
        extremes: {"_FEW": 1, "_KEPT": 2},
        lazy: {"_GATES": 3, "_STATES": 3},
        plans: {"_DEEPEST": 2, "_LONGEST": 2, "_DEAR": 1},
        choices: {"_HOT": 3, "_CROWD": 1},
        sieve: {"_MOST_COPIES": 1, "_FEW": 1},
    }
    for module, values in limits.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("runs", [False, True])
def test_long_rules_fire_the_same_under_hasty_lazy_matching_and_rete(hasty, runs):
    options = {"groups": True, "runs": runs, "longest": 5}
    for seed in SEEDS:
        expected = transcript(Engine(matcher="rete"), seed, **options)
        assert transcript(Engine(), seed, **options) == expected, seed


@pytest.mark.parametrize("test", ["< ?y ?x", "> ?y ?x", "< ?x ?y", "> ?x ?y"])
def test_a_rule_that_picks_an_extreme_sorts_the_facts(test):
    rng, notes, engine = random.Random(1), [], Engine()
    engine.define_function("note", notes.append)
    engine.load(f"(defrule r ?f <- (n ?x) (not (n ?y&:({test}))) => (note ?x) (retract ?f))")
    waiting, expected = [], []
    for value in rng.sample(range(1000), 200):
        engine.assert_fact("n", value / 4)
        waiting = sorted([*waiting, value / 4], reverse=test in ("< ?y ?x", "> ?x ?y"))
        if rng.random() < 0.5:
            engine.run(1)
            expected.append(waiting.pop())
    assert notes == expected


def readings(matcher, seed):
    """Modify the same few facts over and over, as a stream of sensor readings does."""
    rng, notes, engine = random.Random(seed), [], Engine(matcher=matcher)
    engine.define_function("note", lambda *values: notes.append(values))
    engine.load(TEMPLATES)

    def reading(room, n):
        test = f"({rng.choice(['<', '<=', '>', '>=', '='])} ?v{n} {rng.randrange(6)})"
        return f"(a (x {rng.choice([room, room, 0, 1])}) (y ?v{n}&:{test}))"

    for number in range(12):
        room = rng.choice(["?x", "?x", "1"])
        others = [reading(room, 1), f"(b (x {room}) (y {rng.randrange(2)}))"]
        parts = [rng.choice(["{}", "{}", "(not {})"]).format(other) for other in others]
        parts = rng.sample([reading(room, 0), *parts], rng.randint(1, 3))
        engine.load(f"(defrule r{number} {' '.join(parts)} => (note {number}))")
    sensors = [engine.assert_fact("a", x=x % 3, y=10 + x) for x in range(4)]
    switch = engine.assert_fact("b", x=1, y=0)
    for turn in range(1600):
        index = rng.randrange(4)
        sensors[index].modify(y=rng.randrange(6) + (0.5 if index == 3 else 0))
        if turn % 400 > 396:
            switch.modify(y=1 - switch["y"])
        engine.run(rng.choice([0, 1, None]))
    return notes


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_of_readings_fires_the_same_under_lazy_matching_and_rete(seed):
    assert readings("auto", seed) == readings("rete", seed) != []


def shifts(matcher, seed):
    """Stream readings while modes and holds come and go, first often and then not at all."""
    rng, notes, engine = random.Random(seed), [], Engine(matcher=matcher)
    engine.define_function("note", lambda n: notes.append((n, *map(str, engine.firing.facts))))
    engine.load(TEMPLATES)
    for number in range(12):
        reading = f"(a (x ?x) (y ?y&:({rng.choice('<>')} ?y {rng.randrange(6)})))"
        mode, last = rng.choice(["", "(mode 0)", "(mode 1)"]), ["", "(hold ?x)", "(not (hold ?x))"]
        switch = rng.choice(["", "(b (x ?x) (y ?z&:(> ?z 0)))"])
        conditions = f"{mode} {reading} {switch} {rng.choice(last)}"
        engine.load(f"(defrule r{number} {conditions} => (note {number}))")
    engine.load("(defrule held (forall (mode ?m) (hold ?m)) => (note held))")
    sensors = [engine.assert_fact("a", x=x, y=0) for x in range(3)]
    switch = engine.assert_fact("b", x=0, y=0)
    for turn in range(3000):
        if (turn < 400 or turn > 2500) and rng.random() < 0.2:
            fact = engine.assert_fact(rng.choice(["mode", "hold"]), rng.randrange(2))
            rng.choice([fact.retract, fact.__str__, lambda: switch.modify(x=1 - switch["x"])])()
        if turn > 2700:
            switch.modify(y=turn % 2)
        rng.choice(sensors).modify(y=rng.randrange(6))
        engine.run(rng.choice([1, None, None]))
    return notes


@pytest.mark.parametrize("seed", range(3))
def test_readings_among_facts_that_come_and_go_fire_the_same_under_lazy_matching_and_rete(seed):
    assert shifts("auto", seed) == shifts("rete", seed) != []


def rooms(matcher, seed):
    """Change readings that each have their keys to themselves, with odd values and meddling."""
    rng, notes, engine = random.Random(seed), [], Engine(matcher=matcher)
    engine.define_function("note", lambda n: notes.append((n, *map(str, engine.firing.facts))))
    engine.load("(deftemplate s (slot room) (slot kind) (slot value) (slot spare))")

    def reading(kind):
        tests = [
            f"({rng.choice(['<', '<=', '>', '>=', '=', 'eq', '<>'])} ?v{kind} {rng.randrange(4)})"
        ]
        tests += [f"(< ?v{kind} {rng.choice([3, 2.5, 2**53])})"] * (rng.random() < 0.2)
        return f"(s (room ?r) (kind {kind}) (value ?v{kind}&:{'&:'.join(tests)}))"

    for number in range(10):
        parts = [reading(kind) for kind in rng.sample(range(3), rng.randint(1, 3))]
        parts[1:] = [rng.choice(["{}", "{}", "(not {})"]).format(part) for part in parts[1:]]
        salience = f"(declare (salience {rng.choice([0, 0, 1])}))"
        engine.load(f"(defrule r{number} {salience} {' '.join(parts)} => (note {number}))")
    sensors = [engine.assert_fact("s", room=n // 3, kind=n % 3, value=0) for n in range(6)]
    for turn in range(1200):
        sensor = rng.choice(sensors)
        sensor.modify(value=rng.choice([0, 1, 2, 3, 0, 1, 2, 3, 2.0, 2.5, math.inf, math.nan]))
        if turn % 97 == 0:
            sensor.modify(value=1)
            assert engine.assert_fact("s", **sensor.slots) is sensor
        if turn % 101 == 0:
            sensor.modify(spare=turn)
        if turn % 50 == 0:
            rng.choice([engine.disable, engine.enable])("r0")
        engine.run(rng.choice([0, 1, None, None]))
    return notes


@pytest.mark.parametrize("seed", range(6))
def test_readings_with_keys_of_their_own_fire_the_same_under_lazy_matching_and_rete(seed):
    assert rooms("auto", seed) == rooms("rete", seed) != []


@pytest.mark.parametrize("strategy", ["depth", "breadth", "lex", "mea"])
def test_without_negation_the_firing_sequence_is_clips_own(strategy):
    for seed in SEEDS:
        peer = clips.Environment()
        peer.eval(f"(set-strategy {strategy})")
        expected = transcript(peer, seed, groups=False, runs=False)
        assert transcript(Engine(strategy=strategy), seed, groups=False, runs=False) == expected, (
            seed
        )


@pytest.mark.parametrize("matcher", matchers.MATCHERS)
def test_a_fact_that_is_a_witness_and_part_of_the_match_fires_in_clips_order(matcher):
    notes, peer, engine = ([], []), clips.Environment(), Engine(matcher=matcher)
    peer.define_function(notes[0].append, "note")
    engine.define_function("note", notes[1].append)
    for construct in [
        "(deftemplate a (slot x) (slot y))",
        "(defrule r (exists (a (y ~2))) (a (x ?x&~0)) => (note ?x))",
        "(defrule s (exists (a (y ~2))) => (note s))",
    ]:
        peer.build(construct)
        engine.load(construct)
    for each in (peer, engine):
        each.eval("(assert (a (x 1) (y 2)) (a (x 2) (y 2)) (a (x 3) (y 0)))")
        each.run()
    assert notes[1] == notes[0] != []


def test_with_negation_and_multifields_each_run_fires_what_clips_fires():
    options = {"groups": True, "runs": True, "acts": False}
    for seed in SEEDS:
        expected = transcript(clips.Environment(), seed, **options)
        assert transcript(Engine(), seed, **options) == expected, seed
