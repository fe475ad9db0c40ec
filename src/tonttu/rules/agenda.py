"""The agenda: activations in firing order for each module, and the stack of modules in focus."""

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, starmap
from operator import itemgetter, neg
from typing import TYPE_CHECKING, Any

from tonttu.rules.model import Activation, Branch, Entry, Level, Match, Module, is_pure
from tonttu.rules.order import Join, Key, entry_key, token_key
from tonttu.rules.tables import DEAD, FACT, TABLE, TIME, Row, Token

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

STRATEGIES = ["depth", "breadth", "lex", "mea", "complexity", "simplicity", "random"]
STRATEGIES += ["order", "priority", "pass"]
ALIASES = {"recency": "depth", "specificity": "complexity"}


def describe(branch: Branch, token: Token) -> str:
    """Return an activation as CLIPS shows it."""
    rows = iter(token)
    facts = [f"f-{next(rows)[FACT].index}" if step.pattern else "*" for step in branch.shape.steps]
    return f"{branch.rule.name}: {','.join(facts)}"


def _size(module: Module) -> int:
    return len(module.claims) + sum(len(stack) for _, stack in module.heap)


class Agenda:
    """Each module has a heap of the levels that have entries, and the least rank fires first.

    Under the depth strategy, a level is a salience, and an entry is all that one event activated
    there. Under the others, each activation has a level to itself.

    An eager matcher reports to `add` and `remove`. Only the net change over an event counts.
    """

    def __init__(self, runtime: "Runtime", strategy: str) -> None:
        self.strategy = strategy
        self.focus: list[Module] = []
        self.next_tidy = 1024  # A time.
        self._runtime = runtime
        self.fresh: dict[Match, None] = {}
        self.gone: dict[tuple[Branch, tuple[int, ...]], Match] = {}
        self._serials = count(1)

    def push_focus(self, module: Module) -> None:
        if not self.focus or self.focus[-1] is not module:
            self.focus.append(module)
        self._runtime.interrupted = True

    def add(self, branch: Branch, token: Token) -> None:
        rows = tuple(map(id, token))
        match = self.gone.pop((branch, rows), None)
        if match is None:
            match = Match(branch, token)
            self.fresh[match] = None
        branch.matches[rows] = match

    def remove(self, branch: Branch, token: Token) -> None:
        rows = tuple(map(id, token))
        match = branch.matches.pop(rows)
        if match in self.fresh:
            del self.fresh[match]
        else:
            self.gone[branch, rows] = match

    def replace(self, branch: Branch, tokens: Iterable[Token]) -> None:
        """Report all the matches that a branch has now."""
        for match in list(branch.matches.values()):
            self.remove(branch, match.token)
        for token in tokens:
            self.add(branch, token)

    def settle(self) -> list[Match]:
        """End an event for the eager matchers, and return the matches that it made."""
        for match in self.gone.values():
            match.holds = match.waiting = False
            if match.branch.is_basis:
                self._runtime.memory.withdraw(match)
        fresh = []
        for match in self.fresh:
            if match.branch.is_basis:
                match.facts = {}
            elif match.branch.rule.enabled:
                fresh.append(match)
        self.gone.clear()
        self.fresh.clear()
        return fresh

    def schedule(
        self,
        matches: list[Match],
        time: int,
        rows: list[Row],
        lazy: dict[Level, Iterator[Activation]],
    ) -> None:
        """Put one event's matches on the agenda, with what the lazy matcher may yet find for it."""
        if len(matches) > 1:
            matches.sort(key=lambda match: self._key(match, time, rows))
        levels: dict[Level, list[Match]] = {}
        for match in matches:
            rule = match.branch.rule
            if rule.auto_focus:
                self.push_focus(rule.module)
            match.serial = next(self._serials)
            if self.strategy == "depth":
                levels.setdefault(rule.level, []).append(match)
            else:
                entry = self._batch([match], time), time, None
                Level(rule.module.heap, self._rank(match)).push(entry)
        for level, batch in levels.items():
            ordered: Iterable[Match] = reversed(batch)
            if level in lazy:
                key = partial(self._key, time=time, rows=rows)
                keyed = [(key(match), match) for match in ordered]
                later = ((key(match), match) for match in starmap(Match, lazy[level]))
                merged = heapq.merge(keyed, later, key=itemgetter(0), reverse=True)
                ordered = map(itemgetter(1), merged)
            lazy[level] = self._batch(ordered, time)
        for level, activations in lazy.items():
            level.push((activations, time, None))

    def activate(self, matches: list[Match]) -> None:
        """Put matches on the agenda outside any event, each newer than the one before."""
        for match in matches:
            time = self._runtime.memory.tick()
            match.waiting = True
            self.claim(match, time)
            self.schedule([match], time, [], {})

    def claim(self, match: Match, time: int) -> None:
        """Keep older events from finding a match of a lazy rule again."""
        if match.branch.lazy:
            key = (match.branch, *map(id, match.token))
            match.branch.rule.module.claims[key] = time, match.token

    def take(self, module: Module) -> list[Match]:
        """Empty a module's agenda, and return its activations with the last to fire first."""
        matches = self.waiting(module)
        module.clear_agenda()
        return matches[::-1]

    def waiting(self, module: Module) -> list[Match]:
        """Return a module's activations in firing order."""
        return self.tidy(module, everything=True)

    def tidy_if_due(self) -> None:
        """Drop dead entries now and then, at a cost that is constant per event on average."""
        time, size = self._runtime.memory.time, 0
        if time > self.next_tidy:
            if self._runtime.running:
                self._runtime.collector.hold()
            crowded = [m for m in self._runtime.program.modules.values() if _size(m) > 256]
            facts = sum(len(t.by_index) for t in self._runtime.templates()) if crowded else 0
            for module in crowded:
                if _size(module) > 256 + 8 * facts:
                    size += len(self.tidy(module)) + _size(module)
            self.next_tidy = time + max(1024, len(self._runtime.rules), 4 * size)

    def tidy(self, module: Module, *, everything: bool = False) -> list[Match]:
        """Drop what can no longer fire, and return the activations that were found on the way."""
        found = []
        module.heap.sort(key=itemgetter(0))
        for _, stack in module.heap:
            kept: list[Entry] = []
            for entry in reversed(stack):
                _, time, row = entry
                if row and not everything:
                    kept += [entry] * (row[TIME] < DEAD)
                elif matches := self._drain(entry):
                    kept.append((self._batch(matches, time), time, None))
                    found += matches
            stack[:] = kept[::-1]
        module.heap[:] = filter(itemgetter(1), module.heap)
        for key, (_, token) in list(module.claims.items()):
            if not module.heap or any(row[TIME] > DEAD for row in token):
                del module.claims[key]
        self._runtime.interrupted = True
        return found

    def _drain(self, entry: Entry) -> list[Match]:
        matches = []
        for branch, token in entry[0]:
            match = Match(branch, token) if branch.lazy else branch.matches[tuple(map(id, token))]
            match.waiting = True
            matches.append(match)
        return matches

    def _batch(self, matches: Iterable[Match], time: int) -> Iterator[Activation]:
        """Yield each match that is still an activation when its turn comes."""
        for match in matches:
            branch, token = match.branch, match.token
            if not match.waiting or time < branch.since:
                continue
            match.waiting = False
            if branch.lazy:
                claim = branch.rule.module.claims.get((branch, *map(id, token)))
                if (claim and claim[0] > time) or not self._runtime.search.still_holds(
                    branch, token
                ):
                    continue
            yield branch, token

    def _key(self, match: Match, time: int, rows: list[Row]) -> Key:
        """Return where a match comes among those of one event."""
        branch, token = match.branch, match.token
        key = token_key(branch.joins, token, self._cause(branch, token, time, rows))
        return *key[bool(rows) :], -branch.serial  # An event's keys all start with its time.

    def _cause(
        self, branch: Branch, token: Token, time: int, rows: list[Row]
    ) -> tuple[Join, Row] | None:
        """Return the group and the row that let a token through it, if that made the match."""
        search, joins = self._runtime.search, branch.joins
        if len(joins) == len(token):
            return None
        causes = [
            (join, row)
            for join in joins
            if join.step.group
            for row in rows
            if any(pattern.table is row[TABLE] for pattern in join.step.patterns())
            and (not join.step.sole or join.step.exists == (row[TIME] < DEAD))
        ]
        patterns = [join for join in joins if join.step.pattern]
        entries = [(j, row) for j, row in zip(patterns, token, strict=True) if row[TIME] == time]
        if len(causes) + len(entries) > 1:
            # A test with side effects is not run again, and a larger group is not looked into.
            pure = is_pure(branch.shape.needs)
            causes = [
                (join, row)
                for join, row in causes
                if (
                    search.lets_through(branch, join.step, token, row)
                    if pure and join.step.sole
                    else not entries
                )
            ]
        last = max(causes + entries, key=lambda cause: entry_key(*cause), default=None)
        return last if last and last[0].step.group else None

    def _rank(self, match: Match) -> tuple[Any, ...]:
        """Return the key of an activation under a strategy other than depth."""
        branch, strategy = match.branch, self.strategy
        salience, complexity = -branch.rule.salience, -branch.shape.complexity
        if strategy in ("order", "priority"):
            return salience * (strategy == "priority"), branch.serial, -match.serial
        if strategy in ("lex", "mea"):
            rows, steps = iter(match.token), branch.shape.steps
            times = [next(rows)[TIME] if step.pattern else 0 for step in steps]
            first = -times[0] if strategy == "mea" else 0
            return salience, first, *sorted(map(neg, times)), 1, complexity, match.serial
        if strategy == "random":
            return salience, self._runtime.rng.random(), match.serial
        direction = {"complexity": 1, "simplicity": -1, "breadth": 0}[strategy]
        return salience, direction * complexity, match.serial
