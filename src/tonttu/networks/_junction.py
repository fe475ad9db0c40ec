"""A junction tree, compiled once, that keeps only the entries whose probability is above zero."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks import _messages
from tonttu.networks._cliques import Clique, Factor, grow, possible, project, spread
from tonttu.networks._messages import Ints, Slots
from tonttu.networks._triangulation import Scope, eliminate
from tonttu.networks.evidence import Findings, ImpossibleEvidence, check_width, spans
from tonttu.networks.nodes import Floats, Variable

WIDTH = 2**29  # Entries in all the cliques. Each takes a byte while the tree is compiled.
KEPT = 2**26  # Entries above zero. Each takes about 45 bytes.


class JunctionTree:
    """Exact posteriors of `variables`, whose parents come first, and of each group in `joints`.

    Answers are flat: each variable's states in turn, then each group's combinations in C order.
    `spans` has the place of each. Evidence names states by their places too.
    """

    def __init__(self, variables: Sequence[Variable], joints: Sequence[Sequence[str]] = ()) -> None:
        number = {variable.name: at for at, variable in enumerate(variables)}
        live: list[Ints] = []  # States that can occur. A variable with one leaves the graph.

        def factor(names: Sequence[str], table: NDArray[Any]) -> Factor:
            axes = [number[name] for name in names]
            scope = tuple(sorted(axis for axis in axes if len(live[axis]) > 1))
            table = _restricted(table, [live[axis] for axis in axes])
            table = table.transpose(sorted(range(len(axes)), key=axes.__getitem__))
            return scope, table.reshape([len(live[axis]) for axis in scope])

        for variable in variables:
            rows = _restricted(variable.table, [live[number[p]] for p in variable.parents])
            live.append(np.flatnonzero(rows.reshape(-1, len(variable.states)).any(axis=0)))
        sizes = tuple(map(len, live))
        factors = [factor([*v.parents, v.name], v.table) for v in variables]

        groups = [*([name] for name in number), *joints]
        shapes = [[len(variables[number[name]].states) for name in group] for group in groups]
        self.spans = spans(map(math.prod, shapes))
        answers = [
            factor(group, np.arange(span.start, span.stop, dtype=np.uint32).reshape(shape))
            for group, span, shape in zip(groups, self.spans, shapes, strict=True)
        ]
        steps, width = eliminate(tuple(scope for scope, _ in factors + answers), sizes)
        check_width(width, WIDTH)
        tree = grow(steps, factors, [scope for scope, _ in answers], sizes)
        logs = self._flatten(tree, sizes, [slots for _, slots in answers])

        self._logs, _ = self._collect(logs, None)
        self._conditionals = np.exp(self._logs)
        self._beliefs = self._calibrate(self._conditionals, np.empty(len(self._leaves)))

    def posteriors(self, findings: Findings) -> tuple[Floats, float]:
        """Return every answer given the evidence, and the log of the evidence's probability."""
        out = np.empty(len(self._leaves))
        chance = self._propagate(self._conditionals, self._beliefs, findings, out)
        if chance >= _messages.TINY:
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

    def _flatten(self, tree: list[Clique], sizes: Scope, answers: list[NDArray[Any]]) -> Floats:
        """Lay the tree out as the kernels read it, and return the log of each entry's factors."""
        masks = possible(tree, sizes)
        counts = {c: int(np.count_nonzero(masks[c])) if c.asked is None else 0 for c in tree}
        check_width(kept := sum(counts.values()), KEPT)
        number = {clique: at for at, clique in enumerate(tree)}
        parents = {child: clique for clique in tree for child in clique.children}
        index: Slots = np.empty(sum(counts[c] * (1 + len(c.children)) for c in tree), np.uint32)
        leaves, logs = np.empty(self.spans[-1].stop, np.int64), np.zeros(kept)

        def gathered(table: NDArray[Any], scope: Scope, clique: Clique) -> NDArray[Any]:
            mask = masks[clique]
            return np.broadcast_to(spread(table, scope, clique.scope), mask.shape)[mask]

        rows, slot, entry, link, child = [], len(leaves), 0, 0, 1
        for clique in tree:
            parent, size = parents.get(clique, clique), counts[clique]
            if clique.asked is None:
                used = project(masks[clique], clique.scope, clique.separator)
                slots = (np.cumsum(used, dtype=np.uint32) + (slot - 1)).reshape(used.shape)
                span = slice(slot, slot := slot + int(np.count_nonzero(used)))
                index[link : link + size] = gathered(slots, clique.separator, clique)
            else:
                slots, span = answers[clique.asked], self.spans[clique.asked]
                leaves[span] = number[clique]
            up, down = link, link + size
            if parent is not clique:
                link = down + counts[parent]
                index[down:link] = gathered(slots, clique.separator, parent)
            else:
                link = down
            for scope, table in clique.factors:
                with np.errstate(divide="ignore"):
                    logs[entry : entry + size] += gathered(np.log(table), scope, clique)
            children = child, (child := child + len(clique.children))
            rows.append((number[parent], *children, span.start, span.stop, entry, size, up, down))
            entry += size
        self._nodes, self._index, self._leaves = np.array(rows, np.int64), index, leaves
        self._work = np.empty(kept + max(counts.values()))
        self._marks, self._slots = np.empty(len(tree), np.int64), slot
        return logs


def _restricted(table: NDArray[Any], states: Sequence[Ints]) -> NDArray[Any]:
    """Return `table` with only these states on its first axes."""
    for axis, kept in enumerate(states):
        if len(kept) < table.shape[axis]:
            table = table.take(kept, axis)
    return table
