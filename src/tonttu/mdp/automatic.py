"""The default method, which tries the first policy and chooses by what it finds.

- If its chain mixes quickly, modified policy iteration soon makes the span of the residual small.
- If it is nearly banded or one-way, incomplete factors evaluate a policy in a step or a few.
- Otherwise, or if good news is slow to spread, sweeps go outwards from the best rewards.
"""

import itertools
import math
from collections.abc import Generator

import numpy as np

from tonttu.mdp._bounds import Backup
from tonttu.mdp._ordering import Ordered
from tonttu.mdp.iteration import Model, Rounds, enough, policy_iteration
from tonttu.mdp.model import MDP

Stage = Generator[Backup | None, None, Backup]

_MIXING = 0.8  # A step of a chain that mixes quickly leaves less of the span than this.
_NEARLY_EXACT = 0.02  # What good factors may drop from an average row.
_FACTORED_ROUNDS = 10
_FORCING = 0.03  # A policy that may still change is evaluated to this share of the residual.
_RELAXATIONS = 12
_PASSES = 8  # Of the ordered method, between two proofs.
_SETTLED = 0.01
_EXTRA = 1


def automatic(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Choose by the model's structure."""
    if not isinstance(model, MDP):
        yield from policy_iteration(model, backup, tolerance)
        return
    if model.endless:
        backup = yield from _while_mixing(model, backup, tolerance)
    backup = yield from _while_banded(model, backup, tolerance)
    yield from _outwards(model, backup, tolerance)


def _while_mixing(model: MDP, backup: Backup, tolerance: float) -> Stage:
    """Follow each policy for as many steps as its rate of mixing makes worthwhile."""
    steps, first = 3, backup.high - backup.low
    while True:
        span, chain = backup.high - backup.low, model.follow(backup.policy, keep_loops=True)
        before = chain.step(backup.improved + backup.shift * model.discount, steps)
        values = chain.step(before)
        before -= values
        left = before.max() - before.min()
        if not left < span * _MIXING ** (steps + 1):
            return backup
        rate = max((left / span) ** (1 / (steps + 1)), 1e-3)
        yield (backup := model.back_up(values))
        # Improvement converges quadratically, so each policy deserves more steps than the last.
        span = backup.high - backup.low
        if not span > 0:
            return backup
        wanted = max(span * min(0.1, span / first), 4 * enough(model, backup, tolerance))
        steps = max(1, math.ceil(math.log(wanted / span, rate)))


def _while_banded(model: MDP, backup: Backup, tolerance: float) -> Stage:
    for done in range(_FACTORED_ROUNDS):
        chain = model.follow(backup.policy)
        if not done and chain.factors.dropped > _NEARLY_EXACT:
            break
        accuracy = _FORCING**1.5 * max(backup.high, -backup.low)
        values = chain.solve(backup.improved, max(accuracy, enough(model, backup, tolerance)))
        yield (backup := model.back_up(values))
    return backup


def _outwards(model: MDP, backup: Backup, tolerance: float) -> Rounds:
    """Improve by Gauss-Seidel sweeps. Evaluate by them too, until they prove slow."""
    ordered, values = Ordered(model, backup.improved), backup.values
    if not values.any():
        # From below, sweeps can only raise the values, and good news travels far in each.
        values = values + min(backup.low, 0) / (1 - model.discount)
    values, policy = values[ordered.order], backup.policy
    slow, change, accuracy = False, math.inf, math.inf
    for done in itertools.count(1):
        swept, before = ordered.sweep(values), change
        change, goal = max(swept.high, -swept.low), enough(model, swept, tolerance)
        if change <= 4 * goal or done % _PASSES == 0:
            yield model.back_up(values[ordered.ranks])
        else:
            yield None
        changed, policy = np.count_nonzero(policy != swept.policy), swept.policy
        if not slow and change > 0.5 * before and (changed < _SETTLED * len(policy) or done > 20):
            slow = True
            ordered.sort()
        if slow:
            for _ in range(_EXTRA):
                ordered.follow(policy).relax(values, _RELAXATIONS)
                policy = ordered.sweep(values).policy
            # The accuracy tightens every round, so this becomes exact policy iteration, which ends.
            accuracy = min(0.8 * accuracy, _FORCING * change) if changed else 0.0
            values = ordered.follow(policy).solve(values, max(accuracy, goal))
        else:
            ordered.follow(policy).relax(values, _RELAXATIONS)
