"""One spelling for each state, whoever wrote it."""

import re
import unicodedata

from tonttu.core.sheets import is_missing

ON, OFF, UNAVAILABLE = "on", "off", "unavailable"
BINARY_DOMAINS = ("binary_sensor.", "light.", "switch.", "input_boolean.")

_WORDS = {
    **dict.fromkeys(["on", "open", "true", "yes", "present", "detected"], ON),
    **dict.fromkeys(["off", "close", "closed", "false", "no", "absent", "clear"], OFF),
    **dict.fromkeys(["unavailable", "unknown", "none"], UNAVAILABLE),
}
_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.ASCII)


def normal_state(text: str) -> str:
    """Return the one spelling of a state.

    >>> [normal_state(text) for text in ["OPEN", "FALSE", "unknown", "021.50", "1.2E+03", "Heat"]]
    ['on', 'off', 'unavailable', '21.5', '1200', 'heat']
    """
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if _NUMBER.fullmatch(text):
        return f"{float(text) + 0.0:.15g}"  # A spreadsheet keeps 15 digits. Adding 0 unsigns -0.
    return UNAVAILABLE if is_missing(text) else _WORDS.get(text, text)
