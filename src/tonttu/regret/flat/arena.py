"""The arrays in which the compiled method works, and its results in the model's own units."""

import math
import time

import numpy as np

from tonttu.core import InputError, Limit
from tonttu.mdp._kernel import Floats
from tonttu.regret._game import Standoff
from tonttu.regret._planner import Planner
from tonttu.regret.adversaries import Attack
from tonttu.regret.flat._master import Master
from tonttu.regret.flat._rivals import Box, Rivals
from tonttu.regret.flat._rounds import DEPTH, ENOUGH, ROUNDS, UPPER, advance, conclude
from tonttu.regret.flat._search import Moves, Tree
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Weights

STATES = Limit("states for branch and bound", 128, "describe the reward by a few features")
_RIVALS = 4096
_WORK = 2**26  # About so many multiplications lie between two looks at the clock, or at Ctrl-C.


class Arena:
    """One box of rewards, scaled so that no policy's value is above 1."""

    def __init__(self, problem: Problem, weights: Weights) -> None:
        if not (problem.is_flat and weights.is_box):
            raise InputError("branch and bound needs flat rewards that have only their own bounds")
        model, zeros = problem.model, np.zeros
        states, pairs = len(model.rewards), model.rewards.size
        STATES.check(states)
        self._shape, self._known, self._weights = (
            model.rewards.shape,
            model.rewards.ravel(),
            weights,
        )
        ends = np.array([weights.low, weights.high]) + self._known
        self._scale = float(np.abs(ends).max() or 1) / (1 - model.discount)
        low, high = ends / self._scale
        barred = model.payoffs.ravel() - self._known
        self._box = Box(low, high, barred, zeros(pairs), zeros(pairs))
        depths, tight = states + 2, np.count_nonzero(model.available) - states + 1
        self._moves = Moves(*model.rows, model.start.copy(), model.discount, model.endless)
        self._tree = Tree(
            zeros((depths, states + 1, pairs + 1)),
            zeros((depths, states), np.intp),
            zeros((depths, 3, pairs)),
            zeros((depths, states + 1, 2 * states)),
            zeros(depths, bool),
            zeros((states + 2, 2 * states)),
            zeros(states),
        )
        room = _RIVALS, states
        self._rivals = Rivals(np.empty(room, np.intp), np.empty(room), zeros(1, np.intp))
        room = int(tight) + 1, pairs + 1
        self._master = Master(zeros(room), zeros(room), zeros(tight, np.intp), zeros(tight + 1))
        self._progress = np.array([0, 0, 0, math.inf])

    def play(self, tolerance: float, deadline: float) -> Standoff:
        """Solve the whole game. The bound above is infinite if that was cut short."""
        self._advance(tolerance, deadline)
        master, box = self._master, self._box
        lower = conclude(box, self._tree, master) * self._scale
        pressure = master.rays[:-1, -1] * (master.rivals >= 0)
        points = master.witnesses[:-1][pressure > 0] * self._scale
        points[:, :-1] -= self._known
        points[:, -1], pressure = 1, pressure[pressure > 0]
        occupancy = np.maximum(box.ours, 0).reshape(self._shape)
        upper, rounds = self._progress[UPPER] * self._scale, int(self._progress[ROUNDS])
        return Standoff(occupancy, upper, max(lower, 0), points, pressure / pressure.sum(), rounds)

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        """Find the weights that give an occupancy the most regret, if that is above `enough`."""
        self._box.ours[:] = totals[:-1]
        self._progress[[DEPTH, ENOUGH, UPPER]] = 0, enough / self._scale, math.inf
        before = max(self._rivals.added[0], 1)
        self._advance(-1.0, deadline)
        slots = np.arange(before, self._rivals.added[0])[-4:] % _RIVALS
        gains = np.tile(-totals, (len(slots), 1))
        gains[np.arange(len(slots))[:, None], self._rivals.pairs[slots]] += self._rivals.visits[
            slots
        ]
        return Attack(self._weights.best(gains), self._progress[UPPER] * self._scale)

    def _advance(self, tolerance: float, deadline: float) -> None:
        parts = self._moves, self._box, self._tree, self._rivals, self._master, self._progress
        work = max(_WORK // self._tree.tableaus[0].size // 8, 1)
        while not advance(*parts, tolerance, work) and time.monotonic() < deadline:
            pass


class BranchAndBound:
    """The compiled search, as an adversary in any game."""

    def __init__(self, planner: Planner, weights: Weights) -> None:
        self._planner = planner
        self.narrow(weights)

    def narrow(self, weights: Weights) -> None:
        self._arena = Arena(self._planner.problem, weights)

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        attack = self._arena.attack(totals, enough, deadline)
        for point in attack.points:
            self._planner.plan(point)
        return attack

    def play(self, tolerance: float, deadline: float) -> Standoff:
        """Solve the whole game, with a master program of its own."""
        return self._arena.play(tolerance, deadline)
