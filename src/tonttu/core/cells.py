"""Writing users' text into a CSV file so that it stays text."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]\d+)?")


def csv_cell(text: str) -> str:
    """Return `text` as one CSV cell that no spreadsheet takes for a formula.

    >>> print(*map(csv_cell, ["-3.5", "=1+1", 'the "snug", upstairs']))
    -3.5 '=1+1 "the ""snug"", upstairs"
    """
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
