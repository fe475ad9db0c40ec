"""The things that the owner should know of now. Each is logged as it begins."""

import logging
from collections.abc import Mapping

from tonttu.core import printable
from tonttu.live.views import Level, Notice

log = logging.getLogger("tonttu")
_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "info": logging.INFO}


class Notices:
    """Notices by key. A key's first word is its topic."""

    def __init__(self) -> None:
        self._standing: dict[str, Notice] = {}
        self._ends: dict[str, float] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._standing

    def post(self, key: str, level: Level, text: str, now: float, *, lasts_s: float = 0) -> None:
        """Show a notice until it is cleared, or else for `lasts_s`."""
        earlier = self._standing.get(key)
        if earlier is None or (earlier.text != text and not lasts_s):
            log.log(_LEVELS[level], "%s", printable(text))
        self._standing[key] = Notice(level, text, earlier.since if earlier else now)
        if lasts_s:
            self._ends[key] = now + lasts_s

    def clear(self, key: str) -> None:
        """Take a notice down, if it is up."""
        self._standing.pop(key, None)
        self._ends.pop(key, None)

    def replace(self, topic: str, texts: Mapping[str, str], now: float) -> None:
        """Make these the only warnings on a topic."""
        keyed = {f"{topic} {name}": text for name, text in texts.items()}
        for key in [key for key in self._standing if key.startswith(f"{topic} ")]:
            if key not in keyed:
                self.clear(key)
        for key, text in keyed.items():
            self.post(key, "warning", text, now)

    def shift(self, seconds: float) -> None:
        """Keep each notice's length when the clock jumps."""
        self._ends = {key: end + seconds for key, end in self._ends.items()}

    def standing(self, now: float) -> list[Notice]:
        """Return the notices, the gravest first."""
        for key in [key for key, end in self._ends.items() if end <= now]:
            self.clear(key)
        return sorted(self._standing.values(), key=lambda notice: -_LEVELS[notice.level])
