"""Generated code that puts a fact's rows into the indexes of its tables, and takes them out."""

from bisect import bisect_left
from collections.abc import Callable
from math import comb
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tonttu.core import Limit
from tonttu.rules.source import Source, key_from
from tonttu.rules.tables import DEAD, FIRST_SLOT, TIME, Table

if TYPE_CHECKING:
    from tonttu.rules.templates import Template

WAYS = Limit("ways for one fact to match a pattern", 200_000, "use fewer $? in the pattern")
_time = itemgetter(TIME)


def _key(row: str, columns: tuple[int, ...]) -> str:
    return key_from([f"{row}[{column:d}]" for column in columns])


def filer(template: "Template") -> Callable[..., Any]:
    """Return `Template.file` for the tables and indexes that there are now."""
    source = _unpacking(template)
    source.line("rows = []")
    for number, table in enumerate(template.tables):
        if table.ambiguous:  # This can fail, so it comes before any index is touched.
            source.line(f"ways{number:d} = {source.name(table.rows_of)}(fact, fields, time)")
    for number, table in enumerate(template.tables):
        if table.ambiguous:
            source.open(f"for row in ways{number:d}:")
        else:
            fits, cells, _ = _cutting(source, table)
            source.open(f"if {fits}:")
            source.line(f"row = [time, 0, {cells}]")
        source.line("rows.append(row)")
        for columns, buckets in table.by_columns.items():
            source.line(f"{source.name(buckets)}[{_key('row', columns)}].append(row)")
        source.depth = 1
    source.line("return rows")
    return source.function()


def cutter(table: Table) -> Callable[..., Any]:
    """Return `Table.rows_of`. The way with the longest first run comes first, as in CLIPS."""
    source = _unpacking(table.template)
    fits, cells, loops = _cutting(source, table)
    source.line(f"if not ({fits}): return []")
    ways = [
        f"{source.name(comb)}(len(f{slot:d}) - {cuts.count('1') - runs:d}, {runs:d})"
        for slot, cuts in table.layout
        if (runs := len(cuts) - cuts.count("1") - 1) > 0
    ]
    source.line(f"{source.name(WAYS.check)}({' * '.join(ways) or 1}); way = -1")
    source.line(f"return [[time, way := way + 1, {cells}] {loops}]")
    return source.function()


def _unpacking(template: "Template") -> Source:
    source = Source("fact, fields, time")
    source.line(
        f"[{', '.join([f'f{number:d}' for number in range(len(template.slots))])}] = fields"
    )
    return source


def _cutting(source: Source, table: Table) -> tuple[str, str, str]:
    """Return the test that fields fit a layout, a row's cells from its fact on, and their loops."""
    cells = ["fact", source.name(table), *[f"f{n:d}" for n in range(len(table.template.slots))]]
    fits: list[str] = []
    loops: list[str] = []
    for number, cuts in table.layout:
        slot, singles = f"f{number:d}", cuts.count("1")
        fits.append(f"len({slot}) {'==' if singles == len(cuts) else '>='} {singles:d}")
        base, offset = "", 0  # The next piece starts so far after the end of the last run.
        for place, cut in enumerate(cuts):
            start, rest = f"{base}{offset:d}", cuts[place + 1 :]
            if cut == "1":
                cells.append(f"{slot}[{start}]")
                offset += 1
                continue
            end = f"len({slot}) - {rest.count('1'):d}"
            if rest.strip("1"):
                loops.append(f"for e{len(loops):d} in range({end}, {start} - 1, -1)")
                end = f"e{len(loops) - 1:d}"
            cells.append(f"{slot}[{start}:{end}]" if cut == "*" else "()")
            base, offset = f"{end} + ", 0
    return " and ".join(fits) or "True", ", ".join(cells), " ".join(loops)


def unfiler(template: "Template") -> Callable[..., Any]:
    """Return `Template.unfile` for the tables and indexes that there are now."""
    source = Source("rows")
    source.open("for old in rows:")
    for table in template.tables:
        with source.block(f"if old[3] is {source.name(table)}:"):
            for columns in table.by_columns:
                _take_out(source, table, columns, drop=True)
    source.line(f"old[0] += {DEAD:d}")
    return source.function()


def mover(template: "Template", slots: int) -> Callable[..., Any] | None:
    """Return what does `unfile` and `file` at once, for a change to the slots whose bits are set.

    That is only for a template whose facts have one row.
    """
    if len(template.tables) != 1 or template.tables[0].layout:
        return None
    source, table = Source("old, fields, time"), template.tables[0]
    source.line("row = [time, 0, old[2], old[3], *fields]")
    for columns, buckets in table.by_columns.items():
        if reads(columns, slots):
            _take_out(source, table, columns, drop=True)
            source.line(f"{source.name(buckets)}[{_key('row', columns)}].append(row)")
        else:
            _take_out(source, table, columns, drop=False)
            source.line("bucket.append(row)")
    source.line(f"old[0] += {DEAD:d}")
    source.line("return row")
    return source.function()


def reads(columns: tuple[int, ...], slots: int) -> bool:
    """Tell whether any of the columns is a slot whose bit is set."""
    return any(slots << FIRST_SLOT >> column & 1 for column in columns)


def _take_out(source: Source, table: Table, columns: tuple[int, ...], *, drop: bool) -> None:
    """Write the removal of `old` from its bucket. With `drop`, an empty bucket goes too."""
    index = source.name(table.by_columns[columns])
    sought = "old" if table.ambiguous else f"old[0], key={source.name(_time)}"
    source.line(f"key = {_key('old', columns)}; bucket = {index}[key]")
    if drop:
        source.line(f"if len(bucket) == 1: del {index}[key]")
    source.line(f"{'el' * drop}if bucket[-1] is old: del bucket[-1]")
    source.line("elif len(bucket) < 12 or bucket[0] is old: bucket.remove(old)")
    source.line(f"else: del bucket[{source.name(bisect_left)}(bucket, {sought})]")
