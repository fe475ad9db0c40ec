"""A factored filter for several people or things that set off the same binary sensors."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import _crowd
from tonttu.belief._crowd import Floats, Ints, Readings, crowd_step
from tonttu.belief._products import kernel, sum_product
from tonttu.belief.bayes import ImpossibleReading
from tonttu.core import InputError, ModelError
from tonttu.core.distributions import distributions, numbers

__all__ = ["Crowd", "CrowdCounts", "Tables", "crowd_step", "kernel", "sum_product"]


class Tables(NamedTuple):
    """A crowd's model, as `crowd_step` takes it inside a caller's own kernel."""

    transitions: Floats  # (actions, states, states)
    silence: Floats  # (members, states): the chance of firing no sensor
    fires: Floats  # (members, sensors, states)
    false_alarms: Floats  # (sensors,)
    alike: int


class CrowdCounts(NamedTuple):
    """What one sequence is expected to have held: the E step of EM."""

    smoothed: Floats  # (steps, members, states)
    transitions: Floats  # (actions, states, states), over all members
    readings: Floats  # (members, states, sensors, 2): steps on which it did not fire, and did
    false_alarms: Floats  # (sensors,)


class Crowd:
    """Follows several members, each a Markov chain, through sensors that cannot tell them apart.

    A sensor fires if any member sets it off, or falsely. The belief is one distribution for each
    member, so time grows with the members and not with their combinations. The first `alike`
    members (by default all) are interchangeable, and are kept in order of who fired a sensor last.
    That keeps "one here and one there" sharp, which a factored filter with fixed names blurs.
    It is exact for one member, and otherwise an approximation.

    `start` is (members, states). `transitions` is (states, states), or one for each action; each
    member may take an action of its own. `fires` is (states, sensors), or one for each member.

    >>> crowd = Crowd([[0.5, 0.5]] * 2, [[0.99, 0.01], [0.01, 0.99]], [[0.5, 0], [0, 0.5]])
    >>> crowd.filter([[1, 0], [0, 1], [1, 0]])[-1].round(1)
    array([[1., 0.],
           [0., 1.]])
    """

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        fires: ArrayLike,
        false_alarms: ArrayLike = 0,
        *,
        alike: int | None = None,
    ) -> None:
        belief, moves = numbers(start, "start"), numbers(transitions, "transitions")
        chances, alarms = numbers(fires, "fires"), numbers(false_alarms, "false_alarms")
        if belief.ndim != 2 or not belief.size:
            raise ModelError(f"start must have shape (members, states), not {belief.shape}")
        members, states = belief.shape
        if moves.ndim not in (2, 3) or moves.shape[-2:] != (states, states) or not moves.size:
            raise ModelError(f"transitions must end in ({states}, {states}), not {moves.shape}")
        if chances.shape[:-1] not in ((states,), (members, states)):
            fault = f"({states}, sensors) or ({members}, {states}, sensors), not {chances.shape}"
            raise ModelError(f"fires must have shape {fault}")
        sensors = chances.shape[-1]
        if alarms.shape not in ((), (sensors,)):
            raise ModelError(f"false_alarms must be one chance or {sensors}, not {alarms.shape}")
        for name, values in (("fires", chances), ("false_alarms", alarms)):
            if not ((values >= 0) & (values < 1)).all():
                raise ModelError(f"{name} must be chances from 0 to below 1")
        alike = members if alike is None else alike
        if not 1 <= alike <= members:
            raise ModelError(f"alike must be from 1 to the {members} members, not {alike}")
        self.belief = distributions(belief, lambda row: f"the chances of member {row}")
        self.log_likelihood = 0.0
        moves = moves.reshape(-1, states, states)
        distributions(moves, lambda row: f"transitions from {row % states} under {row // states}")
        by_sensor = np.broadcast_to(chances, (members, states, sensors)).transpose(0, 2, 1).copy()
        silence = (1 - by_sensor).prod(axis=1)
        self.tables = Tables(moves, silence, by_sensor, alarms * np.ones(sensors), alike)

    def scratch(self) -> Floats:
        """Return working memory for `crowd_step`."""
        return np.empty((_crowd.WORK, len(self.belief) + 1))

    def predict(self, action: ArrayLike | None = None) -> None:
        """Move every member one step on."""
        self.filter([None], actions=None if action is None else [action], advance=True)

    def update(self, reading: ArrayLike | None) -> None:
        """Condition on each sensor's 1 or 0, or -1 where it is missing."""
        stay = np.eye(self.belief.shape[1])[None]
        stay.flags.writeable = False
        still = np.zeros((1, len(self.belief)), np.int32)
        self._advance(*self._forward(self._readings([reading]), still, stay))

    def filter(
        self, readings: object, *, actions: object = None, advance: bool = False
    ) -> NDArray[np.float64]:
        """Predict, then update, for each reading, and return (steps, members, states).

        `actions` is (steps,) or (steps, members). The filter stays as it is, unless `advance`.
        """
        beliefs, log_likelihood = self._forward(*self._checked(readings, actions))
        if advance:
            self._advance(beliefs, log_likelihood)
        return beliefs[1:]

    def smooth(self, readings: object, *, actions: object = None) -> NDArray[np.float64]:
        """Return each step's belief given all the readings, by expectation propagation."""
        beliefs, messages, *_ = self._backward(*self._checked(readings, actions))
        messages *= beliefs
        return messages[1:]

    def expected_counts(self, readings: object, *, actions: object = None) -> CrowdCounts:
        """Return the smoothed beliefs, and the expected moves and firings behind the readings."""
        seen, taken = self._checked(readings, actions)
        beliefs, smoothed, weights, counts, alarms = self._backward(seen, taken)
        moves = np.zeros_like(self.tables.transitions)
        for member, own in enumerate(taken.T):
            edges = np.flatnonzero(np.diff(own, prepend=-1, append=-1))
            for begin, end in pairwise(edges.tolist()):
                run = beliefs[begin:end, member].T @ weights[begin:end, member]
                run *= self.tables.transitions[own[begin]]
                moves[own[begin]] += run
                counts[member, :, 0] += run.sum(axis=0)
        smoothed *= beliefs
        return CrowdCounts(smoothed[1:], moves, counts.clip(0).transpose(0, 3, 1, 2), alarms)

    def _advance(self, beliefs: Floats, log_likelihood: float) -> None:
        self.belief = beliefs[-1].copy()
        self.log_likelihood += log_likelihood

    def _forward(
        self, seen: Readings, taken: Ints, transitions: Floats | None = None
    ) -> tuple[Floats, float]:
        tables = (
            self.tables if transitions is None else self.tables._replace(transitions=transitions)
        )
        beliefs = np.empty((len(seen) + 1, *self.belief.shape))
        beliefs[0] = self.belief
        total = _crowd.forward(*tables, seen, taken, beliefs, self.scratch())
        if not np.isfinite(beliefs[-1]).all():
            step = int(np.isfinite(beliefs[1:]).all(axis=(1, 2)).argmin())
            raise ImpossibleReading(f"nobody can have given the reading at step {step}")
        silent = [np.count_nonzero(column == 0) for column in seen.T]
        return beliefs, total + float(silent @ np.log1p(-tables.false_alarms))

    def _backward(self, seen: Readings, taken: Ints) -> tuple[Floats, ...]:
        beliefs = self._forward(seen, taken)[0]
        members, sensors, states = self.tables.fires.shape
        messages, weights = np.empty_like(beliefs), np.empty_like(beliefs[1:])
        messages[-1] = 1
        counts, alarms = np.zeros((members, sensors, 2, states)), np.zeros(sensors)
        _crowd.backward(
            self._reverse, *self.tables, seen, taken, beliefs, messages, weights,
            counts, alarms, np.empty((sensors + 2, members, states)), self.scratch(),
        )  # fmt: skip
        return beliefs, messages, weights, counts, alarms

    @cached_property
    def _reverse(self) -> Floats:
        return self.tables.transitions.transpose(0, 2, 1).copy()

    def _readings(self, readings: object) -> Readings:
        sensors = len(self.tables.false_alarms)
        if isinstance(readings, list | tuple):
            readings = [[-1] * sensors if row is None else row for row in readings]
        return _integers(readings, "readings", sensors, -1, 1).astype(np.int8)

    def _checked(self, readings: object, actions: object) -> tuple[Readings, Ints]:
        seen, count = self._readings(readings), len(self.tables.transitions)
        if actions is None and count > 1:
            raise InputError(f"the model has {count} actions, so say which leads into each step")
        taken = np.zeros(len(seen), int) if actions is None else np.asarray(actions)
        if taken.ndim == 1:
            taken = np.repeat(taken[:, None], len(self.belief), axis=1)
        if taken.shape[:1] != (len(seen),):
            raise InputError(f"{len(seen)} readings need as many actions")
        return seen, _integers(taken, "actions", len(self.belief), 0, count - 1).astype(np.int32)


def _integers(values: object, what: str, width: int, least: int, most: int) -> NDArray[np.integer]:
    try:
        array = np.asarray(values, order="C")
    except ValueError:
        raise InputError(f"{what} must be in rows of equal length") from None
    if array.shape == (0,):
        return np.empty((0, width), int)
    if array.shape[1:] != (width,) or array.dtype.kind not in "biu":
        raise InputError(f"{what} must be integers of shape (steps, {width}), not {array.shape}")
    if array.size and not least <= array.min() <= array.max() <= most:
        step = int(((array < least) | (array > most)).any(axis=1).argmax())
        raise InputError(
            f"{what} must be from {least} to {most}, but step {step} has {array[step]}"
        )
    return array
