"""How well a light served its room: the spans when it was lit, against those when it was needed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.core import InputError

Spans = NDArray[np.float64]
"""(spans, 2): the begin and end of each span, in seconds. A span holds its begin, not its end."""

GRACE_S = 15
REPEAT_S = 600


class LightScore(NamedTuple):
    """One light's two kinds of mistake, as totals."""

    waste_h: float
    dark_events: int


def score_light(lit: ArrayLike, needed: ArrayLike, *, empty: ArrayLike | None = None) -> LightScore:
    """Score one light. Each argument is spans, in any order, and they may overlap.

    Waste is the time lit and not needed. Where the truth is partly unknown, `empty` gives the
    spans that certainly need no light, and only those can be waste.

    Each unlit spell that needs light is one dark event, plus one for every 10 minutes that it
    lasts. A spell under 15 s is forgiven only at the start or end of a stay, so flicker counts.

    >>> score_light(lit=[(5, 300), (310, 2400)], needed=[(0, 600)])
    LightScore(waste_h=0.5, dark_events=1)
    """
    stays = union(needed)
    waste = subtract(lit, stays) if empty is None else intersect(lit, empty)
    begin, end = subtract(stays, lit).T
    at_edge = np.isin(begin, stays[:, 0]) | np.isin(end, stays[:, 1])
    counted = (end - begin)[~at_edge | (end - begin >= GRACE_S)]
    return LightScore(hours(waste), int((1 + counted // REPEAT_S).sum()))


def spans_on(changes: Iterable[tuple[float, bool]], end: float) -> Spans:
    """Return when something was on, from its (time, is on) changes in order. It starts off.

    >>> spans_on([(1, True), (2, True), (3, False), (8, True)], end=10).tolist()
    [[1.0, 3.0], [8.0, 10.0]]
    """
    times, on = np.array([*changes, (end, False)], float).T
    return union(np.minimum(times[np.diff(on, prepend=0) != 0], end).reshape(-1, 2))


def hours(spans: Spans) -> float:
    """Return the total length of spans that do not overlap."""
    return float(np.diff(spans).sum()) / 3600


def union(spans: ArrayLike) -> Spans:
    """Return the same times as sorted spans that neither overlap nor touch."""
    return _where(lambda inside: inside, spans)


def intersect(first: ArrayLike, second: ArrayLike) -> Spans:
    """Return the times that are in both."""
    return _where(np.logical_and, first, second)


def subtract(first: ArrayLike, second: ArrayLike) -> Spans:
    """Return the times that are in `first` and not in `second`."""
    return _where(np.greater, first, second)


def _covers(spans: Spans, times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Tell, for each of `times`, whether some span holds it."""
    begun, ended = (np.searchsorted(np.sort(edges), times, "right") for edges in spans.T)
    return begun > ended


def _where(rule: Callable[..., NDArray[np.bool_]], *operands: ArrayLike) -> Spans:
    sets = [np.asarray(spans, float).reshape(-1, 2) for spans in operands]
    both = np.concatenate(sets)
    if not (both[:, 0] <= both[:, 1]).all():
        raise InputError("each span must be (begin, end), with the begin no later than the end")
    edges = np.unique(both)
    kept = rule(*(_covers(spans, edges) for spans in sets))
    flips: Spans = edges[kept != np.concatenate(([False], kept))[:-1]]
    return flips.reshape(-1, 2)
