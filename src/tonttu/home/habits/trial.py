"""Growing a tree from examples, and trying it on each recent day from the days before it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from tonttu.home.habits.examples import Example
from tonttu.home.habits.habit import Finding
from tonttu.trees import Leaf, Threshold, Tree, learn_tree
from tonttu.trees.nodes import Node, children, walk

Floats = NDArray[np.float64]

DAY_S = 86_400
MEMORIES_DAYS = (60, 14, 7, 3)  # A shorter memory wins where a routine has changed.
LEAST_EXAMPLES = 10
_TRIAL_DAYS = 14
_HALF_LIFE_DAYS = 2  # Of a mistake's weight, in choosing among the memories.
_DEPTH = 6
_LEAF_COST = 2  # A further leaf must save more presses than this.
_DEVIATIONS = 0.5  # A trial is of unseen days and proven gains, so a small margin will do.


class Trial:
    """Some examples in time order, their labels, and what counts as getting one `wrong`."""

    def __init__(
        self,
        examples: Sequence[Example],
        labels: Sequence[Hashable],
        wrong: Callable[[Tree, Example], bool],
    ) -> None:
        self._examples, self._labels, self._wrong = examples, labels, wrong
        self._times = np.array([example.moment.time for example in examples])
        rows = [example.moment.row for example in examples]
        self._table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        self.days = len(np.unique(self._times // DAY_S))

    def grow(self, stakes: Floats, part: slice = slice(None)) -> Tree:
        """Return the tree for a part of the examples. A mistake costs its stake, in presses."""
        grown = learn_tree(
            {name: cells[part] for name, cells in self._table.items()},
            self._labels[part],
            weights=stakes[part],
            criterion="gain",
            min_leaf=3,
            confidence=None,
            max_depth=_DEPTH,
        )
        return Tree(_pruned(grown.root)[0])

    def mistakes(self, tree: Tree, part: slice = slice(None)) -> list[bool]:
        """Tell which of a part of the examples a tree gets wrong."""
        return [self._wrong(tree, example) for example in self._examples[part]]

    def find(self, without: Sequence[bool], stakes: Floats, proven: Floats) -> Finding | None:
        """Return the tree of the best memory, if it clearly beats the mistakes `without` one.

        Trees are grown by `stakes`, but must win by the `proven` ones.
        """
        times, end = self._times, self._times[-1] + 1

        def tree_at(time: float, days: int) -> Tree:
            start, stop = times.searchsorted([time - days * DAY_S, time]).tolist()
            return self.grow(stakes, slice(max(0, min(start, stop - LEAST_EXAMPLES)), stop))

        edges = end - DAY_S * np.arange(_TRIAL_DAYS, -1, -1)
        edges = edges[times.searchsorted(edges) >= LEAST_EXAMPLES]
        cuts = times.searchsorted(edges).tolist()
        tried = slice(cuts[0], None)
        if not _clear(proven[tried] * without[tried]):  # Not even a perfect tree would win.
            return None
        mistakes = np.zeros((len(MEMORIES_DAYS), len(times)), bool)
        for time, day in zip(edges, map(slice, cuts, cuts[1:]), strict=False):
            for days, own in zip(MEMORIES_DAYS, mistakes, strict=True):
                own[day] = self.mistakes(tree_at(time, days), day) if day.start < day.stop else []

        weights = stakes * 0.5 ** ((end - times) / (_HALF_LIFE_DAYS * DAY_S))
        # A shorter memory must earn its place by a whole recent mistake.
        best = int(np.argmin(mistakes @ weights + np.arange(len(mistakes)).clip(max=1)))
        with_tree, plain = mistakes[best, tried], np.array(without[tried], int)
        if not _clear(proven[tried] * (plain - with_tree)):
            return None
        return Finding(tree_at(end, MEMORIES_DAYS[best]), int(with_tree.sum()), int(plain.sum()))


def _clear(gains: Floats) -> bool:
    """Tell whether gains add up to more than a margin for luck, as in McNemar's test."""
    return bool(gains.sum() > _DEVIATIONS * math.sqrt(gains @ gains))


def _pruned(node: Node) -> tuple[Node, float]:
    """Prune by cost and complexity (Breiman and others, 1984). Also return the cost."""
    counts: Counter[Hashable] = Counter()
    for below in walk(node):
        counts.update(below.counts if isinstance(below, Leaf) else {})
    label, right = counts.most_common(1)[0]
    leaf, leaf_cost = Leaf(label, dict(counts)), node.weight - right + _LEAF_COST
    if isinstance(node, Leaf):
        return node, leaf_cost
    assert isinstance(node, Threshold)
    (low, high), costs = zip(*map(_pruned, children(node)), strict=True)
    if sum(costs) >= leaf_cost:
        return leaf, leaf_cost
    return Threshold(node.column, node.at, low, high), sum(costs)
