"""Splitting the states into blocks, so that every reachable belief lies inside one.

A robot that always knows its square gets a block for each square, whether or not the model says
that the square is fully observed. Bounds are then kept for each block, over its states alone.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tonttu.pomdp._compile import kernel, part
from tonttu.pomdp.model import POMDP, Floats, Indices, Sparse

Codes = NDArray[np.uint32]  # Unsigned, so that indexing by them needs no test for a negative.

WHOLE = 64  # A model with no more states is one block, so its vectors cover every belief.
_PASSES = 40  # Over the model, after which the search for blocks is given up.


class Rows(NamedTuple):
    """A sparse matrix by rows."""

    starts: Codes
    columns: Codes
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> "Rows":
        indices = (part.astype(np.uint32) for part in (matrix.indptr, matrix.indices))
        return cls(*indices, values=matrix.data.copy())  # type: ignore[misc]


class Space(NamedTuple):
    """A model whose states are renumbered so that each block is a range."""

    moves: Rows  # The row is `action * states + state`, here and in `sensing`.
    sensing: Rows
    rewards: Floats  # (states, actions)
    discount: float
    block_of: Codes  # (states,)
    first: Indices  # (blocks + 1,) Each block's first state.


def arrange(model: POMDP) -> tuple[Space, Indices, Sparse]:
    """Return the space, the model's state behind each of its states, and the first beliefs.

    Unreachable states are left out. First beliefs that span blocks get blocks of their own, made
    of copies of their states to which no action leads.
    """
    states, actions = model.rewards.shape
    by_action = np.arange(states * actions).reshape(states, actions).T
    moves, roots = model.transitions[by_action.ravel()], model.first_beliefs()
    label = np.zeros(states, np.intp) if states <= WHOLE else _labels(moves, model.sensing, roots)
    origin = np.flatnonzero(label >= 0)
    origin = origin[np.argsort(label[origin], kind="stable")]
    place = np.zeros(states, np.intp)
    place[origin] = np.arange(len(origin))
    owners, seen = label[origin], label[roots.indices]
    part_of = np.arange(roots.shape[0]).repeat(np.diff(roots.indptr))
    support = place[roots.indices]
    if (seen < 0).any() or (seen != seen[roots.indptr[part_of]]).any():
        support = len(origin) + np.arange(len(seen))
        origin, owners = np.append(origin, roots.indices), np.append(owners, states + part_of)
    rows = (np.arange(actions)[:, None] * states + origin).ravel()
    kept = Rows.of(moves[rows])
    opens = np.diff(owners, prepend=-1) > 0
    space = Space(
        kept._replace(columns=place.astype(np.uint32)[kept.columns]),
        Rows.of(model.sensing[rows]),
        model.rewards[origin],
        model.discount,
        (opens.cumsum() - 1).astype(np.uint32),
        np.append(np.flatnonzero(opens), len(origin)),
    )
    shape = roots.shape[0], len(origin)
    return space, origin, scipy.sparse.csr_array((roots.data, support, roots.indptr), shape=shape)


def _labels(moves: Sparse, sensing: Sparse, roots: Sparse) -> Indices:
    """Return each state's block, or -1 if no action reaches it."""
    states, observations = moves.shape[1], sensing.shape[1]
    # Each first belief is a class too, of stand-ins numbered after the states.
    origin: Indices = np.concatenate([np.arange(states), roots.indices], dtype=np.intp)
    parent, ring = np.arange(len(origin)), np.arange(len(origin))
    parent[states:] = states + roots.indptr[:-1].repeat(np.diff(roots.indptr))
    ring[states:] += 1
    ring[states + roots.indptr[1:] - 1] = states + roots.indptr[:-1]
    is_reached, is_due = np.zeros((2, len(origin)), bool)
    is_due[states + roots.indptr[:-1]] = True
    scratch = np.full((4, max(len(origin), observations)), -1)
    most = _PASSES * (moves.nnz + sensing.nnz) + 10**7
    is_done = _merge(
        Rows.of(moves), Rows.of(sensing), states, origin, parent, ring, is_reached, is_due,
        scratch, most,
    )  # fmt: skip
    return np.where(is_reached, parent, -1)[:states] if is_done else np.zeros(states, np.intp)


@part
def _find(parent: Indices, state: Any) -> Any:
    while parent[state] != state:
        parent[state] = parent[parent[state]]
        state = parent[state]
    return state


@kernel
def _merge(
    moves: Rows,
    sensing: Rows,
    states: int,
    origin: Indices,
    parent: Indices,
    ring: Indices,
    is_reached: NDArray[np.bool_],
    is_due: NDArray[np.bool_],
    scratch: Indices,
    most: int,
) -> bool:
    """Join the states that one class, action and observation can lead to, until none is left.

    `parent` is a union-find forest, and `ring` links the members of each class in a circle.
    """
    members, visited, heard, witness = scratch[0], scratch[1], scratch[2], scratch[3]
    turn, is_changed = 0, True
    while is_changed and most > 0:
        is_changed = False
        for head in range(len(parent)):
            if not is_due[head] or parent[head] != head or most <= 0:
                continue
            is_due[head], is_changed = False, True
            members[0], count = head, 1
            while ring[members[count - 1]] != head:
                members[count] = ring[members[count - 1]]
                count += 1
            for base in range(0, len(moves.starts) - 1, states):
                turn += 1
                for member in range(count):
                    row = base + origin[members[member]]
                    for move in range(moves.starts[row], moves.starts[row + 1]):
                        after = np.intp(moves.columns[move])
                        most -= 1
                        if visited[after] == turn:
                            continue
                        visited[after] = turn
                        if not is_reached[after]:
                            is_reached[after] = is_due[after] = True
                        arrival = base + after
                        for at in range(sensing.starts[arrival], sensing.starts[arrival + 1]):
                            seen = sensing.columns[at]
                            most -= 1
                            if heard[seen] != turn:
                                heard[seen], witness[seen] = turn, after
                            one, other = _find(parent, witness[seen]), _find(parent, after)
                            if one != other:
                                parent[other], is_due[one] = one, True
                                ring[one], ring[other] = ring[other], ring[one]
    for state in range(len(parent)):
        parent[state] = _find(parent, state)
    return most > 0
