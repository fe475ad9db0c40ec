"""Running an HMM's passes: choosing the kernel, giving it room, and reporting how it ended."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.belief import _few_states, _passes
from tonttu.belief._passes import Integers
from tonttu.belief._sensors import Lookup, Readings, logarithms
from tonttu.belief.bayes import Floats

_BATCH = 32  # Steps whose transition counts are added at once, as a matrix product.


class Steps(NamedTuple):
    """A checked sequence."""

    readings: Readings
    lookup: Lookup
    actions: Integers
    moves_first: bool = False  # Whether the first action is taken before the first reading.


class Forward(NamedTuple):
    log_likelihood: float
    impossible_step: int
    beliefs: Floats  # Packed, as `_passes` explains.
    evidences: Floats


class Chain:
    """Frozen (actions, states, states) transitions. Each `start` is a packed belief."""

    def __init__(self, transitions: Floats) -> None:
        self.transitions = transitions

    def log_likelihood(self, start: Floats, steps: Steps) -> float:
        quick = self._quickly(start, steps, is_smoothed=False)
        return (quick or self._forward(start, steps, rows=2)).log_likelihood

    def filter(self, start: Floats, steps: Steps) -> Forward:
        found = self._forward(start, steps, rows=len(steps.actions))
        if found.impossible_step >= 0:
            raise steps.readings.impossible(found.impossible_step)
        return found

    def smooth(self, start: Floats, steps: Steps, *, is_counted: bool = False) -> _passes.Smoothed:
        if quick := self._quickly(start, steps, is_smoothed=True, is_counted=is_counted):
            return quick
        found, states = self.filter(start, steps), len(start)
        table, _, offsets, seen, _ = steps.lookup
        moved = np.zeros(self.transitions.shape if is_counted else (0, 0, 0))
        read = np.zeros(table.shape if is_counted else (0, 0))
        if len(found.beliefs):
            _passes.unpack(found.beliefs[-1])
            given = self._transposed, table, offsets, seen, steps.actions
            work = np.zeros((4, states)), np.empty((2, _BATCH, states))
            _passes.backward(*given, found.beliefs, found.evidences, moved, read, *work)
        return _passes.Smoothed(found.log_likelihood, found.beliefs, moved.mT.copy(), read)

    def viterbi(self, start: Floats, steps: Steps) -> NDArray[np.intp]:
        log_start = np.where(start < 0, start, logarithms(np.abs(start)))
        if _few_states.suits(steps.lookup):
            quick = _few_states.viterbi(log_start, self._logs, steps.lookup, steps.actions)
            if quick is not None:
                return quick
        scores = np.empty((len(steps.actions), len(start)))
        scores[:1] = log_start
        path, work = np.empty(len(scores), np.intp), np.empty(len(start))
        _, log_table, offsets, seen, _ = steps.lookup
        _passes.viterbi(self._logs, log_table, offsets, seen, steps.actions, scores, path, work)
        if len(path) and scores[-1, path[-1]] == -np.inf:
            raise steps.readings.impossible(int(np.argmin(scores.max(axis=1))))
        return path

    @cached_property
    def _logs(self) -> Floats:
        return logarithms(self.transitions)

    @cached_property
    def _transposed(self) -> Floats:
        return self.transitions.mT.copy()

    def _quickly(self, start: Floats, steps: Steps, **options: bool) -> _passes.Smoothed | None:
        if steps.moves_first or not _few_states.suits(steps.lookup):
            return None
        return _few_states.follow(start, self.transitions, steps.lookup, steps.actions, **options)

    def _forward(self, start: Floats, steps: Steps, *, rows: int) -> Forward:
        table, log_table, offsets, seen, log_scale = steps.lookup
        given = steps.moves_first, self.transitions, table, log_table, offsets, seen, steps.actions
        out, work = (np.empty((rows, len(start))), np.empty(rows)), np.empty((3, len(start)))
        total, impossible_step = _passes.forward(start.copy(), *given, *out, work)
        return Forward(total + log_scale, impossible_step, *out)
