"""The belief network, and the questions that it answers."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from tonttu.core import ModelError
from tonttu.networks.nodes import Variable, checked, parents_first


class BeliefNetwork:
    """Discrete variables, each with its probabilities given its parents. Checked, then frozen."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = checked(variables)
        for name, node in self._variables.items():
            if not isinstance(node, Variable):
                raise ModelError(f"{name!r} is no chance variable, so it needs a DecisionNetwork")
        self.order = tuple(parents_first({n: v.parents for n, v in self._variables.items()}))

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables by name, as declared. `order` has their names with parents first."""
        return MappingProxyType(self._variables)
