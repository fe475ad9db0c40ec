"""Solving a model whose states form a cycle of equal phases, many times over.

One sweep backwards through the phases is a Bellman backup for a whole turn, so the span of its
change in the first phase bounds the error (MacQueen, 1966). Days forget their start quickly, and a
handful of sweeps is then enough.
"""

from typing import Any

import numpy as np
import scipy.sparse

from tonttu.mdp import MDP
from tonttu.mdp._kernel import Floats, Indices, Integers, kernel

_SWEEPS = 100  # A model that needs more is left to the general solver.


class Cycle:
    """A model in which each step goes from one block of `size` states to the next."""

    def __init__(self, model: MDP, size: int) -> None:
        from scipy.sparse.csgraph import connected_components

        self._model, self._size = model, size
        phases = len(model.rewards) // size
        self._turn = model.discount**phases
        to_go = model.discount ** (-np.arange(phases) % phases)
        # Parts that never meet, such as rooms side by side, each need a shift of their own.
        starts = model.transitions.indptr[:: model.rewards.shape[1]]
        arrays: Any = model.transitions.data, model.transitions.indices, starts
        graph = scipy.sparse.csr_array(arrays, shape=(len(model.rewards),) * 2, copy=True)
        parts = connected_components(graph, connection="weak")[1]
        self._parts, self._order = parts[:size], np.argsort(parts[:size])
        self._firsts = np.unique(self._parts[self._order], return_index=True)[1]
        self._first_visits = np.bincount(parts, model.start * to_go.repeat(size)) / (1 - self._turn)
        self._barred = model.payoffs - model.rewards
        self._values, self._entering = np.zeros(len(model.rewards)), np.ones(size)

    @classmethod
    def of(cls, model: MDP) -> "Cycle | None":
        """Return the model's cycle, if it has one."""
        if not model.endless:
            return None
        states, actions = model.rewards.shape
        starts, columns = model.rows.starts[::actions].astype(np.intp), model.rows.columns
        least, most = (ends.reduceat(columns, starts[:-1]) for ends in (np.minimum, np.maximum))
        sizes = np.arange(int(most[-1]) + 1, min(int(least[0]), states // 2) + 1)
        for size in sizes[states % sizes == 0].tolist():
            following = (np.arange(states) // size + 1) % (states // size)
            if (least // size == following).all() and (most // size == following).all():
                return cls(model, size)
        return None

    def solve(self, rewards: Floats, tolerance: float) -> tuple[Integers, float] | None:
        """Return a policy and a bound above on the best value, or None if that is slow."""
        model, values, first = self._model, self._values, self._values[: self._size]
        payoffs, policy = (rewards + self._barred).ravel(), np.empty(len(values), np.intp)
        for _ in range(_SWEEPS):
            before = first.copy()
            _sweep_back(*model.rows, payoffs, model.discount, values, policy)
            change = (first - before)[self._order] / (1 - self._turn)
            low, high = (ends.reduceat(change, self._firsts) for ends in (np.minimum, np.maximum))
            if np.abs(change).max() <= tolerance:
                return policy, float(model.start @ values + max(high.max(), 0))
            first += (self._turn * (low + high) / 2)[self._parts]
        return None

    def visits(self, policy: Integers) -> Floats | None:
        """Return (states,) discounted visits under a policy, or None if that is slow."""
        model, size = self._model, self._size
        rows = np.arange(0, model.rewards.size, model.rewards.shape[1]) + policy
        for _ in range(10 * _SWEEPS):
            sums = np.bincount(self._parts, self._entering)
            self._entering *= (self._first_visits / np.where(sums, sums, 1))[self._parts]
            visits = model.start.copy()
            _sweep_on(*model.rows, rows, model.discount, self._entering, visits)
            change = np.abs(visits[:size] - self._entering).sum() / (1 - self._turn)
            self._entering = visits[:size].copy()
            if change <= 1e-10 * self._first_visits.sum():
                return visits
        return None


@kernel
def _sweep_back(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    payoffs: Floats,
    discount: float,
    values: Floats,
    policy: Integers,
) -> None:
    actions = len(payoffs) // len(values)
    for state in range(len(values) - 1, -1, -1):
        best, chosen = -np.inf, 0
        for action in range(actions):
            row, ahead = np.uint64(state * actions + action), 0.0
            for at in range(starts[row], starts[row + np.uint64(1)]):
                ahead += chances[at] * values[columns[at]]
            worth = payoffs[row] + discount * ahead
            chosen = action if worth > best else chosen
            best = max(best, worth)
        values[state], policy[state] = best, chosen


@kernel
def _sweep_on(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    rows: Integers,
    discount: float,
    entering: Floats,
    visits: Floats,
) -> None:
    """Add to `visits` what follows in one turn from visits of `entering` to the first phase."""
    for state in range(len(visits)):
        flow = discount * (entering[state] if state < len(entering) else visits[state])
        if flow:
            for at in range(starts[rows[state]], starts[rows[state] + 1]):
                visits[columns[at]] += flow * chances[at]
