"""The few entities that we show in the home. They change slowly, to spare its recorder."""

import re
import zlib
from contextlib import suppress

from tonttu.agent import Mode
from tonttu.home.history import OFF, ON
from tonttu.home.occupancy.sensors import sensed_rooms
from tonttu.live.core import Core
from tonttu.live.link import PAUSE, Link, LinkError, Published
from tonttu.live.outputs import room_source

LINGER_S = 5 * 60  # A room is shown as occupied for this long after it last was.


class Publisher:
    """Keeps what the home shows of us up to date. Set `shown` to None to have it all sent again."""

    def __init__(self, core: Core, link: Link) -> None:
        self._core, self._link = core, link
        self.shown: list[Published] | None = None
        self._occupied_at: dict[str, float] = {}

    async def keep_up(self) -> None:
        """Publish all the entities if any has changed."""
        core, now = self._core, self._link.now()
        if not core.online or (core.setup is None and self.shown is not None):
            return
        entities = [Published(PAUSE, "Pause", "switch", ON if core.paused else OFF)]
        beliefs = core.beliefs(now)
        for name in sensed_rooms(core.setup.home) if core.setup else ():
            if core.occupied(name, beliefs.get(name)):
                self._occupied_at[name] = now
            state = ON if 0 <= now - self._occupied_at.get(name, now + 1) < LINGER_S else OFF
            mode = core.modes.get(room_source(name), Mode.SHADOW)
            entities += [
                Published(f"{_key(name)}_occupancy", f"{name} occupancy", "occupancy", state),
                Published(f"{_key(name)}_mode", f"{name} mode", "sensor", mode.value),
            ]
        if entities != self.shown:
            self.shown = entities
            with suppress(LinkError):  # They are all sent again on connecting.
                await self._link.publish(entities)


def _key(name: str) -> str:
    """Return a room's name as a key, which no other name shares.

    >>> _key("hall"), _key("Äiti's room")
    ('hall', 'iti_s_room_c178559f')
    """
    plain = re.sub("[^a-z0-9]+", "_", name.lower()).strip("_")
    return plain if plain == name else f"{plain}_{zlib.crc32(name.encode()):08x}".lstrip("_")
