"""The decider that does what people would do next, by Active LeZi and Q-learning."""

from collections.abc import Hashable
from datetime import datetime
from typing import Any

from tonttu.agent import Cause, Context, Decider, Event, Reason, idle_reason
from tonttu.home.adapting.chooser import Choice, Chooser
from tonttu.home.adapting.moves import Moves
from tonttu.home.adapting.targets import Level, SetPoint, Target, set_point_sensor, targets_of
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.learning import ActiveLeZi

_QUIET_MIN = (5, 40)  # After so long with no other event, the quiet is one.
_LATELY_S, _USED_S = 3600, 8 * 3600
_PARTS = ("night",) * 5 + ("morning",) * 6 + ("midday",) * 5 + ("evening",) * 7 + ("night",)


class Adapter(Decider):
    """Sets each of the home's targets when Q-learning says that it saves a press.

    Its events are moves, changes of the listed binary sensors, and wanted changes of targets. A
    state is a target's value, the latest event and whether the target has been used lately, with
    two of: the predicted event, the target that last changed, the part of the day, and of the week.
    It saves nothing: it starts from `to_data`'s, and learns from the events after `until`.
    """

    priority = 1.75  # Above the other learners, and below the household's rules.

    def __init__(self, home: Home) -> None:
        self.targets = {target.name: target for target in targets_of(home)}
        self.choosers = {name: Chooser(target.watts) for name, target in self.targets.items()}
        self.until = 0.0
        self._zone, self._moves = home.zone, Moves(home)
        self._cues = {x for x in home.sensors if x.startswith("binary_sensor.")}
        self.inputs = {*self._moves.rooms, *self._cues, *self.targets}
        self._lezi = ActiveLeZi(max_order=5, max_nodes=2000)
        self._values: dict[str, Hashable] = {}

    def start(self, context: Context) -> None:
        for target in self.targets.values():
            self._tell(context, target)

    def on_event(self, context: Context, event: Event) -> None:
        name, value, cause = event
        before, self._values[name] = self._values.get(name), value
        if name in self.targets:
            self._changed(
                context, self.targets[name], value.cause if isinstance(value, Level) else cause
            )
        elif room := self._moves.entered(event):
            self._step(context, f"motion in {room}")
        elif name in self._cues and {before, value} == {ON, OFF}:
            self._step(context, f"{name} {value}")

    def on_timer(self, context: Context, key: Hashable) -> None:
        if isinstance(key, str):
            context.release(key)
        else:
            if key == _QUIET_MIN[-1]:
                self._moves.room = None  # The next motion is news wherever it is, as on waking.
            self._step(context, f"{key} min of quiet", is_quiet=True)

    def to_data(self) -> dict[str, Any]:
        """Return all that it has learned, as JSON data."""
        choosers = {name: chooser.to_data() for name, chooser in self.choosers.items()}
        return {"lezi": self._lezi.to_data(), "choosers": choosers}

    def take(self, data: dict[str, Any], until: float) -> None:
        """Go on from what `to_data` gave at `until`."""
        self._lezi, self.until = ActiveLeZi.from_data(data["lezi"]), until
        for name in self.choosers.keys() & data["choosers"].keys():
            self.choosers[name].take(data["choosers"][name])

    def _changed(self, context: Context, target: Target, cause: Cause) -> None:
        chooser, value = self.choosers[target.name], target.read(context.readings)
        if cause is Cause.PERSON:
            context.release(target.name)
        if value is None or context.now <= self.until:
            return
        if cause is Cause.PERSON or (cause is Cause.AGENT and chooser.chose(context.now, value)):
            chooser.changed(context.now, value, by_hand=cause is Cause.PERSON)
            self._step(context, f"{target.name} {value}", changed=target.name)

    def _step(
        self, context: Context, event: str, *, changed: str = "", is_quiet: bool = False
    ) -> None:
        now = context.now
        if now <= self.until:
            return
        for minutes in () if is_quiet else _QUIET_MIN:
            context.wake_at(now + 60 * minutes, minutes)
        self._lezi.update(event)
        clock, expected = datetime.fromtimestamp(now, self._zone), self._lezi.predict()
        part, week = _PARTS[clock.hour], "weekend" if clock.weekday() >= 5 else "weekday"
        used_s, latest = max((chooser.used_s, name) for name, chooser in self.choosers.items())
        latest = latest if now - used_s < _LATELY_S else ""
        for name, target in self.targets.items():
            if (value := target.read(context.readings)) is None:
                context.release(name)
                continue
            chooser = self.choosers[name]
            used = now - chooser.used_s < _USED_S
            views = [(part, week), (part, latest), (expected, latest)]
            choice = chooser.choose(now, [(event, used, *view) for view in views], value)
            self._tell(context, target)
            if choice and chooser.account.pays and name != changed:
                text = (
                    f"After {event} on a {week} {part}, with {expected} expected next, "
                    f"people have wanted it {'at ' * target.is_number}{choice.value}."
                )
                self._set(context, target, choice, text)

    def _set(self, context: Context, target: Target, choice: Choice, text: str) -> None:
        costs = {action: -worth for action, worth in choice.worth.items()}
        reason = Reason(text, costs=costs, source=target.source)
        if target.room:
            context.publish(
                set_point_sensor(target.room), SetPoint(float(choice.value), text, context.now)
            )
        else:
            context.want(target.name, choice.value, reason)
            context.wake_at(context.now + target.stands_s, target.name)

    def _tell(self, context: Context, target: Target) -> None:
        if target.is_number:  # The thermostat's planner and the regulator speak for their own.
            return
        account = self.choosers[target.name].account
        text = (
            f"Lately its learner has foreseen {account.gained:.0f} presses, and been wrong "
            f"{account.lost:.0f} times, so it {'is in use' if account.pays else 'stays off'}."
        )
        context.publish(idle_reason(target.name), f"Nothing has a wish for it. {text}")
