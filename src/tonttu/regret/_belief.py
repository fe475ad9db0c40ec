"""What the weights are likely to be, given answers that may be wrong, as a cloud of points.

Sequential Monte Carlo: new evidence is phased in so that half of the cloud survives each stage, and
Metropolis moves along the differences between points then spread the survivors out again.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tonttu.core import InputError
from tonttu.mdp._kernel import Floats
from tonttu.regret.weights import Weights

Prior = Callable[[Floats], Floats]  # From (points, weights) to their log densities.

POINTS = 2000
_FEWEST = 100  # With fewer points left inside the polytope, the cloud begins again.
_STAGES = 200


class Evidence(NamedTuple):
    """The claim that `low <= direction · point <= high`."""

    direction: Floats
    low: float
    high: float
    doubt: float  # The log of how much less likely the answer is where the claim is false.


class Belief:
    """(points, weights + 1) drawn from the prior within a polytope, given the evidence."""

    def __init__(self, weights: Weights, prior: Prior | None, rng: np.random.Generator) -> None:
        self._weights, self._prior, self._rng = weights, prior, rng
        self._evidence: Sequence[Evidence] = ()
        self._begin()

    def update(self, weights: Weights, evidence: Sequence[Evidence]) -> None:
        """Take a polytope cut from the last one, and evidence that extends the last."""
        if weights is not self._weights:
            self._weights, inside = weights, weights.holds(self.points)
            is_plain = weights.is_box and not (self._prior or self._evidence)
            if is_plain or inside.sum() < _FEWEST:
                self._begin()
            else:
                self._resample(1.0 * inside)
                self._move(self._density(self._evidence))
        if len(evidence) > len(self._evidence):
            self._phase_in(self._density(self._evidence), _fit(evidence[len(self._evidence) :]))
            self._evidence = evidence

    def _begin(self) -> None:
        weights, self._evidence = self._weights, ()
        if weights.is_box:
            drawn = self._rng.uniform(weights.low, weights.high, (POINTS, len(weights.low)))
            self.points: Floats = np.column_stack([drawn, np.ones(POINTS)])
        else:
            spanning = self._spanning()
            self.points = self._rng.dirichlet(np.full(len(spanning), 0.5), POINTS) @ spanning
            self.points[:, -1] = 1
            for _ in range(4):
                self._move(_fit(()))
        if self._prior:
            self._phase_in(_fit(()), self._density(()))

    def _spanning(self) -> Floats:
        """Return points that span the polytope: each pair is extreme across the pairs before."""
        weights = self._weights
        across, found = np.diag(1.0 * (weights.low < weights.high)), [weights.centre[None]]
        widths = np.where(weights.low < weights.high, weights.high - weights.low, 1)
        for _ in range(int(across.sum())):
            direction = across @ self._rng.normal(size=len(across))
            ends = weights.best(np.outer([1, -1], np.append(direction / widths, 0)))
            step = across @ ((ends[0] - ends[1])[:-1] / widths)
            step = step if np.abs(step).max() > 1e-9 else direction
            across -= np.outer(step, step) / (step @ step)
            found.append(ends)
        return np.vstack(found)

    def _density(self, evidence: Sequence[Evidence]) -> Prior:
        fit, prior = _fit(evidence), self._prior
        return (lambda points: fit(points) + prior(points[:, :-1])) if prior else fit

    def _phase_in(self, old: Prior, new: Prior) -> None:
        share = 0.0
        for stage in range(_STAGES):
            logs, step = new(self.points), 1 - share
            if not np.isfinite(logs.max()):
                raise InputError("the prior must give a finite log density to some of the weights")
            logs, possible = logs - logs.max(), np.isfinite(logs).sum()
            while stage < _STAGES - 1 and np.exp(step * logs).sum() < 0.4 * possible:
                step *= 0.7
            self._resample(np.exp(step * logs))
            share += step
            self._move(lambda points, share=share: old(points) + share * new(points))  # type: ignore[misc]
            if share >= 1 - 1e-12:
                return

    def _resample(self, odds: Floats) -> None:
        marks = (np.arange(POINTS) + self._rng.random()) / POINTS * odds.sum()
        self.points = self.points[odds.cumsum().searchsorted(marks).clip(max=POINTS - 1)]

    def _move(self, density: Prior) -> None:
        points, rng, count = self.points, self._rng, len(self._weights.low)
        logs = density(points)
        for turn in range(12 + min(count, 50) * 2):
            steps = points[rng.permutation(POINTS)] - points[rng.permutation(POINTS)]
            if turn % 2:  # A few weights at a time can take long steps, however many there are.
                steps[:, rng.permutation(count)[1 + count // 25 :]] = 0
            else:
                steps *= np.where(
                    rng.random(POINTS) < 0.1, 1, 2 * rng.random(POINTS) / count**0.75
                )[:, None]
            steps += points
            inside = np.flatnonzero(self._weights.holds(steps))
            proposed = density(steps[inside])
            taken = proposed > logs[inside] - rng.exponential(size=len(inside))
            points[inside[taken]], logs[inside[taken]] = steps[inside[taken]], proposed[taken]


def _fit(evidence: Sequence[Evidence]) -> Prior:
    """Return the function that gives each point's log likelihood."""
    if not evidence:
        return lambda points: np.zeros(len(points))
    directions, low, high, doubts = map(np.array, zip(*evidence, strict=True))

    def fit(points: Floats) -> Floats:
        along = points @ directions.T
        return np.asarray(((along < low) | (along > high)) @ -doubts)

    return fit
