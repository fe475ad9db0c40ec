"""The finite Markov decision process."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import distributions, numbers
from tonttu.mdp._bounds import Backup, Precision, back_up, certify
from tonttu.mdp._dense import DenseChain
from tonttu.mdp._evaluation import Chain
from tonttu.mdp._kernel import Flags, Floats
from tonttu.mdp._rows import Rows, Sparse, checked_transitions
from tonttu.mdp.names import Names, named, position

Array = TypeVar("Array", bound=NDArray[Any])

PAIRS = Limit("pairs of a state and an action", 2**27)
LARGEST_REWARD = 1e100  # Solvers square values, which must not overflow.


@dataclass(frozen=True, init=False, eq=False, repr=False)
class MDP:
    """A model whose discounted sum of rewards is to be maximised. It is checked, copied and frozen.

    `transitions` is dense (states, actions, states), or a SciPy sparse matrix with the row
    `state * actions + action`. `rewards` is (states, actions). An action is unavailable where
    `available` is false or its reward is -inf. A state in `terminal` pays its reward, and nothing
    follows; a mapping also sets that reward. `start` is a state, or chances as a mapping or array.

    >>> MDP([[[0.9]]], [[1.0]], 0.5, state_names=["asleep"], action_names=["heat"])
    Traceback (most recent call last):
    tonttu.core.errors.ModelError: transitions from 'asleep' under 'heat' sum to 0.9, not 1
    """

    rewards: Floats  # (states, actions), and 0 where the action is unavailable.
    discount: float
    available: Flags  # (states, actions)
    terminal: Flags  # (states,)
    state_names: Names
    action_names: Names
    # The rest is for solvers, which leave it unchanged.
    form: Rows | Floats  # The transitions: sparse rows, or a (states * actions, states) table.
    payoffs: Floats  # The rewards, with -inf where the action is unavailable.
    precision: Precision
    endless: bool  # No state is terminal.

    def __init__(
        self,
        transitions: "ArrayLike | scipy.sparse.sparray[Any, Any] | scipy.sparse.spmatrix[Any]",
        rewards: ArrayLike,
        discount: float,
        *,
        available: ArrayLike | None = None,
        terminal: Iterable[Hashable] | Mapping[Any, float] | None = None,
        start: Any = None,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Hashable] | None = None,
    ) -> None:
        if isinstance(rewards, np.ndarray):
            PAIRS.check(rewards.size)
        payoffs = numbers(rewards, "rewards")
        if payoffs.ndim != 2 or not payoffs.size:
            raise ModelError(f"rewards must have shape (states, actions), not {payoffs.shape}")
        vars(self).update(
            discount=checked_discount(discount),
            state_names=named(state_names, "states", payoffs.shape[0]),
            action_names=named(action_names, "actions", payoffs.shape[1]),
        )
        allowed = payoffs != -np.inf
        if available is not None:
            allowed &= flags(available, payoffs.shape, "available")
        ends = np.zeros(len(payoffs), bool)
        if terminal is not None:
            self._end(terminal, ends, allowed, payoffs)
        vars(self).update(available=frozen(allowed), terminal=frozen(ends))
        self._pay(payoffs)
        form, terms, excess = checked_transitions(
            transitions,
            allowed.copy() if terminal is None else allowed & ~ends[:, None],
            lambda row: f"transitions from {self.describe(row)}",
        )
        endless = terminal is None or not ends.any()
        vars(self).update(form=form, precision=Precision(terms, excess), endless=endless)
        if start is not None:
            vars(self).update(start=distribution(start, self.state_names))

    @cached_property
    def rows(self) -> Rows:
        """The non-zero transitions, as kernels take them."""
        return self.form if isinstance(self.form, Rows) else Rows.of_table(self.form)

    @cached_property
    def transitions(self) -> Sparse:
        """(states * actions, states). Unavailable actions and terminal states have empty rows."""
        return self.rows.sparse(len(self.rewards))

    @cached_property
    def start(self) -> Floats:
        """(states,): the chance of starting in each state, uniform unless it was given."""
        return frozen(np.full(len(self.rewards), 1 / len(self.rewards)))

    def with_rewards(self, rewards: ArrayLike) -> Self:
        """Return the model with other rewards. It shares the transitions, so this is cheap."""
        payoffs = numbers(rewards, "rewards")
        if payoffs.shape != self.rewards.shape:
            raise ModelError(f"rewards must have shape {self.rewards.shape}, not {payoffs.shape}")
        other = copy.copy(self)
        other._pay(payoffs)
        return other

    def with_discount(self, discount: float) -> Self:
        """Return the model with another discount. It shares the transitions."""
        other = copy.copy(self)
        vars(other).update(discount=checked_discount(discount))
        return other

    def with_start(self, start: Any) -> Self:
        """Return the model with another start. It shares the transitions."""
        other = copy.copy(self)
        vars(other).update(start=distribution(start, self.state_names))
        return other

    def describe(self, row: int) -> str:
        """Name the state and action of a row of the transitions."""
        state, action = divmod(row, len(self.action_names))
        return f"{self.state_names[state]!r} under {self.action_names[action]!r}"

    def back_up(self, values: Floats) -> Backup:
        """Return one Bellman backup of `values`, with their error bound if it is discounted."""
        backup = back_up(self.form, self.payoffs, self.discount, self.precision, values)
        if self.discount == 1:
            return backup
        return certify(backup, self.discount, self.precision, endless=self.endless)

    def chain(self) -> Chain | DenseChain:
        """Return a Markov chain with rewards, which can `follow` one policy after another."""
        if not isinstance(self.form, Rows):
            return DenseChain(self.form, self.payoffs, self.discount)
        return Chain(
            self.form, self.payoffs, self.discount, len(self.payoffs), self.precision.terms
        )

    def __repr__(self) -> str:
        states, actions = self.rewards.shape
        return f"<MDP of {states:,} states and {actions:,} actions, discount {self.discount:g}>"

    def _end(self, terminal: Any, ends: Flags, allowed: Flags, payoffs: Floats) -> None:
        if isinstance(terminal, str) or not isinstance(terminal, Iterable):
            terminal = [terminal]
        listed = terminal if isinstance(terminal, np.ndarray) else list(terminal)
        if not isinstance(terminal, Mapping) and is_mask(listed, len(ends)):
            ends |= flags(listed, ends.shape, "terminal")
        else:
            states = [position(self.state_names, name, "state") for name in listed]
            ends[states] = True
            if isinstance(terminal, Mapping):
                worth = numbers([*terminal.values()], "the values of terminal states")
                if worth.ndim != 1:
                    raise ModelError("the value of a terminal state must be one number")
                payoffs[states], allowed[states] = worth[:, None], True
        idle = ends & ~allowed.any(axis=1)
        payoffs[idle], allowed[idle] = 0, True

    def _pay(self, rewards: Floats) -> None:
        """Check and keep `rewards`, which is ours to change."""
        payoffs = rewards
        if not self.available.all():
            if not (can_act := self.available.any(axis=1)).all():
                raise ModelError(
                    f"no action is available in {self.state_names[int(can_act.argmin())]!r}; "
                    "give it one, or make it terminal"
                )
            rewards[~self.available] = 0
            payoffs = np.where(self.available, rewards, -np.inf)
        if not (rewards.min() >= -LARGEST_REWARD and rewards.max() <= LARGEST_REWARD):
            row = int(np.argmin(np.abs(rewards) <= LARGEST_REWARD))
            raise ModelError(
                f"the reward in {self.describe(row)} is {rewards.flat[row]:g}; "
                f"it must be a finite number within ±{LARGEST_REWARD:g}"
            )
        vars(self).update(rewards=frozen(rewards.view()), payoffs=payoffs)


def checked_discount(discount: object) -> float:
    """Return the discount as a float, or raise `ModelError`."""
    if not isinstance(discount, Real) or discount < 0 or not discount <= 1:
        raise ModelError(f"the discount must be a number from 0 to 1, not {discount!r}")
    return float(discount)


def is_mask(listed: Sequence[Any] | NDArray[Any], states: int) -> bool:
    """Tell whether this gives a truth value for each state, as True and False or as 1 and 0."""
    if len(listed) != states:
        return False
    if all(isinstance(flag, bool | np.bool_) for flag in listed[:3]):
        return True
    # Read as states, it would repeat one or else leave no state that is not terminal.
    return states > 1 and all(isinstance(flag, Real) and flag in (0, 1) for flag in listed)


def flags(given: Any, shape: tuple[int, ...], what: str) -> Flags:
    """Return `given` as an array of truth values with that shape, or raise `ModelError`."""
    array = given if isinstance(given, np.ndarray) else numbers(given, what)
    if array.shape != shape or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
        raise ModelError(f"{what} must be true or false, in an array of shape {shape}")
    return array.astype(bool)


def distribution(start: Any, names: Names, what: str = "the start") -> Floats:
    """Return (states,) chances, from a state's name, a mapping of names to chances, or an array."""
    chances = np.zeros(len(names))
    if isinstance(start, Mapping):
        states = [position(names, name, "state") for name in start]
        if (given := numbers([*start.values()], f"the chances of {what}")).ndim != 1:
            raise ModelError(f"the chance of a state in {what} must be one number")
        chances[states] = given
    elif isinstance(start, Hashable):
        chances[position(names, start, "state")] = 1
    elif (chances := numbers(start, f"the chances of {what}")).shape != (len(names),):
        raise ModelError(f"{what} must have shape ({len(names)},), not {chances.shape}")
    return distributions(chances, lambda _: f"the chances of {what}")


def frozen(array: Array) -> Array:
    """Return `array`, made read-only."""
    array.flags.writeable = False
    return array
