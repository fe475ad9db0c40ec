"""Limits of time and memory, shared by the grounder and every planner."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic


class GaveUp(Exception):
    """A limit was reached. `solve` turns this into a result."""


class Budget:
    """What one call may use. Memory is counted from the sizes of what the planner keeps."""

    def __init__(self, seconds: float, memory_mb: float) -> None:
        self._seconds, self._memory_mb = seconds, memory_mb
        self._deadline = monotonic() + seconds
        self._bytes_left = memory_mb * 2**20

    def spend(self, size_bytes: float = 0) -> None:
        """Count memory about to be kept, or freed if negative. Raise `GaveUp` past either limit."""
        self._bytes_left -= size_bytes
        if self._bytes_left < 0:
            raise GaveUp(f"reached the memory limit of {self._memory_mb:g} MB")
        if monotonic() >= self._deadline:
            raise GaveUp(f"reached the time limit of {self._seconds:g} s")

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Stop the clock while kernels are loaded or compiled."""
        start = monotonic()
        yield
        self._deadline += monotonic() - start
