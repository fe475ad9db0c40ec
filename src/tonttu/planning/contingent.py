"""Planning for an uncertain start: AND-OR search over beliefs, branching on what is sensed.

A belief has, for each literal, an integer with a bit for each initial world in which the literal
now holds. So one operation on integers applies an effect in every world. Sensing leaves fewer
worlds on each side, which bounds the recursion. Between sensing steps the search is best-first.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import count
from operator import or_
from typing import NamedTuple

from tonttu.planning.budget import Budget, GaveUp
from tonttu.planning.formulas import Atom
from tonttu.planning.ground_task import Condition, Effect, GroundTask, Operator
from tonttu.planning.plans import Branch, BranchingPlan

MOST_NESTED = 200  # Branches inside branches.


class _Belief(NamedTuple):
    worlds: int
    true_in: tuple[int, ...]  # For each fact, the worlds in which it is true.

    def within(self, worlds: int) -> "_Belief":
        return _Belief(worlds, tuple([true & worlds for true in self.true_in]))


class _Tree(NamedTuple):
    operators: tuple[Operator, ...]
    sides: "tuple[_Tree, _Tree] | None" = None  # If the last operator observes true, and false.


def search(
    task: GroundTask, atoms: list[Atom], worlds: list[int], budget: Budget
) -> tuple[BranchingPlan, float] | None:
    """Return a plan that works in every world and its highest cost, or None if there is none."""
    everywhere = (1 << len(worlds)) - 1
    uncertain = {(atom.predicate, *atom.terms): number for number, atom in enumerate(atoms)}
    true_in = []
    for fact, name in task.facts.items():
        budget.spend(len(worlds) / 8)
        if (number := uncertain.get(name)) is None:
            true_in.append(everywhere * (fact in task.initial))
        else:
            true_in.append(int("".join(["01"[world >> number & 1] for world in worlds]), 2))
    tree = _Planner(task, budget).solve(_Belief(everywhere, tuple(true_in)), 0)
    return tree and _named(task, tree)


def _named(task: GroundTask, tree: _Tree) -> tuple[BranchingPlan, float]:
    steps = tuple(operator.step for operator in tree.operators)
    cost = math.fsum(operator.cost for operator in tree.operators)
    if not tree.sides:
        return BranchingPlan(steps), cost
    (if_true, one), (if_false, other) = _named(task, tree.sides[0]), _named(task, tree.sides[1])
    observed = tree.operators[-1].observes
    assert observed is not None
    branch = Branch(Atom(*task.facts[observed]), if_true, if_false)
    return BranchingPlan(steps, branch), cost + max(one, other)


def _where(condition: Condition, holds: dict[int, int], worlds: int) -> int:
    """Return those of the worlds in which the condition holds."""
    for literal in condition:
        if not (worlds := worlds & holds[literal]):
            break
    return worlds


def _applicable(
    operators: list[Operator], holds: dict[int, int], worlds: int
) -> Iterator[Operator]:
    """Yield the operators whose precondition holds in every world."""
    for operator in operators:
        for literal in operator.precondition:
            if holds[literal] != worlds:
                break
        else:
            yield operator


class _Holds(dict[int, int]):
    """The worlds in which each literal and disjunction holds, worked out when first asked for."""

    def __init__(self, task: GroundTask, position: dict[int, int], belief: _Belief) -> None:
        self._disjunctions, self._position, self._belief = task.disjunctions, position, belief

    def __missing__(self, literal: int) -> int:
        worlds, true_in = self._belief
        if ways := self._disjunctions.get(literal):
            where = reduce(or_, (_where(way, self, worlds) for way in ways))
        else:
            where = true_in[self._position[literal & ~1]] ^ (worlds if literal & 1 else 0)
        self[literal] = where
        return where


class _Planner:
    def __init__(self, task: GroundTask, budget: Budget) -> None:
        self._task, self._budget = task, budget
        self._position = {fact: at for at, fact in enumerate(task.facts)}
        self._sensors = [op for op in task.operators if op.observes is not None]
        # Each way to gain literals in the relaxation, under every literal that it needs.
        self._rules: defaultdict[int | None, list[Effect]] = defaultdict(list)
        rules = [(op.precondition + c, made) for op in task.operators for c, made in op.all_effects]
        rules += [(way, (number,)) for number, ways in task.disjunctions.items() for way in ways]
        needed = set(task.goal).union(*(condition for condition, _ in rules))
        for condition, literals in rules:
            if useful := tuple(literal for literal in literals if literal in needed):
                for key in condition or [None]:
                    self._rules[key].append((condition, useful))
        self._solved: dict[_Belief, _Tree | None] = {}

    def solve(self, start: _Belief, depth: int) -> _Tree | None:
        """Return a plan from the belief, or None if there is none."""
        if depth > MOST_NESTED:
            raise GaveUp(f"the plan would nest more than {MOST_NESTED} branches")
        if start not in self._solved:
            self._solved[start] = self._search(start, depth)
        return self._solved[start]

    def _search(self, start: _Belief, depth: int) -> _Tree | None:
        size_bytes = 400 + len(start.true_in) * (20 + start.worlds.bit_length() / 16)
        seen, ties = {start}, count()
        waiting: list[tuple[float, int, _Belief, tuple[Operator, ...]]] = [(0, 0, start, ())]
        while waiting:
            *_, belief, path = heapq.heappop(waiting)
            holds = self._holds(belief)
            if _where(self._task.goal, holds, belief.worlds) == belief.worlds:
                return _Tree(path)
            for sensor, after in self._successors(belief, holds, self._sensors):
                if not self._splits(sensor, after):
                    continue
                if tree := self._branch(belief, sensor, after, depth):
                    return _Tree(path + tree.operators, tree.sides)
                if after == belief:
                    break  # Knowing more does no harm, so if one side has no plan, nor has this.
            else:
                for operator, after in self._successors(belief, holds, self._task.operators):
                    if after is not belief and after not in seen:
                        seen.add(after)
                        self._budget.spend(size_bytes + 8 * len(path))
                        if (distance := self._distance(after)) < math.inf:
                            entry = distance, next(ties), after, (*path, operator)
                            heapq.heappush(waiting, entry)
        return None

    def _splits(self, sensor: Operator, after: _Belief) -> bool:
        return self._sensed(sensor, after) not in (0, after.worlds)

    def _sensed(self, sensor: Operator, after: _Belief) -> int:
        assert sensor.observes is not None
        return after.true_in[self._position[sensor.observes]]

    def _branch(
        self, before: _Belief, sensor: Operator, after: _Belief, depth: int
    ) -> _Tree | None:
        """Return a plan that starts by sensing, or one side's plan if that serves for both."""
        true, sides = self._sensed(sensor, after), []
        for worlds in (true, after.worlds & ~true):
            if not (side := self.solve(after.within(worlds), depth + 1)):
                return None
            if self._works(side, after):
                return side if after == before else _Tree((sensor, *side.operators), side.sides)
            sides.append(side)
        return _Tree((sensor,), (sides[0], sides[1]))

    def _works(self, tree: _Tree, belief: _Belief) -> bool:
        if not belief.worlds:
            return True
        for operator in tree.operators:
            if not (moved := next(self._successors(belief, self._holds(belief), [operator]), None)):
                return False
            belief = moved[1]
        if not tree.sides:
            return _where(self._task.goal, self._holds(belief), belief.worlds) == belief.worlds
        true = self._sensed(tree.operators[-1], belief)
        if not self._works(tree.sides[0], belief.within(true)):
            return False
        return self._works(tree.sides[1], belief.within(belief.worlds & ~true))

    def _holds(self, belief: _Belief) -> _Holds:
        self._budget.spend()
        return _Holds(self._task, self._position, belief)

    def _successors(
        self, belief: _Belief, holds: dict[int, int], operators: list[Operator]
    ) -> Iterator[tuple[Operator, _Belief]]:
        """Yield each of the operators that applies in every world, and where it leads."""
        worlds = belief.worlds
        for operator in _applicable(operators, holds, worlds):
            if not operator.effects and not operator.conditional:
                yield operator, belief
                continue
            true_in = list(belief.true_in)
            fired = [(_where(c, holds, worlds), made) for c, made in operator.all_effects]
            changes = [(literal, where) for where, made in fired if where for literal in made]
            for literal, where in sorted(changes, key=lambda change: not change[0] & 1):
                at = self._position[literal & ~1]
                true_in[at] = true_in[at] & ~where if literal & 1 else true_in[at] | where
            yield operator, _Belief(worlds, tuple(true_in))

    def _distance(self, belief: _Belief) -> float:
        """Return the mean over worlds of the relaxed layers to each goal, added up over the goals.

        It is infinite if some world cannot reach the goal even when nothing is deleted.
        """
        holds, worlds, total = self._holds(belief), belief.worlds, 0
        news: Iterable[int | None] = [key for key in self._rules if key is None or holds[key]]
        while short := sum([(worlds & ~holds[goal]).bit_count() for goal in self._task.goal]):
            total += short
            grown: dict[int, int] = {}
            for key in news:
                for condition, literals in self._rules.get(key, ()):
                    where = worlds
                    for need in condition:
                        where &= holds[need]
                    for literal in literals if where else ():
                        if where & ~holds[literal]:
                            grown[literal] = grown.get(literal, holds[literal]) | where
            if not grown:
                return math.inf
            holds |= grown
            news = grown
        return total / worlds.bit_count()
