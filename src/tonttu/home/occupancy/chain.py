"""How one person or pet moves through a home: the states, and what is assumed before learning.

In each room they are moving, active, still, asleep or stirring in their sleep. Having several
awake states with different lengths is what lets a stay's length be other than geometric. Three
more states are leaving, out for a short time and out for long.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.home.occupancy.sensors import TICK_S, Sensor

Floats = NDArray[np.float64]

MOVING, ACTIVE, STILL, ASLEEP, STIRRING = range(5)
MODES, WAKEFUL = 5, (MOVING, ACTIVE, STILL)
LEAVING, OUT_SHORT, OUT_LONG = -3, -2, -1

# Each is by mode. Learning starts from these, and only the bounds bind it. No label tells sitting
# still from a nap or an absence. The bounds are what does: people who are awake move now and then,
# sleep and absences are long, and a pet prowls only briefly.
_LASTS_S = (8, 80, 1200, 5400, 15)
_LEAST_S, _MOST_S = (5.1, 15, 60, 3600, 5.1), (60, 600, 1800, 10_800, 40)
_PET_LASTS_S = (8, 60, 60, 3600, 15)
_PET_LEAST_S, _PET_MOST_S = (5.1, 15, 60, 1800, 5.1), (12, 90, 60, 10_800, 40)
_MOST_NAP_S = 5400
_TO_SEAT, _TO_BED = 0.15, 0.03  # The odds of going there unseen, against 0.55 of being seen next.
_BUSY_STILL_S, _MOST_BUSY_STILL_S = 400, 600
_FIRES = {  # The chance of reading 1 in a tick, for a sensor in the person's room.
    "motion": (0.8, 0.1, 0.002, 0.0005, 0.4),
    "presence": (0.98,) * MODES,  # Any difference would add up, tick by tick, to false certainty.
    "doors": (0.1, 0.002, 0.0001, 0.00001, 0.0001),
}
_PET_FIRES = {
    "motion": (0.3, 0.05, 0, 0.0005, 0),
    "presence": (0.4, 0.3, 0, 0.0005, 0),
    "doors": (0, 0, 0, 0, 0),
}
FALSE_ALARM = {"motion": 1e-5, "presence": 0.002, "doors": 1e-5}
LEAST_FIRES = 1e-6
_MOST_HERE = (0.98, 0.98, 0.2, 0.002, 0.98)
_MOST_ELSEWHERE = (0.5, 0.2, 0.02, LEAST_FIRES, 0.05)
_GLIMPSED = 0.02  # How much of `_FIRES` a sensor sees of someone awake in another room.


class Chain(NamedTuple):
    """One kind of occupant's habits."""

    transitions: Floats  # (24, states, states), by the hour of the local day
    fires: Floats  # (states, sensors): the chance of setting each sensor off


class Prior(NamedTuple):
    """Where learning starts, and the bounds that keep each state meaning what its name says."""

    chain: Chain
    least_s: Floats  # (states,): of the mean time in the state
    most_s: Floats
    most_fires: Floats  # (states, sensors)


class Hints(NamedTuple):
    """What is known of the rooms before learning."""

    night: Floats  # (24,): how usual sleep is in each hour, from 0 to 1
    exits: Floats  # (rooms,): how surely people go out from the room, from 0 to 1
    beds: NDArray[np.bool_]  # (rooms,): they spend nights in it, so movement may not mean waking
    naps: NDArray[np.bool_]  # (rooms,): they may sleep in it at all
    seats: NDArray[np.bool_]  # (rooms,): they sit in it for hours, perhaps out of its sensor's view
    busy: NDArray[np.bool_]  # (rooms,): they are seldom still in it for long, as in a hall


def count_states(rooms: int) -> int:
    """Return the number of states of a chain over this many rooms."""
    return rooms * MODES + 3


def in_mode(rooms: int, *modes: int) -> Floats:
    """(rooms, states): 1 where the state is one of the room's `modes`."""
    return np.pad(np.kron(np.eye(rooms), np.isin(np.arange(MODES), modes)), ((0, 0), (0, 3)))


def person_prior(sensors: tuple[Sensor, ...], hints: Hints) -> Prior:
    """Return what is assumed of people. A move with no chance here is never learned."""
    night, exits, beds, naps, seats, busy = hints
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
    odds[:, still, asleep] = 0.1 * night[:, None] * (naps & seats)
    # A silence says little of where it is spent. By day that is a seat, and by night a bed.
    dark = night[:, None, None]
    to_seat, to_bed = ((1 - same) * kind / max(1, kind.sum()) for kind in (seats, beds))
    odds[:, moving[:, None], still] += (
        _TO_SEAT * (1 - 0.9 * dark) * to_seat * (busy | beds)[:, None]
    )
    for up in (moving, active):
        odds[:, up[:, None], asleep] += _TO_BED * dark * to_bed
    odds[:, asleep, stirring] = beds
    odds[:, asleep[:, None], moving] = same * ~beds + 0.05 * others
    odds[:, stirring, asleep] = 0.6 * (0.2 + night[:, None])
    odds[:, stirring[:, None], moving] = 0.2 * (same + others)
    odds[:, moving, LEAVING] = 0.05 * (exits + 0.003)
    odds[:, LEAVING, OUT_SHORT:] = 1
    odds[:, OUT_SHORT:, moving] = exits + 0.02

    lasts_s = np.tile(np.r_[np.tile(_LASTS_S, rooms), 8.0, 3600, 18_000], (24, 1))
    lasts_s[:, asleep] *= 1 + 0.5 * night[:, None]
    most_s = np.r_[np.tile(_MOST_S, rooms), 30, 1e5, 1e6]
    most_s[asleep[~beds]] = _MOST_NAP_S
    lasts_s[:, still[busy]], most_s[still[busy]] = _BUSY_STILL_S, _MOST_BUSY_STILL_S
    fires = _fires(sensors, rooms, _FIRES)
    for column, sensor in enumerate(sensors):
        fires[LEAVING, column] = 0.01 + 0.6 * exits[sensor.rooms[0]] * (len(sensor.rooms) == 1)
    return Prior(
        Chain(with_leaving(odds, TICK_S / lasts_s), fires),
        np.r_[np.tile(_LEAST_S, rooms), 5.1, 1800, 3600],
        most_s,
        _most_fires(sensors, exits),
    )


def pet_prior(sensors: tuple[Sensor, ...], rooms: int) -> Prior:
    """Return what is assumed of a pet: it naps anywhere, prowls a little, and stays in."""
    moving, active, _, asleep, _ = (np.arange(rooms) * MODES + mode for mode in range(MODES))
    same = np.eye(rooms)
    odds = np.zeros((24, count_states(rooms), count_states(rooms)))
    odds[:, :, moving] = 1 / rooms
    odds[:, moving[:, None], active] = same
    odds[:, moving, asleep] = odds[:, active, asleep] = 0.4
    lasts_s, least_s, most_s = (
        np.r_[np.tile(by_mode, rooms), 8.0, 8.0, 8.0]
        for by_mode in (_PET_LASTS_S, _PET_LEAST_S, _PET_MOST_S)
    )
    fires = _fires(sensors, rooms, _PET_FIRES)
    chain = Chain(with_leaving(odds, TICK_S / lasts_s), fires)
    return Prior(chain, least_s, most_s, np.minimum(2 * fires, 0.9))


def with_leaving(odds: Floats, leaving: Floats) -> Floats:
    """Return transitions that leave each state with the chance `leaving`, shared out by `odds`."""
    moves = odds * (1 - np.eye(odds.shape[-1]))
    return with_staying(moves * (leaving / moves.sum(axis=-1))[..., None])


def with_staying(moves: Floats) -> Floats:
    """Return transitions from the chances of changing state. The chance of staying is the rest."""
    staying: Floats = np.eye(moves.shape[-1]) * (1 - moves.sum(axis=-1, keepdims=True))
    return moves + staying


def _fires(
    sensors: tuple[Sensor, ...], rooms: int, by_kind: Mapping[str, tuple[float, ...]]
) -> Floats:
    fires = np.zeros((count_states(rooms), len(sensors)))
    for column, sensor in enumerate(sensors):
        own, by_mode = np.isin(range(rooms), sensor.rooms), np.array(by_kind[sensor.kind])
        glimpsed = _GLIMPSED * by_mode * (np.arange(MODES) < ASLEEP)
        fires[:LEAVING, column] = np.where(own[:, None], by_mode, glimpsed).ravel()
    return np.maximum(fires, LEAST_FIRES)


def _most_fires(sensors: tuple[Sensor, ...], exits: Floats) -> Floats:
    most = np.full((count_states(len(exits)), len(sensors)), LEAST_FIRES)
    for column, sensor in enumerate(sensors):
        own, radar = np.isin(range(len(exits)), sensor.rooms), sensor.kind == "presence"
        here, elsewhere = (0.98, 0.5) if radar else (_MOST_HERE, _MOST_ELSEWHERE)
        most[:LEAVING, column] = np.where(own[:, None], np.ones(MODES) * here, elsewhere).ravel()
        most[LEAVING, column] = 0.1 + 0.88 * exits[own].max()
    return most
