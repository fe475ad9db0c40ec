"""Online search for a model that is given only as a simulator: POMCP (Silver and Veness, 2010)."""

import math
import random
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from tonttu.belief import ImpossibleReading
from tonttu.core import InputError
from tonttu.pomdp.model import POMDP
from tonttu.pomdp.simulation import draw_start, draw_step

Generator = np.random.Generator
Simulator = Callable[[Any, Any, Generator], tuple[Any, Hashable, float, bool]]

_TRIES = 100  # For each particle that an update wants.


class _Node:
    """A history: each action's count and mean return, and the histories that follow."""

    __slots__ = ("actions", "children", "counts", "means", "visits")

    def __init__(self, actions: Sequence[Hashable]) -> None:
        self.actions, self.visits = actions, 0
        self.counts, self.means = [0] * len(actions), [0.0] * len(actions)
        self.children: dict[tuple[int, Hashable], _Node] = {}

    def select(self, exploration: float) -> int:
        """Return each action once, and then the one with the highest upper confidence bound."""
        if self.visits < len(self.actions):
            return self.visits
        bonus = exploration * math.sqrt(math.log(self.visits))
        scores = [m + bonus / math.sqrt(n) for m, n in zip(self.means, self.counts, strict=True)]
        return scores.index(max(scores))


class POMCP:
    """Chooses each action by simulating from sampled states. It gives no bounds.

    `step(state, action, rng)` returns (next state, observation, reward, ended), and must leave
    `state` unchanged. `start(rng)` draws a first state. `actions` is a list, or a function of the
    state that uses only what has been observed. Past the tree, `rollout(state, rng)` chooses the
    actions, at random by default; or else `estimate(state)` gives the value at once.
    `exploration` is by default the spread of the returns so far. `revive(particles, action,
    observation, rng)` gives new particles when none explains an observation.

    >>> def bet(coin, action, rng):
    ...     reward = 0 if action == "look" else 1 if action == coin else -1
    ...     return coin, coin, reward, action != "look"
    >>> toss = lambda rng: "heads" if rng.random() < 0.5 else "tails"
    >>> planner = POMCP(bet, toss, ["look", "heads", "tails"], discount=0.9, rng=1)
    >>> planner.action()
    'look'
    >>> planner.update("look", "tails"); planner.action()
    'tails'
    """

    def __init__(
        self,
        step: Simulator,
        start: Callable[[Generator], Any],
        actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
        *,
        discount: float,
        depth: int | None = None,
        particles: int = 1000,
        exploration: float | None = None,
        rollout: Callable[[Any, Generator], Hashable] | None = None,
        estimate: Callable[[Any], float] | None = None,
        revive: Callable[[list[Any], Any, Any, Generator], Iterable[Any]] | None = None,
        rng: Generator | int | None = None,
    ) -> None:
        if not 0 <= discount <= 1 or (discount == 1 and depth is None):
            raise InputError(f"the discount must be below 1, or 1 with a depth, not {discount}")
        if depth is None:  # Where a reward counts for a hundredth.
            depth = math.ceil(math.log(0.01, discount)) if discount else 1
        if depth < 1 or particles < 1:
            raise InputError(f"depth and particles must be 1 or more, not {depth} and {particles}")
        fixed = () if callable(actions) else tuple(actions)
        self._legal: Callable[[Any], Sequence[Hashable]] = (
            (lambda state: tuple(actions(state))) if callable(actions) else lambda _: fixed
        )
        self._step, self._discount, self._depth = step, discount, depth
        self._exploration, self._wanted = exploration, particles
        self._rollout, self._estimate, self._revive = rollout, estimate, revive
        self._rng = np.random.default_rng(rng)
        self._uniform = random.Random(int(self._rng.integers(2**62))).random  # The quicker to call.
        self._least, self._most = math.inf, -math.inf
        self.particles: list[Any] = [start(self._rng) for _ in range(particles)]
        self._root = self._node(self.particles[0])
        # One trial, with chance of its own, spares the search a check at every step.
        _check_step(step(self.particles[0], self._root.actions[0], np.random.default_rng(0)))

    @classmethod
    def of(cls, model: POMDP, **options: Any) -> "POMCP":
        """Search a model in tables. Particles are indices; actions and observations are names."""
        names = model.action_names

        def step(state: int, name: Hashable, rng: Generator) -> tuple[int, Hashable, float, bool]:
            action = names.index(name)
            return *draw_step(model, state, action, rng), model.rewards.item(state, action), False

        return cls(
            step, lambda rng: draw_start(model, rng), names, discount=model.discount, **options
        )

    def action(self, *, simulations: int | None = None, seconds: float | None = None) -> Hashable:
        """Search until either limit, or for 1,000 simulations, and return the best action."""
        if not (simulations is None or simulations >= 0) or not (seconds is None or seconds >= 0):
            raise InputError("simulations and seconds must be 0 or more")
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        left = (1000 if seconds is None else math.inf) if simulations is None else simulations
        while not self._root.visits or (left > 0 and time.monotonic() < deadline):
            self._simulate(self._any(self.particles))
            left -= 1
        worth = self.worth()
        return max(worth, key=worth.__getitem__)

    def worth(self) -> dict[Hashable, float]:
        """Return the mean return so far of each action that has been tried."""
        tried = zip(self._root.actions, self._root.means, self._root.counts, strict=True)
        return {action: mean for action, mean, count in tried if count}

    def update(self, action: Hashable, observation: Hashable) -> None:
        """Move on by a real step that did not end the episode. An error changes nothing."""
        if action not in self._root.actions:
            raise InputError(f"{action!r} is not one of the actions {list(self._root.actions)}")
        found: list[Any] = []
        for _ in range(_TRIES * self._wanted):
            state, seen, _, is_over = self._step(self._any(self.particles), action, self._rng)
            if seen == observation and not is_over:
                found.append(state)
                if len(found) == self._wanted:
                    break
        if not found and self._revive:
            found = list(self._revive(self.particles, action, observation, self._rng))
        if not found:
            raise ImpossibleReading(
                f"no particle gives the observation {observation!r} after {action!r}; "
                f"use more particles, or give `revive`"
            )
        kept = self._root.children.get((self._root.actions.index(action), observation))
        self._root, self.particles = kept or self._node(found[0]), found

    def _simulate(self, state: Any) -> None:
        exploration = self._exploration
        if exploration is None:
            exploration = max(self._most - self._least, 0) or 1
        node, path, value = self._root, [], 0.0
        while True:
            index = node.select(exploration)
            state, seen, reward, is_over = self._step(state, node.actions[index], self._rng)
            path.append((node, index, reward))
            if is_over or len(path) == self._depth:
                break
            if (index, seen) not in node.children:
                node.children[index, seen] = self._node(state)
                value = self._beyond(state, self._depth - len(path))
                break
            node = node.children[index, seen]
        if not math.isfinite(value + sum(reward for _, _, reward in path)):
            raise InputError("the simulator gave a reward that is not a finite number")
        for node, index, reward in reversed(path):
            value = reward + self._discount * value
            node.visits += 1
            node.counts[index] += 1
            node.means[index] += (value - node.means[index]) / node.counts[index]
        self._least, self._most = min(self._least, value), max(self._most, value)

    def _beyond(self, state: Any, steps: int) -> float:
        """Return an estimate of the value of a state that the tree does not reach."""
        if self._estimate:
            return self._estimate(state)
        total, weight = 0.0, 1.0
        step, rng, rollout, legal = self._step, self._rng, self._rollout, self._legal
        for _ in range(steps):
            action = rollout(state, rng) if rollout else self._any(legal(state))
            state, _, reward, is_over = step(state, action, rng)
            total += weight * reward
            weight *= self._discount
            if is_over:
                break
        return total

    def _node(self, state: Any) -> _Node:
        if not (actions := self._legal(state)):
            raise InputError(
                f"the state {state!r} has no actions, though it did not end the episode"
            )
        return _Node(actions)

    def _any(self, choices: Sequence[Any]) -> Any:
        return choices[int(self._uniform() * len(choices))]


def _check_step(given: Any) -> None:
    try:
        _, observation, _, _ = given
        hash(observation)
    except (TypeError, ValueError):
        raise InputError(
            f"step gave {given!r}; it must give (next state, observation, reward, ended), "
            "with a hashable observation such as a tuple"
        ) from None
