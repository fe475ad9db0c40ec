"""Questions and their answers. Every answer places the weights on one side of a plane."""

import json
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError
from tonttu.mdp._kernel import Floats
from tonttu.regret.problem import Problem


class Answer(StrEnum):
    """To a bound question, `FIRST` is yes and `SECOND` is no."""

    FIRST = "first"
    SECOND = "second"
    NO_PREFERENCE = "no preference"
    SKIP = "skip"


@dataclass(frozen=True, slots=True, eq=False)
class Question:
    """Is `first` better than `second`, if it costs `price` more?

    The two are amounts of each feature, as mappings by name or arrays, and the price is in the
    units of the known reward. So the first is better if `weights · (first - second) >= price`.
    "No preference" means that the two sides are within `margin`. `about` is any JSON data.
    """

    first: Mapping[Any, float] | ArrayLike
    second: Mapping[Any, float] | ArrayLike = 0.0
    price: float = 0.0
    _: KW_ONLY
    text: str = ""
    kind: str = "comparison"
    margin: float | None = None
    about: Any = None

    def direction(self, problem: Problem) -> Floats:
        """Return d, such that the first is better at the points p with d·p >= 0."""
        if not (isinstance(self.price, Real) and math.isfinite(self.price)):
            raise InputError(f"a question's price must be a finite number, not {self.price!r}")
        first, second = self._amounts(problem)
        return np.append(first - second, -self.price)

    def checked(self, problem: Problem) -> Self:
        """Return the question as it will be after saving, or raise `InputError`."""
        self.direction(problem)
        margin = self.margin
        if margin is not None and not (isinstance(margin, Real) and 0 < margin < math.inf):
            raise InputError(f"a question's margin must be a number above 0, not {margin!r}")
        if not isinstance(self.text, str) or not isinstance(self.kind, str):
            raise InputError("a question's text and kind must be text")
        try:
            about = json.loads(json.dumps(self.about, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"what a question is about must be JSON data: {error}") from None
        first, second = self._amounts(problem)
        margin = None if margin is None else float(margin)
        return replace(
            self, first=first, second=second, price=float(self.price), margin=margin, about=about
        )

    def _amounts(self, problem: Problem) -> tuple[Floats, Floats]:
        vector = problem.weights.vector
        return vector(self.first, "the first choice"), vector(self.second, "the second choice")


@dataclass(frozen=True, slots=True, eq=False)
class Reply:
    """One entry in the history of an interview."""

    question: Question
    answer: Answer
    slip: float  # The chance that it is wrong.
    asked: bool = True  # False for outside evidence.
