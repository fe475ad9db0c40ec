"""The hidden Markov model with categorical sensors, after Rabiner (1989)."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import _passes, _sequences
from tonttu.belief._passes import Integers
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, labels, numbers

_BATCH = 32  # Steps whose transition counts are added at once, as a matrix product.


class Counts(NamedTuple):
    """How often each thing is expected to have happened, given a sequence: the E step of EM."""

    log_likelihood: float
    start: Floats  # (states,)
    transitions: Floats  # (actions, states, states)
    emissions: tuple[Floats, ...]  # (states, symbols) for each sensor


@dataclass(frozen=True, slots=True)
class Fit:
    """What EM found."""

    model: "HMM"
    log_likelihoods: tuple[float, ...]  # Of the first guess, and so on to that of `model`.
    converged: bool


class _Forward(NamedTuple):
    log_likelihood: float
    impossible_step: int
    beliefs: Floats
    evidences: Floats


class HMM:
    """A hidden Markov model. It is checked when built, and never changes.

    `start` is (states,), the distribution at the first reading. `transitions` is (states, states),
    from row to column, or (actions, states, states). `emissions` is (states, symbols), or a
    sequence of such for sensors that are independent given the state. The names serve errors.

    In every method, `seen` holds integers as (steps,) or (steps, sensors), with -1 for a missing
    reading. `actions` is (steps,): each leads into its step, so the first is unused.

    >>> weather = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.1, 0.9], [0.8, 0.2]])
    >>> weather.filter([1, 1])[:, 0].round(3), weather.smooth([1, 1])[:, 0].round(3)
    (array([0.818, 0.883]), array([0.883, 0.883]))
    """

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike | Sequence[ArrayLike],
        *,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._start = _checked_start(start)
        states = len(self._start)
        self.state_names = names = labels(state_names, states, "states")

        given = numbers(transitions, "transitions")
        if given.ndim > 3 or given.shape[-2:] != (states, states) or not given.size:
            raise ModelError(
                f"transitions for {states} states must have shape ({states}, {states}) "
                f"or (actions, {states}, {states}), not {given.shape}"
            )
        stack = given.reshape(-1, states, states)
        self.action_names = labels(action_names, len(stack), "actions")

        def moving(row: int) -> str:
            under = f" under {self.action_names[row // states]!r}" if given.ndim == 3 else ""
            return f"transitions from {names[row % states]!r}{under}"

        self._transitions = distributions(stack, moving)
        self._emissions = _checked_emissions(emissions, names)
        self._symbols = [matrix.shape[1] for matrix in self._emissions]
        self._offsets = np.cumsum([0, *self._symbols[:-1]])
        self._table = np.concatenate(self._emissions, axis=1).T.copy()
        self._log_table = _logarithms(self._table)

    @property
    def start(self) -> Floats:
        """The distribution at the first reading, as (states,)."""
        return self._start

    @property
    def transitions(self) -> Floats:
        """The transitions, always as (actions, states, states)."""
        return self._transitions

    @property
    def emissions(self) -> tuple[Floats, ...]:
        """The emissions, always as one (states, symbols) array for each sensor."""
        return self._emissions

    def log_likelihood(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> float:
        """Return the natural logarithm of the readings' probability: -inf if that is 0."""
        return self._forward(self._start, *self._sequence(seen, actions), rows=2).log_likelihood

    def filter(
        self, seen: ArrayLike, *, actions: ArrayLike | None = None, start: ArrayLike | None = None
    ) -> Floats:
        """Return the belief at each step given the readings so far, as (steps, states).

        `start` replaces the model's. To go on from an earlier call's last row, `belief`, pass
        `belief @ transitions[actions[0]]`.
        """
        first = self._start if start is None else _checked_start(start, len(self._start))
        return _passes.unpack(self._filtered(first, *self._sequence(seen, actions)).beliefs)

    def smooth(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> Floats:
        """Return the belief at each step given all the readings, as (steps, states)."""
        no_counts = np.empty((0, 0, 0)), np.empty((0, 0))
        return self._smoothed(*self._sequence(seen, actions), *no_counts).beliefs

    def viterbi(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> NDArray[np.intp]:
        """Return the likeliest sequence of states, as (steps,). Ties go to the lower index."""
        readings, moves = self._sequence(seen, actions)
        scores = np.empty((len(readings), len(self._start)))
        scores[:1] = _logarithms(self._start)
        path, work = np.empty(len(readings), np.intp), np.empty(len(self._start))
        tables = self._log_transitions, self._log_table, self._offsets
        _passes.viterbi(*tables, readings, moves, scores, path, work)
        if len(path) and scores[-1, path[-1]] == -np.inf:
            raise _impossible(readings, int(np.argmin(scores.max(axis=1))))
        return path

    def expected_counts(self, seen: ArrayLike, actions: ArrayLike | None = None) -> Counts:
        """Return the expected number of starts, moves and readings in each state."""
        moved, read = np.zeros(self._transitions.shape), np.zeros(self._table.shape)
        found = self._smoothed(*self._sequence(seen, actions), moved, read)
        return Counts(
            found.log_likelihood,
            found.beliefs[:1].sum(axis=0),
            moved.transpose(0, 2, 1).copy(),
            tuple(rows.T.copy() for rows in np.split(read, self._offsets[1:])),
        )

    def fit(
        self,
        seen: ArrayLike | Sequence[ArrayLike],
        *,
        actions: ArrayLike | Sequence[ArrayLike] | None = None,
        iterations: int = 100,
        tolerance: float = 1e-4,
        pseudocount: float = 0.0,
    ) -> Fit:
        """Improve on this model by EM (Baum-Welch), from one sequence or a list of them.

        It stops when a round changes the log likelihood by less than `tolerance`. A probability of
        0 stays 0, and `pseudocount` is added to the count of every other. A row with no counts
        keeps its probabilities.
        """
        if not (iterations >= 0 and tolerance >= 0 and 0 <= pseudocount < math.inf):
            raise InputError("iterations, tolerance and pseudocount must be numbers, 0 or more")
        sequences = _sequences.several(seen, actions, len(self._symbols))

        def estimate(counts: Floats, old: Floats) -> Floats:
            counts = counts + pseudocount * (old > 0)
            sums = counts.sum(axis=-1, keepdims=True)
            return np.where(sums > 0, counts, old) / np.where(sums > 0, sums, 1.0)

        model = self
        history: list[float] = []
        while True:
            counts = model._total_counts(sequences)
            history.append(counts.log_likelihood)
            converged = len(history) > 1 and abs(history[-1] - history[-2]) < tolerance
            if converged or len(history) > iterations:
                return Fit(model, tuple(history), converged)
            model = HMM(
                estimate(counts.start, model.start),
                estimate(counts.transitions, model.transitions),
                list(map(estimate, counts.emissions, model.emissions)),
                state_names=self.state_names,
                action_names=self.action_names,
            )

    @cached_property
    def _log_transitions(self) -> Floats:
        return _logarithms(self._transitions)

    @cached_property
    def _transposed(self) -> Floats:
        return self._transitions.transpose(0, 2, 1).copy()

    def _sequence(self, seen: ArrayLike, actions: ArrayLike | None) -> tuple[Integers, Integers]:
        readings = _sequences.readings(seen, self._symbols)
        return readings, _sequences.moves(actions, len(readings), len(self._transitions))

    def _forward(
        self, start: Floats, seen: Integers, actions: Integers, *, rows: int, move: bool = False
    ) -> _Forward:
        tables = self._transitions, self._table, self._log_table, self._offsets
        out, work = (np.empty((rows, len(start))), np.empty(rows)), np.empty((3, len(start)))
        ending = _passes.forward(start.copy(), move, *tables, seen, actions, *out, work)
        return _Forward(*ending, *out)

    def _filtered(self, start: Floats, seen: Integers, actions: Integers) -> _Forward:
        found = self._forward(start, seen, actions, rows=len(seen))
        if found.impossible_step >= 0:
            raise _impossible(seen, found.impossible_step)
        return found

    def _smoothed(self, seen: Integers, actions: Integers, moved: Floats, read: Floats) -> _Forward:
        found, states = self._filtered(self._start, seen, actions), len(self._start)
        if len(seen):
            _passes.unpack(found.beliefs[-1])
            tables = self._transposed, self._table, self._offsets
            out = found.beliefs, found.evidences, moved, read
            work = np.zeros((4, states)), np.empty((2, _BATCH, states))
            _passes.backward(*tables, seen, actions, *out, *work)
        return found

    def _total_counts(self, sequences: list[tuple[ArrayLike, ArrayLike | None]]) -> Counts:
        total = self.expected_counts([], [])
        for number, (seen, actions) in enumerate(sequences):
            try:
                counts = self.expected_counts(seen, actions)
            except InputError as error:
                raise type(error)(f"in sequence {number}, {error.fault}") from None
            total = Counts(
                total.log_likelihood + counts.log_likelihood,
                total.start + counts.start,
                total.transitions + counts.transitions,
                tuple(map(np.add, total.emissions, counts.emissions)),
            )
        return total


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
        self._packed = model.start if start is None else _checked_start(start, len(model.start))
        self._nothing = np.full((1, len(model.emissions)), -1)

    @property
    def belief(self) -> Floats:
        """The probability of each state now, as (states,)."""
        return _passes.unpack(self._packed.copy())

    def predict(self, action: int | None = None) -> None:
        """Move the belief one step on. A model with one action needs none named."""
        count = len(self.model.transitions)
        actions = _sequences.moves(None if action is None else [action], 1, count, unused=0)
        self._advance(self._nothing, actions, move=True)

    def update(self, reading: ArrayLike) -> None:
        """Condition on a symbol from each sensor. After an error the belief is as it was."""
        seen: Any = [reading]
        self.log_likelihood += self._advance(seen, np.zeros(1, np.int32), move=False)

    def _advance(self, seen: ArrayLike, actions: Integers, *, move: bool) -> float:
        readings = _sequences.readings(seen, self.model._symbols)
        found = self.model._forward(self._packed, readings, actions, rows=1, move=move)
        if found.impossible_step >= 0:
            raise _impossible(readings)
        self._packed = found.beliefs[0]
        return found.log_likelihood


def _checked_start(start: ArrayLike, states: int | None = None) -> Floats:
    array = numbers(start, "the start")
    if array.shape != (states or array.size,):
        raise ModelError(f"the start must have shape ({states or 'states'},), not {array.shape}")
    return distributions(array, lambda _: "the start's probabilities")


def _checked_emissions(emissions: Any, names: Sequence[Hashable]) -> tuple[Floats, ...]:
    try:
        per_sensor = np.ndim(emissions[0][0]) > 0
    except (TypeError, LookupError, ValueError):
        per_sensor = False

    def checked(sensor: int, given: ArrayLike) -> Floats:
        what = f"emissions of sensor {sensor}" if per_sensor else "emissions"
        matrix = numbers(given, what)
        if matrix.ndim != 2 or len(matrix) != len(names):
            raise ModelError(f"{what} must have shape ({len(names)}, symbols), not {matrix.shape}")
        return distributions(matrix, lambda row: f"{what} in state {names[row]!r}")

    return tuple(checked(*item) for item in enumerate(emissions if per_sensor else [emissions]))


def _logarithms(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _impossible(seen: Integers, step: int | None = None) -> ImpossibleReading:
    reading = seen[step or 0].squeeze().tolist()
    when = "" if step is None else f" at step {step}"
    return ImpossibleReading(f"no state still possible can give the reading {reading}{when}")
