"""The finite, discounted Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import check_entries, divisors, labels, numbers

Floats = NDArray[np.float64]

ENTRIES = Limit("transitions", 2**31 - 1)
LARGEST_REWARD = 1e100  # The solver squares values, which must not overflow.


@dataclass(frozen=True, slots=True, init=False, eq=False)
class MDP:
    """A model whose discounted sum of rewards is to be maximised. It is checked, copied and frozen.

    `transitions` is dense (states, actions, states), or a SciPy sparse matrix with the row
    `state * actions + action`. `rewards` is (states, actions). The names serve errors.

    >>> MDP([[[0.9]]], [[1.0]], 0.5, state_names=["asleep"], action_names=["heat"])
    Traceback (most recent call last):
    tonttu.core.errors.ModelError: transitions from 'asleep' under 'heat' sum to 0.9, not 1
    """

    transitions: "scipy.sparse.csr_array[np.float64]"  # (states * actions, states)
    rewards: Floats  # (states, actions)
    discount: float
    state_names: Sequence[Hashable]
    action_names: Sequence[Hashable]

    def __init__(
        self,
        transitions: "ArrayLike | scipy.sparse.sparray[Any, Any] | scipy.sparse.spmatrix[Any]",
        rewards: ArrayLike,
        discount: float,
        *,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Hashable] | None = None,
    ) -> None:
        rate = _checked_discount(discount)
        payoffs = numbers(rewards, "rewards")
        if payoffs.ndim != 2 or not payoffs.size:
            raise ModelError(f"rewards must have shape (states, actions), not {payoffs.shape}")
        states = labels(state_names, payoffs.shape[0], "states")
        actions = labels(action_names, payoffs.shape[1], "actions")

        def pair(row: int) -> str:
            return f"{states[row // len(actions)]!r} under {actions[row % len(actions)]!r}"

        if not (usable := np.abs(payoffs) <= LARGEST_REWARD).all():
            row = int(usable.argmin())
            raise ModelError(
                f"the reward in {pair(row)} is {payoffs.flat[row]:g}; "
                f"it must be a finite number within ±{LARGEST_REWARD:g}"
            )
        payoffs.flags.writeable = False
        matrix = _sparse(transitions, len(states), len(actions))
        _check_rows(matrix, lambda row: f"transitions from {pair(row)}")
        object.__setattr__(self, "transitions", matrix)
        object.__setattr__(self, "rewards", payoffs)
        object.__setattr__(self, "discount", rate)
        object.__setattr__(self, "state_names", states)
        object.__setattr__(self, "action_names", actions)


def _checked_discount(discount: object) -> float:
    if not isinstance(discount, Real) or not 0 <= float(discount) <= 1:
        raise ModelError(f"the discount must be a number from 0 to below 1, not {discount!r}")
    if discount == 1:
        raise ModelError("a discount of 1 (total reward) is not supported; use one below 1")
    return float(discount)


def _sparse(given: Any, states: int, actions: int) -> "scipy.sparse.csr_array[np.float64]":
    """Return a copy with sorted, distinct, 32-bit indices."""
    shape = states * actions, states
    is_sparse = scipy.sparse.issparse(given)
    source: Any = given if is_sparse else numbers(given, "transitions")
    expected = shape if is_sparse else (states, actions, states)
    if source.shape != expected:
        raise ModelError(
            f"the rewards have {states} states and {actions} actions, so "
            f"{'sparse' if is_sparse else 'dense'} transitions must have shape {expected}, "
            f"not {source.shape}"
        )
    ENTRIES.check(source.size)
    matrix = scipy.sparse.csr_array(source if is_sparse else source.reshape(shape), copy=True)
    try:
        matrix.check_format()
    except ValueError as error:
        raise ModelError(f"the sparse transitions are malformed: {error}") from None
    matrix.data = numbers(matrix.data, "transitions")
    matrix.indices, matrix.indptr = (
        part.astype(np.int32, copy=False) for part in (matrix.indices, matrix.indptr)
    )
    matrix.sum_duplicates()
    return matrix


def _check_rows(matrix: "scipy.sparse.csr_array[np.float64]", row: Callable[[int], str]) -> None:
    check_entries(matrix.data, lambda at: row(int(matrix.indptr.searchsorted(at, "right")) - 1))
    if (sums := divisors(np.asarray(matrix @ np.ones(matrix.shape[1])), row)) is not None:
        matrix.data /= sums.repeat(np.diff(matrix.indptr))
    matrix.eliminate_zeros()
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
