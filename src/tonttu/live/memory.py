"""Keeping a process that runs for years small, and its pauses short."""

import ctypes
import gc


def freeze_imports() -> None:
    """Exempt all that is loaded from garbage collection. Numba's objects take 0.1 s to search."""
    gc.collect()
    gc.freeze()


def give_back() -> None:
    """Free a replaced agent now, and have glibc return its tables' pages to the system."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
