"""The discrete Bayes filter, in the user's own names for states, actions and observations."""

import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from tonttu.belief.bayes import Floats, ImpossibleReading
from tonttu.belief.hmm import HMM
from tonttu.belief.hmm_filter import HMMFilter
from tonttu.belief.interface import is_missing, naming_step, per_step
from tonttu.core import InputError, ModelError, did_you_mean

Distribution = Mapping[Any, float]
Table = Mapping[Any, Distribution]


class DiscreteFilter:
    """A belief over named states, which actions move and observations sharpen.

    `start` maps every state to its probability. `transitions[action][state]` is the distribution
    of the next state, and `observations[state]` that of what is observed. An outcome that is left
    out has probability 0. `predict()` with no action takes the one named None; if there is no
    other, give just `transitions[state]`. A reading of None is a missing one.

    >>> door = DiscreteFilter(
    ...     {"open": 0.5, "shut": 0.5},
    ...     transitions={"close": {"open": {"open": 0.1, "shut": 0.9}, "shut": {"shut": 1}}},
    ...     observations={"open": {"far": 0.6, "near": 0.4}, "shut": {"far": 0.3, "near": 0.7}},
    ... )
    >>> door.update("far"); door.predict("close")
    >>> round(door.belief["shut"], 3)
    0.933
    """

    def __init__(
        self,
        start: Distribution,
        *,
        observations: Table | None = None,
        transitions: Mapping[Any, Table] | Table | None = None,
    ) -> None:
        self._states = _Names("state", _mapping(start, "the start"))
        stay = {None: {state: {state: 1.0} for state in start}}
        tables: Mapping[Any, Any] = _mapping(transitions or stay, "transitions")
        if _is_one_table(tables, start):
            tables = {None: tables}
        self._actions = _Names("action", tables)
        moves = []
        for action, table in tables.items():
            what = f"transitions under {action!r}"
            moves.append([self._states.spread(row, what) for row in self._rows(table, what)])
        rows = [] if observations is None else self._rows(observations, "observations")
        self._observations = _Names("observation", (name for row in rows for name in row))
        if None in self._observations:
            raise ModelError("no observation may be named None, which marks a missing reading")
        emissions = [self._observations.spread(row, "observations") for row in rows]
        emissions = emissions or [[1.0]] * len(start)
        self.model = HMM(
            list(start.values()), moves, emissions, state_names=start, action_names=tables
        )
        self._filter = HMMFilter(self.model)

    @property
    def belief(self) -> dict[Any, float]:
        """The probability of each state now."""
        return dict(zip(self._states, self._filter.belief.tolist(), strict=True))

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the probability of all the observations so far."""
        return self._filter.log_likelihood

    def predict(self, action: Hashable = None) -> None:
        """Move the belief by an action."""
        self._filter.predict(self._actions.index(action))

    def update(self, reading: Hashable) -> None:
        """Condition on an observation. After an error the belief is as it was."""
        try:
            self._filter.update(self._symbol(reading))
        except ImpossibleReading:
            raise _impossible(reading) from None

    def weigh(self, likelihood: Distribution) -> None:
        """Condition on other evidence, given its likelihood in every state."""
        self._filter.weigh(self._in_order(likelihood, "the likelihoods"))

    def filter(
        self, readings: Iterable[Hashable], *, actions: Any = None, advance: bool = False
    ) -> dict[Any, Floats]:
        """Predict, then update, for each reading. Return each state's probability at each step.

        The filter stays as it is, unless `advance` moves it to the last step.
        """
        beliefs = self._follow(self._filter.filter, readings, actions, advance=advance)
        return dict(zip(self._states, beliefs.T, strict=True))

    def smooth(self, readings: Iterable[Hashable], *, actions: Any = None) -> dict[Any, Floats]:
        """Return the same as `filter`, but given all the readings."""
        beliefs = self._follow(self._filter.smooth, readings, actions)
        return dict(zip(self._states, beliefs.T, strict=True))

    def viterbi(self, readings: Iterable[Hashable], *, actions: Any = None) -> list[Any]:
        """Return the likeliest sequence of states over the steps of `filter`."""
        path = self._follow(self._filter.viterbi, readings, actions)
        return [self.model.state_names[state] for state in path]

    def _symbol(self, reading: Hashable) -> int:
        return -1 if is_missing(reading) else self._observations.index(reading)

    def _follow(
        self,
        method: Callable[..., Any],
        readings: Iterable[Hashable],
        actions: Any,
        **options: bool,
    ) -> Any:
        seen, moves = list(readings), []
        symbols: list[int] = []
        given = per_step(actions, len(seen), "actions")
        with naming_step(symbols):
            for reading, action in zip(seen, given, strict=True):
                moves.append(self._actions.index(action))
                symbols.append(self._symbol(reading))
        try:
            return method(symbols, actions=moves, **options)
        except ImpossibleReading as error:
            raise _impossible(seen[error.step or 0], f" at step {error.step}") from None

    def _in_order(self, table: Mapping[Any, Any], what: str) -> list[Any]:
        self._states.check(_mapping(table, what), what)
        for state in self._states:
            if state not in table:
                raise ModelError(f"{what} have no row for the state {state!r}")
        return [table[state] for state in self._states]

    def _rows(self, table: Table, what: str) -> list[Distribution]:
        rows = zip(self._states, self._in_order(table, what), strict=True)
        return [_mapping(row, f"{what} for {state!r}") for state, row in rows]


class _Names(dict[Hashable, int]):
    """The index of each name of one kind, in order of first appearance."""

    def __init__(self, kind: str, names: Iterable[Hashable]) -> None:
        super().__init__((name, index) for index, name in enumerate(dict.fromkeys(names)))
        self.kind = kind

    def index(self, name: Any) -> int:
        try:
            return self[name]
        except (KeyError, TypeError):
            raise InputError(self._unknown(name)) from None

    def check(self, names: Iterable[Hashable], what: str) -> None:
        for name in names:
            if name not in self:
                raise ModelError(f"{what} use the {self._unknown(name)}")

    def spread(self, row: Distribution, what: str) -> list[float]:
        self.check(row, what)
        chances = [0.0] * len(self)
        for name, chance in row.items():
            chances[self[name]] = chance
        return chances

    def _unknown(self, name: Hashable) -> str:
        spelled = (known for known in self if isinstance(known, str))
        near = did_you_mean(str(name), spelled) or f" There are {reprlib.repr(list(self))}"
        return f"unknown {self.kind} {name!r}.{near}"


def _is_one_table(transitions: Mapping[Any, Any], states: Distribution) -> bool:
    """Tell whether these map states straight to chances, with no level for actions."""
    return all(
        state in states
        and isinstance(row, Mapping)
        and not any(isinstance(chance, Mapping) for chance in row.values())
        for state, row in transitions.items()
    )


def _impossible(reading: Hashable, when: str = "") -> ImpossibleReading:
    return ImpossibleReading(f"no state still possible can give the observation {reading!r}{when}")


def _mapping(value: Mapping[Any, Any], what: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ModelError(f"{what} must be a mapping by name, not {type(value).__name__}")
    return value
