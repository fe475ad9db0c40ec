"""How the kernels are compiled. They allocate nothing, so they go without reference counts."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INNER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, njit(**_OPTIONS)(function))


def part(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, njit(**_INNER)(function))
