"""Degrees Celsius, in which everything is computed, and the home's own unit."""

from enum import StrEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Degrees = TypeVar("_Degrees", float, NDArray[np.float64])
_LOWEST_ROOM_F = 38  # No room is set this warm in °C, nor this cold in °F.


class Unit(StrEnum):
    """A scale of temperature.

    >>> Unit.named("fahrenheit").to_celsius(68.0), Unit.FAHRENHEIT.spell(20)
    (20.0, '68 °F')
    """

    CELSIUS = "°C"
    FAHRENHEIT = "°F"

    @classmethod
    def named(cls, name: object) -> "Unit | None":
        """Return the unit of this name or sign, in any letter case."""
        word = str(name).strip().lower().lstrip("°º ")
        names = {"c": cls.CELSIUS, "f": cls.FAHRENHEIT, "℃": cls.CELSIUS, "℉": cls.FAHRENHEIT}
        return {**names, **{unit.name.lower(): unit for unit in cls}}.get(word)

    @classmethod
    def of_setting(cls, degrees: float) -> "Unit":
        """Return the only unit in which a room could be set to this number."""
        return cls.FAHRENHEIT if degrees >= _LOWEST_ROOM_F else cls.CELSIUS

    @property
    def per_kelvin(self) -> float:
        """How many of its degrees make one of Celsius."""
        return 1.8 if self is Unit.FAHRENHEIT else 1.0

    def to_celsius(self, degrees: _Degrees) -> _Degrees:
        """Convert from this unit."""
        return (degrees - 32) / 1.8 if self is Unit.FAHRENHEIT else degrees

    def from_celsius(self, celsius: float) -> float:
        """Convert to this unit."""
        return celsius * 1.8 + 32 if self is Unit.FAHRENHEIT else celsius

    def spell(self, celsius: float) -> str:
        """Return a temperature as it is shown to the household."""
        return f"{round(self.from_celsius(celsius), 1):g} {self}"
