"""Transitions that are kept as a (states * actions, states) table, as most of it is not zero."""

from functools import partial
from typing import Any, Self

import numpy as np
import scipy.linalg.lapack

from tonttu.core.kernels import Compiler
from tonttu.mdp._kernel import Flags, Floats, Integers
from tonttu.mdp._krylov import krylov

FEW = 64  # With no more states than this, a table is the faster form however many zeros it has.
_SHARE = 0.2  # Of non-zero entries, from which it is the faster form at any size.
# From so many states, a few Krylov steps cost less than factorising: with old factors, or none.
_REUSE, _LARGE = 200, 800

lapack: Any = scipy.linalg.lapack

# The error bounds hold for sums in any order. Unlike BLAS, this rounds equal rows alike, so that
# actions which tie still do.
_kernel = Compiler(fastmath={"contract", "reassoc"}, no_rewrites=True)


def suits(entries: int, rows: int, states: int) -> bool:
    """Tell whether a table is the form for so many non-zero entries."""
    return states <= FEW or entries >= _SHARE * rows * states


class DenseChain:
    """The discounted transitions and the rewards of one policy after another."""

    def __init__(self, table: Floats, rewards: Floats, discount: float) -> None:
        self._table, self._payoffs, self._discount = table, rewards.ravel(), discount
        self._firsts = np.arange(0, rewards.size, rewards.shape[1])
        self._factors: tuple[Floats, Any] | None = None

    def follow(self, policy: Integers) -> Self:
        """Take the rows of a policy."""
        self._rows = self._firsts + policy
        self._rewards = self._payoffs[self._rows]
        return self

    def step(self, values: Floats, times: int = 1) -> Floats:
        """Return the rewards plus the discounted expectation of `values`, so many times over."""
        for _ in range(times):
            values = expected(self._table, self._rows, self._rewards, self._discount, values)
        return values

    def solve(self, guess: Floats, accuracy: float) -> Floats:
        """Return values whose residual is about `accuracy` or less in every state.

        In a large model a Krylov method is tried first, with any factors of an earlier policy.
        """
        if len(guess) >= (_REUSE if self._factors else _LARGE):
            nothing = np.zeros(len(guess))
            ahead = partial(expected, self._table, self._rows, nothing, self._discount)
            residual = self.step(guess) - guess
            guess, reached = krylov(ahead, self._substitute, guess, residual, accuracy, restarts=1)
            if reached:
                return guess
        system = self._table.take(self._rows, axis=0)
        system *= -self._discount
        system.ravel()[:: len(guess) + 1] += 1
        self._factors = lapack.dgetrf(system.T, overwrite_a=True)[:2]
        return guess + self._substitute(self.step(guess) - guess)

    def _substitute(self, residual: Floats) -> Floats:
        if not self._factors:
            return residual.copy()
        step: Floats = lapack.dgetrs(*self._factors, residual, trans=1)[0]
        return step


def expected(
    table: Floats, rows: Integers, rewards: Floats, discount: float, values: Floats
) -> Floats:
    """Return `rewards + discount * table[rows] @ values`."""
    worth = np.empty(len(rows))
    _expect(table, rows, rewards, discount, values, worth)
    return worth


@_kernel
def _expect(
    table: Floats, rows: Integers, rewards: Floats, discount: float, values: Floats, worth: Floats
) -> None:
    for at in range(len(rows)):
        row, ahead = np.uintp(rows[at]), 0.0
        for state in range(len(values)):
            ahead += table[row, state] * values[state]
        worth[at] = rewards[at] + discount * ahead


@_kernel
def survey(table: Floats, used: Flags) -> tuple[int, int, float]:
    """Return the non-zero entries in the `used` rows, the most in one, and the most a sum is off.

    That is infinite if an entry is no probability.
    """
    entries, longest, excess = 0, 0, 0.0
    for row in range(len(table)):
        if used[row]:
            count, fit, total = 0, 0, 0.0
            for state in range(table.shape[1]):
                count += table[row, state] > 0
                fit += table[row, state] >= 0
                total += table[row, state]
            if fit < table.shape[1]:
                return entries, longest, np.inf
            entries += count
            longest = count if count > longest else longest
            excess = abs(total - 1) if abs(total - 1) > excess else excess
    return entries, longest, excess
