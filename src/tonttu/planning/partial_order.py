"""Partial-order planning with causal links and threats, as in SNLP and UCPOP.

The search is over ground steps, so the grounder has already turned each quantifier into its
universal base. A conditional effect supports a link by making its condition a further goal, and
its threat can also be met by confrontation: making the condition false. Partial plans are ranked
by their steps plus additive estimates of their open conditions, as in VHPOP.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from tonttu.planning import forward
from tonttu.planning.budget import Budget
from tonttu.planning.ground_task import Condition, GroundTask, Operator, members
from tonttu.planning.plans import Link, PartialOrderPlan

_START, _FINISH = 0, 1
_PATIENCE = 300  # Partial plans to refine before asking whether there is a plan at all.


class _Link(NamedTuple):
    producer: int
    literal: int
    consumer: int


class _Need(NamedTuple):
    """An open condition: one of these ways must hold just before the step."""

    ways: tuple[Condition, ...]
    step: int


class _Threat(NamedTuple):
    link: _Link
    step: int
    condition: Condition  # Of the step's effect that undoes the link.


class _Partial(NamedTuple):
    steps: tuple[int, ...]  # The number of each step's operator.
    later: tuple[int, ...]  # For each step, the bits of all that must come after it.
    links: tuple[_Link, ...]
    needs: tuple[_Need, ...]
    threats: tuple[_Threat, ...]  # Some may have been ordered away since.
    posted: frozenset[_Need]  # Every need so far, open or not.

    def precedes(self, first: int, second: int) -> bool:
        return bool(self.later[first] >> second & 1)

    def may_precede(self, first: int, second: int) -> bool:
        return first != second and not self.precedes(second, first)

    def ordered(self, first: int, second: int) -> "_Partial":
        gained = self.later[second] | 1 << second
        later = (
            after | gained if step == first or after >> first & 1 else after
            for step, after in enumerate(self.later)
        )
        return self._replace(later=tuple(later))

    def needing(self, needs: list[_Need]) -> "_Partial":
        new = [need for need in dict.fromkeys(needs) if need not in self.posted]
        return self._replace(needs=(*self.needs, *new), posted=self.posted.union(new))

    def endangered(self, threat: _Threat) -> bool:
        link, step = threat.link, threat.step
        return not self.precedes(step, link.producer) and self.may_precede(step, link.consumer)


def search(task: GroundTask, budget: Budget) -> tuple[PartialOrderPlan, float] | None:
    """Return a plan and its cost, or None if there is none."""
    planner, ties = _Planner(task, budget), count()
    empty = _Partial((_START, _FINISH), (1 << _FINISH, 0), (), (), (), frozenset())
    waiting = [(0.0, 0.0, 0, empty.needing(planner.needs(task.goal, _FINISH)))]
    for refined in count():
        # Partial plans can grow for ever, so running out of them cannot be the only proof.
        if not waiting or (refined == _PATIENCE and forward.search(task, budget) is None):
            break
        plan = heapq.heappop(waiting)[-1]
        plan = plan._replace(threats=tuple(filter(plan.endangered, plan.threats)))
        if not plan.needs and not plan.threats:
            return planner.finished(plan)
        for child in planner.refinements(plan):
            budget.spend(700 + 40 * (len(child.steps) + 2 * len(child.posted)))
            if (ahead := planner.estimate(child)) < math.inf:
                heapq.heappush(waiting, (len(child.steps) + ahead, ahead, -next(ties), child))
        budget.spend()
    return None


class _Planner:
    """The ways to repair a partial plan's flaws."""

    def __init__(self, task: GroundTask, budget: Budget) -> None:
        self._task = task
        start = Operator("", (), (), tuple(task.initial_literals()), (), 0, None)
        self._operators = [start, start._replace(effects=()), *task.operators]
        # For each operator and literal, the conditions under which the one gives the other.
        self._gives: list[dict[int, list[Condition]]] = []
        self._achievers: defaultdict[int, list[tuple[int, Condition]]] = defaultdict(list)
        for number, operator in enumerate(self._operators):
            self._gives.append({})
            for condition, literals in operator.all_effects:
                budget.spend(300 * len(literals))
                for literal in literals:
                    if condition or literal not in operator.precondition:
                        self._gives[-1].setdefault(literal, []).append(condition)
                        self._achievers[literal] += [(number, condition)] * (number > _FINISH)
        self._additive: dict[int, float] = dict.fromkeys(start.effects, 0)
        while self._lower_estimates(budget):
            pass

    def _lower_estimates(self, budget: Budget) -> bool:
        before = dict(self._additive)
        for literal, achievers in self._achievers.items():
            budget.spend()
            needs = (self._operators[op].precondition + condition for op, condition in achievers)
            cheapest = 1 + min(map(self._distance, needs), default=math.inf)
            self._additive[literal] = min(cheapest, before.get(literal, math.inf))
        for number, ways in self._task.disjunctions.items():
            self._additive[number] = min(map(self._distance, ways))
        return self._additive != before

    def _distance(self, condition: Condition) -> float:
        return sum(
            0 if x ^ 1 in self._task.disjunctions else self._additive.get(x, math.inf)
            for x in condition
        )

    def needs(self, condition: Condition, step: int) -> list[_Need]:
        """Return the open conditions that make a condition hold. It may deny a disjunction."""
        disjunctions, needs = self._task.disjunctions, []
        for literal in condition:
            if literal ^ 1 in disjunctions:
                needs += [_denial(way, step) for way in disjunctions[literal ^ 1]]
            else:
                needs.append(_Need(disjunctions.get(literal, ((literal,),)), step))
        return needs

    def _literal(self, need: _Need) -> int | None:
        """Return the one literal that a need asks for, or None if it has to be taken apart."""
        single = len(need.ways) == len(need.ways[0]) == 1
        return need.ways[0][0] if single and need.ways[0][0] & ~1 in self._task.facts else None

    def _producers(self, plan: _Partial, literal: int, consumer: int) -> list[int]:
        return [
            step
            for step, operator in enumerate(plan.steps)
            if literal in self._gives[operator] and plan.may_precede(step, consumer)
        ]

    def estimate(self, plan: _Partial) -> float:
        """Guess how many more steps the plan needs."""
        total = 0.0
        for need in plan.needs:
            literal = self._literal(need)
            if literal is not None and _denial((literal,), need.step) in plan.posted:
                return math.inf
            if literal is None:
                total += min(map(self._distance, need.ways))
            elif not any(
                self._is_safe(plan, _Link(step, literal, need.step))
                for step in self._producers(plan, literal, need.step)
            ):
                total += max(1, self._distance((literal,)))
        return total

    def _is_safe(self, plan: _Partial, link: _Link) -> bool:
        """Tell whether no step is already bound to undo the link."""
        return not any(
            () in self._gives[plan.steps[step]].get(link.literal ^ 1, ())
            and plan.precedes(step, link.consumer)
            for step in members(plan.later[link.producer])
        )

    def refinements(self, plan: _Partial) -> list[_Partial]:
        """Return every repair of one flaw: a forced one if any, and else the newest step's."""
        threats = [list(self._protect(plan, threat)) for threat in plan.threats]
        fewest = min(threats, key=len, default=None)
        if fewest is not None and (len(fewest) < 2 or not plan.needs):
            return fewest
        newest = plan.needs[-1].step
        local = (need for need in reversed(plan.needs) if need.step == newest)
        need = min(local, key=lambda need: self._choices(plan, need))
        if fewest is not None and self._choices(plan, need) > 1:
            return fewest
        rest = plan._replace(needs=tuple(other for other in plan.needs if other is not need))
        return list(self._support(rest, need))

    def _choices(self, plan: _Partial, need: _Need) -> int:
        if (literal := self._literal(need)) is None:
            return len(need.ways)
        return len(self._producers(plan, literal, need.step)) + len(self._achievers[literal])

    def _settled(self, plan: _Partial, need: _Need) -> bool:
        """Tell whether the plan is already bound to meet the need."""
        ways = (self.needs(way, need.step) for way in need.ways)
        return need in plan.posted or any(map(plan.posted.issuperset, ways))

    def _protect(self, plan: _Partial, threat: _Threat) -> Iterator[_Partial]:
        """Yield the plan with the threat demoted, promoted and confronted."""
        link, step, condition = threat
        plan = plan._replace(threats=tuple(other for other in plan.threats if other != threat))
        if self._settled(plan, _denial(condition, step)):
            yield plan
            return
        for first, second in ((step, link.producer), (link.consumer, step)):
            if plan.may_precede(first, second):
                yield plan.ordered(first, second)
        if condition:
            yield plan.needing([_denial(condition, step)])

    def _support(self, plan: _Partial, need: _Need) -> Iterator[_Partial]:
        """Yield the plan with each way to meet the need: a disjunct, an old step or a new one."""
        if (literal := self._literal(need)) is None:
            ways = [self.needs(way, need.step) for way in need.ways]
            yield from [plan] if any(map(plan.posted.issuperset, ways)) else map(plan.needing, ways)
            return
        for operator, condition in self._achievers[literal]:
            link = _Link(len(plan.steps), literal, need.step)
            yield self._linked(self._extended(plan, operator), link, condition)
        for step in self._producers(plan, literal, need.step):
            if self._is_safe(plan, link := _Link(step, literal, need.step)):
                for condition in self._gives[plan.steps[step]][literal]:
                    yield self._linked(plan, link, condition)

    def _extended(self, plan: _Partial, operator: int) -> _Partial:
        step = len(plan.steps)
        later = (plan.later[_START] | 1 << step, *plan.later[1:], 1 << _FINISH)
        plan = plan._replace(steps=(*plan.steps, operator), later=later)
        threats = (threat for link in plan.links for threat in self._threats(plan, link, step))
        plan = plan._replace(threats=(*plan.threats, *threats))
        return plan.needing(self.needs(self._operators[operator].precondition, step))

    def _linked(self, plan: _Partial, link: _Link, condition: Condition) -> _Partial:
        plan = plan.ordered(link.producer, link.consumer)
        threats = (t for step in range(len(plan.steps)) for t in self._threats(plan, link, step))
        plan = plan._replace(links=(*plan.links, link), threats=(*plan.threats, *threats))
        return plan.needing(self.needs(condition, link.producer))

    def _threats(self, plan: _Partial, link: _Link, step: int) -> list[_Threat]:
        if step == link.producer and not link.literal & 1:
            return []  # A step's add overrides its own delete, though not the other way round.
        undoing = self._undoes(plan.steps[step], link.literal)
        return [_Threat(link, step, condition) for condition in undoing]

    def _undoes(self, operator: int, literal: int) -> list[Condition]:
        return self._gives[operator].get(literal ^ 1, [])

    def finished(self, plan: _Partial) -> tuple[PartialOrderPlan, float]:
        """Return a plan without flaws in the user's names, and its cost."""
        order = sorted(range(2, len(plan.steps)), key=lambda step: -plan.later[step].bit_count())
        position = {step: at for at, step in enumerate(order)}
        orderings = sorted(
            (position[first], position[second])
            for first in order
            for second in order
            if plan.precedes(first, second)
            and not any(plan.precedes(between, second) for between in members(plan.later[first]))
        )
        links = (
            Link(position.get(producer), self._task.formula(literal), position.get(consumer))
            for producer, literal, consumer in plan.links
        )
        operators = [self._operators[plan.steps[step]] for step in order]
        steps = tuple(operator.step for operator in operators)
        cost = math.fsum(operator.cost for operator in operators)
        return PartialOrderPlan(steps, tuple(orderings), tuple(links)), cost


def _denial(condition: Condition, step: int) -> _Need:
    return _Need(tuple((literal ^ 1,) for literal in condition), step)
