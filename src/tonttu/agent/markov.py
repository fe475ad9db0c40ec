"""A solved Markov decision process and a Q-learner, as deciders."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

from tonttu.agent.arguments import duration, several
from tonttu.agent.deciders import Reflex
from tonttu.agent.guard import Guard
from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Cause, Command, Event, Reason
from tonttu.core import InputError

if TYPE_CHECKING:
    from tonttu.learning import QLearner
    from tonttu.mdp import Solution

_FIRST_S = 1e-3  # The first choice waits for the readings that come with the start.


def _as_read(*readings: Hashable) -> Hashable:
    return None if None in readings else readings if len(readings) > 1 else readings[0]


class PolicyDecider(Reflex):
    """Sets `output` to the action that `solution` takes in the present state.

    `state` names it from the latest values of `inputs`; by default it is the one value, or the
    tuple of them. While that is no state of the model, the output is left to other deciders.
    """

    def __init__(
        self,
        output: str,
        inputs: Iterable[str],
        solution: "Solution",
        *,
        state: Callable[..., Hashable] = _as_read,
        priority: float = 0,
    ) -> None:
        if solution.policy.ndim != 1:
            raise InputError("a finite horizon's policy needs a step; solve a `cycle` instead")
        super().__init__(output, inputs, self._decide, priority=priority)
        self._solution, self._state = solution, state

    def _decide(self, *readings: Hashable) -> tuple[Hashable, Reason] | None:
        state = self._state(*readings)
        try:
            action = self._solution.action(state)
        except InputError:
            return None
        return action, _reason(f"{action} is best in {state}.", self._solution.worth(state))


class LearningDecider(Decider):
    """Sets `output` every `period_s` by a Q-learner, and teaches it what came of the last time.

    `reward` gets the latest readings and the events of the period. `state` is as for
    `PolicyDecider`, and None means unknown. Given the agent's `guard`, it tries only what that
    allows. A period counts for the value that the output had, even if its own wish was outranked;
    but if something else changed the output meanwhile, it counts for the wish.
    """

    def __init__(
        self,
        output: str,
        inputs: Iterable[str],
        learner: "QLearner",
        reward: Callable[[Mapping[str, Hashable], list[Event]], float],
        *,
        period_s: float,
        state: Callable[..., Hashable] = _as_read,
        guard: Guard | None = None,
        priority: float = 0,
    ) -> None:
        if not duration(period_s) > 0:
            raise InputError(f"the period must be above 0 s, not {period_s}")
        self.learner, self.priority = learner, priority
        self._output, self._sources = output, tuple(several(inputs))
        self._reward, self._state, self._period_s = reward, state, period_s
        self._guard = guard or Guard({output: None})
        self._events: list[Event] = []
        self._last_state: Hashable = None
        self._wish: Hashable = None

    def start(self, context: Context) -> None:
        context.wake_at(context.now + _FIRST_S)

    def on_event(self, context: Context, event: Event) -> None:
        self._events.append(event)

    def on_timer(self, context: Context, key: Hashable) -> None:
        context.wake_at(context.now + self._period_s)
        learner, state = self.learner, self._state(*map(context.readings.get, self._sources))
        allowed = self._allowed(context, state)
        before, events = self._last_state, self._events
        self._last_state, self._events = state if allowed else None, []
        if not allowed:
            context.release(self._output)
            return
        taken = self._taken(context, events)
        if before is not None and taken in learner.action_names:
            reward = self._reward(context.readings, events)
            learner.update(before, taken, reward, state, allowed=allowed)
        action, worth = learner.choose(state, allowed), learner.worth(state, allowed)
        is_best = worth[action] == max(worth.values())
        text = f"{action} has done best in {state}." if is_best else f"Trying {action} in {state}."
        context.want(self._output, action, _reason(text, worth))
        self._wish = action

    def _taken(self, context: Context, events: list[Event]) -> Hashable:
        """Return the action that the period counts for, or None."""
        changes = [e.value for e in events if e.name == self._output and e.cause is not Cause.AGENT]
        if context.in_shadow(self._output):  # The wish was not carried out.
            return None if changes else context.readings.get(self._output)
        corrected = any(value != self._wish for value in changes)
        return self._wish if corrected else context.value(self._output)

    def _allowed(self, context: Context, state: Hashable) -> list[Hashable]:
        try:
            actions = [] if state is None else list(self.learner.worth(state))
        except InputError:  # The learner has no such state, or no action there.
            return []
        trial = Command(context.now, self._output, None, Reason("A trial."), self.name)
        vetoes = [self._guard.veto(trial._replace(value=a), context.readings) for a in actions]
        # Keeping the present value takes no command, so a veto that only says "not yet" is no bar.
        return [
            action
            for action, veto in zip(actions, vetoes, strict=True)
            if veto is None or (veto.retry_at is not None and action == context.value(self._output))
        ]


def _reason(text: str, worth: Mapping[Hashable, float]) -> Reason:
    return Reason(text, costs={str(action): -value for action, value in worth.items()})
