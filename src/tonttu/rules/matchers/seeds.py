"""Seeds, which are the searches that a row can start, and the quick choice among them."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from tonttu.rules.agenda import Level
from tonttu.rules.matchers.plans import Planner, Probe
from tonttu.rules.model import Activation, Branch, Pattern
from tonttu.rules.order import Join
from tonttu.rules.source import Source
from tonttu.rules.tables import Row

_HOT = 300  # Uses after which a choice is worth generating code for.
_LOOKS = 4  # Times that a seed looks for a reason not to generate its search.
_LONGEST = 8  # Steps in one generated function. Python limits how deep its blocks nest.
_Item = TypeVar("_Item")


def cuts_of(spans: list[tuple[float, float, _Item]]) -> list[float]:
    """Return the finite ends of some ranges, in order."""
    return sorted({edge for span in spans for edge in span[:2]} - {-math.inf, math.inf})


def within(spans: list[tuple[float, float, _Item]], value: float) -> list[_Item]:
    """Return the items whose ranges hold a value."""
    return [item for low, high, item in spans if low <= value < high]


class Seed:
    """A search through the rules of one level that share a join, from a row that enters it.

    It runs to where those rules part ways. Each way on is a child, which starts from a token.
    """

    __slots__ = (
        "bounds", "branch", "branches", "children", "constants", "depth", "earliest", "exact",
        "finder", "finder_slots", "gate", "join", "level", "looks", "planner", "probes", "rank",
        "run",
    )  # fmt: skip
    bounds: dict[int, tuple[float, float]]  # These four are not set for a child.
    gate: Join | None  # A first pattern that many rules wait for.
    level: Level
    rank: int  # Among the seeds of its table, in firing order.
    run: Callable[..., Iterator[Activation]]
    children: list["Seed"]
    finder: Callable[..., Any]
    exact: bool

    def __init__(self, planner: Planner, join: Join, branches: list[Branch], depth: int) -> None:
        self.planner, self.join, self.branches, self.depth = planner, join, branches, depth
        self.branch, self.constants = branches[0], branches[0].constants
        self.probes: Sequence[Probe] = ()
        self.finder_slots = -1  # See `lead_of`, which sets `finder` and `exact` for these.
        self.run = _prepare_and_run
        self.earliest, self.looks = 0, _LOOKS  # No event before `earliest` has a match.

    @property
    def pattern(self) -> Pattern:
        pattern = self.join.step.pattern or self.join.step.sole
        assert pattern
        return pattern

    def _prepare(self) -> None:
        """Get the search, and the children for where the rules part ways."""
        branches, joins = self.branches, self.branch.joins
        end = max(self.depth, self.join.depth + 1)
        for join in joins[end : end + _LONGEST]:
            if len(branches) > 1 and any(join not in branch.joins for branch in branches):
                break
            end += 1
        ways: dict[Join | Branch, list[Branch]] = {}
        if len(branches) > 1 or end < len(joins):
            for branch in branches:
                way = branch.joins[end] if end < len(branch.joins) else branch
                ways.setdefault(way, []).append(branch)
            order = sorted(ways, key=lambda way: way.serial)
            self.children = [Seed(self.planner, self.join, ways[way], end) for way in order]
        search = self.planner.search(self.branch, self.join, self.depth, end, bool(ways))
        self.run, self.probes = search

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

    def prepared(self) -> Callable[..., Iterator[Activation]]:
        """Return the search, which is made on first use."""
        if self.run is _prepare_and_run:
            self._prepare()
        return self.run


def _prepare_and_run(row: Row, time: int, seed: Seed, *token: Any) -> Iterator[Activation]:
    if seed.run is not _prepare_and_run or not seed.is_early(time):
        yield from seed.prepared()(row, time, seed, *token)


def play(seeds: list[Seed], row: Row, time: int) -> Iterator[Activation]:
    """Return the searches of some seeds from one row, one after another."""
    for seed in seeds:
        yield from seed.run(row, time, seed)


class Choice:
    """Seeds in firing order. If they are used much, `sift` drops those that are sure to fail."""

    __slots__ = ("seeds", "sift", "uses")

    def __init__(self, seeds: list[Seed]) -> None:
        self.seeds, self.uses = seeds, -_HOT
        self.sift: Callable[[Row], list[Seed]] | None = None

    def heat(self) -> None:
        """Generate `sift`, which makes each distinct probe of the seeds once."""
        source = Source("s")
        source.line("seeds = []")
        names: dict[str, str] = {}
        for seed in self.seeds:
            tests = [
                _spelled(source, seed, probe) for probe in seed.probes if probe.present is not None
            ]
            if tests and tests[0] not in names:
                names[tests[0]] = source.temporary()
                source.line(f"{names[tests[0]]} = {tests[0]}")
            passes = " and ".join(names.get(test, test) for test in tests) or True
            source.line(f"if {passes}: seeds.append({source.name(seed)})")
        source.line("return seeds")
        self.sift = source.function()


def _spelled(source: Source, seed: Seed, probe: Probe) -> str:
    test = probe.test(source)
    return re.sub(r"c\[(\d+)\]", lambda c: source.name(seed.constants[int(c[1])]), test)


class Part:
    """The seeds of one level at one leaf of a sieve, indexed by thresholds on one column."""

    __slots__ = (
        "_spans",
        "base",
        "choices",
        "column",
        "cuts",
        "everything",
        "has_exists",
        "heap",
        "level",
        "sift",
    )

    def __init__(self, level: Level, seeds: list[Seed]) -> None:
        self.level, self.heap, self.base = level, level[0].heap, level[1]
        self.everything = Choice(seeds)
        self.sift: Callable[[Row], list[Seed]] | None = None  # Does all of `choose`, if it can.
        self._spans: list[tuple[float, float, Seed]] = []
        self.has_exists = any(map(attrgetter("join.step.exists"), seeds))
        columns = [column for seed in seeds for column in seed.bounds]
        self.column = max(set(columns), key=columns.count) if columns else 0
        self.cuts = cuts_of(self.spans()) if columns else []
        self.choices: list[Choice | None] = [None] * (len(self.cuts) + 1)

    def spans(self) -> list[tuple[float, float, Seed]]:
        """Return each seed after the range that it needs the column to be in."""
        if not self._spans:
            whole, seeds = (-math.inf, math.inf), self.everything.seeds
            self._spans = [(*seed.bounds.get(self.column, whole), seed) for seed in seeds]
        return self._spans

    def choose(self, row: Row) -> list[Seed]:
        """Return the seeds that may find a match from a row."""
        choice: Choice | None = self.everything
        if self.cuts:
            try:
                index = bisect(self.cuts, row[self.column])
            except TypeError:  # Not a number, which the seeds will report.
                return self.everything.seeds
            choice = self.choices[index]
        if choice is None:
            start = self.cuts[index - 1] if index else -math.inf
            choice = self.choices[index] = Choice(within(self.spans(), start))
        if choice.sift:
            return choice.sift(row)
        choice.uses += 1
        if not choice.uses:
            choice.heat()
            self.sift = self.everything.sift
        return choice.seeds
