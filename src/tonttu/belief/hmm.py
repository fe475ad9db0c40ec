"""The hidden Markov model with categorical and Gaussian sensors, after Rabiner (1989)."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import _passes, _sequences
from tonttu.belief._chain import Chain, Steps
from tonttu.belief._passes import Integers
from tonttu.belief._sensors import Readings, Sensors
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.gaussian import Gaussian
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, labels, numbers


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

        self._chain = Chain(distributions(stack, moving))
        self._sensors = Sensors(emissions, names)

    @property
    def start(self) -> Floats:
        """The distribution at the first reading, as (states,)."""
        return self._start

    @property
    def transitions(self) -> Floats:
        """The transitions, always as (actions, states, states)."""
        return self._chain.transitions

    @property
    def emissions(self) -> tuple[Any, ...]:
        """The emissions, always as a (states, symbols) array or a `Gaussian` for each sensor."""
        return self._sensors.emissions

    def log_likelihood(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> float:
        """Return the natural logarithm of the readings' probability: -inf if that is 0."""
        return self._chain.log_likelihood(self._start, self._sequence(seen, actions))

    def filter(
        self, seen: ArrayLike, *, actions: ArrayLike | None = None, start: ArrayLike | None = None
    ) -> Floats:
        """Return the belief at each step given the readings so far, as (steps, states).

        `start` replaces the model's. To go on from an earlier call's last row, `belief`, pass
        `belief @ transitions[actions[0]]`.
        """
        first = self._start if start is None else checked_start(start, len(self._start))
        return _passes.unpack(self._chain.filter(first, self._sequence(seen, actions)).beliefs)

    def smooth(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> Floats:
        """Return the belief at each step given all the readings, as (steps, states)."""
        return self._chain.smooth(self._start, self._sequence(seen, actions)).beliefs

    def viterbi(self, seen: ArrayLike, *, actions: ArrayLike | None = None) -> NDArray[np.intp]:
        """Return the likeliest sequence of states, as (steps,). Ties go to the lower index."""
        return self._chain.viterbi(self._start, self._sequence(seen, actions))

    def expected_counts(self, seen: ArrayLike, actions: ArrayLike | None = None) -> Counts:
        """Return the expected number of starts, moves and readings in each state."""
        return self._counts(self._chain, self._sequence(seen, actions))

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
            steps = Steps(readings, model._sensors.lookup(readings), moves)
            if history and len(history) >= iterations:  # The last round needs no counts.
                history.append(model._restarting().log_likelihood(model.start, steps))
            else:
                counts = model._total_counts(steps, firsts)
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

    def _sequence(
        self, seen: ArrayLike, actions: ArrayLike | None, *, moves_first: bool = False
    ) -> Steps:
        readings, unused = self._sensors.read(seen), int(not moves_first)
        moves = _sequences.moves(
            actions, len(readings.symbols), len(self.transitions), unused=unused
        )
        return Steps(readings, self._sensors.lookup(readings), moves, moves_first)

    def _counts(self, chain: Chain, steps: Steps) -> Counts:
        log_likelihood, beliefs, moved, read = chain.smooth(self._start, steps, is_counted=True)
        emissions = self._sensors.counts(steps.readings, read, beliefs)
        return Counts(log_likelihood, beliefs[:1].sum(axis=0), moved, emissions)

    def _joined(self, seen: Any, actions: Any) -> tuple[Readings, Integers, Integers]:
        """Join sequences into one, where an extra action begins each. Also return where."""
        parts, moves, count = [], [], len(self.transitions)
        sequences = _sequences.several(seen, actions, self._sensors.columns)
        for number, (one, done) in enumerate(sequences):
            try:
                parts.append(self._sensors.read(one))
                moves.append(_sequences.moves(done, len(parts[-1].symbols), count))
            except InputError as error:
                raise type(error)(f"in sequence {number}, {error.fault}") from None
            moves[-1][:1] = count
        readings = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        readings.symbols.flags.writeable = False
        return readings, np.concatenate(moves), np.cumsum([0, *map(len, moves[:-1])])

    def _restarting(self) -> Chain:
        """Return the chain with one more action, which leads from any state to the start."""
        restart = np.broadcast_to(self._start, self.transitions[:1].shape)
        transitions = np.concatenate([self.transitions, restart])
        transitions.flags.writeable = False
        return Chain(transitions)

    def _total_counts(self, steps: Steps, firsts: Integers) -> Counts:
        """Count over joined sequences, which begin at `firsts`, in one pass."""
        readings = steps.readings
        try:
            total = self._counts(self._restarting(), steps)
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
