"""Belief networks and decision networks: exact inference, learning, and the best decisions."""

from tonttu.networks.network import BeliefNetwork
from tonttu.networks.nodes import Decision, Utility, Variable

__all__ = ["BeliefNetwork", "Decision", "Utility", "Variable"]
