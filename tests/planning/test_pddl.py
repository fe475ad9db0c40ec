"""Reading and writing PDDL, and the checks on a task."""

import pickle
from pathlib import Path

import pytest

from tonttu import planning
from tonttu.core import InputError, LimitError, ModelError
from tonttu.planning import Action, Atom, Not, Or, Task, When

EXAMPLES = Path(__file__).parents[2] / "examples" / "planning"
DOMAIN, PROBLEM = ((EXAMPLES / f"rooms/{name}.pddl").read_text() for name in ("domain", "problem"))
PLAN = "(light bathroom)\n(move someone bedroom bathroom)\n(be-happy someone bathroom)"
ROADS = """(define (domain roads) (:predicates (at ?x))
  (:functions (total-cost) - number (toll ?a ?b))
  (:action drive :parameters (?a ?b) :precondition (at ?a)
    :effect (and (not (at ?a)) (at ?b)
                 (increase (total-cost) (toll ?a ?b)) (increase (total-cost) 0.0000125))))"""
TRIP = """(define (problem trip) (:domain roads) (:objects a b c)
  (:init (at a) (= (toll a c) 10) (= (toll a b) 0.1) (= (toll b c) 2) (= (total-cost) 0))
  (:goal (at c)) (:metric minimize (total-cost)))"""


@pytest.mark.parametrize(
    "retype",
    [
        str.upper,
        str.title,
        lambda text: text.replace("\n", "\r\n").replace("  ", "\t"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" - ", " -").replace("lit ?", "lit?"),
        lambda text: '(in-package "PDDL")\n' + text,
    ],
)
def test_files_as_people_type_them_give_the_same_plan(retype, tmp_path):
    (tmp_path / "d").write_bytes(retype(DOMAIN).encode())
    (tmp_path / "p").write_bytes(retype(PROBLEM).encode())
    assert str(planning.solve(planning.read(tmp_path / "d", tmp_path / "p")).plan) == PLAN


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (":effect (lit ?room)", ":effect (^lid ?room)", "predicate 'lid'. Did you mean 'lit'?"),
        (":effect (lit ?room)", ":effect (lit ^?rom)", "variable '?rom'. Did you mean '?room'?"),
        (":effect (lit ?room)", ":effect ^(lit)", "'lit' takes 1 argument"),
        (":effect (lit ?room)", "^:efect (lit ?room)", "Did you mean ':effect'?"),
        (":effect (lit ?room)", ":effect ^lit", "expected an effect in brackets"),
        (":effect (lit ?room)", ":effect ^(or (lit ?room))", "where an effect belongs"),
        (":effect (lit ?room)", ":effect ^(oneof (lit ?room))", "'oneof' is not supported"),
        (":effect (lit ?room)", ":effect ^(= ?room ?room)", "equality can only be a condition"),
        (":effect (lit ?room)", ":effect ^(assign (f) 1)", "numeric effects"),
        (":effect (lit ?room)", ":effect (when () ^(increase (total-cost) 1))", "under 'when'"),
        (":effect (lit ?room)", ":effect ^(probabilistic 0.5 (lit ?room))", "probabilistic"),
        ("(lit ?to)", "^(> (lux ?to) 3)", "numeric conditions"),
        ("(lit ?to)", "^(not (lit ?to) (lit ?from))", "'not' takes 1 part"),
        ("(lit ?to)", "(lit ^?who)", "'?who - person' where it takes '?x - room'"),
        ("?from ?to - room", "?from ?to - ^rom", "unknown type 'rom'. Did you mean 'room'?"),
        ("?from ?to - room", "?from ^to - room", "'to' must start with '?'"),
        ("(?who - person ?from ?to", "^(?who - person ?to ?to", "declared twice"),
        (":action move", ":action ^light", "'light' is defined twice"),
        (":action move", "^:durative-action move", "':durative-action' is not supported"),
        (":action move", "^:derived move", "':derived' is not supported"),
        (":strips", "^:preferences", "':preferences' is not supported"),
        ("(define (domain", "^((define (domain", "never closed"),
        ("(:domain rooms)", "(:domain ^house)", "for the domain 'house', not 'rooms'"),
        ("(has-light bathroom)", "(has-light ^bathrom)", "Did you mean 'bathroom'?"),
        ("(in someone bedroom)", "(in ^bedroom someone)", "'bedroom - room' where it takes"),
        ("(has-light bathroom)", "^(at 10 (lit bathroom))", "timed literals"),
        ("(has-light bathroom)", "(lit bedroom) ^(not (lit bedroom))", "both true and false"),
        ("(has-light bathroom)", "(not (^lid bedroom))", "unknown predicate 'lid'"),
        ("(happy someone))", "(happy ^?who))", "the goal uses unknown variable"),
        ("(happy someone))", "()) ^(:metric maximize (total-time))", "only ':metric'"),
        ("(happy someone))", "()) (^:constraints ())", "':constraints' is not supported"),
    ],
)
def test_a_fault_is_named_with_its_file_line_and_column(old, new, message):
    marked = {"<domain>": DOMAIN.replace(old, new), "<problem>": PROBLEM.replace(old, new)}
    with pytest.raises(InputError) as caught:
        planning.parse(*(text.replace("^", "") for text in marked.values()))
    file = next(name for name, text in marked.items() if "^" in text)
    before = marked[file].partition("^")[0].split("\n")
    assert caught.value.place == (file, len(before), len(before[-1]) + 1)
    assert message in str(caught.value)


def test_any_one_token_left_out_gives_a_task_or_an_error_with_a_place():
    texts = [(EXAMPLES / f"film-night/{name}.pddl").read_text() for name in ("domain", "problem")]
    refused = 0
    for which, text in enumerate(texts):
        words = text.replace("(", " ( ").replace(")", " ) ").split(" ")
        for at in (at for at, word in enumerate(words) if word.strip()):
            for instead in ([], ["()"]):
                changed = [*texts]
                changed[which] = " ".join([*words[:at], *instead, *words[at + 1 :]])
                try:
                    planning.parse(*changed)
                except InputError as error:
                    refused += 1
                    place = error.place
                else:
                    continue
                assert place.column
    assert refused > 400


def test_swapped_files_and_deep_nesting_are_refused():
    with pytest.raises(InputError, match="the domain comes first"):
        planning.parse(PROBLEM, DOMAIN)
    with pytest.raises(LimitError, match="nesting"):
        planning.parse(DOMAIN, PROBLEM.replace("(happy someone)", "(not " * 500 + ")" * 500))


@pytest.mark.parametrize("method", planning.METHODS)
def test_the_deepest_nesting_allowed_can_be_solved(method):
    goal = "(or (lit bedroom) (and (not (lit bedroom)) " * 48 + "(happy someone)" + "))" * 48
    task = planning.parse(DOMAIN, PROBLEM.replace("(happy someone)", goal))
    assert planning.validate(task, planning.solve(task, method=method).plan).cost == 3


def test_either_several_parents_and_constants_decide_which_objects_fit():
    task = planning.parse(
        """(define (domain d) (:types lamp - light lamp fan - plugged sun - light rug)
          (:constants desk - lamp) (:predicates (lit ?x) (dusted ?x))
          (:action light :parameters (?x - light) :effect (lit ?x))
          (:action dust :parameters (?x - (either plugged rug))
            :precondition (lit desk) :effect (dusted ?x)))""",
        """(define (problem p) (:domain d) (:objects f - fan s - sun r - rug) (:init)
          (:goal (and (forall (?x - light) (lit ?x)) (dusted desk) (dusted f) (dusted r))))""",
    )
    for same in (task, planning.parse(*planning.to_pddl(task))):
        assert [*same.members(("light",))] == ["desk", "s"]
        assert [*same.members(("plugged", "rug"))] == ["desk", "f", "r"]
        assert planning.solve(same).cost == 5


def test_costs_survive_writing_and_reading(tmp_path):
    task = planning.parse(ROADS, TRIP)
    planning.write(task, tmp_path / "d", tmp_path / "p")
    again = planning.read(tmp_path / "d", tmp_path / "p")
    assert again == task == pickle.loads(pickle.dumps(task))
    assert planning.solve(again, optimal=True).cost == pytest.approx(2.100025, abs=1e-12)


def test_without_a_metric_every_step_costs_one():
    task = planning.parse(ROADS, TRIP.replace("(:metric minimize (total-cost))", ""))
    assert planning.solve(task, optimal=True).cost == 1


def test_a_step_whose_cost_has_no_value_cannot_be_taken():
    task = planning.parse(ROADS, TRIP.replace("(at a)", "(at c)").replace("l (at c", "l (at a"))
    assert planning.solve(task).status == "unsolvable"
    verdict = planning.validate(task, [planning.Step("drive", ("c", "a"))])
    assert "costs (toll c a), which has no value" in verdict.fault


def test_a_negative_cost_is_refused_at_its_place():
    with pytest.raises(ModelError, match=r"<problem>:2:20: .* cost -10"):
        planning.parse(ROADS, TRIP.replace("10", "-10"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Task([], goal="(lit)"), "has '(lit)' where a condition belongs"),
        (lambda: Task([], goal=When(Atom("a"), Atom("b"))), "where a condition belongs"),
        (lambda: Task([], goal=[Atom("a"), Atom("a", "x")]), "takes 0 argument"),
        (lambda: Task([], goal=Atom("level", 3)), "a name is text"),
        (lambda: Task([], initial=[Not(Atom("a"))], goal=[]), "where an atom belongs"),
        (lambda: Task([Action("go", ["x"])], goal=[]), "must start with '?'"),
        (lambda: Task([Action("go", {"?x": "rom"})], goal=[]), "unknown type 'rom'"),
        (lambda: Task([Action("go", effect=Or())], goal=[]), "where an effect belongs"),
        (lambda: Task([Action("go", cost=float("nan"))], goal=[]), "has the cost nan"),
        (lambda: Task(["go"], goal=[]), "where an action belongs"),
    ],
)
def test_a_task_built_in_python_is_checked_too(build, message):
    with pytest.raises(ModelError) as caught:
        build()
    assert message in str(caught.value)


@pytest.mark.parametrize("names", [["living room"], ["a) (b"], ["x;y"], ["Hall", "hall"], [""]])
def test_any_text_can_be_a_name_but_pddl_is_not_written_with_it(names):
    light = Action("light", ["?room"], effect=Atom("lit", "?room"))
    task = Task([light], goal=[Atom("lit", name) for name in names])
    assert sorted(step.arguments[0] for step in planning.solve(task).plan) == names
    with pytest.raises(InputError, match="name in PDDL"):
        planning.to_pddl(task)
