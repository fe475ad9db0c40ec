"""The Bayesian Interchange Format, version 0.15, as bnlearn, JavaBayes and aGrUM write it."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike

import numpy as np

from tonttu.core import InputError, Limit, ModelError, Place
from tonttu.networks.nodes import (
    PARENTS,
    Floats,
    Node,
    Variable,
    given,
    unknown_state,
    unknown_variable,
)

ALL_TABLES = Limit("entries in its tables", 2**26)  # One 'default' row can fill a table.

_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_QUOTED = r'"[^"\n]*+"'
_SPACE = re.compile(rf"(?:\s++|{_COMMENT})*+")
_COMMENTS = re.compile(rf"({_QUOTED})|{_COMMENT}")
_ITEM = re.compile(rf'{_QUOTED}|[^",|]+')


def _until(end: str) -> str:
    """Return a pattern that captures all before `end`, which quotes and comments can hide."""
    return rf'((?:[^"/;{{}}{end}]++|{_QUOTED}|{_COMMENT}|/(?!\*))*+)'


def _pattern(*parts: str) -> re.Pattern[str]:
    return re.compile(_SPACE.pattern.join([*parts, ""]), re.IGNORECASE)


_NETWORK = _pattern(r"network\b", _until(""), "{")
_VARIABLE = _pattern(r"variable\b", _until(""), "{")
_PROBABILITY = _pattern("probability", r"\(", _until(")"), r"\)", "{")
_TYPE = _pattern("type", "discrete", r"\[", r"(\d{1,9})", r"\]", "{", _until(""), "}", ";?")
_PROPERTY = _pattern(rf"property\b(?:{_QUOTED}|[^;])*+;")
_ROW = _pattern(rf"(?:(table|default)\b|\({_until(')')}\)){_until('(')};")
_END = _pattern("}", ";?")


def parse(text: str, path: str | PathLike[str]) -> tuple[list[Node], dict[str, Place]]:
    """Return the variables of a BIF text, and where the table of each is."""
    reader = _Reader(text, path)
    states: dict[str, list[str]] = {}
    places: dict[str, Place] = {}
    blocks: dict[str, tuple[list[str], list[re.Match[str]]]] = {}
    while reader.at < len(text):
        place = reader.place(reader.at)
        if reader.take(_NETWORK):
            reader.body(_PROPERTY, "'property ...;'")
        elif head := reader.take(_VARIABLE):
            if (name := _name(head[1])) in states:
                raise ModelError(f"the variable {name!r} is declared twice", place)
            types = reader.body(_TYPE, "'type discrete [ 2 ] { on, off };'")
            if len(types) != 1:
                raise InputError(f"{name!r} needs one 'type', but has {len(types)}", place)
            states[name] = _names(types[0][2], count := int(types[0][1]))
            if len(states[name]) != count:
                fault = f"{name!r} is said to have {count} states, but lists {len(states[name])}"
                raise ModelError(fault, place)
            if not count or len(set(states[name])) < count:
                raise ModelError(f"{name!r} needs states that all differ, and at least one", place)
            places.setdefault(name, place)
        elif head := reader.take(_PROBABILITY):
            whole = _name(head[1])
            name, *parents = [whole] if whole in states else _names(head[1]) or [""]
            if name in blocks:
                raise ModelError(f"{name!r} has two 'probability' blocks", place)
            blocks[name] = parents, reader.body(_ROW, "'table 0.2, 0.8;', '(on) 0.2, 0.8;'")
            places[name] = place
        else:
            raise reader.expected("'variable NAME {' or 'probability ( NAME | PARENTS ) {'")
    total = 0
    for name, (parents, _) in blocks.items():
        for used in (name, *parents):
            if used not in states:
                raise ModelError(unknown_variable(used, states), places[name])
        PARENTS.check(len(parents), places[name])
        total += math.prod(len(states[axis]) for axis in (name, *parents))
        ALL_TABLES.check(total, places[name])
    for name in states:
        if name not in blocks:
            raise ModelError(f"{name!r} has no 'probability' block", places[name])
    variables: list[Node] = []
    for name in states:
        parents, rows = blocks[name]
        table = _table(name, parents, rows, states, reader, places[name])
        variables.append(Variable(name, states[name], table, parents))
    return variables, places


def text(variables: Mapping[str, Variable]) -> str:
    """Return BIF that reads back to the same digits."""
    lines = ["// Bayesian Interchange Format, version 0.15", "network unknown {", "}"]
    words = {name: [*map(_word, variable.states)] for name, variable in variables.items()}
    for name, states in words.items():
        kind = f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
        lines += [f"variable {_word(name)} {{", kind, "}"]
    for name, variable in variables.items():
        above = ", ".join(map(_word, variable.parents))
        lines.append(f"probability ( {_word(name)}{f' | {above}' if above else ''} ) {{")
        combinations = itertools.product(*(words[parent] for parent in variable.parents))
        rows = variable.table.reshape(-1, len(variable.states)).tolist()
        for combination, row in zip(combinations, rows, strict=True):
            start = f"({', '.join(combination)})" if above else "table"
            lines.append(f"  {start} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join([*lines, ""])


def floats(listed: str) -> list[float]:
    """Return the numbers in a table's text, or raise `InputError` without a place."""
    try:
        return [*map(float, listed.replace(",", " ").split())]
    except ValueError as error:
        raise InputError(f"{str(error).partition(': ')[2][:40]} is not a number") from None


def comma_hint(listed: str) -> str:
    """Return what to add to a wrong count of numbers, if decimal commas seem to be its cause."""
    return "; write them with decimal points" * bool(re.search(r"(?<![\d.])0,\d+(\s|$)", listed))


class _Reader:
    def __init__(self, text: str, path: str | PathLike[str]) -> None:
        self.text, self.path, self.at = text, path, 0
        self._counted, self._line = 0, 1
        self.take(_SPACE)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def body(self, statement: re.Pattern[str], example: str) -> list[re.Match[str]]:
        """Return a block's statements, without its properties."""
        found = []
        while True:
            if match := self.take(statement):
                found.append(match)
            elif self.take(_END):
                return found
            elif not self.take(_PROPERTY):
                raise self.expected(f"a line such as {example} or '}}'")

    def place(self, offset: int) -> Place:
        if offset < self._counted:
            self._counted, self._line = 0, 1
        self._line += self.text.count("\n", self._counted, offset)
        self._counted = offset
        return Place(self.path, self._line)

    def expected(self, what: str) -> InputError:
        line = self.text[self.at : self.at + 60].partition("\n")[0]
        found = repr(line) if line else "the end of the file"
        return InputError(f"expected {what}, but found {found}", self.place(self.at))


def _table(
    name: str,
    parents: list[str],
    rows: Iterable[re.Match[str]],
    states: Mapping[str, list[str]],
    reader: _Reader,
    place: Place,
) -> Floats:
    """Return the rows of a 'probability' block in order, whichever order they came in."""
    count, width = math.prod(len(states[parent]) for parent in parents), len(states[name])
    numbered = [{state: at for at, state in enumerate(states[parent])} for parent in parents]
    found: dict[int | str, list[float]] = {}
    for row in rows:
        try:
            key: int | str = row[1].lower() if row[1] else _row_number(row[2], parents, numbered)
            if key in found:
                raise ModelError(f"{name!r} has the row {row[1] or _name(row[2])!r} twice")
            found[key] = values = floats(_bare(row[3]))
            if len(values) != (needed := count * width if key == "table" else width):
                fault = f"{name!r} needs {needed} numbers here, but has {len(values)}"
                raise ModelError(fault + comma_hint(row[3]))
        except InputError as error:
            error.place = reader.place(row.start())
            raise
    table = np.empty((count, width))
    if "table" in found:  # In this form alone, the variable's own state changes slowest.
        table[:] = np.reshape(found["table"], (width, count)).T
    elif "default" in found:
        table[:] = found["default"]
    elif len(found) < count:
        combinations = enumerate(itertools.product(*numbered))
        missing = next(combination for at, combination in combinations if at not in found)
        raise ModelError(f"{name!r} has no row{given(parents, missing)}", place)
    if listed := [key for key in found if isinstance(key, int)]:
        table[listed] = [found[key] for key in listed]
    return table


def _row_number(listed: str, parents: list[str], numbered: list[dict[str, int]]) -> int:
    row = 0
    try:  # Nearly every row is plain names between commas.
        for word, numbers in zip(listed.split(","), numbered, strict=True):
            row = row * len(numbers) + numbers[word.strip()]
        return row
    except (KeyError, ValueError):
        combination, row = _names(listed, len(parents)), 0
    if len(combination) != len(parents):
        raise ModelError(
            f"the row ({_bare(listed).strip()}) must name a state of each of {parents}"
        )
    for parent, state, numbers in zip(parents, combination, numbered, strict=True):
        if state not in numbers:
            raise ModelError(unknown_state(parent, state, list(numbers)))
        row = row * len(numbers) + numbers[state]
    return row


def _bare(listed: str) -> str:
    return _COMMENTS.sub(r"\1 ", listed) if "/" in listed else listed


def _name(written: str) -> str:
    return _bare(written).strip().strip('"')


def _names(listed: str, count: int | None = None) -> list[str]:
    """Split a list at its commas, or at its spaces if it has none and is not one name."""
    listed = _bare(listed)
    items: list[str] = [item.strip() for item in _ITEM.findall(listed) if not item.isspace()]
    if len(items) == 1 and count != 1 and '"' not in listed:
        return items[0].split()
    return [item.strip('"') for item in items]


def _word(name: object) -> str:
    word = str(name)
    if '"' in word or not word.isprintable():
        raise InputError(f"BIF cannot hold the name {word!r}; write a .xml file instead")
    return word if re.fullmatch(r"[\w.+<>=-]+", word) else f'"{word}"'
