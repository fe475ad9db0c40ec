"""A planning task: its actions, objects, initial state and goal, checked once and frozen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tonttu.core import ModelError
from tonttu.planning.checks import Checker
from tonttu.planning.formulas import And, Atom, Formula, Type, Typed, atoms_in, typed

Conjunction = Formula | Iterable[Formula]


def _joined(formulas: Conjunction) -> Formula:
    if isinstance(formulas, str) or not isinstance(formulas, Iterable):
        return formulas  # The checks refuse what is no formula.
    return And(*formulas)


@dataclass(frozen=True, slots=True, init=False)
class Action:
    """What can be done, for any objects that fit the parameters.

    A list of conditions or effects means all of them. `cost` is a number, an atom that names one of
    the task's `values`, or a list of both to add up. `observe` is an atom whose truth is known
    after the action.
    """

    name: str
    parameters: Mapping[str, Type]
    precondition: Formula
    effect: Formula
    cost: tuple[float | Atom, ...]
    observe: Atom | None

    def __init__(
        self,
        name: str,
        parameters: Typed = (),
        *,
        precondition: Conjunction = (),
        effect: Conjunction = (),
        cost: float | Atom | Iterable[float | Atom] = 1,
        observe: Atom | None = None,
    ) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "parameters", typed(parameters))
        object.__setattr__(self, "precondition", _joined(precondition))
        object.__setattr__(self, "effect", _joined(effect))
        object.__setattr__(self, "cost", tuple(cost) if isinstance(cost, Iterable) else (cost,))
        object.__setattr__(self, "observe", observe)

    def atoms(self) -> list[Atom]:
        """Return each mention of a predicate."""
        return atoms_in(self.precondition, self.effect, self.observe)

    def named_objects(self) -> list[str]:
        """Return the objects that the action mentions by name."""
        terms = (term for atom in (*self.atoms(), *atoms_in(*self.cost)) for term in atom.terms)
        return [term for term in dict.fromkeys(terms) if not str(term).startswith("?")]


@dataclass(frozen=True, slots=True, init=False)
class Task:
    """A domain and a problem in one. What `initial` and `uncertain` do not mention is false.

    `objects` and `types` map names to their types and parents, and `predicates` and `functions` to
    the types of their arguments. Whichever is left out is taken from how the rest uses it.

    >>> dark = Action("darken", ["?room"], effect=~Atom("lit", "?room"))
    >>> Task([dark], initial=[Atom("lit", "hall")], goal=~Atom("lit", "hall")).objects
    {'hall': ('object',)}
    """

    actions: tuple[Action, ...]
    initial: tuple[Atom, ...]
    goal: Formula
    uncertain: tuple[Formula, ...]  # `Unknown`, `OneOf` and `Or`, about the initial state.
    values: Mapping[Atom, float]  # Of the functions that actions' costs name.
    objects: Mapping[str, Type]
    types: Mapping[str, Type]
    predicates: Mapping[str, tuple[Type, ...]]
    functions: Mapping[str, tuple[Type, ...]]
    domain: str
    name: str
    _members: dict[Type, dict[str, None]] = field(repr=False, compare=False)

    def __init__(
        self,
        actions: Iterable[Action],
        *,
        initial: Atom | Iterable[Atom] = (),
        goal: Conjunction,
        uncertain: Formula | Iterable[Formula] = (),
        values: Mapping[Atom, float] | None = None,
        objects: Typed | None = None,
        types: Typed | None = None,
        predicates: Mapping[str, Iterable[str | Type]] | None = None,
        functions: Mapping[str, Iterable[str | Type]] | None = None,
        domain: str = "domain",
        name: str = "problem",
    ) -> None:
        def keep(**fields: object) -> None:
            for key, value in fields.items():
                object.__setattr__(self, key, value)

        initial = [initial] if isinstance(initial, Atom) else initial
        uncertain = [uncertain] if isinstance(uncertain, Formula) else uncertain
        keep(actions=tuple(actions), initial=tuple(initial), goal=_joined(goal))
        keep(uncertain=tuple(uncertain), values=dict(values or {}), domain=domain, name=name)
        for action in self.actions:
            if not isinstance(action, Action):
                raise ModelError(f"the task has {action!r} where an action belongs")
        used: list[Atom] = []
        if objects is None or predicates is None:
            used += [atom for action in self.actions for atom in action.atoms()]
            used += atoms_in(*self.initial, *self.uncertain, self.goal)
        costs = atoms_in(*self.values, *(term for a in self.actions for term in a.cost))
        if objects is None:
            objects = [t for atom in used + costs for t in atom.terms if not str(t).startswith("?")]
        keep(objects=typed(objects), _members={})
        if types is None:
            types = [name for of in self.objects.values() for name in of]
        parents = typed(types)
        implied = typed(parent for of in parents.values() for parent in of)
        keep(types={name: of for name, of in (implied | parents).items() if name != "object"})
        keep(predicates=_signatures(_as_used(used) if predicates is None else predicates))
        keep(functions=_signatures(_as_used(costs) if functions is None else functions))
        Checker(self).check()

    def subtypes(self, of: Type) -> set[str]:
        """Return the names of a type and of every type below it."""
        found = {"object", *self.types} if "object" in of else set(of)
        while below := {t for t, up in self.types.items() if not found.isdisjoint(up)} - found:
            found |= below
        return found

    def members(self, of: Type) -> Mapping[str, None]:
        """Return the objects of a type, as keys, in the order of their declaration."""
        if of not in self._members:
            types = self.subtypes(of)
            fitting = (name for name, own in self.objects.items() if not types.isdisjoint(own))
            self._members[of] = dict.fromkeys(fitting)
        return self._members[of]


def _as_used(atoms: list[Atom]) -> dict[str, list[str]]:
    signatures: dict[str, list[str]] = {}
    for atom in atoms:
        if atom.predicate != "=":
            signatures.setdefault(atom.predicate, ["object"] * len(atom.terms))
    return signatures


def _signatures(given: Mapping[str, Iterable[str | Type]]) -> dict[str, tuple[Type, ...]]:
    return {
        name: tuple((of,) if isinstance(of, str) else tuple(of) for of in types)
        for name, types in given.items()
    }
