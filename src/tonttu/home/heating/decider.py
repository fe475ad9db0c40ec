"""The decider that sets one room's thermostat."""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tonttu.agent import Cause, Context, Decider, Event, Reason, idle_reason
from tonttu.home.config import Home
from tonttu.home.heating.limits import HOLD_S, LEAST_GAP_S
from tonttu.home.heating.model import (
    Behaviour,
    HeatingModel,
    RoomModel,
    served_rooms,
    tariff,
    usual_day,
)
from tonttu.home.heating.planning import USUAL_WEIGHTS, Wishes, build_day, choices_c
from tonttu.home.heating.routine import (
    LOOK_S,
    RECENT_S,
    SLOT_S,
    SLOTS,
    Situation,
    day_and_slot,
    presence,
    situation,
)
from tonttu.home.heating.settings import HEAT, SIGNS, Heating
from tonttu.home.heating.silence import STILL_S, Silence
from tonttu.home.heating.thermal import Floats, Tracker
from tonttu.home.heating.thermostat import Readings, Thermostat, number
from tonttu.home.heating.watch import Watch
from tonttu.home.history import ON, UNAVAILABLE
from tonttu.home.rules.facts import BELIEFS

_PLAN_S = 3 * 3600
_GRACE_S = 15 * 60  # For which a sensor may be unavailable.
_HOLIDAY_S = 30 * 3600
_WRITE_COST = 0.15  # In the plan's units. It grows as the day's writes are used up.
_SPARE_WRITES = 2  # Of the guard's daily number, for retries and for the ends of holds.
_SITUATIONS = (
    "Somebody is in {room}",
    "Somebody is asleep in {room}",
    "Nobody is in {room}",
    "Everybody is asleep, and not in {room}",
    "Nobody is at home",
)


class _Plan(NamedTuple):
    key: Hashable  # What it was made for.
    start: float
    levels: Floats
    costs: Floats  # (phases, situations, levels, settings)


class Warming(Decider):
    """Wants the set point with the least expected cost of energy and discomfort.

    It wants nothing, and publishes why, unless it can trust its model and its sensors. Whatever
    the model says, it asks for nothing beyond a degree past comfort.
    """

    def __init__(
        self,
        home: Home,
        heating: Heating,
        room: str,
        model: RoomModel | None,
        weights: Sequence[float] = USUAL_WEIGHTS,
    ) -> None:
        self.room, self.model, self._weights = room, model, weights
        self._zone, self._heating = home.zone, heating
        self.thermostat = Thermostat(heating, heating.rooms[room])
        self._output = self.thermostat.zone.set_point
        self._served = served_rooms(home, heating, room)
        self._label = room if len(self._served) == 1 else "its rooms"
        motion = (home.rooms[x].motion + home.rooms[x].presence for x in self._served)
        self._motion = [sensors for sensors in motion if sensors]
        self._prices = tariff(home, heating)[1]
        self._silence = Silence(home, model.patience if model else {})
        self._left_at: float | None = None  # When a person made a setting that is to stand.
        self.inputs = {BELIEFS, *self.thermostat.names, *self._silence.rooms}
        self._watch = Watch()
        self._plan: _Plan | None = None
        self._presence, self._recent = np.array([1.0, 0, 1, 0]), np.array([1.0, 0, 1, 0])
        self._heard_at = self._settled_at = 0.0
        self._since: dict[str, float] = {}  # When each of several things last held.
        self._writes = deque[float](maxlen=heating.writes_per_day)
        self._wanted: float | None = None
        self._reading = math.nan

    @property
    def name(self) -> str:
        return f"Heating {self.room}"

    def start(self, context: Context) -> None:
        self._heard_at, self._settled_at = context.now, context.now + LOOK_S
        self._since = dict.fromkeys(["changed", "read", "sensed", "home"], context.now)
        self._silence.moved_at = context.now
        self._hear(context)
        context.wake_at(context.now)

    def save(self) -> Any:
        return {
            "since": self._since,
            "at": self._heard_at,
            "recent": self._recent.tolist(),
            "writes": list(self._writes),
            "wanted": self._wanted,
            "reading": None if math.isnan(self._reading) else self._reading,
            "watch": self._watch.save(),
            "silence": self._silence.save(),
            "left at": self._left_at,
        }

    def restore(self, context: Context, saved: Any) -> None:
        # After a stop, or a jump of the clock, what was saved says little of the room.
        self._writes.extend(time for time in saved["writes"] if time <= context.now)
        if "silence" in saved:
            self._silence.restore(context.now, saved["silence"])
            self._left_at = saved["left at"] and min(saved["left at"], context.now)
        if 0 <= context.now - saved["at"] <= SLOT_S:
            self._since, self._recent = dict(saved["since"]), np.array(saved["recent"])
            self._wanted, self._reading = saved["wanted"], saved["reading"] or math.nan
            self._watch.restore(saved["watch"])
            self._settled_at = 0
        self.on_timer(context, None)

    def on_event(self, context: Context, event: Event) -> None:
        if room := self._silence.rooms.get(event.name):
            if event.value == ON:
                self._moved(context.now, room)
            return
        if event.name == self._output:
            self._was_set(context, event)
        self._hear(context)
        if event.name in (self.thermostat.zone.thermostat, *self.thermostat.facts):
            context.wake_at(context.now + 1)  # The rest of the same report comes first.

    def on_timer(self, context: Context, key: Hashable) -> None:
        self._hear(context)
        context.wake_at((context.now // LOOK_S + 1) * LOOK_S)
        mode = str(context.readings.get(self.thermostat.zone.thermostat, UNAVAILABLE))
        behaviour = self.model.modes.get(mode) if self.model else None
        if mode == UNAVAILABLE and context.now - self._since["read"] < _GRACE_S and self._wanted:
            # Letting go would cost two writes for each short loss of the connection.
            context.want(self._output, f"{self._wanted:g}", Reason("It was the last plan."))
            return
        if behaviour:
            self._watch.advance(context.now, mode, behaviour, self._zone)
        fault = self._fault(context, mode, behaviour)
        context.publish(idle_reason(self._output), fault and f"Tonttu leaves it alone: {fault}.")
        if fault or not behaviour:
            self._wanted = None
            context.release(self._output)
        else:
            self._decide(context, mode, behaviour)

    def facts(self, readings: Readings) -> list[str]:
        """Return sentences on what it plans by, in the thermostat's unit."""
        thermostat, mode = self.thermostat, str(readings.get(self.thermostat.zone.thermostat))
        if not (self.model and (behaviour := self.model.modes.get(mode))):
            return []
        unit, (low, high) = thermostat.unit(readings), thermostat.span(readings)
        wishes = [unit.spell(SIGNS[mode] * x) for x in behaviour.wishes(thermostat.zone, mode)]
        trial = np.multiply(
            [behaviour.trial.error_3h, behaviour.trial.unchanged_3h], unit.per_kelvin
        )
        return [
            "Comfort is {}, sleep {}, and the deepest setback {}.".format(*wishes),
            f"Forecasts for three hours ahead were out by {trial[0]:.1f} {unit}, where assuming "
            f"no change was out by {trial[1]:.1f} {unit}.",
            f"It is never set under {low:.3g} or over {high:.3g} {unit}, nor more than "
            f"{self._heating.writes_per_day} times a day.",
        ]

    def _moved(self, now: float, room: str) -> None:
        self._silence.moved(now, room)
        if room in self._served and self._left_at and now > self._left_at + HOLD_S:
            self._left_at = None

    def _was_set(self, context: Context, event: Event) -> None:
        """Count others' writes against the guard's allowance, and see what a person means.

        A setting past the setback is for a holiday or a closed room. One in a home that seems
        empty is for coming back, or shows that the sensors are dead.
        """
        now, mode = context.now, str(context.readings.get(self.thermostat.zone.thermostat))
        if event.cause is Cause.AGENT and number(event.value) != self._wanted:
            self._writes.append(now)
        behaviour = self.model.modes.get(mode) if self.model else None
        if event.cause is Cause.PERSON and behaviour:
            setting = SIGNS[mode] * self.thermostat.sample(context.readings).set_point
            is_past = setting < behaviour.wishes(self.thermostat.zone, mode).setback - 0.4
            self._left_at = now if is_past or now - self._silence.moved_at > STILL_S else None

    def _hear(self, context: Context) -> None:
        now, readings = context.now, context.readings
        kept = math.exp((self._heard_at - now) / RECENT_S)
        self._recent = kept * self._recent + (1 - kept) * self._presence
        self._heard_at = now
        if isinstance(rooms := readings.get(BELIEFS), tuple) and rooms:
            awake, asleep = np.transpose([room[3:5] for room in rooms])
            self._presence = presence(
                awake, asleep, np.array([x[0] in self._served for x in rooms])
            )
        if now < self._settled_at:  # There is no past to average over yet.
            self._recent = self._presence
        sample = self.thermostat.sample(readings)
        self._watch.hear(now, sample)
        is_read = math.isfinite(sample.temperature + sample.set_point)
        holds = {
            "changed": is_read and sample.temperature != self._reading,
            "read": is_read,
            "sensed": all(any(readings.get(x) != UNAVAILABLE for x in own) for own in self._motion),
            "home": situation(self._recent) != Situation.AWAY,
        }
        self._since |= {key: now for key, held in holds.items() if held}
        self._reading = sample.temperature if is_read else self._reading

    def _fault(self, context: Context, mode: str, behaviour: Behaviour | None) -> str:
        """Say why the thermostat is better left at its owner's setting, or return ""."""
        ago = {key: context.now - time for key, time in self._since.items()}
        if mode == UNAVAILABLE:
            return "it cannot be reached"
        if mode not in SIGNS:
            return f"it is {mode}, and only the modes heat and cool are planned for"
        if not (self.model and behaviour):
            return self.model.faults[mode] if self.model else "the room has not been learned yet"
        if not self.model.moves:
            return "it needs 3 days of motion, to know when the room is used"
        if ago["read"] > _GRACE_S or self._watch.state is None:
            return "its temperature or its set point cannot be read"
        if ago["changed"] > 3600 * self._heating.stale_hours:
            return f"its temperature has not changed for {self._heating.stale_hours:g} hours"
        if ago["sensed"] > _GRACE_S:
            return "its motion sensors are unavailable"
        if doubt := self._silence.fault(context.now, context.readings):
            return doubt
        if self._left_at:
            return "a person's setting stands until the room is next used"
        return "the room is not doing what was forecast" if self._watch.is_lost(context.now) else ""

    def _decide(self, context: Context, mode: str, behaviour: Behaviour) -> None:
        now, sign, readings = context.now, SIGNS[mode], context.readings
        unit, wishes = self.thermostat.unit(readings), behaviour.wishes(self.thermostat.zone, mode)
        choices = choices_c(wishes, stores=bool(np.ptp(self._prices)))
        settings = sorted({self.thermostat.setting(sign * x, readings) for x in choices})[::sign]
        set_points = sign * unit.to_celsius(np.array(settings))
        key = mode, tuple(settings)
        if not (self._plan and self._plan.key == key and now < self._plan.start + _PLAN_S):
            self._plan = self._make_plan(key, now, behaviour, wishes, set_points)
        met = Situation(int(situation(self._recent)))
        costs = self._look_up(self._plan, now + 3600 * behaviour.response.lag_h, met)
        on_holiday = now - self._since["home"] > _HOLIDAY_S
        if on_holiday:
            costs = np.arange(len(settings), dtype=float)
        chosen = self._choose(
            now, settings, costs, int(np.abs(set_points - wishes.comfort).argmin())
        )
        if settings[chosen] != self._wanted:
            self._wanted = settings[chosen]
            self._writes.append(now)
        why = _purpose(mode, met, set_points[chosen], wishes, self._watch.coming())
        opening = "Nobody has been home for over a day" if on_holiday else _SITUATIONS[met]
        text = f"{opening.format(room=self._label)}, and it is {unit.spell(self._reading)}. {why}"
        chances = dict(zip(("awake", "asleep"), self._recent[:2].round(2).tolist(), strict=True))
        shown = {
            f"{x:g}": round(cost, 2)
            for x, cost in zip(settings, (costs - costs.min()).tolist(), strict=True)
        }
        context.want(self._output, f"{self._wanted:g}", Reason(text, chances, shown))

    def _make_plan(
        self, key: Hashable, now: float, behaviour: Behaviour, wishes: Wishes, set_points: Floats
    ) -> _Plan:
        assert self.model is not None
        start = now // SLOT_S * SLOT_S
        phases = [day_and_slot(start + phase * SLOT_S, self._zone) for phase in range(SLOTS)]
        outlook = self._watch.outlook(behaviour)
        day = build_day(
            behaviour.response,
            self.model.routine,
            phases,
            self._prices,
            outlook,
            wishes,
            set_points,
            spacing=0.25,
        )
        return _Plan(key, start, day.levels, day.costs(self._weights))

    def _look_up(self, plan: _Plan, time: float, met: Situation) -> Floats:
        """Return each setting's cost, between the two nearest phases and levels."""
        phase, later = divmod((time - plan.start) / SLOT_S, 1)
        both = (1 - later) * plan.costs[int(phase), met] + later * plan.costs[int(phase) + 1, met]
        return np.array([np.interp(self._watch.coming(), plan.levels, x) for x in both.T])

    def _choose(self, now: float, settings: list[float], costs: Floats, comfort: int) -> int:
        """Return the best setting, or the present one unless a change is worth a write."""
        budget = self._heating.writes_per_day - _SPARE_WRITES
        used = sum(now - time < 86_400 for time in self._writes) / budget
        # The day's last write may stand for hours, so it is one that is safe to be left at.
        is_last = used >= 1 - 1.5 / budget
        if self._wanted not in settings:
            upward = costs[0] > costs.min() + 0.01
            return comfort if is_last else _furthest(costs, _WRITE_COST / 3, comfort, upward=upward)
        present = settings.index(self._wanted)
        if self._writes and now - self._writes[-1] < LEAST_GAP_S:
            return present
        if is_last:
            return comfort
        price = _WRITE_COST / (1 - used) ** 2
        if costs[present] <= costs.min() + price:
            return present
        return _furthest(costs, price / 3, comfort, upward=bool(costs.argmin() > present))


def _furthest(costs: Floats, slack: float, comfort: int, *, upward: bool) -> int:
    """Of the settings that do nearly the best for now, return the one that will last longest."""
    good = np.flatnonzero(costs <= costs.min() + slack)
    return int(good[good <= max(comfort, good[0])][-1] if upward else good[0])


def warm_up(model: HeatingModel) -> None:
    """Have Numba load or compile its kernels, so that no event waits for that."""
    for room in model.rooms.values():
        for behaviour in room.modes.values() if room.moves else ():
            comfort = behaviour.comfort
            Tracker(behaviour.response, comfort).step(np.zeros(2), comfort)
            usual_day(room, behaviour, Wishes(*[comfort] * 3), np.ones(SLOTS)).costs(USUAL_WEIGHTS)
            return


def _purpose(mode: str, met: Situation, set_point: float, wishes: Wishes, air: float) -> str:
    heat, warm = ("heat", "warm") if mode == HEAT else ("cool", "cool")
    if set_point > wishes.comfort + 0.4:
        return f"It is made extra {warm} while that is cheap."
    if met is Situation.HERE:
        at_comfort = set_point > wishes.comfort - 0.4
        return (
            "It is kept comfortable." if at_comfort else "Full comfort is not worth its cost now."
        )
    if met is Situation.ASLEEP and set_point < wishes.sleep + 0.4:
        return "It is set for sleep."
    if set_point > max(air - 0.5, wishes.setback + 0.4):
        return f"It is pre-{heat}ed, as somebody may soon be up in it."
    return f"It is set back, as there is time to {warm} it before it is likely to be needed."
