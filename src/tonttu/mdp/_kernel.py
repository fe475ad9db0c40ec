"""How this package's kernels are compiled, and the arrays that they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]
Indices = NDArray[np.uint32]  # Unsigned, which spares Numba a test for negative indices.

ONE = np.uint32(1)  # Adding a plain 1 would make an index signed.

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts and a C wrapper, a kernel compiles in half the time.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "nogil": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "_nrt": False,
}


def inlined(function: Function) -> Function:
    """Compile a kernel that other kernels take in whole, in place of calling it."""
    return cast(Function, njit(**_OPTIONS, forceinline=True)(function))


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing."""
    return cast(Function, njit(**_OPTIONS)(function))
