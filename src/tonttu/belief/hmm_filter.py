"""A hidden Markov model's belief, kept up online."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import _passes, _sequences
from tonttu.belief._chain import Steps
from tonttu.belief._passes import Integers
from tonttu.belief._sensors import Lookup, lookup_likelihood
from tonttu.belief.bayes import Floats, ImpossibleReading, checked_likelihood
from tonttu.belief.hmm import HMM, checked_start

_REMEMBERED = 4096  # Distinct readings that are checked only once.


class HMMFilter:
    """An HMM's belief, kept up one step at a time. It begins at the model's start, or at `start`.

    >>> weather = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.1, 0.9], [0.8, 0.2]])
    >>> tracker = HMMFilter(weather)
    >>> tracker.update(1); tracker.predict(); tracker.update(1)
    >>> tracker.belief.round(3)
    array([0.883, 0.117])
    """

    def __init__(self, model: HMM, *, start: ArrayLike | None = None) -> None:
        self.model = model
        self.log_likelihood = 0.0  # Of all the readings so far.
        states = len(model.start)
        self._packed = (model.start if start is None else checked_start(start, states)).copy()
        self._nothing = model._sensors.lookup(model._sensors.read([None]))
        self._lookups: dict[Any, Lookup] = {}
        self._moves = list(np.arange(len(model.transitions), dtype=np.int32)[:, None])
        self._scratch = np.empty(1), np.empty((3, states))

    @property
    def belief(self) -> Floats:
        """The probability of each state now, as (states,)."""
        return _passes.unpack(self._packed.copy())

    def predict(self, action: int | None = None) -> None:
        """Move the belief one step on. A model with one action needs none named."""
        if action is None and len(self._moves) == 1:
            action = 0
        if not (isinstance(action, int | np.integer) and 0 <= action < len(self._moves)):
            given = None if action is None else [action]
            action = int(_sequences.moves(given, 1, len(self._moves), unused=0)[0])
        self._step(self._nothing, self._moves[action], True)

    def update(self, reading: Any) -> None:
        """Condition on a reading from each sensor. After an error the belief is as it was."""
        key = reading.tolist() if isinstance(reading, np.ndarray) else reading
        key = tuple(key) if isinstance(key, list) else key
        try:
            lookup = self._lookups[key]
        except (KeyError, TypeError) as miss:
            readings = self.model._sensors.read([reading])
            lookup = self.model._sensors.lookup(readings)
            is_symbolic = isinstance(miss, KeyError) and not readings.values.size
            if is_symbolic and len(self._lookups) < _REMEMBERED:
                self._lookups[key] = lookup
        if not self._step(lookup, self._moves[0], False):
            raise self.model._sensors.read([reading]).impossible(0, is_alone=True)

    def weigh(self, likelihood: ArrayLike) -> None:
        """Condition on evidence from outside the model, given its likelihood in each state."""
        weights = checked_likelihood(likelihood, self._packed.shape)
        if not (weights.any() and self._step(lookup_likelihood(weights), self._moves[0], False)):
            raise ImpossibleReading("the likelihood is 0 in every state that is still possible")

    def filter(
        self, readings: ArrayLike, *, actions: ArrayLike | None = None, advance: bool = False
    ) -> Floats:
        """Predict, then update, for each reading, and return each belief, as (steps, states).

        The filter stays as it is, unless `advance` moves it to the last step.
        """
        found = self.model._chain.filter(self._packed, self._sequence(readings, actions))
        if advance and len(found.beliefs):
            self._packed = found.beliefs[-1].copy()
            self.log_likelihood += found.log_likelihood
        return _passes.unpack(found.beliefs)

    def smooth(self, readings: ArrayLike, *, actions: ArrayLike | None = None) -> Floats:
        """Return the belief at each step of `filter`, given all the readings."""
        return self.model._chain.smooth(self._packed, self._sequence(readings, actions)).beliefs

    def viterbi(self, readings: ArrayLike, *, actions: ArrayLike | None = None) -> NDArray[np.intp]:
        """Return the likeliest sequence of states over the steps of `filter`."""
        sequence, ahead = self._sequence(readings, actions), HMMFilter(self.model)
        ahead._packed = self._packed
        if len(sequence.actions):
            ahead.predict(sequence.actions[0])
        return self.model._chain.viterbi(ahead._packed, sequence)

    def _sequence(self, readings: ArrayLike, actions: ArrayLike | None) -> Steps:
        return self.model._sequence(readings, actions, moves_first=True)

    def _step(self, lookup: Lookup, action: Integers, moves: bool) -> bool:
        """Take one step of the forward pass, unless the reading is impossible."""
        table, log_table, offsets, seen, log_scale = lookup
        after, (evidences, work) = np.empty((1, len(self._packed))), self._scratch
        log_evidence, impossible_step = _passes.forward(
            self._packed, moves, self.model.transitions, table, log_table, offsets, seen, action,
            after, evidences, work,
        )  # fmt: skip
        if impossible_step >= 0:
            return False
        self._packed = after[0]
        if not moves:
            self.log_likelihood += log_evidence + log_scale
        return True
