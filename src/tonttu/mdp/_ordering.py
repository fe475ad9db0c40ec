"""A model renumbered so that good news crosses it in one Gauss-Seidel sweep."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tonttu.mdp._bounds import back_up_rows
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._kernel import ONE, Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows
from tonttu.mdp.model import MDP

Ranks = NDArray[np.int32]


class Ordered:
    """The states by their distance to the best rewards, with each self-loop solved for."""

    def __init__(self, model: MDP, scores: Floats) -> None:
        (states, actions), (starts, columns, _) = model.payoffs.shape, model.rows
        self.order, self.ranks = np.empty(states, np.intp), np.full(states, -1, np.int32)
        sources, weights = np.flatnonzero(scores == scores.max()), np.empty(len(columns) + 1)
        links = np.zeros(states, np.uint32), weights.view(np.uint32).reshape(-1, 2)
        depth = _search_back(starts, columns, actions, sources, *links, self.order, self.ranks)
        self.is_narrow = depth > 3 * states**0.5  # More a line than a square, and so nearly banded.
        new = np.empty_like(starts), np.empty_like(columns), weights
        self._payoffs, self._worth = np.empty((states, actions)), np.empty((states, actions))
        old = *model.rows, model.payoffs, model.discount
        _renumber(*old, self.order, self.ranks, *new, self._payoffs)
        self._rows = Rows(new[0], new[1][: new[0][-1]], weights[: new[0][-1]])
        self._policy, self._longest = np.empty(states, np.intp), model.precision.terms
        self._chain = self._new_chain()

    def improve(self, values: Floats) -> tuple[Chain, float]:
        """Back up each state in turn and in place. Return the greedy chain, and the most change."""
        results = self._worth, values, self._policy
        low, high, _ = back_up_rows(*self._rows, self._payoffs, 1.0, values, *results)
        return self._chain.follow(self._policy), max(high, -low)

    def sort(self) -> None:
        """Put each row's entries in order, which later chains need if they are to be factorised."""
        starts, columns, weights = self._rows
        parts = weights, columns.view(np.int32), starts.view(np.int32)
        self._rows = Rows.of(scipy.sparse.csr_array(parts, (self._payoffs.size, len(self.order))))
        self._chain = self._new_chain()

    def _new_chain(self) -> Chain:
        return Chain(self._rows, self._payoffs, 1.0, len(self.order), self._longest)


@kernel
def _search_back(
    starts: Indices,
    columns: Indices,
    actions: int,
    sources: Integers,
    heads: Indices,
    links: Indices,
    order: Integers,
    ranks: Ranks,
) -> int:
    """Search breadth first against the transitions, from `sources` and then from what is left.

    `heads` starts as 0, and gets for each state the first of its `links`: (predecessor, next link).
    Return the number of levels that were met from `sources`.
    """
    states, count = len(order), 1
    links[0, 0] = states
    for state in range(states - 1, -1, -1):
        for at in range(starts[state * actions], starts[(state + 1) * actions]):
            head = heads[columns[at]]
            if links[head, 0] != state:
                links[count, 0], links[count, 1], heads[columns[at]] = state, head, count
                count += 1
    found, unmet, depth, level_end = len(sources), 0, 0, 0
    for rank in range(found):
        order[rank], ranks[sources[rank]] = sources[rank], rank
    for rank in range(states):
        if rank == found:
            while ranks[unmet] >= 0:
                unmet += 1
            order[found], ranks[unmet] = unmet, found
            found += 1
            level_end = states
        if rank == level_end:
            depth, level_end = depth + 1, found
        link = heads[order[rank]]
        while link:
            before, link = links[link, 0], links[link, 1]
            if ranks[before] < 0:
                order[found], ranks[before] = before, found
                found += 1
    return depth


@kernel
def _renumber(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    payoffs: Floats,
    discount: float,
    order: Integers,
    ranks: Ranks,
    new_starts: Indices,
    new_columns: Indices,
    weights: Floats,
    new_payoffs: Floats,
) -> None:
    """Copy the rows, discounted. A self-loop is left out, and scales the rest of its row up."""
    states, actions = payoffs.shape
    end = new_starts[0] = np.uint64(0)
    for rank in range(states):
        state = order[rank]
        for action in range(actions):
            row, begin, left = state * actions + action, end, 1.0
            for at in range(starts[row], starts[row + 1]):
                if columns[at] == state:
                    left = 1 - discount * (chances[at] if chances[at] < 1 else 1.0)
                else:
                    new_columns[end], weights[end] = ranks[columns[at]], discount * chances[at]
                    end += ONE
            new_starts[rank * actions + action + 1] = end
            new_payoffs[rank, action] = payoffs[state, action]
            if left < 1:
                new_payoffs[rank, action] /= left
                for at in range(np.int64(begin), np.int64(end)):
                    weights[at] /= left
