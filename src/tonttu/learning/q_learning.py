"""Tabular Q-learning (Watkins and Dayan, 1992)."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import astuple
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError, ModelError
from tonttu.core.documents import Format, read_numbers
from tonttu.learning import _steps
from tonttu.learning.schedules import Decay, Softmax, as_decay
from tonttu.mdp import MDP, Solution
from tonttu.mdp._kernel import Flags, Floats
from tonttu.mdp.model import LARGEST_REWARD, PAIRS, checked_discount, flags
from tonttu.mdp.names import Names, named, position, read_names, written_names
from tonttu.mdp.simulation import ENDED

Allowed = Collection[Any] | Flags | None  # Names of actions, or an (actions,) array of bool.

_SETTINGS = "discount", "initial", "learning_rate", "exploration", "softmax", "growing"
_KEYS = *_SETTINGS, "states", "actions", "action_values", "visits"
_FORMAT = Format("tonttu q-learner", _KEYS)
_EXPLORATION = Decay(1.0, 0.05, 100)
_BATCH = 2**14  # Steps whose random numbers are drawn at once.


class QLearner:
    """A table of action values, learned from rewards.

    `states` and `actions` are names or counts. With `states=None`, each state is added when it is
    first met. `exploration` is the chance of a random action, or `Softmax`, and decays with the
    state's visits. `learning_rate` decays with the visits of a state and action; by default it is
    h / (h + visits), with h = 1 / (1 - discount) up to 100, which converges. `allowed` is
    (states, actions) truth values, or a function that lists a state's actions.

    >>> learner = QLearner(["dark", "lit"], ["off", "on"], discount=0.5, learning_rate=0.5)
    >>> learner.update("dark", "on", 4.0, "lit")
    4.0
    >>> learner.best("dark"), learner.worth("dark")
    ('on', {'off': 0.0, 'on': 2.0})
    """

    def __init__(
        self,
        states: int | Iterable[Hashable] | None,
        actions: int | Iterable[Hashable],
        *,
        discount: float = 0.99,
        exploration: float | Decay | Softmax = _EXPLORATION,
        learning_rate: float | Decay | None = None,
        initial: float = 0.0,
        allowed: ArrayLike | Callable[[Any], Allowed] | None = None,
        rng: np.random.Generator | int | None = None,
    ) -> None:
        self._discount, self._initial = checked_discount(discount), _reward(initial, "initial")
        horizon = 1 / max(1 - self._discount, 0.01)
        self.schedule(exploration, Decay(1, 0, horizon) if learning_rate is None else learning_rate)
        self.rng = np.random.default_rng(rng)
        self.action_names: Names = named(actions, "actions")
        self._growing: dict[Hashable, int] | None = {} if states is None else None
        self._states = named(() if states is None else states, "states")
        shape = len(self._states), len(self.action_names)
        if not shape[1] or not (shape[0] or states is None):
            raise ModelError("a learner needs at least one state and one action")
        PAIRS.check(max(shape[0], 1) * shape[1])
        self._values, self._visits = np.full(shape, self._initial), np.zeros(shape, np.int64)
        self._allowed = np.ones(shape, bool)
        self._rule = allowed if callable(allowed) else None
        if self._rule:
            for at, state in enumerate(self._states):
                self._allowed[at] = self._mask(self._rule(state))
        elif allowed is not None:
            self._allowed = flags(allowed, shape, "allowed")

    @classmethod
    def for_model(cls, model: MDP, **options: Any) -> Self:
        """Return a new learner with the model's names, discount and available actions."""
        options = {"discount": model.discount, "allowed": model.available, **options}
        return cls(model.state_names, model.action_names, **options)

    @property
    def discount(self) -> float:
        """What a reward one step later counts for."""
        return self._discount

    @property
    def state_names(self) -> Names:
        """The states, in the order of the table's rows."""
        return self._states if self._growing is None else tuple(self._growing)

    @property
    def action_values(self) -> Floats:
        """(states, actions): a copy of the table, with -inf where the action is never allowed."""
        return np.where(self._allowed, self._values, -np.inf)[: len(self.state_names)]

    @property
    def visits(self) -> _steps.Counts:
        """(states, actions): how many updates each value has had."""
        return self._visits[: len(self.state_names)].copy()

    def schedule(
        self,
        exploration: float | Decay | Softmax | None = None,
        learning_rate: float | Decay | None = None,
    ) -> None:
        """Change either schedule, as when a pre-trained learner goes to work."""
        learning = self._learning if learning_rate is None else learning_rate
        learning = as_decay(learning, "the learning rate")
        if isinstance(exploration, Softmax):
            self._exploring = as_decay(exploration.temperature, "the temperature", math.inf), True
        elif exploration is not None:
            self._exploring = as_decay(exploration, "the chance of exploring"), False
        self._learning: Decay = learning
        exploring, softmax = self._exploring
        self._settings = _steps.packed(self._discount, learning, exploring, softmax=softmax)

    def choose(self, state: Hashable, allowed: Allowed = None) -> Hashable:
        """Return an action to try, from those `allowed` now. Ties are broken by chance."""
        at, mask = self._options(state, allowed)
        rows = self._values[at], self._visits[at], mask
        return self.action_names[_steps.choose(*rows, self._settings, self.rng.random())]

    def best(self, state: Hashable, allowed: Allowed = None) -> Hashable:
        """Return the first allowed action with the highest value. It never explores."""
        worth = self.worth(state, allowed)
        return max(worth, key=worth.__getitem__)

    def worth(self, state: Hashable, allowed: Allowed = None) -> dict[Hashable, float]:
        """Return the value of each allowed action."""
        at, mask = self._options(state, allowed)
        entries = zip(self.action_names, self._values[at].tolist(), mask.tolist(), strict=True)
        return {action: value for action, value, kept in entries if kept}

    def update(
        self,
        state: Hashable,
        action: Hashable,
        reward: float,
        next_state: Hashable,
        ended: bool = False,
        *,
        allowed: Allowed = None,
    ) -> float:
        """Learn from one step, and return how much better it was than expected.

        `ended` means that nothing follows; an episode that was merely cut short has not ended.
        `allowed` is for the next state.
        """
        taken, gain, ahead = position(self.action_names, action, "action"), _reward(reward), 0.0
        at = self._row(state)
        if not ended:
            after, mask = self._options(next_state, allowed)
            ahead = _steps.highest(self._values[after], mask)
        return _steps.update(self._values, self._visits, self._settings, at, taken, gain, ahead)

    def replay(self, log: Iterable[Sequence[Any]], *, passes: int = 1) -> None:
        """Learn from rows of `update`'s arguments, in a new random order at each pass.

        A wrong row is refused before any is learned from.
        """
        if hasattr(log, "itertuples"):  # Data frames give their columns when looped over.
            log = log.itertuples(index=False)
        elif hasattr(log, "iter_rows"):
            log = log.iter_rows()
        steps, rewards = [], []
        for number, row in enumerate(log, 1):
            try:
                if not isinstance(row, Collection) or len(row) not in (4, 5):
                    raise InputError(f"{row!r} is not (state, action, reward, next state[, ended])")
                state, action, reward, next_state, *ended = row
                at, taken = self._row(state), position(self.action_names, action, "action")
                steps.append((at, taken, ENDED if any(ended) else self._options(next_state)[0]))
                rewards.append(_reward(reward))
            except InputError as error:
                raise InputError(f"in row {number} of the log, {error.fault}") from None
        table, gains = np.array(steps, np.intp).reshape(-1, 3), np.array(rewards)
        for _ in range(whole(passes, "passes")):
            order = self.rng.permutation(len(table))
            _steps.replay(
                self._values,
                self._visits,
                self._allowed,
                self._settings,
                table[order],
                gains[order],
            )

    def practise(self, model: MDP, steps: int, *, episode_steps: int | None = 100) -> None:
        """Learn by acting in a model. It restarts at a terminal state or after `episode_steps`."""
        steps = whole(steps, "steps")
        length = -1 if episode_steps is None else whole(episode_steps, "episode_steps", 1)
        cells = self._cells(model)
        allowed = self._allowed[cells] & model.available
        if not (can_act := allowed.any(axis=1) | model.terminal).all():
            raise InputError(
                f"no action is allowed in {model.state_names[int(can_act.argmin())]!r}"
            )
        allowed[model.terminal] = model.available[model.terminal]
        values, visits, starts = self._values[cells], self._visits[cells], model.start.cumsum()
        values[model.terminal] = model.rewards[model.terminal]
        arrays = values, visits, allowed, self._settings, model.rows, model.rewards
        starts, where = starts / starts[-1], (ENDED, 0)
        try:
            for done in range(0, steps, _BATCH):
                draws = self.rng.random((min(_BATCH, steps - done), 3))
                where = _steps.practise(*arrays, starts, draws, length, *where)
        finally:
            self._values[cells], self._visits[cells] = values, visits

    def adopt(self, solution: Solution, *, visits: int = 100) -> None:
        """Take a solved model's action values, each trusted as if it had had that many `visits`."""
        if solution.policy.ndim != 1:
            raise InputError("a finite horizon's values change with the step, so none can be kept")
        count, cells = whole(visits, "visits"), self._cells(solution)
        known = solution.action_values > -np.inf
        self._values[cells] = np.where(known, solution.action_values, self._values[cells])
        self._visits[cells] = np.where(known, count, self._visits[cells])
        self._allowed[cells] &= known

    def save(self, path: str | PathLike[str]) -> None:
        """Write the table, the visits and the schedules as versioned JSON."""
        exploring, softmax = self._exploring
        fields = {
            "discount": self._discount,
            "initial": self._initial,
            "learning_rate": astuple(self._learning),
            "exploration": astuple(exploring),
            "softmax": softmax,
            "growing": self._growing is not None,
            "states": written_names(self.state_names),
            "actions": written_names(self.action_names),
            "action_values": self.action_values,
            "visits": self.visits,
        }
        _FORMAT.write(path, fields)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        allowed: Callable[[Any], Allowed] | None = None,
        rng: np.random.Generator | int | None = None,
    ) -> Self:
        """Read what `save` wrote. A file holds no function, so give such an `allowed` again."""
        with _FORMAT.read(path) as data:
            values = read_numbers(data["action_values"], "the values", null=-np.inf)
            visits = read_numbers(data["visits"], "the visits")
            try:
                exploring, learning = Decay(*data["exploration"]), Decay(*data["learning_rate"])
                listed = data["actions"]
                count = listed if isinstance(listed, int) else len(listed)
                values, visits = values.reshape(len(values), count), visits.reshape(-1, count)
            except InputError:
                raise
            except (TypeError, ValueError):
                raise InputError("its schedules or tables have the wrong shape") from None
            counted = visits.shape == values.shape and ((visits >= 0) & (visits < 2**62)).all()
            if not (counted and (values < np.inf).all()):
                raise InputError("its 'action_values' and 'visits' do not fit each other")
            states = read_names(data["states"], "states", len(values))
            learner = cls(
                None if data["growing"] else states,
                read_names(listed, "actions", count),
                discount=data["discount"],
                exploration=Softmax(exploring) if data["softmax"] else exploring,
                learning_rate=learning,
                initial=data["initial"],
                allowed=allowed,
                rng=rng,
            )
        rows, known = [*map(learner._row, states)], values > -np.inf
        learner._values[rows] = np.where(known, values, learner._initial)
        learner._visits[rows] = visits
        learner._allowed[rows] &= known
        return learner

    def _row(self, state: Hashable) -> int:
        """Return a state's row in the tables, which this may replace with larger ones."""
        if self._growing is None:
            return position(self._states, state, "state")
        try:
            return self._growing[state]
        except TypeError:
            raise InputError(f"a state must be hashable, as a tuple is, not {state!r}") from None
        except KeyError:
            at = len(self._growing)
        PAIRS.check((at + 1) * len(self.action_names))
        if at == len(self._values):
            more = (0, at + 16), (0, 0)
            self._values = np.pad(self._values, more, constant_values=self._initial)
            self._visits = np.pad(self._visits, more)
            self._allowed = np.pad(self._allowed, more, constant_values=True)
        if self._rule:
            self._allowed[at] = self._mask(self._rule(state))
        self._growing[state] = at
        return at

    def _options(self, state: Hashable, allowed: Allowed = None) -> tuple[int, Flags]:
        at = self._row(state)
        mask = self._allowed[at] if allowed is None else self._allowed[at] & self._mask(allowed)
        if True not in mask.tolist():
            raise InputError(f"no action is allowed in {state!r}")
        return at, mask

    def _mask(self, allowed: Allowed) -> Flags:
        count = len(self.action_names)
        if isinstance(allowed, np.ndarray) and allowed.dtype in (np.bool_, np.int8):
            return flags(allowed != 0, (count,), "a mask of actions")
        if isinstance(allowed, str) and allowed in self.action_names:
            allowed = [allowed]
        mask = np.full(count, allowed is None)
        for action in () if allowed is None else allowed:
            if isinstance(action, bool) and not isinstance(self.action_names[0], bool):
                return flags(allowed, (count,), "a mask of actions")
            mask[position(self.action_names, action, "action")] = True
        return mask

    def _cells(self, source: MDP | Solution) -> Any:
        """Return the index, in the tables, of the states and actions of `source`."""
        columns = [position(self.action_names, name, "action") for name in source.action_names]
        same = source.state_names == self._states
        rows = np.arange(len(self._states)) if same else [*map(self._row, source.state_names)]
        return np.asarray(rows)[:, None], np.asarray(columns)


def whole(count: int, what: str, least: int = 0) -> int:
    """Return `count` as an int, or raise `InputError`."""
    if not (isinstance(count, Real) and count >= least and count % 1 == 0):
        raise InputError(f"{what} must be a whole number, {least} or more, not {count!r}")
    return int(count)


def _reward(reward: Any, what: str = "a reward") -> float:
    is_number = isinstance(reward, float | int | np.bool_ | Real)
    if not (
        is_number and abs(reward if isinstance(reward, int) else float(reward)) <= LARGEST_REWARD
    ):
        raise InputError(f"{what} must be a number within ±{LARGEST_REWARD:g}, not {reward!r}")
    return float(reward)
