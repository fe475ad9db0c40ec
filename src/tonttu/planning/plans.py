"""The four kinds of plan, and a planner's result. All but a branch print as in the competition."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from tonttu.core import InputError
from tonttu.planning.formulas import Atom, Formula, bracketed

if TYPE_CHECKING:
    from tonttu.core.drawing import Drawing


class Step(NamedTuple):
    """An action with its objects.

    >>> print(Step("move", ("bedroom", "bathroom")))
    (move bedroom bathroom)
    """

    action: str
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return bracketed(self.action, *self.arguments)


@dataclass(frozen=True, slots=True)
class Plan:
    """Steps to take one after another."""

    steps: tuple[Step, ...] = ()

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> Step:
        return self.steps[index]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """Return the plan's text, line by line."""
        return [str(step) for step in self.steps]

    def to_json(self) -> dict[str, object]:
        """Return the plan as plain lists and dictionaries."""
        return {"steps": [{"action": name, "arguments": [*given]} for name, given in self.steps]}

    def drawing(self) -> "Drawing":
        """Return a picture, which `save` writes as SVG, PNG or DOT."""
        from tonttu.planning.pictures import drawing

        return drawing(self)


@dataclass(frozen=True, slots=True, init=False)
class ParallelPlan(Plan):
    """Layers to take one after another. The steps of a layer can be taken in any order."""

    layers: tuple[tuple[Step, ...], ...] = ()

    def __init__(self, layers: tuple[tuple[Step, ...], ...]) -> None:
        object.__setattr__(self, "layers", layers)
        object.__setattr__(self, "steps", tuple(step for layer in layers for step in layer))

    @property
    def orderings(self) -> tuple[tuple[int, int], ...]:
        """Each pair of positions in `steps` of which the first is one layer before the second."""
        layers = filter(None, self._positions())
        return tuple((a, b) for first, second in pairwise(layers) for a in first for b in second)

    def lines(self) -> list[str]:
        numbered = enumerate(self.layers, 1)
        return [str(line) for number, layer in numbered for line in (f"; layer {number}", *layer)]

    def to_json(self) -> dict[str, object]:
        return Plan.to_json(self) | {"layers": self._positions()}

    def _positions(self) -> list[list[int]]:
        positions = iter(range(len(self.steps)))
        return [[next(positions) for _ in layer] for layer in self.layers]


class Link(NamedTuple):
    """A causal link: one step makes a literal true for another, and nothing between undoes it."""

    producer: int | None  # A position in the plan's `steps`, or None for the initial state.
    literal: Formula
    consumer: int | None  # None for the goal.


@dataclass(frozen=True, slots=True)
class PartialOrderPlan(Plan):
    """Steps to take in any order that keeps to `orderings`. `steps` is one such order."""

    orderings: tuple[tuple[int, int], ...] = ()  # Positions in `steps`: (earlier, later).
    links: tuple[Link, ...] = ()

    def lines(self) -> list[str]:
        lines = []
        for position, step in enumerate(self.steps):
            after = ", ".join(str(a + 1) for a, b in self.orderings if b == position)
            lines.append(f"{step} ; {position + 1}" + f", after {after}" * bool(after))
        return lines

    def to_json(self) -> dict[str, object]:
        links = [link._asdict() | {"literal": str(link.literal)} for link in self.links]
        return Plan.to_json(self) | {"orderings": [*map(list, self.orderings)], "links": links}


class Branch(NamedTuple):
    """What to do next, by what the last step observed."""

    observed: Atom
    if_true: "BranchingPlan"
    if_false: "BranchingPlan"


@dataclass(frozen=True, slots=True)
class BranchingPlan(Plan):
    """Steps to take, then perhaps a branch. With none, the plan is conformant."""

    branch: Branch | None = None

    def __iter__(self) -> Iterator[Step]:
        if self.branch:
            raise InputError("this plan is not one sequence: take its `steps`, then its `branch`")
        return iter(self.steps)

    def lines(self) -> list[str]:
        lines = [str(step) for step in self.steps]
        if self.branch:
            observed, if_true, if_false = self.branch
            for title, plan in ((f"if {observed}:", if_true), ("else:", if_false)):
                lines += [title, *(f"  {line}" for line in plan.lines() or ["; done"])]
        return lines

    def to_json(self) -> dict[str, object]:
        if not self.branch:
            return Plan.to_json(self) | {"branch": None}
        observed, if_true, if_false = self.branch
        sides = {"if_true": if_true.to_json(), "if_false": if_false.to_json()}
        return Plan.to_json(self) | {"branch": {"observed": str(observed), **sides}}


@dataclass(frozen=True, slots=True)
class Result:
    """A plan, a proof that there is none, or neither."""

    status: Literal["solved", "unsolvable", "gave up"]
    plan: Plan  # Empty unless solved.
    cost: float  # Of the dearest branch, if the plan has any. Infinite unless solved.
    reason: str = ""  # Why there is no plan.
