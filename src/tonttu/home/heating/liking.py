"""The set points that the owner likes, from their own settings. Ours do not count."""

import numpy as np

from tonttu.agent import Cause
from tonttu.home.heating.model import Behaviour
from tonttu.home.heating.record import Record, clock_hour
from tonttu.home.heating.settings import COOL, HEAT, SIGNS
from tonttu.home.heating.thermal import Floats

_COMFORTS_C = {HEAT: (16, 21, 26), COOL: (-28, -24, -19)}  # The least, usual and most.
_EARLIER_SLOTS = 24  # The half hours of later settings that a habit already learned weighs.
_OVERRIDE_S = 4 * 3600  # The longest hold.
_SETTLED_S = 900  # By then a dial has been turned to where it was meant to go.
_VOTES = 5
_LOWER_C = 2  # Turning down by more is for airing or for leaving.


def liked(record: Record, mode: str, old: Behaviour | None) -> tuple[float, float]:
    """Return the set points for comfort and for the small hours.

    While we are in control, the owner's only settings are overrides. They are few, and would let
    one boost set the comfort for good. So they are votes: the median of the last five counts.
    """
    least, usual, most = _COMFORTS_C[mode]
    starts, modes, celsius, causes = map(np.array, zip(*record.settings, strict=True))
    is_ours = causes == Cause.AGENT
    overrides = starts[1:][is_ours[:-1] & ~is_ours[1:]]

    def own(times: Floats) -> tuple[Floats, Floats]:
        """Return the owner's setting at each time, or NaN, and the hour."""
        at = np.searchsorted(starts, times, "right") - 1
        values = np.where((modes[at] == mode) & ~is_ours[at], SIGNS[mode] * celsius[at], np.nan)
        return values, np.array([clock_hour(time, record.zone) for time in times.tolist()])

    times = np.arange(starts[0], record.end, 1800)
    values, hours = own(times)
    overridden = np.r_[-np.inf, overrides][np.searchsorted(overrides, times, "right")]
    habitual = (times - overridden > _OVERRIDE_S) & (values >= least) & (values <= most)
    comfort = _typical(values[habitual], 6 / 7, old.comfort if old else None, usual)
    at_night = np.isfinite(values) & (hours >= 1) & (hours < 5)
    votes, hours = own(overrides + _SETTLED_S)
    counted = (votes >= max(comfort - _LOWER_C, least)) & (votes <= most) & (hours >= 5)
    comfort = float(np.median([*[comfort] * _VOTES, *votes[counted & (hours < 22)]][-_VOTES:]))
    return comfort, _typical(values[at_night], 0.5, old.sleep if old else None, comfort)


def _typical(seen: Floats, share: float, earlier: float | None, default: float) -> float:
    pooled = [*seen, *[earlier] * _EARLIER_SLOTS] if earlier else [*seen] or [default]
    return float(np.quantile(pooled, share, method="inverted_cdf"))
