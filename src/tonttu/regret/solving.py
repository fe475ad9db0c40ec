"""The policy whose regret is least in the worst case."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tonttu import mdp
from tonttu.core import InputError
from tonttu.mdp._kernel import Floats, Integers
from tonttu.mdp.options import check_name, checked_seconds
from tonttu.mdp.policies import Policy, action_chances
from tonttu.regret._corners import FREE
from tonttu.regret._game import Game, Standoff
from tonttu.regret._planner import Planner
from tonttu.regret.adversaries import Adversary, Alternating, MixedInteger, Relaxation, Vertices
from tonttu.regret.flat.arena import STATES, BranchAndBound
from tonttu.regret.nondominated import Nondominated
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Weights

_ADVERSARIES: dict[str, Callable[[Planner, Weights], Adversary]] = {
    "branch-and-bound": BranchAndBound,
    "vertices": Vertices,
    "mixed-integer": MixedInteger,
    "relaxation": Relaxation,
    "alternating": Alternating,
}
METHODS = ("auto", *_ADVERSARIES, "nondominated")
Method = str | Nondominated


@dataclass(frozen=True, slots=True, eq=False)
class Witness:
    """The adversary's choice: a reward, and the policy that we would wish to have followed."""

    weights: Floats  # (weights,)
    rewards: Floats  # (states, actions)
    policy: Integers  # (states,)
    regret: float  # How much better that policy is than ours, under that reward.


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """A policy whose max regret lies between `adversary.regret` and `max_regret`."""

    policy: Integers | Floats
    max_regret: float
    adversary: Witness


@dataclass(frozen=True, eq=False)
class Solution:
    """`lower <= minimax regret <= max regret of policy <= max_regret`, however the solver ended."""

    policy: Floats  # (states, actions) chances.
    max_regret: float
    lower: float
    converged: bool  # The bounds are within the tolerance.
    method: str
    iterations: int
    standoff: Standoff = field(repr=False)
    _game: Game = field(repr=False)
    _limits: tuple[float, float] = field(repr=False)  # The tolerance and the seconds.

    @property
    def upper(self) -> float:
        """Another name for `max_regret`."""
        return self.max_regret

    @property
    def occupancy(self) -> Floats:
        """(states, actions): the expected discounted number of times that each pair is taken."""
        return self.standoff.occupancy

    @property
    def vertices(self) -> Floats | None:
        """(vertices, weights + 1) of the polytope, if the method listed them."""
        adversary = self._game.adversary
        return adversary.corners.points if isinstance(adversary, Vertices) else None

    @cached_property
    def adversary(self) -> Witness:
        """The worst reward found for `policy`."""
        planner, points = self._game.planner, self.standoff.witnesses
        totals = planner.problem.totals(self.occupancy)
        found = (_witness(planner, point, totals) for point in points)
        return max(found, key=lambda witness: witness.regret)

    @cached_property
    def deterministic(self) -> Assessment:
        """A (states,) policy that needs no dice, with its own bound. It is found on first use."""
        (tolerance, seconds), planner = self._limits, self._game.planner
        for point in self.standoff.witnesses:
            planner.plan(point)
        policy, point, upper = self._game.deterministic(tolerance, time.monotonic() + seconds)
        member = planner.add(policy)
        return Assessment(policy, upper, _witness(planner, point, planner.totals[member]))

    def assess(self, member: int) -> Assessment:
        """Judge the policy at that place in the planner, for an interview."""
        (tolerance, seconds), planner = self._limits, self._game.planner
        totals = planner.totals[member]
        point, upper = self._game.worst_case(totals, tolerance, time.monotonic() + seconds)
        return Assessment(planner.policy(member), upper, _witness(planner, point, totals))


def solve(
    problem: Problem,
    *,
    method: Method = "auto",
    tolerance: float = 1e-6,
    seconds: float | None = None,
) -> Solution:
    """Return the policy of minimax regret, to within a share `tolerance` of that regret.

    `method` names the way to find the adversary, or is a `Nondominated` set.
    The default is exact.

    >>> heater = mdp.MDP([[[1], [1]]], [[0, -1]], 0.9, action_names=["off", "on"])
    >>> solution = solve(Problem(heater, {"warmth": [[0, 1]]}, low=0, high=4))
    >>> round(solution.max_regret, 4), solution.policy.round(4)
    (7.5, array([[0.25, 0.75]]))
    """
    limits, planner = _checked_limits(tolerance, seconds), planner_for(problem, method)
    game = begin(planner, problem, method, seconds)
    return play(game, choose_method(problem, method), *limits)


def max_regret(
    problem: Problem,
    policy: Policy,
    *,
    method: Method = "auto",
    tolerance: float = 1e-6,
    seconds: float | None = None,
) -> Assessment:
    """Return the most that a policy, in any form that `tonttu.mdp` takes, could be losing."""
    tolerance, limit = _checked_limits(tolerance, seconds)
    deadline, chances = time.monotonic() + limit, action_chances(problem.model, policy)
    game = begin(planner_for(problem, method), problem, method, seconds)
    totals = problem.totals(mdp.occupancy(problem.model, chances))
    point, upper = game.worst_case(totals, tolerance, deadline)
    return Assessment(chances, upper, _witness(game.planner, point, totals))


def choose_method(problem: Problem, method: Method) -> str:
    """Return the method's name, or for "auto" that of the fastest exact one."""
    if isinstance(method, Nondominated):
        return "nondominated"
    if check_name(method, METHODS, "method") != "auto":
        return method
    weights, states = problem.weights, len(problem.model.rewards)
    if problem.is_flat and weights.is_box and states <= STATES.most:
        return "branch-and-bound"
    # The program's work grows with the states, and that of the vertices with the weights.
    few = np.count_nonzero(weights.low < weights.high) <= min(8 + states // 4, FREE.most)
    return "vertices" if few else "mixed-integer"


def planner_for(problem: Problem, method: Method) -> Planner:
    """Return a new planner, or the one that knows a given set of policies."""
    return method.planner if isinstance(method, Nondominated) else Planner(problem)


def begin(planner: Planner, problem: Problem, method: Method, seconds: float | None = None) -> Game:
    """Return a game against an adversary."""
    adversary: Adversary
    if isinstance(method, Nondominated):
        adversary = method.within(problem)
    elif method == "nondominated":
        adversary = Nondominated(problem, seconds=seconds and seconds / 2, planner=planner)
    else:
        adversary = _ADVERSARIES[choose_method(problem, method)](planner, problem.weights)
    return Game(planner, problem.weights, adversary)


def play(game: Game, method: str, tolerance: float, seconds: float) -> Solution:
    """Solve a game, which the solution goes on to use."""
    deadline, planner = time.monotonic() + seconds, game.planner

    def is_close(standoff: Standoff) -> bool:
        gap = standoff.upper - standoff.lower * (1 + tolerance)
        return bool(gap <= 0 or gap <= 4 * game.noise)

    if not isinstance(game.adversary, BranchAndBound):
        standoff = game.play(tolerance, deadline)
    elif not is_close(standoff := game.adversary.play(tolerance, deadline)):
        standoff = game.finish(standoff, tolerance, deadline)
    visits = standoff.occupancy.sum(axis=1, keepdims=True)
    policy = standoff.occupancy / np.maximum(visits, 1e-300)
    if not visits.all():
        unseen, central = np.flatnonzero(visits == 0), planner.plan(game.weights.centre)
        policy[unseen, planner.policy(central.member)[unseen]] = 1
    facts = (
        float(standoff.upper),
        float(standoff.lower),
        is_close(standoff),
        method,
        standoff.rounds,
    )
    return Solution(policy, *facts, standoff, game, (tolerance, seconds))


def _checked_limits(tolerance: float, seconds: float | None) -> tuple[float, float]:
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance must be above 0 and below 1, not {tolerance}")
    return tolerance, checked_seconds(seconds)


def _witness(planner: Planner, point: Floats, totals: Floats) -> Witness:
    regret = max(float(point @ (planner.best_totals(point) - totals)), 0.0)
    rival = planner.policy(planner.plan(point).member)
    return Witness(point[:-1].copy(), planner.problem.rewards(point), rival, regret)
