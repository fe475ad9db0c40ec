"""The vertices of a polytope, kept up to date as it is cut, by the double description method.

Each vertex carries a bound above on a convex function. A new vertex lies on an old edge, so it
inherits the bound that the edge's ends give by interpolation.
"""

from dataclasses import dataclass

import numpy as np

from tonttu.core import Limit
from tonttu.mdp._kernel import Flags, Floats, Integers

_WAY_OUT = "use fewer weights, or a method that needs no vertices"
FREE = Limit("weights for a method that visits every vertex", 16, _WAY_OUT)
VERTICES = Limit("vertices", 2**17, _WAY_OUT)
_ON = 1e-11  # A vertex this close to a cut, as a share of the terms' size, lies on it.
_BLOCK = 2**22  # The entries in one product of incidences.


@dataclass(frozen=True, slots=True)
class Corners:
    """The vertices, and the faces on which each lies."""

    points: Floats  # (vertices, coordinates)
    upper: Floats  # (vertices,), which whoever learns a better bound may lower.
    faces: Flags  # (vertices, faces)
    dimension: int

    @classmethod
    def of_box(cls, low: Floats, high: Floats) -> "Corners":
        """Return the corners of a box, with infinite bounds."""
        FREE.check(len(free := np.flatnonzero(low < high)))
        steps = np.arange(2 ** len(free))
        gray = steps ^ steps >> 1  # Neighbours in this order differ in one weight.
        is_high = (gray[:, None] >> np.arange(len(free)) & 1).astype(bool)
        points = np.tile(low, (len(steps), 1))
        points[:, free] = np.where(is_high, high[free], low[free])
        return cls(points, np.full(len(steps), np.inf), np.hstack([is_high, ~is_high]), len(free))

    def cut(self, cut: Floats) -> "Corners":
        """Return the corners of the part where `cut · point <= 0`, or of the face nearest to it."""
        beyond = self.points @ cut
        beyond -= max(beyond.min(), 0)
        beyond[np.abs(beyond) <= _ON * (np.abs(self.points).max(axis=0) @ np.abs(cut))] = 0
        if (kept := beyond <= 0).all():
            return self
        inner, outer = self._edges(np.flatnonzero(beyond < 0), np.flatnonzero(~kept))
        VERTICES.check(kept.sum() + len(inner))
        share = beyond[inner] / (beyond[inner] - beyond[outer])
        points = self.points[inner] + share[:, None] * (self.points[outer] - self.points[inner])
        upper = (1 - share) * self.upper[inner] + share * self.upper[outer]
        faces = np.vstack([self.faces[kept], self.faces[inner] & self.faces[outer]])
        on_cut = np.append(beyond[kept] == 0, np.ones(len(inner), bool))
        return Corners(
            np.vstack([self.points[kept], points]),
            np.append(self.upper[kept], upper),
            np.column_stack([faces, on_cut]),
            self.dimension,
        )

    def _edges(self, inner: Integers, outer: Integers) -> Integers:
        """Return (2, edges): the pairs whose common faces hold no third vertex."""
        # Only the outer vertices' faces can be common, and few vertices lie on enough of them.
        shared = self.faces[:, self.faces[outer].any(axis=0)]
        close = shared.sum(axis=1) >= self.dimension - 1
        faces, inner = shared.astype(np.float32), inner[close[inner]]
        pairs, step = [np.zeros((2, 0), np.intp)], max(_BLOCK // int(close.sum()), 1)
        is_simple = np.zeros(len(faces), bool)
        is_simple[close] = self.faces[close].sum(axis=1) == self.dimension
        for begin in range(0, len(outer), step):
            block = outer[begin : begin + step]
            near, far = np.nonzero(faces[inner] @ faces[block].T >= self.dimension - 1)
            pairs.append(np.stack([inner[near], block[far]]))
        found = np.hstack(pairs)
        # At a simple vertex, the count of common faces is proof enough.
        is_edge = is_simple[found[0]] | is_simple[found[1]]
        doubtful = np.flatnonzero(~is_edge)
        for begin in range(0, len(doubtful), step):
            block = doubtful[begin : begin + step]
            common = faces[found[0, block]] * faces[found[1, block]]
            is_edge[block] = (common @ faces[close].T == common.sum(axis=1, keepdims=True)).sum(
                1
            ) == 2
        return found[:, is_edge]
