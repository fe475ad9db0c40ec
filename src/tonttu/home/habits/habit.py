"""What has been learned of one light, and the same in sentences."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, cast

from tonttu.trees import Tree
from tonttu.trees.conditions import Conditions, Within, branches, narrowed, simplified
from tonttu.trees.nodes import Leaf, Node

# Every column is a number, and a yes is 1. Two-way questions spread few presses least thinly.
HOUR, LUX, SUN, UNUSED, WEEKEND, SEEN = "hour", "lux", "sun", "unused_min", "weekend", "seen"
WANTED, UNWANTED = "wanted", "not wanted"
STEPS_AN_HOUR = 4
_FROM = "from "
_AMOUNTS = {
    LUX: "the daylight is {} lux",
    SUN: "the sun is {}° high",
    UNUSED: "the room has been unused for {} min",
}
_NO_OR_YES = {
    WEEKEND: ("it is a weekday", "it is the weekend"),
    SEEN: ("its sensor has not yet seen movement", "its sensor has seen movement"),
}

Row = Mapping[str, float | None]


def came_from(room: str) -> str:
    """Return the column that tells whether the last movement before a stay was in `room`."""
    return _FROM + room


def columns(rooms: Iterable[str]) -> list[str]:
    """Return the columns of a home with these sensed rooms."""
    return [HOUR, *_AMOUNTS, *_NO_OR_YES, *map(came_from, rooms)]


class Finding(NamedTuple):
    """A tree, and its trial: each recent day was foretold from the days before it."""

    tree: Tree
    mistakes: int
    mistakes_without: int  # Of what would have been done with no tree.


@dataclass(frozen=True, slots=True, eq=False)
class Habit:
    """One light's trees. Each is None unless it made clearly fewer mistakes than having none."""

    presses: int
    wanted: Finding | None  # Its labels are WANTED and UNWANTED.
    level: Finding | None  # Its labels are percentages.

    @property
    def in_use(self) -> bool:
        """Whether it changes anything."""
        return bool(self.wanted or self.level)

    def sentences(self) -> list[str]:
        """Say when the light is wanted, and how bright."""
        said = _sentences(self.wanted.tree, "it is {}") if self.wanted else []
        return said + (_sentences(self.level.tree, "it is set to {}%") if self.level else [])


def heeds_daylight(tree: Tree) -> bool:
    """Tell whether a tree has its own idea of how much daylight is enough."""
    return LUX in tree.columns or SUN in tree.columns


def because(tree: Tree, row: Row) -> str:
    """Return the answers that lead to a row's label, as a clause that may be empty."""
    node: Node = tree.root
    met = Conditions()
    while not isinstance(node, Leaf):
        if (value := row[column := node.column]) is None:
            return " at times like this"
        side, node = next(x for x in branches(node) if value <= cast(Within, x[0]).high)
        met = narrowed(met, column, side)
    return f" when {_describe(met)}" if met else ""


def _sentences(tree: Tree, outcome: str) -> list[str]:
    rules, usual = simplified(tree.root)
    said = [f"When {_describe(when)}, {outcome.format(label)}." for when, label in rules]
    return [*said, f"{'Otherwise' if rules else 'At any time'}, {outcome.format(usual)}."]


@lru_cache(maxsize=1024)
def _describe(conditions: Conditions) -> str:
    spans = cast(dict[str, Within], dict(conditions))
    rooms = {x.removeprefix(_FROM): spans.pop(x).high >= 1 for x in [*spans] if x.startswith(_FROM)}
    said = [_words(column, span) for column, span in spans.items()]
    if any(rooms.values()):
        said.append(f"people come from {max(rooms, key=rooms.__getitem__)}")
    elif rooms:
        said.append(f"people do not come from {' or '.join(rooms)}")
    return " and ".join(said)


def _words(column: str, span: Within) -> str:
    if column == HOUR:
        return f"the time is from {_clock(span.low)} to {_clock(span.high)}"
    if column in _AMOUNTS:
        return _AMOUNTS[column].format(span)
    return _NO_OR_YES[column][span.high >= 1]


def _clock(hour: float) -> str:
    """Return the first step of the clock that is over `hour`."""
    step = math.floor(min(max(hour, -0.1), 23.9) * STEPS_AN_HOUR) + 1
    return f"{step // STEPS_AN_HOUR:02}:{step % STEPS_AN_HOUR * 60 // STEPS_AN_HOUR:02}"
