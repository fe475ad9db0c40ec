"""Markov decision processes: the model, and a solver whose answers carry a true error bound."""

from tonttu.mdp.model import MDP
from tonttu.mdp.policy_iteration import solve
from tonttu.mdp.solution import Solution

__all__ = ["MDP", "Solution", "solve"]
