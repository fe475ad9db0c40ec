"""Choosing among questions. A strategy scores (questions, weights + 1) directions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tonttu.mdp._kernel import Floats
from tonttu.regret._outlook import Outlook

_POWER = 6
_LIKELY = 1200  # Points of the cloud that are used.
_BEARING = 0.25  # Of the highest score by current solution.
_SHORTLIST = 8  # The first questions from which a look ahead goes on.


class Candidates(NamedTuple):
    """The first choice of a question is better where its direction comes to 0 or more."""

    directions: Floats
    least: Floats  # (questions,): what each direction may still come to.
    most: Floats
    slip: float
    lookahead: int


def largest_gap(outlook: Outlook, candidates: Candidates) -> Floats:
    """Halve the largest gap: score by how much of a range either answer is sure to remove."""
    lengths = np.linalg.norm(candidates.directions[:, :-1], axis=1)
    return np.asarray(np.minimum(-candidates.least, candidates.most) / lengths)


def current_solution(outlook: Outlook, candidates: Candidates) -> Floats:
    """Weigh each gap by how far our totals are from the adversary's in that direction."""
    ours, witnesses, shares = outlook.contest
    gains = np.array([outlook.planner.best_totals(point) for point in witnesses]) - ours
    # Each weight is measured by its range, so that the units of the features do not matter.
    least, _, most = outlook.extent(np.eye(len(ours) - 1, len(ours)))
    scaled = candidates.directions[:, :-1] * (most - least)
    stakes = np.abs(scaled @ (gains[:, :-1] * (most - least)).T) @ shares
    lengths = np.maximum(np.vecdot(scaled, scaled), 1e-300)
    return np.asarray(np.minimum(-candidates.least, candidates.most) * stakes / lengths)


def information(outlook: Outlook, candidates: Candidates, *, has_prior: bool) -> Floats:
    """Score by how far regret falls: on average over the answers, or after the worse one.

    A max regret often stays put until several answers have cut all its witnesses away. So
    regret is measured by a power mean over the cloud and its outline, which every useful cut
    lowers.
    """
    likely, edge = outlook.cloud[:_LIKELY], outlook.outline
    points, power = np.vstack([likely, edge]), _POWER if len(edge) else 2
    regrets = outlook.regrets(points)[1]
    losses = ((regrets / (regrets.max() or 1)) ** power).astype(np.float32)
    now = losses.mean(axis=0).min() ** (1 / power)
    stakes = current_solution(outlook, candidates)
    if not now:
        return stakes
    sides = candidates.directions @ points.T >= 0
    firsts = np.where(sides, np.float32(1 - candidates.slip), np.float32(candidates.slip))

    def after(odds: Floats, depth: int) -> Floats:
        """Return the regret that is left after each question and the best `depth - 1` more."""
        weighted = losses * odds[:, None]
        if_first, head = firsts @ weighted, odds[: len(likely)]
        chance = firsts[:, : len(likely)] @ head / (head.sum() or 1)
        chances = np.maximum([chance, 1 - chance], 1e-9)
        sums = np.array([if_first.min(axis=1), (weighted.sum(axis=0) - if_first).min(axis=1)])
        counts = np.maximum([firsts @ odds, odds.sum() - firsts @ odds], 1e-3)
        left = (np.maximum(sums, 0) / counts) ** (1 / power)
        scores = combine(left, chances)
        for at in np.argsort(scores)[: _SHORTLIST if depth > 1 else 0]:
            for side, branch in enumerate((odds * firsts[at], odds * (1 - firsts[at]))):
                if branch.any():
                    left[side, at] = min(left[side, at], after(branch, depth - 1).min())
        # Among questions that end equally well, the one that gains sooner is taken.
        return combine(left, chances) + 1e-3 * scores

    def combine(left: Floats, chances: Floats) -> Floats:
        if not has_prior:
            return np.asarray(left.max(axis=0))
        # The questions still needed go by the logarithm of the regret, so the mean is geometric.
        return np.asarray(np.exp((np.log(left + 0.02 * now) * chances).sum(axis=0)) - 0.02 * now)

    odds: Any = np.ones(len(points), np.float32)
    left = after(odds, candidates.lookahead) / 1.001
    if (
        now - left.min() <= 1e-4 * now
    ):  # What regret is left hides in corners that the cloud misses.
        return stakes
    # A bound that is certain only falls if a question bears on its witnesses.
    return np.where(stakes >= _BEARING * stakes.max() * (not candidates.slip), now - left, -np.inf)


SCORERS: dict[str, Callable[[Outlook, Candidates], Floats]] = {
    "evoi": partial(information, has_prior=True),
    "worst-case-evoi": partial(information, has_prior=False),
    "current-solution": current_solution,
    "largest-gap": largest_gap,
}
STRATEGIES = tuple(SCORERS)
