"""Modifying a fact in place: the quick way for a stream of readings from the host.

If no index reads the slots that change, the fact stays in its buckets, and no key comes or goes
anywhere. So a fact can remember its buckets. While only such changes happen, it can also remember
which of its seeds are sure to fail, and where the others lead.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Callable
from functools import lru_cache
from heapq import heappush
from typing import TYPE_CHECKING, Any

from tonttu.rules.facts import Fact
from tonttu.rules.filing import reads
from tonttu.rules.matchers.leads import NO_CHECK, Lead, follow, lead_of
from tonttu.rules.matchers.seeds import cuts_of, within
from tonttu.rules.model import Level
from tonttu.rules.tables import DEAD, FACT, FIRST_SLOT, TABLE, Row, key_of
from tonttu.rules.templates import Fields

if TYPE_CHECKING:
    from tonttu.rules.matchers.lazy import Lazy
    from tonttu.rules.runtime import Runtime

_LONGEST = 48  # Seeds that are worth going through one by one.
_MATES = 8  # The most facts of one bucket that are worked out together.
_PAYBACK = 60  # Events that it takes to win back the work on one fact.
# Whether it is for the new row; its level; a column and its cuts; which leads apply
# between each two cuts; and the leads.
_Part = tuple[bool, Level, int, tuple[float, ...], tuple[bytes, ...], tuple[Lead, ...]]


class Route:
    """What a fact remembers, for changes to one set of slots."""

    __slots__ = ("alone", "buckets", "epoch", "listed", "parts", "slots", "version")

    def __init__(self, slots: int, version: int, buckets: tuple[list[Row], ...] | None) -> None:
        self.slots, self.version = slots, version
        self.buckets = buckets  # None if the fact cannot be changed in place.
        self.listed = True  # Whether the fact is in its template's `by_fields`.
        self.epoch = -1  # When the two below were worked out.
        self.alone = (
            False  # Whether it has a bucket to itself, and so can never equal another fact.
        )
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
            if route and not route.listed:
                memory.relist()
            route = fact.route = Route(slots, memory.version, self._buckets(fact, slots))
        if route.buckets is None or memory.frozen or fields == fact.fields:
            return memory.change(fact, fields, slots)
        if route.listed:
            by_fields = fact.template.by_fields
            if route.epoch == memory.epoch and route.alone:
                route.listed = False
                memory.unlisted.append(fact)
            elif by_fields.setdefault(fields, fact) is not fact:
                return memory.change(fact, fields, slots)
            del by_fields[fact.fields]
        old = fact.rows[0]
        time = memory.time = fact.time = memory.time + 2
        row = fact.rows[0] = [time, 0, fact, old[TABLE], *fields]
        fact.fields, fact.origin = fields, memory.origin
        for bucket in route.buckets:
            if bucket[-1] is old:
                bucket[-1] = row
                continue
            place = 0 if len(bucket) < 12 else bisect_left(bucket, old)
            while bucket[place] is not old:
                place += 1
            del bucket[place]
            bucket.append(row)
        old[0] += DEAD
        if route.epoch != memory.epoch:
            self._learn(route, row)
        if route.parts is None:
            memory.changed([old], time - 1, False)
            memory.changed([row], time, True)
            return fact
        for asserted, level, column, cuts, picks, leads in route.parts:
            entering = row if asserted else old
            value, passed = entering[column], []
            try:
                for number in picks[bisect(cuts, value)]:
                    lead = check = leads[number]
                    while check and check[0] is not None:
                        if (check[2] <= check[0].fields[check[1]] <= check[3]) == check[4]:
                            break
                        check = check[5]
                    else:
                        passed.append(lead)
                if value != value:
                    passed = self._unchecked(entering, asserted, level)
            except TypeError:
                passed = self._unchecked(entering, asserted, level)
            if passed:
                when = time if asserted else time - 1
                search = follow(passed, entering, when, memory)
                if not level.stack:
                    heappush(level.heap, level.item)
                level.stack.append((search, when, asserted and row))
        if time > self._agenda.next_tidy:
            self._agenda.tidy_if_due()
        return fact

    def _unchecked(self, row: Row, asserted: bool, level: Level) -> list[Lead]:
        """Return leads that leave all to the searches, for a value that is not a number."""
        parts = [p for p in self._lazy.steady_parts(row, asserted, 0) or () if p.level is level]
        return [(*NO_CHECK, seed, seed.branch) for part in parts for seed in part.seeds]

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
            self._work_out(route, row)
            if route.parts and route.buckets:
                self._work_out_mates(route, route.buckets)

    def _work_out_mates(self, route: Route, buckets: tuple[list[Row], ...]) -> None:
        """Facts that share a small bucket share most seeds, which are now in the CPU's cache."""
        for row in [row for bucket in buckets if len(bucket) <= _MATES for row in bucket]:
            fact: Fact = row[FACT]
            if fact.route is None:
                fact.route = Route(route.slots, route.version, self._buckets(fact, route.slots))
                self._work_out(fact.route, row)

    def _work_out(self, route: Route, row: Row) -> None:
        self._learnt += 1
        route.alone = 1 in map(len, route.buckets or ())
        route.epoch, route.parts = self._memory.epoch, self._parts(row, route.slots)

    def _buckets(self, fact: Fact, slots: int) -> tuple[list[Row], ...] | None:
        memory, tables = self._memory, fact.template.tables
        watched = memory.watcher or memory.duplicates or memory.eager
        if watched or not fact.time or len(tables) != 1 or tables[0].layout:
            return None
        row, buckets = fact.rows[0], []
        for columns, index in tables[0].by_columns.items():
            key = _steady_key(columns, slots)
            if key is None:
                return None
            buckets.append(index[key(row)])
        return tuple(buckets)

    def _parts(self, row: Row, slots: int) -> tuple[_Part, ...] | None:
        """Return the seeds that may find a match, whatever values the slots take."""
        parts: list[_Part] = []
        for asserted in (False, True):
            plan = self._lazy.steady_parts(row, asserted, slots << FIRST_SLOT)
            if plan is None:
                return None
            for part in plan:
                if len(part.seeds) > _LONGEST:
                    return None
                spans: list[tuple[float, float, int]] = []
                leads: list[Lead] = []
                for low, high, seed in part.spans():
                    if lead := lead_of(seed, row, slots, part.column):
                        spans.append((low, high, len(leads)))
                        leads.append(lead)
                if spans:
                    cuts = cuts_of(spans)
                    picks = [bytes(within(spans, start)) for start in (-math.inf, *cuts)]
                    table = tuple(cuts), tuple(picks), tuple(leads)
                    parts.append((asserted, part.level, part.column, *table))
        return tuple(parts)


@lru_cache(maxsize=1024)
def _steady_key(columns: tuple[int, ...], slots: int) -> Callable[[Row], Any] | None:
    """Return what takes an index's key from a row, unless a change to the slots may alter it."""
    return None if reads(columns, slots) else key_of(columns)
