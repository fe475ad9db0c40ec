"""How the engines' hot loops are compiled. This module imports Numba; `core` does not."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import config, njit

from tonttu.core._kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


class Compiler:
    """A decorator for functions that allocate nothing. `options` are Numba's, beside these.

    Such functions need no reference counts, which are slow both to compile and to run.
    """

    def __init__(self, *, cache: bool = True, **options: Any) -> None:
        lean = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
        self._cache = cache and not config.DISABLE_JIT  # type: ignore[attr-defined]
        self._options: dict[str, Any] = {"nogil": True, **lean, **options}

    def __call__(self, function: Function) -> Function:
        compiled = njit(**self._options)(function)
        if self._cache:
            compiled._cache = KernelCache(function)
        return cast(Function, compiled)


kernel = Compiler()
inner = Compiler(cache=False, nogil=False, no_cpython_wrapper=True)  # Only kernels may call these.
allocating = Compiler(_nrt=True)  # For functions that make arrays.
inlined = Compiler(_nrt=True, inline="always")  # These become part of each kernel that calls them.
