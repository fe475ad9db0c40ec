"""A light's brightness: a history has it as Home Assistant does, and people speak in percent."""

from collections.abc import Hashable

from tonttu.agent import Action

FULL = 255
NEAR_PCT = 10  # Nobody would correct a level that is this near to the right one.


def level_reading(light: str) -> str:
    """Return the name of a light's brightness in a history."""
    return f"{light}:brightness"


def percent(reading: Hashable) -> int | None:
    """Return a brightness to the nearest tenth, but at least 10%, or None if it is not one.

    >>> [percent(reading) for reading in ("255", "77", "1", "unavailable")]
    [100, 30, 10, None]
    """
    try:
        share = float(str(reading)) / FULL
    except ValueError:
        return None
    return max(10, 10 * round(10 * share)) if 0 < share <= 1 else None


def dim_to(level_pct: int) -> Action:
    """Return the command that sets a light's brightness."""
    return Action("turn_on", (("brightness_pct", level_pct),))
