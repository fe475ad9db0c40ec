"""Checking the vectors, matrices and covariances of continuous models."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief._products import kernel
from tonttu.belief.bayes import Floats
from tonttu.core import InputError, ModelError

FLOAT = np.dtype(np.float64)

_ROUNDING = 1e-9  # How far a correlation matrix may be from symmetric, or from positive.


def floats(values: Any, what: str, error: type[InputError] = InputError) -> Floats:
    """Return a C-ordered float copy of `values`. None and masked entries become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):  # pandas has its own NA.
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind in "fiubO":
            return array.astype(np.float64, order="C")
    except (TypeError, ValueError):
        pass
    raise error(f"{what} must be real numbers, in rows of equal length")


def shaped(
    values: Any, shape: tuple[int, ...], what: str, error: type[InputError] = InputError
) -> Floats:
    """Return `values` with `shape`, where -1 is any length. Axes of length 1 may be left out."""
    array = floats(values, what, error)
    if array.shape == shape:
        return array
    if not array.ndim and shape == (1,):
        return array[None]
    known = math.prod([length for length in shape if length >= 0])
    full = tuple(array.size // max(known, 1) if length < 0 else length for length in shape)
    if [n for n in array.shape if n != 1] == [n for n in full if n != 1] or (
        not array.size and 0 in full
    ):
        is_transposed = array.ndim == len(shape) > 1 and array.shape != full
        if not is_transposed:
            return array.reshape(full)
    wanted = str(shape).replace("-1", "any")
    raise error(f"{what} must have shape {wanted}, not {array.shape}")


def borrowed(
    values: Any, shape: tuple[int, ...], what: str, error: type[InputError] = InputError
) -> Floats:
    """Return what `shaped` does, but without a copy if none is needed. Leave it unchanged."""
    is_plain = type(values) is np.ndarray and values.dtype is FLOAT
    if is_plain and values.shape == shape and values.flags.carray:
        return values  # type: ignore[no-any-return]
    return shaped(values, shape, what, error)


def finite(
    values: Any, shape: tuple[int, ...], what: str, error: type[InputError] = ModelError
) -> Floats:
    """Return `values` with `shape`, and refuse NaN and infinities."""
    array = shaped(values, shape, what, error)
    if not np.isfinite(array).all():
        at = np.argwhere(~np.isfinite(array))[0].tolist()
        raise error(f"{what} must be finite, but has {array[tuple(at)]} at {at}")
    return array


def covariance_root(values: ArrayLike, size: int, what: str) -> Floats:
    """Return an upper triangle U such that U.T @ U is the covariance `values`.

    One number, or a vector, gives the variances of independent parts.
    """
    given = floats(values, what, ModelError)
    root = np.zeros((size, size))
    if given.shape in ((), (size,)):
        root.flat[:: size + 1] = given
        given = root.copy()
    if given.shape == root.shape and _cholesky(given, root):
        return root
    matrix = finite(given, (size, size), what)
    variances = matrix.diagonal()
    if variances.min() < 0:
        at = int(variances.argmin())
        raise ModelError(f"{what} is not positive: its variance {at} is {variances[at]:g}")
    # Judging correlations keeps a part in small units from hiding behind one in large units.
    scales = np.sqrt(np.where(variances > 0, variances, 1.0))
    correlations = matrix / scales / scales[:, None]
    skew = np.abs(correlations - correlations.T)
    if skew.max() > _ROUNDING:
        row, column = divmod(int(skew.argmax()), size)
        raise ModelError(
            f"{what} is not symmetric: it has {matrix[row, column]:g} at [{row}, {column}] "
            f"and {matrix[column, row]:g} at [{column}, {row}]"
        )
    spreads, directions = np.linalg.eigh(correlations)
    if spreads[0] < -_ROUNDING:
        raise ModelError(f"{what} is not positive: its covariances are too large for its variances")
    is_real = spreads > 1e-15 * size * spreads[-1]
    root[:] = 0
    if is_real.all():
        root[:] = np.linalg.cholesky(correlations).T
    elif is_real.any():
        rows = directions[:, is_real].T * np.sqrt(spreads[is_real, None])
        root[: len(rows)] = np.linalg.qr(rows, mode="r")
    root *= np.sqrt(variances)
    return root


@kernel
def _cholesky(matrix: Floats, root: Floats) -> bool:
    """Write the root of a covariance that is plainly sound, or tell that it needs a closer look."""
    for row in range(len(matrix)):
        variance, scale = matrix[row, row], 0.0
        for column in range(row, len(matrix)):
            rest = entry = matrix[row, column]
            for earlier in range(row):
                rest -= root[earlier, row] * root[earlier, column]
            if column == row and rest > _ROUNDING * variance > 0:
                scale = 1 / math.sqrt(rest)
            is_mirrored = abs(entry - matrix[column, row]) <= 1e-12 * abs(entry)
            if not (is_mirrored and (scale > 0 or entry == rest == 0)):
                return False
            root[row, column] = rest * scale
    return True
