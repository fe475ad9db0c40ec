"""A junction tree, compiled once, that passes messages in the form that suits its shape."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks._cliques import Factor, grow
from tonttu.networks._factored import Factored
from tonttu.networks.evidence import TINY, Findings, check_width, spans
from tonttu.networks.nodes import Floats, Ints, Variable
from tonttu.networks.triangulation import eliminate

if TYPE_CHECKING:
    from tonttu.networks._sparse import Sparse
    from tonttu.networks._support import Support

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
        live: dict[int, Ints] = {}  # The states that can occur, where some cannot.
        sizes = [len(variable.states) for variable in variables]  # With one, it leaves the graph.

        def factor(names: Sequence[str], table: NDArray[Any]) -> Factor:
            axes = [number[name] for name in names]
            table = _restricted(table, axes, live)
            if (scope := sorted(axes)) != axes:
                table = table.transpose([*map(axes.index, scope)])
            if 1 in table.shape:
                return tuple(axis for axis in scope if sizes[axis] > 1), table.squeeze()
            return tuple(scope), table

        for at, variable in enumerate(variables):
            above = [number[parent] for parent in variable.parents]
            rows = _restricted(variable.table, above, live).reshape(-1, sizes[at])
            if 0 in rows[0].tolist() and len(states := np.flatnonzero(rows.any(0))) < sizes[at]:
                live[at], sizes[at] = states, len(states)
        factors = [factor([*v.parents, v.name], v.table) for v in variables]

        groups = [*([name] for name in number), *joints]
        shapes = [[len(variables[number[name]].states) for name in group] for group in groups]
        self.spans = spans(lengths := [*map(math.prod, shapes)])
        places = np.arange(self.spans[-1].stop, dtype=np.uint32)
        answers = [
            factor(group, places[span].reshape(shape))
            for group, span, shape in zip(groups, self.spans, shapes, strict=True)
        ]
        steps, width = eliminate(tuple(scope for scope, _ in factors + answers), tuple(sizes))
        check_width(width, WIDTH)
        self._plan = steps, factors, answers, sizes
        self._owners = np.arange(len(groups)).repeat(lengths)

        self._factored = None
        self.cost = kept = width if once else self._support.kept
        if once or kept > _PRODUCT_COST * len(factors):
            factored = Factored(*self._plan)
            cost = _PRODUCT_COST * (len(factors) + len(answers)) + _ENTRY_COST * factored.size
            if factored.size <= KEPT and (once or cost < kept or kept > KEPT):
                self._factored, self.cost = factored, cost
        if not self._factored:
            check_width(self._support.kept, KEPT)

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

        check_width(self._support.kept, KEPT)
        return Sparse(self._support.layout())

    @cached_property
    def _support(self) -> "Support":
        from tonttu.networks._support import Support

        steps, factors, answers, sizes = self._plan
        tree = grow(steps, factors, [scope for scope, _ in answers], sizes)
        return Support(tree, answers, self.spans, sizes)


def _restricted(table: NDArray[Any], axes: Sequence[int], live: Mapping[int, Ints]) -> NDArray[Any]:
    """Return `table` with only the live states of the variables on its first axes."""
    for axis, variable in enumerate(axes if live else ()):
        if variable in live:
            table = table.take(live[variable], axis)
    return table
