"""A TOML file that can say where each of its keys is, for error messages."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from tonttu.core.errors import InputError, Place
from tonttu.core.limits import Limit
from tonttu.core.text import read_text

TOML_SIZE = Limit("bytes", 2**18)
TOML_DEPTH = Limit("levels of nesting", 32)

_Keys = tuple[str | int, ...]
_STRING = (  # One that is never closed ends with its line or with the text.
    r'"{3}(?:\\[\s\S]|[\s\S])*?(?:"{3,5}|\Z)|"(?:\\.|[^"\\\n])*+"?'
    r"|'{3}[\s\S]*?(?:'{3,5}|\Z)|'[^'\n]*+'?"
)
_TOKEN = re.compile(rf"#.*|{_STRING}|[\w-]+|[\[\]{{}}\n]")
_HINTS = {
    "Invalid statement": "; a line is key = value, a [table] or a # comment",
    "Unescaped '\\'": "; write a path with /, or between 'single quotes'",
    "Invalid hex value": "; write a path with /, or between 'single quotes'",
    "Cannot declare": "; this table is given twice",
    "Invalid value": "; text needs straight quotes around it, and true and false are lower case",
    "Cannot overwrite a value": "; this key is given twice",
    "Expected ']' at the end": '; a name with spaces or accents needs quotes: [table."my name"]',
}


@dataclass(frozen=True)
class TomlFile:
    """A parsed TOML file. `tomllib` keeps no positions, so `place` finds them in the text."""

    path: str | PathLike[str]
    text: str
    data: dict[str, Any]

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "TomlFile":
        """Parse a file, or raise `InputError` with the place of its syntax error."""
        text = read_text(path, limit=TOML_SIZE)
        _check_depth(text, path)
        try:
            return cls(path, text, tomllib.loads(text))
        except ValueError as error:
            fault, _, where = str(error).partition(" (at ")
            position = [*map(int, re.findall(r"\d+", where))] or [text.rstrip().count("\n") + 1, 1]
            hint = next((hint for start, hint in _HINTS.items() if fault.startswith(start)), "")
            line = text.split("\n")[position[0] - 1]
            if "\N{NO-BREAK SPACE}" in line:
                hint = "; this line holds a no-break space, so type its spaces again"
            elif line.startswith("```"):
                hint = "; remove the lines of ``` around it"
            elif re.search(r"=\s*-?\d+,\d+\s*(#|$)", line):
                hint = "; write a number with a decimal point"
            raise InputError(f"not valid TOML: {fault}{hint}", Place(path, *position)) from None

    def place(self, keys: Sequence[str | int]) -> Place:
        """Return where the key or list item at `keys` is, or else its nearest parent."""
        parents = (tuple(map(folded, keys[:depth])) for depth in range(len(keys), 0, -1))
        offset = next((self._offsets[key] for key in parents if key in self._offsets), 0)
        line = self.text.count("\n", 0, offset) + 1
        return Place(self.path, line, offset - self.text.rfind("\n", 0, offset))

    @cached_property
    def _offsets(self) -> dict[_Keys, int]:
        offsets: dict[_Keys, int] = {}
        table: _Keys = ()
        for source, words in _statements(self.text):
            is_header = source.lstrip().startswith("[")
            at, keys = 0, table
            for keys, word in _walk(tomllib.loads(source), () if is_header else table):
                found = (i for i in range(at, len(words)) if words[i][0].strip("\"'") == word)
                if (index := next(found, None)) is None:
                    break  # It is spelled with escapes, so its parent's place must do.
                offsets.setdefault(tuple(map(folded, keys)), words[index].start())
                at = index + 1
            table = keys if is_header else table
        return offsets


def folded(key: Any) -> Any:
    """Return a key in lower case, with underscores for its hyphens and spaces."""
    return re.sub(r"[-\s]", "_", key.strip().lower()) if isinstance(key, str) else key


def _check_depth(text: str, path: str | PathLike[str]) -> None:
    """Count brackets and a key's dots, on which `tomllib` spends time by their square."""
    brackets = dots = 0
    for token in re.finditer(rf"#.*|{_STRING}|[\[\]{{}}\n.,=]", text):
        brackets += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        dots = dots + 1 if token[0] == "." else 0 if token[0] in "\n,=" else dots
        if brackets + dots > TOML_DEPTH.most:
            TOML_DEPTH.check(brackets + dots, Place(path, text.count("\n", 0, token.start()) + 1))


def _statements(text: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    """Yield each header or assignment of valid TOML, with its tokens."""
    start = depth = 0
    words: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text + "\n"):
        words.append(token)
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth == 0:
            yield text[start : token.end()], words
            start, words = token.end(), []


def _walk(value: Any, keys: _Keys) -> Iterator[tuple[_Keys, str]]:
    """Yield the keys and the strings in lists below `value`, in the order they are written."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*keys, key), key
            yield from _walk(child, (*keys, key))
    elif isinstance(value, list):
        yield from (((*keys, i), item) for i, item in enumerate(value) if isinstance(item, str))
