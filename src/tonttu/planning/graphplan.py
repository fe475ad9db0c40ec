"""Blum and Furst's GraphPlan: the fewest layers of steps that can be taken in any order.

Sets of literals and of moves are the bits of Python integers. Disjunctions and conditional effects
are split into cases, each a plain move, as Gazen and Knoblock do.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from tonttu.planning.budget import Budget
from tonttu.planning.ground_task import Condition, Effect, GroundTask, Operator, bits, members


class _Move(NamedTuple):
    needs: int
    gives: int
    operator: Operator | None  # None for the move that keeps a literal as it is.


class _Level(NamedTuple):
    """A layer of moves, and the literals after them."""

    moves: int
    move_mutexes: dict[int, int]
    mutexes: dict[int, int]  # For each literal present, those that cannot hold with it.

    def allows(self, literals: int) -> bool:
        return not any(self.mutexes.get(x, -1) & literals for x in members(literals))


def search(task: GroundTask, budget: Budget) -> list[list[Operator]] | None:
    """Return the layers of a plan, or None if there is none."""
    graph = _Graph(task, budget)
    goals = [needs for needs, _ in _cases(task, task.goal, [], budget)]
    flat, known_failures = None, -1
    while True:
        depth = len(graph.levels) - 1
        for goal in filter(graph.levels[depth].allows, goals):
            if (layers := graph.extract(goal, depth)) is not None:
                return layers
        if flat is None and depth and graph.levels[depth].mutexes == graph.levels[-2].mutexes:
            flat = depth
        if flat is not None:
            # The graph has levelled off. Once a search adds no failure there, none ever will.
            if len(graph.failures[flat]) == known_failures:
                return None
            known_failures = len(graph.failures[flat])
        graph.levels.append(graph.next_level() if flat is None else graph.levels[-1])


def _cases(
    task: GroundTask, precondition: Condition, effects: list[Effect], budget: Budget
) -> Iterator[tuple[int, int]]:
    """Yield the literals needed and given in each case. No two cases can hold at once."""

    def decide(condition: Condition, assumed: int) -> tuple[bool, int | None]:
        """Tell whether the condition can still hold, and name a fact that it still depends on."""
        undecided = None
        for literal in condition:
            fact: int | None
            if literal in task.disjunctions:
                ways = [decide(way, assumed) for way in task.disjunctions[literal]]
                facts = [fact for possible, fact in ways if possible]
                possible, fact = bool(facts), None if None in facts or not facts else facts[0]
            else:
                possible = not assumed >> (literal ^ 1) & 1
                fact = None if assumed >> literal & 1 else literal & ~1
            if not possible:
                return False, None
            undecided = fact if undecided is None else undecided
        return True, undecided

    waiting = [bits(literal for literal in precondition if literal not in task.disjunctions)]
    while waiting:
        assumed = waiting.pop()
        budget.spend(200 + assumed.bit_length() // 4)
        verdicts = [decide(c, assumed) for c in (precondition, *(c for c, _ in effects))]
        if not verdicts[0][0]:
            continue
        if facts := [fact for _, fact in verdicts if fact is not None]:
            waiting += assumed | 2 << facts[0], assumed | 1 << facts[0]
            continue
        fired = zip(effects, verdicts[1:], strict=True)
        made = {x for (_, literals), (fires, _) in fired if fires for x in literals}
        yield assumed, bits(x for x in made if not (x & 1 and x ^ 1 in made))


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


class _Graph:
    """The planning graph, and the sets of goals known to fail at each of its levels."""

    def __init__(self, task: GroundTask, budget: Budget) -> None:
        self._budget = budget
        moves = [
            _Move(needs, gives, operator)
            for operator in task.operators
            for needs, gives in _cases(task, operator.precondition, operator.all_effects, budget)
        ]
        # A literal's opposite is needed to interfere, but only literals needed are worth keeping.
        goal = _union(needs for needs, _ in _cases(task, task.goal, [], budget))
        self._kept = _union(move.needs for move in moves) | goal
        self._moves = [_Move(1 << x, 1 << x, None) for x in members(self._kept)] + moves
        budget.spend(len(self._moves) ** 2 / 8)
        self._users: defaultdict[int, int] = defaultdict(int)
        self._givers: defaultdict[int, int] = defaultdict(int)
        for number, move in enumerate(self._moves):
            budget.spend()
            for literal in members(move.needs):
                self._users[literal] |= 1 << number
            for literal in members(move.gives):
                self._givers[literal] |= 1 << number
        self._interference = [self._interfering(move) for move in self._moves]
        present = members(bits(task.initial_literals()) & self._kept)
        self.levels = [_Level(0, {}, dict.fromkeys(present, 0))]
        self.failures: defaultdict[int, set[int]] = defaultdict(set)

    def _interfering(self, move: _Move) -> int:
        self._budget.spend()
        undoing = _union(self._givers[x ^ 1] for x in members(move.needs | move.gives))
        return undoing | _union(self._users[x ^ 1] for x in members(move.gives))

    def next_level(self) -> _Level:
        """Return the level after the last."""
        last, budget = self.levels[-1], self._budget
        competing = {}  # For each literal, the moves that need one that cannot hold with it.
        for literal, others in last.mutexes.items():
            budget.spend()
            competing[literal] = _union(self._users[other] for other in members(others))
        move_mutexes = {}
        for number, move in enumerate(self._moves):
            budget.spend()
            if last.moves >> number & 1 or last.allows(move.needs):
                rivals = _union(competing[literal] for literal in members(move.needs))
                move_mutexes[number] = (self._interference[number] | rivals) & ~(1 << number)
        budget.spend(len(move_mutexes) * (100 + len(self._moves) / 8))
        moves = bits(move_mutexes)
        givers = {x: by for x in members(self._kept) if (by := self._givers[x] & moves)}
        mutexes = {}
        for literal, own in givers.items():
            budget.spend(100 + self._kept.bit_length() / 8)
            friends = _union(~move_mutexes[number] for number in members(own))
            mutexes[literal] = bits(other for other, by in givers.items() if not by & friends)
        return _Level(moves, move_mutexes, mutexes)

    def extract(self, goals: int, depth: int) -> list[list[Operator]] | None:
        """Return `depth` layers that achieve the goals, by searching backward."""
        stack = [(goals, self._covers(goals, depth))]
        chosen: list[tuple[int, ...]] = []
        while stack:
            level = depth - len(stack) + 1
            if not level:
                layers = ([self._moves[m].operator for m in sorted(ms)] for ms in reversed(chosen))
                return [[operator for operator in layer if operator] for layer in layers]
            del chosen[len(stack) - 1 :]
            if (cover := next(stack[-1][1], None)) is None:
                self._budget.spend(100 + self._kept.bit_length() / 8)
                self.failures[level].add(stack.pop()[0])
                continue
            needs = _union(self._moves[number].needs for number in cover)
            if needs not in self.failures[level - 1]:
                chosen.append(cover)
                stack.append((needs, self._covers(needs, level - 1)))
        return None

    def _covers(self, goals: int, depth: int) -> Iterator[tuple[int, ...]]:
        """Yield sets of moves, no two of them mutex, that give all the goals at that level."""
        level, wanted = self.levels[depth], [(1 << x, self._givers[x]) for x in members(goals)]
        waiting: list[tuple[int, int, tuple[int, ...]]] = [(goals, level.moves, ())]
        while waiting:
            self._budget.spend()
            left, allowed, chosen = waiting.pop()
            if not left:
                yield chosen
                continue
            options = min([by & allowed for goal, by in wanted if left & goal], key=int.bit_count)
            branches = []
            for number in members(options):  # The move that keeps the goal comes first.
                others = allowed & ~level.move_mutexes[number]
                branches.append((left & ~self._moves[number].gives, others, (*chosen, number)))
                allowed &= ~(1 << number)  # Later branches need not try the same sets again.
            waiting += reversed(branches)
