"""When a room is used and slept in: a Markov chain over the half hours of the day."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy  # It loads a submodule on first use, and these are large.
from numpy.typing import NDArray

from tonttu.home.heating.thermal import Floats

SLOTS, SLOT_S = 48, 1800
LOOK_S = 300
RECENT_S = 400  # Beliefs are averaged over about this long, so that passing through is no stay.
_LOOKS = SLOT_S // LOOK_S
# What else counts as evidence on a half hour: its neighbours, the other kind of day, and all day.
_NEAR_SLOTS, _OTHER_DAYS, _FAR_SLOTS, _FAR = 0.7, 0.1, 8, 0.02


class Situation(IntEnum):
    """The first of these that holds."""

    HERE = 0  # Somebody is awake in the room.
    ASLEEP = 1  # Somebody sleeps in it.
    ELSEWHERE = 2  # Somebody is awake in the home.
    NIGHT = 3  # Somebody sleeps in the home.
    AWAY = 4


def presence(awake: Floats, asleep: Floats, served: NDArray[np.bool_]) -> Floats:
    """Return the chances of the first four situations, (..., 4), from each room's, (..., rooms)."""
    parts = awake[..., served], asleep[..., served], awake, asleep
    return np.stack([part.sum(axis=-1).clip(max=1) for part in parts], axis=-1)


def situation(recent: Floats) -> NDArray[np.intp]:
    """Return the situation that an average of `presence` shows."""
    holds = recent > [0.5, 0.5, 0.3, 0.3]
    return np.where(holds.any(axis=-1), holds.argmax(axis=-1), Situation.AWAY)


def day_and_slot(time: float, zone: tzinfo) -> tuple[int, int]:
    """Return 1 at weekends and else 0, and the half hour of the wall clock."""
    clock = datetime.fromtimestamp(time, zone)
    return int(clock.weekday() >= 5), 2 * clock.hour + clock.minute // 30


class Routine(NamedTuple):
    """Both fields are by kind of day, half hour and the situation at its start."""

    moves: Floats  # (2, SLOTS, 5, 5): the chance of each situation half an hour later.
    use: Floats  # (2, SLOTS, 5, 2): the share of it with somebody awake, and asleep, in the room.

    def usual_day(self) -> "Routine":
        """Return the routine of an average day of the week, as a kind of its own."""
        return Routine(*(np.average(x, axis=0, weights=[5, 2], keepdims=True) for x in self))


def learn_routine(stretches: Iterable[tuple[float, Floats]], zone: tzinfo) -> Routine:
    """Count stretches of history, each its start and its mean `presence` in each `LOOK_S`."""
    count = len(Situation)
    tally = np.zeros((2, SLOTS, count, count + 2))
    kept = np.exp(-LOOK_S / RECENT_S)
    for start, chances in stretches:
        if len(chances) <= _LOOKS:
            continue
        recent, _ = scipy.signal.lfilter(
            [1 - kept], [1, -kept], chances, axis=0, zi=kept * chances[:1]
        )
        met, sums = situation(recent), chances[:, :2].cumsum(axis=0)
        ends = start + LOOK_S * np.arange(1, len(met) - _LOOKS + 1)
        days, slots = np.transpose([day_and_slot(end + SLOT_S / 2, zone) for end in ends.tolist()])
        later = np.c_[np.eye(count)[met[_LOOKS:]], (sums[_LOOKS:] - sums[:-_LOOKS]) / _LOOKS]
        np.add.at(tally, (days, slots, met[:-_LOOKS]), later)
    near, far = (
        scipy.ndimage.gaussian_filter1d(tally, x, axis=1, mode="wrap")
        for x in (_NEAR_SLOTS, _FAR_SLOTS)
    )
    # A situation that was never met lasts for a few hours, and then the room may be wanted.
    staying = np.c_[0.8 * np.eye(count) + 0.2 * np.eye(count)[Situation.HERE], np.eye(count, 2)]
    tally = near + _OTHER_DAYS * near[::-1] + _FAR * far.sum(axis=0) + 0.01 * staying
    shares = (tally / tally[..., :count].sum(axis=-1, keepdims=True)).round(3)
    moves = shares[..., :count]
    return Routine(moves / moves.sum(axis=-1, keepdims=True), shares[..., count:])
