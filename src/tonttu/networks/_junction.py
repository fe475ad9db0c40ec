"""A junction tree, compiled once, that passes messages in the form that suits its shape."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks._cliques import Clique, Factor, grow, possible
from tonttu.networks._factored import Factored
from tonttu.networks.evidence import TINY, Findings, check_width, spans
from tonttu.networks.nodes import Floats, Ints, Variable
from tonttu.networks.triangulation import eliminate

if TYPE_CHECKING:
    from tonttu.networks._sparse import Sparse

WIDTH = 2**29  # Entries in all the cliques. Each takes a byte while the tree is compiled.
KEPT = 2**26  # Entries above zero. Each takes about 45 bytes.

# What matrix products cost, in entries of the sparse tables.
_ENTRY_COST, _PRODUCT_COST = 2, 6000


class JunctionTree:
    """Exact posteriors of `variables`, whose parents come first, and of each group in `joints`.

    Answers are flat: each variable's states in turn, then each group's combinations in C order.
    `spans` has the place of each. Evidence names states by their places too. A tree that is asked
    only `once` is not worth laying out for the kernels. `cost` is the time that a question takes,
    counted in sparse entries.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        joints: Sequence[Sequence[str]] = (),
        *,
        once: bool = False,
    ) -> None:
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
        self._plan = steps, factors, answers, sizes
        self._owners = np.repeat(range(len(groups)), list(map(math.prod, shapes)))

        self._factored = None
        self.cost = kept = width if once else self._support[2]
        if once or kept > _PRODUCT_COST * len(factors):
            factored = Factored(*self._plan)
            cost = _PRODUCT_COST * (len(factors) + len(answers)) + _ENTRY_COST * factored.size
            if factored.size <= KEPT and (once or cost < kept or kept > KEPT):
                self._factored, self.cost = factored, cost
        if not self._factored:
            check_width(self._support[2], KEPT)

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

        tree, masks, kept = self._support
        check_width(kept, KEPT)
        return Sparse(tree, masks, [places for _, places in self._plan[2]], self.spans)

    @cached_property
    def _support(self) -> tuple[list[Clique], dict[Clique, NDArray[np.bool_]], int]:
        """The cliques, which of their entries are above zero, and how many those are."""
        steps, factors, answers, sizes = self._plan
        tree = grow(steps, factors, [scope for scope, _ in answers], sizes)
        masks = possible(tree, sizes)
        return tree, masks, sum(int(np.count_nonzero(mask)) for mask in masks.values())


def _restricted(table: NDArray[Any], states: Sequence[Ints]) -> NDArray[Any]:
    """Return `table` with only these states on its first axes."""
    for axis, kept in enumerate(states):
        if len(kept) < table.shape[axis]:
            table = table.take(kept, axis)
    return table
