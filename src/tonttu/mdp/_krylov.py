"""Generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg.blas

from tonttu.mdp._kernel import Floats

_DIRECTIONS = 20  # Kept before a restart.

blas: Any = scipy.linalg.blas  # It works in place, and a call costs a third of NumPy's.


def krylov(
    ahead: Callable[[Floats], Floats],
    direction: Callable[[Floats], Floats],
    guess: Floats,
    residual: Floats,
    accuracy: float,
    restarts: int = 15,
) -> tuple[Floats, bool]:
    """Improve `guess` at x = rewards + ahead(x), and tell whether it came within `accuracy`.

    `residual` is the right side less the left, and is used up. `direction` turns a residual into a
    new array, the step that would about cancel it. A constant is the slowest error to fade, so it
    is always the first step.
    """
    values, images = guess.copy(), np.empty((_DIRECTIONS + 1, len(guess)))
    for _ in range(restarts):
        steps: list[Floats] = []
        sizes, overlaps = np.zeros(len(images)), np.zeros((len(images), len(images)))
        reached = stalled = False
        for tried in range(len(images)):
            if reached := abs(residual[blas.idamax(residual)]) <= accuracy:
                break
            kept, step = len(steps), direction(residual) if tried else np.ones(len(guess))
            image, earlier = np.subtract(step, ahead(step), out=images[kept]), images[:kept].T
            whole = square = blas.ddot(image, image)
            if kept:
                overlaps[kept, :kept] = shared = blas.dgemv(1, earlier, image, trans=1)
                blas.dgemv(-1, earlier, shared, 1, image, overwrite_y=True)
                square = blas.ddot(image, image)
            if stalled := not square > 1e-20 * whole:
                break
            overlaps[kept, kept] = length = square**0.5
            sizes[kept] = size = blas.ddot(blas.dscal(1 / length, image), residual)
            blas.daxpy(image, residual, len(guess), -size)
            steps.append(step)
        if kept := len(steps):
            shares = blas.dtrsv(overlaps[:kept, :kept].T, sizes[:kept]).tolist()
            for step, share in zip(steps, shares, strict=True):
                blas.daxpy(step, values, len(guess), share)
        if reached or stalled:
            break
    return values, bool(reached)
