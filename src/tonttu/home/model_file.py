"""The model file: versioned JSON, checked as it is read."""

import json
from os import PathLike
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError
from scipy.sparse import csr_array

from tonttu.core import InputError, Limit, Place, TonttuError, read_text
from tonttu.home.config import ROOMS
from tonttu.home.lighting.situations import SITUATIONS, Experience
from tonttu.home.model import Model
from tonttu.home.occupancy.chain import Chain, count_states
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
    sensors: list[_Index]
    # (from, to, chances): one chance for the whole day, or one for each hour. Staying is the rest.
    moves: list[tuple[_Index, _Index, list[_Chance]]]
    fires: list[list[Annotated[float, Field(gt=0, lt=1)]]]
    awake: list[list[_Chance]]

    @classmethod
    def of(cls, chain: Chain) -> Self:
        edges = np.argwhere(chain.transitions.any(axis=0) & ~np.eye(len(chain.fires), dtype=bool))
        hourly = chain.transitions[:, edges[:, 0], edges[:, 1]].T.tolist()
        return cls(
            sensors=list(chain.sensors),
            moves=[
                (source, target, chances if len(set(chances)) > 1 else chances[:1])
                for (source, target), chances in zip(edges.tolist(), hourly, strict=True)
            ],
            fires=chain.fires.tolist(),
            awake=chain.awake.tolist(),
        )

    def build(self, rooms: int, sensors: int) -> Chain:
        states = count_states(rooms)
        moves = np.zeros((24, states, states))
        for source, target, chances in self.moves:
            moves[:, source, target] = chances
        chain = Chain.of_moves(
            tuple(np.arange(sensors)[self.sensors].tolist()),
            moves,
            np.reshape(self.fires, (states, len(self.sensors))),
            np.reshape(self.awake, (rooms, states)),
        )
        chain.hmm()  # It checks the probabilities.
        return chain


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
        return Experience(csr_array((count, (source, target)), (SITUATIONS, SITUATIONS)), totals)


class _Room(_Part):
    name: str
    chain: _Chain
    alone: _Experience
    several: _Experience


class _File(_Part):
    format: Literal["tonttu model"] = "tonttu model"
    version: int = VERSION
    timezone: str
    sensors: list[Sensor]
    whole: _Chain
    rooms: Annotated[list[_Room], Field(min_length=1, max_length=ROOMS.most)]
    summary: Summary

    def build(self) -> Model:
        rooms, sensors = self.rooms, len(self.sensors)
        for sensor in self.sensors:
            placed = sensor.rooms and set(sensor.rooms) <= set(range(len(rooms)))
            if not (placed and 0 <= sensor.hold_s <= LONGEST_HOLD_S):
                raise ValueError(f"sensor {sensor.entity_id!r} has a wrong room or hold time")
        occupancy = Occupancy(
            tuple(room.name for room in rooms),
            tuple(self.sensors),
            self.whole.build(len(rooms), sensors),
            tuple(room.chain.build(1, sensors) for room in rooms),
            self.summary,
        )
        alone, several = zip(*((r.alone.build(), r.several.build()) for r in rooms), strict=True)
        return Model(self.timezone, occupancy, alone, several)


def model_text(model: Model) -> str:
    """Return the file's text. Reading it gives the same model, to the last digit."""
    occupancy = model.occupancy
    parts = zip(occupancy.rooms, occupancy.each, model.alone, model.several, strict=True)
    return _File(
        timezone=model.timezone,
        sensors=list(occupancy.sensors),
        whole=_Chain.of(occupancy.whole),
        rooms=[
            _Room(
                name=name,
                chain=_Chain.of(chain),
                alone=_Experience.of(alone),
                several=_Experience.of(several),
            )
            for name, chain, alone, several in parts
        ],
        summary=occupancy.summary,
    ).model_dump_json()


def read_model(path: str | PathLike[str]) -> Model:
    """Read a file that `tonttu learn` wrote."""
    text, again = read_text(path, limit=_SIZE), "run 'tonttu learn' to make one"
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
        return _File.model_validate(data).build()
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (TonttuError, ValueError, IndexError) as error:
        fault = str(error)
    raise InputError(f"is a damaged model file ({fault}); {again}", Place(path))
