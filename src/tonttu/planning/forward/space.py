"""A ground task as flat arrays, and the moves between its states.

A state has a bit for each literal and disjunction that some condition mentions, so to a kernel
every condition is a list of bits. A *rule* gives bits when it has the bits that it needs. The
rules are the operators, their conditional effects, the ways to meet each disjunction, and the goal.
"""

from typing import NamedTuple

import numpy as np

from tonttu.core.kernels import inner, kernel
from tonttu.planning.budget import Budget
from tonttu.planning.forward.containers import (
    Bits,
    Floats,
    Ints,
    Table,
    copy,
    drop,
    flatten,
    has,
    lowest,
    put,
    signed,
    span,
    table,
)
from tonttu.planning.ground_task import GroundTask

ALWAYS = 0  # The bit that stands for an empty condition, and for literals that nothing needs.
GOAL = 1


class Space(NamedTuple):
    """What it takes to list and apply operators."""

    needs: Table  # By rule. A conditional effect's includes the precondition.
    gives: Table  # By rule.
    effects: Table  # By rule: its literals, by their numbers in the ground task.
    bit: Table  # By the number of a literal.
    conditional: Table  # (operators + 1,) The first of each operator's further rules.
    watchers: Table  # By bit: the operators to test when it holds. Each is under one bit.
    costs: Floats  # (operators,)


class Relaxation(NamedTuple):
    """What it takes to chain rules as if no bit were ever lost."""

    users: Table  # By bit: the rules that need it.
    achievers: Table  # By bit: the rules that give it.
    owner: Table  # (rules,) Each rule's operator. Rules without one have the number of operators.
    sizes: Ints  # (rules,) How many bits each needs.


def pack(task: GroundTask, budget: Budget) -> tuple[Space, Relaxation, Bits]:
    """Return the task's arrays, and its initial state."""
    operators = task.operators
    needed = [operator.precondition for operator in operators]
    made = [operator.effects for operator in operators]
    further = np.array([len(operator.conditional) for operator in operators], np.int64)
    for number in np.flatnonzero(further).tolist():
        budget.spend()
        for condition, literals in operators[number].conditional:
            needed.append(needed[number] + condition)
            made.append(literals)
    goal = max([0, *task.facts, *task.disjunctions]) + 2
    for number, ways in (*task.disjunctions.items(), (goal, [task.goal])):
        needed += ways
        made += [(number,)] * len(ways)
    rules, always = len(needed), goal + 2
    budget.spend()
    needer, need = flatten([condition or (always,) for condition in needed])
    maker, effect = flatten(made)
    budget.spend(60 * (len(need) + len(effect)))

    mentioned = np.flatnonzero(np.bincount(need, minlength=goal)[:goal])
    bit = np.full(always + 1, ALWAYS)
    bit[mentioned], bit[goal] = np.arange(len(mentioned)) + 2, GOAL
    size, need = len(mentioned) + 2, bit[need]
    holds = np.zeros((size + 63) // 64 * 64, bool)
    holds[bit[[always, *task.initial_literals()]]] = True
    useful = bit[effect] != ALWAYS
    giver, given = maker[useful], bit[effect[useful]]

    # An operator is best watched by a bit that seldom holds, and that few others need.
    numbers = np.arange(len(operators))
    crowd = np.bincount(need, minlength=size) + holds[:size] * rules
    watched = np.minimum.reduceat(crowd[need] * size + need, np.searchsorted(needer, range(rules)))
    owner = np.full(rules, len(operators), np.uint32)
    owner[: len(operators) + further.sum()] = np.append(numbers, np.repeat(numbers, further))
    space = Space(
        needs=table(needer, need, rules),
        gives=table(giver, given, rules),
        effects=table(maker, effect, rules),
        bit=bit.astype(np.uint32),
        conditional=np.append(len(operators), further).cumsum().astype(np.uint32),
        watchers=table(watched[: len(operators)] % size, numbers, size),
        costs=np.array([operator.cost for operator in operators], np.float64),
    )
    budget.spend()
    users, achievers = table(need, needer, size), table(given, giver, size)
    initial = np.packbits(holds, bitorder="little").view("<i8").astype(np.int64)
    derive(space, initial)
    return space, Relaxation(users, achievers, owner, np.bincount(needer)), initial


def bit_count(relaxation: Relaxation) -> int:
    """Return how many bits a state has."""
    return int(relaxation.users[0]) - 1


@inner
def satisfied(needs: Table, rule: int, state: Bits) -> bool:
    """Tell whether the state has all that the rule needs."""
    for at in span(needs, rule):  # noqa: SIM110 (Numba has no generator expressions.)
        if not has(state, needs[at]):
            return False
    return True


@kernel
def derive(space: Space, state: Bits) -> None:
    """Set the bits of the disjunctions and of the goal from those of the literals."""
    gives = space.gives
    first, end = signed(space.conditional[-1]), signed(gives[0]) - 1
    state[0] |= 1 << ALWAYS
    for rule in range(first, end):
        for at in span(gives, rule):
            drop(state, gives[at])
    for rule in range(first, end):
        if satisfied(space.needs, rule, state):
            for at in span(gives, rule):
                put(state, gives[at])


@inner
def apply(space: Space, state: Bits, operator: int, after: Bits) -> None:
    """Write into `after` the state that the operator leads to."""
    effects, bit = space.effects, space.bit
    first, end = signed(space.conditional[operator]), signed(space.conditional[operator + 1])
    copy(state, after)
    for negative in range(1, -1, -1):  # Deletes go first, so that adds win.
        for turn in range(first - 1, end):
            rule = operator if turn < first else turn
            if turn < first or satisfied(space.needs, rule, state):
                for at in span(effects, rule):
                    if effects[at] & 1 == negative:
                        put(after, bit[effects[at]])
                        drop(after, bit[effects[at] ^ 1])
    derive(space, after)


@inner
def applicable(space: Space, state: Bits, found: Ints) -> int:
    """List in `found` the operators that apply, and return how many."""
    watchers, total = space.watchers, 0
    for index in range(len(state)):
        word = state[index]
        while word:
            for at in span(watchers, index * 64 + lowest(word)):
                if satisfied(space.needs, signed(watchers[at]), state):
                    found[total] = watchers[at]
                    total += 1
            word &= word - 1
    return total
