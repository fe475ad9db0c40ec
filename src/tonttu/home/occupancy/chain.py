"""One hidden Markov chain over a set of rooms: its states, and what is assumed before learning.

In each room a person is moving, active, still, asleep or stirring in their sleep. Having several
awake states with different lengths is what lets a stay's length be other than geometric. Three
more states are leaving, out for a short time and out for long.

The whole home is one chain, for one occupant. Each room alone is also one, in which "out" means
anywhere else; those hold for any number of occupants.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tonttu.belief import HMM
from tonttu.home.occupancy.sensors import TICK_S, TICKS_AN_HOUR, Sensor

Floats = NDArray[np.float64]

MOVING, ACTIVE, STILL, ASLEEP, STIRRING = range(5)
MODES = 5
LEAVING, OUT_SHORT, OUT_LONG = -3, -2, -1

# Each is by mode. Learning starts from these, and only the bounds bind it.
_LASTS_S = (8, 80, 1200, 5400, 15)
_LEAST_S = (5.1, 15, 60, 3600, 5.1)
_MOST_S = (60, 600, 1800, 1e5, 40)
_FIRES = {  # The chance of reading 1 in a tick, for a sensor in the person's room.
    "motion": (0.8, 0.1, 0.002, 0.0005, 0.4),
    "presence": (0.9, 0.95, 0.95, 0.9, 0.95),
    "doors": (0.1, 0.002, 0.0001, 0.00001, 0.0001),
}
_FALSE_ALARM = {"motion": 1e-5, "presence": 0.002, "doors": 1e-5}
_MOST_HERE = (0.98, 0.98, 0.2, 0.002, 0.98)
_MOST_ELSEWHERE = (0.5, 0.2, 0.02, 0.001, 0.05)
_GLIMPSED = 0.02  # How much of `_FIRES` a sensor sees of someone awake in another room.


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    """A learned chain. Its actions are the hours of the local day."""

    sensors: tuple[int, ...]  # Indices into the home's sensors.
    transitions: Floats  # (24, states, states)
    fires: Floats  # (states, sensors): the chance of reading 1
    awake: Floats  # (rooms, states): the chance that somebody is awake in the room

    @classmethod
    def of_moves(
        cls, sensors: tuple[int, ...], moves: Floats, fires: Floats, awake: Floats
    ) -> Self:
        """Build a chain from the chances of changing state. The chance of staying is the rest."""
        return cls(sensors, _with_staying(moves), fires, awake)

    @property
    def asleep(self) -> Floats:
        """(rooms, states): whether the state is sleep in the room."""
        return in_mode(len(self.awake), ASLEEP, STIRRING)

    def usual(self, hour: int) -> Floats:
        """Return (states,): the belief as an hour begins, knowing nothing but the time."""
        belief: Floats = np.eye(len(self.fires))[OUT_LONG]
        for transitions in np.roll(self.transitions, -hour, axis=0):
            belief = belief @ np.linalg.matrix_power(transitions, TICKS_AN_HOUR)
        return belief

    def hmm(self) -> HMM:
        """Return the chain as a model of the belief engine, with every possible start alike."""
        emissions = [np.column_stack([1 - fires, fires]) for fires in self.fires.T]
        possible = np.linalg.matrix_power(self.transitions[0], MODES)[OUT_LONG] > 0
        return HMM(possible / possible.sum(), self.transitions, emissions)


class Hints(NamedTuple):
    """What is known of a chain's rooms before it is learned."""

    night: Floats  # (24,): how usual sleep is in each hour, from 0 to 1
    exits: Floats  # (rooms,): how surely people go out from the room, from 0 to 1
    beds: NDArray[np.bool_]  # (rooms,): they spend nights in it, so movement may not mean waking
    naps: NDArray[np.bool_]  # (rooms,): they may sleep in it at all


def count_states(rooms: int) -> int:
    """Return the number of states of a chain over this many rooms."""
    return rooms * MODES + 3


def in_mode(rooms: int, *modes: int) -> Floats:
    """(rooms, states): 1 where the state is one of the room's `modes`."""
    return np.pad(np.kron(np.eye(rooms), np.isin(np.arange(MODES), modes)), ((0, 0), (0, 3)))


def prior_transitions(hints: Hints) -> Floats:
    """Return (24, states, states), before learning. A move with no chance here is never learned."""
    night, exits, beds, naps = hints
    rooms, states = len(exits), count_states(len(exits))
    moving, active, still, asleep, stirring = (np.arange(rooms) * MODES + m for m in range(MODES))
    same = np.eye(rooms)
    others = (1 - same) / max(1, rooms - 1)
    odds = np.zeros((24, states, states))  # Of each next state, once a state ends.

    odds[:, moving[:, None], moving] = 0.55 * others
    odds[:, moving[:, None], active] = 0.25 * same + 0.02 * others
    odds[:, moving[:, None], still] = 0.12 * same + 0.01 * others
    for settled, other in ((active, still), (still, active)):
        odds[:, settled[:, None], moving] = 0.6 * same + 0.3 * others
        odds[:, settled, other] = 0.2
    odds[:, moving, asleep] = odds[:, active, asleep] = 0.03 * night[:, None] * naps
    odds[:, asleep, stirring] = beds
    odds[:, asleep[:, None], moving] = same * ~beds + 0.05 * others
    odds[:, stirring, asleep] = 0.6 * (0.2 + night[:, None])
    odds[:, stirring[:, None], moving] = 0.2 * (same + others)
    odds[:, moving, LEAVING] = 0.05 * (exits + 0.003)
    odds[:, LEAVING, OUT_SHORT:] = 1
    odds[:, OUT_SHORT:, moving] = exits + 0.02
    out_s = (3600, 18_000)
    if rooms == 1:  # Going out is then any move to another room.
        odds[:, [MOVING, ACTIVE], LEAVING], out_s = 0.3, (600, 10_800)

    lasts_s = np.tile(np.r_[np.tile(_LASTS_S, rooms), 8.0, out_s], (24, 1))
    lasts_s[:, asleep] *= 1 + 0.5 * night[:, None]
    return with_leaving(odds, TICK_S / lasts_s)


def with_leaving(odds: Floats, leaving: Floats) -> Floats:
    """Return transitions that leave each state with the chance `leaving`, shared out by `odds`."""
    moves = odds * (1 - np.eye(odds.shape[-1]))
    return _with_staying(moves * (leaving / moves.sum(axis=-1))[..., None])


def _with_staying(moves: Floats) -> Floats:
    staying: Floats = np.eye(moves.shape[-1]) * (1 - moves.sum(axis=-1, keepdims=True))
    return moves + staying


def lasting_bounds_s(rooms: int) -> tuple[Floats, Floats]:
    """Return the least and the most that each state may last on average.

    No label tells sitting still from a nap or an absence. These bounds are what does: people who
    are awake move now and then, and sleep and absences are long.
    """
    least = np.r_[np.tile(_LEAST_S, rooms), 5.1, 1800, 3600]
    most = np.r_[np.tile(_MOST_S, rooms), 30, 1e5, 1e6]
    if rooms == 1:  # With no other room to watch, a long stillness is more likely an empty room.
        least[OUT_SHORT], most[STILL] = 120, 900
    return least, most


def prior_fires(sensors: list[Sensor], rooms: list[int], exits: Floats) -> Floats:
    """Return (states, sensors), before learning, for the chain over the home's `rooms`."""
    fires = np.zeros((count_states(len(rooms)), len(sensors)))
    for column, sensor in enumerate(sensors):
        own, by_mode = np.isin(rooms, sensor.rooms), np.array(_FIRES[sensor.kind])
        glimpsed = _GLIMPSED * by_mode * (np.arange(MODES) < ASLEEP)
        fires[:LEAVING, column] = np.where(own[:, None], by_mode, glimpsed).ravel()
        on_the_way_out = exits[own].max() if len(sensor.rooms) == 1 else 0
        fires[LEAVING, column] = 0.01 + 0.6 * on_the_way_out
        fires[:, column] += _FALSE_ALARM[sensor.kind]
    return fires


def most_fires(sensors: list[Sensor], rooms: list[int], exits: Floats) -> Floats:
    """Return (states, sensors): upper bounds, which keep each state meaning what its name says."""
    most = np.zeros((count_states(len(rooms)), len(sensors)))
    for column, sensor in enumerate(sensors):
        own, radar = np.isin(rooms, sensor.rooms), sensor.kind == "presence"
        here, elsewhere = (0.98, 0.5) if radar else (_MOST_HERE, _MOST_ELSEWHERE)
        most[:LEAVING, column] = np.where(own[:, None], np.ones(MODES) * here, elsewhere).ravel()
        most[LEAVING, column] = 0.1 + 0.88 * exits[own].max()
        most[OUT_SHORT:, column] = 0.02 if radar else 0.001
    return most


def awake_chances(adjoins: Floats, exits: Floats) -> Floats:
    """Return (rooms, states): the chance that somebody is awake in the room, given the state.

    This is doubt that no amount of history removes. A sensor covers only part of its room, so
    someone on the move may be next door. Stillness may be a nap or, where one room is watched
    alone, an empty room; and there a short absence may be somebody who never left.
    """
    rooms = len(exits)
    moving, active, still = (in_mode(rooms, mode) for mode in (MOVING, ACTIVE, STILL))
    next_door = 0.25 * moving + 0.02 * active
    awake = moving + active + (0.85 if rooms > 1 else 0.5) * still
    awake += adjoins.T @ next_door - adjoins.sum(axis=1, keepdims=True) * next_door
    awake[exits.argmax(), LEAVING] = 1
    if rooms == 1:
        awake[0, OUT_SHORT] = 0.05
    return awake
