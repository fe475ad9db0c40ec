"""Rates that change with experience."""

import math
from dataclasses import dataclass
from numbers import Real

from tonttu.core import InputError

SHAPES = ("harmonic", "exponential", "linear")


@dataclass(frozen=True, slots=True)
class Decay:
    """A rate that goes from `start` towards `end`, and is half way there after `half_life` visits.

    After n half-lives, the share of the way that is left is 1 / (1 + n) if `shape` is harmonic,
    2 ** -n if it is exponential, and 1 - n / 2 down to 0 if it is linear.
    """

    start: float
    end: float
    half_life: float
    shape: str = "harmonic"

    def __post_init__(self) -> None:
        for number in self.start, self.end, self.half_life:
            if not (isinstance(number, Real) and 0 <= number < math.inf):
                raise InputError(f"a rate's numbers must be finite and 0 or more, not {number!r}")
        if not self.half_life:
            raise InputError("a half-life must be above 0")
        if self.shape not in SHAPES:
            raise InputError(f"the shape must be one of {', '.join(SHAPES)}, not {self.shape!r}")


@dataclass(frozen=True, slots=True)
class Softmax:
    """Exploration that takes each action with a chance proportional to exp(value / temperature)."""

    temperature: float | Decay


def as_decay(rate: float | Decay, what: str, most: float = 1.0) -> Decay:
    """Return a constant or a schedule as a schedule that stays within `most`."""
    decay = rate if isinstance(rate, Decay) else Decay(rate, rate, 1.0)
    if max(decay.start, decay.end) > most:
        raise InputError(f"{what} must stay from 0 to {most:g}, not be {rate}")
    return decay
