"""The decider that does what people would do next, by Active LeZi and Q-learning."""

from collections.abc import Hashable
from typing import Any

from tonttu.agent import Cause, Context, Decider, Event, Reason, idle_reason
from tonttu.home.adapting.chooser import Chooser
from tonttu.home.adapting.experience import Worth
from tonttu.home.adapting.moves import Moves
from tonttu.home.adapting.situation import Surroundings
from tonttu.home.adapting.targets import Level, SetPoint, Target, set_point_sensor, targets_of
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON

_STAY_S = 8  # Somebody who has moved no further by then was not passing through.
_QUIET_MIN = (5, 40)  # After so long with no other event, the quiet is one.


class Adapter(Decider):
    """Sets each of the home's targets when Q-learning says that it saves a press.

    Its events are moves, stays, spells of quiet, changes of the listed binary sensors, and wanted
    changes of targets. It saves nothing: it starts from `to_data`'s, and learns from the events
    after `until`.
    """

    priority = 1.75  # Above the other learners, and below the household's rules.

    def __init__(self, home: Home) -> None:
        self.targets = {target.name: target for target in targets_of(home)}
        self.choosers = {name: Chooser(target.watts) for name, target in self.targets.items()}
        self.until = 0.0
        self._moves, self._surroundings = Moves(home), Surroundings(home.zone)
        self._cues = {x for x in home.sensors if x.startswith("binary_sensor.")}
        self.inputs = {*self._moves.rooms, *self._cues, *self.targets}
        self._values: dict[str, Hashable] = {}

    def start(self, context: Context) -> None:
        for target in self.targets.values():
            self._tell(context, target)

    def on_event(self, context: Context, event: Event) -> None:
        name, value, cause = event
        before, self._values[name] = self._values.get(name), value
        if target := self.targets.get(name):
            self._changed(
                context, target, before, value.cause if isinstance(value, Level) else cause
            )
        elif (room := self._moves.entered(event)) and context.now > self.until:
            self._surroundings.moved(context.now, room)
            context.wake_at(context.now + _STAY_S)
            self._step(context, f"motion in {room}")
        elif name in self._cues and {before, value} == {ON, OFF}:
            self._step(context, f"{name} {value}")

    def on_timer(self, context: Context, key: Hashable) -> None:
        if isinstance(key, str):
            context.release(key)
        elif key is None:
            self._step(context, f"a stay in {self._moves.room}", is_quiet=True)
        else:
            if key == _QUIET_MIN[-1]:
                self._moves.room = None  # The next motion is news wherever it is, as on waking.
            self._step(context, f"{key} min of quiet", is_quiet=True)

    def to_data(self) -> dict[str, Any]:
        """Return all that it has learned."""
        choosers = {name: chooser.to_data() for name, chooser in self.choosers.items()}
        return {"surroundings": self._surroundings.to_data(), "choosers": choosers}

    def take(self, data: dict[str, Any], until: float) -> None:
        """Go on from what `to_data` gave at `until`."""
        self._surroundings.take(data["surroundings"])
        self.until = until
        for name in self.choosers.keys() & data["choosers"].keys():
            self.choosers[name].take(data["choosers"][name])

    def _changed(self, context: Context, target: Target, earlier: Hashable, cause: Cause) -> None:
        now, chooser, by_hand = context.now, self.choosers[target.name], cause is Cause.PERSON
        value = target.read(context.readings)
        before = target.read({**context.readings, target.name: earlier})
        if by_hand:
            context.release(target.name)
        if value is None or before in (None, value) or now <= self.until:
            return
        if by_hand or (cause is Cause.AGENT and chooser.chose(value)):
            chooser.changed(now, before, value, by_hand=by_hand)
            event = target.describe(before, value)
            self._surroundings.changed(now, event)
            self._step(context, event, changed=target.name)

    def _step(
        self, context: Context, event: str, *, changed: str = "", is_quiet: bool = False
    ) -> None:
        now = context.now
        if now <= self.until:
            return
        for minutes in () if is_quiet else _QUIET_MIN:
            context.wake_at(now + 60 * minutes, minutes)
        situation = self._surroundings.after(now, event)
        for name, target in self.targets.items():
            if (value := target.read(context.readings)) is None:
                context.release(name)
            elif name != changed:
                worth = self.choosers[name].choose(now, event, situation, value)
                self._tell(context, target)
                if worth and self.choosers[name].account.pays:
                    self._set(context, target, worth, event)

    def _set(self, context: Context, target: Target, worth: Worth, event: str) -> None:
        value = target.spell(worth.value)
        text = (
            f"After {event}, at times like this, people have wanted it "
            f"{'at ' * target.is_number}{value}."
        )
        if target.is_number:
            context.publish(set_point_sensor(target.name), SetPoint(worth.value, text, context.now))
        if not target.room:
            costs = {"do nothing": -round(worth.wait, 2), value: -round(worth.change, 2)}
            context.want(target.name, value, Reason(text, costs=costs, source=target.source))
            context.wake_at(context.now + target.stands_s, target.name)

    def _tell(self, context: Context, target: Target) -> None:
        if target.is_number:  # The thermostat's planner and the regulator speak for their own.
            return
        account = self.choosers[target.name].account
        text = (
            f"Lately its learner has foreseen {account.gained:.0f} presses, and been wrong "
            f"{account.lost:.0f} times, which is {'' if account.pays else 'not '}enough to act on."
        )
        context.publish(idle_reason(target.name), f"Nothing has a wish for it. {text}")
