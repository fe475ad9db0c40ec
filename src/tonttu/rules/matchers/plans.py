"""The lazy matcher's searches, generated as nested loops over indexes, once for each rule shape.

A search has the seed row `s`, the event's `time`, the `seed` itself and its constants `c`. It first
finds every way through the steps before the seed's, in whatever order the indexes make quick, and
sorts those. Then it goes through the later steps, the newest rows first, and yields each match.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from tonttu.rules.compiler import Compiler
from tonttu.rules.functions import BUILT_IN
from tonttu.rules.model import Activation, Branch, Expr, Pattern, Shape, Step
from tonttu.rules.order import Join, way_key
from tonttu.rules.source import Source, key_from, tuple_of
from tonttu.rules.tables import TIME, Buckets, Row, Token
from tonttu.rules.values import NUMBERS

if TYPE_CHECKING:
    from tonttu.rules.matchers.seeds import Seed
    from tonttu.rules.runtime import Runtime

_DEEPEST = 12  # Loops inside one another. Python allows 20 blocks.
_EXACT = 2**52  # Beyond this, an integer can lie between two floats.
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "eq": "eq"}
_Field = tuple[int, int]  # A position in the token, and a column.
# Which rows a pattern leaves to a later event, or to a later seed of this one.
_LATER = {
    "older": "{0}[0] >= time",
    "this fact too": "{0}[0] > time",
    "earlier ways": "{0}[:2] >= s[:2]",
    "this way too": "{0}[:2] > s[:2]",
}


class Probe(NamedTuple):
    """A lookup that needs only the seed row."""

    buckets: Buckets
    key: str
    present: bool | None  # Whether a match needs the key to be in the index, or not to be.
    depth: int  # Of the step that reads that bucket.

    def test(self, source: Source) -> str:
        return f"{self.key} {'' if self.present else 'not '}in {source.name(self.buckets)}"


Search = tuple[Callable[..., Iterator[Activation]], list[Probe]]


def _conjuncts(tests: tuple[Expr, ...]) -> Iterator[Expr]:
    for test in tests:
        yield from _conjuncts(test[1]) if test[0] == "and" else [test]


def _thresholds(step: Step) -> list[tuple[int, str, int]]:
    """Return (column, comparison, constant) for a step's first tests, if they are thresholds."""
    step = step.group[0] if step.group else step
    assert step.pattern
    found = []
    for test in _conjuncts(step.pattern.own + step.tests):
        name = test[1].name if test[0] == "call" else ""
        if name not in _MIRRORED or test[1] is not BUILT_IN[name] or len(test[2]) != 2:
            break
        field, constant = test[2]
        if field[0] == "const":
            field, constant, name = constant, field, _MIRRORED[name]
        mine = field[0] == "field" and field[1] == step.pattern.position
        if mine and constant[0] == "const" and constant[2] in NUMBERS:
            found.append((field[2], name, constant[1]))
    return found


def only_thresholds(branch: Branch) -> bool:
    """Tell whether `bounds` says all that a branch tests, and each `not` tests one column."""
    made = branch.shape.made
    if "limits" not in made:
        made["limits"] = _threshold_constants(branch.shape.steps)
    if made["limits"] is None:
        return False
    for number in made["limits"]:  # noqa: SIM110 (a generator would slow the first events)
        if not -_EXACT < branch.constants[number] < _EXACT:
            return False
    return True


def _threshold_constants(steps: tuple[Step, ...]) -> list[int] | None:
    numbers = []
    for step in steps:
        inner = step.group[0] if step.group else step
        if not inner.pattern or step.exists or (step.group and step.tests):
            return None
        found = _thresholds(step)
        if len(found) < len([*_conjuncts(inner.pattern.own + inner.tests)]):
            return None
        if any(name == "eq" or (step.group and at != found[0][0]) for at, name, _ in found):
            return None
        numbers += [number for _, _, number in found]
    return numbers


def bounds(branch: Branch, join: Join) -> dict[int, tuple[float, float]]:
    """Return by column the range, without its upper end, outside which no row enters a join."""
    if join.bounds is None:
        made, key = branch.shape.made, ("thresholds", join.depth)
        if key not in made:
            made[key] = _thresholds(join.step)
        limits = [(column, name, branch.constants[number]) for column, name, number in made[key]]
        join.bounds = _spans(*limits)
    return join.bounds


@lru_cache(maxsize=4096)  # Rules then share the result, which keeps it in the CPU's cache.
def _spans(*limits: tuple[int, str, float]) -> dict[int, tuple[float, float]]:
    spans: dict[int, tuple[float, float]] = {}
    for column, name, number in limits:
        span = _span(name, number)
        if column in spans:
            span = max(span[0], spans[column][0]), min(span[1], spans[column][1])
        spans[column] = span
    return spans


def _span(comparison: str, number: float) -> tuple[float, float]:
    if not -_EXACT < number < _EXACT:
        return -math.inf, math.inf
    at, above = float(number), math.nextafter(number, math.inf)
    low = -math.inf if comparison[0] == "<" else above if comparison == ">" else at
    return low, math.inf if comparison[0] == ">" else at if comparison == "<" else above


def _cannot_fail(test: Expr) -> bool:
    if test[0] in ("and", "or"):
        return all(map(_cannot_fail, test[1]))
    if test[0] == "call":
        return test[1] in (BUILT_IN["eq"], BUILT_IN["neq"]) and all(map(_cannot_fail, test[2]))
    return _cannot_fail(test[1]) if test[0] == "not" else test[0] in ("const", "field")


def _sort(found: list[Token], row: Row, seed: "Seed") -> None:
    """Put the ways through the steps before a seed's in firing order."""
    found.sort(key=way_key(seed.join, seed.branch.joins, row[TIME]))


class Planner:
    """Makes searches, and keeps them with their shapes."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    def search(self, branch: Branch, join: Join, start: int, end: int, forks: bool) -> Search:
        """Return the search through steps `start` to `end` for a row that enters `join`."""
        limits = tuple([_limit(other, join) for other in branch.joins[start:end]])
        key = (join.depth, start, end, forks, limits, branch.rule.module)
        made = branch.shape.made
        if key not in made:
            writer = _Writer(self._runtime, branch, join.depth, start, limits)
            made[key] = writer.write(end, forks), writer.probes
        search: Search = made[key]
        return search


def _limit(join: Join, seed: Join) -> str:
    """Return which rows of the seed's own fact have entered a join before the seed enters its."""
    pattern, own = join.step.pattern, seed.step.pattern
    if not (pattern and own and pattern.table.template is own.table.template):
        return "older"
    if join.alpha is not seed.alpha:
        return "this fact too" if join.alpha.rank < seed.alpha.rank else "older"
    if pattern.table.ambiguous or own.table.ambiguous:
        return "this way too" if join.depth > seed.depth else "earlier ways"
    return "this fact too" if join.depth > seed.depth else "older"


class _Writer(Compiler):
    """Writes one search."""

    def __init__(
        self, runtime: "Runtime", branch: Branch, depth: int, start: int, limits: tuple[str, ...]
    ) -> None:
        super().__init__(runtime, "s, time, seed" + ", token" * (start > 0))
        self._shape: Shape = branch.shape
        self._claims = branch.rule.module.claims
        self._steps, self._seed, self._start = branch.shape.steps, depth, start
        self._later = {start + n: _LATER[limit] for n, limit in enumerate(limits)}
        self._positive = self._steps[depth].pattern is not None
        self._position = sum(step.pattern is not None for step in self._steps[:depth])
        self._depths = {id(step.pattern or step.sole): n for n, step in enumerate(self._steps)}
        self._from_seed: dict[_Field, str] = {}  # Fields that equal one of the seed row.
        self.probes: list[Probe] = []
        self._loops = 0
        self._token: list[str] = []  # The names of the rows matched so far, in their order.

    def write(self, end: int, forks: bool) -> Callable[..., Any]:
        self.line("c = seed.constants")
        if self._start:
            self._name_rows(self._start)
            self.line(f"{tuple_of(self._token)} = token")
            self.line("moved = False")
        else:
            self._seed_and_before(end)
        for depth in range(self._start or self._seed + 1, end):
            self._after(depth)
        self._fork(end) if forks else self._finish()
        if self._position > 1 and not self._start:  # The loops are dear, so make the probes first.
            tests = [probe.test(self) for probe in self.probes[:0:-1] if probe.present is not None]
            if tests:
                tests[:0] = ["s[0] <= time"] * self._positive
                self.insert(2, f"if not ({' and '.join(dict.fromkeys(tests))}): return")
        return self.function()

    @property
    def _skip(self) -> str:
        return "continue" if self._loops else "return"

    def _loop(self, header: str) -> None:
        self.open(header)
        self._loops += 1

    def _name_rows(self, end: int) -> None:
        positions = [step.pattern.position for step in self._steps[:end] if step.pattern]
        self._token = [f"r{position:d}" for position in positions]
        if self._positive and not self._start:
            self._token[self._position] = "s"
        self.rows.update(zip(positions, self._token, strict=True))

    def _require(self, tests: tuple[Expr, ...]) -> None:
        for test in tests:
            if _cannot_fail(test):
                self.line(f"if not {self.truth(test)}: {self._skip}")
                continue
            with self.block("try:"):
                self.line(f"if not {self.truth(test)}: {self._skip}")
            with self.block("except Exception as error:"):
                failed = self.name(self.runtime.condition_failed)
                self.line(f"{failed}(error, seed.branch, {self.name(tests)})")
                self.line(self._skip)

    def _lookup(
        self, pattern: Pattern, known: dict[int, str], present: bool | None = True
    ) -> tuple[str, str]:
        """Return the index and the key for rows with a pattern's constants and known values."""
        known = known | {column: f"c[{number:d}]" for column, number in pattern.constants}
        columns = tuple(sorted(known))
        index, key = pattern.table.index(columns), key_from([known[column] for column in columns])
        if not self._start and not re.search("r[0-9]", key):
            self.probes.append(Probe(index, key, present, self._depths[id(pattern)]))
        return self.name(index), key

    def _joined(self, pattern: Pattern) -> dict[int, str]:
        """Return the source of the value that each join column must have, from `s` if it can."""
        joined = {}
        for column, at, other in pattern.joins:
            joined[column] = self._from_seed.get((at, other)) or f"{self.rows[at]}[{other:d}]"
        return joined

    def _group(self, step: Step) -> None:
        """Write the check of a `not` or `exists`, or of a step that is only tests."""
        if pattern := step.sole:
            # What blocks a match at its event leaves it to the event that lifts the block.
            tests = pattern.own + step.group[0].tests
            present = step.exists or (None if tests else False)
            index, key = self._lookup(pattern, self._joined(pattern), present)
            found = f"{key} in {index}"
            if tests:
                outer = dict(self.rows)
                self.rows[pattern.position], found = "n", "found"
                self.line("found = False")
                self._loop(f"for n in {index}.get({key}, ()):")
                self._require(pattern.own)
                self._require(step.group[0].tests)
                self.line("found = True; break")
                self.rows, self.depth, self._loops = outer, self.depth - 1, self._loops - 1
            self.line(f"if {'not ' * step.exists}{found}: {self._skip}")
        self._require(step.tests)

    def _seed_and_before(self, end: int) -> None:
        step = self._steps[self._seed]
        own = step if self._positive else step.group[0]
        assert own.pattern
        self.rows[own.pattern.position] = "s"
        if self._positive:
            self.line("if s[0] > time: return")
        self._require(own.pattern.own)
        listed = self._before(own.pattern)
        self._require(own.tests)
        if not self._positive:
            self._group(step)
        if listed:
            following = self._steps[self._seed + 1].pattern if self._seed + 1 < end else None
            if following:  # Sorting is dear, so first drop the ways that end at the next step.
                index, key = self._lookup(following, self._joined(following), None)
                self.line(f"if {key} not in {index}: continue")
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
        self.line("moved = False")

    def _collect(self) -> None:
        """End the loops that are open, with their rows listed in `ways`."""
        self.line(f"ways.append({tuple_of(self._token)})")
        self.depth, self._loops = 1, 0

    def _before(self, seed: Pattern) -> bool:
        """Open loops over the steps before the seed's, and tell whether there are any."""
        steps = self._steps[: self._seed]
        waiting = {depth: step.pattern for depth, step in enumerate(steps) if step.pattern}
        # Fields that must be equal are filed under the first of them.
        first: dict[_Field, _Field] = {}
        for pattern in [*waiting.values(), seed]:
            for column, at, other in pattern.joins:
                root = first.setdefault((at, other), (at, other))
                first[pattern.position, column] = root
        known = {first[seed.position, column]: f"s[{column:d}]" for column, _, _ in seed.joins}
        equal = {f: known[root] for f, root in first.items() if root in known}
        self._from_seed = {f: value for f, value in equal.items() if f[0] < seed.position}
        listed, done = bool(waiting), 0
        if listed:
            self.line("ways = []")
        while True:
            # A test may rely on all that is written before it, so it waits for that.
            while done < len(steps) and done not in waiting:
                self._require(steps[done].tests) if steps[done].pattern else self._group(
                    steps[done]
                )
                done += 1
            if not waiting:
                self._token.sort(key=lambda name: int(name[1:]))
                return listed
            if self._loops == _DEEPEST:
                self._collect()
                self.line("earlier, ways = ways, []")
                self._loop(f"for {tuple_of(self._token)} in earlier:")
            keyed = Counter(at for (at, _), root in first.items() if root in known)
            depth = max(waiting, key=lambda depth: keyed[waiting[depth].position])
            pattern = waiting.pop(depth)
            row = self.rows[pattern.position] = f"r{pattern.position:d}"
            mine = {col: root for (at, col), root in first.items() if at == pattern.position}
            index, key = self._lookup(pattern, {c: known[r] for c, r in mine.items() if r in known})
            known = {root: f"{row}[{column:d}]" for column, root in mine.items()} | known
            self._loop(f"for {row} in {index}.get({key}, ()):")
            self.line(f"if {self._later[depth].format(row)}: break")
            self._require(pattern.own)
            self._token.append(row)

    def _undone(self, depth: int) -> str:
        """Return the test that a firing has undone the match of the first `depth` steps."""
        tests = [f"{row}[0] > time" for row in self._token]
        if any(step.group for step in self._steps[:depth]):
            holds = self.name(self.runtime.search.still_holds)
            tests.append(f"not {holds}(seed.branch, {tuple_of(self._token)}, {depth:d})")
        return " or ".join(tests) or "False"

    def _resume(self, depth: int) -> None:
        with self.block("if moved:"):
            self.line(f"if {self._undone(depth)}: break")
            self.line("moved = False")

    def _after(self, depth: int) -> None:
        step = self._steps[depth]
        pattern = step.pattern
        if not pattern:
            self._group(step)
            return
        index, key = self._lookup(pattern, self._joined(pattern))
        for column, value in self._joined(pattern).items():
            if value.startswith("s["):
                self._from_seed[pattern.position, column] = value
        row = f"r{pattern.position:d}"
        self._loop(f"for {row} in {index}.get({key}, ())[::-1]:")
        self._resume(depth)
        self._name_rows(depth + 1)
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
