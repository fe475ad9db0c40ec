"""Trials: walks down the graph of beliefs to where the bounds are apart, and backups on return.

Most take the action with the highest upper bound, as in HSVI (Smith and Simmons, 2005), and draw
the observation by how much of the gap lies behind it. Greedy ones follow the present policy, and
improve it alone. Sweeps carry the upper bound back through the whole graph.
"""

from typing import Any

import numpy as np

from tonttu.pomdp._beliefs import belief_of, child, expand, node_for
from tonttu.pomdp._blocks import Codes, Rows, Space
from tonttu.pomdp._compile import kernel, part
from tonttu.pomdp._lower import back_up_lower, look_ahead, raise_lower
from tonttu.pomdp._store import SUPPORTS, Store
from tonttu.pomdp._upper import back_up_upper, bound_actions, support
from tonttu.pomdp.model import Floats

# Shares of all work.
_GREEDY = 0.2
_SWEEPS = 0.1
# Chances at each step.
_STRAY = 0.3  # That a greedy trial takes the upper bound's action.
_CORNER = 0.2  # That one of the belief's states is backed up too, as if it were known.
_LOWER = 0.3  # That a trial for the upper bound also backs up the lower.
_THOROUGH = 0.15  # That a lower backup tries every action.


@part
def _random(tally: Any) -> float:
    tally.random = tally.random * 6364136223846793005 + 1442695040888963407
    return ((tally.random >> 20 & 2**43 - 1) + 0.5) / 2**43  # type: ignore[no-any-return]


@part
def _drawn(tally: Any, weight: float) -> float:
    """Return a score, of which the highest falls to each candidate in proportion to its weight."""
    return weight / -np.log(_random(tally))  # type: ignore[no-any-return]


@part
def _visit(space: Space, store: Store, node: int) -> float:
    """Bring a node's bounds up to date with the vectors and its supports, and return their gap."""
    here = store.beliefs.nodes[node]
    states, weights = belief_of(store.beliefs, node)
    block, first = store.blocks[here.block], space.first[here.block]
    raise_lower(store.lower, store.tally[0], block, first, here, states, weights)
    bound_actions(store, node)
    return here.upper - here.lower  # type: ignore[no-any-return]


@part
def _survey(space: Space, store: Store, roots: Rows, bounds: Floats) -> None:
    """Sum the bounds over the first beliefs, and draw one of them to begin a trial from."""
    tally, beliefs, highest = store.tally[0], store.beliefs, -np.inf
    lower = upper = 0.0
    for root in range(len(roots.starts) - 1):
        begin, end = roots.starts[root], roots.starts[root + 1]
        weights = roots.values[begin:end]
        node = node_for(space, beliefs, tally, roots.columns[begin:end], weights, 0.0)
        chance = weights[0] / beliefs.weights[beliefs.nodes[node].at]
        score = _drawn(tally, chance * _visit(space, store, node))
        lower += chance * beliefs.nodes[node].lower
        upper += chance * beliefs.nodes[node].upper
        if score > highest:
            highest, store.path[0, 0] = score, node
    bounds[0], bounds[1] = lower, upper


@part
def _begin(tally: Any, gap: float, discount: float) -> None:
    """Set a trial's aims by the present gap."""
    tally.depth, tally.is_rising = 1, False
    tally.is_greedy = tally.greedy_work < _GREEDY * tally.work
    tally.threshold = gap * (0.2 if tally.is_greedy else 0.95) * np.sqrt(_random(tally))
    # Dropping small weights keeps beliefs sparse. Some trials drop hardly any, so the gap closes.
    tally.cutoff = min(0.01, 2 * _random(tally) ** 2 * gap / tally.spread)
    tally.least_gain = 1e-3 * gap * (1 - discount)


@part
def _descend(space: Space, store: Store, node: int) -> int:
    """Return the node that the trial goes on to, or -1 where it turns back."""
    tally, beliefs, children = store.tally[0], store.beliefs, store.children
    gap = beliefs.nodes[node].upper - beliefs.nodes[node].lower
    action = store.lower.vectors[beliefs.nodes[node].vector].action + 0
    if not tally.is_greedy or _random(tally) < _STRAY:
        action = back_up_upper(space, store, node, not tally.is_greedy)
    store.path[tally.depth - 1, 1] = action
    if gap <= tally.threshold or tally.depth == len(store.path):
        return -1
    tally.threshold /= space.discount
    edges, _ = expand(space, beliefs, children, tally, node, action)
    look_ahead(space, store, edges)
    best, highest = int(np.intp(-1)), 0.0  # For a plain -1, Numba would compile `child` twice.
    for index in range(len(edges)):
        chance = children.chances[children.observations[index]]
        apart = edges[index].upper - edges[index].lower
        if tally.is_greedy:  # Its edges may have no upper bound yet.
            apart = min(apart, 4 * chance * gap)
        score = _drawn(tally, apart - chance * tally.threshold)
        if score > highest:
            best, highest = index, score
    if best < 0:
        return -1
    edge, (states, weights) = edges[best], child(children, best)
    least = tally.cutoff * children.chances[children.observations[best]] / len(states)
    following = node_for(space, beliefs, tally, states, weights, least)
    if beliefs.nodes[following].upper == np.inf:
        for index in range(SUPPORTS):
            beliefs.nodes[following].supports[index] = edge.supports[index]
    _visit(space, store, following)
    edge.own = following
    if not tally.is_greedy:
        support(edge, following)
    return following


@part
def _back_up_corner(space: Space, store: Store, states: Codes, weights: Floats) -> None:
    """Back up the certainty of a state that is drawn from a belief."""
    tally = store.tally[0]
    left, at = _random(tally) - weights[0], 0
    while left > 0 and at + 1 < len(states):
        at += 1
        left -= weights[at]
    corner = node_for(space, store.beliefs, tally, states[at : at + 1], weights[at : at + 1], 0.0)
    bound_actions(store, corner)
    back_up_upper(space, store, corner, not tally.is_greedy)


@part
def _ascend(space: Space, store: Store, node: int, taken: int) -> None:
    tally = store.tally[0]
    if not tally.is_greedy:
        if _random(tally) < _CORNER:
            states, weights = belief_of(store.beliefs, node)
            _back_up_corner(space, store, states, weights)
        back_up_upper(space, store, node, np.bool_(False))
    if tally.is_greedy or _random(tally) < _LOWER:
        back_up_lower(space, store, node, -1 if _random(tally) < _THOROUGH else taken)


@part
def _has_room(space: Space, store: Store) -> bool:
    """Tell whether the pools can take whatever one step adds."""
    tally, beliefs, lower = store.tally[0], store.beliefs, store.lower
    states, actions = space.rewards.shape
    observations = len(store.children.sizes)
    return bool(
        (tally.nodes + 2 <= len(beliefs.nodes))
        & (tally.weights + 2 * states + 1 <= min(len(beliefs.weights), len(beliefs.states)))
        & (tally.edges + 2 * actions * observations <= len(beliefs.edges))
        & (tally.vectors + 2 <= len(lower.vectors))
        & (tally.values + 2 * states <= len(lower.values))
        & (tally.links + 2 * observations <= len(lower.links))
    )


@kernel
def explore(
    space: Space, store: Store, roots: Rows, bounds: Floats, work: int, trials: int
) -> None:
    """Go on until the tally shows `work` or `trials`, the gap is closed or the store is full.

    `roots` are the first beliefs, each times its chance, and `bounds` gets their two bounds.
    """
    tally, nodes, path = store.tally[0], store.beliefs.nodes, store.path
    while True:
        began = tally.work
        if not tally.depth:
            _survey(space, store, roots, bounds)
            if bounds[1] - bounds[0] <= tally.aim or tally.trials >= trials:
                return
            _begin(tally, bounds[1] - bounds[0], space.discount)
        elif tally.work >= work or tally.is_full:
            return
        elif not _has_room(space, store):
            tally.is_full, tally.depth = True, 0
        elif tally.sweep_work < _SWEEPS * tally.work:
            tally.sweep = (tally.sweep - 1) % tally.nodes
            if nodes[tally.sweep].slot >= 0 or nodes[tally.sweep].size == 1:
                back_up_upper(space, store, tally.sweep, np.bool_(False))
            tally.work += 2
            tally.sweep_work += tally.work - began
            continue
        elif tally.is_rising:
            tally.depth -= 1
            tally.trials += tally.depth == 0
            _ascend(space, store, path[tally.depth, 0], path[tally.depth, 1])
        else:
            following = _descend(space, store, path[tally.depth - 1, 0])
            tally.is_rising = following < 0
            if following >= 0:
                path[tally.depth, 0] = following
                tally.depth += 1
        if tally.is_greedy:
            tally.greedy_work += tally.work - began
