"""What a section of the page is made of.

To add one, write a module in `sections/` and a template, and list it in `sections/__init__.py`.
All pages lie side by side and link to each other relatively, so any base path works.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from tonttu.core import InputError, did_you_mean
from tonttu.live.service import Service

_F = TypeVar("_F")


def link(page: str, **query: object) -> str:
    """Return a page's relative address. Names go in the query, where any text is safe.

    >>> link("room", name="../hall & stairs", kind=None)
    './room?name=..%2Fhall+%26+stairs'
    """
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"./{page}?{urlencode(given)}" if given else f"./{page}"


@dataclass(frozen=True, slots=True)
class Visit:
    """One request: the service, and the fields of its query or its form."""

    service: Service
    fields: Mapping[str, list[str]]

    def text(self, key: str) -> str:
        """Return a field, or "" if it was not sent."""
        return self.fields.get(key, [""])[-1]

    def texts(self, key: str) -> list[str]:
        """Return the values of a field that repeats, as checkboxes do, without empty ones."""
        return list(dict.fromkeys(filter(None, self.fields.get(key, ()))))

    def choice(self, key: str, choices: Collection[str], what: str) -> str:
        """Return a field that must name one of `choices`, each of which is a `what`."""
        if (text := self.text(key)) not in choices:
            raise InputError(
                f"there is no {what} {text[:200]!r}.{did_you_mean(text[:200], choices)}"
            )
        return text

    def number(self, key: str, label: str) -> float | None:
        """Return a number, or None for an empty field. A whole number is an `int`."""
        if not (text := self.text(key).strip()):
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e15:
            raise InputError(f"{label} should be a number, such as 2.5, not {text[:40]!r}")
        return int(number) if number.is_integer() else number


class Done(NamedTuple):
    """What an action did, and the `link` to go to. By default that is the form's own page."""

    text: str
    then: str = ""


Show = Callable[[Visit], Awaitable[Mapping[str, Any]]]
Act = Callable[[Visit], Awaitable[Done]]


@dataclass(frozen=True, slots=True)
class Section:
    """An entry of the menu, which leads to the first of its pages.

    A `TonttuError` from any of its functions is shown to the owner.
    """

    title: str
    shown: Callable[[Service], bool] = lambda _: True
    waiting: Callable[[Service], int] = lambda _: 0  # A count to show beside the title.
    pages: dict[str, Show] = field(default_factory=dict)
    actions: dict[str, Act] = field(default_factory=dict)
    calls: dict[tuple[str, str], Show] = field(default_factory=dict)

    def page(self, path: str) -> Callable[[Show], Show]:
        """Serve GET `path` as `templates/PATH.html`, filled with what the function returns."""
        return _keeper(self.pages, path)

    def action(self, path: str) -> Callable[[Act], Act]:
        """Run the function when a form, made by the macro `form(path)`, is sent."""
        return _keeper(self.actions, path)

    def api(self, method: str, path: str) -> Callable[[Show], Show]:
        """Answer `/api/PATH` with what the function returns, as JSON."""
        return _keeper(self.calls, (method, path))


def _keeper(table: dict[Any, _F], key: object) -> Callable[[_F], _F]:
    def keep(function: _F) -> _F:
        table[key] = function
        return function

    return keep
