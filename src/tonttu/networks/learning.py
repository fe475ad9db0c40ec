"""Learning a belief network's probabilities from a table, by counting or, with gaps, by EM."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError
from tonttu.core.columns import Column, Columns, as_columns, is_named
from tonttu.networks._junction import JunctionTree
from tonttu.networks.evidence import Findings
from tonttu.networks.network import BeliefNetwork
from tonttu.networks.nodes import TABLE_SIZE, Floats, Variable, unknown_state, unknown_variable
from tonttu.networks.sampling import Seed

Codes = NDArray[np.int32]  # Each cell's state number, or -1 if it is missing.


@dataclass(frozen=True, slots=True)
class Fit:
    """A learned network. With no cell missing it is exact, and `iterations` is 0."""

    network: BeliefNetwork
    log_likelihood: float  # Of the table's cells.
    iterations: int
    converged: bool


def learn(
    structure: BeliefNetwork | Mapping[str, Sequence[str]],
    table: Any,
    *,
    states: Mapping[str, Sequence[Hashable]] = {},
    hidden: Collection[str] = (),
    prior: float = 1.0,
    tolerance: float = 1e-6,
    iterations: int = 200,
    rng: Seed = 0,
) -> Fit:
    """Return a network with this structure and the probabilities that `table` suggests.

    `structure` is a network, or maps each variable to its parents. `table` is a data frame, a
    mapping of columns or a list of rows as mappings. None, NaN and "" are missing, and `hidden`
    variables have no column. Every entry starts with `prior` imagined rows. EM stops once a round
    gains less than `tolerance` in log-probability for each row.

    >>> rows = {"dark": ["yes", "yes", "no"], "lamp": ["on", "on", "off"]}
    >>> learn({"lamp": ["dark"]}, rows).network.marginal("lamp", {"dark": "yes"})
    {'off': 0.25, 'on': 0.75}
    """
    if not (0 <= prior < math.inf and tolerance >= 0 and iterations >= 1):
        raise InputError("prior and tolerance must be 0 or more, and iterations 1 or more")
    blank, codes = _encode(
        structure, table, states, [hidden] if isinstance(hidden, str) else hidden
    )
    variables = list(blank.variables.values())
    whole = np.min(list(codes.values()), axis=0) >= 0

    def fitted(counts: Iterable[Floats]) -> BeliefNetwork:
        tables = (_normalised(count + prior) for count in counts)
        return BeliefNetwork(replace(v, table=t) for v, t in zip(variables, tables, strict=True))

    def log_probability(network: BeliefNetwork, counts: Iterable[Floats]) -> float:
        pairs = zip(network.variables.values(), counts, strict=True)
        return sum(float(count[count > 0] @ np.log(v.table[count > 0])) for v, count in pairs)

    counts = [_count(variable, codes, whole) for variable in variables]
    if whole.all():
        network = fitted(counts)
        return Fit(network, log_probability(network, counts), 0, True)

    # Counts of whole families give a good start. Chance breaks the symmetry of hidden states.
    generator, start = np.random.default_rng(rng), []
    for variable in variables:
        seen = np.min([codes[name] for name in (*variable.parents, variable.name)], axis=0) >= 0
        guess = _count(variable, codes, seen) + 1
        if not seen.any():
            guess = _normalised(generator.exponential(size=guess.shape))
            guess += 9 * variable.table if isinstance(structure, BeliefNetwork) else 0
        start.append(replace(variable, table=_normalised(guess)))
    network, gaps = BeliefNetwork(start), _Gaps(blank, codes, ~whole)
    priors, reached, rounds = [np.full(c.shape, prior) for c in counts], -math.inf, 0
    while True:
        expected, log_likelihood = gaps.expect(network)
        log_likelihood += log_probability(network, counts)
        before, reached = reached, log_likelihood + log_probability(network, priors)
        converged = reached - before <= tolerance * len(whole)
        if converged or rounds >= iterations:
            return Fit(network, log_likelihood, rounds, converged)
        network, rounds = fitted(map(np.add, counts, expected)), rounds + 1


class _Gaps:
    """The distinct rows that have a missing cell."""

    def __init__(
        self, network: BeliefNetwork, codes: Mapping[str, Codes], chosen: NDArray[np.bool_]
    ) -> None:
        rows = np.stack([codes[name][chosen] for name in network.order], axis=1)
        rows, repeats = np.unique(rows, axis=0, return_counts=True)
        starts = np.cumsum([0, *(len(network.variables[name].states) for name in network.order)])
        places = [(row + starts[:-1])[row >= 0].tolist() for row in rows]
        self._findings = [Findings(row, [1.0] * len(row)) for row in places]
        self._repeats = repeats.tolist()

    def expect(self, network: BeliefNetwork) -> tuple[list[Floats], float]:
        """Return each table's expected counts over these rows, and their log-likelihood."""
        variables = network.variables
        families = [(*variable.parents, name) for name, variable in variables.items()]
        tree = JunctionTree([variables[name] for name in network.order], families)
        totals, log_likelihood = np.zeros(tree.spans[-1].stop), 0.0
        for findings, repeats in zip(self._findings, self._repeats, strict=True):
            posteriors, log_chance = tree.posteriors(findings)
            totals += posteriors if repeats == 1 else repeats * posteriors
            log_likelihood += repeats * log_chance
        pairs = zip(variables.values(), tree.spans[len(variables) :], strict=True)
        return [totals[span].reshape(v.table.shape) for v, span in pairs], log_likelihood


def _count(variable: Variable, codes: Mapping[str, Codes], rows: NDArray[np.bool_]) -> Floats:
    family = [codes[name][rows] for name in (*variable.parents, variable.name)]
    entries = np.ravel_multi_index(family, variable.table.shape)
    return np.bincount(entries, minlength=variable.table.size).reshape(variable.table.shape) * 1.0


def _normalised(counts: Floats) -> Floats:
    """Return each row's shares, which are equal in a row that has no counts."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1.0)
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _encode(
    structure: BeliefNetwork | Mapping[str, Sequence[str]],
    table: Any,
    states: Mapping[str, Sequence[Hashable]],
    hidden: Collection[str],
) -> tuple[BeliefNetwork, dict[str, Codes]]:
    """Return a network of the right shape, and each variable's column as state numbers."""
    if isinstance(structure, BeliefNetwork):
        parents = {name: variable.parents for name, variable in structure.variables.items()}
        if states:
            raise InputError("a network brings its own states, so give no others")
        states = {name: variable.states for name, variable in structure.variables.items()}
    elif not isinstance(structure, Mapping):
        raise InputError("the structure must map each variable to its parents, or be a network")
    else:
        parents = {
            n: [above] if isinstance(above, str) else above for n, above in structure.items()
        }
        parents = {name: () for above in parents.values() for name in above} | parents
    for name in (*states, *hidden):
        if name not in parents:
            raise InputError(unknown_variable(name, parents))
    columns, rows = _columns(table, [name for name in parents if name not in hidden])
    found, codes = dict(states), {}
    for name in parents:
        column = columns.get(name) or Column(np.full(rows, -1), [])
        found[name], codes[name] = _numbered(name, column, states.get(name))
    if isinstance(structure, BeliefNetwork):
        return structure, codes
    variables = []
    for name, above in parents.items():
        TABLE_SIZE.check(math.prod(shape := [len(found[axis]) for axis in (*above, name)]))
        variables.append(Variable(name, found[name], np.full(shape, 1 / shape[-1]), above))
    return BeliefNetwork(variables), codes


def _columns(table: Any, names: list[str]) -> Columns:
    if isinstance(table, Iterable) and not is_named(table):
        table = list(table)
    if isinstance(table, list) and not table:
        raise InputError("the table has no rows")
    if not is_named(table):
        raise InputError(
            "the table must be a data frame, a mapping of columns or a list of rows as mappings"
        )
    way_out = " If it is never seen, name it as hidden"
    columns = as_columns(table, names, nominal=True, way_out=way_out)
    if not columns.rows:
        raise InputError("the table has no rows")
    return columns


def _numbered(
    name: str, column: Column, states: Sequence[Hashable] | None
) -> tuple[Sequence[Hashable], Codes]:
    cells, values = column.cells.astype(np.intp), column.values or []
    occurs = np.bincount(cells + 1)[1:].tolist()
    seen = [value for value, count in zip(values, occurs, strict=False) if count and value != ""]
    if states is None:
        if not seen:
            raise InputError(f"{name!r} has no value in the table, so give its states")
        if any(isinstance(value, float) and not value.is_integer() for value in seen):
            raise InputError(
                f"{name!r} holds fractions; group them into ranges, or give its states"
            )
        states = sorted(seen, key=lambda v: (0, v) if isinstance(v, int | float) else (1, str(v)))
    known = {state: at for at, state in enumerate(states)}
    for value in seen:
        if value not in known:
            row = 1 + int(np.argmax(cells == values.index(value)))
            raise InputError(f"in row {row}, {unknown_state(name, value, states)}")
    return states, np.array([*(known.get(value, -1) for value in values), -1], np.int32)[cells]
