"""Discount 1: the expected total reward, with a proof that it is finite and how close it is.

Each set of states that can be toured for ever at no reward becomes one state, with the option to
stop. What is left is a stochastic shortest path problem (Bertsekas and Tsitsiklis, 1991), or else
has no finite answer. Take a policy that ends, with values v and expected steps w, and a small d.
If every action backs u = v + d w up to less than u, every endless loop loses reward and v* <= u.
If the policy backs l = v - d w up to more than l, then v* >= l.
"""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.core import ModelError
from tonttu.mdp._bounds import EPSILON, Backup
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._graphs import approach, distances, end_components, first_best, links
from tonttu.mdp._kernel import Flags, Floats, Integers
from tonttu.mdp._rows import Rows, Sparse
from tonttu.mdp.iteration import Rounds
from tonttu.mdp.model import MDP

_NEAR_ONE = 1 - 1e-5  # The discount at which the first policy is found.
_FIRST_ROUNDS = 500
_STOP = -1
_WAY_OUT = "use a discount below 1 or a finite horizon"


def total_reward(
    model: MDP, backup: Backup, method: Callable[[MDP, Backup, float], Rounds]
) -> Rounds:
    """Find a first policy by `method` at a slight discount, and finish by policy iteration."""
    merged, near = _Merged(model), model.with_discount(_NEAR_ONE)
    close = 1e-3 * float(np.abs(model.rewards).max()) or 1.0
    backup = near.back_up(backup.values)
    with closing(method(near, backup, close)) as rounds:
        for _ in range(_FIRST_ROUNDS):
            while (found := next(rounds)) is None:
                yield None
            backup = found
            yield found._replace(shift=0.0, error_bound=math.inf, exhausted=False)
            if found.error_bound <= close:
                break
    chosen = merged.ending(backup.action_values)
    values, total = np.zeros(len(chosen)), -math.inf
    values[merged.labels] = backup.values

    while True:
        values = merged.evaluate(chosen, merged.rewards, values)
        margin, worth = merged.margin(chosen, values), merged.worth(values)
        yield (answer := merged.expand(chosen, values))
        better = merged.improved(chosen, worth, values + margin)
        before, total = total, math.fsum(values)
        if better is None or not total > before:
            break
        if not merged.ends(chosen := better, "so the total reward is unbounded"):
            return

    # Among actions that tie, this seeks the slowest: it is policy iteration on rewards + margin.
    # It serves only the proof, so the answer stays as it is.
    steps, kept = np.ones(len(chosen)), values
    while True:
        values = merged.evaluate(chosen, merged.rewards, values)
        steps = merged.evaluate(chosen, np.ones(len(merged.rewards)), steps)
        margin = max(margin, merged.margin(chosen, values))
        upper, lower = values + margin * steps, values - margin * steps
        better = merged.improved(chosen, merged.worth(upper), upper - merged.rounding(upper))
        if better is None:
            if (merged.worth(lower)[chosen] > lower + merged.rounding(lower)).all():
                bound = max((upper - kept).max(), (kept - lower).max()) * (1 + 4 * EPSILON)
                yield answer._replace(error_bound=bound)
            return
        yield answer
        if (better == chosen).all():
            return  # The policy takes too many steps for floating point to count them.
        if not merged.ends(chosen := better, "with rewards that cancel, so the total has no limit"):
            return


class _Merged:
    """The model with each loop of no reward as one state. Its rows are sorted by their owner."""

    def __init__(self, model: MDP) -> None:
        self._model = model
        states, actions = model.rewards.shape
        self._states = np.arange(states * actions) // actions
        free = (model.available & (model.rewards == 0)).ravel()
        self.labels, self._inside = end_components(model.transitions, self._states, free)
        kept = np.flatnonzero(model.available.ravel() & ~self._inside)
        loops = np.unique(self.labels[self._states[self._inside]])
        owners = np.concatenate([self.labels[self._states[kept]], loops])
        order = owners.argsort(kind="stable")
        self._owners, self._pairs = (
            owners[order],
            np.append(kept, np.full(len(loops), _STOP))[order],
        )
        members = scipy.sparse.csr_array((np.ones(states), (np.arange(states), self.labels)))
        matrix: Any = model.transitions[kept] @ members
        matrix.resize((len(owners), matrix.shape[1]))
        self._matrix: Sparse = matrix[order]
        self._rows = Rows.of(self._matrix)
        self.rewards: Floats = np.where(self._pairs == _STOP, 0, model.rewards.ravel()[self._pairs])
        self._final = np.diff(self._matrix.indptr) == 0
        every, goals = np.arange(len(owners)), np.unique(self._owners[self._final])
        self._homeward = approach(self._matrix, self._owners, every, goals)
        self._homeward[self._owners[self._final]] = every[self._final]
        if (lost := self._homeward[self.labels] < 0).any():
            raise ModelError(
                f"with a discount of 1, the total reward from "
                f"{model.state_names[int(lost.argmax())]!r} is unbounded or has no limit, as no "
                f"action leads from there to an end; add a terminal state, or {_WAY_OUT}"
            )

    def ending(self, action_values: Floats) -> Integers:
        """Return the greedy rows, except in states from which those never end."""
        scores = np.where(self._pairs == _STOP, 0, action_values.ravel()[self._pairs])
        chosen = first_best(scores, self._owners)
        return np.where(self._endless(chosen), self._homeward, chosen)

    def evaluate(self, chosen: Integers, rewards: Floats, guess: Floats) -> Floats:
        chain = Chain(self._rows, rewards, 1.0, len(chosen)).take(chosen)
        for _ in range(2):  # The second pass knows the size of the values, and refines them.
            size = max(np.abs(guess).max(), np.abs(chain.rewards).max())
            guess = chain.solve(guess, EPSILON * size)
        return guess

    def worth(self, values: Floats) -> Floats:
        return np.asarray(self.rewards + self._matrix @ values)

    def rounding(self, values: Floats) -> float:
        precision = self._model.precision
        share = precision.leak + 2 * precision.relative
        return share * float(np.abs(values).max()) + precision.reward_error + 1e-300

    def margin(self, chosen: Integers, values: Floats) -> float:
        """Return a gain that the errors in the policy's `values` cannot explain."""
        return 3 * (
            float(np.abs(self.worth(values)[chosen] - values).max()) + self.rounding(values)
        )

    def improved(self, chosen: Integers, worth: Floats, bar: Floats) -> Integers | None:
        """Return the policy with the best row wherever that reaches `bar`, or None if none does."""
        best = first_best(worth, self._owners)
        keep = worth[best] < bar
        return None if keep.all() else np.where(keep, chosen, best)

    def ends(self, chosen: Integers, consequence: str) -> bool:
        """Tell whether an improved policy ends. If it loops through a gain, refuse the model."""
        if not self._endless(chosen).any():
            return True
        used = np.zeros(len(self.rewards), bool)
        used[chosen] = True
        gains = np.where(end_components(self._matrix, self._owners, used)[1], self.rewards, 0)
        if gains.max() > 0:
            raise ModelError(
                f"with a discount of 1, {self._model.describe(int(self._pairs[gains.argmax()]))} "
                f"can be repeated for ever, {consequence}; {_WAY_OUT}"
            )
        return False

    def expand(self, chosen: Integers, values: Floats) -> Backup:
        """Return the answer for the original states. In a loop, they head for its best exit."""
        model, pairs = self._model, self._pairs[chosen]
        backup, exits = model.back_up(values[self.labels]), pairs[pairs != _STOP]
        rows = np.zeros(len(self.labels), np.intp)
        if len(inside := np.flatnonzero(self._inside)):
            rows[self._states[inside[::-1]]] = inside[::-1]
            ways = approach(model.transitions, self._states, inside, self._states[exits])
            rows = np.where(ways < 0, rows, ways)
        rows[self._states[exits]] = exits
        return backup._replace(policy=rows % len(model.action_names))

    def _endless(self, chosen: Integers) -> Flags:
        backwards = links(self._matrix, self._owners, chosen).T.tocsr()
        return np.isinf(distances(backwards, np.flatnonzero(self._final[chosen])))
