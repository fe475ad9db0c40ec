"""Every planner beside exhaustive search, on seeded random tasks.

The search here has its own reading of formulas, so it shares no logic with the package.
"""

import heapq
import math
import random
from collections import Counter
from functools import cache
from itertools import combinations, count, permutations, product

import pytest

from tonttu import planning
from tonttu.planning import Action, And, Atom, Exists, ForAll, Not, OneOf, Or, Task, Unknown, When
from tonttu.planning.forward import tiny

SEEDS = range(300)
OBJECTS = {"a": "left", "b": "right"}
TYPES = {"object": "ab", "left": "a", "right": "b"}
ARITY = {"p": 0, "q": 0, "r": 0, "s": 1, "t": 1, "fixed": 2}
ATOMS = [Atom(name, *terms) for name, n in ARITY.items() for terms in product("ab", repeat=n)]


def random_atom(rng, scope, names="pqrsstt"):
    name = rng.choice(names)
    return Atom(name, *rng.choices([*scope, *scope, "a", "b"], k=ARITY.get(name, 2)))


def random_condition(rng, scope, depth):
    kind = rng.choice([Atom, Atom, Not, And, Or, ForAll, Exists]) if depth else Atom
    if kind is Atom:
        atom = random_atom(rng, scope, [*"pqrsstt" * 2, "fixed", "="])
        return atom if rng.random() < 0.7 else ~atom
    if kind is Not:
        return ~random_condition(rng, scope, depth - 1)
    if kind in (And, Or):
        return kind(*(random_condition(rng, scope, depth - 1) for _ in range(rng.randint(1, 3))))
    name = rng.choice(["?x", "?y", "?z"])  # It may hide a parameter.
    return kind({name: rng.choice([*TYPES])}, random_condition(rng, [*scope, name], depth - 1))


def random_effect(rng, scope, depth):
    kind = rng.choice([Atom, Atom, When, When, ForAll]) if depth else Atom
    if kind is Atom:
        return random_atom(rng, scope) if rng.random() < 0.55 else ~random_atom(rng, scope)
    if kind is When:
        return When(random_condition(rng, scope, depth - 1), random_effect(rng, scope, depth - 1))
    name = rng.choice(["?x", "?z"])
    return ForAll([name], random_effect(rng, [*scope, name], depth - 1))


@cache
def random_task(seed, uncertain=False):
    rng, depth, actions = random.Random(seed), seed % 3, []
    for number in range(rng.randint(5, 9)):
        scope = {name: rng.choice([*TYPES]) for name in ["?x", "?y"][: rng.randint(0, 2)]}
        senses = uncertain and rng.random() < 0.5
        action = Action(
            f"do{number}",
            scope,
            precondition=[random_condition(rng, scope, depth) for _ in range(rng.randint(0, 2))],
            effect=[random_effect(rng, scope, depth) for _ in range(rng.randint(1, 3) - senses)],
            cost=rng.choice([0, 0.5, 1, 1, 3]),
            observe=random_atom(rng, scope) if senses else None,
        )
        actions.append(action)
    doubted = first, second, third = rng.sample(ATOMS[:7], 3)
    initial = [atom for atom in ATOMS if rng.random() < 0.3 and not (uncertain and atom in doubted)]
    doubts = [[Unknown(first)], [OneOf(first, second & third, ~third)], [first | ~second]]
    # The goal is where a random walk ends, with further conditions that may rule it out.
    state = begun = frozenset(fact(atom, {}) for atom in initial)
    for _ in range(12):
        reachable = [after for _, after, _ in moves(actions, state).values()]
        state = max(
            rng.sample(reachable, len(reachable))[:3], key=lambda s: len(s ^ begun), default=state
        )
    goal = [Atom(*f) if f in state else ~Atom(*f) for f in sorted(state ^ begun)]
    goal += [random_condition(rng, [], depth) for _ in range(rng.randint(0, 2))]
    if uncertain:
        goal = [*goal[:1], Atom("fixed", "a", "b")]
        for name, case in (("if-so", first), ("if-not", ~first)):
            needs = [case, random_condition(rng, [], depth)]
            actions.append(Action(name, precondition=needs, effect=goal[-1:]))
        actions.append(Action("look", observe=rng.choice(doubted)))
    return Task(
        actions,
        initial=initial,
        goal=goal,
        uncertain=rng.choice(doubts) if uncertain else [],
        objects=OBJECTS,
        predicates={name: ["object"] * arity for name, arity in ARITY.items()},
    )


def bindings(variables, outer):
    names = [name for name, _ in variables]
    for objects in product(*(TYPES[of] for _, (of,) in variables)):
        yield outer | dict(zip(names, objects, strict=True))


def fact(atom, binding):
    return atom.predicate, *(binding.get(term, term) for term in atom.terms)


def true(formula, state, binding):
    match formula:
        case Atom("="):
            return len(set(fact(formula, binding)[1:])) == 1
        case Atom():
            return fact(formula, binding) in state
        case Not(part):
            return not true(part, state, binding)
        case Unknown():
            return True
        case And() | Or() | OneOf():
            truths = [true(part, state, binding) for part in formula.parts]
        case _:
            truths = [true(formula.part, state, b) for b in bindings(formula.variables, binding)]
    if isinstance(formula, OneOf):
        return sum(truths) == 1
    return all(truths) if isinstance(formula, And | ForAll) else any(truths)


def made(effect, state, binding):
    match effect:
        case Atom():
            return [(True, fact(effect, binding))]
        case Not(part):
            return [(False, fact(part, binding))]
        case When(condition, inner):
            return made(inner, state, binding) if true(condition, state, binding) else []
        case And():
            return [change for part in effect.parts for change in made(part, state, binding)]
    return [x for b in bindings(effect.variables, binding) for x in made(effect.part, state, b)]


def moves(actions, state):
    """Each step that applies: its name, its cost, the next state and what it observes there."""
    found = {}
    for action in actions:
        for binding in bindings(action.parameters.items(), {}):
            if true(action.precondition, state, binding):
                changes = made(action.effect, state, binding)
                after = state - {f for _, f in changes} | {f for add, f in changes if add}
                seen = action.observe and fact(action.observe, binding) in after
                found[action.name, tuple(binding.values())] = action.cost[0], after, seen
    return found


def start(task):
    return frozenset(fact(atom, {}) for atom in task.initial)


@cache
def cheapest(seed):
    task, ties, done = random_task(seed), count(1), set()
    waiting = [(0, 0, start(task))]
    while waiting:
        cost, _, state = heapq.heappop(waiting)
        if true(task.goal, state, {}):
            return cost
        if state not in done:
            done.add(state)
            for price, after, _ in moves(task.actions, state).values():
                heapq.heappush(waiting, (cost + price, next(ties), after))
    return math.inf


def works(task, steps):
    state = start(task)
    for step in steps:
        if step not in (options := moves(task.actions, state)):
            return False
        state = options[step][1]
    return true(task.goal, state, {})


def worlds(task):
    doubted = {fact(atom, {}) for atom in planning.formulas.atoms_in(*task.uncertain)}
    subsets = (s for size in range(len(doubted) + 1) for s in combinations(doubted, size))
    states = (start(task).union(subset) for subset in subsets)
    return frozenset(state for state in states if true(And(*task.uncertain), state, {}))


def has_branching_plan(task):
    """Build every reachable belief, then mark those from which the goal can be forced."""
    choices, waiting, moves_from = (
        {},
        [worlds(task)],
        cache(lambda state: moves(task.actions, state)),
    )
    while waiting:
        if (belief := waiting.pop()) not in choices:
            options, choices[belief] = [moves_from(state) for state in belief], []
            for step in set.intersection(*map(set, options)):
                outcomes = [option[step][1:] for option in options]
                sides = {frozenset(s for s, o in outcomes if o == seen) for _, seen in outcomes}
                choices[belief].append(sides)
                waiting += sides
    won = {belief for belief in choices if all(true(task.goal, state, {}) for state in belief)}
    while more := {b for b in choices.keys() - won if any(sides <= won for sides in choices[b])}:
        won |= more
    return worlds(task) in won


def test_the_random_tasks_include_many_with_and_without_plans():
    kinds = Counter(cheapest(seed) == math.inf for seed in SEEDS)
    assert min(kinds.values()) > len(SEEDS) / 4


@pytest.mark.parametrize(
    ("method", "optimal", "kernels"),
    [
        *(("forward", optimal, kernels) for optimal in (False, True) for kernels in (False, True)),
        *((method, False, False) for method in planning.METHODS[1:]),
    ],
)
def test_a_planner_finds_a_plan_exactly_when_there_is_one(method, optimal, kernels, monkeypatch):
    if kernels:
        monkeypatch.setattr(tiny, "_MOST_OPERATORS", -1)
    for seed in SEEDS:
        task = random_task(seed)
        result = planning.solve(task, method=method, optimal=optimal)
        assert result.status == ("solved" if cheapest(seed) < math.inf else "unsolvable"), seed
        assert result.cost == cheapest(seed) if optimal else result.cost >= cheapest(seed), seed
        if result.status == "solved":
            assert works(task, result.plan), seed
            if method == "graphplan":
                assert len(result.plan.layers) <= len(planning.solve(task).plan), seed
            assert planning.validate(task, result.plan).cost == result.cost, seed


def test_the_contingent_planner_finds_a_plan_exactly_when_there_is_one():
    outcomes = Counter()
    for seed in SEEDS:
        if worlds(task := random_task(seed, uncertain=True)):
            result = planning.solve(task)
            assert result.status == ("solved" if has_branching_plan(task) else "unsolvable"), seed
            assert planning.validate(task, result.plan).cost == result.cost, seed
            outcomes[result.status, bool(getattr(result.plan, "branch", None))] += 1
    assert len(outcomes) == 3
    assert min(outcomes.values()) > 10


def test_the_validator_accepts_a_partial_order_exactly_when_every_order_works():
    verdicts = Counter()
    for seed in SEEDS:
        task, rng = random_task(seed), random.Random(seed)
        steps = planning.solve(task).plan.steps
        if 2 <= len(steps) <= 4:
            pairs = tuple(p for p in combinations(range(len(steps)), 2) if rng.random() < 0.4)
            orders = permutations(range(len(steps)))
            allowed = [o for o in orders if all(o.index(a) < o.index(b) for a, b in pairs)]
            valid = all(works(task, [steps[at] for at in order]) for order in allowed)
            assert planning.validate(task, planning.PartialOrderPlan(steps, pairs)).valid == valid
            verdicts[valid] += 1
    assert min(verdicts[True], verdicts[False]) > 5


@pytest.mark.parametrize("uncertain", [False, True])
def test_a_task_is_the_same_after_writing_and_reading(uncertain):
    for seed in SEEDS[:60]:
        task = random_task(seed, uncertain)
        again = planning.parse(*planning.to_pddl(task))
        assert (again.actions, again.goal) == (task.actions, task.goal)
        assert (again.initial, again.uncertain) == (task.initial, task.uncertain)
        assert again.objects == task.objects
