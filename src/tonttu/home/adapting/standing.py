"""Leaving a thermostat where the adapter has set it, as it would stay after a person's press."""

from collections.abc import Hashable, Iterable
from typing import Any

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.adapting.targets import SetPoint, Target, set_point_sensor
from tonttu.home.history import UNAVAILABLE

_REPORT_S = 1  # By then all of a thermostat's report has come.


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
        elif event.name == target.heater:
            # To let go before the new mode's set point is heard would write the old one over it.
            context.wake_at(context.now + _REPORT_S, target.name)
        elif event.value != UNAVAILABLE:
            self._review(context, target, by_hand=event.cause is Cause.PERSON)

    def on_timer(self, context: Context, key: Hashable) -> None:
        self._review(context, self._targets[str(key)])

    def _review(self, context: Context, target: Target, *, by_hand: bool = False) -> None:
        if target.name not in self._standing:
            return
        is_lost = UNAVAILABLE in map(context.readings.get, (target.name, target.heater))
        stands = is_lost or target.read(context.readings) == self._standing[target.name][0]
        if by_hand or not stands:
            del self._standing[target.name]
            context.release(target.name)

    def _keep(self, context: Context, target: Target, value: float, why: str) -> None:
        self._standing[target.name] = value, why
        context.want(target.name, target.spell(value), Reason(why, source=target.source))
