"""A rule engine that runs CLIPS programs, and the same rules written in Python."""

from tonttu.rules.engine import Activation, Engine
from tonttu.rules.errors import RuleError
from tonttu.rules.explain import Derivation, Obstacle
from tonttu.rules.facts import Fact
from tonttu.rules.python import AllOf, AnyOf, Exists, ForAll, Logical, Match, Not, Var
from tonttu.rules.values import String

__all__ = [
    "Activation",
    "AllOf",
    "AnyOf",
    "Derivation",
    "Engine",
    "Exists",
    "Fact",
    "ForAll",
    "Logical",
    "Match",
    "Not",
    "Obstacle",
    "RuleError",
    "String",
    "Var",
]
