"""A command's value when it is something to do, and not a state to reach."""

from collections.abc import Hashable
from typing import NamedTuple


class Action(NamedTuple):
    """Something that an output is asked to do once, such as to play a tune or show a message.

    >>> print(Action("add_item", (("item", "milk"),)))
    add_item(item='milk')
    """

    name: str
    data: tuple[tuple[str, Hashable], ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.data)})"
