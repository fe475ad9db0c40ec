"""Which entries of a junction tree can be above zero, and their layout for passing messages."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tonttu.networks import _layout
from tonttu.networks._cliques import Clique, Factor
from tonttu.networks._layout import END_MASK, END_VARIABLE, FIRST_MASK, FIRST_VARIABLE, KEPT
from tonttu.networks._messages import PARENT, Slots
from tonttu.networks.nodes import Floats, Ints
from tonttu.networks.triangulation import entries


class Layout(NamedTuple):
    """A tree as `_messages` describes it. `leaves` has the clique of each answer's slot."""

    nodes: Ints
    slot_index: Slots
    leaves: Ints
    logs: Floats  # Of the product of each entry's factors.
    slots: int


class Support:
    """`kept` counts the entries. An asked leaf has its entries' places in `answers` and `spans`."""

    def __init__(
        self,
        tree: list[Clique],
        answers: Sequence[Factor],
        spans: Sequence[slice],
        sizes: Sequence[int],
    ) -> None:
        rows, parents, homes, factors = list[int](), [0], [], list[Factor]()
        asked, self._places, self._spans = {}, [], spans
        for node, clique in enumerate(tree):
            span, first_child = slice(0, 0), len(parents)
            if clique.asked is not None:
                span, asked[clique.asked] = spans[clique.asked], node
                self._places.append(answers[clique.asked][1])
            parents += [node] * len(clique.children)
            homes += [node] * len(clique.factors)
            factors += clique.factors
            rows += parents[node], first_child, len(parents), span.start, span.stop, 0, 0, 0, 0
        self._nodes, self._homes = np.array(rows).reshape(len(tree), -1), np.array(homes)
        self._asked = np.array([asked[at] for at in range(len(spans))])
        self._factors = np.concatenate([table for _, table in factors], axis=None)

        listed = [scope for clique in tree for scope in (clique.scope, clique.separator)]
        listed += [scope for scope, _ in factors]
        scopes = np.zeros((len(listed), KEPT + 1), np.int64)
        scopes[:, KEPT] = [entries(scope, sizes) for scope in listed]
        largest = int(scopes[:, KEPT].max())
        scopes[2 * self._asked, KEPT] = 0  # A leaf is only its separator.
        scopes[:, END_VARIABLE] = np.cumsum([*map(len, listed)])
        scopes[:, END_MASK] = scopes[:, KEPT].cumsum()
        scopes[1:, FIRST_VARIABLE] = scopes[:-1, END_VARIABLE]
        scopes[1:, FIRST_MASK] = scopes[:-1, END_MASK]
        masks = np.ones(scopes[-1, END_MASK], np.uint8)
        masks[-len(self._factors) :] = self._factors > 0
        room = min(_layout.RUN * max(sizes), largest) + largest // _layout.RUN + 2
        self._tables = _layout.Tables(
            scopes, np.fromiter(chain(*listed), np.int64), np.array(sizes), masks,
            np.empty(room, np.uint32),
        )  # fmt: skip
        _layout.find_support(self._tables, self._nodes, self._homes)
        self._counts = scopes[: 2 * len(tree) : 2, KEPT]
        self.kept = int(self._counts.sum())

    def layout(self) -> Layout:
        """Return the kept entries as the messages' kernels read them."""
        nodes, counts, spans = self._nodes.copy(), self._counts, self._spans
        separators = self._tables.scopes[1 : 2 * len(nodes) : 2, KEPT]
        index = np.empty(1 + self.kept + counts[nodes[:, PARENT]].sum(), np.uint32)
        slots = _layout.lay_out(
            self._tables, nodes, self._homes, spans[-1].stop,
            np.concatenate(self._places, axis=None), np.log(np.maximum(self._factors, 5e-324)),
            np.empty(1 + max(counts.max(), separators.max()), np.uint32),
            index, logs := np.zeros(self.kept),
        )  # fmt: skip
        leaves = self._asked.repeat([span.stop - span.start for span in spans])
        return Layout(nodes, index, leaves, logs, slots)
