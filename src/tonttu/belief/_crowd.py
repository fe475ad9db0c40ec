"""Kernels of the crowd filter. A belief is (members, states), and `alike` members lead it.

A sensor that fires was fired first by one member, or else falsely. Given which, the members are
still independent, so the exact posterior is a mixture of products. In each product the member who
fired is moved to the front, and then the mixture is projected back on one product.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tonttu.belief._products import helper, kernel, sum_product

Floats = NDArray[np.float64]
Readings = NDArray[np.int8]
Ints = NDArray[np.int32]

# The rows of `work`, which is (WORK, members + 1).
_FIRING, _FIRST, _SAME, _FIRED, _QUIET, _MOVED = range(6)
WORK = 6


@helper
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for state in range(len(one)):
        total += one[state] * other[state]
    return total


@helper
def _hush(belief: Floats, silence: Floats, fires: Floats, reading: Readings) -> None:
    """Multiply one member's row by the chance of firing none of the sensors that read 0."""
    for state in range(len(belief)):
        belief[state] *= silence[state]
    for sensor in range(len(reading)):
        if reading[sensor]:
            for state in range(len(belief)):
                belief[state] /= 1 - fires[sensor, state]


@helper
def _normalise(belief: Floats) -> float:
    total = 0.0
    for state in range(len(belief)):
        total += belief[state]
    scale = 1 / total
    for state in range(len(belief)):
        belief[state] *= scale
    return total


@helper
def _blame(belief: Floats, fires: Floats, sensor: int, false_alarm: float, work: Floats) -> float:
    """Find each member's chance of firing, and of being first to. Return that of any firing."""
    members, nobody, total = len(belief), 1.0, 0.0
    for member in range(members):
        firing = _dot(belief[member], fires[member, sensor])
        work[_FIRING, member] = max(firing, 1e-300)
        work[_FIRST, member] = nobody * firing
        total += nobody * firing
        nobody *= 1 - firing
    work[_FIRST, members] = nobody * false_alarm
    total += nobody * false_alarm
    for member in range(members + 1):
        work[_FIRST, member] /= total
    return total


@helper
def _project(belief: Floats, fires: Floats, sensor: int, alike: int, work: Floats) -> None:
    """Condition on a firing that `_blame` has shared out."""
    members, states = belief.shape
    first, firing = work[_FIRST], work[_FIRING]
    later = first[members]  # The chance that it was nobody up to this member.
    for member in range(members - 1, alike - 1, -1):
        same, quiet = max(0.0, 1 - later - first[member]), later / (1 - firing[member])
        fired = first[member] / firing[member]
        for state in range(states):
            chance = fires[member, sensor, state]
            belief[member, state] *= same + fired * chance + quiet * (1 - chance)
        later += first[member]
    for state in range(states):
        front, shifting = 0.0, 0.0
        for member in range(alike - 1, -1, -1):
            old, chance = belief[member, state], fires[member, sensor, state]
            front += first[member] / firing[member] * old * chance
            quiet = old * (1 - chance) / (1 - firing[member])
            if member + 1 < alike:
                belief[member + 1, state] += shifting * quiet
            shifting += first[member]
            same = max(0.0, 1 - later - shifting) if member else 0.0
            belief[member, state] = later * quiet + same * old
        belief[0, state] += front


@helper
def crowd_step(
    before: Floats,
    transitions: Floats,
    silence: Floats,
    fires: Floats,
    false_alarms: Floats,
    alike: int,
    reading: Readings,
    action: Ints,
    after: Floats,
    work: Floats,
) -> float:
    """Predict and update once. Return the reading's chance, were no silent sensor to misfire."""
    chance = 1.0
    for member in range(len(before)):
        sum_product(before[member], transitions[action[member]], after[member])
        _hush(after[member], silence[member], fires[member], reading)
        chance *= _normalise(after[member])
    for sensor in range(len(reading)):
        if reading[sensor] == 1:
            chance *= _blame(after, fires, sensor, false_alarms[sensor], work)
            _project(after, fires, sensor, alike, work)
    return chance


@kernel
def forward(
    transitions: Floats,
    silence: Floats,
    fires: Floats,
    false_alarms: Floats,
    alike: int,
    readings: Readings,
    actions: Ints,
    beliefs: Floats,
    work: Floats,
) -> float:
    """Fill `beliefs[1:]` from `beliefs[0]`, and return the log of `crowd_step`'s chances.

    An impossible reading fills its step, and those after it, with NaN.
    """
    total, product = 0.0, 1.0
    for step in range(len(readings)):
        product *= crowd_step(
            beliefs[step], transitions, silence, fires, false_alarms, alike,
            readings[step], actions[step], beliefs[step + 1], work,
        )  # fmt: skip
        if product < 1e-30:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@helper
def _unproject(
    belief: Floats,
    fires: Floats,
    sensor: int,
    alike: int,
    later: Floats,
    earlier: Floats,
    counts: Floats,
    work: Floats,
) -> float:
    """Pass the messages `later` back through one firing, and count who fired it and who did not.

    `belief` is from before the firing. Return the chance that it was a false alarm.
    """
    members, states = belief.shape
    first, firing = work[_FIRST], work[_FIRING]
    for member in range(members):  # How well each way of going on agrees with what followed.
        front, behind = (0 if member < alike else member), member + (member + 1 < alike)
        same = fired = quiet = moved = 1e-300
        for state in range(states):
            old, chance = belief[member, state], fires[member, sensor, state]
            same += old * later[member, state]
            fired += old * chance * later[front, state]
            quiet += old * (1 - chance) * later[member, state]
            moved += old * (1 - chance) * later[behind, state]
        work[_SAME, member], work[_FIRED, member] = same, fired
        work[_QUIET, member], work[_MOVED, member] = quiet, moved
    for cause in range(members + 1):
        for member in range(members):
            if member > cause:
                first[cause] *= work[_SAME, member]
            elif member == cause:
                first[cause] *= work[_FIRED, member] / firing[member]
            else:
                first[cause] *= work[_MOVED if cause < alike else _QUIET, member] / (
                    1 - firing[member]
                )
    _normalise(first)
    for member in range(members):
        front, behind = (0 if member < alike else member), member + (member + 1 < alike)
        same = quiet = moved = 0.0
        for cause in range(members + 1):
            same += first[cause] * (cause < member)
            moved += first[cause] * (member < cause < alike)
            quiet += first[cause] * (member < cause >= alike)
        same, fired = same / work[_SAME, member], first[member] / work[_FIRED, member]
        quiet, moved = quiet / work[_QUIET, member], moved / work[_MOVED, member]
        for state in range(states):
            chance = fires[member, sensor, state]
            hit = fired * chance * later[front, state]
            miss = (1 - chance) * (quiet * later[member, state] + moved * later[behind, state])
            earlier[member, state] = same * later[member, state] + hit + miss
            counts[member, sensor, 1, state] += hit * belief[member, state]
            counts[member, sensor, 0, state] += miss * belief[member, state]
    return float(first[members])


@kernel
def backward(
    reverse: Floats,
    transitions: Floats,
    silence: Floats,
    fires: Floats,
    false_alarms: Floats,
    alike: int,
    readings: Readings,
    actions: Ints,
    beliefs: Floats,
    messages: Floats,
    weights: Floats,
    counts: Floats,
    alarms: Floats,
    stack: Floats,
    work: Floats,
) -> None:
    """Run expectation propagation's backward pass over the `beliefs` that `forward` left.

    `beliefs * messages` is then the smoothed belief, and `beliefs[t, :, i] * weights[t, :, j]`
    times the transition is the chance of a move from i to j in step t. `counts` is (members,
    sensors, 2, states); its misses lack one for every step, which the caller adds. `stack` holds
    a belief for each sensor and two more.
    """
    members, states = silence.shape
    for step in range(len(readings) - 1, -1, -1):
        reading, weight, later = readings[step], weights[step], messages[step + 1]
        depth = flagged = 0
        for sensor in range(len(reading)):
            flagged += reading[sensor] != 0
            depth += reading[sensor] == 1
        if depth:
            for member in range(members):
                moves = transitions[actions[step, member]]
                sum_product(beliefs[step, member], moves, stack[0, member])
                _hush(stack[0, member], silence[member], fires[member], reading)
                _normalise(stack[0, member])
            level = 0
            for sensor in range(len(reading)):
                if reading[sensor] == 1 and level + 1 < depth:
                    for member in range(members):
                        for state in range(states):
                            stack[level + 1, member, state] = stack[level, member, state]
                    level += 1
                    _blame(stack[level], fires, sensor, false_alarms[sensor], work)
                    _project(stack[level], fires, sensor, alike, work)
            for sensor in range(len(reading) - 1, -1, -1):
                if reading[sensor] == 1:
                    _blame(stack[level], fires, sensor, false_alarms[sensor], work)
                    earlier = stack[len(stack) - 1 - level % 2]
                    alarms[sensor] += _unproject(
                        stack[level], fires, sensor, alike, later, earlier, counts, work
                    )
                    later, level = earlier, level - 1
        if flagged:
            then = stack[0] if depth else beliefs[step + 1]
            for sensor in range(len(reading)):
                if reading[sensor]:
                    for member in range(members):
                        for state in range(states):
                            smoothed = then[member, state] * later[member, state]
                            counts[member, sensor, 0, state] -= smoothed
        for member in range(members):
            message = messages[step, member]
            for state in range(states):
                weight[member, state] = later[member, state]
            _hush(weight[member], silence[member], fires[member], reading)
            sum_product(weight[member], reverse[actions[step, member]], message)
            scale = 1 / _dot(message, beliefs[step, member])
            for state in range(states):
                message[state] *= scale
                weight[member, state] *= scale
