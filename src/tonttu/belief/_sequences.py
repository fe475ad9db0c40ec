"""Checking readings and actions, and giving them the one form that the kernels take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief._passes import Integers
from tonttu.core import InputError


def readings(seen: ArrayLike, symbols: Sequence[int]) -> Integers:
    """Return (steps, sensors) readings for sensors with that many `symbols` each."""
    array, sensors = _integers(seen, "readings"), len(symbols)
    if array.ndim == 1 and (sensors == 1 or not array.size):
        array = array.reshape(-1, sensors)
    if array.ndim != 2 or array.shape[1] != sensors:
        raise InputError(
            f"readings must have shape (steps, {sensors}), a column for each sensor, "
            f"not {array.shape}"
        )
    if array.size and (array.min() < -1 or array.max() >= min(symbols)):
        wrong = (array < -1) | (array >= np.array(symbols))
        if wrong.any():
            step, sensor = divmod(int(wrong.argmax()), sensors)
            raise InputError(
                f"sensor {sensor} reads {array[step, sensor]} at step {step}, but its symbols "
                f"are 0 to {symbols[sensor] - 1}, and -1 marks a missing reading"
            )
    return _frozen(array, np.int8 if max(symbols) <= 128 else np.int32)


def moves(actions: ArrayLike | None, steps: int, count: int, *, unused: int = 1) -> Integers:
    """Return (steps,) indices of `count` actions. The first `unused` may hold anything."""
    indices = np.zeros(steps, np.int32)
    if actions is None:
        if count > 1:
            raise InputError(f"the model has {count} actions, so say which leads into each step")
        return indices
    array = _integers(actions, "actions")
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
    if _integers(seen[0], "readings").ndim < min(sensors, 2) and np.size(seen[0]):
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


def _integers(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be in rows of equal length") from None
    if array.size and array.dtype.kind not in "biu":
        raise InputError(f"{what} must be integers, not {array.dtype.name}")
    return array


def _frozen(array: NDArray[Any], dtype: type[np.signedinteger]) -> Integers:
    # Numba would compile each kernel again for arrays that differ only in being writable.
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
