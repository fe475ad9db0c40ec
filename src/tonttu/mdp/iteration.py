"""The three textbook iterations (Puterman, 1994, chapter 6), for flat and factored models."""

from collections.abc import Generator
from typing import TYPE_CHECKING, TypeAlias

from tonttu.mdp._bounds import Backup
from tonttu.mdp.model import MDP

if TYPE_CHECKING:
    from tonttu.mdp.factored import FactoredMDP

Rounds = Generator[Backup | None, None, None]
Model: TypeAlias = "MDP | FactoredMDP"

_STEPS = 20  # Of a policy, between two improvements.


def value_iteration(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Back up all the states, again and again."""
    while True:
        yield (backup := model.back_up(backup.improved))


def policy_iteration(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Evaluate the greedy policy in full, again and again."""
    chain = model.chain()
    while True:
        accuracy = max(enough(model, backup, tolerance), 1e-9 * (backup.high - backup.low))
        values = chain.follow(backup.policy).solve(backup.improved, accuracy)
        yield (backup := model.back_up(values))


def modified_policy_iteration(model: Model, backup: Backup, tolerance: float) -> Rounds:
    """Follow the greedy policy for a few steps, again and again."""
    chain = model.chain()
    while True:
        values = chain.follow(backup.policy).step(backup.improved, _STEPS)
        yield (backup := model.back_up(values))


def enough(model: Model, backup: Backup, tolerance: float) -> float:
    """Return a residual that proves the tolerance, or else the least worth reaching."""
    return max(0.25 * tolerance * (1 - model.discount), 0.02 * backup.rounding)
