"""What a tree is made of. Wherever a node is expected, anything else is the label of a leaf."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from tonttu.core import Limit, ModelError

DEPTH = Limit("levels in a tree", 100)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


@dataclass(slots=True)
class Leaf:
    """An answer. In a learned tree, `counts` weighs the training rows here, by label."""

    label: Hashable
    counts: Mapping[Hashable, float] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        """The training rows that came here."""
        return sum(self.counts.values())

    @property
    def chances(self) -> dict[Hashable, float]:
        """Each label's share of them."""
        weight = self.weight
        return {label: count / weight for label, count in self.counts.items()} or {self.label: 1.0}


class Threshold:
    """Asks whether a number is at most `at`."""

    __slots__ = ("above", "at", "at_most", "column", "weight")

    def __init__(self, column: str, at: float, at_most: object, above: object) -> None:
        if not isinstance(at, Real) or not math.isfinite(at):
            raise ModelError(f"the threshold for {column!r} must be a finite number, not {at!r}")
        self.column: str = column
        self.at: float = float(at)
        self.at_most: Node = as_node(at_most)
        self.above: Node = as_node(above)
        self.weight: float = self.at_most.weight + self.above.weight


class Choice:
    """Takes the branch of a column's value, or `otherwise` for a value that has none."""

    __slots__ = ("branches", "column", "otherwise", "weight")

    def __init__(self, column: str, branches: Mapping[Any, object], otherwise: object) -> None:
        self.column: str = column
        self.otherwise: Node = as_node(otherwise)
        self.branches: dict[Hashable, Node] = {key: as_node(x) for key, x in branches.items()}
        self.weight: float = sum(branch.weight for branch in self.branches.values())


Node = Leaf | Threshold | Choice


def as_node(given: object) -> Node:
    """Return a node as it is, and anything else as a leaf's label."""
    if isinstance(given, Node):
        return given
    if not isinstance(given, Hashable):
        raise ModelError(f"a branch must be a Choice, a Threshold or a label, not {given!r}")
    return Leaf(given)


def children(node: Node) -> list[Node]:
    """Return the branches that training rows took, which leaves out a learned `otherwise`."""
    if isinstance(node, Threshold):
        return [node.at_most, node.above]
    if isinstance(node, Choice):
        return [*node.branches.values(), *([] if node.weight else [node.otherwise])]
    return []


def walk(root: Node) -> Iterator[Node]:
    """Yield every node, each before its branches."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        DEPTH.check(depth)
        yield node
        pending += [(child, depth + 1) for child in reversed(children(node))]
