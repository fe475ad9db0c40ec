"""Learning each light's trees, and keeping only those that would have saved presses."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tonttu.home.config import Home
from tonttu.home.habits.examples import Example, Switchings, record_stays
from tonttu.home.habits.habit import UNWANTED, WANTED, Finding, Habit, heeds_daylight
from tonttu.home.habits.levels import NEAR_PCT
from tonttu.home.history import History
from tonttu.home.model import Model
from tonttu.home.occupancy.household import AWAKE
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import TICK_S
from tonttu.trees import Leaf, Threshold, Tree, learn_tree
from tonttu.trees.nodes import Node, children, walk

LEAST_PRESSES = 4
_MEMORIES_DAYS = (60, 14, 7, 3)  # A shorter memory wins where a routine has changed.
_TRIAL_DAYS = 14
_HALF_LIFE_DAYS = 2  # Of a mistake's weight, in choosing among the memories.
_LEAST_EXAMPLES = 10
_DEPTH = 6
_LEAF_COST = 2  # A further leaf must save more presses than this.
_DEVIATIONS = 1.5
_DAY_S = 86_400
_PASSING_STAKE = 0.1  # Of a press, for lighting a room in which nobody stays.
_FEW, _SELDOM = 8, 0.06  # Stays without the light: a number, and a share of those with it.
_SETTLED_TICKS = 60 // TICK_S

_Wrong = Callable[[Tree, Example], bool]


def learn_habits(history: History, home: Home, model: Model) -> dict[str, Habit]:
    """Return the habit of each light that people have pressed a few times."""
    if len(history):
        history = history.since(history.times[-1] - _MEMORIES_DAYS[0] * _DAY_S)
    lights = {
        light: (room, switchings)
        for room in model.occupancy.rooms
        for light in home.rooms[room].lights
        if light in history.entity_ids
        and (switchings := Switchings(history, light)).presses >= LEAST_PRESSES
    }
    if not lights:
        return {}
    stays = record_stays(history, home, model, {room for room, _ in lights.values()})
    habits, settled = {}, _settled(history, home, model)
    for light, (room, switchings) in lights.items():
        examples = switchings.examples(stays[room])
        habits[light] = Habit(
            switchings.presses, _when(examples, settled[room]), _how_bright(examples)
        )
    return habits


def _settled(history: History, home: Home, model: Model) -> dict[str, NDArray[np.int64]]:
    """Return the ticks from which, in hindsight, somebody stayed awake in each room for a while."""
    occupancy = model.occupancy
    past = Past(history, occupancy.sensors, home)
    pieces, found = list(past.pieces()), [[np.empty(0, np.int64)] for _ in occupancy.rooms]
    looks = occupancy.look_back(past.read(occupancy.sensors, *piece) for piece in pieces)
    for (first, _), chances in zip(pieces, looks, strict=True):
        there = (chances[:, AWAKE] > 0.6).cumsum(axis=0)
        stayed = there[_SETTLED_TICKS:] - there[:-_SETTLED_TICKS] == _SETTLED_TICKS
        for own, column in zip(found, stayed.T, strict=True):
            own.append(first + np.flatnonzero(column))
    return dict(zip(occupancy.rooms, map(np.concatenate, found), strict=True))


def _when(examples: list[Example], settled: NDArray[np.int64]) -> Finding | None:
    """Without a tree, a light is on unless daylight is enough.

    Nobody presses for a passer-by, a pet or a glimpse through a door, and a tree that learned that
    alone would leave people in the dark. So it must also gain when those count for little.
    """

    def wrong(tree: Tree, example: Example) -> bool:
        allowed = heeds_daylight(tree) or not example.moment.bright
        return example.wanted != (allowed and tree.predict_one(example.moment.row) == WANTED)

    labels = [WANTED if example.wanted else UNWANTED for example in examples]
    stayed = np.isin([int(example.moment.time // TICK_S) for example in examples], settled)
    wanted = np.array([example.wanted for example in examples], bool)
    # Where nearly all who stay want the light, a passer-by is no reason to keep it from them.
    pressed, did_without = wanted.sum(), (stayed & ~wanted).sum()
    always = pressed >= 1.5 * _LEAST_EXAMPLES and did_without < max(_FEW, _SELDOM * pressed)
    stakes = np.where(stayed | wanted, 1, _PASSING_STAKE / (10 if always else 1))
    return _find(examples, labels, wrong, [x.wanted == x.moment.bright for x in examples], stakes)


def _how_bright(examples: list[Example]) -> Finding | None:
    """Without a tree, a lamp comes on as bright as it last was."""

    def wrong(tree: Tree, example: Example) -> bool:
        return bool(abs(tree.predict_one(example.moment.row) - example.level_pct) > NEAR_PCT)

    levels = [example.level_pct for example in examples if example.level_pct]
    changed = np.abs(np.diff(levels, prepend=levels[:1])) > NEAR_PCT
    return _find([x for x in examples if x.level_pct], levels, wrong, changed.tolist())


def _find(
    examples: list[Example],
    labels: Sequence[Hashable],
    wrong: _Wrong,
    without: list[bool],
    stakes: NDArray[np.float64] | None = None,
) -> Finding | None:
    """Return the tree of the best memory, if it is clearly better than the mistakes `without`."""
    if sum(without) < LEAST_PRESSES:
        return None
    times = np.array([example.moment.time for example in examples])
    table, end = _table(examples), times[-1] + 1

    def tree_at(time: float, days: int) -> Tree:
        start, stop = times.searchsorted([time - days * _DAY_S, time]).tolist()
        part = slice(max(0, min(start, stop - _LEAST_EXAMPLES)), stop)
        columns = {name: cells[part] for name, cells in table.items()}
        grown = learn_tree(
            columns, labels[part], criterion="gain", min_leaf=3, confidence=None, max_depth=_DEPTH
        )
        return Tree(_pruned(grown.root)[0])

    edges = end - _DAY_S * np.arange(_TRIAL_DAYS, -1, -1)
    edges = edges[times.searchsorted(edges) >= _LEAST_EXAMPLES]
    if len(edges) < 2:
        return None
    cuts = times.searchsorted(edges).tolist()
    mistakes = np.zeros((len(_MEMORIES_DAYS), len(examples)), bool)
    for time, start, stop in zip(edges, cuts, cuts[1:], strict=False):
        for days, own in zip(_MEMORIES_DAYS, mistakes, strict=True) if start < stop else ():
            tree = tree_at(time, days)
            own[start:stop] = [wrong(tree, example) for example in examples[start:stop]]

    weights = 0.5 ** ((end - times) / (_HALF_LIFE_DAYS * _DAY_S))
    # A shorter memory must earn its place by a whole recent mistake.
    best = int(np.argmin(mistakes @ weights + np.arange(len(mistakes)).clip(max=1)))
    with_tree, plain = mistakes[best, cuts[0] :], np.array(without[cuts[0] :])
    if not _clearly_fewer(with_tree, plain):
        return None
    if stakes is not None and with_tree @ stakes[cuts[0] :] >= plain @ stakes[cuts[0] :]:
        return None
    return Finding(tree_at(end, _MEMORIES_DAYS[best]), int(with_tree.sum()), int(plain.sum()))


def _pruned(node: Node) -> tuple[Node, float]:
    """Prune by cost and complexity (Breiman and others, 1984). Also return the cost."""
    counts: Counter[Hashable] = Counter()
    for below in walk(node):
        counts.update(below.counts if isinstance(below, Leaf) else {})
    label, right = counts.most_common(1)[0]
    leaf, leaf_cost = Leaf(label, dict(counts)), node.weight - right + _LEAF_COST
    if isinstance(node, Leaf):
        return node, leaf_cost
    assert isinstance(node, Threshold)
    (low, high), costs = zip(*map(_pruned, children(node)), strict=True)
    if sum(costs) >= leaf_cost:
        return leaf, leaf_cost
    return Threshold(node.column, node.at, low, high), sum(costs)


def _clearly_fewer(mistakes: NDArray[np.bool_], others: NDArray[np.bool_]) -> bool:
    """Compare by McNemar's test."""
    return bool(others.sum() - mistakes.sum() > _DEVIATIONS * math.sqrt((mistakes != others).sum()))


def _table(examples: list[Example]) -> Mapping[str, NDArray[np.float64]]:
    rows = [example.moment.row for example in examples]
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}
