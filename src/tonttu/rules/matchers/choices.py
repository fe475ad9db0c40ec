"""The quick choice of the seeds that may find a match from a row."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, repeat
from operator import attrgetter
from typing import Any

from tonttu.rules.matchers.plans import key_text
from tonttu.rules.matchers.seeds import Seed
from tonttu.rules.matchers.thresholds import WHOLE, cuts_of
from tonttu.rules.model import Level
from tonttu.rules.source import Source
from tonttu.rules.tables import Buckets, Row

_HOT = 300  # Uses after which a choice is worth generating code for.
_CROWD = 64  # Seeds that are worth probing for in bulk, which puts off the need for code.
_Sift = Callable[[Row], list[Seed]]
rank_of = attrgetter("rank")


class Choice:
    """Seeds in firing order. If they are used much, a sift drops those that are sure to fail."""

    __slots__ = ("bulk", "seeds", "sift", "uses")

    def __init__(self, seeds: list[Seed]) -> None:
        self.seeds, self.uses = seeds, 0
        self.bulk: _Sift | None = None
        self.sift: _Sift | None = None

    def warm(self, row: Row) -> list[Seed]:
        """Return the seeds that may find a match from a row, while there is no `sift` yet."""
        self.uses += 1
        if self.uses == (_HOT * 10 if self.bulk else _HOT):
            self.sift = _generated_sift(self.seeds)
        elif self.uses == 2 and len(self.seeds) > _CROWD:
            self.bulk = _bulk_sift(self.seeds)
        return self.bulk(row) if self.bulk else self.seeds


def _generated_sift(seeds: list[Seed]) -> _Sift:
    """Return code that makes the seeds' probes, and each distinct first one once."""
    source, names = Source("s"), dict[str, str]()
    source.line("seeds = []")
    for seed in seeds:
        plan = seed.plan()
        tests = plan.tests + [
            f"{key_text(cells)} {'' if present else 'not '}in {source.name(buckets)}"
            for buckets, cells, present, depth in plan.probes
            if present is not None and (depth or not seed.gate)
        ]
        tests = [_with_constants(source, seed, test) for test in tests]
        if tests and tests[0] not in names:
            names[tests[0]] = source.temporary()
            source.line(f"{names[tests[0]]} = {tests[0]}")
        passes = " and ".join(names.get(test, test) for test in tests) or True
        source.line(f"if {passes}: seeds.append({source.name(seed)})")
    source.line("return seeds")
    return source.function()


def _with_constants(source: Source, seed: Seed, test: str) -> str:
    return re.sub(r"c\[(\d+)\]", lambda c: source.name(seed.constants[int(c[1])]), test)


class _Probes:
    """Probes of one index that differ only in their rules' constants, to be made all at once."""

    def __init__(self, buckets: Buckets, columns: tuple[int, ...]) -> None:
        self._has = buckets.__contains__
        self._columns = columns  # For each part of the key, the row's column, or 0 for a constant.
        self.seeds: dict[tuple[Any, ...], list[Seed]] = {}  # By the constants in their keys.
        self._constants: list[tuple[Any, ...]] = []  # The same, with a tuple for each part.

    def passed(self, row: Row) -> Iterator[list[Seed]]:
        self._constants = self._constants or [*zip(*self.seeds, strict=True)]
        pairs = zip(self._columns, self._constants, strict=True)
        keys = zip(*[repeat(row[n]) if n else values for n, values in pairs], strict=False)
        return compress(self.seeds.values(), map(self._has, keys))


def _bulk_sift(seeds: list[Seed]) -> _Sift:
    """Return what makes each seed's first probe that reads both the row and a constant."""
    unprobed: list[Seed] = []
    kinds: dict[object, _Probes] = {}
    for seed in seeds:
        for buckets, cells, present, _ in seed.plan().probes:
            if present and dict(cells).keys() == {"s", "c"}:
                columns = tuple([n if name == "s" else 0 for name, n in cells])
                if (id(buckets), columns) not in kinds:
                    kinds[id(buckets), columns] = _Probes(buckets, columns)
                constants = tuple([name == "c" and seed.constants[n] for name, n in cells])
                kinds[id(buckets), columns].seeds.setdefault(constants, []).append(seed)
                break
        else:
            unprobed.append(seed)

    def sift(row: Row) -> list[Seed]:
        groups = [group for probes in kinds.values() for group in probes.passed(row)]
        return sorted(chain(unprobed, *groups), key=rank_of)

    return sift


class Part:
    """The seeds of one level at one leaf of a sieve, indexed by thresholds on one column."""

    __slots__ = ("choices", "column", "cuts", "level", "seeds", "sift")

    def __init__(self, level: Level, seeds: list[Seed]) -> None:
        self.level, self.seeds = level, seeds
        self.sift: _Sift | None = None  # Does all of `choose`, if it can.
        columns = [column for seed in seeds for column in seed.bounds]
        self.column = max(set(columns), key=columns.count) if columns else 0
        self.cuts: Sequence[float] | None = None if columns else ()
        self.choices: dict[int, Choice] = {}

    def _spans(self) -> list[tuple[float, float]]:
        """Return the range that each seed needs the column to be in."""
        return [seed.bounds.get(self.column, WHOLE) for seed in self.seeds]

    def choose(self, row: Row) -> list[Seed]:
        """Return the seeds that may find a match from a row."""
        cuts, index = self.cuts, 0
        if cuts is None:
            cuts = self.cuts = cuts_of(self._spans())
        if cuts:
            try:
                index = bisect(cuts, row[self.column])
            except TypeError:  # Not a number, which the seeds will report.
                return self.seeds
        choice = self.choices.get(index)
        if choice is None:
            start = cuts[index - 1] if index else -math.inf
            within = [low <= start < high for low, high in self._spans()]
            seeds = self.seeds if all(within) else [*compress(self.seeds, within)]
            choice = self.choices[index] = Choice(seeds)
        if not choice.sift:
            return choice.warm(row)
        if not cuts:
            self.sift = choice.sift
        return choice.sift(row)
