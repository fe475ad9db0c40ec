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

from collections.abc import Iterator
from heapq import heappush
from operator import attrgetter
from typing import TYPE_CHECKING

from tonttu.rules.agenda import Level, level_of
from tonttu.rules.collector import Hold
from tonttu.rules.matchers.plans import Planner, bounds
from tonttu.rules.matchers.seeds import Part, Seed, play
from tonttu.rules.matchers.sieve import Sieve
from tonttu.rules.model import Activation, Branch
from tonttu.rules.order import Join, Network, entry_key
from tonttu.rules.tables import FACT, TABLE, Row, Table

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_GATE_RULES = 4  # A first pattern that this many rules share is worth checking ahead for all.


def _play_each(pairs: list[tuple[Seed, Row]], time: int) -> Iterator[Activation]:
    for seed, row in pairs:
        yield from seed.run(row, time, seed)


class Lazy:
    def __init__(self, runtime: "Runtime", network: Network) -> None:
        self._network = network
        self._agenda, self._search, self._planner = runtime.agenda, runtime.search, Planner(runtime)
        self._branches: dict[Branch, None] = {}
        self._joins: dict[tuple[Table, bool], dict[Join, None]] | None = None
        self._sieved: list[Table] = []
        self._plans: dict[Sieve[Seed], list[Part]] = {}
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
            while self._sieved:
                self._sieved.pop().sieves[:] = None, None
            self._plans.clear()
            self._gated.clear()

    def changed(self, rows: list[Row], time: int, asserted: bool) -> None:
        """Put an event on the agenda. Most have one row and a plan, and that is kept quick."""
        parts = None
        if len(rows) == 1:
            row = rows[0]
            if node := row[TABLE].sieves[asserted]:
                while node.column:
                    node = node.branches.get(row[node.column], node.other)
                parts = node.plan
            if parts is None:
                parts = self.parts(row, asserted)
                parts = None if any(part.has_exists for part in parts) else parts
        if parts is not None:
            for part in parts:
                if seeds := (part.sift or part.choose)(row):
                    first = seeds[0]
                    search = (
                        first.run(row, time, first) if len(seeds) == 1 else play(seeds, row, time)
                    )
                    heappush(part.heap, (part.base - time, search, asserted and row))
        elif rows:
            for (module, base), search in self.collect(rows, time, asserted).items():
                heappush(module.heap, (base - time, search, None))
        if time > self._agenda.next_tidy:
            self._agenda.tidy_if_due()

    def collect(
        self, rows: list[Row], time: int, asserted: bool
    ) -> dict[Level, Iterator[Activation]]:
        """Return the search that an event starts at each level."""
        levels: dict[Level, list[tuple[Seed, Row]]] = {}
        for row in rows:
            for part in self.parts(row, asserted):
                for seed in part.choose(row):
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

    def parts(self, row: Row, asserted: bool) -> list[Part]:
        """Return the seeds for a row by level, and leave them at its leaf for next time."""
        with Hold():
            sieve = row[TABLE].sieves[asserted] or self._sieve(row[TABLE], asserted)
            leaf = sieve.leaf(row)
            return self._plans[leaf] if leaf in self._plans else self._plan(leaf)

    def _sieve(self, table: Table, asserted: bool) -> Sieve[Seed]:
        if self._joins is None:
            self._network.link()
            self._joins = {}
            for branch in self._branches:
                for join in branch.joins:
                    if pattern := join.step.pattern or join.step.sole:
                        key = pattern.table, join.step.exists or not join.step.group
                        self._joins.setdefault(key, {})[join] = None
        seeds = []
        shared: dict[Level, Level] = {}
        for join in self._joins.get((table, asserted), ()):
            levels: dict[Level, list[Branch]] = {}
            for branch in join.branches:
                if branch.lazy:
                    levels.setdefault(level_of(branch.rule), []).append(branch)
            for level, branches in levels.items():
                seed = Seed(self._planner, join, branches, 0)
                seed.level = shared.setdefault(level, level)
                seeds.append(seed)
        seeds.sort(key=lambda seed: (*seed.join.alpha.rank, -seed.join.serial), reverse=asserted)
        for rank, seed in enumerate(seeds):
            seed.rank, seed.bounds = rank, bounds(seed.branch, seed.join)
            first = seed.branch.joins[0]
            plain = first.step.pattern and not first.step.pattern.own
            seed.gate = first if plain and len(first.branches) >= _GATE_RULES else None
        sieve = Sieve([(seed.pattern.wants(seed.branch), seed) for seed in seeds], [])
        table.sieves[asserted] = sieve
        self._sieved.append(table)
        return sieve

    def _is_open(self, gate: Join) -> bool:
        assert gate.step.pattern
        return bool(self._search.candidates(gate.branches[0], gate.step.pattern, ()))

    def _plan(self, leaf: Sieve[Seed]) -> list[Part]:
        """Work out a leaf's plan. Its seeds whose gate has no fact are left out until one comes."""
        assert leaf.items is not None
        seeds = sorted(leaf.items, key=attrgetter("rank"))
        gates = set(filter(None, map(attrgetter("gate"), seeds)))
        opens = not gates.isdisjoint(map(attrgetter("join"), seeds))
        shut = {gate for gate in gates if not self._is_open(gate)}
        if shut:
            seeds = [seed for seed in seeds if seed.gate not in shut]
        levels: dict[Level, list[Seed]] = dict.fromkeys(map(attrgetter("level"), seeds), seeds)
        if len(levels) > 1:
            levels = {level: [] for level in levels}
            for seed in seeds:
                levels[seed.level].append(seed)
        parts = [Part(level, seeds) for level, seeds in levels.items()]
        if opens:
            for other in self._gated:
                other.plan = None
                del self._plans[other]
            self._gated.clear()
            return parts
        self._plans[leaf] = parts
        self._gated += [leaf] * bool(shut)
        if not any(part.has_exists for part in parts):
            leaf.plan = parts  # An `exists` needs the check that `collect` makes.
        return parts
