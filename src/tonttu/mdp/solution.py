"""A solver's answer, and how a running solver reports."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

from tonttu.core import InputError
from tonttu.mdp._kernel import Floats, Integers
from tonttu.mdp.names import Names, position


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """Values and a policy, with how far from the optimum they can be.

    With a finite horizon, each array has one more axis in front, for the step.
    """

    values: Floats  # (states,)
    policy: Integers  # (states,)
    action_values: Floats  # (states, actions), and -inf where the action is unavailable.
    error_bound: float  # No entry of `values` is further than this from the optimum.
    converged: bool  # Whether the bound is within the tolerance that was asked for.
    iterations: int
    state_names: Names = field(repr=False)
    action_names: Names = field(repr=False)

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """Return the name of the action for the state so named. `step` is for a finite horizon."""
        return self.action_names[int(self.policy[self._at(state, step)])]

    def value(self, state: Hashable, step: int = 0) -> float:
        """Return the value of the state so named."""
        return float(self.values[self._at(state, step)])

    def worth(self, state: Hashable, step: int = 0) -> dict[Hashable, float]:
        """Return the value of each action that is available in the state so named."""
        pairs = zip(self.action_names, self.action_values[self._at(state, step)], strict=True)
        return {action: float(value) for action, value in pairs if value > float("-inf")}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the solution as versioned JSON, to the last digit."""
        from tonttu.mdp.files import write_solution

        write_solution(self, path)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Solution":
        """Read what `save` wrote."""
        from tonttu.mdp.files import read_solution

        return read_solution(path)

    def _at(self, state: Hashable, step: int) -> tuple[int, ...]:
        at = position(self.state_names, state, "state")
        if self.policy.ndim == 1:
            return (at,)
        if not 0 <= step < len(self.policy):
            raise InputError(f"the steps are 0 to {len(self.policy) - 1}, not {step}")
        return step, at


class Progress(NamedTuple):
    """How far a solver has come."""

    iteration: int
    seconds: float
    error_bound: float  # The best so far.


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a solver. `solution` is its best answer so far, with true bounds."""

    def __init__(self, solution: Any) -> None:
        super().__init__(solution)
        self.solution = solution
