"""Exact value iteration with incremental pruning (Cassandra, Littman and Zhang, 1997)."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from tonttu.core import Limit, LimitError
from tonttu.pomdp._pruning import OutOfTime, prune, rise
from tonttu.pomdp.model import POMDP, Floats
from tonttu.pomdp.solution import Answer, Stages, Vectors, value_at_start

STATES = Limit("states", 1000, "use the point-based method")
_MOST_VALUES = 2**25  # In one cross sum.


class _OutOfRoom(Exception):
    """A cross sum would be too large."""


def exact(model: POMDP, gap: float, deadline: float) -> Iterator[Answer]:
    """Yield an answer after each step of value iteration. Its gap holds for every belief.

    If a step changes the values by between `least` and `most`, acting on the new vectors earns
    their value plus discount * least / (1 - discount), and no policy earns more than the same with
    `most`, plus what pruning may have lost.
    """
    STATES.check(len(model.start))
    ahead = 1 / (1 - model.discount)
    loss = gap / ahead / 4
    old = np.zeros((1, len(model.start)))
    answer = None
    for iteration in count(1):
        try:
            new = _back_up(model, old, loss, deadline)
            least, most = -rise(old, new.values, deadline), rise(new.values, old, deadline)
        except OutOfTime:
            return
        except _OutOfRoom:
            if answer:
                yield answer._replace(limit="memory limit")
            return
        old, value = new.values, value_at_start(model, new.values)
        shift = model.discount * least * ahead
        upper = value + (model.discount * most + loss) * ahead
        stages = partial(_same, [[new._replace(values=old + shift)]])
        yield (answer := Answer(value + shift, upper, iteration, stages))


def finite(model: POMDP, horizon: int, gap: float, deadline: float) -> Iterator[Answer]:
    """Yield the one answer for a number of steps."""
    STATES.check(len(model.start))
    values, loss = np.zeros((1, len(model.start))), min(gap / 2, 1e-9 * abs(model.rewards).max())
    stages: list[list[Vectors]] = []
    try:
        for _ in range(horizon):
            stages.append([_back_up(model, values, loss / horizon, deadline)])
            values = stages[-1][0].values
    except (OutOfTime, _OutOfRoom) as error:
        lacking = "time" if isinstance(error, OutOfTime) else "memory"
        fault = f"there was {lacking} for {len(stages)} of the horizon's {horizon} steps"
        raise LimitError(fault) from None
    value = value_at_start(model, values)
    yield Answer(value, value + float(loss), horizon, lambda: stages[::-1])


def _same(stages: Stages) -> Stages:
    return stages


def _back_up(model: POMDP, values: Floats, loss: float, deadline: float) -> Vectors:
    """Return the plans that are one step longer, whose surface pruning lowers by at most `loss`."""
    states, actions = model.rewards.shape
    slack = loss / (2 * model.observations.shape[2] + 1)
    found = []
    for action in range(actions):
        moves, sums = model.transitions[action::actions], model.rewards[None, :, action]
        for likelihood in model.observations[action].T:
            if not likelihood.any():
                continue
            after = model.discount * (moves @ (values * likelihood).T).T
            after = after[prune(after, slack, deadline)]
            if sums.size * len(after) > _MOST_VALUES:
                raise _OutOfRoom
            is_shift = min(len(sums), len(after)) == 1
            sums = (sums[:, None] + after).reshape(-1, states)
            sums = sums if is_shift else sums[prune(sums, slack, deadline)]
        found.append(sums)
    kept = prune(plans := np.vstack(found), slack, deadline)
    firsts = np.arange(actions).repeat([len(sums) for sums in found])
    return Vectors(np.arange(states), plans[kept], firsts[kept])
