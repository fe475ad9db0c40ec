"""The master program over occupancies, by a dual simplex method that prices rivals as it goes.

It minimises δ subject to δ >= w·(g - f) for each rival g and each reward w in the box. Every
variable is kept as an affine function of the constraints that are tight, so a constraint that is
slack costs nothing, and the best w for a rival is chosen afresh each time.
"""

from typing import NamedTuple

import numpy as np

from tonttu.mdp._kernel import Floats, Integers
from tonttu.regret.flat._rivals import Box, Rivals, charge, gain
from tonttu.regret.flat._tableau import NOISE, add, copy, inner


class Master(NamedTuple):
    """There is a tight constraint for each pair that a policy leaves out, and one more."""

    # (tight + 1, pairs + 1): how f and then δ change with the slack of each tight constraint.
    # The last row holds their values.
    rays: Floats
    witnesses: Floats  # (tight + 1, pairs + 1): its w and w·g, if it is a rival's. Then scratch.
    rivals: Integers  # (tight,): the rival's slot, or -1 for a pair that is held at 0.
    steps: Floats  # (tight + 1,) of scratch.


@inner
def begin(master: Master, box: Box, tableau: Floats, basis: Integers, rewards: Floats) -> None:
    """Start from one witness: `rewards`, for which the tableau's policy is best."""
    states, pairs = len(basis), len(rewards)
    rays, actions, row = master.rays, pairs // states, 1
    rays[0, pairs], master.rivals[0] = 1.0, 0
    copy(rewards, master.witnesses[0])
    master.witnesses[0, pairs] = -tableau[states, pairs]
    for pair in range(pairs):
        if pair != basis[pair // actions] and not box.barred[pair]:
            rays[row, pair], rays[row, pairs] = 1.0, max(-tableau[states, pair], 0.0)
            for state in range(states):
                rays[row, basis[state]] = -tableau[state, pair]
            master.rivals[row] = -1
            row += 1
    for state in range(states):
        rays[row, basis[state]] = tableau[state, pairs]


@inner
def settle(master: Master, box: Box, rivals: Rivals, tolerance: float) -> bool:
    """Pivot until no rival gains a share `tolerance` more than δ. Return false if stuck."""
    rays, steps, pairs = master.rays, master.steps, len(box.low)
    tight, witness = len(rays) - 1, master.witnesses[-1]
    count, slot = min(rivals.added[0], len(rivals.pairs)), 0
    for _ in range(200 * pairs + 1000):
        copy(rays[tight, :pairs], box.ours)
        negative, rival = 0, -1
        for pair in range(pairs):
            negative = pair if box.ours[pair] < box.ours[negative] else negative
        if box.ours[negative] < -1e-11:
            for row in range(tight + 1):
                steps[row] = rays[row, negative]
        else:
            most = charge(box) + rays[tight, pairs] * (1 + tolerance) + 100 * NOISE
            for turn in range(count):
                slot = (slot if slot else count) - 1
                total = 0.0
                for state in range(rivals.pairs.shape[1]):
                    total += gain(box, rivals.pairs[slot, state], rivals.visits[slot, state])
                if total > most:
                    rival, most = slot, total
                if rival >= 0 and turn >= 4 * tight:  # The best one would not repay the search.
                    break
            if rival < 0:
                return True
            copy(box.low, witness)
            witness[pairs] = 0.0
            for state in range(rivals.pairs.shape[1]):
                pair, visits = rivals.pairs[rival, state], rivals.visits[rival, state]
                witness[pair] = box.high[pair] if visits > box.ours[pair] else box.low[pair]
                witness[pairs] += witness[pair] * visits
            for row in range(tight + 1):
                total, ray = 0.0, rays[row]
                for pair in range(pairs):
                    total += witness[pair] * ray[pair]
                steps[row] = total + ray[pairs]
            steps[tight] -= witness[pairs]
        leaving = _ratio_test(rays, steps)
        if leaving < 0:
            break
        ray, scale = rays[leaving], 1 / steps[leaving]
        for at in range(pairs + 1):
            ray[at] *= scale
        for row in range(tight + 1):
            if row != leaving and steps[row]:
                add(rays[row], -steps[row], ray)
        master.rivals[leaving] = rival
        copy(witness, master.witnesses[leaving])
    return False


@inner
def _ratio_test(rays: Floats, steps: Floats) -> int:
    """Return the constraint to loosen: the largest pivot among those that nearly tie (Harris)."""
    limit, leaving, largest = np.inf, -1, 1e-9
    for row in range(len(rays) - 1):
        if steps[row] > largest:
            limit = min(limit, (max(rays[row, -1], 0.0) + 1e-11) / steps[row])
    for row in range(len(rays) - 1):
        if steps[row] > largest and rays[row, -1] <= limit * steps[row]:
            leaving, largest = row, steps[row]
    return leaving
