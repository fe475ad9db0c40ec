"""How the engines' hot loops are compiled. This module imports Numba; `core` does not."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


class Compiler:
    """A decorator for functions that allocate nothing. `options` are Numba's, beside these.

    Such functions need no reference counts, which are slow both to compile and to run.
    """

    def __init__(self, **options: Any) -> None:
        lean = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
        self._options: dict[str, Any] = {"cache": True, "nogil": True, **lean, **options}

    def __call__(self, function: Function) -> Function:
        return cast(Function, njit(**self._options)(function))


kernel = Compiler()
inner = Compiler(cache=False, nogil=False, no_cpython_wrapper=True)  # Only kernels may call these.
