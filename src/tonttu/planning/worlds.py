"""Listing the initial states that a task's statements of uncertainty allow."""

from tonttu.core import LimitError, ModelError
from tonttu.planning.budget import Budget
from tonttu.planning.formulas import And, Atom, Formula, Junction, Not, OneOf, Unknown, atoms_in
from tonttu.planning.task import Task

MOST_WORLDS = 100_000

_Partial = tuple[int, int]  # The bits of the atoms taken to be false, and of those taken as true.


def _check(worlds: int) -> None:
    if worlds > MOST_WORLDS:
        raise LimitError(f"more than {MOST_WORLDS:,} initial states would have to be listed")


def initial_worlds(task: Task, budget: Budget) -> tuple[list[Atom], list[int]]:
    """Return the uncertain atoms, and for each world the bits of those that are true in it."""
    atoms = list(dict.fromkeys(atoms_in(*task.uncertain)))
    bit = {atom: 1 << number for number, atom in enumerate(atoms)}

    def assume(worlds: list[_Partial], formula: Formula, true: bool) -> list[_Partial]:
        """Return the ways to extend the worlds so that the formula has that truth. None overlap."""
        budget.spend()
        _check(len(worlds))
        if not worlds:
            return []
        if isinstance(formula, Atom):
            own = bit[formula]
            if true:
                return [(off, on | own) for off, on in worlds if not off & own]
            return [(off | own, on) for off, on in worlds if not on & own]
        if isinstance(formula, Not):
            return assume(worlds, formula.part, not true)
        assert isinstance(formula, Junction)
        # Sort the worlds by how many parts decide the matter: none, one, or for `oneof`, more.
        deciding = not isinstance(formula, And)
        one: list[_Partial] = []
        more: list[_Partial] = []
        for part in formula.parts:
            if isinstance(formula, OneOf):
                more += [] if true else assume(one, part, True)
                one = assume(one, part, False)
            one += assume(worlds, part, deciding)
            worlds = assume(worlds, part, not deciding)
            _check(len(one) + len(more))
        return one if true == deciding else worlds + more

    worlds = [(0, sum(bit.get(atom, 0) for atom in set(task.initial)))]
    # What is plainly stated goes first, as it only narrows the rest.
    for formula in sorted(task.uncertain, key=lambda formula: isinstance(formula, Junction)):
        if not isinstance(formula, Unknown):
            worlds = assume(worlds, formula, True)
    for atom in atoms:
        worlds = assume(worlds, atom, False) + assume(worlds, atom, True)
    _check(len(worlds))
    if not worlds:
        raise ModelError("no initial state fits all that the task says of it")
    budget.spend(len(worlds) * (40 + len(atoms) / 4))
    return atoms, [on for _, on in worlds]
