"""What conditions and effects mean in a state, straight from the definitions.

The validator uses this and not the grounder, so that it checks the grounder too.
"""

from collections.abc import Iterator, Mapping
from itertools import product

from tonttu.planning.formulas import (
    And,
    Atom,
    ForAll,
    Formula,
    Junction,
    Not,
    Quantifier,
    When,
)
from tonttu.planning.task import Task

State = frozenset[Atom]  # The atoms that are true.
Binding = Mapping[str, str]


def bound(atom: Atom, binding: Binding) -> Atom:
    """Return the atom with objects in place of its variables."""
    return Atom(atom.predicate, *[binding.get(term, term) for term in atom.terms])


def parts(task: Task, formula: Formula, binding: Binding) -> Iterator[tuple[Formula, Binding]]:
    """Yield the parts of a junction, or a quantifier's part under each binding."""
    if isinstance(formula, Junction):
        yield from ((part, binding) for part in formula.parts)
    elif isinstance(formula, Quantifier):
        names = [name for name, _ in formula.variables]
        for objects in product(*(task.members(of) for _, of in formula.variables)):
            yield formula.part, {**binding, **dict(zip(names, objects, strict=True))}


def holds(task: Task, formula: Formula, binding: Binding, state: State) -> bool:
    """Tell whether a condition is true in the state."""
    if isinstance(formula, Atom):
        atom = bound(formula, binding)
        return atom.terms[0] == atom.terms[1] if atom.predicate == "=" else atom in state
    if isinstance(formula, Not):
        return not holds(task, formula.part, binding, state)
    truths = (holds(task, *part, state) for part in parts(task, formula, binding))
    return all(truths) if isinstance(formula, And | ForAll) else any(truths)


def unmet(task: Task, formula: Formula, binding: Binding, state: State) -> Formula | None:
    """Return the first smallest part of a condition that is needed and false, or None."""
    if isinstance(formula, And | ForAll):
        faults = (unmet(task, *part, state) for part in parts(task, formula, binding))
        return next(filter(None, faults), None)
    return None if holds(task, formula, binding, state) else _substituted(formula, binding)


def _substituted(formula: Formula, binding: Binding) -> Formula:
    if isinstance(formula, Atom):
        return bound(formula, binding)
    if isinstance(formula, Junction):
        return type(formula)(*(_substituted(part, binding) for part in formula.parts))
    if isinstance(formula, Quantifier):
        variables = dict(formula.variables)
        outer = {name: value for name, value in binding.items() if name not in variables}
        return type(formula)(variables, _substituted(formula.part, outer))
    assert isinstance(formula, Not)
    return Not(_substituted(formula.part, binding))


def changes(
    task: Task, effect: Formula, binding: Binding, state: State | None
) -> Iterator[tuple[Atom, bool]]:
    """Yield each atom that the effect sets, and its truth. With no state, any that it might."""
    if isinstance(effect, Atom):
        yield bound(effect, binding), True
    elif isinstance(effect, Not):
        yield from ((atom, False) for atom, _ in changes(task, effect.part, binding, state))
    elif isinstance(effect, When):
        if state is None or holds(task, effect.condition, binding, state):
            yield from changes(task, effect.effect, binding, state)
    else:
        for part in parts(task, effect, binding):
            yield from changes(task, *part, state)


def after(task: Task, effect: Formula, binding: Binding, state: State) -> State:
    """Return the state after an effect. An atom both added and deleted ends up true."""
    made = list(changes(task, effect, binding, state))
    return state.difference(atom for atom, _ in made).union(atom for atom, true in made if true)


def read_by(task: Task, formula: Formula, binding: Binding, *, effect: bool) -> Iterator[Atom]:
    """Yield each atom on which a condition, or the conditions inside an effect, can depend."""
    if isinstance(formula, Atom) and not effect:
        yield bound(formula, binding)
    elif isinstance(formula, Not):
        yield from read_by(task, formula.part, binding, effect=effect)
    elif isinstance(formula, When):
        yield from read_by(task, formula.condition, binding, effect=False)
        yield from read_by(task, formula.effect, binding, effect=True)
    else:
        for part in parts(task, formula, binding):
            yield from read_by(task, *part, effect=effect)
