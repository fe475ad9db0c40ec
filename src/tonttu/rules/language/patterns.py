"""Reading one pattern: its fields, and their constraints joined by `&`, `|` and `~`."""

from typing import Any, NamedTuple

from tonttu.core import Limit
from tonttu.core.sexpr import Form
from tonttu.rules.language.expressions import Scope, is_variable
from tonttu.rules.language.program import at, fault
from tonttu.rules.language.special import slot_forms
from tonttu.rules.model import Expr, Pattern, Step
from tonttu.rules.tables import FACT, FIRST_SLOT
from tonttu.rules.templates import Slot

RUNS = Limit("$? fields in one slot", 20)


class _Field(NamedTuple):
    """The items of a form that constrain one field, or one run of fields."""

    form: Form
    start: int
    end: int
    many: bool


def _split(form: Form) -> list[_Field]:
    """Return the fields that follow the first item of a form."""
    fields, index, count = [], 1, len(form)
    while index < count:
        start = index
        while True:
            index += form[index] == "~"
            if index + 1 < count and form[index] in (":", "="):
                index += isinstance(form[index + 1], Form)
            elif index < count and isinstance(form[index], Form):
                raise fault("a call in a pattern needs ':' or '=' before it", form, index)
            index += 1
            if index >= count or form[index] not in ("&", "|"):
                break
            index += 1
            if index == count:
                raise fault("a constraint is needed here", form, index)
        if index > count:
            raise fault("a constraint is needed here", form, count)
        fields.append(_Field(form, start, index, form[start + (form[start] == "~")][:2] == "$?"))
    return fields


def weight(expr: Expr) -> int:
    """Return how many comparisons and calls a test makes, for the strategies that count them."""
    if expr[0] in ("and", "or"):
        return sum(map(weight, expr[1]))
    return weight(expr[1]) if expr[0] == "not" else 1


def _blanked(expr: Any, numbers: list[int]) -> Any:
    """Return a test on one row without its position and constants, whose numbers are listed."""
    if expr.__class__ is not tuple or not expr or expr[0] == "value":
        return expr
    if expr[0] == "const":
        numbers.append(expr[1])
        return "const"
    return expr[2] if expr[0] == "field" else tuple([_blanked(part, numbers) for part in expr])


class PatternReader:
    """Reads one pattern into a step, and binds its variables in the scope."""

    def __init__(self, scope: Scope, position: int) -> None:
        self.complexity = 1
        self._scope, self._position = scope, position
        self._constants: list[tuple[int, int]] = []
        self._joins: list[tuple[int, int, int]] = []
        self._own: list[Expr] = []
        self._tests: list[Expr] = []
        self._hashed: list[Any] = []
        # CLIPS's pattern network, as (what a node tests, the numbers of its constants, selector).
        self._nodes: list[tuple[Any, tuple[int, ...], bool]] = []

    def read(self, form: Form, address: str | None) -> Step:
        scope = self._scope
        template = scope.templates[self._position] = scope.template(form)
        if address:
            scope.fields[address] = "field", self._position, FACT, False
        layout, free = [], FIRST_SLOT + len(template.slots)
        for name, item in ({"implied": form} if template.ordered else slot_forms(form, 1)).items():
            number = template.numbers.get(name)
            if number is None:
                with at(item, 0):
                    number = template.number(name)
            slot, fields = template.slots[number], _split(item)
            if not slot.many:
                if len(fields) != 1 or fields[0].many:
                    raise fault(f"slot {name!r} holds exactly one value", item)
                self._read_field(fields[0], slot, FIRST_SLOT + number, number)
            elif len(fields) == 1 and fields[0].many:
                self._read_field(fields[0], slot, FIRST_SLOT + number, number)
            else:
                layout.append((number, self._read_pieces(item, fields, slot, number, free)))
                free += len(fields)
        tests = tuple(sorted(self._constants)), tuple(sorted(self._joins)), tuple(self._own)
        pattern = Pattern(template.table(tuple(layout)), self._position, *tests, self._path())
        return Step(pattern, (), False, tuple(self._tests))

    def _read_pieces(
        self, form: Form, fields: list[_Field], slot: Slot, number: int, column: int
    ) -> str:
        """Read the fields of a multislot into the columns from `column`, and return its cuts."""
        runs = sum(field.many for field in fields)
        if runs > RUNS.most:
            RUNS.check(runs, form.place())
        length, first, cuts = (len(fields) - runs, not runs), len(self._nodes), ""
        for index, field in enumerate(fields or [None]):
            where = (number, index, *([length] if index == 0 else []))
            before = len(self._nodes)
            if field:
                self._read_field(field, slot, column + index, where)
                unread = field.form[field.start : field.end] == ["$?"]
                cuts += "1" if not field.many else "_" if unread else "*"
            if len(self._nodes) == before and (index == 0 or (field and field.many and runs > 1)):
                self._nodes.append((where, (), False))
        if len(self._nodes) > first and fields:
            last, numbers, selector = self._nodes[-1]
            self._nodes[-1] = (last, "end of slot"), numbers, selector
        return cuts

    def _read_field(self, field: _Field, slot: Slot, column: int, where: Any) -> None:
        form, start, end, many = field
        scope, position = self._scope, self._position
        me: Expr = ("field", position, column, many)
        own: list[Expr] = []
        first = form[start]
        if is_variable(first) and (start + 1 == end or form[start + 1] == "&"):
            start += 2
            if name := str(first).removeprefix("$")[1:]:
                earlier = scope.fields.get(name)
                if earlier and earlier[3] != many:
                    raise fault(f"?{name} is both one field and a multifield", form, start - 2)
                self.complexity += earlier is not None
                if earlier and earlier[1] == position:
                    own.append(scope.built_in("eq", me, earlier))
                else:
                    scope.fields[name], scope.slots[me] = me, slot
                    if earlier:
                        self._joins.append((column, earlier[1], earlier[2]))
                        self._hashed.append(where)
        if start + 1 == end and not own and not many and form[start][0] not in ("?", "$"):
            constant = scope.literal(form, start)
            scope.check_slot(slot, constant, form, start)
            self.complexity += 1
            self._constants.append((column, constant[1]))
            self._nodes.append((where, (constant[1],), True))
            return
        for test, positions in self._read_constraints(form, start, end, me, slot):
            self.complexity += weight(test)
            (own if positions <= {position} else self._tests).append(test)
        if own:
            numbers: list[int] = []
            self._own += own
            self._nodes.append(((where, _blanked(tuple(own), numbers)), tuple(numbers), False))

    def _read_constraints(
        self, form: Form, index: int, end: int, me: Expr, slot: Slot
    ) -> list[tuple[Expr, set[int]]]:
        """Return the tests that must all hold, each with the positions that it reads."""
        scope = self._scope
        options: list[list[tuple[Expr, set[int]]]] = [[]]
        while index < end:
            negated = form[index] == "~"
            index += negated
            scope.positions = set()
            marked = index + 1 < end and isinstance(form[index + 1], Form)
            if marked and form[index] == ":":
                test = scope.read(form, index + 1)
                test = ("not", test) if negated else test
            else:
                value = scope.read(form, index + marked)
                scope.check_slot(slot, value, form, index)
                test = scope.built_in("neq" if negated else "eq", me, value)
            options[-1].append((test, scope.positions))
            index += 1 + marked
            if index < end and form[index] == "|":
                options.append([])
            index += 1
        if len(options) == 1:
            return options[0]
        either = tuple(("and", tuple(test for test, _ in option)) for option in options)
        return [(("or", either), {p for option in options for _, read in option for p in read})]

    def _path(self) -> tuple[tuple[Any, tuple[int, ...]], ...]:
        nodes = self._nodes or [(None, (), False)]
        path: list[tuple[Any, tuple[int, ...]]] = []
        for count, (test, numbers, selector) in enumerate(nodes, 1):
            hashed = tuple(self._hashed) if count == len(nodes) else ()
            if selector:
                path += [((test, hashed, "selector"), ()), (None, numbers)]
            else:
                path.append(((test, hashed), numbers))
        return tuple(path)
