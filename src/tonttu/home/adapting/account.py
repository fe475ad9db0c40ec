"""A learner's check on itself: what its choices gained, each judged before it was learned from."""

import math
from dataclasses import dataclass

_HALF_LIFE_S = 14 * 86_400
_SURE = 1.7  # Standard errors. Three equal gains and no loss are just enough.


@dataclass(slots=True)
class Account:
    """Sums that fade, so that a change of routine shows.

    >>> account = Account()
    >>> [account.add(0, gain) or account.pays for gain in (1, 1, 1, -1)]
    [False, False, True, False]
    """

    gained: float = 0
    lost: float = 0
    squares: float = 0
    at: float = 0

    def __post_init__(self) -> None:
        if not all(
            0 <= x + 0.0 < math.inf for x in (self.gained, self.lost, self.squares, self.at)
        ):
            raise ValueError("an account's sums must be finite, and 0 or more")

    def add(self, now: float, gain: float) -> None:
        """Count what one choice gained, or lost if it is negative."""
        kept = 0.5 ** (max(now - self.at, 0) / _HALF_LIFE_S)
        self.gained = kept * self.gained + max(gain, 0)
        self.lost = kept * self.lost + max(-gain, 0)
        self.squares, self.at = kept**2 * self.squares + gain**2, now

    @property
    def pays(self) -> bool:
        """Whether the gain is more than luck would give."""
        return self.gained - self.lost > _SURE * math.sqrt(self.squares)
