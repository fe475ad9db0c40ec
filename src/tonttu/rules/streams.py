"""Where `printout` writes and `read` reads."""

import sys
import weakref
from pathlib import Path
from typing import IO

from tonttu.core import InputError
from tonttu.rules.values import FIELD, Value, printed, read_atom

_SPECIAL = {"crlf": "\n", "tab": "\t", "vtab": "\v", "ff": "\f", "cr": "\r", "lf": "\n"}
_ERRORS = ("stderr", "stdwrn", "werror", "wwarning")


def _close_all(files: dict[str, IO[str]]) -> None:
    for file in files.values():
        file.close()


class Streams:
    """The streams by their logical names."""

    def __init__(self, output: IO[str] | None, input: IO[str] | None) -> None:
        self._output, self._input = output, input
        self._files: dict[str, IO[str]] = {}
        self._unread: dict[str, str] = {}
        weakref.finalize(self, _close_all, self._files)  # At exit too, as CLIPS does.

    def write(self, name: Value, text: str) -> None:
        if name != "nil":
            self._stream(name, self._output or sys.stdout).write(text)

    def print(self, name: Value, *values: Value) -> None:
        texts = [_SPECIAL.get(x, x) if x.__class__ is str else printed(x) for x in values]
        self.write(name, "".join(texts))

    def read_line(self, name: Value) -> str | None:
        """Return the next line without its end, or None if there is none."""
        (self._output or sys.stdout).flush()
        line = self._unread.pop(printed(name), "")
        line = line or self._stream(name, self._input or sys.stdin).readline()
        return line.removesuffix("\n") if line else None

    def read(self, name: Value) -> Value:
        """Return the next field. At the terminal, the rest of its line is dropped."""
        while (line := self.read_line(name)) is not None:
            if field := FIELD.search(line):
                if printed(name) in self._files:
                    self._unread[printed(name)] = line[field.end() :] + "\n"
                return read_atom(field[0])
        return "EOF"

    def open(self, path: str, name: Value, mode: str) -> bool:
        if printed(name) in self._files:
            raise InputError(f"the name {printed(name)!r} is in use for another file")
        path, mode = str(path), str(mode)
        if mode not in ("r", "w", "a", "r+", "w+", "a+"):
            raise InputError(f"a file is opened with r, w or a, not {mode!r}")
        try:
            self._files[printed(name)] = Path(path).open(mode, encoding="utf-8")  # noqa: SIM115
        except OSError:
            return False
        return True

    def close(self, name: Value = None) -> bool:
        """Close one file or all of them, and tell whether any was open."""
        names = [key for key in self._files if name is None or key == printed(name)]
        for key in names:
            self._files.pop(key).close()
            self._unread.pop(key, None)
        return bool(names)

    def _stream(self, name: Value, standard: IO[str]) -> IO[str]:
        name = printed(name)
        if name in ("t", "stdout", "stdin", "wdisplay"):
            return standard
        if name in _ERRORS:
            return sys.stderr
        if name not in self._files:
            raise InputError(f"{name!r} names no open file; 't' is the terminal")
        return self._files[name]
