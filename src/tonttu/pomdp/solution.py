"""A solver's answer, which is a policy with bounds, and how a running solver reports."""

import base64
import binascii
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tonttu.core import InputError
from tonttu.core.documents import Format, read_numbers
from tonttu.mdp.names import Names, read_names, written_names
from tonttu.pomdp.model import POMDP, STATES, Belief, Floats, Indices, checked_belief

_KEYS = "states", "actions", "lower", "upper", "floor", "status", "horizon", "stages"
_FORMAT = Format("tonttu pomdp solution", _KEYS)


class Vectors(NamedTuple):
    """Alpha vectors over some of the states. Each is the value of a plan."""

    states: Indices  # (states here,)
    values: Floats  # (vectors, states here)
    actions: Indices  # (vectors,) The first action of each plan.


Stages = Sequence[Sequence[Vectors]]  # For each step of a horizon, or else for all steps at once.


@dataclass(frozen=True, eq=False)
class Solution:
    """A policy that earns at least `lower` from the start, where none earns more than `upper`."""

    lower: float
    upper: float
    status: str  # "converged", or why the solver stopped before the gap was closed.
    horizon: int | None
    stages: Stages = field(repr=False)
    floor: float = field(repr=False)  # No policy earns less, from any state.
    state_names: Names = field(repr=False)
    action_names: Names = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether the bounds are within the gap that was asked for."""
        return self.status == "converged"

    def action(self, belief: Belief, step: int = 0) -> int:
        """Return the index of the action for a belief. `step` is for a finite horizon."""
        return int(self.consult(checked_belief(belief, self.state_names)[:, None], step)[1][0])

    def value(self, belief: Belief, step: int = 0) -> float:
        """Return the best vector's value at a belief: a lower bound, but for QMDP an upper."""
        return float(self.consult(checked_belief(belief, self.state_names)[:, None], step)[0][0])

    def check_fits(self, model: POMDP) -> None:
        """Raise `InputError` unless the model has this policy's states and actions, in order."""
        for kind, own, given in (
            ("states", self.state_names, model.state_names),
            ("actions", self.action_names, model.action_names),
        ):
            if list(own) != list(given):
                raise InputError(f"the policy was solved for other {kind} than the model has")

    def save(self, path: str | PathLike[str]) -> None:
        """Write the solution as versioned JSON, to the last digit."""
        names = map(written_names, (self.state_names, self.action_names))
        stages = [[_written(vectors) for vectors in stage] for stage in self.stages]
        facts = *names, self.lower, self.upper, self.floor, self.status, self.horizon, stages
        _FORMAT.write(path, dict(zip(_KEYS, facts, strict=True)))

    @staticmethod
    def load(path: str | PathLike[str]) -> "Solution":
        """Read what `save` wrote."""
        with _FORMAT.read(path) as data:
            try:
                states, actions = (_names(data[kind], kind) for kind in ("states", "actions"))
                stages = [
                    [_read(vectors, len(states), len(actions)) for vectors in stage]
                    for stage in data["stages"]
                ]
                lower, upper, floor = (float(data[key]) for key in ("lower", "upper", "floor"))
            except InputError:
                raise
            except (TypeError, ValueError, KeyError, OverflowError, binascii.Error) as error:
                raise InputError(f"is damaged: {error}") from None
            if len(stages) != (data["horizon"] or 1) or not all(stages):
                raise InputError("is damaged: it needs vectors for each step")
            status, horizon = str(data["status"]), data["horizon"] and len(stages)
            return Solution(lower, upper, status, horizon, stages, floor, states, actions)

    def consult(self, beliefs: Floats, step: int) -> tuple[Floats, Indices]:
        """Return the value and the action at each of (states, beliefs), which are not checked.

        The vectors that count are those whose states hold most of the belief.
        """
        if self.horizon and not 0 <= step < self.horizon:
            raise InputError(f"the steps are 0 to {self.horizon - 1}, not {step}")
        stage = self.stages[step if self.horizon else 0]
        if len(stage) == 1 and len(stage[0].states) == len(beliefs):
            return _best(stage[0], beliefs)
        held = self._members @ beliefs if stage[1:] else beliefs[stage[0].states].sum(axis=0)[None]
        if not (most := held.max(axis=0)).all():
            raise InputError("the start cannot lead to this belief; solve with it as the start")
        values, actions = np.full(len(most), -np.inf), np.zeros(len(most), np.intp)
        counts = held >= most * (1 - 1e-12)
        for group in counts.any(axis=1).nonzero()[0].tolist():
            own = counts[group].nonzero()[0]
            found, taken = _best(stage[group], beliefs, own)
            actions[own] = np.where(found > values[own], taken, actions[own])
            values[own] = np.maximum(found, values[own])
        return values + (1 - most) * self.floor * (most < 1 - 1e-12), actions

    @cached_property
    def _members(self) -> Any:
        """A row for each group of vectors, with 1 in its states."""
        states = [vectors.states for vectors in self.stages[0]]
        starts = np.cumsum([0, *map(len, states)])
        shape = len(states), len(self.state_names)
        return scipy.sparse.csr_array((np.ones(starts[-1]), np.concatenate(states), starts), shape)


class Answer(NamedTuple):
    """What a method has so far. The policy is built only when it is wanted."""

    lower: float
    upper: float
    iteration: int
    stages: Callable[[], Stages]
    limit: str = ""  # Why the method can go no further.


class Progress(NamedTuple):
    """How far a solver has come."""

    iteration: int
    seconds: float
    lower: float
    upper: float


def one_for_each_action(action_values: Floats) -> Stages:
    """Return the policy that weighs (states, actions) values by the belief."""
    states, actions = action_values.shape
    return [[Vectors(np.arange(states), action_values.T.copy(), np.arange(actions))]]


def value_at_start(model: POMDP, values: Floats) -> float:
    """Return the value of the best of (vectors, states) values, once `visible` has been seen."""
    return float(np.asarray(model.first_beliefs() @ values.T).max(axis=1).sum())


def _best(vectors: Vectors, beliefs: Floats, own: Any = slice(None)) -> tuple[Floats, Indices]:
    """Return the highest value and its action, at some of (states, beliefs)."""
    scores = vectors.values @ beliefs[vectors.states][:, own]
    return scores.max(axis=0), vectors.actions[scores.argmax(axis=0)]


def _written(vectors: Vectors) -> dict[str, Any]:
    values = base64.b64encode(vectors.values.astype("<f8").tobytes()).decode()
    return {"states": vectors.states, "actions": vectors.actions, "values": values}


def _names(given: Any, kind: str) -> Names:
    count = given if isinstance(given, int) else len(given)
    STATES.check(count)
    return read_names(given, kind, count)


def _read(given: dict[str, Any], *counts: int) -> Vectors:
    states, actions = (read_numbers(given[key], repr(key)) for key in ("states", "actions"))
    for indices, count in zip((states, actions), counts, strict=True):
        fits = (indices >= 0) & (indices < count) & (indices == indices.round())
        if indices.ndim != 1 or not (len(indices) and fits.all()):
            raise ValueError("its vectors name states or actions that it does not have")
    values = np.frombuffer(base64.b64decode(given["values"], validate=True), "<f8")
    if len(values) != len(actions) * len(states) or not math.isfinite(values.sum()):
        raise ValueError("its vectors need a finite value for each of their states")
    return Vectors(
        states.astype(np.intp), values.reshape(len(actions), -1), actions.astype(np.intp)
    )
