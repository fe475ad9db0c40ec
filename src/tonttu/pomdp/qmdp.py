"""QMDP: acting as if the state would be known from the next step on."""

import time
from collections.abc import Iterator

from tonttu import mdp
from tonttu.pomdp.model import POMDP
from tonttu.pomdp.solution import Answer, one_for_each_action, value_at_start


def qmdp(model: POMDP, gap: float, deadline: float) -> Iterator[Answer]:
    """Yield the one answer (Littman, Cassandra and Kaelbling, 1995).

    Its value is an upper bound. The policy never pays for information, so all that is certain
    of it is what any policy earns.
    """
    known = mdp.MDP(model.transitions, model.rewards, model.discount)
    seconds = max(0.0, deadline - time.monotonic())
    solved = mdp.solve(known, tolerance=gap / 100, seconds=seconds)
    values = solved.action_values + solved.error_bound
    lower = float(model.rewards.min()) / (1 - model.discount)
    upper = value_at_start(model, values.T)
    yield Answer(lower, upper, 1, lambda: one_for_each_action(values), "approximate")
