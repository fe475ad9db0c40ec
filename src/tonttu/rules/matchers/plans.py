"""The lazy matcher's searches, generated as nested loops over indexes, once for each rule shape.

A search has the seed row `s`, the event's `time`, the `seed` itself and its constants `c`. It first
finds every way through the steps before the seed's, in whatever order the indexes make quick, and
sorts those. Then it goes through the later steps, the newest rows first, and yields each match.
A way is dropped as soon as a later step is sure to stop it (forward checking).
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from tonttu.rules.compiler import Compiler
from tonttu.rules.functions import BUILT_IN
from tonttu.rules.matchers.extremes import extreme_for
from tonttu.rules.model import Activation, Branch, Expr, Pattern, Step
from tonttu.rules.order import Join, way_key
from tonttu.rules.source import key_from, tuple_of
from tonttu.rules.tables import TIME, Buckets, Row, Token

if TYPE_CHECKING:
    from tonttu.rules.matchers.seeds import Seed
    from tonttu.rules.runtime import Runtime

_DEEPEST = 12  # Loops inside one another. Python allows 20 blocks.
_LONGEST = 8  # Steps after the seed's in one function.
_DEAR = 4  # Loops that are worth making every probe for, before the first starts.
_Field = tuple[int, int]  # A position in the token, and a column.
Cell = tuple[str, int]  # The name of a row, or "c" for the constants, and a place in that.
# Which rows a pattern leaves to a later event, or to a later seed of this one.
_NEWER_FACTS = "{0}[0] > time"
_THIS_FACT = "{0}[0] >= time"
_LATER_WAYS = "{0}[:2] > s[:2]"
_THIS_WAY = "{0}[:2] >= s[:2]"
_EQUALITIES = BUILT_IN["eq"], BUILT_IN["neq"]


class Probe(NamedTuple):
    """A lookup that needs only the seed row and the constants."""

    buckets: Buckets
    cells: tuple[Cell, ...]  # Of the key.
    present: bool | None  # Whether a match needs the key to be in the index, or not to be.
    depth: int  # Of the step that reads that bucket.


class Plan(NamedTuple):
    """A search, which stops before the step `end`, and what it needs of `s` to find anything."""

    run: Callable[..., Iterator[Activation]]
    end: int
    probes: list[Probe]
    tests: list[str]  # Python that reads only `s` and `c`, and cannot fail.


def key_text(cells: Iterable[Cell]) -> str:
    """Return the source of an index's key."""
    return key_from([f"{name}[{number:d}]" for name, number in cells])


def plan_for(runtime: "Runtime", seed: "Seed", shared: int) -> Plan:
    """Return the search of a seed whose rules agree before the step `shared`."""
    branch, join, start = seed.branch, seed.join, seed.depth
    stop = min(shared, start + _LONGEST) if start else shared
    later = tuple([_later(other, join) for other in branch.joins[start:stop]])
    forks = len(seed.branches) > 1 or stop < shared
    origin = bool(join.step.pattern) if start else join.depth  # All that the search asks of it.
    key, made = (origin, start, forks, later, branch.rule.module), branch.shape.made
    plan: Plan | None = made.get(key)
    if plan is None:
        if runtime.running:
            runtime.collector.hold()
        plan = made[key] = _Writer(runtime, branch, join.depth, start, later).write(forks)
    return plan


def _later(join: Join, seed: Join) -> str:
    """Return the test for a row that enters a join only after the seed row has entered its."""
    pattern, own = join.step.pattern, seed.step.sole if seed.step.exists else seed.step.pattern
    if not (pattern and own and pattern.table.template is own.table.template):
        return _THIS_FACT
    if join.alpha is not seed.alpha:
        return _NEWER_FACTS if join.alpha < seed.alpha else _THIS_FACT
    if pattern.table.ambiguous or own.table.ambiguous:
        return _LATER_WAYS if join.depth > seed.depth else _THIS_WAY
    return _NEWER_FACTS if join.depth > seed.depth else _THIS_FACT


def _safely_read(test: Expr) -> set[int] | None:
    """Return the positions of the rows that a test reads, or None if it may fail to run."""
    kind = test[0]
    if kind in ("const", "field"):
        return {test[1]} if kind == "field" else set()
    if kind == "call" and test[1] in _EQUALITIES and len(test[2]) == 2:
        parts = test[2]
        if not {parts[0][0], parts[1][0]} <= {"const", "field"}:
            return None
    elif kind in ("and", "or", "not"):
        parts = test[1:] if kind == "not" else test[1]
    else:
        return None
    positions: set[int] = set()
    for part in parts:
        if (read := _safely_read(part)) is None:
            return None
        positions |= read
    return positions


def _sort(found: list[Token], row: Row, seed: "Seed") -> None:
    """Put the ways through the steps before a seed's in firing order."""
    found.sort(key=way_key(seed.join, seed.branch.joins, row[TIME]))


def _needed(step: Step) -> bool | None:
    """Return whether a step needs its key to be in the index, or not to be, if either."""
    if step.pattern or step.exists:
        return True
    return None if not step.sole or step.sole.own or step.group[0].tests else False


class _Writer(Compiler):
    """Writes one search."""

    def __init__(
        self, runtime: "Runtime", branch: Branch, seed: int, start: int, later: tuple[str, ...]
    ) -> None:
        super().__init__(runtime, "s, time, seed" + ", token" * (start > 0))
        self._claims = branch.rule.module.claims
        self._steps, self._seed, self._start = branch.shape.steps[: start + len(later)], seed, start
        self._later = dict(enumerate(later, start))
        self._positive = self._steps[seed].pattern is not None
        self._roots: dict[_Field, _Field] = {}  # Fields that must be equal have the same root.
        self._known: dict[_Field, Cell] = {}  # By root.
        self._probes: list[Probe] = []
        self._tests: list[str] = []
        self._loops, self._listing = 0, False
        self._token: list[str] = []  # The names of the rows matched so far, in their order.

    def write(self, forks: bool) -> Plan:
        self.line("c = seed.constants")
        first = self._start or self._seed + 1
        end = min(len(self._steps), first + _LONGEST)
        if self._start:
            self._name_rows(self._start)
            self.line(f"{tuple_of(self._token)} = token")
        else:
            self._seed_and_before()
        self.line("moved = False")
        for depth in range(first, end):
            self._after(depth)
        self._fork(end) if forks or end < len(self._steps) else self._finish()
        if not self._start:
            self._guard()
        return Plan(self.function(), end, self._probes, self._tests)

    @property
    def _skip(self) -> str:
        return "continue" if self._loops else "return"

    def _loop(self, header: str) -> None:
        self.open(header)
        self._loops += 1

    def _name_rows(self, end: int) -> None:
        own = self._steps[self._seed].pattern if not self._start else None
        patterns = [step.pattern for step in self._steps[:end] if step.pattern]
        self._token = ["s" if p is own else f"r{p.position:d}" for p in patterns]
        self.rows.update(enumerate(self._token))

    def _require(self, tests: tuple[Expr, ...]) -> None:
        if not tests:
            return
        check = f"if not ({' and '.join(map(self.truth, tests))}): {self._skip}"
        if _safely_read(("and", tests)) is not None:
            self.line(check)
            return
        failed = (
            f"{self.name(self.runtime.condition_failed)}(error, seed.branch, {self.name(tests)})"
        )
        self.line("try:")
        self.line(" " + check)
        self.line(f"except Exception as error: {failed}; {self._skip}")

    def _key(self, pattern: Pattern, *, every_field: bool = False) -> dict[int, Cell]:
        """Return by column what a row must hold, as far as that is known.

        That is for its constants and its joins, or with `every_field` for those of later rows too.
        """
        key: dict[int, Cell] = {column: ("c", number) for column, number in pattern.constants}
        roots, known = self._roots, self._known
        for column, at, other in pattern.joins:
            if cell := known.get(roots.get((at, other), (at, other))):
                key[column] = cell
        for (at, column), root in roots.items() if every_field else ():
            if at == pattern.position and root in known:
                key[column] = known[root]
        return dict(sorted(key.items()))

    def _lookup(self, depth: int, pattern: Pattern, key: dict[int, Cell]) -> tuple[str, str]:
        """Return the index and the key for the rows of a step."""
        index, cells = pattern.table.index(tuple(key)), tuple(key.values())
        if not self._start and all(name in ("s", "c") for name, _ in cells):
            self._probes.append(Probe(index, cells, _needed(self._steps[depth]), depth))
        return self.name(index), key_text(cells)

    def _joined(self, depth: int, pattern: Pattern) -> tuple[str, str]:
        """Return `_lookup` for a step that has all the rows before it."""
        key = {column: (self.rows[at], other) for column, at, other in pattern.joins}
        return self._lookup(depth, pattern, dict(sorted((key | self._key(pattern)).items())))

    def _group(self, depth: int) -> None:
        """Write the check of a `not` or `exists`, or of a step that is only tests."""
        step = self._steps[depth]
        if pattern := step.sole:
            # What blocks a match at its event leaves it to the event that lifts the block.
            index, key = self._joined(depth, pattern)
            found, tests = f"{key} in {index}", step.group[0].tests
            if pattern.own or tests:
                outer, rows = dict(self.rows), f"{index}.get({key}, ())"
                if extreme := extreme_for(step.group[0]):
                    rows = f"{self.name(extreme)}({rows})"
                    if self._listing and "r" not in key:  # Nothing fires while ways are listed.
                        name = self.temporary()
                        self.insert(2, f"{name} = ()")
                        rows = f"{name} or ({name} := {rows})"
                self.rows[pattern.position], found = "n", "found"
                self.line("found = False")
                self._loop(f"for n in {rows}:")
                self._require(pattern.own)
                self._require(tests)
                self.line("found = True; break")
                self.rows, self.depth, self._loops = outer, self.depth - 1, self._loops - 1
            self.line(f"if {'not ' * step.exists}{found}: {self._skip}")
        self._require(step.tests)

    def _seed_and_before(self) -> None:
        step = self._steps[self._seed]
        own = step if self._positive else step.group[0]
        seed = own.pattern
        assert seed
        self.rows[seed.position] = "s"
        self._require(seed.own)
        self._tests = [self.truth(t) for t in seed.own if _safely_read(t) is not None]
        for step in self._steps:
            pattern = step.pattern or step.sole
            for column, at, other in pattern.joins if pattern else ():
                root = self._roots.setdefault((at, other), (at, other))
                if step.pattern:
                    self._roots[step.pattern.position, column] = root
        for column, at, other in seed.joins:
            self._known[self._roots[at, other]] = "s", column
        if self._positive:
            self._learn(seed)
        self._listing = True
        listed = self._before(own.tests)
        if not self._positive:
            self._group(self._seed)
        self._listing = False
        if listed:
            self._collect()
            self.line("if not ways: return")
            self.line(f"if len(ways) > 1: {self.name(_sort)}(ways, s, seed)")
            self.line("begun = False")
            self._loop(f"for {tuple_of(self._token)} in ways:")
        self._name_rows(self._seed + 1)
        if listed:
            with self.block("if begun:"):
                if self._positive:
                    self.line("if s[0] > time: return")
                self.line(f"if {self._undone(self._seed + 1)}: continue")

    def _learn(self, pattern: Pattern) -> None:
        """Take the values of a row that now has a name as known."""
        for (at, column), root in self._roots.items():
            if at == pattern.position:
                self._known.setdefault(root, (self.rows[at], column))

    def _collect(self) -> None:
        """End the loops that are open, with their rows listed in `ways`."""
        self.line(f"ways.append({tuple_of(self._token)})")
        self.depth, self._loops = 1, 0

    def _before(self, last_tests: tuple[Expr, ...]) -> bool:
        """Open loops over the steps before the seed's, and tell whether there are any."""
        steps = self._steps[: self._seed]
        waiting = {depth: step.pattern for depth, step in enumerate(steps) if step.pattern}
        tests = {depth: steps[depth].tests for depth in waiting} | {self._seed: last_tests}
        # A test that cannot fail is made as soon as it has its rows.
        safe = [(t, read) for ts in tests.values() for t in ts if (read := _safely_read(t))]
        tests = {n: () if all(map(_safely_read, ts)) else ts for n, ts in tests.items()}
        ahead = [n for n in range(self._seed + 1, len(self._steps)) if not self._whole_key(n)]
        listed, done = bool(waiting), 0
        if listed:
            self.line("ways = []")
        while True:
            self._require(tuple([test for test, read in safe if read <= self.rows.keys()]))
            safe = [(test, read) for test, read in safe if not read <= self.rows.keys()]
            ahead = [depth for depth in ahead if not self._check_ahead(depth)]
            # Any other test may rely on all that is written before it, so it waits for that.
            while done < len(steps) and done not in waiting:
                self._require(tests[done]) if steps[done].pattern else self._group(done)
                done += 1
            if not waiting:
                self._require(tests[self._seed])
                self._token.sort(key=lambda name: int(name[1:]))
                return listed
            if self._loops == _DEEPEST:
                self._collect()
                self.line("earlier, ways = ways, []")
                self._loop(f"for {tuple_of(self._token)} in earlier:")
            keyed = Counter([at for (at, _), root in self._roots.items() if root in self._known])
            depth = max(waiting, key=lambda depth: keyed[waiting[depth].position])
            pattern = waiting.pop(depth)
            row = self.rows[pattern.position] = f"r{pattern.position:d}"
            index, key = self._lookup(depth, pattern, self._key(pattern, every_field=True))
            self._learn(pattern)
            self._loop(f"for {row} in {index}.get({key}, ()):")
            self.line(f"if {self._later[depth].format(row)}: break")
            self._require(pattern.own)
            self._token.append(row)

    def _whole_key(self, depth: int) -> tuple[Pattern, dict[int, Cell]] | None:
        """Return a step's pattern and key, if all of that is known and says what the step needs."""
        step = self._steps[depth]
        pattern = step.pattern or step.sole
        if not pattern or _needed(step) is None:
            return None
        key = self._key(pattern)
        return (pattern, key) if len(key) == len(pattern.constants + pattern.joins) else None

    def _check_ahead(self, depth: int) -> bool:
        """Drop the ways that a later step stops, and tell whether enough is known for that."""
        if whole := self._whole_key(depth):
            index, key = self._lookup(depth, *whole)
            self.line(f"if {key} {'not ' * bool(_needed(self._steps[depth]))}in {index}: continue")
        return bool(whole)

    def _guard(self) -> None:
        """Before any loop, ask the indexes there are whether each step has a row old enough."""
        stops = ["s[0] > time"] * self._positive
        loops = [n for n, step in enumerate(self._steps) if step.pattern and n != self._seed]
        self._known = {root: cell for root, cell in self._known.items() if cell[0] == "s"}
        if len(loops) >= _DEAR or (loops and loops[0] < self._seed):
            for depth, step in enumerate(self._steps):
                if step.pattern and depth != self._seed:
                    key = self._key(step.pattern, every_field=depth < self._seed)
                    index = step.pattern.table.by_columns.get(tuple(key))
                    if index is not None and (len(loops) >= _DEAR or depth > self._seed):
                        rows = f"(rows := {self.name(index)}.get({key_text(key.values())}))"
                        stops.append(f"not {rows} or {self._later[depth].format('rows[0]')}")
                elif _needed(step) is False and (whole := self._whole_key(depth)):
                    index = whole[0].table.index(tuple(whole[1]))
                    stops.append(f"{key_text(whole[1].values())} in {self.name(index)}")
        if stops:
            self.insert(2, f"if {' or '.join(dict.fromkeys(stops))}: return")

    def _undone(self, depth: int) -> str:
        """Return the test that a firing has undone the match of the first `depth` steps."""
        tests = [f"{row}[0] > time" for row in self._token]
        if any(step.group for step in self._steps[:depth]):
            holds = self.name(self.runtime.search.still_holds)
            tests.append(f"not {holds}(seed.branch, {tuple_of(self._token)}, {depth:d})")
        return " or ".join(tests) or "False"

    def _resume(self, depth: int) -> None:
        self.line(f"if moved and (moved := {self._undone(depth)}): break")

    def _after(self, depth: int) -> None:
        step = self._steps[depth]
        pattern = step.pattern
        if not pattern:
            self._group(depth)
            return
        index, key = self._joined(depth, pattern)
        row = self.rows[pattern.position] = f"r{pattern.position:d}"
        self._loop(f"for {row} in {index}.get({key}, ())[::-1]:")
        self._resume(depth)
        self._token.append(row)
        self.line(f"if {self._later[depth].format(row)}: continue")
        self._require(pattern.own)
        self._require(step.tests)

    def _fork(self, end: int) -> None:
        self.line(f"token = {tuple_of(self._token)}")
        self._loop("for child in seed.children:")
        self._resume(end)
        with self.block("for activation in child.run(s, time, child, token):"):
            self.line("yield activation")
            self.line("moved = begun = True")

    def _finish(self) -> None:
        self.line("branch = seed.branch")
        self.line("if time < branch.since: return")
        self.line(f"token = {tuple_of(self._token)}")
        if any(step.group for step in self._steps):
            claims = self.name(self._claims)
            with self.block(f"if {claims if self._positive else True}:"):
                self.line(f"key = {tuple_of(['branch', *(f'id({row})' for row in self._token)])}")
                self.line(f"if key in {claims} and {claims}[key][0] >= time: {self._skip}")
                if not self._positive:
                    self.line(f"{claims}[key] = time, token")
        self.line("yield branch, token")
        self.line("moved = begun = True")
