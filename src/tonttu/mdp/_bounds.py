"""One Bellman backup of a guess at the values, and what it proves about them."""

import math
from typing import NamedTuple

import numpy as np

from tonttu.mdp._dense import expected
from tonttu.mdp._kernel import ONE, Floats, Indices, Integers, kernel
from tonttu.mdp._rows import Rows

EPSILON = 2.0**-52  # Twice the relative error of one operation.
_NO_ENTRIES = np.empty(0, np.uint32), np.empty(0)


class Backup(NamedTuple):
    """Values v, their backup Tv, and the greedy policy."""

    values: Floats
    improved: Floats  # Tv
    action_values: Floats
    policy: Integers
    low: float  # The least entry of Tv - v.
    high: float
    rounding: float  # The most that an entry of Tv can be off.
    shift: float = 0.0  # `error_bound` is for `values + shift`.
    error_bound: float = math.inf
    exhausted: bool = False  # Whether the bound is near the least that floating point can prove.


class Precision(NamedTuple):
    """How far a computed backup can be from that of a model whose rows sum to exactly 1."""

    terms: int  # The most products in one expectation.
    excess: float  # The most that a row's computed sum is off.
    reward_error: float = 0.0

    @property
    def relative(self) -> float:
        """A backup's error as a share of the largest value, by Higham's bound on inner products."""
        # The spare terms cover the discount, the reward and second-order effects.
        return (self.terms + 4) * (EPSILON / 2) * 1.001

    @property
    def leak(self) -> float:
        """The most that a row's exact sum is off."""
        return self.excess + self.relative


def back_up(
    form: Rows | Floats, payoffs: Floats, discount: float, precision: Precision, values: Floats
) -> Backup:
    """Return the backup of `values`. `payoffs` are the rewards, with -inf where unavailable."""
    is_zero = not (values[0] or values.any())
    if isinstance(form, Rows) and not is_zero:
        rows = form
    else:  # Given empty rows, the kernel only picks the best.
        rows = Rows(np.zeros(payoffs.size + 1, np.uint32), *_NO_ENTRIES)
    if not (isinstance(form, Rows) or is_zero):
        worth = expected(form, np.arange(len(form)), payoffs.ravel(), discount, values)
        payoffs = worth.reshape(payoffs.shape)
    improved = np.empty(len(values))
    action_values, policy = np.empty(payoffs.shape), np.empty(len(values), np.intp)
    low, high, size = back_up_rows(
        *rows, payoffs, discount, values, action_values, improved, policy
    )
    rounding = precision.relative * size + precision.reward_error + 1e-300
    return Backup(values, improved, action_values, policy, low, high, rounding)


def certify(backup: Backup, discount: float, precision: Precision, *, endless: bool) -> Backup:
    """Return `backup` with a true error bound, however its values were found.

    The Bellman operator T contracts by a modulus m, the discount times the largest row sum, so
    |v - v*| <= |Tv - v| / (1 - m). In an `endless` model, one with no terminal state, adding c to
    v takes (1 - discount) c off Tv - v. Centring that leaves half its span (MacQueen, 1966).
    """
    low, high, rounding = backup.low, backup.high, backup.rounding
    gap = (1 - discount) - discount * precision.leak  # At most 1 - m.
    shift, residual = 0.0, max(high, -low)
    if endless:
        centre = (low + high) / 2 / (1 - discount)
        centred = (high - low) / 2 + abs(centre) * (precision.leak + 2 * EPSILON) + rounding / 4
        if centred < residual:
            shift, residual = centre, centred
    bound = (residual + rounding) * (1 + 8 * EPSILON) / gap if gap > 0 else math.inf
    return Backup(*backup[:7], shift, bound if bound >= 0 else math.inf, residual <= 2 * rounding)


@kernel
def back_up_rows(
    starts: Indices,
    columns: Indices,
    chances: Floats,
    payoffs: Floats,
    discount: float,
    values: Floats,
    action_values: Floats,
    improved: Floats,
    policy: Integers,
) -> tuple[float, float, float]:
    """Fill the last three arrays. Return the range of Tv - v, and a bound on |v| and |Tv|.

    If `improved` is `values` itself, this is a Gauss-Seidel sweep.
    """
    states, actions = payoffs.shape
    low, high, size = math.inf, -math.inf, 0.0
    row = np.uint64(0)
    for state in range(states):
        best, choice = -math.inf, 0
        for action in range(actions):
            ahead = 0.0
            for at in range(starts[row], starts[row + ONE]):
                ahead += chances[at] * values[columns[at]]
            row += ONE
            action_values[state, action] = value = payoffs[state, action] + discount * ahead
            if value > best:
                best, choice = value, action
        old = values[state]
        improved[state], policy[state], change = best, choice, best - old
        low = change if change < low else low
        high = change if change > high else high
        reach = abs(old) + abs(change)
        size = size if reach <= size else reach if reach < math.inf else math.inf
    return low, high, size
