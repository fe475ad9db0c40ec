"""The finite partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from tonttu.belief import ImpossibleReading, condition
from tonttu.core import Limit, ModelError, Place
from tonttu.core.distributions import check_entries, distributions, divisors, numbers
from tonttu.mdp import MDP
from tonttu.mdp.model import distribution
from tonttu.mdp.names import Names, named, position

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Belief: TypeAlias = ArrayLike | Mapping[Any, float]
Sparse: TypeAlias = "scipy.sparse.csr_array[np.float64]"
Matrix: TypeAlias = "ArrayLike | scipy.sparse.sparray[Any, Any] | scipy.sparse.spmatrix[Any]"

STATES = Limit("states", 2**22)
PAIRS = Limit("pairs of a state and an action", 2**25)
OBSERVATIONS = Limit("observations", 2**15)
ENTRIES = Limit("non-zero probabilities", 2**27)
DENSE = Limit("observation probabilities", 2**27, "use the sparse `sensing` instead")


def check_size(states: int, actions: int, observations: int, place: Place | None = None) -> None:
    """Refuse a model past the limits, before anything is allocated for it."""
    STATES.check(states, place)
    PAIRS.check(states * actions, place)
    OBSERVATIONS.check(observations, place)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class POMDP:
    """A decision process whose state is hidden. It is checked, copied and frozen.

    `transitions` and `rewards` are as for an `MDP`. `observations` is dense (actions, next states,
    observations), or sparse with the row `action * states + next_state`. `start` is uniform unless
    given. `visible` numbers what is seen of each state before the first action.

    >>> POMDP([[[1.0]]], [[[0.5, 0.4]]], [[0]], 0.9, state_names=["in"], action_names=["wait"])
    Traceback (most recent call last):
    tonttu.core.errors.ModelError: observations on reaching 'in' under 'wait' sum to 0.9, not 1
    """

    transitions: Sparse  # (states * actions, states)
    sensing: Sparse  # (actions * states, observations)
    rewards: Floats  # (states, actions)
    discount: float
    start: Floats  # (states,)
    visible: Indices  # (states,)
    state_names: Names
    action_names: Names
    observation_names: Names

    def __init__(
        self,
        transitions: Matrix,
        observations: Matrix,
        rewards: ArrayLike,
        discount: float,
        *,
        start: Belief | None = None,
        visible: ArrayLike | None = None,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Hashable] | None = None,
        observation_names: Iterable[Hashable] | None = None,
    ) -> None:
        known = MDP(
            transitions, rewards, discount, state_names=state_names, action_names=action_names
        )
        if not known.available.all():
            raise ModelError(
                f"the reward in {known.describe(int(known.available.argmin()))} is -inf, but where "
                f"the state is hidden every action must be available; give a penalty instead"
            )
        states, actions = known.rewards.shape
        sensing = _sparse(observations, states, actions)
        check_size(states, actions, sensing.shape[1])
        normalise(sensing, observing(known.state_names, known.action_names))
        shown = np.zeros(states, np.intp) if visible is None else np.asarray(visible)
        if shown.shape != (states,):
            raise ModelError(f"`visible` must have shape {(states,)}, not {shown.shape}")
        uniform = np.full(states, 1 / states)
        vars(self).update(
            transitions=known.transitions,
            sensing=sensing,
            rewards=known.rewards,
            discount=known.discount,
            start=checked_belief(
                uniform if start is None else start, known.state_names, "the start"
            ),
            visible=np.unique(shown, return_inverse=True)[1],
            state_names=known.state_names,
            action_names=known.action_names,
            observation_names=named(observation_names, "observations", sensing.shape[1]),
        )
        for part in (sensing.data, sensing.indices, sensing.indptr, self.visible):
            part.flags.writeable = False

    def __repr__(self) -> str:
        states, actions = self.rewards.shape
        sizes = f"{states:,} states, {actions:,} actions and {self.sensing.shape[1]:,} observations"
        return f"<POMDP of {sizes}, discount {self.discount:g}>"

    @cached_property
    def observations(self) -> Floats:
        """`sensing` as a dense array of (actions, next states, observations)."""
        DENSE.check(self.sensing.shape[0] * self.sensing.shape[1])
        dense = self.sensing.toarray().reshape(*self.rewards.shape[::-1], -1)
        dense.flags.writeable = False
        return dense

    def update(self, belief: Belief, action: Hashable, observation: Hashable) -> Floats:
        """Return the belief after an action and what was then observed, each a name or an index.

        An observation of None is a missing one.
        """
        taken = _index(action, self.action_names, "action")
        moves, likelihoods = self.by_action[taken]
        predicted: Floats = moves @ checked_belief(belief, self.state_names)
        if observation is None:
            return predicted
        seen = _index(observation, self.observation_names, "observation")
        column = slice(*likelihoods.indptr[seen : seen + 2])
        likelihood = np.zeros(len(predicted))
        likelihood[likelihoods.indices[column]] = likelihoods.data[column]
        try:
            return condition(predicted, likelihood)
        except ImpossibleReading:
            raise ImpossibleReading(
                f"no state still possible can give the observation "
                f"{self.observation_names[seen]!r} after {self.action_names[taken]!r}"
            ) from None

    def first_beliefs(self) -> Sparse:
        """Return the start split by `visible`, a part to a row. Each row sums to its chance."""
        possible = np.flatnonzero(self.start)
        kinds, part = np.unique(self.visible[possible], return_inverse=True)
        shape = len(kinds), len(self.start)
        return scipy.sparse.csr_array((self.start[possible], (part, possible)), shape=shape)

    @cached_property
    def by_action(self) -> list[tuple[Any, Any]]:
        """For each action, sparse (next states, states) and (next states, observations) chances."""
        states, actions = self.rewards.shape
        return [
            (self.transitions[a::actions].T, self.sensing[a * states : (a + 1) * states].tocsc())
            for a in range(actions)
        ]


def _index(given: Hashable, names: Names, kind: str) -> int:
    """Return the index of a name. An integer that is no name is an index already."""
    if isinstance(given, int | np.integer) and 0 <= given < len(names) and given not in names:
        return int(given)
    return position(names, given, kind)


def checked_belief(belief: Belief, states: Names, what: str = "the belief") -> Floats:
    """Return a frozen distribution over the states, from an array, a name or a mapping of names."""
    if isinstance(belief, str | Mapping):
        return distribution(belief, states, what)
    chances = numbers(belief, what)
    if chances.shape != (len(states),):
        raise ModelError(f"{what} must have shape {(len(states),)}, not {chances.shape}")
    return distributions(chances, lambda _: f"{what}'s probabilities")


def observing(states: Names, actions: Names) -> Callable[[int], str]:
    """Return the function that describes a row of `sensing`."""
    count = len(states)
    return lambda row: (
        f"observations on reaching {states[row % count]!r} under {actions[row // count]!r}"
    )


def normalise(matrix: Sparse, row: Callable[[int], str]) -> None:
    """Check in place that the rows are distributions, and rescale those that were rounded."""
    check_entries(matrix.data, lambda at: row(int(matrix.indptr.searchsorted(at, "right")) - 1))
    if (sums := divisors(np.asarray(matrix.sum(axis=1)), row)) is not None:
        matrix.data /= sums.repeat(np.diff(matrix.indptr))
    matrix.eliminate_zeros()


def spread(matrix: Sparse, rows: NDArray[Any]) -> tuple[Indices, NDArray[Any], Floats]:
    """Return each entry of the listed rows: its row's place in the list, its column, its value."""
    counts = np.diff(matrix.indptr)[rows]
    ENTRIES.check(counts.sum())
    source = np.arange(len(rows)).repeat(counts)
    at = np.arange(len(source)) + (matrix.indptr[rows] - counts.cumsum() + counts)[source]
    return source, matrix.indices[at], matrix.data[at]


def _sparse(given: Any, states: int, actions: int) -> Sparse:
    is_sparse = scipy.sparse.issparse(given)
    source: Any = given if is_sparse else numbers(given, "observations")
    rows = (actions * states,) if is_sparse else (actions, states)
    if source.shape[:-1] != rows or not source.shape[-1]:
        raise ModelError(
            f"the rewards have {states} states and {actions} actions, so the observations must "
            f"have shape ({', '.join(map(str, rows))}, observations), not {source.shape}"
        )
    matrix = scipy.sparse.csr_array(source.reshape(actions * states, -1), copy=True)
    matrix.data = numbers(matrix.data, "observations")
    matrix.sum_duplicates()
    return matrix
