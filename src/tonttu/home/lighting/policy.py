"""When a light is worth having on: a Markov decision process over a room's situations.

Costs are in hours of wasted light. A lit room costs its time while nobody is awake in it. Leaving
somebody in the dark costs the dark cost, and as much again for every ten minutes that it lasts.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, kron

from tonttu.core.kernels import inlined
from tonttu.home.lighting.situations import Experience, Floats
from tonttu.home.occupancy.sensors import TICK_S
from tonttu.home.score import REPEAT_S
from tonttu.mdp import MDP, solve

TICK_H = TICK_S / 3600
_DISCOUNT = 0.998  # It looks some 40 minutes ahead, further than any one switching matters.
SWITCH_H = 12 / 3600  # Switching on is a small nuisance, which keeps a light from flickering.
WAKING_H = 0.25  # Switching on over a sleeper.
_ON_A_SLEEPER = 0.5  # Light on a sleeper is waste, and this much again.

_DOUBT_S = 27  # Times the dark cost squared: 2 s at 0.25, 4 minutes at 3 and 45 at 10.
_MOST_DOUBT_S = 4 * 3600
_ONLY_THE_PET = 0.03  # Below this chance of a person, motion in a home with a pet lights nothing.


class Manners(NamedTuple):
    """What overrules a policy."""

    sleeper_odds: float  # A sleeper's room stays off while sleep is this many times likelier.
    least_ticks: float  # A light outlasts its room's motion by this, however sure the model is.
    least_awake: float  # Motion lights a room from this chance of a person.

    @classmethod
    def at(cls, dark_cost: float, *, pet: bool) -> "Manners":
        """Return them for a dark cost. The dearer the dark, the less the model is trusted."""
        doubt_s = min(_DOUBT_S * dark_cost**2, _MOST_DOUBT_S)
        odds = dark_cost / WAKING_H
        return cls(odds, doubt_s / TICK_S, _ONLY_THE_PET / max(1, odds) if pet else 0.0)


@inlined
def overrule(
    wanted: bool,
    timer: int,
    lit: bool,
    awake: float,
    asleep: float,
    quiet: int,
    sleeper_odds: float,
    least_ticks: float,
    least_awake: float,
) -> bool:
    """Tell whether to have a light on, given what the policy wants and the `Manners`.

    A `timer` of so many ticks stands in for the policy, but not over a sleeper, whom a radar sees.
    """
    if asleep > max(0.5, sleeper_odds * awake):
        return lit and (wanted or 0 < quiet < least_ticks - 1)
    if timer:
        wanted = quiet <= timer
    return wanted or (lit and quiet < least_ticks - 1) or (quiet == 0 and awake >= least_awake)


class Policy(NamedTuple):
    """One room's choices, by situation and by whether the light is on."""

    lit: NDArray[np.bool_]  # (situations, 2)
    costs_h: Floats  # (situations, 2, 2): the expected cost from here on, of off and of on


def mistakes(stakes: NDArray[np.floating]) -> Floats:
    """Return (ticks, lit before, lit after, [hours wasted, dark events]) for ticks' `stakes`."""
    awake, asleep, stays, arrived = stakes.T
    waste, dark = TICK_H * (1 - awake + _ON_A_SLEEPER * asleep), awake * TICK_S / REPEAT_S
    found = np.zeros((len(stakes), 2, 2, 2))
    found[:, 0, 0, 1], found[:, 1, 0, 1] = dark + arrived, dark + stays
    found[:, 0, 1, 0], found[:, 1, 1, 0] = waste + SWITCH_H + WAKING_H * asleep, waste
    return found


def solve_policy(experience: Experience, dark_cost: float) -> Policy:
    """Return the policy of least expected cost."""
    follows, means = experience.transitions_and_means()
    costs = mistakes(means) @ [1, dark_cost]
    # A state is (situation, lit), and the action is the next value of lit.
    transitions = csr_array(kron(follows, np.tile(np.eye(2), (2, 1)), "csr"))
    model = MDP(transitions, -costs.reshape(-1, 2), _DISCOUNT)
    solution = solve(model, tolerance=1e-6 * max(1, dark_cost))
    assert solution.converged
    return Policy(
        solution.policy.reshape(-1, 2).astype(bool), -solution.action_values.reshape(-1, 2, 2)
    )
