"""How a linear model moves over a time step, as the stacked `motion` that the kernels take."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tonttu.belief._arrays import covariance_root, finite
from tonttu.belief.bayes import Floats
from tonttu.core import InputError, ModelError

Timed = ArrayLike | Callable[[float], ArrayLike]

NO_ACTION = np.empty(0)


class Motion:
    """A transition, a process noise and a control, each fixed or a function of the time step."""

    def __init__(self, transition: Timed, noise: Timed, control: Timed | None, states: int) -> None:
        self._states = states
        given = {"transition": transition, "process_noise": noise}
        if control is not None:
            given["control"] = control
        self._parts = {
            name: part if callable(part) else self._rows(name, part, name)
            for name, part in given.items()
        }
        self.fixed = None if any(map(callable, given.values())) else self._stacked(0.0)

    def __call__(self, dt: float | None) -> Floats:
        if self.fixed is None:
            return self._stacked(_needed(dt))
        if dt is not None:
            raise InputError(
                "the model does not depend on dt: give transition or process_noise as a function "
                "of it, or use KalmanFilter.continuous"
            )
        return self.fixed

    def _stacked(self, dt: float) -> Floats:
        blocks = [
            self._rows(name, part(dt), f"{name}({dt:g})") if callable(part) else part
            for name, part in self._parts.items()
        ]
        return np.ascontiguousarray(np.concatenate(blocks))

    def _rows(self, name: str, part: ArrayLike, what: str) -> Floats:
        if name == "process_noise":
            return covariance_root(part, self._states, what)
        return finite(part, (self._states, -1 if name == "control" else self._states), what).T


class ContinuousMotion:
    """A linear differential equation with white noise, integrated after Van Loan (1978)."""

    def __init__(
        self, drift: ArrayLike, noise: ArrayLike, control: ArrayLike | None, states: int
    ) -> None:
        rates = finite(drift, (states, states), "drift")
        root = covariance_root(noise, states, "process_noise")
        pushes = rates[:, :0] if control is None else finite(control, (states, -1), "control")
        self._states, self._speed = states, float(np.abs(rates).sum(axis=0).max())
        self._generator = np.zeros((2 * states + pushes.shape[1],) * 2)
        self._generator[:states] = np.hstack([rates, root.T @ root, pushes])
        self._generator[states : 2 * states, states : 2 * states] = -rates.T

    def __call__(self, dt: float | None) -> Floats:
        from scipy.linalg import expm

        # The generator holds the drift reversed, which would overflow over a long step.
        span, states = _needed(dt), self._states
        halvings = max(0, math.frexp(self._speed * span)[1])
        top = expm(self._generator * math.ldexp(span, -halvings))[:states]
        transition, control = top[:, :states], top[:, 2 * states :]
        noise = top[:, states : 2 * states] @ transition.T
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(halvings):
                noise = noise + transition @ noise @ transition.T
                control = control + transition @ control
                transition = transition @ transition
        if not np.isfinite(noise).all():
            raise ModelError(f"the drift grows without bound over a dt of {span:g}")
        np.fill_diagonal(noise, np.maximum(noise.diagonal(), 0))
        root = covariance_root((noise + noise.T) / 2, states, "process_noise")
        return np.ascontiguousarray(np.concatenate([transition.T, root, control.T]))


def _needed(dt: float | None) -> float:
    if dt is None:
        raise InputError("the model depends on the time step, so give dt")
    return dt
