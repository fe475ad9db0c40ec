"""Generated code that puts a fact's rows into the indexes of its tables, and takes them out."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tonttu.rules.source import Source, key_from
from tonttu.rules.tables import DEAD, TIME, Table

if TYPE_CHECKING:
    from tonttu.rules.templates import Template

_time = itemgetter(TIME)


def _indexes(source: Source, table: Table) -> Iterator[tuple[str, str]]:
    """Yield the name of each index of a table, and the key of `row` in it."""
    for columns, buckets in table.by_columns.items():
        yield source.name(buckets), key_from([f"row[{column:d}]" for column in columns])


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
        for index, key in _indexes(source, table):
            source.line(f"{index}[{key}].append(row)")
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
    source.open("for row in rows:")
    for table in template.tables:
        with source.block(f"if row[3] is {source.name(table)}:"):
            for index, key in _indexes(source, table):
                source.line(f"key = {key}; bucket = {index}[key]; size = len(bucket)")
                source.line(f"if size == 1: del {index}[key]")
                source.line("elif bucket[-1] is row: bucket.pop()")
                source.line("elif size < 12: bucket.remove(row)")
                sought = "row" if table.ambiguous else f"row[0], key={source.name(_time)}"
                source.line(f"else: del bucket[{source.name(bisect_left)}(bucket, {sought})]")
    source.line(f"row[0] += {DEAD:d}")
    return source.function()
