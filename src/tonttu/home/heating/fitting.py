"""Learning a room's response, and finding out whether it can be trusted."""

from typing import NamedTuple

import numpy as np
import scipy  # It loads a submodule on first use, and these are large.
from numpy.typing import NDArray

from tonttu.home.heating.thermal import STEPS_AN_HOUR, Floats, Response, Series

LEAST_DAYS = 3
LEAST_RISES = 3
_DAY = 24 * STEPS_AN_HOUR
_AHEAD = 6 * STEPS_AN_HOUR
_SCORED = np.array([1, 3, 6, 12, 18, 27, 36])  # Steps ahead.
_HELD_OUT = 0.3
_MOST_ERROR_C = 1.5  # Three hours ahead.
_LEAST_HEEDING = 0.1
_RANGES = {  # The usual, least and most of each positive field of a Response.
    "loss": (0.05, 0.005, 1),
    "coupling": (0.4, 0.01, 4),
    "soak": (0.08, 0.005, 1),
    "power": (2, 0.1, 15),
    "lag_h": (0.3, 0.05, 3),
    "band": (0.4, 0.15, 3),
    "gust_h": (2, 0.3, 48),
    "gust_noise": (0.05, 0.002, 1),
    "air_noise": (0.03, 0.003, 0.5),
    "memory_h": (12, 2, 72),
    "trust": (0.1, 0.002, 10),
}
_PRIOR = 0.4  # The weight of a factor of e in a field, against errors in degrees.


class Trial(NamedTuple):
    """How a response did on steps that it had not learned from. Errors are RMS, in °C."""

    error_1h: float
    error_3h: float
    unchanged_1h: float  # Of the forecast that nothing changes.
    unchanged_3h: float
    heeding: float  # The share of the error after a new set point that knowing of it removes.

    @property
    def fault(self) -> str:
        """Why the response cannot be trusted, or ""."""
        if self.heeding < _LEAST_HEEDING:
            return "its temperature has not been seen to follow the set point"
        if self.error_3h > min(self.unchanged_3h, _MOST_ERROR_C):
            return "its forecasts are too poor"
        return ""


def origins(series: Series, every: int = 1) -> NDArray[np.intp]:
    """Return the steps from which six hours of readings follow, and before which there are two."""
    lacking = np.r_[0, np.isnan(series.temperatures).cumsum()]
    steps = np.arange(2 * STEPS_AN_HOUR, len(series.hours) - _AHEAD, every)
    return np.extract(lacking[steps + _AHEAD + 1] == lacking[steps - 2 * STEPS_AN_HOUR], steps)


def errors(
    response: Response, series: Series, starts: NDArray[np.intp], *, heed: bool = True
) -> Floats:
    """Return each forecast less what was read, (steps ahead, starts).

    The set points to come are known, as they are to whoever plans them, unless `heed` is false.
    """
    steps = starts + np.arange(_AHEAD)[:, None]
    set_points = series.set_points[steps if heed else np.broadcast_to(starts - 1, steps.shape)]
    states = response.follow(series)[starts]
    found = response.forecast(states, set_points, series.outdoors[starts - 1], series.hours[starts])
    wrong: Floats = found - series.temperatures[steps + 1]
    return wrong


def fit(series: Series) -> Response:
    """Return the response whose Kalman filter forecasts best, from ten minutes to six hours ahead.

    The loss grows only linearly in large errors, so that an open window does not bend it.
    """
    starts = origins(series, every=max(2, len(series.hours) // 1000))
    gap = float(np.nanmean(series.temperatures - series.outdoors))
    weights = (_SCORED[:, None] / STEPS_AN_HOUR) ** -0.5
    usual, least, most = np.r_[np.log([*_RANGES.values()]), [(0, -6, 6)] * 6].T
    recorded = np.flatnonzero(np.isfinite(series.activities + series.temperatures))[::2]
    mean_activity = float(series.activities[recorded].mean()) if len(recorded) else 0.25

    def unpack(values: Floats) -> Response:
        positive = dict(zip(_RANGES, np.exp(values[:-6]).tolist(), strict=True))
        offset, surplus, a, b, c, d = values[-6:].tolist()
        # Measured from the mean heat balance, the constant hardly depends on the other fields.
        daily = surplus + positive["loss"] * gap - positive["power"] * mean_activity, a, b, c, d
        return Response(**positive, offset=offset, daily=daily)

    def residuals(values: Floats) -> Floats:
        response = unpack(values)
        wrong = errors(response, series, starts)[_SCORED - 1] * weights
        demand = response.demand(series.set_points[recorded], series.temperatures[recorded])
        missed = 0.3 * (demand - series.activities[recorded])
        softened = wrong / (1 + (wrong / 0.3) ** 2) ** 0.25
        return np.concatenate([softened.ravel(), missed, _PRIOR * (values - usual)])

    return unpack(
        scipy.optimize.least_squares(
            residuals, usual, bounds=(least, most), ftol=1e-3, max_nfev=30
        ).x
    )


def try_out(response: Response, series: Series, first: int) -> Trial:
    """Score forecasts from step `first` on."""
    every = origins(series)
    starts, seen = every[every >= first], series.temperatures
    rows = np.array([1, 3]) * STEPS_AN_HOUR
    wrong = errors(response, series, starts)[rows - 1]
    unchanged = seen[starts + rows[:, None]] - seen[starts]
    heeding = 0.0
    # Changes are few, so all of them count and not only the held-out ones.
    if len(changes := np.intersect1d(every, rises(series))):
        heeded, deaf = (errors(response, series, changes, heed=x)[: rows[1]] for x in (True, False))
        heeding = 1 - _rms(heeded) / max(_rms(deaf), 1e-9)
    return Trial(_rms(wrong[0]), _rms(wrong[1]), _rms(unchanged[0]), _rms(unchanged[1]), heeding)


def rises(series: Series) -> NDArray[np.intp]:
    """Return the steps at which the set point rose by a degree or so, to above the temperature."""
    before, after = series.set_points[:-2], series.set_points[2:]
    rose = (after - before > 0.8) & (after > series.temperatures[1:-1] - 1)
    return np.flatnonzero(rose & ~np.r_[False, rose[:-1]]) + 1


def lack(series: Series) -> str:
    """Say what the history lacks for learning from, or return ""."""
    if len(origins(series)) < LEAST_DAYS * _DAY:
        return f"it needs {LEAST_DAYS} days of temperatures and set points"
    if len(rises(series)) < LEAST_RISES:
        return (
            "its set point has hardly changed, so nothing shows how the room answers. Set it back "
            f"by a few degrees on {LEAST_RISES} nights or more"
        )
    return ""


def held_out(series: Series) -> int:
    """Return the first of the last steps, which are kept for a trial."""
    every = origins(series)
    return int(every[int(len(every) * (1 - _HELD_OUT))])


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
