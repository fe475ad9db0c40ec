"""Models from names: a table of outcomes, or a function that is explored from a start."""

from array import array
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import scipy.sparse

from tonttu.core import Limit, ModelError, did_you_mean
from tonttu.core.distributions import check_entries
from tonttu.mdp.model import MDP, PAIRS, checked_discount

Outcomes = Iterable[tuple[float, Any, float]]  # (chance, next state, reward)


def explore(
    start: Hashable | Mapping[Any, float],
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    outcomes: Callable[[Any, Any], Outcomes],
    discount: float,
    *,
    terminal: Mapping[Any, float] | Iterable[Hashable] = (),
    most_states: int = 2_000_000,
) -> MDP:
    """Return the model of every state that can be reached from `start`, in the order met.

    `start` is a state, or maps states to chances. `actions` lists them, or gives those of a state.
    `outcomes(state, action)` gives each (chance, next state, reward). A state is terminal if it has
    no actions or is in `terminal`, which may map it to a value other than 0.

    >>> def bet(purse, stake):
    ...     return [(0.4, purse + stake, purse + stake == 4), (0.6, purse - stake, 0)]
    >>> explore(1, lambda purse: range(1, min(purse, 4 - purse) + 1), bet, 1).state_names
    (1, 2, 0, 3, 4)
    """
    checked_discount(discount)
    limit = Limit("states", most_states, "raise most_states, or make the states coarser")
    ends = _worths(terminal)
    everywhere = () if callable(actions) else tuple(actions)
    if not isinstance(start, Mapping | Hashable):
        raise ModelError(f"a state must be hashable, as a tuple is, not {start!r}")
    states = list(start) if isinstance(start, Mapping) else [start]
    state_numbers = {state: at for at, state in enumerate(states)}
    action_numbers: dict[Hashable, int] = {}
    owners, choices, lengths, targets = (array("i") for _ in range(4))
    chances, gains = array("d"), array("d")
    for at, state in enumerate(states):  # It grows as states are met.
        limit.check(len(states))
        if state in ends:
            continue
        for action in dict.fromkeys(actions(state) if callable(actions) else everywhere):
            before, gain = len(chances), 0.0
            listed = outcomes(state, action)
            try:
                each = iter(listed)
            except TypeError:
                raise _no_outcomes(state, action, listed) from None
            for outcome in each:
                try:
                    chance, target, reward = outcome
                    if chance == 0:
                        continue
                    chances.append(chance)
                    gain += chance * reward
                    targets.append(number := state_numbers.setdefault(target, len(states)))
                except (TypeError, ValueError, OverflowError):
                    raise ModelError(
                        f"an outcome of {state!r} under {action!r} is {outcome!r}; it must be "
                        "(chance, next state, reward), with a hashable state such as a tuple"
                    ) from None
                if number == len(states):
                    states.append(target)
            owners.append(at)
            choices.append(action_numbers.setdefault(action, len(action_numbers)))
            lengths.append(len(chances) - before)
            gains.append(gain)
    _check_listed(terminal, state_numbers)
    names = list(action_numbers or everywhere)
    if not names:
        raise ModelError("no state has an action")
    PAIRS.check(len(states) * len(names))
    pairs = np.asarray(owners) * len(names) + np.asarray(choices)
    rows = pairs.repeat(lengths)
    check_entries(
        np.asarray(chances),
        lambda at: (
            f"transitions from {states[rows[at] // len(names)]!r} "
            f"under {names[rows[at] % len(names)]!r}"
        ),
    )
    rewards = np.zeros((len(states), len(names)))
    available = np.zeros(rewards.shape, bool)
    rewards.flat[pairs], available.flat[pairs] = gains, True
    entries = np.asarray(chances), (rows, np.asarray(targets))
    matrix = scipy.sparse.csr_array(entries, shape=(rewards.size, len(states)))
    sums = matrix.sum(axis=1).reshape(rewards.shape)
    np.divide(rewards, sums, out=rewards, where=np.abs(sums - 1) < 0.5)  # Rows may be rescaled.
    return MDP(
        matrix,
        rewards,
        discount,
        available=available,
        terminal={states[at]: ends.get(states[at], 0) for at in np.flatnonzero(~available.any(1))},
        start=start,
        state_names=states,
        action_names=names,
    )


def from_table(
    table: Mapping[Any, Mapping[Any, Iterable[Any]]],
    discount: float,
    *,
    terminal: Mapping[Any, float] | Iterable[Hashable] = (),
    start: Any = None,
) -> MDP:
    """Return the model in which `table[state][action]` lists each (chance, next state, reward).

    An action that a state does not list is unavailable there. `terminal` is as in `explore`. As in
    Gymnasium's tables, a fourth entry that is true ends the episode; it leads to the state "end".

    >>> from_table({"cold": {"wait": [(1, "cold", -1)], "heat": [(1, "warm", -2)]}, "warm": {}}, 1)
    <MDP of 2 states and 2 actions, discount 1>
    """
    ends = _worths(terminal)
    known = dict.fromkeys([*table, *ends])
    _check_listed(terminal, table)
    if not known:
        raise ModelError("the table has no states")
    unused = {state: None for state in ends if state not in table}
    end: Hashable = "end"
    while end in known:
        end = (end,)

    def actions(state: Hashable) -> Iterable[Hashable]:
        if not isinstance(listed := table.get(state, {}), Mapping):
            raise ModelError(f"the entry of {state!r} must map actions to their outcomes")
        return listed

    def outcomes(state: Hashable, action: Hashable) -> Outcomes:
        if not isinstance(listed := table[state][action], Iterable):
            raise _no_outcomes(state, action, listed)
        for outcome in listed:
            match outcome:
                case (_, target, _) | (_, target, _, _) if isinstance(target, Hashable):
                    if target not in known:
                        hint = did_you_mean(str(target), (s for s in known if isinstance(s, str)))
                        raise ModelError(
                            f"{state!r} under {action!r} leads to {target!r}, which is not a state."
                            + (hint or " List it in the table, or as terminal")
                        )
                    unused.pop(target, None)
            match outcome:
                case (chance, target, reward, ended):
                    yield chance, end if ended else target, reward
                case _:
                    yield outcome

    uniform = dict.fromkeys(known, 1 / len(known))
    model = explore(uniform, actions, outcomes, discount, terminal=ends, most_states=PAIRS.most)
    for state in unused:
        if hint := did_you_mean(str(state), (s for s in table if isinstance(s, str))):
            raise ModelError(f"the terminal state {state!r} is nowhere in the table.{hint}")
    if isinstance(start, list | np.ndarray) and len(start) == len(known):
        start = dict(zip(known, start, strict=True))
    return model if start is None else model.with_start(start)


def _worths(terminal: Mapping[Any, float] | Iterable[Hashable]) -> dict[Hashable, float]:
    """Return the value of each terminal state, given one, several or a mapping."""
    if isinstance(terminal, str) or not isinstance(terminal, Iterable):
        terminal = [terminal]
    return dict(terminal) if isinstance(terminal, Mapping) else dict.fromkeys(terminal, 0.0)


def _check_listed(terminal: object, states: Container[Hashable]) -> None:
    """Refuse one state that is a tuple, whose parts would each be taken for a state."""
    if isinstance(terminal, tuple) and terminal and terminal in states:
        raise ModelError(f"terminal must list states; for this one, give [{terminal!r}]")


def _no_outcomes(state: Hashable, action: Hashable, given: object) -> ModelError:
    return ModelError(f"{state!r} under {action!r} needs a list of outcomes, not {given!r}")
