"""The errors that a user can cause. Each gives the place, the fault and the way out."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import NamedTuple

NO_MEMORY = "needs more memory than there is"


class Place(NamedTuple):
    """Where in a file something is. Lines and columns count from 1.

    >>> print(Place("home.toml", 14, 9))
    home.toml:14:9
    """

    file: str | PathLike[str]
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class TonttuError(Exception):
    """The base of every error that Tonttu raises on purpose. It prints as one line."""

    def __init__(self, fault: str, place: Place | None = None) -> None:
        super().__init__(fault, place)
        self.fault = fault
        self.place = place

    def __str__(self) -> str:
        text = f"{self.place}: {self.fault}" if self.place else self.fault
        # The message quotes users' text, which may hold line breaks or terminal escapes.
        return printable(text)


class InputError(TonttuError, ValueError):
    """A file or an argument cannot be used as it is."""


class ModelError(InputError):
    """A model breaks its own definition, as a row of probabilities that sums to 0.9 does."""


class LimitError(InputError):
    """Input is past a stated limit of size, nesting or rate."""


@contextmanager
def blamed_on(path: str | PathLike[str]) -> Iterator[None]:
    """Give this file as the place of any error that has none, and of running out of memory."""
    try:
        yield
    except TonttuError as error:
        error.place = error.place or Place(path)
        raise
    except MemoryError:
        raise LimitError(NO_MEMORY, Place(path)) from None


def printable(text: str, keep: str = "") -> str:
    r"""Return users' text with its line breaks and terminal escapes spelled out, but for `keep`.

    >>> print(printable("hall\x1b[2J"))
    hall\x1b[2J
    """
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to append that names the nearest choice, or "" if none is near.

    >>> "unknown key 'ligths'." + did_you_mean("ligths", ["lights", "motion"])
    "unknown key 'ligths'. Did you mean 'lights'?"
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
