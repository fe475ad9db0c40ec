"""The deciders that switch lights on, and keep them on, as their habits say."""

from collections.abc import Callable, Container, Hashable, Mapping
from typing import NamedTuple

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.config import Home
from tonttu.home.habits.habit import KEPT_S, LUX, SEEN, WANTED, Habit, Row, because, heeds_daylight
from tonttu.home.habits.levels import NEAR_PCT, dim_to, level_reading, percent
from tonttu.home.habits.moments import EVERY_S, SLEEPERS, DaylightMeter, Watcher, lux_sensor
from tonttu.home.history import OFF, ON
from tonttu.home.lighting.daylight import daylight_sensor
from tonttu.trees import Tree

Why = Callable[[str], Reason | None]
"""`Agent.why`: the reason of the wish that wins an output."""

_MARGIN = 1.3  # Daylight must pass a tree's limit by this much to put a light out, as clouds pass.
_WAVE_S = 30  # Movement this soon after a light went out shows that somebody had sat still.
_AFTER_S = 0.001  # By then a wish has been commanded, or has lost.


def habit_deciders(
    home: Home, habits: Mapping[str, Habit], why: Why, timed: Container[str]
) -> list[Decider]:
    """Return the deciders for the habits. They need a `TellingLighting`.

    They leave a room alone while it is among the `timed`, whose sensors have failed.
    """
    if not habits:
        return []
    return [DaylightMeter(home), Habits(home, habits, why, timed), _InDaylight(habits)]


def _despite_daylight(light: str) -> str:
    return f"Wish for {light} in daylight"


class _Dimming(NamedTuple):
    light: str


class _Keeping(NamedTuple):
    light: str
    until: float


class Habits(Watcher):
    """Keeps an unlit light off in a room in use, until its tree says that it is wanted.

    It also keeps a light as a person set it through that stay, and on where people leave it on.
    """

    priority = 0.25  # Below the timers of a room whose sensors have failed.

    def __init__(
        self, home: Home, habits: Mapping[str, Habit], why: Why, timed: Container[str]
    ) -> None:
        self._habits, self._why, self._timed = habits, why, timed
        lights = {
            name: [x for x in room.lights if x in habits] for name, room in home.rooms.items()
        }
        self._lights = {name: own for name, own in lights.items() if own}
        super().__init__(home, self._lights)
        self._room_of = {light: name for name, own in self._lights.items() for light in own}
        self.inputs = {*self.inputs, *self._room_of, SLEEPERS}
        self._sleepers: tuple[str, ...] = ()
        self._pressed: dict[str, Hashable] = {}  # As a person has left each in this stay.
        self._keepings: dict[str, _Keeping] = {}
        self._out_at: dict[str, float] = {}  # When a stay last ended with the light on.
        self._levels: dict[str, tuple[Reason, int]] = {}  # To be set once the light is on.

    def on_event(self, context: Context, event: Event) -> None:
        light, value, cause = event
        if isinstance(value, tuple) and event.name == SLEEPERS:
            self._sleepers = value
            for kept in [x for x in self._keepings if self._room_of[x] in value]:
                self._let_go(context, kept)
        elif (room := self._room_of.get(light)) is None:
            super().on_event(context, event)
        elif cause is Cause.AGENT:  # The switch-on may have had to wait.
            self._dim(context, light)
        elif value in (ON, OFF) and not context.in_shadow(light):
            self._let_go(context, light)
            if cause is Cause.PERSON and room in self._stays:
                self._pressed[light] = value
                text = f"A person switched it {value}, and {room} has been in use ever since."
                despite = value == context.readings.get(daylight_sensor(room)) == ON
                context.publish(_despite_daylight(light), text if despite else None)
                context.want(light, value, Reason(text))
            elif value != self._pressed.get(light, OFF):
                self._withdraw(context, light)

    def on_timer(self, context: Context, key: Hashable) -> None:
        if isinstance(key, _Keeping):
            if self.any_in_use(context) and context.now < key.until:
                context.wake_at(context.now + EVERY_S, key)
            else:
                self._let_go(context, key.light)
        elif isinstance(key, _Dimming):
            self._dim(context, key.light)
        else:
            super().on_timer(context, key)

    def on_moment(self, context: Context, room: str, row: Row, *, fresh: bool) -> None:
        for light in self._lights[room]:
            if row[SEEN]:
                self._let_go(context, light)
            if room in self._timed:
                self._withdraw(context, light)
                continue
            habit = self._habits[light]
            if (
                light in self._pressed
                or light in self._keepings
                or not (habit.wanted or habit.level)
            ):
                continue
            tree = habit.wanted.tree if habit.wanted else None
            if context.value(light) == ON:
                if tree and self._knows_daylight(context, room, tree):
                    self._review_daylight(context, light, tree, row)
                else:
                    context.publish(_despite_daylight(light), None)
            elif tree and tree.predict_one(row) != WANTED and not self._waved(context, light, row):
                context.publish(_despite_daylight(light), None)
                context.want(light, OFF, _reason(room, tree, row))
            else:
                self._light(context, light, row)

    def on_leaving(self, context: Context, room: str, row: Row) -> None:
        for light in self._lights[room]:
            if light in self._keepings:  # People were expected back, but did not come.
                continue
            self._withdraw(context, light)
            if context.value(light) != ON:
                continue
            self._out_at[light], kept = context.now, self._habits[light].kept
            left = row[SEEN] and room not in self._sleepers and self.any_in_use(context)
            if kept and left and kept.wants(row):
                text = f"People have left {room}, but they leave this light on"
                context.want(light, ON, Reason(f"{text}{because(kept.tree, row)}."))
                self._keepings[light] = keeping = _Keeping(light, context.now + KEPT_S)
                context.wake_at(context.now + EVERY_S, keeping)

    def _withdraw(self, context: Context, light: str) -> None:
        self._pressed.pop(light, None)
        context.release(light)
        context.publish(_despite_daylight(light), None)

    def _let_go(self, context: Context, light: str) -> None:
        """Stop keeping a light on, if that is being done."""
        if keeping := self._keepings.pop(light, None):
            context.cancel(keeping)
            context.release(light)

    def _dim(self, context: Context, light: str) -> None:
        if light in self._levels and context.value(light) == ON:
            reason, level_pct = self._levels.pop(light)
            # Setting a level also lights a lamp, so it must not get past whatever stopped that.
            if self._why(light) == reason:
                context.send(light, dim_to(level_pct), reason)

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
                self._levels[light] = reason, level_pct
                context.wake_at(context.now + _AFTER_S, _Dimming(light))
        context.want(light, ON, reason)
        if habit.wanted and self._knows_daylight(context, room, habit.wanted.tree):
            context.publish(_despite_daylight(light), reason.text)

    def _knows_daylight(self, context: Context, room: str, tree: Tree) -> bool:
        blind = LUX in tree.columns and context.readings.get(lux_sensor(room)) is None
        return heeds_daylight(tree) and not blind

    def _review_daylight(self, context: Context, light: str, tree: Tree, row: Row) -> None:
        sensor, dimmer = _despite_daylight(light), {**row, LUX: row[LUX] / _MARGIN}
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
