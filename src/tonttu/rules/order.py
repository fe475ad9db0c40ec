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

from itertools import count
from operator import neg
from typing import Any

from tonttu.rules.model import NEVER, Branch, Pattern, Step
from tonttu.rules.tables import DEAD, TIME, WAY, Row, Token

Key = tuple[int, ...]  # A greater key is created later, and so fires first.


class Alpha:
    """A node of the pattern network."""

    __slots__ = ("children", "rank")

    def __init__(self, rank: Key) -> None:
        self.rank = rank
        self.children: dict[Any, Alpha] = {}


class Join:
    """A step that the rules with the same steps up to here share."""

    __slots__ = ("alpha", "branches", "children", "depth", "parent", "serial", "step")
    alpha: Alpha  # Only if the step has a pattern, or a sole one.

    def __init__(self, parent: "Join | None", step: Step, serial: int) -> None:
        self.parent, self.step, self.serial = parent, step, serial
        self.depth: int = parent.depth + 1 if parent else -1
        self.children: dict[Any, Join] = {}
        self.branches: list[Branch] = []


class Network:
    """Gives each branch its joins."""

    def __init__(self) -> None:
        self.waiting: list[Branch] = []  # No rule needs its joins until a fact may match it.
        self._serials = count(1)
        self._root = Join(None, Step(), 0)
        self._roots: dict[object, Alpha] = {}
        self._numbers: dict[Any, int] = {}  # A number is quicker to hash than a step.

    def link(self) -> None:
        """Give their joins to the branches that wait for them."""
        for branch in self.waiting:
            self._add(branch)
        self.waiting.clear()

    def _add(self, branch: Branch) -> None:
        shape, constants, numbers = branch.shape, branch.constants, self._numbers
        if "numbers" not in shape.made:
            shape.made["numbers"] = [numbers.setdefault(step, len(numbers)) for step in shape.steps]
        join, joins, start = self._root, [], 0
        for step, number, end in zip(shape.steps, shape.made["numbers"], shape.ends, strict=True):
            key, parent, start = (number, constants[start:end]), join, end
            if key not in parent.children:
                join = parent.children[key] = Join(parent, step, next(self._serials))
                for pattern in step.patterns():
                    join.alpha = self._alpha(pattern, branch)
            join = parent.children[key]
            join.branches.append(branch)
            joins.append(join)
        branch.joins, branch.serial = joins, next(self._serials)

    def remove(self, branch: Branch) -> None:
        self.link()
        for join in branch.joins:
            join.branches.remove(branch)
            if join.parent and not join.branches:
                siblings = join.parent.children
                del siblings[next(key for key in siblings if siblings[key] is join)]

    def _alpha(self, pattern: Pattern, branch: Branch) -> Alpha:
        node = self._roots.get(pattern.table.template)
        if node is None:
            node = self._roots[pattern.table.template] = Alpha((-NEVER,))
        constant = branch.constants.__getitem__
        for test, numbers in pattern.path:
            key, children = (test, *map(constant, numbers)) if numbers else test, node.children
            if key not in children:
                children[key] = Alpha((*node.rank[:-1], -next(self._serials), -NEVER))
            node = children[key]
        return node


def entry_key(join: Join, row: Row) -> Key:
    """Return when a row enters a join among the others of its event, or leaves it if it is dead."""
    key = (*join.alpha.rank, row[WAY], -join.serial)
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
            entry = (row[TIME], *join.alpha.rank, row[WAY], -join.serial)
            if entry > newest:
                newest, key = entry, (*entry, *map(neg, key))
            else:
                key += (-join.serial, row[TIME], row[WAY])
        else:
            key += (-join.serial,)
    return key


def left_key(key: Key, row: Row, newest: Key) -> Key:
    """Return when a row meets the partial match that has `key`, whose newest entry is `newest`."""
    if row[TIME] > DEAD and newest and newest[0] < row[TIME] - DEAD:
        return (1, *key)  # The row blocked these newest first, and frees them the other way round.
    return (0, *map(neg, key))
