"""A tree as JSON. A node is an object, and its branches are nested in it."""

import math
from typing import Any

from tonttu.core import InputError
from tonttu.core.documents import Format
from tonttu.trees.nodes import DEPTH, Choice, Leaf, Node, Threshold

_FORMAT = Format("tonttu tree", ["root"])


def to_json(root: Node) -> str:
    """Return the text. Labels and values must be text, numbers, booleans or None."""
    return _FORMAT.text({"root": _written(root)})


def from_json(text: str) -> Node:
    """Return the root of the tree in the text."""
    with _FORMAT.parse(text) as data:
        return _read(data["root"], 0)


def _plain(value: object) -> object:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{value!r} cannot be saved; use text, numbers or booleans")
    return value


def _written(node: Node) -> dict[str, Any]:
    if isinstance(node, Leaf):
        return {"label": _plain(node.label), "counts": [[*x] for x in node.counts.items()]}
    if isinstance(node, Threshold):
        sides = {"at_most": _written(node.at_most), "above": _written(node.above)}
        return {"column": node.column, "at": node.at, **sides}
    branches = [[_plain(value), _written(branch)] for value, branch in node.branches.items()]
    return {"column": node.column, "branches": branches, "otherwise": _written(node.otherwise)}


def _read(data: dict[str, Any], depth: int) -> Node:
    DEPTH.check(depth)
    if "label" in data:
        counts = {label: float(count) for label, count in data["counts"]}
        if not all(0 < count < math.inf for count in counts.values()):
            raise ValueError("a count is not positive")
        return Leaf(_plain(data["label"]), counts)
    if "at" in data:
        sides = (_read(data[side], depth + 1) for side in ("at_most", "above"))
        return Threshold(str(data["column"]), data["at"], *sides)
    branches = {value: _read(branch, depth + 1) for value, branch in data["branches"]}
    return Choice(str(data["column"]), branches, _read(data["otherwise"], depth + 1))
