"""Versioned JSON, in which every model, solution, learner and saved state is kept."""

import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonttu.core.errors import NO_MEMORY, InputError, LimitError, Place, did_you_mean
from tonttu.core.limits import Limit
from tonttu.core.text import read_text, write_files

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

JSON_SIZE = Limit("bytes", 2**28)
_DAMAGE = ValueError, TypeError, LookupError, AttributeError, OverflowError
_HINTS = {  # By the text from where the fault is.
    r"\s*(//|/\*|#)": "JSON has no comments",
    r",?\s*[\]}]": "no comma may come before a closing bracket",
    "['\u2018\u2019\u201c\u201d]": 'text needs straight double quotes, as in "on"',
    r"(?i:true|false|null|none)\b": "write true, false and null in lower case",
    r"\.\d": "a number needs a digit before its point, as in 0.5",
    "\N{NO-BREAK SPACE}": "this is a no-break space, so type it again",
    "```": "remove the lines of ``` around it",
    r"\s*\Z": "the text ends too soon",
}


@dataclass(frozen=True)
class Format:
    """A kind of JSON object, which states its "format" and "version".

    Each way to read it is a context manager. A fault in using the data inside the block comes out
    as an `InputError` with the file's place.

    >>> lamp = Format("tonttu lamp", required=["watts"])
    >>> with lamp.parse(lamp.text({"watts": {}}), "lamp.json") as data:
    ...     data["watts"]["most"]
    Traceback (most recent call last):
    tonttu.core.errors.InputError: lamp.json: is a damaged tonttu lamp ('most' is missing)
    """

    name: str
    required: Collection[str] = ()
    optional: Collection[str] = ()
    version: int = 1  # This is written. Earlier ones are read too, and their reader migrates them.
    size: Limit = JSON_SIZE
    way_out: str = ""  # Ends each message.
    labelled: bool = True  # False lets a file that people type leave out its format and version.

    def data(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return `fields` under the format and version."""
        return {"format": self.name, "version": self.version, **fields}

    def text(self, fields: Mapping[str, Any]) -> str:
        """Return the JSON, with one key on each line. An array's infinities become null."""
        lines = (
            f'  "{key}": {json.dumps(value, default=_plain, ensure_ascii=False)}'
            for key, value in self.data(fields).items()
        )
        data = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
        self.size.check(len(data))  # What is written must open again.
        return data.decode()

    def write(self, path: str | PathLike[str], fields: Mapping[str, Any]) -> None:
        """Write a file whole or not at all."""
        write_files({Path(path): self.text(fields)})

    @contextmanager
    def read(self, path: str | PathLike[str]) -> Iterator[dict[str, Any]]:
        """Give the keys of a file."""
        with self._faults(path):
            yield self._checked(_loaded(read_text(path, limit=self.size), path))

    @contextmanager
    def parse(self, text: str, path: str | PathLike[str] | None = None) -> Iterator[dict[str, Any]]:
        """Give the keys of a text, which errors place in `path`."""
        with self._faults(path):
            self.size.check(len(text))
            yield self._checked(_loaded(text.removeprefix("\ufeff"), path or "<text>"))

    @contextmanager
    def take(self, data: Any) -> Iterator[dict[str, Any]]:
        """Give the keys of what has been parsed already."""
        with self._faults(None):
            yield self._checked(data)

    def _checked(self, data: Any) -> dict[str, Any]:
        assumed = {} if self.labelled else self.data({})
        if not isinstance(data, dict) or (header := assumed | data).get("format") != self.name:
            found = data.get("format") if isinstance(data, dict) else None
            other = f", but a {found!r:.60}" if isinstance(found, str) else ""
            raise InputError(f'is not a JSON object with "format": "{self.name}"{other}')
        if "version" not in header:
            raise InputError(f'needs "version": {self.version}')
        if (version := header["version"]) not in range(1, self.version + 1):
            fault = f"has format version {version!r:.60}, and this release reads {self.version}"
            raise InputError(fault + ", with no quotes" * isinstance(version, str))
        known = ["format", "version", *self.required, *self.optional]
        for key in data:
            if key not in known:
                raise InputError(f"unknown key {key!r:.60}.{did_you_mean(str(key), known)}")
        for key in self.required:
            if key not in data:
                raise InputError(f"the key {key!r} is missing")
        return data

    @contextmanager
    def _faults(self, path: str | PathLike[str] | None) -> Iterator[None]:
        place, ending = Place(path) if path else None, self.way_out and f"; {self.way_out}"
        try:
            yield
        except InputError as error:
            error.fault += ending
            error.place = error.place or place
            raise
        except MemoryError:
            raise LimitError(NO_MEMORY, place) from None
        except RecursionError:
            raise LimitError(f"is nested too deeply{ending}", place) from None
        except _DAMAGE as error:
            raise InputError(
                f"is a damaged {self.name} ({_cause(error)}){ending}", place
            ) from error


def read_numbers(given: Any, what: str, *, null: float | None = None) -> "NDArray[np.float64]":
    """Return nested lists as an array, with `null` in the place of each null."""
    import numpy as np

    from tonttu.core.distributions import numbers

    if null is not None:
        given = np.array(given, object)
        given[given == np.array(None)] = null
        given = given.tolist()
    return numbers(given, what)


def read_name(given: Any) -> Hashable:
    """Return a name that was written as JSON, where a tuple is a list."""
    if isinstance(given, dict):
        raise InputError(f"a name is text, a number or a list of those, not {given!r:.60}")
    return tuple(map(read_name, given)) if isinstance(given, list) else given


def _loaded(text: str, path: str | PathLike[str]) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_distinct)
    except json.JSONDecodeError as error:
        hints = (hint for at, hint in _HINTS.items() if re.compile(at).match(text, error.pos))
        fault = f"not valid JSON: {next(hints, error.msg)}"
        raise InputError(fault, Place(path, error.lineno, error.colno)) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("holds a number with too many digits") from None


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {twice!r} is given twice in one object")
    return found


def _cause(error: Exception) -> str:
    if hasattr(error, "errors"):  # Pydantic lists every fault, over many lines.
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]


def _plain(value: object) -> Any:
    import numpy as np

    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return (value if finite else np.where(np.isfinite(value), value, np.array(None))).tolist()
    raise InputError(f"{value!r} cannot be saved; use text, numbers or tuples of those")
