"""The words of a .pomdp file as an array of codes, so that statements are read all at once."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import count
from os import PathLike

import numpy as np

from tonttu.core import InputError, Place, did_you_mean
from tonttu.pomdp._entries import ANY
from tonttu.pomdp.model import Floats, Indices

_UNKNOWN = -2
_CHUNK = 2**18  # Characters split at a time, so that their words stay in the processor's cache.


class Words:
    """Each distinct word is interpreted once. A position counts words from the file's start."""

    def __init__(self, text: str, path: str | PathLike[str]) -> None:
        self.path = path
        self._text = re.sub("#.*", "", text).replace(":", " : ")
        self._code: dict[str, int] = defaultdict(count().__next__)
        parts, begin = [], 0
        while begin < len(self._text):
            end = self._text.find("\n", begin + _CHUNK) + 1 or len(self._text)
            words = self._text[begin:end].split()
            parts.append(np.fromiter(map(self._code.__getitem__, words), np.int32, len(words)))
            begin = end
        self.count = sum(map(len, parts))
        # Looking ahead from the last statement finds empty words.
        self.codes = np.concatenate([*parts, np.full(12, self._code[""], np.int32)])
        self.spelled = list(self._code)

    def __getitem__(self, position: int) -> str:
        return self.spelled[int(self.codes[position])]

    def code(self, word: str) -> int:
        """Return a word's code, or -1 if the file lacks it."""
        return self._code.get(word, -1)

    def place(self, position: int) -> Place:
        """Return the line of a word. This is slow, and meant for errors."""
        totals = np.cumsum([len(line.split()) for line in self._text.split("\n")])
        return Place(self.path, int(totals.searchsorted(min(position + 1, self.count))) + 1)

    def error(self, position: int, fault: str) -> InputError:
        """Return an error at a word."""
        return InputError(fault, self.place(position))

    def are_numbers(self, positions: Indices) -> bool:
        """Tell whether all these words are numbers."""
        return bool(np.isfinite(self._numbers[self.codes[positions]]).all())

    def numbers(self, positions: Indices) -> Floats:
        """Return these words as finite numbers."""
        found: Floats = self._numbers[self.codes[positions]]
        if len(wrong := positions[~np.isfinite(found)]):
            raise self.error(wrong[0], f"expected a finite number, but found {self[wrong[0]]!r}")
        return found

    def vocabulary(self, names: Sequence[Hashable]) -> Indices:
        """Return for each code the index that it means among `names`, by name or by number."""
        values = self._numbers
        is_index = (values >= 0) & (values < len(names)) & (values == np.floor(values))
        meanings = np.append(np.where(is_index, values, _UNKNOWN), 0).astype(np.intp)
        if not isinstance(names, range):
            meanings[[self.code(str(name)) for name in names]] = np.arange(len(names))
        meanings[self.code("*")] = ANY
        return meanings

    def indices(
        self, positions: Indices, vocabulary: Indices, names: Sequence[Hashable], kind: str
    ) -> Indices:
        """Return these words as indices among `names`, or as `ANY`."""
        found: Indices = vocabulary[self.codes[positions]]
        if len(wrong := positions[found == _UNKNOWN]):
            word = self[wrong[0]]
            hint = f" They are numbered from 0 to {len(names) - 1}."
            if not isinstance(names, range) and not word.isdecimal():
                hint = did_you_mean(word, map(str, names))
            raise self.error(wrong[0], f"unknown {kind} {word!r}.{hint}")
        return found

    @cached_property
    def _numbers(self) -> Floats:
        return np.fromiter(map(_number, self.spelled), float, len(self.spelled))


def _number(word: str) -> float:
    try:
        return math.nan if "_" in word else float(word)
    except ValueError:
        return math.nan
