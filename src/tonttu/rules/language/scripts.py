"""Conditions in the style of Age of Kings scripts, which ask the game instead of matching facts.

`(unit-count archer >= 12)` calls `(unit-count archer)` and compares the answer with 12.
"""

from typing import TYPE_CHECKING

from tonttu.core.sexpr import Form
from tonttu.rules.language.expressions import Scope
from tonttu.rules.language.program import at, fault, inner, word
from tonttu.rules.model import Expr

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_RELATIONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "equal", "!=": "not-equal"}
_RELATIONS |= {"less-than": "<", "less-or-equal": "<=", "greater-than": ">"}
_RELATIONS |= {"greater-or-equal": ">=", "equal": "equal", "not-equal": "not-equal"}
_GATES = ("and", "or", "not", "nand", "nor", "xor", "xnor")


def is_question(runtime: "Runtime", form: Form) -> bool:
    """Tell whether a condition of a script asks a function, and is not a pattern."""
    head = form[0] if form else None
    if not isinstance(head, str):
        return False
    if head in ("and", "or", "not"):
        return all(isinstance(part, Form) and is_question(runtime, part) for part in form[1:])
    if head == "timer-triggered":
        return not any(part[:1] == "?" for part in form)
    # A name that is nothing yet is more likely a misspelt question than a fact never asserted.
    return head != "test" and not runtime.program.find("deftemplate", head)


def read_question(scope: Scope, form: Form) -> Expr:
    """Return the test that a question stands for."""
    head = word(form, 0, "the name of a function")
    if head in ("true", "false"):
        return "value", head.upper(), str
    if head in _GATES:
        parts = [read_question(scope, inner(form, n, "a condition")) for n in range(1, len(form))]
        if not parts or (head in ("not", "xor", "xnor") and len(parts) != 1 + (head != "not")):
            raise fault(f"{head!r} has too few or too many parts", form)
        test: Expr = ("and" if "and" in head else "or", tuple(parts))
        if head[0] == "x":
            test = scope.built_in("neq", *(("not", part) for part in parts))
        return ("not", test) if head in ("not", "nand", "nor", "xnor") else test
    relation = _RELATIONS.get(form[-2]) if len(form) > 2 and isinstance(form[-2], str) else None
    with at(form, 0):
        function = scope.runtime.function(head, False)
    args = tuple(scope.read(form, n) for n in range(1, len(form) - (2 if relation else 0)))
    scope.check_call(function, args, form)
    scope.needs.add(function)
    answer: Expr = ("call", function, args)
    if not relation:
        return answer
    other = scope.read(form, len(form) - 1)
    if "equal" not in relation:
        return scope.built_in(relation, answer, other)
    test = scope.built_in(" equal", answer, other)
    return test if relation == "equal" else ("not", test)
