"""An MDP whose reward is only known to lie in a polytope."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import numbers
from tonttu.mdp import MDP
from tonttu.mdp._kernel import Floats, Integers
from tonttu.mdp.names import Names, Product, named, position
from tonttu.regret.weights import LARGEST, Constraint, Weights

if TYPE_CHECKING:
    from tonttu.mdp import FactoredMDP

WEIGHTS = Limit("unknown weights", 4096, "describe the reward by fewer features")


class Problem:
    """The reward is the model's own, which is known, plus `features @ weights`.

    `features` maps each weight's name to a (states, actions) array. It may also be one
    (states, actions, weights) array, or a sparse one with the row `state * actions + action`,
    with `names`. `low` and `high` are mappings by name, arrays or single numbers.
    `factors` names groups of weights that a question may compare on their own.

    >>> heater = MDP([[[1], [1]]], [[0, -1]], 0.9, action_names=["off", "on"])
    >>> Problem(heater, {"warmth": [[0, 1]]}, low=0, high=4)
    <Problem of 1 states, 2 actions and 1 unknown weights>
    """

    def __init__(
        self,
        model: "MDP | FactoredMDP",
        features: Any,
        low: Any = None,
        high: Any = None,
        *,
        constraints: Iterable[Constraint] = (),
        names: Iterable[Hashable] | None = None,
        factors: Mapping[str, Iterable[Hashable]] | None = None,
    ) -> None:
        self.model = model if isinstance(model, MDP) else model.flatten()
        if self.model.discount == 1:
            raise ModelError("minimax regret needs a discount below 1")
        if isinstance(features, Mapping):
            names, features = list(features), self._stacked(features)
        # (states * actions, weights + 1), dense or sparse. The last column is the known reward.
        self.features: Any = self._checked(features)
        self.names: Names = named(names, "weights", self.features.shape[1] - 1)
        self.weights = Weights(self.names, low, high, constraints)
        self.is_flat = False
        self.factors: dict[str, Integers] = {
            factor: np.array([position(self.names, name, "weight") for name in members], np.intp)
            for factor, members in (factors or {}).items()
        }

    @classmethod
    def flat(
        cls, model: MDP, low: Any, high: Any, *, constraints: Iterable[Constraint] = ()
    ) -> Self:
        """Return the problem with a weight named (state, action) for each pair's reward.

        `low` and `high` are (states, actions). Each state is a factor.
        """
        WEIGHTS.check(model.rewards.size)
        for side, bound in ("low", low), ("high", high):
            is_table = isinstance(bound, list | np.ndarray)
            shape = numbers(bound, f"the {side} bound").shape if is_table else ()
            if len(shape) > 1 and shape != model.rewards.shape:
                raise ModelError(
                    f"the {side} bound must have shape {model.rewards.shape}, not {shape}"
                )
        names = Product([model.state_names, model.action_names])
        identity = scipy.sparse.eye_array(model.rewards.size)
        problem = cls(model, identity, low, high, constraints=constraints, names=names)
        groups = np.arange(len(names)).reshape(model.rewards.shape)
        problem.factors = dict(zip(map(str, model.state_names), groups, strict=True))
        problem.is_flat = True
        return problem

    @classmethod
    def local(
        cls,
        model: "FactoredMDP",
        scopes: Mapping[str, Sequence[str]],
        low: Any,
        high: Any,
        *,
        constraints: Iterable[Constraint] = (),
    ) -> Self:
        """Return the problem whose reward adds up unknown tables, each over a few variables.

        `scopes` maps each table's name to its state variables and decisions. It is a factor, with
        a weight named (table, value, ...) for each entry. In `low` and `high`, a table's name may
        stand for all its weights, with one number or the table of them.
        """
        network = model.network
        values = {name: network.variables[name].states for name in model.variables}
        values |= {name: node.states for name, node in network.decisions.items()}
        axes, pairs = list(values), model.rewards.size
        digits = np.unravel_index(np.arange(pairs), [len(values[name]) for name in axes])
        blocks, factors = [], {}
        for table, scope in scopes.items():
            used = [position(axes, name, "state variable or decision") for name in scope]
            if not used:
                raise ModelError(f"the table {table!r} needs at least one variable")
            parts = [values[axes[at]] for at in used]
            WEIGHTS.check(count := math.prod(map(len, parts)))
            entry = np.ravel_multi_index([digits[at] for at in used], [*map(len, parts)])
            blocks.append(scipy.sparse.eye_array(count, format="csr")[entry])
            factors[table] = list(Product([[table], *parts]))
        if not blocks:
            raise ModelError("at least one table is needed")
        names = [name for members in factors.values() for name in members]
        low, high = (_by_entry(bound, factors) for bound in (low, high))
        matrix = scipy.sparse.hstack(blocks)
        return cls(model, matrix, low, high, constraints=constraints, names=names, factors=factors)

    def within(self, weights: Weights) -> Self:
        """Return the same problem with another polytope."""
        other = copy.copy(self)
        other.weights = weights
        return other

    def point(self, weights: Mapping[Any, float] | ArrayLike) -> Floats:
        """Return the weights as an array, followed by the known reward's weight of 1."""
        return np.append(self.weights.vector(weights, "the weights"), 1)

    def model_at(self, weights: Mapping[Any, float] | ArrayLike) -> MDP:
        """Return the ordinary MDP in which the weights are these."""
        return self.model.with_rewards(self.rewards(self.point(weights)))

    def rewards(self, point: Floats) -> Floats:
        """Return the (states, actions) rewards at a point."""
        return np.reshape(self.features @ point, self.model.rewards.shape)

    def totals(self, occupancy: Floats) -> Floats:
        """Return the totals of the features, and then of the known reward, for an occupancy."""
        return np.asarray(self._by_feature @ occupancy.ravel())

    def largest(self, sizes: Floats) -> float:
        """Return the most that a reward can be in size, if no entry of a point exceeds `sizes`."""
        return float((self._magnitudes @ sizes).max())

    def reward_range(self) -> tuple[Floats, Floats]:
        """Return (states, actions) bounds below and above on the reward of each pair."""
        low, high = np.append(self.weights.low, 1), np.append(self.weights.high, 1)
        middle = self.rewards((low + high) / 2)
        spread = (self._magnitudes @ (high - low) / 2).reshape(middle.shape)
        return middle - spread, middle + spread

    def __repr__(self) -> str:
        states, actions = self.model.rewards.shape
        sizes = f"{states:,} states, {actions:,} actions and {len(self.names):,} unknown weights"
        return f"<Problem of {sizes}>"

    @cached_property
    def _by_feature(self) -> Any:
        return self.features.T

    @cached_property
    def _magnitudes(self) -> Any:
        return abs(self.features)

    def _stacked(self, features: Mapping[Any, Any]) -> Floats:
        shape = self.model.rewards.shape
        stacked = np.empty((*shape, len(features)))
        for at, (name, given) in enumerate(features.items()):
            if (table := numbers(given, f"the feature {name!r}")).shape != shape:
                raise ModelError(f"the feature {name!r} must have shape {shape}, not {table.shape}")
            stacked[..., at] = table
        return stacked

    def _checked(self, features: Any) -> Any:
        known, is_sparse = self.model.rewards, scipy.sparse.issparse(features)
        given: Any = features if is_sparse else numbers(features, "the features")
        if given.shape[:-1] not in (known.shape, (known.size,)) or not given.shape[-1]:
            raise ModelError(
                f"the features must have shape ({len(known)}, {known.shape[1]}, weights), "
                f"with at least one weight, not {given.shape}"
            )
        WEIGHTS.check(given.shape[-1])
        matrix: Any
        if is_sparse:
            column = scipy.sparse.csr_array(known.reshape(-1, 1))
            matrix = scipy.sparse.hstack([scipy.sparse.csr_array(given), column], format="csr")
        else:
            matrix = np.asfortranarray(np.column_stack([given.reshape(known.size, -1), known.flat]))
        if not (fit := abs(matrix).sum(axis=1) <= LARGEST).all():
            raise ModelError(
                f"the features and reward in {self.model.describe(int(fit.argmin()))} "
                f"must be numbers within ±{LARGEST:g}"
            )
        return matrix


def _by_entry(bound: Any, factors: Mapping[str, Sequence[Hashable]]) -> Any:
    """Return a bound in which the name of a whole table is replaced by those of its weights."""
    if not isinstance(bound, Mapping):
        return bound
    entries: dict[Hashable, Any] = {}
    for table in filter(factors.__contains__, bound):
        given, members = numbers(bound[table], f"the bound of {table!r}").ravel(), factors[table]
        if given.size not in (1, len(members)):
            raise ModelError(f"the bound of {table!r} must have 1 or {len(members)} numbers")
        entries |= dict(zip(members, np.broadcast_to(given, len(members)), strict=True))
    return entries | {name: value for name, value in bound.items() if name not in factors}
