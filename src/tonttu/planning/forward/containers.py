"""Tables, bit sets and a heap for the kernels, which allocate nothing themselves."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import inner

Table = NDArray[np.uint32]  # Rows of any length: their offsets in this array, then their items.
Bits = NDArray[np.int64]  # (words,), or a set in each row.
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Heap = NDArray[np.float64]  # (1 + room, 3): the size, then each entry's key, tie-break and item.

signed = cast(Callable[[Any], int], np.int64)  # In a kernel, `int` leaves a number unsigned.


def flatten(rows: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    """Return the row number and the value of every item."""
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    return np.repeat(np.arange(len(rows)), sizes), np.fromiter(chain.from_iterable(rows), np.int64)


def table(row_of: Ints, items: Ints, rows: int) -> Table:
    """Return the table that has each item in the row given for it."""
    ends = np.bincount(row_of, minlength=rows).cumsum()
    order = np.argsort(row_of.astype(np.min_scalar_type(rows)), kind="stable")
    return np.concatenate(([rows + 1], ends + rows + 1, items[order])).astype(np.uint32)


def enlarged(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Return a copy with more rows, which are zero."""
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@inner
def span(rows: Table, row: int) -> range:
    """Return where in the table a row's items are."""
    return range(np.uint64(rows[row]), np.uint64(rows[row + 1]))


@inner
def has(found: Bits, number: int) -> bool:
    """Tell whether a number is in the set."""
    return bool(found[number >> 6] >> (number & 63) & 1)


@inner
def put(found: Bits, number: int) -> None:
    """Add a number to the set."""
    found[number >> 6] |= 1 << (number & 63)


@inner
def drop(found: Bits, number: int) -> None:
    """Take a number from the set."""
    found[number >> 6] &= ~(1 << (number & 63))


@inner
def count(word: int) -> int:
    """Return how many bits are set. LLVM makes one instruction of the loop."""
    total = 0
    while word:
        word &= word - 1
        total += 1
    return total


@inner
def lowest(word: int) -> int:
    """Return the position of the lowest bit that is set."""
    return count(~word & (word - 1))


@inner
def copy(source: Ints, target: Ints) -> None:
    """Copy an array. Assigning to a slice takes far longer to compile."""
    for at in range(len(source)):
        target[at] = source[at]


@inner
def push(heap: Heap, key: float, tie: float, item: float) -> None:
    """Add an entry. The least is in row 1."""
    heap[0, 0] += 1
    at = int(heap[0, 0])
    while at > 1 and (key, tie) < (heap[at >> 1, 0], heap[at >> 1, 1]):
        for column in range(3):
            heap[at, column] = heap[at >> 1, column]
        at >>= 1
    heap[at, 0], heap[at, 1], heap[at, 2] = key, tie, item


@inner
def pop(heap: Heap) -> None:
    """Remove the least entry."""
    last, at = int(heap[0, 0]), 1
    heap[0, 0] -= 1
    while at != last:
        child = 2 * at
        if child + 1 < last:
            child += (heap[child + 1, 0], heap[child + 1, 1]) < (heap[child, 0], heap[child, 1])
        if child >= last or (heap[last, 0], heap[last, 1]) <= (heap[child, 0], heap[child, 1]):
            child = last
        for column in range(3):
            heap[at, column] = heap[child, column]
        at = child
