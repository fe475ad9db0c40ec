"""Passing a junction tree's messages as matrix products, without ever filling its cliques.

This suits a few huge cliques with few zeros. Tables are multiplied two at a time down to the
probability of the evidence, whose derivatives are the marginals (Darwiche, 2003).
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.networks._cliques import Factor
from tonttu.networks.nodes import Floats
from tonttu.networks.triangulation import Scope, Step, entries

Axes = tuple[int, ...]  # Variables, in the order of a table's axes.


class _Product(NamedTuple):
    """Two tables, and their variables by role. The result's axes are `shared + rows + columns`."""

    left: int
    right: int
    shared: Axes
    rows: Axes
    summed: Axes
    columns: Axes


class Factored:
    """`answers` has, for each marginal wanted, its scope and the places of its entries."""

    def __init__(
        self,
        steps: list[Step],
        factors: Sequence[Factor],
        answers: Sequence[tuple[Scope, NDArray[Any]]],
        sizes: Sequence[int],
    ) -> None:
        self._factors, self._answers, self._sizes = factors, answers, sizes
        self._axes = axes = [scope for scope, _ in (*answers, *factors)]
        self._products: list[_Product] = []
        waiting, uses = set(range(len(axes))), Counter(itertools.chain(*axes))

        def product(left: int, right: int) -> _Product:
            if entries(axes[left], sizes) < entries(axes[right], sizes):
                left, right = right, left  # The larger keeps its order, and is cheaper to copy.
            both = [variable for variable in axes[left] if variable in axes[right]]
            return _Product(
                left,
                right,
                tuple(variable for variable in both if uses[variable] > 2),
                tuple(variable for variable in axes[left] if variable not in both),
                tuple(variable for variable in both if uses[variable] == 2),
                tuple(variable for variable in axes[right] if variable not in both),
            )

        for variable in [*(variable for variable, _ in steps), None]:
            bucket = [at for at in waiting if variable is None or variable in axes[at]]
            while len(bucket) > 1:
                bucket.sort(key=lambda at: (entries(axes[at], sizes), at))
                pairs = itertools.starmap(product, itertools.combinations(bucket[:6], 2))
                best = min(pairs, key=lambda p: entries(p.shared + p.rows + p.columns, sizes))
                bucket = [*(at for at in bucket if at not in best[:2]), len(axes)]
                waiting ^= {best.left, best.right, len(axes)}
                uses.subtract(best.shared)
                axes.append(best.shared + best.rows + best.columns)
                self._products.append(best)
        self.size = sum(entries(scope, sizes) for scope in axes)

    def propagate(self, likelihoods: Floats, out: Floats) -> float:
        """Return the probability of the evidence, and write each place's share of it in `out`."""
        sizes, allowed = list(self._sizes), {}
        for scope, places in self._answers:
            if len(scope) == 1 and not (weights := likelihoods[places]).all():
                allowed[scope[0]] = np.flatnonzero(weights)
                sizes[scope[0]] = len(allowed[scope[0]])

        def cut(scope: Scope, table: NDArray[Any]) -> NDArray[Any]:
            for axis, variable in enumerate(scope):
                table = table.take(allowed[variable], axis) if variable in allowed else table
            return table

        def matrices(at: int, *groups: Axes) -> Floats:
            order = [self._axes[at].index(variable) for group in groups for variable in group]
            table: Floats = tables[at].transpose(order)
            return table.reshape([math.prod([sizes[v] for v in group]) for group in groups])

        def restored(stack: Floats, found: Axes, at: int) -> Floats:
            table = stack.reshape([sizes[variable] for variable in found])
            return table.transpose([found.index(variable) for variable in self._axes[at]])

        asked = [cut(*answer) for answer in self._answers]
        tables = [likelihoods[places] for places in asked] + [cut(*f) for f in self._factors]
        operands = []
        for left, right, shared, rows, summed, columns in self._products:
            pair = matrices(left, shared, rows, summed), matrices(right, shared, summed, columns)
            operands.append(pair)
            tables.append(restored(_times(*pair), shared + rows + columns, len(tables)))
        chance, slopes = float(tables[-1]), {len(tables) - 1: np.ones(())}
        for left, right, shared, rows, summed, columns in reversed(self._products):
            a, b = operands.pop()
            tables.pop()
            slope = slopes.pop(len(tables)).reshape(*a.shape[:2], b.shape[2])
            slopes[left] = restored(_times(slope, b.mT), shared + rows + summed, left)
            slopes[right] = restored(_times(a.mT, slope), shared + summed + columns, right)
        out[:] = 0
        for at, places in enumerate(asked):
            out[places] = tables[at] * slopes[at]
        return chance


def _times(a: Floats, b: Floats) -> Floats:
    return a * b if a.shape[2] == 1 else a @ b
