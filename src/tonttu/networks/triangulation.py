"""Choosing the order in which to eliminate variables, so that the tables stay small."""

import heapq
import math
import random
from collections.abc import Iterable, Sequence
from functools import lru_cache

Scope = tuple[int, ...]  # Variables by number, ascending.
Step = tuple[int, Scope]  # A variable, and the scope of the table that eliminating it needs.

HOPELESS = 2**62  # A search stops at the first table of this size.
_TRIES = 48


def entries(scope: Iterable[int], sizes: Sequence[int]) -> int:
    """Return the size of a table over `scope`."""
    return math.prod([sizes[variable] for variable in scope])


@lru_cache(maxsize=8)
def eliminate(
    scopes: tuple[Scope, ...], sizes: tuple[int, ...], stages: tuple[int, ...] = ()
) -> tuple[list[Step], int]:
    """Return the steps that eliminate every variable of `scopes`, and their tables' total size.

    Lower `stages` go first. Greedy searches with seeded noise are tried for as long as they cost
    little beside the tables. From `HOPELESS` on, the steps are incomplete and the size is a floor.
    """
    rng, stages = random.Random(0), stages or (0,) * len(sizes)
    best, least = _greedy(scopes, sizes, stages, "size", [1.0] * len(sizes), HOPELESS)
    for attempt in range(_TRIES):
        if least < 32 * len(best) * (2 + attempt**2) or least > 2**56 >> attempt:
            break
        noise = [rng.uniform(1, 1 + min(attempt // 2, 5) / 8) for _ in sizes]
        rule = "weighted fill" if attempt % 2 else "fill"
        steps, total = _greedy(scopes, sizes, stages, rule, noise, least)
        if total < least:
            best, least = steps, total
    return best, least


def _greedy(
    scopes: Iterable[Scope],
    sizes: Sequence[int],
    stages: Sequence[int],
    rule: str,
    noise: Sequence[float],
    give_up: int,
) -> tuple[list[Step], int]:
    around: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            around.setdefault(variable, set()).update(scope)

    def cost(variable: int) -> tuple[int, float, float, int]:
        clique, fill = around[variable], 0
        if len(clique) > 62:
            return stages[variable], math.inf, len(clique), variable
        if rule == "fill":
            fill = sum([len(clique - around[a]) for a in clique])
        elif rule == "weighted fill":
            fill = sum([sizes[a] * sizes[b] for a in clique for b in clique - around[a]])
        scale = noise[variable]
        return stages[variable], fill * scale, entries(clique, sizes) * scale, variable

    costs = {variable: cost(variable) for variable in around}
    queue = sorted(costs.values())
    steps: list[Step] = []
    total = 0
    while queue and total < give_up:
        if costs.get(variable := (top := heapq.heappop(queue))[-1]) != top:
            continue
        del costs[variable]
        clique = around.pop(variable)
        steps.append((variable, tuple(sorted(clique))))
        total += entries(clique, sizes)
        clique.remove(variable)
        stale = set(clique)
        for a in clique:
            around[a].remove(variable)
            if rule != "size":
                stale.update(*(around[a] & around[b] for b in clique - around[a]))
            around[a] |= clique
        for other in stale - {variable}:
            costs[other] = cost(other)
            heapq.heappush(queue, costs[other])
    return steps, min(total, HOPELESS)
