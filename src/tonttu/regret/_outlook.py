"""What is known after some answers, in the terms that advice and the choice of a question need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tonttu.mdp._kernel import Floats, Integers
from tonttu.regret._planner import Planner
from tonttu.regret.solving import Solution
from tonttu.regret.weights import Weights

_PROBES = 12  # Points of the cloud at which the MDP is solved, in one round.
_ROUNDS = 5
_CONTENDERS = 60
_OUTLINE = 600


@dataclass(frozen=True, slots=True, eq=False)
class Advice:
    """A policy to follow, which loses no more than `bound`, with a chance of `confidence`."""

    policy: Integers  # (states,)
    bound: float
    confidence: float
    weights: Floats  # (weights,): the mean of those that are still likely.


class Outlook:
    """The polytope is all that counts, as every answer is taken to be right."""

    def __init__(
        self,
        planner: Planner,
        weights: Weights,
        solve: Callable[[], Solution],
        draw: Callable[[], Floats],
        rng: np.random.Generator,
        confidence: float,
    ) -> None:
        self.planner, self.weights, self.rng = planner, weights, rng
        self._solve, self._draw = solve, draw
        self.confidence = confidence

    @cached_property
    def solution(self) -> Solution:
        """Minimax regret over the polytope."""
        return self._solve()

    @cached_property
    def cloud(self) -> Floats:
        """(points, weights + 1), equally likely. The planner knows good policies for them."""
        points = self._draw()
        points = points[self.rng.permutation(len(points))]
        for point in points.mean(axis=0), *points[:_PROBES]:
            self.planner.plan(point)
        return points

    @cached_property
    def outline(self) -> Floats:
        """Points on lines between the polytope's vertices, if known, which the cloud misses."""
        witnesses, extremes = self.contest[1], self.solution.vertices
        if extremes is None:
            return self.cloud[:0]
        first, second = extremes[self.rng.integers(len(extremes), size=(2, _OUTLINE))]
        first[::2] = witnesses[self.rng.integers(len(witnesses), size=_OUTLINE // 2)]
        between = first + self.rng.random((_OUTLINE, 1)) * (second - first)
        return np.vstack([witnesses, self.rng.permutation(extremes)[: _OUTLINE // 2], between])

    @cached_property
    def advice(self) -> Advice:
        """What to do if no more is asked."""
        found = self.solution.deterministic
        return Advice(
            found.policy.astype(np.intp),
            found.max_regret,
            self.confidence,
            self.cloud.mean(axis=0)[:-1],
        )

    def bound(self, member: int) -> float:
        """Return the most that a known policy could be losing."""
        return self.solution.assess(member).max_regret

    @property
    def is_settled(self) -> bool:
        """Whether no regret is left."""
        return self.solution.max_regret <= 4 * self.planner.noise(self.weights)

    @cached_property
    def contest(self) -> tuple[Floats, Floats, Floats]:
        """Our policy's totals, the (witnesses, weights + 1) against it, and their shares."""
        standoff = self.solution.standoff
        return self.planner.problem.totals(standoff.occupancy), *standoff[3:5]

    def extent(self, directions: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the least, the middle and the most that each direction may still come to."""
        least, most = self.weights.extent(directions)
        return least, (least + most) / 2, most

    def regrets(self, points: Floats) -> tuple[Integers, Floats]:
        """Return the best known policies for `points`, and their (points, policies) regret."""
        values = points @ self.planner.totals.T
        regrets = values.max(axis=1, keepdims=True) - values
        wins = np.bincount(values.argmax(axis=1), minlength=values.shape[1])
        means = regrets.mean(axis=0)
        members = np.union1d(np.argsort(means)[:_CONTENDERS], np.argsort(-wins)[:_CONTENDERS])
        members = members[(wins[members] > 0) | (means[members] <= np.median(means[members]))]
        return members, regrets[:, members]


class DoubtfulOutlook(Outlook):
    """Any answer may be wrong, so the bound is a quantile of regret over the cloud."""

    @cached_property
    def advice(self) -> Advice:
        member, bound, _ = self._judgement
        mean = self.cloud.mean(axis=0)[:-1]
        return Advice(self.planner.policy(member), bound, self.confidence, mean)

    @cached_property
    def outline(self) -> Floats:
        return self.cloud[:0]

    def bound(self, member: int) -> float:
        return self._judge(member)[1]

    @property
    def is_settled(self) -> bool:
        return self.advice.bound <= 4 * self.planner.noise(self.weights)

    @cached_property
    def contest(self) -> tuple[Floats, Floats, Floats]:
        member, _, worst = self._judgement
        return self.planner.totals[member], worst, np.full(len(worst), 1 / len(worst))

    def extent(self, directions: Floats) -> tuple[Floats, Floats, Floats]:
        least, middle, most = np.quantile(self.cloud @ directions.T, [0.02, 0.5, 0.98], axis=0)
        return least, middle, most

    @cached_property
    def _judgement(self) -> tuple[int, float, Floats]:
        return self._judge(None)

    def _judge(self, member: int | None) -> tuple[int, float, Floats]:
        """Return `member` or the policy with the least quantile, its bound, and bad points for it.

        Regret against the known policies is too low by what a better one would gain. So fresh
        points near the quantile are solved, and the most gained at any of them is added.
        """
        planner, cloud = self.planner, self.cloud
        # The cloud is a sample, so its quantile is taken two standard errors further out.
        error = np.sqrt(self.confidence * (1 - self.confidence) / len(cloud))
        level, fresh = min(self.confidence + 2 * error, 1), np.arange(len(cloud)) >= _PROBES
        for _ in range(_ROUNDS):
            if member is None:
                members, regrets = self.regrets(cloud)
            else:
                members = np.array([member])
                regrets = (planner.known_values(cloud) - cloud @ planner.totals[member])[:, None]
            quantiles = np.quantile(regrets, level, axis=0, method="higher")
            best = int(np.lexsort([regrets.mean(axis=0), quantiles])[0])
            ranked = np.argsort(-regrets[:, best], kind="stable")
            tail = ranked[: max(int(4 * (1 - level) * len(cloud)), _ROUNDS * _PROBES)]
            probes = self.rng.choice(tail[fresh[tail]], _PROBES // 2, replace=False)
            fresh[probes] = False
            known = planner.known_values(cloud[probes])
            missed = max(np.max([planner.plan(point).upper for point in cloud[probes]] - known), 0)
            if missed <= 0.05 * quantiles[best]:
                break
        return int(members[best]), float(quantiles[best] + missed), cloud[probes]
