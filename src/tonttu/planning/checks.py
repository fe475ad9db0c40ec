"""The checks that every task passes, whether it was read or built in Python."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, NoReturn

from tonttu.core import Limit, ModelError, did_you_mean
from tonttu.core.sexpr import NESTING
from tonttu.planning.formulas import (
    And,
    Atom,
    Exists,
    ForAll,
    Junction,
    Not,
    OneOf,
    Or,
    Quantifier,
    Type,
    Unknown,
    When,
    declarations,
)

if TYPE_CHECKING:
    from tonttu.planning.task import Action, Task

VARIABLES = Limit("variables in one scope", 100)
MOST_COST = 1e15

Scope = Mapping[str, Type]
_FORMS = {
    "a condition": (Not, And, Or, ForAll, Exists),
    "an effect": (Not, And, ForAll, When),
    "a statement of uncertainty": (Not, And, Or, OneOf, Unknown),
    "an atom": (),
}


class TaskError(ModelError):
    """A fault in a task, with the part to blame, which a reader turns into a place."""

    culprit: object = None
    item: int | None = None  # Which item of the culprit's S-expression.


class Checker:
    """Finds the first fault in a task."""

    def __init__(self, task: "Task") -> None:
        self._task = task
        self._user = "the task"
        self._predicates = {**task.predicates, "=": (("object",), ("object",))}

    def check(self) -> None:
        """Raise `TaskError` if anything is undeclared, ill-typed or out of place."""
        task = self._task
        for name in task.objects:
            if not isinstance(name, str) or name.startswith("?"):
                self._fail(f"has the object {name!r}; a name is text with no '?' in front", name)
        self._types(task.objects.values(), None)
        for signature in (*task.predicates.values(), *task.functions.values()):
            self._types(signature, None)
        names = set()
        for action in task.actions:
            self._user = f"action {action.name!r}"
            if action.name in names:
                self._fail("is defined twice", action, 1)
            names.add(action.name)
            self._action(action)
        self.check_initial(task.initial)
        for formula in task.uncertain:
            self._formula(formula, {}, "a statement of uncertainty")
        for term, value in task.values.items():
            self._atom(term, {}, task.functions, "function")
            self._amount(value, term)
        self._user = "the goal"
        self._formula(task.goal, {}, "a condition")

    def check_initial(self, atoms: Iterable[object]) -> None:
        """Raise `TaskError` unless each is an atom of the task's objects."""
        self._user = "the initial state"
        for atom in atoms:
            self._formula(atom, {}, "an atom")

    def _fail(self, fault: str, culprit: object, item: int | None = None) -> NoReturn:
        error = TaskError(f"{self._user} {fault}")
        error.culprit, error.item = culprit, item
        raise error

    def _types(self, types: Iterable[Type], culprit: object) -> None:
        for name in (name for of in types for name in of):
            if name != "object" and name not in self._task.types:
                hint = did_you_mean(str(name), self._task.types)
                self._fail(f"uses unknown type {name!r}.{hint}", culprit)

    def _scope(self, outer: Scope, variables: Scope, culprit: object) -> Scope:
        self._types(variables.values(), culprit)
        for name in variables:
            if not str(name).startswith("?"):
                self._fail(f"has the variable {name!r}, which must start with '?'", culprit)
        if len(outer) + len(variables) > VARIABLES.most:
            self._fail(f"is past the limit of {VARIABLES.most} {VARIABLES.unit}", culprit)
        return {**outer, **variables}

    def _action(self, action: "Action") -> None:
        scope = self._scope({}, action.parameters, action)
        self._formula(action.precondition, scope, "a condition")
        self._formula(action.effect, scope, "an effect")
        if action.observe is not None:
            self._formula(action.observe, scope, "an atom")
        for term in action.cost:
            if isinstance(term, Atom):
                self._atom(term, scope, self._task.functions, "function")
            else:
                self._amount(term, action)

    def _amount(self, value: object, culprit: object) -> None:
        if not isinstance(value, Real) or not 0 <= float(value) <= MOST_COST:
            self._fail(f"has the cost {value!r}; a cost is from 0 to {MOST_COST:g}", culprit)

    def _formula(self, formula: object, scope: Scope, role: str, depth: int = 0) -> None:
        if isinstance(formula, Atom):
            if formula.predicate == "=" and role != "a condition":
                self._fail(f"has {formula}, but equality can only be a condition", formula)
            self._atom(formula, scope, self._predicates, "predicate")
            return
        NESTING.check(depth := depth + 1)
        if not isinstance(formula, _FORMS[role]) or (isinstance(formula, Unknown) and depth > 1):
            self._fail(f"has {str(formula)[:60]!r} where {role} belongs", formula)
        if isinstance(formula, Junction):
            for part in formula.parts:
                self._formula(part, scope, role, depth)
        elif isinstance(formula, Quantifier):
            inner = self._scope(scope, dict(formula.variables), formula)
            self._formula(formula.part, inner, role, depth)
        elif isinstance(formula, When):
            self._formula(formula.condition, scope, "a condition", depth)
            self._formula(formula.effect, scope, role, depth)
        elif isinstance(formula, Not | Unknown):
            atomic = role == "an effect" or isinstance(formula, Unknown)
            self._formula(formula.part, scope, "an atom" if atomic else role, depth)

    def _atom(
        self, atom: Atom, scope: Scope, declared: Mapping[str, tuple[Type, ...]], kind: str
    ) -> None:
        task, name = self._task, atom.predicate
        signature = declared.get(name)
        if signature is None:
            self._fail(f"uses unknown {kind} {name!r}.{did_you_mean(name, declared)}", atom, 0)
        if len(signature) != len(atom.terms):
            self._fail(f"has {atom}, but {name!r} takes {len(signature)} argument(s)", atom)
        for item, (term, wanted) in enumerate(zip(atom.terms, signature, strict=True), 1):
            if term in task.members(wanted):
                continue
            own = scope.get(term) or task.objects.get(term)
            if own is None:
                what = "variable" if str(term).startswith("?") else "object"
                hint = did_you_mean(str(term), scope if what == "variable" else task.objects)
                self._fail(f"uses unknown {what} {term!r}.{hint}", atom, item)
            if own == wanted or "object" in wanted:
                continue
            # A variable of a wider type is common in published domains, and does no harm.
            if term not in scope or task.subtypes(own).isdisjoint(task.subtypes(wanted)):
                given, taken = declarations([(term, own), ("?x", wanted)])
                self._fail(f"gives {name!r} '{given}' where it takes '{taken}'", atom, item)
