"""What the search remembers, in pools of records that are reserved once and filled from the front.

The system gives a pool memory only as it is written, so a small model takes little.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.pomdp._blocks import Codes, Space
from tonttu.pomdp.model import Floats, Indices

Records = NDArray[Any]

SUPPORTS = 4  # The most points that one upper bound is interpolated from.
DEEPEST = 2**16  # Steps in a trial.


def _record(**fields: str) -> np.dtype[Any]:
    """Return a record type, from the names that have each NumPy type code."""
    codes = {"supports": f"{SUPPORTS}i4", "probes": "3u4", "scales": "3f4"}
    named = ((name, code) for code, names in fields.items() for name in names.split())
    return np.dtype([(name, codes.get(name, code)) for name, code in named], align=True)


# Nodes and edges each hold the bounds at one belief. `vector` gives `lower`, and the nodes in
# `supports` gave `upper`. Vectors before `vectors_seen` have been tried, and so have the points
# as they were at the clock's `points_seen`. `own` is the node that stands for the belief.
_BOUNDS = "vector vectors_seen points_seen own supports"
# A visited belief, whose `size` states and weights begin at `at`. `slot` is its place as a point.
NODE = _record(f8="lower upper", i8="at size block key slot twin", i4=_BOUNDS)
# An observation after a node's action. Its bounds are multiplied by its chance.
EDGE = _record(f8="lower upper", i4=_BOUNDS)
# The value of a plan over one block, from `at`. The plan goes on with the `links` vectors from
# `links_at`. `better` is a vector that is nowhere lower, or -1.
VECTOR = _record(i8="at links_at", i4="block action links better is_used")
# A node whose upper bound is `gain` below that of the corners. `mask` has a bit for each of its
# states, modulo 64. `scales` are one over its weights in the states `probes`.
POINT = _record(i8="mask", f4="gain", i4="node changed is_used probes scales")
# Where a block's vectors and points are listed. `central` is best for its uniform belief.
BLOCK = _record(
    f8="central_value",
    i8="central vectors vector_room listed_at columns_at points point_room points_at",
)
TALLY = _record(
    f8="aim spread threshold cutoff least_gain",
    i8="nodes weights edges vectors values links listed columns points children "  # Taken so far.
    "clock turn random work greedy_work sweep_work sweep trials depth",
    b1="is_rising is_greedy is_searching is_full",
)


class Beliefs(NamedTuple):
    """The nodes and the edges between them."""

    nodes: Records
    states: Codes
    weights: Floats
    buckets: NDArray[np.int32]  # A hash table of nodes, each plus 1, chained by `twin`.
    first_edge: NDArray[np.int32]  # (nodes, actions) 0 until the action has been looked at.
    edges: Records


class Lower(NamedTuple):
    """The alpha vectors."""

    vectors: Records
    values: Floats
    links: NDArray[np.int32]
    listed: NDArray[np.int32]  # The vectors that are searched, in order, for each block.
    columns: Floats  # A copy of those, as (the block's states, its `vector_room`).
    scores: Floats
    chosen: Indices  # (2, observations) The vector to go on with, and the turn that chose it.
    ahead: Floats  # (states,)


class Upper(NamedTuple):
    """Bounds on each action's value, where the state is known and at the nodes."""

    corners: Floats  # (states, actions)
    peaks: Floats  # (states,) The highest of those.
    action_values: Floats  # (nodes, actions)
    points: Records
    rest: Floats  # (states,) All 0 between uses.
    sums: Floats  # (actions,)
    is_fresh: NDArray[np.bool_]  # (actions,)


class Children(NamedTuple):
    """The beliefs that follow one node and action, each times its chance."""

    observations: Indices  # Those that are possible, first.
    begins: Indices  # (observations,) Where each has its states and weights.
    sizes: Indices  # (observations,)
    chances: Floats  # (observations,)
    states: Codes
    weights: Floats
    predicted: Floats  # (states,) Before the observation.
    touched: Codes  # The states that `predicted` holds.
    turns: Indices  # (states,) The turn on which each was last reached.


class Store(NamedTuple):
    """Everything that the trials change."""

    tally: Records  # (1,)
    blocks: Records
    beliefs: Beliefs
    lower: Lower
    upper: Upper
    children: Children
    path: Indices  # (depth, 2) The present trial's nodes, and the action taken at each.


def reserve(space: Space, corners: Floats, memory: int) -> Store:
    """Return an empty store of about `memory` bytes, beyond what the first bounds need."""
    states, actions = corners.shape
    sensing = space.sensing
    observations = int(sensing.columns.max()) + 1
    by_action = np.split(sensing.columns, sensing.starts[states:-1:states])
    room = np.max([np.bincount(seen, minlength=observations) for seen in by_action], axis=0)
    # Lists grow threefold, so those of the blind policies can take five times their size.
    spare = (5 * actions + 64) * (states + observations)

    def pool(kind: Any, share: float) -> NDArray[Any]:
        count = int(memory * share) // np.dtype(kind).itemsize + spare
        return np.zeros(count if kind is float else min(count, 2**31 - 1), kind)

    def integers(*shape: int) -> Indices:
        return np.zeros(shape, np.intp)

    nodes = min(int(memory * 0.1) // (NODE.itemsize + 12 * actions), 2**30) + states + 8
    tally = np.zeros(1, TALLY)
    tally["edges"] = tally["clock"] = 1
    return Store(
        tally,
        np.zeros(len(space.first) - 1, BLOCK),
        Beliefs(
            nodes=np.zeros(nodes, NODE),
            states=pool(np.uint32, 0.12),
            weights=pool(float, 0.24),
            buckets=np.zeros(2**19, np.int32),
            first_edge=np.zeros((nodes, actions), np.int32),
            edges=pool(EDGE, 0.2),
        ),
        Lower(
            vectors=np.zeros(memory // 2**11 + len(space.first) * actions + 8, VECTOR),
            values=pool(float, 0.16),
            links=pool(np.int32, 0.02),
            listed=pool(np.int32, 0.01),
            columns=pool(float, 0.1),
            scores=np.zeros(512),
            chosen=integers(2, observations),
            ahead=np.zeros(states),
        ),
        Upper(
            corners=corners,
            peaks=corners.max(axis=1),
            action_values=np.zeros((nodes, actions)),
            points=pool(POINT, 0.03),
            rest=np.zeros(states),
            sums=np.zeros(actions),
            is_fresh=np.zeros(actions, bool),
        ),
        Children(
            observations=integers(observations),
            begins=room.cumsum() - room,
            sizes=integers(observations),
            chances=np.zeros(observations),
            states=np.zeros(room.sum(), np.uint32),
            weights=np.zeros(room.sum()),
            predicted=np.zeros(states),
            touched=np.zeros(states, np.uint32),
            turns=integers(states),
        ),
        integers(DEEPEST, 2),
    )
