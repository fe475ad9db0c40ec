"""Plain motion timers, for rooms whose sensors have failed and for a home that is not learned."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tonttu.agent import Cause, Context, Decider, Event, Reason
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON
from tonttu.home.model import Model
from tonttu.home.occupancy.sensors import sensed_rooms, sensors_of
from tonttu.home.occupancy.uses import Use, use_of

UNLEARNED_S, FAULTY_S = 15 * 60, 30 * 60  # The timers.
_LOST_S = 300  # A sensor may be unavailable for this long.
_SILENT_DAYS = 7  # Days on which other sensors saw movement, so that a holiday does not count.
_SILENT = f"has seen no movement for over {_SILENT_DAYS} days"
_NIGHT = (22, 8)


@dataclass(slots=True)
class _Watch:
    """One sensor. Being unavailable for a while does not show that it has come unstuck."""

    on_since: float | None = None
    lost_since: float | None = None
    last_day: int = 0


class Fallback(Decider):
    """Watches the sensors, and runs a room on a timer while half or more of its own are faulty.

    With no model, every room runs on one. A timer cannot tell turning over from getting up, so it
    lights no bedroom at night.
    """

    priority = 0.5

    def __init__(self, home: Home, model: Model | None) -> None:
        names = sensed_rooms(home)
        known = model.occupancy.sensors if model else sensors_of(home, names)
        sensors = [sensor for sensor in known if sensor.kind != "doors"]
        self._zone, self._learned = home.zone, model is not None
        self._rooms = {name: home.rooms[name] for name in names}
        self._stuck_s = {sensor.entity_id: sensor.stuck_s for sensor in sensors}
        self._watches = {sensor.entity_id: _Watch() for sensor in sensors}
        self._room_of = {
            entity: name
            for name, room in self._rooms.items()
            for entity in room.motion + room.presence + room.lights
        }
        self.inputs = set(self._room_of)
        self._bedrooms = {name for name in names if _is_bedroom(name, home, model)}
        self.faults: dict[str, str] = {}  # What is wrong, by sensor.
        self.timed: dict[str, float] = {}  # When each timed room was last known to be in use.
        self._day = self._days = 0  # The last day with movement, and how many there have been.
        self._check_at = math.inf

    def start(self, context: Context) -> None:
        for sensor in self._watches.keys() & context.readings.keys():
            self._note(context.now, sensor, context.readings[sensor])
        self.on_timer(context, None)

    def save(self) -> Any:
        watches = {
            name: (x.on_since, x.lost_since, x.last_day) for name, x in self._watches.items()
        }
        return {"watches": watches, "timed": self.timed, "days": [self._day, self._days]}

    def restore(self, context: Context, saved: Any) -> None:
        self._day, self._days = saved["days"]
        for sensor in self._watches:
            self._watches[sensor] = _Watch(*saved["watches"].get(sensor, (None, None, self._days)))
            if sensor in context.readings:
                self._note(context.now, sensor, context.readings[sensor])
        self.on_timer(context, None)
        for name in [name for name in self.timed if name in saved["timed"]]:
            self.timed[name] = min(saved["timed"][name], context.now)
            self._switch(context, name)

    def on_event(self, context: Context, event: Event) -> None:
        entity, value, cause = event
        name = self._room_of[entity]
        if entity not in self._watches:
            by_others = cause in (Cause.PERSON, Cause.AUTOMATION) and not context.in_shadow(entity)
            if name in self.timed and value == ON and by_others:
                self.timed[name] = context.now
                self._switch(context, name)
            return
        moved = value == ON or self._watches[entity].on_since is not None
        days = self._days
        self._note(context.now, entity, value)
        if days != self._days:
            self._check(context, context.now)
        elif value != OFF:
            self._check(context, min(self._deadlines(entity, context.now), default=math.inf))
        if entity in self.faults:
            moved = value == ON
            self._judge(context, name)
        if name in self.timed and moved and entity not in self.faults:
            self.timed[name] = context.now
            self._switch(context, name)

    def on_timer(self, context: Context, key: Hashable) -> None:
        if key is None:
            for name in self._rooms:
                self._judge(context, name)
            self._check_at = math.inf
            coming = (
                due for sensor in self._watches for due in self._deadlines(sensor, context.now)
            )
            self._check(context, min(coming, default=math.inf))
        elif key in self.timed:
            self._switch(context, str(key))

    def _deadlines(self, sensor: str, now: float) -> Iterator[float]:
        """Yield the coming times at which a sensor is faulty if it stays as it is."""
        watch = self._watches[sensor]
        for since, most_s in (watch.on_since, self._stuck_s[sensor]), (watch.lost_since, _LOST_S):
            if since is not None and since + most_s > now:
                yield since + most_s

    def _check(self, context: Context, time: float) -> None:
        if time < self._check_at:
            self._check_at = time
            context.wake_at(time)

    def _note(self, now: float, sensor: str, value: Hashable) -> None:
        watch = self._watches[sensor]
        if value == ON:
            if (day := int(now // 86_400)) != self._day:
                self._day, self._days = day, self._days + 1
            watch.lost_since, watch.last_day = None, self._days
            if watch.on_since is None or watch.on_since > now:
                watch.on_since = now
        elif value == OFF:
            watch.on_since = watch.lost_since = None
        elif watch.lost_since is None:
            watch.lost_since = now

    def _fault(self, now: float, sensor: str) -> str:
        watch = self._watches[sensor]
        if watch.lost_since is not None and now >= watch.lost_since + _LOST_S:
            return "is unavailable"
        if watch.on_since is not None and now >= watch.on_since + self._stuck_s[sensor]:
            return f"is stuck: it has been on for over {self._stuck_s[sensor] / 3600:g} hours"
        if watch.on_since is None and self._days - watch.last_day > _SILENT_DAYS:
            return _SILENT
        return ""

    def _judge(self, context: Context, name: str) -> None:
        room, faulty, changed = self._rooms[name], 0, False
        for sensor in (sensors := room.motion + room.presence):
            changed |= (fault := self._fault(context.now, sensor)) != self.faults.pop(sensor, "")
            if fault:
                self.faults[sensor], faulty = fault, faulty + 1
        if self._learned and 2 * faulty < len(sensors):
            if self.timed.pop(name, None) is not None:
                for light in room.lights:
                    context.release(light)
        elif name not in self.timed or changed:
            lit = any(context.value(light) == ON for light in room.lights)
            self.timed.setdefault(name, context.now if lit else 0)
            self._switch(context, name)

    def _switch(self, context: Context, name: str) -> None:
        room, now = self._rooms[name], context.now
        sensors = room.motion + room.presence
        faults = [f"{sensor} {self.faults[sensor]}" for sensor in sensors if sensor in self.faults]
        if any(context.readings.get(x) == ON and x not in self.faults for x in sensors):
            self.timed[name] = now
        seconds = FAULTY_S if faults else UNLEARNED_S
        lit = now < (off_at := self.timed[name] + seconds)
        cause = faults[0] if faults else "the home is not learned yet"
        text = f"A {seconds // 60} min timer runs {name}, since {cause}. "
        text += "The room was in use in that time." if lit else "Nobody was seen in that time."
        night = not _NIGHT[1] <= datetime.fromtimestamp(now, self._zone).hour < _NIGHT[0]
        # The model can still tell from the rooms around that somebody has come past a dead sensor.
        inferred = self._learned and all(fault.endswith(_SILENT) for fault in faults)
        for light in room.lights:
            if inferred and not lit:
                context.release(light)
            elif lit and night and name in self._bedrooms and context.value(light) != ON:
                context.want(light, OFF, Reason(f"{text} A timer lights no bedroom at night."))
            else:
                context.want(light, ON if lit else OFF, Reason(text))
        if lit:
            context.wake_at(off_at, name)


def _is_bedroom(name: str, home: Home, model: Model | None) -> bool:
    if (stated := home.rooms[name].sleep) is not None:
        return stated
    return model.occupancy.summary.rooms[name].asleep_h > 1 if model else use_of(name) is Use.BED
