"""Reading and checking expressions: values, variables and calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tonttu.core import InputError, Limit
from tonttu.core.sexpr import Form
from tonttu.rules import functions
from tonttu.rules.functions import BUILT_IN, KINDS
from tonttu.rules.language.program import at, fault, word
from tonttu.rules.language.special import SPECIAL
from tonttu.rules.model import Body, Expr, Function, Global, Site
from tonttu.rules.tables import FACT
from tonttu.rules.templates import Slot, Template
from tonttu.rules.values import Value, read_atom

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

DEPTH = Limit("calls inside one another", 50)
LOOPS = Limit("loops inside one another", 16)
ARGUMENTS = Limit("arguments", 100_000)


def is_variable(item: Form | str) -> bool:
    """Tell whether an item is a variable or a wildcard, and not a global."""
    if not isinstance(item, str) or not (item[0] == "?" or item.startswith("$?")):
        return False
    return not (item[-1] == "*" and item.lstrip("$?")[0] == "*")


class Scope:
    """The variables that an expression can see, and a record of what it uses.

    In a rule, literals are gathered in `constants`, so that the rest is the rule's shape.
    """

    def __init__(self, runtime: "Runtime", *, in_rule: bool = False, trusted: bool = False) -> None:
        self.runtime, self.program = runtime, runtime.program
        self.in_rule, self.trusted = in_rule, trusted
        self.in_condition = False
        self.constants: list[Value] = []
        self.sources: list[tuple[Form, int]] = []  # Where each constant was written.
        self.checks: list[tuple[int, Slot]] = []  # The constants that a slot had to allow.
        self.fields: dict[str, Expr] = {}  # Variables that patterns bound.
        self.slots: dict[Expr, Slot] = {}  # The slot that a field is in.
        self.templates: dict[int, Template] = {}  # By position in the token.
        self.positions: set[int] = set()  # Of the fields that have been read.
        self.needs: set[Function | Global] = set()
        self.loops = 0
        self.locals: dict[str, int] = {}
        self._count = 0
        self._initial: dict[int, Expr] = {}
        self._rebound: set[int] = set()
        self._unbound: dict[int, tuple[Form, int]] = {}
        self._depth = 0

    def read(self, form: Form, index: int) -> Expr:
        """Return the expression that is one item of a form."""
        if index >= len(form):
            raise fault("a value is needed here", form, index)
        item = form[index]
        if isinstance(item, Form):
            return self.call(item)
        if item[0] == "?" or item.startswith("$?"):
            return self._variable(item.removeprefix("$")[1:], form, index)
        return self.literal(form, index)

    def read_all(self, form: Form, start: int) -> tuple[Expr, ...]:
        return tuple([self.read(form, index) for index in range(start, len(form))])

    def actions(self, form: Form, start: int, end: int | None = None) -> Expr:
        """Return a run of items as one expression."""
        steps = []
        for index in range(start, len(form) if end is None else end):
            item = form[index]
            steps.append((self.read(form, index), Site(item if isinstance(item, Form) else form)))
        return "do", tuple(steps)

    def body(self, actions: Expr) -> Body:
        """Finish a body, once all of it has been read."""
        for number, (form, index) in self._unbound.items():
            if number not in self._rebound:
                raise self._unknown(form, index)
        return Body(actions, self._initial, self._rebound)

    def literal(self, form: Form, index: int) -> Expr:
        item = form[index]
        if not isinstance(item, str) or item in "&|~":
            raise fault("a value is needed here", form, index)
        try:
            named = self.program.literals
            value = named[item] if item in named else read_atom(item)
        except InputError as error:
            raise fault(error.fault, form, index) from None
        if not self.in_rule:
            return "value", value, value.__class__
        self.constants.append(value)
        self.sources.append((form, index))
        return "const", len(self.constants) - 1, value.__class__

    def known(self, expr: Expr) -> Value:
        """Return the value of a literal."""
        return self.constants[expr[1]] if expr[0] == "const" else expr[1]

    def check_slot(self, slot: Slot, expr: Expr, form: Form, index: int) -> None:
        """Refuse a literal that a slot may not hold."""
        if slot.checked and expr[0] in ("const", "value"):
            with at(form, index):
                slot.check(self.known(expr))
            if expr[0] == "const":
                self.checks.append((expr[1], slot))

    def new_local(self, name: str) -> int:
        self._count += 1
        self.locals[name] = self._count
        return self._count

    def rebind(self, name: str) -> int:
        """Return the number of the local variable that `bind` sets."""
        if name not in self.locals:
            number = self.new_local(name)
            if name in self.fields:
                self._initial[number] = self.fields[name]
        self._rebound.add(self.locals[name])
        return self.locals[name]

    @contextmanager
    def loop(self, form: Form, *names: str) -> Iterator[list[int]]:
        """Read the inside of a loop, where `names` are new variables."""
        outer = {name: self.locals.get(name) for name in names}
        self.loops += 1
        with at(form):
            LOOPS.check(self.loops)
        yield [self.new_local(name) for name in names]
        self.loops -= 1
        for name, number in outer.items():
            del self.locals[name]
            if number is not None:
                self.locals[name] = number

    def template_of(self, expr: Expr) -> Template | None:
        """Return the template of the fact that an expression stands for, if that is known."""
        if expr[0] == "local" and expr[1] not in self._rebound and not self.loops:
            expr = self._initial.get(expr[1], expr)
        return self.templates[expr[1]] if expr[0] == "field" and expr[2] == FACT else None

    def template(self, form: Form, index: int = 0) -> Template:
        """Return the template that an item names. A new name is taken for an ordered fact's."""
        name = word(form, index, "the name of a fact")
        with at(form, index):
            template: Template | None = self.program.find("deftemplate", name)
        if template is None:
            if any(isinstance(x, Form) and not self._is_call(form, n) for n, x in enumerate(form)):
                hint = self.program.hint("deftemplate", name)
                raise fault(f"there is no deftemplate {name!r}.{hint}", form, index)
            template = self.runtime.imply_template(name)
        if not template.used:
            self.program.update(template, used=True)
        return template

    def _is_call(self, form: Form, index: int) -> bool:
        """Tell whether a form inside a fact is a call, and so not a slot."""
        if self.in_condition and not self._depth:
            return form[index - 1] in (":", "=")
        head = next(iter(form[index]), None)
        return isinstance(head, str) and bool(head in SPECIAL or self.runtime.find_function(head))

    def global_variable(self, name: str, form: Form, index: int) -> Global:
        with at(form, index):
            variable: Global | None = self.program.find("defglobal", name[1:-1])
        if variable is None:
            hint = self.program.hint("defglobal", name[1:-1])
            raise fault(f"there is no defglobal ?{name}.{hint}", form, index)
        self.needs.add(variable)
        return variable

    def _variable(self, name: str, form: Form, index: int) -> Expr:
        if name in self.locals:
            return "local", self.locals[name]
        if name in self.fields:
            field = self.fields[name]
            if self.in_condition:
                self.positions.add(field[1])
                return field
            self._initial[self.new_local(name)] = field
            return "local", self.locals[name]
        if len(name) > 2 and name[0] == name[-1] == "*":
            return "global", self.global_variable(name, form, index)
        holder, _, slot = name.partition(":")
        if slot and (holder in self.locals or holder in self.fields):
            fact = self._variable(holder, form, index)
            return self.built_in("fact-slot-value", fact, ("value", slot, str))
        if self.in_condition or not name:
            raise self._unknown(form, index)
        # In a loop, the `bind` may come later in the text.
        self._unbound[self.new_local(name)] = form, index
        return "local", self.locals[name]

    def _unknown(self, form: Form, index: int) -> InputError:
        return fault(f"the variable {form[index]} is not bound here", form, index)

    def built_in(self, name: str, *args: Expr) -> Expr:
        self.needs.add(BUILT_IN[name])
        return "call", BUILT_IN[name], args

    def call(self, form: Form) -> Expr:
        """Return the expression that a form spells."""
        name = word(form, 0, "the name of a function")
        self._depth += 1
        if self._depth > DEPTH.most or len(form) > ARGUMENTS.most:
            with at(form):
                DEPTH.check(self._depth)
                ARGUMENTS.check(len(form))
        special = SPECIAL.get(name)
        expr: Expr = special(self, form) if special else self._function_call(name, form)
        self._depth -= 1
        return expr

    def _function_call(self, name: str, form: Form) -> Expr:
        with at(form, 0):
            function = self.runtime.function(name, self.trusted)
        self.needs.add(function)
        args = tuple([self.argument(form, index) for index in range(1, len(form))])
        self.check_call(function, args, form)
        return "call", function, args

    def argument(self, form: Form, index: int) -> Expr:
        """Return an argument, which `expand$` may make into several."""
        item = form[index]
        if isinstance(item, Form) and item[:1] == ["expand$"] and len(item) == 2:
            return "expand", self.read(item, 1)
        return self.read(form, index)

    def check_call(self, function: Function, args: tuple[Expr, ...], form: Form) -> None:
        if any(arg[0] == "expand" for arg in args):
            return
        with at(form):
            functions.check_count(function, len(args))
        for index, kind in enumerate(functions.kinds_of(function, len(args))):
            if kind != "*" and (text := self._misfit(args[index], KINDS[kind][0])):
                text = f"{function.name!r} needs {KINDS[kind][1]}, but {form[index + 1]} {text}"
                raise fault(text, form, index + 1)

    def _misfit(self, arg: Expr, wanted: frozenset[Any]) -> str:
        """Say why an argument can never be of the wanted types, or return ""."""
        if arg[0] in ("const", "value"):
            return "" if arg[2] in wanted else "is not one"
        if arg[0] == "local" and arg[1] not in self._rebound and not self.loops:
            arg = self._initial.get(arg[1], arg)
        if arg[0] == "field" and arg[3]:
            return "" if tuple in wanted else "is a multifield"
        slot = self.slots.get(arg) if arg[0] == "field" else None
        if slot and slot.types is not None and not slot.types & wanted:
            return f"comes from slot {slot.name!r}, which takes {slot.type_names}"
        return ""
