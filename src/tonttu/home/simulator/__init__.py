"""A simulated household that an agent can be tried on, in closed loop and against the truth."""

from tonttu.home.simulator.outcome import Outcome, simulate
from tonttu.home.simulator.plans import Plan, Use
from tonttu.home.simulator.scenario import MotionSensors, Scenario
from tonttu.home.simulator.simulation import Simulation
from tonttu.home.simulator.truth import Score, Scores, Truth

__all__ = [
    "MotionSensors",
    "Outcome",
    "Plan",
    "Scenario",
    "Score",
    "Scores",
    "Simulation",
    "Truth",
    "Use",
    "simulate",
]
