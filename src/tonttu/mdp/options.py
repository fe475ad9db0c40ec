"""Checks of the options that the solvers here, and those built on them, take."""

import math
from collections.abc import Collection

from tonttu.core import InputError, did_you_mean


def check_name(name: str, known: Collection[str], what: str) -> str:
    """Return `name`, or raise `InputError` if it is not among those known."""
    if not isinstance(name, str) or name not in known:
        hint = did_you_mean(str(name), known) or f" There are {', '.join(known)}"
        raise InputError(f"there is no {what} {name!r}.{hint}")
    return name


def checked_seconds(seconds: float | None) -> float:
    """Return a time limit, which is infinite if there is none."""
    if seconds is not None and not seconds >= 0:
        raise InputError(f"seconds must be 0 or more, not {seconds}")
    return math.inf if seconds is None else seconds
