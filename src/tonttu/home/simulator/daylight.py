"""Daylight indoors: the sun's height, drifting clouds and each room's windows."""

from datetime import UTC, datetime

import numpy as np
from astral import Observer
from astral.sun import elevation
from numpy.typing import NDArray

from tonttu.home.simulator.chance import Chance
from tonttu.home.simulator.scenario import Scenario

# Round figures for a clear sky: lux on level ground at each elevation of the sun, in degrees.
_ELEVATIONS = (-12, -6, 0, 5, 10, 30, 60)
_CLEAR_LUX = (0.01, 3, 600, 4500, 11_000, 50_000, 100_000)


def indoor_lux(
    scenario: Scenario, seed: int, day: int, times: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the daylight in each room, (rooms, times). `times` are sorted, and within `day`."""
    plan = scenario.plan
    if not (scenario.located or scenario.light_sensors):
        return np.zeros((len(plan.names), len(times)))
    observer = Observer(*scenario.place)
    knots = np.linspace(times[0], times[-1], 49)
    heights = [elevation(observer, datetime.fromtimestamp(knot, UTC)) for knot in knots]
    clear = np.exp(np.interp(np.interp(times, knots, heights), _ELEVATIONS, np.log(_CLEAR_LUX)))
    rng = Chance.of(seed, "clouds", day).arrays()
    cover = np.clip(rng.beta(0.9, 0.6) + rng.normal(0, 0.15, len(knots)), 0, 1)
    outdoors = clear * (1 - 0.8 * np.interp(times, knots, cover))
    shares = Chance.of(seed, "windows").arrays().uniform(0.008, 0.025, len(plan.names))
    return np.outer(shares * [plan.has_window(room) for room in range(len(shares))], outdoors)
