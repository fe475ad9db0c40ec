"""Everybody who can set off a home's sensors, as one crowd for the belief engine.

Its members are the residents, room for a guest, and a pet if there is one. People are
interchangeable and ordered by who moved last, so a guest is simply whoever is beyond the number of
residents expected. Guests have the residents' habits, but seldom come and can leave unseen.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tonttu.belief.crowd import Crowd
from tonttu.core.kernels import allocating, inlined
from tonttu.home.occupancy import chain as states
from tonttu.home.occupancy.chain import LEAVING, OUT_LONG, OUT_SHORT, Chain, Floats
from tonttu.home.occupancy.sensors import TICKS_AN_HOUR

MOST_RESIDENTS = 8
RESIDENT, GUEST, PET = 0, 24, 48  # Adding the hour gives a member's action.
AWAKE, ASLEEP, PEOPLE = range(3)  # What is believed of a room: two chances and a mean number.

_MOST_FLOATS = 3_000_000
_GUEST_ARRIVES = 0.001  # As a share of how soon a resident who is out comes back.
_GUEST_SLIPS_AN_HOUR = 0.4  # So a guest who was only imagined is forgotten.
# A press is too rare for its absence to say anything. Only the ratio of these two matters: it
# leaves room for a press that was made from elsewhere, in an app.
_PRESSES, _PRESSED_FROM_AFAR = 3e-7, 1e-9


@dataclass(frozen=True, eq=False)
class Household:
    """Who lives in a home, and how they move."""

    residents: int
    person: Chain
    pet: Chain | None
    false_alarms: Floats  # (sensors,): a chance for each tick
    awake: Floats  # (rooms, states): the chance that a person in the state is awake in the room

    @property
    def people(self) -> int:
        """The members who are people: the residents and one guest."""
        return self.residents + 1

    @cached_property
    def live(self) -> NDArray[np.intp]:
        """The states that anybody can reach. The crowd has only these, which halves its work."""
        chains = [chain for chain in (self.person, self.pet) if chain]
        leads = np.any([chain.transitions.any(axis=0) for chain in chains], axis=0)
        reached = np.arange(len(leads)) >= len(leads) + LEAVING
        while (more := leads[reached].any(axis=0) & ~reached).any():
            reached |= more
        return np.flatnonzero(reached)

    @cached_property
    def meanings(self) -> Floats:
        """(live, 3, rooms): what a person in each state adds to the belief about each room."""
        rooms = len(self.awake)
        asleep = states.in_mode(rooms, states.ASLEEP, states.STIRRING) * (1 - self.awake)
        inside = states.in_mode(rooms, *range(states.MODES))
        return np.array([self.awake, asleep, inside]).transpose(2, 0, 1)[self.live].copy()

    def actions(self, hours: NDArray[np.int8], away: NDArray[np.int8]) -> NDArray[np.int32]:
        """Return (ticks, members): each member's action, with `away` residents known to be out."""
        kinds = np.full((self.residents + 1, self.people + bool(self.pet)), PET, np.int32)
        expected = self.residents - np.arange(self.residents + 1)[:, None]
        kinds[:, : self.people] = np.where(np.arange(self.people) < expected, RESIDENT, GUEST)
        return kinds.take(away, axis=0, mode="clip") + hours[:, None]

    def parts(self, ticks: int) -> list[slice]:
        """Split a stretch so that each part's beliefs fit in memory. A small home's day is one."""
        floats = ticks * (self.people + bool(self.pet)) * len(self.live)
        edges = np.linspace(0, ticks, 2 + floats // _MOST_FLOATS).astype(int).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    def crowd(self, *, presses: bool = False) -> Crowd:
        """Return the filter. With `presses`, each room's light switch is one more sensor."""
        chains = [self.person] * self.people + [self.pet] * bool(self.pet)
        fires = np.array([chain.fires for chain in chains if chain])
        alarms = self.false_alarms
        if presses:
            pressing = np.zeros((*fires.shape[:2], len(self.awake)))
            pressing[: self.people] = _PRESSES * self.awake.T
            fires = np.concatenate([fires, pressing], axis=2)
            alarms = np.r_[alarms, np.full(len(self.awake), _PRESSED_FROM_AFAR)]
        transitions = [self.person.transitions, _as_guest(self.person.transitions)]
        transitions += [self.pet.transitions] if self.pet else []
        live = self.live
        moves = np.concatenate([table.take(live, 1).take(live, 2) for table in transitions])
        start = np.eye(len(live))[[OUT_LONG] * len(fires)]
        return Crowd(start, moves, fires[:, live], alarms, alike=self.people)

    def usual(self, crowd: Crowd) -> Floats:
        """Return (24, members, states): the belief as each hour begins, knowing only the time."""
        actions = self.actions(np.arange(24, dtype=np.int8), np.zeros(24, np.int8))
        hourly = np.empty_like(crowd.tables.transitions)
        for action, table in enumerate(crowd.tables.transitions):  # All at once takes more memory.
            hourly[action] = np.linalg.matrix_power(table, TICKS_AN_HOUR)
        beliefs = np.empty((24, *crowd.belief.shape))
        belief = np.eye(beliefs.shape[-1])[[OUT_LONG] * len(crowd.belief)]
        for hour in [*range(24)] * 2:
            beliefs[hour] = belief
            belief = np.einsum("ms,mst->mt", belief, hourly[actions[hour]])
        return beliefs

    def chances(self, beliefs: Floats) -> Floats:
        """Return (ticks, 3, rooms) for beliefs of shape (ticks, members, states)."""
        meanings = self.meanings
        chances = np.empty((len(beliefs), *meanings.shape[1:]))
        shares = beliefs.reshape(-1, len(meanings)) @ meanings.reshape(len(meanings), -1)
        _combine_all(shares.reshape(*beliefs.shape[:2], -1), self.people, chances)
        return chances


def _as_guest(transitions: Floats) -> Floats:
    moves = transitions * (1 - np.eye(transitions.shape[-1]))
    moves[:, OUT_SHORT:, :OUT_SHORT] *= _GUEST_ARRIVES
    slips = _GUEST_SLIPS_AN_HOUR / TICKS_AN_HOUR
    moves[:, :LEAVING] *= 1 - slips
    moves[:, :LEAVING, OUT_LONG] += slips
    return states.with_staying(moves)


@inlined
def combine(shares: Floats, people: int, chances: Floats) -> None:
    """Fill one tick's `chances` from each member's belief times the flattened `meanings`."""
    rooms = chances.shape[1]
    for room in range(rooms):
        nobody_awake, nobody_asleep, heads = 1.0, 1.0, 0.0
        for member in range(people):
            nobody_awake *= 1 - shares[member, AWAKE * rooms + room]
            nobody_asleep *= 1 - shares[member, ASLEEP * rooms + room]
            heads += shares[member, PEOPLE * rooms + room]
        chances[AWAKE, room], chances[ASLEEP, room] = 1 - nobody_awake, 1 - nobody_asleep
        chances[PEOPLE, room] = heads


@allocating
def _combine_all(shares: Floats, people: int, chances: Floats) -> None:
    for tick in range(len(shares)):
        combine(shares[tick], people, chances[tick])
