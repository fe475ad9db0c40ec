"""Building Python functions from generated lines.

Nothing that a user wrote is ever part of a line. A value, name or function is put in the
function's globals under a numbered name, or is read from the rule's constants by number.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType
from typing import Any

from tonttu.rules.model import Site

SITES = "__sites__"


@lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(text, "<tonttu rule>", "exec")


class Source:
    """The lines of one function."""

    def __init__(self, parameters: str) -> None:
        self.lines = [f"def generated({parameters}):"]
        self.site: Site | None = None
        self.depth = 1
        self._sites: list[Site | None] = [None]
        self._globals: dict[str, Any] = {SITES: self._sites}
        self._names: dict[int, str] = {}
        self._temporaries = 0

    def name(self, thing: object) -> str:
        """Return the name by which the lines can reach an object."""
        name = self._names.get(id(thing))
        if name is None:
            name = self._names[id(thing)] = f"g{len(self._names)}"
            self._globals[name] = thing
        return name

    def temporary(self) -> str:
        """Return a new name for a local variable."""
        self._temporaries += 1
        return f"x{self._temporaries}"

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)
        self._sites.append(self.site)

    def insert(self, number: int, text: str) -> None:
        """Put a line at the function's own level, before the line of that number."""
        self.lines.insert(number, " " + text)
        self._sites.insert(number, None)

    def open(self, header: str) -> None:
        """Start a block, which lasts until `depth` is lowered."""
        self.line(header)
        self.depth += 1

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        depth = self.depth
        self.open(header)
        count = len(self.lines)
        yield
        if len(self.lines) == count:
            self.line("pass")
        self.depth = depth

    def function(self) -> Callable[..., Any]:
        exec(_compiled("\n".join(self.lines)), self._globals)
        made: Callable[..., Any] = self._globals.pop("generated")
        return made


def tuple_of(items: list[str]) -> str:
    """Return the source of a tuple."""
    return f"({', '.join(items)},)" if items else "()"


def key_from(items: list[str]) -> str:
    """Return the source of an index's key: a value for one column, and else a tuple."""
    return items[0] if len(items) == 1 else tuple_of(items)
