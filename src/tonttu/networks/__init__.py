"""Belief networks and decision networks: exact inference, learning, and the best decisions."""

from tonttu.networks.decisions import Choice, DecisionNetwork, Policy, Strategy
from tonttu.networks.dynamic import DynamicNetwork, previous
from tonttu.networks.evidence import ImpossibleEvidence, TooWide
from tonttu.networks.files import read, write
from tonttu.networks.learning import Fit, learn
from tonttu.networks.network import BeliefNetwork, Explanation
from tonttu.networks.nodes import Decision, Utility, Variable
from tonttu.networks.sampling import Estimate

__all__ = [
    "BeliefNetwork",
    "Choice",
    "Decision",
    "DecisionNetwork",
    "DynamicNetwork",
    "Estimate",
    "Explanation",
    "Fit",
    "ImpossibleEvidence",
    "Policy",
    "Strategy",
    "TooWide",
    "Utility",
    "Variable",
    "learn",
    "previous",
    "read",
    "write",
]
