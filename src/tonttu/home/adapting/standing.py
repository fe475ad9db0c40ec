"""Leaving a thermostat where the adapter has set it, as it would stay after a person's press."""

from collections.abc import Iterable
from typing import Any

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.adapting.targets import SetPoint, Target, set_point_sensor
from tonttu.home.history import UNAVAILABLE


class Standing(Decider):
    """Wants the adapter's latest set points until anybody or anything sets another.

    Without a wish, a thermostat would be handed back to the setting from before the adapter's.
    """

    priority = -1  # Below the thermostat's planner, which takes over if it is in control.

    def __init__(self, thermostats: Iterable[Target]) -> None:
        self._targets = {
            name: target
            for target in thermostats
            for name in (target.name, target.heater, set_point_sensor(target.name))
        }
        self.inputs = set(self._targets)
        self._standing: dict[str, tuple[float, str]] = {}  # Each value, and the reason for it.

    def save(self) -> Any:
        return self._standing

    def restore(self, context: Context, saved: Any) -> None:
        for name in saved.keys() & self._targets.keys():
            target, (value, why) = self._targets[name], saved[name]
            if target.read(context.readings) in (None, value):
                self._keep(context, target, value, why)

    def on_event(self, context: Context, event: Event) -> None:
        target = self._targets[event.name]
        if isinstance(event.value, SetPoint):
            self._keep(context, target, event.value.value, event.value.why)
        elif target.name in self._standing and event.value != UNAVAILABLE:
            value = target.read(context.readings)
            is_lost = UNAVAILABLE in map(context.readings.get, (target.name, target.heater))
            if event.cause is Cause.PERSON or not (
                is_lost or value == self._standing[target.name][0]
            ):
                del self._standing[target.name]
                context.release(target.name)

    def _keep(self, context: Context, target: Target, value: float, why: str) -> None:
        self._standing[target.name] = value, why
        context.want(target.name, target.spell(value), Reason(why, source=target.source))
