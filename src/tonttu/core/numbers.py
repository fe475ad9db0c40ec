"""Numbers as a spreadsheet in some locale saved them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from tonttu.core.errors import InputError, Place

NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d+)([eE][-+]?\d+)?", re.ASCII)

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}"
_FORMS = {
    mark: re.compile(
        rf"[-+]?(\d++|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_NEGATIVE = re.compile(r"\((\d[^()]*)\)|(\d[^-]*)-|[\N{MINUS SIGN}\N{EN DASH}](\d.*)")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks of those numbers that can be read in one way only."""
    fits = (_marks(_signed(cell)) for cell in cells if "." in cell or "," in cell)
    return {marks[0] for marks in fits if len(marks) == 1}


def plain_numbers(
    cells: Sequence[str], separator: str, place: Callable[[int], Place], nearby: Iterable[str] = ()
) -> list[str]:
    """Respell the numbers among distinct cells with a decimal point and no grouping.

    What "1,234" means is told by the other numbers, or else by the `decimal_marks` that are
    `nearby`, or else by the separator. `place` says where the cell of an index is.

    >>> plain_numbers(["on", "1.234,5", "1,234", "(7)"], ";", lambda _: Place("history.csv"))
    ['on', '1234.5', '1.234', '-7']
    """
    certain = decimal_marks(cells) or set(nearby)
    plain = []
    for index, cell in enumerate(cells):
        marks = _marks(number := _signed(cell))
        mark = marks[0] if marks else ""
        if len(marks) == 2 and ("." in number or "," in number):
            usual = ("," in number) == (separator == ";")
            if len(certain) != 1 and not usual:
                raise InputError(
                    f"{number!r} could be {re.sub('[,.]', '', number)} or "
                    f"{number.replace(',', '.')}; save it with commas between cells, "
                    "a decimal point and no grouping",
                    place(index),
                )
            own = "," if "," in number else "."
            is_plain = own == "." and separator == ","  # As programs write it, in any locale.
            mark = min(certain) if len(certain) == 1 and not is_plain else own
        plain.append(re.sub(rf"[^-+\deE{mark}]", "", number).replace(",", ".") if mark else cell)
    return plain


def _marks(number: str) -> list[str]:
    return [mark for mark, form in _FORMS.items() if form.fullmatch(number)]


def _signed(cell: str) -> str:
    """Return a cell with plain digits and spaces, and with "-" for an accountant's minus."""
    cell = cell.strip()
    if not cell.isascii() and not any(c.isdigit() and not c.isdecimal() for c in cell):  # Not 10².
        cell = unicodedata.normalize("NFKC", cell)
    negative = _NEGATIVE.fullmatch(cell)
    return "-" + "".join(negative.groups("")) if negative else cell
