"""The steps of the square-root Kalman filter and its smoother.

A filter's whole state is one flat `memory`, because each array passed to a kernel costs as much
as a small step. A `motion` stacks the transposed transition, a root of the process noise and the
transposed control. A `sensor` stacks the transposed observation and a root of its noise.

When predicting and updating in turn leads back to the same covariance, the filter is *settled*,
and only the mean is computed until the model or the pattern of steps changes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.belief._products import helper, kernel, sum_product, view
from tonttu.belief._roots import (
    copy,
    factorise,
    is_finite,
    is_same,
    multiply,
    new_stack,
    regress,
    triangularise,
)
from tonttu.belief.bayes import Floats

Indices = NDArray[np.intp]

# The head of the memory. The mean, two roots, the last update's factor and room to work follow.
STATES, OUTPUTS, LAST, SETTLED, LOG_LIKELIHOOD, _LOG_PEAK, MEAN = range(7)
# The last step: a prediction, the one whole update that followed a prediction, or another update.
PREDICTED, CYCLED, UPDATED = range(3)
# How a step ends.
DONE, NOT_FINITE, IMPOSSIBLE = range(3)

_LOG_ROOT_TAU = math.log(math.tau) / 2


def room_for(variables: int) -> int:
    """Return ample room for the steps on that many variables, with their padding."""
    return 8 * (variables + 4) ** 2


def new_memory(mean: Floats, root: Floats, outputs: int) -> Floats:
    """Return the memory of a filter whose readings have up to `outputs` parts."""
    states = len(mean)
    room = np.zeros(room_for(states + outputs))
    return np.concatenate([[states, outputs, PREDICTED, 0, 0, 0], mean, root.ravel(), room])


def root_of(memory: Floats) -> Floats:
    """Return a view of the triangular root of the covariance."""
    states = int(memory[STATES])
    start = MEAN + states + (states**2 if memory[LAST] != PREDICTED else 0)
    return memory[start : start + states**2].reshape(states, states)


@helper
def _parts(memory: Floats) -> tuple[Floats, tuple[Floats, ...], Floats, Floats, Floats, Floats]:
    """Return the mean, the roots, the factor, and three places to work.

    The roots are the current one, the last prediction's and the last update's.
    """
    states, both = int(memory[STATES]), int(memory[STATES] + memory[OUTPUTS])
    roots = MEAN + states
    factor = roots + 2 * states * states
    vector = factor + both * both
    matrix = vector + both
    predicted = view(memory[roots:], states, states)
    updated = view(memory[roots + states * states :], states, states)
    return (
        memory[MEAN:roots],
        (predicted if memory[LAST] == PREDICTED else updated, predicted, updated),
        memory[factor:vector],
        memory[vector:matrix],
        memory[matrix : matrix + both * both],
        memory[matrix + both * both :],
    )


@kernel
def move(memory: Floats, moved: Floats, spread: Floats, noise: Floats) -> int:
    """Predict, given the new mean, the move of each row of the root, and a root of the noise."""
    mean, (_, predicted, _), _, _, matrix, work = _parts(memory)
    states = len(mean)
    stack, rest = new_stack(work, states + len(noise), states)
    for row in range(len(stack)):
        copy(spread[row] if row < states else noise[row - states], stack[row])
    root = view(matrix, states, states)
    triangularise(stack, rest, len(noise), False, root)
    if not (is_finite(moved) and is_finite(root)):
        return NOT_FINITE
    memory[SETTLED] = memory[LAST] == CYCLED and is_same(root, predicted)
    memory[LAST] = PREDICTED
    copy(moved, mean)
    copy(root, predicted)
    return DONE


@kernel
def correct(
    memory: Floats, reading: Floats, expected: Floats, spread: Floats, noise: Floats
) -> int:
    """Update, given how the `expected` reading follows each row of the root, and its noise."""
    mean, (root, _, updated), factors, vector, _, work = _parts(memory)
    states, outputs = len(mean), len(reading)
    factor = view(factors, outputs + states, outputs + states)
    if not (is_finite(expected) and is_finite(spread) and is_finite(noise)):
        return NOT_FINITE
    was_cycled = memory[LAST] == CYCLED
    memory[SETTLED], memory[LAST] = False, UPDATED if was_cycled else memory[LAST]
    factorise(root, spread, noise, reading, work, factor)
    memory[_LOG_PEAK] = 0.0
    for output in range(outputs):
        if factor[output, output] != 0:
            memory[_LOG_PEAK] -= math.log(factor[output, output]) + _LOG_ROOT_TAU
    ending = _shift(memory, reading, expected, factor, vector[: outputs + states], mean)
    if ending == DONE:
        for row in range(states):
            copy(factor[outputs + row, outputs:], updated[row])
        memory[LAST] = CYCLED if memory[LAST] == PREDICTED and is_finite(reading) else UPDATED
    return ending


@helper
def _shift(
    memory: Floats, reading: Floats, expected: Floats, factor: Floats, errors: Floats, mean: Floats
) -> int:
    """Update the mean and the likelihood, unless the reading is impossible."""
    outputs = len(reading)
    for output in range(outputs):
        error = reading[output] - expected[output]
        errors[output] = 0.0 if math.isnan(error) else error
    for state in range(len(mean)):
        errors[outputs + state] = 0.0
    length = regress(factor, outputs, errors)
    is_possible = length < math.inf
    for output in range(outputs):  # A part with no variance has to be what was expected.
        size = abs(reading[output]) + abs(expected[output])
        is_possible &= not (abs(errors[output]) > 1e-9 * (1 + size) or size == math.inf)
    if not is_possible:
        return IMPOSSIBLE
    for state in range(len(mean)):
        mean[state] -= errors[outputs + state]
    memory[LOG_LIKELIHOOD] += memory[_LOG_PEAK] - length / 2
    return DONE


@kernel
def predict(memory: Floats, motion: Floats, action: Floats) -> int:
    """Predict by a linear model. An empty `action` is none."""
    mean, (root, _, _), _, vector, matrix, _ = _parts(memory)
    states = len(mean)
    moved = vector[:states]
    sum_product(mean, motion, moved)
    for control in range(len(action)):
        for state in range(states):
            moved[state] += action[control] * motion[2 * states + control, state]
    if memory[SETTLED] and memory[LAST] == CYCLED and is_finite(moved):
        memory[LAST] = PREDICTED
        copy(moved, mean)
        return DONE
    spread = view(matrix, states, states)
    multiply(root, motion, spread)
    return move(memory, moved, spread, motion[states : 2 * states])


@kernel
def update(memory: Floats, sensor: Floats, reading: Floats) -> int:
    """Update by a linear model."""
    mean, (root, _, _), factors, vector, matrix, _ = _parts(memory)
    states, outputs = len(mean), len(reading)
    expected, both = matrix[:outputs], outputs + states
    sum_product(mean, sensor, expected)
    if memory[SETTLED] and memory[LAST] == PREDICTED and is_finite(reading):
        ending = _shift(memory, reading, expected, view(factors, both, both), vector[:both], mean)
        memory[LAST] = CYCLED if ending == DONE else PREDICTED
        return ending
    spread = view(matrix[outputs:], states, outputs)
    multiply(root, sensor, spread)
    return correct(memory, reading, expected, spread, sensor[states:])


@kernel
def spread_by(memory: Floats, slopes: Floats, spread: Floats) -> None:
    """Write how an output with these (outputs, states) slopes follows each row of the root."""
    _, (root, _, _), _, _, matrix, _ = _parts(memory)
    transposed = view(matrix, len(root), len(slopes))
    for state in range(len(root)):
        for output in range(len(slopes)):
            transposed[state, output] = slopes[output, state]
    multiply(root, transposed, spread)


@kernel
def run(
    memory: Floats,
    motions: Floats,
    kinds: Indices,
    actions: Floats,
    sensor: Floats,
    readings: Floats,
    predictions: Floats,
    means: Floats,
    roots: Floats,
    rows: Indices,
) -> tuple[int, int]:
    """Filter a sequence, where step t moves by `motions[kinds[t]]`. Return the step and its ending.

    `roots[rows[t]]` becomes the root after step t. `predictions` may be empty.
    """
    mean, row = _parts(memory)[0], -1
    for step in range(len(readings)):
        if step == 0 or kinds[step] != kinds[step - 1]:
            memory[SETTLED] = False
        ending = predict(memory, motions[kinds[step]], actions[step])
        if len(predictions):
            copy(mean, predictions[step])
        if ending == DONE:
            ending = update(memory, sensor, readings[step])
        if ending != DONE:
            return step, ending
        if step == 0 or not memory[SETTLED]:
            row += 1
            copy(_parts(memory)[1][0], roots[row])
        copy(mean, means[step])
        rows[step] = row
    return len(readings), DONE


@kernel
def smooth(
    means: Floats,
    roots: Floats,
    rows: Indices,
    predictions: Floats,
    links: Floats,
    kinds: Indices,
    is_linear: bool,
    smoothed: Floats,
    work: Floats,
) -> None:
    """Smooth the `means` in place, and write roots into `smoothed`, whose last is given.

    After Rauch, Tung and Striebel (1965). `roots[rows[t]]` is the filtered root at step t, and
    `links[kinds[t]]` is the move from there: a motion if `is_linear`, and else its spread stacked
    on its noise. `work` is two rooms.
    """
    states = means.shape[1]
    factor, errors = view(work[0], 2 * states, 2 * states), work[0][4 * states**2 :][: 2 * states]
    gain, product = view(work[0][4 * states**2 + 2 * states :], states, states), errors[states:]
    for step in range(len(means) - 2, -1, -1):
        is_new = step == len(means) - 2 or rows[step] != rows[step + 1]
        if is_new := is_new or kinds[step] != kinds[step + 1]:
            root, link = roots[rows[step]], links[kinds[step]]
            spread, noise = link[:states], link[states : 2 * states if is_linear else len(link)]
            if is_linear:
                multiply(root, spread, gain)  # The gain's room is free until it is found.
                spread = gain
            factorise(root, spread, noise, means[step], work[1], factor)
            for column in range(states):  # A product of no rows writes only some columns.
                product[column] = 0.0
            for row in range(states - 1, -1, -1):
                line = factor[row]
                sum_product(line[row + 1 : states], gain[row + 1 :], product)
                scale = 1 / line[row] if line[row] else 0.0
                for column in range(states):
                    gain[row, column] = (line[np.uintp(states + column)] - product[column]) * scale
        for state in range(states):
            errors[state] = means[step + 1, state] - predictions[step + 1, state]
        sum_product(errors[:states], gain, product)
        for state in range(states):
            means[step, state] += product[state]
        if not is_new and is_same(smoothed[step + 1], smoothed[step + 2]):
            copy(smoothed[step + 1], smoothed[step])
            continue
        stack, rest = new_stack(work[1], 2 * states, states)
        multiply(smoothed[step + 1], gain, stack)
        for state in range(states):
            copy(factor[states + state, states:], stack[states + state])
        triangularise(stack, rest, states, False, smoothed[step])
