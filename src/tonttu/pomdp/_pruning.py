"""Finding the vectors that are best for some belief, by linear programs."""

import time

import highspy
import numpy as np

from tonttu.pomdp.model import Floats, Indices


class OutOfTime(Exception):
    """The deadline passed in the middle of a step."""


class Surface:
    """The highest of some vectors at each belief, and the program that finds where one is higher.

    For a vector a, it maximises a.b - v over beliefs b, with v >= k.b for each k of the surface.
    Only the objective changes with a, so each solve begins from the last one's basis.
    """

    def __init__(self, among: Floats, deadline: float) -> None:
        states = among.shape[1]
        self._centre, self._deadline = among.mean(axis=0), deadline
        self._scale = float(np.abs(among - self._centre).max()) or 1.0
        self._vectors = np.empty((0, states))
        self._columns = np.arange(states + 1, dtype=np.int32)
        self._program = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in _OPTIONS.items():
            self._program.setOptionValue(option, value)
        least = np.append(np.zeros(states), -np.inf)
        self._program.addVars(states + 1, least, np.full(states + 1, np.inf))
        self._program.addRow(1, 1, states, self._columns[:-1], np.ones(states))

    def add(self, vector: Floats) -> None:
        """Raise the surface to a vector."""
        self._vectors = np.vstack([self._vectors, vector])
        self._program.addRow(-np.inf, 0, len(self._columns), self._columns, self._row(vector))

    def compare(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return the belief at which `vector` is furthest above, and a mixture of the surface.

        No mixture is anywhere above the surface, however inexact the program was, so the most that
        any vector exceeds it by is a true bound. For this vector, that bound is the least.
        """
        if time.monotonic() >= self._deadline:
            raise OutOfTime
        self._program.changeColsCost(len(self._columns), self._columns, -self._row(vector))
        self._program.run()
        found = self._program.getSolution()
        weights = np.abs(np.nan_to_num(found.row_dual[1:])) + 1e-300
        return np.array(found.col_value[:-1]), weights @ self._vectors / weights.sum()

    def _row(self, vector: Floats) -> Floats:
        return np.append((vector - self._centre) / self._scale, -1)


_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}


def prune(vectors: Floats, slack: float, deadline: float) -> Indices:
    """Return the indices of vectors whose surface is within `slack` of that of all.

    This is Lark's filter, except that the mixture which rules out one vector is tried on all.
    """
    surface, kept = Surface(vectors, deadline), []
    left = np.argsort(-vectors.sum(axis=1), kind="stable")
    best = left[0]
    while True:
        if best >= 0:
            kept.append(best)
            surface.add(cover := vectors[best])
        left = left[(vectors[left] - cover).max(axis=1) > slack]
        if not len(left):
            return np.sort(kept)
        belief, cover = surface.compare(vectors[left[0]])
        is_covered = (vectors[left[0]] - cover).max() <= slack
        best = -1 if is_covered else left[(vectors[left] @ belief).argmax()]


def rise(vectors: Floats, over: Floats, deadline: float) -> float:
    """Return at least the most by which the surface of `vectors` is above that of `over`."""
    surface = Surface(np.vstack([vectors, over]), deadline)
    for vector in over:
        surface.add(vector)
    bounds, is_exact = np.full(len(vectors), np.inf), np.zeros(len(vectors), bool)
    while not is_exact[worst := bounds.argmax()]:
        bounds = np.minimum(bounds, (vectors - surface.compare(vectors[worst])[1]).max(axis=1))
        is_exact[worst] = True
    return float(bounds[worst])
