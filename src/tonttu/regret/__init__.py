"""Minimax regret: the safest policy for a reward that is partly known, and what to ask about it."""

from tonttu.regret import samples
from tonttu.regret._outlook import Advice
from tonttu.regret.files import read, write
from tonttu.regret.interview import Interview
from tonttu.regret.nondominated import SEARCHES, Nondominated
from tonttu.regret.problem import Problem
from tonttu.regret.proposals import KINDS
from tonttu.regret.questions import Answer, Question, Reply
from tonttu.regret.selection import STRATEGIES
from tonttu.regret.simulation import Trace, simulate
from tonttu.regret.solving import METHODS, Assessment, Solution, Witness, max_regret, solve
from tonttu.regret.weights import Conflict, Constraint

__all__ = [
    "KINDS",
    "METHODS",
    "SEARCHES",
    "STRATEGIES",
    "Advice",
    "Answer",
    "Assessment",
    "Conflict",
    "Constraint",
    "Interview",
    "Nondominated",
    "Problem",
    "Question",
    "Reply",
    "Solution",
    "Trace",
    "Witness",
    "max_regret",
    "read",
    "samples",
    "simulate",
    "solve",
    "write",
]
