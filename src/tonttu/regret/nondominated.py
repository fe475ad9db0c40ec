"""Sets of policies that are each best for some weights, which can stand in for all policies."""

import copy
import itertools
import math
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from tonttu.core import InputError
from tonttu.mdp._kernel import Floats, Integers
from tonttu.mdp.options import check_name, checked_seconds
from tonttu.regret._belief import Belief, Prior
from tonttu.regret._corners import Corners
from tonttu.regret._planner import Planner
from tonttu.regret._program import Program
from tonttu.regret.adversaries import Attack
from tonttu.regret.problem import Problem
from tonttu.regret.weights import Weights

SEARCHES = "linear-support", "pi-witness", "sampling"


class Growth(NamedTuple):
    """The set at one moment."""

    size: int
    error: float


class Nondominated:
    """Policies, the best of which is within `error` of the optimum at any weights in the polytope.

    The search stops at `size` policies, at `error`, after `seconds`, or when the set is complete.
    Only linear support knows its error before that; the others give infinity. Sampling takes
    `samples` weights, or that many drawn from `prior`.

    >>> from tonttu.mdp import MDP
    >>> heater = MDP([[[1], [1], [1]]], [[0, -1, -3]], 0.9)
    >>> found = Nondominated(Problem(heater, {"warmth": [[0, 1, 2]]}, low=0, high=4))
    >>> sorted(found.policies.ravel().tolist()), round(found.error, 6)
    ([0, 1, 2], 0.0)
    """

    def __init__(
        self,
        problem: Problem,
        *,
        method: str = "linear-support",
        size: int | None = None,
        error: float = 0.0,
        seconds: float | None = None,
        samples: int | ArrayLike = 200,
        prior: Prior | None = None,
        rng: int | np.random.Generator | None = 0,
        planner: Planner | None = None,
    ) -> None:
        if size is not None and not size >= 1:
            raise InputError(f"the size must be 1 or more, not {size}")
        if not error >= 0:
            raise InputError(f"the error must be 0 or more, not {error}")
        self.method: str = check_name(method, SEARCHES, "method")
        self.planner: Planner = planner or Planner(problem)
        self.weights: Weights = problem.weights
        self.error: float = math.inf
        self.history: tuple[Growth, ...] = ()  # After each policy is added, and each pruning.
        self._members: tuple[int, ...] = ()
        self._room, self._wanted, self._seconds = size or math.inf, error, checked_seconds(seconds)
        self._samples, self._prior, self._rng = samples, prior, np.random.default_rng(rng)
        self._fill()

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<{len(self):,} nondominated policies, with error {self.error:.3g}>"

    @property
    def policies(self) -> Integers:
        """(size, states) actions."""
        return np.array([self.planner.policy(member) for member in self._members])

    @property
    def totals(self) -> Floats:
        """(size, weights + 1): each policy's totals of the features, then of the known reward."""
        return self.planner.totals[list(self._members)]

    def within(self, problem: Problem) -> Self:
        """Return the set for `Interview.narrowed`, or another problem cut from this set's own."""
        ours = self.planner.problem
        if problem.features is not ours.features or not problem.weights.is_cut_from(self.weights):
            raise InputError("the nondominated policies were found for another problem")
        other = copy.copy(self)
        if len(problem.weights.cuts) > len(self.weights.cuts):
            other.narrow(problem.weights)
        return other

    def narrow(self, weights: Weights) -> None:
        """Drop the policies that are best nowhere in a smaller polytope, and refill their room."""
        if weights is not self.weights:
            self.weights = weights
            self._prune()
            self._fill()

    def attack(self, totals: Floats, enough: float, deadline: float) -> Attack:
        """Find each member's best weights against a policy, with one linear program each."""
        gains, weights = self.totals - totals, self.weights
        spans = np.maximum(gains[:, :-1] * weights.low, gains[:, :-1] * weights.high)
        regrets = spans.sum(axis=1) + gains[:, -1]  # Over the box, which is a bound above.
        found: list[Floats] = []
        for at in np.argsort(-regrets)[: np.count_nonzero(regrets > enough)]:
            point = weights.best(gains[[at]])[0]
            regrets[at] = point @ gains[at]
            if regrets[at] > enough:
                found.append(point)
            if len(found) == 4 or time.monotonic() > deadline:
                break
        return Attack(np.reshape(found, (-1, len(totals))), float(regrets.max()) + self.error)

    def _fill(self) -> None:
        deadline = time.monotonic() + self._seconds
        if not self._members:
            self._members = (self.planner.plan(self.weights.centre).member,)
        searches = self._linear_support, self._pi_witness, self._sampling
        search = searches[SEARCHES.index(self.method)]()
        while self.error > max(self._wanted, self.planner.noise(self.weights)):
            member = next(search, None)
            if member is None or len(self) >= self._room or time.monotonic() > deadline:
                break
            if member not in self._members:
                self.history += (Growth(len(self), self.error),)
                self._members += (member,)
        if self.method != "sampling":
            self._prune()
        self.history += (Growth(len(self), self.error),)

    def _prune(self) -> None:
        """Keep the members that beat all the others somewhere."""
        envelope, kept = _Envelope(self.weights, self.totals), list(self._members)
        noise, first = self.planner.noise(self.weights), len(self.weights.cuts)
        for at, (member, totals) in enumerate(zip(self._members, self.totals, strict=True)):
            if len(kept) == 1:
                break
            envelope.program.highs.changeRowBounds(first + at, -np.inf, np.inf)
            lead = envelope.lead(totals)[0]
            if lead > noise / 100:
                envelope.program.highs.changeRowBounds(first + at, -np.inf, -totals[-1])
            else:
                kept.remove(member)
                self.error += max(lead, 0)
        self._members = tuple(kept)

    def _linear_support(self) -> Iterator[int]:
        """Yield the best policy at the weights where the set's error is largest.

        The error is convex wherever one member is best, so it peaks at a vertex of the region
        above the members' values. A vertex is only solved if its inherited bound is the highest.
        """
        planner, weights = self.planner, self.weights
        reach = 2 * planner.largest_value(weights)
        corners = Corners.of_box(
            np.append(weights.low, [1, -reach]), np.append(weights.high, [1, reach])
        )
        for cut in weights.cuts:
            corners = corners.cut(np.append(cut, 0))
        for totals in self.totals:
            corners = corners.cut(np.append(totals, -1))
        while True:
            errors = corners.upper - corners.points[:, -1]
            point = corners.points[worst := errors.argmax()][:-1]
            plan, bound = planner.plan(point), corners.upper[worst]
            corners.upper[worst] = min(bound, plan.upper)
            if plan.upper < bound:
                continue
            self.error = min(self.error, max(float(errors[worst]), 0))
            if plan.member in self._members or self.error <= planner.noise(weights):
                return
            yield plan.member
            corners = corners.cut(np.append(planner.totals[plan.member], -1))

    def _pi_witness(self) -> Iterator[int]:
        """Yield the best policy wherever changing one step of a member would beat every member.

        From Regan and Boutilier (AAAI 2010). It starts in every state, as a member might otherwise
        never reach the state in which it can be improved.
        """
        from scipy.sparse.linalg import splu

        problem = copy.copy(self.planner.problem)
        states, actions = problem.model.rewards.shape
        model = problem.model = problem.model.with_start(np.full(states, 1 / states))
        everywhere, features = Planner(problem), scipy.sparse.csr_array(problem.features).toarray()
        agenda = deque(dict.fromkeys(map(everywhere.add, self.policies)))
        envelope, noise = _Envelope(self.weights, everywhere.totals), everywhere.noise(self.weights)
        while agenda:
            member = agenda.popleft()
            rows = np.arange(states) * actions + everywhere.policies[member]
            system = scipy.sparse.eye_array(states) - model.discount * model.transitions[rows]
            values = splu(system.tocsc()).solve(features[rows])
            steps = features + model.discount * model.transitions @ values
            steps -= values.repeat(actions, axis=0)
            for pair in np.setdiff1d(np.flatnonzero(model.available), rows):
                while True:
                    lead, point = envelope.lead(everywhere.totals[member] + steps[pair] / states)
                    known = len(everywhere.policies)
                    if lead <= noise / 100 / states or everywhere.plan(point).member < known:
                        break
                    agenda.append(known)
                    envelope.add(everywhere.totals[known:])
                    yield self.planner.add(everywhere.policy(known))
            yield self._members[0]  # Nothing new, but the clock is looked at.
        self.error = noise / 100 / (1 - model.discount)

    def _sampling(self) -> Iterator[int]:
        """Yield the best policy at each of the samples that lies in the polytope."""
        problem = self.planner.problem
        if isinstance(self._samples, int | np.integer):
            draw = (Belief(self.weights, self._prior, self._rng).points for _ in itertools.count())
            drawn = itertools.chain.from_iterable(map(self._rng.permutation, draw))
            points = [*itertools.islice(drawn, max(int(self._samples), 0))]
        else:
            points = [problem.point(row) for row in np.atleast_1d(self._samples)]
        for point in points:
            if self.weights.holds(point[None])[0]:
                yield self.planner.plan(point).member


class _Envelope:
    """The polytope, with a variable that is at least the value of each of some policies."""

    def __init__(self, weights: Weights, totals: Floats) -> None:
        self.program: Program = weights.program([-np.inf], [np.inf])
        self.add(totals)

    def add(self, totals: Floats) -> None:
        rows = np.column_stack([totals[:, :-1], -np.ones(len(totals))])
        self.program.add_rows(rows, high=-totals[:, -1])

    def lead(self, totals: Floats) -> tuple[float, Floats]:
        """Return the most by which a policy beats all the others, and the point where it does."""
        found = self.program.maximise(np.append(totals[:-1], -1))
        point = np.append(found[:-1], 1)
        return float(point @ totals - found[-1]), point
