"""A tree as rules: each path's questions merged into one condition for each column."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tonttu.trees.nodes import Choice, Leaf, Node, Threshold, walk


class Within(NamedTuple):
    """A number is above `low` and at most `high`."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        sides = [f"over {number(self.low)}"] if self.low > -math.inf else []
        sides += [f"at most {number(self.high)}"] if self.high < math.inf else []
        return " and ".join(sides)


class Among(NamedTuple):
    """A value is one of `values` or, if `negated`, none of them."""

    values: tuple[Hashable, ...]
    negated: bool = False

    def __str__(self) -> str:
        if self.negated and len(self.values) > 1:
            return "none of " + ", ".join(map(str, self.values))
        return "not " * self.negated + " or ".join(map(str, self.values))


Condition = Within | Among
Conditions = tuple[tuple[str, Condition], ...]


class Rule(NamedTuple):
    """A label, for the rows that meet every condition."""

    conditions: Conditions
    label: Hashable


def number(value: float) -> str:
    """Return the shortest text that gives this number back."""
    return repr(value).removesuffix(".0")


def describe(conditions: Conditions) -> str:
    """Return conditions in words."""
    return " and ".join(f"{column} is {condition}" for column, condition in conditions)


def branches(node: Threshold | Choice) -> Iterator[tuple[Condition, Node]]:
    """Yield the condition of each branch, with the branch."""
    if isinstance(node, Threshold):
        yield Within(high=node.at), node.at_most
        yield Within(low=node.at), node.above
    else:
        yield from ((Among((value,)), branch) for value, branch in node.branches.items())
        if not node.weight or sum(isinstance(value, bool) for value in node.branches) < 2:
            yield Among(tuple(node.branches), negated=True), node.otherwise


def narrowed(conditions: Conditions, column: str, new: Condition) -> Conditions:
    """Add a condition, as part of an earlier range of the same column if there is one."""
    for at, (name, old) in enumerate(conditions):
        if name == column and isinstance(old, Within) and isinstance(new, Within):
            both = Within(max(old.low, new.low), min(old.high, new.high))
            return (*conditions[:at], (column, both), *conditions[at + 1 :])
    return (*conditions, (column, new))


def simplified(root: Node) -> tuple[list[Rule], Hashable]:
    """Return rules that exclude each other, and the label for the rows that meet none of them."""
    rules = list(_paths(root, ()))
    usual = Counter(rule.label for rule in rules).most_common(1)[0][0]
    return [rule for rule in rules if rule.label != usual], usual


def _paths(node: Node, conditions: Conditions) -> Iterator[Rule]:
    if isinstance(node, Leaf) or len(_labels(node)) == 1:
        yield Rule(conditions, _labels(node).pop())
        return
    alike: dict[Hashable, list[Among]] = {}  # The branches that are sure of each label.
    for condition, branch in branches(node):
        if isinstance(condition, Among) and len(labels := _labels(branch)) == 1:
            alike.setdefault(labels.pop(), []).append(condition)
        else:
            yield from _paths(branch, narrowed(conditions, node.column, condition))
    for label, (*others, last) in alike.items():
        values = [value for other in others for value in other.values]
        if last.negated:
            values = [value for value in last.values if value not in values]
        merged = Among(tuple(values if last.negated else [*values, *last.values]), last.negated)
        yield Rule(narrowed(conditions, node.column, merged), label)


def _labels(root: Node) -> set[Hashable]:
    """Return the labels that a subtree can give, or two of them if there are more."""
    found = set()
    for node in walk(root):
        leaf = node.otherwise if isinstance(node, Choice) else node
        if isinstance(leaf, Leaf):
            found.add(leaf.label)
        if len(found) > 1:
            break
    return found
