"""A small neural network, which predicts numbers or imitates a decision."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError, Limit
from tonttu.core.distributions import numbers
from tonttu.core.documents import Format
from tonttu.learning.q_learning import whole
from tonttu.mdp._kernel import Floats
from tonttu.mdp.names import read_names

HIDDEN = Limit("hidden units", 1024)

_IMITATOR = Format("tonttu imitator", ("decisions", "network"))
_RIDGE = 1e-6  # It only settles inputs that always move together.


@dataclass(frozen=True, slots=True, eq=False)
class Network:
    """y = tanh(x `inner` + `inner_bias`) `outer` + x `direct` + `bias`, in the examples' units.

    >>> x = np.linspace(-2, 2, 50)[:, None]
    >>> Network.fit(x, x**2, rng=0).predict([1.5]).round(1).tolist()
    [2.3]
    """

    inner: Floats  # (inputs, hidden)
    inner_bias: Floats  # (hidden,)
    outer: Floats  # (hidden, outputs)
    direct: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)

    @classmethod
    def fit(
        cls,
        inputs: ArrayLike,
        outputs: ArrayLike,
        *,
        hidden: int = 24,
        decay: float = 0.01,
        steps: int = 400,
        rng: np.random.Generator | int | None = 0,
    ) -> Self:
        """Fit (examples, inputs) to (examples, outputs). With no `hidden` units it is linear.

        The direct weights are fitted by least squares, and the hidden layer to what they leave.
        `decay` is the penalty on its squared weights: more gives a smoother fit.
        """
        x, y = table(inputs, "the inputs"), table(outputs, "the outputs")
        if len(x) != len(y):
            raise InputError(f"there are {len(x)} rows of inputs, but {len(y)} of outputs")
        HIDDEN.check(hidden := whole(hidden, "hidden"))
        if not 0 <= decay < np.inf:
            raise InputError(f"decay must be finite, and 0 or more, not {decay!r}")
        centre, spread, mean = x.mean(axis=0), _spread(x), y.mean(axis=0)
        x = (x - centre) / spread
        ridge = _RIDGE * len(x) * np.eye(x.shape[1])
        direct = np.linalg.solve(x.T @ x + ridge, x.T @ (y - mean))
        rest = y - mean - x @ direct
        scale = _spread(rest)
        inner, inner_bias, outer, bias = _layer(x, rest / scale, hidden, decay, steps, rng)
        inner, direct = inner / spread[:, None], direct / spread[:, None]
        bias = mean + bias * scale - centre @ direct
        return cls(inner, inner_bias - centre @ inner, outer * scale, direct, bias)

    def predict(self, inputs: ArrayLike) -> Floats:
        """Return the outputs for one row of inputs, or for each of several."""
        x = numbers(inputs, "the inputs")
        if x.shape[-1:] != self.direct.shape[:1] or not np.isfinite(x).all():
            raise InputError(f"each row of inputs must be {len(self.direct)} finite numbers")
        y: Floats = np.tanh(x @ self.inner + self.inner_bias) @ self.outer + x @ self.direct
        return y + self.bias

    def to_data(self) -> dict[str, Any]:
        """Return the weights as JSON data."""
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Return the network that gave `to_data`."""
        try:
            parts = [np.array(data[field.name], float) for field in fields(cls)]
            (inputs, outputs), hidden = parts[3].shape, len(parts[1])
            shapes = (inputs, hidden), hidden, (hidden, outputs), (inputs, outputs), outputs
            pairs = zip(parts, shapes, strict=True)
            return cls(*(np.asarray_chkfinite(part).reshape(shape) for part, shape in pairs))
        except (KeyError, TypeError, ValueError):
            raise InputError("the network's weights are damaged") from None


@dataclass(frozen=True, slots=True, eq=False)
class Imitator:
    """Takes the decision that the examples would, by a network with one output for each.

    >>> seen = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Imitator.fit(seen, ["off", "on", "on", "off"], rng=0).decide([1, 0])
    'on'
    """

    network: Network
    decisions: tuple[Hashable, ...]

    @classmethod
    def fit(cls, inputs: ArrayLike, decisions: Iterable[Hashable], **options: Any) -> Self:
        """Learn from (examples, inputs) and the decision in each. `options` are `Network.fit`'s."""
        codes: dict[Hashable, int] = {}
        taken = [codes.setdefault(decision, len(codes)) for decision in decisions]
        return cls(Network.fit(inputs, np.eye(len(codes))[taken], **options), tuple(codes))

    def decide(self, inputs: ArrayLike) -> Hashable:
        """Return the decision for one row of inputs."""
        scores = self.network.predict(inputs)
        if scores.ndim != 1:
            raise InputError("give one row of inputs at a time")
        return self.decisions[int(scores.argmax())]

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as versioned JSON."""
        data = {"decisions": self.decisions, "network": self.network.to_data()}
        _IMITATOR.write(path, data)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        with _IMITATOR.read(path) as data:
            network = Network.from_data(data["network"])
            names = read_names(data["decisions"], "decisions", len(network.bias))
            return cls(network, tuple(names))


def table(given: ArrayLike, what: str) -> Floats:
    """Return finite numbers as (examples, columns). A flat list is one column."""
    rows = numbers(given, what)
    if rows.ndim not in (1, 2) or not rows.size:
        raise InputError(f"{what} must have a row for each example, not the shape {rows.shape}")
    rows = rows.reshape(len(rows), -1)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"row {finite.argmin() + 1} of {what} has a missing or infinite number")
    return rows


def _spread(rows: Floats) -> Floats:
    spread = rows.std(axis=0)
    return np.where(spread > 1e-12 * np.abs(rows).max(axis=0), spread, 1.0)


def _layer(
    x: Floats,
    y: Floats,
    hidden: int,
    decay: float,
    steps: int,
    rng: np.random.Generator | int | None,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return a hidden layer's weights and biases, and then the output layer's."""
    if not hidden:
        return x[:0].T, np.zeros(0), y[:0], np.zeros(y.shape[1])
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    layers = MLPRegressor(
        hidden_layer_sizes=(hidden,),
        activation="tanh",
        solver="lbfgs",
        alpha=decay,
        max_iter=whole(steps, "steps", 1),
        tol=1e-6,
        random_state=int(np.random.default_rng(rng).integers(2**31)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early is the regulariser.
        layers.fit(x, y if y.shape[1] > 1 else y[:, 0])
    return layers.coefs_[0], layers.intercepts_[0], layers.coefs_[1], layers.intercepts_[1]
