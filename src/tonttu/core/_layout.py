"""Layered layout of a directed graph, after Sugiyama: layers, then order, then positions."""

from bisect import bisect_right, insort
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from tonttu.core.limits import Limit

Point = tuple[float, float]  # Across the layers, then along the edges.

BENDS = Limit("bends in the edges", 100_000, "write a .dot file for Graphviz instead")
GAP_ACROSS, GAP_ALONG = 14.0, 16.0
_SWEEPS = 12


def arrange(
    sizes: Sequence[Point], edges: Sequence[tuple[int, int]], label_sizes: Sequence[Point]
) -> tuple[list[Point], list[list[Point]], list[Point]]:
    """Return each node's centre, each edge's route, and each edge label's centre.

    No edge is a loop. Nodes take the even layers, and labels the odd ones. A route lists where
    the edge enters and leaves each layer that it crosses, so that it passes through no node.
    """
    finished = _finishing_order(len(sizes), edges)
    rank = {node: -at for at, node in enumerate(finished)}
    # Turning the edges that lead back up a depth-first search breaks every cycle.
    downward = [(a, b) if rank[a] < rank[b] else (b, a) for a, b in edges]
    depth = _depths(finished, downward)
    BENDS.check(sum(depth[bottom] - depth[top] - 1 for top, bottom in downward))
    extents, chains, labels = list(sizes), [], []
    for (top, bottom), label_size in zip(downward, label_sizes, strict=True):
        bends = range(len(depth), len(depth) + depth[bottom] - depth[top] - 1)
        depth += range(depth[top] + 1, depth[bottom])
        extents += [(0.0, 0.0)] * len(bends)
        labels.append(bends[len(bends) // 4 * 2])
        extents[labels[-1]] = label_size
        chains.append([top, *bends, bottom])
    above, below = _neighbours(len(depth), (link for chain in chains for link in pairwise(chain)))
    layers = _ordered(depth, above, below)
    across = _positions(layers, [extent[0] for extent in extents], len(sizes), above, below)

    starts, ends, reached = [], [], 0.0
    for level, layer in enumerate(layers):
        starts.append(reached)
        ends.append(reached + max((extents[node][1] for node in layer), default=0))
        slant = max((abs(across[a] - across[b]) for a in layer for b in below[a]), default=0)
        reached = ends[level] + GAP_ALONG + min(slant / 8, 60)
    centres = [(x, (starts[d] + ends[d]) / 2) for x, d in zip(across, depth, strict=True)]
    routes = []
    for chain, (source, _) in zip(chains, edges, strict=True):
        route = [(across[bend], y[depth[bend]]) for bend in chain[1:-1] for y in (starts, ends)]
        routes.append(route if chain[0] == source else route[::-1])
    return centres[: len(sizes)], routes, [centres[label] for label in labels]


def _neighbours(
    count: int, edges: Iterable[tuple[int, int]]
) -> tuple[list[list[int]], list[list[int]]]:
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    for top, bottom in edges:
        above[bottom].append(top)
        below[top].append(bottom)
    return above, below


def _finishing_order(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """Return the nodes as a depth-first search leaves them, starting from the sources."""
    above, below = _neighbours(count, edges)
    seen, finished = set(), []
    stack = [(-1, iter(sorted(range(count), key=lambda node: bool(above[node]))))]
    while stack:
        child = next((child for child in stack[-1][1] if child not in seen), None)
        if child is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(child)
            stack.append((child, iter(below[child])))
    return finished[:-1]


def _depths(finished: list[int], downward: list[tuple[int, int]]) -> list[int]:
    above, below = _neighbours(len(finished), downward)
    depth = [0] * len(finished)
    for node in reversed(finished):
        depth[node] = max((depth[parent] + 2 for parent in above[node]), default=0)
    for node in finished:  # Moving down shortens more edges than it lengthens.
        if len(below[node]) > len(above[node]):
            depth[node] = min(depth[child] for child in below[node]) - 2
    return depth


def _ordered(depth: list[int], above: list[list[int]], below: list[list[int]]) -> list[list[int]]:
    """Return the layers in the order with fewest crossings that sorting by neighbours finds."""
    layers: list[list[int]] = [[] for _ in range(max(depth) + 1)]
    place = [0.0] * len(depth)
    for node in _finishing_order(len(depth), ((a, b) for a, bs in enumerate(below) for b in bs)):
        layers[depth[node]].append(node)

    def number(layer: list[int]) -> None:
        for at, node in enumerate(layer):
            place[node] = (at + 0.5) / len(layer)

    def crossings(layer: list[int]) -> int:
        ends: list[float] = []
        count = 0
        for end in (end for node in layer for end in sorted(place[b] for b in below[node])):
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
        return count

    for layer in layers:
        number(layer)
    best, fewest = [*map(list, layers)], sum(map(crossings, layers))
    for sweep in range(2 * _SWEEPS):
        if not fewest:
            break
        side, order = (below, layers[::-1]) if sweep % 2 else (above, layers)
        for layer in order:
            layer.sort(key=lambda node: fmean([place[other] for other in side[node] or [node]]))
            number(layer)
        if (count := sum(map(crossings, layers))) < fewest:
            best, fewest = [*map(list, layers)], count
    return best


def _positions(
    layers: list[list[int]],
    widths: list[float],
    nodes: int,
    above: list[list[int]],
    below: list[list[int]],
) -> list[float]:
    """Pull each node toward its neighbours, keeping each layer's order and gaps."""
    across = [0.0] * len(widths)
    both = [up + down for up, down in zip(above, below, strict=True)]
    for side in [above, below] * 3 + [both] * _SWEEPS + [above, below, both]:
        for layer in layers[::-1] if side is below else layers:
            gaps = (
                (widths[a] + widths[b]) / 2 + GAP_ACROSS / (1 if min(a, b) < nodes else 1.6)
                for a, b in pairwise(layer)
            )
            offsets = list(accumulate(gaps, initial=0.0))
            # Pooling adjacent violators gives the nearest positions that keep the gaps.
            pools: list[tuple[float, int]] = []
            for node, offset in zip(layer, offsets, strict=False):
                wanted = [across[other] for other in side[node] or both[node] or [node]]
                total, count = fmean(wanted) - offset, 1
                while pools and pools[-1][0] / pools[-1][1] > total / count:
                    more, members = pools.pop()
                    total, count = total + more, count + members
                pools.append((total, count))
            means = (total / count for total, count in pools for _ in range(count))
            for node, offset, mean in zip(layer, offsets, means, strict=False):
                across[node] = mean + offset
    return across
