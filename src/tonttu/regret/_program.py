"""A linear or mixed-integer program that HiGHS solves again, from its last basis, as it grows."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from tonttu.core import ModelError
from tonttu.mdp._kernel import Floats


class Program:
    """Maximise a linear objective over variables between `low` and `high`."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        import highspy

        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call,unused-ignore]
        self.highs.silent()
        self.options(
            presolve="off", primal_feasibility_tolerance=1e-9, dual_feasibility_tolerance=1e-9
        )
        self.options(small_matrix_value=1e-12)  # It would drop coefficients below 1e-9.
        self.highs.addVars(np.size(low), np.asarray(low, float), np.asarray(high, float))

    def options(self, **options: object) -> None:
        """Set HiGHS's options by name."""
        for name, value in options.items():
            self.highs.setOptionValue(name, value)

    def add_rows(self, matrix: Any, low: ArrayLike = -np.inf, high: ArrayLike = np.inf) -> None:
        """Require `low <= matrix @ variables <= high`. The matrix is dense or sparse."""
        count = matrix.shape[0]
        ends = np.zeros(count) + low, np.zeros(count) + high
        self.highs.addRows(count, *ends, *_compressed(matrix))

    def add_columns(self, matrix: Floats) -> None:
        """Add a variable, at least 0, for each row of `matrix`, which holds its coefficients."""
        zeros = np.zeros(len(matrix))
        self.highs.addCols(len(matrix), zeros, zeros, zeros + np.inf, *_compressed(matrix))

    def run(self, objective: Floats) -> str:
        """Solve for an objective over the first variables, and return HiGHS's name of the end."""
        size = np.abs(objective).max() or 1.0
        self.highs.changeColsCost(len(objective), np.arange(len(objective)), -objective / size)
        self.highs.run()
        if self.highs.getModelStatus().name in ("kUnknown", "kNotset", "kSolveError"):
            self.highs.clearSolver()  # The old basis has become ill-conditioned.
            self.highs.run()
        return str(self.highs.getModelStatus().name)

    def maximise(self, objective: Floats) -> Floats:
        """Return the best values of the variables, in a program known to have some."""
        if (status := self.run(objective)) != "kOptimal":
            raise ModelError(
                f"a linear program ended with the status {status[1:]}; "
                "bring the features and weights to sizes that are closer to each other"
            )
        return self.values

    @property
    def values(self) -> Floats:
        """The variables in the last solution."""
        return np.array(self.highs.getSolution().col_value)

    @property
    def duals(self) -> Floats:
        """How hard each row presses on the last solution."""
        return np.asarray(np.abs(self.highs.getSolution().row_dual))


def _compressed(matrix: Any) -> tuple[int, Any, Any, Any]:
    if not isinstance(matrix, np.ndarray):
        rows = scipy.sparse.csr_array(matrix)
        return rows.nnz, rows.indptr[:-1], rows.indices, rows.data
    row, column = np.nonzero(matrix)
    return len(row), row.searchsorted(np.arange(len(matrix))), column, matrix[row, column]
