"""A decision tree as a decider. One tree for each output gives simultaneous actions."""

from collections.abc import Hashable

from tonttu.agent.deciders import Reflex
from tonttu.agent.messages import Reason
from tonttu.core import InputError
from tonttu.trees import Tree


class TreeDecider(Reflex):
    """Wants `output` at the tree's label. The tree's columns name the readings that it hears.

    It leaves the output to others when the label is None, or a reading is one it cannot use.
    """

    def __init__(self, output: str, tree: Tree, *, priority: float = 0) -> None:
        super().__init__(output, tree.columns, self._consult, priority=priority)
        self._tree = tree

    def _consult(self, *readings: Hashable) -> tuple[Hashable, Reason] | None:
        tree, row = self._tree, dict(zip(self._tree.columns, readings, strict=True))
        try:
            label = tree.predict_one(row)
        except InputError:
            return None
        if label is None:
            return None
        belief = {str(each): chance for each, chance in tree.chances_one(row).items()}
        return label, Reason(f"The tree says {label}, because {tree.why(row)}.", belief)
