"""The sense-think-act loop. It has no clock and does no I/O."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from tonttu.agent.arguments import several
from tonttu.agent.guard import Guard
from tonttu.agent.messages import Cause, Command, Event, Reason, Step, Veto
from tonttu.core import InputError, Limit, TimerQueue

CHAIN = Limit(
    "internal events and timers at one instant", 10_000, "some of them set each other off for ever"
)


class Decider(ABC):
    """Any technique that senses or decides. It acts only through its `Context`.

    Where several want one output, the highest `priority` wins, and then the first declared.
    """

    priority: float = 0
    inputs: Collection[str] | None = None  # The names it hears about; None means all.

    @property
    def name(self) -> str:
        """What commands give as their `decider`."""
        return type(self).__name__

    def start(self, context: "Context") -> None:  # noqa: B027
        """Prepare, at the time of the agent's first step."""

    @abstractmethod
    def on_event(self, context: "Context", event: Event) -> None:
        """React to a new value of one of `inputs`."""

    def on_timer(self, context: "Context", key: Hashable) -> None:  # noqa: B027
        """React to a timer that was set with `context.wake_at`."""


class Context:
    """One decider's view of its agent: the time, the latest readings, and ways to act."""

    __slots__ = ("_agent", "_rank", "decider", "readings")

    def __init__(self, agent: "Agent", decider: Decider, rank: int) -> None:
        self._agent = agent
        self._rank = rank
        self.decider = decider
        self.readings: Mapping[str, Hashable] = agent.readings

    @property
    def now(self) -> float:
        """The present time in seconds."""
        return self._agent.now

    def value(self, output: str) -> Hashable:
        """Return an output's value as last commanded or reported, or None if it is not known."""
        return self._agent._values.get(output)

    def in_shadow(self, output: str) -> bool:
        """Tell whether commands to `output` are only shown, and not carried out."""
        return output in self._agent._shadow

    def want(self, output: str, value: Hashable, reason: Reason) -> None:
        """Want `output` at `value` from now until this decider wants otherwise or releases it."""
        self._agent._wishes.setdefault(output, {})[self._rank] = value, reason
        self._agent._unsettled[output] = None

    def release(self, output: str) -> None:
        """Leave `output` to the other deciders."""
        if self._agent._wishes.get(output, {}).pop(self._rank, None):
            self._agent._unsettled[output] = None

    def publish(self, name: str, value: Hashable) -> None:
        """Set an internal sensor. If its value changes, deciders hear of it as an event."""
        readings = self._agent.readings
        if name not in readings or readings[name] != value:
            readings[name] = value
            self._agent._events.append(Event(name, value, Cause.AGENT))

    def wake_at(self, time: float, key: Hashable = None) -> None:
        """Start or move this decider's timer `key`."""
        self._agent._timers.set((self._rank, key), time)

    def cancel(self, key: Hashable = None) -> None:
        """Stop this decider's timer `key`."""
        self._agent._timers.cancel((self._rank, key))


_RETRY = -1  # The rank that owns the timers of vetoed commands.


class Agent:
    """Turns events into guarded commands, each with its reason.

    A command is sent when the winning wish for an output differs from the output's value.
    `initial` gives the values that are known at the start. Commands to the outputs in `shadow`
    are not carried out, so events from those devices do not count as the outputs' values.

    >>> from tonttu.agent import Recently, Reflex
    >>> agent = Agent(
    ...     [
    ...         Recently("busy", ["motion"], seconds=300),
    ...         Reflex("lamp", ["busy"], lambda busy: (busy, f"Recent motion is {busy}.")),
    ...     ],
    ...     Guard({"lamp": ["on", "off"]}),
    ...     initial={"lamp": "off"},
    ... )
    >>> for command in agent.run([(10, Event("motion", "on")), (12, Event("motion", "off"))], 999):
    ...     print(command.time, command.value, command.reason)
    10 on Recent motion is on.
    312 off Recent motion is off.
    """

    def __init__(
        self,
        deciders: Iterable[Decider],
        guard: Guard,
        *,
        initial: Mapping[str, Hashable] | None = None,
        shadow: Collection[str] = (),
    ) -> None:
        self.now = -math.inf
        self.readings: dict[str, Hashable] = dict(initial or {})
        self._guard = guard
        self._shadow = frozenset(several(shadow))
        self._values = dict(self.readings)  # Each output as last commanded or reported.
        ranked = sorted(deciders, key=lambda decider: -decider.priority)
        for decider in ranked:
            several(decider.inputs)
        self._contexts = [Context(self, decider, rank) for rank, decider in enumerate(ranked)]
        self._listeners: dict[str, list[Context]] = {}
        self._timers: TimerQueue[tuple[int, Hashable]] = TimerQueue()
        self._events: deque[Event] = deque()
        self._wishes: dict[str, dict[int, tuple[Hashable, Reason]]] = {}
        self._unsettled: dict[str, None] = {}  # A set that keeps its order.
        self._vetoed: dict[str, tuple[Hashable, str]] = {}

    def step(self, now: float, event: Event | None = None) -> Step:
        """Run the timers due by `now`, take in `event`, and return what to do now.

        Time never runs backwards for the deciders: an earlier `now` counts as the latest seen.
        A caller that wakes the agent late gets only the commands that are still wanted.
        """
        if not math.isfinite(now):
            raise InputError(f"the time must be a finite number of seconds, not {now}")
        if self.now == -math.inf:
            self.now = now
            for context in self._contexts:
                context.decider.start(context)
            self._deliver()
        chain = 0
        while timer := self._timers.pop_due(now):
            due, (rank, key) = timer
            if due > self.now:
                self.now, chain = due, 0
            CHAIN.check(chain := chain + 1)
            if rank == _RETRY:
                self._unsettled[str(key)] = None
            else:
                context = self._contexts[rank]
                context.decider.on_timer(context, key)
                self._deliver()
        if now > self.now:
            self.now = now
        if event is not None:
            name = event.name
            self.readings[name] = event.value
            if name not in self._shadow:
                self._values[name] = event.value
                if name in self._wishes:
                    self._unsettled[name] = None
            self._events.append(event)
            self._deliver()
        return self._settle()

    def run(
        self, events: Iterable[tuple[float, Event]], until: float = -math.inf
    ) -> Iterator[Command]:
        """Feed recorded (time, event) pairs, waking on time between them and up to `until`."""
        wake_at = self._timers.next_due()
        for time, event in events:
            while wake_at < time:
                commands, _, wake_at = self.step(wake_at)
                yield from commands
            commands, _, wake_at = self.step(time, event)
            yield from commands
        while wake_at <= until and wake_at < math.inf:
            commands, _, wake_at = self.step(wake_at)
            yield from commands

    def why(self, output: str) -> Reason | None:
        """Return the reason of the wish that now wins `output`, if any decider wants it."""
        wishes = self._wishes.get(output)
        return wishes[min(wishes)][1] if wishes else None

    def _deliver(self) -> None:
        events, chain = self._events, 0
        while events:
            if (chain := chain + 1) > CHAIN.most:
                events.clear()
                CHAIN.check(chain)
            event = events.popleft()
            listeners = self._listeners.get(event.name)
            if listeners is None:
                listeners = self._listeners[event.name] = [
                    context
                    for context in self._contexts
                    if context.decider.inputs is None or event.name in context.decider.inputs
                ]
            for context in listeners:
                context.decider.on_event(context, event)

    def _settle(self) -> Step:
        commands: list[Command] = []
        vetoes: list[Veto] = []
        if self._vetoed:  # The readings that caused a veto may have changed.
            self._unsettled.update(dict.fromkeys(self._vetoed))
        for output in self._unsettled:
            earlier = self._vetoed.pop(output, None)
            if not (wishes := self._wishes[output]):
                continue
            rank = min(wishes)
            value, reason = wishes[rank]
            if output in self._values and self._values[output] == value:
                continue
            command = Command(self.now, output, value, reason, self._contexts[rank].decider.name)
            if veto := self._guard.review(command, self.readings):
                self._vetoed[output] = value, veto.why
                if earlier != (value, veto.why):
                    vetoes.append(veto)
                if veto.retry_at is not None and veto.retry_at > self.now:
                    self._timers.set((_RETRY, output), veto.retry_at)
            else:
                self._values[output] = value
                commands.append(command)
        self._unsettled.clear()
        return Step(commands, vetoes, self._timers.next_due())
