"""What rules know of time: their timers, and how often each rule has fired of late."""

import math
from collections import deque
from collections.abc import Callable

from tonttu.core import InputError, TimerQueue
from tonttu.rules.facts import Memory
from tonttu.rules.model import Rule
from tonttu.rules.templates import Template
from tonttu.rules.values import Value, single

NO_CLOCK = "timers and rate limits need the engine to have a clock"


class Timers:
    """A timer that falls due asserts `(timer-triggered NAME)`, which stays until it is set anew."""

    def __init__(self, memory: Memory, clock: Callable[[], float] | None) -> None:
        self.template = Template("timer-triggered", "MAIN", memory)
        self.template.used = True
        self.queue: TimerQueue[Value] = TimerQueue()
        self.firings: dict[str, deque[float]] = {}  # By the full name of a rule with a rate limit.
        self.in_use = False
        self._memory, self._clock = memory, clock

    def now(self) -> float:
        if self._clock is None:
            raise InputError(NO_CLOCK)
        return float(self._clock())

    def enable(self, name: Value, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise InputError(f"a timer cannot be set to {seconds} seconds")
        self.set(name, self.now() + seconds)

    def set(self, name: Value, due: float) -> None:
        self.disable(name)
        self.queue.set(single(name), due)
        self.in_use = True

    def disable(self, name: Value) -> None:
        self.queue.cancel(single(name))
        if fact := self.template.by_fields.get(((single(name),),)):
            self._memory.remove(fact)

    def is_triggered(self, name: Value) -> bool:
        return ((single(name),),) in self.template.by_fields

    def trigger_due(self) -> None:
        now = self.now()
        while due := self.queue.pop_due(now):
            self._memory.add(self.template, ((due[1],),))
        self.in_use = len(self.queue) > 0

    def admit(self, rule: Rule) -> bool:
        """Tell whether a rule may fire within its rate limit, and count the firing if so."""
        if rule.rate is None:
            return True
        (most, seconds), now = rule.rate, self.now()
        recent = self.firings.setdefault(rule.full_name, deque())
        while recent and recent[0] + seconds <= now:
            recent.popleft()
        if len(recent) >= most:
            return False
        recent.append(now)
        return True

    def clear(self) -> None:
        self.queue, self.in_use = TimerQueue(), False
        self.firings.clear()
