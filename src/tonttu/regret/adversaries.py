"""Ways to find the weights under which a policy has the most regret."""

import math
import time
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse

from tonttu import mdp
from tonttu.mdp._kernel import Floats
from tonttu.regret._corners import Corners
from tonttu.regret._planner import Planner
from tonttu.regret._program import Program
from tonttu.regret.weights import Weights

_AT_ONCE = 4  # The most witnesses in one attack.
_STARTS = 8  # Known policies from which alternation begins.


class Attack(NamedTuple):
    """What an adversary found against one policy."""

    points: Floats  # (witnesses, weights + 1). The planner knows a good policy at each.
    upper: float  # The policy's regret is nowhere above this.


class Adversary(Protocol):
    """Works on one polytope at a time."""

    def narrow(self, weights: Weights) -> None:
        """Go on with a polytope that was cut from the last one."""

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        """Find a point where a policy's regret is above `enough`, or try to prove there is none."""


class Vertices:
    """Regret is convex in the weights, so it peaks at a vertex. Only a likely one is solved."""

    def __init__(self, planner: Planner, weights: Weights) -> None:
        self._planner, self._taken = planner, 0
        self.corners = Corners.of_box(np.append(weights.low, 1), np.append(weights.high, 1))
        self.narrow(weights)

    def narrow(self, weights: Weights) -> None:
        for cut in weights.cuts[self._taken :]:
            self.corners = self.corners.cut(cut)
        self._taken = len(weights.cuts)

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        points, upper = self.corners.points, self.corners.upper
        ours = points @ totals
        open_ = np.flatnonzero(upper - ours > enough)
        regrets = self._planner.known_values(points[open_]) - ours[open_]
        order = np.argsort(-regrets, kind="stable")
        found = open_[order[:_AT_ONCE]][regrets[order[:_AT_ONCE]] > enough]
        for at in found[:1] if len(found) else open_[order]:
            upper[at] = min(upper[at], self._planner.plan(points[at]).upper)
            if not len(found) and upper[at] - ours[at] > enough:
                found = np.array([at])
            if len(found) or time.monotonic() > deadline:
                break
        return Attack(points[found], float((upper - ours).max()))


class Alternating:
    """The best weights for a rival, then the best rival for those weights, until neither moves.

    It gives a bound below, and never a proof.
    """

    def __init__(self, planner: Planner, weights: Weights) -> None:
        self._planner, self._weights = planner, weights

    def narrow(self, weights: Weights) -> None:
        self._weights = weights

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        planner, weights = self._planner, self._weights
        gains = planner.totals - totals
        promise = np.maximum(gains[:, :-1] * weights.low, gains[:, :-1] * weights.high).sum(axis=1)
        promising = gains[np.argsort(-promise - gains[:, -1])[:_STARTS]]
        # The same random directions every time, so that a result can be repeated.
        scattered = np.random.default_rng(len(gains)).normal(size=(_STARTS, len(totals)))
        found: list[Floats] = []
        for gain in np.vstack([promising, -totals, scattered]):
            regret = -math.inf
            while True:
                point = weights.best(gain[None])[0]
                gain = planner.best_totals(point) - totals
                if point @ gain <= regret + 1e-12 * abs(point @ gain):
                    break
                regret = point @ gain
            if regret > enough:
                found.append(point)
            if len(found) == _AT_ONCE or time.monotonic() > deadline:
                break
        return Attack(np.unique(np.reshape(found, (-1, len(totals))), axis=0), math.inf)


class MixedInteger(Alternating):
    """The program of Regan and Boutilier (UAI 2009), run once alternation finds nothing.

    It maximises start·V - w·x with Q <= V <= Q + M (1 - I), where Q = r + discount · P V, and a
    binary I picks one action in each state. M is the most that V - Q can be.
    """

    is_integer = alternates = True

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        if self.alternates and len((quick := super().attack(totals, enough, deadline)).points):
            return quick
        model, count = self._planner.model, len(totals) - 1
        program = self._program()
        program.options(time_limit=max(deadline - time.monotonic(), 0.0))
        objective = np.append(-totals[:-1], model.start)
        if (status := program.run(objective)) not in ("kOptimal", "kTimeLimit"):
            # It always has a solution, which large values can hide from such fine tolerances.
            program.options(presolve="off", mip_feasibility_tolerance=1e-7)
            status = program.run(objective)
        upper, info = math.inf, program.highs.getInfo()
        if status == "kOptimal" or (self.is_integer and status == "kTimeLimit"):
            least = info.mip_dual_bound if self.is_integer else info.objective_function_value
            upper = -least * np.abs(objective).max() - totals[-1]
        if info.primal_solution_status != 2:  # HiGHS's code for a feasible solution.
            return Attack(np.zeros((0, len(totals))), upper)
        rival = self._planner.best_totals(np.append(program.values[:count], 1))
        points = self._weights.best((rival - totals)[None])
        self._planner.plan(points[0])
        return Attack(points, upper)

    def _program(self) -> Program:
        problem = self._planner.problem.within(self._weights)
        model, (states, actions) = problem.model, problem.model.rewards.shape
        bottom, top = (mdp.solve(model.with_rewards(r)) for r in problem.reward_range())
        pairs, margin = np.flatnonzero(model.available), bottom.error_bound + top.error_bound
        # With no more room than its own tolerances, HiGHS may call the program infeasible.
        margin += 1e-5 * max(np.abs(bottom.values).max(), np.abs(top.values).max(), 1)
        slack = np.maximum(top.values[:, None] - bottom.action_values, 0).ravel()[pairs] + margin
        program = self._weights.program(
            np.append(bottom.values - margin, np.zeros(len(pairs))),
            np.append(top.values + margin, np.ones(len(pairs))),
        )
        features, known = scipy.sparse.csr_array(problem.features)[pairs], model.rewards.flat[pairs]
        gaps = scipy.sparse.hstack([-features[:, :-1], mdp.flow_matrix(model).T.tocsr()[pairs]])
        program.add_rows(gaps, low=known)
        picks = scipy.sparse.hstack([gaps, scipy.sparse.diags_array(slack)])
        program.add_rows(picks, high=known + slack)
        binary = gaps.shape[1] + np.arange(len(pairs))
        one_each = np.ones(len(pairs)), (pairs // actions, binary)
        program.add_rows(scipy.sparse.csr_array(one_each, shape=(states, picks.shape[1])), 1, 1)
        if self.is_integer:
            program.highs.changeColsIntegrality(len(binary), binary, np.ones(len(binary), np.uint8))
            program.options(
                presolve="on", mip_rel_gap=0.0, mip_abs_gap=0.0, mip_feasibility_tolerance=1e-9
            )
        return program


class Relaxation(MixedInteger):
    """The same program with fractional picks. Its value bounds regret from above."""

    is_integer = alternates = False
