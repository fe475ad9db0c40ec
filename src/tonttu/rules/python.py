"""Rules written in Python, over dataclass facts.

A rule is spelled as CLIPS text and goes through the same front end. Its values and functions are
not spelled: each is a placeholder for the object itself.
"""

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Iterable
from typing import Any

from tonttu.core import InputError, Place
from tonttu.rules.model import Function
from tonttu.rules.runtime import Runtime
from tonttu.rules.templates import Slot, Template
from tonttu.rules.values import FLOATS, LEXEMES, flat, from_python

_NAME = re.compile(r"[^\W\d][\w.:-]*")
_TYPES = {int: frozenset({int}), float: FLOATS, str: LEXEMES}


class Var:
    """A variable. Its first use binds it, and later uses must be equal to that.

    `where` is a test as in `Match`. With `many`, it stands for any number of fields.
    """

    def __init__(
        self, name: str, where: Callable[..., object] | None = None, *, many: bool = False
    ) -> None:
        self.name, self.where, self.many = _checked(name), where, many


class Match:
    """A pattern: a dataclass or a template's name with slots, or an ordered fact with fields.

    Each is a value, a `Var`, or a test. A test's first parameter is the slot's value, and any
    others name variables. A list matches a multislot field by field.
    """

    def __init__(self, kind: type | str, /, *fields: object, **slots: object) -> None:
        self.kind, self.fields, self.slots = kind, fields, slots
        self.address: str | None = None

    def named(self, variable: str) -> "Match":
        """Return this pattern with its fact bound to a variable, as a `Fact`."""
        named = Match(self.kind, *self.fields, **self.slots)
        named.address = _checked(variable)
        return named


class _Group:
    head: str

    def __init__(self, *conditions: "Condition") -> None:
        self.conditions = conditions


class AllOf(_Group):
    """All of the conditions hold."""

    head = "and"


class AnyOf(_Group):
    """One of the conditions holds. The rule fires for each that does."""

    head = "or"


class Not(_Group):
    """Nothing matches the conditions together."""

    head = "not"


class Exists(_Group):
    """Something matches the conditions together."""

    head = "exists"


class ForAll(_Group):
    """Whatever matches the first condition matches the others."""

    head = "forall"


class Logical(_Group):
    """What the rule asserts lasts only as long as these conditions hold."""

    head = "logical"


Condition = Match | _Group | Callable[..., object]  # A function tests the variables it names.


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot be a name; use letters, digits, '-' and '_'")
    return name


def refuse_bare(conditions: tuple[Condition, ...]) -> None:
    """Refuse what `@engine.rule` passes without brackets: the action, as the one condition."""
    name = getattr(conditions[0], "__name__", "") if len(conditions) == 1 else ""
    if name.isidentifier() and not isinstance(conditions[0], type):
        raise InputError(
            f"@engine.rule needs brackets, with the conditions of {name!r} in them, or none for a"
            f" rule that fires once. If {name!r} is the one condition, write AllOf({name})"
        )


def refuse_deferred(function: Callable[..., object]) -> None:
    """Refuse a function whose body a call does not run."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        name = getattr(function, "__name__", function)
        raise InputError(f"{name!r} is async, and rules cannot await; have it started as a task")


def template_for(runtime: Runtime, kind: type) -> Template:
    """Return the template of a dataclass, defining it under the class's name if it is new."""
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise InputError(
            f"{getattr(kind, '__name__', kind)} is not a dataclass, so it cannot be a kind of fact"
        )
    constructs, key = runtime.program.main.constructs, ("deftemplate", _checked(kind.__name__))
    if key not in constructs:
        try:
            hints = typing.get_type_hints(kind)
        except NameError:  # A hint names a local class. Such slots take any value.
            hints = {}
        slots = [_slot(field, hints.get(field.name)) for field in dataclasses.fields(kind)]
        runtime.program.put(constructs, key, Template(key[1], "MAIN", runtime.memory, slots))
        constructs[key].dataclass = kind
    template: Template = constructs[key]
    if template.dataclass is not kind:
        raise InputError(f"another kind of fact is called {kind.__name__!r} already")
    return template


def _slot(field: "dataclasses.Field[Any]", hint: Any) -> Slot:
    slot = Slot(field.name, many=(typing.get_origin(hint) or hint) in (tuple, list))
    if hint in _TYPES:
        slot.types, slot.type_names, slot.checked = _TYPES[hint], hint.__name__, True
    default, factory = field.default, field.default_factory
    if default is not dataclasses.MISSING:
        slot.default = lambda: slot.admit(default)
    elif factory is not dataclasses.MISSING:
        slot.default, slot.dynamic = lambda: slot.admit(factory()), True
    return slot


def define_rule(
    runtime: Runtime,
    name: str,
    conditions: Iterable[Condition],
    action: Callable[..., object],
    salience: int,
    rate_limit: tuple[int, float] | None,
    pure: bool,
) -> None:
    """Define a rule whose action takes the variables that its parameters name."""
    code = getattr(action, "__code__", None)
    place = Place(code.co_filename, code.co_firstlineno) if code else Place("<python>", 1)
    speller, program = _Speller(runtime, pure), runtime.program
    host, literals = program.host, program.literals
    try:
        with runtime.loading() as loader:
            declared = f"(salience {speller.value(salience)})"
            if rate_limit:
                declared += f" (rate-limit {' '.join(map(speller.value, rate_limit))})"
            left = " ".join(map(speller.condition, conditions))
            right = speller.call(action, action=True)
            text = f"(defrule {_checked(name)} (declare {declared}) {left} => {right})"
            program.host, program.literals = host | speller.functions, literals | speller.values
            loader.read("\n" * ((place.line or 1) - 1) + text, place.file)
    finally:
        program.host, program.literals = host, literals


class _Speller:
    def __init__(self, runtime: Runtime, pure: bool) -> None:
        self.values: dict[str, Any] = {}
        self.functions: dict[str, Function] = {}
        self._runtime, self._pure = runtime, pure

    def value(self, value: object, slot: Slot | None = None) -> str:
        atom = f"#value{len(self.values)}"
        self.values[atom] = flat(slot.admit(value))[0] if slot else from_python(value)
        return atom

    def call(self, function: Callable[..., object], first: str = "", action: bool = False) -> str:
        refuse_deferred(function)
        if inspect.isgeneratorfunction(function):
            raise InputError(f"{function.__name__!r} has a yield, so a call would run none of it")
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.default is p.empty
        ]
        variables = [f"?{p.name}" for p in parameters]
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        ordered = len(parameters) - len(keywords)
        if first:
            variables[:1] = [first]
        atom = (
            f"#{_checked(getattr(function, '__name__', 'test').strip('<>'))}{len(self.functions)}"
        )

        def call(*args: object) -> bool:
            if keywords:
                result = function(
                    *args[:ordered], **dict(zip(keywords, args[ordered:], strict=True))
                )
            else:
                result = function(*args)
            return action or bool(result)

        self.functions[atom] = Function(atom, call, pure=self._pure, host=True)
        return f"({' '.join([atom, *variables])})"

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Match):
            return self._pattern(condition)
        if isinstance(condition, _Group):
            parts = " ".join(map(self.condition, condition.conditions))
            return (
                f"(not (and {parts}))"
                if isinstance(condition, Not)
                else f"({condition.head} {parts})"
            )
        if isinstance(condition, type) or not callable(condition):
            raise InputError(f"{condition!r} is not a condition; put a kind of fact in Match(...)")
        return f"(test {self.call(condition)})"

    def _pattern(self, match: Match) -> str:
        kind, parts = match.kind, list(map(self._field, match.fields))
        name = _checked(kind) if isinstance(kind, str) else template_for(self._runtime, kind).name
        for key, wanted in match.slots.items():
            template: Template = self._runtime.program.need("deftemplate", name)
            slot = template.slots[template.number(key)]
            if isinstance(wanted, list | tuple):
                fields = " ".join(map(self._field, wanted))
            else:
                fields = self._field(wanted, slot)
            parts.append(f"({slot.name} {fields})")
        text = f"({' '.join([name, *parts])})"
        return f"?{match.address} <- {text}" if match.address else text

    def _field(self, wanted: object, slot: Slot | None = None) -> str:
        if callable(wanted):
            wanted = Var(f"slot-{len(self.functions)}", wanted)
        if not isinstance(wanted, Var):
            return self.value(wanted, slot)
        variable = f"{'$' * (wanted.many or bool(slot and slot.many))}?{wanted.name}"
        return f"{variable}&:{self.call(wanted.where, variable)}" if wanted.where else variable
