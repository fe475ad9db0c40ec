"""The names of states and actions, which can be looked up in constant time."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tonttu.core import InputError, did_you_mean
from tonttu.core.distributions import labels
from tonttu.core.documents import read_name

Names = Sequence[Hashable]


class _Listed(tuple[Hashable, ...]):
    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self)}

    def index(self, value: Any, *_: Any) -> int:
        return self._positions[value]


class Product(Sequence[Hashable]):
    """Every tuple of one name from each part, the last changing fastest. None is stored."""

    def __init__(self, parts: Iterable[Names]) -> None:
        self.parts = tuple(parts)

    def __len__(self) -> int:
        return math.prod(map(len, self.parts))

    def __iter__(self) -> Iterator[Hashable]:
        return itertools.product(*self.parts)

    def __getitem__(self, at: Any) -> Any:
        chosen = range(len(self))[at]
        if isinstance(chosen, range):
            return tuple(self[each] for each in chosen)
        digits = np.unravel_index(chosen, [*map(len, self.parts)])
        return tuple(part[int(digit)] for part, digit in zip(self.parts, digits, strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Product) and self.parts == other.parts

    def __repr__(self) -> str:
        return f"Product({self.parts})"

    def index(self, value: Any, *_: Any) -> int:
        at = 0
        for part, name in zip(self.parts, value, strict=True):
            at = at * len(part) + part.index(name)
        return at


def named(names: int | Iterable[Hashable] | None, what: str, count: int | None = None) -> Names:
    """Return distinct names for `count` things: those given, or else their indices."""
    if isinstance(names, int | np.integer):
        names = range(names)
    if names is not None and not isinstance(names, Sequence):
        names = tuple(names)
    count = len(names or ()) if count is None else count
    if isinstance(names, Product | _Listed) and len(names) == count:
        return names
    checked = labels(names, count, what)
    return checked if isinstance(checked, range) else _Listed(checked)


def read_names(given: Any, what: str, count: int) -> Names:
    """Return `count` names from a JSON list of them, or from their number."""
    if given is None or given == count:
        return range(count)
    if not isinstance(given, list):
        raise InputError(f"{what!r} must list {count} names, not be {given!r}")
    return named([*map(read_name, given)], what, count)


def written_names(names: Names) -> int | list[Hashable]:
    """Return what `read_names` reads."""
    return len(names) if names == range(len(names)) else list(names)


def position(names: Names, name: object, what: str) -> int:
    """Return where `name` is among `names`, or raise `InputError` that calls it a `what`."""
    try:
        return names.index(name.item() if isinstance(name, np.generic) else name)
    except (KeyError, ValueError, TypeError):
        texts = (known for known in itertools.islice(names, 10_000) if isinstance(known, str))
        raise InputError(f"there is no {what} {name!r}.{did_you_mean(str(name), texts)}") from None
