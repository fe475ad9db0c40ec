"""The hidden Markov model with categorical and Gaussian sensors, after Rabiner (1989)."""

import copy
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import _few_states, _passes, _sequences
from tonttu.belief._passes import Integers
from tonttu.belief._sensors import Lookup, Readings, Sensors, logarithms
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.gaussian import Gaussian
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, labels, numbers

_BATCH = 32  # Steps whose transition counts are added at once, as a matrix product.


class Counts(NamedTuple):
    """How often each thing is expected to have happened, given a sequence: the E step of EM."""

    log_likelihood: float
    start: Floats  # (states,)
    transitions: Floats  # (actions, states, states)
    emissions: tuple[Floats, ...]  # For each sensor, (states, symbols) or `Gaussian.moments`


@dataclass(frozen=True, slots=True)
class Fit:
    """What EM found."""

    model: "HMM"
    log_likelihoods: tuple[float, ...]  # Of the first guess, and so on to that of `model`.
    converged: bool


class Steps(NamedTuple):
    """A checked sequence."""

    readings: Readings
    lookup: Lookup
    actions: Integers
    moves_first: bool  # Whether the first action is taken before the first reading.


class _Forward(NamedTuple):
    log_likelihood: float
    impossible_step: int
    beliefs: Floats
    evidences: Floats


class HMM:
    """A hidden Markov model. It is checked when built, and never changes.

    `start` is (states,), the distribution at the first reading. `transitions` is (states, states),
    from row to column, or (actions, states, states). `emissions` is (states, symbols), a
    `Gaussian`, or a sequence of such for sensors that are independent given the state. The names
    serve errors.

    In every method, `seen` is (steps,) or (steps, columns), with a column for each sensor or each
    part of a Gaussian's reading. NaN and None are missing readings, as is the symbol -1. `actions`
    is (steps,): each leads into its step, so the first is unused.

    >>> weather = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.1, 0.9], [0.8, 0.2]])
    >>> weather.filter([1, 1])[:, 0].round(3), weather.smooth([1, 1])[:, 0].round(3)
    (array([0.818, 0.883]), array([0.883, 0.883]))
    """

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike | Gaussian | Sequence[ArrayLike | Gaussian],
        *,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Hashable] | None = None,
    ) -> None:
        self._start = checked_start(start)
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
        self._sensors = Sensors(emissions, names)

    @property
    def start(self) -> Floats:
        """The distribution at the first reading, as (states,)."""
        return self._start

    @property
    def transitions(self) -> Floats:
        """The transitions, always as (actions, states, states)."""
        return self._transitions

    @property
    def emissions(self) -> tuple[Any, ...]:
        """The emissions, always as a (states, symbols) array or a `Gaussian` for each sensor."""
        return self._sensors.emissions

    def log_likelihood(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> float:
        """Return the natural logarithm of the readings' probability: -inf if that is 0."""
        steps = self._sequence(seen, actions)
        found = self._quickly(self._start, steps, is_smoothed=False)
        return (found or self._forward(self._start, steps, rows=2))[0]

    def filter(
        self, seen: ArrayLike, *, actions: ArrayLike | None = None, start: ArrayLike | None = None
    ) -> Floats:
        """Return the belief at each step given the readings so far, as (steps, states).

        `start` replaces the model's. To go on from an earlier call's last row, `belief`, pass
        `belief @ transitions[actions[0]]`.
        """
        first = self._start if start is None else checked_start(start, len(self._start))
        return _passes.unpack(self._filtered(first, self._sequence(seen, actions)).beliefs)

    def smooth(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> Floats:
        """Return the belief at each step given all the readings, as (steps, states)."""
        return self._smoothed(self._start, self._sequence(seen, actions))[1]

    def viterbi(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> NDArray[np.intp]:
        """Return the likeliest sequence of states, as (steps,). Ties go to the lower index."""
        return self._likeliest(self._start, self._sequence(seen, actions))

    def expected_counts(self, seen: ArrayLike, actions: ArrayLike | None = None) -> Counts:
        """Return the expected number of starts, moves and readings in each state."""
        return self._counts(self._sequence(seen, actions))

    def fit(
        self,
        seen: ArrayLike | Sequence[ArrayLike],
        *,
        actions: ArrayLike | Sequence[ArrayLike] | None = None,
        iterations: int = 100,
        tolerance: float = 1e-4,
        pseudocount: float = 0.0,
        min_variance: float = 0.0,
    ) -> Fit:
        """Improve on this model by EM (Baum-Welch), from one sequence or a list of them.

        It stops when a round changes the log likelihood by less than `tolerance`. A probability of
        0 stays 0, and `pseudocount` is added to the count of every other. A state with no counts
        keeps what it had. No Gaussian gets narrower than `min_variance`.
        """
        options = iterations, tolerance, pseudocount, min_variance
        if not all(option >= 0 for option in options) or pseudocount + min_variance == math.inf:
            raise InputError(
                "iterations, tolerance, pseudocount and min_variance must be 0 or more"
            )
        readings, moves, firsts = self._joined(seen, actions)

        def estimate(counts: Floats, old: Any) -> Any:
            if isinstance(old, Gaussian):
                return old.refit(counts, min_variance)
            counts = counts + pseudocount * (old > 0)
            sums = counts.sum(axis=-1, keepdims=True)
            return np.where(sums > 0, counts, old) / np.where(sums > 0, sums, 1.0)

        model = self
        history: list[float] = []
        while True:
            counts = model._total_counts(readings, moves, firsts)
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
        return logarithms(self._transitions)

    @cached_property
    def _transposed(self) -> Floats:
        return self._transitions.transpose(0, 2, 1).copy()

    def _sequence(
        self, seen: ArrayLike, actions: ArrayLike | None, *, moves_first: bool = False
    ) -> Steps:
        readings, unused = self._sensors.read(seen), int(not moves_first)
        moves = _sequences.moves(
            actions, len(readings.symbols), len(self.transitions), unused=unused
        )
        return Steps(readings, self._sensors.lookup(readings), moves, moves_first)

    def _quickly(
        self,
        start: Floats,
        steps: Steps,
        *,
        is_smoothed: bool,
        tallies: tuple[Floats, Floats] | None = None,
    ) -> tuple[float, Floats] | None:
        if steps.moves_first or not _few_states.suits(steps.lookup):
            return None
        given = start, self._transitions, steps.lookup, steps.actions
        return _few_states.follow(*given, is_smoothed=is_smoothed, tallies=tallies)

    def _forward(self, start: Floats, steps: Steps, *, rows: int) -> _Forward:
        table, log_table, offsets, seen, log_scale = steps.lookup
        given = steps.moves_first, self._transitions, table, log_table, offsets, seen, steps.actions
        beliefs, evidences = np.empty((rows, len(start))), np.empty(rows)
        total, step = _passes.forward(
            start.copy(), *given, beliefs, evidences, np.empty((3, len(start)))
        )
        return _Forward(total + log_scale, step, beliefs, evidences)

    def _filtered(self, start: Floats, steps: Steps) -> _Forward:
        found = self._forward(start, steps, rows=len(steps.actions))
        if found.impossible_step >= 0:
            raise steps.readings.impossible(found.impossible_step)
        return found

    def _smoothed(
        self, start: Floats, steps: Steps, tallies: tuple[Floats, Floats] | None = None
    ) -> tuple[float, Floats]:
        """Return the log likelihood and the smoothed beliefs, and fill in any `tallies`."""
        if quick := self._quickly(start, steps, is_smoothed=True, tallies=tallies):
            return quick
        found, states = self._filtered(start, steps), len(start)
        if len(found.beliefs):
            _passes.unpack(found.beliefs[-1])
            table, _, offsets, seen, _ = steps.lookup
            given = self._transposed, table, offsets, seen, steps.actions
            tallies = tallies or (np.empty((0, 0, 0)), np.empty((0, 0)))
            work = np.zeros((4, states)), np.empty((2, _BATCH, states))
            _passes.backward(*given, found.beliefs, found.evidences, *tallies, *work)
        return found.log_likelihood, found.beliefs

    def _likeliest(self, start: Floats, steps: Steps) -> NDArray[np.intp]:
        log_start = np.where(start < 0, start, logarithms(np.abs(start)))
        if _few_states.suits(steps.lookup):
            quick = _few_states.viterbi(
                log_start, self._log_transitions, steps.lookup, steps.actions
            )
            if quick is not None:
                return quick
        scores = np.empty((len(steps.actions), len(start)))
        scores[:1] = log_start
        path, work = np.empty(len(scores), np.intp), np.empty(len(start))
        _, log_table, offsets, seen, _ = steps.lookup
        given = self._log_transitions, log_table, offsets, seen, steps.actions
        _passes.viterbi(*given, scores, path, work)
        if len(path) and scores[-1, path[-1]] == -np.inf:
            raise steps.readings.impossible(int(np.argmin(scores.max(axis=1))))
        return path

    def _counts(self, steps: Steps) -> Counts:
        moved, read = np.zeros(self._transitions.shape), np.zeros(steps.lookup.table.shape)
        log_likelihood, beliefs = self._smoothed(self._start, steps, (moved, read))
        return Counts(
            log_likelihood,
            beliefs[:1].sum(axis=0),
            moved.transpose(0, 2, 1).copy(),
            self._sensors.counts(steps.readings, read, beliefs),
        )

    def _joined(self, seen: Any, actions: Any) -> tuple[Readings, Integers, Integers]:
        """Join sequences into one, where an extra action begins each. Also return where."""
        parts, moves, count = [], [], len(self._transitions)
        for number, (one, done) in enumerate(
            _sequences.several(seen, actions, self._sensors.columns)
        ):
            try:
                parts.append(self._sensors.read(one))
                moves.append(_sequences.moves(done, len(parts[-1].symbols), count))
            except InputError as error:
                raise type(error)(f"in sequence {number}, {error.fault}") from None
            moves[-1][:1] = count
        readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        readings.symbols.flags.writeable = False
        return readings, np.concatenate(moves), np.cumsum([0, *map(len, moves[:-1])])

    def _total_counts(self, readings: Readings, moves: Integers, firsts: Integers) -> Counts:
        """Count over joined sequences in one pass, with a move from any state to the start."""
        restart = np.broadcast_to(self._start, self._transitions[:1].shape)
        chain = copy.copy(self)
        chain._transitions = np.concatenate([self._transitions, restart])
        chain._transitions.flags.writeable = False
        vars(chain).pop("_transposed", None)
        try:
            total = chain._counts(Steps(readings, self._sensors.lookup(readings), moves, False))
        except ImpossibleReading as error:
            number = int(np.searchsorted(firsts, error.step or 0, side="right")) - 1
            own = Readings(readings.symbols[firsts[number] :], readings.values[firsts[number] :])
            fault = own.impossible((error.step or 0) - int(firsts[number])).fault
            raise ImpossibleReading(f"in sequence {number}, {fault}") from None
        starts = total.start + total.transitions[-1].sum(axis=0)
        return total._replace(start=starts, transitions=total.transitions[:-1])


def checked_start(start: ArrayLike, states: int | None = None) -> Floats:
    array = numbers(start, "the start")
    if array.shape != (states or array.size,):
        raise ModelError(f"the start must have shape ({states or 'states'},), not {array.shape}")
    return distributions(array, lambda _: "the start's probabilities")
