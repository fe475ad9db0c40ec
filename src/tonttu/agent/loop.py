"""The sense-think-act loop. It has no clock and does no I/O."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any

from tonttu.agent.arguments import several
from tonttu.agent.guard import Guard
from tonttu.agent.messages import Cause, Command, Event, Mode, Reason, Step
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

    def save(self) -> Any:
        """Return what must outlast a restart, as JSON data. Its timers are kept too.

        With None, even before `start`, it catches up on recent events after a restart instead.
        """
        return None

    def restore(self, context: "Context", saved: Any) -> None:  # noqa: B027
        """Take back what `save` gave, after `start`, and want again what it wanted."""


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
        return (self._agent._shown if self.in_shadow(output) else self._agent._values).get(output)

    def in_shadow(self, output: str, source: str = "") -> bool:
        """Tell whether commands to `output` are only shown, and not carried out."""
        return self._agent.mode(output, source) is Mode.SHADOW

    def want(self, output: str, value: Hashable, reason: Reason) -> None:
        """Want `output` at `value` from now until this decider wants otherwise or releases it."""
        agent = self._agent
        agent._wanted += 1
        wish = self._rank, -agent._wanted, value, reason  # Of one decider's, the latest wins.
        agent._wishes.setdefault(output, {})[self._rank, reason.source] = wish
        agent._unsettled[output] = None

    def send(self, output: str, value: Hashable, reason: Reason) -> None:
        """Command `output` once, whatever its value. If the guard stops that, it is not retried."""
        self._agent._one_offs.append(Command(self.now, output, value, reason, self.decider.name))

    def release(self, output: str, source: str | None = None) -> None:
        """Leave `output` to the others. Given a `source`, withdraw only its wish."""
        wishes = self._agent._wishes.get(output, {})
        for key in [key for key in wishes if key[0] == self._rank and source in (None, key[1])]:
            del wishes[key]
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


_Wish = tuple[int, int, Any, Reason]  # The least wins: rank, age, value and reason.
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
        self._modes: Mapping[str, Mode] = dict.fromkeys(several(shadow), Mode.SHADOW)
        self._other_sources: Mode | None = None
        self._values = dict(self.readings)  # Each output as last commanded or reported.
        self._shown = dict(self.readings)  # Each output as it would be, had all been carried out.
        ranked = sorted(deciders, key=lambda decider: -decider.priority)
        for decider in ranked:
            several(decider.inputs)
        self._contexts = [Context(self, decider, rank) for rank, decider in enumerate(ranked)]
        self._started: list[Context] = []
        self._listeners: dict[str, list[Context]] = {}
        self._timers: TimerQueue[tuple[int, Hashable]] = TimerQueue()
        self._events: deque[Event] = deque()
        self._wishes: dict[str, dict[tuple[int, str], _Wish]] = {}
        self._wanted = 0
        self._one_offs: list[Command] = []
        self._unsettled: dict[str, None] = {}  # A set that keeps its order.
        self._vetoed: dict[str, tuple[Hashable, str]] = {}

    def step(self, now: float, event: Event | None = None) -> Step:
        """Run the timers due by `now`, take in `event`, and return what to do now.

        Time never runs backwards for the deciders: an earlier `now` counts as the latest seen.
        A caller that wakes the agent late gets only the commands that are still wanted.
        """
        self._advance(now, event, self._contexts)
        return self._settle()

    def _advance(self, now: float, event: Event | None, contexts: list[Context]) -> None:
        if not math.isfinite(now):
            raise InputError(f"the time must be a finite number of seconds, not {now}")
        if self.now == -math.inf:
            self.now = now
            self._start(contexts)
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
            self.readings[name] = self._values[name] = event.value
            if name in self._wishes:
                self._unsettled[name] = None
            self._events.append(event)
            self._deliver()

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
        return wish[3] if (wish := self._winner(output)) else None

    def wish(self, output: str) -> Hashable:
        """Return the value of the wish that now wins `output`, or None."""
        return wish[2] if (wish := self._winner(output)) else None

    def obstacle(self, output: str) -> str:
        """Return why the guard keeps `output` from its wanted value, or ""."""
        return self._vetoed.get(output, (None, ""))[1]

    @property
    def deciders(self) -> list[Decider]:
        """The deciders, from the highest priority down."""
        return [context.decider for context in self._contexts]

    def mode(self, output: str, source: str = "") -> Mode:
        """Return how much is carried out of what `source` wants of `output`."""
        own = self._modes.get(source, self._other_sources) if source else None
        return own or self._modes.get(output, Mode.FULL)

    def set_modes(self, modes: Mapping[str, Mode], *, other_sources: Mode | None = None) -> None:
        """Give outputs and sources their modes. Any other output's is full."""
        self._modes, self._other_sources = dict(modes), other_sources
        self._unsettled.update(dict.fromkeys(self._wishes))

    def correct(self, output: str, value: Hashable) -> None:
        """Note that `output` is still at `value`, because a command to it had no effect."""
        self._values[output] = value
        if output in self._wishes:
            self._unsettled[output] = None

    def save(self) -> dict[str, Any]:
        """Return, by name, the state and timers of each decider that saves any."""
        saved: dict[int, Any] = {
            context._rank: {"state": state, "timers": []}
            for context in self._started
            if (state := context.decider.save()) is not None
        }
        for (rank, key), due in self._timers.pending() if saved else ():
            if rank in saved and isinstance(key, str | int | None):
                saved[rank]["timers"].append([key, due])
        return {self._contexts[rank].decider.name: own for rank, own in saved.items()}

    def catch_up(self, events: Iterable[tuple[float, Event]]) -> None:
        """Let the deciders that save nothing hear past events. Nothing is commanded."""
        forgetful = [context for context in self._contexts if context.decider.save() is None]
        for time, event in events:
            self._advance(time, event, forgetful)
            self._one_offs.clear()

    def resume(self, now: float, saved: Mapping[str, Any]) -> None:
        """Go on from `now` after `catch_up`, with what `save` gave. The next step is the first."""
        self._advance(now, None, [])
        self._one_offs.clear()
        waiting = [context for context in self._contexts if context not in self._started]
        self._start(waiting)
        for context in waiting:
            if own := saved.get(context.decider.name):
                for key, due in own["timers"]:
                    context.wake_at(due, key)
                context.decider.restore(context, own["state"])
        self._deliver()

    def _winner(self, output: str) -> _Wish | None:
        """Return the best wish that is not in shadow, or else the best."""
        return min(
            self._wishes.get(output, {}).values(),
            key=lambda wish: (self.mode(output, wish[3].source) is Mode.SHADOW, wish),
            default=None,
        )

    def _start(self, contexts: list[Context]) -> None:
        self._started = [c for c in self._contexts if c in contexts or c in self._started]
        self._listeners.clear()
        for context in contexts:
            context.decider.start(context)
        self._deliver()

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
                    for context in self._started
                    if context.decider.inputs is None or event.name in context.decider.inputs
                ]
            for context in listeners:
                context.decider.on_event(context, event)

    def _settle(self) -> Step:
        step = Step([], [], 0)
        for command in self._one_offs:
            shadow = not self.mode(command.output, command.reason.source).lets(command.value)
            command = command._replace(time=self.now, shadow=shadow)
            if veto := (self._guard.veto if shadow else self._guard.review)(command, self.readings):
                step.vetoes.append(veto)
            else:
                step.commands.append(command)
        self._one_offs.clear()
        if self._vetoed:  # The readings that caused a veto may have changed.
            self._unsettled.update(dict.fromkeys(self._vetoed))
        for output in self._unsettled:
            self._arbitrate(output, step)
        self._unsettled.clear()
        return Step(step.commands, step.vetoes, self._timers.next_due())

    def _arbitrate(self, output: str, step: Step) -> None:
        """Command the best wish that is not in shadow, and show the best if that is another."""
        earlier = self._vetoed.pop(output, None)
        wishes = sorted(self._wishes[output].values())
        for wish in wishes:
            mode = self.mode(output, wish[3].source)
            carried = mode.lets(wish[2])
            if carried or wish is wishes[0]:
                values = self._values if carried else self._shown
                if output not in values or values[output] != wish[2]:
                    self._command(output, wish, step, earlier, shadow=not carried)
                if carried and wish is wishes[0] and output not in self._vetoed:
                    self._shown[output] = wish[2]
            if mode is not Mode.SHADOW:
                return

    def _command(
        self, output: str, wish: _Wish, step: Step, earlier: object, *, shadow: bool
    ) -> None:
        rank, _, value, reason = wish
        name = self._contexts[rank].decider.name
        command = Command(self.now, output, value, reason, name, shadow)
        # What is only shown must not use up the rate of an output that is really commanded.
        counts = not shadow or self.mode(output) is Mode.SHADOW
        if veto := (self._guard.review if counts else self._guard.veto)(command, self.readings):
            self._vetoed[output] = value, veto.why
            if earlier != (value, veto.why):
                step.vetoes.append(veto)
            if veto.retry_at is not None and veto.retry_at > self.now:
                self._timers.set((_RETRY, output), veto.retry_at)
        else:
            (self._shown if shadow else self._values)[output] = value
            step.commands.append(command)
