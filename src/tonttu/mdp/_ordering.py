"""A model renumbered so that good news crosses it in one Gauss-Seidel sweep."""

import numpy as np
import scipy.sparse

from tonttu.mdp._bounds import back_up_rows
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._kernel import Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows
from tonttu.mdp.model import MDP


class Ordered:
    """The states by their distance to the best rewards, with each self-loop solved for."""

    def __init__(self, model: MDP, scores: Floats) -> None:
        (states, actions), (starts, columns, _) = model.payoffs.shape, model.rows
        self.order, self.ranks = np.empty(states, np.intp), np.full(states, -1)
        sources = np.flatnonzero(scores == scores.max())
        links = np.zeros(states, np.uint32), np.empty((len(columns) + 1, 2), np.uint32)
        _search_back(starts, columns, actions, sources, *links, self.order, self.ranks)
        owners = self.order.repeat(actions)
        chosen = ((self.order * actions)[:, None] + np.arange(actions)).ravel()
        self._longest = model.precision.terms
        every = Chain(model.rows, model.payoffs, model.discount, len(chosen), 0, owners).take(
            chosen
        )
        entries = every.ends[-1]
        self._rows = Rows(
            np.append(every.begins, entries), every.columns[:entries], every.weights[:entries]
        )
        _renumber(self._rows.columns, self.ranks)
        self._payoffs, self._worth = every.rewards.reshape(states, -1), np.empty((states, actions))
        self._policy = np.empty(states, np.intp)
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
        return Chain(self._rows, self._payoffs, 1.0, len(self.order), self._longest, np.arange(0))


@kernel
def _search_back(
    starts: Indices,
    columns: Indices,
    actions: int,
    sources: Integers,
    heads: Indices,
    links: Indices,
    order: Integers,
    ranks: Integers,
) -> None:
    """Search breadth first against the transitions, from `sources` and then from what is left.

    `heads` starts as 0, and gets for each state the first of its `links`: (predecessor, next link).
    """
    states, count = len(order), 1
    links[0, 0] = states
    for state in range(states - 1, -1, -1):
        for at in range(starts[state * actions], starts[(state + 1) * actions]):
            head = heads[columns[at]]
            if links[head, 0] != state:
                links[count, 0], links[count, 1], heads[columns[at]] = state, head, count
                count += 1
    found, unmet = len(sources), 0
    for rank in range(found):
        order[rank], ranks[sources[rank]] = sources[rank], rank
    for rank in range(states):
        if rank == found:
            while ranks[unmet] >= 0:
                unmet += 1
            order[found], ranks[unmet] = unmet, found
            found += 1
        link = heads[order[rank]]
        while link:
            before, link = links[link, 0], links[link, 1]
            if ranks[before] < 0:
                order[found], ranks[before] = before, found
                found += 1


@kernel
def _renumber(columns: Indices, ranks: Integers) -> None:
    for at in range(len(columns)):
        columns[at] = ranks[columns[at]]
