"""Planning over an agent's readings: which moves reach a goal, or as much of it as can be."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tonttu.agent.actions import Action
from tonttu.agent.arguments import several
from tonttu.core import InputError

Conditions = Mapping[str, Collection[Hashable]]
"""For each reading, the values of which it must have one."""

Readings = Mapping[str, Hashable]
_PLANNING_S = 2


@dataclass(frozen=True, slots=True, eq=False)
class Move:
    """A command that may be given when `needs` hold, and whose outcome shows within `seconds`."""

    name: str
    output: str
    value: Hashable
    needs: Conditions = field(default_factory=dict)
    effects: Readings = field(default_factory=dict)  # Besides the output's own new value.
    seconds: float = 30
    cost: float = 1

    def __post_init__(self) -> None:
        for values in self.needs.values():
            several(values)
        if not (self.seconds > 0 and self.cost > 0):
            raise InputError(f"the move {self.name!r} needs seconds and a cost above 0")

    @property
    def outcome(self) -> Readings:
        """The readings that confirm the move."""
        own = {} if isinstance(self.value, Action) else {self.output: self.value}
        return {**own, **self.effects}


def holds(conditions: Conditions, readings: Readings) -> bool:
    """Tell whether the readings meet all of the conditions."""
    return all(readings.get(name) in values for name, values in conditions.items())


def moves_to(name: str, values: Collection[Hashable], moves: Iterable[Move]) -> list[Move]:
    """Return the moves that give the reading `name` one of `values`."""
    return [move for move in moves if name in move.outcome and move.outcome[name] in values]


def relevant(goal: Conditions, moves: Sequence[Move]) -> list[Move]:
    """Return the moves that can help toward a goal, in their order."""
    found: set[Move] = set()
    wanted = list(goal.items())
    for name, values in wanted:  # It grows by what the moves need.
        for move in moves_to(name, values, moves):
            if move not in found:
                found.add(move)
                wanted += move.needs.items()
    return [move for move in moves if move in found]


def independent_parts(goal: Conditions, moves: Sequence[Move]) -> list[Conditions]:
    """Split a goal into parts that touch no reading in common, and so can be planned alone."""
    parts: list[tuple[set[str], set[str]]] = []  # What each wants, and all that it touches.
    for name, values in goal.items():
        helpful = relevant({name: values}, moves)
        names, touched = {name}, {name, *chain(*([*m.needs, *m.outcome] for m in helpful))}
        for other in [part for part in parts if part[1] & touched]:
            parts.remove(other)
            names, touched = names | other[0], touched | other[1]
        parts.append((names, touched))
    return [{name: goal[name] for name in goal if name in names} for names, _ in parts]


def cheapest_plan(goal: Conditions, moves: Sequence[Move], readings: Readings) -> list[Move] | None:
    """Return a cheapest way to a goal, or None if `tonttu.planning` finds none."""
    if holds(goal, readings):
        return []
    from tonttu import planning

    moves = relevant(goal, moves)
    atoms: dict[str, dict[Hashable, planning.Atom]] = {}
    for conditions in (goal, *(move.needs for move in moves)):
        for name, values in conditions.items():
            own = atoms.setdefault(name, {})
            for value in values:
                own.setdefault(value, planning.Atom(f"{len(own)} of {name}"))

    def formula(conditions: Conditions) -> list[planning.Formula]:
        return [planning.Or(*(atoms[name][x] for x in xs)) for name, xs in conditions.items()]

    def effect(move: Move) -> list[planning.Formula]:
        return [
            atom if value == new else ~atom
            for name, new in move.outcome.items()
            for value, atom in atoms.get(name, {}).items()
        ]

    actions = [
        planning.Action(str(n), precondition=formula(m.needs), effect=effect(m), cost=m.cost)
        for n, m in enumerate(moves)
    ]
    initial = [own[readings[name]] for name, own in atoms.items() if readings.get(name) in own]
    task = planning.Task(actions, initial=initial, goal=formula(goal))
    result = planning.solve(task, optimal=True, seconds=_PLANNING_S)
    return [moves[int(step.action)] for step in result.plan] if result.status == "solved" else None


def best_effort(goal: Conditions, moves: Sequence[Move], readings: Readings) -> list[Move]:
    """Return a plan for all of a goal, or else for what can be had, the first listed first."""
    plan = cheapest_plan(goal, moves, readings)
    if plan is None:
        plan, kept = [], dict[str, Collection[Hashable]]()
        for name, values in goal.items():
            if (longer := cheapest_plan({**kept, name: values}, moves, readings)) is not None:
                plan, kept[name] = longer, values
    return plan


def obstacle(
    name: str,
    values: Collection[Hashable],
    moves: Sequence[Move],
    readings: Readings,
    barred: Callable[[Move], str],
    say: Callable[[str, Hashable], object],
) -> str:
    """Say why no plan gives `name` one of `values`. `barred` says why a move is out, if it is."""
    usable = [move for move in moves if not barred(move)]
    clauses, seen = [], {name}
    while True:
        clauses.append(f"{name} is not {' or '.join(str(say(name, x)) for x in values)}")
        ways = moves_to(name, values, moves)
        if not (open_ways := [move for move in ways if move in usable]):
            return ", because ".join([*clauses, *(barred(move) for move in ways[:1])])
        for name, values in open_ways[0].needs.items():
            if name not in seen and cheapest_plan({name: values}, usable, readings) is None:
                seen.add(name)
                break
        else:
            return ", because ".join([*clauses, "no order of steps gives that with the rest"])
