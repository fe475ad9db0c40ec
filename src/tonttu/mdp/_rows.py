"""Rows of transition probabilities as kernels take them, and the checks that they pass."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import EXACT, check_entries, divisors, numbers
from tonttu.mdp._kernel import Flags, Floats, Indices, kernel

Sparse: TypeAlias = "scipy.sparse.csr_array[np.float64]"

ENTRIES = Limit("transitions", 2**31 - 1)


class Rows(NamedTuple):
    """A compressed sparse matrix whose rows have sorted, distinct columns."""

    starts: Indices
    columns: Indices
    chances: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> "Rows":
        """Return a view of `matrix`, which is first put in canonical form."""
        matrix.sum_duplicates()
        starts, columns = (
            part.astype(np.int32, copy=False).view(np.uint32)
            for part in (matrix.indptr, matrix.indices)
        )
        return cls(starts, columns, matrix.data)

    def sparse(self, width: int) -> Sparse:
        """Return a read-only view as a SciPy matrix."""
        parts: Any = self.chances.view(), self.columns.view(np.int32), self.starts.view(np.int32)
        for part in parts:
            part.flags.writeable = False
        return scipy.sparse.csr_array(parts, shape=(len(self.starts) - 1, width))


def checked_rows(
    given: Any, used: Flags, describe: Callable[[int], str]
) -> tuple[Rows, int, float]:
    """Return a copy of the transitions, its longest row, and the most that a sum is off 1.

    `used` is (states, actions). The rows of other pairs are emptied, whatever they held.
    """
    states = len(used)
    matrix = _matrix(given, *used.shape)
    used = used.ravel()
    if matrix.dtype == np.float64 and len(matrix.indptr) == len(used) + 1:
        chances = matrix.data.copy() if scipy.sparse.issparse(given) else matrix.data
        rows = Rows(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), chances)
        longest, excess = _survey(*rows, used, states)
        if excess <= EXACT and (matrix.indices.itemsize == 4 or _is_whole(matrix)):
            return rows, longest, excess
    rows = _tidied(matrix.copy(), used, describe)
    return rows, *_survey(*rows, used, states)


def _matrix(given: Any, states: int, actions: int) -> Any:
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
    return source.tocsr() if is_sparse else _compressed(source.reshape(shape))


def _compressed(dense: Floats) -> Sparse:
    """Return a dense matrix's non-zero entries, several times faster than SciPy does."""
    kept = dense != 0
    starts = np.append(0, np.count_nonzero(kept, axis=1).cumsum()).astype(np.int32)
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)
    parts = (dense.ravel(), columns.ravel()) if kept.all() else (dense[kept], columns[kept])
    return scipy.sparse.csr_array((*parts, starts), shape=dense.shape)


def _is_whole(matrix: Sparse) -> bool:
    """Tell whether 64-bit indices lost nothing when they were narrowed."""
    return all(not np.bitwise_or.reduce(part) >> 31 for part in (matrix.indptr, matrix.indices))


def _tidied(matrix: Sparse, used: Flags, describe: Callable[[int], str]) -> Rows:
    """Sort, merge and rescale the rows in place, or say what is wrong with them."""
    try:
        matrix.check_format()
    except ValueError as error:
        raise ModelError(f"the sparse transitions are malformed: {error}") from None
    matrix.data = numbers(matrix.data, "transitions")
    matrix.data[(~used).repeat(np.diff(matrix.indptr))] = 0
    matrix.has_canonical_format = matrix.has_sorted_indices = False
    matrix.sum_duplicates()
    check_entries(
        matrix.data, lambda at: describe(int(matrix.indptr.searchsorted(at, "right")) - 1)
    )
    sums = np.where(used, np.asarray(matrix @ np.ones(matrix.shape[1])), 1.0)
    if (by := divisors(sums, describe)) is not None:
        matrix.data /= by.repeat(np.diff(matrix.indptr))
    matrix.eliminate_zeros()
    return Rows.of(matrix)


@kernel
def _survey(
    starts: Indices, columns: Indices, chances: Floats, used: Flags, states: int
) -> tuple[int, float]:
    """Return the longest row and the most that a sum is off, which is infinite if one is untidy."""
    longest: Any = starts[0]
    excess = 0.0
    tidy = starts[0] == 0 and starts[len(used)] == len(columns) == len(chances)
    for row in range(len(used)):
        if not (tidy and starts[row] <= starts[row + 1] <= len(columns)):
            return longest, np.inf
        total, before = -1.0 * used[row], -1
        for at in range(starts[row], starts[row + 1]):
            tidy &= (chances[at] > 0) & (columns[at] > before) & used[row]
            total, before = total + chances[at], columns[at]
        tidy &= before < states
        if abs(total) > excess:
            excess = abs(total)
        if starts[row + 1] > starts[row] + longest:
            longest = starts[row + 1] - starts[row]
    return longest, excess if tidy else np.inf
