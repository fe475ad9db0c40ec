"""Learning a household from readings with no labels, by stepwise EM under its priors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.belief.crowd import Crowd
from tonttu.home.config import Home
from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import Chain, Floats, Hints, Prior
from tonttu.home.occupancy.doubt import awake_chances, room_misses
from tonttu.home.occupancy.hints import shows_a_pet
from tonttu.home.occupancy.household import MOST_RESIDENTS, PEOPLE, Household
from tonttu.home.occupancy.sensors import TICK_S, Sensor, Ticks

_DAYS_A_STEP = 10
_LEAST_STEPS, _MOST_STEPS = 7, 15  # Unless the history takes more.
_FIRST_RECOUNT = 5  # Until the sensors are learned, what they glimpse next door looks like company.
# What each prior weighs as much as.
_PRIOR_TICKS = 20  # Of a state, for a sensor's firing in it.
_PRIOR_ENDS = 5  # Of a state, for how long it lasts and what follows it.
_PRIOR_MOVES = 2  # Near an hour, for that hour's being like any other.
_PRIOR_ALARMS = 0.3
_MOST_ALARMS = 50  # Times the usual rate.
_HOURS_APART = (np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12
_NEAR_HOURS = np.exp(-0.5 * (_HOURS_APART / 1.2) ** 2)
# Each is a share of a day's active minutes with one more person awake in a room of their own.
_LIVES_HERE = 0.06  # On most days. Sensors that see into the next room give up to half of this.
_LIVES_HERE_UNSAID = 0.08  # Where the owner has stated a smaller household.
_ALONE = 0.03  # On most days, though the owner has stated a larger one.
_PARTY = 0.3
_A_MINUTE = 60 // TICK_S


class Fit(NamedTuple):
    """A learned household, and what was found on the way."""

    household: Household
    adjoins: Floats  # (rooms, rooms): the column's share of the moves in and out of the row
    counts: Floats  # (states, states): residents' expected steps from the row to the column
    ticks: float  # The time that `counts` covers.
    empty: float  # The share of it with nobody in.


class _Counts(NamedTuple):
    """What some days are expected to have held, in the household's `live` states."""

    moved: Floats  # (kinds, 24, live, live): by residents, and by the pet if there is one
    read: Floats  # (2, live, sensors, 2): by people and by the pet
    alarms: Floats  # (2, sensors): false ones, and ticks
    empty: Floats  # (2,): minutes with nobody in, and all
    apart: Floats  # (most people,): active minutes, then those with each later member up elsewhere


def fit_household(
    days: Sequence[Ticks],
    sensors: tuple[Sensor, ...],
    home: Home,
    hints: Hints,
    progress: Callable[[float], None],
) -> Fit:
    """Learn who lives in a home and how they move. `progress` gets the share done.

    Each step reads ten days spread over the history, and every day is read at least once, so the
    time is linear in the history (stepwise EM; Cappé and Moulines, 2009).
    """
    rooms = len(hints.exits)
    person, pet = states.person_prior(sensors, hints), states.pet_prior(sensors, rooms)
    usual_alarms = np.array([states.FALSE_ALARM[sensor.kind] for sensor in sensors])
    awake = states.in_mode(rooms, *states.WAKEFUL)
    residents = min(max(home.residents or 1, len(home.people)), MOST_RESIDENTS)
    # Unless every resident is tracked, what stirs in an empty home may be a child.
    all_tracked = home.residents and home.residents <= len(home.people)
    has_pet = home.pets or (
        home.pets is None and all_tracked and shows_a_pet(days, len(home.people))
    )
    household = Household(
        residents, person.chain, pet.chain if has_pet else None, usual_alarms, awake
    )

    batches = -(-len(days) // _DAYS_A_STEP)
    step, settled = 0, _LEAST_STEPS
    kept: list[_Counts] = []
    while step < max(settled, batches):
        found = _expect(household, days[step % batches :: batches])
        apart = np.array([day.apart / (day.apart[0] + 10) for day in found])
        # A day with far more company than usual is a party, and teaches no routine.
        usual = np.median(apart, axis=0)
        routine = apart[:, household.residents] <= max(_PARTY, 3 * usual[household.residents])
        # Counts from the first, poor models fade quickly; later ones add up.
        fade = (1 - 1 / batches) * step / (step + 2)
        parts = [_Counts(*(fade * part for part in earlier)) for earlier in kept]
        parts += [day for day, ordinary in zip(found, routine, strict=True) if ordinary]
        kept = [total := _sum(parts)]
        alarms = (total.alarms[0] + _PRIOR_ALARMS) / (
            total.alarms[1] + _PRIOR_ALARMS / usual_alarms
        )
        household = replace(
            household,
            person=_maximise(*_spread(total, 0, household), person),
            pet=_maximise(*_spread(total, 1, household), pet) if has_pet else None,
            false_alarms=np.minimum(alarms, _MOST_ALARMS * usual_alarms),
        )
        step += 1
        if _FIRST_RECOUNT <= step <= settled:
            residents = _recount(household.residents, usual, home)
            if residents != household.residents:
                household = replace(household, residents=residents)
                settled = min(max(settled, step + 2), _MOST_STEPS)
        progress(step / max(settled, batches))

    moved = _spread(total, 0, household)[0]
    counts = moved.sum(axis=0)
    in_room = states.in_mode(rooms, *range(states.MODES))
    moves = in_room @ (counts + counts.T) @ in_room.T * (1 - np.eye(rooms))
    adjoins = moves / (moves.sum(axis=1, keepdims=True) + 1)
    misses = room_misses(household.person, sensors)
    household = replace(household, awake=awake_chances(hints, adjoins, misses, moved))
    empty, minutes = total.empty.tolist()
    return Fit(household, adjoins, counts, minutes * _A_MINUTE, empty / minutes)


def _recount(residents: int, apart: Floats, home: Home) -> int:
    """Return the number of residents, given how often each member is up in a room of their own."""
    if apart[residents] > (_LIVES_HERE_UNSAID if home.residents else _LIVES_HERE):
        return min(residents + 1, MOST_RESIDENTS)
    return 1 if apart[1] < _ALONE and len(home.people) < 2 else residents


def _expect(household: Household, days: Sequence[Ticks]) -> list[_Counts]:
    """The E step, for each day."""
    crowd, counts = household.crowd(), []
    usual = household.usual(crowd)
    for day in days:
        crowd.belief, actions = usual[day.hours[0]], household.actions(day.hours, day.away)
        parts = household.parts(len(actions))
        counts.append(_sum(_count(household, crowd, day.readings[x], actions[x]) for x in parts))
    return counts


def _count(
    household: Household, crowd: Crowd, readings: NDArray[np.int8], actions: NDArray[np.int32]
) -> _Counts:
    """Return the counts of some ticks, and move `crowd` to their end."""
    found, people = crowd.expected_counts(readings, actions=actions), household.people
    crowd.belief = found.smoothed[-1].copy()
    rooms, active = len(household.awake), np.nonzero(readings == 1)[0]
    _, one_a_minute = np.unique(active // _A_MINUTE, return_index=True)
    beliefs = found.smoothed[active[one_a_minute], :people]
    awake = beliefs @ states.in_mode(rooms, *states.WAKEFUL).T[household.live]
    vacant = np.cumprod(1 - beliefs @ household.meanings[:, PEOPLE], axis=1)
    apart = (awake[:, 1:] * vacant[:, :-1]).sum(axis=(0, 2))
    out = found.smoothed[::_A_MINUTE, :people, states.OUT_SHORT :].sum(axis=2).prod(axis=1)
    return _Counts(
        found.transitions.reshape(-1, 24, *found.transitions.shape[1:])[::2].copy(),  # No guests.
        np.array([found.readings[:people].sum(axis=0), found.readings[people:].sum(axis=0)]),
        np.array([found.false_alarms, np.full(len(found.false_alarms), len(readings))]),
        np.array([out.sum(), len(out)]),
        np.r_[len(beliefs), apart, np.zeros(MOST_RESIDENTS + 1 - people)],
    )


def _sum(parts: Iterable[_Counts]) -> _Counts:
    return reduce(lambda one, other: _Counts(*map(np.add, one, other)), parts)


def _spread(counts: _Counts, kind: int, household: Household) -> tuple[Floats, Floats]:
    """Return the moves and readings of people (0) or the pet (1), in all of a chain's states."""
    live, (size, sensors) = household.live, household.person.fires.shape
    moved, read = np.zeros((24, size, size)), np.zeros((size, sensors, 2))
    moved[:, live[:, None], live], read[live] = counts.moved[kind], counts.read[kind]
    return moved, read


def _maximise(moved: Floats, read: Floats, prior: Prior) -> Chain:
    """The M step: one factor on each prior rate, and for sleep and absence one more per hour."""
    assumed, size = prior.chain.transitions, len(prior.least_s)
    leaves = 1 - np.eye(size)
    ticks = moved.sum(axis=-1, keepdims=True)
    usual = assumed.mean(axis=0) * leaves
    imagined = _PRIOR_ENDS * usual / usual.sum(axis=1, keepdims=True) + 1e-12
    rates = assumed * (moved.sum(axis=0) + imagined) / ((ticks * assumed).sum(axis=0) + imagined)

    idle = states.in_mode(size // states.MODES, states.ASLEEP, states.STIRRING).sum(axis=0) > 0
    idle[states.LEAVING :] = True
    seen, expected = (
        np.tensordot(_NEAR_HOURS, x, 1) + _PRIOR_MOVES for x in (moved, ticks * rates)
    )
    rates = np.where(idle | idle[:, None], rates * seen / expected, rates) * leaves
    leaving = rates.sum(axis=-1).clip(TICK_S / prior.most_s, TICK_S / prior.least_s)
    fires = (read[..., 1] + _PRIOR_TICKS * prior.chain.fires) / (read.sum(axis=-1) + _PRIOR_TICKS)
    return Chain(
        states.with_leaving(rates, leaving), fires.clip(states.LEAST_FIRES, prior.most_fires)
    )
