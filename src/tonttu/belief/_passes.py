"""The HMM's passes over a sequence: forward, backward and Viterbi.

Beliefs here are *packed*: an entry below `FLOOR` is stored as its logarithm, which its sign gives
away. Ordinary states then take the fast scaled recursion, and a faint one is still followed
exactly, however far it falls.

`table` stacks every sensor's emissions as (symbols of all sensors, states), and a sensor's rows
begin at its entry in `offsets`.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from tonttu.belief._products import helper, kernel, max_plus, sum_product
from tonttu.belief.bayes import FLOOR, Floats, forward_step, weigh

Integers = NDArray[np.signedinteger]

_LOG_FLOOR = math.log(FLOOR)
_TRUSTED = FLOOR * 1e20  # A sum this large is not changed by the faint terms that it left out.
_NEGLIGIBLE = 1e-100  # A smoothed probability below this is 0: nothing can raise it again.

_memcmp = types.ExternalFunction("memcmp", types.intc(types.uintp, types.uintp, types.uintp))


class Smoothed(NamedTuple):
    """The beliefs given a whole sequence. The counts are empty unless they were asked for."""

    log_likelihood: float
    beliefs: Floats
    moved: Floats  # (actions, from, to)
    read: Floats  # The beliefs summed by symbol, in the rows of `table`.


def unpack(beliefs: Floats) -> Floats:
    """Turn packed beliefs into probabilities in place, keeping every possible state above 0."""
    if beliefs.size and beliefs.min() < 0:
        faint = beliefs < 0
        logs = beliefs[faint]
        beliefs[faint] = np.exp(np.maximum(logs, math.log(1e-300))) * (logs > -np.inf)
    return beliefs


@helper
def _log(packed: float) -> float:
    return packed if packed < 0 else math.log(packed)


@helper
def _log_add(first: float, second: float) -> float:
    high, low = (first, second) if first > second else (second, first)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@helper
def _log_predicted(belief: Floats, inflow: Floats) -> float:
    total = -math.inf
    for source in range(len(belief)):
        if inflow[source] > 0 and belief[source] > -math.inf:
            total = _log_add(total, _log(belief[source]) + math.log(inflow[source]))
    return total


@helper
def _differs(seen: Integers, step: int) -> bool:
    """Tell whether any sensor reads otherwise than at the step before. The first step does."""
    if step == 0:
        return True
    width = seen.shape[1] * seen.itemsize
    return bool(_memcmp(seen[step].ctypes.data, seen[step - 1].ctypes.data, width))


@helper
def _read(table: Floats, offsets: Integers, reading: Integers, logs: bool, out: Floats) -> None:
    """Write each state's likelihood of `reading`, or with `logs` that of a table of logarithms."""
    for state in range(len(out)):
        out[state] = 0.0 if logs else 1.0
    for sensor in range(len(reading)):
        if reading[sensor] >= 0:
            row = table[offsets[sensor] + reading[sensor]]
            for state in range(len(out)):
                out[state] = out[state] + row[state] if logs else out[state] * row[state]


@kernel
def forward(
    start: Floats,
    moves_first: bool,
    transitions: Floats,
    table: Floats,
    log_table: Floats,
    offsets: Integers,
    seen: Integers,
    actions: Integers,
    beliefs: Floats,
    evidences: Floats,
    work: Floats,
) -> tuple[float, int]:
    """Filter from the packed `start`. Return the log likelihood and the first impossible step.

    That step is -1 if there is none. `beliefs` and `evidences` have a row for each step, or two
    that take turns. An evidence too small to rely on is written as 0. `work` is (3, states).
    """
    plain, likelihood, log_likelihood = work[0], work[1], work[2]
    states = len(start)
    before, row = start, 0
    total, scale = 0.0, 1.0  # The likelihood so far is exp(total) * scale.
    has_logs, has_faint = False, True
    for step in range(len(seen)):
        if _differs(seen, step):
            has_logs = False
            _read(table, offsets, seen[step], has_logs, likelihood)
        after, transition = beliefs[row], transitions[actions[step]]
        moves = moves_first or step > 0
        if has_faint:
            for state in range(states):
                after[state] = plain[state] = before[state] if before[state] > 0 else 0.0
        if moves:
            evidence = forward_step(plain if has_faint else before, transition, likelihood, after)
        else:
            evidence = weigh(after, likelihood)

        is_sound = evidence > _TRUSTED * 1e20
        evidences[row] = evidence if is_sound else 0.0
        doubt_below = _TRUSTED / evidence if is_sound else math.inf
        has_faint = False
        for state in range(states):
            has_faint |= after[state] < doubt_below
        if has_faint:
            if not has_logs:
                has_logs = True
                _read(log_table, offsets, seen[step], has_logs, log_likelihood)
            log_evidence = math.log(evidence) if is_sound else -math.inf
            for state in range(states):
                if after[state] < doubt_below:
                    joint = log_likelihood[state]
                    if not moves:
                        joint += _log(before[state])
                    elif joint > -math.inf:
                        joint += _log_predicted(before, transition[:, state])
                    after[state] = joint
                    if not is_sound:
                        log_evidence = _log_add(log_evidence, joint)
            if log_evidence == -math.inf:
                return -math.inf, step
            for state in range(states):
                if after[state] < 0:
                    share = after[state] - log_evidence
                    after[state] = math.exp(share) if share > _LOG_FLOOR else share
            total += log_evidence
        else:
            scale *= evidence
            if scale < 1e-100:
                total, scale = total + math.log(scale), 1.0
        before, row = after, row + 1 if row + 1 < len(beliefs) else 0
    return total + math.log(scale), -1


@kernel
def backward(
    transposed: Floats,
    table: Floats,
    offsets: Integers,
    seen: Integers,
    actions: Integers,
    beliefs: Floats,
    evidences: Floats,
    moved: Floats,
    read: Floats,
    work: Floats,
    batch: Floats,
) -> None:
    """Smooth what `forward` wrote in place, given its last belief unpacked, and count if asked.

    The chance of a move from i to j is filtered[i] * transition[i, j] * ratio[j], where the ratio
    is the next step's smoothed belief over its predicted one. Unless they are empty, `moved` gains
    these chances, and `read`, shaped as `table`, each belief. `transposed` and `moved` are
    (actions, to, from). `work` is (4, states) zeros, and `batch` is (2, any size, states).
    """
    likelihood, product, rescued, run = work[0], work[1], work[2], work[3]
    sources, ratios = batch[0], batch[1]
    states, held, is_counting = len(run), 0, len(moved) > 0
    plain, is_new = beliefs[-1], True  # The filtered belief, with its faint states as 0.
    for step in range(len(beliefs) - 1, -1, -1):
        if is_new:
            _read(table, offsets, seen[step], False, likelihood)
        later, is_new = beliefs[step], _differs(seen, step)
        if is_counting:
            for state in range(states):
                run[state] += later[state]
            if is_new:
                _count_run(offsets, seen[step], run, read)
        if step == 0:
            break

        action, evidence = actions[step], evidences[step]
        belief, ratio, into = beliefs[step - 1], ratios[held], transposed[action]
        has_faint = False
        for state in range(states):
            joint, smoothed = plain[state] * evidence, later[state]
            ratio[state] = smoothed * (likelihood[state] / joint) if joint > _TRUSTED else 0.0
            has_faint |= (joint <= _TRUSTED) & (smoothed > _NEGLIGIBLE)
        for state in range(states if has_faint else 0):
            if plain[state] * evidence <= _TRUSTED and later[state] > _NEGLIGIBLE:
                log_predicted = _log_predicted(belief, into[state])
                for source in range(states):
                    if into[state, source] > 0:
                        joint = _log(belief[source]) + math.log(into[state, source])
                        chance = later[state] * math.exp(joint - log_predicted)
                        rescued[source] += chance
                        if is_counting:
                            moved[action, state, source] += chance
        sum_product(ratio, into, product)
        plain = sources[held]
        for state in range(states):
            plain[state] = filtered = belief[state] if belief[state] > 0 else 0.0
            smoothed = filtered * product[state]
            belief[state] = smoothed if smoothed > _NEGLIGIBLE else 0.0
        for state in range(states if has_faint else 0):
            belief[state], rescued[state] = belief[state] + rescued[state], 0.0

        held += is_counting
        if held == len(ratios) or (held > 0 and (step == 1 or actions[step - 1] != action)):
            for state in range(states):
                sum_product(ratios[:held, state], sources, product)
                for source in range(states):
                    moved[action, state, source] += product[source] * into[state, source]
            held = 0


@helper
def _count_run(offsets: Integers, reading: Integers, run: Floats, read: Floats) -> None:
    """Move the beliefs summed over a run of one `reading` into each of its rows."""
    for sensor in range(len(reading)):
        if reading[sensor] >= 0:
            row = read[offsets[sensor] + reading[sensor]]
            for state in range(len(run)):
                row[state] += run[state]
    for state in range(len(run)):
        run[state] = 0.0


@kernel
def viterbi(
    log_transitions: Floats,
    log_table: Floats,
    offsets: Integers,
    seen: Integers,
    actions: Integers,
    scores: Floats,
    path: Integers,
    log_likelihood: Floats,
) -> None:
    """Write the likeliest `path`. `scores` is (steps, states), with the log of the start first."""
    steps, states = scores.shape
    for step in range(steps):
        if _differs(seen, step):
            _read(log_table, offsets, seen[step], True, log_likelihood)
        if step > 0:
            max_plus(scores[step - 1], log_transitions[actions[step]], scores[step])
        for state in range(states):
            scores[step, state] += log_likelihood[state]
    # Finding the one predecessor that is needed is far cheaper than recording all on the way.
    for step in range(steps - 1, -1, -1):
        best, choice = -math.inf, 0
        for state in range(states):
            score = scores[step, state]
            if step + 1 < steps:
                score += log_transitions[actions[step + 1], state, path[step + 1]]
            if score > best:
                best, choice = score, state
        path[step] = choice
