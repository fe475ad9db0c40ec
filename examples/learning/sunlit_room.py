"""Hold a simulated room at 300 lux through a day, with seven dimmers and four light sensors."""

import numpy as np

from tonttu.learning import Regulator

POWER_W = np.array([12, 12, 20, 20, 8, 8, 30])


class SunlitRoom:
    """A 6 m by 4 m room with a window at one end. Dimmers are curved, and sensors saturate."""

    def __init__(self, seed=0, lamps=7, sensors=4):
        self.rng = np.random.default_rng(seed)
        at, seen = self.rng.random((lamps, 2)) * [6, 4], self.rng.random((sensors, 2)) * [6, 4]
        squares = ((at[:, None] - seen) ** 2).sum(axis=2) + 2.2**2
        self.power_w = np.resize(POWER_W, lamps)
        self.lux = self.power_w[:, None] * (260 * squares**-1.5 + 1.5)  # (lamps, sensors) at full
        self.window = 1 / (1 + seen[:, 0] / 4)

    def read(self, levels, daylight, noise=0.01):
        lux = np.asarray(levels) ** 2.2 @ self.lux + np.multiply.outer(daylight, self.window)
        return lux / (1 + lux / 4000) * self.rng.normal(1, noise, lux.shape)

    def changes(self, count):
        """Return levels, readings, new levels and new readings, under a shifting sky."""
        before, after = self.rng.integers(16, size=(2, count, len(self.lux))) / 15
        before, after = (part * self.rng.random((count, 1)) ** 0.3 for part in (before, after))
        daylight = self.rng.uniform(-200, 500, count).clip(0)
        return before, self.read(before, daylight), after, self.read(after, daylight)

    def day(self, regulator, set_point, hours=range(6, 22)):
        """Yield the hour, the readings and the watts after each hour's one adjustment."""
        levels = np.zeros(len(self.lux))
        for hour in hours:
            daylight = max(0.0, 350 * np.sin((hour - 8) / 10 * np.pi)) * self.rng.uniform(0.5, 1)
            readings = self.read(levels, daylight)
            levels = regulator.choose(levels, readings, set_point, power_w=self.power_w).levels
            yield hour, self.read(levels, daylight), levels @ self.power_w


if __name__ == "__main__":
    room = SunlitRoom()
    regulator = Regulator.fit(*room.changes(1000), rng=0)
    network, linear, _ = regulator.errors
    print(f"Held out, the network is off by {network:.0f} lux, and a linear model by {linear:.0f}.")
    for hour, readings, watts in room.day(regulator, 300):
        print(f"{hour:02}:00  {watts:3.0f} W  lux {readings.round().astype(int)}")
