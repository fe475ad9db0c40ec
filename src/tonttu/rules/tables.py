"""Facts as flat rows, with hash indexes.

A pattern such as `(path $?before ?x $?)` can match one fact in several ways. A table holds one row
for each way, with the pieces as extra columns, so that matchers only ever compare columns.

A row is a list: `[time, way, fact, table, *slots, *pieces]`. It stands for one version of a fact.
When the fact is modified or retracted, `DEAD` is added to the row's time, so one comparison tells
whether a row is both alive and older than an event.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from tonttu.rules.values import Value

if TYPE_CHECKING:
    from tonttu.rules.templates import Template

Row: TypeAlias = list[Any]
Token: TypeAlias = tuple[Row, ...]  # One row for each pattern matched so far.
Buckets: TypeAlias = defaultdict[Any, list[Row]]  # Each is oldest first, and never empty.
# Each slot that is cut up, with a letter for each piece: "1" a field, "*" a run, "_" a run unread.
Layout: TypeAlias = tuple[tuple[int, str], ...]

TIME, WAY, FACT, TABLE, FIRST_SLOT = range(5)
DEAD = 2**60
time_of = itemgetter(TIME)
_MOST_SCANNED = 200  # Facts that cost less to go through than a search does to generate.


def key_of(columns: Iterable[int]) -> Callable[[Row], Any]:
    """Return what takes an index key from a row: a value for one column, else a tuple."""
    columns = tuple(columns)
    return itemgetter(*columns) if columns else lambda row: ()


class Table:
    """The rows of one template under one layout."""

    def __init__(self, template: "Template", layout: Layout) -> None:
        self.template, self.layout = template, layout
        self.ambiguous = any(len(cuts) - cuts.count("1") > 1 for _, cuts in layout)
        self.by_columns: dict[tuple[int, ...], Buckets] = {}
        # The same indexes, each with what takes its key and a bit for each of its columns.
        self.indexes: list[tuple[Callable[[Row], Any], Buckets, int]] = []
        self.sieves: list[Any] = [None, None]  # The lazy matcher's, for rows that go and that come.

    @cached_property
    def rows_of(self) -> Callable[[Any, tuple[Value, ...], int], list[Row]]:
        """What takes a fact, its fields and a time, and gives a row for each way that they fit."""
        return self.template.cutter(self)

    def open(self) -> None:
        """Start keeping this table's rows."""
        if self not in self.template.tables:
            rows = [self.rows_of(f, f.fields, f.time) for f in self.template.by_index.values()]
            self.template.is_flat = not (self.template.tables or self.layout)
            self.template.tables.append(self)
            self.template.memory.version += 1
            for fact, new in zip(self.template.by_index.values(), rows, strict=True):
                fact.rows = fact.rows + new

    def rows(self) -> list[Row]:
        """Return the rows, oldest first."""
        if self.by_columns and not self.ambiguous:
            buckets = min(self.by_columns.values(), key=len).values()
            return sorted(chain.from_iterable(buckets), key=time_of)
        facts = sorted(self.template.by_index.values(), key=attrgetter("time"))
        return [row for fact in facts for row in fact.rows if row[TABLE] is self]

    def index(self, columns: tuple[int, ...]) -> Buckets:
        """Return the rows by their values in `columns`. From then on, this is kept up to date."""
        if columns not in self.by_columns:
            buckets: Buckets = defaultdict(list)
            key = key_of(columns)
            for row in self.rows():
                buckets[key(row)].append(row)
            self.by_columns[columns] = buckets
            self.indexes.append((key, buckets, sum(1 << column for column in columns) or 1))
            self.template.memory.version += 1
        return self.by_columns[columns]

    def drop(self, old: Row, new: Row | None = None, columns: int = -1) -> None:
        """Take a row out, dead. Any `new` one, which differs only in those columns, takes over."""
        for key_in, index, read in self.indexes:
            key, moves = key_in(old), read & columns
            bucket = index[key]
            if moves and len(bucket) == 1:
                del index[key]
            elif bucket[-1] is old:
                del bucket[-1]
            elif len(bucket) < 12 or bucket[0] is old:
                bucket.remove(old)
            else:
                del bucket[bucket.index(old, bisect_left(bucket, old[TIME], key=time_of))]
            if new:
                (index[key_in(new)] if moves else bucket).append(new)
        old[TIME] += DEAD

    def place(self, wanted: dict[int, Value]) -> tuple[Buckets, Any]:
        """Return the index and the key for the rows that have these values in these columns."""
        columns = tuple(sorted(wanted))
        key = wanted[columns[0]] if len(columns) == 1 else tuple([wanted[c] for c in columns])
        return self.index(columns), key

    def having(self, wanted: dict[int, Value]) -> list[Row]:
        """Return those rows, oldest first."""
        index, key = self.place(wanted)
        return index.get(key, [])

    def oldest(self, wanted: dict[int, Value]) -> int:
        """Return a time before which no row has these values, now or later. It makes no index."""
        template, time = self.template, self.template.memory.time + 1
        if tuple(sorted(wanted)) in self.by_columns:
            rows = self.having(wanted)
            return int(rows[0][TIME]) if rows else time
        if not wanted or len(template.by_index) > _MOST_SCANNED:
            return 0 if template.by_index else time
        key, values = itemgetter(TABLE, *wanted), (self, *wanted.values())
        rows = [r for fact in template.by_index.values() for r in fact.rows if r[TABLE] is self]
        return min([row[TIME] for row in rows if key(row) == values], default=time)
