"""Deciders that many agents need."""

from collections.abc import Callable, Collection, Hashable, Iterable

from tonttu.agent.arguments import duration, several
from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Cause, Event, Reason


class Reflex(Decider):
    """Makes a decider of any function, such as a policy's lookup or a classifier's prediction.

    `choose` gets the latest value of each of `inputs` (None before its first), whenever one is
    reported. It returns a value for `output` and a reason, or None to leave it to others.
    """

    def __init__(
        self,
        output: str,
        inputs: Iterable[str],
        choose: Callable[..., tuple[Hashable, Reason | str] | None],
        *,
        priority: float = 0,
    ) -> None:
        self.inputs: Collection[str] = tuple(several(inputs))
        self.priority = priority
        self._output, self._choose = output, choose

    def on_event(self, context: Context, event: Event) -> None:
        choice = self._choose(*map(context.readings.get, self.inputs))
        if choice is None:
            context.release(self._output)
        else:
            value, reason = choice
            context.want(self._output, value, Reason(reason) if isinstance(reason, str) else reason)


class Hold(Decider):
    """Keeps an output as a person set it, for `seconds`, ahead of every other decider."""

    priority = float("inf")

    def __init__(self, outputs: Iterable[str], *, seconds: float) -> None:
        self.inputs = frozenset(several(outputs))
        self._seconds = duration(seconds)

    def on_event(self, context: Context, event: Event) -> None:
        if event.cause is Cause.PERSON:
            text = f"A person set it to {event.value}, which holds for {self._seconds / 60:g} min."
            context.want(event.name, event.value, Reason(text))
            context.wake_at(context.now + self._seconds, event.name)

    def on_timer(self, context: Context, key: Hashable) -> None:
        context.release(str(key))
