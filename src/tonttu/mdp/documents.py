"""Versioned JSON files, as models, solutions and learners are kept."""

import json
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tonttu.core import InputError, Limit, Place, did_you_mean, read_text, write_files
from tonttu.core.distributions import numbers
from tonttu.mdp._kernel import Floats
from tonttu.mdp.names import Names, named

VERSION = 1
SIZE = Limit("bytes", 2**28)


@contextmanager
def document(
    path: str | PathLike[str], kind: str, required: Collection[str], optional: Collection[str] = ()
) -> Iterator[dict[str, Any]]:
    """Give the keys of a file whose format is `kind`, and add its place to errors in using them."""
    try:
        data = parse_json(read_text(path, limit=SIZE), path)
        if not isinstance(data, dict) or data.get("format") != kind:
            raise InputError(f'is not a {kind} file, which has "format": "{kind}"')
        if "version" not in data:
            raise InputError(f'needs "version": {VERSION}')
        if data["version"] != VERSION:
            raise InputError(
                f"has format version {data['version']!r}, and this release reads {VERSION}"
            )
        known = ["format", "version", *required, *optional]
        for key in data:
            if key not in known:
                raise InputError(f"unknown key {key!r}.{did_you_mean(key, known)}")
        for key in required:
            if key not in data:
                raise InputError(f"the key {key!r} is missing")
        yield data
    except InputError as error:
        error.place = error.place or Place(path)
        raise
    except RecursionError:
        raise InputError("is nested too deeply", Place(path)) from None


def write_document(path: str | PathLike[str], kind: str, fields: Mapping[str, Any]) -> None:
    """Write a file whole or not at all, with one key on each line. Infinities become null."""
    lines = (
        f'  "{key}": {json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)}'
        for key, value in {"format": kind, "version": VERSION, **fields}.items()
    )
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    SIZE.check(len(data), Place(path))  # What is written must open again.
    write_files({Path(path): data})


def read_numbers(given: Any, what: str, *, null: float | None = None) -> Floats:
    """Return nested lists as an array, with `null` in the place of each null."""
    if null is not None:
        given = np.array(given, object)
        given[given == np.array(None)] = null
        given = given.tolist()
    return numbers(given, what)


def read_name(given: Any) -> Hashable:
    """Return a name that was written as JSON, where a tuple is a list."""
    if isinstance(given, dict):
        raise InputError(f"a name is text, a number or a list of those, not {given!r}")
    return tuple(map(read_name, given)) if isinstance(given, list) else given


def read_names(given: Any, what: str, count: int) -> Names:
    """Return `count` names from a list of them, or from their number."""
    if given is None or given == count:
        return range(count)
    if not isinstance(given, list):
        raise InputError(f"{what!r} must list {count} names, not be {given!r}")
    return named([*map(read_name, given)], what, count)


def written_names(names: Names) -> int | list[Hashable]:
    """Return what `read_names` reads."""
    return len(names) if names == range(len(names)) else list(names)


def parse_json(text: str, path: str | PathLike[str]) -> Any:
    """Return what a JSON text holds. A key that is given twice is refused."""
    try:
        return json.loads(text, object_pairs_hook=_distinct)
    except json.JSONDecodeError as error:
        place = Place(path, error.lineno, error.colno)
        raise InputError(f"not valid JSON: {error.msg}", place) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("holds a number with too many digits") from None


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {twice!r} is given twice in one object")
    return found


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return (value if finite else np.where(np.isfinite(value), value, np.array(None))).tolist()
    raise InputError(f"the name {value!r} cannot be saved; use text, numbers or tuples of those")
