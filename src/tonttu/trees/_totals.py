"""Finding a table's rows of sums and means, by checking their figures."""

import math
import re
from collections import Counter
from collections.abc import Callable

from tonttu.core import InputError, Place
from tonttu.trees._cells import rough_number

_SUM = re.compile(
    r"((.{1,40} |sub-?)?totals?|sum|summe|gesamt|summa|somme|suma|totale|totaal|yhteensä)\s?[:=]?",
    re.IGNORECASE,
)
_MEAN = re.compile(r"(average|avg|mean)\s?[:=]?", re.IGNORECASE)


def total_rows(rows: list[list[str]], mark: str, place: Callable[[int], Place]) -> set[int]:
    """Return the rows whose figures all come from the rows above. `mark` is the decimal mark."""
    labels = [next(filter(None, cells), "") for cells in rows]
    uses, totals, start = Counter(labels), set[int](), 0

    def follows(at: int, first: int, *, mean: bool = False, least: int = 1) -> bool:
        figures = {x: y for x, cell in enumerate(rows[at]) if (y := rough_number(cell, mark))}
        for column, figure in figures.items():
            above = (rows[row][column] for row in range(first, at) if row not in totals)
            parts = [x for cell in above if (x := rough_number(cell, mark)) is not None]
            if len(parts) < least or (least > 2 and figure in parts):
                return False
            if not math.isclose(sum(parts) / (len(parts) if mean else 1), figure, rel_tol=5e-3):
                return False
        return bool(figures)

    sums = set(filter(_SUM.fullmatch, uses))
    for at, label in enumerate(labels):
        has_gap, at_end = "" in rows[at], at >= len(rows) - 3
        if label in sums:
            if follows(at, start, least=2 - has_gap) or (at_end and follows(at, 0, least=2)):
                totals.add(at)
            elif at == len(rows) - 1 and has_gap and uses[label] == 1:
                fault = f"the row {label!r} does not add up; if it is no data, delete it"
                raise InputError(fault, place(at))
            else:  # It is a name like any other.
                sums.remove(label)
                totals -= {row for row in totals if labels[row] == label}
            start = at + 1
        elif at_end and has_gap and uses[label] == 1:
            if _MEAN.fullmatch(label):
                totals |= {at} if follows(at, 0, mean=True, least=2) else set()
            elif at == len(rows) - 1 and rough_number(label, mark) and follows(at, 0, least=3):
                totals.add(at)
    return totals
