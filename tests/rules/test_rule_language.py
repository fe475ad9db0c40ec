"""The language, with CLIPS itself giving the answers."""

import contextlib
import io
import random

import clips
import pytest

from tonttu.core import InputError, LimitError, TonttuError
from tonttu.rules import Engine


class Transcript(clips.Router):
    def __init__(self):
        super().__init__("transcript", 30)
        self.text = ""

    def query(self, name):
        return name == "stdout"

    def write(self, name, message):
        self.text += message


def both(program, tmp_path, *commands):
    """Return what we print and hold after running a program, and what CLIPS does."""
    output, peer, transcript = io.StringIO(), clips.Environment(), Transcript()
    engine, path = Engine(output=output), tmp_path / "program.clp"
    path.write_text(program, encoding="utf-8")
    peer.add_router(transcript)
    peer.load(str(path))
    engine.load_file(path)
    for each in (engine, peer):
        each.reset()
        each.run()
        for command in commands:
            each.eval(command)
            each.run()
    facts = [[" ".join(str(fact).split()) for fact in each.facts()] for each in (engine, peer)]
    return (output.getvalue(), facts[0]), (transcript.text, facts[1])


EXPRESSIONS = """\
(+ 1 2) (+ 1 2.0 3) (- 5 7) (* 2 2.5) (* 3037000500 3037000500) (/ 4 2) (/ 1 3) (** 2 10) 1e20 .5
(div 7 2) (div -7 2) (div 7.9 2) (mod 7 3) (mod -7 3) (mod 7.5 2) (abs -3) (min 2 1.5) (max 1 2 3)
(round 2.5) (round -2.5) (round 2.4) (integer -2.7) (float 2) (sqrt 2) (exp 1) (log 10) (log10 1000)
(sin 1) (acos 0.5) (tanh 1) (sec 1) (acot 2) (deg-rad 90) (rad-deg 1) (pi) (atan2 1 -1)
(= 1 1.0) (eq 1 1.0) (eq 2.0 (+ 1 1.0)) (neq a "a") (neq a b a) (<> 1 2 1) (< 1 2 2) (>= 2 2 1)
(and 1 FALSE) (or FALSE 0) (not nil) (numberp 1.0) (floatp 1) (symbolp "a") (lexemep "a") (oddp -3)
(type 1.0) (type "a") (type (create$)) (str-cat a 1 2.0 "b") (type (sym-cat "a" 1)) (upcase "aB")
(sub-string 2 4 "abcdef") (sub-string 4 2 "abcdef") (str-index "c" "abc") (str-index z "abc")
(str-length "hyvä") (str-compare "a" "b") (str-replace "banana" "an" "o") (string-to-field "3.5 x")
(format nil "%5d|%-5s|%6.2f|%e|%g|%x|%c|%%|%05d" 42 ab 3.14159 1234.5 0.5 255 65 7.9)
(create$ a (create$ 1 2.0) "c") (length$ (create$ a b)) (nth$ 2 (create$ a b)) (nth$ 3 (create$ a))
(member$ 1.0 (create$ 1 1.0)) (member$ (create$ b c) (create$ a b c)) (member$ z (create$ a))
(subsetp (create$ b) (create$ a b)) (first$ (create$)) (rest$ (create$ a b))
(explode$ "a 1 \\"b c\\"")
(implode$ (create$ a "b c" 1.0)) (subseq$ (create$ a b c) 2 9) (delete$ (create$ a b c) 2 2)
(insert$ (create$ a b) 3 c d) (replace$ (create$ a b c) 1 2 x) (delete-member$ (create$ a b a) a)
(replace-member$ (create$ a b a) (create$ x y) a) (sort > 3 1 2) (sort < (create$ 3 1 2))
(union$ (create$ a b) (create$ b c)) (difference$ (create$ a b) (create$ b)) (funcall + 1 2)
(+ (expand$ (create$ 1 2 3))) (eval "(+ 1 2)") (gensym) (if (> 1 2) then a) (if 0 then a else b)
(switch 2 (case 1 then a) (case 2.0 then b) (default c)) (progn 1 2)
(progn$ (?x (create$ a b)) ?x-index)
(progn (bind ?n 0) (while (< ?n 9) (bind ?n (+ ?n 2)) (if (> ?n 5) then (break))) ?n)
(progn (bind ?n 0) (loop-for-count (?i 2 4) (bind ?n (+ ?n ?i))) ?n)
(progn (bind ?n 1) (create$ ?n (if TRUE then (bind ?n 2)) ?n))
"""


@pytest.mark.parametrize("line", EXPRESSIONS.splitlines())
def test_functions_give_what_they_give_in_clips(line, tmp_path):
    program = f"(defrule show => (foreach ?x (create$ {line}) (println (type ?x) tab ?x)))"
    ours, theirs = both(program, tmp_path)
    assert ours == theirs


PROGRAMS = {
    "defaults": """
        (defglobal ?*next* = 0)
        (deftemplate t (slot a (type INTEGER) (range 3 9)) (slot b (type STRING))
          (slot c (type FLOAT)) (slot d (allowed-symbols x y)) (slot e (default (+ 1 2)))
          (slot f (default-dynamic (bind ?*next* (+ ?*next* 1))))
          (multislot g (cardinality 2 3) (type INTEGER)) (multislot h (default a "b")))
        (deffacts two (t) (t (h)))""",
    "one is not one point nought": """
        (deffacts all (n 1) (n 1.0) (n "1") (n a) (n "a") (m 1))
        (defrule join (n ?x) (m ?x) => (println joined ?x))
        (defrule sum (m ?x) => (assert (n (* ?x 1.0)) (n (/ 4 2)) (n 2)))""",
    "multifields": """
        (deftemplate bag (multislot items))
        (deffacts all (list a b a c) (bag (items 3 1 2)))
        (defrule split (list $?left a $?right) => (println ?left ?right))
        (defrule twice (declare (salience 1)) (list $? ?x $? ?x $?) => (println ?x))
        (defrule unlike (declare (salience 2)) (list $?x ~$?x) => (println ?x))
        (defrule long (list ? $?rest&:(> (length$ ?rest) 2)) => (assert (list $?rest)))
        (defrule swap ?f <- (bag (items $?a ?x ?y&:(< ?y ?x) $?b))
          => (println ?x ?y) (modify ?f (items ?a ?y ?x ?b)))""",
    "constraints": """
        (deffacts all (c red 1) (c green 2) (c blue 4) (n 2))
        (defrule a (c ?c&red|blue ?) => (println a ?c))
        (defrule b (n ?n) (c ?c&~red =(* ?n 2)|?n) => (println b ?c))
        (defrule c (declare (salience -1)) (or (c red ?n) (and (n ?n) (c ~red&~blue ?n)))
          => (println c ?n))""",
    "only negation": """
        (defrule nothing (not (a)) (not (b)) => (println nothing) (assert (a)))
        (defrule undo (declare (salience -1)) ?a <- (a) (not (again)) => (assert (again))
          (retract ?a))""",
    "truth maintenance": """
        (deffacts all (rain) (hose) (step 1))
        (defrule by-rain (logical (rain)) => (assert (wet)))
        (defrule by-hose (logical (hose) (not (broken))) => (assert (wet) (noise)))
        (defrule slip (logical (wet)) (step ?) => (assert (slippery)))
        (defrule one (declare (salience -1)) ?r <- (rain) => (retract ?r) (facts))
        (defrule two (declare (salience -2)) (slippery) => (assert (noise) (broken)) (facts))""",
    "modules": """
        (defmodule MAIN (export deftemplate job) (export deffunction ?ALL))
        (deftemplate job (slot n))
        (deffunction say ($?words) (println (implode$ ?words)))
        (defmodule A (import MAIN ?ALL))
        (defrule first (job (n ?n)) => (say A ?n) (if (= ?n 2) then (return)) (assert (own)))
        (defmodule B (import MAIN deftemplate job))
        (defrule first (job (n ?n)) => (println B ?n " " (get-focus-stack)))
        (defrule alarm (declare (auto-focus TRUE)) (job (n 9)) => (println alarm))
        (defrule MAIN::start => (assert (job (n 1)) (job (n 2)) (job (n 3))) (focus A B))
        (defrule MAIN::end (declare (salience -1)) => (assert (job (n 9))) (println end))""",
    "functions and globals": """
        (defglobal ?*limit* = 2 ?*seen* = (create$))
        (deffunction odd (?n))
        (deffunction even (?n) (if (= ?n 0) then TRUE else (odd (- ?n 1))))
        (deffunction odd (?n) (if (= ?n 0) then (return FALSE)) (even (- ?n 1)))
        (deffacts all (n 1) (n 2) (n 3) (n 4))
        (defrule big (n ?n&:(> ?n ?*limit*)) => (bind ?*limit* 9) (bind ?n (* ?n 2))
          (bind ?*seen* ?*seen* ?n) (println ?*seen*) (assert (n 5)))
        (defrule even (n ?n) (test (even ?n)) => (println even ?n))""",
    "fact queries": """
        (deftemplate p (slot name) (slot age))
        (deffacts all (p (name a) (age 30)) (p (name b) (age 10)) (p (name c) (age 20)))
        (defrule ask =>
          (println (any-factp ((?p p)) (> ?p:age 40)) (find-all-facts ((?p p)) (> ?p:age 15)))
          (do-for-all-facts ((?p p) (?q p)) (< ?p:age ?q:age) (println ?p:name ?q:name))
          (do-for-fact ((?p p)) (< ?p:age 25) (duplicate ?p (name d)))
          (delayed-do-for-all-facts ((?p p)) (< ?p:age 15) (modify ?p (age (+ ?p:age 1))))
          (bind ?kind p) (println (length$ (find-fact ((?p ?kind)) TRUE)))
          (assert-string "(p (name e))"))""",
    "specificity": """
        (deffacts all (a 1) (b 1))
        (defrule start (declare (salience 1)) => (set-strategy complexity))
        (defrule plain (a ?) => (println plain))
        (defrule joined (a ?x) (b ?x&:(> ?x 0)) => (println joined))
        (defrule constant (a 1) => (println constant))""",
    "a long rule": f"""
        (deffacts chain {" ".join(f"(link {n * 7 % 30} {n * 7 % 30 + 1})" for n in range(30))})
        (defrule walk {" ".join(f"(link ?n{n} ?n{n + 1})" for n in range(28))} => (println ?n0))""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_print_and_leave_what_they_do_in_clips(name, tmp_path):
    ours, theirs = both(PROGRAMS[name], tmp_path)
    assert ours == theirs


def many_rules(odd_one=""):
    rule = "(defrule r{0} ; no {0}\n  (declare (salience {1})) (t (a {2}) (b ?b&:(> ?b {3})))\n"
    rule += '  => (if (> {0} 70) then (println "r {1} " {2}) else (println (/ {0} (- ?b 9)))))\n'
    rules = [rule.format(n, n % 2, ["x", "y", 1.0, 1][n % 4], n % 7) for n in range(150)]
    rules.insert(120, odd_one)
    return "(deftemplate t (slot a (allowed-symbols x y)) (slot b))\n" + "".join(rules)


def test_many_rules_of_one_form_keep_their_own_constants(tmp_path):
    quoted = '(defrule quoted => (println "\n(defrule not-one"))\n'
    ours, theirs = both(many_rules(quoted), tmp_path, "(assert (t (a x) (b 3)) (t (a 1) (b 5)))")
    assert ours == theirs


def test_many_rules_of_one_form_keep_their_own_places():
    with pytest.raises(InputError, match=r"^f:333:32: slot 'a' takes one of \(x y\), not z"):
        Engine().load(
            many_rules().replace(
                "110\n  (declare (salience 0)) (t (a 1.0", "110\n  (declare (salience 0)) (t (a z"
            ),
            "f",
        )
    engine = Engine()
    engine.load(many_rules(), "f")
    assert str(engine.why_not("r100").place) == "f:303:26"


T = "(deftemplate t (slot n (type INTEGER)) (slot k (default ?NONE)))\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "(defrule r (a) => (prinout t 1))",
            "2:20: there is no function 'prinout'. Did you mean 'printout'",
        ),
        ("(defrule r (t (m 1)) =>)", "2:16: 't' has no slot 'm'"),
        ("(defrule r (tt (n 1)) =>)", "2:13: there is no deftemplate 'tt'. Did you mean 't'"),
        ("(defrule r (t (n x)) =>)", "2:18: slot 'n' takes INTEGER, not x"),
        (
            "(defrule r (t (n ?n)) => (str-length ?n))",
            "2:38: 'str-length' needs a symbol or string",
        ),
        ("(defrule r => (+ 1 a))", "2:20: '+' needs a number"),
        ("(defrule r => (assert (t (n 1))))", "2:23: 't' needs a value for its slot 'k'"),
        ("(defrule r (not (a ?x)) => (println ?x))", "2:37: the variable ?x is not bound"),
        ("(defrule r (a ?x&) =>)", "2:18: a constraint is needed"),
        ("(defrule r (a) (logical (b)) =>)", "2:1: 'logical' conditions must be the first"),
        ("(defrule r (a))", "2:1: rule 'r' needs '=>'"),
        ("(defrule r (a) => (abs))", "2:19: 'abs' takes 1 argument(s), not 0"),
        ("(defrule r (a) =>", "2:1: this '(' is never closed"),
        ("(defclass C (is-a USER))", "2:1: 'defclass' is not supported"),
        ("(defmethod m ())", "2:1: 'defmethod' is not supported"),
        ("(defrule r (object) =>)", "2:12: 'object' patterns are not supported"),
        (
            '(defrule r => (system "true"))',
            "2:16: 'system' is off unless the caller allows 'shell'",
        ),
        ('(defrule r => (load-facts "x"))', "2:16: 'load-facts' is off"),
        ('(defglobal ?*g* = (funcall open "x" f))', "2:19: 'open' is off"),
        ("(reset)", "2:1: 'reset' is not a construct"),
    ],
)
def test_a_fault_is_named_with_its_place_and_nothing_is_loaded(text, message):
    engine = Engine()
    with pytest.raises(TonttuError, match=r"^f\.clp:") as caught:
        engine.load(T.replace("\n", " (defrule fine =>)\n") + text, "f.clp")
    assert message in str(caught.value)
    assert (engine.rules(), engine.run()) == ([], 0)
    with pytest.raises(InputError, match="no deftemplate 't'"):
        engine.facts("t")


@pytest.mark.parametrize(
    "text",
    [
        "(defrule r => " + "(+ 1 " * 60 + "1" + ")" * 61,
        "(defrule r => " + "(while TRUE " * 17 + ")" * 18,
        "(defrule r " + "(or (a) (b)) " * 40 + "=>)",
        "(defrule r " + "(a) " * 200 + "=>)",
        "(" * 5000,
    ],
)
def test_deep_or_wide_text_stops_at_a_limit(text):
    with pytest.raises(LimitError, match="past the limit"):
        Engine().load(text)


@pytest.mark.parametrize(
    "call",
    ["(* 1 ", "(not ", "(abs ", "(if TRUE then ", "(switch 1 (case 1 then ", "(and (progn 1) "],
)
def test_nesting_just_inside_the_limit_runs(call):
    opened = call.count("(") - call.count(")")
    assert Engine().eval(call * 48 + "1" + ")" * 48 * opened) == 1


def test_damaged_programs_raise_only_our_errors():
    rng = random.Random(1)
    for program in PROGRAMS.values():
        words = program.replace("(", " ( ").replace(")", " ) ").split()
        atoms = [n for n, word in enumerate(words) if word not in "()"]
        for _ in range(40):
            damaged = list(words)
            damaged[rng.choice(atoms)] = rng.choice(
                ["", "()", "?", "$?", "~", "|", "1", '"s"', "?x", "=>", "(())"]
            )
            engine = Engine(output=io.StringIO(), max_firings=50)
            with contextlib.suppress(TonttuError):
                engine.load(" ".join(damaged))
                engine.reset()
                engine.run()
            assert engine.eval("(+ 1 1)") == 2
