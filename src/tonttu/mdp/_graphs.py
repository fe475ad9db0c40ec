"""What a model's graph alone decides: where one can stay for ever, and how to get somewhere."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from tonttu.mdp._kernel import Flags, Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows, Sparse


def links(matrix: Sparse, owners: Integers, rows: Integers) -> Sparse:
    """Return the (states, states) graph of those `rows`. `owners` has the state of every row."""
    entries, states = matrix[rows].tocoo(), matrix.shape[1]
    ends = owners[rows].astype(np.int32)[entries.row], entries.col.astype(np.int32)
    return scipy.sparse.csr_array((entries.data, ends), shape=(states, states))


def distances(graph: Sparse, sources: Integers) -> Floats:
    """Return the fewest links from any of `sources` to each state, or inf."""
    if not len(sources):
        return np.full(graph.shape[0], np.inf)
    return np.asarray(dijkstra(graph, indices=sources, unweighted=True, min_only=True))


def first_best(scores: Floats, owners: Integers) -> Integers:
    """Return each owner's first row with its highest score. `owners` is sorted."""
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    best = np.maximum.reduceat(scores, firsts).repeat(np.diff(firsts, append=len(owners)))
    return np.minimum.reduceat(np.where(scores < best, len(owners), np.arange(len(owners))), firsts)


def approach(matrix: Sparse, owners: Integers, rows: Integers, goals: Integers) -> Integers:
    """Return for each state the one of `rows` likeliest to lead nearer to `goals`, or else -1."""
    far = distances(links(matrix, owners, rows).T.tocsr(), goals)
    entries, chosen = matrix[rows].tocoo(), np.full(matrix.shape[1], -1)
    nearer = far[entries.col] < far[owners[rows]][entries.row]
    chances = np.bincount(entries.row, entries.data * nearer, len(rows)).astype(float)
    if len(useful := rows[chances > 0]):
        best = useful[first_best(chances[chances > 0], owners[useful])]
        chosen[owners[best]] = best
    return chosen


def end_components(matrix: Sparse, owners: Integers, allowed: Flags) -> tuple[Integers, Flags]:
    """Find the largest sets of states that `allowed` rows can tour for ever (de Alfaro, 1997).

    Return a label for each state, shared within a set, and the rows that stay in their set.
    """
    inside = allowed & (np.diff(matrix.indptr) > 0)
    entries, into = matrix.tocoo(), Rows.of(matrix.T.tocsr())
    states = matrix.shape[1]
    while True:
        counts = np.bincount(owners[inside], minlength=states)
        _peel(into.starts, into.columns, owners, inside, counts, np.empty(states, np.intp))
        graph = links(matrix, owners, np.flatnonzero(inside))
        labels = connected_components(graph, connection="strong")[1].astype(np.intp)
        leaving = entries.row[labels[entries.col] != labels[owners[entries.row]]]
        if not inside[leaving].any():
            return labels, inside
        inside[leaving] = False


@kernel
def _peel(
    starts: Indices,
    rows: Indices,
    owners: Integers,
    inside: Flags,
    counts: Integers,
    stack: Integers,
) -> None:
    """Drop each row that can lead to a state with no row left, until there is none."""
    top = 0
    for state in range(len(counts)):
        stack[top] = state
        if counts[state] == 0:
            top += 1
        if top == len(counts):
            return
    while top:
        top -= 1
        for at in range(starts[stack[top]], starts[stack[top] + 1]):
            if inside[rows[at]]:
                inside[rows[at]] = False
                counts[owners[rows[at]]] -= 1
                if counts[owners[rows[at]]] == 0:
                    stack[top] = owners[rows[at]]
                    top += 1
