"""Checks that every probabilistic model shares. This module imports NumPy; `core` does not."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.core.errors import ModelError

SLACK = 1e-5  # A row this close to 1 was rounded when it was written, and is rescaled.
EXACT = 1e-12  # A row this close to 1 is kept digit for digit.


def numbers(values: ArrayLike, what: str) -> NDArray[np.float64]:
    """Return a C-ordered float copy of `values`, which errors call `what`."""
    try:
        return np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise ModelError(f"{what} must be real numbers, in rows of equal length") from None


def labels(names: Iterable[Hashable] | None, count: int, what: str) -> Sequence[Hashable]:
    """Return `count` distinct names for `what`: those given, or else their indices."""
    if names is None or (isinstance(names, range) and names == range(count)):
        return range(count)
    given = tuple(names)
    if len(given) != count:
        raise ModelError(f"the model has {count} {what}, but {len(given)} are named")
    if len(set(given)) < count:
        raise ModelError(f"two {what} are named {Counter(given).most_common(1)[0][0]!r}")
    return given


def check_entries(entries: NDArray[np.float64], row_of: Callable[[int], str]) -> None:
    """Refuse what is no probability. `row_of` describes the row that holds a flat index."""
    if entries.size and not (entries.min() >= 0 and entries.max() <= 1e300):
        at = int(np.argmin((entries >= 0) & (entries <= 1e300)))
        raise ModelError(f"{row_of(at)} include {entries.flat[at]:g}, which is not a probability")


def divisors(sums: NDArray[np.float64], row: Callable[[int], str]) -> NDArray[np.float64] | None:
    """Return what to divide each row by, or None if all sum to 1. `row` describes a row."""
    off = np.abs(sums - 1)
    if off.max() > SLACK + EXACT:
        at = int(np.argmax(off > SLACK + EXACT))
        raise ModelError(f"{row(at)} sum to {sums.flat[at]:.7g}, not 1")
    return np.where(off > EXACT, sums, 1.0) if off.max() > EXACT else None


def distributions(rows: NDArray[np.float64], row: Callable[[int], str]) -> NDArray[np.float64]:
    """Check in place that the last axis holds distributions, and return `rows` frozen.

    >>> distributions(np.array([[1, 0], [0.4, 0.5]]), lambda row: f"transitions from {row}")
    Traceback (most recent call last):
    tonttu.core.errors.ModelError: transitions from 1 sum to 0.9, not 1
    """
    check_entries(rows, lambda at: row(at // rows.shape[-1]))
    if (sums := divisors(rows.sum(axis=-1, keepdims=True), row)) is not None:
        rows /= sums
    rows.flags.writeable = False
    return rows
