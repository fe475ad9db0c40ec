"""Turning expressions into Python source: the one evaluator of conditions and actions."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from tonttu.core import InputError, Limit
from tonttu.rules import functions
from tonttu.rules.facts import Fact
from tonttu.rules.model import Body, Expr, Function, Site
from tonttu.rules.source import Source, tuple_of
from tonttu.rules.tables import FACT
from tonttu.rules.templates import Template
from tonttu.rules.values import NUMBERS, Value, flat, from_python, same, single, to_python

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_BLOCKS = {"do", "if", "while", "count", "each", "switch", "choose", "query", "return", "break"}
_BLOCKS |= {"print", "set"}
_ATOMS = {"value", "const", "field", "local"}
_COMPARISONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "=": "==", "<>": "!="}
_SMALL = 2**30 - 1  # A product below this needs no wrapping, and is quick to compare.
_MOST_TERMS = 16  # Of a sum that is written out. Python limits how deep an expression nests.
_ARITHMETIC = {"+": "+", "-": "-", "*": "*", "/": "/"}


def is_block(expr: Expr) -> bool:
    """Tell whether an expression needs statements in Python."""
    if expr and expr[0].__class__ is str and (expr[0] in _BLOCKS or expr[0] in _ATOMS):
        return expr[0] in _BLOCKS
    for part in expr:  # noqa: SIM110 (a generator would slow the making of all code)
        if part.__class__ is tuple and is_block(part):
            return True
    return False


class Compiler(Source):
    """Writes expressions into one function, which has the rule's constants as `c`."""

    def __init__(self, runtime: "Runtime", parameters: str, body: Body | None = None) -> None:
        super().__init__(parameters)
        self.runtime = runtime
        self.rows: dict[int, str] = {}  # Rows that have names; the others are in `token`.
        self._fields: dict[int, Expr] = {}
        for number, field in body.fields.items() if body else ():
            if body and number in body.rebound:
                self.line(f"v{number} = {self.value(field)}")
            else:
                self._fields[number] = field

    def value(self, expr: Expr) -> str:
        """Return a Python expression for the value, after writing any lines that it needs."""
        kind = expr[0]
        if kind in _BLOCKS:
            result = self.temporary()
            self.line(f"{result} = 'FALSE'")
            self.run(expr, result)
            return result
        if kind in ("and", "or", "not") or (kind == "call" and expr[1].gives == "b"):
            return f"('TRUE' if {self.truth(expr)} else 'FALSE')"
        text: str = getattr(self, "_" + kind)(*expr[1:])
        return text

    def truth(self, expr: Expr) -> str:
        """Return a Python expression that is true unless the value is FALSE."""
        kind = expr[0]
        if kind == "not":
            return f"(not {self.truth(expr[1])})"
        if kind == "call" and expr[1].gives == "b":
            return self._call(*expr[1:])
        if kind not in ("and", "or"):
            return f"({self.value(expr)} != 'FALSE')"
        if not is_block(expr):
            return f"({f' {kind} '.join(map(self.truth, expr[1]))})"
        result = self.temporary()
        self.line(f"{result} = {kind == 'and'}")
        for part in expr[1]:
            with self.block(f"if {'' if kind == 'and' else 'not '}{result}:"):
                self.line(f"{result} = {self.truth(part)}")
        return result

    def run(self, expr: Expr, result: str | None = None) -> None:
        """Write an expression as statements. Its value goes to `result`, if that is given."""
        if expr[0] in _BLOCKS:
            getattr(self, "_" + expr[0])(result, *expr[1:])
        elif result:
            self.line(f"{result} = {self.value(expr)}")
        elif expr[0] == "call" and expr[1].host:
            self.line(self._call_host(expr[1], expr[2]))
        else:
            self.line(self.value(expr))

    def _values(self, exprs: Sequence[Expr]) -> list[str]:
        if not any(map(is_block, exprs[1:])):
            return list(map(self.value, exprs))
        # Lines for a later argument must not run before an earlier argument is worked out.
        texts = []
        for expr in exprs:
            star = "*" * (expr[0] == "expand")
            texts.append(star + self._saved(expr[1] if star else expr))
        return texts

    def _saved(self, expr: Expr) -> str:
        name = self.temporary()
        self.line(f"{name} = {self.value(expr)}")
        return name

    def _kind(self, expr: Expr) -> str:
        """Return what is known of a value: a letter of `KINDS`, or "1" for a stored field."""
        if expr[0] == "local":
            expr = self._fields.get(expr[1], expr)
        if expr[0] in ("const", "value"):
            kind = expr[2]
            return "i" if kind is int else "n" if kind in NUMBERS else "m" if kind is tuple else "1"
        if expr[0] == "field":
            return "m" if expr[3] else "1"
        return str(expr[1].gives) if expr[0] == "call" else "*"

    def _is_fact(self, expr: Expr) -> bool:
        """Tell whether a value is the fact that a pattern matched."""
        expr = self._fields.get(expr[1], expr) if expr[0] == "local" else expr
        return bool(expr[0] == "field" and expr[2] == FACT)

    def _is_stored(self, expr: Expr) -> bool:
        """Tell whether Python's `==` on this value is sure to mean what `eq` means."""
        return expr[0] in ("const", "value") or self._kind(expr) in "1milsb"

    def _const(self, number: int, kind: type) -> str:
        return f"c[{number:d}]"

    def _value(self, value: Value, kind: type) -> str:
        return self.name(value)

    def _field(self, position: int, column: int, many: bool) -> str:
        return f"{self.rows.get(position) or f'token[{position:d}]'}[{column:d}]"

    def _local(self, number: int) -> str:
        return self.value(self._fields[number]) if number in self._fields else f"v{number:d}"

    def _global(self, variable: object) -> str:
        return f"{self.name(variable)}.value"

    def _bind(self, number: int, expr: Expr) -> str:
        return f"(v{number:d} := {self.value(expr)})"

    def _expand(self, expr: Expr) -> str:
        return f"*{self.name(flat)}({self.value(expr)})"

    def _call(self, function: Function, args: Sequence[Expr]) -> str:
        if function.host:
            return f"{self.name(from_python)}({self._call_host(function, args)})"
        texts = self._values(args)
        if any(text[0] == "*" for text in texts):
            applied = f"{self.name(self.runtime.apply)}({self.name(function)}, {tuple_of(texts)})"
            return f"({applied} != 'FALSE')" if function.gives == "b" else applied
        built_in = functions.BUILT_IN.get(function.name) is function
        if built_in and function.name == "retract" and all(map(self._is_fact, args)):
            remove = self.name(self.runtime.memory.remove)
            return f"({' or '.join([f'{remove}({text})' for text in texts])})"
        if built_in and (text := self._operator(function.name, args, texts)):
            return text
        for index, kind in enumerate(functions.kinds_of(function, len(args))):
            if kind != "*" and self._kind(args[index]) not in ("in" if kind == "n" else kind):
                wanted = self.name(functions.KINDS[kind][0])
                name, refuse = (
                    self.temporary(),
                    self.name(partial(functions.refuse, function, kind)),
                )
                check = f"({name} := {texts[index]}).__class__ in {wanted}"
                texts[index] = f"({name} if {check} else {refuse}({name}))"
        if function.takes_engine:
            texts.insert(0, self.name(self.runtime))
        callee = self.name(function.call) if built_in else f"{self.name(function)}.call"
        return f"{callee}({', '.join(texts)})"

    def _call_host(self, function: Function, args: Sequence[Expr]) -> str:
        convert, texts = self.name(to_python), []
        for arg, text in zip(args, self._values(args), strict=True):
            if text[0] == "*":
                texts.append(f"*{convert}({text[1:]})")
            else:
                name = self.temporary()
                plain = f"({name} if ({name} := {text}).__class__ is int else {convert}({name}))"
                texts.append(text if self._kind(arg) == "i" else plain)
        return f"{self.name(function)}.call({', '.join(texts)})"

    def _operator(self, name: str, args: Sequence[Expr], texts: list[str]) -> str | None:
        """Return a built-in function as a Python operator, if it has one."""
        if len(args) != 2 and not (name in ("+", "-") and len(args) <= _MOST_TERMS):
            return None
        if name in ("eq", "neq"):
            symbol = any(arg[0] in ("const", "value") and arg[2] is str for arg in args)
            if symbol or all(map(self._is_stored, args)):
                return f"({texts[0]} {'==' if name == 'eq' else '!='} {texts[1]})"
            one, other = self.temporary(), self.temporary()
            equal = f"({one} := {texts[0]}) == ({other} := {texts[1]})"
            return f"({'not ' * (name == 'neq')}({equal} and {self.name(same)}({one}, {other})))"
        operator = _COMPARISONS.get(name) or _ARITHMETIC.get(name)
        if not operator:
            return None
        kinds = [self._kind(arg) for arg in args]
        if operator in ("*", "==", "!=") or not {"i", "n"} & set(kinds[:2]):
            # A sign refuses what is not a number, and makes 1.0 equal to 1.
            texts = [t if kind == "i" else f"+{t}" for t, kind in zip(texts, kinds, strict=True)]
        text = f"({f' {operator} '.join(texts)})"
        if operator != "*":
            return text
        product, wrapped = self.temporary(), self.name(functions.wrapped)
        small = f"-{_SMALL:d} < ({product} := {text}) < {_SMALL:d}"
        return f"({product} if {small} else {wrapped}({product}))"

    def _slot(self, many: bool, exprs: Sequence[Expr], texts: Sequence[str]) -> str:
        """Return the source of a slot's value, as a fact holds it."""
        parts = []
        for expr, text in zip(exprs, texts, strict=True):
            kind = self._kind(expr)
            if text[0] == "*" or (self._is_stored(expr) and kind != "m"):
                parts.append(text)
            elif many:
                parts.append(f"*{text}" if kind == "m" else f"*{self.name(flat)}({text})")
            else:
                parts.append(f"{self.name(single)}({text})")
        if many:
            return tuple_of(parts)
        return parts[0] if parts[0][0] != "*" else f"{self.name(single)}({tuple_of(parts)})"

    def _slots(self, slots: Sequence[tuple[bool, Sequence[Expr]]]) -> list[str]:
        texts = iter(self._values([expr for _, exprs in slots for expr in exprs]))
        return [self._slot(many, exprs, [next(texts) for _ in exprs]) for many, exprs in slots]

    def fields_of(self, template: Template, slots: Sequence[Sequence[Expr]]) -> str:
        """Return a Python expression for the fields of a fact."""
        many = [slot.many for slot in template.slots]
        return tuple_of(self._slots(list(zip(many, slots, strict=True))))

    def _assert(self, template: Template, slots: Sequence[Sequence[Expr]]) -> str:
        fields = self.fields_of(template, slots)
        return f"({self.name(template.memory)}.add({self.name(template)}, {fields}) or 'FALSE')"

    def _modify(
        self, copy: bool, fact: Expr, template: Template | None, changes: Sequence[Any]
    ) -> str:
        if template is None or copy or is_block(tuple(changes)):
            names = self.name([name[1] for name, _ in changes])
            first, *texts = self._slots([(False, [fact]), *((True, new) for _, new in changes)])
            return f"{self.name(_modify)}({copy}, {first}, {names}, {tuple_of(texts)})"
        handle = self.value(fact)
        new = {template.number(name[1]): exprs for name, exprs in changes}
        texts = [
            self._slots([(slot.many, new[n])])[0] if n in new else f"{handle}.fields[{n:d}]"
            for n, slot in enumerate(template.slots)
        ]
        change, slots = self.name(template.memory.change), sum(1 << n for n in new)
        return f"({change}({handle}, {tuple_of(texts)}, {slots:d}) or 'FALSE')"

    def _do(self, result: str | None, actions: Sequence[tuple[Expr, Site]]) -> None:
        outer = self.site
        for number, (action, site) in enumerate(actions, 1):
            self.site = site
            self.run(action, result if number == len(actions) else None)
        self.site = outer

    def _set(self, result: str | None, variable: object, expr: Expr | None) -> None:
        name = self.name(variable)
        text = self.value(expr) if expr else f"{name}.initial()"
        self.line(f"{f'{result} = ' if result else ''}{name}.value = {text}")

    def _if(self, result: str | None, test: Expr, then: Expr, otherwise: Expr | None) -> None:
        with self.block(f"if {self.truth(test)}:"):
            self.run(then, result)
        if otherwise:
            with self.block("else:"):
                self.run(otherwise, result)

    def _while(self, result: str | None, test: Expr, body: Expr) -> None:
        limit = self.runtime.turns
        with self.block(f"for _ in range({self.name(limit.most + 1)}):"):
            self.line(f"if not {self.truth(test)}: break")
            self.run(body)
        self.line(f"else: {self.name(limit.check)}({self.name(limit.most + 1)})")

    def _count(self, result: str | None, number: int, first: Expr, last: Expr, body: Expr) -> None:
        counting = self.name(partial(_counting, self.runtime.turns))
        with self.block(
            f"for v{number:d} in {counting}({', '.join(self._values([first, last]))}):"
        ):
            self.run(body)

    def _each(self, result: str | None, item: int, index: int, items: Expr, body: Expr) -> None:
        with self.block(f"for v{index:d}, v{item:d} in {self.name(_each)}({self.value(items)}):"):
            self.run(body, result)

    def _switch(self, result: str | None, subject: Expr, cases: Sequence[Any]) -> None:
        name, undecided = self._saved(subject), self.temporary()
        self.line(f"{undecided} = True")
        for label, body in cases:
            with self.block(f"if {undecided}:"):
                if label:
                    self.open(f"if {self.name(same)}({name}, {self.value(label)}):")
                self.line(f"{undecided} = False")
                self.run(body, result)

    def _choose(self, result: str | None, options: Sequence[tuple[Expr, Expr]]) -> None:
        chosen, weights = self.temporary(), self._values([weight for weight, _ in options])
        self.line(f"{chosen} = {self.name(self.runtime.draw)}({tuple_of(weights)})")
        for number, (_, body) in enumerate(options):
            with self.block(f"if {chosen} == {number:d}:"):
                self.run(body, result)

    def _query(
        self, result: str | None, name: str, members: Sequence[Any], test: Expr, body: Expr | None
    ) -> None:
        facts = tuple_of([f"v{number:d}" for number, _ in members])
        kinds = [tuple_of(self._values(templates)) for _, templates in members]
        sets = f"{self.name(_fact_sets)}({tuple_of(kinds)})"
        found, delayed = self.temporary(), name == "delayed-do-for-all-facts"
        self.line(f"{found} = []")
        with self.block(f"for {facts} in {sets}:"):
            self.line(f"if not {self.truth(test)}: continue")
            if body and not delayed:
                self.run(body, result)
            else:
                self.line(f"{found}.append({facts})")
            if name in ("any-factp", "find-fact", "do-for-fact"):
                self.line("break")
        if body and delayed:
            with self.block(f"for {facts} in {found}:"):
                self.line(f"if not {self.name(_all_exist)}({facts}): continue")
                self.run(body, result)
        elif result and name == "any-factp":
            self.line(f"{result} = 'TRUE' if {found} else 'FALSE'")
        elif result and not body:
            self.line(f"{result} = {self.name(flat)}(*{found})")

    def _print(self, result: str | None, stream: Expr, args: Sequence[Expr]) -> None:
        name, write = self._saved(stream), self.name(self.runtime.streams.print)
        with self.block(f"if {name} != 'nil':"):
            texts: list[str] = []
            for arg in args:
                # A prompt must show before `read` waits for the answer.
                if texts and arg[0] not in ("const", "value", "local", "field"):
                    self.line(f"{write}({name}, {', '.join(texts)})")
                    texts = []
                texts.append(self.value(arg))
            self.line(f"{write}({name}, {', '.join(texts)})")
        if result:
            self.line(f"{result} = None")

    def _return(self, result: str | None, expr: Expr) -> None:
        self.line(f"return {self.value(expr)}")

    def _break(self, result: str | None) -> None:
        self.line("break")


def compiled(runtime: "Runtime", parameters: str, body: Body, *, gives: bool) -> Callable[..., Any]:
    """Return a function that runs the actions. With `gives`, it returns the last one's value."""
    compiler = Compiler(runtime, parameters, body)
    if not gives:
        compiler.run(body.actions)
    compiler.line(f"return {compiler.value(body.actions) if gives else None}")
    return compiler.function()


def _counting(limit: Limit, first: Value, last: Value) -> range:
    if first.__class__ is not int or last.__class__ is not int:
        raise InputError("'loop-for-count' counts in integers")
    limit.check(last - first + 1)
    return range(first, last + 1)


def _each(items: Value) -> Iterable[tuple[int, Value]]:
    if items.__class__ is not tuple:
        raise InputError("only a multifield has fields to go through")
    return enumerate(items, 1)


def _all_exist(facts: Iterable[Fact]) -> bool:
    return all(fact.time for fact in facts)


def _fact_sets(members: Sequence[Sequence[Template]]) -> Iterable[tuple[Fact, ...]]:
    pools = [[fact for kind in kinds for fact in kind.by_index.values()] for kinds in members]
    if len(pools) == 1:
        return ((fact,) for fact in pools[0] if fact.time)
    return filter(_all_exist, product(*pools))


def _modify(copy: bool, fact: Fact, names: Sequence[str], values: Sequence[Value]) -> Value:
    """Modify or duplicate a fact whose template was not known when the action was read."""
    template, fields = fact.template, list(fact.fields)
    for name, value in zip(names, values, strict=True):
        number = template.number(name)
        fields[number] = value if template.slots[number].many else single(value)
    if copy:
        return template.memory.add(template, tuple(fields)) or "FALSE"
    return template.memory.change(fact, tuple(fields)) or "FALSE"
