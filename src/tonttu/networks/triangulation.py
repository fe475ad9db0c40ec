"""Choosing the order in which to eliminate variables, so that the tables stay small."""

import math
import random
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

Scope = tuple[int, ...]  # Variables by number, ascending.
Step = tuple[int, Scope]  # A variable, and the scope of the table that eliminating it needs.

HOPELESS = 2**62  # A search stops at the first table of this size.
_TRIES = 48


def entries(scope: Iterable[int], sizes: Sequence[int]) -> int:
    """Return the size of a table over `scope`."""
    return math.prod(map(sizes.__getitem__, scope))


@lru_cache(maxsize=8)
def eliminate(
    scopes: tuple[Scope, ...], sizes: tuple[int, ...], stages: tuple[int, ...] = ()
) -> tuple[list[Step], int]:
    """Return the steps that eliminate every variable of `scopes`, and their tables' total size.

    Lower `stages` go first. Greedy searches with seeded noise are tried for as long as they cost
    little beside the tables. From `HOPELESS` on, the steps are incomplete and the size is a floor.
    """
    from tonttu.networks import _greedy  # Numba loads only if it is needed.

    if not (count := len(sizes)):
        return [], 0
    listed = np.array([x for scope in scopes for x in (len(scope), *scope)], np.int64)
    given = listed, np.array(sizes, np.int64), np.array(stages or (0,) * count, np.int64)
    room = 1 << (3 * len(listed)).bit_length()

    def search(rule: int, noise: list[float], give_up: float) -> tuple[int, list[int], float]:
        nonlocal room
        steps, length, total = _greedy.search(
            *given, rule, np.array(noise), give_up,
            np.zeros((count, _greedy.GRAPH_COLUMNS), np.int64),
            np.zeros((count, _greedy.COST_COLUMNS)), np.zeros(5 * count, np.int64),
            np.zeros((room, 2), np.int64), np.zeros(2 * room, np.int64),
            out := np.empty(room + 2 * count, np.int64),
        )  # fmt: skip
        if steps < 0:
            room *= 4
            return search(rule, noise, give_up)
        return steps, out[:length].tolist(), total

    length, best, least = search(_greedy.BY_SIZE, [1.0] * count, float(HOPELESS))
    least, rng = min(least, float(HOPELESS)), None
    for attempt in range(_TRIES):
        if least < 32 * length * (2 + attempt**2) or least > 2**56 >> attempt:
            break
        rng, spread = rng or random.Random(0), min(attempt // 2, 5) / 8
        rule = _greedy.BY_WEIGHTED_FILL if attempt % 2 else _greedy.BY_FILL
        found = search(rule, [1 + spread * rng.random() for _ in sizes], least)
        if found[2] < least:
            length, best, least = found
    steps, at = [], 0
    while at < len(best):
        scope = best[at + 1 : (at := at + 1 + best[at])]
        steps.append((scope[0], tuple(sorted(scope))))
    return steps, int(least)
