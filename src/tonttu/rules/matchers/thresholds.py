"""Tests that compare a slot with a fixed number, as ranges that can be looked up."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from tonttu.rules.functions import BUILT_IN
from tonttu.rules.model import Branch, Expr, Step
from tonttu.rules.order import Join
from tonttu.rules.values import NUMBERS

WHOLE = -math.inf, math.inf
_NONE: dict[int, tuple[float, float]] = {}
_EXACT = 2**52  # Beyond this, an integer can lie between two floats.
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "eq": "eq"}


def _conjuncts(tests: tuple[Expr, ...]) -> Iterator[Expr]:
    for test in tests:
        yield from _conjuncts(test[1]) if test[0] == "and" else [test]


def _thresholds(step: Step) -> list[tuple[int, str, int]]:
    """Return (column, comparison, constant) for a step's first tests, if they are thresholds."""
    step = step.group[0] if step.group else step
    if not step.pattern:
        return []
    found = []
    for test in _conjuncts(step.pattern.own + step.tests):
        name = test[1].name if test[0] == "call" else ""
        if name not in _MIRRORED or test[1] is not BUILT_IN[name] or len(test[2]) != 2:
            break
        field, constant = test[2]
        if field[0] == "const":
            field, constant, name = constant, field, _MIRRORED[name]
        mine = field[0] == "field" and field[1] == step.pattern.position
        if mine and constant[0] == "const" and constant[2] in NUMBERS:
            found.append((field[2], name, constant[1]))
    return found


def only_thresholds(branch: Branch) -> bool:
    """Tell whether `bounds` says all that a branch tests, and each `not` tests one column."""
    made = branch.shape.made
    if "limits" not in made:
        made["limits"] = _threshold_constants(branch.shape.steps)
    if made["limits"] is None:
        return False
    for number in made["limits"]:  # noqa: SIM110 (a generator would slow the first events)
        if not -_EXACT < branch.constants[number] < _EXACT:
            return False
    return True


def _threshold_constants(steps: tuple[Step, ...]) -> list[int] | None:
    numbers = []
    for step in steps:
        inner = step.group[0] if step.group else step
        if not inner.pattern or step.exists or (step.group and step.tests):
            return None
        found = _thresholds(step)
        if len(found) < len([*_conjuncts(inner.pattern.own + inner.tests)]):
            return None
        if any(name == "eq" or (step.group and at != found[0][0]) for at, name, _ in found):
            return None
        numbers += [number for _, _, number in found]
    return numbers


def bounds(branch: Branch, join: Join) -> dict[int, tuple[float, float]]:
    """Return by column the range, without its upper end, outside which no row enters a join."""
    if join.bounds is None:
        made, constants = branch.shape.made, branch.constants
        if "thresholds" not in made:
            made["thresholds"] = [_thresholds(step) for step in branch.shape.steps]
        found = made["thresholds"][join.depth]
        join.bounds = (
            _spans(*[(at, name, constants[n]) for at, name, n in found]) if found else _NONE
        )
    return join.bounds


@lru_cache(maxsize=4096)  # Rules then share the result, which keeps it in the CPU's cache.
def _spans(*limits: tuple[int, str, float]) -> dict[int, tuple[float, float]]:
    spans: dict[int, tuple[float, float]] = {}
    for column, name, number in limits:
        span = _span(name, number)
        if column in spans:
            span = max(span[0], spans[column][0]), min(span[1], spans[column][1])
        spans[column] = span
    return spans


def _span(comparison: str, number: float) -> tuple[float, float]:
    if not -_EXACT < number < _EXACT:
        return WHOLE
    at, above = float(number), math.nextafter(number, math.inf)
    low = -math.inf if comparison[0] == "<" else above if comparison == ">" else at
    return low, math.inf if comparison[0] == ">" else at if comparison == "<" else above


def cuts_of(spans: list[tuple[float, float]]) -> list[float]:
    """Return the finite ends of some ranges, in order."""
    return sorted({*chain.from_iterable(spans)}.difference(WHOLE))
