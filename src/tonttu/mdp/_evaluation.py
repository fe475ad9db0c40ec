"""Policy evaluation: solving (I - discount * P) values = rewards, as accurately as asked."""

from typing import NamedTuple, Self, cast

import numpy as np
import scipy.sparse

from tonttu.mdp._kernel import ONE, Floats, Indices, Integers, kernel
from tonttu.mdp._krylov import krylov
from tonttu.mdp._rows import Rows

_LUMPED = 0.8  # Of what the factors drop, this share goes to the diagonal (Gustafsson, 1978).
_WIDEST_PIVOT = 48  # Eliminating with longer rows would take cubic time on dense models.


class _Factors(NamedTuple):
    """I - M is about (I - L) D (I - U), where L and U have the pattern of M."""

    entries: Floats
    pivots: Floats  # The inverse of D.
    splits: Indices  # Where each row passes from L to U.
    dropped: Floats  # For each row, the sum of what did not fit the pattern.


class Chain:
    """One row of a matrix for each of `count` states, discounted, with its reward.

    A row's self-loop is solved for: the rest of it and the reward are divided by 1 - discount *
    stay. `owners` has the state of each of the chain's rows; if it is empty, self-loops are kept.
    """

    def __init__(
        self,
        rows: Rows,
        rewards: Floats,
        discount: float,
        count: int,
        longest: int,
        owners: Integers,
    ) -> None:
        # With a slot for each row, another policy rewrites only the rows in which it differs.
        slot = longest if count * longest <= len(rows.chances) else 0
        room = count * slot or len(rows.chances)
        self._source = *rows, rewards.ravel(), discount, slot, owners
        self._firsts = np.arange(count) * (rewards.size // count)
        self._chosen, self._factors = np.full(count, -1), cast(_Factors | None, None)
        self.rewards, self.changed = np.empty(count), 0
        self.begins, self.ends = np.empty((2, count), np.uint32)
        self.columns, self.weights = np.empty(room, np.uint32), np.empty(room)
        self._matrix = self.begins, self.ends, self.columns, self.weights

    def take(self, chosen: Integers) -> Self:
        """Use the `chosen` rows from now on, and count in `changed` those that are new."""
        self.changed = _gather(*self._source, chosen, self._chosen, *self._matrix, self.rewards)
        self._factors = None if self.changed else self._factors
        return self

    def follow(self, policy: Integers) -> Self:
        """Take the rows of a policy, where the matrix has one for each state and action."""
        return self.take(self._firsts + policy)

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
            entries, splits = np.empty(len(self.weights)), np.empty(states, np.uint32)
            self._factors = _Factors(entries, np.empty(states), splits, np.empty(states))
            _factorise(*self._matrix, *self._factors, np.zeros(states))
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
        if dropped.max() < 1e-14:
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
    owners: Integers,
    chosen: Integers,
    held: Integers,
    begins: Indices,
    ends: Indices,
    new_columns: Indices,
    weights: Floats,
    new_rewards: Floats,
) -> int:
    end, changed = np.uint64(0), 0
    for row in range(len(chosen)):
        old = chosen[row]
        if held[row] != old:
            held[row], changed = old, changed + 1
        elif slot:
            continue
        begin = end = np.uint64(row * slot) if slot else end
        owner, left = owners[row] if len(owners) else -1, 1.0
        for at in range(starts[old], starts[old + 1]):
            if columns[at] == owner:
                left = 1 - discount * chances[at]
            else:
                new_columns[end], weights[end] = columns[at], discount * chances[at]
                end += ONE
        begins[row], ends[row], new_rewards[row] = begin, end, rewards[old]
        if 0 < left < 1:
            new_rewards[row] /= left
            while begin < end:
                weights[begin] /= left
                begin += ONE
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
) -> None:
    """Fill in `_Factors`, which for this kind of matrix needs no pivoting. `row` starts as 0."""
    for state in range(len(pivots)):
        begin, end = begins[state], ends[state]
        split, row[state], dropped = begin, 0.0, 0.0
        for at in range(begin, end):
            row[columns[at]] = weights[at]
            dropped += weights[at]
        lumped = _LUMPED if dropped < 1.000001 else 0.0  # A heavier row could lose its pivot.
        for at in range(begin, end):
            earlier = columns[at]
            if earlier > state:
                break
            split, factor = at + ONE, row[earlier]
            if ends[earlier] > splits[earlier] + _WIDEST_PIVOT:
                dropped, lumped = dropped + factor, 0.0
                continue
            # What lands outside the pattern is overwritten before it is read.
            for above in range(splits[earlier], ends[earlier]):
                row[columns[above]] += factor * entries[above]
                dropped += factor * entries[above]
        for at in range(begin, end):
            dropped -= row[columns[at]]
        dropped -= row[state]
        pivots[state], splits[state] = 1 / (1 - row[state] - lumped * dropped), split
        losses[state] = dropped
        for at in range(begin, end):
            entries[at] = row[columns[at]] * pivots[columns[at] if at < split else np.uint32(state)]
