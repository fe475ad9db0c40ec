"""Putting rows in time order and keeping only the changes, whatever order they came in."""

import numpy as np
from numpy.typing import NDArray


def order_changes(
    times: NDArray[np.int64],
    entities: NDArray[np.int32],
    states: NDArray[np.int32],
    causes: NDArray[np.int8],
) -> NDArray[np.intp]:
    """Return the rows that change a state, by time and then by entity. All arrays are (rows,)."""
    order = np.lexsort((times, entities))
    tied = _repeats(times[order]) & _repeats(entities[order])
    if tied.any():
        order = _drop_copies(order, tied, states, causes)
        tied = _repeats(times[order]) & _repeats(entities[order])
        _settle_ties(order, tied, entities, states)
    order = order[~(_repeats(states[order]) & _repeats(entities[order]))]
    return order[np.argsort(times[order], kind="stable")]


def _repeats(column: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Tell for each entry whether it equals the one before."""
    same = np.zeros(len(column), bool)
    same[1:] = column[1:] == column[:-1]
    return same


def _drop_copies(
    order: NDArray[np.intp],
    tied: NDArray[np.bool_],
    states: NDArray[np.int32],
    causes: NDArray[np.int8],
) -> NDArray[np.intp]:
    """Of rows with one entity, time and state, keep the last of those with the highest cause."""
    moment = np.cumsum(~tied, dtype=np.int64)
    by_state = np.lexsort((causes[order], states[order], moment))
    copy = _repeats(moment[by_state]) & _repeats(states[order[by_state]])
    return order[np.sort(by_state[~np.roll(copy, -1)])]


def _settle_ties(
    order: NDArray[np.intp],
    tied: NDArray[np.bool_],
    entities: NDArray[np.int32],
    states: NDArray[np.int32],
) -> None:
    """Rearrange, in place, the different states that one entity has at one time.

    Every row was a change. So the state that the entity had before cannot be the first of them,
    and the state that it has next cannot be the last. Row order decides what that leaves open.
    """
    edges = np.flatnonzero(np.diff(tied, append=False)).reshape(-1, 2)
    for start, last in edges.tolist():
        rows, end = order[start : last + 1].tolist(), last + 1
        entity, rank = entities[rows[0]], dict.fromkeys(states[rows].tolist(), 0)
        if start > 0 and entities[order[start - 1]] == entity:
            rank[states[order[start - 1]]] = 1
        alone = end + 1 == len(order) or (end + 1 < len(order) and not tied[end + 1])
        if alone and entities[order[end]] == entity:
            rank[states[order[end]]] = rank.get(states[order[end]], 0) - 1
        order[start:end] = [row for *_, row in sorted((rank[states[row]], row) for row in rows)]
