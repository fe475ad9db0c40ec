"""The HMM's passes over a sequence: forward, backward and Viterbi.

Beliefs here are *packed*: an entry below `FLOOR` is stored as its logarithm, which its sign gives
away. Ordinary states then take the fast scaled recursion, and a faint one is still followed
exactly, however far it falls.

`table` stacks every sensor's emissions as (symbols of all sensors, states), and a sensor's rows
begin at its entry in `offsets`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.belief._products import helper, kernel, max_plus, sum_product
from tonttu.belief.bayes import FLOOR, Floats, forward_step, weigh

Integers = NDArray[np.signedinteger]

_LOG_FLOOR = math.log(FLOOR)
_TRUSTED = FLOOR * 1e20  # A sum this large is not changed by the faint terms that it left out.
_NEGLIGIBLE = 1e-100  # A smoothed probability below this is 0: nothing can raise it again.
BATCH = 32  # Steps whose transition counts are added at once, as a matrix product.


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
def _log_predicted(belief: Floats, transition: Floats, state: int) -> float:
    total = -math.inf
    for source in range(len(belief)):
        if transition[source, state] > 0 and belief[source] > -math.inf:
            total = _log_add(total, _log(belief[source]) + math.log(transition[source, state]))
    return total


@helper
def _differs(seen: Integers, step: int) -> bool:
    """Tell whether any sensor reads otherwise than at the step before. The first step does."""
    if step == 0:
        return True
    changes = 0
    for sensor in range(seen.shape[1]):
        changes |= seen[step, sensor] ^ seen[step - 1, sensor]
    return changes != 0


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
    work: Floats,
) -> tuple[float, int]:
    """Filter from the packed `start`. Return the log likelihood and the first impossible step.

    That step is -1 if there is none. `beliefs` has a row for each step, or two that take turns.
    `work` is (3, states).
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
        row = row + 1 if row + 1 < len(beliefs) else 0
        moves = moves_first or step > 0
        if has_faint:
            for state in range(states):
                after[state] = plain[state] = before[state] if before[state] > 0 else 0.0
        if moves:
            evidence = forward_step(plain if has_faint else before, transition, likelihood, after)
        else:
            evidence = weigh(after, likelihood)

        is_sound = evidence > _TRUSTED * 1e20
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
                        joint += _log_predicted(before, transition, state)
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
        before = after
    return total + math.log(scale), -1


@kernel
def backward(
    transitions: Floats,
    transposed: Floats,
    actions: Integers,
    beliefs: Floats,
    counts: Floats,
    work: Floats,
    sources: Floats,
    ratios: Floats,
) -> None:
    """Smooth packed, filtered `beliefs` in place, and add expected moves to `counts`, if not empty.

    The chance of a move from i to j is filtered[i] * transition[i, j] * ratio[j], where the ratio
    is the next step's smoothed belief over its predicted one. The last row must be unpacked.
    `work` is (3, states), `sources` is (states, BATCH) and `ratios` is (BATCH, states).
    """
    plain, product, rescued = work[0], work[1], work[2]
    states, held = len(plain), 0
    for step in range(len(beliefs) - 1, 0, -1):
        action = actions[step]
        transition, ratio = transitions[action], ratios[held]
        belief, later = beliefs[step - 1], beliefs[step]
        for state in range(states):
            plain[state] = belief[state] if belief[state] > 0 else 0.0
        sum_product(plain, transition, product)
        has_faint = False
        for state in range(states):
            predicted, smoothed = product[state], later[state]
            ratio[state] = smoothed / predicted if predicted > _TRUSTED else 0.0
            has_faint |= (predicted <= _TRUSTED) & (smoothed > _NEGLIGIBLE)
            rescued[state] = 0.0
        for state in range(states if has_faint else 0):
            if product[state] <= _TRUSTED and later[state] > _NEGLIGIBLE:
                log_predicted = _log_predicted(belief, transition, state)
                for source in range(states):
                    if transition[source, state] > 0:
                        joint = _log(belief[source]) + math.log(transition[source, state])
                        moved = later[state] * math.exp(joint - log_predicted)
                        rescued[source] += moved
                        if len(counts):
                            counts[action, source, state] += moved
        sum_product(ratio, transposed[action], product)
        for state in range(states):
            smoothed = plain[state] * product[state] + rescued[state]
            belief[state] = smoothed if smoothed > _NEGLIGIBLE else 0.0

        if len(counts):
            for state in range(states):
                sources[state, held] = plain[state]
            held += 1
            if held == BATCH or step == 1 or actions[step - 1] != action:
                for source in range(states):
                    sum_product(sources[source, :held], ratios, product)
                    for state in range(states):
                        counts[action, source, state] += product[state] * transition[source, state]
                held = 0


@kernel
def count_readings(
    offsets: Integers, seen: Integers, beliefs: Floats, counts: Floats, run: Floats
) -> None:
    """Add each step's belief to its readings' rows of `counts`. `run` is (states,) zeros."""
    for step in range(len(seen) - 1, -1, -1):
        for state in range(len(run)):
            run[state] += beliefs[step, state]
        if _differs(seen, step):
            for sensor in range(len(offsets)):
                if seen[step, sensor] >= 0:
                    row = counts[offsets[sensor] + seen[step, sensor]]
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
