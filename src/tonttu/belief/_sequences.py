"""Checking readings and actions, and giving them the one form that the kernels take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief._arrays import floats
from tonttu.belief._passes import Integers
from tonttu.core import InputError


def rows(seen: Any, columns: int) -> NDArray[Any]:
    """Return readings as a (steps, columns) array of numbers. A None fills its row with NaN."""
    if columns > 1 and isinstance(seen, list | tuple):
        seen = [[np.nan] * columns if row is None else row for row in seen]
    array = _numbers(seen, "readings")
    if array.ndim == 1 and (columns == 1 or not array.size):
        array = array.reshape(-1, columns)
    if array.ndim != 2 or array.shape[1] != columns:
        raise InputError(
            f"readings must have shape (steps, {columns}), a column for each sensor, "
            f"not {array.shape}"
        )
    return array


def symbols(array: NDArray[Any], counts: Sequence[int], names: Sequence[int]) -> Integers:
    """Check the columns of sensors with that many symbols each. NaN becomes -1."""
    is_float = array.dtype.kind == "f"
    if is_float:
        array = np.where(np.isnan(array), -1, array)
    if array.size and (is_float or array.min() < -1 or array.max() >= min(counts)):
        wrong = (array < -1) | (array >= np.array(counts))
        if is_float:
            wrong |= array != np.rint(array)
        if wrong.any():
            step, sensor = divmod(int(wrong.argmax()), len(counts))
            raise InputError(
                f"sensor {names[sensor]} reads {array[step, sensor]:g} at step {step}, but its "
                f"readings must be integers from 0 to {counts[sensor] - 1}, or -1 if missing"
            )
    return _frozen(array, np.int8 if max(counts) <= 128 else np.int32)


def moves(actions: ArrayLike | None, steps: int, count: int, *, unused: int = 1) -> Integers:
    """Return (steps,) indices of `count` actions. The first `unused` may hold anything."""
    indices = np.zeros(steps, np.int32)
    if actions is None:
        if count > 1:
            raise InputError(f"the model has {count} actions, so say which leads into each step")
        return indices
    array = _numbers(actions, "actions")
    if array.size and array.dtype.kind == "f":
        raise InputError("actions must be integers")
    if array.shape != (steps,):
        raise InputError(f"actions must have shape ({steps},), one a step, not {array.shape}")
    used = array[unused:]
    if used.size and (used.min() < 0 or used.max() >= count):
        step = unused + int(np.argmax((used < 0) | (used >= count)))
        raise InputError(
            f"the action at step {step} is {array[step]}, but the actions are 0 to {count - 1}"
        )
    indices[unused:] = used
    return indices


def several(seen: Any, actions: Any, sensors: int) -> list[tuple[ArrayLike, ArrayLike | None]]:
    """Pair readings with actions, given one sequence of each or a list of sequences of each."""
    if not isinstance(seen, list | tuple) or not seen:
        return [(seen, actions)]
    first = seen[0]
    is_nested = isinstance(first, list | tuple)
    depth = 1 + max(map(np.ndim, first), default=0) if is_nested else np.ndim(first)
    if depth < min(sensors, 2) and (depth == 0 or len(first)):
        return [(seen, actions)]
    if len(seen) > 1 and all(np.shape(sequence) == (1,) for sequence in seen):
        raise InputError(
            "these readings may be one sequence or many of one step: "
            "pass one flat list, or a list of (1, 1) arrays"
        )
    if actions is None:
        return [(sequence, None) for sequence in seen]
    if len(actions) != len(seen):
        raise InputError(f"{len(seen)} sequences need as many lists of actions, not {len(actions)}")
    return list(zip(seen, actions, strict=True))


def _numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be in rows of equal length") from None
    is_plain = array.dtype.kind in "biuf" and not isinstance(values, np.ma.MaskedArray)
    return array if is_plain else floats(values, what)


def _frozen(array: NDArray[Any], dtype: type[np.signedinteger]) -> Integers:
    # Numba would compile each kernel again for arrays that differ only in being writable.
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
