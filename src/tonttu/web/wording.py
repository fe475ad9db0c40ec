"""Times, amounts and modes as the page says them. These are the templates' filters."""

from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from tonttu.agent import Mode
from tonttu.live.service import Service


class Words(NamedTuple):
    """A label, and the sentence that explains it."""

    label: str
    meaning: str


MODES = {
    Mode.SHADOW: Words("Shadow", "Tonttu shows what it would do, and sends nothing."),
    Mode.OFF_ONLY: Words("Off only", "Tonttu switches things off, and never on."),
    Mode.FULL: Words("Full control", "Tonttu switches things on and off."),
}


class Clock(NamedTuple):
    """The home's own time, which a simulated home or a traveller's browser does not share."""

    now: float
    zone: ZoneInfo

    @classmethod
    def of(cls, service: Service) -> Self:
        """Return a home's clock, which is in UTC until the home is set up."""
        return cls(service.link.now(), service.home.zone if service.home else ZoneInfo("UTC"))

    def local(self, moment: float) -> datetime:
        """Return a moment as the home's clocks show it."""
        return datetime.fromtimestamp(moment, self.zone)

    def day(self, moment: float) -> str:
        """Return the name of a moment's day."""
        near = {0: "today", 1: "tomorrow", -1: "yesterday"}
        day = self.local(moment).date()
        return near.get((day - self.local(self.now).date()).days, f"{day:%a} {day.day} {day:%b}")

    def when(self, moment: float) -> str:
        """Return a time of day, with its day unless that is today.

        >>> clock = Clock(86_400, ZoneInfo("Europe/Helsinki"))
        >>> clock.when(90_000), clock.when(0)
        ('03:00', '02:00 yesterday')
        """
        return f"{self.local(moment):%H:%M} {self.day(moment)}".removesuffix(" today")


def amount(value: float, digits: int = 1) -> str:
    """Return a number with a true minus sign, which zero never has.

    >>> amount(-1234.56), amount(-0.01)
    ('\N{MINUS SIGN}1,234.6', '0.0')
    """
    return f"{value:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def sentence(text: object) -> str:
    """Return an error's text as a sentence. A file's name or an id at its start stays as it is.

    >>> sentence("there is no room 'x'"), sentence("home.toml:3: no such key.")
    ("There is no room 'x'.", 'home.toml:3: no such key.')
    """
    first, space, rest = str(text).partition(" ")
    whole = (first[0].upper() + first[1:] if first.isalpha() else first) + space + rest
    return whole if whole.endswith((".", "?")) else f"{whole}."


def heading(name: str) -> str:
    """Return a name from home.toml as a heading.

    >>> heading("living_room"), heading("film-night"), heading("walk-in TV den")
    ('Living room', 'Film night', 'Walk-in TV den')
    """
    words = name if " " in name else name.replace("_", " ").replace("-", " ").strip() or name
    return words[:1].upper() + words[1:]
