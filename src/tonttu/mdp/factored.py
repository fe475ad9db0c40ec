"""A model given as a dynamic Bayesian network, solved without listing its transitions."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse

from tonttu.core import Limit, ModelError
from tonttu.core.distributions import EXACT
from tonttu.mdp._bounds import Backup, Precision, certify
from tonttu.mdp._kernel import Flags, Floats, Integers
from tonttu.mdp._krylov import krylov
from tonttu.mdp.model import MDP, PAIRS, checked_discount, frozen
from tonttu.mdp.names import Names, Product, named
from tonttu.networks.dynamic import DynamicNetwork, previous
from tonttu.networks.nodes import parents_first

WIDTH = Limit("entries in one intermediate table", 2**27, "give the variables fewer parents")
FLAT = Limit("transitions to list", 2**26, "a model this dense can only be solved as it is")
_SPARSE = 16  # With no more successors than this, on average, listing them is the faster way.


class FactoredMDP:
    """The model in which the network's utilities add up to a step's reward.

    A state is a tuple, with a value for each of `variables`: those that the next step depends on.
    An action is an option of the decision, or a tuple of options if there are several decisions.

    >>> from tonttu.mdp import solve
    >>> from tonttu.networks import Decision, Utility, Variable
    >>> rows = [[[1, 0], [0.2, 0.8]], [[0.3, 0.7], [0, 1]]]
    >>> network = DynamicNetwork(
    ...     start=[Variable("room", ["cold", "warm"], [1, 0])],
    ...     step=[
    ...         Decision("heater", ["off", "on"]),
    ...         Variable("room", ["cold", "warm"], rows, [previous("room"), "heater"]),
    ...         Utility("comfort", [0, 2], ["room"]),
    ...         Utility("bill", [0, -1], ["heater"]),
    ...     ],
    ... )
    >>> solve(FactoredMDP(network, 0.9)).action(("cold",))
    'on'
    """

    def __init__(self, network: DynamicNetwork, discount: float) -> None:
        self.network, self.discount = network, checked_discount(discount)
        self.variables: tuple[str, ...] = network.carried
        if not self.variables:
            raise ModelError("no node has a previous(...) parent, so the network has no state")
        if not (decisions := network.decisions):
            raise ModelError("the network needs a Decision, whose options are the actions")
        self._nodes = dict(network.variables)
        now = {previous(name): self._nodes[name].states for name in self.variables}
        given = now | {name: node.states for name, node in decisions.items()}
        self._given = tuple(given)
        self._sizes = {name: len(states) for name, states in given.items()}
        PAIRS.check(math.prod(self._sizes.values()))
        self._sizes |= {name: len(node.states) for name, node in self._nodes.items()}
        self.state_names: Names = Product(now.values())
        options = [node.states for node in decisions.values()]
        self.action_names: Names = Product(options) if options[1:] else named(options[0], "actions")
        self._tables = {name: node.table for name, node in self._nodes.items()}
        self._order = self._plan(self.variables)
        rewards = np.zeros((len(self.state_names), len(self.action_names)))
        for node in network.utilities.values():
            rewards += self._expect(
                node.table, node.parents, self._plan(node.parents), self._tables
            )
        self.rewards: Floats = frozen(rewards)  # (states, actions)
        self.payoffs = self.rewards
        off = sum(np.abs(self._tables[name].sum(axis=-1) - 1).max() for name in self._order)
        terms = sum(self._sizes[name] for name in self._order)
        self.precision = Precision(terms, float(off) * (1 + len(self._order) * EXACT))

    @cached_property
    def start(self) -> Floats:
        """(states,): the chance of starting in each state."""
        return frozen(np.array([*self.network.start.joint(self.variables).values()]))

    def flatten(self) -> MDP:
        """Return the same model with its non-zero transitions listed, as a sparse matrix."""
        FLAT.check(self._paths)
        rows = np.arange(self.rewards.size, dtype=np.int32)
        shape, chances = [self._sizes[name] for name in self._given], np.ones(len(rows))
        drawn = {
            name: digits.astype(np.min_scalar_type(self._sizes[name]))
            for name, digits in zip(self._given, np.unravel_index(rows, shape), strict=True)
        }
        for name in reversed(self._order):
            node, size = self._nodes[name], self._sizes[name]
            table = scipy.sparse.csr_array(node.table.reshape(-1, size))
            found = table[self._number(node.parents, drawn, len(rows))].tocoo()
            rows, chances = rows[found.row], chances[found.row] * found.data
            drawn = {known: digits[found.row] for known, digits in drawn.items()}
            drawn[name] = found.col.astype(np.min_scalar_type(size))
        entries = chances, (rows, self._number(self.variables, drawn, len(rows)))
        return MDP(
            scipy.sparse.csr_array(entries, shape=(self.rewards.size, len(self.rewards))),
            self.payoffs,
            self.discount,
            start=self.start,
            state_names=self.state_names,
            action_names=self.action_names,
        )

    def suited(self, *, flat: bool) -> "MDP | FactoredMDP":
        """Return the form in which to solve the model."""
        sparse = self._paths <= min(_SPARSE * self.rewards.size, FLAT.most)
        return self.flatten() if flat or sparse or self.discount == 1 else self

    def restricted(self, available: Flags) -> Self:
        """Return the model in which only the (states, actions) marked are available."""
        other = copy.copy(self)
        other.payoffs = np.where(available, self.payoffs, -np.inf)
        return other

    def ahead(self, values: Floats) -> Floats:
        """Return (states, actions): the expectation of the next state's `values`."""
        table = values.reshape([self._sizes[name] for name in self.variables])
        return self._expect(table, self.variables, self._order, self._tables)

    def back_up(self, values: Floats) -> Backup:
        """Return one Bellman backup of `values`, with their error bound if it is discounted."""
        action_values = self.payoffs + self.discount * self.ahead(values)
        policy = action_values.argmax(axis=1)
        improved = action_values[np.arange(len(values)), policy]
        change = improved - values
        rounding = self.precision.relative * (np.abs(values) + np.abs(change)).max() + 1e-300
        backup = Backup(
            values, improved, action_values, policy, change.min(), change.max(), rounding
        )
        if self.discount == 1:
            return backup
        return certify(backup, self.discount, self.precision, endless=True)

    def chain(self) -> "_Chain":
        """Return a Markov chain that can `follow` a policy."""
        return _Chain(self, np.arange(0))

    def __repr__(self) -> str:
        states, actions = self.rewards.shape
        return f"<FactoredMDP of {states:,} states and {actions:,} actions>"

    @cached_property
    def _paths(self) -> float:
        """How many ways there are for one step to go, from all the states under all the actions."""
        possible = {name: 1.0 * (table > 0) for name, table in self._tables.items()}
        ones = np.ones([self._sizes[name] for name in self.variables])
        return float(self._expect(ones, self.variables, self._order, possible).sum())

    def _number(self, names: Sequence[str], drawn: Mapping[str, Integers], count: int) -> Integers:
        number = np.zeros(count, np.intp)
        for name in names:
            number = number * self._sizes[name] + drawn[name]
        return number

    def _plan(self, axes: Sequence[str]) -> list[str]:
        """Return an order in which to sum out the new variables, children first, greedily."""
        scope, order, needed = set(axes), [], set(axes)
        parents = {name: node.parents for name, node in self._nodes.items()}
        for name in reversed(parents_first(parents)):
            needed.update(parents.get(name, ()) if name in needed else ())
        left = [name for name in self._nodes if name in needed]
        while left:
            waiting = {parent for name in left for parent in parents[name]}
            after = {n: (scope | set(parents[n])) - {n} for n in left if n not in waiting}
            sizes = {name: math.prod(map(self._sizes.__getitem__, after[name])) for name in after}
            order.append(name := min(sizes, key=sizes.__getitem__))
            WIDTH.check(sizes[name])
            left.remove(name)
            scope = after[name]
        return order

    def _expect(
        self, table: Floats, names: Sequence[str], order: list[str], tables: Mapping[str, Floats]
    ) -> Floats:
        """Return (states, actions): the expectation of a table over `names`, by elimination."""
        axes = list(names)
        for name in order:
            parents = list(self._nodes[name].parents)
            shared, new = [p for p in parents if p in axes], [p for p in parents if p not in axes]
            rest = [axis for axis in axes if axis != name and axis not in shared]
            chances = self._grouped(tables[name], [*parents, name], shared, new, [name])
            table = chances @ self._grouped(table, axes, shared, [name], rest)
            axes = shared + new + rest
        shape = [self._sizes[name] for name in self._given]
        table = self._grouped(table, axes, *([name] * (name in axes) for name in self._given))
        return np.broadcast_to(table, shape).reshape(len(self.state_names), -1)

    def _grouped(self, table: Floats, axes: list[str], *groups: list[str]) -> Floats:
        """Return a table over `axes` with one axis for each group of them."""
        table = table.reshape([self._sizes[axis] for axis in axes])
        moved = table.transpose([axes.index(axis) for group in groups for axis in group])
        return moved.reshape([math.prod(self._sizes[axis] for axis in group) for group in groups])


@dataclass(frozen=True, slots=True)
class _Chain:
    model: FactoredMDP
    chosen: Integers

    def follow(self, policy: Integers) -> "_Chain":
        return _Chain(self.model, np.arange(len(policy)) * len(self.model.action_names) + policy)

    def step(self, values: Floats, times: int = 1) -> Floats:
        for _ in range(times):
            values = self.model.rewards.ravel()[self.chosen] + self._discounted(values)
        return values

    def solve(self, guess: Floats, accuracy: float) -> Floats:
        return krylov(self._discounted, np.copy, guess, self.step(guess) - guess, accuracy)[0]

    def _discounted(self, values: Floats) -> Floats:
        return self.model.discount * self.model.ahead(values).ravel()[self.chosen]
