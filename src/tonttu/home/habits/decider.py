"""The deciders that switch lights on as their habits say. Switching off is left to the others."""

from collections.abc import Callable, Hashable, Mapping

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.config import Home
from tonttu.home.habits.habit import LUX, SEEN, WANTED, Habit, Row, because, heeds_daylight
from tonttu.home.habits.levels import NEAR_PCT, dim_to, level_reading, percent
from tonttu.home.habits.moments import DaylightMeter, Watcher
from tonttu.home.history import OFF, ON
from tonttu.trees import Tree

Why = Callable[[str], Reason | None]
"""`Agent.why`: the reason of the wish that wins an output."""

_MARGIN = 1.3  # Daylight must pass a tree's limit by this much to put a light out, as clouds pass.
_WAVE_S = 30  # Movement this soon after a light went out shows that somebody had sat still.
_AFTER_S = 0.001  # By then a wish has been commanded, or has lost.


def habit_deciders(home: Home, habits: Mapping[str, Habit], why: Why) -> list[Decider]:
    """Return the deciders for the habits that are in use. They need a `TellingLighting`."""
    used = {light: habit for light, habit in habits.items() if habit.in_use}
    return [DaylightMeter(home), Habits(home, used, why), _InDaylight(used)] if used else []


def _despite_daylight(light: str) -> str:
    return f"Wish for {light} in daylight"


class Habits(Watcher):
    """Keeps an unlit light off in a room in use, until its tree says that it is wanted."""

    priority = 0.25  # Below the timers of a room whose sensors have failed.

    def __init__(self, home: Home, habits: Mapping[str, Habit], why: Why) -> None:
        self._habits, self._why = habits, why
        lights = {
            name: [x for x in room.lights if x in habits] for name, room in home.rooms.items()
        }
        self._lights = {name: own for name, own in lights.items() if own}
        super().__init__(home, self._lights)
        self._room_of = {light: name for name, own in self._lights.items() for light in own}
        self.inputs = {*self.inputs, *self._room_of}
        self._refused: set[str] = set()  # Switched off by a person in this stay.
        self._out_at: dict[str, float] = {}  # When a stay last ended with the light on.
        self._dimmings: dict[Hashable, tuple[str, Reason, int]] = {}  # By timer.

    def on_event(self, context: Context, event: Event) -> None:
        light, value, cause = event
        if (room := self._room_of.get(light)) is None:
            super().on_event(context, event)
        elif room not in self._stays or cause is Cause.AGENT or context.in_shadow(light):
            return
        elif value == ON:
            self._refused.discard(light)
            context.release(light)
        elif value == OFF and cause is Cause.PERSON:
            self._refused.add(light)
            context.publish(_despite_daylight(light), None)
            text = f"A person switched it off, and {room} has been in use ever since."
            context.want(light, OFF, Reason(text))

    def on_timer(self, context: Context, key: Hashable) -> None:
        if key not in self._dimmings:
            super().on_timer(context, key)
            return
        light, reason, level_pct = self._dimmings.pop(key)
        # Setting a level also lights a lamp, so it must not get past whatever stopped that.
        if context.value(light) == ON and self._why(light) == reason:
            context.send(light, dim_to(level_pct), reason)

    def on_moment(self, context: Context, room: str, row: Row, *, fresh: bool) -> None:
        for light in self._lights[room]:
            if light in self._refused:
                continue
            habit = self._habits[light]
            tree = habit.wanted.tree if habit.wanted else None
            if context.value(light) == ON:
                if tree and heeds_daylight(tree):
                    self._review_daylight(context, light, tree, row)
            elif tree and tree.predict_one(row) != WANTED and not self._waved(context, light, row):
                context.publish(_despite_daylight(light), None)
                context.want(light, OFF, _reason(room, tree, row))
            else:
                self._light(context, light, row)

    def on_leaving(self, context: Context, room: str) -> None:
        for light in self._lights[room]:
            if context.value(light) == ON:
                self._out_at[light] = context.now
            self._refused.discard(light)
            context.release(light)
            context.publish(_despite_daylight(light), None)

    def _waved(self, context: Context, light: str, row: Row) -> bool:
        return bool(row[SEEN]) and context.now < self._out_at.get(light, 0) + _WAVE_S

    def _light(self, context: Context, light: str, row: Row) -> None:
        habit, room = self._habits[light], self._room_of[light]
        reason = _reason(room, habit.wanted.tree if habit.wanted else None, row)
        if self._waved(context, light, row):
            reason = Reason(f"A sensor in {room} saw movement just after this light went out.")
        if habit.level:
            level_pct = habit.level.tree.predict_one(row)
            text = f"{reason.text} People set it to {level_pct}%{because(habit.level.tree, row)}."
            reason = reason._replace(text=text)
            now_pct = percent(context.readings.get(level_reading(light)))
            if now_pct is None or abs(now_pct - level_pct) > NEAR_PCT or context.in_shadow(light):
                self._dimmings[room, light] = light, reason, level_pct
                context.wake_at(context.now + _AFTER_S, (room, light))
        context.want(light, ON, reason)
        if habit.wanted and heeds_daylight(habit.wanted.tree):
            context.publish(_despite_daylight(light), reason.text)

    def _review_daylight(self, context: Context, light: str, tree: Tree, row: Row) -> None:
        lux, sensor = row[LUX], _despite_daylight(light)
        dimmer = {**row, LUX: lux / _MARGIN} if isinstance(lux, float) else row
        if tree.predict_one(row) == WANTED:
            if context.readings.get(sensor) is None:
                context.publish(sensor, _reason(self._room_of[light], tree, row).text)
        elif tree.predict_one(dimmer) != WANTED:
            context.publish(sensor, None)


class _InDaylight(Decider):
    """Carries a wish past `Daylight`, where people have shown how much daylight they need."""

    priority = 1.5

    def __init__(self, habits: Mapping[str, Habit]) -> None:
        self._lights = {_despite_daylight(light): light for light in habits}
        self.inputs = set(self._lights)

    @property
    def name(self) -> str:
        return "Habits in daylight"

    def on_event(self, context: Context, event: Event) -> None:
        if event.value is None:
            context.release(self._lights[event.name])
        else:
            context.want(self._lights[event.name], ON, Reason(str(event.value)))


def _reason(room: str, tree: Tree | None, row: Row) -> Reason:
    text = f"Somebody is probably in {room}"
    if tree is None:
        return Reason(f"{text}.")
    verb = "and people want" if tree.predict_one(row) == WANTED else "but people do without"
    return Reason(f"{text}, {verb} this light{because(tree, row)}.")
