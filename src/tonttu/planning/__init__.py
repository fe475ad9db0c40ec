"""Planning: PDDL in and out, four planners on one grounder, and a validator for their plans."""

from tonttu.planning.formulas import (
    And,
    Atom,
    Exists,
    ForAll,
    Formula,
    Not,
    OneOf,
    Or,
    Unknown,
    When,
)
from tonttu.planning.forward import warm_up
from tonttu.planning.plans import (
    Branch,
    BranchingPlan,
    Link,
    ParallelPlan,
    PartialOrderPlan,
    Plan,
    Result,
    Step,
)
from tonttu.planning.reading import parse, read, read_plan
from tonttu.planning.solving import METHODS, Method, solve
from tonttu.planning.task import Action, Task
from tonttu.planning.validation import Verdict, validate
from tonttu.planning.writing import to_pddl, write

__all__ = [
    "METHODS",
    "Action",
    "And",
    "Atom",
    "Branch",
    "BranchingPlan",
    "Exists",
    "ForAll",
    "Formula",
    "Link",
    "Method",
    "Not",
    "OneOf",
    "Or",
    "ParallelPlan",
    "PartialOrderPlan",
    "Plan",
    "Result",
    "Step",
    "Task",
    "Unknown",
    "Verdict",
    "When",
    "parse",
    "read",
    "read_plan",
    "solve",
    "to_pddl",
    "validate",
    "warm_up",
    "write",
]
