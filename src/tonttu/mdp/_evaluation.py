"""Policy evaluation: solving (I - discount * P) values = rewards, as accurately as asked."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tonttu.mdp._kernel import ONE, Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows

_DIRECTIONS = 20  # Kept before a restart.
_RESTARTS = 15
_WIDEST_PIVOT = 48  # Eliminating with longer rows would take cubic time on dense models.


class _Factors(NamedTuple):
    """I - M is about (I - L) D (I - U), where L and U have the pattern of M."""

    entries: Floats
    pivots: Floats  # The inverse of D.
    splits: Indices  # Where each row passes from L to U.
    dropped: float  # The sum of what did not fit the pattern, for an average row.


class Chain:
    """The `chosen` rows of a matrix, discounted, with their `rewards`.

    Row i is for state `owners[i]`, and its self-loop is solved for: the rest of the row and the
    reward are divided by 1 - discount * stay. Without `owners`, self-loops are kept.
    """

    def __init__(
        self,
        rows: Rows,
        rewards: Floats,
        discount: float,
        chosen: Integers,
        longest: int,
        owners: Integers | None,
    ) -> None:
        room = min(len(chosen) * longest, len(rows.chances))
        self.rewards = np.empty(len(chosen))
        parts = np.empty(len(chosen) + 1, np.uint32), np.empty(room, np.uint32), np.empty(room)
        owners = chosen[:0] if owners is None else owners
        end = _gather(*rows, rewards, discount, chosen, owners, *parts, self.rewards)
        self.rows = Rows(parts[0], parts[1][:end], parts[2][:end])
        self._matrix = parts[0][:-1], parts[0][1:], parts[1], parts[2]

    def step(self, values: Floats, times: int = 1) -> Floats:
        """Return the rewards plus the discounted expectation of `values`, so many times over."""
        pair = values.copy() if times > 1 else values, np.empty(len(values))
        _relax(*self._matrix, self.rewards, *pair, times, False)
        return pair[times % 2]

    def relax(self, values: Floats, times: int) -> None:
        """Take Gauss-Seidel steps, in place and from the first state to the last."""
        _relax(*self._matrix, self.rewards, values, values, times, False)

    @cached_property
    def factors(self) -> _Factors:
        """An incomplete factorisation. It is exact for banded and one-way chains."""
        states = len(self.rewards)
        parts = np.empty(len(self.rows.chances)), np.empty(states), np.empty(states, np.uint32)
        return _Factors(*parts, _factorise(*self.rows, *parts, np.zeros(states)) / states)

    def solve(self, guess: Floats, accuracy: float) -> Floats:
        """Return values whose residual is about `accuracy` or less in every state.

        A Krylov method makes up for what the factors dropped. If it stalls, the chain mixes
        slowly, and there a complete factorisation is cheap.
        """
        begins, ends, columns, _ = self._matrix
        entries, pivots, splits, dropped = self.factors

        def substitute(given: Floats) -> Floats:
            step = np.empty(len(given))
            _relax(begins, splits, columns, entries, given, step, step, 1, False)
            step *= pivots
            _relax(splits, ends, columns, entries, step, step, step, 1, True)
            return step

        def direction(residual: Floats) -> tuple[Floats, Floats]:
            step, image = substitute(residual), np.empty(len(residual))
            _relax(*self._matrix, -step, step, image, 1, False)
            return np.negative(step, out=step), image

        residual = self.step(guess)
        residual -= guess
        if dropped < 1e-14:
            return guess + substitute(residual)
        values, reached = krylov(direction, guess, residual, accuracy)
        if reached:
            return values
        from scipy.sparse.linalg import splu

        system = scipy.sparse.eye_array(len(guess), format="csr") - self.rows.sparse(len(guess))
        return splu(system.tocsc()).solve(self.rewards)


def krylov(
    direction: Callable[[Floats], tuple[Floats, Floats]],
    guess: Floats,
    residual: Floats,
    accuracy: float,
) -> tuple[Floats, bool]:
    """Improve `guess` by generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983).

    `direction` turns a residual into a step, and what that step takes off the residual. Return the
    values, and whether their residual came within `accuracy`.
    """
    values, images = guess.copy(), np.empty((_DIRECTIONS, len(guess)))
    for _ in range(_RESTARTS):
        steps, sizes, overlaps = [], np.zeros(_DIRECTIONS), np.zeros((_DIRECTIONS, _DIRECTIONS))
        reached = stalled = False
        for kept in range(_DIRECTIONS):
            is_near = residual @ residual <= len(guess) * accuracy**2
            if reached := bool(is_near and np.abs(residual).max() <= accuracy):
                break
            step, image = direction(residual)
            whole = length = math.sqrt(image @ image)
            if kept:
                overlaps[kept, :kept] = shared = images[:kept] @ image
                image -= shared @ images[:kept]
                length = math.sqrt(image @ image)
            if stalled := not length > 1e-10 * whole:
                break
            np.multiply(image, 1 / length, out=images[kept])
            overlaps[kept, kept], sizes[kept] = length, images[kept] @ residual
            residual -= np.multiply(images[kept], sizes[kept], out=image)
            steps.append(step)
        for kept in reversed(range(len(steps))):
            size = sizes[kept] / overlaps[kept, kept]
            sizes -= size * overlaps[kept]
            values += np.multiply(steps[kept], size, out=steps[kept])
        if reached or stalled:
            break
    return values, reached


@kernel
def _gather(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    rewards: Floats,
    discount: float,
    chosen: Integers,
    owners: Integers,
    new_starts: Indices,
    new_columns: Indices,
    weights: Floats,
    new_rewards: Floats,
) -> int:
    end = new_starts[0] = np.uint32(0)
    for row in range(len(chosen)):
        old, begin, left = chosen[row], end, 1.0
        owner = owners[row] if len(owners) else -1
        for at in range(starts[old], starts[old + 1]):
            if columns[at] == owner:
                left = 1 - discount * chances[at]
            else:
                new_columns[end], weights[end] = columns[at], discount * chances[at]
                end += ONE
        new_starts[row + 1], new_rewards[row] = end, rewards[old]
        if 0 < left < 1:
            new_rewards[row] /= left
            for at in range(begin, end):
                weights[at] /= left
    return end  # type: ignore[return-value]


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
    starts: Indices,
    columns: Indices,
    weights: Floats,
    entries: Floats,
    pivots: Floats,
    splits: Indices,
    row: Floats,
) -> float:
    """Fill in `_Factors`, which for this kind of matrix needs no pivoting. `row` starts as 0."""
    dropped = 0.0
    for state in range(len(pivots)):
        begin, end = starts[state], starts[state + 1]
        split, row[state] = begin, 0.0
        for at in range(begin, end):
            row[columns[at]] = weights[at]
            dropped += weights[at]
        for at in range(begin, end):
            earlier = columns[at]
            if earlier > state:
                break
            split, factor = at + ONE, row[earlier]
            if starts[earlier + ONE] > splits[earlier] + _WIDEST_PIVOT:
                dropped += factor
                continue
            # What lands outside the pattern is overwritten before it is read.
            for above in range(splits[earlier], starts[earlier + ONE]):
                row[columns[above]] += factor * entries[above]
                dropped += factor * entries[above]
        pivots[state], splits[state] = 1 / (1 - row[state]), split
        dropped -= row[state]
        for at in range(begin, end):
            dropped -= row[columns[at]]
            entries[at] = row[columns[at]] * pivots[columns[at] if at < split else np.uint32(state)]
    return dropped
