"""Seeds, which are the searches that a row can start, and the quick choice among them."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Iterator
from itertools import compress, repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from tonttu.rules.matchers.plans import Plan, key_text, plan_for
from tonttu.rules.matchers.thresholds import WHOLE, cuts_of
from tonttu.rules.model import Activation, Branch, Level, Pattern
from tonttu.rules.order import Join
from tonttu.rules.source import Source
from tonttu.rules.tables import Row

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_HOT = 300  # Uses after which a choice is worth generating code for.
_CROWD = 64  # Seeds that are worth probing for in bulk, which puts off the need for code.
_LOOKS = 4  # Times that a seed looks for a reason not to generate its search.
_Sift = Callable[[Row], list["Seed"]]
rank_of = attrgetter("rank")


class Seed:
    """A search through the rules of one level that share a join, from a row that enters it.

    It runs to where those rules part ways. Each way on is a child, which starts from a token.
    """

    __slots__ = (
        "_plan", "bounds", "branch", "branches", "children", "constants", "depth", "earliest",
        "exact", "finder", "finder_for", "gate", "join", "level", "looks", "rank", "run",
        "runtime",
    )  # fmt: skip
    bounds: dict[int, tuple[float, float]]  # These four are not set for a child.
    gate: int  # The bit of its first pattern, if that is a gate.
    level: Level
    rank: int  # Among the seeds of its table, in firing order.
    run: Callable[..., Iterator[Activation]]
    children: list["Seed"]
    finder: Callable[..., Any]
    exact: bool
    _plan: Plan

    def __init__(self, runtime: "Runtime", join: Join, branches: list[Branch], depth: int) -> None:
        self.runtime, self.join, self.branches, self.depth = runtime, join, branches, depth
        self.branch, self.constants = branches[0], branches[0].constants
        self.finder_for: object = None  # See `lead_of`, which sets `finder` and `exact` too.
        self.run = _prepare_and_run
        self.earliest, self.looks = 0, _LOOKS  # No event before `earliest` has a match.

    @property
    def pattern(self) -> Pattern:
        pattern = self.join.step.pattern or self.join.step.sole
        assert pattern
        return pattern

    def plan(self) -> Plan:
        """Return the search. It is made on first use, with the children."""
        if self.run is _prepare_and_run:
            branches, joins = self.branches, self.branch.joins
            shared = len(joins)
            for other in branches[1:]:
                shared = min(shared, len(other.joins))
                while other.joins[shared - 1] is not joins[shared - 1]:
                    shared -= 1
            self._plan = plan_for(self.runtime, self, shared)
            self.run, end = self._plan[:2]
            if len(branches) > 1 or end < len(joins):
                ways: dict[Join | Branch, list[Branch]] = {}
                for branch in branches:
                    way = branch.joins[end] if end < len(branch.joins) else branch
                    ways.setdefault(way, []).append(branch)
                order = sorted(ways, key=attrgetter("serial"))
                self.children = [Seed(self.runtime, self.join, ways[way], end) for way in order]
        return self._plan

    def is_early(self, time: int) -> bool:
        """Tell whether a pattern has no row as old as an event, so that no search need be made."""
        if time >= self.earliest and self.looks and not self.branch.rule.model:
            self.looks -= 1
            shared = max(self.depth, self.join.depth) + 1 if len(self.branches) > 1 else None
            for step in self.branch.shape.steps[self.depth : shared]:
                if step.pattern:
                    oldest = step.pattern.table.oldest(step.pattern.wants(self.branch))
                    if oldest > time:
                        self.earliest = oldest
                        break
        return time < self.earliest


def _prepare_and_run(row: Row, time: int, seed: Seed, *token: Any) -> Iterator[Activation]:
    if seed.run is not _prepare_and_run or not seed.is_early(time):
        yield from seed.plan().run(row, time, seed, *token)


def play(seeds: list[Seed], row: Row, time: int) -> Iterator[Activation]:
    """Return the searches of some seeds from one row, one after another."""
    for seed in seeds:
        yield from seed.run(row, time, seed)
        if row[0] > time and seed.join.step.pattern:
            return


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


def _bulk_sift(seeds: list[Seed]) -> _Sift:
    """Return what makes one probe of each seed, with the rules' constants as columns of a table."""
    unprobed: list[Seed] = []
    kinds: dict[object, tuple[Any, dict[tuple[Any, ...], list[Seed]]]] = {}
    for seed in seeds:
        for probe in seed.plan().probes:
            if probe.present and len(dict(probe.cells)) == 2:  # It reads both `s` and `c`.
                columns = tuple([n if name == "s" else 0 for name, n in probe.cells])
                key = tuple([name == "c" and seed.constants[n] for name, n in probe.cells])
                kind = kinds.setdefault(
                    (id(probe.buckets), columns), ((probe.buckets, columns), {})
                )
                kind[1].setdefault(key, []).append(seed)
                break
        else:
            unprobed.append(seed)
    tables = [
        (
            index.__contains__,
            [*zip(columns, zip(*keys, strict=True), strict=True)],
            [*keys.values()],
        )
        for (index, columns), keys in kinds.values()
    ]

    def sift(row: Row) -> list[Seed]:
        found = unprobed[:]
        for has, columns, groups in tables:
            keys = zip(*[repeat(row[n]) if n else values for n, values in columns], strict=False)
            for group in compress(groups, map(has, keys)):
                found += group
        return sorted(found, key=rank_of)

    return sift


class Part:
    """The seeds of one level at one leaf of a sieve, indexed by thresholds on one column."""

    __slots__ = ("choices", "column", "cuts", "level", "seeds", "sift")

    def __init__(self, level: Level, seeds: list[Seed]) -> None:
        self.level, self.seeds = level, seeds
        self.sift: _Sift | None = None  # Does all of `choose`, if it can.
        columns = [column for seed in seeds for column in seed.bounds]
        self.column = max(set(columns), key=columns.count) if columns else 0
        self.cuts: list[float] | None = None if columns else []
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
            choice = self.choices[index] = Choice([*compress(self.seeds, within)])
        if not choice.sift:
            return choice.warm(row)
        if not cuts:
            self.sift = choice.sift
        return choice.sift(row)
