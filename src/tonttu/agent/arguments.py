"""Checks on arguments whose mistakes would otherwise leave an agent silently deaf."""

from typing import TypeVar

from tonttu.core import InputError

Items = TypeVar("Items")


def several(items: Items) -> Items:
    """Return `items`, unless it is one string, which would count as its letters."""
    if isinstance(items, str):
        raise InputError(f"a list is needed, such as [{items!r}], not the bare text {items!r}")
    return items


def duration(seconds: float) -> float:
    """Return `seconds`, unless it is negative or not a number."""
    if not seconds >= 0:
        raise InputError(f"seconds must be zero or more, not {seconds}")
    return seconds
