"""The graph of beliefs: finding a node, and the beliefs that follow it."""

from typing import Any

import numpy as np

from tonttu.pomdp._blocks import Codes, Space
from tonttu.pomdp._compile import part
from tonttu.pomdp._store import SUPPORTS, Beliefs, Children
from tonttu.pomdp.model import Floats

_GRID = 2.0**30  # Beliefs that round alike on this grid share a node.


@part
def belief_of(beliefs: Beliefs, node: int) -> tuple[Codes, Floats]:
    """Return a node's states and their weights."""
    begin = beliefs.nodes[node].at
    end = begin + beliefs.nodes[node].size
    return beliefs.states[begin:end], beliefs.weights[begin:end]


@part
def child(children: Children, index: int) -> tuple[Codes, Floats]:
    """Return the states and the weights after one of the possible observations."""
    begin = children.begins[children.observations[index]]
    end = begin + children.sizes[children.observations[index]]
    return children.states[begin:end], children.weights[begin:end]


@part
def forget(bounds: Any) -> None:
    """Start a node or an edge with no bounds."""
    bounds.lower, bounds.upper, bounds.vector, bounds.own = -np.inf, np.inf, -1, -1
    for index in range(SUPPORTS):
        bounds.supports[index] = -1


@part
def node_for(
    space: Space, beliefs: Beliefs, tally: Any, states: Codes, weights: Floats, least: float
) -> int:
    """Return the node for a belief without its weights under `least`, adding it if it is new.

    A node need only be near the belief. Bounds pass between the two by interpolation, which is
    sound at any distance.
    """
    total, at, size, key = 0.0, tally.weights, 0, 0
    for index in range(len(states)):
        if weights[index] >= least:
            beliefs.states[at + size], beliefs.weights[at + size] = states[index], weights[index]
            total += weights[index]
            size += 1
    for index in range(at, at + size):
        beliefs.weights[index] /= total
        mixed = int(beliefs.weights[index] * _GRID + 0.37) + (beliefs.states[index] << 32)
        for _ in range(3):  # With less mixing, mirrored beliefs can sum to the same key.
            mixed *= 0x2545F4914F6CDD1D
            mixed ^= mixed >> 32 & 0xFFFFFFFF
        key += mixed
    bucket = key >> 32 & len(beliefs.buckets) - 1
    node = beliefs.buckets[bucket] - 1
    while node >= 0 and beliefs.nodes[node].key != key:
        node = beliefs.nodes[node].twin
    if node >= 0:
        return np.intp(node)  # type: ignore[return-value]
    new = beliefs.nodes[tally.nodes]
    new.at, new.size, new.block, new.key = at, size, space.block_of[states[0]], key
    new.twin, new.slot = beliefs.buckets[bucket] - 1, -1
    forget(new)
    tally.weights += size
    tally.nodes += 1
    beliefs.buckets[bucket] = tally.nodes
    return tally.nodes - 1  # type: ignore[no-any-return]


@part
def expand(
    space: Space, beliefs: Beliefs, children: Children, tally: Any, node: int, action: int
) -> tuple[Any, float]:
    """Fill `children` for an action. Return their edges, and the action's expected reward."""
    moves, sensing, predicted = space.moves, space.sensing, children.predicted
    states, weights = belief_of(beliefs, node)
    base, reward, reached, count = action * len(predicted), 0.0, 0, 0
    tally.turn += 1
    for index in range(len(states)):
        row, weight = base + states[index], weights[index]
        reward += weight * space.rewards[states[index], action]
        tally.work += 2 * (moves.starts[row + 1] - moves.starts[row])
        for move in range(moves.starts[row], moves.starts[row + 1]):
            after = moves.columns[move]
            if children.turns[after] != tally.turn:
                children.turns[after], children.touched[reached] = tally.turn, after
                predicted[after] = 0
                reached += 1
            predicted[after] += weight * moves.values[move]
    for index in range(tally.children):
        children.sizes[children.observations[index]] = 0
    for after in children.touched[:reached]:
        for at in range(sensing.starts[base + after], sensing.starts[base + after + 1]):
            seen, weight = sensing.columns[at], predicted[after] * sensing.values[at]
            if weight > 1e-200:
                size = children.sizes[seen]
                if not size:
                    children.observations[count], children.chances[seen] = seen, 0
                    count += 1
                children.states[children.begins[seen] + size] = after
                children.weights[children.begins[seen] + size] = weight
                children.sizes[seen] = size + 1
                children.chances[seen] += weight
    tally.children = count
    tally.work += 50 + 2 * reached
    if not beliefs.first_edge[node, action]:
        beliefs.first_edge[node, action] = tally.edges
        for index in range(count):
            forget(beliefs.edges[tally.edges + index])
        tally.edges += count
    first = beliefs.first_edge[node, action]
    return beliefs.edges[first : first + count], reward
