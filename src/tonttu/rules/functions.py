"""The built-in functions that depend on their arguments alone: maths, strings and multifields."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any, NoReturn, TypeVar

from tonttu.core import InputError, Limit
from tonttu.rules.facts import Fact
from tonttu.rules.model import Function
from tonttu.rules.values import (
    FIELD,
    FLOATS,
    LEXEMES,
    NUMBERS,
    String,
    Value,
    flat,
    printed,
    read_atom,
    same,
    single,
    written,
)

Multifield = tuple[Value, ...]
_Call = TypeVar("_Call", bound=Callable[..., Any])

BUILT_IN: dict[str, Function] = {}
KINDS: dict[str, tuple[frozenset[type], str]] = {
    "n": (NUMBERS, "a number"),
    "i": (frozenset({int}), "an integer"),
    "l": (LEXEMES, "a symbol or string"),
    "m": (frozenset({tuple}), "a multifield"),
    "f": (frozenset({Fact, int}), "a fact"),
}
LENGTH = Limit("characters or fields in one value", 10_000_000)
_DIRECTIVE = re.compile(r"%(-?[0-9]{0,4}(?:\.[0-9]{0,3})?)l{0,2}(.?)", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "v": "\v", "%": "%"}


def built_in(name: str, takes: str, gives: str = "*", **options: Any) -> Callable[[_Call], _Call]:
    """Declare a function. `takes` has a letter of `KINDS`, or "*", for each argument.

    The letters after a "|" are optional, and a "+" at the end lets the last one repeat.
    """

    def declare(call: _Call) -> _Call:
        kinds = takes.replace("|", "").rstrip("+")
        least, most = len(takes.partition("|")[0].rstrip("+")), len(kinds)
        repeats = takes.endswith("+")
        BUILT_IN[name] = Function(
            name, call, least, None if repeats else most, kinds, gives, **options
        )
        return call

    return declare


def kinds_of(function: Function, count: int) -> str:
    """Return the kind of each of so many arguments."""
    return (function.takes + function.takes[-1:] * count)[:count]


def check_count(function: Function, count: int) -> None:
    """Refuse a call with too few or too many arguments."""
    least, most = function.least, function.most
    if count < least or (most is not None and count > most):
        wanted = least if least == most else f"{least} to {most}" if most else f"at least {least}"
        raise InputError(f"{function.name!r} takes {wanted} argument(s), not {count}")


def refuse(function: Function, kind: str, value: Value) -> NoReturn:
    """Refuse an argument of the wrong type."""
    raise InputError(f"{function.name!r} needs {KINDS[kind][1]}, not {written(value) or 'nothing'}")


def wrapped(number: Value) -> Value:
    """Keep a product within 64 bits, as CLIPS does, so that squaring cannot fill the memory."""
    if -(2**63) <= number < 2**63 or number.__class__ is not int:
        return number
    return (number + 2**63) % 2**64 - 2**63


def _div(left: float, right: float) -> int:
    whole = abs(int(left)) // abs(int(right))
    return whole if (left < 0) == (right < 0) else -whole


def _mod(left: Value, right: Value) -> Value:
    return left % abs(right) if left >= 0 else -(-left % abs(right))


def _fold(step: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *numbers: reduce(step, numbers)


def _chain(holds: Callable[[Value, Value], Any]) -> Callable[..., bool]:
    return lambda *numbers: all(holds(+left, +right) for left, right in pairwise(numbers))


def _of_type(kinds: frozenset[type] | set[type]) -> Callable[[Value], bool]:
    return lambda value: value.__class__ in kinds


def _declare_maths() -> None:
    for name, step in {"+": operator.add, "-": operator.sub, "/": operator.truediv}.items():
        built_in(name, "nn+", "n")(_fold(step))
    built_in("*", "nn+", "n")(_fold(lambda left, right: wrapped(left * right)))
    built_in("div", "nn+", "i")(_fold(_div))
    built_in("mod", "nn", "n")(_mod)
    built_in("min", "n+", "n")(lambda *numbers: min(numbers))
    built_in("max", "n+", "n")(lambda *numbers: max(numbers))
    built_in("abs", "n", "n")(abs)
    built_in("float", "n", "n")(float)
    built_in("integer", "n", "i")(int)
    built_in("round", "n", "i")(lambda x: int(x + math.copysign(0.5, x)) if x % 1 else int(x))
    built_in("**", "nn", "n")(math.pow)
    built_in("atan2", "nn", "n")(math.atan2)
    built_in("pi", "", "n")(lambda: math.pi)
    for name in ("sqrt", "exp", "log", "log10"):
        built_in(name, "n", "n")(getattr(math, name))
    for name, inverse in {"sin": "csc", "cos": "sec", "tan": "cot"}.items():
        for h in ("", "h"):
            forward, back = getattr(math, name + h), getattr(math, f"a{name}{h}")
            built_in(name + h, "n", "n")(forward)
            built_in(f"a{name}{h}", "n", "n")(back)
            built_in(inverse + h, "n", "n")(lambda x, f=forward: 1 / f(x))
            built_in(f"a{inverse}{h}", "n", "n")(lambda x, f=back: f(1 / x))
    built_in("deg-rad", "n", "n")(math.radians)
    built_in("rad-deg", "n", "n")(math.degrees)
    built_in("deg-grad", "n", "n")(lambda angle: angle / 0.9)
    built_in("grad-deg", "n", "n")(lambda angle: angle * 0.9)


def _declare_predicates() -> None:
    orders = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    for name, holds in (orders | {"=": operator.eq}).items():
        built_in(name, "nn+", "b")(_chain(holds))
    built_in("<>", "nn+", "b")(lambda first, *rest: all(+first != +other for other in rest))
    BUILT_IN["!="] = BUILT_IN["<>"]
    built_in("eq", "**+", "b")(lambda first, *rest: all(same(first, other) for other in rest))
    built_in("neq", "**+", "b")(lambda first, *rest: not any(same(first, x) for x in rest))
    types: dict[str, Any] = {"number": NUMBERS, "float": FLOATS, "integer": {int}}
    types |= {"lexeme": LEXEMES, "string": {String}, "symbol": {str}}
    types |= {"multifield": {tuple}, "fact-address": {Fact}}
    for name, kinds in types.items():
        built_in(name + "p", "*", "b")(_of_type(kinds))
    built_in("evenp", "i", "b")(lambda number: number % 2 == 0)
    built_in("oddp", "i", "b")(lambda number: number % 2 == 1)


_declare_maths()
_declare_predicates()


@built_in("type", "*", "l")
def _type(value: Value) -> str:
    names = {int: "INTEGER", str: "SYMBOL", String: "STRING", tuple: "MULTIFIELD"}
    names |= {Fact: "FACT-ADDRESS", type(None): "VOID"}
    return "FLOAT" if isinstance(value, float) else names.get(type(value), "EXTERNAL-ADDRESS")


@built_in("sym-cat", "*+", "l")
def _joined(*values: Value) -> str:
    text = "".join(map(printed, values))
    LENGTH.check(len(text))
    return text


built_in("void", "")(lambda: None)
built_in("str-cat", "*+", "l")(lambda *values: String(_joined(*values)))
built_in("sub-string", "iil", "l")(lambda a, b, text: String(text[max(a, 1) - 1 : max(b, 0)]))
built_in("str-index", "ll")(lambda part, text: text.find(part) + 1 or "FALSE")
built_in("str-length", "l", "i")(len)
built_in("upcase", "l", "l")(lambda text: type(text)(text.upper()))
built_in("lowcase", "l", "l")(lambda text: type(text)(text.lower()))
built_in("string-to-field", "l")(lambda text: next(fields_in(text), "EOF"))


@built_in("str-replace", "lll", "l")
def _str_replace(text: str, old: str, new: str) -> str:
    LENGTH.check(len(text) + text.count(old) * (len(new) - len(old)))
    return type(text)(text.replace(old, new)) if old else text


@built_in("str-compare", "ll|i", "i")
def _str_compare(left: str, right: str, length: int | None = None) -> int:
    left, right = left[:length], right[:length]
    return (left > right) - (left < right)


def fields_in(text: str) -> Iterator[Value]:
    """Yield the values that a text spells."""
    return (read_atom(match[0]) for match in FIELD.finditer(text))


def formatted(layout: str, *values: Value) -> String:
    """Return the text that `format` makes."""
    rest = list(values)

    def fill(match: re.Match[str]) -> str:
        flags, letter = match.groups()
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if not letter or letter not in "cdefgosx":
            raise InputError(f"'format' does not know {match[0]!r}")
        if not rest:
            raise InputError(f"'format' has no value for {match[0]!r}")
        value = rest.pop(0)
        if letter == "c":
            value, letter = chr(value) if isinstance(value, int) else printed(value)[:1], "s"
        elif letter == "s":
            value = printed(value)
        elif value.__class__ not in NUMBERS:
            raise InputError(f"'format' needs a number for {match[0]!r}, not {written(value)}")
        return f"%{flags}{letter}" % (int(value) if letter in "dox" else value)

    return String(_DIRECTIVE.sub(fill, layout))


@built_in("create$", "|*+", "m")
def _create(*values: Value) -> Multifield:
    fields = flat(*values)
    LENGTH.check(len(fields))
    return fields


built_in("length$", "m", "i")(len)
built_in("nth$", "im")(lambda n, fields: fields[n - 1] if 0 < n <= len(fields) else "nil")
built_in("first$", "m", "m")(lambda fields: fields[:1])
built_in("rest$", "m", "m")(lambda fields: fields[1:])
built_in("subseq$", "mii", "m")(lambda fields, a, b: fields[max(a, 1) - 1 : max(b, 0)])
built_in("subsetp", "mm", "b")(lambda part, fields: set(part) <= set(fields))
built_in("explode$", "l", "m")(lambda text: tuple(fields_in(text)))
built_in("implode$", "m", "l")(lambda fields: String(_imploded(fields)))
built_in("union$", "|m+", "m")(lambda *sets: tuple(dict.fromkeys(flat(*sets))))


def _imploded(fields: Multifield) -> str:
    return " ".join(written(field, escape=isinstance(field, String)) for field in fields)


@built_in("intersection$", "|m+", "m")
def _intersection(first: Multifield = (), *others: Multifield) -> Multifield:
    return tuple(x for x in dict.fromkeys(first) if all(x in other for other in others))


@built_in("difference$", "m+", "m")
def _difference(first: Multifield, *others: Multifield) -> Multifield:
    return tuple(x for x in dict.fromkeys(first) if not any(x in other for other in others))


@built_in("member$", "*m")
def _member(wanted: Value, fields: Multifield) -> Value:
    if wanted.__class__ is tuple and len(wanted) != 1:
        for start in range(len(fields) - len(wanted) + 1 if wanted else 0):
            if fields[start : start + len(wanted)] == wanted:
                return start + 1, start + len(wanted)
        return "FALSE"
    wanted = single(wanted)
    return fields.index(wanted) + 1 if wanted in fields else "FALSE"


@built_in("replace$", "mii*+", "m")
def _replace(fields: Multifield, first: int, last: int, *new: Value) -> Multifield:
    if not 1 <= first <= last <= len(fields):
        raise InputError(f"fields {first} to {last} are not within 1 to {len(fields)}")
    return _create(fields[: first - 1], *new, fields[last:])


@built_in("insert$", "mi*+", "m")
def _insert(fields: Multifield, before: int, *new: Value) -> Multifield:
    if before < 1:
        raise InputError(f"fields count from 1, so there is no field {before}")
    return _create(fields[: before - 1], *new, fields[before - 1 :])


@built_in("replace-member$", "m**+", "m")
def _replace_member(fields: Multifield, new: Value, *old: Value) -> Multifield:
    runs, kept, at = [run for run in map(flat, old) if run], [], 0
    while at < len(fields):
        run = next((run for run in runs if fields[at : at + len(run)] == run), ())
        kept.append(new if run else fields[at])
        at += len(run) or 1
    return _create(*kept)


built_in("delete$", "mii", "m")(lambda fields, first, last: _replace(fields, first, last))
built_in("delete-member$", "m*+", "m")(lambda fields, *old: _replace_member(fields, (), *old))
