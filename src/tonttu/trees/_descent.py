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
    cells: Cells,
    best: NDArray[np.intp],
    chances: Floats,
) -> tuple[int, int]:
    """Write each row's `best` label, and its `chances` unless that has no rows.

    `cells` is (columns, rows), and `shares` is (nodes, labels). Return the first row and column
    with a gap that no branch shares, or -1 and -1.
    """
    room = _BLOCK + len(nodes)
    rows, places, weights = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room)
    stops, labels = np.empty(_BLOCK, np.int32), shares.shape[1]
    blend = np.empty(labels)
    for start in range(0, len(best), _BLOCK):
        size = min(_BLOCK, len(best) - start)
        for row in range(size):
            rows[row], places[row], stops[row] = row, 0, ~0
        # The rows of a block take a step each in turn, so that none waits for its own last step.
        left = size if nodes[0].end else 0
        while left:
            count, left = left, 0
            for turn in range(count):
                own, node = rows[turn], nodes[np.uint32(places[turn])]
                stops[own] = link = _step(node, links, cells[node.column, np.uint64(start + own)])
                rows[np.uint64(left)], places[np.uint64(left)] = own, link
                left += link >= 0

        for row in range(start, start + size):
            at = np.uint32(~stops[row - start])
            if not nodes[at].end:
                best[row] = nodes[at].label
                for label in range(labels if len(chances) else 0):
                    chances[row, label] = shares[at, label]
                continue
            # A value is missing, so the row goes down every branch with a share of its weight.
            for label in range(labels):
                blend[label] = 0.0
            places[0], weights[0], count, turn = ~stops[row - start], 1.0, 1, 0
            while turn < count:
                link, weight = places[turn], weights[turn]
                turn += 1
                while link >= 0:
                    node = nodes[np.uint32(link)]
                    link = _step(node, links, cells[node.column, np.uint64(row)])
                node, before = nodes[np.uint32(~link)], count
                if not node.end:
                    for label in range(labels):
                        blend[label] += weight * shares[np.uint32(~link), label]
                    continue
                for slot in range(node.first + 1, node.end):
                    link = links[slot]
                    share = nodes[np.uint32(max(link, ~link))].share
                    places[count], weights[count] = link, weight * share
                    count += share > 0
                if count == before:
                    return row, int(node.column)
            first = 0
            for label in range(labels):
                first = label if blend[label] > blend[first] + _TIE else first
                if len(chances):
                    chances[row, label] = blend[label]
            best[row] = first
    return -1, -1
