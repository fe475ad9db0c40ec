"""Policy evaluation: solving (I - discount * P) values = rewards, as accurately as asked."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tonttu.mdp.model import MDP, Floats

Indices = NDArray[np.uint32]  # Unsigned, which spares Numba a test for negative indices.

_DIRECTIONS = 30  # Kept before a restart.
_RESTARTS = 8
_WIDEST_PIVOT = 48  # Eliminating with longer rows would take cubic time on dense models.


def evaluate(model: MDP, policy: NDArray[np.intp], guess: Floats, accuracy: float) -> Floats:
    """Return values whose residual under `policy` is about `accuracy` or less in every state.

    It uses generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983), preconditioned by
    an incomplete LU factorisation. That is exact for banded and one-way models, and never fills
    in. If it stalls, the model mixes slowly, and there a complete factorisation is cheap.
    """
    states, actions = model.rewards.shape
    rows = np.arange(states) * actions + policy
    matrix, rewards = model.transitions[rows], model.rewards.ravel()[rows]
    matrix.data *= model.discount
    pattern = unsigned(matrix.indptr), unsigned(matrix.indices)
    factors, pivots, splits = np.empty(matrix.nnz), np.empty(states), np.empty(states, np.uint32)
    _factorise(*pattern, matrix.data, factors, pivots, splits, np.zeros(states))

    values = guess.copy()
    residual = rewards + matrix @ values - values
    steps, images = np.empty((2, _DIRECTIONS, states))
    for iteration in range(_DIRECTIONS * _RESTARTS):
        if np.abs(residual).max() <= accuracy:
            return values
        kept = iteration % _DIRECTIONS
        step = residual.copy()
        _substitute(*pattern, factors, pivots, splits, step)
        image = step - matrix @ step
        overlaps = images[:kept] @ image
        image -= overlaps @ images[:kept]
        step -= overlaps @ steps[:kept]
        if not (length := np.sqrt(image @ image)) > 1e-10 * np.sqrt(overlaps @ overlaps):
            break
        steps[kept], images[kept] = step / length, image / length
        size = images[kept] @ residual
        values += size * steps[kept]
        residual -= size * images[kept]

    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    return splu((eye_array(states, format="csr") - matrix).tocsc()).solve(rewards)


def unsigned(indices: NDArray[np.signedinteger]) -> Indices:
    """Return sparse indices as the kernels take them."""
    return indices.astype(np.int32, copy=False).view(np.uint32)


@njit(cache=True, error_model="numpy")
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


@njit(cache=True)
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
