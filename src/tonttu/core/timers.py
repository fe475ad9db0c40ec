"""The one timer queue. It has no clock: its owner says what time it is."""

import heapq
import math
from collections.abc import Hashable
from typing import Generic, TypeVar

from tonttu.core.errors import InputError

Key = TypeVar("Key", bound=Hashable)


class TimerQueue(Generic[Key]):
    """Named timers that fall due in time order, and in the order of setting when tied.

    >>> timers = TimerQueue()
    >>> timers.set("tea", 240); timers.set("egg", 300); timers.set("tea", 360)
    >>> timers.next_due()
    300
    >>> timers.pop_due(now=310), timers.pop_due(now=310)
    ((300, 'egg'), None)
    """

    __slots__ = ("_heap", "_live", "_sets")

    def __init__(self) -> None:
        self._live: dict[Key, tuple[float, int, Key]] = {}
        self._heap: list[tuple[float, int, Key]] = []  # Holds replaced entries too.
        self._sets = 0

    def __len__(self) -> int:
        return len(self._live)

    def __contains__(self, key: Key) -> bool:
        return key in self._live

    def set(self, key: Key, due: float) -> None:
        """Start the timer `key`, or move it if it is running."""
        if math.isnan(due):
            raise InputError(f"timer {key!r} is set to a time that is not a number")
        self._sets += 1
        self._live[key] = entry = (due, self._sets, key)
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = self._entries()

    def cancel(self, key: Key) -> None:
        """Stop the timer `key`, if it is running."""
        self._live.pop(key, None)

    def next_due(self) -> float:
        """Return when the first timer falls due, or infinity if none is running."""
        heap = self._heap
        while heap:
            first = heap[0]
            if self._live.get(first[2]) is first:
                return first[0]
            heapq.heappop(heap)
        return math.inf

    def pop_due(self, now: float) -> tuple[float, Key] | None:
        """Remove the first timer that is due by `now`, and return its time and key."""
        if not (self.next_due() <= now and self._heap):
            return None
        due, _, key = heapq.heappop(self._heap)
        del self._live[key]
        return due, key

    def pending(self) -> list[tuple[Key, float]]:
        """Return the running timers in firing order. Setting them again restores the queue."""
        return [(key, due) for due, _, key in self._entries()]

    def _entries(self) -> list[tuple[float, int, Key]]:
        return sorted(self._live.values())
