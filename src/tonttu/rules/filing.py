"""Generated code that puts a fact's rows into the indexes of its tables, and takes them out."""

from bisect import bisect_left
from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tonttu.rules.source import Source, key_from
from tonttu.rules.tables import DEAD, FIRST_SLOT, TIME, Table

if TYPE_CHECKING:
    from tonttu.rules.templates import Template

_time = itemgetter(TIME)


def _key(row: str, columns: tuple[int, ...]) -> str:
    return key_from([f"{row}[{column:d}]" for column in columns])


def filer(template: "Template") -> Callable[..., Any]:
    """Return `Template.file` for the tables and indexes that there are now."""
    source = Source("fact, fields, time")
    slots = [f"f{number:d}" for number in range(len(template.slots))]
    source.line(f"[{', '.join(slots)}] = fields; rows = []")
    for number, table in enumerate(template.tables):
        if table.ambiguous:  # This can fail, so it comes before any index is touched.
            source.line(f"ways{number:d} = {source.name(table)}.rows_of(fact, fields, time)")
    for number, table in enumerate(template.tables):
        if table.ambiguous:
            source.open(f"for row in ways{number:d}:")
        else:
            cells = ["time", "0", "fact", source.name(table), *slots]
            fits = [_pieces(slots[slot], cuts, cells) for slot, cuts in table.layout]
            source.open(f"if {' and '.join(fits) or True}:")
            source.line(f"row = [{', '.join(cells)}]")
        source.line("rows.append(row)")
        for columns, buckets in table.by_columns.items():
            source.line(f"{source.name(buckets)}[{_key('row', columns)}].append(row)")
        source.depth = 1
    source.line("return rows")
    return source.function()


def _pieces(slot: str, cuts: str, cells: list[str]) -> str:
    """Add the pieces of a multislot with one run or none to `cells`. Return its size's test."""
    before = len(cuts) - len(cuts.lstrip("1"))
    cells += [f"{slot}[{n:d}]" for n in range(before)]
    if before == len(cuts):
        return f"len({slot}) == {before:d}"
    after = len(cuts) - before - 1
    cells += [f"{slot}[{before:d}:{-after or ''}]", *(f"{slot}[{n:d}]" for n in range(-after, 0))]
    return f"len({slot}) >= {before + after:d}"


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
