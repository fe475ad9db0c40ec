"""Weka's ARFF, with dense rows."""

import re
from os import PathLike

from tonttu.core import InputError, Place, did_you_mean
from tonttu.core.numbers import NUMBER
from tonttu.trees._csv import Cell, Row, check_shape

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")


def parse(text: str, path: str | PathLike[str]) -> dict[str, list[Cell]]:
    """Return each attribute's cells."""
    header: list[str] = []
    kinds: list[str | set[str]] = []  # A type, or the values that were declared.
    body: list[Row] | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("%"):
            continue
        if body is not None:
            if line.startswith("{"):
                raise InputError("sparse rows are not supported", Place(path, number))
            body.append(Row(number, _cells(line)))
        elif match := _ATTRIBUTE.fullmatch(line):
            header.append(_unquoted(match[1]))
            kinds.append(_kind(match[2], Place(path, number)))
        elif line.lower().startswith("@data"):
            body = []
        elif not line.lower().startswith("@relation"):
            raise InputError("expected @relation, @attribute or @data", Place(path, number))
    table: dict[str, list[Cell]] = {}
    check_shape(header, body or [], Place(path))
    for at, (kind, name) in enumerate(zip(kinds, header, strict=True)):
        typed = table[name] = list[Cell]()
        for number, cells in body or ():
            if (cell := cells[at]) == "?":
                typed.append(None)
            elif isinstance(kind, set) and cell not in kind:
                fault = f"{name!r} has no value {cell!r}.{did_you_mean(cell, sorted(kind))}"
                raise InputError(fault, Place(path, number))
            elif kind == "numeric" and not NUMBER.fullmatch(cell):
                raise InputError(f"{name!r} is numeric, but holds {cell!r}", Place(path, number))
            else:
                typed.append(float(cell) if kind == "numeric" else cell)
    return table


def _kind(written: str, place: Place) -> str | set[str]:
    if written.startswith("{"):
        return set(_cells(_uncommented(written[1:]).rstrip().removesuffix("}")))
    if (kind := written.split()[0].lower()) not in ("string", "numeric", "real", "integer"):
        raise InputError(f"the type {kind!r} is not supported", place)
    return "string" if kind == "string" else "numeric"


def _cells(line: str) -> list[str]:
    line = _uncommented(line).strip()
    cells = _CELL.findall(line)
    return [*map(_unquoted, line.split("\t") if len(cells) == 1 else cells)]


def _uncommented(line: str) -> str:
    return re.sub(rf"({_QUOTED}|\\.)|%.*", r"\1", line)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell
