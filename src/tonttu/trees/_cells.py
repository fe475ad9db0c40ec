"""The cells of one column of a CSV file, as numbers or as text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from string import ascii_letters
from typing import NamedTuple

from tonttu.core import InputError, Place
from tonttu.core.numbers import NUMBER, decimal_marks, plain_numbers
from tonttu.core.sheets import is_missing

Cell = str | float | None

_NO_NUMBER = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "none", "unknown", "unavailable"}
_WITH_UNIT = re.compile(
    r"(-?)([$€£¥]?) ?(.*\d[)-]?)\s?(?!(?i:[ap]m|st|nd|rd|th)$)([^\d\s()/.,-][^\d\s]{0,5}|)"
)


def is_blank(cell: str) -> bool:
    """Tell whether a cell would be missing in a column of numbers."""
    return is_missing(cell) or cell.lower() in _NO_NUMBER


def rough_number(cell: str, mark: str = ".") -> float | None:
    """Return a cell's number without its unit, or None. `mark` is the guess at a decimal mark."""
    return _measure(cell, mark).rough


def unit_of(cell: str) -> str | None:
    """Return the unit of a number, which may be "", or None if the cell is no number."""
    rough, _, unit = _measure(cell)
    return None if rough is None else unit


def marks_in(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that are certain among cells, which may have units."""
    return decimal_marks(_measure(cell).bare for cell in cells)


def typed(
    name: str, cells: list[str], separator: str, marks: set[str], place: Callable[[int], Place]
) -> list[Cell]:
    """Return a column's values. `marks` are the file's decimal marks, and `place` finds a row."""
    counts = Counter(cells)
    known = {cell: _measure(cell) for cell in counts if not is_blank(cell)}
    numbers = {cell: each for cell, each in known.items() if each.rough is not None}
    units = Counter(each.unit for each in numbers.values())
    usual = max(units, key=units.__getitem__, default="")
    odd = [cell for cell in known if cell not in numbers or known[cell].unit != usual]
    # A few codes such as "12a" or "3-", or "5 or more" among them, are names and not measurements.
    is_measured = len(numbers) > 10 or any((each.rough or 0) % 1 for each in numbers.values())
    is_plain = not (usual or any(cell.endswith((")", "-")) for cell in known))
    if known and not odd and (is_measured or is_plain):
        order, bare = list(known), [each.bare for each in known.values()]
        plain = plain_numbers(bare, separator, lambda at: place(cells.index(order[at])), marks)
        return [*map(dict(zip(order, map(float, plain), strict=True)).get, cells)]
    has_two_units = len(units) == 2 and not set(units) <= {*ascii_letters}
    if is_measured and has_two_units and len(numbers) == len(known):
        other = next(cell for cell in known if cell not in odd)
        fault = f"column {name!r} has both {other!r} and {odd[0]!r}; give it one unit"
        raise InputError(fault, place(cells.index(odd[0])))
    # Among codes, a word that comes only once is a slip.
    is_slip = len(odd) == 1 == counts[odd[0]] and not (usual or odd[0][0].isdigit())
    if (odd and is_measured and len(known) > 4 * len(odd)) or (is_slip and units[""] >= 2):
        fault = f"column {name!r} holds numbers, but {odd[0]!r} is not one"
        raise InputError(fault, place(cells.index(odd[0])))
    return [*map(_usual_spellings(cell for cell, _ in counts.most_common()).get, cells)]


class _Measure(NamedTuple):
    rough: float | None
    bare: str  # The number as it was spelled.
    unit: str


def _measure(cell: str, mark: str = ".") -> _Measure:
    if mark == "." and NUMBER.fullmatch(cell):
        return _Measure(float(cell), cell, "")
    if not (match := _WITH_UNIT.fullmatch(cell) if len(cell) < 60 else None):
        return _Measure(None, cell, "")
    [plain] = plain_numbers([bare := match[1] + match[3]], "", lambda _: Place(""), mark)
    return _Measure(float(plain) if NUMBER.fullmatch(plain) else None, bare, match[2] + match[4])


def _usual_spellings(commonest_first: Iterable[str]) -> dict[str, str]:
    """Map each cell to the first that differs only in case, spaces or how accents are stored."""
    usual: dict[tuple[str, ...], str] = {}
    return {
        cell: usual.setdefault(tuple(unicodedata.normalize("NFC", cell).casefold().split()), cell)
        for cell in commonest_first
        if not is_missing(cell)
    }
