"""The model file: versioned JSON, checked as it is read."""

from contextlib import AbstractContextManager
from os import PathLike
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.sparse import csr_array

from tonttu.core import Limit
from tonttu.core.documents import Format
from tonttu.home.config import ROOMS
from tonttu.home.habits.storage import StoredHabit
from tonttu.home.lighting.check import DARK_COSTS, TIMERS_S, Check
from tonttu.home.lighting.situations import SITUATIONS, Experience
from tonttu.home.model import Model
from tonttu.home.occupancy.chain import Chain, Floats, count_states, with_staying
from tonttu.home.occupancy.household import MOST_RESIDENTS, Household
from tonttu.home.occupancy.model import Occupancy, Summary
from tonttu.home.occupancy.sensors import LONGEST_HOLD_S, Sensor

_NAME, _VERSION = "tonttu model", 1
_Chance = Annotated[float, Field(ge=0, le=1)]
_Index = Annotated[int, Field(ge=0)]
_Situation = Annotated[int, Field(ge=0, lt=SITUATIONS)]
_Total = Annotated[float, Field(ge=0, le=1e12)]
_Firing = Annotated[float, Field(ge=1e-12, le=0.999)]  # So that no reading is impossible.


def _shaped(values: list[Any], what: str, *shape: int) -> Floats:
    if np.array(values, object).shape != shape:
        raise ValueError(f"{what}: needs {' by '.join(map(str, shape))} numbers")
    return np.array(values)


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Chain(_Part):
    # (from, to, chances): one chance for the whole day, or one for each hour. Staying is the rest.
    moves: list[tuple[_Index, _Index, list[_Chance]]]
    fires: list[list[_Firing]]

    @classmethod
    def of(cls, chain: Chain) -> Self:
        edges = np.argwhere(chain.transitions.any(axis=0) & ~np.eye(len(chain.fires), dtype=bool))
        hourly = chain.transitions[:, edges[:, 0], edges[:, 1]].T.tolist()
        return cls(
            moves=[
                (source, target, chances if len(set(chances)) > 1 else chances[:1])
                for (source, target), chances in zip(edges.tolist(), hourly, strict=True)
            ],
            fires=chain.fires.tolist(),
        )

    def build(self, whose: str, states: int, sensors: int) -> Chain:
        fires = _shaped(self.fires, f"{whose}.fires", states, sensors)
        moves = np.zeros((24, states, states))
        for index, (source, target, chances) in enumerate(self.moves):
            if source == target or max(source, target) >= states or len(chances) not in (1, 24):
                raise ValueError(
                    f"{whose}.moves.{index}: needs two states below {states}, and 1 or 24 chances"
                )
            moves[:, source, target] = chances
        if (over := np.flatnonzero(moves.sum(axis=2).max(axis=0) > 1)).size:
            raise ValueError(f"{whose}.moves: those from state {over[0]} add up to over 1")
        return Chain(with_staying(moves), fires)


class _Experience(_Part):
    follows: list[tuple[_Situation, _Situation, Annotated[int, Field(ge=0, lt=2**31)]]]
    totals: list[tuple[_Situation, _Total, _Total, _Total, _Total]]

    @classmethod
    def of(cls, experience: Experience) -> Self:
        follows, met = experience.follows.tocoo(), np.flatnonzero(experience.totals.any(axis=1))
        return cls(
            follows=np.column_stack([*follows.coords, follows.data]).tolist(),
            totals=np.column_stack([met, experience.totals[met]]).tolist(),
        )

    def build(self) -> Experience:
        source, target, count = np.array(self.follows, np.int32).reshape(-1, 3).T
        totals = np.zeros((SITUATIONS, 4))
        for met, *sums in self.totals:
            totals[met] = sums
        follows = csr_array((count.astype(np.int64), (source, target)), (SITUATIONS, SITUATIONS))
        if (totals.max(axis=1) > 1.001 * follows.sum(axis=1)).any():
            raise ValueError("a room's chances add up to more than its ticks")
        return Experience(follows, totals)


class _Room(_Part):
    name: str
    awake: list[_Chance]
    experience: _Experience
    policies: list[tuple[_Total, _Total]]
    timers: list[list[tuple[_Total, _Total]]]
    movements: _Index

    def check(self) -> Check:
        return Check(
            _shaped(self.policies, f"the policies of {self.name!r}", len(DARK_COSTS), 2),
            _shaped(self.timers, f"the timers of {self.name!r}", len(DARK_COSTS), len(TIMERS_S), 2),
            self.movements,
        )


class _File(_Part):
    format: str = _NAME
    version: int = _VERSION
    timezone: str
    told: dict[str, str]
    people: list[str]
    sensors: Annotated[list[Sensor], Field(min_length=1)]
    false_alarms: list[_Firing]
    residents: Annotated[int, Field(ge=1, le=MOST_RESIDENTS)]
    person: _Chain
    pet: _Chain | None
    rooms: Annotated[list[_Room], Field(min_length=1, max_length=ROOMS.most)]
    summary: Summary
    habits: dict[str, StoredHabit] = Field(default_factory=dict)

    def build(self) -> Model:
        rooms, names = self.rooms, tuple(room.name for room in self.rooms)
        states, sensors = count_states(len(rooms)), len(self.sensors)
        if len(set(names)) < len(names) or set(names) != set(self.summary.rooms):
            raise ValueError("'rooms' and 'summary' must each name every room once")
        if not 0 < self.summary.days < 1e6:
            raise ValueError(f"summary.days: {self.summary.days} is not a history's length")
        for sensor in self.sensors:
            placed = sensor.rooms and set(sensor.rooms) <= set(range(len(rooms)))
            timed = all(0 <= s <= LONGEST_HOLD_S for s in (sensor.hold_s, sensor.blind_s))
            if not (placed and timed):
                raise ValueError(f"sensor {sensor.entity_id!r} has a wrong room or hold time")
        household = Household(
            self.residents,
            self.person.build("person", states, sensors),
            self.pet.build("pet", states, sensors) if self.pet else None,
            _shaped(self.false_alarms, "false_alarms", sensors),
            np.array([_shaped(room.awake, f"'awake' of {room.name!r}", states) for room in rooms]),
        )
        return Model(
            self.timezone,
            self.told,
            Occupancy(names, tuple(self.sensors), tuple(self.people), household, self.summary),
            tuple(room.experience.build() for room in rooms),
            tuple(room.check() for room in rooms),
            {light: habit.build(names) for light, habit in self.habits.items()},
        )


_FORMAT = Format(
    _NAME,
    optional=list(_File.model_fields),
    version=_VERSION,
    size=Limit("bytes", 2**26),
    way_out="run 'tonttu learn' to make one",
)


def model_text(model: Model) -> str:
    """Return the file's text. Reading it gives the same model, to the last digit."""
    occupancy, household = model.occupancy, model.occupancy.household
    parts = zip(occupancy.rooms, household.awake, model.experiences, model.checks, strict=True)
    return _File(
        timezone=model.timezone,
        told=model.told,
        people=list(occupancy.people),
        sensors=list(occupancy.sensors),
        false_alarms=household.false_alarms.tolist(),
        residents=household.residents,
        person=_Chain.of(household.person),
        pet=_Chain.of(household.pet) if household.pet else None,
        rooms=[
            _Room(
                name=name,
                awake=awake.tolist(),
                experience=_Experience.of(experience),
                policies=check.policies.tolist(),
                timers=check.timers.tolist(),
                movements=check.movements,
            )
            for name, awake, experience, check in parts
        ],
        summary=occupancy.summary,
        habits={light: StoredHabit.of(habit) for light, habit in model.habits.items()},
    ).model_dump_json()


def read_model(path: str | PathLike[str]) -> Model:
    """Read a file that `tonttu learn` wrote."""
    return _built(_FORMAT.read(path))


def parse_model(text: str, path: str | PathLike[str]) -> Model:
    """Read a model file's text. Errors give `path` as their place."""
    return _built(_FORMAT.parse(text, path))


def _built(opened: AbstractContextManager[dict[str, Any]]) -> Model:
    with opened as data:
        checked = _File.model_validate(data)
        data.clear()  # A large home's raw JSON takes much memory.
        return checked.build()
