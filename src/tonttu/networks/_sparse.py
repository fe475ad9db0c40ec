"""Passing a junction tree's messages over its entries above zero."""

import math

import numpy as np

from tonttu.networks import _messages
from tonttu.networks._support import Layout
from tonttu.networks.evidence import TINY, Findings, ImpossibleEvidence
from tonttu.networks.nodes import Floats


class Sparse:
    """Answers questions on a tree that is laid out."""

    def __init__(self, layout: Layout) -> None:
        self._nodes, self._index, self._leaves, logs, self._slots = layout
        self._work = np.empty(len(logs) + self._nodes[:, _messages.SIZE].max())
        self._marks = np.empty(len(self._nodes), np.int64)
        self._logs, _ = self._collect(logs, None)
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
