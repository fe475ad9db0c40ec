"""The engine as a host uses it."""

import gc
import io
import json
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest

from tonttu.core import InputError, LimitError
from tonttu.rules import (
    AllOf,
    AnyOf,
    Engine,
    Exists,
    ForAll,
    Logical,
    Match,
    Not,
    RuleError,
    String,
    Var,
)

SENSOR = "(deftemplate sensor (slot room) (slot value))"


class Host:
    """An engine with a clock that the test moves, and a `note` function."""

    def __init__(self, program="", **options):
        self.now, self.notes = 0, []
        self.engine = Engine(clock=lambda: self.now, **options)
        self.engine.define_function("note", self.notes.append)
        self.engine.load(program, "f.clp")
        self.engine.reset()

    def run(self, now=None, limit=None):
        """Return what was noted in one run."""
        self.now = self.now if now is None else now
        self.notes.clear()
        self.engine.run(limit)
        return list(self.notes)


def test_values_pass_to_and_from_python():
    values = ["on", String("a b"), True, None, np.int64(3), np.float32(2), np.True_]
    fact = Engine().assert_fact("all", *values)
    assert str(fact) == '(all on "a b" TRUE nil 3 2.0 TRUE)'
    assert [type(x) for x in fact["implied"]] == [str, str, bool, type(None), int, float, bool]


def test_a_handle_outlives_modify_and_a_bad_value_changes_nothing():
    engine = Host("(deftemplate s (slot top-speed (type INTEGER) (range 0 9)))").engine
    fact = engine.assert_fact("s", top_speed=1)
    assert fact.modify(top_speed=2) is fact.modify(top_speed=3) is fact
    for bad in (10, "fast", [1, 2], {}):
        with pytest.raises(InputError):
            fact.modify(top_speed=bad)
    assert (engine.facts(), fact["top-speed"]) == ([fact], 3)
    other = engine.assert_fact("s", top_speed=4)
    assert fact.modify(top_speed=4) is other
    assert engine.facts() == [other]
    with pytest.raises(InputError, match="has been retracted"):
        fact.modify(top_speed=5)


def test_a_rule_that_modifies_a_retracted_fact_warns_and_goes_on():
    actions = "(retract ?f 99) (modify ?f (value 1)) (note after)"
    host = Host(f"{SENSOR} (deffacts f (sensor)) (defrule r ?f <- (sensor) => {actions})")
    with pytest.warns(UserWarning, match="was not modified"):
        assert (host.run(), host.engine.facts()) == (["after"], [])


def test_modify_agrees_with_retract_then_assert():
    program = f"""{SENSOR} (defrule hot (sensor (value ?v&:(> ?v 5))) => (note ?v))
        (defrule calm (not (sensor (value ?v&:(> ?v 2)))) => (note calm))"""
    one, other = Host(program), Host(program)
    kept, renewed = (host.engine.assert_fact("sensor", value=0) for host in (one, other))
    for value in [7, 8, 1, 2, 4, 9, 0, 6] * 3:
        kept.modify(value=value)
        renewed.retract()
        renewed = other.engine.assert_fact("sensor", value=value)
        assert one.run() == other.run()


def test_adding_an_unrelated_rule_silences_no_other():
    host = Host("(defrule a (x ?n) => (note ?n))")
    host.engine.load_facts("(x 1) (x 2)")
    host.engine.load("(defrule b (x ?n) (y) => (note b))")
    assert host.run() == [2, 1]


def test_the_engine_works_after_a_failing_action_or_condition():
    host = Host("(defrule r (x ?n&:(< ?n 9))\n => (note (/ 6 ?n)))")
    host.engine.load_facts("(x 2) (x 0)")
    with pytest.raises(RuleError, match=r"^f\.clp:2:5: in rule 'r': division by zero"):
        host.run()
    assert host.run() == [3]
    host.engine.assert_fact("x", "unavailable")
    with pytest.raises(RuleError, match=r"^f\.clp:1:12: .*a number is needed, not a symbol"):
        host.run()
    assert Host("(defrule r (x ~a|b&:(= (pi) 1)) =>)").engine.why_not("r").condition == (
        "(x ~a|b&:(= (pi) 1))"
    )
    host.engine.assert_fact("x", 3)
    assert host.run() == [2]


def test_an_error_of_the_host_stays_its_own_and_gains_the_place():
    engine = Engine()
    engine.define_function("find", lambda key: {}[key])
    engine.load("(defrule r => (find lamp))", "f.clp")
    with pytest.raises(KeyError) as caught:
        engine.run()
    assert caught.value.__notes__[0].startswith("f.clp:1:15: in rule 'r'")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("(deffacts f (n 0)) (defrule up (n ?n) => (assert (n (+ ?n 1))))", "after 2,000 firings"),
        ("(defrule r => (while TRUE))", "turns of one loop"),
        ("(deffunction f () (f)) (defrule r => (f))", "calls nest deeper"),
        ('(defrule r => (bind ?s "a") (while TRUE (bind ?s (str-cat ?s ?s))))', "characters"),
    ],
)
def test_endless_work_stops_at_a_limit(program, message):
    with pytest.raises(LimitError, match=message):
        Host(program, max_firings=2000).run()
    assert gc.isenabled()


@pytest.mark.parametrize("runs", [False, True])
@pytest.mark.parametrize("matcher", ["auto", "rete"])
def test_asserts_and_retracts_leak_nothing(matcher, runs):
    program = """(deffacts f (on)) (defrule a (on) (x ?n) => (assert (y ?n)))
        (defrule b ?y <- (y ?n) (not (x ?n)) => (retract ?y))"""
    engine, blocks = Host(program, matcher=matcher).engine, []
    for start in (0, 5000):
        for n in range(start, start + 5000):
            fact = engine.assert_fact("x", n)
            engine.run(runs)
            fact.retract()
            engine.run(runs)
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 4000


def test_text_never_becomes_python():
    text = "'''\\n) __import__('os') {c} # \\"
    output = io.StringIO()
    engine, quoted = Engine(output=output), text.replace("\\", "\\\\")
    engine.load("(deftemplate a'[0] (slot b'{c}))")
    engine.load(f"(defrule r' (a'[0] (b'{{c}} ?x'&\"{quoted}\")) => (print ?x'))")
    engine.assert_fact("a'[0]", **{"b'{c}": String(text)})
    engine.run()
    assert output.getvalue() == text


def test_files_are_open_to_the_caller_and_to_allowed_rules_only(tmp_path):
    path, engine = (tmp_path / "saved.fct").as_posix(), Engine()
    engine.assert_fact("note", String('say "hi"'), 0.1 + 0.2)
    engine.eval(f'(save-facts "{path}")')
    with pytest.raises(InputError, match="is off"):
        engine.eval(f'(eval "(load-facts \\"{path}\\")")')
    allowed = Host(f'(defrule r => (load-facts "{path}"))', allow=["files"])
    allowed.run()
    assert allowed.engine.facts()[0]["implied"] == ('say "hi"', 0.1 + 0.2)
    assert Engine(allow=["python"]).eval("(python-call math.hypot 3 4)") == 5


def test_a_prompt_shows_before_its_answer_is_read():
    output = io.StringIO()
    engine = Engine(output=output, input=io.StringIO("\n12 more\na line\n"))
    engine.eval('(printout t "Age? " (+ (read) 1) (readline) (read))')
    assert output.getvalue() == "Age? 13a lineEOF"


TIMERS = """(defrule start => (enable-timer tea 10) (enable-timer egg 20))
    (defrule ring (timer-triggered ?name) => (note ?name))"""


def test_restarting_one_timer_leaves_the_others():
    host = Host(TIMERS)
    assert host.run(0) == host.run(9) == []
    host.engine.enable_timer("tea", 30)
    assert (host.engine.next_due(), host.run(25), host.run(39)) == (20, ["egg"], ["tea"])
    host.engine.disable_timer("egg")
    assert [str(fact) for fact in host.engine.facts()] == ["(timer-triggered tea)"]


def test_timers_facts_and_the_agenda_survive_save_and_restore():
    program = f"""{TIMERS} (defglobal ?*n* = 0)
        (defrule count (logical (x ?x)) => (assert (y ?x)) (note (bind ?*n* (+ ?*n* ?x))))"""
    first, second = Host(program), Host(program + "(defrule new (x 2) => (note new))")
    first.run(0)
    first.run(10)
    first.engine.load_facts("(x 1) (x 2)")
    first.run(limit=1)
    second.engine.restore(first.engine.save())
    assert second.run(20) == ["egg", "new", 3]
    second.engine.facts("x")[1].retract()
    assert [str(fact) for fact in second.engine.facts("y")] == ["(y 1)"]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda e: e.assert_fact("(door open)"), "load_facts takes facts as text"),
        (lambda e: e.assert_fact("door open"), "cannot name a fact"),
        (lambda e: e.assert_fact("s", n="12"), "takes NUMBER, not the symbol 12"),
        (lambda e: e.load("my rules/hall.clp"), "load_file takes a path"),
        (lambda e: e.load("(defrule r (x) (declare (salience 1)) =>)"), "before its conditions"),
        (lambda e: e.define_function(print, "show"), "a name, and then the function"),
        (lambda e: e.why("s"), "a Fact is needed"),
        (lambda e: e.retract(1), "a Fact is needed"),
    ],
)
def test_a_newcomers_slip_is_refused_with_the_way_out(slip, message):
    engine = Host("(deftemplate s (slot n (type NUMBER)))").engine
    with pytest.raises(InputError, match=message):
        slip(engine)
    assert engine.facts() == engine.rules() == []


def test_a_global_answers_to_its_name_with_or_without_the_marks():
    engine = Host("(defglobal ?*limit* = 1)").engine
    engine.set_global("?*limit*", 2)
    assert engine.get_global("limit") == engine.get_global("?*limit*") == 2


def test_a_damaged_state_is_refused_and_nothing_is_lost():
    engine = Engine()
    fact, state = engine.assert_fact("x", 1), json.loads(engine.save())
    for damaged in ["", "[]", *(json.dumps(state | {key: [[7]]}) for key in state)]:
        with pytest.raises(InputError):
            engine.restore(damaged)
        assert engine.facts() == [fact]


@pytest.mark.parametrize("matcher", ["auto", "rete"])
def test_a_rule_that_disables_itself_finishes_and_can_be_enabled(matcher):
    host = Host("(defrule once (x ?n) => (disable-self) (note ?n))", matcher=matcher)
    host.engine.load_facts("(x 1) (x 2)")
    assert (host.run(), host.run()) == ([2], [])
    host.engine.facts()[1].retract()
    host.engine.enable("once")
    assert host.run() == [1]


def test_a_rate_limit_drops_the_firings_past_it():
    host, fired = Host("(defrule r (declare (rate-limit 2 60)) (x ?n) => (note ?n))"), []
    for now in (0, 10, 20, 59, 60, 65, 70):
        host.engine.assert_fact("x", now)
        fired += host.run(now)
    assert fired == [0, 10, 60, 70]


def test_random_responses_follow_their_weights_and_the_seed():
    choice = "(choose-randomly (weight 3 (note a)) (weight 0 (note b)) (weight 1 (note c)))"
    runs = [Host(f"(defrule r => (loop-for-count 2000 {choice}))", seed=s).run() for s in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]
    assert (runs[0].count("a"), runs[0].count("b")) == (pytest.approx(1500, abs=80), 0)


@pytest.mark.parametrize(
    ("strategy", "order"),
    [("order", "abcd"), ("priority", "dabc"), ("specificity", "dbac"), ("recency", "dcba")],
)
def test_each_strategy_orders_the_agenda(strategy, order):
    program = """(deffacts f (x) (y 1) (z))
        (defrule a (x) => (note a)) (defrule b (y 1) => (note b))
        (defrule c (z) => (note c)) (defrule d (declare (salience 1)) (x) => (note d))"""
    changed = Host(program)
    changed.engine.strategy = strategy
    assert Host(program, strategy=strategy).run() == changed.run() == list(order)


def test_a_global_set_by_the_host_leaves_earlier_tests_as_they_were():
    host = Host("(defglobal ?*top* = 5) (defrule r (x ?n&:(< ?n ?*top*)) => (note ?n))")
    host.engine.load_facts("(x 4) (x 7)")
    host.engine.set_global("top", 9)
    host.engine.assert_fact("x", 8)
    assert host.run() == [8, 4]


def test_a_pass_fires_every_true_rule_from_the_top():
    script = """(defconst mood 1)
        (defrule (goal mood 2) => (note late))
        (defrule (true) => (set-goal mood 2) (enable-timer 1 5) (disable-self) (note first))
        (defrule (xor (goal mood 2) (timer-triggered 1)) => (note either))
        (defrule (time greater-or-equal 5) (not (time == 6)) => (note five))"""
    host = Host(script, strategy="pass")
    expected = [["first", "either"], ["late", "either"], ["late", "five"], ["late"]]
    assert [host.run(now) for now in (0, 1, 5, 6)] == expected


FAMILY = """(defrule base (parent ?a ?b) => (assert (ancestor ?a ?b)))
    (defrule step (ancestor ?a ?b) (parent ?b ?c) => (assert (ancestor ?a ?c)))
    (defrule apart (declare (salience -1)) (parent ?a ?) (parent ? ?b)
      (test (neq ?a ?b)) (not (ancestor ?a ?b)) => (assert (apart ?a ?b)))"""


@pytest.mark.parametrize("seed", range(5))
def test_a_query_finds_what_firing_the_rules_would_assert(seed):
    engine = Host(FAMILY).engine
    for pair in np.random.default_rng(seed).integers(8, size=(9, 2)):
        engine.assert_fact("parent", *pair)
    goals = [
        "(ancestor ?x ?y)",
        "(ancestor 1 ?y)",
        "(ancestor ?x ?x)",
        "(apart ?x 2)",
        "(ancestor 3 4)",
    ]
    before, asked = engine.facts(), [sorted(map(str, engine.query(goal))) for goal in goals]
    assert engine.facts() == before
    engine.run()
    for rule in engine.rules():
        engine.disable(rule)
    assert asked == [sorted(map(str, engine.query(goal))) for goal in goals]
    assert len(asked[0]) == len(engine.facts("ancestor"))


def test_a_query_through_its_own_negation_is_refused():
    with pytest.raises(InputError, match="absence of what it derives"):
        Host("(defrule liar (not (p)) => (assert (p)))").engine.query("(p)")


def test_why_gives_the_derivation_and_why_not_the_first_failing_condition():
    engine = Host(FAMILY).engine
    engine.load_facts("(parent a b)")
    assert engine.why_not("base").reason == "is ready, and fires in its turn"
    engine.run()
    assert engine.why_not("base").reason.startswith("has already fired")
    assert str(engine.why_not("step")) == "f.clp:2:36: step: no fact matches (parent ?b ?c)"
    assert engine.why_not("apart").condition == "(not (ancestor ?a ?b))"
    last = engine.assert_fact("parent", "b", "c")
    engine.run()
    last.retract()
    assert str(engine.why(engine.assert_fact("ancestor", "a", "c"))).splitlines() == [
        "(ancestor a c) by rule step",
        "  (ancestor a b) by rule base",
        "    (parent a b) was given",
        "  (parent b c) has since been retracted",
    ]


@dataclass
class Room:
    name: str
    lux: float = 0
    lamps: tuple[str, ...] = field(default_factory=tuple)


def test_python_rules_fire_as_their_clips_spelling_does():
    host, twin = Host(), Host()
    engine, room = host.engine, Var("room")
    twin.engine.define_template(Room)
    twin.engine.load("""
        (defrule dark (logical (Room (name ?room) (lux ?l&:(< ?l 30)))) (not (manual ?room))
          => (note ?room) (assert (dark ?room)))
        (defrule lamp (declare (salience 1)) ?f <- (Room (lamps ?lamp $?rest)) (or (night) (away))
          => (note ?lamp) (modify ?f (lamps ?rest)))
        (defrule all (exists (Room)) (forall (Room (name ?room)) (dark ?room)) => (note all))""")

    @engine.rule(Logical(Match(Room, name=room, lux=lambda x: x < 30)), Not(Match("manual", room)))
    def dark(room):
        host.notes.append(room)
        engine.assert_fact("dark", room)

    lamps = Match(Room, lamps=[Var("lamp"), Var("rest", many=True)]).named("f")

    @engine.rule(lamps, AnyOf(Match("night"), Match("away")), salience=1)
    def lamp(f, lamp, rest):
        host.notes.append(lamp)
        f.modify(lamps=rest)

    everywhere = ForAll(Match(Room, name=room), Match("dark", room))
    engine.rule(Exists(Match(Room)), everywhere, name="all")(lambda: host.notes.append("all"))
    for each in (host, twin):
        hall = each.engine.assert_fact(Room("hall", 12, ("a", "b")))
        each.engine.assert_fact("night")
        assert each.run() == ["a", "b", "hall", "all"]
        assert hall.modify(lux=80).as_object() == Room("hall", 80.0)
        assert each.engine.facts("dark") == []


def test_a_python_rule_is_checked_when_it_is_defined():
    engine = Engine()
    with pytest.raises(InputError, match=r"test_rule_engine\.py:\d+.*\?rom is not bound"):
        engine.rule(Match(Room, name=Var("room")), name="r")(lambda rom: None)
    with pytest.raises(InputError, match="Did you mean 'lux'"):
        engine.rule(Match(Room, luxx=1), name="r")(lambda: None)
    assert engine.rules() == []


def test_a_rule_that_could_never_act_is_refused():
    engine = Engine()

    def plain():
        pass

    async def awaited():
        pass

    def generator():
        yield

    with pytest.raises(InputError, match="needs brackets"):
        engine.rule(plain)
    with pytest.raises(InputError, match="'awaited' is async"):
        engine.rule()(awaited)
    with pytest.raises(InputError, match="'awaited' is async"):
        engine.define_function("later", awaited)
    with pytest.raises(InputError, match="'generator' has a yield"):
        engine.rule()(generator)
    assert engine.rules() == []


def test_decorators_leave_what_they_decorate_usable():
    engine, notes = Engine(), []

    @engine.define_template
    @dataclass
    class Door:
        name: str

    def is_day():
        return True

    @engine.rule(AllOf(is_day))
    def wake():
        engine.assert_fact(Door("front"))

    @engine.rule(Match(Door, name=Var("name")))
    def greet(*, name):
        notes.append(name)

    assert (engine.run(), notes) == (2, ["front"])


@pytest.mark.parametrize("by_host", [False, True])
def test_a_modified_fact_rests_on_what_the_last_change_rested_on(by_host):
    engine = Engine()
    engine.define_function("dim", lambda fact: fact.modify(value=1))
    engine.load(f"""{SENSOR} (defrule seen (sensor (value 7)) (bell) =>)
        (defrule r (logical (night)) (lamp ?f)
          => {"(dim ?f)" if by_host else "(modify ?f (value 1))"})""")
    for freed in (False, True):
        sensor, night = engine.assert_fact("sensor", value=0), engine.assert_fact("night")
        engine.assert_fact("lamp", sensor)
        engine.run(1)
        if freed:
            sensor.modify(value=2)
        night.retract()
        assert sensor.exists == freed
        engine.reset()
