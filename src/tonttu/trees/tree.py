"""A decision tree, whether learned or written by hand."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonttu.core import InputError, ModelError, Place, did_you_mean, read_text, write_files
from tonttu.core.documents import JSON_SIZE
from tonttu.core.drawing import Drawing
from tonttu.trees import exports, storage
from tonttu.trees.conditions import Among, Conditions, Within, describe, narrowed, simplified
from tonttu.trees.nodes import Choice, Leaf, Node, Threshold, as_node, children, is_missing, walk

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tonttu.trees._flat import Flat


class Tree:
    """Gives a label for a row, which maps each column's name to its value.

    A learned tree follows every branch where a value is missing, and weighs their answers by its
    training rows. A hand-written one has no such weights, so it refuses the row.

    >>> tree = Tree(Choice("home", {False: "off"}, Threshold("lux", 50, "on", "off")))
    >>> tree.predict_one({"home": True, "lux": 12}), tree.why({"home": True, "lux": 12})
    ('on', 'home is not False and lux is at most 50')
    """

    def __init__(self, root: object) -> None:
        self.root = as_node(root)
        nodes = list(walk(self.root))
        self.n_nodes = len(nodes)
        self.columns = tuple({node.column: 0 for node in nodes if not isinstance(node, Leaf)})
        leaves = (node.otherwise if isinstance(node, Choice) else node for node in nodes)
        found = (x for leaf in leaves if isinstance(leaf, Leaf) for x in (leaf.label, *leaf.counts))
        self.labels = tuple(dict.fromkeys(found))
        if self.root.weight:  # Sorted, so that a tie goes the same way wherever it is met.
            try:
                self.labels = tuple(sorted(self.labels))  # type: ignore[type-var]
            except TypeError:
                raise ModelError("labels with counts must all be text, or all numbers") from None

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """Return one row's label."""
        node: Any = self.root
        try:
            while (kind := type(node)) is not Leaf:
                value = row[node.column]
                if kind is Choice:
                    node = node.branches[value]
                elif value <= node.at:
                    node = node.at_most
                elif value > node.at:
                    node = node.above
                else:
                    raise KeyError
        except (LookupError, TypeError):
            chances = self._chances(node, row)
            return max(self.labels, key=lambda label: round(chances.get(label, 0), 9))
        return node.label

    def chances_one(self, row: Mapping[str, Any]) -> dict[Hashable, float]:
        """Return the share of each label among the training rows that are like this one."""
        return self._chances(self.root, row)

    def why(self, row: Mapping[str, Any]) -> str:
        """Return the answers that lead to a row's label, in words."""
        node, conditions = self.root, Conditions()
        while not isinstance(node, Leaf):
            if (branch := self._branch(node, row)) is None:
                unknown = f"{node.column} is not known"
                return f"{describe(conditions)} and {unknown}" if conditions else unknown
            if isinstance(node, Threshold):
                side = Within(high=node.at) if row[node.column] <= node.at else Within(low=node.at)
                conditions = narrowed(conditions, node.column, side)
            elif (value := row[node.column]) in node.branches:
                conditions += ((node.column, Among((value,))),)
            else:
                conditions += ((node.column, Among(tuple(node.branches), negated=True)),)
            node = branch
        return describe(conditions) or "it always is"

    def chances(self, table: object) -> "NDArray[np.float64]":
        """Return (rows, labels) for a table, in the order of `labels`."""
        return self._flat.answers(table, chances=True)[1]

    def predict(self, table: object) -> list[Any]:
        """Return the label of each row of a table."""
        return [*map(self.labels.__getitem__, self.label_numbers(table).tolist())]

    def label_numbers(self, table: object) -> "NDArray[np.intp]":
        """Return where in `labels` the label of each row of a table is."""
        return self._flat.answers(table, chances=False)[0]

    def sentences(self, output: str = "the answer") -> list[str]:
        """Return the simplified rules in words."""
        rules, usual = simplified(self.root)
        said = [f"If {describe(when)}, {output} is {label}." for when, label in rules]
        return [*said, f"{'Otherwise' if rules else 'Always'}, {output} is {usual}."]

    def to_rules(self, output: str = "class") -> str:
        """Return the simplified rules as CLIPS text. They read the facts that `to_facts` gives."""
        return exports.clips_rules(self.root, output)

    def to_facts(self, row: Mapping[str, Any]) -> str:
        """Return a row as CLIPS facts. Rules cannot weigh branches, so no value may be missing."""
        for column in self.columns:
            if is_missing(row.get(column)):
                raise InputError(f"the rules need a value for {column!r}")
        # To CLIPS 1, 1.0 and TRUE all differ, so a value is written as the tree has it.
        facts = {column: row[column] for column in self.columns}
        return exports.clips_facts({c: self._values.get((c, x), x) for c, x in facts.items()})

    def drawing(self) -> Drawing:
        """Return a picture, which saves as SVG, PNG or DOT."""
        return exports.drawing(self.root)

    def to_json(self) -> str:
        """Return the tree as versioned JSON."""
        return storage.to_json(self.root)

    @classmethod
    def from_json(cls, text: str) -> "Tree":
        """Read what `to_json` gave."""
        return cls(storage.from_json(text))

    def save(self, path: str | PathLike[str]) -> None:
        """Write what `to_json` gives."""
        write_files({Path(path): self.to_json()})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Tree":
        """Read what `save` wrote."""
        try:
            return cls.from_json(read_text(path, limit=JSON_SIZE))
        except InputError as error:
            error.place = Place(path, *(error.place or ())[1:])
            raise

    def __repr__(self) -> str:
        return f"<Tree of {self.n_nodes:,} nodes>"

    def __str__(self) -> str:
        return "\n".join(exports.outline(self.root))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.root,)

    @cached_property
    def _values(self) -> dict[tuple[str, Hashable], Hashable]:
        choices = (node for node in walk(self.root) if isinstance(node, Choice))
        return {(node.column, value): value for node in choices for value in node.branches}

    @cached_property
    def _flat(self) -> "Flat":
        from tonttu.trees._flat import Flat

        return Flat(self.root, self.labels)

    def _branch(self, node: Threshold | Choice, row: Mapping[str, Any]) -> Node | None:
        """Return the branch that a row takes, or None if its value is missing."""
        if node.column not in row:
            hint = did_you_mean(node.column, map(str, row)).replace("Did you mean", "Is it")
            raise InputError(f"the row has no {node.column!r}; give None if it is unknown.{hint}")
        if is_missing(value := row[node.column]):
            return None
        try:
            if isinstance(node, Choice):
                return node.branches.get(value, node.otherwise)
            return node.at_most if value <= node.at else node.above
        except TypeError:
            kind = "a number" if isinstance(node, Threshold) else "a single value"
            raise InputError(f"{node.column!r} must be {kind}, not {value!r}") from None

    def _chances(self, node: Node, row: Mapping[str, Any]) -> dict[Hashable, float]:
        if isinstance(node, Leaf):
            return node.chances
        if (branch := self._branch(node, row)) is not None:
            return self._chances(branch, row)
        if not node.weight:
            raise InputError(f"the tree needs a value for {node.column!r}")
        total: dict[Hashable, float] = defaultdict(float)
        for child in children(node):
            for label, chance in self._chances(child, row).items():
                total[label] += chance * child.weight / node.weight
        return dict(total)
