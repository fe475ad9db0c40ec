"""What a state leaves open about who is awake where. No amount of history removes this doubt."""

import numpy as np

from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import Chain, Floats, Hints
from tonttu.home.occupancy.sensors import Sensor

# That somebody who is moving or active is already next door, times the misses there.
_NEXT_DOOR_MOVING, _NEXT_DOOR_ACTIVE = 1.5, 0.15
_STILL_AWAKE = 0.9  # In a room with a bed, or one where people are seldom still.
_LIES_AWAKE = 0.03  # That whoever seems to sleep does not.
_NAP_AWAKE, _BED_NAP_AWAKE = 0.3, 0.09  # As much more, where all such sleep is by day.
_NOT_OUT = 0.15, 0.02  # In a short and a long absence, where none ends at the usual way in.


def sensor_misses(person: Chain, sensors: tuple[Sensor, ...]) -> Floats:
    """Return the share of the bouts of moving about in its room that each sensor does not see."""
    moving = [sensor.rooms[0] * states.MODES + states.MOVING for sensor in sensors]
    stays = person.transitions[:, moving, moving].mean(axis=0)
    unseen = 1 - person.fires[moving, range(len(sensors))]
    misses: Floats = (1 - stays) * unseen / (1 - stays * unseen)
    return misses


def room_misses(person: Chain, sensors: tuple[Sensor, ...]) -> Floats:
    """Return the share of the bouts in each room that no motion sensor or radar of it sees."""
    misses = np.ones(len(person.fires) // states.MODES)
    for sensor, share in zip(sensors, sensor_misses(person, sensors), strict=True):
        if sensor.kind != "doors":
            misses[list(sensor.rooms)] *= share
    return misses


def awake_chances(hints: Hints, adjoins: Floats, misses: Floats, moved: Floats) -> Floats:
    """Return (rooms, states): the chance that somebody is awake in the room, given the state.

    `moved` is (24, states, states): residents' expected steps, by hour.
    """
    rooms = len(misses)
    moving, active, still, asleep = (
        states.in_mode(rooms, mode) for mode in (*states.WAKEFUL, states.ASLEEP)
    )
    slept = moved.sum(axis=2) @ asleep.T + 1
    by_day = (hints.night < 0.4) @ slept / slept.sum(axis=0)
    sleepless = _LIES_AWAKE + by_day**2 * np.where(hints.beds, _BED_NAP_AWAKE, _NAP_AWAKE)
    sitting = np.where(hints.beds | hints.busy, _STILL_AWAKE, 1)
    awake: Floats = moving + active + sitting[:, None] * still + sleepless[:, None] * asleep
    unseen = adjoins * np.minimum(misses, 0.5)
    next_door = _NEXT_DOOR_MOVING * moving + _NEXT_DOOR_ACTIVE * active
    awake += unseen.T @ next_door - unseen.sum(axis=1, keepdims=True) * next_door
    # An absence that does not end at the usual way in may have been a long sit out of view.
    back = moving @ moved[:, states.OUT_SHORT].sum(axis=0)
    odd = (back.sum() - back.max()) / (back.sum() + 1)
    seats = hints.seats if hints.seats.any() else ~hints.busy
    awake[:, states.OUT_SHORT :] = odd * np.outer(seats / max(1, seats.sum()), _NOT_OUT)
    awake[hints.exits.argmax(), states.LEAVING] = 1
    return awake
