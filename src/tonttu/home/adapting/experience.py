"""Action values that generalise: a Gaussian process over the remembered moments most like now."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tonttu.core.documents import read_numbers
from tonttu.home.adapting.situation import Situation, likeness
from tonttu.mdp._kernel import Floats

MOST_MOMENTS = 4000

_KEPT = 0.75  # Of `MOST_MOMENTS`, after forgetting.
_NEIGHBOURS = 16
_NOISE = 0.25  # The variance of one outcome, against 1 for a situation's true worth.
_DOUBT = 0.15  # How much of the weight that the neighbours leave over goes to "not wanted".
_SLIGHT = 0.1  # A likeness, or a share of the neighbours' likeness, that settles nothing.
_FAR_AGEING = 4  # A moment that is like no wanted one is forgotten this many times sooner.
_CHANGE, _WAIT, _VALUE = range(-3, 0)
_SITUATION = slice(_CHANGE)
_COLUMNS = len(Situation._fields) + 3


class Worth(NamedTuple):
    """The presses saved by a change to `value`, and by doing nothing for now."""

    change: float = -1
    wait: float = 0
    value: float = np.nan  # NaN where no change is wanted.


class Experience:
    """Remembers what each moment turned out to be worth. Only those of one kind are compared."""

    def __init__(self) -> None:
        self._kinds: dict[str, Floats] = {}  # Rows of a situation and its worth, oldest first.
        self._wanted: set[str] = set()  # The kinds at which a change has been.
        self._answers: dict[str, dict[Situation, Worth]] = {}  # Since each kind last changed.
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, kind: str, situation: Situation, worth: Worth) -> None:
        """Remember a moment."""
        self._extend(kind, np.array([situation + worth]))
        if self._count > MOST_MOMENTS:
            self._forget(situation.day)

    def worth(self, kind: str, situation: Situation) -> Worth:
        """Return a moment's expected worth, with the value last wanted at such a moment."""
        if kind not in self._wanted:
            return Worth()
        # Learning asks about each later moment again and again, which would stall a busy home.
        answers = self._answers[kind]
        if situation not in answers:
            answers[situation] = _worth(self._kinds[kind], situation)
        return answers[situation]

    def to_data(self) -> dict[str, Floats]:
        """Return the moments by kind."""
        return dict(self._kinds)

    def take(self, data: dict[str, Any]) -> None:
        """Go on from what `to_data` gave, where NaN has become None."""
        for kind, rows in data.items():
            moments = read_numbers(rows, "moments", null=np.nan).reshape(-1, _COLUMNS)
            np.asarray_chkfinite(moments[:, [0, _CHANGE, _WAIT]])
            self._extend(kind, moments)

    def _extend(self, kind: str, rows: Floats) -> None:
        known = self._kinds.get(kind)
        self._kinds[kind] = rows if known is None else np.concatenate([known, rows])
        self._count += len(rows)
        self._answers[kind] = {}
        if not np.isnan(rows[:, _VALUE]).all():
            self._wanted.add(kind)

    def _forget(self, today: float) -> None:
        kinds, self._kinds, self._wanted, self._count = self._kinds, {}, set(), 0
        ages = np.concatenate([*_ages(kinds.values(), today)])
        kept = np.argsort(np.argsort(ages, kind="stable")) < _KEPT * MOST_MOMENTS
        ends = np.cumsum([len(rows) for rows in kinds.values()])
        for (kind, rows), own in zip(kinds.items(), np.split(kept, ends[:-1]), strict=True):
            if own.any():
                self._extend(kind, rows[own])


def _worth(rows: Floats, situation: Situation) -> Worth:
    alike = likeness(rows[:, _SITUATION], np.array(situation))
    nearest = np.sort(np.argsort(-alike, kind="stable")[:_NEIGHBOURS])
    rows, alike = rows[nearest], alike[nearest]
    wanted = np.where(np.isnan(rows[:, _VALUE]), 0, alike)
    if wanted.sum() < _SLIGHT * alike.sum():
        return Worth()
    among = likeness(rows[:, None, _SITUATION], rows[:, _SITUATION])
    weights = np.linalg.solve(among + _NOISE * np.eye(len(rows)), alike)
    weights /= weights.sum() + _DOUBT * max(1 - weights.sum(), 0)
    change, wait = (weights @ (rows[:, _CHANGE:_VALUE] + [1, 0]) - [1, 0]).clip([-1, 0], 1)
    return Worth(float(change), float(wait), float(rows[wanted >= wanted.max() / 2][-1, _VALUE]))


def _ages(kinds: Iterable[Floats], today: float) -> Iterable[Floats]:
    for rows in kinds:
        timeless = rows[:, _SITUATION].copy()
        timeless[:, 0] = 0
        wanted = timeless[~np.isnan(rows[:, _VALUE])][-_NEIGHBOURS:]
        near = likeness(timeless[:, None], wanted).max(axis=1, initial=0) > _SLIGHT
        yield np.abs(today - rows[:, 0]) * np.where(near, 1, _FAR_AGEING)
