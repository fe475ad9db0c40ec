"""Seeds, which are the searches that a row can start."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from tonttu.rules.matchers.plans import Plan, plan_for
from tonttu.rules.model import Activation, Branch, Level, Pattern
from tonttu.rules.order import Join
from tonttu.rules.tables import Row

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

_LOOKS = 4  # Times that a seed looks for a reason not to generate its search.


class Seed:
    """A search through the rules of one level that share a join, from a row that enters it.

    It runs to where those rules part ways. Each way on is a child, which starts from a token.
    """

    __slots__ = (
        "_plan", "bounds", "branch", "branches", "children", "constants", "depth", "earliest",
        "exact", "finder", "finder_for", "gate", "join", "level", "looks", "rank", "run",
        "runtime",
    )  # fmt: skip
    bounds: dict[int, tuple[float, float]]  # These four are not set for a child.
    gate: int  # The bit of its first pattern, if that is a gate.
    level: Level
    rank: int  # Among the seeds of its table, in firing order.
    run: Callable[..., Iterator[Activation]]
    children: list["Seed"]
    finder: Callable[..., Any]
    exact: bool
    _plan: Plan

    def __init__(self, runtime: "Runtime", join: Join, branches: list[Branch], depth: int) -> None:
        self.runtime, self.join, self.branches, self.depth = runtime, join, branches, depth
        self.branch, self.constants = branches[0], branches[0].constants
        self.finder_for: object = None  # See `lead_of`, which sets `finder` and `exact` too.
        self.run = _prepare_and_run
        self.earliest, self.looks = 0, _LOOKS  # No event before `earliest` has a match.

    @property
    def pattern(self) -> Pattern:
        pattern = self.join.step.pattern or self.join.step.sole
        assert pattern
        return pattern

    def plan(self) -> Plan:
        """Return the search. It is made on first use, with the children."""
        if self.run is _prepare_and_run:
            branches, joins = self.branches, self.branch.joins
            shared = len(joins)
            for other in branches[1:]:
                shared = min(shared, len(other.joins))
                while other.joins[shared - 1] is not joins[shared - 1]:
                    shared -= 1
            self._plan = plan_for(self.runtime, self, shared)
            self.run, end = self._plan[:2]
            if len(branches) > 1 or end < len(joins):
                ways: dict[Join | Branch, list[Branch]] = {}
                for branch in branches:
                    way = branch.joins[end] if end < len(branch.joins) else branch
                    ways.setdefault(way, []).append(branch)
                order = sorted(ways, key=attrgetter("serial"))
                self.children = [Seed(self.runtime, self.join, ways[way], end) for way in order]
        return self._plan

    def is_early(self, time: int) -> bool:
        """Tell whether a pattern has no row as old as an event, so that no search need be made."""
        if time >= self.earliest and self.looks and not self.branch.rule.model:
            self.looks -= 1
            shared = max(self.depth, self.join.depth) + 1 if len(self.branches) > 1 else None
            for step in self.branch.shape.steps[self.depth : shared]:
                if step.pattern:
                    oldest = step.pattern.table.oldest(step.pattern.wants(self.branch))
                    if oldest > time:
                        self.earliest = oldest
                        break
        return time < self.earliest


def _prepare_and_run(row: Row, time: int, seed: Seed, *token: Any) -> Iterator[Activation]:
    if seed.run is not _prepare_and_run or not seed.is_early(time):
        yield from seed.plan().run(row, time, seed, *token)


def play(seeds: list[Seed], row: Row, time: int) -> Iterator[Activation]:
    """Return the searches of some seeds from one row, one after another."""
    for seed in seeds:
        yield from seed.run(row, time, seed)
        if row[0] > time and seed.join.step.pattern:
            return
