"""CLIPS values as Python objects, and their passage to and from text and the host.

Inside the engine a symbol is a `str`, a multifield is a tuple, and "no value" is `None`. Strings
and whole floats have types of their own, so that `==` and hashing tell `"a"` from `a` and `1.0`
from `1`, as CLIPS does.
"""

import re
import sys
from collections.abc import Hashable
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias

from tonttu.core import InputError

Value: TypeAlias = Any

ATOM = r'[^\s();"&|~][^\s();"&|~<]*+|[&|~]'
FIELD = re.compile(rf'"(?:[^"\\]|\\.)*+"|{ATOM}|[()]', re.DOTALL)
INTEGERS = range(-(2**63), 2**63)
_NUMBER = re.compile(r"[+-]?(?:([0-9]+)|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FOR_HOST = {"TRUE": True, "FALSE": False, "nil": None}


class String(str):
    """A CLIPS string, which no symbol equals. A plain `str` stands for a symbol.

    >>> String("on") == "on"
    False
    """

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other.__class__ is String and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Whole(float):
    """A float with no fraction, as facts hold it. No integer equals it."""

    __slots__ = ()
    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, float) and float.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Address:
    """A value that stands for itself, inside the engine and out: a fact."""

    __slots__ = ("index",)
    index: int


FLOATS = frozenset({float, Whole})
NUMBERS = FLOATS | {int}
LEXEMES = frozenset({str, String})


def same(one: Value, other: Value) -> bool:
    """Tell whether two values are equal in type and content."""
    return bool(one == other) and isinstance(one, float) == isinstance(other, float)


def single(value: Value) -> Value:
    """Return a computed value as a single slot holds it."""
    kind = value.__class__
    if kind is float:
        return Whole(value) if value.is_integer() else value
    if kind is tuple:
        if len(value) != 1:
            raise InputError(f"a single slot cannot hold the multifield {written(value)}")
        return value[0]
    return "nil" if value is None else value


def flat(*values: Value) -> tuple[Value, ...]:
    """Return the values as one multifield."""
    fields: list[Value] = []
    for value in values:
        kind = value.__class__
        if kind is tuple:
            fields += value
        elif value is not None:
            fields.append(single(value) if kind is float else value)
    return tuple(fields)


@lru_cache(maxsize=4096)
def read_atom(word: str) -> Value:
    """Return the value that an atom spells.

    >>> [read_atom(word) for word in ("07", "1e2", "1st", '"a b"')]
    [7, 100.0, '1st', 'a b']
    """
    if word[0] == '"':
        return String(_ESCAPE.sub(r"\1", word[1:-1]))
    number = _NUMBER.fullmatch(word)
    if not number:
        return sys.intern(word)
    if not number[1]:
        return single(float(word))
    if len(word) > 100 or int(word) not in INTEGERS:
        raise InputError(f"the integer {word[:30]} does not fit in 64 bits")
    return int(word)


def printed(value: Value) -> str:
    """Return a value as `printout` shows it."""
    return str(value) if isinstance(value, str) else written(value)


def written(value: Value, *, escape: bool = False) -> str:
    """Return a value as a fact shows it. With `escape`, strings and floats read back exactly."""
    if isinstance(value, String):
        text = value.replace("\\", "\\\\").replace('"', '\\"') if escape else value
        return f'"{text}"'
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, float):
        text = repr(value) if escape else f"{value:.15g}"
        return text if "." in text or "e" in text or "n" in text else text + ".0"
    if isinstance(value, tuple):
        return f"({' '.join(written(item, escape=escape) for item in value)})"
    if isinstance(value, Address):
        return f"<Fact-{value.index}>"
    return "" if value is None else f"<{value!r}>"


def from_python(value: object) -> Value:
    """Return the host's value as a fact holds it."""
    kind = value.__class__
    if kind is int or kind is str or kind is String:
        return value
    if kind is float:
        return single(value)
    if value is None:
        return "nil"
    if kind.__name__ == "bool":  # NumPy has one too.
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else single(float(value))
    if isinstance(value, list | tuple):
        return flat(*map(from_python, value))
    if not isinstance(value, Hashable):
        raise InputError(f"a {kind.__name__} can change, so it cannot be a value in a rule or fact")
    return value


def to_python(value: Value) -> Any:
    """Return a value as the host sees it: with plain strings and floats, booleans and `None`."""
    kind = value.__class__
    if kind is str:
        return _FOR_HOST.get(value, value)
    if kind is Whole:
        return float(value)
    if kind is String:
        return str(value)
    return tuple(map(to_python, value)) if kind is tuple else value
