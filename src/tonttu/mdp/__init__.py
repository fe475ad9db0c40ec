"""Markov decision processes: models, and solvers whose answers carry a true error bound."""

from typing import TYPE_CHECKING, Any

from tonttu.mdp.cycles import cycle
from tonttu.mdp.exploring import explore, from_table
from tonttu.mdp.files import read, write
from tonttu.mdp.horizon import solve_horizon
from tonttu.mdp.linear_program import flow_matrix
from tonttu.mdp.model import MDP
from tonttu.mdp.policies import evaluate, occupancy
from tonttu.mdp.simulation import Episodes, simulate
from tonttu.mdp.solution import Interrupted, Progress, Solution
from tonttu.mdp.solving import METHODS, solve

if TYPE_CHECKING:
    from tonttu.mdp.factored import FactoredMDP

__all__ = [
    "MDP",
    "METHODS",
    "Episodes",
    "FactoredMDP",
    "Interrupted",
    "Progress",
    "Solution",
    "cycle",
    "evaluate",
    "explore",
    "flow_matrix",
    "from_table",
    "occupancy",
    "read",
    "simulate",
    "solve",
    "solve_horizon",
    "write",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Load the networks only for those who use a factored model."""
        if name != "FactoredMDP":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from tonttu.mdp.factored import FactoredMDP

        return FactoredMDP
