"""The description of a dynamic Bayesian network. `tonttu.belief` filters it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from tonttu.core import InputError, ModelError
from tonttu.networks.network import BeliefNetwork
from tonttu.networks.nodes import (
    Decision,
    Node,
    Utility,
    Variable,
    checked,
    unknown_state,
    unknown_variable,
)


def previous(name: str) -> str:
    """Name a variable as it was one step ago, for use as a parent."""
    return f"{name}[t-1]"


class DynamicNetwork:
    """Variables that change in steps, each by a table given a few others. Checked, then frozen.

    `step` has the nodes of one step. Their parents are nodes of the same step, or `previous(name)`.
    A `Decision` is an action that leads into the step, and a `Utility` is a reward, which filters
    ignore. `start` has the variables before the first step. It may leave out any whose table in
    `step` depends on neither the past nor an action.

    >>> weather = DynamicNetwork(
    ...     start=[Variable("rain", ["yes", "no"], [0.5, 0.5])],
    ...     step=[
    ...         Variable("rain", ["yes", "no"], [[0.7, 0.3], [0.3, 0.7]], [previous("rain")]),
    ...         Variable("umbrella", ["yes", "no"], [[0.9, 0.1], [0.2, 0.8]], ["rain"]),
    ...     ],
    ... )
    >>> weather.carried, list(weather.unroll(1).variables)
    (('rain',), ['rain[0]', 'umbrella[0]', 'rain[1]', 'umbrella[1]'])
    """

    def __init__(self, *, start: BeliefNetwork | Iterable[Variable], step: Iterable[Node]) -> None:
        given = list(step)
        # As a parent, the past is like a decision: it has states, and no table.
        past = [Decision(previous(n.name), n.states) for n in given if isinstance(n, Variable)]
        self._nodes = checked([*given, *past])
        for node in past:
            del self._nodes[node.name]
        for decision in self.decisions.values():
            if decision.parents:
                raise ModelError(f"the action {decision.name!r} is given, so it takes no parents")
        parents = {parent for node in self._nodes.values() for parent in node.parents}
        self.carried = tuple(name for name in self.variables if previous(name) in parents)
        self.start = self._completed(start)

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The chance variables of a step, by name. `carried` names those that the next uses."""
        return self._of_kind(Variable)

    @property
    def decisions(self) -> Mapping[str, Decision]:
        """The parts of an action, by name."""
        return self._of_kind(Decision)

    @property
    def utilities(self) -> Mapping[str, Utility]:
        """The rewards of a step, by name."""
        return self._of_kind(Utility)

    def choices(self, action: Any) -> dict[str, int]:
        """Return the index of each decision's option. With one decision, the option may be bare."""
        decisions = self.decisions
        if not isinstance(action, Mapping):
            if len(decisions) != 1 and action is not None:
                wanted = f"map each of {list(decisions)} to an option" if decisions else "be None"
                raise InputError(f"the action must {wanted}, not {action!r}")
            action = {} if action is None else dict.fromkeys(decisions, action)
        for name, option in action.items():
            if name not in decisions:
                raise InputError(f"{name!r} is not among the decisions, {list(decisions)}")
            if option not in decisions[name].states:
                raise InputError(unknown_state(name, option, decisions[name].states))
        if lacking := [name for name in decisions if name not in action]:
            raise InputError(f"the step needs an action for {lacking[0]!r}")
        return {name: decision.states.index(action[name]) for name, decision in decisions.items()}

    def unroll(self, steps: int, *, actions: Iterable[Any] | None = None) -> BeliefNetwork:
        """Return the start and that many steps as one network, with names such as `rain[0]`."""
        moves = [None] * steps if actions is None else list(actions)
        if len(moves) != steps:
            raise InputError(f"{steps} steps need as many actions, not {len(moves)}")
        slices = [(self.start.variables, {}), *((self.variables, self.choices(a)) for a in moves)]
        unrolled = []
        for time, (variables, chosen) in enumerate(slices):
            names = {name: f"{name}[{time}]" for name in variables}
            names |= {previous(name): f"{name}[{time - 1}]" for name in variables}
            for node in variables.values():
                table = node.table[tuple(chosen.get(name, slice(None)) for name in node.parents)]
                parents = [names[name] for name in node.parents if name not in chosen]
                unrolled.append(replace(node, name=names[node.name], table=table, parents=parents))
        return BeliefNetwork(unrolled)

    def _of_kind(self, kind: type) -> Mapping[str, Any]:
        return MappingProxyType({n: v for n, v in self._nodes.items() if isinstance(v, kind)})

    def _completed(self, start: BeliefNetwork | Iterable[Variable]) -> BeliefNetwork:
        given = list(start.variables.values() if isinstance(start, BeliefNetwork) else start)
        if not all(isinstance(node, Variable) for node in given):
            raise ModelError("the start must be a BeliefNetwork, or a list of Variable")
        variables, named = self.variables, {node.name for node in given}
        for name, node in variables.items():
            outside = [parent for parent in node.parents if parent not in variables]
            if name not in named and outside:
                raise ModelError(
                    f"{name!r} depends on {outside[0]!r}, so the start needs its table"
                )
        network = BeliefNetwork([*given, *(v for n, v in variables.items() if n not in named)])
        for name, node in network.variables.items():
            if name not in variables:
                raise ModelError(f"in the start, {unknown_variable(name, variables)}")
            if node.states != variables[name].states:
                raise ModelError(
                    f"{name!r} has the states {list(node.states)} at the start, "
                    f"but {list(variables[name].states)} in a step"
                )
        return network
