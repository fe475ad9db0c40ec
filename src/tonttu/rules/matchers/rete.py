"""Rete (Forgy, 1982): keep every partial match, so that a change costs only what it touches.

Rules share nodes as far as their steps agree, and both sides of a join are hashed. Partial matches
form a tree, so a retraction tests nothing again (Doorenbos, 1995). Each test runs once, when its
facts arrive, which makes this the matcher for conditions that have side effects or read globals.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tonttu.rules.matchers.sieve import Sieve
from tonttu.rules.model import Branch, Expr, Pattern, Step
from tonttu.rules.order import Join
from tonttu.rules.source import Source, key_from
from tonttu.rules.tables import TABLE, Row, Table, Token, key_of

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime


class _Partial:
    """A partial match. `owner` is the one that a group's inner steps are being tried for."""

    __slots__ = ("owner", "rows")

    def __init__(self, rows: Token, owner: "_Partial | None") -> None:
        self.rows, self.owner = rows, owner


class _Node:
    """Takes partial matches from its parent. This plain one passes on those that pass its tests."""

    def __init__(self, rete: "Rete", branch: Branch, step: Step) -> None:
        self.rete, self.branch, self.step = rete, branch, step
        self.test = self.tester(step.tests)
        self.children: list[_Node] = []
        self.passed: dict[_Partial, None] = {}

    def tester(self, tests: tuple[Expr, ...]) -> Callable[[Token], bool] | None:
        return self.rete.search.tester(self.branch, tests) if tests else None

    def give(self, partial: _Partial) -> None:
        if not self.test or self.test(partial.rows):
            self.passed[partial] = None
            for child in self.children:
                child.take(partial)

    def withdraw(self, partial: _Partial) -> None:
        if partial in self.passed:
            del self.passed[partial]
            for child in self.children:
                child.drop(partial)

    def take(self, left: _Partial) -> None:
        self.give(left)

    def drop(self, left: _Partial) -> None:
        self.withdraw(left)

    def outputs(self) -> Iterable[_Partial]:
        return self.passed

    def attach(self, child: "_Node") -> None:
        self.children.append(child)
        for partial in self.outputs():
            child.take(partial)

    def readers(self) -> Iterator["_Reader"]:
        return iter(())


class _Terminal(_Node):
    def take(self, left: _Partial) -> None:
        self.rete.agenda.add(self.branch, left.rows)

    def drop(self, left: _Partial) -> None:
        self.rete.agenda.remove(self.branch, left.rows)


class _Reader(_Node):
    """A node with a pattern, which has partial matches on its left and rows on its right."""

    def __init__(self, rete: "Rete", branch: Branch, step: Step, pattern: Pattern) -> None:
        super().__init__(rete, branch, step)
        self.pattern, self.own = pattern, self.tester(pattern.own)
        self.key = _token_key(pattern.joins)
        self.row_key = key_of(column for column, _, _ in pattern.joins)
        self.left: dict[Any, dict[_Partial, Any]] = {}
        self.right: dict[Any, dict[int, Row]] = {}
        for row in pattern.table.rows():
            if rete.search.accepts(branch, pattern, row):
                self.right.setdefault(self.row_key(row), {})[id(row)] = row

    def enter(self, row: Row) -> None:
        if not self.own or self.own((row,) * (self.pattern.position + 1)):
            key = self.row_key(row)
            self.right.setdefault(key, {})[id(row)] = row
            if key in self.left:
                self.meet(self.left[key], row)

    def leave(self, row: Row) -> None:
        key = self.row_key(row)
        if id(row) in self.right.get(key, ()):
            _pop(self.right, key, id(row))
            if key in self.left:
                self.part(self.left[key], row, key)

    def meet(self, lefts: dict[_Partial, Any], row: Row) -> None:
        raise NotImplementedError

    def part(self, lefts: dict[_Partial, Any], row: Row, key: Any) -> None:
        raise NotImplementedError

    def readers(self) -> Iterator["_Reader"]:
        yield self


class _Join(_Reader):
    """A pattern. Each partial match has those made from it, by the id of the row that was added."""

    def take(self, left: _Partial) -> None:
        key = self.key(left.rows)
        made = self.left.setdefault(key, {})[left] = {}
        if key in self.right:
            for row in self.right[key].values():
                self._extend(left, row, made)

    def drop(self, left: _Partial) -> None:
        for partial in _pop(self.left, self.key(left.rows), left).values():
            for child in self.children:
                child.drop(partial)

    def meet(self, lefts: dict[_Partial, Any], row: Row) -> None:
        for left, made in lefts.items():
            self._extend(left, row, made)

    def part(self, lefts: dict[_Partial, Any], row: Row, key: Any) -> None:
        for made in lefts.values():
            if made and (partial := made.pop(id(row), None)):
                for child in self.children:
                    child.drop(partial)

    def _extend(self, left: _Partial, row: Row, made: dict[int, _Partial]) -> None:
        rows = (*left.rows, row)
        if not self.test or self.test(rows):
            partial = made[id(row)] = _Partial(rows, left.owner)
            for child in self.children:
                child.take(partial)

    def outputs(self) -> Iterable[_Partial]:
        return [p for lefts in self.left.values() for made in lefts.values() for p in made.values()]


class _Witnessed(_Reader):
    """A `not` or `exists` of one pattern. Each partial match remembers one row that fits it."""

    def __init__(self, rete: "Rete", branch: Branch, step: Step, pattern: Pattern) -> None:
        super().__init__(rete, branch, step, pattern)
        self._fits = self.tester(step.group[0].tests)

    def take(self, left: _Partial) -> None:
        key = self.key(left.rows)
        witness = self.left.setdefault(key, {})[left] = self._witness(left, key)
        if (witness is not None) == self.step.exists:
            self.give(left)

    def drop(self, left: _Partial) -> None:
        _pop(self.left, self.key(left.rows), left)
        self.withdraw(left)

    def meet(self, lefts: dict[_Partial, Any], row: Row) -> None:
        for left, witness in lefts.items():
            if witness is None and (not self._fits or self._fits((*left.rows, row))):
                lefts[left] = row
                self.give(left) if self.step.exists else self.withdraw(left)

    def part(self, lefts: dict[_Partial, Any], row: Row, key: Any) -> None:
        for left, witness in lefts.items():
            if witness is row:
                lefts[left] = self._witness(left, key)
                if lefts[left] is None:
                    self.withdraw(left) if self.step.exists else self.give(left)

    def _witness(self, left: _Partial, key: Any) -> Row | None:
        if key in self.right:
            for row in self.right[key].values():
                if not self._fits or self._fits((*left.rows, row)):
                    return row
        return None


class _Group(_Node):
    """A `not` or `exists` of several steps, which counts the matches of a network of its own."""

    def __init__(self, rete: "Rete", branch: Branch, step: Step) -> None:
        super().__init__(rete, branch, step)
        self._inner = [rete.node(branch, inner) for inner in step.group]
        for node, child in zip(self._inner, [*self._inner[1:], _Counter(self)], strict=True):
            node.attach(child)
        self._trials: dict[_Partial, _Partial] = {}
        self._counts: dict[_Partial, int] = {}

    def take(self, left: _Partial) -> None:
        self._counts[left] = 0
        trial = _Partial(left.rows, left)
        self._inner[0].take(trial)
        self._trials[left] = trial
        if bool(self._counts[left]) == self.step.exists:
            self.give(left)

    def drop(self, left: _Partial) -> None:
        self._inner[0].drop(self._trials.pop(left))
        del self._counts[left]
        self.withdraw(left)

    def count(self, left: _Partial | None, change: int) -> None:
        assert left
        before = self._counts[left]
        self._counts[left] = after = before + change
        if left in self._trials and not (before and after):
            self.give(left) if bool(after) == self.step.exists else self.withdraw(left)

    def readers(self) -> Iterator[_Reader]:
        for node in self._inner:
            yield from node.readers()


class _Counter(_Node):
    def __init__(self, group: _Group) -> None:
        self._group = group

    def take(self, left: _Partial) -> None:
        self._group.count(left.owner, 1)

    def drop(self, left: _Partial) -> None:
        self._group.count(left.owner, -1)


def _pop(buckets: dict[Any, dict[Any, Any]], key: Any, item: object) -> Any:
    bucket = buckets[key]
    if len(bucket) == 1:
        del buckets[key]
    return bucket.pop(item)


@lru_cache(maxsize=1024)
def _token_key(joins: tuple[tuple[int, int, int], ...]) -> Callable[[Token], Any]:
    """Return what takes from a token the key that a row must have to join it."""
    source = Source("token")
    source.line(f"return {key_from([f'token[{at:d}][{column:d}]' for _, at, column in joins])}")
    return source.function()


class Rete:
    """The network."""

    def __init__(self, runtime: "Runtime") -> None:
        self.agenda, self.search = runtime.agenda, runtime.search
        self._nodes: dict[Join | Branch, _Node] = {}
        self._sieves: dict[Table, Sieve[_Reader]] = {}

    def node(self, branch: Branch, step: Step) -> _Node:
        if step.pattern:
            return _Join(self, branch, step, step.pattern)
        if step.sole:
            return _Witnessed(self, branch, step, step.sole)
        return (_Group if step.group else _Node)(self, branch, step)

    def add(self, branch: Branch) -> None:
        parent: _Node | None = None
        for join in branch.joins:
            if join not in self._nodes:
                node = self._nodes[join] = self.node(branch, join.step)
                parent.attach(node) if parent else node.take(_Partial((), None))
            parent = self._nodes[join]
        assert parent
        self._nodes[branch] = _Terminal(self, branch, Step())
        parent.attach(self._nodes[branch])
        self._sieves.clear()

    def remove(self, branch: Branch) -> None:
        unused = self._nodes.pop(branch)
        for join in reversed(branch.joins):
            self._nodes[join].children.remove(unused)
            if self._nodes[join].children:
                break
            unused = self._nodes.pop(join)
        self._sieves.clear()

    def changed(self, rows: list[Row], asserted: bool) -> None:
        for row in rows:
            for leaf in (self._sieves.get(row[TABLE]) or self._sieve(row[TABLE])).leaves(row):
                for reader in leaf.items or ():
                    reader.enter(row) if asserted else reader.leave(row)

    def _sieve(self, table: Table) -> Sieve[_Reader]:
        readers = [reader for node in self._nodes.values() for reader in node.readers()]
        wanting = [(r.pattern.wants(r.branch), r) for r in readers if r.pattern.table is table]
        return self._sieves.setdefault(table, Sieve(wanting))
