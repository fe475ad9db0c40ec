"""The FF heuristic: the length of a plan that ignores deletes, found from additive estimates."""

from typing import NamedTuple

import numpy as np

from tonttu.core.kernels import inner
from tonttu.planning.forward.containers import Bits, Ints, Table, copy, has, signed, span
from tonttu.planning.forward.space import GOAL, Relaxation, Space, bit_count

DEAD_END = -1
_FAR = 1023  # Estimates stop growing here, so that the queue can be an array of buckets.


class Scratch(NamedTuple):
    """The heuristic's working memory."""

    progress: Ints  # (rules,) The sum of the estimates so far, shifted, and the bits yet to come.
    estimate: Ints  # (bits,)
    supporter: Ints  # (bits,) The rule that gives the bit most cheaply.
    buckets: Ints  # By estimate: its last entry.
    entries: Table  # (room, 2) A bit, and the entry before it in its bucket.
    in_plan: Ints  # (operators + 1,) 1 if in the relaxed plan, and 2 if it also helps at once.


def scratch_for(space: Space, relaxation: Relaxation) -> Scratch:
    """Return working memory for the task."""
    size = bit_count(relaxation)
    return Scratch(
        progress=relaxation.sizes.copy(),
        estimate=np.zeros(size, np.int64),
        supporter=np.zeros(size, np.int64),
        buckets=np.zeros(_FAR + 1, np.int64),
        entries=np.zeros((size + len(space.gives), 2), np.uint32),
        in_plan=np.zeros(len(space.costs) + 1, np.int64),
    )


@inner
def _explore(space: Space, relaxation: Relaxation, scratch: Scratch, state: Bits) -> None:
    """Estimate each bit as one more than the sum of its cheapest rule's, until the goal."""
    progress, estimate, supporter, buckets, entries, _ = scratch
    users, gives, stepping = relaxation.users, space.gives, space.conditional[-1]
    copy(relaxation.sizes, progress)
    used = level = highest = 0
    for bit in range(len(estimate)):
        estimate[bit] = _FAR + 1
        if has(state, bit):
            used += 1
            estimate[bit], entries[used, 0], entries[used, 1] = 0, bit, used - 1
    buckets[0] = used
    while level <= highest:
        entry = buckets[level]
        if not entry:
            level += 1
            continue
        reached, buckets[level] = entries[entry, 0], entries[entry, 1]
        if estimate[reached] < level:
            continue
        if reached == GOAL:
            break
        change = (level << 32) - 1
        for at in span(users, reached):
            rule = users[at]
            progress[rule] += change
            if progress[rule] & 0xFFFFFFFF:
                continue
            cost = min((progress[rule] >> 32) + (rule < stepping), _FAR)
            for position in span(gives, rule):
                given = gives[position]
                if cost < estimate[given]:
                    used += 1
                    estimate[given], supporter[given] = cost, rule
                    entries[used, 0], entries[used, 1] = given, buckets[cost]
                    buckets[cost] = used
                    highest = max(highest, cost)
    for unused in range(level, highest + 1):
        buckets[unused] = 0


@inner
def ff(space: Space, relaxation: Relaxation, scratch: Scratch, state: Bits) -> int:
    """Return the length of a relaxed plan, or `DEAD_END`, and mark its operators in `in_plan`."""
    _explore(space, relaxation, scratch, state)
    progress, estimate, supporter, _, stack, in_plan = scratch
    if estimate[GOAL] > _FAR:
        return DEAD_END
    needs, nobody = space.needs, len(in_plan) - 1
    for operator in range(nobody):
        in_plan[operator] = 0
    length, depth, stack[0, 0] = 0, 1, GOAL
    while depth:
        depth -= 1
        rule = supporter[stack[depth, 0]]
        operator = signed(relaxation.owner[rule])
        if operator != nobody:
            length += not in_plan[operator]
            in_plan[operator] = max(in_plan[operator], 1 if progress[rule] else 2)
        for at in span(needs, rule):
            if estimate[needs[at]]:
                estimate[needs[at]], stack[depth, 0] = 0, needs[at]
                depth += 1
    return length
