"""Generated code that makes a fact's rows: one for each way to cut its multislots by a layout."""

from collections.abc import Callable
from math import comb
from typing import Any

from tonttu.core import Limit
from tonttu.rules.source import Source
from tonttu.rules.tables import Table

WAYS = Limit("ways for one fact to match a pattern", 200_000, "use fewer $? in the pattern")


def cutter(table: Table) -> Callable[..., Any]:
    """Return `Table.rows_of`. The way with the longest first run comes first, as in CLIPS."""
    source = Source("fact, fields, time")
    cells = ["fact", source.name(table), "*fields"]
    ways = []
    loops: list[str] = []
    for number, cuts in table.layout:
        slot, singles = f"f{number:d}", cuts.count("1")
        source.line(f"{slot} = fields[{number:d}]")
        source.line(
            f"if len({slot}) {'!=' if singles == len(cuts) else '<'} {singles:d}: return []"
        )
        if (runs := len(cuts) - singles - 1) > 0:
            ways.append(f"{source.name(comb)}(len({slot}) - {singles - runs:d}, {runs:d})")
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
    if ways:
        source.line(f"{source.name(WAYS.check)}({' * '.join(ways)}); way = -1")
    way = "way := way + 1" if ways else "0"
    source.line(f"return [[time, {way}, {', '.join(cells)}] {' '.join(loops)}]")
    return source.function()
