"""Evidence: what users give, what the engines take, and why it may get no exact answer."""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from tonttu.core import InputError, LimitError
from tonttu.core.distributions import check_entries, numbers
from tonttu.networks.nodes import Decision, Floats, Ints, Variable, unknown_state, unknown_variable
from tonttu.networks.triangulation import HOPELESS

# Each variable's state, or the likelihood of each of its states as a list or a mapping.
Evidence = Mapping[str, Any]

# Evidence less likely than this is weighed in logarithms. Beside more, underflow loses nothing.
TINY = 1e-250


class ImpossibleEvidence(InputError):
    """The network gives this evidence a probability of zero."""


class TooWide(LimitError):
    """Exact inference would need more table entries than memory is trusted to hold."""


def check_width(entries: int, most: int, way_out: str = "") -> None:
    """Raise `TooWide` if `entries` is more than `most`."""
    if entries > most:
        size = f"{entries:,}" if entries < HOPELESS else f"more than {HOPELESS:.0e}"
        way_out = way_out or "use likelihood weighting: estimate() in Python, or --samples"
        raise TooWide(
            f"the network is too wide for exact inference: it needs {size} table entries, "
            f"and the limit is {most:,}; {way_out}"
        )


def impossible(evidence: Evidence) -> ImpossibleEvidence:
    """Return the error for evidence that cannot all hold."""
    listed = ", ".join(f"{name}={value}" for name, value in list(evidence.items())[:12])
    return ImpossibleEvidence(
        f"the network says that {listed}{', ...' * (len(evidence) > 12)} is impossible"
    )


def spans(lengths: Iterable[int]) -> list[slice]:
    """Return where runs of these lengths lie when they are put end to end."""
    return [slice(*pair) for pair in pairwise(accumulate(lengths, initial=0))]


class Findings(NamedTuple):
    """Evidence as states' places and their likelihoods. A variable's other states have 0."""

    places: list[int]
    weights: list[float]  # The largest of each variable is 1.
    log_scale: float = 0.0  # The log of what they were divided by to make it so.

    def logs(self, owners: Ints) -> Floats:
        """Return every place's log-likelihood. `owners` numbers the variable of each place."""
        observed = np.zeros(owners.max() + 1, bool)
        observed[owners[self.places]] = True
        logs = np.where(observed[owners], -np.inf, 0.0)
        logs[self.places] = np.log(self.weights)
        return logs


class Catalogue:
    """Gives each state of each variable a place in one flat row, in the order given."""

    def __init__(self, variables: Iterable[Variable | Decision]) -> None:
        self.states = {variable.name: variable.states for variable in variables}
        self.spans = dict(zip(self.states, spans(map(len, self.states.values())), strict=True))
        self._places = {
            name: {state: place for place, state in enumerate(states, self.spans[name].start)}
            for name, states in self.states.items()
        }

    def findings(self, evidence: Evidence) -> Findings:
        """Translate evidence, or raise `InputError` in the user's names."""
        known = self._places
        try:
            places = [known[name][state] for name, state in evidence.items()]
            return Findings(places, [1.0] * len(places))
        except (KeyError, TypeError, AttributeError):
            pass
        places, weights, log_scale = [], [], 0.0
        for name, likelihoods in self.likelihoods(evidence).items():
            most, states = likelihoods.max(), np.flatnonzero(likelihoods)
            places += (self.spans[name].start + states).tolist()
            weights += np.maximum(likelihoods[states] / most, 5e-324).tolist()
            log_scale += math.log(most)
        return Findings(places, weights, log_scale)

    def likelihoods(self, evidence: Evidence) -> dict[str, Floats]:
        """Return the likelihood of each state of each observed variable."""
        if not isinstance(evidence, Mapping):
            raise InputError(f"evidence must map variables to states, and {evidence!r} does not")
        return {name: self._likelihood(name, value) for name, value in evidence.items()}

    def names(self, names: str | Iterable[str]) -> tuple[str, ...]:
        """Return one name or several as a tuple, once each is known to be a variable's."""
        listed = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
        for name in listed:
            if name not in self.states:
                raise InputError(unknown_variable(name, self.states))
        return listed

    def _likelihood(self, name: str, value: Any) -> Floats:
        self.names([name])
        states = self.states[name]
        if isinstance(value, Hashable) and value in states:
            return np.array([state == value for state in states], float)
        if not isinstance(value, Mapping | list | tuple | np.ndarray):
            raise InputError(unknown_state(name, value, states))
        if isinstance(value, Mapping):
            for state in value:
                if state not in states:
                    raise InputError(unknown_state(name, state, states))
            value = [value[state] for state in states if state in value]
        likelihoods = numbers(value, what := f"the likelihoods of {name!r}")
        if likelihoods.shape != (len(states),):
            raise InputError(f"{what} must be one number for each of {list(states)}")
        check_entries(likelihoods, lambda _: what)
        if not likelihoods.any():
            raise InputError(f"{what} are all 0, but some state must be possible")
        return likelihoods
