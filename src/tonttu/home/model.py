"""Everything that is learned from a home's history, and the learning of it."""

import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tonttu.agent import Cause
from tonttu.core import InputError
from tonttu.home.config import Home
from tonttu.home.habits.habit import Habit
from tonttu.home.history import History
from tonttu.home.lighting.check import RECENT_DAYS, Check, check_room
from tonttu.home.lighting.situations import Experience, Met, Tally
from tonttu.home.occupancy.doubt import room_misses
from tonttu.home.occupancy.model import Occupancy, learn_occupancy
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import Ticks, as_found, sensed_rooms, sensors_of, with_timing

_LEAST_DAYS = 1 / 24
_OCCUPANCY_WORK = 0.7  # Its share of the time that learning takes.
# What followed corrects a belief that was too sure. It is noisy too, so it gets only this weight.
_HINDSIGHT, _HINDSIGHT_DAYS = 0.7, 60


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """A home's occupancy, each sensed room's experience and check on itself, and its habits."""

    timezone: str
    told: dict[str, str]  # What `home.toml` said of each setting that learning heeds.
    occupancy: Occupancy
    experiences: tuple[Experience, ...]
    checks: tuple[Check, ...]
    habits: Mapping[str, Habit] = field(default_factory=dict)  # Of the lights that people press.

    def habits_at(self, dark_cost: float) -> dict[str, Habit]:
        """Return each light's habit, as it is followed at a dark cost."""
        return {light: habit.at(dark_cost) for light, habit in self.habits.items()}

    def timers_s(self, dark_cost: float) -> dict[str, float]:
        """Return the rooms that fall back to a timer at this dark cost, with its seconds."""
        found = (check.better_timer_s(dark_cost) for check in self.checks)
        return {name: s for name, s in zip(self.occupancy.rooms, found, strict=True) if s}

    def describe(self, dark_cost: float) -> str:
        """Say in a sentence or two who lives here, and what runs on timers or on habits."""
        household = self.occupancy.household
        who = "one resident" if household.residents == 1 else f"{household.residents} residents"
        text = f"The model follows {who}{', a pet' if household.pet else ''} and any guest."
        if timers := self.timers_s(dark_cost):
            listed = ", ".join(f"{name} ({seconds / 60:g} min)" for name, seconds in timers.items())
            text += f" It has done no better than a timer, so one runs, in: {listed}."
        if followed := [x for x, habit in self.habits_at(dark_cost).items() if habit.in_use]:
            text += f" Switching on follows what presses have shown for: {', '.join(followed)}."
        return text

    def check_fits(self, home: Home) -> None:
        """Raise `InputError` unless `home` has the rooms, sensors and clock that were learned."""
        rooms, again = self.occupancy.rooms, "run 'tonttu learn' again"
        if home.timezone != self.timezone:
            raise InputError(f"was learned in {self.timezone}, not {home.timezone}; {again}")
        if odd := set(rooms) ^ set(sensed_rooms(home)):
            raise InputError(f"was learned with other rooms ({min(odd)!r} differs); {again}")
        learned, listed = (
            {(sensor.entity_id, sensor.rooms, sensor.kind == "doors") for sensor in sensors}
            for sensors in (self.occupancy.sensors, sensors_of(home, rooms))
        )
        if odd := {entity_id for entity_id, *_ in learned ^ listed}:
            raise InputError(f"was learned with other sensors ({min(odd)!r} differs); {again}")
        for key, value in _told(home).items():
            if self.told.get(key) != value:
                raise InputError(f"was learned with another value of {key!r}; {again}")


def _told(home: Home) -> dict[str, str]:
    sleep = {name: room.sleep for name, room in home.rooms.items() if room.sleep is not None}
    settings = {
        "residents": home.residents,
        "pets": home.pets,
        "people": sorted(home.people),
        "sleep": sorted(sleep.items()),
        "presence": sorted(radar for room in home.rooms.values() for radar in room.presence),
    }
    return {key: json.dumps(value) for key, value in settings.items()}


def learn(
    history: History, home: Home, *, progress: Callable[[float], None] | None = None
) -> Model:
    """Learn a home from its sensors' history, with no labels. `progress` gets the share done."""
    report = progress or (lambda share: None)
    names = sensed_rooms(home)
    if not names:
        raise InputError(
            "no room has a 'motion' or 'presence' sensor, so there is nothing to learn"
        )
    sensors = tuple(as_found(sensor, history) for sensor in sensors_of(home, names))
    past = Past(history, sensors, home)
    if past.days < _LEAST_DAYS:
        raise InputError("has under an hour of the rooms' motion to learn from; a week is best")
    sensors = tuple(map(with_timing, sensors, past.spans))
    days = [past.read(sensors, *piece) for piece in past.pieces()]
    believed = home.model_copy(update={"people": tuple(past.people)})
    occupancy = learn_occupancy(
        days, sensors, believed, lambda done: report(_OCCUPANCY_WORK * done)
    )

    experiences, checks = _experience(
        occupancy, days, lambda done: report(_OCCUPANCY_WORK + (1 - _OCCUPANCY_WORK) * done)
    )
    model = Model(home.timezone, _told(home), occupancy, experiences, checks)
    return with_habits(model, history, home)


def with_habits(model: Model, history: History, home: Home) -> Model:
    """Return the model with the habits that `history` shows. A light with no presses keeps its."""
    if not (history.causes == Cause.PERSON).any():
        return model
    from tonttu.home.habits.learning import learn_habits  # It runs deciders, which need a `Model`.

    return replace(model, habits={**model.habits, **learn_habits(history, home, model)})


def _experience(
    occupancy: Occupancy, days: Sequence[Ticks], progress: Callable[[float], None]
) -> tuple[tuple[Experience, ...], tuple[Check, ...]]:
    """Return what each room's situations turned out to hold, and its check on itself."""
    tally = Tally(room_misses(occupancy.household.person, occupancy.sensors))
    recent = deque[list[Met]](maxlen=RECENT_DAYS)
    looks = occupancy.look_back(days[-_HINDSIGHT_DAYS:])
    for done, (day, chances) in enumerate(zip(days, occupancy.follow(days), strict=True), 1):
        judged = chances
        if done > len(days) - _HINDSIGHT_DAYS:
            judged = chances + _HINDSIGHT * (next(looks) - chances)
        recent.append(tally.add(chances, judged, day.held))
        progress(done / len(days))
    experiences, pet = tally.experiences(), bool(occupancy.household.pet)
    rooms = zip(experiences, zip(*recent, strict=True), strict=True)
    return experiences, tuple(check_room(*room, pet=pet) for room in rooms)
