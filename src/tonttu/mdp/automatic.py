"""The default method, which tries the first policy and chooses by what it finds.

- If its chain mixes quickly, modified policy iteration soon makes the span of the residual small.
- If it is dense, complete factors evaluate each policy.
- If it is nearly banded or one-way, incomplete factors evaluate a policy in a step or a few.
- Otherwise, or if good news is slow to spread, sweeps go outwards from the best rewards.
"""

import itertools
import math
from collections.abc import Generator

import numpy as np

from tonttu.mdp._bounds import Backup
from tonttu.mdp._dense import FEW, DenseChain
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._ordering import Ordered
from tonttu.mdp.iteration import Model, Rounds, enough, policy_iteration
from tonttu.mdp.model import MDP

Stage = Generator[Backup | None, None, Backup]

_MIXING = 0.8  # A step of a chain that mixes quickly leaves less of the span than this.
_NEARLY_EXACT = 0.02  # What good factors may drop from a row, in at least half of the rows.
_FACTORED_ROUNDS = 30
_CREEPING = 30  # A round that changes no more actions than this has spread little news.
_FORCING = 0.03  # A policy that may still change is evaluated to this share of the residual.
_RELAXATIONS = 10  # Of a policy, after each sweep.
_PASSES = 20  # The most sweeps before a Krylov method takes over.
_SLOW = 3  # A stage gives way after more slow rounds than this.
_CONTRACTION = 0.5  # A slow round leaves at least this share of the residual.
_SETTLED = 0.01  # A sweep that changes more of the policy than this is not slow.
_NEAR = 1e5  # From a change of so many times the goal, one evaluation may reach it.
_UNPROVED = 8  # Sweeps between two error bounds.


def automatic(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Choose by the model's structure."""
    if not isinstance(model, MDP):
        yield from policy_iteration(model, backup, tolerance)
        return
    chain = model.chain()
    if model.endless and (isinstance(chain, Chain) or len(backup.values) > FEW):
        backup = yield from _while_mixing(model, chain, backup, tolerance)
    if isinstance(chain, DenseChain):
        yield from _while_dense(model, chain, backup, tolerance)
        return
    backup = yield from _while_banded(model, chain, backup, tolerance)
    del chain  # Its memory can serve the next stage.
    yield from _outwards(model, backup, tolerance)


def _while_mixing(model: MDP, chain: Chain | DenseChain, backup: Backup, tolerance: float) -> Stage:
    """Follow each policy for as many steps as its rate of mixing makes worthwhile."""
    first = span = backup.high - backup.low
    steps, slow = 3, 0
    while slow <= _SLOW:
        centred = backup.improved + backup.shift * model.discount
        before = chain.follow(backup.policy).step(centred, steps)
        values = chain.step(before)
        before -= values
        left = before.max() - before.min()
        if not left < span * _MIXING ** (steps + 1):
            return backup
        rate = max((left / span) ** (1 / (steps + 1)), 1e-3)
        yield (backup := model.back_up(values))
        slow += backup.high - backup.low > _CONTRACTION * span
        span = backup.high - backup.low
        # Improvement converges quadratically, so each policy deserves more steps than the last.
        wanted = max(span * min(0.1, span / first), 4 * enough(model, backup, tolerance))
        steps = math.ceil(math.log(wanted / span, rate)) if span > wanted else 1
    return backup


def _while_dense(model: MDP, chain: DenseChain, backup: Backup, tolerance: float) -> Rounds:
    """Evaluate each policy by complete factors, and more closely each round."""
    accuracy = math.inf
    while True:
        accuracy = min(0.5 * accuracy, _FORCING / 10 * max(backup.high, -backup.low))
        goal = max(accuracy, enough(model, backup, tolerance))
        yield (backup := model.back_up(chain.follow(backup.policy).solve(backup.improved, goal)))


def _while_banded(model: MDP, chain: Chain, backup: Backup, tolerance: float) -> Stage:
    """Evaluate each policy by its incomplete factors, as long as that pays."""
    dropped, slow = chain.follow(backup.policy).factors.dropped, 0
    if np.count_nonzero(dropped > _NEARLY_EXACT) > len(dropped) / 2:
        return backup
    for done in range(_FACTORED_ROUNDS):
        before = max(backup.high, -backup.low)
        accuracy = _FORCING / 2 * before if chain.changed or not done else 0.0
        values = chain.solve(backup.improved, max(accuracy, enough(model, backup, tolerance)))
        yield (backup := model.back_up(values))
        stays = max(backup.high, -backup.low) > _CONTRACTION * before
        slow += chain.follow(backup.policy).changed <= _CREEPING and stays
        if slow > _SLOW:
            break
    return backup


def _outwards(model: MDP, backup: Backup, tolerance: float) -> Rounds:
    """Improve by Gauss-Seidel sweeps. Evaluate by them too, until they prove slow."""
    ordered, values = Ordered(model, backup.improved), backup.values
    if not values.any():
        # From below, sweeps can only raise the values, and good news travels far in each.
        values = values + min(backup.low, 0) / (1 - model.discount)
    values, goal = values[ordered.order], enough(model, backup, tolerance)
    change, slow = math.inf, 0
    for done in range(1, 0 if ordered.is_narrow else _PASSES):
        before, (chain, change) = change, ordered.improve(values)
        proves = change <= 4 * goal or done % _UNPROVED == 0
        yield model.back_up(values[ordered.ranks]) if proves else None
        slow += change >= _CONTRACTION * before and chain.changed < _SETTLED * len(values)
        if slow > _SLOW:
            break
        chain.relax(values, _RELAXATIONS)
    ordered.sort()
    accuracy = math.inf
    for done in itertools.count(1):
        ordered.improve(values)[0].relax(values, 0 if ordered.is_narrow else _RELAXATIONS)
        chain, change = ordered.improve(values)
        # The accuracy tightens every round, so this becomes exact policy iteration, which ends.
        accuracy = min(0.8 * accuracy, _FORCING * change)
        values = chain.solve(values, max(accuracy if chain.changed else 1e-3 * accuracy, goal))
        if change <= _NEAR * goal or not chain.changed or done % _UNPROVED == 0:
            yield (backup := model.back_up(values[ordered.ranks]))
            goal = enough(model, backup, tolerance)
        else:
            yield None
