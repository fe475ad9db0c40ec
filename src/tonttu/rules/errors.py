"""Errors that happen while rules run, traced back to the rule's text."""

import re
import sys
from itertools import pairwise
from traceback import walk_tb

from tonttu.core import LimitError, TonttuError
from tonttu.core.sexpr import Form
from tonttu.rules.model import Rule, Site
from tonttu.rules.source import SITES

_OPERANDS = {"str": "a symbol", "String": "a string", "tuple": "a multifield", "Fact": "a fact"}


class RuleError(TonttuError):
    """An action or a condition failed. The engine is still usable."""


def explained(error: Exception, rule: Rule | None, site: Site | None = None) -> Exception:
    """Return the error to raise for a fault in a rule, or in code that is run directly.

    An exception from a function of the host stays what it is, and gets a note of the place.
    """
    if isinstance(error, TonttuError) and error.place:
        return error
    from_host = entered = False
    for frame, line in walk_tb(error.__traceback__):
        if SITES in frame.f_globals:
            site, entered, from_host = frame.f_globals[SITES][line - 1] or site, True, False
        elif entered:
            from_host = from_host or not _is_ours(frame.f_globals.get("__name__", ""))
    form: Form | None = site.form if site else None
    if rule:
        form = rule.own(form) if form else rule.read()
    place = None if form is None else form.place()
    within = f"in rule {rule.full_name!r}: " if rule else ""
    if isinstance(error, RecursionError):
        return LimitError(f"{within}calls nest deeper than Python's recursion limit", place)
    if from_host:
        error.add_note(f"{place}: {within}this called the function that failed")
        return error
    kind = LimitError if isinstance(error, LimitError) else RuleError
    text = "" if site is None else spelled(form)
    told = kind(within + _cause(error) + (f" in {text}" if 0 < len(text) < 80 else ""), place)
    told.__cause__ = error
    return told


def spelled(form: Form | str | None) -> str:
    """Return a form as people write it, with no spaces around the marks of a constraint."""
    if not isinstance(form, Form):
        return form or ""
    parts: list[str] = []
    for before, item in pairwise(["(", *form]):
        marked = before in (":", "=") and isinstance(item, Form) and len(parts) > 1
        tight = before in ("(", "&", "|", "~") or item in ("&", "|") or marked
        parts.append(" " * (not tight) + spelled(item))
    return f"({''.join(parts)})"


def _is_ours(module: str) -> bool:
    ours = module.startswith(("tonttu.rules.", "tonttu.core."))
    return ours or module.partition(".")[0] in sys.stdlib_module_names


def _cause(error: Exception) -> str:
    if isinstance(error, TonttuError):
        return error.fault
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    if isinstance(error, NameError):
        return "a variable is read before it is bound"
    if isinstance(error, TypeError) and re.search("operand|not supported|concatenate", str(error)):
        names = [_OPERANDS[name] for name in re.findall(r"\w+", str(error)) if name in _OPERANDS]
        return f"a number is needed, not {names[0] if names else 'nothing'}"
    return str(error)
