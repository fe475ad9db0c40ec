"""The upper bound, on each action's value.

An action's value Q is convex and scales with the belief, so for any points p and shares c >= 0
that leave no negative rest, Q(b) <= sum of c Q(p) + Q(b - sum of c p). The rest is bounded by the
corners. One point gives the sawtooth bound, and the rest is offered to the runners-up.
"""

from typing import Any

import numpy as np

from tonttu.pomdp._beliefs import belief_of, child, expand
from tonttu.pomdp._blocks import Codes, Space
from tonttu.pomdp._compile import part
from tonttu.pomdp._store import SUPPORTS, Beliefs, Records, Store, Upper
from tonttu.pomdp.model import Floats


@part
def _share(beliefs: Beliefs, rest: Floats, node: int, least: float) -> tuple[float, int]:
    """Return the most of a node's belief that fits in `rest`, and the entry that limits it.

    It stops early once that is no more than `least`.
    """
    share, limit, at = np.inf, 0, beliefs.nodes[node].at
    for index in range(at, at + beliefs.nodes[node].size):
        if rest[beliefs.states[index]] < share * beliefs.weights[index]:
            share, limit = rest[beliefs.states[index]] / beliefs.weights[index], index
            if share <= least:
                break
    return share, limit


@part
def _best_point(
    beliefs: Beliefs, rest: Floats, tally: Any, points: Records, mask: Any, since: int, best: float
) -> int:
    """Return the node changed after `since` that saves most on `rest`, if more than `best`."""
    found = -1
    tally.work += len(points)
    for index in range(len(points)):
        point = points[index]
        if (point.changed <= since) | (point.mask & ~mask != 0):
            continue
        probes, scales = point.probes, point.scales
        most = min(rest[probes[0]] * scales[0], rest[probes[1]] * scales[1])
        if min(most, rest[probes[2]] * scales[2]) * point.gain > best:
            share, limit = _share(beliefs, rest, point.node + 0, best / point.gain)
            tally.work += 20
            if share * point.gain > best:
                found, best = point.node, share * point.gain
            else:  # What ruled it out here is likely to do so for the next belief too.
                probes[2], scales[2] = probes[1], scales[1]
                probes[1], scales[1] = probes[0], scales[0]
                probes[0], scales[0] = beliefs.states[limit], 1 / beliefs.weights[limit]
    return found


@part
def _gain(beliefs: Beliefs, upper: Upper, node: int) -> float:
    states, weights = belief_of(beliefs, node)
    total = 0.0
    for index in range(len(states)):
        total += weights[index] * upper.peaks[states[index]]
    return total - beliefs.nodes[node].upper  # type: ignore[no-any-return]


@part
def _search(
    beliefs: Beliefs, upper: Upper, tally: Any, points: Records, bounds: Any, states: Codes
) -> None:
    """Put first among the supports a point that saves more than the present first, if any does."""
    mask, saved, node = np.intp(0), 0.0, bounds.supports[0] + 0
    for state in states:
        mask |= 1 << (state & 63)
    if node >= 0:
        saved = max(0.0, _share(beliefs, upper.rest, node, 0.0)[0] * _gain(beliefs, upper, node))
    found = _best_point(
        beliefs, upper.rest, tally, points, mask, bounds.points_seen, saved * 1.00001
    )
    bounds.points_seen = tally.clock
    if found >= 0 and found != node:
        # The corners may have fallen since its gain was noted.
        points[beliefs.nodes[found].slot].gain = gain = _gain(beliefs, upper, found)
        if _share(beliefs, upper.rest, found, 0.0)[0] * gain > saved:
            support(bounds, found)


@part
def support(bounds: Any, node: int) -> None:
    """Make a node the first that a belief is interpolated from."""
    moved = node
    for index in range(SUPPORTS):
        moved, bounds.supports[index] = bounds.supports[index], moved
        if moved == node:
            break


@part
def _interpolate(
    beliefs: Beliefs,
    upper: Upper,
    tally: Any,
    block: Any,
    bounds: Any,
    states: Codes,
    weights: Floats,
) -> None:
    """Lower the bound at one belief, and leave each action's bound in `upper.sums`."""
    rest, sums = upper.rest, upper.sums
    points = upper.points[block.points_at : block.points_at + block.points]
    for index in range(len(states)):
        rest[states[index]] = weights[index]
    for action in range(len(sums)):
        sums[action] = 0
    if tally.is_searching:
        _search(beliefs, upper, tally, points, bounds, states)
    for turn in range(SUPPORTS):
        node = bounds.supports[turn] + 0
        share = _share(beliefs, rest, node, 0.0)[0] if node >= 0 else 0.0
        if share <= 0 or _gain(beliefs, upper, node) <= 0:
            continue
        if beliefs.nodes[node].slot >= 0 and node != bounds.own:
            points[beliefs.nodes[node].slot].is_used = True
        own_states, own_weights = belief_of(beliefs, node)
        for index in range(len(own_states)):
            state = own_states[index]
            rest[state] = max(0.0, rest[state] - share * own_weights[index])
        for action in range(len(sums)):
            sums[action] += share * upper.action_values[node, action]
        tally.work += 4 * len(own_states)
    for state in states:
        for action in range(len(sums)):
            sums[action] += rest[state] * upper.corners[state, action]
        rest[state] = 0
    tally.work += 30 + len(states) * (4 + len(sums) // 2)
    bounds.upper = min(bounds.upper, sums[_highest(sums)])


@part
def _highest(values: Floats) -> int:
    best = 0
    for index in range(len(values)):
        best = index if values[index] > values[best] else best
    return best


@part
def bound_actions(store: Store, node: int) -> None:
    """Bound a node's actions by interpolation. A new node needs this before any other use."""
    beliefs, upper = store.beliefs, store.upper
    here = beliefs.nodes[node]
    is_new = here.upper == np.inf
    states, weights = belief_of(beliefs, node)
    _interpolate(beliefs, upper, store.tally[0], store.blocks[here.block], here, states, weights)
    for action in range(len(upper.sums)):
        if is_new or upper.sums[action] < upper.action_values[node, action]:
            upper.action_values[node, action] = upper.sums[action]


@part
def back_up_upper(space: Space, store: Store, node: int, is_searching: Any) -> int:
    """Lower a node's bound by one step of lookahead, and return the action that gives it.

    Only an action whose bound is the highest needs a new look. Without `is_searching`, the edges
    keep their supports, which is far cheaper.
    """
    tally, beliefs, upper = store.tally[0], store.beliefs, store.upper
    values, here = upper.action_values[node], beliefs.nodes[node]
    for action in range(len(values)):
        upper.is_fresh[action] = False
    best, tally.is_searching = _highest(values), is_searching
    while not upper.is_fresh[best]:
        edges, total = expand(space, beliefs, store.children, tally, node, best)
        for index in range(len(edges)):
            states, weights = child(store.children, index)
            block = store.blocks[space.block_of[states[0]]]
            _interpolate(beliefs, upper, tally, block, edges[index], states, weights)
            total += space.discount * edges[index].upper
        values[best], upper.is_fresh[best] = min(values[best], total), True
        best = _highest(values)
    tally.is_searching = False
    if values[best] < here.upper - tally.least_gain:
        here.upper = values[best]
        if here.size > 1:
            _list(beliefs, upper, tally, store.blocks[here.block], node)
    if here.size == 1:
        state = beliefs.states[here.at]
        for action in range(len(values)):
            upper.corners[state, action] = min(upper.corners[state, action], values[action])
        upper.peaks[state] = min(upper.peaks[state], values[best])
    return best


@part
def _list(beliefs: Beliefs, upper: Upper, tally: Any, block: Any, node: int) -> None:
    """Offer a node as a point to interpolate from."""
    here = beliefs.nodes[node]
    if here.slot < 0:
        if block.points == block.point_room:
            _shed(beliefs, upper, tally, block)
        if block.points == block.point_room:
            return
        here.slot = block.points
        block.points += 1
        point = upper.points[block.points_at + here.slot]
        states, weights = belief_of(beliefs, node)
        point.node, point.mask = node, 0
        for index in range(len(states)):
            point.mask |= 1 << (states[index] & 63)
        for index in range(3):
            at = index * len(states) // 3
            point.probes[index], point.scales[index] = states[at], 1 / weights[at]
    point = upper.points[block.points_at + here.slot]
    tally.clock += 1
    point.gain, point.changed, point.is_used = _gain(beliefs, upper, node), tally.clock, True


@part
def _shed(beliefs: Beliefs, upper: Upper, tally: Any, block: Any) -> None:
    """Unlist the points that no other belief has used since the last time, and make room."""
    old, kept = upper.points[block.points_at : block.points_at + block.points], 0
    for index in range(len(old)):
        kept += old[index].is_used
    room = 3 * kept + 16
    if 2 * kept >= len(old) and tally.points + room <= len(upper.points):
        block.points_at, block.point_room = tally.points, room
        tally.points += room
    block.points = 0
    for index in range(len(old)):
        point = old[index]
        point.gain = _gain(beliefs, upper, point.node + 0)
        beliefs.nodes[point.node].slot = -1
        if point.is_used and point.gain > 0:
            point.is_used, beliefs.nodes[point.node].slot = False, block.points
            upper.points[block.points_at + block.points] = point
            block.points += 1
