"""Stated limits on input, checked before the work that they protect."""

from dataclasses import dataclass

from tonttu.core.errors import LimitError, Place


@dataclass(frozen=True, slots=True)
class Limit:
    """The most of something that is accepted.

    >>> Limit("rooms", 64).check(1000, Place("home.toml"))
    Traceback (most recent call last):
    tonttu.core.errors.LimitError: home.toml: 1,000 rooms is past the limit of 64
    """

    unit: str
    most: int
    way_out: str = ""

    def check(self, amount: float, place: Place | None = None) -> None:
        """Raise `LimitError` if `amount` is past the limit."""
        if not amount <= self.most:
            shown = "over 1e18" if amount > 1e18 else f"{amount:,.0f}"  # It may fit no float.
            fault = f"{shown} {self.unit} is past the limit of {self.most:,}"
            raise LimitError(f"{fault}; {self.way_out}" if self.way_out else fault, place)
