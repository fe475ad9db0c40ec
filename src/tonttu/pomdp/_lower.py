"""The lower bound: alpha vectors, each the value of a plan that goes on with earlier ones."""

from typing import Any

import numpy as np

from tonttu.pomdp._beliefs import belief_of, child, expand
from tonttu.pomdp._blocks import Codes, Space
from tonttu.pomdp._compile import kernel, part
from tonttu.pomdp._store import Lower, Records, Store
from tonttu.pomdp.model import Floats, Indices

_COMPARED = 256  # The newest vectors of a block, against which its others are tested at the end.


@part
def _score(
    columns: Floats, room: int, first: int, states: Codes, weights: Floats, scores: Floats
) -> None:
    """Multiply a sparse belief by the matrix in `columns`, whose rows are `room` apart."""
    size = len(states)
    for k in range(len(scores)):
        scores[k] = 0
    for index in range(0, size - 3, 4):  # Four rows at a time, to store the sums less often.
        a = columns[(states[index] - first) * room :]
        b = columns[(states[index + 1] - first) * room :]
        c = columns[(states[index + 2] - first) * room :]
        d = columns[(states[index + 3] - first) * room :]
        p, q, r, s = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
        for k in range(len(scores)):
            scores[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for index in range(size - size % 4, size):
        a, p = columns[(states[index] - first) * room :], weights[index]
        for k in range(len(scores)):
            scores[k] += p * a[k]


@part
def raise_lower(
    lower: Lower, tally: Any, block: Any, first: int, bounds: Any, states: Codes, weights: Floats
) -> None:
    """Try at one belief the vectors that it has not seen. Its block begins at the state `first`."""
    listed = lower.listed[block.listed_at : block.listed_at + block.vectors]
    begin, end = 0, len(listed)
    while begin < end:
        middle = (begin + end) >> 1
        if listed[middle] < bounds.vectors_seen:
            begin = middle + 1
        else:
            end = middle
    tally.work += 20 + (len(listed) - begin) * (len(states) + 8) // 8
    for low in range(begin, len(listed), len(lower.scores)):
        scores, columns = lower.scores[: len(listed) - low], lower.columns[block.columns_at + low :]
        _score(columns, block.vector_room, first, states, weights, scores)
        best = bounds.lower
        for k in range(len(scores)):
            if scores[k] > best:
                best = bounds.lower = scores[k]
                bounds.vector = listed[low + k]
    bounds.vectors_seen = tally.vectors
    lower.vectors[bounds.vector].is_used = True


@part
def look_ahead(space: Space, store: Store, edges: Records) -> float:
    """Return the lower bound summed over the present children."""
    lower, total = store.lower, 0.0
    for index in range(len(edges)):
        edge, (states, weights) = edges[index], child(store.children, index)
        block, first = space.block_of[states[0]], space.first[space.block_of[states[0]]]
        own = store.beliefs.nodes[edge.own].vector if edge.own >= 0 else edge.vector
        if own != edge.vector:  # It may have left the list before this edge could see it.
            at, value = lower.vectors[own].at - first, 0.0
            for entry in range(len(states)):
                value += weights[entry] * lower.values[at + states[entry]]
            if value > edge.lower:
                edge.lower, edge.vector = value, own
        raise_lower(lower, store.tally[0], store.blocks[block], first, edge, states, weights)
        total += edge.lower
    return total


@part
def back_up_lower(space: Space, store: Store, node: int, taken: int) -> None:
    """Add the vector of the best one-step plan at a node, if that raises its bound.

    The plan begins with `taken` or with the present best action. If `taken` is -1, with any.
    """
    tally, beliefs, lower = store.tally[0], store.beliefs, store.lower
    here = beliefs.nodes[node]
    states, weights = belief_of(beliefs, node)
    block, first = store.blocks[here.block], space.first[here.block]
    raise_lower(lower, tally, block, first, here, states, weights)
    old, size = lower.vectors[here.vector], space.first[here.block + 1] - first
    # For a plain -1, Numba would compile the callees twice.
    best, value = int(np.intp(-1)), here.lower + tally.least_gain
    for action in range(space.rewards.shape[1]):
        is_tried = (taken < 0) | (action == taken) | (action == old.action)
        if is_tried and store.upper.action_values[node, action] > value:
            edges, reward = expand(space, beliefs, store.children, tally, node, action)
            found = reward + space.discount * look_ahead(space, store, edges)
            if found > value:
                best, value = action, found
    if best >= 0:
        edges, _ = expand(space, beliefs, store.children, tally, node, best)
        new = _compose(space, store, here.block, best, edges)
        if _dominates(lower.values, lower.vectors[new].at, old.at, size):
            old.better = new
        _list(lower, tally, block, size, new)
        raise_lower(lower, tally, block, first, here, states, weights)


@part
def _dominates(values: Floats, one: int, other: int, size: int) -> bool:
    index = 0
    while index < size and values[one + index] >= values[other + index]:
        index += 1
    return index == size


@part
def _begin_vector(lower: Lower, tally: Any, block: int, size: int, action: int) -> int:
    """Add a vector, and return where its values are to be written."""
    new = lower.vectors[tally.vectors]
    new.at, new.links_at, new.block, new.action = tally.values, tally.links, block, action
    new.better, new.is_used = -1, True
    tally.vectors += 1
    tally.values += size
    return new.at  # type: ignore[no-any-return]


@part
def _compose(space: Space, store: Store, block: int, action: int, edges: Records) -> int:
    """Store the value of taking `action`, and then following each edge's vector."""
    tally, lower, moves, sensing = store.tally[0], store.lower, space.moves, space.sensing
    first, base, new = space.first[block], action * len(lower.ahead), tally.vectors
    size = space.first[block + 1] - first
    values = lower.values[_begin_vector(lower, tally, block, size, action) :]
    chosen, chosen_on, turns = lower.chosen[0], lower.chosen[1], store.children.turns
    tally.turn += 1
    for index in range(len(edges)):
        seen = store.children.observations[index]
        chosen[seen], chosen_on[seen] = edges[index].vector, tally.turn
        lower.links[tally.links] = edges[index].vector
        tally.links += 1
    for state in range(first, first + size):
        total = 0.0
        tally.work += 3 * (moves.starts[base + state + 1] - moves.starts[base + state])
        for move in range(moves.starts[base + state], moves.starts[base + state + 1]):
            after = moves.columns[move]
            if turns[after] != tally.turn:
                reached, ahead = space.block_of[after], 0.0
                for at in range(sensing.starts[base + after], sensing.starts[base + after + 1]):
                    seen = sensing.columns[at]
                    if chosen_on[seen] != tally.turn:  # This node cannot see it, but others can.
                        chosen[seen], chosen_on[seen] = store.blocks[reached].central, tally.turn
                        lower.links[tally.links] = chosen[seen]
                        tally.links += 1
                    where = lower.vectors[chosen[seen]].at + after - space.first[reached]
                    ahead += sensing.values[at] * lower.values[where]
                turns[after], lower.ahead[after] = tally.turn, ahead
            total += moves.values[move] * lower.ahead[after]
        values[state - first] = space.rewards[state, action] + space.discount * total
    lower.vectors[new].links = tally.links - lower.vectors[new].links_at
    return new  # type: ignore[no-any-return]


@part
def _list(lower: Lower, tally: Any, block: Any, size: int, new: int) -> None:
    """Add a vector to those that are searched."""
    begin = block.vectors
    if block.vectors == block.vector_room:
        _shed(lower, tally, block, size)
        begin = 0
    lower.listed[block.listed_at + block.vectors] = new
    block.vectors += 1
    total = 0.0
    for column in range(begin, block.vectors):
        at, total = lower.vectors[lower.listed[block.listed_at + column]].at, 0.0
        tally.work += 2 * size
        for index in range(size):
            value = lower.values[at + index]
            lower.columns[block.columns_at + index * block.vector_room + column] = value
            total += value
    if total > block.central_value:
        block.central, block.central_value = new, total


@part
def _shed(lower: Lower, tally: Any, block: Any, size: int) -> None:
    """Unlist the vectors that have won nowhere since the last time, and make room for more."""
    kept = 0
    for index in range(block.listed_at, block.listed_at + block.vectors):
        vector = lower.vectors[lower.listed[index]]
        if vector.is_used and vector.better < 0:
            vector.is_used, lower.listed[block.listed_at + kept] = False, lower.listed[index]
            kept += 1
    room = 8 * (3 * kept // 8 + 1 | 1)  # An odd multiple, so that rows use different cache lines.
    fits = tally.columns + room * size <= len(lower.columns)
    if 2 * kept >= block.vector_room and fits and tally.listed + room <= len(lower.listed):
        for index in range(kept):
            lower.listed[tally.listed + index] = lower.listed[block.listed_at + index]
        block.listed_at, block.columns_at, block.vector_room = tally.listed, tally.columns, room
        tally.listed += room
        tally.columns += room * size
    block.vectors = min(kept, block.vector_room * 3 // 4)


@kernel
def seed(space: Space, lower: Lower, tallies: Records, blocks: Records, blind: Floats) -> None:
    """Give each block the vectors of the blind policies, which are (states, actions)."""
    tally = tallies[0]
    for block in range(len(blocks)):
        first, size = space.first[block], space.first[block + 1] - space.first[block]
        blocks[block].central_value = -np.inf
        for action in range(blind.shape[1]):
            values = lower.values[_begin_vector(lower, tally, block, size, action) :]
            for index in range(size):
                values[index] = blind[first + index, action]
            _list(lower, tally, blocks[block], size, tally.vectors - 1)


@part
def _best_of(vectors: Records, vector: int) -> int:
    best = vector
    while vectors[best].better >= 0:
        best = vectors[best].better
    while vector != best:
        following = vectors[vector].better
        vectors[vector].better, vector = best, following
    return best


@kernel
def gather(first: Indices, lower: Lower, blocks: Records, marks: Indices, stack: Indices) -> None:
    """Leave marked a policy's vectors: those listed or marked already, or better ones.

    With each vector come those that its plan goes on with. That is why acting on the best vector
    at each belief earns at least what the vector promises.
    """
    vectors, count = lower.vectors, 0
    for block in range(len(blocks)):
        listed = lower.listed[blocks[block].listed_at :][: blocks[block].vectors]
        size = first[block + 1] - first[block]
        for one in listed:
            marks[one] = 1
            for other in listed[-_COMPARED:]:
                is_open = (one != other) & (vectors[one].better < 0) & (vectors[other].better < 0)
                if is_open and _dominates(lower.values, vectors[other].at, vectors[one].at, size):
                    vectors[one].better = other
    for index in range(len(marks)):
        if marks[index]:
            marks[index], stack[count] = 0, index
            count += 1
    while count:
        count -= 1
        best = _best_of(vectors, stack[count])
        if not marks[best]:
            marks[best] = 1
            for link in lower.links[vectors[best].links_at :][: vectors[best].links]:
                stack[count] = link
                count += 1
