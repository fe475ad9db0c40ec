"""Checking a plan of any kind against a task, and naming the step and condition that fail."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tonttu.core import InputError, Limit, did_you_mean
from tonttu.planning import semantics
from tonttu.planning.budget import Budget
from tonttu.planning.formulas import Atom, Formula, declarations
from tonttu.planning.ground_task import bits, members
from tonttu.planning.plans import BranchingPlan, ParallelPlan, PartialOrderPlan, Plan, Step
from tonttu.planning.semantics import Binding, State, bound
from tonttu.planning.task import Action, Task
from tonttu.planning.worlds import initial_worlds

INTERLEAVINGS = Limit("interleavings of steps that affect each other", 100_000)


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a plan works, and if not, why. It is true if the plan is valid."""

    valid: bool
    cost: float = math.inf  # The highest in any world.
    fault: str = ""
    step: Step | None = None  # The one that cannot be taken. None if it is the goal that fails.
    condition: Formula | None = None  # What is false there.

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        return f"valid, at a cost of {self.cost:.15g}" if self.valid else self.fault


class _Invalid(Exception):
    def __init__(self, fault: str, step: Step | None = None, condition: Formula | None = None):
        self.fault, self.step, self.condition = fault, step, condition


def validate(task: Task, plan: Plan | Iterable[Step]) -> Verdict:
    """Check a plan in every initial world, and in every order that it allows.

    >>> task = Task([Action("read", precondition=Atom("lit"))], goal=[])
    >>> print(validate(task, [Step("read")]))
    step 1, (read), needs (lit)
    """
    plan = plan if isinstance(plan, Plan) else Plan(tuple(plan))
    for step in plan.steps:
        if not isinstance(step, Step):
            raise InputError(f"a plan holds steps such as Step('light', ('hall',)), not {step!r}")
    atoms, worlds = initial_worlds(task, Budget(math.inf, math.inf))
    validator, known, cost = _Validator(task), frozenset(task.initial), 0.0
    for world in worlds:
        true = [atoms[number] for number in members(world)]
        try:
            if isinstance(plan, ParallelPlan | PartialOrderPlan):
                cost = max(cost, validator.every_order(plan, known.union(true)))
            else:
                cost = max(cost, validator.follow(plan, known.union(true)))
        except _Invalid as invalid:
            which = f"only {' '.join(map(str, true))}" if true else "none"
            where = f", if of the uncertain facts {which} held at the start" if atoms else ""
            return Verdict(False, math.inf, invalid.fault + where, invalid.step, invalid.condition)
    return Verdict(True, cost)


class _Validator:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._actions = {action.name: action for action in task.actions}

    def _resolve(self, step: Step, position: int) -> tuple[Action, Binding, float]:
        """Return the step's action, the objects for its parameters, and its cost."""
        which = f"step {position + 1}, {step},"
        if not (action := self._actions.get(step.action)):
            hint = did_you_mean(step.action, self._actions)
            raise _Invalid(f"{which} names an unknown action.{hint}", step)
        if len(step.arguments) != len(action.parameters):
            raise _Invalid(f"{which} needs {len(action.parameters)} argument(s)", step)
        for argument, parameter in zip(step.arguments, action.parameters.items(), strict=True):
            if argument not in self._task.members(parameter[1]):
                wanted = declarations([parameter])[0]
                raise _Invalid(f"{which} has {argument!r}, which is no object for {wanted}", step)
        binding, cost = dict(zip(action.parameters, step.arguments, strict=True)), 0.0
        for term in action.cost:
            if isinstance(term, Atom) and bound(term, binding) not in self._task.values:
                raise _Invalid(f"{which} costs {bound(term, binding)}, which has no value", step)
            cost += self._task.values[bound(term, binding)] if isinstance(term, Atom) else term
        return action, binding, cost

    def _take(self, step: Step, position: int, state: State) -> State:
        action, binding, _ = self._resolve(step, position)
        if unmet := semantics.unmet(self._task, action.precondition, binding, state):
            raise _Invalid(f"step {position + 1}, {step}, needs {unmet}", step, unmet)
        return semantics.after(self._task, action.effect, binding, state)

    def _finish(self, steps: Sequence[Step], state: State) -> float:
        if unmet := semantics.unmet(self._task, self._task.goal, {}, state):
            raise _Invalid(f"after the last step, the goal needs {unmet}", None, unmet)
        return math.fsum(self._resolve(step, at)[2] for at, step in enumerate(steps))

    def follow(self, plan: Plan, state: State) -> float:
        """Take the steps and branches from one initial state, and return their cost."""
        taken: list[Step] = []
        while True:
            for step in plan.steps:
                state = self._take(step, len(taken), state)
                taken.append(step)
            if not isinstance(plan, BranchingPlan) or not plan.branch:
                return self._finish(taken, state)
            observed, if_true, if_false = plan.branch
            if not plan.steps:
                raise _Invalid(f"no step observes {observed} before the branch", None, observed)
            action, binding, _ = self._resolve(step := taken[-1], len(taken) - 1)
            if not action.observe or bound(action.observe, binding) != observed:
                fault = f"step {len(taken)}, {step}, does not observe {observed}"
                raise _Invalid(f"{fault}, on which the plan then branches", step, observed)
            plan = if_true if observed in state else if_false

    def every_order(self, plan: ParallelPlan | PartialOrderPlan, state: State) -> float:
        """Take the steps in every order allowed, of those that can differ, and return the cost."""
        steps = plan.steps
        earlier = [0] * len(steps)
        for first, second in sorted(plan.orderings, key=lambda pair: pair[1]):
            if not 0 <= first < second < len(steps):
                raise _Invalid(f"the ordering {first, second} does not follow the order of `steps`")
            earlier[second] |= earlier[first] | 1 << first
        rivals = self._rivals(steps, earlier)
        waiting: list[tuple[int, State, tuple[int, ...]]] = [((1 << len(steps)) - 1, state, ())]
        seen, cost = set(), 0.0
        while waiting:
            left, state, order = waiting.pop()
            ready = [at for at in members(left) if not earlier[at] & left]
            # A step that commutes with all that could come before it may as well go first.
            ready = [at for at in ready if not rivals[at] & left][:1] or ready
            try:
                cost = cost if left else self._finish(steps, state)
                for at in ready:
                    node = left & ~(1 << at), self._take(steps[at], at, state)
                    if node not in seen:
                        seen.add(node)
                        waiting.append((*node, (*order, at)))
            except _Invalid as invalid:
                taken = ", ".join(str(at + 1) for at in order)
                invalid.fault += f", when the steps so far are {taken}" if order else ", if first"
                raise
            INTERLEAVINGS.check(len(seen) - len(steps))
        return cost

    def _rivals(self, steps: Sequence[Step], earlier: list[int]) -> list[int]:
        """Return for each step those, not ordered after it, whose order with it could matter."""
        task, reads, writes = self._task, [], []
        for at, step in enumerate(steps):
            action, binding, _ = self._resolve(step, at)
            reads.append({*semantics.read_by(task, action.precondition, binding, effect=False)})
            reads[at].update(semantics.read_by(task, action.effect, binding, effect=True))
            writes.append(set(semantics.changes(task, action.effect, binding, None)))
        read = set(semantics.read_by(task, task.goal, {}, effect=False)).union(*reads)

        def disturbs(one: int, other: int) -> bool:
            return any(
                atom in reads[other] or ((atom, not true) in writes[other] and atom in read)
                for atom, true in writes[one]
            )

        positions = range(len(steps))
        return [
            bits(
                b
                for b in positions
                if a != b and not earlier[b] >> a & 1 and (disturbs(a, b) or disturbs(b, a))
            )
            for a in positions
        ]
