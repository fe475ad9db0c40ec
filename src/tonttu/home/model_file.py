"""The model file: versioned JSON, checked as it is read."""

import json
from os import PathLike
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError
from scipy.sparse import csr_array

from tonttu.core import InputError, Limit, Place, TonttuError, read_text
from tonttu.home.config import ROOMS
from tonttu.home.habits.storage import StoredHabit
from tonttu.home.lighting.check import DARK_COSTS, TIMERS_S, Check
from tonttu.home.lighting.situations import SITUATIONS, Experience
from tonttu.home.model import Model
from tonttu.home.occupancy.chain import Chain, count_states, with_staying
from tonttu.home.occupancy.household import MOST_RESIDENTS, Household
from tonttu.home.occupancy.model import Occupancy, Summary
from tonttu.home.occupancy.sensors import LONGEST_HOLD_S, Sensor

VERSION = 1
_SIZE = Limit("bytes", 2**26)
_Chance = Annotated[float, Field(ge=0, le=1)]
_Index = Annotated[int, Field(ge=0)]
_Situation = Annotated[int, Field(ge=0, lt=SITUATIONS)]
_Total = NonNegativeFloat


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Chain(_Part):
    # (from, to, chances): one chance for the whole day, or one for each hour. Staying is the rest.
    moves: list[tuple[_Index, _Index, list[_Chance]]]
    fires: list[list[Annotated[float, Field(gt=0, lt=1)]]]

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

    def build(self, rooms: int, sensors: int) -> Chain:
        states = count_states(rooms)
        moves = np.zeros((24, states, states))
        for source, target, chances in self.moves:
            moves[:, source, target] = chances
        return Chain(with_staying(moves), np.reshape(self.fires, (states, sensors)))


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
            np.reshape(self.policies, (len(DARK_COSTS), 2)),
            np.reshape(self.timers, (len(DARK_COSTS), len(TIMERS_S), 2)),
            self.movements,
        )


class _File(_Part):
    format: Literal["tonttu model"] = "tonttu model"
    version: int = VERSION
    timezone: str
    told: dict[str, str]
    people: list[str]
    sensors: list[Sensor]
    false_alarms: list[Annotated[float, Field(gt=0, lt=1)]]
    residents: Annotated[int, Field(ge=1, le=MOST_RESIDENTS)]
    person: _Chain
    pet: _Chain | None
    rooms: Annotated[list[_Room], Field(min_length=1, max_length=ROOMS.most)]
    summary: Summary
    habits: dict[str, StoredHabit] = Field(default_factory=dict)

    def build(self) -> Model:
        rooms, sensors = self.rooms, len(self.sensors)
        for sensor in self.sensors:
            placed = sensor.rooms and set(sensor.rooms) <= set(range(len(rooms)))
            timed = all(0 <= s <= LONGEST_HOLD_S for s in (sensor.hold_s, sensor.blind_s))
            if not (placed and timed):
                raise ValueError(f"sensor {sensor.entity_id!r} has a wrong room or hold time")
        household = Household(
            self.residents,
            self.person.build(len(rooms), sensors),
            self.pet.build(len(rooms), sensors) if self.pet else None,
            np.array(self.false_alarms),
            np.reshape([room.awake for room in rooms], (len(rooms), count_states(len(rooms)))),
        )
        household.crowd()  # It checks the probabilities.
        names = tuple(room.name for room in rooms)
        return Model(
            self.timezone,
            self.told,
            Occupancy(names, tuple(self.sensors), tuple(self.people), household, self.summary),
            tuple(room.experience.build() for room in rooms),
            tuple(room.check() for room in rooms),
            {light: habit.build(names) for light, habit in self.habits.items()},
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
    return parse_model(read_text(path, limit=_SIZE), path)


def parse_model(text: str, path: str | PathLike[str]) -> Model:
    """Read a model file's text. Errors give `path` as their place."""
    again = "run 'tonttu learn' to make one"
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        place = Place(path, getattr(error, "lineno", None))
        raise InputError(f"is not a whole model file; {again}", place) from None
    if not isinstance(data, dict) or data.get("format") != "tonttu model":
        raise InputError(f"is not a model file; {again}", Place(path))
    if data.get("version") != VERSION:
        fault = f"has format version {data.get('version')!r}, and this release reads {VERSION}"
        raise InputError(f"{fault}; upgrade Tonttu, or {again}", Place(path))
    try:
        data = _File.model_validate(data)  # This frees the raw JSON, which is large.
        return data.build()
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (TonttuError, ValueError, IndexError) as error:
        fault = str(error)
    raise InputError(f"is a damaged model file ({fault}); {again}", Place(path))
