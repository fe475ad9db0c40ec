"""What a fact that is modified in place knows about one of its seeds.

While no key comes to an index or leaves it, a search from the fact meets the same buckets. If those
hold one row each, and the rule only tests thresholds, a few comparisons give the search's result.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

from tonttu.rules.facts import Memory
from tonttu.rules.matchers.plans import bounds, only_thresholds
from tonttu.rules.matchers.seeds import Seed
from tonttu.rules.model import Activation
from tonttu.rules.source import Source, tuple_of
from tonttu.rules.tables import FACT, FIRST_SLOT, Row

# A chain of checks, each `(fact, slot, low, high, outside, next)`: a partner's slot must be in a
# range that has both its ends, or outside it. The chain ends in `(None, seed, branch, holders)`.
# If the checks are all that a match needs, `holders` are the buckets of one row that hold it.
Lead = tuple[Any, ...]
_only = itemgetter(0)


def lead_of(seed: Seed, row: Row, slots: int, column: int) -> Lead | None:
    """Return None if a seed must fail, whatever values the slots whose bits are set take.

    The caller sees to the thresholds on `column` of the row itself.
    """
    outline = seed.outline
    if outline is None or outline[0] != (slots, column):
        outline = seed.outline = _outline(seed, slots, column)
    _, find, limits, position = outline
    found = find(row, seed.constants)
    if found is None:
        return None
    checks, holders = [], []
    for depth, bucket in found:
        if bucket is None:
            continue
        if len(bucket) > 1 or bucket[0] is row:
            position = None
            continue
        outside, spans = limits[depth]
        if not outside:
            holders.append(bucket)
        partner = bucket[0][FACT]
        for slot, low, high in spans:
            if slot < len(partner.fields):
                checks.append((partner, slot, low, high, outside))
            else:  # A piece of a multislot.
                position = None
    lead: Lead = None, seed, seed.branch, ()
    if position is not None and len(found) + 1 == len(limits):
        holders.insert(position, row[FACT].rows)
        lead = None, seed, seed.branch, tuple(holders)
    for check in reversed(checks):
        lead = *check, lead
    return lead


def _outline(seed: Seed, slots: int, column: int) -> Any:
    """Return what the leads of a seed share. Its position is None unless thresholds are all."""
    branch, pattern = seed.branch, seed.join.step.pattern
    made, key = branch.shape.made, (seed.prepared(), slots)
    if key not in made:
        made[key] = _finder(seed, slots)
    exact, limits = only_thresholds(branch), []
    for join in branch.joins:
        outside = not join.step.pattern
        spans = bounds(branch, join).items() if exact or not outside else ()
        limits.append(_limits(outside, *spans))
    sure = exact and len(seed.branches) == 1 and seed.bounds.keys() <= {column}
    return (slots, column), made[key], tuple(limits), pattern.position if pattern and sure else None


@lru_cache(maxsize=4096)
def _limits(outside: bool, *spans: tuple[int, tuple[float, float]]) -> Any:
    """Return the ranges of a step by slot, with both their ends."""
    return outside, tuple(
        (column - FIRST_SLOT, low, math.nextafter(high, -math.inf) if high < math.inf else high)
        for column, (low, high) in spans
    )


def _finder(seed: Seed, slots: int) -> Callable[..., Any]:
    """Return what makes the probes that read none of the slots, and gives their buckets by step."""
    cells = [f"s[{FIRST_SLOT + n:d}]" for n in range(slots.bit_length()) if slots >> n & 1]
    source, found = Source("s, c"), {}
    for probe in seed.probes:
        if not any(cell in probe.key for cell in cells):
            name = source.temporary()
            source.line(f"{name} = {source.name(probe.buckets)}.get({probe.key})")
            if probe.present is not None:
                source.line(f"if {'not ' * probe.present}{name}: return None")
            found[probe.depth] = f"({probe.depth:d}, {name})"
    source.line(f"return {tuple_of([found[depth] for depth in sorted(found)])}")
    return source.function()


def follow(leads: list[Lead], row: Row, time: int, memory: Memory) -> Iterator[Activation]:
    """Yield the matches of leads that passed their checks. After a later event, search for them."""
    for _, seed, branch, holders in leads:
        if holders and memory.time == time >= branch.since:
            yield branch, tuple(map(_only, holders))
        else:
            yield from seed.run(row, time, seed)
