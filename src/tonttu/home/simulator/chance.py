"""Separate streams of chance, so that any day can be simulated without the days before it."""

import math
import random

import numpy as np


class Chance(random.Random):
    """The stream that a seed and some labels name. The same names give the same draws."""

    @classmethod
    def of(cls, seed: int, *labels: object) -> "Chance":
        """Return the start of a stream."""
        return cls("/".join(map(str, (seed, *labels))))

    def happens(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random() < probability

    def about(self, median: float, spread: float = 0.4) -> float:
        """Return a log-normal draw. Unlike a geometric length, it is seldom near zero."""
        return median * math.exp(self.gauss(0, spread))

    def arrays(self) -> np.random.Generator:
        """Return a generator of whole arrays that follows from this stream."""
        return np.random.default_rng(self.getrandbits(64))
