"""Anytime point-based search, which narrows true bounds at the beliefs that the start leads to."""

import time
from collections.abc import Iterator
from functools import cache

import numpy as np

from tonttu.pomdp import _blocks, _lower, _seeds, _store, _trials
from tonttu.pomdp.model import POMDP, Indices
from tonttu.pomdp.solution import Answer, Stages, Vectors

_SLICE = 10**7  # Work between looks at the clock: about a hundredth of a second.


def point_based(
    model: POMDP, gap: float, deadline: float, trials: int, memory: int, seed: int
) -> Iterator[Answer]:
    """Yield the first bounds, and then tighter ones. The clock decides only where it stops.

    The exception is that the first bounds may take only two fifths of the time that is left.
    """
    space, origin, first_beliefs = _blocks.arrange(model)
    began = time.monotonic()
    blind = _seeds.blind(space, gap / 2, began + 0.1 * (deadline - began))
    informed = _seeds.informed(space, gap / 2, began + 0.4 * (deadline - began))
    store = _store.reserve(space, informed, memory)
    _lower.seed(space, store.lower, store.tally, store.blocks, blind)
    tally, roots, bounds = store.tally[0], _blocks.Rows.of(first_beliefs), np.zeros(2)
    tally["aim"], tally["random"] = gap, seed
    tally["spread"] = informed.max() - blind.max(axis=1).min()

    def stages() -> Stages:
        return [_policy(space, store, origin, first_beliefs.shape[0])]

    work = 0
    while True:
        _trials.explore(space, store, roots, bounds, work, trials)
        limit = "memory limit" if tally["is_full"] else ""
        yield Answer(float(bounds[0]), float(bounds.max()), int(tally["trials"]), stages, limit)
        work = int(tally["work"]) + _SLICE


@cache
def load_kernels() -> None:
    """Compile or load the kernels, which would otherwise use up the first caller's time."""
    states = _blocks.WHOLE + 1
    stay = np.eye(states)
    model = POMDP(stay[:, None], stay[None], np.zeros((states, 1)), 0.5)
    next(point_based(model, 1.0, 0.0, 0, 0, 0)).stages()


def _policy(
    space: _blocks.Space, store: _store.Store, origin: Indices, roots: int
) -> list[Vectors]:
    """Return each block's vectors. The first `roots` nodes are the first beliefs."""
    lower, tally = store.lower, store.tally[0]
    marks = np.zeros(tally["vectors"], np.intp)
    marks[store.beliefs.nodes["vector"][:roots]] = 1
    # A blind vector has no links, but goes on with its like in the other blocks.
    marks[: len(store.blocks) * space.rewards.shape[1]] = 1
    stack = np.empty(tally["vectors"] + tally["links"], np.intp)
    _lower.gather(space.first, lower, store.blocks, marks, stack)
    kept = lower.vectors[np.flatnonzero(marks)]
    order = np.lexsort((kept["action"], kept["block"]))
    starts, actions = kept["at"][order], kept["action"][order].astype(np.intp)
    edges = np.append(0, np.bincount(kept["block"]).cumsum()).tolist()
    policy = []
    for block in range(len(store.blocks)):
        states = origin[space.first[block] : space.first[block + 1]]
        own = slice(edges[block], edges[block + 1])
        rows = np.lib.stride_tricks.sliding_window_view(lower.values, len(states))
        policy.append(Vectors(states, rows[starts[own]], actions[own]))
    return policy
