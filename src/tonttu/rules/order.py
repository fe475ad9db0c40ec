"""The order in which CLIPS would create the activations of one event.

The depth strategy fires the newest activation, so this order breaks its ties, and real programs
lean on it. CLIPS gets it from walking its Rete network. Here it is a function of the rules and
the facts, so that every matcher can give the same. The walk that it describes:

- A fact visits the nodes of the pattern network depth first, the newest sibling first, and at each
  node enters the joins that read it, the newest first.
- Entering a join, it meets the partial matches on the left, the newest first.
- A new partial match goes on to the next joins, the newest first, and meets their facts, the
  oldest first.

Where CLIPS's order depends on past retractions, this takes what it would be without them.
"""

from collections.abc import Callable
from itertools import count
from operator import itemgetter, neg
from typing import Any

from tonttu.rules.model import NEVER, Branch, Constants, Pattern, Step
from tonttu.rules.tables import DEAD, TIME, WAY, Row, Token

Key = tuple[int, ...]  # A greater key is created later, and so fires first.

# A node of the pattern network is known by its rank, which has the serials of its path in it.
Alpha = tuple[int, ...]
_Path = tuple[int, list[tuple[int, Any]]]


class Join:
    """A step that the rules with the same steps up to here share."""

    __slots__ = ("alpha", "bounds", "depth", "key", "offsets", "serial", "step", "users")
    alpha: Alpha  # Only if the step has a pattern, or a sole one.

    def __init__(self, key: object, depth: int, step: Step, serial: int) -> None:
        self.key, self.depth, self.step, self.serial = key, depth, step, serial
        self.users = 0
        self.bounds: dict[int, tuple[float, float]] | None = None  # See `thresholds.bounds`.
        self.offsets: list[int] | None = None  # See `way_key`.


class Network:
    """Gives each branch its joins."""

    def __init__(self) -> None:
        self.waiting: list[Branch] = []  # No rule needs its joins until a fact may match it.
        self._serials = count(1)
        # Nodes are filed under their parent's serial and what they test.
        self._joins: dict[object, Join] = {}
        self._alphas: dict[object, Alpha] = {}
        self._numbers: dict[Any, int] = {}  # A number is quicker to hash than a step.

    def link(self) -> None:
        """Give their joins to the branches that wait for them."""
        for branch in self.waiting:
            self._add(branch)
        self.waiting.clear()

    def _add(self, branch: Branch) -> None:
        shape, constants = branch.shape, branch.constants
        if "nodes" not in shape.made:
            shape.made["nodes"] = [
                (step, self._number(step), end, [self._path(p) for p in step.patterns()])
                for step, end in zip(shape.steps, shape.ends, strict=True)
            ]
        joins: list[Join] = []
        parent = start = 0
        for step, number, end, paths in shape.made["nodes"]:
            key, start = (parent, number, constants[start:end]), end
            join = self._joins.get(key)
            if join is None:
                join = self._joins[key] = Join(key, len(joins), step, next(self._serials))
                for path in paths:
                    join.alpha = self._alpha(path, constants)
            join.users += 1
            joins.append(join)
            parent = join.serial
        branch.joins, branch.serial = joins, next(self._serials)

    def remove(self, branch: Branch) -> None:
        self.link()
        for join in branch.joins:
            join.users -= 1
            if not join.users:
                del self._joins[join.key]

    def _number(self, test: object) -> int:
        return self._numbers.setdefault(test, len(self._numbers))

    def _path(self, pattern: Pattern) -> _Path:
        """Return a pattern's root, and each node's test with what picks out its constants."""
        return -self._number(pattern.table.template), [
            (self._number(test), itemgetter(*numbers) if numbers else None)
            for test, numbers in pattern.path
        ]

    def _alpha(self, path: _Path, constants: Constants) -> Alpha:
        parent, alphas = path[0], self._alphas
        node: Alpha = (-NEVER,)
        for test, pick in path[1]:
            key = parent, test, pick and pick(constants)
            child = alphas.get(key)
            if child is None:
                child = alphas[key] = (*node[:-1], -next(self._serials), -NEVER)
            node, parent = child, -child[-2]
        return node


def entry_key(join: Join, row: Row) -> Key:
    """Return when a row enters a join among the others of its event, or leaves it if it is dead."""
    key = (*join.alpha, row[WAY], -join.serial)
    return key if row[TIME] < DEAD else tuple(map(neg, key))


def token_key(joins: list[Join], token: Token, cause: tuple[Join, Row] | None = None) -> Key:
    """Return when a token got through the joins. `cause` is a row that let it through a group."""
    newest: Key = ()
    key: Key = (len(joins[0].step.group) > 0,) if joins and not joins[0].step.pattern else ()
    for join in joins:
        if cause and join is cause[0]:
            newest, key = (NEVER,), (NEVER, *entry_key(*cause), *left_key(key, cause[1], newest))
        elif pattern := join.step.pattern:
            row = token[pattern.position]
            entry = (row[TIME], *join.alpha, row[WAY], -join.serial)
            if entry > newest:
                newest, key = entry, (*entry, *map(neg, key))
            else:
                key += (-join.serial, row[TIME], row[WAY])
        else:
            key += (-join.serial,)
    return key


def way_key(seed: Join, joins: list[Join], time: int) -> Callable[[Token], Any]:
    """Return the sort key, in firing order, of partial matches that a row of that time meets.

    It packs what `token_key` and `left_key` give into one integer, which is quicker to make: a
    digit for each row, of its time, the rank of its pattern, its way, and the rank of its join.
    """
    if seed.offsets is None:
        before = [join for join in joins[: seed.depth] if join.step.pattern]
        ranks = sorted({join.alpha for join in before})
        seed.offsets = [ranks.index(j.alpha) << 30 | 1023 - j.depth for j in before]
    offsets, freed = seed.offsets, time - DEAD << 40

    def key(token: Token) -> Any:
        packed = newest = size = 0
        for row, offset in zip(token, offsets):  # noqa: B905 (the check would slow every sort)
            digit = row[0] << 40 | row[1] << 10 | offset
            if digit > newest:
                newest, packed = digit, (digit << size) - packed
            else:
                packed = (packed << 90) + digit
            size += 90
        if freed < 0:
            return packed
        return (0, -packed) if newest < freed else (1, packed)

    return key


def left_key(key: Key, row: Row, newest: Key) -> Key:
    """Return when a row meets the partial match that has `key`, whose newest entry is `newest`."""
    if row[TIME] > DEAD and newest and newest[0] < row[TIME] - DEAD:
        return (1, *key)  # The row blocked these newest first, and frees them the other way round.
    return (0, *map(neg, key))
