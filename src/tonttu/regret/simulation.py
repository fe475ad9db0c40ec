"""Simulated people, whose true weights are known, to measure interviews with."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tonttu.mdp._kernel import Floats
from tonttu.regret._belief import Belief
from tonttu.regret._planner import Planner
from tonttu.regret.interview import Interview
from tonttu.regret.questions import Answer


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    """Each array has an entry for the start, and one after each answer."""

    weights: Floats  # The person's true weights.
    regrets: Floats  # Minimax regret, or where slips are allowed for, the advice's bound.
    losses: Floats  # What that policy truly loses.
    seconds: Floats  # CPU time to give the bound and the next question.

    @property
    def questions(self) -> int:
        """How many were asked."""
        return len(self.regrets) - 1


def simulate(
    interview: Interview,
    weights: Mapping[Any, float] | ArrayLike | None = None,
    *,
    questions: int = 100,
    until: float = 0.0,
    slip: float | None = None,
    rng: int | np.random.Generator | None = None,
) -> Trace:
    """Answer up to `questions`, or until a share `until` of the first regret is left.

    The person's `weights` are drawn evenly from the polytope unless given. They give the wrong
    answer with the chance `slip`, which by default is what the interview allows for.
    """
    problem, rng = interview.problem, np.random.default_rng(rng)
    truth = (
        Belief(problem.weights, None, rng).points[0] if weights is None else problem.point(weights)
    )
    judge = Planner(problem)
    rows: list[tuple[float, float, float]] = []
    best = judge.best_totals(truth)
    while True:
        began = time.process_time()
        regret = interview.advice.bound if interview.slip else interview.solution.max_regret
        is_over = len(rows) >= questions or (bool(rows) and regret <= until * rows[0][0])
        question = None if is_over else interview.ask()
        took = time.process_time() - began
        ours = (
            judge.occupancy(interview.advice.policy)
            if interview.slip
            else interview.solution.occupancy
        )
        rows.append((regret, max(float(truth @ (best - problem.totals(ours))), 0), took))
        if question is None:
            return Trace(truth[:-1], *np.transpose(rows))
        slips = rng.random() < (interview.slip if slip is None else slip)
        prefers_first = (question.direction(problem) @ truth >= 0) != slips
        interview.answer(Answer.FIRST if prefers_first else Answer.SECOND)
