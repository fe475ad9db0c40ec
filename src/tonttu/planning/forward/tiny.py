"""Blind search for tasks so small that loading Numba would be nearly all of the wait."""

import heapq

from tonttu.planning.ground_task import GroundTask, bits

_MOST_OPERATORS = 32
_MOST_STATES = 256


class TooLarge(Exception):
    """The task needs a heuristic."""


def uniform_cost_search(task: GroundTask) -> list[int] | None:
    """Return the operators of a cheapest plan, or None if there is none."""
    if max(len(task.operators), len(task.facts) / 4) > _MOST_OPERATORS:
        raise TooLarge
    # A state has a bit for each literal that holds.
    disjunctions = [(1 << d, [bits(way) for way in ways]) for d, ways in task.disjunctions.items()]
    true, false = bits(task.facts), bits(task.facts) << 1
    needs = [bits(operator.precondition) for operator in task.operators]
    effects = [[(bits(c), bits(made)) for c, made in op.all_effects] for op in task.operators]

    def derived(state: int) -> int:
        for bit, ways in disjunctions:
            if any(state & way == way for way in ways):
                state |= bit
        return state

    goal, done = bits(task.goal), set()
    waiting: list[tuple[float, int, list[int], int]] = [(0, 0, [], bits(task.initial_literals()))]
    while waiting:
        cost, length, path, facts = heapq.heappop(waiting)
        if facts in done:
            continue
        done.add(facts)
        if (state := derived(facts)) & goal == goal:
            return path
        if len(done) > _MOST_STATES:
            raise TooLarge
        for number in [number for number, need in enumerate(needs) if state & need == need]:
            made = 0
            for condition, literals in effects[number]:
                if state & condition == condition:
                    made |= literals
            holding = (facts & ~(made >> 1) | made) & true
            if (after := holding | false & ~(holding << 1)) not in done:
                dearer = cost + task.operators[number].cost
                heapq.heappush(waiting, (dearer, length + 1, [*path, number], after))
    return None
