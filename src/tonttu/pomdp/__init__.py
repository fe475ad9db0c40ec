"""Partially observable Markov decision processes: models, and policies with true bounds."""

from tonttu.mdp import Interrupted
from tonttu.pomdp.files import read, write
from tonttu.pomdp.model import POMDP
from tonttu.pomdp.pomcp import POMCP
from tonttu.pomdp.simulation import simulate
from tonttu.pomdp.solution import Progress, Solution, Vectors
from tonttu.pomdp.solving import METHODS, solve

__all__ = [
    "METHODS",
    "POMCP",
    "POMDP",
    "Interrupted",
    "Progress",
    "Solution",
    "Vectors",
    "read",
    "simulate",
    "solve",
    "write",
]
