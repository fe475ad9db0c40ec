"""Beliefs about a hidden state: Bayes' rule, and filters for discrete and continuous states."""

from tonttu.belief.bayes import ImpossibleReading, condition, forward_step
from tonttu.belief.discrete import DiscreteFilter
from tonttu.belief.dynamic_filter import DynamicFilter
from tonttu.belief.gaussian import Gaussian
from tonttu.belief.hmm import HMM, Counts, Fit
from tonttu.belief.hmm_filter import HMMFilter
from tonttu.belief.interface import Filter, Track
from tonttu.belief.kalman import KalmanFilter
from tonttu.belief.nonlinear import ExtendedKalmanFilter, UnscentedKalmanFilter
from tonttu.belief.particle import ParticleFilter
from tonttu.networks import DynamicNetwork, previous

__all__ = [
    "HMM",
    "Counts",
    "DiscreteFilter",
    "DynamicFilter",
    "DynamicNetwork",
    "ExtendedKalmanFilter",
    "Filter",
    "Fit",
    "Gaussian",
    "HMMFilter",
    "ImpossibleReading",
    "KalmanFilter",
    "ParticleFilter",
    "Track",
    "UnscentedKalmanFilter",
    "condition",
    "forward_step",
    "previous",
]
