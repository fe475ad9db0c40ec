"""Modifying a fact in place: the quick way for a stream of readings from the host.

If no index reads the slots that change, the fact stays in its buckets, and no key comes or goes
anywhere. So a fact can remember its buckets. While only such changes happen, it can also remember
which of its seeds are sure to fail.
"""

from bisect import bisect_left
from heapq import heappush
from typing import TYPE_CHECKING

from tonttu.rules.facts import Fact
from tonttu.rules.matchers.seeds import Seed, play
from tonttu.rules.model import Entry
from tonttu.rules.tables import DEAD, FIRST_SLOT, TABLE, Row, key_of
from tonttu.rules.templates import Fields
from tonttu.rules.values import NUMBERS

if TYPE_CHECKING:
    from tonttu.rules.matchers.lazy import Lazy
    from tonttu.rules.runtime import Runtime

_LONGEST = 48  # Seeds that are worth going through one by one.
# Whether it is for the new row; a heap, its base, a column; and seeds by their range of that.
_Part = tuple[bool, list[Entry], int, int, list[tuple[float, float, Seed]]]


class Route:
    """What a fact remembers, for changes to one set of slots."""

    __slots__ = ("buckets", "epoch", "parts", "slots", "version")

    def __init__(self, slots: int, version: int, buckets: list[list[Row]] | None) -> None:
        self.slots, self.version = slots, version
        self.buckets = buckets  # None if the fact cannot be changed in place.
        self.epoch = -1
        self.parts: list[_Part] | None = None


class InPlace:
    def __init__(self, runtime: "Runtime", lazy: "Lazy") -> None:
        self._memory, self._agenda, self._lazy = runtime.memory, runtime.agenda, lazy

    def update(self, fact: Fact, fields: Fields, slots: int) -> Fact | None:
        """Do what `Memory.change` does. `slots` has a bit set for each that may differ."""
        memory, route = self._memory, fact.route
        if route is None or route.slots != slots or route.version != memory.version:
            route = fact.route = Route(slots, memory.version, self._buckets(fact, slots))
        by_fields = fact.template.by_fields
        if route.buckets is None or fields in by_fields or memory.frozen:
            return memory.change(fact, fields)
        del by_fields[fact.fields]
        by_fields[fields] = fact
        old = fact.rows[0]
        time = memory.time = fact.time = memory.time + 2
        row = fact.rows[0] = [time, 0, fact, old[3], *fields]
        fact.fields, fact.origin = fields, memory.origin
        for bucket in route.buckets:
            if bucket[-1] is old:
                bucket[-1] = row
            else:
                del bucket[bisect_left(bucket, old)]
                bucket.append(row)
        old[0] += DEAD
        if route.parts is None or route.epoch != memory.epoch:
            memory.changed([old], time - 1, False)
            memory.changed([row], time, True)
            route.parts = self._parts(row, slots) if route.epoch == memory.epoch else None
            route.epoch = memory.epoch
            return fact
        for asserted, heap, base, column, spans in route.parts:
            entering, when = (row, time) if asserted else (old, time - 1)
            value = entering[column]
            numeric = value.__class__ in NUMBERS
            seeds = []
            for low, high, seed in spans:
                if not (numeric and (value < low or value > high)):
                    seeds.append(seed)
            if seeds:
                heappush(heap, (base - when, play(seeds, entering, when), asserted and row))
        if time > self._agenda.next_tidy:
            self._agenda.tidy_if_due()
        return fact

    def _buckets(self, fact: Fact, slots: int) -> list[list[Row]] | None:
        memory, tables = self._memory, fact.template.tables
        watched = memory.watcher or memory.duplicates or memory.changed != self._lazy.changed
        if watched or not fact.time or len(tables) != 1 or tables[0].layout:
            return None
        indexes = tables[0].by_columns
        if any(_is_among(column, slots) for columns in indexes for column in columns):
            return None
        return [buckets[key_of(columns)(fact.rows[0])] for columns, buckets in indexes.items()]

    def _parts(self, row: Row, slots: int) -> list[_Part] | None:
        """Return the seeds that may find a match, whatever values the slots take."""
        parts: list[_Part] = []
        for asserted in (False, True):
            node = row[TABLE].sieves[asserted]
            while node.column and not _is_among(node.column, slots):
                node = node.branches.get(row[node.column], node.other)
            if node.plan is None or any(len(part.spans) > _LONGEST for part in node.plan):
                return None
            for part in node.plan:
                if spans := [span for span in part.spans if span[2].may_find(row, slots)]:
                    parts.append((asserted, part.heap, part.base, part.column, spans))
        return parts


def _is_among(column: int, slots: int) -> bool:
    return column >= FIRST_SLOT and bool(slots >> column - FIRST_SLOT & 1)
