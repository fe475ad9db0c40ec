"""The one grounder: it makes the actions that can be reached if nothing is ever deleted.

Each action and each conditional effect is a Datalog rule, as in Helmert's "Concise finite-domain
representations for PDDL planning tasks". Rules run a set of rows at a time.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat

from tonttu.planning.budget import Budget
from tonttu.planning.conditions import Block, Part, Slots, Template, Vocabulary, bind
from tonttu.planning.formulas import And, Atom, ForAll, Formula, Not, Type, When, atoms_in
from tonttu.planning.ground_task import Condition, Effect, GroundTask, Operator, relevant_part
from tonttu.planning.joins import Join, Pattern, Relation, Row, picker
from tonttu.planning.task import Action, Task


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Grounding makes many tuples and no cycles, so looking for cycles only wastes time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_no_cycle_collection()
def ground(task: Task, budget: Budget) -> GroundTask | None:
    """Return the task without variables, or None if its goal contradicts what never changes."""
    uncertain = atoms_in(*task.uncertain)
    schemas = [_Schema(action) for action in task.actions]
    changed = (atom for s in schemas for group in s.groups for atom, _, _ in group.literals)
    changing = {atom.predicate for atom in (*changed, *uncertain)}
    vocabulary = Vocabulary(task, [*task.initial, *uncertain], changing)
    valued = {name: Relation() for name in task.functions}
    for term in task.values:
        valued[term.predicate].add([term.terms])
    rules = [rule for schema in schemas for rule in schema.compile(vocabulary, valued, budget)]
    while sum(rule.advance(budget) for rule in rules):
        pass

    named = dict.fromkeys(t for atom in atoms_in(task.goal) for t in atom.terms if t[:1] != "?")
    slots = {name: slot for slot, name in enumerate(named)}
    goal = Block(vocabulary, len(slots), [], [(task.goal, True, slots)])
    for _, condition in goal.instances([tuple(named)], budget):
        operators = [op for schema in schemas for op in schema.operators(vocabulary, budget)]
        facts = vocabulary.facts
        atoms = {n: (name, *row) for name, rows in facts.items() for row, n in rows.items()}
        initial = (facts[atom.predicate].get(atom.terms, -1) for atom in task.initial)
        whole = GroundTask(atoms, vocabulary.disjunctions, operators, set(initial), condition)
        return relevant_part(whole, budget)
    return None


@dataclass(slots=True)
class _Group:
    """The literals of an effect that stand under the same `forall`s and `when`s."""

    types: list[Type]
    conditions: list[Part]
    literals: list[tuple[Atom, bool, Slots]] = field(default_factory=list)


class _Rule:
    """Finds the rows for which a block can hold, and makes their added atoms possible."""

    def __init__(
        self, vocabulary: Vocabulary, seed: Row, block: Block, group: _Group, more: list[Pattern]
    ) -> None:
        self._vocabulary, self._seed, self._block = vocabulary, seed, block
        self.effects = [_template(*literal) for literal in group.literals]
        self.found: dict[Row, Condition] = {}
        self.rows = Relation()
        self._tried: set[Row] = set()
        # An atom without variables needs no join: the rule just waits for it.
        self._awaited: list[tuple[set[Row], Row]] = []
        self._patterns: list[Pattern] = []
        for pattern in block.static + block.changing + more:
            if max(pattern.slots, default=-1) < len(seed):
                self._awaited.append((pattern.relation.known, picker(pattern.slots)(seed)))
            else:
                self._patterns.append(pattern)
        self._seen: list[int] | None = None  # How many rows of each pattern have been joined.
        self._joins: dict[int, Join] = {}

    def advance(self, budget: Budget) -> bool:
        """Join what has become possible since the last call. Tell whether anything was found."""
        while self._awaited:
            known, row = self._awaited[-1]
            if row not in known:
                return False
            self._awaited.pop()
        before = len(self.found)
        for join in self._due():
            for batch in join.run([self._seed], budget):
                self._take([row for row in batch if row not in self._tried], budget)
        return len(self.found) > before

    def _due(self) -> Iterator[Join]:
        sizes = [len(pattern.relation.rows) for pattern in self._patterns]
        if sizes == self._seen or not all(sizes):
            return
        seen, self._seen = self._seen, sizes
        shape = len(self._seed), self._block.types, self._patterns
        if seen is None:
            yield Join(*shape)
            return
        for at, pattern in enumerate(self._patterns):
            if sizes[at] > seen[at]:
                if at not in self._joins:
                    self._joins[at] = Join(*shape, news=pattern, seen=seen[at])
                yield self._joins[at]

    def _take(self, rows: list[Row], budget: Budget) -> None:
        if not rows:
            return
        self._tried.update(rows)
        found = self._block.conditions(rows, budget)
        literals = len(self.effects) + len(self._block.changing)
        budget.spend(len(rows) * (120 + 8 * len(rows[0])) + len(found) * (400 + 30 * literals))
        self.found |= found
        self.rows.add(found)
        for predicate, true, arguments in self.effects:
            if true:
                self._vocabulary.relations[predicate].add(map(arguments, found))


def _template(atom: Atom, true: bool, slots: Slots) -> Template:
    return atom.predicate, true, picker([slots[term] for term in atom.terms])


class _Schema:
    """An action as rules. A row holds its named objects, its parameters, then other variables."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._seed = tuple(action.named_objects())
        self._slots = {name: at for at, name in enumerate([*self._seed, *action.parameters])}
        self.groups = [_Group([], [])]
        self._gather(action.effect, self._slots, self.groups[0])
        self.groups[1:] = [group for group in self.groups[1:] if group.literals]

    def _gather(self, effect: Formula, slots: Slots, group: _Group) -> None:
        if isinstance(effect, Atom):
            group.literals.append((effect, True, slots))
        elif isinstance(effect, Not):
            assert isinstance(effect.part, Atom)
            group.literals.append((effect.part, False, slots))
        elif isinstance(effect, And):
            for part in effect.parts:
                self._gather(part, slots, group)
        elif isinstance(effect, When):
            inner = _Group(group.types, [*group.conditions, (effect.condition, True, slots)])
            self.groups.append(inner)
            self._gather(effect.effect, slots, inner)
        elif isinstance(effect, ForAll):
            inner = _Group([*group.types, *(of for _, of in effect.variables)], group.conditions)
            self.groups.append(inner)
            width = len(self._slots) + len(group.types)
            self._gather(effect.part, bind(slots, effect.variables, width), inner)

    def compile(
        self, vocabulary: Vocabulary, valued: dict[str, Relation], budget: Budget
    ) -> list[_Rule]:
        """Return the rule for the action, then one for each group of conditional effects."""
        budget.spend(3000 * len(self.groups))
        action, seed, slots = self._action, self._seed, self._slots
        types = list(action.parameters.values())
        block = Block(vocabulary, len(seed), types, [(action.precondition, True, slots)])
        priced = [
            Pattern(valued[term.predicate], tuple(slots[name] for name in term.terms))
            for term in atoms_in(*action.cost)
        ]
        more = [*priced, *block.implied(seed, budget)]
        self._rules = [_Rule(vocabulary, seed, block, self.groups[0], more)]
        applied = Pattern(self._rules[0].rows, tuple(range(len(slots))))
        for group in self.groups[1:]:
            block = Block(vocabulary, len(seed), types + group.types, group.conditions)
            more = [applied, *block.implied(seed, budget)]
            self._rules.append(_Rule(vocabulary, seed, block, group, more))
        return self._rules

    def operators(self, vocabulary: Vocabulary, budget: Budget) -> Iterator[Operator]:
        """Return an operator for each row that was found."""
        main, *others = self._rules
        rows = main.rows.rows
        conditional: dict[Row, list[Effect]] = {}
        for rule in others:
            budget.spend()
            effects = vocabulary.literals(rule.effects, rule.rows.rows)
            for (row, condition), literals in zip(rule.found.items(), effects, strict=True):
                conditional.setdefault(row[: len(self._slots)], []).append((condition, literals))
        observed: Iterator[int | None] = repeat(None)
        if atom := self._action.observe:
            sensed = vocabulary.literals([_template(atom, True, self._slots)], rows)
            observed = (literals[0] for literals in sensed)
        budget.spend()
        return map(
            Operator,
            repeat(self._action.name),
            [row[len(self._seed) :] for row in rows] if self._seed else rows,
            main.found.values(),
            vocabulary.literals(main.effects, rows),
            map(conditional.get, rows, repeat(())),
            self._costs(vocabulary.task, rows),
            observed,
        )

    def _costs(self, task: Task, rows: list[Row]) -> Sequence[float]:
        terms = self._action.cost
        costs = [float(sum(term for term in terms if not isinstance(term, Atom)))] * len(rows)
        for name, _, arguments in (_template(t, True, self._slots) for t in atoms_in(*terms)):
            values = {t.terms: value for t, value in task.values.items() if t.predicate == name}
            costs = [cost + values[arguments(row)] for cost, row in zip(costs, rows, strict=True)]
        return costs
