"""The policy whose regret is least in the worst case."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tonttu import mdp
from tonttu.core import InputError, did_you_mean
from tonttu.mdp._kernel import Floats, Integers
from tonttu.mdp.policies import Policy
from tonttu.regret._corners import FREE
from tonttu.regret._game import Game, Standoff
from tonttu.regret._planner import Planner
from tonttu.regret.adversaries import Adversary, Alternating, MixedInteger, Relaxation, Vertices
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Weights

_ADVERSARIES: dict[str, Callable[[Planner, Weights], Adversary]] = {
    "vertices": Vertices,
    "mixed-integer": MixedInteger,
    "relaxation": Relaxation,
    "alternating": Alternating,
}
METHODS = ("auto", *_ADVERSARIES)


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


def solve(
    problem: Problem, *, method: str = "auto", tolerance: float = 1e-6, seconds: float | None = None
) -> Solution:
    """Return the policy of minimax regret, to within a share `tolerance` of that regret.

    `method` names the way to find the adversary. The default is exact.

    >>> heater = mdp.MDP([[[1], [1]]], [[0, -1]], 0.9, action_names=["off", "on"])
    >>> solution = solve(Problem(heater, {"warmth": [[0, 1]]}, low=0, high=4))
    >>> round(solution.max_regret, 4), solution.policy.round(4)
    (7.5, array([[0.25, 0.75]]))
    """
    limits = _checked_limits(tolerance, seconds)
    method = choose_method(problem, method)
    return play(begin(Planner(problem), problem.weights, method), method, *limits)


def max_regret(
    problem: Problem,
    policy: Policy,
    *,
    method: str = "auto",
    tolerance: float = 1e-6,
    seconds: float | None = None,
) -> Assessment:
    """Return the most that a policy, in any form that `tonttu.mdp` takes, could be losing."""
    tolerance, seconds = _checked_limits(tolerance, seconds)
    deadline, chances = (
        time.monotonic() + seconds,
        mdp.policies.action_chances(problem.model, policy),
    )
    game = begin(Planner(problem), problem.weights, choose_method(problem, method))
    totals = problem.totals(mdp.occupancy(problem.model, chances))
    point, upper = game.worst_case(totals, tolerance, deadline)
    return Assessment(chances, upper, _witness(game.planner, point, totals))


def choose_method(problem: Problem, method: str) -> str:
    """Return the method's name, or for "auto" that of the fastest exact one."""
    if check_name(method, METHODS, "method") != "auto":
        return method
    free = np.count_nonzero(problem.weights.low < problem.weights.high)
    # The program's work grows with the states, and that of the vertices with the weights.
    return (
        "vertices"
        if free <= min(8 + len(problem.model.rewards) // 4, FREE.most)
        else "mixed-integer"
    )


def begin(planner: Planner, weights: Weights, method: str) -> Game:
    """Return a game against the adversary of that name."""
    return Game(planner, weights, _ADVERSARIES[method](planner, weights))


def play(game: Game, method: str, tolerance: float, seconds: float) -> Solution:
    """Solve a game, which the solution goes on to use."""
    standoff = game.play(tolerance, time.monotonic() + seconds)
    visits = standoff.occupancy.sum(axis=1, keepdims=True)
    policy = standoff.occupancy / np.where(visits, visits, 1)
    if len(unseen := np.flatnonzero(visits == 0)):
        policy[
            unseen, game.planner.policy(game.planner.plan(game.weights.centre).member)[unseen]
        ] = 1
    upper, lower = float(standoff.upper), float(standoff.lower)
    converged = (
        upper - lower <= tolerance * lower or upper - lower <= tolerance * lower + 4 * game.noise
    )
    limits = tolerance, seconds
    return Solution(
        policy, upper, lower, converged, method, standoff.rounds, standoff, game, limits
    )


def check_name(name: str, known: Collection[str], what: str) -> str:
    """Return `name`, or raise `InputError` if it is not among those known."""
    if name not in known:
        hint = did_you_mean(str(name), known) or f" There are {', '.join(known)}"
        raise InputError(f"there is no {what} {name!r}.{hint}")
    return name


def _checked_limits(tolerance: float, seconds: float | None) -> tuple[float, float]:
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance must be above 0 and below 1, not {tolerance}")
    if seconds is not None and not seconds >= 0:
        raise InputError(f"seconds must be 0 or more, not {seconds}")
    return tolerance, math.inf if seconds is None else seconds


def _witness(planner: Planner, point: Floats, totals: Floats) -> Witness:
    regret = max(float(point @ (planner.best_totals(point) - totals)), 0.0)
    rival = planner.policy(planner.plan(point).member)
    return Witness(point[:-1].copy(), planner.problem.rewards(point), rival, regret)
