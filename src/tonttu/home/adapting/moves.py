"""People's moves from room to room, as the sensors show them."""

from tonttu.agent import Event
from tonttu.home.config import Home
from tonttu.home.history import ON


class Moves:
    """Tells when a sensor comes on in another room than the last one did."""

    def __init__(self, home: Home) -> None:
        self.rooms = {
            x: name for name, room in home.rooms.items() for x in room.motion + room.presence
        }
        self.room: str | None = None

    def entered(self, event: Event) -> str | None:
        """Return the room that `event` shows somebody to have entered, if any."""
        if event.value != ON or (room := self.rooms.get(event.name, self.room)) == self.room:
            return None
        self.room = room
        return room
