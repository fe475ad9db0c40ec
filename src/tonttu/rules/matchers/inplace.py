"""Modifying a fact in place: the quick way for a stream of readings from the host.

If no index reads the slots that change, the fact stays in its buckets, and no key comes or goes
anywhere. So a fact can remember its buckets. While only such changes happen, it can also remember
which of its seeds are sure to fail.
"""

import math
from bisect import bisect, bisect_left
from heapq import heappush
from typing import TYPE_CHECKING

from tonttu.rules.facts import Fact
from tonttu.rules.matchers.seeds import Lead, cuts_of, play, within
from tonttu.rules.model import Entry
from tonttu.rules.tables import DEAD, FIRST_SLOT, TABLE, Row, key_of
from tonttu.rules.templates import Fields

if TYPE_CHECKING:
    from tonttu.rules.matchers.lazy import Lazy
    from tonttu.rules.runtime import Runtime

_LONGEST = 48  # Seeds that are worth going through one by one.
_PAYBACK = 60  # Events that it takes to win back the work on one fact.
# Whether it is for the new row; a heap and its base; a column, its cuts, and the leads between.
_Part = tuple[bool, list[Entry], int, int, tuple[float, ...], tuple[tuple[Lead, ...], ...]]


class Route:
    """What a fact remembers, for changes to one set of slots."""

    __slots__ = ("buckets", "epoch", "parts", "slots", "version")

    def __init__(self, slots: int, version: int, buckets: tuple[list[Row], ...] | None) -> None:
        self.slots, self.version = slots, version
        self.buckets = buckets  # None if the fact cannot be changed in place.
        self.epoch = -1  # When `parts` was worked out.
        self.parts: tuple[_Part, ...] | None = None


class InPlace:
    def __init__(self, runtime: "Runtime", lazy: "Lazy") -> None:
        self._memory, self._agenda, self._lazy = runtime.memory, runtime.agenda, lazy
        self._epoch = self._since = 0  # The epoch, and the time at which it was first seen.
        self._learnt = 0  # Facts whose seeds were worked out in this epoch.
        self._patience = 16  # Events to wait in each epoch. It grows if waiting would have paid.

    def update(self, fact: Fact, fields: Fields, slots: int) -> Fact | None:
        """Do what `Memory.change` does. `slots` has a bit set for each that may differ."""
        memory, route = self._memory, fact.route
        if route is None or route.slots != slots or route.version != memory.version:
            route = fact.route = Route(slots, memory.version, self._buckets(fact, slots))
        by_fields = fact.template.by_fields
        if route.buckets is None or memory.frozen or fields == fact.fields:
            return memory.change(fact, fields)
        if by_fields.setdefault(fields, fact) is not fact:
            return memory.change(fact, fields)
        del by_fields[fact.fields]
        old = fact.rows[0]
        time = memory.time = fact.time = memory.time + 2
        row = fact.rows[0] = [time, 0, fact, old[TABLE], *fields]
        fact.fields, fact.origin = fields, memory.origin
        for bucket in route.buckets:
            if bucket[-1] is old:
                bucket[-1] = row
                continue
            if len(bucket) < 12:
                bucket.remove(old)
            else:
                del bucket[bisect_left(bucket, old)]
            bucket.append(row)
        old[0] += DEAD
        if route.epoch != memory.epoch:
            self._learn(route, row)
        if route.parts is None:
            memory.changed([old], time - 1, False)
            memory.changed([row], time, True)
            return fact
        for asserted, heap, base, column, cuts, leads in route.parts:
            entering = row if asserted else old
            seeds = []
            try:
                for seed, partner, other, low, high in leads[bisect(cuts, entering[column])]:
                    if partner is None or low <= partner[0][other] <= high:
                        seeds.append(seed)
            except TypeError:  # Not a number, which the seeds will report.
                seeds = [lead[0] for lead in leads[-1]]
            if seeds:
                when, seed = time if asserted else time - 1, seeds[0]
                search = (
                    seed.run(entering, when, seed)
                    if len(seeds) == 1
                    else play(seeds, entering, when)
                )
                heappush(heap, (base - when, search, asserted and row))
        if time > self._agenda.next_tidy:
            self._agenda.tidy_if_due()
        return fact

    def _learn(self, route: Route, row: Row) -> None:
        """Work out a fact's seeds if keys have stayed put for long enough to make that pay."""
        memory = self._memory
        if self._epoch != memory.epoch:
            if (
                memory.time - self._since < self._patience + _PAYBACK * self._learnt
                and self._learnt
            ):
                self._patience *= 4
            self._epoch, self._since, self._learnt = memory.epoch, memory.time, 0
        route.parts = None
        if memory.time - self._since > self._patience:
            self._learnt += 1
            route.epoch, route.parts = memory.epoch, self._parts(row, route.slots)

    def _buckets(self, fact: Fact, slots: int) -> tuple[list[Row], ...] | None:
        memory, tables = self._memory, fact.template.tables
        watched = memory.watcher or memory.duplicates or memory.changed != self._lazy.changed
        if watched or not fact.time or len(tables) != 1 or tables[0].layout:
            return None
        indexes = tables[0].by_columns
        if any(_is_among(column, slots) for columns in indexes for column in columns):
            return None
        return tuple(buckets[key_of(columns)(fact.rows[0])] for columns, buckets in indexes.items())

    def _parts(self, row: Row, slots: int) -> tuple[_Part, ...] | None:
        """Return the seeds that may find a match, whatever values the slots take."""
        parts: list[_Part] = []
        for asserted in (False, True):
            self._lazy.parts(row, asserted)
            node = row[TABLE].sieves[asserted]
            while node.column and not _is_among(node.column, slots):
                node = node.branches.get(row[node.column], node.other)
            if node.plan is None or any(
                len(part.everything.seeds) > _LONGEST for part in node.plan
            ):
                return None
            for part in node.plan:
                found = [(low, high, seed.lead(row, slots)) for low, high, seed in part.spans()]
                if spans := [(low, high, lead) for low, high, lead in found if lead]:
                    cuts = cuts_of(spans)
                    leads = [within(spans, start) for start in (-math.inf, *cuts)]
                    leads.append([lead for _, _, lead in spans])
                    table = tuple(cuts), tuple(map(tuple, leads))
                    parts.append((asserted, part.heap, part.base, part.column, *table))
        return tuple(parts)


def _is_among(column: int, slots: int) -> bool:
    return column >= FIRST_SLOT and bool(slots >> column - FIRST_SLOT & 1)
