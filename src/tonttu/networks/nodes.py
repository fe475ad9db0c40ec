"""The nodes of belief and decision networks, and the checks that make them a model."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.core import InputError, Limit, ModelError, Place, did_you_mean
from tonttu.core.distributions import EXACT, distributions, labels, numbers

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Table = ArrayLike | Mapping[Any, Any] | Callable[..., Any]

NOTHING: Mapping[str, Any] = MappingProxyType({})
TABLE_SIZE = Limit("entries in one table", 2**25)
PARENTS = Limit("parents of one node", 31)


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """A chance variable, with the probability of each state given its parents' states.

    `table` is an array (*parents' states, states), or its rows with the last parent changing
    fastest, or a mapping or function from the parents' states to a row. A row may itself map
    states to probabilities. Inside a network, `table` is always the first of these, frozen.
    """

    name: str
    states: Sequence[Hashable]
    table: Any
    parents: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Decision:
    """A choice between `states`, made knowing its parents and all that was known or done before."""

    name: str
    states: Sequence[Hashable]
    parents: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Utility:
    """What each combination of its parents' states is worth. A network's utilities add up.

    `table` takes the forms of a variable's table, with one number in place of each row.
    """

    name: str
    table: Any
    parents: Sequence[str] = ()


Node = Variable | Decision | Utility
SomeNode = TypeVar("SomeNode", bound=Node)


def checked(nodes: Iterable[SomeNode], places: Mapping[str, Place] = {}) -> dict[str, SomeNode]:
    """Return frozen copies of `nodes` by name, or raise `ModelError` at the node's place."""
    given = list(nodes)
    if not given:
        raise ModelError("a network needs at least one variable")
    for node in given:
        if not (isinstance(node, Node) and isinstance(node.name, str) and node.name):
            raise ModelError(f"{node!r} is not a Variable, Decision or Utility named by text")
    labels((node.name for node in given), len(given), "nodes")
    states: dict[str, Sequence[Hashable]] = {}
    found: dict[str, Any] = {}
    try:
        for node in given:
            if not isinstance(node, Utility):
                states[node.name] = _states(node.name, node.states)
        utilities = {node.name for node in given} - states.keys()
        for node in given:
            found[node.name] = _checked(node, states, utilities)
        exact = _are_exact([each.table for each in found.values() if isinstance(each, Variable)])
        for node in given:
            if isinstance(variable := found[node.name], Variable):
                if not exact:
                    _check_rows(variable, states)
                variable.table.flags.writeable = False
    except InputError as error:
        error.place = error.place or places.get(node.name)
        raise
    parents_first({name: node.parents for name, node in found.items()}, places)
    return found


def parents_first(
    parents: Mapping[str, Iterable[str]], places: Mapping[str, Place] = {}
) -> list[str]:
    """Return the names with each after its parents, or raise `ModelError` naming a cycle."""
    sorter = TopologicalSorter[str](dict.fromkeys(parents, ()))
    for name, above in parents.items():
        sorter.add(name, *above)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1]
        fault = f"the network has a cycle: {' -> '.join(map(repr, cycle))}"
        raise ModelError(fault, places.get(cycle[0])) from None


def ancestors(nodes: Mapping[str, Node], names: Iterable[str]) -> set[str]:
    """Return `names` and all that has a path to one of them."""
    found = set(frontier := list(names))
    while frontier:
        new = set(nodes[frontier.pop()].parents) - found
        found |= new
        frontier += new
    return found


def unknown_state(name: str, state: object, states: Sequence[Hashable]) -> str:
    """Say that a variable lacks a state, and which it has."""
    listed = ", ".join(map(repr, states[:12])) + ", ..." * (len(states) > 12)
    near = did_you_mean(str(state), (known for known in states if isinstance(known, str)))
    return f"{name!r} has no state {state!r}.{near or f' It has {listed}'}"


def unknown_variable(name: object, names: Iterable[str]) -> str:
    """Say that the network lacks a variable."""
    return f"the network has no variable {name!r}.{did_you_mean(str(name), names)}"


def given(parents: Iterable[str], combination: Iterable[Hashable]) -> str:
    """Describe a combination of the parents' states, for an error."""
    pairs = ", ".join(f"{p}={state}" for p, state in zip(parents, combination, strict=True))
    return f" given {pairs}" if pairs else ""


def _states(name: str, states: Sequence[Hashable]) -> Sequence[Hashable]:
    ordered = isinstance(states, Iterable) and not isinstance(states, str | set | frozenset)
    listed = tuple(states) if ordered else ()
    if not listed or not all(isinstance(state, Hashable) for state in listed):
        raise ModelError(f"{name!r} needs a list of states, such as ['on', 'off'], not {states!r}")
    return labels(listed, len(listed), f"states of {name!r}")


def _checked(node: Node, states: Mapping[str, Sequence[Hashable]], utilities: set[str]) -> Node:
    name = node.name
    parents = (node.parents,) if isinstance(node.parents, str) else tuple(node.parents)
    for parent in parents:
        if parent in utilities:
            raise ModelError(f"{name!r} has the utility {parent!r} as a parent, which none may")
        if parent not in states:
            raise ModelError(f"{name!r} has a parent, but {unknown_variable(parent, states)}")
    if len(set(parents)) < len(parents):
        raise ModelError(f"{name!r} has the parent {Counter(parents).most_common(1)[0][0]!r} twice")
    if isinstance(node, Decision):
        return Decision(name, states[name], parents)
    PARENTS.check(len(parents))
    above = {parent: states[parent] for parent in parents}
    table = _array(name, node.table, above, states.get(name))
    if isinstance(node, Variable):
        return Variable(name, states[name], table, parents)
    if not (fit := np.abs(table) <= 1e100).all():
        case = _situation(parents, states, at := int(np.argmin(fit)))
        raise ModelError(f"{name!r}{case} is {table.flat[at]:g}, not within ±1e100")
    table.flags.writeable = False
    return Utility(name, table, parents)


def _are_exact(tables: Sequence[Floats]) -> bool:
    """Tell whether every row is a distribution as it is. Asking each small table is far slower."""
    if not 0 < sum(table.size for table in tables) <= 1000 * len(tables):
        return False
    widths = np.repeat([t.shape[-1] for t in tables], [t.size // t.shape[-1] for t in tables])
    flat = np.concatenate(tables, axis=None)
    if not (flat.min() >= 0 and flat.max() <= 1):
        return False
    return bool(np.abs(np.add.reduceat(flat, widths.cumsum() - widths) - 1).max() <= EXACT)


def _check_rows(variable: Variable, states: Mapping[str, Sequence[Hashable]]) -> None:
    name, parents = variable.name, variable.parents
    distributions(
        variable.table,
        lambda row: f"the probabilities of {name!r}{_situation(parents, states, row)}",
    )


def _situation(parents: Sequence[str], states: Mapping[str, Sequence[Hashable]], row: int) -> str:
    indices = np.unravel_index(row, [len(states[parent]) for parent in parents])
    return given(parents, (states[p][int(i)] for p, i in zip(parents, indices, strict=True)))


def _array(
    name: str, table: Table, above: Mapping[str, Sequence[Hashable]], own: Sequence[Hashable] | None
) -> Floats:
    """Return any form of table as an array with an axis for each parent, then for `own`."""
    outer, inner = tuple(map(len, above.values())), (len(own),) if own else ()
    TABLE_SIZE.check(math.prod(outer + inner))
    if callable(table) or isinstance(table, Mapping):
        table = [_row(name, row, own) for row in _rows(name, table, above)]
    array = numbers(table, f"the table of {name!r}")
    if array.shape not in (outer + inner, (math.prod(outer), *inner)):
        axes = ", ".join(map(repr, [*above, name] if own else above))
        raise ModelError(
            f"the table of {name!r} has shape {array.shape}, "
            f"but the states of {axes or 'no parents'} make it {outer + inner}"
        )
    return array.reshape(outer + inner)


def _rows(
    name: str,
    table: Mapping[Any, Any] | Callable[..., Any],
    above: Mapping[str, Sequence[Hashable]],
) -> list[Any]:
    combinations = itertools.product(*above.values())
    if callable(table):
        return [table(*combination) for combination in combinations]
    if not above:
        return [table.get((), table)]
    rows = {}
    for key, row in table.items():
        bare = not isinstance(key, tuple) or (len(above) == 1 and key in next(iter(above.values())))
        combination = (key,) if bare else key
        if len(combination) != len(above):
            raise ModelError(f"the row {key!r} of {name!r} must name a state of each of {[*above]}")
        for (parent, states), state in zip(above.items(), combination, strict=True):
            if state not in states:
                raise ModelError(
                    f"in the table of {name!r}, {unknown_state(parent, state, states)}"
                )
        rows[combination] = row
    try:
        return [rows[combination] for combination in combinations]
    except KeyError as error:
        raise ModelError(f"{name!r} has no row{given(above, error.args[0])}") from None


def _row(name: str, row: Any, own: Sequence[Hashable] | None) -> Any:
    if not (own and isinstance(row, Mapping)):
        return row
    for state in row:
        if state not in own:
            raise ModelError(unknown_state(name, state, own))
    return [row.get(state, 0) for state in own]
