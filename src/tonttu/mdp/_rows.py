"""Rows of transition probabilities as kernels take them, and the checks that they pass."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import EXACT, check_entries, divisors, numbers
from tonttu.mdp import _dense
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

    @classmethod
    def of_table(cls, table: Floats) -> "Rows":
        """Return a table's non-zero entries, several times faster than SciPy finds them."""
        places, width = np.flatnonzero(table != 0), table.shape[1]
        starts = places.searchsorted(np.arange(0, table.size + 1, width)).astype(np.uint32)
        return cls(starts, (places % width).astype(np.uint32), table.take(places))

    def sparse(self, width: int) -> Sparse:
        """Return a read-only view as a SciPy matrix."""
        parts: Any = self.chances.view(), self.columns.view(np.int32), self.starts.view(np.int32)
        for part in parts:
            part.flags.writeable = False
        return scipy.sparse.csr_array(parts, shape=(len(self.starts) - 1, width))


def checked_transitions(
    given: Any, used: Flags, describe: Callable[[int], str]
) -> tuple[Rows | Floats, int, float]:
    """Return a copy of the transitions, its longest row, and the most that a sum is off 1.

    `used` is (states, actions). The rows of other pairs are emptied, whatever they held. Dense
    input is returned as a table, if that suits it.
    """
    states, actions = used.shape
    is_sparse = scipy.sparse.issparse(given)
    is_ready = type(given) is np.ndarray and given.dtype == np.float64 and given.flags.carray
    source: Any = given if is_sparse or is_ready else numbers(given, "transitions")
    expected = (used.size, states) if is_sparse else (states, actions, states)
    if source.shape != expected:
        raise ModelError(
            f"the rewards have {states} states and {actions} actions, so "
            f"{'sparse' if is_sparse else 'dense'} transitions must have shape {expected}, "
            f"not {source.shape}"
        )
    ENTRIES.check(source.size)
    if not is_sparse:
        table = source.reshape(-1, states)
        return _checked_table(table, used.ravel(), describe, is_ours=not is_ready)
    rows, longest, excess = _checked_rows(source.tocsr(), used.ravel(), describe)
    is_full = len(rows.chances) == used.size * states
    return rows.chances.reshape(-1, states) if is_full else rows, longest, excess


def _checked_rows(
    matrix: Any, used: Flags, describe: Callable[[int], str]
) -> tuple[Rows, int, float]:
    states = matrix.shape[1]
    if matrix.dtype == np.float64 and len(matrix.indptr) == len(used) + 1:
        starts, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        chances = matrix.data.copy()
        longest, excess = _survey(starts, columns, chances, used, states)
        if excess <= EXACT and (matrix.indices.itemsize == 4 or _is_whole(matrix)):
            return Rows(starts, columns[: starts[-1]], chances[: starts[-1]]), longest, excess
    rows = _tidied(matrix.copy(), used, describe)
    return rows, *_survey(*rows, used, states)


def _checked_table(
    table: Floats, used: Flags, describe: Callable[[int], str], *, is_ours: bool
) -> tuple[Rows | Floats, int, float]:
    entries, longest, excess = _dense.survey(table, used)
    if not is_ours and (excess > EXACT or _dense.suits(entries, *table.shape) or not used.all()):
        table, is_ours = table.copy(), True
    if is_ours:
        table[~used] = 0
    if excess > EXACT:
        check_entries(table, lambda at: describe(at // table.shape[1]))
        if (by := divisors(np.where(used, table.sum(axis=1), 1.0), describe)) is not None:
            table /= by[:, None]
        entries, longest, excess = _dense.survey(table, used)
    return table if _dense.suits(entries, *table.shape) else Rows.of_table(table), longest, excess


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
    """Return the longest row and the most that a sum is off, which is infinite if one is untidy.

    Rows that are not `used` are emptied in place.
    """
    longest: Any = starts[0]
    excess, begin, kept = 0.0, starts[0], starts[0]
    tidy = begin == 0 and starts[len(used)] == len(columns) == len(chances)
    for row in range(len(used)):
        end = starts[row + 1]
        if not (tidy and begin <= end <= len(columns)):
            return longest, np.inf
        if used[row]:
            total, before = -1.0, -1
            for at in range(begin, end):
                tidy &= (chances[at] > 0) & (columns[at] > before)
                total, before = total + chances[at], columns[at]
            tidy &= before < states
            if abs(total) > excess:
                excess = abs(total)
            if end > begin + longest:
                longest = end - begin
            if kept < begin:
                for at in range(begin, end):
                    columns[kept + at - begin] = columns[at]
                    chances[kept + at - begin] = chances[at]
            kept = np.uint32(kept + end - begin)
        starts[row + 1], begin = kept, end
    return longest, excess if tidy else np.inf
