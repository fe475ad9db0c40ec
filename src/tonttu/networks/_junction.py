"""A junction tree, compiled once, that passes messages in the form that suits its shape."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks._cliques import Factor, grow, possible
from tonttu.networks._factored import Factored
from tonttu.networks._triangulation import eliminate
from tonttu.networks.evidence import TINY, Findings, check_width, spans
from tonttu.networks.nodes import Floats, Ints, Variable

if TYPE_CHECKING:
    from tonttu.networks._sparse import Sparse

WIDTH = 2**29  # Entries in all the cliques. Each takes a byte while the tree is compiled.
KEPT = 2**26  # Entries above zero. Each takes about 45 bytes.

# What matrix products cost, in entries of the sparse tables.
_ENTRY_COST, _PRODUCT_COST = 2, 6000


class JunctionTree:
    """Exact posteriors of `variables`, whose parents come first, and of each group in `joints`.

    Answers are flat: each variable's states in turn, then each group's combinations in C order.
    `spans` has the place of each. Evidence names states by their places too.
    """

    def __init__(self, variables: Sequence[Variable], joints: Sequence[Sequence[str]] = ()) -> None:
        number = {variable.name: at for at, variable in enumerate(variables)}
        live: list[Ints] = []  # States that can occur. A variable with one leaves the graph.

        def factor(names: Sequence[str], table: NDArray[Any]) -> Factor:
            axes = [number[name] for name in names]
            scope = tuple(sorted(axis for axis in axes if len(live[axis]) > 1))
            table = _restricted(table, [live[axis] for axis in axes])
            table = table.transpose(sorted(range(len(axes)), key=axes.__getitem__))
            return scope, table.reshape([len(live[axis]) for axis in scope])

        for variable in variables:
            rows = _restricted(variable.table, [live[number[p]] for p in variable.parents])
            live.append(np.flatnonzero(rows.reshape(-1, len(variable.states)).any(axis=0)))
        sizes = tuple(map(len, live))
        factors = [factor([*v.parents, v.name], v.table) for v in variables]

        groups = [*([name] for name in number), *joints]
        shapes = [[len(variables[number[name]].states) for name in group] for group in groups]
        self.spans = spans(map(math.prod, shapes))
        answers = [
            factor(group, np.arange(span.start, span.stop, dtype=np.uint32).reshape(shape))
            for group, span, shape in zip(groups, self.spans, shapes, strict=True)
        ]
        steps, width = eliminate(tuple(scope for scope, _ in factors + answers), sizes)
        check_width(width, WIDTH)
        tree = grow(steps, factors, [scope for scope, _ in answers], sizes)
        masks = possible(tree, sizes)
        check_width(kept := sum(int(np.count_nonzero(mask)) for mask in masks.values()), KEPT)
        self._shape = tree, masks, [places for _, places in answers]
        self._owners = np.repeat(range(len(groups)), list(map(math.prod, shapes)))
        self._factored = None
        if kept > (overhead := _PRODUCT_COST * (len(factors) + len(answers))):
            factored = Factored(steps, factors, answers, sizes)
            self._factored = factored if kept > overhead + _ENTRY_COST * factored.size else None

    def posteriors(self, findings: Findings) -> tuple[Floats, float]:
        """Return every answer given the evidence, and the log of the evidence's probability."""
        if self._factored:
            out = np.empty(len(self._owners))
            chance = self._factored.propagate(np.exp(findings.logs(self._owners)), out)
            if chance >= TINY:
                totals = np.bincount(self._owners, out)  # So that what is certain is exactly 1.
                return out / totals[self._owners], math.log(chance)
        return self.sparse.posteriors(findings)

    @cached_property
    def sparse(self) -> "Sparse":
        """The tree's entries above zero, laid out for the kernels."""
        from tonttu.networks._sparse import Sparse

        return Sparse(*self._shape, self.spans)


def _restricted(table: NDArray[Any], states: Sequence[Ints]) -> NDArray[Any]:
    """Return `table` with only these states on its first axes."""
    for axis, kept in enumerate(states):
        if len(kept) < table.shape[axis]:
            table = table.take(kept, axis)
    return table
