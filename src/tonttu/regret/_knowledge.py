"""What an interview's solver keeps from one answer to the next."""

import copy
import math

import numpy as np

from tonttu.regret._game import Game
from tonttu.regret._planner import Planner
from tonttu.regret.problem import Problem
from tonttu.regret.solving import Solution, begin, choose_method, play
from tonttu.regret.weights import Weights

_TOLERANCE = 1e-3  # Bounds this close are ample for choosing a question.


class Knowledge:
    """The policies met, and the game on the last polytope."""

    def __init__(self, problem: Problem, method: str) -> None:
        self.planner, self._asked_for = Planner(problem), method
        self._game: Game | None = None
        self._method = ""

    def solve(self, weights: Weights) -> Solution:
        """Solve on a polytope, going on from the last one if it was cut from that."""
        method = choose_method(self.planner.problem.within(weights), self._asked_for)
        last = self._game.weights.cuts if self._game else weights.cuts
        if (
            self._game
            and method == self._method
            and np.array_equal(weights.cuts[: len(last)], last)
        ):
            # The last solution still uses the last game.
            self._game = copy.copy(self._game)
            self._game.adversary = copy.copy(self._game.adversary)
            self._game.narrow(weights)
        else:
            self._game, self._method = begin(self.planner, weights, method), method
        return play(self._game, method, _TOLERANCE, math.inf)
