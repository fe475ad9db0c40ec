"""What each planner promises, on tasks whose answers are known, and what the validator says."""

import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

import pytest

from tonttu import planning
from tonttu.core import InputError, ModelError
from tonttu.planning import (
    Action,
    Atom,
    BranchingPlan,
    ForAll,
    OneOf,
    ParallelPlan,
    PartialOrderPlan,
    Step,
    Task,
    Unknown,
    When,
    budget,
    solve,
    validate,
)
from tonttu.planning.forward import landmarks, tiny

EXAMPLES = Path(__file__).parents[2] / "examples" / "planning"
P, Q, R = Atom("p"), Atom("q"), Atom("r")


def example(name):
    return planning.read(EXAMPLES / name / "domain.pddl", EXAMPLES / name / "problem.pddl")


@pytest.fixture(params=[*planning.METHODS, "greedy", "a-star"])
def options(request, monkeypatch):
    """Arguments for each planner in turn. The last two use the kernels, however small the task."""
    if request.param in planning.METHODS:
        return {"method": request.param}
    monkeypatch.setattr(tiny, "_MOST_OPERATORS", -1)
    return {"optimal": request.param == "a-star"}


def hanoi(discs):
    """The shortest plan has 2**discs - 1 moves."""
    names = [*(f"d{size}" for size in range(discs)), "left", "middle", "right"]
    tower = [Atom("on", *pair) for pair in pairwise(names[:discs])]
    move = Action(
        "move",
        ["?d", "?from", "?to"],
        precondition=[
            *(Atom("on", "?d", "?from"), Atom("smaller", "?d", "?to")),
            *(Atom("clear", "?d"), Atom("clear", "?to")),
        ],
        effect=[
            *(~Atom("on", "?d", "?from"), Atom("on", "?d", "?to")),
            *(Atom("clear", "?from"), ~Atom("clear", "?to")),
        ],
    )
    sizes = [Atom("smaller", names[at], other) for at in range(discs) for other in names[at + 1 :]]
    free = [Atom("clear", name) for name in ("d0", "middle", "right")]
    left, right = (Atom("on", names[discs - 1], peg) for peg in ("left", "right"))
    return Task([move], initial=[*sizes, *free, *tower, left], goal=[*tower, right])


def pigeons(holes):
    """One bird too many. Any two can be housed, so neither mutexes nor relaxation rule it out."""
    birds = [f"b{n}" for n in range(holes + 1)]
    house = Action(
        "house",
        {"?bird": "bird", "?hole": "hole"},
        precondition=~Atom("taken", "?hole"),
        effect=[Atom("taken", "?hole"), Atom("housed", "?bird")],
    )
    objects = dict.fromkeys(birds, "bird") | {f"h{n}": "hole" for n in range(holes)}
    return Task([house], objects=objects, goal=[Atom("housed", bird) for bird in birds])


def test_every_planner_lights_the_bathroom_moves_and_is_happy(options):
    assert [str(step) for step in solve(example("rooms"), **options).plan] == [
        "(light bathroom)",
        "(move someone bedroom bathroom)",
        "(be-happy someone bathroom)",
    ]


def test_a_goal_already_true_needs_no_steps(options):
    for task in (Task([Action("a", effect=P)], initial=[P], goal=P), Task([], goal=[])):
        result = solve(task, **options)
        assert (result.status, list(result.plan), result.cost) == ("solved", [], 0)


def test_a_negative_precondition_blocks_until_the_fact_is_deleted(options):
    actions = [Action("enter", precondition=~P, effect=Q), Action("unlock", effect=~P)]
    result = solve(Task(actions, initial=[P], goal=Q), **options)
    assert list(result.plan) == [Step("unlock"), Step("enter")]
    assert solve(Task(actions[:1], initial=[P], goal=Q), **options).status == "unsolvable"


@pytest.mark.parametrize("effect", [[P, ~P], [~P, P], [When(Q, P), ~P], [P, When(Q, ~P)]])
def test_a_fact_both_added_and_deleted_ends_up_true(effect, options):
    actions = [Action("both", effect=effect), Action("other", effect=Q)]
    assert solve(Task(actions, initial=[Q], goal=P), **options).cost == 1
    assert solve(Task(actions, initial=[P, Q], goal=~P), **options).status == "unsolvable"


def test_every_planner_moves_three_discs_and_proves_that_four_birds_need_four_holes(options):
    assert validate(hanoi(3), solve(hanoi(3), **options).plan).cost == 7
    assert solve(pigeons(3), **options).status == "unsolvable"


@pytest.mark.parametrize("optimal", [False, True])
def test_a_search_that_outgrows_its_arrays_keeps_its_answers(optimal):
    result = solve(hanoi(7), optimal=optimal)
    assert validate(hanoi(7), result.plan).cost == result.cost
    assert result.cost == 127 if optimal else result.cost >= 127
    assert solve(pigeons(7), optimal=optimal).status == "unsolvable"


def test_a_task_too_large_for_landmarks_is_solved_by_its_goals_alone(monkeypatch):
    monkeypatch.setattr(landmarks, "_MOST_WORK", 0)
    assert validate(hanoi(5), solve(hanoi(5)).plan)


def test_a_disjunction_of_static_facts_is_not_tried_on_every_pair_of_objects():
    rooms = [f"r{n}" for n in range(600)]
    door = Atom("door", "?a", "?b") | Atom("door", "?b", "?a")
    here, there = Atom("at", "?a"), Atom("at", "?b")
    walk = Action("walk", ["?a", "?b"], precondition=[here, door], effect=[~here, there])
    doors = [Atom("door", *pair) for pair in pairwise(rooms)]
    task = Task([walk], initial=[*doors, Atom("at", "r599")], goal=Atom("at", "r0"))
    assert solve(task, memory_mb=25).cost == 599


def test_graphplan_takes_independent_steps_together():
    layers = solve(example("film-night"), method="graphplan").plan.layers
    assert [len(layer) for layer in layers] == [3, 1, 1]


def test_a_partial_order_has_only_the_orderings_that_it_needs():
    plan = solve(example("film-night"), method="partial-order").plan
    assert {(str(plan[a]), str(plan[b])) for a, b in plan.orderings} == {
        ("(make-popcorn ceiling)", "(press-main-switch)"),
        ("(press-main-switch)", "(start-projector)"),
        ("(close south)", "(start-projector)"),
        ("(close west)", "(start-projector)"),
    }
    assert (
        None,
        Atom("on", "ceiling"),
        plan.steps.index(("make-popcorn", ("ceiling",))),
    ) in plan.links


def test_a_conditional_threat_is_confronted_as_in_the_briefcase_problem():
    carry = ForAll(["?x"], When(Atom("packed", "?x"), ~Atom("home", "?x")))
    unpack = Action("unpack", ["?x"], effect=~Atom("packed", "?x"))
    start = [Atom("packed", "cheque"), Atom("home", "cheque")]
    task = Task([Action("go", effect=[P, carry]), unpack], initial=start, goal=[P, start[1]])
    plan = solve(task, method="partial-order").plan
    assert (plan.steps, plan.orderings) == ((Step("unpack", ("cheque",)), Step("go")), ((0, 1),))


def test_without_sensing_the_plan_is_conformant():
    fuses = [Atom("blown", str(number)) for number in range(30)]
    change = Action("change", ["?x"], effect=When(Atom("blown", "?x"), P))
    plan = solve(Task([change], uncertain=[OneOf(*fuses)], goal=P)).plan
    assert plan.branch is None
    assert sorted(step.arguments for step in plan) == sorted(fuse.terms for fuse in fuses)


def test_a_plan_branches_only_on_what_matters():
    keys = example("keys")
    weather = [Action("peek", observe=P), *keys.actions]
    doubts = [Unknown(P), *keys.uncertain]
    task = Task(
        weather, initial=keys.initial, goal=keys.goal, uncertain=doubts, objects=keys.objects
    )
    result = solve(task)
    assert validate(task, result.plan).cost == result.cost == 6
    assert "peek" not in str(result.plan)
    assert str(result.plan).count("else:") == 2
    with pytest.raises(InputError, match="not one sequence"):
        list(result.plan)


def test_too_many_worlds_give_up_and_none_is_an_error():
    doubts = [Unknown(Atom("on", str(n))) for n in range(40)]
    result = solve(Task([], uncertain=doubts, goal=P))
    assert (result.status, "100,000 initial states" in result.reason) == ("gave up", True)
    with pytest.raises(ModelError, match="no initial state"):
        solve(Task([], initial=[P, Q], uncertain=[OneOf(P, Q)], goal=R))


def test_a_plan_that_would_nest_too_deep_gives_up():
    places = [Atom("in", str(number)) for number in range(210)]
    look = Action("look", ["?x"], observe=Atom("in", "?x"))
    take = Action("take", ["?x"], precondition=Atom("in", "?x"), effect=P)
    assert (
        "nest more than 200" in solve(Task([look, take], uncertain=[OneOf(*places)], goal=P)).reason
    )


def huge_grounding(where):
    many = [f"?x{n}" for n in range(8)]
    wide = Atom("wide", *many)
    action = {
        "parameters": Action("a", many, effect=[wide, P]),
        "precondition": Action("a", precondition=ForAll(many, ~wide), effect=[P]),
        "effect": Action("a", effect=[ForAll(many, wide), P]),
    }[where]
    undo = Action("b", effect=Atom("wide", *"00000000"))
    return Task([action, undo], objects=[str(n) for n in range(30)], goal=P)


@pytest.mark.parametrize("where", ["parameters", "precondition", "effect"])
def test_grounding_gives_up_within_the_memory_limit(where):
    tracemalloc.start()
    result = solve(huge_grounding(where), memory_mb=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.status, result.reason) == ("gave up", "reached the memory limit of 30 MB")
    assert peak < 45 * 2**20


def test_a_limit_at_any_moment_gives_up_and_never_says_unsolvable(options, monkeypatch):
    planning.warm_up()
    task = hanoi(2)
    monkeypatch.setattr(budget, "monotonic", count().__next__)  # Each look takes a second.
    results = [solve(task, **options, seconds=int(1.3**n)) for n in range(32)]
    assert results[0].reason == "reached the time limit of 1 s"
    assert results[-1].status == "solved"
    assert all(result.status == "gave up" or validate(task, result.plan) for result in results)


def test_search_gives_up_at_the_memory_limit(options):
    toggles = [When(Atom("on", str(n)), ~Atom("on", str(n + 1))) for n in range(30)]
    task = pigeons(14)
    if options.get("method") == "graphplan":  # It has a case for each way that these can fall.
        on = [toggle.condition for toggle in toggles]
        task = Task([Action("shift", effect=[P, *toggles])], initial=on, goal=P)
    result = solve(task, **options, memory_mb=2)
    assert (result.status, result.cost, len(result.plan)) == ("gave up", math.inf, 0)
    assert "memory" in result.reason


def test_planners_at_once_share_nothing_and_write_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks = [hanoi(5), hanoi(6)] * 2
    alone = [solve(task) for task in tasks]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, tasks)) == alone
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("rooms", {"method": "graph-plan"}, "Did you mean 'graphplan'"),
        ("rooms", {"method": "graphplan", "optimal": True}, "only the method 'forward'"),
        ("rooms", {"seconds": math.nan}, "above 0"),
        ("keys", {"method": "forward"}, "needs 'contingent'"),
    ],
)
def test_options_that_do_not_fit_are_refused(name, arguments, message):
    with pytest.raises(InputError, match=message):
        solve(example(name), **arguments)


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        (
            ["move someone bedroom bathroom"],
            "step 1, (move someone bedroom bathroom), needs (lit b",
        ),
        (["light bathroom"] * 2, "step 2, (light bathroom), needs (not (lit bathroom))"),
        (["light bathroom"], "after the last step, the goal needs (happy someone)"),
        (["ligth bathroom"], "unknown action. Did you mean 'light'?"),
        (["light"], "needs 1 argument"),
        (["light someone"], "has 'someone', which is no object for ?room - room"),
    ],
)
def test_the_validator_names_the_step_and_the_condition(lines, fault):
    steps = [Step(action, tuple(rest)) for action, *rest in map(str.split, lines)]
    verdict = validate(example("rooms"), steps)
    assert not verdict
    assert fault in verdict.fault


def test_the_validator_finds_the_one_order_that_fails():
    task = example("film-night")
    plan = solve(task, method="partial-order").plan
    for left_out in plan.orderings:
        looser = tuple(pair for pair in plan.orderings if pair != left_out)
        assert not validate(task, PartialOrderPlan(plan.steps, looser))
    first, second, third = solve(task, method="graphplan").plan.layers
    verdict = validate(task, ParallelPlan((first + second, third)))
    assert (verdict.step.action, verdict.condition) == ("make-popcorn", Atom("on", "ceiling"))


def test_the_validator_finds_the_one_world_that_fails_and_a_branch_on_what_is_not_seen():
    task = example("keys")
    plan = solve(task).plan
    verdict = validate(task, replace(plan, branch=plan.branch._replace(if_true=BranchingPlan())))
    assert verdict.condition == Atom("holding-keys")
    assert "only (keys-in hall) held at the start" in verdict.fault
    cheating = replace(plan, branch=plan.branch._replace(observed=Atom("keys-in", "study")))
    assert "(look hall), does not observe (keys-in study)" in validate(task, cheating).fault


def test_one_initial_fact_needs_no_list():
    lit, dark = Atom("lit"), Atom("dark")
    task = Task([], initial=lit, uncertain=planning.Unknown(dark), goal=lit)
    assert planning.solve(task).status == "solved"


def test_text_is_neither_a_task_nor_a_step():
    with pytest.raises(InputError, match="a Task is needed"):
        planning.solve("domain.pddl")
    with pytest.raises(InputError, match="a plan holds steps"):
        planning.validate(Task([], goal=[]), ["(light hall)"])
