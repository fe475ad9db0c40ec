"""The text logs of the CASAS smart homes (Washington State University), in local time."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np

from tonttu.core import InputError, Place
from tonttu.core.sheets import head, is_empty
from tonttu.home.history.clocks import to_utc
from tonttu.home.history.model import Rows
from tonttu.home.history.source import Column, Found, Request, blocks, check_years, plain_states
from tonttu.home.history.stamps import Stamps, all_iso

_ROW = re.compile(
    r" *+(\w.{4,18}?\d[T ] *+\d\d?[:.][\d:.,]++(?: ?[AaPp][Mm]\b)?(?:Z|[-+][\d:]+)?) ++(\S+ +\S.*)"
)
_WORDS = {"on", "off", "open", "close", "closed", "true", "false", "present", "absent"}
_NUMBER = re.compile(r"-?[\d.,]+")
_OPENING = {"open", "close", "closed"}


def read_casas(text: str, request: Request) -> Found | None:
    """Return the log's rows, or None if it does not begin like one. Activity labels are ignored.

    A row is a date, a time, one to three names and a value. The names, joined by dots, are its id.
    """
    start = [line[:4096] for line in head(text)]
    by_commas = any(re.search(r'\d\d[^;\t]{0,12}, ?"?[A-Za-z]', line) for line in start)
    by_semicolons = any(";" in line for line in start)
    to_spaces = str.maketrans(dict.fromkeys('\t;"\ufeff\xa0' + "," * by_commas, " "))
    start = [line.translate(to_spaces) for line in start]
    samples = [match[2].split() for match in map(_ROW.match, start) if match]
    places = Counter(map(_value_at, samples))
    if not places or not (usual := places.most_common(1)[0][0]):
        return None
    # A line that begins with a digit is data, so that a broken first row is not taken for a title.
    title = next(n for n, line in enumerate(start) if _ROW.match(line) or line[:1].isdigit())

    @lru_cache(maxsize=4096)
    def reading(rest: str) -> tuple[str, str]:
        words = rest.split()
        value_at = _value_at(words) or usual
        return ".".join(words[:value_at]).lower(), "".join(words[value_at : value_at + 1])

    entities, states, stamps = Column(), Column(), Stamps(request.path)
    for first, lines in blocks(text, title, request):
        numbers, times, ids, values = [], [], [], []
        for number, line in enumerate("\n".join(lines).translate(to_spaces).split("\n"), first):
            match = _ROW.match(line)
            entity, value = reading(match[2]) if match else ("", "")
            if match and value:
                numbers.append(number)
                times.append(match[1])
                ids.append(entity)
                values.append(value)
            elif not (is_empty([line]) or line.startswith("#")):
                fault = f"expected a date, a time, a sensor and a value, not {line.strip()[:60]!r}"
                raise InputError(fault, Place(request.path, number))
        entities.extend(ids)
        states.extend(values)
        stamps.extend(times, numbers, iso=all_iso(times))

    # Unwanted rows stay until here, because they too show where the clock stepped back.
    milliseconds, zoned, line_numbers = stamps.finish()
    check_years(milliseconds, line_numbers, request.path)
    milliseconds[~zoned] = to_utc(milliseconds[~zoned], request.zone)
    entity_codes, seen = entities.finish()
    separator = "," if by_commas else ";" if by_semicolons else " "
    state_codes, names = plain_states(states, separator, line_numbers, request.path)
    opening = np.array([name.lower() in _OPENING for name in names], bool)[state_codes]
    share = np.bincount(entity_codes, opening) / np.bincount(entity_codes)
    classes = {seen[code]: "door" for code in np.flatnonzero(share > 0.9)}
    wanted = [request.wanted(entity, classes.get(entity, "")) for entity in seen]
    keep = np.array(wanted, bool)[entity_codes]
    causes = np.zeros(keep.sum(), np.int8)
    rows = Rows(milliseconds[keep], entity_codes[keep], seen, state_codes[keep], names, causes)
    return Found(rows, line_numbers[keep], seen, classes, {})


def _value_at(words: list[str]) -> int:
    """Return where a row's value is, after its names, or 0. A name may end in a number."""
    is_value = [word.lower() in _WORDS or bool(_NUMBER.fullmatch(word)) for word in words[:4]]
    for at in range(1, len(is_value)):
        if is_value[at] and not (words[at].isdecimal() and any(is_value[at + 1 : at + 2])):
            return at
    return 0
