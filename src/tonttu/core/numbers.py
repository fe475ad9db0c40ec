"""Numbers as a spreadsheet in some locale saved them."""

import re
from collections.abc import Sequence
from pathlib import Path

from tonttu.core.errors import InputError, Place

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_FORMS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def plain_numbers(states: Sequence[str], separator: str, path: Path, text: str) -> list[str]:
    """Respell the numbers among a file's distinct cells with a decimal point and no grouping.

    The file's other numbers, or else its semicolons, tell what "1,234" means.

    >>> plain_numbers(["on", "1.234,5", "1,234"], ";", Path("history.csv"), "")
    ['on', '1234.5', '1.234']
    """
    states = [state.strip().replace("\N{MINUS SIGN}", "-") for state in states]
    fits = [[mark for mark, form in _FORMS.items() if form.fullmatch(state)] for state in states]
    certain = {marks[0] for marks in fits if len(marks) == 1}
    plain = []
    for state, marks in zip(states, fits, strict=True):
        mark = marks[0] if marks else ""
        if len(marks) == 2 and "." in state:
            mark = "," if certain == {","} and separator != "," else "."
        elif len(marks) == 2 and "," in state:
            if len(certain) != 1 and separator != ";":
                raise InputError(
                    f"{state!r} could be {state.replace(',', '')} or {state.replace(',', '.')}; "
                    "save numbers with a decimal point and no grouping",
                    Place(path, text.count("\n", 0, text.find(state)) + 1),
                )
            mark = "." if certain == {"."} else ","
        plain.append(re.sub(rf"[^-+\deE{mark}]", "", state).replace(",", ".") if mark else state)
    return plain
