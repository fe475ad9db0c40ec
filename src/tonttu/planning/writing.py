"""Writing a task as PDDL that other planners read."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

from tonttu.core import InputError, write_files
from tonttu.planning.formulas import (
    And,
    Atom,
    Formula,
    Quantifier,
    Type,
    bracketed,
    declarations,
    parts_of,
)
from tonttu.planning.reading import NAME, File
from tonttu.planning.task import Action, Task

_RESERVED = {"and", "or", "not", "imply", "when", "forall", "exists", "oneof", "total-cost"}


def write(task: Task, domain: File, problem: File) -> None:
    """Write the task as a domain file and a problem file."""
    if Path(domain).resolve() == Path(problem).resolve():
        raise InputError("the domain and the problem need a file each")
    write_files(dict(zip((Path(domain), Path(problem)), to_pddl(task), strict=True)))


def to_pddl(task: Task) -> tuple[str, str]:
    """Return the text of the domain and of the problem."""
    _check_names(task)
    costed = any(action.cost != (1,) for action in task.actions)
    constants = {name for action in task.actions for name in action.named_objects()}
    objects = task.objects.items()
    requirements = [":adl", *[":action-costs"] * costed]
    if task.uncertain or any(action.observe for action in task.actions):
        requirements.append(":contingent")
    functions = ["(total-cost)"] * costed + _signatures(task.functions)
    parents = [(name, (parent,)) for name, of in task.types.items() for parent in of]
    domain = [
        bracketed(":requirements", *requirements),
        _section(":types", declarations(parents)),
        _section(":constants", declarations(item for item in objects if item[0] in constants)),
        _section(":predicates", _signatures(task.predicates)),
        _section(":functions", [f"{function} - number" for function in functions]),
        *(_action(action, costed) for action in task.actions),
    ]
    values = [f"(= {term} {_amount(value)})" for term, value in task.values.items()]
    facts = [*task.initial, *task.uncertain, *values, *["(= (total-cost) 0)"] * costed]
    problem = [
        bracketed(":domain", task.domain),
        _section(":objects", declarations(item for item in objects if item[0] not in constants)),
        _section(":init", facts) or "(:init)",
        bracketed(":goal", task.goal),
        "(:metric minimize (total-cost))" * costed,
    ]
    return _define("domain", task.domain, domain), _define("problem", task.name, problem)


def _check_names(task: Task) -> None:
    """Refuse a name that would not be read back as the same name."""
    spaces = [[task.domain], [task.name], [*task.objects], [*task.types]]
    spaces += [[*task.predicates], [*task.functions], [action.name for action in task.actions]]
    for action in task.actions:
        variables = {*action.parameters, *_quantified(action.precondition, action.effect)}
        spaces.append([name[1:] for name in variables])
    spaces.append([name[1:] for name in set(_quantified(task.goal))])
    for names in spaces:
        folded: dict[str, str] = {}
        for name in names:
            if not re.fullmatch(NAME, name) or name[0] in "-:":
                raise InputError(f"{name!r} cannot be a name in PDDL")
            if (other := folded.setdefault(name.lower(), name)) != name:
                raise InputError(f"{other!r} and {name!r} would be one name in PDDL")
    for name in (*task.predicates, *task.functions):
        if name.lower() in _RESERVED:
            raise InputError(f"{name!r} has a meaning of its own in PDDL")


def _quantified(*formulas: Formula) -> list[str]:
    quantifiers = (part for part in parts_of(*formulas) if isinstance(part, Quantifier))
    return [name for quantifier in quantifiers for name, _ in quantifier.variables]


def _define(kind: str, name: str, sections: list[str]) -> str:
    return "\n  ".join([f"(define ({kind} {name})", *filter(None, sections)]) + ")\n"


def _section(title: str, lines: Sequence[object]) -> str:
    return "\n    ".join([f"({title}", *map(str, lines)]) + ")" if lines else ""


def _signatures(declared: Mapping[str, tuple[Type, ...]]) -> list[str]:
    return [
        bracketed(name, *declarations((f"?x{at}", of) for at, of in enumerate(types, 1)))
        for name, types in declared.items()
    ]


def _amount(amount: float | Atom) -> str:
    if isinstance(amount, Atom):
        return str(amount)
    return f"{Decimal(repr(float(amount))).normalize():f}"  # PDDL has no exponents.


def _action(action: Action, costed: bool) -> str:
    effects = action.effect.parts if isinstance(action.effect, And) else [action.effect]
    costs = [f"(increase (total-cost) {_amount(term)})" for term in action.cost if costed]
    lines = [
        f":parameters {bracketed(*declarations(action.parameters.items()))}",
        f":precondition {action.precondition}",
        f":effect {bracketed('and', *effects, *costs)}",
    ]
    if action.observe:
        lines.append(f":observe {action.observe}")
    return _section(f":action {action.name}", lines)
