"""The HMM's passes for up to eight states and one lookup a step, with the belief in a register.

They are several times faster there than `_passes`, but follow no faint state. So they apply only
where that cannot matter, and return None for anything else, which includes every error.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.belief._lanes import LANES, each, if_greater, lane, load, store, total
from tonttu.belief._passes import Integers, Smoothed
from tonttu.belief._products import helper, kernel
from tonttu.belief._sensors import Lookup
from tonttu.belief.bayes import Floats

_SHORTEST = 64  # Steps. Padding the model costs more than a shorter sequence would gain.
_RESCALE_BELOW = 1e-30
_NOTHING: Floats = np.empty(0)


def suits(lookup: Lookup) -> bool:
    steps, sensors = lookup.seen.shape
    return bool(lookup.table.shape[1] <= LANES and sensors == 1 and steps >= _SHORTEST)


def follow(
    start: Floats,
    transitions: Floats,
    lookup: Lookup,
    actions: Integers,
    *,
    is_smoothed: bool,
    is_counted: bool = False,
) -> Smoothed | None:
    """Return the log likelihood, with the smoothed beliefs and the counts if asked."""
    # If every state leads to another about as readily as any does, a faint one adds nothing.
    if (transitions.min(axis=1) < 1e-40 * transitions.max(axis=1)).any():
        return None
    states, steps = len(start), len(actions)
    given = lookup.table, lookup.seen.ravel(), actions, states
    ahead = beliefs = moved = read = _NOTHING
    if is_smoothed:
        ahead, beliefs = np.empty(steps * states + LANES), np.empty(steps * states + LANES)
        ahead[-LANES:] = 0
        _look_ahead(_padded(transitions.mT, 0.0), *given, ahead)
    if is_counted:
        moved = np.zeros(len(transitions) * LANES**2)
        read = np.zeros((lookup.offsets[-1] + 1) * LANES)
    first, moves = np.append(start, [0.0] * LANES), _padded(transitions, 0.0)
    log_likelihood = _forward(first, moves, *given, ahead, beliefs, moved, read)
    if math.isnan(log_likelihood):
        return None
    if is_counted:
        moved = moved.reshape(-1, LANES, LANES)[:, :states, :states] * transitions
        read = read.reshape(-1, LANES)[1:, :states]
    beliefs = beliefs[:-LANES].reshape(-1, states)
    return Smoothed(log_likelihood + lookup.log_scale, beliefs, moved, read)


def viterbi(
    log_start: Floats, log_transitions: Floats, lookup: Lookup, actions: Integers
) -> NDArray[np.intp] | None:
    states, path = len(log_start), np.empty(len(actions), np.intp)
    first, moves = np.append(log_start, [-np.inf] * LANES), _padded(log_transitions, -np.inf)
    given = lookup.log_table, lookup.seen.ravel(), actions, states
    best = _viterbi(first, moves, *given, np.empty(len(path) * states + LANES), path)
    return path if best > -math.inf else None


def _padded(matrices: Floats, filling: float) -> Floats:
    padded, states = np.full((len(matrices), LANES, LANES), filling), matrices.shape[1]
    padded[:, :states, :states] = matrices
    return padded


@helper
def _row(table: Floats, symbol: int) -> Any:
    return load(table, (symbol if symbol >= 0 else len(table) - LANES) * table.shape[1])


@helper
def _times(vector: Any, matrix: Floats, states: int) -> Any:
    product = each(lane(vector, 0)) * load(matrix, 0)
    for row in range(1, 4):
        product = product + each(lane(vector, row)) * load(matrix, row * LANES)
    if states > 4:
        rest = each(lane(vector, 4)) * load(matrix, 4 * LANES)
        for row in range(5, LANES):
            rest = rest + each(lane(vector, row)) * load(matrix, row * LANES)
        product = product + rest
    return product


@kernel
def _look_ahead(
    transposed: Floats, table: Floats, seen: Integers, actions: Integers, states: int, out: Floats
) -> None:
    """Write each state's likelihood of all later readings, up to a factor, last step first."""
    later = each(1.0)
    for turn in range(len(seen)):
        step = len(seen) - 1 - turn
        store(out, turn * states, later)
        later = later * _row(table, seen[step])
        later = _times(later, transposed[actions[step]], states)
        size = total(later)
        if size < _RESCALE_BELOW or size > 1 / _RESCALE_BELOW:
            later = later * each(1 / size)


@kernel
def _forward(
    start: Floats,
    transitions: Floats,
    table: Floats,
    seen: Integers,
    actions: Integers,
    states: int,
    ahead: Floats,
    beliefs: Floats,
    moved: Floats,
    read: Floats,
) -> float:
    """Return the log likelihood, or NaN if a reading is too unlikely. The last four may be empty.

    `moved` gains each move's chance over its transition probability, and `read` each belief, in the
    row after its symbol's.
    """
    joint, log_scale = load(start, 0), 0.0
    for step in range(len(seen)):
        before, row = joint, seen[step] + 1
        likelihood = _row(table, seen[step])
        if step:
            joint = _times(before, transitions[actions[step]], states)
        joint = joint * likelihood
        if len(beliefs):
            later = load(ahead, (len(seen) - 1 - step) * states)
            whole = total(joint * later)
            if not whole > 1e-170:
                return math.nan
            later = later * each(1 / whole)
            store(beliefs, step * states, joint * later)
            if len(moved):
                if row * LANES < len(read):
                    store(read, row * LANES, load(read, row * LANES) + joint * later)
                for source in range(LANES):
                    if step and source < states:
                        at = (actions[step] * LANES + source) * LANES
                        chances = each(lane(before, source)) * (likelihood * later)
                        store(moved, at, load(moved, at) + chances)
        size = total(joint)
        if size < _RESCALE_BELOW:
            if size < 1e-100:
                return math.nan
            joint, log_scale = joint * each(1 / size), log_scale + math.log(size)
    return log_scale + math.log(total(joint))


@kernel
def _viterbi(
    log_start: Floats,
    log_transitions: Floats,
    log_table: Floats,
    seen: Integers,
    actions: Integers,
    states: int,
    sources: Floats,
    path: Integers,
) -> float:
    """Write the likeliest path, and return its score."""
    scores = load(log_start, 0) + _row(log_table, seen[0])
    for step in range(1, len(seen)):
        moves = log_transitions[actions[step]]
        best, choice = each(lane(scores, 0)) + load(moves, 0), each(0.0)
        for source in range(1, LANES):
            if source < states:
                score = each(lane(scores, source)) + load(moves, source * LANES)
                choice = if_greater(score, best, each(source), choice)
                best = if_greater(score, best, score, best)
        store(sources, step * states, choice)
        scores = best + _row(log_table, seen[step])
    state = 0
    for other in range(states):
        state = other if lane(scores, other) > lane(scores, state) else state
    best_score: float = lane(scores, state)
    for step in range(len(seen) - 1, 0, -1):
        path[step], state = state, int(sources[np.uintp(step * states + state)])
    path[0] = state
    return best_score
