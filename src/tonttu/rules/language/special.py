"""Reading the forms that are not plain calls: control flow, changes to facts, and queries."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tonttu.core.sexpr import Form
from tonttu.rules.language.program import at, fault, inner, word
from tonttu.rules.model import Expr, Function, Site
from tonttu.rules.templates import Slot
from tonttu.rules.values import flat

if TYPE_CHECKING:
    from tonttu.rules.language.expressions import Scope

Reader = Callable[["Scope", Form], Expr]
SPECIAL: dict[str, Reader] = {}
_EFFECT = Function("an effect", lambda: None, pure=False)  # Marks code that is not pure.
_NOTHING: Expr = ("value", None, type(None))


def _special(*names: str) -> Callable[[Reader], Reader]:
    def declare(reader: Reader) -> Reader:
        SPECIAL.update(dict.fromkeys(names, reader))
        return reader

    return declare


def _variable(form: Form, index: int) -> str:
    item = form[index] if index < len(form) else ""
    if not isinstance(item, str) or not item.removeprefix("$").startswith("?") or item[-1] == "?":
        raise fault("a variable is needed here", form, index)
    return item.removeprefix("$")[1:]


def _after_do(form: Form, index: int) -> int:
    return index + (form[index : index + 1] == ["do"])


@_special("and", "or")
def _connective(scope: "Scope", form: Form) -> Expr:
    return form[0], (scope.read(form, 1), *scope.read_all(form, 2))


@_special("not")
def _not(scope: "Scope", form: Form) -> Expr:
    if len(form) != 2:
        raise fault("'not' takes one argument", form)
    return "not", scope.read(form, 1)


@_special("progn")
def _progn(scope: "Scope", form: Form) -> Expr:
    return scope.actions(form, 1)


@_special("bind")
def _bind(scope: "Scope", form: Form) -> Expr:
    name = _variable(form, 1)
    values = scope.read_all(form, 2)
    value = scope.built_in("create$", *values) if len(values) > 1 else next(iter(values), None)
    if len(name) > 2 and name[0] == name[-1] == "*":
        variable = scope.global_variable(name, form, 1)
        if not variable.rebound:
            variable.rebound = scope.program.unsettled = True
        return "set", variable, value
    if scope.in_condition:
        raise fault("a condition cannot 'bind' a variable", form)
    return "bind", scope.rebind(name), value or ("value", "FALSE", str)


@_special("if")
def _if(scope: "Scope", form: Form) -> Expr:
    test = scope.read(form, 1)
    if form[2:3] != ["then"]:
        raise fault("'then' is needed here", form, 2)
    end = form.index("else", 3) if "else" in form[3:] else None
    return "if", test, scope.actions(form, 3, end), end and scope.actions(form, end + 1)


@_special("while")
def _while(scope: "Scope", form: Form) -> Expr:
    with scope.loop(form):
        return "while", scope.read(form, 1), scope.actions(form, _after_do(form, 2))


def _loop_head(form: Form) -> Form | None:
    """Return the `(?variable ...)` that may follow a loop's name."""
    head = form[1] if len(form) > 1 else None
    return head if isinstance(head, Form) and head and head[0][:1] == "?" else None


@_special("loop-for-count")
def _count(scope: "Scope", form: Form) -> Expr:
    head = _loop_head(form)
    bounds = (scope.read(head, 1), *scope.read_all(head, 2)) if head else (scope.read(form, 1),)
    if len(bounds) > 2:
        raise fault("a range is (?variable last) or (?variable first last)", form, 1)
    first, last = (("value", 1, int), *bounds)[-2:]
    with scope.loop(form, _variable(head, 0) if head else " ") as (number,):
        return "count", number, first, last, scope.actions(form, _after_do(form, 2))


@_special("foreach", "progn$")
def _each(scope: "Scope", form: Form) -> Expr:
    if form[0] == "foreach":
        name, items, start = _variable(form, 1), scope.read(form, 2), 3
    elif head := _loop_head(form):
        name, items, start = _variable(head, 0), scope.read(head, 1), 2
    else:
        name, items, start = " ", scope.read(form, 1), 2
    with scope.loop(form, name, name + "-index") as (item, index):
        return "each", item, index, items, scope.actions(form, _after_do(form, start))


@_special("switch")
def _switch(scope: "Scope", form: Form) -> Expr:
    subject = scope.read(form, 1)
    cases: list[tuple[Expr | None, Expr]] = []
    for index in range(2, len(form)):
        case = inner(form, index, "a case")
        if case[0] == "default" and index == len(form) - 1:
            cases.append((None, scope.actions(case, 1)))
        elif case[0] == "case" and case[2:3] == ["then"]:
            cases.append((scope.read(case, 1), scope.actions(case, 3)))
        else:
            raise fault("(case VALUE then ...), or last (default ...), is needed here", case)
    return "switch", subject, tuple(cases)


@_special("choose-randomly")
def _choose(scope: "Scope", form: Form) -> Expr:
    scope.needs.add(_EFFECT)
    options = []
    for index in range(1, max(len(form), 2)):
        option = inner(form, index, "(weight NUMBER ACTION...)")
        if option[0] != "weight":
            raise fault("(weight NUMBER ACTION...) is needed here", option)
        options.append((scope.read(option, 1), scope.actions(option, 2)))
    return "choose", tuple(options)


@_special("return")
def _return(scope: "Scope", form: Form) -> Expr:
    if scope.in_condition or len(form) > 2:
        raise fault("'return' takes at most one value, and belongs among actions", form)
    value = scope.read(form, 1) if len(form) == 2 else _NOTHING
    return "return", scope.built_in(" leave-module", value) if scope.in_rule else value


@_special("break")
def _break(scope: "Scope", form: Form) -> Expr:
    if not scope.loops:
        raise fault("'break' belongs inside a loop", form)
    return ("break",)


@_special("printout", "print", "println")
def _printout(scope: "Scope", form: Form) -> Expr:
    scope.needs.add(_EFFECT)
    named = form[0] == "printout"
    stream = scope.read(form, 1) if named else ("value", "t", str)
    args = [scope.argument(form, index) for index in range(1 + named, len(form))]
    return "print", stream, (*args, *[("value", "crlf", str)] * (form[0] == "println"))


def slot_values(scope: "Scope", slot: Slot | None, form: Form) -> tuple[Expr, ...]:
    """Return the expressions that follow the first item of a form, checked against a slot."""
    values = []
    for index in range(1, len(form)):
        if form[index] == "=" and index + 1 < len(form) and isinstance(form[index + 1], Form):
            continue
        values.append(scope.argument(form, index))
        if slot:
            scope.check_slot(slot, values[-1], form, index)
    if slot and (not slot.many or all(value[0] in ("const", "value") for value in values)):
        with at(form):
            slot.check_count(len(values))
    return tuple(values)


def slot_forms(form: Form, start: int) -> dict[str, Form]:
    """Return the `(slot ...)` items of a form by their names."""
    slots: dict[str, Form] = {}
    for index in range(start, len(form)):
        item = inner(form, index, "a slot")
        name = word(item, 0, "the name of a slot")
        if name in slots:
            raise fault(f"the slot {name!r} is given twice", item)
        slots[name] = item
    return slots


def read_fact(scope: "Scope", form: Form) -> Expr:
    """Return the expression that asserts a fact."""
    template = scope.template(form)
    if template.ordered:
        return "assert", template, (slot_values(scope, None, form),)
    given = {}
    for name, item in slot_forms(form, 1).items():
        with at(item, 0):
            number = template.number(name)
        given[number] = slot_values(scope, template.slots[number], item)
    for number in range(len(template.slots)):
        if number not in given:
            with at(form):
                default = template.default(number)
            if template.slots[number].dynamic:
                given[number] = (("call", Function("default", default), ()),)
            else:
                given[number] = tuple(("value", x, x.__class__) for x in flat(default()))
    return "assert", template, tuple(given[number] for number in range(len(given)))


@_special("assert")
def _assert(scope: "Scope", form: Form) -> Expr:
    scope.needs.add(_EFFECT)
    facts = [inner(form, index, "a fact") for index in range(1, max(len(form), 2))]
    if len(facts) == 1:
        return read_fact(scope, facts[0])
    return "do", tuple((read_fact(scope, fact), Site(fact)) for fact in facts)


@_special("modify", "duplicate")
def _modify(scope: "Scope", form: Form) -> Expr:
    scope.needs.add(_EFFECT)
    fact = scope.read(form, 1)
    template, changes = scope.template_of(fact), []
    for name, item in slot_forms(form, 2).items():
        with at(item, 0):
            slot = template.slots[template.number(name)] if template else None
        changes.append((("value", name, str), slot_values(scope, slot, item)))
    if template is None:
        fact = scope.built_in(" fact", fact)
    return "modify", form[0] == "duplicate", fact, template, tuple(changes)


def _kind(scope: "Scope", form: Form, index: int) -> Expr:
    """Return what gives a query the template that an item names or works out."""
    if index < len(form) and (isinstance(form[index], Form) or form[index][0] == "?"):
        return scope.built_in(" template", scope.read(form, index))
    name = word(form, index, "the name of a template")
    with at(form, index):
        known = scope.program.find("deftemplate", name)
    if known is None and name != scope.runtime.timers.template.name:
        hint = scope.program.hint("deftemplate", name)
        raise fault(f"there is no deftemplate {name!r}.{hint}", form, index)
    template = known or scope.runtime.timers.template
    scope.program.update(template, used=True)
    return "value", template, object


@_special("any-factp", "find-fact", "find-all-facts")
@_special("do-for-fact", "do-for-all-facts", "delayed-do-for-all-facts")
def _query(scope: "Scope", form: Form) -> Expr:
    scope.needs.add(_EFFECT)
    sets = inner(form, 1, "a list such as ((?f template))")
    members = [inner(sets, index, "(?variable template)") for index in range(len(sets))]
    kinds = [tuple(_kind(scope, m, n) for n in range(1, max(len(m), 2))) for m in members]
    acts = "do-for" in form[0]
    if len(form) > 3 and not acts:
        raise fault(f"{form[0]!r} takes no actions", form, 3)
    with scope.loop(form, *(_variable(member, 0) for member in members)) as numbers:
        test, body = scope.read(form, 2), scope.actions(form, 3) if acts else None
    return "query", form[0], tuple(zip(numbers, kinds, strict=True)), test, body
