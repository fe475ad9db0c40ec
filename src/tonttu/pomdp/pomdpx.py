"""The factored XML format POMDPX, version 1.0, with its tables flattened into one sparse model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tonttu.core import InputError, Limit, ModelError, did_you_mean
from tonttu.core.xml_file import Element
from tonttu.pomdp.model import POMDP, Floats, Sparse, check_size, normalise, spread

CELLS = Limit("cells in its tables", 2**25)
VALUES = Limit("values of its variables", 2**18)
AXES = Limit("variables in a table", 64)

Values = dict[str, int]  # The index of each of a variable's values.


def parse(root: Element, discount: float | None = None) -> POMDP:
    """Return the model. What is observed is the observation variables and the visible state."""
    if root.tag.lower() != "pomdpx":
        raise InputError(f"expected <pomdpx>, but found <{root.tag}>", root.place)
    variables = _Variables(root.one("Variable"))
    before, after, actions = variables.before, variables.after, variables.actions
    shown = [after[before.index(name)] for name in variables.visible] + variables.observed
    states, count, signals = (variables.size(group) for group in (before, actions, shown))
    check_size(states, count, signals, root.one("Variable").place)

    def tables(section: str, defined: list[str], given: list[str]) -> list[_Table]:
        return _conditionals(root.one(section), variables, defined, given) if defined else []

    moves = tables("StateTransitionFunction", after, before + actions)
    sensors = tables("ObsFunction", variables.observed, after + actions)
    start = None
    if root.all("InitialStateBelief") or len(variables.visible) < len(before):
        first = _Cases.of(variables, []).branch(tables("InitialStateBelief", before, []))
        start = first.matrix(before).toarray()[0]
    pairs = _Cases.of(variables, before + actions)
    steps = pairs.branch(moves)
    rewards = np.zeros(states * count)
    for function in root.one("RewardFunction").all("Func"):
        table = _table(function, variables, [], before + actions + after + variables.observed)
        cases = pairs if set(table.parents) <= set(pairs.values) else steps
        cases = cases if set(table.parents) <= set(cases.values) else steps.branch(sensors)
        earned = cases.chances * table.cells.ravel()[cases.index(table.parents)]
        rewards += np.bincount(cases.rows, earned, len(rewards))
    if discount is None:
        discount = float(_numbers(root.one("Discount"), 1)[0])
    return POMDP(
        steps.matrix(after),
        _Cases.of(variables, actions + after).branch(sensors).matrix(shown),
        rewards.reshape(states, count),
        discount,
        start=start,
        visible=_Cases.of(variables, before).index(variables.visible),
        state_names=variables.names(before),
        action_names=variables.names(actions),
        observation_names=variables.names(shown),
    )


class _Variables:
    """The declared variables. A state variable has one name before a step and another after."""

    def __init__(self, section: Element) -> None:
        self.values: dict[str, Values] = {}
        self.cells = 0  # In the tables read so far.
        states = section.all("StateVar")
        every = section.all("StateVar", "ActionVar", "ObsVar")
        VALUES.check(sum(max(0.0, _count(variable)) for variable in every), section.place)
        self.before = [self._declare(state, "vnamePrev", "s") for state in states]
        self.after = [self._declare(state, "vnameCurr", "s") for state in states]
        self.actions = [self._declare(each, "vname", "a") for each in section.all("ActionVar")]
        self.observed = [self._declare(each, "vname", "o") for each in section.all("ObsVar")]
        self.visible = [
            name
            for name, state in zip(self.before, states, strict=True)
            if state.get("fullyObs").strip().lower() in ("true", "1")
        ]
        if not (states and self.actions):
            raise InputError("<Variable> needs a <StateVar> and an <ActionVar>", section.place)

    def shape(self, group: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.values[name]) for name in group)

    def size(self, group: Iterable[str]) -> int:
        return min(math.prod(self.shape(group)), 10**30)  # Any more would not print as a float.

    def names(self, group: list[str]) -> list[str]:
        """Name each combination of values, with the last variable changing fastest."""
        return [
            " ".join(values) or "nothing"
            for values in product(*map(self.values.__getitem__, group))
        ]

    def _declare(self, element: Element, attribute: str, prefix: str) -> str:
        name = element.get(attribute).strip()
        if not name or name in self.values:
            raise InputError(f"<{element.tag}> needs a {attribute} of its own", element.place)
        if element.all("NumValues"):
            count = _count(element)
            values = [f"{prefix}{index}" for index in range(int(count) * (count % 1 == 0))]
        else:
            values = element.one("ValueEnum").text.split()
        if not values or len(set(values)) < len(values):
            raise InputError(f"{name!r} needs values, each given once", element.place)
        self.values[name] = {value: index for index, value in enumerate(values)}
        return name


def _count(variable: Element) -> float:
    """Return how many values a variable is said to have."""
    if variable.all("NumValues"):
        return float(_numbers(variable.one("NumValues"), 1)[0])
    return float(len(variable.one("ValueEnum").text.split()))


@dataclass(frozen=True)
class _Table:
    parents: list[str]
    defined: list[str]  # Empty for rewards.
    cells: Floats  # (*parents, *defined)
    element: Element


@dataclass(frozen=True)
class _Cases:
    """Combinations of values, each with its chance given the row that it grew from."""

    variables: _Variables
    values: dict[str, NDArray[Any]]
    rows: NDArray[Any]
    chances: Floats

    @classmethod
    def of(cls, variables: _Variables, group: list[str]) -> "_Cases":
        """Return every combination of a group's values, each as a row."""
        rows = np.arange(variables.size(group))
        values = dict(_digits(rows, group, variables))
        return cls(variables, values, rows, np.ones(len(rows)))

    def index(self, group: list[str]) -> NDArray[np.intp]:
        """Return each case's place among the combinations of a group's values."""
        flat = np.zeros(len(self.rows), np.intp)
        for name, size in zip(group, self.variables.shape(group), strict=True):
            flat *= size
            flat += self.values[name]
        return flat

    def branch(self, tables: list[_Table]) -> "_Cases":
        """Split each case by the possible values of the variables that `tables` define."""
        cases = self
        for table in tables:
            matrix = _distributions(table, self.variables)
            source, outcomes, chances = spread(matrix, cases.index(table.parents))
            kept = slice(None) if len(source) == len(cases.rows) else source
            values = {name: column[kept] for name, column in cases.values.items()}
            values.update(_digits(outcomes, table.defined, self.variables))
            cases = _Cases(self.variables, values, cases.rows[kept], cases.chances[kept] * chances)
        return cases

    def matrix(self, group: list[str]) -> Sparse:
        """Return the distribution of a group's values, for each row."""
        shape = int(self.rows[-1]) + 1, self.variables.size(group)
        return scipy.sparse.csr_array((self.chances, (self.rows, self.index(group))), shape=shape)


def _digits(
    flat: NDArray[Any], group: list[str], variables: _Variables
) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, size in zip(group[::-1], variables.shape(group[::-1]), strict=True):
        flat, digit = np.divmod(flat, size)
        yield name, digit.astype(np.min_scalar_type(size))


def _distributions(table: _Table, variables: _Variables) -> Sparse:
    def describe(row: int) -> str:
        digits = [*_digits(np.array(row), table.parents, variables)][::-1]
        given = ", ".join(f"{name}={[*variables.values[name]][at]}" for name, at in digits)
        return f"the probabilities of {' '.join(table.defined)!r}{given and ' given '}{given}"

    matrix = scipy.sparse.csr_array(table.cells.reshape(-1, variables.size(table.defined)))
    try:
        normalise(matrix, describe)
    except ModelError as error:
        raise ModelError(error.fault, table.element.place) from None
    return matrix


def _conditionals(
    section: Element, variables: _Variables, defined: list[str], given: list[str]
) -> list[_Table]:
    """Return a section's tables, each after those that define its parents."""
    tables = [_table(each, variables, defined, given + defined) for each in section.all("CondProb")]
    owners = {name: index for index, table in enumerate(tables) for name in table.defined}
    for name in defined:
        if (count := sum(name in table.defined for table in tables)) != 1:
            fault = f"<{section.tag}> needs one <CondProb> for {name!r}, but has {count}"
            raise InputError(fault, section.place)
    needs = {i: [owners[p] for p in table.parents if p in owners] for i, table in enumerate(tables)}
    try:
        return [tables[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise InputError(f"the parents in <{section.tag}> form a cycle", section.place) from None


def _table(element: Element, variables: _Variables, own: list[str], given: list[str]) -> _Table:
    parents = _listed(element.one("Parent"), given)
    defined = _listed(element.one("Var"), own) if own else []
    axes, parameter = parents + defined, element.one("Parameter")
    if len(set(axes)) < len(axes) or (own and not defined):
        raise InputError("<Var> and <Parent> must name distinct variables", element.place)
    if (kind := parameter.get("type", "TBL").strip()).upper() != "TBL":
        raise InputError(f"the type {kind!r} is not supported; use 'TBL'", parameter.place)
    variables.cells += variables.size(axes)
    CELLS.check(variables.cells, element.place)
    AXES.check(len(axes), element.place)
    cells = np.zeros(variables.shape(axes))
    for entry in parameter.all("Entry"):
        where, shape = _instance(entry.one("Instance"), axes, variables)
        values = entry.one("ValueTable" if entry.all("ValueTable") or not own else "ProbTable")
        size, side = math.prod(shape), variables.size(defined)
        if own and values.text.lower() == "uniform":
            cells[where] = 1 / side
        elif own and values.text.lower() == "identity" and size == side * side:
            cells[where] = np.eye(side).reshape(shape)
        else:
            cells[where] = _numbers(values, size).reshape(shape)
    return _Table(parents, defined, cells, element)


def _instance(
    instance: Element, axes: list[str], variables: _Variables
) -> tuple[tuple[int | slice, ...], list[int]]:
    """Return the cells that an entry covers, and the shape of its numbers over them."""
    words = instance.text.split()
    if len(words) != len(axes):
        fault = f"<Instance> needs a value for each of {', '.join(axes)}, but has {len(words)}"
        raise InputError(fault, instance.place)
    where: list[int | slice] = []
    shape = []
    for word, name in zip(words, axes, strict=True):
        values = variables.values[name]
        if word in ("*", "-"):
            where.append(slice(None))
            shape.append(len(values) if word == "-" else 1)
        elif word in values:
            where.append(values[word])
        else:
            fault = f"{name!r} has no value {word!r}.{did_you_mean(word, values)}"
            raise InputError(fault, instance.place)
    return tuple(where), shape


def _listed(element: Element, allowed: list[str]) -> list[str]:
    names = [name for name in element.text.split() if name != "null"]
    for name in names:
        if name not in allowed:
            fault = f"{name!r} cannot be in this <{element.tag}>.{did_you_mean(name, allowed)}"
            raise InputError(fault, element.place)
    return names


def _numbers(element: Element, count: int) -> Floats:
    try:
        values = np.array(element.text.split(), float)
    except ValueError:
        values = np.array([np.nan])
    if len(values) != count or not np.isfinite(values).all():
        fault = f"<{element.tag}> needs {count:,} finite number{'s' * (count > 1)}"
        raise InputError(f"{fault}, but holds {element.text[:40]!r}", element.place)
    return values
