"""A junction tree's entries above zero, in the flat arrays that the kernels read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks import _messages
from tonttu.networks._cliques import Clique, project, spread
from tonttu.networks.evidence import TINY, Findings, ImpossibleEvidence
from tonttu.networks.nodes import Floats
from tonttu.networks.triangulation import Scope


class Sparse:
    """`masks` says which entries to keep. The leaves' `answers` are their places in `spans`."""

    def __init__(
        self,
        tree: list[Clique],
        masks: Mapping[Clique, NDArray[np.bool_]],
        answers: Sequence[NDArray[Any]],
        spans: Sequence[slice],
    ) -> None:
        self._logs, _ = self._collect(self._flatten(tree, masks, answers, spans), None)
        self._conditionals = np.exp(self._logs)
        self._beliefs = self._calibrate(self._conditionals, np.empty(len(self._leaves)))

    def posteriors(self, findings: Findings) -> tuple[Floats, float]:
        """Return every answer given the evidence, and the log of the evidence's probability."""
        out = np.empty(len(self._leaves))
        chance = self._propagate(self._conditionals, self._beliefs, findings, out)
        if chance >= TINY:
            return out, math.log(chance)
        logs, log_chance = self._collect(self._logs.copy(), findings)
        self._calibrate(np.exp(logs, out=logs), out)
        return out, log_chance

    def most_probable(self, findings: Findings) -> tuple[list[int], float]:
        """Return the places of the best joint state, and its log-probability with the evidence."""
        shares, log_chance = self._collect(self._logs.copy(), findings, greatest=True)
        chosen = np.empty(len(self._nodes), np.int64)
        _messages.trace_best(self._nodes, self._index, shares, chosen)
        return sorted(chosen[chosen < len(self._leaves)].tolist()), log_chance

    def _propagate(
        self, conditionals: Floats, beliefs: Floats, findings: Findings, out: Floats
    ) -> float:
        # The kernel holds the interpreter lock, so threads can share its scratch arrays.
        return _messages.propagate(
            self._nodes,
            self._index,
            self._leaves,
            conditionals,
            beliefs,
            self._work,
            self._marks,
            np.array(findings.places, np.int64),
            np.array(findings.weights, np.float64),
            out,
        )

    def _calibrate(self, conditionals: Floats, out: Floats) -> Floats:
        beliefs = np.full((3, self._slots), -1.0)  # No posterior equals this prior.
        self._propagate(conditionals, beliefs, Findings([], []), out)
        beliefs[0] = beliefs[2]
        return beliefs

    def _collect(
        self, logs: Floats, findings: Findings | None, *, greatest: bool = False
    ) -> tuple[Floats, float]:
        messages = np.full(self._slots, -np.inf)
        messages[: len(self._leaves)] = 0
        if findings:
            messages[: len(self._leaves)] = findings.logs(self._leaves)
        sums = np.zeros(self._slots)
        total = _messages.collect_logs(self._nodes, self._index, logs, messages, sums, greatest)
        if total == -math.inf:
            raise ImpossibleEvidence("the evidence is impossible")
        return logs, total

    @np.errstate(divide="ignore")
    def _flatten(
        self,
        tree: list[Clique],
        masks: Mapping[Clique, NDArray[np.bool_]],
        answers: Sequence[NDArray[Any]],
        spans: Sequence[slice],
    ) -> Floats:
        """Lay the tree out as the kernels read it, and return the log of each entry's factors."""
        counts = {c: int(np.count_nonzero(masks[c])) if c.asked is None else 0 for c in tree}
        kept = sum(counts.values())
        number = {clique: at for at, clique in enumerate(tree)}
        parents = {child: clique for clique in tree for child in clique.children}
        index = np.empty(1 + sum(counts[c] * (1 + len(c.children)) for c in tree), np.uint32)
        leaves, logs = np.empty(spans[-1].stop, np.int64), np.zeros(kept)

        def gathered(table: NDArray[Any], scope: Scope, clique: Clique) -> NDArray[Any]:
            filled = np.empty((mask := masks[clique]).shape, table.dtype)
            filled[...] = spread(table, scope, clique.scope)
            return filled.ravel() if counts[clique] == mask.size else filled[mask]

        rows, slot, entry, link, child = [], len(leaves), 0, 0, 1
        for clique in tree:
            parent, size = parents.get(clique, clique), counts[clique]
            if clique.asked is None:
                used = project(masks[clique], clique.scope, clique.separator)
                slots = (np.cumsum(used, dtype=np.uint32) + (slot - 1)).reshape(used.shape)
                span = slice(slot, slot := slot + int(np.count_nonzero(used)))
                index[link : link + size] = gathered(slots, clique.separator, clique)
            else:
                slots, span = answers[clique.asked], spans[clique.asked]
                leaves[span] = number[clique]
            up, down = link, link + size
            link = down + counts[parent]
            index[down:link] = gathered(slots, clique.separator, parent)
            for scope, table in clique.factors:
                logs[entry : entry + size] += gathered(np.log(table), scope, clique)
            children = child, (child := child + len(clique.children))
            rows.append((number[parent], *children, span.start, span.stop, entry, size, up, down))
            entry += size
        self._nodes, self._index, self._leaves = np.array(rows, np.int64), index, leaves
        self._work = np.empty(kept + max(counts.values()))
        self._marks, self._slots = np.empty(len(tree), np.int64), slot
        return logs
