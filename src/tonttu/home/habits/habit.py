"""What has been learned of one light, and the same in sentences."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

from tonttu.trees import Tree
from tonttu.trees.conditions import Conditions, Within, branches, narrowed, simplified
from tonttu.trees.nodes import Leaf, Node, Threshold, walk

# Every column is a number, and a yes is 1. Two-way questions spread few presses least thinly.
HOUR, LUX, SUN, WEEKEND, SEEN = "hour", "lux", "sun", "weekend", "seen"
UNUSED, USED, QUIET = "unused_min", "used_min", "quiet_s"
WANTED, UNWANTED = "wanted", "not wanted"
STEPS_AN_HOUR = 4
_PRESS_H = 0.25  # The dark cost at which a missing light and a needless one are a press each.
KEPT_S = 3600  # The longest that a light is kept on for people who have left its room.
FROM, TO = "from ", "to "  # With a room's name: where the last movement before or after a stay was.
_WAYS = {FROM: "come from", TO: "go to"}
_AMOUNTS = {
    LUX: "the daylight is {} lux",
    SUN: "the sun is {}° high",
    UNUSED: "the room has been unused for {} min",
    USED: "the room has been in use for {} min",
    QUIET: "the movement before, in another room, began {} s earlier",
}
_NO_OR_YES = {
    WEEKEND: ("it is a weekday", "it is the weekend"),
    SEEN: ("its sensor has not yet seen movement", "its sensor has seen movement"),
}
_STAYING = {WANTED: "it stays on after people leave", UNWANTED: "it goes out after people leave"}

Row = Mapping[str, float]


def columns(rooms: Iterable[str], way: str = FROM) -> list[str]:
    """Return the columns of a home with these sensed rooms: on arriving, or with TO on leaving."""
    return [
        HOUR,
        LUX,
        SUN,
        UNUSED,
        QUIET if way == FROM else USED,
        *_NO_OR_YES,
        *(way + room for room in rooms),
    ]


class Finding(NamedTuple):
    """A tree, and its trial: each recent day was foretold from the days before it."""

    tree: Tree
    mistakes: int
    mistakes_without: int  # Of what would have been done with no tree.

    def wants(self, row: Row) -> bool:
        """Tell whether the tree's answer is `WANTED`."""
        return bool(self.tree.predict_one(row) == WANTED)

    def ever_says(self, label: str) -> bool:
        """Tell whether the tree has this answer for any row."""
        return any(isinstance(node, Leaf) and node.label == label for node in walk(self.tree.root))


@dataclass(frozen=True, slots=True, eq=False)
class Habit:
    """One light's trees. Each is None unless it made clearly fewer mistakes than having none."""

    presses: int
    wanted: Finding | None  # Its labels are WANTED and UNWANTED.
    level: Finding | None  # Its labels are percentages.
    kept: Finding | None = None  # Whether it is still WANTED as people leave for another room.

    @property
    def findings(self) -> tuple[Finding | None, ...]:
        """`wanted`, `level` and `kept`."""
        return self.wanted, self.level, self.kept

    @property
    def in_use(self) -> bool:
        """Whether it changes anything."""
        return any(self.findings)

    def at(self, dark_cost: float) -> "Habit":
        """Return it for a dark cost. A higher one needs more evidence to withhold light."""
        if not self.wanted or dark_cost <= _PRESS_H:
            return self
        tree = Tree(_wary(self.wanted.tree.root, dark_cost / _PRESS_H))
        wanted = self.wanted._replace(tree=tree)
        return replace(self, wanted=wanted if wanted.ever_says(UNWANTED) else None)

    def sentences(self) -> list[str]:
        """Say when the light is wanted, how bright, and when it stays on."""
        outcomes = "it is {}".format, "it is set to {}%".format, _STAYING.__getitem__
        found = zip(self.findings, outcomes, strict=True)
        return [
            x for finding, outcome in found if finding for x in _sentences(finding.tree, outcome)
        ]


def _wary(node: Node, odds: float) -> Node:
    """Relabel the leaves, with each wish for the light, and one unseen, counted `odds` times."""
    if isinstance(node, Threshold):
        return Threshold(node.column, node.at, _wary(node.at_most, odds), _wary(node.above, odds))
    assert isinstance(node, Leaf)
    wanted, unwanted = (node.counts.get(label, 0) for label in (WANTED, UNWANTED))
    return Leaf(WANTED) if odds * (wanted + 1) > unwanted + 1 else node


def heeds_daylight(tree: Tree) -> bool:
    """Tell whether a tree has its own idea of how much daylight is enough."""
    return LUX in tree.columns or SUN in tree.columns


def because(tree: Tree, row: Row) -> str:
    """Return the answers that lead to a row's label, as a clause that may be empty."""
    node: Node = tree.root
    met = Conditions()
    while not isinstance(node, Leaf):
        value = row[column := node.column]
        side, node = next(x for x in branches(node) if value <= cast(Within, x[0]).high)
        met = narrowed(met, column, side)
    return f" when {_describe(met)}" if met else ""


def _sentences(tree: Tree, outcome: Callable[[Any], str]) -> list[str]:
    rules, usual = simplified(tree.root)
    said = [f"When {_describe(when)}, {outcome(label)}." for when, label in rules]
    return [*said, f"{'Otherwise' if rules else 'At any time'}, {outcome(usual)}."]


@lru_cache(maxsize=1024)
def _describe(conditions: Conditions) -> str:
    spans = cast(dict[str, Within], dict(conditions))
    said = [_words(x, span) for x, span in spans.items() if not x.startswith((FROM, TO))]
    for way, verb in _WAYS.items():
        rooms = {x.removeprefix(way): spans[x].high >= 1 for x in spans if x.startswith(way)}
        if any(rooms.values()):
            said.append(f"people {verb} {max(rooms, key=rooms.__getitem__)}")
        elif rooms:
            said.append(f"people do not {verb} {' or '.join(rooms)}")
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
