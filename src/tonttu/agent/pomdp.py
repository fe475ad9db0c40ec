"""A POMDP's policy as a decider."""

from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING

from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Event, Reason
from tonttu.core import InputError

if TYPE_CHECKING:
    from tonttu.pomdp import POMDP, Solution

_SHOWN = 5  # The likeliest states, which a reason lists.


class POMDPDecider(Decider):
    """Keeps a belief from `sensor`, and wants `output` at the name of the policy's action.

    Each of the sensor's events is one step of the model. With `seconds`, a step is that long
    instead, and observes the sensor's latest value. The belief moves by the action that the output
    really had, which the guard or a person may have chosen. A value that the model cannot explain
    counts as missing, and the reason says so.
    """

    def __init__(
        self,
        output: str,
        sensor: str,
        model: "POMDP",
        policy: "Solution",
        *,
        seconds: float | None = None,
        priority: float = 0,
    ) -> None:
        policy.check_fits(model)
        if policy.horizon:
            raise InputError("a decider runs for ever, so its policy must have no horizon")
        if model.first_beliefs().shape[0] > 1:
            raise InputError("a decider needs a start whose fully observed part is known")
        if seconds is not None and not seconds > 0:
            raise InputError(f"a step must last more than 0 seconds, not {seconds}")
        self.inputs: Collection[str] = (sensor,) if seconds is None else ()
        self.priority = priority
        self.belief = model.start  # (states,)
        self.action = model.action_names[policy.action(model.start)]
        self._output, self._sensor, self._seconds = output, sensor, seconds
        self._model, self._policy = model, policy

    def start(self, context: Context) -> None:
        self._choose(context, "")

    def on_event(self, context: Context, event: Event) -> None:
        self._step(context, event.value)

    def on_timer(self, context: Context, key: Hashable) -> None:
        self._step(context, context.readings.get(self._sensor))

    def _step(self, context: Context, seen: Hashable) -> None:
        done, note = context.value(self._output), ""
        done = done if done in self._model.action_names else self.action
        try:
            if seen is not None and seen not in self._model.observation_names:
                raise InputError(
                    "unknown observation"
                )  # The model would take a number as an index.
            self.belief = self._model.update(self.belief, done, seen)
        except InputError:
            self.belief = self._model.update(self.belief, done, None)
            note = f" The model cannot explain {self._sensor} being {seen}, so that was ignored."
        self._choose(context, note)

    def _choose(self, context: Context, note: str) -> None:
        names, belief = self._model.state_names, self.belief
        self.action = self._model.action_names[self._policy.action(belief)]
        order = (-belief).argsort(kind="stable")[:_SHOWN].tolist()
        likely = {str(names[state]): float(belief[state]) for state in order if belief[state]}
        text = f"The likeliest state is {names[order[0]]}, at {belief[order[0]]:.0%}.{note}"
        context.want(self._output, self.action, Reason(text, likely))
        if self._seconds is not None:
            context.wake_at(context.now + self._seconds)
