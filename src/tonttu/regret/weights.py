"""The polytope in which the unknown weights lie.

A *point* is the weights followed by a 1, which weighs the known reward. A *cut* c, of the same
length, keeps the points p with c·p <= 0.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import ModelError
from tonttu.core.distributions import numbers
from tonttu.mdp._kernel import Floats
from tonttu.mdp.names import Names, position
from tonttu.regret._program import Program

LARGEST = 1e12
_SLACK = 1e-9  # Cuts that miss each other by less than this share of their size still meet.


class Conflict(ModelError):
    """No weights fit. `conflicting` names a set that conflicts, with no member to spare."""

    conflicting: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Constraint:
    """`at_least <= coefficients · weights <= at_most`, by an array or a mapping of weight names."""

    coefficients: Mapping[Any, float] | ArrayLike
    _: KW_ONLY
    at_least: float = -np.inf
    at_most: float = np.inf
    name: str = ""


class Weights:
    """Bounds and linear constraints on named weights, checked to be neither empty nor unbounded.

    >>> Weights(["cold"], [0], [1], [Constraint({"cold": 1}, at_least=2, name="hates cold")])
    Traceback (most recent call last):
    tonttu.regret.weights.Conflict: no reward fits all of these: hates cold; 'cold' is at most 1
    """

    def __init__(
        self, names: Names, low: Any, high: Any, constraints: Iterable[Constraint] = ()
    ) -> None:
        self.names = names
        self._stated = self._bounds(low, "low", -np.inf), self._bounds(high, "high", np.inf)
        self.low, self.high = self._stated  # A box around the polytope, (weights,) each.
        self.cuts: Floats = np.zeros((0, len(names) + 1))
        self.labels: tuple[str, ...] = ()  # One for each cut.
        self.is_box = True
        cuts, labels = [], []
        for at, constraint in enumerate(constraints):
            label = str(constraint.name or f"constraint {at + 1}")
            for cut in self._cuts_of(constraint, label):
                cuts.append(cut)
                labels.append(label)
        self._take(np.reshape(cuts, (-1, len(names) + 1)), labels)
        self._close()

    def cut(self, cuts: Floats, labels: Sequence[str]) -> Self:
        """Return the part that is left by (cuts, weights + 1) more cuts, or raise `Conflict`."""
        other = copy.copy(self)
        for cached in "_program", "centre":
            vars(other).pop(cached, None)
        other._take(cuts, labels)
        return other

    def is_cut_from(self, other: "Weights") -> bool:
        """Tell whether this polytope was made by cutting `other`."""
        cuts = self.cuts[: len(other.cuts)]
        return self._stated is other._stated and np.array_equal(cuts, other.cuts)

    def vector(self, given: Any, what: str, missing: float = 0.0) -> Floats:
        """Return a number for each weight, from a mapping by name, an array or one for all."""
        count = len(self.names)
        if isinstance(given, Mapping):
            vector, values = np.full(count, missing), numbers([*given.values()], what)
            if values.ndim != 1:
                raise ModelError(f"{what} must map each weight to one number")
            vector[[position(self.names, name, "weight") for name in given]] = values
        elif (vector := numbers(given, what)).ndim == 0:
            vector = np.full(count, vector)
        if vector.size != count:
            raise ModelError(f"{what} must have {count} numbers, not {vector.size}")
        if not (fit := (np.abs(vector.ravel()) <= LARGEST) | (vector.ravel() == missing)).all():
            at = int(fit.argmin())
            raise ModelError(
                f"{what} has {vector.flat[at]:g} for {self.names[at]!r}; "
                f"it must be a number within ±{LARGEST:g}"
            )
        return vector.ravel()

    def best(self, directions: Floats) -> Floats:
        """Return the point that goes furthest in each of (directions, weights + 1)."""
        points = np.ones(directions.shape)
        if self.is_box:
            points[:, :-1] = np.where(directions[:, :-1] > 0, self.high, self.low)
            return points
        for point, direction in zip(points, directions, strict=True):
            point[:-1] = self._program.maximise(direction[:-1])
        return points

    def extent(self, directions: Floats) -> tuple[Floats, Floats]:
        """Return the least and the most of `direction · point`, for each direction."""
        least, most = (np.vecdot(self.best(sign * directions), directions) for sign in (-1, 1))
        return least, most

    def holds(self, points: Floats) -> Any:
        """Tell which of (points, weights + 1) lie inside."""
        weights, slack = points[:, :-1], _SLACK * np.maximum(-self.low, self.high)
        inside = ((weights >= self.low - slack) & (weights <= self.high + slack)).all(axis=1)
        if self.is_box:
            return inside
        return inside & (points @ self.cuts.T <= _SLACK * np.abs(points) @ np.abs(self.cuts.T)).all(
            1
        )

    @cached_property
    def centre(self) -> Floats:
        """A point in the middle: the mean of those at which each weight is least and most."""
        if self.is_box:
            return np.append((self.low + self.high) / 2, 1)
        axes = np.eye(len(self.low), len(self.low) + 1)
        return np.asarray(self.best(np.vstack([axes, -axes])).mean(axis=0))

    def program(self, extra_low: ArrayLike = (), extra_high: ArrayLike = ()) -> Program:
        """Return a program over the weights, followed by extra variables with those bounds."""
        program = Program(np.append(self.low, extra_low), np.append(self.high, extra_high))
        program.add_rows(self.cuts[:, :-1], high=-self.cuts[:, -1])
        return program

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_program"}

    @cached_property
    def _program(self) -> Program:
        return self.program()

    def _called(self, at: int) -> str:
        name = self.names[at]
        return f"weight {name}" if isinstance(name, int) else repr(name)

    def _bounds(self, given: Any, side: str, missing: float) -> Floats:
        return self.vector(missing if given is None else given, f"the {side} bound", missing)

    def _cuts_of(self, constraint: Constraint, label: str) -> list[Floats]:
        row = self.vector(constraint.coefficients, label)
        ends = numbers([constraint.at_least, constraint.at_most], f"the limits of {label}")
        given = ends != [-np.inf, np.inf]
        if ends.shape != (2,) or not given.any() or not (np.abs(ends[given]) <= LARGEST).all():
            raise ModelError(f"{label} needs at_least or at_most, a number within ±{LARGEST:g}")
        sides = zip((-1, 1), ends, strict=True)
        return [sign * np.append(row, -end) for sign, end in sides if np.isfinite(end)]

    def _take(self, cuts: Floats, labels: Sequence[str]) -> None:
        """Add cuts, of which those on a single weight also shrink the box."""
        sizes = np.abs(cuts[:, :-1]).max(axis=1, keepdims=True, initial=0)
        cuts = cuts / np.where(sizes, sizes, 1)
        self.cuts, self.labels = np.vstack([self.cuts, cuts]), (*self.labels, *labels)
        low, high = self.low.copy(), self.high.copy()
        for cut in cuts:
            if len(used := np.flatnonzero(cut[:-1])) != 1:
                self.is_box &= not len(used) and bool(cut[-1] <= 0)
            elif cut[used[0]] > 0:
                high[used] = np.minimum(high[used], -cut[-1])
            else:
                low[used] = np.maximum(low[used], cut[-1])
        if not self.is_box or (low > high).any():
            self._check_room()
        self.low, self.high = np.minimum(low, high), high

    def _check_room(self) -> None:
        """Loosen every cut by the least amount that leaves a point. Its duals name a conflict."""
        count, (low, high) = len(self.names), self._stated
        ends = np.append(low, -high)
        stated = np.flatnonzero(np.isfinite(ends))
        walls = np.zeros((len(stated), count + 1))
        walls[np.arange(len(stated)), stated % count] = np.where(stated < count, -1, 1)
        walls[:, -1] = ends[stated]
        cuts = np.vstack([self.cuts, walls])
        program = Program(np.append(np.full(count, -np.inf), 0), np.full(count + 1, np.inf))
        # HiGHS's tolerance is absolute, so the smaller offsets are brought to a size of about 1.
        sizes = np.abs(cuts[cuts[:, -1] != 0, -1])
        offsets = cuts[:, -1] / (
            max(np.quantile(sizes, 0.25), sizes.max() / 1e12) if len(sizes) else 1
        )
        program.add_rows(np.column_stack([cuts[:, :-1], -np.ones(len(cuts))]), high=-offsets)
        loosened = program.maximise(-np.eye(1, count + 1, count)[0])[-1]
        if loosened <= _SLACK * (program.duals @ np.abs(offsets)):
            return
        labels = [*self.labels]
        for at in stated.tolist():
            limit = f"least {low[at]:g}" if at < count else f"most {high[at - count]:g}"
            labels.append(f"{self._called(at % count)} is at {limit}")
        named = tuple(dict.fromkeys(labels[at] for at in np.flatnonzero(program.duals > 1e-9)))
        error = Conflict(f"no reward fits all of these: {'; '.join(named)}")
        error.conflicting = named
        raise error

    def _close(self) -> None:
        """Find the bounds that the constraints imply, where none was given."""
        for sign, ends, way in (-1, self.low, "fall"), (1, self.high, "grow"):
            for at in np.flatnonzero(np.isinf(ends)).tolist():
                if self._program.run(sign * np.eye(1, len(ends), at)[0]) == "kOptimal":
                    ends[at] = self._program.values[at]
                    continue
                naming = dict.fromkeys(self.labels[row] for row in np.flatnonzero(self.cuts[:, at]))
                raise ModelError(
                    f"the rewards are unbounded: {self._called(at)} can {way} for ever"
                    + (f" in spite of {'; '.join(naming)}" if naming else "")
                    + f". Give it a {'low' if sign < 0 else 'high'} bound"
                )
