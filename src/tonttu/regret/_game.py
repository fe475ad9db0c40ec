"""Constraint generation: a mixture of policies against a growing set of witnesses.

The master program minimises δ subject to δ >= V(w) - w·x at each witness w, where x mixes the
totals of known policies. Its duals mix the witnesses into one point. The best policy there either
improves the mixture or proves the bound below.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from tonttu.mdp._kernel import Floats, Integers
from tonttu.regret._planner import Planner
from tonttu.regret._program import Program
from tonttu.regret.adversaries import Adversary
from tonttu.regret.weights import Weights

_SEEDS = 40  # Known policies with which a master program begins.


class Standoff(NamedTuple):
    """A policy, and the adversary's answer to it."""

    occupancy: Floats  # (states, actions)
    upper: float  # On the policy's max regret.
    lower: float  # On every policy's max regret.
    witnesses: Floats  # (witnesses, weights + 1): those that hold the bound below.
    pressure: Floats  # (witnesses,): the chance with which the adversary plays each.
    rounds: int


class Game:
    """What is kept from one polytope to the next, smaller one."""

    def __init__(self, planner: Planner, weights: Weights, adversary: Adversary) -> None:
        self.planner, self.weights, self.adversary = planner, weights, adversary
        self._witnesses = np.zeros((0, len(weights.low) + 1))

    def narrow(self, weights: Weights) -> None:
        """Go on with a polytope that was cut from the last one."""
        self.weights = weights
        self.adversary.narrow(weights)
        self._witnesses = self._witnesses[weights.holds(self._witnesses)]

    @property
    def noise(self) -> float:
        """The regret that rounding can hide."""
        return self.planner.noise(self.weights)

    def play(self, tolerance: float, deadline: float) -> Standoff:
        """Go on until the bounds are within a share `tolerance`, or neither side can improve."""
        planner, centre, noise = self.planner, self.weights.centre, self.noise
        master = _Master(planner, np.vstack([centre, self._witnesses]), 1e5 * noise)
        upper, lower, rounds, best = math.inf, 0.0, 0, None
        while True:
            shares, pressure, value = master.solve()
            slack, is_late = tolerance * value / 4 + noise, time.monotonic() > deadline
            plan = planner.plan(pressure @ master.points)
            lower = max(lower, float(pressure @ master.values) - plan.upper)
            if not is_late and lower < value - slack and master.add_policy(plan.member):
                continue
            members, rounds = np.array(master.members)[shares > 0], rounds + 1
            totals = shares[shares > 0] @ planner.totals[members]
            attack = self.adversary.attack(totals, value + slack, deadline)
            if attack.upper <= upper:
                upper, best = attack.upper, (members, shares[shares > 0])
            is_done = upper - lower <= tolerance * lower + 4 * noise
            if is_done or is_late or not master.add_witnesses(attack.points, totals, value + noise):
                break
        assert best is not None
        mixed = zip(*best, strict=True)
        occupancy = np.sum(
            [share * planner.occupancy(planner.policy(at)) for at, share in mixed], 0
        )
        if upper == math.inf:
            upper = self._crude_bound(planner.problem.totals(occupancy))
        self._witnesses = master.points[1:]
        points = master.points[pressure > 0]
        return Standoff(occupancy, max(upper, lower), lower, points, pressure[pressure > 0], rounds)

    def finish(self, standoff: Standoff, tolerance: float, deadline: float) -> Standoff:
        """Go on from where another master program was stopped, by the clock or by rounding."""
        for point in standoff.witnesses:
            self.planner.plan(point)
        self._witnesses = standoff.witnesses
        found = self.play(tolerance, deadline)
        return found._replace(lower=min(max(found.lower, standoff.lower), found.upper))

    def worst_case(self, totals: Floats, tolerance: float, deadline: float) -> tuple[Floats, float]:
        """Return the worst point found for a policy, and a bound above on its regret."""
        self.planner.plan(self.weights.centre)
        points, upper = np.vstack([self.weights.centre, self._witnesses]), math.inf
        regret, noise = -math.inf, self.noise
        while True:
            regrets = self.planner.known_values(points) - points @ totals
            if regrets.max() <= regret:
                break
            regret = max(regrets.max(), 0)
            enough = regret * (1 + tolerance / 4) + noise
            if upper <= enough:
                break
            attack = self.adversary.attack(totals, enough, deadline)
            points, upper = np.vstack([points, attack.points]), min(upper, attack.upper)
        self._witnesses = points[1:]
        upper = self._crude_bound(totals) if upper == math.inf else upper
        return points[regrets.argmax()], max(upper, regret)

    def deterministic(self, tolerance: float, deadline: float) -> tuple[Integers, Floats, float]:
        """Return the known policy with the least max regret, its worst point and its bound."""
        planner, best = self.planner, None
        member, tried = planner.plan(self.weights.centre).member, []
        while True:
            point, upper = self.worst_case(planner.totals[member], tolerance, deadline)
            if best is None or upper < best[2]:
                best = planner.policy(member), point, upper
            tried.append(member)
            values = np.vstack([point, self._witnesses]) @ planner.totals.T
            floors = (values.max(axis=1, keepdims=True) - values).max(axis=0)
            floors[tried] = np.inf
            member = int(floors.argmin())
            is_spent = len(tried) == _SEEDS // 4 or time.monotonic() > deadline
            if floors[member] >= best[2] * (1 - tolerance) or is_spent:
                return best

    def _crude_bound(self, totals: Floats) -> float:
        """Return the best value at the top rewards, less the policy's least value."""
        top = self.planner.problem.within(self.weights).reward_range()[1]
        return self.planner.solve(top)[1] - float(self.weights.extent(totals[None])[0][0])


class _Master:
    """The matrix game between some of the known policies and the witnesses so far."""

    def __init__(self, planner: Planner, points: Floats, scale: float) -> None:
        planner.plan(points[0])
        self._planner, self.points, self.values = planner, points, planner.known_values(points)
        regrets = self.values[:, None] - points @ planner.totals.T
        self.members: list[int] = np.argsort(regrets.max(axis=0))[:_SEEDS].tolist()
        self._scale = max(float(regrets.max(axis=0).min()), scale)
        count = len(self.members)
        self._program = Program(np.zeros(count + 1), np.full(count + 1, np.inf))
        self._program.add_rows(np.append(0, np.ones(count))[None], 1, 1)
        self._add_rows(points, self.values)

    def solve(self) -> tuple[Floats, Floats, float]:
        """Return the shares of the policies, those of the witnesses, and the game's value."""
        shares = np.maximum(self._program.maximise(-np.ones(1))[1:], 0)
        shares, pressure = shares / shares.sum(), self._program.duals[1:]
        regrets = self.values - self.points @ (shares @ self._planner.totals[self.members])
        if pressure.sum() < 0.5:  # No regret is left, so no witness presses.
            pressure = np.eye(1, len(pressure))[0]
        return shares, pressure / pressure.sum(), max(float(regrets.max()), 0)

    def add_policy(self, member: int) -> bool:
        """Let the mixture use another policy, and tell whether it is new."""
        if member in self.members:
            return False
        self.members.append(member)
        regrets = self.values - self.points @ self._planner.totals[member]
        self._program.add_columns(np.append(1, -regrets / self._scale)[None])
        return True

    def add_witnesses(self, points: Floats, totals: Floats, value: float) -> bool:
        """Add the points at which the mixture's regret is above `value`, if there are any."""
        values = self._planner.known_values(points)
        if not (new := values - points @ totals > value).any():
            return False
        self.points = np.vstack([self.points, points[new]])
        self.values = np.append(self.values, values[new])
        self._add_rows(points[new], values[new])
        return True

    def _add_rows(self, points: Floats, values: Floats) -> None:
        regrets = values[:, None] - points @ self._planner.totals[self.members].T
        self._program.add_rows(np.column_stack([np.ones(len(points)), -regrets / self._scale]), 0)
