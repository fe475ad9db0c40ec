"""Policy evaluation: solving (I - discount * P) values = rewards, as accurately as asked."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from tonttu.mdp._kernel import ONE, Floats, Indices, Integers, kernel
from tonttu.mdp._krylov import krylov
from tonttu.mdp._rows import Rows

_LUMPED = 0.8  # Of what the factors drop, this share goes to the diagonal (Gustafsson, 1978).
_LONG = np.uint64(12)
# Eliminating with longer rows would take cubic time. Those with no gaps go ten times as fast.
_WIDEST_PIVOT, _WIDEST_BAND = np.uint64(48), np.uint64(512)


class _Factors(NamedTuple):
    """I - M is about (I - L) D (I - U), where L and U have the pattern of M."""

    entries: Floats
    pivots: Floats  # The inverse of D.
    splits: Indices  # Where each row passes from L to U.
    dropped: Floats  # For each row, the sum of what did not fit the pattern, over its pivot.


class Chain:
    """One row of a matrix for each state, discounted, with its reward.

    `rewards` has one for each row of the matrix. `longest` is the longest row's length, if known.
    """

    def __init__(
        self, rows: Rows, rewards: Floats, discount: float, states: int, longest: int = 0
    ) -> None:
        # With a slot for each row, another policy rewrites only the rows in which it differs.
        slot = longest if states * longest <= len(rows.chances) else 0
        room = states * slot or len(rows.chances)
        self._source = *rows, rewards.ravel(), discount, slot
        self._actions, self._held = rewards.size // states, np.full(states, -1)
        self._factors: _Factors | None = None
        self.rewards, self.changed = np.empty(states), 0
        self.lumped = _LUMPED  # It must be 0 if a row can sum to more than 1.
        begins, ends = np.empty(states, np.uint32), np.empty(states, np.uint32)
        self._matrix = begins, ends, np.empty(room, np.uint32), np.empty(room)

    def follow(self, policy: Integers) -> Self:
        """Take the rows of a policy, where the matrix has one for each state and action."""
        return self.take(policy, self._actions)

    def take(self, chosen: Integers, stride: int = 0) -> Self:
        """Take the row `state * stride + chosen[state]`, and count in `changed` the new ones."""
        held = self._held, *self._matrix, self.rewards
        self.changed = _gather(*self._source, stride, chosen, *held)
        self._factors = None if self.changed else self._factors
        return self

    def step(self, values: Floats, times: int = 1) -> Floats:
        """Return the rewards plus the discounted expectation of `values`, so many times over."""
        pair = values.copy() if times > 1 else values, np.empty(len(values))
        _relax(*self._matrix, self.rewards, *pair, times, False)
        return pair[times % 2]

    def relax(self, values: Floats, times: int) -> None:
        """Take Gauss-Seidel steps, in place and from the first state to the last."""
        _relax(*self._matrix, self.rewards, values, values, times, False)

    @property
    def factors(self) -> _Factors:
        """An incomplete factorisation. It is exact for banded and one-way chains."""
        if self._factors is None:
            states = len(self.rewards)
            entries, splits = np.empty(len(self._matrix[3])), np.empty(states, np.uint32)
            self._factors = _Factors(entries, np.empty(states), splits, np.empty(states))
            row, uppers = np.zeros((2, states))
            _factorise(*self._matrix, *self._factors, row, uppers, self.lumped)
        return self._factors

    def solve(self, guess: Floats, accuracy: float) -> Floats:
        """Return values whose residual is about `accuracy` or less in every state.

        A Krylov method makes up for what the factors dropped. If it stalls, the chain mixes
        slowly, and there a complete factorisation is cheap.
        """
        begins, ends, columns, weights = self._matrix
        entries, pivots, splits, dropped = self.factors

        def substitute(given: Floats) -> Floats:
            step = np.empty(len(given))
            _relax(begins, splits, columns, entries, given, step, step, 1, False)
            step *= pivots
            _relax(splits, ends, columns, entries, step, step, step, 1, True)
            return step

        def ahead(step: Floats) -> Floats:
            _relax(begins, ends, columns, weights, nothing, step, scratch, 1, False)
            return scratch

        residual = self.step(guess)
        residual -= guess
        if dropped.max() < 1e-12:
            return guess + substitute(residual)
        nothing, scratch = np.zeros((2, len(guess)))
        values, reached = krylov(ahead, substitute, guess, residual, accuracy)
        if reached:
            return values
        from scipy.sparse.linalg import splu

        starts = np.append(0, np.cumsum(lengths := ends - begins, dtype=np.intp))
        held = np.arange(starts[-1]) + (begins - starts[:-1]).repeat(lengths)
        matrix = scipy.sparse.csr_array((weights[held], columns[held], starts), (len(guess),) * 2)
        system = scipy.sparse.eye_array(len(guess), format="csr") - matrix
        return splu(system.tocsc()).solve(self.rewards)


@kernel
def _gather(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    rewards: Floats,
    discount: float,
    slot: int,
    stride: int,
    chosen: Integers,
    held: Integers,
    begins: Indices,
    ends: Indices,
    new_columns: Indices,
    weights: Floats,
    new_rewards: Floats,
) -> int:
    end, changed = np.uint64(0), 0
    for state in range(len(chosen)):
        row = state * stride + chosen[state]
        changed += held[state] != row
        if slot:
            if held[state] == row:
                continue
            end = np.uint64(state * slot)
        begins[state] = end
        for at in range(starts[row], starts[row + 1]):
            new_columns[end] = columns[at]
            weights[end] = discount * chances[at]
            end += ONE
        ends[state] = end
        held[state] = row
        new_rewards[state] = rewards[row]
    return changed


@kernel
def _relax(
    begins: Indices,
    ends: Indices,
    columns: Indices,
    weights: Floats,
    rewards: Floats,
    source: Floats,
    target: Floats,
    times: int,
    backwards: bool,
) -> None:
    """Set `target` to rewards + M `source`, row by row, and swap them. Arrays may be the same."""
    for _ in range(times):
        for turn in range(len(target)):
            state = np.uint64(len(target) - 1 - turn if backwards else turn)
            total = rewards[state]
            for at in range(begins[state], ends[state]):
                total += weights[at] * source[columns[at]]
            target[state] = total
        source, target = target, source


@kernel
def _factorise(
    begins: Indices,
    ends: Indices,
    columns: Indices,
    weights: Floats,
    entries: Floats,
    pivots: Floats,
    splits: Indices,
    losses: Floats,
    row: Floats,
    uppers: Floats,
    lumped: float,
) -> None:
    """Fill in `_Factors`, which for this kind of matrix needs no pivoting.

    `row` starts as 0, and `uppers` gets the sum of each row of U.
    """
    for state in range(len(pivots)):
        mine = range(begins[state], ends[state])
        split = begins[state]
        row[state] = dropped = 0.0
        for at in mine:
            row[columns[at]] = weights[at]
            dropped += weights[at]
            if columns[at] < state:
                split = np.uint32(at + ONE)
        lost = 0.0
        for at in range(begins[state], split):
            earlier = columns[at]
            factor = row[earlier]
            begin, end = np.uint64(splits[earlier]), np.uint64(ends[earlier])
            width = end - begin
            if _LONG < width <= _WIDEST_BAND and columns[end - ONE] - columns[begin] == width - ONE:
                first = np.uint64(columns[begin])  # With no gaps, this runs on vector units.
                for offset in range(width):
                    row[first + offset] += factor * entries[begin + offset]
            elif width > _WIDEST_PIVOT:
                lost += factor
                continue
            else:  # What lands outside the pattern is overwritten before it is read.
                for above in range(begin, end):
                    row[columns[above]] += factor * entries[above]
            dropped += factor * uppers[earlier]
        diagonal = row[state]
        row[state] = 0.0
        above_sum = 0.0
        for at in range(begins[state], split):
            dropped -= row[columns[at]]
        for at in range(split, ends[state]):
            above_sum += row[columns[at]]
        dropped -= diagonal + above_sum
        pivots[state] = 1 / (1 - diagonal - lumped * dropped)
        losses[state] = (dropped + lost) * pivots[state]
        splits[state] = split
        for at in mine:
            entries[at] = row[columns[at]] * pivots[columns[at] if at < split else state]
        uppers[state] = above_sum * pivots[state]
