"""Internal sensors: values that an agent derives from events and the time."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo

from tonttu.agent.arguments import duration, several
from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Event
from tonttu.core import InputError


class Recently(Decider):
    """Publishes `name` as "on" while a source has `value`, and for `seconds` afterwards."""

    def __init__(
        self, name: str, sources: Iterable[str], *, seconds: float, value: Hashable = "on"
    ) -> None:
        self.inputs: Collection[str] = frozenset(several(sources))
        self._sensor, self._seconds, self._value = name, duration(seconds), value
        self._active: set[str] = set()

    def start(self, context: Context) -> None:
        self._active = {name for name in self.inputs if context.readings.get(name) == self._value}
        context.publish(self._sensor, "on" if self._active else "off")

    def on_event(self, context: Context, event: Event) -> None:
        if event.value == self._value:
            self._active.add(event.name)
            context.cancel()
            context.publish(self._sensor, "on")
        elif event.name in self._active:
            self._active.remove(event.name)
            if not self._active:
                context.wake_at(context.now + self._seconds)

    def on_timer(self, context: Context, key: Hashable) -> None:
        context.publish(self._sensor, "off")


class Schedule(Decider):
    """Publishes `name` as "on" from `begin` to `end` by the wall clock, and "off" otherwise.

    The agent's time is taken as Unix time. A span that passes midnight belongs to the day on
    which it begins, and Monday is weekday 0. A time that the clocks repeat counts the first
    time; one that they skip comes as much later as the clocks jumped.
    """

    inputs = ()

    def __init__(
        self,
        name: str,
        begin: time,
        end: time,
        *,
        timezone: tzinfo = UTC,
        weekdays: Iterable[int] = range(7),
    ) -> None:
        self._sensor, self._begin, self._end, self._zone = name, begin, end, timezone
        self._weekdays = frozenset(weekdays)
        if not self._weekdays or not self._weekdays <= set(range(7)):
            raise InputError(f"schedule {name!r} needs weekdays from 0 (Monday) to 6 (Sunday)")

    def start(self, context: Context) -> None:
        self.on_timer(context, None)

    def on_event(self, context: Context, event: Event) -> None:
        """A schedule hears no events."""

    def on_timer(self, context: Context, key: Hashable) -> None:
        now = context.now
        begin, end = next(span for span in self._spans(now) if span[1] > now)
        context.publish(self._sensor, "on" if begin <= now else "off")
        context.wake_at(end if begin <= now else begin)

    def _spans(self, now: float) -> Iterator[tuple[float, float]]:
        day = datetime.fromtimestamp(now, self._zone).date() - timedelta(days=1)
        length = timedelta(days=self._end <= self._begin)
        while True:
            if day.weekday() in self._weekdays:
                yield (
                    datetime.combine(day, self._begin, self._zone).timestamp(),
                    datetime.combine(day + length, self._end, self._zone).timestamp(),
                )
            day += timedelta(days=1)
