"""Lazy matching, after LEAPS (Miranker and others, 1990): find only the next activation.

Under the depth strategy the newest event fires first. So an event only goes on the agenda, as a
generator. When its turn comes, it searches the indexes for matches of its fact with older facts,
in the order of `order.py`, and stops at each one while that fires. Most matches of a busy program
are undone before their turn, and those are never found.

A match is due to the newest event that made it true: the assertion of its newest fact, or a later
event that let it through a `not` or `exists`. Events of the second sort claim the matches that they
find, so that older events leave those alone.

This is exact if conditions are pure and each `not` or `exists` holds one pattern.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import heappush
from typing import TYPE_CHECKING, Any

from tonttu.rules.agenda import Level, level_of
from tonttu.rules.matchers.plans import Planner, bounds
from tonttu.rules.matchers.sieve import Sieve
from tonttu.rules.model import Activation, Branch, Pattern
from tonttu.rules.order import Join, entry_key
from tonttu.rules.tables import FACT, TABLE, Row, Table

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_GATE_RULES = 4  # A first pattern that this many rules share is worth checking ahead for all.
_LONGEST = 8  # Steps in one generated function. Python limits how deep its blocks nest.


class Seed:
    """A search through the rules of one level that share a join, from a row that enters it.

    It runs to where those rules part ways. Each way on is a child, which starts from a token.
    """

    __slots__ = ("branch", "branches", "children", "constants", "depth", "join", "planner", "run")
    run: Callable[..., Iterator[Activation]]
    children: list["Seed"]

    def __init__(self, planner: Planner, join: Join, branches: list[Branch], depth: int) -> None:
        self.planner, self.join, self.branches, self.depth = planner, join, branches, depth
        self.branch, self.constants = branches[0], branches[0].constants
        self.run = _prepare_and_run

    @property
    def pattern(self) -> Pattern:
        pattern = self.join.step.pattern or self.join.step.sole
        assert pattern
        return pattern


def _prepare_and_run(row: Row, time: int, seed: Seed, *token: Any) -> Iterator[Activation]:
    branches, joins = seed.branches, seed.branch.joins
    start = seed.depth if token else 0
    end = max(seed.depth, seed.join.depth + 1)
    for join in joins[end : end + _LONGEST]:
        if any(join not in branch.joins for branch in branches):
            break
        end += 1
    ways: dict[Join | Branch, list[Branch]] = {}
    if len(branches) > 1 or end < len(joins):
        for branch in branches:
            ways.setdefault(branch.joins[end] if end < len(branch.joins) else branch, []).append(
                branch
            )
    order = sorted(ways, key=lambda way: way.serial)
    seed.children = [Seed(seed.planner, seed.join, ways[way], end) for way in order]
    seed.run = seed.planner.search(seed.branch, seed.join, start, end, bool(ways))
    return seed.run(row, time, seed, *token)


def _play(seeds: Sequence[Seed], row: Row, time: int) -> Iterator[Activation]:
    for seed in seeds:
        yield from seed.run(row, time, seed)


def _play_each(pairs: list[tuple[Seed, Row]], time: int) -> Iterator[Activation]:
    for seed, row in pairs:
        yield from seed.run(row, time, seed)


class _Part:
    """The seeds of one level at one leaf, in firing order, indexed by one numeric column."""

    __slots__ = ("base", "between", "column", "cuts", "heap", "level", "seeds", "spans")

    def __init__(self, level: Level, seeds: list[Seed]) -> None:
        self.level, self.heap, self.base, self.seeds = level, level[0].heap, level[1], seeds
        spans = [bounds(seed.branch, seed.join) for seed in seeds]
        columns = Counter([column for span in spans for column in span])
        self.column = max(columns, key=columns.__getitem__, default=0)
        everything = (-math.inf, math.inf)
        self.spans = [
            (*s.get(self.column, everything), x) for s, x in zip(spans, seeds, strict=True)
        ]
        self.cuts = sorted({edge for span in self.spans for edge in span[:2]} - set(everything))
        self.between: list[list[Seed] | None] = [None] * (len(self.cuts) + 1)

    def select(self, row: Row) -> list[Seed]:
        """Return the seeds whose thresholds a row may pass."""
        try:
            index = bisect(self.cuts, row[self.column])
        except TypeError:
            return self.seeds
        seeds = self.between[index]
        if seeds is None:
            start = self.cuts[index - 1] if index else -math.inf
            seeds = self.between[index] = [x for low, high, x in self.spans if low <= start < high]
        return seeds


class Lazy:
    def __init__(self, runtime: "Runtime") -> None:
        self._search, self._planner = runtime.search, Planner(runtime)
        self._branches: dict[Branch, None] = {}
        self._joins: dict[tuple[Table, bool], dict[Join, None]] | None = None
        self._sieves: dict[tuple[Table, bool], Sieve[Seed]] = {}
        self._gated: list[Sieve[Seed]] = []  # Leaves that left out seeds behind a shut gate.

    def add(self, branch: Branch) -> None:
        self._branches[branch] = None
        self._forget()

    def remove(self, branch: Branch) -> None:
        del self._branches[branch]
        self._forget()

    def _forget(self) -> None:
        if self._joins is not None:
            self._joins = None
            self._sieves.clear()
            self._gated.clear()

    def push(self, row: Row, time: int, asserted: bool) -> bool:
        """Put an event of one row straight on the agenda, unless it needs `collect`."""
        parts, witnesses = self._plan(row, asserted)
        if witnesses:
            return False
        for part in parts:
            if seeds := part.select(row):
                heappush(part.heap, (part.base - time, _play(seeds, row, time), asserted and row))
        return True

    def collect(
        self, rows: list[Row], time: int, asserted: bool
    ) -> dict[Level, Iterator[Activation]]:
        """Return the search that an event starts at each level."""
        levels: dict[Level, list[tuple[Seed, Row]]] = {}
        for row in rows:
            for part in self._plan(row, asserted)[0]:
                for seed in part.select(row):
                    if not seed.join.step.exists or self._is_first_witness(seed, row):
                        levels.setdefault(part.level, []).append((seed, row))
        for pairs in levels.values():
            if len(rows) > 1:
                pairs.sort(key=lambda pair: entry_key(pair[0].join, pair[1]), reverse=True)
        return {level: _play_each(pairs, time) for level, pairs in levels.items()}

    def _is_first_witness(self, seed: Seed, row: Row) -> bool:
        pattern, search = seed.pattern, self._search
        joined = [row[column] for column, _, _ in pattern.joins]
        others = search.candidates(seed.branch, pattern, joined)
        return not any(
            x[FACT] is not row[FACT] and search.accepts(seed.branch, pattern, x) for x in others
        )

    def _plan(self, row: Row, asserted: bool) -> tuple[list[_Part], bool]:
        """Return the parts for a row, and whether any of their seeds is an `exists`."""
        sieve = self._sieves.get((row[TABLE], asserted)) or self._sieve(row[TABLE], asserted)
        leaf = sieve.leaf(row)
        plan: tuple[list[_Part], bool] = leaf.plan or self._make_plan(leaf, row)
        return plan

    def _sieve(self, table: Table, asserted: bool) -> Sieve[Seed]:
        if self._joins is None:
            self._joins = {}
            for branch in self._branches:
                for join in branch.joins:
                    if pattern := join.step.pattern or join.step.sole:
                        key = pattern.table, join.step.exists or not join.step.group
                        self._joins.setdefault(key, {})[join] = None
        seeds = []
        for join in self._joins.get((table, asserted), ()):
            levels: dict[Level, list[Branch]] = {}
            for branch in join.branches:
                if branch.lazy:
                    levels.setdefault(level_of(branch.rule), []).append(branch)
            seeds += [Seed(self._planner, join, branches, 0) for branches in levels.values()]
        sieve = Sieve([(seed.pattern.wants(seed.branch), seed) for seed in seeds], [])
        self._sieves[table, asserted] = sieve
        return sieve

    def _make_plan(self, leaf: Sieve[Seed], row: Row) -> tuple[list[_Part], bool]:
        """Work out a leaf's plan. Its seeds whose gate has no fact are left out until one comes."""
        assert leaf.items is not None
        levels: dict[Level, list[Seed]] = {}
        gates: dict[Join, bool] = {}
        opens = False
        for seed in leaf.items:
            first = seed.branch.joins[0]
            pattern = first.step.pattern
            if pattern and not pattern.own and len(first.branches) >= _GATE_RULES:
                if first is seed.join:
                    opens = True
                elif first not in gates:
                    gates[first] = bool(self._search.candidates(seed.branch, pattern, ()))
            if first is seed.join or gates.get(first, True):
                levels.setdefault(level_of(seed.branch.rule), []).append(seed)
        for seeds in levels.values():
            seeds.sort(key=lambda seed: entry_key(seed.join, row), reverse=True)
        witnesses = any(seed.join.step.exists for seeds in levels.values() for seed in seeds)
        plan = [_Part(level, seeds) for level, seeds in levels.items()], witnesses
        if opens:
            for other in self._gated:
                other.plan = None
            self._gated.clear()
        else:
            leaf.plan = plan
            self._gated += [leaf] * (not all(gates.values()))
        return plan
