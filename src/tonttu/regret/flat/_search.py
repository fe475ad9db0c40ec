"""Branch and bound for the rival that gains most, when each reward has only its own bounds.

A rival takes one action in each state, and visits that state between `fewest` and `most` times.
Its gain there is convex in the visits, so a line bounds it from above on that interval, and one MDP
solve then bounds the whole sum. A branch either gives a pair its high reward, which forces that
action, or its low one. Forced and barred actions narrow the intervals, and so tighten the lines.
"""

from typing import Any, NamedTuple

import numpy as np

from tonttu.mdp._kernel import Flags, Floats, Indices, Integers
from tonttu.regret.flat._rivals import Box, Rivals, gain, keep
from tonttu.regret.flat._tableau import NOISE, copy, improve, inner

# The rows of a node's `marks`, each with an entry for every pair.
BARRED, SIDE, SLOPE = 0, 1, 2
_LOW, _OPEN, _HIGH = -1.0, 0.0, 1.0  # Which reward a pair has been given.
_AGAIN = -2  # No pair is left to branch on, but some were barred since the lines were drawn.
_TINY = 1e-7  # Visits, by which an interval is widened against rounding.
# As plain ints, these two would make Numba compile their callees once more.
ROOT: Any = np.intp(0)
_SWEEPS: Any = np.intp(3)  # Of value iteration, after an action is forced.


class Moves(NamedTuple):
    """The model's transitions, with a row for each pair."""

    starts: Indices
    columns: Indices
    chances: Floats
    start: Floats
    discount: float
    endless: bool  # No state is terminal.


class Tree(NamedTuple):
    """The nodes on the path from the root. The first axis is the depth, and 0 is kept unchanged."""

    tableaus: Floats  # (depths, states + 1, pairs + 1)
    bases: Integers  # (depths, states)
    marks: Floats  # (depths, 3, pairs)
    # (depths, states + 1, 2 * states). Each column is an MDP that pays 1 for a visit to one state,
    # or in the second half -1. The rows are its values, and then a bound above on its value.
    reach: Floats
    stale: Flags  # (depths,): an action has been forced since `reach` was narrowed.
    sweep: Floats  # (states + 2, 2 * states) of scratch.
    intercepts: Floats  # (states,)


@inner
def narrow(moves: Moves, barred: Floats, reach: Floats, new: Floats, sweeps: int) -> None:
    """Tighten the bounds on each state's visits by value iteration, with MacQueen's bound."""
    states, width = len(moves.start), reach.shape[1]
    actions, ahead, change = len(barred) // states, new[states], new[states + 1]
    for _ in range(sweeps):
        for state in range(states):
            best = new[state]
            for at in range(width):
                best[at] = -np.inf
            for pair in range(state * actions, (state + 1) * actions):
                if barred[pair]:
                    continue
                for at in range(width):
                    ahead[at] = 0
                for entry in range(moves.starts[pair], moves.starts[pair + 1]):
                    chance, values = (
                        moves.discount * moves.chances[entry],
                        reach[moves.columns[entry]],
                    )
                    for at in range(width):
                        ahead[at] += chance * values[at]
                for at in range(width):
                    best[at] = max(best[at], ahead[at])
            best[state] += 1
            best[states + state] -= 1
        for at in range(width):
            change[at], ahead[at] = -np.inf if moves.endless else 0.0, 0.0
        for state in range(states):
            values, best, chance = reach[state], new[state], moves.start[state]
            for at in range(width):
                change[at] = max(change[at], best[at] - values[at])
                ahead[at] += chance * best[at]
                values[at] = best[at]
        horizon, bounds = moves.discount / (1 - moves.discount), reach[states]
        for at in range(width):
            bounds[at] = min(bounds[at], ahead[at] + horizon * change[at] + _TINY)


@inner
def _interval(bounds: Floats, state: int) -> tuple[float, float]:
    fewest = -bounds[len(bounds) // 2 + state]
    return fewest if fewest > _TINY else 0.0, bounds[state]


@inner
def _earned(box: Box, side: float, pair: int, visits: float) -> float:
    low = box.low[pair] * visits if side != _HIGH else -np.inf
    return max(low, box.high[pair] * visits - box.charges[pair]) if side != _LOW else low


@inner
def _draw_lines(box: Box, tree: Tree, depth: int) -> float:
    """Bound each pair's gain by a line, and return the sum of the intercepts, one for each state.

    Any intercept is valid. The best one makes the chord of the state's best action at each end.
    """
    marks, bounds = tree.marks[depth], tree.reach[depth, -1]
    states, advantages, total = len(tree.intercepts), tree.tableaus[depth, -1], 0.0
    actions = len(box.low) // states
    for state in range(states):
        fewest, most = _interval(bounds, state)
        pairs, at_fewest, at_most = range(state * actions, (state + 1) * actions), -np.inf, -np.inf
        for pair in pairs:
            if not marks[BARRED, pair]:
                ahead, side = advantages[pair] - marks[SLOPE, pair], marks[SIDE, pair]
                at_fewest = max(at_fewest, ahead * fewest + _earned(box, side, pair, fewest))
                at_most = max(at_most, ahead * most + _earned(box, side, pair, most))
        if at_most == -np.inf:
            return -np.inf
        intercept = at_fewest
        if fewest:
            intercept = (at_fewest * most - at_most * fewest) / (most - fewest)
        for pair in pairs:
            if not marks[BARRED, pair]:
                side = marks[SIDE, pair]
                slope = (_earned(box, side, pair, most) - intercept) / most
                if side == _HIGH:
                    slope, intercept = box.high[pair], -box.charges[pair]
                elif fewest:
                    slope = max(slope, (_earned(box, side, pair, fewest) - intercept) / fewest)
                marks[SLOPE, pair] = slope
        tree.intercepts[state] = intercept
        total += intercept
    return total


@inner
def _choose(box: Box, tree: Tree, depth: int, room: float) -> int:
    """Bar the pairs that would lose more than `room`, and return one to branch on, or -1."""
    marks, tableau, bounds = tree.marks[depth], tree.tableaus[depth], tree.reach[depth, -1]
    states, chosen, widest = len(tree.intercepts), -1, -1.0
    actions = len(box.low) // states
    for state in range(states):
        fewest, most = _interval(bounds, state)
        candidate, best, left = -1, -np.inf, 0
        for pair in range(state * actions, (state + 1) * actions):
            if marks[BARRED, pair]:
                continue
            ahead, side = tableau[states, pair] - marks[SLOPE, pair], marks[SIDE, pair]
            at_fewest = ahead * fewest + _earned(box, side, pair, fewest)
            at_most = ahead * most + _earned(box, side, pair, most)
            if tree.intercepts[state] - max(at_fewest, at_most) > room:
                marks[BARRED, pair] = -np.inf
                chosen = _AGAIN if chosen < 0 else chosen
                continue
            left += 1
            if side == _OPEN and box.charges[pair] > 0 and at_most > best:
                candidate, best = pair, at_most
        if not left:
            return -1
        if candidate >= 0 and box.charges[candidate] * (1 - fewest / most) > widest:
            chosen, widest = candidate, box.charges[candidate] * (1 - fewest / most)
    return chosen


@inner
def descend(tree: Tree, depth: int) -> None:
    """Copy a node to the next depth."""
    for row in range(tree.tableaus.shape[1]):
        copy(tree.tableaus[depth, row], tree.tableaus[depth + 1, row])
        copy(tree.reach[depth, row], tree.reach[depth + 1, row])
    for row in range(tree.marks.shape[1]):
        copy(tree.marks[depth, row], tree.marks[depth + 1, row])
    copy(tree.bases[depth], tree.bases[depth + 1])
    tree.stale[depth + 1] = False


@inner
def search(
    moves: Moves, box: Box, tree: Tree, rivals: Rivals, depth: int, enough: float, nodes: int
) -> tuple[int, float]:
    """Keep each rival whose sum is above `enough` and all before it, for up to `nodes` nodes.

    It begins at a `depth` of 0, or goes on from one that it returned. It returns the depth and the
    new `enough`. The depth is 0 once it is proved that no rival is above that.
    """
    states = len(tree.intercepts)
    actions = len(box.low) // states
    if not depth:
        descend(tree, depth)
        depth += 1
    while depth and nodes:
        nodes -= 1
        tableau, basis, marks = tree.tableaus[depth], tree.bases[depth], tree.marks[depth]
        bound = _draw_lines(box, tree, depth)
        if bound > -np.inf:
            bound += improve(tableau, basis, marks[SLOPE], marks[BARRED])
        if bound > enough:
            total = 0.0
            for state in range(states):
                total += gain(box, basis[state], tableau[state, -1])
            if total > enough:
                keep(rivals, tableau, basis)
                enough = total + NOISE
        pair = _choose(box, tree, depth, bound - enough) if bound > enough else -1
        if pair < 0:
            depth -= pair != _AGAIN
        elif tree.stale[depth]:
            tree.stale[depth] = False
            narrow(moves, marks[BARRED], tree.reach[depth], tree.sweep, _SWEEPS)
        else:
            state = pair // actions
            descend(tree, depth)
            marks[SIDE, pair] = _LOW
            if _interval(tree.reach[depth, states], state)[0] >= box.ours[pair]:
                marks[BARRED, pair] = -np.inf  # The high reward would gain more, at any visits.
            depth += 1
            for other in range(state * actions, (state + 1) * actions):
                tree.marks[depth, BARRED, other] = 0 if other == pair else -np.inf
            tree.marks[depth, SIDE, pair], tree.stale[depth] = _HIGH, True
    return depth, enough
