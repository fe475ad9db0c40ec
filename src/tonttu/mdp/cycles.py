"""Models that change with the time of day, or with any other cycle."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import scipy.sparse

from tonttu.core import ModelError
from tonttu.mdp._rows import ENTRIES
from tonttu.mdp.iteration import Model
from tonttu.mdp.model import MDP, PAIRS
from tonttu.mdp.names import Product, named

SomeModel = TypeVar("SomeModel", bound=Model)


def cycle(phases: Sequence[MDP], *, phase_names: Iterable[Hashable] | None = None) -> MDP:
    """Return the model in which each of `phases` takes one step, in turn and for ever.

    Its states are named (phase, state) and numbered `phase * states + state`, so a solution's
    arrays reshape to (phases, states). It starts in the first phase.

    >>> from tonttu.mdp import solve
    >>> night = MDP([[[1], [1]]], [[0, -1]], 0.9, state_names=["home"], action_names=["off", "on"])
    >>> day = cycle([night, night.with_rewards([[0, 2]])], phase_names=["night", "evening"])
    >>> solve(day).action(("evening", "home"))
    'on'
    """
    first = alike(phases)[0]
    if len(discounts := {phase.discount for phase in phases}) > 1:
        raise ModelError(f"the phases must share one discount, not {sorted(discounts)}")
    PAIRS.check(len(phases) * first.rewards.size)
    ENTRIES.check(sum(len(phase.rows.chances) for phase in phases))
    states = len(first.rewards)
    total = states * len(phases)
    matrix = scipy.sparse.vstack([phase.transitions for phase in phases], format="csr")
    offsets = np.roll(np.arange(0, total, states, dtype=np.int32), -1)
    columns = matrix.indices + offsets.repeat([phase.transitions.nnz for phase in phases])
    return MDP(
        scipy.sparse.csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], total)),
        np.concatenate([phase.payoffs for phase in phases]),
        first.discount,
        terminal=np.concatenate([phase.terminal for phase in phases]),
        start=np.pad(first.start, (0, total - states)),
        state_names=Product([named(phase_names, "phases", len(phases)), first.state_names]),
        action_names=first.action_names,
    )


def alike(models: Sequence[SomeModel]) -> Sequence[SomeModel]:
    """Return `models`, or raise `ModelError` unless they have the same states and actions."""
    if not models:
        raise ModelError("at least one model is needed")
    names = models[0].state_names, models[0].action_names
    for at, model in enumerate(models):
        if (model.state_names, model.action_names) != names:
            raise ModelError(f"model {at} has other states or actions than model 0")
    return models
