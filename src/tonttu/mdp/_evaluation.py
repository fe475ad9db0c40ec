"""Policy evaluation: solving (I - discount * P) values = rewards, as accurately as asked."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from tonttu.mdp._kernel import Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows

_DIRECTIONS = 30  # Kept before a restart.
_RESTARTS = 8
_WIDEST_PIVOT = 48  # Eliminating with longer rows would take cubic time on dense models.


class Chain:
    """The `chosen` rows of a matrix, discounted, with a reward for each."""

    def __init__(self, rows: Rows, chosen: Integers, rewards: Floats, discount: float) -> None:
        self.rewards = rewards
        entries = int((rows.starts[chosen + 1] - rows.starts[chosen]).sum())
        self._rows = Rows(
            np.empty(len(chosen) + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)
        )
        _gather(*rows, chosen, discount, *self._rows)
        self._matrix = self._rows.sparse(len(chosen))

    def step(self, values: Floats) -> Floats:
        """Return the rewards plus the discounted expectation of `values`."""
        return np.asarray(self.rewards + self._matrix @ values)

    def solve(self, guess: Floats, accuracy: float) -> Floats:
        """Return values whose residual is about `accuracy` or less in every state."""
        states, (starts, columns, entries) = len(guess), self._rows
        factors, pivots = np.empty(len(entries)), np.empty(states)
        splits = np.empty(states, np.uint32)
        _factorise(starts, columns, entries, factors, pivots, splits, np.zeros(states))

        def direction(residual: Floats) -> tuple[Floats, Floats]:
            step = residual.copy()
            _substitute(starts, columns, factors, pivots, splits, step)
            return step, step - self._matrix @ step

        values, reached = krylov(direction, guess, self.step(guess) - guess, accuracy)
        if reached:
            return values
        from scipy.sparse.linalg import splu

        system = scipy.sparse.eye_array(states, format="csr") - self._matrix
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
    values = guess.copy()
    steps, images = np.empty((2, _DIRECTIONS, len(values)))
    for iteration in range(_DIRECTIONS * _RESTARTS):
        if np.abs(residual).max() <= accuracy:
            return values, True
        kept = iteration % _DIRECTIONS
        step, image = direction(residual)
        overlaps = images[:kept] @ image
        image -= overlaps @ images[:kept]
        step -= overlaps @ steps[:kept]
        if not (length := np.sqrt(image @ image)) > 1e-10 * np.sqrt(overlaps @ overlaps):
            break
        steps[kept], images[kept] = step / length, image / length
        size = images[kept] @ residual
        values += size * steps[kept]
        residual -= size * images[kept]
    return values, False


@kernel
def _gather(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    chosen: Integers,
    discount: float,
    new_starts: Indices,
    new_columns: Indices,
    weights: Floats,
) -> None:
    end = new_starts[0] = 0
    for state in range(len(chosen)):
        for at in range(starts[chosen[state]], starts[chosen[state] + 1]):
            new_columns[end], weights[end] = columns[at], discount * chances[at]
            end += 1
        new_starts[state + 1] = end


@kernel
def _factorise(
    starts: Indices,
    columns: Indices,
    entries: Floats,
    factors: Floats,
    pivots: Floats,
    splits: Indices,
    row: Floats,
) -> None:
    """Factorise I - M on the pattern of M, which for this kind of matrix needs no pivoting.

    `pivots` gets the inverted diagonal, and `splits` where each row passes that diagonal.
    """
    for state in range(len(pivots)):
        row[state] = 0.0
        for at in range(starts[state], starts[state + 1]):
            row[columns[at]] = -entries[at]
        row[state] += 1.0
        splits[state] = starts[state]
        for at in range(starts[state], starts[state + 1]):
            earlier = columns[at]
            if earlier <= state:
                splits[state] = at + 1
            if earlier < state:
                row[earlier] = factor = row[earlier] * pivots[earlier]
                if starts[earlier + 1] <= splits[earlier] + _WIDEST_PIVOT:
                    # What lands outside the pattern is overwritten before it is read.
                    for above in range(splits[earlier], starts[earlier + 1]):
                        row[columns[above]] -= factor * factors[above]
        pivots[state], row[state] = 1.0 / row[state], 0.0
        for at in range(starts[state], starts[state + 1]):
            factors[at] = row[columns[at]]


@kernel
def _substitute(
    starts: Indices, columns: Indices, factors: Floats, pivots: Floats, splits: Indices, x: Floats
) -> None:
    """Solve L U y = x, and put y in x."""
    for state in range(len(x)):
        total = x[state]
        for at in range(starts[state], splits[state]):
            total -= factors[at] * x[columns[at]]
        x[state] = total
    for state in range(len(x) - 1, -1, -1):
        total = x[state]
        for at in range(splits[state], starts[state + 1]):
            total -= factors[at] * x[columns[at]]
        x[state] = total * pivots[state]
