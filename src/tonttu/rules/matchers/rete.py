"""Rete (Forgy, 1982): keep every partial match, so that a change costs only what it touches.

Rules share nodes as far as their steps agree, and both sides of a join are hashed. Partial matches
form a tree, so a retraction tests nothing again (Doorenbos, 1995). Each test runs once, when its
facts arrive, which makes this the matcher for conditions that have side effects or read globals.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tonttu.rules.matchers.sieve import Sieve
from tonttu.rules.model import Branch, Pattern, Step
from tonttu.rules.order import Join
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
        self.children: list[_Node] = []
        self.made: dict[_Partial, dict[int, _Partial]] = {}  # By the id of the row that was added.

    def take(self, left: _Partial) -> None:
        self.give(left, None)

    def drop(self, left: _Partial) -> None:
        for partial in self.made.pop(left, {}).values():
            for child in self.children:
                child.drop(partial)

    def give(self, left: _Partial, row: Row | None) -> None:
        rows = left.rows if row is None else (*left.rows, row)
        if not self.step.tests or self.rete.search.passes(self.branch, self.step.tests, rows):
            partial = self.made.setdefault(left, {})[id(row)] = _Partial(rows, left.owner)
            for child in self.children:
                child.take(partial)

    def attach(self, child: "_Node") -> None:
        self.children.append(child)
        for partials in self.made.values():
            for partial in partials.values():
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
        self.pattern = pattern
        self.row_key = key_of(column for column, _, _ in pattern.joins)
        self.left: dict[Any, dict[_Partial, Any]] = {}
        self.right: dict[Any, dict[int, Row]] = {}
        for row in pattern.table.rows():
            if rete.search.accepts(branch, pattern, row):
                self.right.setdefault(self.row_key(row), {})[id(row)] = row

    def key(self, left: _Partial) -> Any:
        values = [left.rows[position][column] for _, position, column in self.pattern.joins]
        return values[0] if len(values) == 1 else tuple(values)

    def drop(self, left: _Partial) -> None:
        _discard(self.left, self.key(left), left)
        super().drop(left)

    def enter(self, row: Row) -> None:
        key = self.row_key(row)
        self.right.setdefault(key, {})[id(row)] = row
        for left in self.left.get(key, ()):
            self.meet(left, row, key)

    def leave(self, row: Row) -> None:
        key = self.row_key(row)
        if _discard(self.right, key, id(row)):
            for left in self.left.get(key, ()):
                self.part(left, row, key)

    def take(self, left: _Partial) -> None:
        key = self.key(left)
        self.left.setdefault(key, {})[left] = None
        for row in self.right.get(key, {}).values():
            self.give(left, row)

    def meet(self, left: _Partial, row: Row, key: Any) -> None:
        self.give(left, row)

    def part(self, left: _Partial, row: Row, key: Any) -> None:
        if partial := self.made.get(left, {}).pop(id(row), None):
            for child in self.children:
                child.drop(partial)

    def readers(self) -> Iterator["_Reader"]:
        yield self


class _Witnessed(_Reader):
    """A `not` or `exists` of one pattern. Each partial match remembers one row that fits it."""

    def take(self, left: _Partial) -> None:
        key = self.key(left)
        witness = self.left.setdefault(key, {})[left] = self._witness(left, key)
        if (witness is not None) == self.step.exists:
            self.give(left, None)

    def meet(self, left: _Partial, row: Row, key: Any) -> None:
        if self.left[key][left] is None and self._fits(left, row):
            self.left[key][left] = row
            self.give(left, None) if self.step.exists else _Node.drop(self, left)

    def part(self, left: _Partial, row: Row, key: Any) -> None:
        if self.left[key][left] is row:
            witness = self.left[key][left] = self._witness(left, key)
            if witness is None:
                _Node.drop(self, left) if self.step.exists else self.give(left, None)

    def _witness(self, left: _Partial, key: Any) -> Row | None:
        return next(
            (row for row in self.right.get(key, {}).values() if self._fits(left, row)), None
        )

    def _fits(self, left: _Partial, row: Row) -> bool:
        return self.rete.search.passes(self.branch, self.step.group[0].tests, (*left.rows, row))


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
            self.give(left, None)

    def drop(self, left: _Partial) -> None:
        self._inner[0].drop(self._trials.pop(left))
        del self._counts[left]
        super().drop(left)

    def count(self, left: _Partial | None, change: int) -> None:
        assert left
        before = self._counts[left]
        self._counts[left] = after = before + change
        if left in self._trials and not (before and after):
            self.give(left, None) if bool(after) == self.step.exists else super().drop(left)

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


def _discard(buckets: dict[Any, dict[Any, Any]], key: Any, item: object) -> bool:
    if item not in buckets.get(key, ()):
        return False
    del buckets[key][item]
    if not buckets[key]:
        del buckets[key]
    return True


class Rete:
    """The network."""

    def __init__(self, runtime: "Runtime") -> None:
        self.agenda, self.search = runtime.agenda, runtime.search
        self._nodes: dict[Join | Branch, _Node] = {}
        self._sieves: dict[Table, Sieve[_Reader]] = {}

    def node(self, branch: Branch, step: Step) -> _Node:
        if step.pattern:
            return _Reader(self, branch, step, step.pattern)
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
            for leaf in self._sieve(row[TABLE]).leaves(row):
                for reader in leaf.items or ():
                    if not asserted:
                        reader.leave(row)
                    elif self.search.accepts(reader.branch, reader.pattern, row):
                        reader.enter(row)

    def _sieve(self, table: Table) -> Sieve[_Reader]:
        if table not in self._sieves:
            readers = [reader for node in self._nodes.values() for reader in node.readers()]
            self._sieves[table] = Sieve(
                [(r.pattern.wants(r.branch), r) for r in readers if r.pattern.table is table]
            )
        return self._sieves[table]
