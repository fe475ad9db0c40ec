"""Learning from experience: action values, the next event, and the levels that give a light."""

from tonttu.learning.environments import train
from tonttu.learning.lezi import ActiveLeZi
from tonttu.learning.network import Imitator, Network
from tonttu.learning.q_learning import QLearner
from tonttu.learning.regulator import Regulator
from tonttu.learning.schedules import Decay, Softmax

__all__ = [
    "ActiveLeZi",
    "Decay",
    "Imitator",
    "Network",
    "QLearner",
    "Regulator",
    "Softmax",
    "train",
]
