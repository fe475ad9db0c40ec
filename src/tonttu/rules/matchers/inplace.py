"""Modifying a fact in place: the quick way for a stream of readings from the host.

If no index reads the slots that change, the fact stays in its buckets, and no key comes or goes
anywhere. So a fact can remember its buckets. While only such changes happen, it can also remember
which of its seeds are sure to fail, and where the others lead. It then relies on the keys of other
templates too, but not on those of a template whose facts come and go too often for that to pay.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Set
from functools import lru_cache
from heapq import heappush
from typing import TYPE_CHECKING, Any, TypeVar

from tonttu.rules.facts import Fact
from tonttu.rules.matchers.leads import SEED, Lead, follow, lead_of
from tonttu.rules.matchers.thresholds import WHOLE, cuts_of
from tonttu.rules.model import Level
from tonttu.rules.tables import DEAD, FACT, FIRST_SLOT, TABLE, Row
from tonttu.rules.templates import Fields, Template
from tonttu.rules.values import NUMBERS

if TYPE_CHECKING:
    from tonttu.rules.matchers.lazy import Lazy
    from tonttu.rules.runtime import Runtime

_LONGEST = 96  # Seeds that are worth going through one by one. Each has a number that is a byte.
_MATES = 8  # The most facts of one bucket that are worked out together.
_PAYBACK = 60  # Events that it takes to win back the work on one fact.
_Thing = TypeVar("_Thing")


class Route:
    """What a fact remembers, for changes to one set of slots."""

    __slots__ = (
        "alone", "buckets", "column", "cuts", "entering", "epoch", "leads", "leaving", "left",
        "level", "listed", "slots", "version",
    )  # fmt: skip
    column: int  # That of the first of the slots.
    cuts: tuple[float, ...]  # The thresholds on that column, in order.
    # Between each two cuts, the numbers of the leads for a row that comes, and for one that goes.
    entering: tuple[bytes, ...]
    leaving: tuple[bytes, ...]
    left: bytes  # Those for the present row, when it goes.
    level: Level | None  # That of all the leads, if they have one.

    def __init__(self, slots: int, version: int, buckets: tuple[list[Row], ...] | None) -> None:
        self.slots, self.version = slots, version
        self.buckets = buckets  # None if the fact cannot be changed in place.
        self.listed = True  # Whether the fact is in its template's `by_fields`.
        self.epoch = -1  # When the rest was worked out.
        self.alone = False  # Whether it has a bucket to itself, and so can equal no other fact.
        self.leads: tuple[Lead, ...] | None = None


class InPlace:
    def __init__(self, runtime: "Runtime", lazy: "Lazy") -> None:
        self._memory, self._agenda, self._lazy = runtime.memory, runtime.agenda, lazy
        self._epoch = self._since = 0  # The epoch, and the time at which it was first seen.
        self._learnt = 0  # Facts whose seeds were worked out in this epoch.
        self._patience = 16  # Events to wait in each epoch. It grows if waiting would have paid.
        self._streamed: set[Template] = set()  # Those whose facts have changed in place.
        self._restless: frozenset[Template] = frozenset()  # Those that are not steady.

    def update(self, fact: Fact, fields: Fields, slots: int) -> Fact | None:
        """Do what `Memory.change` does."""
        memory, route = self._memory, fact.route
        if route is None or route.slots != slots or route.version != memory.version:
            if route and not route.listed:
                fact.template.relist()
            route = fact.route = Route(slots, memory.version, self._buckets(fact, slots))
        if route.buckets is None or memory.frozen or memory.support or fields == fact.fields:
            return memory.change(fact, fields, slots)
        old = fact.rows[0]
        if route.epoch != memory.epoch:
            self._learn(route, old)
            if route.version != memory.version:  # A search has made an index.
                return self.update(fact, fields, slots)
        if route.listed:
            by_fields = fact.template.by_fields
            if route.epoch == memory.epoch and route.alone:
                route.listed = False
                fact.template.unlisted.append(fact)
            elif by_fields.setdefault(fields, fact) is not fact:
                return memory.change(fact, fields, slots)
            del by_fields[fact.fields]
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
        leads, passed = route.leads, []
        if leads is not None:
            try:
                place = bisect(route.cuts, row[route.column])
                for number in route.entering[place] + route.left:
                    lead = check = leads[number]
                    while check and check[0] is not None:
                        if (check[2] <= check[0].fields[check[1]] <= check[3]) == check[4]:
                            break
                        check = check[5]
                    else:
                        passed.append(lead)
                route.left = route.leaving[place]
            except (TypeError, IndexError):  # Not a finite number, which the searches see to.
                leads, route.left = None, route.leaving[-1]
        if leads is None:
            memory.changed([old], time - 1, False)
            memory.changed([row], time, True)
        elif passed:
            if level := route.level:
                if not level.stack:
                    heappush(level.heap, level.item)
                level.stack.append((follow(passed, old, row, time, memory), time, None))
            else:
                for level in {lead[SEED].level for lead in passed}:
                    own = [lead for lead in passed if lead[SEED].level is level]
                    level.push((follow(own, old, row, time, memory), time, None))
            if time > self._agenda.next_tidy:
                self._agenda.tidy_if_due()
                self._calm(self._restless, quiet=1024 + 8 * _PAYBACK * self._learnt)
        return fact

    def _learn(self, route: Route, row: Row) -> None:
        """Work out a fact's seeds if keys have stayed put for long enough to make that pay."""
        memory, template = self._memory, row[TABLE].template
        if template not in self._streamed:
            self._streamed.add(template)
            self._calm({template} & self._restless, quiet=0)
        if self._epoch != memory.epoch:
            if memory.time - self._since < self._patience + _PAYBACK * self._learnt:
                self._blame()
            memory.changes = {t: time for t, time in memory.changes.items() if not t.is_steady}
            self._epoch, self._since, self._learnt = memory.epoch, memory.time, 0
        route.leads = None
        if memory.time - self._since > self._patience:
            self._work_out(route, row)
            if route.leads and route.buckets:
                self._work_out_mates(route, route.buckets)

    def _blame(self) -> None:
        """Keep what ended an epoch too soon from doing so again, or else wait longer."""
        culprits = {template for template in self._memory.changes if template.is_steady}
        if self._learnt and not culprits.isdisjoint(self._streamed):
            self._patience *= 4
        for template in culprits - self._streamed:
            template.is_steady = False
            self._restless |= {template}

    def _calm(self, templates: Set[Template], quiet: int) -> None:
        """Rely again on the keys of those templates that have not changed for so long."""
        memory = self._memory
        for template in templates:
            if memory.time - memory.changes[template] >= quiet:
                template.is_steady = True
                self._restless -= {template}
                del memory.changes[template]
                memory.epoch += 1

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
        route.epoch, slots = self._memory.epoch, route.slots
        parts = [
            self._lazy.steady_parts(row, comes, slots << FIRST_SLOT) for comes in (True, False)
        ]
        if parts[0] is None or parts[1] is None:
            return
        seeds = [seed for part in parts[0] + parts[1] for seed in part.seeds]
        if len(seeds) <= _LONGEST:
            unsteady = slots, self._restless
            route.column = column = FIRST_SLOT + (slots & -slots).bit_length() - 1
            leads = [lead_of(seed, row, unsteady, column) for seed in seeds]
            _tabulate(route, tuple(filter(None, leads)), row[column])

    def _buckets(self, fact: Fact, slots: int) -> tuple[list[Row], ...] | None:
        memory = self._memory
        watched = memory.watcher or memory.duplicates or fact.template.is_tracked
        if watched or not fact.time or not fact.template.is_flat:
            return None
        row = fact.rows[0]
        indexes = row[TABLE].indexes
        steady = [
            index[key_in(row)] for key_in, index, read in indexes if not read >> FIRST_SLOT & slots
        ]
        return tuple(steady) if len(steady) == len(indexes) else None


def _tabulate(route: Route, leads: tuple[Lead, ...], value: Any) -> None:
    """Give a route its leads, by the ranges of its column. `value` is what that holds now."""
    spans = [lead[SEED].bounds.get(route.column, WHOLE) for lead in leads]
    cuts = cuts_of(spans)
    entering, leaving = [b""] * (len(cuts) + 1), [b""] * (len(cuts) + 2)
    for number, (low, high) in enumerate(spans):
        picks, byte = (
            entering if leads[number][SEED].join.step.pattern else leaving,
            bytes([number]),
        )
        for place in range(bisect(cuts, low), bisect_left(cuts, high) + 1 if low < high else 0):
            picks[place] += byte
        leaving[-1] += byte * (picks is leaving)  # For a value that is not a finite number.
    levels = {lead[SEED].level for lead in leads}
    route.leads, route.level = leads, levels.pop() if len(levels) == 1 else None
    route.cuts = (*cuts, math.inf) if cuts else ()
    route.entering, route.leaving = tuple(map(_shared, entering)), _shared(tuple(leaving))
    route.left = leaving[bisect(route.cuts, value) if value.__class__ in NUMBERS else -1]


@lru_cache(maxsize=4096)
def _shared(thing: _Thing) -> _Thing:
    """Return the same object for equal ones, which keeps it in the CPU's cache."""
    return thing
