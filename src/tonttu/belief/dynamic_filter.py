"""Exact filtering and smoothing in a dynamic network, by Murphy's interface algorithm (2002)."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from tonttu.belief._slice import Slice
from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.interface import is_missing, naming_step, per_step
from tonttu.core import InputError, ModelError
from tonttu.networks import DynamicNetwork, ImpossibleEvidence
from tonttu.networks.evidence import Catalogue, Evidence, impossible, spans


class _Moment(NamedTuple):
    """All that is known of one step. Beliefs are the logarithms of joint ones, on `carried`."""

    slice: Slice
    prior: Floats  # About the step before.
    evidence: Floats
    choices: Mapping[str, int]
    joint: Floats | None = None  # None until a reading or the next step needs it.
    log_evidence: float = 0.0


class DynamicFilter:
    """The belief about a dynamic network's variables, kept up one step at a time.

    A reading maps some of the variables to their states, or to each state's likelihood.

    >>> from tonttu.belief import previous
    >>> from tonttu.networks import Variable
    >>> tracker = DynamicFilter(DynamicNetwork(
    ...     start=[Variable("rain", ["yes", "no"], [0.5, 0.5])],
    ...     step=[
    ...         Variable("rain", ["yes", "no"], [[0.7, 0.3], [0.3, 0.7]], [previous("rain")]),
    ...         Variable("umbrella", ["yes", "no"], [[0.9, 0.1], [0.2, 0.8]], ["rain"]),
    ...     ],
    ... ))
    >>> tracker.smooth([{"umbrella": "yes"}] * 2)["rain"]["yes"].round(3)
    array([0.883, 0.883])
    """

    def __init__(self, model: DynamicNetwork) -> None:
        if not isinstance(model, DynamicNetwork):
            raise ModelError(f"the model must be a DynamicNetwork, not {type(model).__name__}")
        self.model = model
        self.log_likelihood = 0.0  # Of all the readings so far.
        variables, carried = model.variables, model.carried
        options = {name: len(decision.states) for name, decision in model.decisions.items()}
        self._later = Slice(variables, carried, carried, options)
        first = Slice({name: model.start.variables[name] for name in variables}, (), carried, {})
        self._catalogue = Catalogue(variables.values())
        lengths = [len(variable.states) for variable in variables.values()]
        self._spans = [span for span in spans(lengths) for _ in range(span.start, span.stop)]
        self._nothing = np.zeros(sum(lengths))
        self._is_passive = not options
        self._now = _Moment(first, np.zeros(1), self._nothing, {})

    @property
    def belief(self) -> dict[str, dict[Hashable, float]]:
        """The probability of each state of each variable now."""
        return self._named(_posterior(self._now)[1].tolist())

    def predict(self, action: Any = None) -> None:
        """Move one step on. The action maps each decision to its option, or is the only one's."""
        choices = {} if action is None and self._is_passive else self.model.choices(action)
        joint = _joint(self._now)[0] if self._now.joint is None else self._now.joint
        self._now = _Moment(self._later, joint, self._nothing, choices)

    def update(self, reading: Evidence | None) -> None:
        """Condition on what was seen in this step. After an error the belief is as it was."""
        if reading is None:
            return
        evidence, log_scale = self._logs(reading)
        now = self._now
        evidence += now.evidence
        joint, log_evidence = now.slice.joint(now.prior, evidence, now.choices)
        if log_evidence == -math.inf:
            raise ImpossibleReading(impossible(reading).fault)
        self.log_likelihood += log_scale + log_evidence - now.log_evidence
        self._now = _Moment(now.slice, now.prior, evidence, now.choices, joint, log_evidence)

    def filter(
        self, readings: Iterable[Evidence | None], *, actions: Any = None, advance: bool = False
    ) -> dict[str, dict[Hashable, Floats]]:
        """Predict, then update, for each reading. Return each state's probability at each step.

        The filter stays as it is, unless `advance` moves it to the last step.
        """
        twin, marginals = self._follow(readings, actions, is_smoothing=False)
        if advance:
            self._now, self.log_likelihood = twin._now, twin.log_likelihood
        return self._named(np.reshape(marginals, (-1, len(self._nothing))).T.copy())

    def smooth(
        self, readings: Iterable[Evidence | None], *, actions: Any = None
    ) -> dict[str, dict[Hashable, Floats]]:
        """Return the same as `filter`, but given all the readings."""
        moments = self._follow(readings, actions, is_smoothing=True)[1]
        marginals, later = np.empty((len(self._nothing), len(moments))), None
        for step in reversed(range(len(moments))):
            later, marginals[:, step] = _posterior(moments[step], later)
        return self._named(marginals)

    def _follow(self, readings: Any, actions: Any, *, is_smoothing: bool) -> tuple[Self, list[Any]]:
        if isinstance(readings, Mapping):
            raise InputError("readings must be a sequence, with a mapping for each step")
        if hasattr(readings, "columns"):
            readings = readings.to_dict("records")
        twin, seen = copy.copy(self), list(readings)
        moves = per_step(actions, len(seen), "actions")
        found: list[Any] = []
        with naming_step(found):
            for action, reading in zip(moves, seen, strict=True):
                twin.predict(action)
                twin.update(reading)
                found.append(twin._now if is_smoothing else _posterior(twin._now)[1].copy())
        return twin, found

    def _logs(self, reading: Evidence) -> tuple[Floats, float]:
        if isinstance(reading, Mapping):
            reading = {name: seen for name, seen in reading.items() if not self._lacks(name, seen)}
        try:
            places, weights, log_scale = self._catalogue.findings(reading)
        except ImpossibleEvidence as error:
            raise ImpossibleReading(error.fault) from None
        logs = self._nothing.copy()
        for place in places:
            logs[self._spans[place]] = -math.inf
        for place, weight in zip(places, weights, strict=True):
            logs[place] = math.log(weight)
        return logs, log_scale

    def _lacks(self, name: str, seen: Any) -> bool:
        """Tell whether a known variable's reading is None or NaN, and no state of it."""
        return is_missing(seen) and seen not in self._catalogue.states.get(name, [seen])

    def _named(self, marginals: Any) -> dict[str, dict[Hashable, Any]]:
        return {
            name: dict(zip(states, marginals[self._catalogue.spans[name]], strict=True))
            for name, states in self._catalogue.states.items()
        }


def _joint(moment: _Moment) -> tuple[Floats, float]:
    return moment.slice.joint(moment.prior, moment.evidence, moment.choices)


def _posterior(moment: _Moment, later: Floats | None = None) -> tuple[Floats, Floats]:
    """Return the belief about the step before, and the marginals, given any better joint belief."""
    filtered = _joint(moment)[0]
    posterior = np.exp(filtered) if later is None else later / later.sum()
    return moment.slice.share_out(posterior, moment.choices)
