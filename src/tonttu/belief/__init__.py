"""Beliefs about a hidden state: Bayes' rule, and filters for discrete and continuous states."""

from tonttu.belief.bayes import ImpossibleReading, condition, forward_step
from tonttu.belief.discrete import DiscreteFilter
from tonttu.belief.hmm import HMM, Counts, Fit, HMMFilter
from tonttu.belief.interface import Filter, Track
from tonttu.belief.kalman import KalmanFilter
from tonttu.belief.nonlinear import ExtendedKalmanFilter, UnscentedKalmanFilter
from tonttu.belief.particle import ParticleFilter

__all__ = [
    "HMM",
    "Counts",
    "DiscreteFilter",
    "ExtendedKalmanFilter",
    "Filter",
    "Fit",
    "HMMFilter",
    "ImpossibleReading",
    "KalmanFilter",
    "ParticleFilter",
    "Track",
    "UnscentedKalmanFilter",
    "condition",
    "forward_step",
]
