"""Grounding conditions: what is static is decided, and the rest becomes numbered literals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, repeat
from operator import or_

from tonttu.planning.budget import Budget
from tonttu.planning.formulas import And, Atom, ForAll, Formula, Junction, Not, Quantifier, Type
from tonttu.planning.ground_task import Condition
from tonttu.planning.joins import Join, Members, Pattern, Picker, Relation, Row, picker
from tonttu.planning.task import Task

Slots = Mapping[str, int]  # Where each variable and named object stands in a row.
Part = tuple[Formula, bool, Slots]  # A formula, and whether it has to be true or false.
Template = tuple[str, bool, Picker]  # A literal: its predicate, its sign and its arguments.


class Vocabulary:
    """The atoms that can be true so far, and the numbers given to facts and disjunctions."""

    def __init__(self, task: Task, possible: Iterable[Atom], changing: set[str]) -> None:
        self.task, self.changing = task, changing
        rows: dict[str, list[Row]] = {name: [] for name in task.predicates}
        for atom in possible:
            rows[atom.predicate].append(atom.terms)
        rows["="] = [(name, name) for name in task.objects]
        self.relations = {name: Relation(found) for name, found in rows.items()}
        self._next = count(0, 2).__next__
        self.facts: dict[str, dict[Row, int]] = {name: defaultdict(self._next) for name in rows}
        self.disjunctions: dict[int, tuple[Condition, ...]] = {}
        self._numbers: dict[tuple[Condition, ...], int] = {}
        self._negations: dict[Condition, Condition | None] = {}

    def literals(self, templates: Sequence[Template], rows: list[Row]) -> Iterable[Condition]:
        """Return the literals that each row makes of the templates."""
        columns: list[Iterator[int]] = []
        for predicate, true, arguments in templates:
            numbers = map(self.facts[predicate].__getitem__, map(arguments, rows))
            columns.append(numbers if true else map(or_, numbers, repeat(1)))
        return zip(*columns, strict=True) if columns else repeat((), len(rows))

    def negation(self, condition: Condition) -> Condition | None:
        """Return the opposite condition, or None if it can never hold."""
        if condition not in self._negations:
            ways = tuple(dict.fromkeys(map(self._opposite, condition)))
            if len(ways) > 1 and ways not in self._numbers:
                self._numbers[ways] = number = self._next()
                self.disjunctions[number] = ways
            found = (self._numbers[ways],) if len(ways) > 1 else ways[0] if ways else None
            self._negations[condition] = found
        return self._negations[condition]

    def _opposite(self, literal: int) -> Condition:
        if literal not in self.disjunctions:
            return (literal ^ 1,)
        return tuple(x for way in self.disjunctions[literal] for x in self.negation(way) or ())


def bind(slots: Slots, variables: Iterable[tuple[str, Type]], width: int) -> Slots:
    """Return the slots with further variables, which follow a row of this width."""
    return {**slots, **{name: slot for slot, (name, _) in enumerate(variables, width)}}


class Block:
    """A condition in normal form: for some objects, these literals hold and no inner block does.

    `or` is "not (not a and not b)", and `forall` is "not for some objects, not". So a join on
    static atoms can pick out the few objects for which a quantifier has anything to say.
    """

    def __init__(
        self, vocabulary: Vocabulary, width: int, types: Sequence[Type], parts: Iterable[Part]
    ) -> None:
        self._vocabulary, self._given, self._width = vocabulary, width, width + len(types)
        self.types: list[Members] = [vocabulary.task.members(of) for of in types]
        self.static: list[Pattern] = []  # Atoms that must be true, and never change.
        self.changing: list[Pattern] = []  # Atoms that must be true, and can change.
        self._forbidden: list[Pattern] = []  # Atoms that must be false, and never change.
        self._literals: list[Template] = []
        self._inner: list[Block] = []
        self._join: Join | None = None
        for part in parts:
            self._add(*part)
        self._inner.sort(key=lambda block: len(block._literals) + len(block._inner))

    def _add(self, formula: Formula, true: bool, slots: Slots) -> None:
        vocabulary = self._vocabulary
        if isinstance(formula, Atom):
            relation = vocabulary.relations[formula.predicate]
            where = tuple([slots[term] for term in formula.terms])
            changes = formula.predicate in vocabulary.changing
            if changes:
                self._literals.append((formula.predicate, true, picker(where)))
            if true:
                (self.changing if changes else self.static).append(Pattern(relation, where))
            elif not changes:
                self._forbidden.append(Pattern(relation, where))
        elif isinstance(formula, Not):
            self._add(formula.part, not true, slots)
        elif isinstance(formula, Junction) and isinstance(formula, And) == true:
            for part in formula.parts:
                self._add(part, true, slots)
        elif isinstance(formula, Quantifier) and isinstance(formula, ForAll) == true:
            opposite = formula.part, not true, bind(slots, formula.variables, self._width)
            types = [of for _, of in formula.variables]
            self._inner.append(Block(vocabulary, self._width, types, [opposite]))
        else:
            self._inner.append(Block(vocabulary, self._width, [], [(formula, not true, slots)]))

    def implied(self, seed: Row, budget: Budget) -> Iterator[Pattern]:
        """Yield a pattern for each disjunction of which every case limits some variables.

        Otherwise `(or (next ?a ?b) (next ?b ?a))` would be tried on every pair of objects.
        """
        for denial in self._inner:
            if denial.types or denial.static or denial._literals:
                continue
            cases: list[tuple[list[Members], list[Pattern]]]
            cases = [([], [pattern]) for pattern in denial._forbidden]
            cases += [(case.types, case.static) for case in denial._inner]
            limited = [{slot for p in patterns for slot in p.slots} for _, patterns in cases]
            slots = tuple(sorted(set(range(len(seed), self._width)).intersection(*limited)))
            if slots:
                relation = Relation()
                for types, patterns in cases:
                    join = Join(len(seed), self.types + types, patterns, only=slots)
                    for batch in join.run([seed], budget):
                        budget.spend(200 * len(batch))
                        relation.add(batch)
                yield Pattern(relation, slots)

    def conditions(self, rows: list[Row], budget: Budget) -> dict[Row, Condition]:
        """Return what remains to hold for each row that can, of rows that match `static`."""
        for relation, slots in self._forbidden:
            known, arguments = relation.known, picker(slots)
            rows = [row for row in rows if arguments(row) not in known]
        found = dict(zip(rows, self._vocabulary.literals(self._literals, rows), strict=True))
        for inner in self._inner:
            clauses: defaultdict[Row, list[int]] = defaultdict(list)
            for row, condition in inner.instances(list(found), budget):
                clause = self._vocabulary.negation(condition)
                if clause is None:
                    found.pop(row[: self._width], None)
                else:
                    clauses[row[: self._width]] += clause
            for row, literals in clauses.items():
                if row in found:
                    found[row] = tuple(dict.fromkeys([*found[row], *literals]))
        return found

    def instances(self, rows: list[Row], budget: Budget) -> Iterator[tuple[Row, Condition]]:
        """Yield each way to give the block's variables values, and what then remains to hold."""
        self._join = self._join or Join(self._given, self.types, self.static)
        for batch in self._join.run(rows, budget):
            found = self.conditions(batch, budget)
            budget.spend(300 * sum(map(len, found.values())))
            yield from found.items()
