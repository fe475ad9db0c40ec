"""A light regulator, after the Adaptive House (Dodier, Lukianow, Ries and Mozer, 1994)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonttu.core import InputError, Limit
from tonttu.core.distributions import numbers
from tonttu.core.documents import Format
from tonttu.learning.network import Network, table
from tonttu.learning.q_learning import whole
from tonttu.mdp._kernel import Floats

LAMPS = Limit("lamps", 64)
LEVELS = Limit("levels", 256)
FEWEST_EXAMPLES = 8

_KEYS = "network", "highest", "errors"
_FORMAT = Format("tonttu regulator", _KEYS)
_DECAY = 2
_BEAM = 20
_THRIFT = 0.01  # All lamps at full power are as bad as missing every set point by a tenth.


class Errors(NamedTuple):
    """Root mean square errors in the readings of the last quarter of the examples, held out."""

    network: float
    linear: float
    unchanged: float  # Of supposing that the lamps make no difference.


class Setting(NamedTuple):
    """What a regulator chose."""

    levels: Floats  # (lamps,)
    readings: Floats  # (sensors,) as predicted
    cost: float
    tried: int  # How many combinations were predicted.


@dataclass(frozen=True, slots=True, eq=False)
class Regulator:
    """Predicts the readings after a change of levels, and picks the levels for a set point.

    The network's inputs are the present levels, the present readings and the new levels. Daylight
    needs no sensor of its own: it is the part of the present readings that the lamps do not give.

    >>> before, after, daylight = np.random.default_rng(0).random((3, 60, 1))
    >>> readings = [200 * daylight + 400 * level for level in (before, after)]
    >>> regulator = Regulator.fit(before, readings[0], after, readings[1], rng=0)
    >>> regulator.choose([0], [100], 300, steps=11).levels.round(2).tolist()
    [0.5]
    """

    network: Network
    highest: Floats  # (lamps,) the highest level of each in the examples
    errors: Errors

    @classmethod
    def fit(
        cls,
        levels: ArrayLike,
        readings: ArrayLike,
        new_levels: ArrayLike,
        new_readings: ArrayLike,
        *,
        hidden: int = 24,
        rng: np.random.Generator | int | None = 0,
    ) -> Self:
        """Learn from changes: levels are (examples, lamps), and readings (examples, sensors).

        The hidden units are left out unless they beat the linear model on held-out examples.
        """
        before, seen = table(levels, "the levels"), table(readings, "the readings")
        after, y = table(new_levels, "the new levels"), table(new_readings, "the new readings")
        if before.shape != after.shape or seen.shape != y.shape or len(before) != len(y):
            shapes = ", ".join(str(part.shape) for part in (before, seen, after, y))
            raise InputError(f"the shapes of the levels and readings do not fit: {shapes}")
        if len(y) < FEWEST_EXAMPLES:
            raise InputError(f"a regulator needs {FEWEST_EXAMPLES} examples or more, not {len(y)}")
        if min(before.min(), after.min()) < 0:
            raise InputError("a level must be 0, which is off, or more")
        LAMPS.check(before.shape[1])
        x, cut = np.hstack([before, seen, after]), len(y) * 3 // 4
        fits = [_fit(x[:cut], y[:cut], units, rng) for units in (hidden, 0)]
        guesses = [*(network.predict(x[cut:]) for network in fits), seen[cut:]]
        errors = Errors(*(float(np.sqrt(np.mean((guess - y[cut:]) ** 2))) for guess in guesses))
        network = _fit(x, y, hidden if errors.network < errors.linear else 0, rng)
        return cls(network, np.maximum(before, after).max(axis=0), errors)

    def predict(self, levels: ArrayLike, readings: ArrayLike, new_levels: ArrayLike) -> Floats:
        """Return the readings at `new_levels`, which is (lamps,) or (combinations, lamps)."""
        present = self._present(levels, readings)
        new = np.atleast_1d(numbers(new_levels, "the new levels"))
        rows = np.broadcast_to(present, (*new.shape[:-1], len(present)))
        return self.network.predict(np.concatenate([rows, new], axis=-1))

    def choose(
        self,
        levels: ArrayLike,
        readings: ArrayLike,
        set_point: ArrayLike,
        *,
        steps: ArrayLike = 16,
        power_w: ArrayLike = 1,
        thrift: float = _THRIFT,
    ) -> Setting:
        """Return the levels of least cost that a beam search finds.

        The cost is the mean squared miss, as a share of the highest set point, plus `thrift` times
        the share of full power. A sensor whose set point is NaN does not count. Each lamp has
        `steps` even levels from 0 to its highest, and draws `power_w` there. One value serves all.
        """
        lamps, sensors = len(self.highest), len(self.network.bias)
        present = self._present(levels, readings)
        wanted = _each(set_point, sensors, "the set point", missing=True)
        counts = np.array([whole(count, "steps", 2) for count in _each(steps, lamps, "steps")])
        LEVELS.check(counts.max())
        power, counted = _each(power_w, lamps, "power_w"), ~np.isnan(wanted)
        if not counted.any():
            raise InputError("at least one sensor needs a set point")
        rung = self.highest / (counts - 1)
        price = _each(thrift, 1, "thrift") * power / (power.sum() or 1) / (counts - 1)

        def cost(rungs: Floats) -> Floats:
            miss = (self.predict(levels, readings, rungs * rung) - wanted)[:, counted]
            shares = miss / (wanted[counted].max() or 1)
            return np.asarray(np.mean(shares**2, axis=1) + rungs @ price)

        now = np.rint(present[:lamps] / np.where(rung > 0, rung, np.inf)).clip(0, counts - 1)
        best, least, tried = _search(cost, np.array([now, 0 * now, (counts - 1) // 2]), counts)
        return Setting(best * rung, self.predict(levels, readings, best * rung), least, tried)

    def to_data(self) -> dict[str, Any]:
        """Return it as JSON data."""
        parts = self.network.to_data(), self.highest.tolist(), [*self.errors]
        return dict(zip(_KEYS, parts, strict=True))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Return the regulator that gave `to_data`."""
        network = Network.from_data(data.get("network"))
        inputs, sensors = network.direct.shape
        if inputs <= sensors or (inputs - sensors) % 2:
            raise InputError("the network's inputs are not levels, readings and levels")
        highest = _each(data.get("highest", ()), (inputs - sensors) // 2, "the highest levels")
        return cls(network, highest, Errors(*_each(data.get("errors", ()), 3, "errors").tolist()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as versioned JSON."""
        _FORMAT.write(path, self.to_data())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        with _FORMAT.read(path) as data:
            return cls.from_data(data)

    def _present(self, levels: ArrayLike, readings: ArrayLike) -> Floats:
        own = _each(levels, len(self.highest), "the levels")
        seen = _each(readings, len(self.network.bias), "the readings", least=-np.inf)
        return np.concatenate([own, seen])


def _fit(x: Floats, y: Floats, hidden: int, rng: np.random.Generator | int | None) -> Network:
    """Fit what is left after "light adds up", which then holds by day if learned by night."""
    sensors = y.shape[1]
    before, seen, after = np.split(x, (x.shape[1] - sensors) // 2 + np.array([0, sensors]), axis=1)
    gains = np.linalg.lstsq(after - before, y - seen, rcond=None)[0]
    additive = np.vstack([-gains, np.eye(sensors), gains])
    # Each change could have been made the other way.
    x, y = np.vstack([x, np.hstack([after, y, before])]), np.vstack([y, seen])
    network = Network.fit(x, y - x @ additive, hidden=hidden, decay=_DECAY, rng=rng)
    return replace(network, direct=network.direct + additive)


def _each(
    given: ArrayLike, count: int, what: str, *, least: float = 0, missing: bool = False
) -> Floats:
    """Return `count` numbers, from that many or from one."""
    values = numbers(given, what)
    if values.shape not in ((), (count,)):
        raise InputError(f"{what} must be {count} numbers, not {values.size}")
    if not ((np.isfinite(values) & (values >= least)) | (missing & np.isnan(values))).all():
        raise InputError(f"{what} must be finite{', and 0 or more' * (least == 0)}, not {given!r}")
    return np.full(count, values)


def _search(
    cost: Callable[[Floats], Floats], starts: Floats, counts: NDArray[np.int64]
) -> tuple[Floats, float, int]:
    """Return the best row of whole numbers under `counts`, its cost, and how many were tried.

    Each round tries the neighbours of the best few rows: one lamp up or down by a power of two,
    or one up and another down by a step or two. It ends when the best few have all had a turn.
    """
    one = np.eye(len(counts))
    sizes = 2.0 ** np.arange(int(counts.max() - 1).bit_length())
    swaps = (one[:, None] - one)[one == 0]
    moves = np.vstack([*(size * one for size in (*sizes, *-sizes)), swaps, 2 * swaps])
    beam, done, tried = starts, set[bytes](), 0
    while fresh := [row for row in beam if row.tobytes() not in done]:
        done.update(row.tobytes() for row in fresh)
        near = (np.array(fresh)[:, None] + moves).reshape(-1, len(counts)).clip(0, counts - 1)
        rows = np.vstack([beam, near]) + 0.0  # Adding 0 turns -0 into 0, so that bytes compare.
        costs, tried = cost(rows), tried + len(rows)
        order = costs.argsort(kind="stable")[: _BEAM**2]
        beam = np.array([*{row.tobytes(): row for row in rows[order]}.values()][:_BEAM])
    return beam[0], float(costs[order[0]]), tried
