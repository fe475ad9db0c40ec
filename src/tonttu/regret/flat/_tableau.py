"""A deterministic policy as a simplex tableau, in which changing one action is one pivot.

A tableau is (states + 1, pairs + 1). Column j says how many visits each state loses for each visit
to pair j, and the last column holds the visits. The last row holds the advantages, and then the
value, negated. `basis` is the (states,) pairs that the policy takes.
"""

import numpy as np

from tonttu.core.kernels import Compiler
from tonttu.mdp._kernel import Floats, Integers

NOISE = 1e-12  # An advantage this small is rounding, as rewards are scaled to a value of about 1.

# Sums may be reordered, so that they run on vector units. Infinities keep their meaning.
_FAST = {"reassoc", "contract", "nsz", "arcp"}
kernel = Compiler(fastmath=_FAST, no_rewrites=True)
inner = Compiler(fastmath=_FAST, no_rewrites=True, cache=False, no_cpython_wrapper=True)


@inner
def copy(source: Floats | Integers, target: Floats | Integers) -> None:
    """Copy a vector."""
    for at in range(len(source)):
        target[at] = source[at]


@inner
def add(target: Floats, factor: float, source: Floats) -> None:
    """Add a multiple of one vector to another."""
    for at in range(len(source)):
        target[at] += factor * source[at]


@inner
def pivot(tableau: Floats, basis: Integers, state: int, pair: int) -> None:
    """Make the policy take `pair` in its state."""
    row, scale = tableau[state], 1 / tableau[state, pair]
    for at in range(len(row)):
        row[at] *= scale
    for other in range(len(tableau)):
        if other != state:
            add(tableau[other], -tableau[other, pair], row)
    basis[state] = pair


@inner
def improve(tableau: Floats, basis: Integers, rewards: Floats, barred: Floats) -> float:
    """Find the best policy for (pairs,) rewards, and return its value.

    `barred` is -inf for the pairs that it may not take, and 0 for the rest.
    """
    states, pairs = len(basis), len(rewards)
    actions, advantages = pairs // states, tableau[states]
    copy(rewards, advantages)
    advantages[pairs] = 0.0
    for state in range(states):
        add(advantages, -rewards[basis[state]], tableau[state])
    while True:
        chosen, most = -1, 0.0
        for state in range(states):
            best, where = -np.inf, 0
            for pair in range(state * actions, (state + 1) * actions):
                if advantages[pair] + barred[pair] > best:
                    best, where = advantages[pair], pair
            worth = np.inf if barred[basis[state]] else best * (tableau[state, pairs] + 0.1)
            if worth > most and (best > NOISE or barred[basis[state]]):
                chosen, most = where, worth
        if chosen < 0:
            return float(-advantages[pairs])
        pivot(tableau, basis, chosen // actions, chosen)
