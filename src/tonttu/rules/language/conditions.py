"""Reading a rule: its declarations, its conditions and its actions."""

from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from tonttu.core import Limit, did_you_mean
from tonttu.core.sexpr import Form
from tonttu.rules.language.expressions import Scope, is_variable
from tonttu.rules.language.patterns import PatternReader, weight
from tonttu.rules.language.program import fault, inner, word
from tonttu.rules.language.scripts import is_question, read_question
from tonttu.rules.model import Branch, Expr, Rule, Shape, Site, Step
from tonttu.rules.values import NUMBERS

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

BRANCHES = Limit("ways through the 'or' conditions of one rule", 1024)
CONDITIONS = Limit("conditions in one rule", 128)
CONNECTIVES = ("and", "or", "not", "exists", "forall", "logical", "test")


class _Condition(NamedTuple):
    """A condition with no `or` inside: a "pattern", "test", "question", "not" or "exists"."""

    kind: str
    form: Form
    address: str | None = None
    group: tuple["_Condition", ...] = ()
    logical: bool = False


_Ways = list[tuple[_Condition, ...]]  # Alternatives, each a conjunction.


def _all_of(form: Form, start: int, end: int, runtime: "Runtime") -> _Ways:
    parts = _parts(form, start, end, runtime)
    if (count := prod(map(len, parts))) > BRANCHES.most:
        BRANCHES.check(min(count, 10**9), form.place())
    return [sum(choice, ()) for choice in product(*parts)]


def _parts(form: Form, index: int, end: int, runtime: "Runtime") -> list[_Ways]:
    parts = []
    while index < end:
        item, address = form[index], None
        if is_variable(item) and form[index + 1 : index + 2] == ["<-"]:
            address, index = str(item)[1:], index + 2
        condition = inner(form, index, "a condition")
        if address is not None and condition[0] in CONNECTIVES:
            raise fault("'<-' needs a pattern after it", condition)
        parts.append(_ways(condition, address, runtime))
        index += 1
    return parts


def _negation(form: Form, ways: _Ways) -> tuple[_Condition, ...]:
    negated = []
    for way in ways:
        twice = len(way) == 1 and way[0].kind == "not"
        negated.append(
            _Condition("exists" if twice else "not", form, None, way[0].group if twice else way)
        )
    return tuple(negated)


def _ways(form: Form, address: str | None, runtime: "Runtime") -> _Ways:
    head = word(form, 0, "the name of a fact")
    if runtime.in_passes and is_question(runtime, form):
        return [(_Condition("question", form),)]
    if head == "object":
        raise fault("'object' patterns are not supported: Tonttu has no objects", form)
    if head not in CONNECTIVES:
        return [(_Condition("pattern", form, address),)]
    if len(form) < 2 + (head == "forall") or (head == "test" and len(form) > 2):
        raise fault(f"{head!r} has too few or too many parts", form)
    if head == "test":
        return [(_Condition("test", form),)]
    if head == "or":
        return [way for part in _parts(form, 1, len(form), runtime) for way in part]
    if head == "forall":
        split = 4 if is_variable(form[1]) else 2
        rest = _negation(form, _all_of(form, split, len(form), runtime))
        return [_negation(form, [way + rest for way in _all_of(form, 1, split, runtime)])]
    ways = _all_of(form, 1, len(form), runtime)
    if head == "and":
        return ways
    if head == "logical":
        return [tuple(part._replace(logical=True) for part in way) for way in ways]
    if head == "not" and len(form) > 2:
        raise fault("'not' takes one condition; put several inside an 'and'", form, 2)
    return [_negation(form, ways) if head == "not" else _negation(form, [_negation(form, ways)])]


class _Steps:
    """Reads one conjunction into steps."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.complexity = self.count = 0

    def read(
        self, conditions: tuple[_Condition, ...], position: int
    ) -> tuple[list[Step], list[int], list[list[_Condition]]]:
        """Return the steps, and for each the count of constants so far and its conditions."""
        scope = self.scope
        steps: list[Step] = []
        ends: list[int] = []
        sources: list[list[_Condition]] = []
        for condition in conditions:
            self.count += 1
            if self.count > CONDITIONS.most:
                CONDITIONS.check(self.count, condition.form.place())
            step = self._step(condition, position)
            position += step.pattern is not None
            attached = steps and sources[-1][-1].logical == condition.logical
            if attached and not (step.pattern or step.group):
                steps[-1] = steps[-1]._replace(tests=steps[-1].tests + step.tests)
                ends[-1] = len(scope.constants)
                sources[-1].append(condition)
            else:
                steps.append(step)
                ends.append(len(scope.constants))
                sources.append([condition])
        return steps, ends, sources

    def _step(self, condition: _Condition, position: int) -> Step:
        scope, form = self.scope, condition.form
        if condition.kind == "pattern":
            if condition.address in scope.fields:
                raise fault(f"the variable ?{condition.address} is already bound", form)
            reader = PatternReader(scope, position)
            step = reader.read(form, condition.address)
            self.complexity += reader.complexity
            return step
        if condition.kind in ("test", "question"):
            test = scope.read(form, 1) if condition.kind == "test" else read_question(scope, form)
            self.complexity += weight(test)
            return Step(tests=(test,))
        if any(part.logical for part in condition.group):
            raise fault("'logical' cannot be inside 'not', 'exists' or 'forall'", form)
        outer = dict(scope.fields)
        group = tuple(self.read(condition.group, position)[0])
        scope.fields = outer
        exists = condition.kind == "exists"
        if len(group) == 1 and not (group[0].pattern or group[0].group):
            both: Expr = ("and", group[0].tests)
            return Step(tests=(both if exists else ("not", both),))
        return Step(None, group, exists)


def _declare(rule: Rule, form: Form, runtime: "Runtime") -> None:
    for index in range(1, len(form)):
        item = inner(form, index, "a declaration")
        name = word(item, 0, "a declaration")
        values = [runtime.evaluate(item, number) for number in range(1, len(item))]
        kinds = [value.__class__ for value in values]
        if name == "salience":
            if kinds != [int] or abs(values[0]) > 10_000:
                raise fault("a salience is one integer from -10000 to 10000", item, 1)
            rule.salience = values[0]
        elif name == "auto-focus":
            if values not in (["TRUE"], ["FALSE"]):
                raise fault("'auto-focus' is TRUE or FALSE", item, 1)
            rule.auto_focus = values == ["TRUE"]
        elif name == "rate-limit":
            if (
                len(kinds) != 2
                or kinds[0] is not int
                or kinds[1] not in NUMBERS
                or min(values) <= 0
            ):
                raise fault("'rate-limit' takes a count and then seconds, both above 0", item, 1)
            rule.rate = values[0], values[1]
        else:
            hint = did_you_mean(name, ["salience", "auto-focus", "rate-limit"])
            raise fault(f"a rule cannot declare {name!r}.{hint}", item, 0)


def read_conditions(
    runtime: "Runtime", form: Form, start: int, end: int
) -> list[tuple[Scope, Shape]]:
    """Return each way through the conditions among a form's items, as yet without actions."""
    ways, read = _all_of(form, start, end, runtime), []
    if len(ways) > BRANCHES.most:
        BRANCHES.check(len(ways), form.place())
    for way in ways:
        scope = Scope(runtime, in_rule=True)
        scope.in_condition = True
        reader = _Steps(scope)
        steps, ends, sources = reader.read(way, 0)
        logical = [source[0].logical for source in sources]
        if logical != sorted(logical, reverse=True):
            raise fault("'logical' conditions must be the first of a rule", form)
        shape = Shape(
            tuple(steps) or (Step(),),
            tuple(ends) or (0,),
            tuple(tuple(Site(part.form) for part in source) for source in sources) or ((),),
            scope.needs,
            reader.complexity if steps else 1,
            sum(logical),
            scope.body(("do", ())),
        )
        scope.in_condition, scope.needs = False, set()
        read.append((scope, shape))
    return read


def read_rule(runtime: "Runtime", name: str, form: Form, start: int) -> tuple[Rule, list[Scope]]:
    """Return the rule whose declarations or conditions begin at item `start`."""
    rule = Rule(name, runtime.program.current, lambda: form)
    if "=>" not in form[start:]:
        raise fault(f"rule {name!r} needs '=>' between its conditions and its actions", form)
    arrow = form.index("=>", start)
    first = form[start]
    if isinstance(first, Form) and first[:1] == ["declare"]:
        _declare(rule, first, runtime)
        start += 1
    for index in range(start, arrow):
        if isinstance(form[index], Form) and form[index][:1] == ["declare"]:
            raise fault("a rule has one 'declare', before its conditions", form, index)
    ways = read_conditions(runtime, form, start, arrow)
    for scope, shape in ways:
        shape.body = scope.body(scope.actions(form, arrow + 1))
        rule.branches.append(Branch(rule, shape, tuple(scope.constants)))
    return rule, [scope for scope, _ in ways]
