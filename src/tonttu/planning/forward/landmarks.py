"""Landmarks, which are bits that hold at some point of every plan, and a count of those left.

They are found by Zhu and Givan's propagation of labels, and counted as in LAMA.
"""

from typing import NamedTuple

import numpy as np

from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import (
    Bits,
    Ints,
    copy,
    count,
    has,
    inner,
    kernel,
    lowest,
    put,
    span,
)
from tonttu.planning.forward.space import GOAL, Relaxation, Space, bit_count

_MOST_WORK = 2e8  # Words of labels to combine in one pass. Past this, only the goals are used.


class Landmarks(NamedTuple):
    """The landmarks, and what must hold just before each is first reached."""

    bits: Bits  # (words,)
    before: Bits  # (bits, words), or only the goal's row and those before it.


def find(space: Space, relaxation: Relaxation, initial: Bits, budget: Budget) -> Landmarks:
    """Return the task's landmarks."""
    size, words, rules = bit_count(relaxation), len(initial), len(relaxation.sizes)
    if words * (len(space.needs) + len(space.gives) + 20 * size) > _MOST_WORK:
        size = GOAL + 1
    budget.spend(16 * size * words)
    labels, before = np.full((size + 1, words), -1), np.zeros((size, words), np.int64)
    if size == bit_count(relaxation):
        stale, missing = np.ones(rules, np.int64), relaxation.sizes.copy()
        while _propagate(space, relaxation, initial, labels, stale, missing):
            budget.spend()
    else:
        labels[:] = 0
        labels[GOAL, 0] = 1 << GOAL
    _order(space, relaxation, labels, before, np.zeros(words, np.int64))
    return Landmarks(labels[GOAL] | before[GOAL], before)


@kernel
def _propagate(
    space: Space, relaxation: Relaxation, initial: Bits, labels: Bits, stale: Ints, missing: Ints
) -> bool:
    """Make one pass over the rules, and tell whether anything changed.

    A bit's label is itself, and what is in the label of some need of each rule that gives it.
    """
    needs, gives, users, union = space.needs, space.gives, relaxation.users, labels[-1]
    changed = False
    for bit in range(len(labels) - 1):
        if has(initial, bit) and has(labels[bit], GOAL):
            for word in range(len(union)):
                labels[bit, word] = 0
            put(labels[bit], bit)
            for at in span(users, bit):
                missing[users[at]] -= 1
    for rule in range(len(stale)):
        if missing[rule] or not stale[rule]:
            continue
        stale[rule] = 0
        for word in range(len(union)):
            union[word] = 0
        for at in span(needs, rule):
            for word in range(len(union)):
                union[word] |= labels[needs[at], word]
        for at in span(gives, rule):
            given, lost = gives[at], 0
            first = has(labels[given], GOAL)  # Only the goal's own label keeps that bit.
            for word in range(len(union)):
                kept = union[word] | (word == given >> 6) << (given & 63)
                lost |= labels[given, word] & ~kept
                labels[given, word] &= kept
            if lost:
                changed = True
                for position in span(users, given):
                    stale[users[position]] = 1
                    missing[users[position]] -= first
    return changed


@kernel
def _order(space: Space, relaxation: Relaxation, labels: Bits, before: Bits, own: Bits) -> None:
    """Find for each landmark the needs shared by all the rules that can be the first to give it."""
    needs, achievers = space.needs, relaxation.achievers
    for bit in range(len(before)):
        if not has(labels[GOAL], bit):
            continue
        first = True
        for at in span(achievers, bit):
            possible = True
            for word in range(len(own)):
                own[word] = 0
            for position in span(needs, achievers[at]):
                put(own, needs[position])
                possible &= bit == GOAL or not has(labels[needs[position]], bit)
            if possible:
                for word in range(len(own)):
                    own[word] &= -1 if first else before[bit, word]
                copy(own, before[bit])
                first = False


@inner
def landmarks_left(landmarks: Landmarks, state: Bits, reached: Bits, wanted: Bits) -> int:
    """Count those not reached on the path, and those that are false but will be needed again."""
    for word in range(len(state)):
        wanted[word] = landmarks.bits[word] & ~reached[word]
    for index in range(len(state)):
        unreached = landmarks.bits[index] & ~reached[index]
        while unreached:
            bit = index * 64 + lowest(unreached)
            unreached &= unreached - 1
            if bit < len(landmarks.before):
                for word in range(len(state)):
                    wanted[word] |= landmarks.before[bit, word]
    total = 0
    for word in range(len(state)):
        total += count(wanted[word] & landmarks.bits[word] & ~state[word])
    return total
