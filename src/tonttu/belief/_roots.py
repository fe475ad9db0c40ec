"""Algebra on square roots of covariances, for kernels.

A *root* of a covariance is any matrix R with R.T @ R equal to it: each row is one independent
source of spread. Stacking roots adds their covariances, and rounding cannot make one negative.
"""

import math

from tonttu.belief._products import helper, kernel, subtract_outer, sum_product, view
from tonttu.belief.bayes import Floats

_CANCELLED = 1e-28  # The share of a variance that is left by rounding alone.
_SETTLED = 1e-14  # A root has stopped changing when no entry moves by this share of its column.


@helper
def copy(source: Floats, target: Floats) -> None:
    """Copy between C-ordered arrays. Slice assignment would allocate."""
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@helper
def multiply(left: Floats, right: Floats, out: Floats) -> None:
    for row in range(len(left)):
        sum_product(left[row], right, out[row])


@kernel
def triangularise(root: Floats, may_cancel: bool, out: Floats) -> None:
    """Write the upper triangular root of the same covariance, by modified Gram-Schmidt.

    `root` is used up. A variable that those before it fix exactly gets a row of zeros, and with
    `may_cancel` so does one that they fix up to rounding.
    """
    rows, columns = root.shape
    for column in range(columns):
        line = out[column]
        sum_product(root[:, column], root, line)
        variance, explained = line[column], 0.0
        for earlier in range(column if may_cancel else 0):
            explained += out[earlier, column] ** 2
        scale = 0.0 if variance <= _CANCELLED * explained + 1e-300 else 1 / math.sqrt(variance)
        for other in range(columns):
            line[other] *= scale
        subtract_outer(root, column, scale, line)
        for row in range(rows):
            root[row, column] = 0.0


@kernel
def factorise(
    root: Floats, spread: Floats, noise: Floats, seen: Floats, work: Floats, factor: Floats
) -> None:
    """Write the triangular root [[A, W], [0, C]] of an output of the state, and the state.

    Each row of `spread` is how the output follows that row of the state's `root`, and `noise` is
    a root of what is added to it. Outputs that are NaN in `seen` are left out. Then A is a root of
    the output's covariance, C is one of the state's given the output, and inv(A) @ W is the gain.
    """
    states, outputs = spread.shape
    joint = view(work, len(noise) + states, outputs + states)
    for row in range(len(joint)):
        is_noise = row < len(noise)
        source = noise[row] if is_noise else spread[row - len(noise)]
        for column in range(outputs):
            joint[row, column] = 0.0 if math.isnan(seen[column]) else source[column]
        for column in range(states):
            joint[row, outputs + column] = 0.0 if is_noise else root[row - len(noise), column]
    is_exact = False
    for column in range(outputs):
        is_exact |= noise[column, column] == 0
    triangularise(joint, is_exact, factor)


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
