"""The kernel that eliminates a graph's variables greedily, the cheapest first.

Each variable has a row in `graph`, and a chain of `arcs` to its neighbours that ends at arc 0.
`edges` is a hash set of pairs, which tells at once whether two variables are neighbours.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import inner, kernel

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

BY_SIZE, BY_FILL, BY_WEIGHTED_FILL = range(3)
GRAPH_COLUMNS, COST_COLUMNS = 3, 3

_FIRST_ARC, _DEGREE, _STALE = range(GRAPH_COLUMNS)  # A variable that is not there has degree -1.
_STAGE, _FILL, _SIZE = range(COST_COLUMNS)
_TO, _NEXT = range(2)  # Arc 0 leads nowhere, so its `_TO` counts the arcs.
_WIDEST = 61  # Neighbours. A table over more is hopeless, so its fill is not counted.


@inner
def _find(edges: Ints, a: int, b: int) -> tuple[int, int]:
    """Return where in `edges` a pair is or else belongs, and its key."""
    key = (min(a, b) << 31) + max(a, b)
    at = (key * 0x2545F4914F6CDD1D >> 32) & (len(edges) - 1)
    while edges[at] and edges[at] != key:
        at = (at + 1) & (len(edges) - 1)
    return at, key


@inner
def _joined(edges: Ints, a: int, b: int) -> bool:
    return bool(edges[_find(edges, a, b)[0]])


@inner
def _join(graph: Ints, arcs: Ints, edges: Ints, a: int, b: int) -> None:
    at, key = _find(edges, a, b)
    edges[at] = key
    for one, other in (a, b), (b, a):
        arcs[0, _TO] = arc = arcs[0, _TO] + 1
        arcs[arc, _TO], arcs[arc, _NEXT] = other, graph[one, _FIRST_ARC]
        graph[one, _FIRST_ARC] = arc
        graph[one, _DEGREE] += 1


@inner
def _neighbours(graph: Ints, arcs: Ints, variable: int, out: Ints) -> int:
    """Write them in `out`, and return their number. Drop the arcs to those that are gone."""
    arc, count = graph[variable, _FIRST_ARC], 0
    graph[variable, _FIRST_ARC] = 0
    while arc:
        following = arcs[arc, _NEXT]
        if graph[arcs[arc, _TO], _DEGREE] >= 0:
            out[count], count = arcs[arc, _TO], count + 1
            arcs[arc, _NEXT], graph[variable, _FIRST_ARC] = graph[variable, _FIRST_ARC], arc
        arc = following
    return count


@inner
def _fill(around: Ints, edges: Ints, sizes: Ints, rule: int) -> float:
    """Return the cost of the edges that these variables lack between them."""
    fill = 0.0
    for at in range(0 if rule == BY_SIZE else len(around)):
        for b in around[:at]:
            if not _joined(edges, around[at], b):
                fill += sizes[around[at]] * sizes[b] if rule == BY_WEIGHTED_FILL else 1
    return fill


@inner
def _compete(winners: Ints, costs: Floats, variable: int) -> None:
    """Replay a variable's matches in the tournament, whose `winners[1]` is the cheapest of all."""
    at = len(costs) + variable
    while at > 1:
        at //= 2
        a, b = winners[2 * at], winners[2 * at + 1]
        winners[at] = min(a, b)
        for column in range(COST_COLUMNS):
            if costs[a, column] != costs[b, column]:
                winners[at] = a if costs[a, column] < costs[b, column] else b
                break


@inner
def _make_stale(graph: Ints, stale: Ints, variable: int) -> None:
    """List a variable whose costs are out of date. `stale[0]` counts those."""
    if not graph[variable, _STALE]:
        stale[0] += 1
        graph[variable, _STALE], stale[stale[0]] = 1, variable


@kernel
def search(
    scopes: Ints,
    sizes: Ints,
    stages: Ints,
    rule: int,
    noise: Floats,
    give_up: float,
    graph: Ints,
    costs: Floats,
    lists: Ints,
    arcs: Ints,
    edges: Ints,
    out: Ints,
) -> tuple[int, int, float]:
    """Return the number of steps, their length in `out`, and the total size of their tables.

    `scopes` has each scope's length and then its variables. So has `out` for each step, with the
    variable that goes first. The arrays from `graph` on hold zeros, and `lists` has five for each
    variable. The number of steps is -1 if `arcs` has no room.
    """
    count = len(sizes)
    winners, around, stale = lists[: 2 * count], lists[2 * count : 3 * count], lists[3 * count :]
    for variable in range(count):
        graph[variable, _DEGREE], costs[variable, _STAGE] = -1, math.inf
        winners[count + variable] = variable
    for at in range(count - 1, 0, -1):
        winners[at] = winners[2 * at]
    steps, written, total, read = 0, 0, 0.0, 0
    while True:
        # The given scopes become cliques first, and then the neighbours of each variable that goes.
        given = read < len(scopes)
        if given:
            clique = scopes[read + 1 : read + 1 + scopes[read]]
            read += 1 + len(clique)
        else:
            for variable in stale[1 : 1 + stale[0]]:
                scale, size, fill = noise[variable], float(graph[variable, _DEGREE]), math.inf
                if size <= _WIDEST:
                    listed = around[: _neighbours(graph, arcs, variable, around)]
                    size = float(sizes[variable])
                    for other in listed:
                        size *= sizes[other]
                    size, fill = size * scale, _fill(listed, edges, sizes, rule) * scale
                costs[variable, _STAGE], costs[variable, _FILL] = stages[variable], fill
                costs[variable, _SIZE], graph[variable, _STALE] = size, 0
                _compete(winners, costs, variable)
            variable, stale[0] = winners[1], 0
            if graph[variable, _DEGREE] < 0:
                return steps, written, total
            clique = out[written + 2 :]
            clique = clique[: _neighbours(graph, arcs, variable, clique)]
            out[written], out[written + 1] = len(clique) + 1, variable
            steps, written, size = steps + 1, written + 2 + len(clique), float(sizes[variable])
            for other in clique:
                size *= sizes[other]
                graph[other, _DEGREE] -= 1
            total += size
            if total >= give_up:
                return steps, written, total
            graph[variable, _DEGREE], costs[variable, _STAGE] = -1, math.inf
            _compete(winners, costs, variable)
        for at in range(len(clique)):
            a = clique[at]
            graph[a, _DEGREE] = max(graph[a, _DEGREE], 0)
            _make_stale(graph, stale, a)
            for b in clique[:at]:
                if _joined(edges, a, b):
                    continue
                if arcs[0, _TO] + 2 >= len(arcs):
                    return -1, 0, 0.0
                if rule != BY_SIZE and not given:  # Their common neighbours lack one edge less.
                    few, many = (a, b) if graph[a, _DEGREE] < graph[b, _DEGREE] else (b, a)
                    for other in around[: _neighbours(graph, arcs, few, around)]:
                        if _joined(edges, other, many):
                            _make_stale(graph, stale, other)
                _join(graph, arcs, edges, a, b)
