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
from tonttu.rules.matchers.plans import key_text
from tonttu.rules.matchers.seeds import Seed
from tonttu.rules.matchers.thresholds import bounds, only_thresholds
from tonttu.rules.model import Activation
from tonttu.rules.source import Source, tuple_of
from tonttu.rules.tables import FACT, FIRST_SLOT, Row
from tonttu.rules.templates import Template

# `(fact, slot, low, high, outside, next, seed, branch, *holders)`, in one tuple so that there is
# little to fetch and to collect. The first six are a check, unless `fact` is None: that partner's
# slot must be in a range that has both its ends, or outside it. `next` is another check, or None.
# There are holders if the checks are all that a match needs: the buckets of its rows, one in each.
Lead = tuple[Any, ...]
# A bit for each slot that changes, and the templates whose facts come and go.
Unsteady = tuple[int, frozenset[Template]]
SEED = 6
_NO_CHECK = (None,) * 6
_only = itemgetter(0)


def lead_of(seed: Seed, row: Row, unsteady: Unsteady, column: int) -> Lead | None:
    """Return None if a seed must fail, whatever happens to what is unsteady.

    The caller sees to the thresholds on `column` of the row itself.
    """
    branch = seed.branch
    if seed.finder_for != unsteady:
        made, key = branch.shape.made, (seed.plan().run, unsteady)
        if key not in made:
            made[key] = _finder(seed, *unsteady)
        seed.finder_for, seed.finder, seed.exact = unsteady, made[key], only_thresholds(branch)
    found = seed.finder(row, seed.constants)
    if found is None:
        return None
    joins, own = branch.joins, seed.join.step.pattern
    sure = seed.exact and len(found) + 1 == len(joins) and len(seed.branches) == 1
    check: Lead | None = None
    holders = []
    for depth, bucket in found:
        if bucket is None:
            continue
        join = joins[depth]
        outside = not join.step.pattern
        if len(bucket) > 1 or bucket[0] is row or (outside and not seed.exact):
            sure = False
            continue
        if not outside:
            holders.append(bucket)
        for other, (low, high) in bounds(branch, join).items():
            partner, slot = bucket[0][FACT], other - FIRST_SLOT
            if slot < len(partner.fields):
                check = partner, slot, low, _last_below(high), outside, check
            else:  # A piece of a multislot.
                sure = False
    if sure and own and len(seed.bounds) == (column in seed.bounds):
        holders.insert(own.position, row[FACT].rows)
        return *(check or _NO_CHECK), seed, branch, *holders
    return *(check or _NO_CHECK), seed, branch


@lru_cache(maxsize=4096)
def _last_below(end: float) -> float:
    """Return the greatest number of a range that stops short of `end`."""
    return math.nextafter(end, -math.inf) if end < math.inf else end


def _finder(seed: Seed, slots: int, restless: frozenset[Template]) -> Callable[..., Any]:
    """Return what makes the probes that read nothing unsteady, and gives their buckets by step."""
    cells = {("s", FIRST_SLOT + n) for n in range(slots.bit_length()) if slots >> n & 1}
    source, found = Source("s, c"), {}
    for probe in seed.plan().probes:
        read = [p.table.template for p in seed.branch.shape.steps[probe.depth].patterns()]
        if cells.isdisjoint(probe.cells) and restless.isdisjoint(read):
            name = source.temporary()
            source.line(f"{name} = {source.name(probe.buckets)}.get({key_text(probe.cells)})")
            if probe.present is not None:
                source.line(f"if {'not ' * probe.present}{name}: return None")
            found[probe.depth] = f"({probe.depth:d}, {name})"
    source.line(f"return {tuple_of([found[depth] for depth in sorted(found)])}")
    return source.function()


def follow(
    leads: list[Lead], old: Row, row: Row, time: int, memory: Memory
) -> Iterator[Activation]:
    """Yield the matches of leads that passed their checks. After a later event, search for them."""
    for lead in leads:
        size = len(lead)
        if size == 8 or not memory.time == time >= lead[7].since:
            seed = lead[SEED]
            comes = seed.join.step.pattern
            yield from seed.run(row, time, seed) if comes else seed.run(old, time - 1, seed)
        elif size == 10:  # The usual sizes are spelled out, which is three times as quick.
            yield lead[7], (lead[8][0], lead[9][0])
        elif size == 11:
            yield lead[7], (lead[8][0], lead[9][0], lead[10][0])
        else:
            yield lead[7], tuple(map(_only, lead[8:]))
