"""How far the unlit stays in a room were people's, and not a pet's, a vacuum's or a curtain's.

A motion sensor cannot tell, but only people press. So a stay has a witness if somebody pressed a
light in another room just as it began. The stays in which the light was wanted show what share of
people's stays have one, as in learning from positive and unlabelled data (Elkan and Noto, 2008).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.agent import Cause
from tonttu.home.config import Home
from tonttu.home.habits.examples import Example
from tonttu.home.history import History
from tonttu.home.occupancy.household import AWAKE
from tonttu.home.occupancy.model import Occupancy
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import TICK_S

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

_NEAR_S = 20
_OTHER_TIMES_S = np.r_[-600:0:120, 120:601:120]  # A press this far off is a coincidence.
_LEAST_SHARE = 0.25  # One witness speaks for four stays at most.
_THERE = 0.6  # The chance, in hindsight, that somebody is awake in the room.


class Testimony(NamedTuple):
    """What is known of who made the examples."""

    people: Floats  # (examples,): how many stays of people each is known to stand for
    inside: Floats  # The same, leaving out those who were only glimpsed through a door.
    share: float  # Of people's stays, those that have a witness.


class Witnesses:
    """A history's presses, and when somebody was awake in each room."""

    def __init__(self, history: History, home: Home, occupancy: Occupancy) -> None:
        pressed = history.causes == Cause.PERSON
        self._presses: dict[str, Floats] = {}  # Outside each room.
        for room in occupancy.rooms:
            others = {x for name, other in home.rooms.items() if name != room for x in other.lights}
            outside = np.array([name in others for name in history.entity_ids], bool)
            self._presses[room] = history.times[pressed & outside[history.entities]]

        past = Past(history, occupancy.sensors, home)
        pieces = list(past.pieces())
        found: list[list[Floats]] = [[np.empty(0)] for _ in occupancy.rooms]
        looks = occupancy.look_back(past.read(occupancy.sensors, *piece) for piece in pieces)
        for (first, _), chances in zip(pieces, looks, strict=True):
            for own, there in zip(found, (chances[:, AWAKE] > _THERE).T, strict=True):
                own.append(TICK_S * (first + np.flatnonzero(there)).astype(float))
        self._awake = dict(zip(occupancy.rooms, map(np.concatenate, found), strict=True))

    def testimony(self, room: str, examples: Sequence[Example]) -> Testimony:
        """Return what is known of the examples of arriving in a room."""
        presses, times = self._presses[room], np.array([x.begin for x in examples])
        wanted = np.array([x.wanted for x in examples], bool)
        # Daylight keeps a light off anyway, so that needs no proof.
        doubtful = ~wanted & [not (x.certain or x.moment.bright) for x in examples]
        seen = _near(presses, times)
        beyond_chance = seen - _near(presses, np.add.outer(times, _OTHER_TIMES_S)).mean(axis=1)

        def people(among: Bools) -> tuple[Floats, float]:
            witnessed, surplus = seen & among & doubtful, beyond_chance * among
            share = max(0.0, float(surplus @ wanted / max(1, wanted.sum())))
            stays = np.clip(surplus @ doubtful / max(share, _LEAST_SHARE), 0, doubtful.sum())
            return np.where(doubtful, witnessed * stays / max(1, witnessed.sum()), 1), share

        about, share = people(np.ones(len(times), bool))
        inside, _ = people(_near(self._awake[room], times + _NEAR_S / 2))
        return Testimony(about, inside, share)


def _near(events: Floats, times: Floats) -> Bools:
    """Tell for each time whether one of the events, which are in order, is near it."""
    return events.searchsorted(times - _NEAR_S) < events.searchsorted(times + _NEAR_S)
