"""Learning from experience, one step at a time."""

from tonttu.learning.environments import train
from tonttu.learning.q_learning import QLearner
from tonttu.learning.schedules import Decay, Softmax

__all__ = ["Decay", "QLearner", "Softmax", "train"]
