"""Beliefs about a hidden state: Bayes' rule, the discrete Bayes filter and the HMM."""

from tonttu.belief.bayes import ImpossibleReading, condition, forward_step
from tonttu.belief.discrete import DiscreteFilter
from tonttu.belief.hmm import HMM, Counts, Fit, HMMFilter

__all__ = [
    "HMM",
    "Counts",
    "DiscreteFilter",
    "Fit",
    "HMMFilter",
    "ImpossibleReading",
    "condition",
    "forward_step",
]
