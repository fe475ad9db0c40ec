"""Lazy matching, after LEAPS (Miranker and others, 1990): find only the next activation.

Under the depth strategy the newest event fires first. So an event only goes on the agenda, as a
generator. When its turn comes, it searches the indexes for matches of its fact with older facts,
in the order of `order.py`, and stops at each one while that fires. Most matches of a busy program
are undone before their turn, and those are never found.

A match is due to the newest event that made it true: the assertion of its newest fact, or a later
event that let it through a `not` or `exists`. Events of the second sort claim the matches that they
find, so that older events leave those alone.

Many programs work in phases, with a first pattern such as `(phase match)` in each rule. That is a
gate: while no fact passes it, the seeds behind it are left out.

This is exact if conditions are pure and each `not` or `exists` holds one pattern.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import heappush
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from tonttu.rules.collector import Hold
from tonttu.rules.matchers.choices import Part, rank_of
from tonttu.rules.matchers.seeds import Seed, play
from tonttu.rules.matchers.sieve import Sieve
from tonttu.rules.matchers.thresholds import bounds
from tonttu.rules.model import Activation, Branch, Level, Step
from tonttu.rules.order import Join, Network, entry_key
from tonttu.rules.tables import FACT, TABLE, WAY, Buckets, Row, Table

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_GATES = 60  # The most that are kept track of, each as a bit.
_STATES = 32  # Of its gates, after which a leaf takes them all as open.
_Entrances = dict[Join, list[Branch]]
_is_witness = attrgetter("join.step.exists")


class _Gate(NamedTuple):
    bit: int
    buckets: Buckets
    key: Any
    table: Table
    wanted: dict[int, Any]


class _Leaf:
    """The seeds that rows with some constants start, and the gates that they pass."""

    __slots__ = ("gates", "has_exists", "mask", "parts", "seeds")

    def __init__(self, items: list[Seed | _Gate]) -> None:
        self.seeds = sorted([item for item in items if isinstance(item, Seed)], key=rank_of)
        self.gates = tuple([item for item in items if isinstance(item, _Gate)])
        self.has_exists = any(map(_is_witness, self.seeds))
        self.mask = sum({seed.gate for seed in self.seeds})
        self.parts: dict[int, list[Part]] = {}  # By which of the gates in `mask` are open.

    def parts_at(self, opened: int) -> list[Part]:
        """Return by level the seeds that are not behind a shut gate."""
        if len(self.parts) == _STATES:
            self.mask, self.parts = 0, {}
        opened &= self.mask
        if opened not in self.parts:
            levels: dict[Level, list[Seed]] = {}
            shut = self.mask ^ opened
            for seed in self.seeds:
                if not seed.gate & shut:
                    levels.setdefault(seed.level, []).append(seed)
            self.parts[opened] = [Part(level, seeds) for level, seeds in levels.items()]
        return self.parts[opened]


def _play_each(pairs: list[tuple[Seed, Row]], time: int) -> Iterator[Activation]:
    for seed, row in pairs:
        yield from seed.run(row, time, seed)


class Lazy:
    def __init__(self, runtime: "Runtime", network: Network) -> None:
        self._runtime, self._network = runtime, network
        self._agenda, self._search = runtime.agenda, runtime.search
        self.branches: dict[Branch, None] = {}
        self._joins: dict[tuple[Table, bool], _Entrances] | None = None
        self._sieved: list[Table] = []
        self._gates: dict[Join, _Gate] = {}
        self._opened = 0  # The bits of the gates that some fact passes.

    def add(self, branch: Branch) -> None:
        self.branches[branch] = None
        self._forget()

    def remove(self, branch: Branch) -> None:
        del self.branches[branch]
        self._forget()

    def _forget(self) -> None:
        if self._joins is not None:
            self._joins = None
            while self._sieved:
                self._sieved.pop().sieves[:] = None, None

    def changed(self, rows: list[Row], time: int, asserted: bool) -> None:
        """Put an event on the agenda. Most have one row and one leaf, and that is kept quick."""
        leaf = None
        if len(rows) == 1:
            row = rows[0]
            if node := row[TABLE].sieves[asserted]:
                while node.column:
                    node = node.branches.get(row[node.column], node.other)
                leaf = node.plan
        if leaf and not leaf.has_exists:
            if leaf.gates:
                self._swing(leaf.gates)
            parts = leaf.parts.get(self._opened & leaf.mask)
            for part in leaf.parts_at(self._opened) if parts is None else parts:
                if seeds := (part.sift or part.choose)(row):
                    first, level = seeds[0], part.level
                    search = (
                        first.run(row, time, first) if len(seeds) == 1 else play(seeds, row, time)
                    )
                    if not level.stack:
                        heappush(level.heap, level.item)
                    level.stack.append((search, time, asserted and row))
        elif rows:
            for level, search in self.collect(rows, time, asserted).items():
                level.push((search, time, None))
        if time > self._agenda.next_tidy:
            self._agenda.tidy_if_due()

    def collect(
        self, rows: list[Row], time: int, asserted: bool
    ) -> dict[Level, Iterator[Activation]]:
        """Return the search that an event starts at each level."""
        reached: dict[_Leaf, list[Row]] = {}
        for row in rows:
            root = row[TABLE].sieves[asserted]
            for leaf in (root.plan,) if root and root.plan else self._leaves(row, asserted):
                reached.setdefault(leaf, []).append(row)
        for leaf in reached:
            self._swing(leaf.gates)
        levels: dict[Level, list[tuple[Seed, Row]]] = {}
        for leaf, own in reached.items():
            for part in leaf.parts_at(self._opened):
                pairs = [(seed, row) for row in own for seed in (part.sift or part.choose)(row)]
                if leaf.has_exists:
                    pairs = [(s, row) for s, row in pairs if self._may_start(s, row)]
                if pairs:
                    levels.setdefault(part.level, []).extend(pairs)
        for pairs in levels.values() if len(rows) > 1 or len(reached) > 1 else ():
            if len({seed for seed, _ in pairs}) == 1:
                pairs.sort(key=lambda pair: pair[1][WAY], reverse=asserted)
            else:
                pairs.sort(key=lambda pair: entry_key(pair[0].join, pair[1]), reverse=True)
        return {level: _play_each(pairs, time) for level, pairs in levels.items()}

    def _swing(self, gates: Iterable[_Gate]) -> None:
        for bit, index, key, _, _ in gates:
            self._opened = self._opened | bit if key in index else self._opened & ~bit

    def _may_start(self, seed: Seed, row: Row) -> bool:
        """Tell whether a row may start a seed. For an `exists`, it must be the first witness."""
        if not seed.join.step.exists:
            return True
        pattern, search = seed.pattern, self._search
        joined = [row[column] for column, _, _ in pattern.joins]
        others = search.candidates(seed.branch, pattern, joined)
        return not any(
            x[FACT] is not row[FACT] and search.accepts(seed.branch, pattern, x) for x in others
        )

    def steady_parts(self, row: Row, asserted: bool, columns: int) -> list[Part] | None:
        """Return a row's seeds, if they are the same whatever the columns with set bits hold."""
        self._leaves(row, asserted)
        node = row[TABLE].sieves[asserted]
        while node.column and not columns >> node.column & 1:
            node = node.branches.get(row[node.column], node.other)
        leaf: _Leaf | None = node.plan
        if not leaf or leaf.has_exists:
            return None
        restless = leaf.mask and sum(
            g.bit for g in self._gates.values() if not g.table.template.is_steady
        )
        return leaf.parts_at(self._opened | restless)

    def _leaves(self, row: Row, asserted: bool) -> list[_Leaf]:
        nodes = (row[TABLE].sieves[asserted] or self._sieve(row[TABLE], asserted)).leaves(row)
        for node in nodes:
            node.plan = node.plan or _Leaf(node.items or [])
        return [node.plan for node in nodes]

    def _link(self) -> dict[tuple[Table, bool], _Entrances]:
        """Choose the gates, and return the joins that rows of each table come to or go from."""
        self._network.link()
        joins: dict[tuple[Table, bool], _Entrances] = {}
        for branch in self.branches:
            for join in branch.joins:
                if pattern := join.step.pattern or join.step.sole:
                    key = pattern.table, join.step.exists or not join.step.group
                    joins.setdefault(key, {}).setdefault(join, []).append(branch)
        gated = {shape for shape in {b.shape for b in self.branches} if _is_gated(shape.steps)}
        firsts = [branch for branch in self.branches if branch.shape in gated]
        owners = {branch.joins[0]: branch for branch in firsts}
        self._gates, self._opened = {}, 0
        for join, _ in Counter([branch.joins[0] for branch in firsts]).most_common(_GATES):
            assert join.step.pattern
            table, wanted = join.step.pattern.table, join.step.pattern.wants(owners[join])
            self._gates[join] = _Gate(1 << len(self._gates), *table.place(wanted), table, wanted)
        self._swing(self._gates.values())
        return joins

    def _sieve(self, table: Table, asserted: bool) -> Sieve[Seed | _Gate]:
        with Hold():
            if self._joins is None:
                self._joins = self._link()
            items: list[tuple[dict[int, Any], Seed | _Gate]] = [
                (seed.pattern.wants(seed.branch), seed)
                for seed in self._seeds(self._joins.get((table, asserted), {}), asserted)
            ]
        items += [(gate.wanted, gate) for gate in self._gates.values() if gate.table is table]
        sieve = table.sieves[asserted] = Sieve(items)
        self._sieved.append(table)
        return sieve

    def _seeds(self, joins: _Entrances, asserted: bool) -> list[Seed]:
        seeds: list[Seed] = []
        for join in sorted(joins, key=lambda j: (j.alpha, -j.serial), reverse=asserted):
            levels: dict[Level, list[Branch]] = {}
            if len(joins[join]) == 1:
                levels[joins[join][0].rule.level] = joins[join]
            else:
                for branch in joins[join]:
                    levels.setdefault(branch.rule.level, []).append(branch)
            for level, branches in levels.items():
                seed = Seed(self._runtime, join, branches, 0)
                gate = self._gates.get(seed.branch.joins[0])
                seed.level, seed.gate = level, gate.bit if gate else 0
                seed.rank, seed.bounds = len(seeds), bounds(seed.branch, join)
                seeds.append(seed)
        return seeds


def _is_gated(steps: tuple[Step, ...]) -> bool:
    """Tell whether steps follow a first pattern of constants alone, and none is joined to it."""
    joined = [at for step in steps for pattern in step.patterns() for _, at, _ in pattern.joins]
    return bool(steps[1:] and steps[0].pattern and not steps[0].pattern.own and 0 not in joined)
