"""The kernel that takes a table's rows down a tree.

A node has the `links` from `first` to `end`: for a missing value, for a value at most `at`, and for
one above it. A choice has `at` between the code of an unknown value, -1, and the known codes, and a
link for each of those up to `most`. A link where a row stops is the complement of the node.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import allocating, inner

Floats = NDArray[np.float64]
Cells = NDArray[np.floating]

# A leaf has no links. `share` is of the parent's training rows.
NODE = np.dtype(
    [(name, np.uint32) for name in ("column", "first", "end", "label")]
    + [(name, np.float64) for name in ("at", "most", "share")]
)

_BLOCK = 256
_TIE = 1e-9


@inner
def _step(node: Any, links: NDArray[np.int32], cell: float) -> int:
    """Return the link that a cell takes, with no jump for the processor to guess."""
    code = cell if cell > 0.0 else 0.0
    slot = (cell <= node.at) + 2 * (cell > node.at) + int(code if code < node.most else node.most)
    return int(links[np.uint64(node.first + slot)])


@allocating
def descend(
    nodes: NDArray[Any],
    links: NDArray[np.int32],
    shares: Floats,
    fan: int,
    cells: Cells,
    row_step: int,
    column_step: int,
    best: NDArray[np.intp],
    chances: Floats,
) -> tuple[int, int]:
    """Write each row's `best` label, and its `chances` unless that has no rows.

    `cells` is flat, so that one kernel serves either order, and `shares` is (nodes, labels). `fan`
    is at least the depth times the most branches of a node, or else the number of nodes. Return a
    row and a column with a gap that no branch shares, or -1 and -1.
    """
    # A walker is a row of the block on a link. Where a value is missing, it divides its weight.
    room, labels = _BLOCK * (fan + 1), shares.shape[1]
    rows, ways, weights = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room)
    moving, stops = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.int32)
    owners, parts, blends = (
        np.empty(_BLOCK, np.uint32),
        np.empty(_BLOCK),
        np.empty((_BLOCK, labels)),
    )
    for start in range(0, len(best), _BLOCK):
        size = walkers = min(_BLOCK, len(best) - start)
        for at in range(size):
            rows[at], ways[at], weights[at] = at, 0 if nodes[0].end else ~0, 1.0
        divided = False
        while walkers:
            taken, left = min(walkers, _BLOCK), 0
            walkers -= taken
            for at in range(taken):
                top = np.uint64(walkers + at)
                owners[at], stops[at], parts[at] = rows[top], ways[top], weights[top]
                moving[np.uint64(left)] = at
                left += ways[top] >= 0
            # The walkers take a step each in turn, so that none waits for its own last step.
            while left:
                count, left = left, 0
                for turn in range(count):
                    own = moving[turn]
                    node = nodes[np.uint32(stops[own])]
                    at = (start + owners[own]) * row_step + node.column * column_step
                    stops[own] = link = _step(node, links, cells[np.uint64(at)])
                    moving[np.uint64(left)] = own
                    left += link >= 0
            for at in range(taken):
                own, stop = owners[at], np.uint32(~stops[at])
                node, row, before = nodes[stop], np.uint64(start + own), walkers
                if not node.end and not divided:
                    best[row] = node.label
                    for label in range(labels if len(chances) else 0):
                        chances[row, label] = shares[stop, label]
                    continue
                for label in range(labels):  # Only a leaf has shares.
                    earlier = blends[own, label] if divided else 0.0
                    blends[own, label] = earlier + parts[at] * shares[stop, label]
                best[row] = -1
                for slot in range(node.first + 1, node.end):
                    link, top = links[np.uint64(slot)], np.uint64(walkers)
                    share = nodes[np.uint32(max(link, ~link))].share
                    rows[top], ways[top], weights[top] = own, link, parts[at] * share
                    walkers += share > 0
                if node.end and walkers == before:
                    return start + int(own), int(node.column)
            divided = divided or walkers > 0
        for at in range(size if divided else 0):
            if best[start + at] < 0:
                first = 0
                for label in range(labels):
                    first = label if blends[at, label] > blends[at, first] + _TIE else first
                    if len(chances):
                        chances[start + at, label] = blends[at, label]
                best[start + at] = first
    return -1, -1
