"""Landmarks, which are bits that hold at some point of every plan, and a count of those left.

They are found by Zhu and Givan's propagation of labels, and counted as in LAMA. Where every way
to reach a landmark needs some fact of one predicate, such as being in one truck or another, that
disjunction counts too.
"""

from typing import NamedTuple

import numpy as np

from tonttu.core.kernels import inner, kernel
from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import Bits, Ints, copy, count, has, lowest, put, span
from tonttu.planning.forward.space import ALWAYS, GOAL, Relaxation, Space, bit_count
from tonttu.planning.ground_task import GroundTask

_MOST_WORK = 2e8  # Words of labels to combine in one pass. Past this, only the goals are used.


class Landmarks(NamedTuple):
    """The landmarks, and what must hold just before each is first reached."""

    bits: Bits  # (words,)
    before: Bits  # (bits, words), or only the goal's row and those before it.
    some: Bits  # Like `before`: the members of the disjunctions, one of each of which must hold.
    kinds: Ints  # (bits,) A flag for the bit's predicate and sign. Some may share one.
    wanted_kinds: Ints  # By landmark: the flags of its disjunctions.


def find(
    task: GroundTask, space: Space, relaxation: Relaxation, initial: Bits, budget: Budget
) -> Landmarks:
    """Return the task's landmarks."""
    size, words, rules = bit_count(relaxation), len(initial), len(relaxation.sizes)
    if words * (len(space.needs) + len(space.gives) + 20 * size) > _MOST_WORK:
        size = GOAL + 1
    budget.spend(24 * size * words)
    labels, before = np.full((size + 1, words), -1), np.zeros((size, words), np.int64)
    if size == bit_count(relaxation):
        stale, missing = np.ones(rules, np.int64), relaxation.sizes.copy()
        while _propagate(space, relaxation, initial, labels, stale, missing):
            budget.spend()
    else:
        labels[:] = 0
        labels[GOAL, 0] = 1 << GOAL
    kinds, numbers = np.zeros(64 * words, np.int64), dict[str, int]()
    flags = [
        1 << 2 * (numbers.setdefault(name, len(numbers)) % 31) for name, *_ in task.facts.values()
    ]
    facts = np.fromiter(task.facts, np.int64)
    kinds[space.bit[facts]], kinds[space.bit[facts + 1]] = flags, np.multiply(flags, 2)
    kinds[ALWAYS] = 0
    found = Landmarks(labels[GOAL], before, before.copy(), kinds, np.zeros(size, np.int64))
    _order(space, relaxation, initial, labels, found, np.zeros(words, np.int64))
    return found._replace(bits=labels[GOAL] | before[GOAL])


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
def _order(
    space: Space, relaxation: Relaxation, initial: Bits, labels: Bits, found: Landmarks, own: Bits
) -> None:
    """Find for each landmark the needs shared by all the rules that can be the first to give it."""
    needs, achievers = space.needs, relaxation.achievers
    _, before, some, kinds, wanted_kinds = found
    for bit in range(len(before)):
        if not has(labels[GOAL], bit):
            continue
        first, shared = True, -1
        for at in span(achievers, bit):
            possible = True
            for word in range(len(own)):
                own[word] = 0
            for position in span(needs, achievers[at]):
                put(own, needs[position])
                possible &= bit == GOAL or not has(labels[needs[position]], bit)
            if possible:
                shared &= _kinds_in(kinds, own, own)
                for word in range(len(own)):
                    some[bit, word] |= own[word]
                    own[word] &= -1 if first else before[bit, word]
                copy(own, before[bit])
                first = False
        if not first:  # What is a single fact, or holds from the start, is no news.
            shared &= ~_kinds_in(kinds, before[bit], before[bit])
            wanted_kinds[bit] = shared & ~_kinds_in(kinds, some[bit], initial)


@inner
def _kinds_in(kinds: Ints, one: Bits, other: Bits) -> int:
    """Return the flags of the bits that are in both sets."""
    flags = 0
    for index in range(len(one)):
        word = one[index] & other[index]
        while word:
            flags |= kinds[index * 64 + lowest(word)]
            word &= word - 1
    return flags


@inner
def landmarks_left(landmarks: Landmarks, state: Bits, reached: Bits, wanted: Bits) -> int:
    """Count those not reached on the path, and those that are false but will be needed again."""
    for word in range(len(state)):
        wanted[word] = landmarks.bits[word] & ~reached[word]
    total = 0
    for index in range(len(state)):
        unreached = landmarks.bits[index] & ~reached[index]
        while unreached:
            bit = index * 64 + lowest(unreached)
            unreached &= unreached - 1
            if bit < len(landmarks.before):
                for word in range(len(state)):
                    wanted[word] |= landmarks.before[bit, word]
                if landmarks.wanted_kinds[bit]:
                    held = _kinds_in(landmarks.kinds, landmarks.some[bit], state)
                    total += count(landmarks.wanted_kinds[bit] & ~held)
    for word in range(len(state)):
        total += count(wanted[word] & landmarks.bits[word] & ~state[word])
    return total
