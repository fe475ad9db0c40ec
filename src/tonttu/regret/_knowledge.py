"""What an interview's solver keeps from one answer to the next."""

import copy
import math

from tonttu.regret._game import Game
from tonttu.regret.problem import Problem
from tonttu.regret.solving import Method, Solution, begin, choose_method, planner_for, play
from tonttu.regret.weights import Weights

_TOLERANCE = 1e-3  # Bounds this close are ample for choosing a question.


class Knowledge:
    """The policies met, and the game on the last polytope."""

    def __init__(self, problem: Problem, method: Method) -> None:
        self.planner = planner_for(problem, method)
        self._asked_for = method
        self._game: Game | None = None
        self._method = ""

    def solve(self, weights: Weights) -> Solution:
        """Solve on a polytope, going on from the last one if it was cut from that."""
        problem = self.planner.problem.within(weights)
        method = choose_method(problem, self._asked_for)
        if self._game and method == self._method and weights.is_cut_from(self._game.weights):
            # The last solution still uses the last game.
            self._game = copy.copy(self._game)
            self._game.adversary = copy.copy(self._game.adversary)
            self._game.narrow(weights)
        else:
            self._game, self._method = begin(self.planner, problem, self._asked_for), method
        return play(self._game, method, _TOLERANCE, math.inf)
