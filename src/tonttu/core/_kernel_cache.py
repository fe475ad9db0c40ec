"""Numba's disk cache, made to notice edits in other files, to load sooner, and to speak up."""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

_CONSTANTS = (int, float, str, tuple, np.generic, np.dtype)


class KernelCache(FunctionCache):
    """The cache of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the compiled kernel, or None if it has to be compiled."""
        # Numba stamps a kernel with its own file alone, though callees and constants are compiled
        # into it. After an upgrade it would go on running their old code.
        self._cache_file._source_stamp = _stamp(self._function)
        # Numba would first import everything that compiling needs. Loading needs only its runtime.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        if loaded is None:
            _announce()
        return loaded


@cache
def _announce() -> None:
    logging.getLogger("tonttu.compiling").warning(
        "Tonttu is compiling for this machine, which only the first use of each part does."
    )


def _stamp(kernel: Callable[..., Any]) -> str:
    """Digest the files of `kernel` and of all that it calls, and the constants that they read."""
    package = kernel.__module__.partition(".")[0]
    parts, seen, waiting = set(), {id(kernel)}, [kernel]
    while waiting:
        function = waiting.pop()
        parts.add(_digest(function.__module__))
        names = _names(function.__code__)
        scopes = [function.__globals__]
        for scope in scopes:
            for name in names & scope.keys():
                value = scope[name]
                if isinstance(value, _CONSTANTS):
                    parts.add(f"{name}={value!r}")
                elif id(value) not in seen:
                    seen.add(id(value))
                    is_module = isinstance(value, ModuleType)
                    owner = value.__name__ if is_module else getattr(value, "__module__", "")
                    if owner.partition(".")[0] != package:
                        continue
                    parts.add(_digest(owner))
                    if is_module:
                        scopes.append(vars(value))
                    elif hasattr(inner := getattr(value, "__wrapped__", value), "__code__"):
                        waiting.append(inner)
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


def _names(code: CodeType) -> set[str]:
    nested = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*nested)


@cache
def _digest(module: str) -> str:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).hexdigest()
