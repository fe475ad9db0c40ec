"""Algebra on square roots of covariances, for kernels.

A *root* of a covariance is any matrix R with R.T @ R equal to it: each row is one independent
source of spread. Stacking roots adds their covariances, and rounding cannot make one negative.
"""

import math

import numpy as np

from tonttu.belief._lanes import LANES, each, load, store
from tonttu.belief._products import helper, kernel, sum_product, view
from tonttu.belief.bayes import Floats

_CANCELLED = 1e-28  # The share of a variance that is left by rounding alone.
_SETTLED = 1e-14  # A root has stopped changing when no entry moves by this share of its column.


@helper
def copy(source: Floats, target: Floats) -> None:
    """Copy between C-ordered arrays. Slice assignment would allocate."""
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@helper
def multiply(triangle: Floats, right: Floats, out: Floats) -> None:
    """Multiply by an upper triangle. `out` may be wider than the product."""
    for row in range(len(triangle)):
        sum_product(triangle[row, row:], right[row:], out[row, : right.shape[1]])


@helper
def new_stack(work: Floats, rows: int, columns: int) -> tuple[Floats, Floats]:
    """Return room in `work` for a root, with aligned rows padded by zeros, and the rest."""
    start, width = -(np.intp(work.ctypes.data) // 8) % LANES, -(-columns // LANES) * LANES
    for row in range(rows):
        store(work, start + (row + 1) * width - LANES, each(0.0))
    return view(work[start:], rows, width), work[start + rows * width :]


@kernel
def triangularise(stack: Floats, work: Floats, dense: int, may_cancel: bool, out: Floats) -> None:
    """Write the upper triangular root of the same covariance, by modified Gram-Schmidt.

    `stack` and `work` are from `new_stack`, and are used up. Past its first `dense` rows, the stack
    is upper triangular. A variable that those before it fix exactly gets a row of zeros, and with
    `may_cancel` so does one that they fix up to rounding.
    """
    rows, width = stack.shape
    products, last, pivots = work[:width], work[width : width + rows], work[width + rows :]
    for index in range(width + 2 * rows):
        work[index] = 0.0
    inverse = 0.0
    for column in range(len(out)):
        # One pass takes the last column out of the others, and multiplies them by this one.
        used, slope = min(rows, dense + column + 1), products[column] * inverse
        for row in range(used):
            pivots[row] = stack[row, column] - last[row] * slope
        for left in range(column // LANES * LANES, width, LANES):
            slopes, even, odd = load(products, left) * each(inverse), each(0.0), each(0.0)
            for row in range(used):
                entries = load(stack, row * width + left) - each(last[row]) * slopes
                store(stack, row * width + left, entries)
                even, odd = odd, even + each(pivots[row]) * entries
            store(products, left, even + odd)
        last, pivots = pivots, last

        variance, explained = products[column], 0.0
        for earlier in range(column if may_cancel else 0):
            explained += out[earlier, column] ** 2
        inverse = 0.0 if variance <= _CANCELLED * explained + 1e-300 else 1 / variance
        scale, line = math.sqrt(inverse), out[column]
        for other in range(len(line)):
            line[other] = products[other] * scale if other >= column else 0.0


@kernel
def factorise(
    root: Floats, spread: Floats, noise: Floats, seen: Floats, work: Floats, factor: Floats
) -> None:
    """Write the triangular root [[A, W], [0, C]] of an output of the state, and the state.

    Each row of `spread` is how the output follows that row of the state's `root`. `noise` is a
    root of what is added to it, and ends in a triangle. Outputs that are NaN in `seen` are left
    out. Then A is a root of the output's covariance, C is one of the state's given the output, and
    inv(A) @ W is the gain.
    """
    states, outputs = spread.shape
    stack, rest = new_stack(work, states + len(noise), outputs + states)
    for row in range(states):
        copy(spread[row], stack[row])
        copy(root[row], stack[row, outputs:])
    for row in range(len(noise)):
        line = stack[states + row]
        for left in range(0, len(line), LANES):
            store(line, left, each(0.0))
        copy(noise[row], line)
    is_exact, dense = False, len(stack) - outputs
    for column in range(outputs):
        is_exact |= stack[dense + column, column] == 0
        for row in range(len(stack) if math.isnan(seen[column]) else 0):
            stack[row, column] = 0.0
    triangularise(stack, rest, dense, is_exact, factor)


@helper
def regress(factor: Floats, outputs: int, errors: Floats) -> float:
    """Turn the outputs' errors, followed by zeros, into what is left of them and minus the shift.

    The shift is that of the state's mean. Return the errors' squared Mahalanobis length.
    """
    length = 0.0
    for output in range(outputs):
        line = factor[output]
        if line[output] != 0:
            standard = errors[output] / line[output]
            length += standard * standard
            for column in range(len(errors)):
                errors[column] -= standard * line[column]
            errors[output] = 0.0
    return length


@helper
def is_same(first: Floats, second: Floats) -> bool:
    """Tell whether two triangular roots differ by little more than rounding."""
    for column in range(len(first)):
        size, change = 0.0, 0.0
        for row in range(column + 1):
            size += abs(first[row, column])
            change = max(change, abs(first[row, column] - second[row, column]))
        if change > _SETTLED * size:
            return False
    return True


@helper
def is_finite(values: Floats) -> bool:
    total = 0.0
    for index in range(values.size):
        total += values.flat[index] * 0.0
    return total == 0
