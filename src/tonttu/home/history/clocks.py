"""From a wall clock's readings to UTC, across both clock changes."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

_QUARTER_MS = 900_000  # Clocks change on a quarter of an hour.
_JITTER_MS = 5000  # Loggers write rows this far out of order.


def to_utc(wall: NDArray[np.int64], zone: ZoneInfo) -> NDArray[np.int64]:
    """Return UTC for local times in the order they were logged. Both are (rows,) milliseconds.

    In the hour that autumn repeats, rows belong to the second pass from where the clock steps back.
    A time in the hour that spring skips is from a clock that had not changed yet.
    """
    if len(wall) and wall[0] > wall[-1] and (np.diff(wall) < 0).mean() > 0.5:
        return to_utc(wall[::-1], zone)[::-1]
    quarters, quarter_of = np.unique(wall // _QUARTER_MS, return_inverse=True)
    starts = [datetime(1970, 1, 1) + timedelta(minutes=15 * q) for q in quarters.tolist()]
    before = np.array([_offset_ms(start, zone) for start in starts], np.int64)
    after = np.array([_offset_ms(start.replace(fold=1), zone) for start in starts], np.int64)
    offsets = before[quarter_of]
    repeated = np.flatnonzero((after < before)[quarter_of])
    breaks = (np.diff(repeated) > 1) | (np.diff(wall[repeated]) > 96 * _QUARTER_MS)
    for run in np.split(repeated, np.flatnonzero(breaks) + 1):
        steps = np.diff(wall[run])
        if steps.min(initial=0) < -_JITTER_MS:
            second = run[steps.argmin() + 1 :]
            offsets[second] = after[quarter_of[second]]
    return wall - offsets


def _offset_ms(local: datetime, zone: ZoneInfo) -> int:
    return round((zone.utcoffset(local) or timedelta()).total_seconds() * 1000)
