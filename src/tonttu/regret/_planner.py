"""The best policy for given weights, and a memory of the policies found so far."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tonttu import mdp
from tonttu.mdp._kernel import Floats, Integers
from tonttu.regret._cycle import Cycle
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Weights

_DENSE = 128  # Up to this many states, a dense solve gives the visits soonest.
_NOISE = 1e-9  # Regret below this share of the largest value is lost in rounding.
_ACCURACY = 1e-10  # As a share of the largest value that the rewards allow.


class Plan(NamedTuple):
    """A policy that is best at a point."""

    member: int  # Its place among the planner's policies.
    upper: float  # No policy is worth more than this there.


class Planner:
    """Solves the MDP at any point. A policy's value there is `point @ totals`."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, problem.model
        self.policies: list[Integers] = []
        self._totals = np.empty((16, len(problem.names) + 1))
        self._members: dict[bytes, int] = {}
        self._plans: dict[bytes, Plan] = {}
        self._values: Floats | None = None
        self._cycle = Cycle.of(self.model) if len(self.model.rewards) > _DENSE else None

    @property
    def totals(self) -> Floats:
        """(policies, weights + 1): the feature totals of each policy met."""
        return self._totals[: len(self.policies)]

    def plan(self, point: Floats) -> Plan:
        """Solve at a point, unless that was done before."""
        if (key := point.tobytes()) not in self._plans:
            policy, upper = self.solve(self.problem.rewards(point))
            self._plans[key] = Plan(self.add(policy), upper)
        return self._plans[key]

    def best_totals(self, point: Floats) -> Floats:
        """Return the totals of the best policy at a point."""
        member = self.plan(point).member
        return np.asarray(self.totals[member])

    def known_values(self, points: Floats) -> Floats:
        """Return the value at each point of the best policy met, which is a bound below."""
        return np.asarray((points @ self.totals.T).max(axis=1))

    def largest_value(self, weights: Weights) -> float:
        """Return a positive bound on the size of any policy's value."""
        largest = self.problem.largest(np.append(np.maximum(-weights.low, weights.high), 1))
        return (largest or 1) / (1 - self.model.discount)

    def noise(self, weights: Weights) -> float:
        """Return the regret that rounding can hide."""
        return _NOISE * self.largest_value(weights)

    def solve(self, rewards: Floats) -> tuple[Integers, float]:
        """Return the best policy for (states, actions) rewards, and a bound above on its value."""
        tolerance = _ACCURACY * (np.abs(rewards).max() or 1) / (1 - self.model.discount)
        if self._cycle and (found := self._cycle.solve(rewards, tolerance)):
            return found
        model, self._cycle = self.model.with_rewards(rewards), None
        solution = mdp.solve(model, tolerance=tolerance, warm_start=self._values)
        self._values = solution.values
        return solution.policy, float(model.start @ solution.values + solution.error_bound)

    def add(self, policy: Integers) -> int:
        """Remember a (states,) policy, and return its place."""
        small = policy.astype(np.min_scalar_type(self.model.rewards.shape[1]))
        if (key := small.tobytes()) not in self._members:
            if (count := len(self.policies)) == len(self._totals):
                self._totals = np.vstack([self._totals, self._totals])
            self._totals[count] = self.problem.totals(self.occupancy(policy))
            self._members[key] = count
            self.policies.append(np.frombuffer(key, small.dtype))
        return self._members[key]

    def policy(self, member: int) -> Integers:
        """Return a copy of a remembered policy."""
        return self.policies[member].astype(np.intp)

    def occupancy(self, policy: Integers) -> Floats:
        """Return the (states, actions) occupancy of a (states,) policy."""
        model, states = self.model, np.arange(len(policy))
        if len(policy) <= _DENSE:
            system = np.eye(len(policy)) - model.discount * self._moves[states, policy].T
            visits = np.maximum(np.linalg.solve(system, model.start), 0)
        elif not self._cycle or (visits := self._cycle.visits(policy)) is None:
            return mdp.occupancy(model, policy)
        occupancy = np.zeros(model.rewards.shape)
        occupancy[states, policy] = visits
        return occupancy

    @cached_property
    def _moves(self) -> Floats:
        return self.model.transitions.toarray().reshape(*self.model.rewards.shape, -1)
