"""The task without variables, which every planner works on.

A fact is an even number. As a literal, that number says that it is true, and the next odd number
that it is false, so `literal ^ 1` is the opposite. A disjunction is numbered like a fact, but no
effect sets it, and it is never negated.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tonttu.planning.budget import Budget
from tonttu.planning.formulas import Atom, Formula, Not
from tonttu.planning.plans import Step

Condition = tuple[int, ...]  # Literals and disjunctions that must all hold.
Effect = tuple[Condition, tuple[int, ...]]  # If the condition holds, the literals become true.


class Operator(NamedTuple):
    """An action with its objects. If it both adds and deletes a fact, the fact ends up true."""

    action: str
    arguments: tuple[str, ...]
    precondition: Condition
    effects: tuple[int, ...]
    conditional: Sequence[Effect]
    cost: float
    observes: int | None

    @property
    def step(self) -> Step:
        """The operator as a plan names it."""
        return Step(self.action, self.arguments)

    @property
    def all_effects(self) -> list[Effect]:
        """The unconditional effects, then the conditional ones."""
        return [((), self.effects), *self.conditional]


@dataclass(frozen=True, slots=True)
class GroundTask:
    """Facts, operators, an initial state and a goal."""

    facts: dict[int, tuple[str, ...]]  # The predicate and arguments of each.
    disjunctions: dict[int, tuple[Condition, ...]]  # Each comes after those that it mentions.
    operators: list[Operator]
    initial: set[int]  # The facts that are true.
    goal: Condition

    def formula(self, literal: int) -> Formula:
        """Return a literal in the user's names."""
        atom = Atom(*self.facts[literal & ~1])
        return Not(atom) if literal & 1 else atom

    def initial_literals(self) -> list[int]:
        """Return the literal that holds at the start for each fact."""
        return [fact if fact in self.initial else fact + 1 for fact in self.facts]


def bits(numbers: Iterable[int]) -> int:
    """Return a set of small numbers as the bits of one."""
    found = 0
    for number in numbers:
        found |= 1 << number
    return found


def members(found: int) -> list[int]:
    """Return the numbers of the bits that are set, lowest first."""
    numbers = []
    while found:
        numbers.append((found & -found).bit_length() - 1)
        found &= found - 1
    return numbers


def relevant_part(task: GroundTask, budget: Budget) -> GroundTask:
    """Return the task with plain effects, and without what cannot help toward the goal.

    Its cheapest plans cost the same, and its plans are plans of the whole task.
    """
    operators = task.operators
    achievers: defaultdict[int, list[int]] = defaultdict(list)
    for number, operator in enumerate(operators):
        if not number % 4096:
            budget.spend()
        if operator.conditional:
            operators[number] = operator = _plain(operator)
            for _, literals in operator.conditional:
                for literal in literals:
                    achievers[literal].append(number)
        for literal in operator.effects:
            achievers[literal].append(number)

    wanted: set[int] = set()
    useful: set[int] = set()
    fresh = {number for number, operator in enumerate(operators) if operator.observes is not None}
    news = set(task.goal)
    while news or fresh:
        budget.spend()
        useful |= fresh
        for number in fresh:
            _, _, precondition, _, conditional, _, observes = operators[number]
            news.update(precondition)
            # A plan may need a conditional effect to happen, or need it not to.
            for condition, _ in conditional:
                news.update(condition, [literal ^ 1 for literal in condition])
            if observes is not None:
                news.update((observes, observes ^ 1))
        news -= wanted
        wanted |= news
        fresh = set().union(*[achievers.get(literal, ()) for literal in news]) - useful
        ways = [(way, d & 1) for d in news for way in task.disjunctions.get(d & ~1, ())]
        news = {literal ^ negated for way, negated in ways for literal in way}

    kept = wanted | {literal ^ 1 for literal in wanted}
    trimmed: list[Operator] = []
    for number in sorted(useful):
        if not len(trimmed) % 4096:
            budget.spend()
        trimmed.append(_trimmed(operators[number], kept))
    facts = {fact: atom for fact, atom in task.facts.items() if fact in kept}
    disjunctions = {number: ways for number, ways in task.disjunctions.items() if number in kept}
    return GroundTask(facts, disjunctions, trimmed, task.initial & kept, task.goal)


def _plain(operator: Operator) -> Operator:
    """Drop the conditions that make no difference, as in "when it is on, it is not on"."""
    given = set(operator.precondition)
    touched = {literal for _, literals in operator.all_effects for literal in literals}
    groups: dict[Condition, list[int]] = {(): list(operator.effects)}
    for condition, literals in operator.conditional:
        if any(literal ^ 1 in given for literal in condition):
            continue
        for literal in literals:
            idle = literal ^ 1 if literal & 1 or literal ^ 1 not in touched else None
            needs = tuple([x for x in condition if x != idle and x not in given])
            groups.setdefault(needs, []).append(literal)
    effects = tuple(dict.fromkeys(groups.pop(())))
    conditional = [(needs, tuple(literals)) for needs, literals in groups.items()]
    return operator._replace(effects=effects, conditional=conditional)


def _trimmed(operator: Operator, kept: set[int]) -> Operator:
    """Drop effects on facts that do not matter, and deletes that an add always overrides."""
    action, arguments, precondition, always, conditional, cost, observes = operator
    effects = tuple([x for x in always if x in kept and not (x & 1 and x ^ 1 in always)])
    if conditional:
        conditional = [
            (condition, left)
            for condition, literals in conditional
            if (left := tuple(x for x in literals if x in kept and x & ~1 not in always))
        ]
    elif len(effects) == len(always):
        return operator
    return Operator(action, arguments, precondition, effects, conditional, cost, observes)
