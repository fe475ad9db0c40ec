"""Reading a table from CSV or ARFF."""

import re
from os import PathLike

from tonttu.core import Limit, blamed_on, read_text
from tonttu.trees import _arff, _csv

SIZE = Limit("bytes", 2**28)


def read_table(path: str | PathLike[str]) -> dict[str, list[_csv.Cell]]:
    """Return each column's cells: numbers, text, and None where a value is missing."""
    with blamed_on(path):
        text = read_text(path, limit=SIZE)
        is_arff = re.search(r"(?im)^[^\S\n]*+@attribute\s", text)
        return _arff.parse(text, path) if is_arff else _csv.parse(text, path)
