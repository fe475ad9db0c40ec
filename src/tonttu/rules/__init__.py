"""A rule engine that runs CLIPS programs, and the same rules written in Python."""

from tonttu.rules.engine import Activation, Engine
from tonttu.rules.errors import RuleError
from tonttu.rules.facts import Fact
from tonttu.rules.values import String

__all__ = ["Activation", "Engine", "Fact", "RuleError", "String"]
