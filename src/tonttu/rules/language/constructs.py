"""Reading the constructs of a program."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from tonttu.core import InputError, Place, did_you_mean
from tonttu.core.sexpr import SIZE, Form, read_forms
from tonttu.rules.compiler import compiled
from tonttu.rules.language.conditions import CONNECTIVES, read_rule
from tonttu.rules.language.data import Datum, read_data
from tonttu.rules.language.expressions import Scope, is_variable
from tonttu.rules.language.program import at, fault, inner, word
from tonttu.rules.language.slots import read_slot
from tonttu.rules.language.special import SPECIAL
from tonttu.rules.language.stamps import LITERAL, Stamp
from tonttu.rules.model import Body, Function, Global, Module, Rule, Site
from tonttu.rules.templates import Template
from tonttu.rules.values import ATOM, Value, flat

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_REFUSED = dict.fromkeys(("defclass", "definstances", "defmessage-handler"), "objects")
_REFUSED |= dict.fromkeys(("defgeneric", "defmethod"), "generic functions")
_RULE = "\n(defrule "
_MANY_RULES = 100
_STAMPS = 32  # For one skeleton.
_PORTED = ("deftemplate", "deffunction", "defglobal")


class Deffacts(NamedTuple):
    name: str
    facts: list[Datum | Body]


class Loader:
    """Defines the constructs of one text. The caller installs the rules, once all is read."""

    _last: tuple[Rule, list[Scope]]

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._program = runtime, runtime.program
        self.rules: list[Rule] = []
        self.replaced: list[Rule] = []
        self._readers: dict[str, Callable[[Form], object]] = {
            "defrule": self._defrule,
            "deftemplate": self._deftemplate,
            "deffacts": self._deffacts,
            "deffunction": self._deffunction,
            "defglobal": self._defglobal,
            "defmodule": self._defmodule,
            "defconst": self._defconst,
        }

    def read(self, text: str, file: str | PathLike[str]) -> None:
        text = text.removeprefix("\ufeff")
        many = not self._runtime.in_passes and text.count(_RULE) >= _MANY_RULES
        start = self._read_by_stamps(text, file) if many else 0
        self._define_all(read_forms(text, file, atom=ATOM, span=(start, len(text))))

    def _define_all(self, top: Form) -> None:
        for index in range(len(top)):
            self.define(inner(top, index, "a construct such as (defrule ...)"))

    def _read_by_stamps(self, text: str, file: str | PathLike[str]) -> int:
        """Read pieces that end where a line starts a rule. Return where that stopped working."""
        SIZE.check(len(text), Place(file))
        stamps: dict[tuple[str, ...], list[Stamp]] = {}
        start = 0
        while (end := text.find(_RULE, start) + 1) > 0:
            parts = LITERAL.split(text[start:end])
            skeleton, rule = tuple(parts[::2]), None
            for stamp in stamps.get(skeleton, ()):
                if rule := stamp.apply(parts):
                    break
            if rule and rule.module is self._program.current:
                rule.read = partial(_rule_in, text, file, start, end)
                self._add_rule(rule)
            else:
                try:
                    top = read_forms(text, file, atom=ATOM, span=(start, end))
                except InputError:  # The line was inside a string or a form.
                    break
                self._define_all(top)
                if len(top) != 1 or top[0][0] != "defrule":
                    stamps.clear()  # A name may mean something else from here on.
                elif skeleton not in stamps:
                    stamps[skeleton] = []  # Most skeletons that come only once are never stamped.
                elif len(stamps[skeleton]) < _STAMPS:
                    stamps[skeleton] += filter(None, [Stamp.of(*self._last, parts, start)])
            start = end
        return start

    def define(self, form: Form) -> None:
        head = word(form, 0, "the name of a construct")
        if head in _REFUSED:
            raise fault(f"{head!r} is not supported: Tonttu has no {_REFUSED[head]}", form)
        if head not in self._readers:
            hint = did_you_mean(head, self._readers) or " A file of rules holds only definitions."
            raise fault(f"{head!r} is not a construct.{hint}", form)
        self._readers[head](form)

    def _name(self, form: Form) -> tuple[str, int]:
        """Enter the module that a construct names. Return its name, and where its body starts."""
        module, _, name = word(form, 1, "a name").rpartition("::")
        if module:
            with at(form, 1):
                self._program.current = self._program.module(module)
        return name, 3 if len(form) > 2 and form[2][:1] == '"' else 2

    def _own(self, kind: str, name: str) -> Any:
        return self._program.current.constructs.get((kind, name))

    def _put(self, kind: str, name: str, thing: object) -> None:
        self._program.put(self._program.current.constructs, (kind, name), thing)

    def _defrule(self, form: Form) -> None:
        if (
            self._runtime.in_passes
            and len(form) > 1
            and (form[1] == "=>" or isinstance(form[1], Form))
        ):
            name, start = f"rule-{len(self._runtime.rules) + len(self.rules) + 1}", 1
        else:
            name, start = self._name(form)
        self._last = read_rule(self._runtime, name, form, start)
        self._add_rule(self._last[0])

    def _add_rule(self, rule: Rule) -> None:
        constructs, key = rule.module.constructs, ("defrule", rule.name)
        if key in constructs:
            self.replaced.append(constructs[key])
        self._program.put(constructs, key, rule)
        self.rules.append(rule)

    def _deftemplate(self, form: Form) -> None:
        name, start = self._name(form)
        if name in (*CONNECTIVES, "declare", "object"):
            raise fault(f"{name!r} cannot name a template", form, 1)
        text, old = " ".join(map(str, form[start:])), self._program.find("deftemplate", name)
        if old and not old.ordered and old.text == text:
            return
        if old and (old.used or old.by_index):
            raise fault(f"{name!r} is in use already, so it cannot be defined anew", form, 1)
        slots = {}
        for index in range(start, len(form)):
            slot = read_slot(self._runtime, inner(form, index, "a slot"))
            if slot.name in slots:
                raise fault(f"the slot {slot.name!r} is defined twice", form, index)
            slots[slot.name] = slot
        module = self._program.current.name
        template = Template(name, module, self._runtime.memory, list(slots.values()))
        template.text = text
        self._put("deftemplate", name, template)

    def _deffacts(self, form: Form) -> None:
        name, start = self._name(form)
        self._put("deffacts", name, Deffacts(name, read_data(Scope(self._runtime), form, start)))

    def _deffunction(self, form: Form) -> None:
        name, start = self._name(form)
        if name in SPECIAL:
            raise fault(f"{name!r} is part of the language, so it cannot be defined", form, 1)
        parameters = form[start] if start < len(form) else None
        if not isinstance(parameters, Form):
            raise fault("a list of parameters is needed here", form, start)
        scope, names = Scope(self._runtime), []
        for index, item in enumerate(parameters):
            variable = str(item).removeprefix("$")[1:]
            misplaced = item[:1] == "$" and index < len(parameters) - 1
            if not is_variable(item) or not variable or misplaced or variable in scope.locals:
                raise fault("a new ?parameter, or last a $?parameter, is needed", parameters, index)
            names.append(f"v{scope.new_local(variable):d}")
        rest = bool(parameters) and parameters[-1][0] == "$"
        function: Function | None = self._own("deffunction", name)
        if function:
            self._program.unsettled = True
        else:
            function = Function(name, flat)
            self._put("deffunction", name, function)
        self._program.update(function, least=len(names) - rest, most=None if rest else len(names))
        actions = scope.actions(form, start + 1)
        if rest:
            packed = scope.built_in("create$", ("expand", ("local", len(names))))
            actions = "do", ((("bind", len(names), packed), Site(parameters)), *actions[1])
            names[-1] = "*" + names[-1]
        call = self._on_first_call(function, ", ".join(names), scope.body(actions))
        self._program.update(function, call=call, needs=scope.needs)

    def _on_first_call(self, function: Function, parameters: str, body: Body) -> Callable[..., Any]:
        runtime = self._runtime

        def compile_and_call(*args: Value) -> Value:
            function.call = compiled(runtime, parameters, body, gives=True)
            return function.call(*args)

        return compile_and_call

    def _defglobal(self, form: Form) -> None:
        index = 1
        if len(form) > 1 and form[1][:1] != "?":
            with at(form, 1):
                self._program.current = self._program.module(word(form, 1, "a module"))
            index = 2
        while index < len(form):
            item = str(form[index])
            if not (item.startswith("?*") and item[3:].endswith("*")):
                raise fault("a global such as ?*limit* is needed here", form, index)
            if form[index + 1 : index + 2] != ["="]:
                raise fault("'=' is needed here", form, index + 1)
            initial = self._runtime.prepare(form, index + 2)
            if old := self._own("defglobal", item[2:-1]):
                self._program.update(old, initial=initial, value=initial(), rebound=True)
                self._program.unsettled = True
            else:
                self._put("defglobal", item[2:-1], Global(item[2:-1], initial, initial()))
            index += 3

    def _defconst(self, form: Form) -> None:
        if not self._runtime.in_passes:
            raise fault("'defconst' belongs to scripts, which need the strategy 'pass'", form)
        if len(form) != 3:
            raise fault("'defconst' takes a name and a value", form)
        value = self._runtime.evaluate(form, 2)
        self._program.put(self._program.literals, word(form, 1, "a name"), value)

    def _defmodule(self, form: Form) -> None:
        name, start = self._name(form)
        module = self._program.modules.get(name) or Module(name)
        imports, exports = [], []
        for index in range(start, len(form)):
            item = inner(form, index, "(import ...) or (export ...)")
            if item[0] == "export":
                exports.append(_port(item, 1))
            elif item[0] == "import":
                with at(item, 1):
                    imports.append(
                        (self._program.module(word(item, 1, "a module")), *_port(item, 2))
                    )
            else:
                raise fault("'import' or 'export' is needed here", item, 0)
        self._program.put(self._program.modules, name, module)
        self._program.update(module, imports=imports, exports=exports)
        self._program.current = module


def _rule_in(text: str, file: str | PathLike[str], start: int, end: int) -> Form:
    return inner(read_forms(text, file, atom=ATOM, span=(start, end)), 0, "a rule")


def _port(form: Form, start: int) -> tuple[str | None, frozenset[str] | None]:
    """Return the kind and the names that an import or export covers. None means all."""
    kind = None
    if form[start:] not in (["?ALL"], ["?NONE"]):
        kind = word(form, start, "?ALL, ?NONE or a kind of construct")
        if kind not in _PORTED:
            raise fault(f"only {', '.join(_PORTED)} can be shared, not {kind!r}", form, start)
        start += 1
    if form[start:] in (["?ALL"], ["?NONE"]):
        return kind, None if form[start] == "?ALL" else frozenset()
    return kind, frozenset(word(form, n, "a name") for n in range(start, max(len(form), start + 1)))
