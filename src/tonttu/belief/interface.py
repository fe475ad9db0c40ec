"""What all filters share: their methods, and the result of following a continuous state."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tonttu.belief.bayes import Floats
from tonttu.core import InputError


@runtime_checkable
class Filter(Protocol):
    """A belief that actions move and readings sharpen. After an error it is as it was."""

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the probability, or density, of all the readings so far."""

    def predict(self, action: Any = None) -> None:
        """Move the belief one step on."""

    def update(self, reading: Any) -> None:
        """Condition the belief on a reading. None is a missing one."""

    def filter(self, readings: Any, *, actions: Any = None, advance: bool = False) -> Any:
        """Predict, then update, for each reading, and return the belief after each.

        The filter stays as it is, unless `advance` moves it to the last of them.
        """


@dataclass(frozen=True, eq=False)
class Track:
    """The mean and the covariance of a continuous state at each step."""

    means: Floats  # (steps, states)
    log_likelihood: float  # Of these readings, given the belief before them.
    _distinct: Floats = field(repr=False)  # One that has settled is held once.
    _rows: NDArray[np.intp] = field(repr=False)
    _are_roots: bool = field(default=True, repr=False)  # Or else covariances.

    @cached_property
    def covariances(self) -> Floats:
        """The covariances, as (steps, states, states)."""
        return self._squared()[self._rows]

    @cached_property
    def deviations(self) -> Floats:
        """The standard deviations, as (steps, states)."""
        return np.sqrt(self._squared().diagonal(axis1=1, axis2=2))[self._rows]

    def _squared(self) -> Floats:
        return self._distinct.mT @ self._distinct if self._are_roots else self._distinct


def is_missing(reading: Any) -> bool:
    """Tell whether a reading, or one part of it, is None or NaN."""
    return reading is None or (isinstance(reading, float | np.floating) and math.isnan(reading))


def per_step(values: Any, steps: int, what: str) -> Sequence[Any]:
    """Return one of `values` for each step, or None for each if there are none."""
    if values is None:
        return [None] * steps
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"{what} must be a sequence, with one for each reading")
    if len(values) != steps:
        raise InputError(f"{steps} readings need as many {what}, not {len(values)}")
    return list(values)


@contextmanager
def naming_step(done: Sequence[Any]) -> Iterator[None]:
    """Add to an error the step that it arose at. `done` gains an item as each step ends."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"at step {len(done)}, {error.fault}") from None
